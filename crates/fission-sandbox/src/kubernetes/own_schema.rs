//! A kind's schema as a release has it, made from the SDK's types.

use fission_types::{Kind, Release};
use serde_json::{Map, Value, json};

use crate::json::Fields as _;

/// The only fields in which Fission's CRDs keep a null.
const NULLABLE: [&str; 7] = [
    "secrets",
    "configmaps",
    "functionweights",
    "annotations",
    "lastUpdateTimestamp",
    "env",
    "envFrom",
];

const DEFAULTS: [(Kind, &str, &str); 5] = [
    (Kind::Package, "status.buildstatus", "pending"),
    (Kind::TimeTrigger, "spec.method", "POST"),
    (Kind::TimeTrigger, "spec.subpath", "/"),
    (Kind::Function, "spec.streaming.protocol", "auto"),
    (Kind::Function, "spec.versioning.mode", "auto"),
];

/// A kind's schema, with the defaults and required keys of Fission's own CRD. [`Kind::crd_for`] is not used, because it
/// would delay the first write by a second in a debug build.
pub(super) fn own_schema(kind: Kind, release: Release) -> Value {
    let root = kind.json_schema();
    let mut schema = Inliner {
        root: &root,
        kind,
        release,
    }
    .inline(&root, "");
    let mut set = |field: &str, keyword: &str, value: Value| {
        let pointer: String = field
            .split('.')
            .map(|key| format!("/properties/{key}"))
            .collect();
        if let Some(property) = schema.pointer_mut(&pointer) {
            property.put(keyword, value);
        }
    };
    for (_, field, default) in DEFAULTS.into_iter().filter(|(owner, ..)| *owner == kind) {
        set(field, "/default", default.into());
    }
    if kind == Kind::Environment && release == Release::Main {
        set("spec.terminationGracePeriod", "/default", 90.into());
    }
    let reference = if release < Release::V1_25 {
        json!(["name", "namespace"])
    } else {
        json!(["namespace"])
    };
    set("spec.environment", "/required", reference);
    if kind == Kind::CanaryConfig && release < Release::V1_24 {
        set("status", "/required", json!(["status"]));
        schema.put("/required", json!(["spec", "status"]));
    }
    schema
}

/// Turns a JSON Schema into the form of a CRD: no references, no alternatives, no newer fields.
struct Inliner<'a> {
    root: &'a Value,
    kind: Kind,
    release: Release,
}

impl Inliner<'_> {
    fn inline(&self, schema: &Value, path: &str) -> Value {
        if let Some(pointer) = schema.text("/$ref").strip_prefix('#') {
            return self.inline(self.root.at(pointer), path);
        }
        // An optional value is a choice between itself and null.
        if let Some(present) = schema.items("/anyOf").first() {
            return self.inline(present, path);
        }
        let keywords = schema.members("").filter_map(|(keyword, value)| {
            let value = match keyword.as_str() {
                "properties" => self.properties(value, path),
                "items" | "additionalProperties" => self.inline(value, path),
                "type" | "format" | "required" => value.clone(),
                _ if keyword.starts_with("x-kubernetes-") => value.clone(),
                _ => return None,
            };
            Some((keyword.clone(), value))
        });
        Value::Object(keywords.collect())
    }

    fn properties(&self, properties: &Value, parent: &str) -> Value {
        let mut kept = Map::new();
        for (name, property) in properties.members("") {
            let path = if parent.is_empty() {
                name.clone()
            } else {
                format!("{parent}.{name}")
            };
            if self.kind.field_since(&path) <= self.release {
                let mut property = self.inline(property, &path);
                if NULLABLE.contains(&name.as_str()) {
                    property.put("/nullable", true);
                }
                kept.insert(name.clone(), property);
            }
        }
        kept.into()
    }
}
