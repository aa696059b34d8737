//! Writing to standard error.

/// As `eprintln!`, which panics when the reader has gone or the disk is full. Neither is a reason to
/// stop a deploy or its undo.
macro_rules! say {
    ($($text:tt)*) => {{
        use std::io::Write as _;
        let _ = writeln!(std::io::stderr(), $($text)*);
    }};
}

pub(crate) use say;
