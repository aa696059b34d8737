//! A file's bytes as text: its lines, and where its documents begin.

use std::borrow::Cow;

use fission_package::{decode_text, decode_text_lossy};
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
    pub(super) text: Cow<'a, str>,
    pub(super) start: Position,
}

impl SourceText {
    pub(super) fn decode(name: &str, bytes: &[u8]) -> Result<Self, Box<Diagnostic>> {
        match decode_text(bytes) {
            Ok(text) => Ok(Self::new(name, text)),
            Err(fault) => {
                let source = Self::new(name, decode_text_lossy(bytes));
                let problem = Diagnostic::error(codes::MANIFEST_ENCODING, fault.to_string())
                    .with_help("save it as UTF-8");
                Err(source
                    .point_at(problem, source.position_of(fault.offset))
                    .into())
            }
        }
    }

    fn new(name: &str, text: String) -> Self {
        let breaks = text.match_indices('\n').map(|(offset, _)| offset + 1);
        Self {
            name: name.to_owned(),
            line_starts: std::iter::once(0).chain(breaks).collect(),
            text,
        }
    }

    pub(super) fn sections(&self) -> Vec<Section<'_>> {
        let json_starts = self.json_value_starts();
        let is_json = json_starts.is_some();
        let starts = json_starts.unwrap_or_else(|| self.yaml_document_starts());
        let ends = starts.iter().skip(1).copied().chain([self.text.len()]);
        let mut start = Position::new(1, 1);
        let mut sections = Vec::new();
        for (&from, to) in starts.iter().zip(ends) {
            let text = &self.text[from..to];
            if !is_only_directives(text) {
                let text = if is_json {
                    escape_for_yaml(text).into()
                } else {
                    text.into()
                };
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
        if !self.text.trim_start().starts_with(['{', '[']) {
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

/// The YAML parser reads JSON too, once the characters that only JSON allows are escaped.
fn escape_for_yaml(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len());
    for letter in json.chars() {
        match letter {
            '\u{7f}'..='\u{9f}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => {
                escaped.push_str(&format!("\\u{:04x}", u32::from(letter)));
            }
            _ => escaped.push(letter),
        }
    }
    escaped
}

fn is_only_directives(text: &str) -> bool {
    text.lines()
        .all(|line| line.starts_with("%YAML") || line.trim().is_empty() || line.starts_with('#'))
}
