//! A file's bytes as text: its encoding, its lines, and where its documents begin.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use fission_types::Diagnostic;
use serde::de::IgnoredAny;

use super::Position;
use crate::codes;

/// Inlined archives make lines of hundreds of kilobytes, which nobody wants quoted.
const EXCERPT_CHARS: usize = 200;

/// A decoded file whose lines all end in `\n`.
pub(super) struct SourceText {
    pub(super) name: String,
    text: String,
    line_starts: Vec<usize>,
}

/// A stretch of the file that is parsed by itself, so that an error in it hides nothing elsewhere.
pub(super) struct Section<'a> {
    pub(super) text: &'a str,
    pub(super) start: Position,
}

impl SourceText {
    pub(super) fn decode(name: &str, bytes: &[u8]) -> Result<Self, Box<Diagnostic>> {
        let (encoding, mark_length) =
            Encoding::for_bom(bytes).unwrap_or((guess_encoding(bytes), 0));
        let (decoded, is_damaged) = encoding.decode_without_bom_handling(&bytes[mark_length..]);
        let text = unify_line_breaks(decoded);
        let breaks = text.match_indices('\n').map(|(offset, _)| offset + 1);
        let line_starts = std::iter::once(0).chain(breaks).collect();
        let source = Self {
            name: name.to_owned(),
            text,
            line_starts,
        };
        let fault = source
            .text
            .find(|letter| letter == '\0' || (is_damaged && letter == char::REPLACEMENT_CHARACTER));
        match fault {
            None => Ok(source),
            Some(offset) => {
                let message = format!("the file is not valid {} text", encoding.name());
                let problem = Diagnostic::error(codes::MANIFEST_ENCODING, message)
                    .with_help("save it as UTF-8");
                Err(source.point_at(problem, source.position_of(offset)).into())
            }
        }
    }

    pub(super) fn sections(&self) -> Vec<Section<'_>> {
        let starts = self
            .json_value_starts()
            .unwrap_or_else(|| self.yaml_document_starts());
        let ends = starts.iter().skip(1).copied().chain([self.text.len()]);
        let mut start = Position::new(1, 1);
        let mut sections = Vec::new();
        for (&from, to) in starts.iter().zip(ends) {
            let text = &self.text[from..to];
            if !is_only_directives(text) {
                sections.push(Section { text, start });
            }
            start = start.after(text);
        }
        sections
    }

    /// Adds the file, the position and that line's text.
    pub(super) fn point_at(&self, diagnostic: Diagnostic, position: Position) -> Diagnostic {
        let located = diagnostic
            .with_file(self.name.as_str())
            .with_line(position.line)
            .with_column(position.column);
        match self.excerpt(position) {
            Some(excerpt) => located.with_excerpt(excerpt),
            None => located,
        }
    }

    fn excerpt(&self, position: Position) -> Option<String> {
        let start = *self.line_starts.get(position.line.checked_sub(1)?)?;
        let mut line = self.text[start..]
            .chars()
            .take_while(|&letter| letter != '\n');
        let mut excerpt: String = line.by_ref().take(EXCERPT_CHARS).collect();
        if excerpt.chars().count() == EXCERPT_CHARS && line.next().is_some() {
            excerpt.push_str("...");
        }
        (position.column <= EXCERPT_CHARS && !excerpt.is_empty()).then_some(excerpt)
    }

    fn position_of(&self, offset: usize) -> Position {
        Position::new(1, 1).after(&self.text[..offset])
    }

    /// `kubectl` reads JSON objects that simply follow one another.
    fn json_value_starts(&self) -> Option<Vec<usize>> {
        if !self.text.trim_start().starts_with('{') {
            return None;
        }
        let mut values = serde_json::Deserializer::from_str(&self.text).into_iter::<IgnoredAny>();
        let mut starts = vec![0];
        while let Some(value) = values.next() {
            value.ok()?;
            starts.push(values.byte_offset());
        }
        Some(starts)
    }

    fn yaml_document_starts(&self) -> Vec<usize> {
        let is_start = |&start: &usize| {
            let after_dashes = self.text[start..].strip_prefix("---");
            start == 0
                || after_dashes
                    .is_some_and(|rest| rest.chars().next().is_none_or(char::is_whitespace))
        };
        self.line_starts.iter().copied().filter(is_start).collect()
    }
}

/// A manifest starts with an ASCII character, whose other byte in UTF-16 is zero.
fn guess_encoding(bytes: &[u8]) -> &'static Encoding {
    match bytes {
        [1..=255, 0, ..] => UTF_16LE,
        [0, 1..=255, ..] => UTF_16BE,
        _ => UTF_8,
    }
}

/// Also drops the byte order marks that joining files with `cat` leaves at the start of a line.
fn unify_line_breaks(text: Cow<'_, str>) -> String {
    if text.contains(['\r', '\u{feff}']) {
        text.replace("\r\n", "\n")
            .replace('\r', "\n")
            .replace("\n\u{feff}", "\n")
    } else {
        text.into_owned()
    }
}

fn is_only_directives(text: &str) -> bool {
    text.lines()
        .all(|line| line.starts_with("%YAML") || line.trim().is_empty() || line.starts_with('#'))
}
