//! Differences as a plan shows them.

use std::collections::BTreeSet;

use fission_package::{Contents, Shape};
use fission_project::marks;
use serde_json::{Value, json};

use crate::{Action, FieldChange, FileChange};

const HIDDEN: &str = "(hidden)";

/// The fields in which two normalised objects differ. The SDK's bookkeeping is left out, and values that may
/// be secret are hidden.
pub(crate) fn field_changes(before: &Value, after: &Value) -> Vec<FieldChange> {
    let mut found = Vec::new();
    collect(String::new(), before, after, &mut found);
    found
}

fn collect(path: String, before: &Value, after: &Value, found: &mut Vec<FieldChange>) {
    if before == after || is_bookkeeping(&path) {
        return;
    }
    let keys: BTreeSet<_> = [before, after]
        .into_iter()
        .filter_map(Value::as_object)
        .flat_map(|fields| fields.keys())
        .collect();
    match (before, after) {
        (Value::Object(_) | Value::Null, Value::Object(_) | Value::Null) if !keys.is_empty() => {
            for key in keys {
                let path = if path.is_empty() {
                    key.clone()
                } else {
                    format!("{path}.{key}")
                };
                collect(path, &before[key], &after[key], found);
            }
        }
        _ if path.ends_with(".env") && by_name(before) != by_name(after) => {
            collect(path, &by_name(before), &by_name(after), found);
        }
        (Value::Array(old), Value::Array(new))
            if old.len() == new.len() && old.iter().all(Value::is_object) =>
        {
            for (index, (old, new)) in old.iter().zip(new).enumerate() {
                collect(format!("{path}[{index}]"), old, new, found);
            }
        }
        _ => found.push(FieldChange {
            before: shown(&path, before),
            after: shown(&path, after),
            field: path,
        }),
    }
}

/// A list of variables as a map, so that a change names its variable.
fn by_name(variables: &Value) -> Value {
    let entry = |it: &Value| {
        let source = it.get("valueFrom").or(it.get("value")).cloned();
        (
            it["name"].as_str().unwrap_or_default().to_owned(),
            source.unwrap_or(json!("")),
        )
    };
    variables
        .as_array()
        .into_iter()
        .flatten()
        .map(entry)
        .collect()
}

fn is_bookkeeping(path: &str) -> bool {
    let key = path
        .strip_prefix("metadata.annotations.")
        .unwrap_or_default();
    let settings = [marks::OWNER, marks::EXPIRES_AT, marks::CHOSEN_GRACE_PERIOD];
    key.starts_with(marks::PREFIX) && !settings.contains(&key)
}

fn shown(path: &str, value: &Value) -> Value {
    let is_text_of_variable = path
        .split_once(".env.")
        .is_some_and(|(_, rest)| !rest.contains("Ref."));
    let is_secret = is_text_of_variable
        || (path.contains(".env[") && path.ends_with(".value"))
        || path.starts_with("spec.metadata.");
    match value {
        Value::String(_) if is_secret => json!(HIDDEN),
        Value::String(text) if path.ends_with(".literal") => {
            json!(format!("({} characters of base64)", text.len()))
        }
        Value::String(url) if path.ends_with(".url") => json!(without_credentials(url)),
        Value::Array(items) => items
            .iter()
            .map(|item| shown(&format!("{path}[]"), item))
            .collect(),
        Value::Object(fields) => fields
            .iter()
            .map(|(key, field)| (key.clone(), shown(&format!("{path}.{key}"), field)))
            .collect(),
        _ => value.clone(),
    }
}

/// A password or a signature may sit before the host or in the query.
fn without_credentials(url: &str) -> String {
    let (address, query) = url
        .split_once('?')
        .map_or((url, ""), |(address, _)| (address, "?(hidden)"));
    match (address.split_once("://"), address.rsplit_once('@')) {
        (Some((scheme, _)), Some((_, rest))) => format!("{scheme}://{HIDDEN}@{rest}{query}"),
        _ => format!("{address}{query}"),
    }
}

/// The files that differ between the code on the cluster and the code to deploy.
pub(crate) fn file_changes(before: Option<&Contents>, after: &Contents) -> Vec<FileChange> {
    let change = |action, path: &str| FileChange {
        action,
        path: path.to_owned(),
    };
    // A single file that is shipped unzipped has no name on the cluster.
    let both_lone =
        before.is_some_and(|before| before.shape() == Shape::File) && after.shape() == Shape::File;
    let mut found = Vec::new();
    for entry in after.entries() {
        match before.and_then(|before| before.entry(entry.path())) {
            _ if both_lone => found.push(change(Action::Update, entry.path())),
            None => found.push(change(Action::Create, entry.path())),
            Some(old)
                if old.sha256() == entry.sha256()
                    && old.is_executable() == entry.is_executable() => {}
            Some(_) => found.push(change(Action::Update, entry.path())),
        }
    }
    let old_entries = before
        .filter(|before| before.shape() == Shape::Zip)
        .map(Contents::entries)
        .unwrap_or_default();
    found.extend(
        old_entries
            .iter()
            .filter(|old| after.entry(old.path()).is_none())
            .map(|old| change(Action::Delete, old.path())),
    );
    let [old, new] = [before, Some(after)]
        .map(|it| BTreeSet::from_iter(it.into_iter().flat_map(Contents::empty_folders)));
    found.extend(
        new.difference(&old)
            .map(|it| change(Action::Create, &format!("{it}/"))),
    );
    found.extend(
        old.difference(&new)
            .map(|it| change(Action::Delete, &format!("{it}/"))),
    );
    found.sort_by(|left, right| left.path.cmp(&right.path));
    found
}
