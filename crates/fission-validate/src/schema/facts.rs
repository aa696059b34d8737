//! Rules of Fission's CRDs that the schemas of our types lack. A conformance test compares them with the CRDs.
//!
//! Paths here are made of keys only, and most are matched by their end.

use fission_types::Release::{Main, V1_22, V1_23, V1_24};
use fission_types::{Kind, Release};
use serde_json::{Value, json};

use super::Distinct;

/// Fields of Kubernetes' pod types that no release of Fission embeds yet.
const TOO_NEW: &[&str] = &[
    "clusterTrustBundle.user",
    "podCertificate.user",
    "serviceAccountToken.user",
    "items.user",
    "defaultUser",
    "emptyDir.mode",
    "grpc.mode",
    "httpGet.protocol",
    "podspec.evictionResponders",
    "volumeMounts.bindMountOptions",
];

/// Keys that our types require and Fission does not.
const OPTIONAL: &[&str] = &[
    "configMap.name",
    "configMapKeyRef.name",
    "configMapRef.name",
    "imagePullSecrets.name",
    "nodePublishSecretRef.name",
    "secret.name",
    "secretKeyRef.name",
    "secretRef.name",
];

/// Keys that Fission requires and our types do not, each with the last release that requires it.
const REQUIRED: &[(&str, Release)] = &[
    ("environment.name", V1_24),
    ("spec.publishedAt", Main),
    ("states", Main),
    ("history.switchedAt", Main),
    ("recentEvents.at", Main),
];

const DISTINCT: &[(&[&str], &[&str], Release)] = &[
    (
        &[
            "podspec.containers",
            "podspec.initContainers",
            "podspec.ephemeralContainers",
            "podspec.volumes",
        ],
        &["name"],
        V1_22,
    ),
    (
        &[
            "podspec.imagePullSecrets",
            "podspec.schedulingGates",
            "podspec.resourceClaims",
            "resources.claims",
        ],
        &["name"],
        V1_22,
    ),
    (
        &[
            "container.env",
            "containers.env",
            "initContainers.env",
            "ephemeralContainers.env",
        ],
        &["name"],
        V1_22,
    ),
    (&["ports"], &["containerPort", "protocol"], V1_22),
    (&["volumeMounts"], &["mountPath"], V1_22),
    (&["volumeDevices"], &["devicePath"], V1_22),
    (&["hostAliases"], &["ip"], V1_22),
    (
        &["topologySpreadConstraints"],
        &["topologyKey", "whenUnsatisfiable"],
        V1_22,
    ),
    (&["exitCodes.values"], &[], V1_22),
    (&["status.conditions"], &["type"], V1_24),
    (&["secrets", "configmaps", "windows"], &["name"], V1_24),
    (
        &[
            "methods",
            "allowOrigins",
            "allowMethods",
            "allowHeaders",
            "exposeHeaders",
            "routeConfig.hostnames",
        ],
        &[],
        V1_24,
    ),
];

/// String fields that Go decodes as durations. Any other text fails to decode.
const DURATIONS: &[&str] = &[
    "backoffBase",
    "backoffCap",
    "invocation.maxAge",
    "historyRetention.maxAge",
    "state.defaultTTL",
    "states.duration",
    "states.timeout",
];

fn ends_with_any(path: &str, endings: &[&str]) -> bool {
    endings.iter().any(|ending| {
        path.strip_suffix(ending)
            .is_some_and(|start| start.is_empty() || start.ends_with('.'))
    })
}

/// The schema of a whole object of the kind.
pub(super) fn schema_of(kind: Kind) -> Value {
    let mut schema = kind.json_schema();
    let text = json!({"type": "string"});
    schema["properties"]["apiVersion"] = text.clone();
    schema["properties"]["kind"] = text.clone();
    schema["properties"]["metadata"] = metadata();
    schema["required"] = json!(["metadata", "spec"]);
    // Kubernetes withdrew this field, so our pod type lacks it.
    let workload = json!({"type": "object", "required": ["name", "podGroup"],
        "properties": {"name": text, "podGroup": text, "podGroupReplicaKey": text}});
    let types = schema
        .get_mut("$defs")
        .and_then(Value::as_object_mut)
        .into_iter()
        .flatten();
    for (_, pod) in types.filter(|(name, _)| name.ends_with("PodSpec")) {
        pod["properties"]["workloadRef"] = workload.clone();
    }
    schema
}

fn metadata() -> Value {
    let (text, flag, number) = (
        json!({"type": "string"}),
        json!({"type": "boolean"}),
        json!({"type": "integer"}),
    );
    let time = json!({"type": "string", "format": "date-time"});
    let text_map = json!({"type": "object", "additionalProperties": text});
    let owner = json!({"type": "object", "properties": {
        "apiVersion": text, "kind": text, "name": text, "uid": text, "controller": flag, "blockOwnerDeletion": flag,
    }});
    json!({"type": "object", "properties": {
        "name": text, "generateName": text, "namespace": text, "selfLink": text, "uid": text, "resourceVersion": text,
        "generation": number, "deletionGracePeriodSeconds": number,
        "creationTimestamp": time, "deletionTimestamp": time,
        "labels": text_map, "annotations": text_map,
        "ownerReferences": {"type": "array", "items": owner},
        "finalizers": {"type": "array", "items": text},
        "managedFields": {"type": "array"},
    }})
}

pub(super) fn releases(kind: Kind, path: &str) -> Option<(Release, Release)> {
    // The CRDs give a volume claim's metadata no fields at all.
    if ends_with_any(path, TOO_NEW) || path.contains(".volumeClaimTemplate.metadata.") {
        None
    } else if ends_with_any(path, &["podspec.workloadRef"]) {
        Some((V1_23, V1_24))
    } else if ends_with_any(path, &["podCertificate.userAnnotations"]) {
        Some((V1_23, Main))
    } else {
        Some((kind.field_since(path), Main))
    }
}

/// The last release that requires the key at `path`. `is_listed` is whether our own schema requires it.
pub(super) fn required_until(kind: Option<Kind>, path: &str, is_listed: bool) -> Option<Release> {
    match (kind, path) {
        (None, _) => is_listed.then_some(Main),
        (Some(Kind::CanaryConfig), "status" | "status.status") => Some(V1_23),
        _ if is_listed => (!ends_with_any(path, OPTIONAL)).then_some(Main),
        _ => REQUIRED
            .iter()
            .find(|(ending, _)| ends_with_any(path, &[ending]))
            .map(|&(_, release)| release),
    }
}

pub(super) fn distinct(path: &str) -> Option<Distinct> {
    DISTINCT
        .iter()
        .find(|(lists, ..)| ends_with_any(path, lists))
        .map(|&(_, keys, since)| Distinct { keys, since })
}

pub(super) fn is_duration(kind: Kind, path: &str) -> bool {
    ends_with_any(path, DURATIONS) || (kind, path) == (Kind::Workflow, "spec.timeout")
}
