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
    /// The routers were scraped, but counted no call.
    NoCalls,
    /// Calls that may be from before the period were left out.
    UndatedCalls,
    /// Calls that the router counted without a function's name were left out.
    UnnamedCalls,
    /// Prometheus does not keep a router's start time, so a restart may go unseen.
    NoStartTime,
    /// Prometheus does not keep the metric for the duration of calls.
    NoTime,
    /// A function's memory is not known, so neither is its cost.
    NoMemory,
    /// A function's figures include the calls of a scratch copy: a temporary copy of it that a deploy made.
    ScratchCopy,
    /// The price file has prices for a tenant (a namespace) that had no call.
    UnusedPrices,
}

/// A remark on a report.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Note {
    /// The note's category, for programs to match on.
    pub kind: NoteKind,
    /// The note's text.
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
