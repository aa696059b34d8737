//! The shape of each kind: its keys, their types, and the releases that have or require them.

mod build;
mod check;
mod facts;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::{LazyLock, OnceLock};

use fission_types::{Kind, Release};
use serde_json::{Map, Value, json};

pub(crate) use self::check::check;
use crate::field::{near_miss, suggestion};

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

/// The rule that the items of a list must be unique.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Distinct {
    /// The keys that identify an item. If empty, whole items are compared.
    keys: &'static [&'static str],
    since: Release,
}

#[derive(Debug)]
pub(crate) struct Members(BTreeMap<String, Member>);

#[derive(Debug)]
pub(crate) struct Member {
    pub(crate) shape: Shape,
    /// The first and last release with this field. `None` if it is from a newer Kubernetes than any release embeds.
    releases: Option<(Release, Release)>,
    /// The last release that requires this field.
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
            shape.get_or_init(|| build::shape(&facts::schema_of(kind), Some(kind)))
        })
    }

    pub(crate) fn from_schema(schema: &Value) -> Self {
        build::shape(schema, None)
    }

    /// Go's zero value for this shape.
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
}

impl Members {
    pub(crate) fn find_in_any_case(&self, key: &str) -> Option<(&str, &Member)> {
        let found = self.0.get_key_value(key).or_else(|| {
            self.0
                .iter()
                .find(|(name, _)| name.eq_ignore_ascii_case(key))
        });
        found.map(|(name, member)| (name.as_str(), member))
    }

    /// The key that `unknown` is probably meant to be: a typo, or a longer form such as `hostname` for `host`.
    pub(crate) fn near_miss(&self, unknown: &str) -> Option<&str> {
        let names = || self.0.keys().map(String::as_str);
        let word = unknown.to_lowercase().replace(['_', '-'], "");
        let is_drawn_out = |name: &&str| {
            let added = word.strip_prefix(&name.to_lowercase());
            added.is_some_and(|added| added.len() <= name.len())
        };
        near_miss(&word, names()).or_else(|| names().rfind(is_drawn_out))
    }

    /// The members that are objects with a member called `key`.
    pub(crate) fn parents_of(&self, key: &str) -> Vec<&str> {
        let holds_it = |member: &Member| {
            matches!(&member.shape, Shape::Object(inner)
            if inner.find_in_any_case(key).is_some())
        };
        self.0
            .iter()
            .filter(|(_, member)| holds_it(member))
            .map(|(name, _)| name.as_str())
            .collect()
    }

    /// Help text for an unknown key. `is_present` tells which members the object already has.
    pub(crate) fn advice(&self, unknown: &str, is_present: impl Fn(&str) -> bool) -> String {
        let mut parents = self.parents_of(unknown);
        if parents.iter().any(|name| is_present(name)) {
            parents.retain(|name| is_present(name));
        }
        let deeper = || {
            (!parents.is_empty())
                .then(|| format!("did you mean to put it under `{}`?", parents.join("` or `")))
        };
        suggestion(unknown, self.0.keys().map(String::as_str))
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
