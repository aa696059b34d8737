use std::fmt;
use std::sync::Arc;

use crate::diagnostic::{Escaped, QUOTE};
use crate::{Diagnostic, ObjectId};

/// The result of any operation of the SDK.
pub type Result<T, E = Error> = std::result::Result<T, E>;

macro_rules! error_kinds {
    ($($(#[$doc:meta])+ $variant:ident = $text:literal,)+) => {
        /// The category of an [`Error`]. Match on it to decide what to do next.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum ErrorKind {
            $($(#[$doc])+ $variant,)+
        }

        impl ErrorKind {
            /// A stable name in snake case, for scripts.
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)+
                }
            }
        }
    };
}

error_kinds! {
    /// An argument, setting, file or object is not acceptable. Fix it.
    InvalidInput = "invalid_input",
    /// The checks found errors: see [`Error::diagnostics`].
    Validation = "validation",
    /// The object, archive or file does not exist.
    NotFound = "not_found",
    /// An object with this name already exists.
    AlreadyExists = "already_exists",
    /// Someone else changed the object after it was read. Read it or plan again.
    Conflict = "conflict",
    /// The object belongs to someone else. Adopt it, or choose another name.
    NotOwned = "not_owned",
    /// Credentials are missing or were refused.
    Unauthorized = "unauthorized",
    /// The account lacks a permission.
    Forbidden = "forbidden",
    /// The cluster or one of Fission's services cannot be reached, or is failing.
    Unavailable = "unavailable",
    /// Fission is not installed on the cluster.
    NotInstalled = "not_installed",
    /// The Fission release or the language runtime does not support the operation.
    Unsupported = "unsupported",
    /// A deadline passed.
    Timeout = "timeout",
    /// The caller cancelled the operation.
    Cancelled = "cancelled",
    /// The reply to a write was lost. Read the object to see whether the write took effect.
    OutcomeUnknown = "outcome_unknown",
    /// Something is larger, deeper or more numerous than a limit allows.
    LimitExceeded = "limit_exceeded",
    /// Data is malformed or does not match its checksum, as with a damaged archive or reply.
    Corrupt = "corrupt",
    /// A package's build failed: see [`Error::log`].
    BuildFailed = "build_failed",
    /// The function or its route cannot serve requests.
    NotServing = "not_serving",
    /// A local file or process could not be read, written or started.
    Io = "io",
    /// A failure that fits no other kind.
    Other = "other",
}

impl fmt::Display for ErrorKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.as_str())
    }
}

/// The error type of the whole SDK. It holds a kind to match on, a message, the object and a suggested fix.
///
/// `Display` prints the object, message, error diagnostics, log, failed undos and fix, but not the `source`.
///
/// ```
/// use fission_types::{Error, ErrorKind};
///
/// let error = Error::new(ErrorKind::Conflict, "someone else changed it").with_help("read it again");
/// assert!(error.is_retryable());
/// assert_eq!(error.to_string(), "someone else changed it\nhelp: read it again");
/// ```
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    kind: ErrorKind,
    message: String,
    object: Option<ObjectId>,
    help: Option<String>,
    status: Option<u16>,
    log: Option<String>,
    diagnostics: Vec<Diagnostic>,
    unrestored: Vec<Error>,
    source: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

impl Error {
    /// Creates an error of `kind`. Write the message in lower case, with no full stop.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Details {
            kind,
            message: message.into(),
            object: None,
            help: None,
            status: None,
            log: None,
            diagnostics: Vec::new(),
            unrestored: Vec::new(),
            source: None,
        }))
    }

    /// Returns `diagnostics` unchanged if none of them is an error.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Validation`] if any is an error. [`Error::diagnostics`] then returns the whole list.
    pub fn refuse_errors(diagnostics: Vec<Diagnostic>) -> Result<Vec<Diagnostic>> {
        let errors = diagnostics.iter().filter(|found| found.is_error());
        let message = match errors.count() {
            0 => return Ok(diagnostics),
            1 => "the checks found 1 error".to_owned(),
            count => format!("the checks found {count} errors"),
        };
        Err(Self::new(ErrorKind::Validation, message).with_diagnostics(diagnostics))
    }

    /// Sets the object that the error is about.
    #[must_use]
    pub fn with_object(mut self, object: ObjectId) -> Self {
        self.0.object = Some(object);
        self
    }

    /// Suggests a fix.
    #[must_use]
    pub fn with_help(mut self, help: impl Into<String>) -> Self {
        self.0.help = Some(help.into());
        self
    }

    /// Records the HTTP status that a server answered with.
    #[must_use]
    pub fn with_status(mut self, status: u16) -> Self {
        self.0.status = Some(status);
        self
    }

    /// Attaches a build's or a pod's log.
    #[must_use]
    pub fn with_log(mut self, log: impl Into<String>) -> Self {
        self.0.log = Some(log.into());
        self
    }

    /// Attaches diagnostics.
    #[must_use]
    pub fn with_diagnostics(mut self, diagnostics: impl IntoIterator<Item = Diagnostic>) -> Self {
        self.0.diagnostics.extend(diagnostics);
        self
    }

    /// Attaches the errors that occurred while undoing a change. Each should name its object.
    #[must_use]
    pub fn with_unrestored(mut self, failures: impl IntoIterator<Item = Error>) -> Self {
        self.0.unrestored.extend(failures);
        self
    }

    /// Records the cause.
    #[must_use]
    pub fn with_source(
        mut self,
        source: impl Into<Box<dyn std::error::Error + Send + Sync>>,
    ) -> Self {
        self.0.source = Some(Arc::from(source.into()));
        self
    }

    /// The category of the error.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// Whether repeating the call unchanged may succeed: the cluster was failing or slow, someone else wrote first, or
    /// a reply was lost. A controller should requeue after such an error.
    ///
    /// `true` does not mean that the call had no effect: a function that timed out may have run.
    #[doc(alias = "is_transient")]
    pub fn is_retryable(&self) -> bool {
        use ErrorKind::{Conflict, OutcomeUnknown, Timeout, Unavailable};
        match self.kind() {
            Unavailable => matches!(self.status(), None | Some(429 | 500 | 502..=504)),
            kind => matches!(kind, Timeout | Conflict | OutcomeUnknown),
        }
    }

    /// What happened, without the object, the help or anything attached.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The object that the error is about.
    pub fn object(&self) -> Option<&ObjectId> {
        self.0.object.as_ref()
    }

    /// The suggested fix.
    pub fn help(&self) -> Option<&str> {
        self.0.help.as_deref()
    }

    /// The HTTP status, if a server answered.
    pub fn status(&self) -> Option<u16> {
        self.0.status
    }

    /// The log of the build or pod that failed.
    pub fn log(&self) -> Option<&str> {
        self.0.log.as_deref()
    }

    /// What the checks found, warnings included.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.0.diagnostics
    }

    /// One error for each thing that a failed deploy could not undo. If empty, the earlier state is in place.
    pub fn unrestored(&self) -> &[Error] {
        &self.0.unrestored
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(object) = self.object() {
            write!(formatter, "{}: ", Escaped(&object.to_string()))?;
        }
        write!(formatter, "{}", Escaped(self.message()))?;
        for diagnostic in self.diagnostics().iter().filter(|found| found.is_error()) {
            write!(formatter, "\n  {diagnostic}")?;
        }
        for line in self.log().unwrap_or_default().lines() {
            write!(formatter, "{QUOTE}{}", Escaped(line))?;
        }
        for failure in self.unrestored() {
            write!(formatter, "\nnot restored: {failure}")?;
        }
        match self.help() {
            Some(help) => write!(formatter, "\nhelp: {}", Escaped(help)),
            None => Ok(()),
        }
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.0.source.as_deref().map(|source| source as _)
    }
}
