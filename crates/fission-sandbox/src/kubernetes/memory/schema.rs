//! Pruning, defaulting and checking an object by its CRD's schema.

use fission_types::is_dns_subdomain;
use serde_json::{Map, Value};

use crate::json::Fields as _;
use crate::kubernetes::refusal::Cause;

const METADATA_FIELDS: [&str; 15] = [
    "annotations",
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "finalizers",
    "generateName",
    "generation",
    "labels",
    "managedFields",
    "name",
    "namespace",
    "ownerReferences",
    "resourceVersion",
    "selfLink",
    "uid",
];
const ANNOTATIONS_LIMIT: usize = 256 << 10;

fn child(path: &str, key: &str) -> String {
    if path.is_empty() {
        key.to_owned()
    } else {
        format!("{path}.{key}")
    }
}

fn is_envelope(path: &str, key: &str) -> bool {
    path.is_empty() && matches!(key, "apiVersion" | "kind" | "metadata")
}

fn member_schema<'a>(schema: &'a Value, key: &str) -> Option<&'a Value> {
    let others = schema
        .get("additionalProperties")
        .filter(|others| others.is_object());
    schema.at("/properties").get(key).or(others)
}

/// Drops unknown fields, whose paths it adds to `unknown`, drops stray nulls and fills in defaults.
pub(super) fn normalize(schema: &Value, value: &mut Value, path: &str, unknown: &mut Vec<String>) {
    match value {
        Value::Object(members) if schema.text("/type") == "object" => {
            normalize_members(schema, members, path, unknown)
        }
        Value::Array(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                normalize(
                    schema.at("/items"),
                    item,
                    &format!("{path}[{index}]"),
                    unknown,
                );
            }
        }
        _ => {}
    }
}

fn normalize_members(
    schema: &Value,
    members: &mut Map<String, Value>,
    path: &str,
    unknown: &mut Vec<String>,
) {
    members.retain(|key, value| match member_schema(schema, key) {
        _ if is_envelope(path, key) => true,
        Some(member) => {
            normalize(member, value, &child(path, key), unknown);
            !value.is_null() || member.flag("/nullable")
        }
        None if schema.flag("/x-kubernetes-preserve-unknown-fields") => true,
        None => {
            unknown.push(child(path, key));
            false
        }
    });
    for (key, member) in schema.members("/properties") {
        if let Some(default) = member.get("default") {
            members.entry(key).or_insert_with(|| default.clone());
        }
    }
}

/// Drops unknown and empty metadata fields, as a round trip through Go's `ObjectMeta` does.
pub(super) fn normalize_metadata(object: &mut Value, unknown: &mut Vec<String>) {
    let Some(Value::Object(metadata)) = object.get_mut("metadata") else {
        return;
    };
    metadata.retain(|key, value| {
        if !METADATA_FIELDS.contains(&key.as_str()) {
            unknown.push(child("metadata", key));
            return false;
        }
        match value {
            Value::Null => false,
            Value::String(text) => !text.is_empty(),
            Value::Array(items) => !items.is_empty(),
            Value::Object(members) => !members.is_empty(),
            _ => true,
        }
    });
}

/// Checks types, required keys, enumerations and ranges. Patterns and CEL rules are not checked.
pub(super) fn check(schema: &Value, value: &Value, path: &str, causes: &mut Vec<Cause>) {
    if value.is_null() && schema.flag("/nullable") {
        return;
    }
    if let Some(problem) = problem(schema, value) {
        return causes.push(Cause::new(path, problem));
    }
    for key in schema.items("/required").iter().filter_map(Value::as_str) {
        if value.get(key).is_none() {
            causes.push(Cause::required(child(path, key)));
        }
    }
    for (key, member) in value.members("").filter(|(key, _)| !is_envelope(path, key)) {
        if let Some(schema) = member_schema(schema, key) {
            check(schema, member, &child(path, key), causes);
        }
    }
    for (index, item) in value.items("").iter().enumerate() {
        check(
            schema.at("/items"),
            item,
            &format!("{path}[{index}]"),
            causes,
        );
    }
}

fn problem(schema: &Value, value: &Value) -> Option<String> {
    let is_integer = value.as_f64().is_some_and(|number| number.fract() == 0.0);
    let (expected, fits) = match schema.text("/type") {
        "object" => ("object", value.is_object()),
        "array" => ("array", value.is_array()),
        "string" => ("string", value.is_string()),
        "boolean" => ("boolean", value.is_boolean()),
        "number" => ("number", value.is_number()),
        "integer" => ("integer", is_integer),
        _ if !schema.flag("/x-kubernetes-int-or-string") => ("any", true),
        _ => ("integer or string", is_integer || value.is_string()),
    };
    if !fits {
        return Some(format!("Invalid value: must be of type {expected}"));
    }
    if schema.has("/enum") && !schema.items("/enum").contains(value) {
        return Some(format!(
            "Unsupported value: {value}: supported values: {}",
            schema.at("/enum")
        ));
    }
    let number = value.as_f64()?;
    let bound = |name: &str| schema[name].as_f64();
    let is_outside = bound("minimum").is_some_and(|minimum| number < minimum)
        || bound("maximum").is_some_and(|maximum| number > maximum);
    is_outside.then(|| format!("Invalid value: {value}: out of range"))
}

pub(super) fn check_metadata(object: &Value, causes: &mut Vec<Cause>) {
    let name = object.name();
    if name.is_empty() {
        return causes.push(Cause::required("metadata.name"));
    }
    let mut refuse = |field, message| causes.push(Cause::new(format!("metadata.{field}"), message));
    if !is_dns_subdomain(name) {
        refuse(
            "name",
            format!("Invalid value: {name:?}: must be a lowercase RFC 1123 subdomain"),
        );
    }
    let is_key = |key: &str| is_word(key.split_once('/').map_or(key, |(_, name)| name));
    for (key, value) in object.members("/metadata/labels") {
        if !is_key(key) || !(value == "" || value.as_str().is_some_and(is_word)) {
            refuse(
                "labels",
                format!("Invalid value: {key:?}: {value} is not a valid label"),
            );
        }
    }
    let mut size = 0;
    for (key, value) in object.members("/metadata/annotations") {
        size += key.len() + value.text("").len();
        if !is_key(key) || !value.is_string() {
            refuse(
                "annotations",
                format!("Invalid value: {key:?}: not a valid annotation"),
            );
        }
    }
    if size > ANNOTATIONS_LIMIT {
        refuse(
            "annotations",
            format!("Too long: may not be more than {ANNOTATIONS_LIMIT} bytes"),
        );
    }
}

/// At most 63 letters and digits, with some punctuation allowed between them.
fn is_word(text: &str) -> bool {
    let is_alphanumeric = |character: char| character.is_ascii_alphanumeric();
    (text.len() <= 63 && text.starts_with(is_alphanumeric) && text.ends_with(is_alphanumeric))
        && text
            .chars()
            .all(|letter| is_alphanumeric(letter) || "-_.".contains(letter))
}
