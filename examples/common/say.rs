//! Writing to standard error, in colour on a terminal.

use std::fmt::Display;
use std::io::IsTerminal as _;

pub(crate) use clap::builder::styling::{AnsiColor, Style};

pub(crate) const ERROR: Style = AnsiColor::Red.on_default().bold();
pub(crate) const WARNING: Style = AnsiColor::Yellow.on_default().bold();
pub(crate) const NOTE: Style = AnsiColor::Cyan.on_default().bold();

/// `text` in `style` if both outputs go to a terminal that wants colour. Make it printable first.
pub(crate) fn paint(style: Style, text: impl Display) -> String {
    let is_refused = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty())
        || std::env::var_os("TERM").is_none_or(|terminal| terminal == "dumb");
    if is_refused || !std::io::stdout().is_terminal() || !std::io::stderr().is_terminal() {
        return text.to_string();
    }
    format!("{style}{text}{style:#}")
}

/// As `eprintln!`, which panics when the reader has gone or the disk is full. Neither is a reason to
/// stop a deploy or its undo.
macro_rules! say {
    ($($text:tt)*) => {{
        use std::io::Write as _;
        let _ = writeln!(std::io::stderr(), $($text)*);
    }};
}

pub(crate) use say;
