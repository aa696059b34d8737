//! Health checks that stay on a Function, so that they also run when its package or environment is written.

use std::collections::BTreeMap;

use fission_project::{DesiredObject, HealthCheck};
use fission_types::Manifest;
use serde::Deserialize;

/// Annotation of a Function: the call that [`Fission::plan_object`](crate::Fission::plan_object) makes
/// to its new code. It is a JSON object with a `path`, and optionally `method`, `status` and `headers`.
pub const HEALTH_CHECK: &str = "fission-sdk/health-check";

#[derive(Deserialize)]
struct Stored {
    path: String,
    method: Option<String>,
    status: Option<u16>,
    #[serde(default)]
    headers: BTreeMap<String, String>,
}

pub(super) fn stored_check(function: &Manifest) -> Option<HealthCheck> {
    let stored: Stored = serde_json::from_str(function.annotation(HEALTH_CHECK)?).ok()?;
    let mut check = HealthCheck::default().with_path(stored.path);
    check.method = stored.method.unwrap_or(check.method);
    check.status = stored.status;
    check.headers.extend(stored.headers);
    Some(check)
}

pub(super) fn with_stored_check(object: DesiredObject) -> DesiredObject {
    match stored_check(object.manifest()) {
        Some(check) => object.with_health_check(check),
        None => object,
    }
}
