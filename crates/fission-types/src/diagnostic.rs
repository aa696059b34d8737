use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{ObjectId, setters};

/// How serious a [`Diagnostic`] is. Errors sort first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Severity {
    /// What was checked is certain to be refused or to fail.
    Error,
    /// What was checked may fail, or probably does not do what its author meant.
    Warning,
    /// Information only, such as that something was not checked.
    Note,
}

impl fmt::Display for Severity {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Error => "error",
            Self::Warning => "warning",
            Self::Note => "note",
        })
    }
}

/// A problem found in a resource, in a reference between resources, or in a function's code.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Diagnostic {
    /// Whether this is an error, a warning or a note.
    pub severity: Severity,
    /// A stable name for this kind of problem, such as `invalid-cron`.
    pub code: String,
    /// What is wrong.
    pub message: String,
    /// The file, relative to what was checked, with `/` separators.
    pub file: Option<String>,
    /// The line number, starting at 1.
    pub line: Option<usize>,
    /// The column number, counted in characters and starting at 1.
    pub column: Option<usize>,
    /// The field, such as `spec.secrets[0].name`.
    pub field: Option<String>,
    /// The object that has the problem.
    pub object: Option<ObjectId>,
    /// A suggested fix.
    pub help: Option<String>,
    /// The source line, for display. Values that may be secret are hidden.
    pub excerpt: Option<String>,
}

impl Diagnostic {
    /// Creates a diagnostic with no file, field or object. The `with_*` methods add those.
    pub fn new(severity: Severity, code: impl Into<String>, message: impl Into<String>) -> Self {
        Self {
            severity,
            code: code.into(),
            message: message.into(),
            file: None,
            line: None,
            column: None,
            field: None,
            object: None,
            help: None,
            excerpt: None,
        }
    }

    /// Creates a diagnostic with [`Severity::Error`].
    pub fn error(code: impl Into<String>, message: impl Into<String>) -> Self {
        Self::new(Severity::Error, code, message)
    }

    /// Creates a diagnostic with [`Severity::Warning`].
    pub fn warning(code: impl Into<String>, message: impl Into<String>) -> Self {
        Self::new(Severity::Warning, code, message)
    }

    /// Creates a diagnostic with [`Severity::Note`].
    pub fn note(code: impl Into<String>, message: impl Into<String>) -> Self {
        Self::new(Severity::Note, code, message)
    }

    setters! {
        with_file(file: impl Into<String> as String);
        with_line(line: usize);
        with_column(column: usize);
        with_field(field: impl Into<String> as String);
        with_object(object: ObjectId);
        with_help(help: impl Into<String> as String);
        with_excerpt(excerpt: impl Into<String> as String);
    }

    /// Whether its severity is [`Severity::Error`].
    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    /// The file, line and column as `file:line:column`, as far as they are known.
    pub fn location(&self) -> Option<String> {
        let file = self.file.as_ref()?;
        Some(match (self.line, self.column) {
            (Some(line), Some(column)) => format!("{file}:{line}:{column}"),
            (Some(line), None) => format!("{file}:{line}"),
            (None, _) => file.clone(),
        })
    }
}

/// Writes the severity, code, location, message and suggested fix.
impl fmt::Display for Diagnostic {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}[{}]: ", self.severity, self.code)?;
        let object = self.object.as_ref().map(ObjectId::to_string);
        for place in [&self.location(), &object, &self.field]
            .into_iter()
            .flatten()
        {
            write!(formatter, "{}: ", Escaped(place))?;
        }
        // A message may end in the lines of a log.
        let lines = self
            .message
            .split(QUOTE)
            .map(|line| Escaped(line).to_string());
        formatter.write_str(&Vec::from_iter(lines).join(QUOTE))?;
        match &self.help {
            Some(help) => write!(formatter, " (help: {})", Escaped(help)),
            None => Ok(()),
        }
    }
}

/// The prefix of each quoted log line.
pub(crate) const QUOTE: &str = "\n  | ";

/// Escapes control characters, so that untrusted text cannot start a new line or send terminal commands.
pub(crate) struct Escaped<'a>(pub(crate) &'a str);

impl fmt::Display for Escaped<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0
            .chars()
            .try_for_each(|sign| match sign.is_control() && sign != '\t' {
                true => sign.escape_default().fmt(formatter),
                false => sign.fmt(formatter),
            })
    }
}
