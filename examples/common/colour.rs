//! Colour, on a terminal that wants it.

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
