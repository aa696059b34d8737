//! What a reader of a report should know about it.

use std::fmt;

use serde::Serialize;

/// What a [`Note`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum NoteKind {
    /// The period is not over.
    Unfinished,
    /// The routers were scraped, and had no call.
    NoCalls,
    /// Calls that may be from before the period were left out.
    UndatedCalls,
    /// Calls that the router counted under no function were left out.
    UnnamedCalls,
    /// Prometheus does not keep a router's start time, so a restart may go unseen.
    NoStartTime,
    /// Prometheus does not keep the time of calls.
    NoTime,
    /// A function's memory is not known, so neither is its cost.
    NoMemory,
    /// A scratch copy's calls were given to its function.
    ScratchCopy,
    /// The price file names a tenant that had no call.
    UnusedPrices,
}

/// A remark on a report.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Note {
    /// For programs.
    pub kind: NoteKind,
    /// For people.
    pub message: String,
}

impl Note {
    pub(crate) fn new(kind: NoteKind, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { kind, message }
    }
}

impl fmt::Display for Note {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}
