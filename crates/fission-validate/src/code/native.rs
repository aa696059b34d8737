//! Tells compiled programs from text by their first bytes.

use std::fmt;
use std::io::Read;

use super::inspection::Inspection;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Artifact {
    /// An ELF program or library.
    Linux,
    /// A program for macOS or Windows.
    OtherSystem,
    /// Text that starts with `#!`.
    Script,
    Text,
    Unknown,
}

impl Artifact {
    pub(super) fn of(inspection: &Inspection<'_>, path: &str) -> Self {
        let mut head = Vec::new();
        let is_read = inspection
            .contents
            .reader(path)
            .is_ok_and(|reader| reader.take(64).read_to_end(&mut head).is_ok());
        match head.as_slice() {
            _ if !is_read => Self::Unknown,
            [0x7F, b'E', b'L', b'F', ..] => Self::Linux,
            [b'#', b'!', ..] => Self::Script,
            [0xCF | 0xCE, 0xFA, 0xED, 0xFE, ..] | [0xCA, 0xFE, 0xBA, 0xBE, ..] => Self::OtherSystem,
            [b'M', b'Z', rest @ ..] if rest.contains(&0) => Self::OtherSystem,
            bytes if bytes.contains(&0) => Self::Unknown,
            _ => Self::Text,
        }
    }
}

impl fmt::Display for Artifact {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Linux => "a native program",
            Self::OtherSystem => "a program for another system",
            Self::Script | Self::Text => "text",
            Self::Unknown => "data",
        })
    }
}
