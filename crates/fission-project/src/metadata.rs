//! Labels, annotations and owner references, which a deploy shares with other tools. An annotation
//! lists the ones that it applied, so that it can remove those later and keep the rest.

use fission_types::Manifest;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::marks;

const REFERENCES: &str = "ownerReferences";
const PARTS: [&str; 3] = ["labels", "annotations", REFERENCES];

/// The entries of one of the [`PARTS`], by key. An owner reference's key is its uid.
fn entries(object: &Manifest, part: &str) -> Map<String, Value> {
    match object.get(&format!("/metadata/{part}")) {
        Some(Value::Object(entries)) => entries.clone(),
        Some(Value::Array(references)) => references
            .iter()
            .map(|found| {
                (
                    found["uid"].as_str().unwrap_or_default().into(),
                    found.clone(),
                )
            })
            .collect(),
        _ => Map::new(),
    }
}

fn set_entries(object: &mut Manifest, part: &str, entries: Map<String, Value>) {
    let pointer = format!("/metadata/{part}");
    match part {
        REFERENCES if entries.is_empty() => drop(object.remove(&pointer)),
        REFERENCES => object.set(&pointer, Vec::from_iter(entries.into_values())),
        _ => object.set(&pointer, entries),
    }
}

/// Splits the entries of `part` into those that a deploy applied and those that other tools added.
fn split(live: &Manifest, part: &str) -> (Map<String, Value>, Map<String, Value>) {
    let record = live.annotation(marks::APPLIED_KEYS).unwrap_or_default();
    let record: Value = serde_json::from_str(record).unwrap_or_default();
    let keys = record[part].as_array().map_or(&[][..], Vec::as_slice);
    let was_applied = |(key, _): &(String, Value)| keys.iter().any(|applied| applied == key);
    entries(live, part).into_iter().partition(was_applied)
}

/// Adds to `target` the metadata that other tools gave `live`, and records `target`'s own keys in an annotation.
pub fn merge_metadata(target: &mut Manifest, live: Option<&Manifest>) {
    let mut applied = Map::new();
    for part in PARTS {
        let mut ours = entries(target, part);
        // The owner annotations are managed by `Owner::mark`, so they are not recorded.
        ours.retain(|key, _| {
            ![marks::OWNER, marks::SPEC_NAME, marks::SPEC_UID].contains(&key.as_str())
        });
        if !ours.is_empty() {
            applied.insert(part.into(), ours.keys().cloned().collect());
        }
        let mut merged = live.map(|live| split(live, part).1).unwrap_or_default();
        // An expiry applied to the code that this deploy replaces.
        merged.remove(marks::EXPIRES_AT);
        merged.extend(ours);
        set_entries(target, part, merged);
    }
    target.remove_annotation(marks::APPLIED_KEYS);
    if !applied.is_empty() {
        target.set_annotation(marks::APPLIED_KEYS, json!(applied).to_string());
    }
}

/// Copies to `target` the metadata that earlier deploys applied to `live`. The values of `target` win.
pub(crate) fn keep_applied(target: &mut Manifest, live: &Manifest) {
    for part in PARTS {
        let (mut applied, _) = split(live, part);
        applied.remove(marks::EXPIRES_AT);
        applied.extend(entries(target, part));
        set_entries(target, part, applied);
    }
}

pub(crate) fn owner_references(object: &Manifest) -> Vec<OwnerReference> {
    let listed = entries(object, REFERENCES).into_values();
    (listed.filter_map(|found| OwnerReference::deserialize(found).ok())).collect()
}

pub(crate) fn set_owner_references(object: &mut Manifest, references: Vec<OwnerReference>) {
    let entry = |reference: OwnerReference| (reference.uid.clone(), json!(reference));
    set_entries(
        object,
        REFERENCES,
        references.into_iter().map(entry).collect(),
    );
}
