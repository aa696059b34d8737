//! A file's bytes as text: its lines, and where its documents begin.

use std::borrow::Cow;

use fission_package::{decode_text, decode_text_lossy};
use fission_types::Diagnostic;
use serde::de::IgnoredAny;

use super::Position;
use crate::codes;
use crate::secrets::{HIDDEN, key_of, without_credentials};

/// Inlined archives make lines of hundreds of kilobytes, which nobody wants quoted.
const EXCERPT_CHARS: usize = 200;

/// A decoded file whose lines all end in `\n`.
pub(super) struct SourceText {
    pub(super) name: String,
    text: String,
    line_starts: Vec<usize>,
}

/// A part of the file that is parsed separately, so that a syntax error in it does not hide other problems.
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

    /// Adds the file, the position and an excerpt. The excerpt shows only the key, since the value may be secret.
    pub(super) fn point_at(&self, diagnostic: Diagnostic, position: Position) -> Diagnostic {
        self.quote_at(diagnostic, position, false)
    }

    /// Like `point_at`, but the excerpt shows the value if `is_public` and the line has no other value.
    pub(super) fn quote_at(
        &self,
        mut diagnostic: Diagnostic,
        position: Position,
        is_public: bool,
    ) -> Diagnostic {
        diagnostic.excerpt = self.excerpt(position, is_public);
        diagnostic
            .with_file(self.name.as_str())
            .with_line(position.line)
            .with_column(position.column)
    }

    /// The first characters of a line: one more than an excerpt can hold.
    pub(super) fn line(&self, number: usize) -> String {
        let start = self.line_starts.get(number.wrapping_sub(1));
        let rest = start.map_or("", |&start| &self.text[start..]).chars();
        rest.take_while(|&letter| letter != '\n')
            .take(EXCERPT_CHARS + 1)
            .collect()
    }

    fn excerpt(&self, position: Position, is_public: bool) -> Option<String> {
        let line = self.line(position.line);
        let key = key_of(&line).unwrap_or_default();
        let value = line[key.len()..].trim_start_matches([' ', '-']);
        let is_flow = key.contains(['{', '['])
            || (value.starts_with(['{', '[', '&', '!']) && value.contains(':'));
        let is_at_key = position.column <= key.chars().count();
        let is_whole = line.chars().count() <= EXCERPT_CHARS;
        let holds_one_value = !is_flow && (key.is_empty() || is_at_key) && !value.contains("\":");
        if is_public && is_whole && holds_one_value && !line.is_empty() {
            Some(without_credentials(&line).into_owned())
        } else if value.is_empty() {
            is_at_key.then_some(line)
        } else {
            is_at_key.then(|| format!("{key} {HIDDEN}"))
        }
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
