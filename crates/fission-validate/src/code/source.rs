//! One file of code, with conversion from byte offsets to lines and columns.

use std::borrow::Cow;
use std::sync::OnceLock;

use crate::secrets::without_credentials;

/// Minified code has lines that are too long to print.
const LONGEST_EXCERPT: usize = 400;

#[derive(Debug)]
pub(super) struct Source {
    pub(super) path: String,
    pub(super) bytes: Vec<u8>,
    line_starts: OnceLock<Vec<usize>>,
}

/// Lines and columns start at 1, and columns count characters.
pub(super) struct Position {
    pub(super) line: usize,
    pub(super) column: usize,
    pub(super) excerpt: String,
}

impl Source {
    pub(super) fn new(path: impl Into<String>, bytes: impl Into<Vec<u8>>) -> Self {
        Self {
            path: path.into(),
            bytes: bytes.into(),
            line_starts: OnceLock::new(),
        }
    }

    /// The bytes after any UTF-8 byte order mark.
    pub(super) fn body(&self) -> &[u8] {
        without_mark(&self.bytes)
    }

    /// The [`body`](Self::body), read as UTF-8.
    pub(super) fn text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(self.body())
    }

    pub(super) fn line_of(&self, offset: usize) -> usize {
        self.line_starts().partition_point(|start| *start <= offset)
    }

    pub(super) fn position(&self, offset: usize) -> Position {
        // A problem at the very end is shown on the last line that has text.
        let offset = if offset < self.bytes.len() {
            offset
        } else {
            self.bytes.trim_ascii_end().len()
        };
        let line = self.line_of(offset);
        let start = self
            .line_starts()
            .get(line.saturating_sub(1))
            .copied()
            .unwrap_or(0);
        let end = self
            .line_starts()
            .get(line)
            .copied()
            .unwrap_or(self.bytes.len());
        let shown = |end: usize| {
            let bytes = self.bytes.get(start..end).unwrap_or_default();
            String::from_utf8_lossy(without_mark(bytes))
        };
        Position {
            line,
            column: shown(offset).chars().count() + 1,
            excerpt: without_credentials(&shown(end.min(start + 16 * LONGEST_EXCERPT)))
                .trim_end_matches(['\r', '\n'])
                .chars()
                .take(LONGEST_EXCERPT)
                .map(printable)
                .collect(),
        }
    }

    /// The program that a `#!` line names, such as `python3`.
    pub(super) fn interpreter(&self) -> Option<&str> {
        let line = self
            .body()
            .strip_prefix(b"#!")?
            .split(|byte| *byte == b'\n')
            .next()?;
        str::from_utf8(line)
            .ok()?
            .split_whitespace()
            .map(super::paths::file_name)
            .find(|word| *word != "env" && !word.starts_with('-') && !word.contains('='))
    }

    fn line_starts(&self) -> &[usize] {
        self.line_starts.get_or_init(|| {
            let ends_line = |index: usize, byte: u8| {
                byte == b'\n' || (byte == b'\r' && self.bytes.get(index + 1) != Some(&b'\n'))
            };
            let breaks = self
                .bytes
                .iter()
                .enumerate()
                .filter(|(index, byte)| ends_line(*index, **byte));
            std::iter::once(0)
                .chain(breaks.map(|(index, _)| index + 1))
                .collect()
        })
    }
}

fn without_mark(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(bytes)
}

/// Replaces control characters, so that an excerpt cannot send commands to a terminal.
fn printable(character: char) -> char {
    if character.is_control() && character != '\t' {
        char::REPLACEMENT_CHARACTER
    } else {
        character
    }
}

/// Whether `word` is in a list of names separated by white space.
pub(super) fn is_listed(list: &str, word: &str) -> bool {
    let is_edge = |byte: Option<&u8>| byte.is_none_or(u8::is_ascii_whitespace);
    !word.is_empty()
        && !word.contains(char::is_whitespace)
        && list.match_indices(word).any(|(start, _)| {
            is_edge(
                start
                    .checked_sub(1)
                    .and_then(|before| list.as_bytes().get(before)),
            ) && is_edge(list.as_bytes().get(start + word.len()))
        })
}

/// The first group of each match of `pattern`, without repeats.
pub(super) fn captured(pattern: &str, text: &str) -> Vec<String> {
    let Ok(pattern) = regex::Regex::new(pattern) else {
        return Vec::new();
    };
    let mut seen = std::collections::HashSet::new();
    pattern
        .captures_iter(text)
        .filter_map(|groups| groups.get(1))
        .filter(|group| seen.insert(group.as_str()))
        .map(|group| group.as_str().to_owned())
        .collect()
}
