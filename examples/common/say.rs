//! Writing to standard error.

/// Like `eprintln!`, but does not panic on a closed pipe or a full disk. Neither is a reason to stop a deploy or its
/// undo.
macro_rules! say {
    ($($text:tt)*) => {{
        use std::io::Write as _;
        let _ = writeln!(std::io::stderr(), $($text)*);
    }};
}

pub(crate) use say;
