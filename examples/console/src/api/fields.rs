//! The fields of a request, read liberally: `new_name`, `newName` and `new-name` are one field, and
//! a form's text may stand for a number, a flag or a list. Null and empty text mean "not given".

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use fission_sdk::types::{GoDuration, is_dns_label};
use serde_json::{Map, Value};

use crate::failure::{Failure, Outcome};

const MAX_NAME_LENGTH: usize = 57;

#[derive(Default)]
pub(super) struct Fields(Map<String, Value>);

impl Fields {
    /// A field that comes twice, as in a form, becomes a list.
    pub(super) fn add(&mut self, name: &str, value: Value) {
        match self.0.entry(normalized(name)).or_insert(Value::Null) {
            place @ Value::Null => *place = value,
            Value::Array(earlier) => earlier.push(value),
            earlier => *earlier = Value::Array(vec![earlier.take(), value]),
        }
    }

    /// `names` holds the field's name and then its aliases, with spaces between. So it does below.
    pub(super) fn get(&self, names: &str) -> Option<&Value> {
        let mut values = names
            .split(' ')
            .filter_map(|name| self.0.get(&normalized(name)));
        values.find(|value| !value.is_null() && *value != "")
    }

    fn read<'a, T>(
        &'a self,
        names: &str,
        expected: &str,
        convert: impl FnOnce(&'a Value) -> Option<T>,
    ) -> Outcome<Option<T>> {
        let wrong = || Failure::bad_request(format!("`{}` must be {expected}", first(names)));
        self.get(names)
            .map(|value| convert(value).ok_or_else(wrong))
            .transpose()
    }

    pub(super) fn text(&self, names: &str) -> Outcome<Option<&str>> {
        self.read(names, "a string", Value::as_str)
    }

    pub(super) fn required(&self, names: &str) -> Outcome<&str> {
        self.text(names)?.ok_or_else(|| missing(names))
    }

    /// Whether the field came as empty text, for the rare one where that is a value.
    pub(super) fn is_blank(&self, name: &str) -> bool {
        self.0
            .get(&normalized(name))
            .is_some_and(|value| value == "")
    }

    /// The name of something that is to be created.
    pub(super) fn new_name(&self, names: &str) -> Outcome<&str> {
        let expected = format!(
            "at most {MAX_NAME_LENGTH} lower-case letters, digits and `-`, with a letter or digit at each end"
        );
        let is_valid = |name: &&str| is_dns_label(name) && name.len() <= MAX_NAME_LENGTH;
        self.read(names, &expected, |value| value.as_str().filter(is_valid))?
            .ok_or_else(|| missing(names))
    }

    pub(super) fn count(&self, names: &str) -> Outcome<Option<u16>> {
        self.read(names, "a whole number from 0 to 65535", |value| {
            scalar(value)?.parse().ok()
        })
    }

    pub(super) fn flag(&self, names: &str) -> Outcome<Option<bool>> {
        self.read(names, "true or false", |value| {
            match scalar(value)?.as_str() {
                "true" | "1" | "on" => Some(true),
                "false" | "0" => Some(false),
                _ => None,
            }
        })
    }

    /// A list of strings, or one string with commas.
    pub(super) fn list(&self, names: &str) -> Outcome<Vec<&str>> {
        let list = self.read(names, "a list of strings", |value| match value {
            Value::Array(items) => items.iter().map(Value::as_str).collect(),
            single => Some(single.as_str()?.split(',').map(str::trim).collect()),
        });
        Ok(list?.unwrap_or_default())
    }

    pub(super) fn pairs(&self, names: &str) -> Outcome<Option<BTreeMap<String, String>>> {
        self.read(names, "an object of strings", pairs)
    }

    /// Zero means none.
    pub(super) fn lifetime(&self) -> Outcome<Option<Duration>> {
        let lifetime = self.read(
            "ttl ttl_seconds",
            "a number of seconds, or a duration such as \"90m\"",
            |value| {
                let text = scalar(value)?;
                match text.parse() {
                    Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
                    Err(_) => text.parse::<GoDuration>().ok()?.to_std(),
                }
            },
        );
        Ok(lifetime?.filter(|lifetime| !lifetime.is_zero()))
    }
}

/// The end of a lifetime that starts now.
pub(super) fn end_of(lifetime: Duration) -> Outcome<SystemTime> {
    SystemTime::now()
        .checked_add(lifetime)
        .ok_or_else(|| Failure::bad_request("`ttl` is too long"))
}

/// An object, a list of `{name, value}`, or either as the JSON text of a form.
fn pairs(value: &Value) -> Option<BTreeMap<String, String>> {
    match value {
        Value::Object(entries) => entries
            .iter()
            .map(|(name, value)| Some((name.clone(), scalar(value)?)))
            .collect(),
        Value::Array(items) => items
            .iter()
            .map(|item| Some((scalar(item.get("name")?)?, scalar(item.get("value")?)?)))
            .collect(),
        text => pairs(&serde_json::from_str(text.as_str()?).ok()?),
    }
}

fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

fn normalized(name: &str) -> String {
    name.replace(['_', '-'], "").to_ascii_lowercase()
}

fn first(names: &str) -> &str {
    names.split(' ').next().unwrap_or(names)
}

pub(super) fn missing(names: &str) -> Failure {
    Failure::bad_request(format!("`{}` is missing or empty", first(names)))
}
