//! Normalises objects for comparison. Go writes some zero values, drops others and rewrites quantities
//! and durations, and the API server adds defaults. None of that counts as a change.

use fission_types::{GoDuration, Kind, Manifest, Release, parse_quantity};
use serde_json::{Map, Value, json};

use crate::behaviour::Behaviour;

/// Keys for which `false`, `0`, `""` or `{}` differs from leaving them out.
const MEANINGFUL_WHEN_EMPTY: &[&str] = &[
    "allowPrivilegeEscalation",
    "automountServiceAccountToken",
    "booleanEquals",
    "cooldownPeriod",
    "corsConfig",
    "defaultMode",
    "emptyDir",
    "enableServiceLinks",
    "fsGroup",
    "hostUsers",
    "idletimeout",
    "invocation",
    "isNull",
    "isPresent",
    "jitter",
    "labelSelector",
    "maxReplicaCount",
    "minReplicaCount",
    "namespaceSelector",
    "numericEquals",
    "numericGreaterThan",
    "numericLessThan",
    "pollingInterval",
    "runAsGroup",
    "runAsNonRoot",
    "runAsUser",
    "stabilizationWindowSeconds",
    "state",
    "streaming",
    "stringEquals",
    "terminationGracePeriodSeconds",
    "tolerationSeconds",
    "tool",
    "versioning",
    "weight",
];

/// Keys whose contents are the user's own, zero values included.
const VERBATIM: &[&str] = &[
    "annotations",
    "args",
    "command",
    "functionweights",
    "input",
    "inputSchema",
    "labels",
    "labelselector",
    "matchLabels",
    "nodeSelector",
];

const DURATIONS: &[&str] = &[
    "backoffBase",
    "backoffCap",
    "defaultTTL",
    "duration",
    "maxAge",
    "timeout",
];
const QUANTITIES: &[&str] = &[
    "averageValue",
    "numericEquals",
    "numericGreaterThan",
    "numericLessThan",
    "sizeLimit",
];

/// What the API server fills in: parent key, key and value.
const DEFAULTS: &[(&str, &str, &str)] = &[
    ("azureDisk", "cachingMode", "ReadWrite"),
    ("azureDisk", "fsType", "ext4"),
    ("azureDisk", "kind", "Shared"),
    ("iscsi", "iscsiInterface", "default"),
    ("ports", "protocol", "TCP"),
    ("rbd", "keyring", "/etc/ceph/keyring"),
    ("rbd", "pool", "rbd"),
    ("rbd", "user", "admin"),
    ("scaleIO", "fsType", "xfs"),
    ("scaleIO", "storageMode", "ThinProvisioned"),
    ("streaming", "protocol", "auto"),
    ("versioning", "mode", "auto"),
];

pub(super) fn normal_form(mut object: Manifest, release: Release) -> Value {
    match object.kind() {
        Kind::TimeTrigger => {
            fill(&mut object, "/spec/method", json!("POST"));
            fill(&mut object, "/spec/subpath", json!("/"));
        }
        Kind::Environment => {
            let default = Behaviour::of(release).default_grace_period;
            fill(&mut object, "/spec/terminationGracePeriod", json!(default));
        }
        // The fetcher ignores an archive's type.
        Kind::Package => drop([
            object.remove("/spec/source/type"),
            object.remove("/spec/deployment/type"),
        ]),
        _ => {}
    }
    normal(object.into_json(), "", "").unwrap_or_default()
}

fn fill(object: &mut Manifest, pointer: &str, default: Value) {
    if object.get(pointer).is_none_or(|value| value == "") {
        object.set(pointer, default);
    }
}

/// `None` where the value means the same as no value.
fn normal(value: Value, parent: &str, key: &str) -> Option<Value> {
    let is_quantity = matches!(parent, "limits" | "requests") || QUANTITIES.contains(&key);
    let value = match value {
        Value::Null => return None,
        value if VERBATIM.contains(&key) || (parent, key) == ("spec", "metadata") => value,
        Value::Object(fields) => {
            let kept = fields
                .into_iter()
                .filter_map(|(name, field)| normal(field, key, &name).map(|field| (name, field)));
            Value::Object(kept.collect::<Map<_, _>>())
        }
        Value::Array(items) => {
            let mut items: Vec<_> = items
                .into_iter()
                .map(|item| normal(item, parent, key).unwrap_or_default())
                .collect();
            if key == "methods" {
                items.sort_by_key(ToString::to_string);
            }
            Value::Array(items)
        }
        Value::String(text) if DEFAULTS.contains(&(parent, key, &text)) => return None,
        Value::String(text) if is_quantity => json!(canonical_quantity(&text).unwrap_or(text)),
        Value::Number(number) if is_quantity => json!(canonical_quantity(&number.to_string())),
        Value::String(text) if DURATIONS.contains(&key) => {
            json!(canonical_duration(&text).unwrap_or(text))
        }
        value => value,
    };
    (!is_empty(&value) || MEANINGFUL_WHEN_EMPTY.contains(&key)).then_some(value)
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(flag) => !flag,
        Value::Number(number) => number.as_f64() == Some(0.0),
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
    }
}

fn canonical_duration(text: &str) -> Option<String> {
    Some(format!(
        "{}s",
        text.parse::<GoDuration>().ok()?.to_std()?.as_secs_f64()
    ))
}

/// Formats a quantity in the first unit that gives a whole number: Mi, none or m. That keeps a plan readable.
fn canonical_quantity(text: &str) -> Option<String> {
    const MEBI: f64 = 1_048_576.0;
    let amount = parse_quantity(text)?;
    let thousandths = (amount * 1e9).round() / 1e6;
    Some(match amount {
        _ if amount >= MEBI && amount % MEBI == 0.0 => format!("{}Mi", amount / MEBI),
        _ if amount.fract() == 0.0 || thousandths % 1000.0 == 0.0 => amount.round().to_string(),
        _ => format!("{thousandths}m"),
    })
}

/// Makes the API server raise an Environment's generation, by adding or removing an explicit zero
/// value. That changes the stored spec but not its meaning.
pub(crate) fn raise_generation(next: &mut Manifest, base: &Manifest) {
    let zeros = [
        ("/spec/allowAccessToExternalNetwork", json!(false)),
        ("/spec/keeparchive", json!(false)),
        ("/spec/imagepullsecret", json!("")),
    ];
    let is_unset =
        |(field, zero): &(&str, Value)| next.get(field).is_none_or(|value| value == zero);
    match zeros.into_iter().find(is_unset) {
        Some((field, zero)) if base.get(field).is_none() => next.set(field, zero),
        Some((field, _)) => drop(next.remove(field)),
        None => {}
    }
}
