//! The shape of each kind: its keys, their types, and the releases that have or require them.

mod check;
mod facts;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::{LazyLock, OnceLock};

use fission_types::{Kind, Release};
use serde_json::{Map, Value, json};

pub(crate) use self::check::check;
use crate::field::{child_path, suggestion};

#[derive(Debug)]
pub(crate) enum Shape {
    Any,
    Boolean,
    Integer,
    Integer32,
    Text,
    Base64,
    Duration,
    Time,
    Quantity,
    IntegerOrText,
    List(Box<Shape>, Option<Distinct>),
    Map(Box<Shape>),
    Object(Members),
}

/// What may not repeat in a list.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Distinct {
    /// The keys that identify an item, or none if that is its whole value.
    keys: &'static [&'static str],
    since: Release,
}

#[derive(Debug)]
pub(crate) struct Members(BTreeMap<String, Member>);

#[derive(Debug)]
pub(crate) struct Member {
    pub(crate) shape: Shape,
    /// The first and last release that have it. `None` for a field of a newer Kubernetes than any release embeds.
    releases: Option<(Release, Release)>,
    /// The last release that requires it.
    required_until: Option<Release>,
}

impl Shape {
    pub(crate) fn of_kind(kind: Kind) -> &'static Self {
        static SHAPES: LazyLock<BTreeMap<Kind, OnceLock<Shape>>> = LazyLock::new(|| {
            Kind::all()
                .iter()
                .map(|&kind| (kind, OnceLock::new()))
                .collect()
        });
        SHAPES.get(&kind).map_or(&Self::Any, |shape| {
            shape.get_or_init(|| Self::build(&facts::schema_of(kind), Some(kind), ""))
        })
    }

    pub(crate) fn from_schema(schema: &Value) -> Self {
        Self::build(schema, None, "")
    }

    /// What Go holds for a value that was never set.
    pub(crate) fn zero(&self) -> Value {
        match self {
            Self::Text => json!(""),
            Self::Integer | Self::Integer32 => json!(0),
            Self::Boolean => json!(false),
            Self::List(..) => json!([]),
            Self::Map(_) => json!({}),
            Self::Object(members) => {
                let mut entries = Map::new();
                members.fill_required(&mut entries);
                entries.into()
            }
            _ => Value::Null,
        }
    }

    /// `path` holds keys only: lists and maps add nothing to it.
    fn build(schema: &Value, kind: Option<Kind>, path: &str) -> Self {
        let inner = |key: &str| Box::new(Self::build(&schema[key], kind, path));
        match (schema["type"].as_str(), schema["format"].as_str()) {
            _ if schema["x-kubernetes-int-or-string"] == true && path.ends_with(".port") => {
                Self::IntegerOrText
            }
            _ if schema["x-kubernetes-int-or-string"] == true => Self::Quantity,
            (Some("boolean"), _) => Self::Boolean,
            (Some("integer"), Some("int32")) => Self::Integer32,
            (Some("integer"), _) => Self::Integer,
            (Some("string"), Some("byte")) => Self::Base64,
            (Some("string"), Some("date-time")) => Self::Time,
            (Some("string"), _) if kind.is_some_and(|kind| facts::is_duration(kind, path)) => {
                Self::Duration
            }
            (Some("string"), _) => Self::Text,
            (Some("array"), _) => Self::List(inner("items"), facts::distinct(path)),
            (Some("object"), _) if schema["additionalProperties"].is_object() => {
                Self::Map(inner("additionalProperties"))
            }
            (Some("object"), _) => Self::Object(Members::build(schema, kind, path)),
            _ => Self::Any,
        }
    }
}

impl Members {
    fn build(schema: &Value, kind: Option<Kind>, parent: &str) -> Self {
        let member = |(key, property): (&String, &Value)| {
            let path = child_path(parent, key);
            let is_listed = schema["required"]
                .as_array()
                .is_some_and(|keys| keys.iter().any(|listed| listed == key));
            let member = Member {
                shape: Shape::build(property, kind, &path),
                releases: kind.and_then(|kind| facts::releases(kind, &path)),
                required_until: facts::required_until(kind, &path, is_listed),
            };
            (key.clone(), member)
        };
        Self(
            schema["properties"]
                .as_object()
                .into_iter()
                .flatten()
                .map(member)
                .collect(),
        )
    }

    pub(crate) fn find_in_any_case(&self, key: &str) -> Option<(&str, &Member)> {
        let found = self.0.get_key_value(key).or_else(|| {
            self.0
                .iter()
                .find(|(name, _)| name.eq_ignore_ascii_case(key))
        });
        found.map(|(name, member)| (name.as_str(), member))
    }

    /// What to do about a key that is not one of these.
    pub(crate) fn advice(&self, unknown: &str) -> String {
        let names = || self.0.keys().map(String::as_str);
        let holds_it = |(_, member): &(&String, &Member)| matches!(&member.shape, Shape::Object(inner) if inner.find_in_any_case(unknown).is_some());
        let deeper = || {
            self.0
                .iter()
                .find(holds_it)
                .map(|(parent, _)| format!("did you mean to put it under `{parent}`?"))
        };
        suggestion(unknown, names())
            .or_else(deeper)
            .unwrap_or_else(|| "remove it, or check its indentation".into())
    }

    /// Adds the zero value of each absent key that every release requires.
    pub(crate) fn fill_required(&self, entries: &mut Map<String, Value>) {
        for (name, member) in self
            .0
            .iter()
            .filter(|(_, member)| member.required_until == Some(Release::Main))
        {
            let zero = member.shape.zero();
            if !zero.is_null() {
                entries.entry(name.as_str()).or_insert(zero);
            }
        }
    }
}
