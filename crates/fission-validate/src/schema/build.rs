//! Turns a JSON Schema into a [`Shape`].

use fission_types::Kind;
use serde_json::Value;

use super::{Member, Members, Shape, facts};
use crate::field::child_path;

/// If `kind` is given, the schema is that kind's: `$ref`s are followed, and the `facts` module applies.
pub(super) fn shape(schema: &Value, kind: Option<Kind>) -> Shape {
    Builder { root: schema, kind }.shape(schema, "")
}

struct Builder<'a> {
    root: &'a Value,
    kind: Option<Kind>,
}

impl Builder<'_> {
    /// `path` holds keys only: lists and maps add nothing to it.
    fn shape(&self, schema: &Value, path: &str) -> Shape {
        if let Some(target) = self.referenced(schema) {
            return self.shape(target, path);
        }
        let inner = |key: &str| Box::new(self.shape(&schema[key], path));
        match (schema["type"].as_str(), schema["format"].as_str()) {
            _ if schema["x-kubernetes-int-or-string"] == true && path.ends_with(".port") => {
                Shape::IntegerOrText
            }
            _ if schema["x-kubernetes-int-or-string"] == true => Shape::Quantity,
            (Some("boolean"), _) => Shape::Boolean,
            (Some("integer"), Some("int32")) => Shape::Integer32,
            (Some("integer"), _) => Shape::Integer,
            (Some("string"), Some("byte")) => Shape::Base64,
            (Some("string"), Some("date-time")) => Shape::Time,
            (Some("string"), _) if self.kind.is_some_and(|kind| facts::is_duration(kind, path)) => {
                Shape::Duration
            }
            (Some("string"), _) => Shape::Text,
            (Some("array"), _) => Shape::List(inner("items"), facts::distinct(path)),
            (Some("object"), _) if schema["additionalProperties"].is_object() => {
                Shape::Map(inner("additionalProperties"))
            }
            (Some("object"), _) => Shape::Object(self.members(schema, path)),
            _ => Shape::Any,
        }
    }

    /// An optional value is written as "any of: the reference, or null".
    fn referenced(&self, schema: &Value) -> Option<&Value> {
        let reference = schema["$ref"]
            .as_str()
            .or(schema["anyOf"][0]["$ref"].as_str());
        self.root
            .pointer(self.kind.and(reference)?.strip_prefix('#')?)
    }

    fn members(&self, schema: &Value, parent: &str) -> Members {
        let member = |(key, property): (&String, &Value)| {
            let path = child_path(parent, key);
            let is_listed = schema["required"]
                .as_array()
                .is_some_and(|keys| keys.iter().any(|listed| listed == key));
            let member = Member {
                shape: self.shape(property, &path),
                releases: self.kind.and_then(|kind| facts::releases(kind, &path)),
                required_until: facts::required_until(self.kind, &path, is_listed),
            };
            (key.clone(), member)
        };
        Members(
            schema["properties"]
                .as_object()
                .into_iter()
                .flatten()
                .map(member)
                .collect(),
        )
    }
}
