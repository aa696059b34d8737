//! The errors that several modules raise.

use std::fmt::Display;
use std::io;
use std::path::Path;

use fission_types::{Error, ErrorKind};

/// Escapes control characters, so that a line break in a file's name cannot start a new line of a report.
pub(crate) fn one_line(text: &str) -> String {
    let escape = |letter: char| match letter.is_control() {
        true => letter.escape_default().to_string(),
        false => letter.to_string(),
    };
    text.chars().map(escape).collect()
}

fn error(kind: ErrorKind, message: impl Into<String>) -> Error {
    Error::new(kind, one_line(&message.into()))
}

pub(crate) fn invalid(message: impl Into<String>) -> Error {
    error(ErrorKind::InvalidInput, message)
}

pub(crate) fn over_limit(message: impl Into<String>, setter: &str) -> Error {
    error(ErrorKind::LimitExceeded, message).with_help(format!(
        "if that is intended, raise it with `Limits::{setter}`"
    ))
}

pub(crate) fn corrupt(archive: impl Display, problem: impl Display) -> Error {
    error(
        ErrorKind::Corrupt,
        format!("{archive} is not a usable zip: {problem}"),
    )
}

pub(crate) fn changed(file: impl Display) -> Error {
    error(
        ErrorKind::Conflict,
        format!("{file} changed while it was being packed"),
    )
    .with_help("wait for whatever is writing to it, then try again")
}

pub(crate) fn vanished(file: impl Display) -> Error {
    error(
        ErrorKind::Conflict,
        format!("{file} was removed while it was being packed"),
    )
    .with_help("wait for whatever is changing the folder, then try again")
}

pub(crate) fn unreadable(path: &Path, cause: io::Error) -> Error {
    if cause.kind() == io::ErrorKind::NotFound {
        return error(
            ErrorKind::NotFound,
            format!("{} does not exist", path.display()),
        );
    }
    failed(format!("cannot read {}", path.display()), cause)
}

pub(crate) fn unwritable(path: &Path, cause: io::Error) -> Error {
    failed(format!("cannot write {}", path.display()), cause)
}

pub(crate) fn failed(message: impl Into<String>, cause: io::Error) -> Error {
    error(ErrorKind::Io, message).with_source(cause)
}
