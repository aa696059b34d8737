//! What the command-line examples share.

// Each example is a program of its own, and uses a part of this.
#![allow(dead_code)]

pub(crate) mod code_flags;
pub(crate) mod colour;
pub(crate) mod diagnostics;
pub(crate) mod outcome;
pub(crate) mod place;
pub(crate) mod progress;
pub(crate) mod replies;
pub(crate) mod report;
pub(crate) mod say;
pub(crate) mod signals;
pub(crate) mod target;
