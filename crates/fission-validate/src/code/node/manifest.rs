//! The parts of `package.json` that decide what is loaded.

use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};

/// JSON that keeps the order of its keys, on which the meaning of `exports` depends.
#[derive(Default)]
pub(super) enum Json {
    Text(String),
    List(Vec<Json>),
    Map(Vec<(String, Json)>),
    #[default]
    Other,
}

impl Json {
    pub(super) fn entries(&self) -> &[(String, Json)] {
        if let Self::Map(entries) = self {
            entries
        } else {
            &[]
        }
    }

    pub(super) fn get(&self, key: &str) -> Option<&Self> {
        self.entries()
            .iter()
            .rev()
            .find(|(name, _)| name == key)
            .map(|(_, value)| value)
    }

    pub(super) fn text(&self, key: &str) -> Option<&str> {
        if let Self::Text(text) = self.get(key)? {
            Some(text)
        } else {
            None
        }
    }

    /// Taking `self` as a package's `exports`: the file for `subpath`, such as `.` or `./feature`.
    pub(super) fn exported(&self, subpath: &str, condition: &str) -> Option<String> {
        if !self.entries().iter().any(|(key, _)| key.starts_with('.')) {
            return self
                .target(condition)
                .filter(|_| subpath == ".")
                .map(str::to_owned);
        }
        if let Some(exact) = self.get(subpath) {
            return exact.target(condition).map(str::to_owned);
        }
        let matches = self.entries().iter().filter_map(|(key, target)| {
            let (prefix, suffix) = key.split_once('*')?;
            Some((
                (prefix.len(), key.len()),
                subpath.strip_prefix(prefix)?.strip_suffix(suffix)?,
                target,
            ))
        });
        let (_, filling, target) = matches.max_by_key(|(rank, ..)| *rank)?;
        Some(target.target(condition)?.replace('*', filling))
    }

    fn target(&self, condition: &str) -> Option<&str> {
        match self {
            Self::Text(path) => Some(path),
            Self::List(choices) => choices.iter().find_map(|choice| choice.target(condition)),
            Self::Map(choices) => choices
                .iter()
                .filter(|(key, _)| {
                    key == condition
                        || matches!(
                            key.as_str(),
                            "node" | "node-addons" | "module-sync" | "default"
                        )
                })
                .find_map(|(_, choice)| choice.target(condition)),
            Self::Other => None,
        }
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(JsonVisitor)
    }
}

struct JsonVisitor;

macro_rules! visit_other {
    ($($method:ident($($type:ty)?)),*) => {
        $(fn $method<E>(self $(, _: $type)?) -> Result<Json, E> {
            Ok(Json::Other)
        })*
    };
}

impl<'de> Visitor<'de> for JsonVisitor {
    type Value = Json;

    visit_other!(
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64),
        visit_unit()
    );

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("any JSON value")
    }

    fn visit_str<E>(self, text: &str) -> Result<Json, E> {
        Ok(Json::Text(text.to_owned()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Json, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose())
            .collect::<Result<_, _>>()
            .map(Json::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Json, A::Error> {
        std::iter::from_fn(|| entries.next_entry().transpose())
            .collect::<Result<_, _>>()
            .map(Json::Map)
    }
}
