//! Go's lenient JSON decoding, which is how Fission's CLI reads spec files.

use fission_types::Diagnostic;
use serde_json::{Map, Value};

use super::SourceMap;
use crate::codes;
use crate::field::child_path;
use crate::schema::{Members, Shape};

pub(super) struct Normalizer<'a> {
    source_map: &'a SourceMap,
    warnings: Vec<Diagnostic>,
}

impl<'a> Normalizer<'a> {
    pub(super) fn run(
        value: &mut Value,
        shape: &Shape,
        source_map: &'a SourceMap,
    ) -> Vec<Diagnostic> {
        let mut normalizer = Self {
            source_map,
            warnings: Vec::new(),
        };
        normalizer.value(value, shape, "");
        normalizer.warnings
    }

    fn value(&mut self, value: &mut Value, shape: &Shape, path: &str) {
        match (shape, &mut *value) {
            (Shape::Object(members), Value::Object(entries)) => self.object(entries, members, path),
            (Shape::Map(entry_shape), Value::Object(entries)) => {
                for (key, entry) in entries.iter_mut() {
                    if entry.is_null() {
                        *entry = entry_shape.zero();
                    }
                    self.value(entry, entry_shape, &child_path(path, key));
                }
                entries.retain(|_, entry| !entry.is_null());
            }
            (Shape::List(item_shape, _), Value::Array(items)) => {
                for (index, item) in items.iter_mut().enumerate() {
                    self.value(item, item_shape, &format!("{path}[{index}]"));
                }
                items.retain(|item| !item.is_null());
            }
            (Shape::Text | Shape::Duration, Value::Number(_) | Value::Bool(_)) => {
                self.stringify(value, path)
            }
            (Shape::Quantity, Value::Number(number)) if number.is_f64() => {
                *value = number.to_string().into()
            }
            (Shape::Base64, Value::String(text)) if text.contains(['\r', '\n']) => {
                text.retain(|letter| !matches!(letter, '\r' | '\n'));
            }
            _ => {}
        }
    }

    fn object(&mut self, entries: &mut Map<String, Value>, members: &Members, path: &str) {
        // Go goes through the keys in sorted order, and of two spellings the later one wins.
        let mut written: Vec<_> = std::mem::take(entries).into_iter().collect();
        written.sort_by(|left, right| left.0.cmp(&right.0));
        for (key, mut value) in written {
            let written_path = child_path(path, &key);
            let Some((name, member)) = members.find_in_any_case(&key) else {
                let message = format!("unknown key `{key}` is ignored");
                let warning = Diagnostic::warning(codes::UNKNOWN_FIELD, message)
                    .with_help(members.advice(&key));
                self.warn(warning, written_path);
                continue;
            };
            if value.is_null() || (matches!(member.shape, Shape::Base64) && value == "") {
                continue;
            }
            self.value(&mut value, &member.shape, &written_path);
            if entries.insert(name.to_owned(), value).is_some() {
                let message =
                    format!("`{name}` is written twice, in different cases; this one counts");
                let warning = Diagnostic::warning(codes::REPEATED_KEY, message)
                    .with_help("remove one of them");
                self.warn(warning, written_path);
            }
        }
        members.fill_required(entries);
    }

    fn stringify(&mut self, value: &mut Value, path: &str) {
        let text = value.to_string();
        if let Some(written) = self.source_map.written(path) {
            let warning = Diagnostic::warning(
                codes::UNQUOTED_TEXT,
                format!("`{written}` is read as \"{text}\""),
            )
            .with_help(format!("write \"{written}\" to keep it as it is"));
            self.warn(warning, path.to_owned());
        }
        *value = text.into();
    }

    fn warn(&mut self, warning: Diagnostic, path: String) {
        self.warnings
            .push(self.source_map.locate(warning.with_field(path)));
    }
}
