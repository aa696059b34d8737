//! Go's lenient JSON decoding, which is how Fission's CLI reads spec files.

use fission_types::{Diagnostic, Kind, Severity};
use serde_json::{Map, Value};

use super::SourceMap;
use crate::codes;
use crate::field::{Field, child_path};
use crate::schema::{Members, Shape};

pub(super) struct Normalizer<'a> {
    source_map: &'a SourceMap,
    found: Vec<Diagnostic>,
}

impl<'a> Normalizer<'a> {
    pub(super) fn run(
        value: &mut Value,
        shape: &Shape,
        source_map: &'a SourceMap,
    ) -> Vec<Diagnostic> {
        let mut normalizer = Self {
            source_map,
            found: Vec::new(),
        };
        normalizer.value(value, shape, "");
        normalizer.found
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
                let typed = self.source_map.written(path);
                *value = typed
                    .map_or_else(|| value.to_string(), str::to_owned)
                    .into();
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
        let present: Vec<_> = written
            .iter()
            .filter_map(|(key, _)| Some(members.find_in_any_case(key)?.0))
            .collect();
        for (key, mut value) in written {
            let written_path = child_path(path, &key);
            let Some((name, member)) = members.find_in_any_case(&key) else {
                let unknown = unknown_key(&key, &value, members, &present, path);
                self.report(unknown, written_path);
                continue;
            };
            if value.is_null() || (matches!(member.shape, Shape::Base64) && value == "") {
                continue;
            }
            self.value(&mut value, &member.shape, &written_path);
            if entries
                .insert(name.to_owned(), value)
                .is_some_and(|earlier| earlier != entries[name])
            {
                let message = format!("`{name}` is written twice, in different cases");
                let error = Diagnostic::error(codes::REPEATED_KEY, message);
                self.report(
                    error.with_help("remove one of them, or put `---` between two objects"),
                    written_path,
                );
            }
        }
        members.fill_required(entries);
    }

    fn report(&mut self, finding: Diagnostic, path: String) {
        self.found
            .push(self.source_map.locate(finding.with_field(path)));
    }
}

/// Fission's CLI ignores an unknown key. This makes it an error if a real setting or object was clearly meant.
fn unknown_key(
    key: &str,
    value: &Value,
    members: &Members,
    present: &[&str],
    parent: &str,
) -> Diagnostic {
    let is_status = parent
        .split('.')
        .next()
        .is_some_and(|top| top.eq_ignore_ascii_case("status"));
    let (severity, help) = match members.near_miss(key) {
        _ if is_status || value.is_null() => (Severity::Note, "remove it".to_owned()),
        Some(meant) => (Severity::Error, format!("did you mean `{meant}`?")),
        None if key == "kind" && value.as_str().and_then(Kind::from_exact).is_some() => (
            Severity::Error,
            "start an object after `---`, with no indentation".to_owned(),
        ),
        None if parent.is_empty() && members.parents_of(key).contains(&"spec") => {
            (Severity::Error, "indent it under `spec`".to_owned())
        }
        // Old releases of the CLI wrote blank keys that Fission has since dropped.
        None if !Field::root(value).is_set() => (Severity::Note, "remove it".to_owned()),
        None => (
            Severity::Warning,
            members.advice(key, |name| present.contains(&name)),
        ),
    };
    Diagnostic::new(
        severity,
        codes::UNKNOWN_FIELD,
        format!("unknown key `{key}` would be ignored"),
    )
    .with_help(help)
}
