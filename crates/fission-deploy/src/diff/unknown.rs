//! Keeps the fields that a newer server has and the SDK does not know, so that a deploy does not remove them.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use fission_client::pair_items;
use fission_types::{Kind, Manifest};
use serde_json::Value;

/// Copies into `target`'s spec each field of `live`'s that our schema lacks.
pub(crate) fn keep_unknown_fields(target: &mut Manifest, live: &Manifest) {
    if let (Some(mut spec), Some(live_spec)) = (target.remove("/spec"), live.get("/spec")) {
        let root = schema_of(live.kind());
        graft(&mut spec, live_spec, &root["properties"]["spec"], &root);
        target.set("/spec", spec);
    }
}

fn graft(target: &mut Value, live: &Value, schema: &Value, root: &Value) {
    let defined = schema["$ref"]
        .as_str()
        .and_then(|reference| root.pointer(reference.strip_prefix('#')?));
    let schema = defined.unwrap_or(schema);
    match (target, live) {
        (Value::Object(fields), Value::Object(live_fields)) => {
            for (key, live_field) in live_fields {
                let known = schema["properties"]
                    .get(key)
                    .or(schema.get("additionalProperties"));
                match (known, fields.get_mut(key)) {
                    (Some(schema), Some(field)) => graft(field, live_field, schema, root),
                    (None, None) if schema["properties"].is_object() => {
                        fields.insert(key.clone(), live_field.clone());
                    }
                    _ => {}
                }
            }
        }
        (Value::Array(items), Value::Array(live_items)) => {
            let origins = pair_items(live_items, items);
            for (item, origin) in items.iter_mut().zip(origins) {
                if let Some(live_item) = origin.and_then(|index| live_items.get(index)) {
                    graft(item, live_item, &schema["items"], root);
                }
            }
        }
        _ => {}
    }
}

/// Generating a schema that embeds a pod spec takes milliseconds, so each is made once.
fn schema_of(kind: Kind) -> Arc<Value> {
    static SCHEMAS: Mutex<BTreeMap<Kind, Arc<Value>>> = Mutex::new(BTreeMap::new());
    let mut schemas = SCHEMAS.lock().unwrap_or_else(PoisonError::into_inner);
    Arc::clone(
        schemas
            .entry(kind)
            .or_insert_with(|| Arc::new(kind.json_schema())),
    )
}
