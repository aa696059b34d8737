//! A problem found in code. Its severity is decided later, from the image.

use std::sync::Arc;

use fission_types::{Diagnostic, Severity};

use super::image::Provenance;
use super::source::Source;
use crate::codes;
use crate::field::listing;

/// The codes of problems that a different entry point could fix.
const ABOUT_ENTRY_POINT: [&str; 7] = [
    codes::ENTRY_POINT_EMPTY,
    codes::ENTRY_POINT_FILE_MISSING,
    codes::ENTRY_POINT_NOT_FOUND,
    codes::ENTRY_POINT_NOT_CALLABLE,
    codes::ENTRY_POINT_SHADOWED,
    codes::HANDLER_SIGNATURE,
    codes::HANDLER_ASYNC,
];

/// The images on which a finding is certain to be a failure. On other images it is a warning.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Certain {
    /// The failure follows from the language alone.
    Everywhere,
    /// Every release of Fission's image fails this way.
    OnFissionImages,
    /// The failure depends on the packages, language version or server of Fission's current image.
    OnCurrentImage,
    Nowhere,
}

/// How certain it is that a piece of code runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Reach {
    /// On every load, or on every call.
    Always,
    Sometimes,
    /// The code is in a `try` or behind a similar guard, so its author expects that it may fail or not run.
    Guarded,
}

impl Reach {
    /// Lowers `Always` to `Sometimes` if an earlier statement may have ended the call.
    pub(super) fn unless(self, may_have_left: bool) -> Self {
        if may_have_left {
            self.max(Self::Sometimes)
        } else {
            self
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Finding {
    pub(super) code: &'static str,
    pub(super) certain: Certain,
    /// Whether the problem remains after a custom build step, which may rewrite files.
    pub(super) survives_build: bool,
    /// Whether the usual fix is a custom image.
    pub(super) is_about_image: bool,
    message: String,
    pub(super) help: String,
    file: Option<String>,
    place: Option<(Arc<Source>, usize)>,
}

impl Finding {
    pub(super) fn new(
        code: &'static str,
        message: impl Into<String>,
        help: impl Into<String>,
    ) -> Self {
        Self {
            code,
            is_about_image: false,
            certain: Certain::Everywhere,
            survives_build: matches!(
                code,
                codes::SYNTAX_ERROR
                    | codes::SOURCE_ENCODING
                    | codes::ENVIRONMENT_VERSION_UNSUPPORTED
            ),
            message: message.into(),
            help: help.into(),
            file: None,
            place: None,
        }
    }

    /// A package that neither the code nor Fission's image has.
    pub(super) fn missing_package(message: String, help: String) -> Self {
        Self {
            is_about_image: true,
            ..Self::new(codes::IMPORT_NOT_FOUND, message, help)
        }
        .certain(Certain::OnCurrentImage)
    }

    pub(super) fn not_checked(what: &str, reason: &str, help: &str) -> Self {
        Self::new(
            codes::CODE_NOT_CHECKED,
            format!("{what} was not checked: {reason}"),
            help,
        )
        .doubtful()
    }

    pub(super) fn handler_aborts() -> Self {
        let message = "this statement makes every call fail";
        Self::new(codes::HANDLER_ABORTS, message, "return a response instead")
    }

    /// A note that this crate has no check for `what`.
    pub(super) fn beyond_reach(what: &str) -> Self {
        Self::new(
            codes::CODE_PARTLY_CHECKED,
            format!("{what} was not checked"),
            "compile and test it with the language's own tools",
        )
    }

    pub(super) fn at(mut self, source: &Arc<Source>, offset: usize) -> Self {
        self.place = Some((Arc::clone(source), offset));
        self.in_file(&source.path)
    }

    pub(super) fn in_file(mut self, path: &str) -> Self {
        self.file = Some(path.to_owned());
        self
    }

    pub(super) fn or_in_file(mut self, path: Option<&str>) -> Self {
        self.file = self.file.or(path.map(str::to_owned));
        self
    }

    /// Limits the images on which the finding is an error. It never makes a finding more certain.
    pub(super) fn certain(mut self, certain: Certain) -> Self {
        self.certain = self.certain.max(certain);
        self
    }

    pub(super) fn doubtful(self) -> Self {
        self.certain(Certain::Nowhere)
    }

    pub(super) fn doubtful_if(self, has_doubt: bool) -> Self {
        if has_doubt { self.doubtful() } else { self }
    }

    pub(super) fn reached(self, reach: Reach) -> Self {
        self.doubtful_if(reach != Reach::Always)
    }

    pub(super) fn severity(&self, image: Provenance) -> Severity {
        let is_sure = match self.certain {
            Certain::Everywhere => true,
            Certain::OnFissionImages => image != Provenance::Custom,
            Certain::OnCurrentImage => image == Provenance::Current,
            Certain::Nowhere => false,
        };
        match self.code {
            codes::RUNTIME_UNKNOWN | codes::CODE_PARTLY_CHECKED => Severity::Note,
            _ if is_sure => Severity::Error,
            _ if self.is_about_image && image == Provenance::Custom => Severity::Note,
            _ => Severity::Warning,
        }
    }

    /// Findings with equal identities are duplicates: the same problem, reached in two ways.
    pub(super) fn identity(&self) -> (Option<&str>, usize, &str, &str) {
        let offset = self.place.as_ref().map_or(0, |(_, offset)| *offset);
        (self.file.as_deref(), offset, self.code, &self.message)
    }

    pub(super) fn into_diagnostic(self, image: Provenance) -> Diagnostic {
        let mut diagnostic =
            Diagnostic::new(self.severity(image), self.code, self.message).with_help(self.help);
        if let Some(file) = self.file {
            diagnostic = diagnostic.with_file(file);
        }
        if let Some((source, offset)) = self.place {
            let position = source.position(offset);
            diagnostic = diagnostic
                .with_line(position.line)
                .with_column(position.column)
                .with_excerpt(position.excerpt);
        }
        if ABOUT_ENTRY_POINT.contains(&self.code) {
            diagnostic = diagnostic.with_field("spec.package.functionName");
        }
        diagnostic
    }
}

/// Help text that lists the entry points that would work, or `otherwise` if there are none.
pub(super) fn entry_point_advice(working: &[String], otherwise: &str) -> String {
    match working {
        [] => otherwise.to_owned(),
        [only] => format!("set the entry point to `{only}`"),
        several => format!("set the entry point to one of {}", listing(several)),
    }
}
