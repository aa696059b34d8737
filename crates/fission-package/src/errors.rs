//! The errors that several modules raise.

use std::fmt::Display;
use std::io;
use std::path::Path;

use fission_types::{Error, ErrorKind};

pub(crate) fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidInput, message.into())
}

pub(crate) fn over_limit(message: impl Into<String>, setter: &str) -> Error {
    Error::new(ErrorKind::LimitExceeded, message.into()).with_help(format!(
        "if that is intended, raise it with `Limits::{setter}`"
    ))
}

pub(crate) fn corrupt(archive: impl Display, problem: impl Display) -> Error {
    Error::new(
        ErrorKind::Corrupt,
        format!("{archive} is not a usable zip: {problem}"),
    )
}

pub(crate) fn changed(file: impl Display) -> Error {
    Error::new(
        ErrorKind::Conflict,
        format!("{file} changed while it was being packed"),
    )
    .with_help("wait for whatever is writing to it, then try again")
}

pub(crate) fn vanished(file: impl Display) -> Error {
    Error::new(
        ErrorKind::Conflict,
        format!("{file} was removed while it was being packed"),
    )
    .with_help("wait for whatever is changing the folder, then try again")
}

pub(crate) fn unreadable(path: &Path, cause: io::Error) -> Error {
    if cause.kind() == io::ErrorKind::NotFound {
        return Error::new(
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
    Error::new(ErrorKind::Io, message.into()).with_source(cause)
}
