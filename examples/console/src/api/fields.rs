//! The fields of a request, which each handler reads into a struct of its own.

use std::time::{Duration, SystemTime};

use fission_sdk::types::{GoDuration, is_dns_label};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_aux::serde_introspection::serde_introspect;
use serde_json::{Map, Value};

use crate::failure::{Failure, Outcome};

const MAX_NAME_LENGTH: usize = 57;
/// The fields that a form or a query repeats for each item of a list.
const LIST_FIELDS: [&str; 3] = ["methods", "secrets", "configmaps"];
/// The fields whose text in a form or a query is JSON.
const JSON_FIELDS: [&str; 6] = ["build", "timeout", "variables", "tail", "follow", "minutes"];

#[derive(Default)]
pub(super) struct Fields(Map<String, Value>);

impl Fields {
    pub(super) fn from_json(mut object: Map<String, Value>) -> Self {
        object.retain(|name, value| is_given(name, value));
        Self(object)
    }

    /// The fields of a form or a query.
    pub(super) fn from_text(pairs: Vec<(String, String)>) -> Outcome<Self> {
        let mut object = Map::new();
        for (name, text) in pairs {
            let value = Value::from(text.as_str());
            if !is_given(&name, &value) {
                continue;
            }
            let value = if LIST_FIELDS.contains(&name.as_str()) {
                let mut items = match object.remove(&name) {
                    Some(Value::Array(earlier)) => earlier,
                    _ => Vec::new(),
                };
                items.push(value);
                Value::Array(items)
            } else if JSON_FIELDS.contains(&name.as_str()) {
                serde_json::from_str(&text).map_err(|error| {
                    Failure::bad_request(format!("`{name}` is not JSON: {error}"))
                })?
            } else {
                value
            };
            if object.insert(name.clone(), value).is_some() {
                return Err(Failure::bad_request(format!("`{name}` is given twice")));
            }
        }
        Ok(Self::from_json(object))
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.0.iter()
    }

    pub(super) fn remove(&mut self, name: &str) {
        self.0.remove(name);
    }

    /// Adds the fields of the query to those of the body.
    pub(super) fn add(&mut self, more: Self) -> Outcome<()> {
        for (name, value) in more.0 {
            if self.0.insert(name.clone(), value).is_some() {
                return Err(Failure::bad_request(format!("`{name}` is given twice")));
            }
        }
        Ok(())
    }

    /// Deserialises the fields. An unknown field is refused, since ignoring it would mislead the caller.
    pub(super) fn read<T: DeserializeOwned>(&self) -> Outcome<T> {
        self.read_beside::<T, NoFields>()
    }

    /// As `read`, but also allows the fields of `Rest`.
    pub(super) fn read_beside<T: DeserializeOwned, Rest: DeserializeOwned>(&self) -> Outcome<T> {
        let known = [serde_introspect::<T>(), serde_introspect::<Rest>()].concat();
        if let Some(unknown) = self.0.keys().find(|name| !known.contains(&name.as_str())) {
            let takes = match known.as_slice() {
                [] => "no fields".to_owned(),
                names => format!("`{}`", names.join("`, `")),
            };
            return Err(Failure::bad_request(format!(
                "there is no field `{unknown}`: this request takes {takes}"
            )));
        }
        serde_path_to_error::deserialize(&self.0)
            .map_err(|error| Failure::bad_request(error.to_string()))
    }
}

#[derive(Deserialize)]
pub(super) struct NoFields {}

/// Null and empty text mean "left out", except that a file of code can be empty.
fn is_given(name: &str, value: &Value) -> bool {
    !value.is_null() && (value != "" || name == "code")
}

/// The text of `code`, where it must not be empty.
pub(super) fn required_code(code: Option<String>) -> Outcome<String> {
    code.filter(|code| !code.is_empty())
        .ok_or_else(|| Failure::bad_request("`code` is missing or empty"))
}

/// The name of something that is to be created.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub(super) struct NewName(pub(super) String);

impl TryFrom<String> for NewName {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        if is_dns_label(&name) && name.len() <= MAX_NAME_LENGTH {
            return Ok(Self(name));
        }
        Err(format!(
            "must be at most {MAX_NAME_LENGTH} lower-case letters, digits and `-`, \
             with a letter or digit at each end"
        ))
    }
}

/// A `ttl`, if one is given.
#[derive(Default, Deserialize)]
#[serde(try_from = "Value")]
pub(super) struct Lifetime(pub(super) Option<Duration>);

impl TryFrom<Value> for Lifetime {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let seconds = value.as_f64().or_else(|| value.as_str()?.parse().ok());
        let duration = match seconds {
            Some(seconds) => Duration::try_from_secs_f64(seconds).ok(),
            None => (value.as_str()).and_then(|text| text.parse::<GoDuration>().ok()?.to_std()),
        };
        let duration =
            duration.ok_or("must be a number of seconds, or a duration such as \"90m\"")?;
        if duration.is_zero() {
            return Err("must be more than zero: leave it empty to keep the function");
        }
        Ok(Self(Some(duration)))
    }
}

/// The end of a lifetime that starts now.
pub(super) fn end_of(lifetime: Duration) -> Outcome<SystemTime> {
    SystemTime::now()
        .checked_add(lifetime)
        .ok_or_else(|| Failure::bad_request("`ttl` is too long"))
}
