//! Replaces values that must not leave the console with placeholders, and puts them back into code.

use std::cmp::Reverse;

use axum::http::StatusCode;

use crate::failure::{Failure, Outcome};

/// A shorter value is hidden only as a whole word, or `1` would be cut out of every number.
const SHORTEST_PART: usize = 4;
/// Bounds the work, since each value is searched for in the whole text.
const MOST_VALUES: usize = 1000;

pub(crate) struct Mask {
    /// Longest first, so that no part of a longer one is left.
    values: Vec<String>,
}

fn placeholder(index: usize) -> String {
    format!("__HIDDEN_{index}__")
}

impl Mask {
    /// Hides each value as it is, as JSON would write it, and line by line.
    pub(crate) fn new<'a>(values: impl IntoIterator<Item = &'a str>) -> Outcome<Self> {
        let mut forms = Vec::new();
        for value in values {
            let quoted = serde_json::Value::from(value).to_string();
            forms.extend([value, &quoted[1..quoted.len() - 1]].map(str::to_owned));
            forms.extend(value.lines().map(|line| line.trim().to_owned()));
        }
        forms.retain(|form| !form.trim().is_empty());
        forms.sort_by_key(|form| (Reverse(form.len()), form.clone()));
        forms.dedup();
        if forms.len() > MOST_VALUES {
            let message = format!("there are over {MOST_VALUES} values to hide from the assistant");
            return Err(Failure::new(StatusCode::PAYLOAD_TOO_LARGE, message));
        }
        Ok(Self { values: forms })
    }

    pub(crate) fn hide(&self, text: &str) -> String {
        let mut starts = Vec::new();
        for (index, value) in self.values.iter().enumerate() {
            let is_meant = |start: &usize| {
                value.len() >= SHORTEST_PART
                    || !(text[..*start].ends_with(char::is_alphanumeric)
                        || text[start + value.len()..].starts_with(char::is_alphanumeric))
            };
            let found = text.match_indices(value).map(|(start, _)| start);
            starts.extend(found.filter(is_meant).map(|start| (start, index)));
        }
        starts.sort_unstable();
        let (mut hidden, mut done) = (String::new(), 0);
        for (start, index) in starts {
            if start >= done {
                hidden.extend([&text[done..start], &placeholder(index)]);
                done = start + self.values[index].len();
            }
        }
        hidden + &text[done..]
    }

    /// Restores only the values that `original` held, so that an answer cannot leak another value into the code.
    pub(crate) fn restore(&self, text: String, original: &str) -> String {
        let values = self.values.iter().enumerate();
        values
            .filter(|(_, value)| original.contains(*value))
            .fold(text, |text, (index, value)| {
                text.replace(&placeholder(index), value)
            })
    }
}
