//! The rules of Fission's webhooks and CRDs that clients most often break, as each release applies them.

use fission_types::{LITERAL_LIMIT, Release};
use serde_json::{Value, json};

use super::Refusal;
use super::refusal::Cause;
use crate::fission::initial_build_status;
use crate::json::{Fields as _, now};

pub(super) const WEBHOOK_NAME: &str = "sandbox.fission.io";
const ARCHIVES: [&str; 2] = ["/spec/source", "/spec/deployment"];
const RESERVED_PATHS: [&str; 5] = [
    "/",
    "/router-healthz",
    "/readyz",
    "/_version",
    "/auth/login",
];

/// Mutates a Package as Fission's webhook does, which includes adding the zero values of its Go type.
pub(super) fn mutate(release: Release, object: &mut Value) {
    if object.text("/kind") != "Package" || !object.at("/spec").is_object() {
        return;
    }
    for checksum in ARCHIVES.map(|archive| format!("{archive}/checksum")) {
        if !object.has(&checksum) {
            object.put(&checksum, json!({}));
        }
    }
    if !object.has("/spec/environment/namespace") {
        object.put("/spec/environment/namespace", "");
    }
    if release < Release::V1_25 && object.text("/status/buildstatus").is_empty() {
        object.put("/status/buildstatus", initial_build_status(object));
        object.put("/status/lastUpdateTimestamp", now());
    }
}

pub(super) fn validate(
    release: Release,
    object: &Value,
    old: Option<&Value>,
) -> Result<(), Refusal> {
    if release >= Release::V1_25 {
        let causes = broken_crd_rules(object, old);
        if !causes.is_empty() {
            return Err(Refusal::invalid(object, &causes));
        }
    }
    let objection = match object.text("/kind") {
        "Package" => oversized_literal(object).or_else(|| foreign_reference(release, object)),
        "Function" => (foreign_reference(release, object))
            .or_else(|| foreign_mount(object))
            .or_else(|| variables_without_effect(object)),
        _ => None,
    };
    objection.map_or(Ok(()), |message| Err(Refusal::new(403, message)))
}

fn broken_crd_rules(object: &Value, old: Option<&Value>) -> Vec<Cause> {
    let mut causes = Vec::new();
    let mut refuse = |field: &str, message: &str| {
        causes.push(Cause::new(field, format!("Invalid value: {message}")))
    };
    for pointer in ["/spec/environment/name", "/spec/package/packageref/name"] {
        if object.at(pointer) == "" {
            refuse(
                &pointer.trim_start_matches('/').replace('/', "."),
                "\"\": must be a DNS label",
            );
        }
    }
    let strategy = object.at("/spec/InvokeStrategy/ExecutionStrategy");
    if strategy.is_object() && !strategy.has("/ExecutorType") {
        refuse("spec", "no such key: ExecutorType");
    }
    match object.text("/kind") {
        "HTTPTrigger" if !object.has("/spec/relativeurl") => {
            refuse("spec", "no such key: relativeurl")
        }
        "HTTPTrigger" => {
            let paths = [
                object.text("/spec/relativeurl"),
                object.text("/spec/prefix"),
            ];
            if paths == ["", ""]
                || paths
                    .iter()
                    .any(|path| !path.is_empty() && !is_routable(path))
            {
                refuse(
                    "spec",
                    "relativeurl or prefix must be an absolute path that is not reserved",
                );
            }
        }
        "Environment"
            if old.is_some_and(|old| old.at("/spec/version") != object.at("/spec/version")) =>
        {
            refuse("spec.version", "version is immutable");
        }
        _ => {}
    }
    causes
}

fn is_routable(path: &str) -> bool {
    path.starts_with('/')
        && !RESERVED_PATHS.contains(&path)
        && !path.starts_with("/fission-function/")
        && path.split('/').all(|segment| segment != "..")
}

fn oversized_literal(package: &Value) -> Option<String> {
    let size = |archive: &str| package.at(archive).decoded("/literal").len() as u64;

    let archive = ARCHIVES
        .into_iter()
        .find(|archive| size(archive) > LITERAL_LIMIT)?;
    Some(format!(
        "the literal of {archive} is larger than {LITERAL_LIMIT} bytes"
    ))
}

fn foreign_reference(release: Release, object: &Value) -> Option<String> {
    let is_foreign = |pointer: &&str| object.reference(pointer).0 != object.namespace();
    let pointer = ["/spec/environment", "/spec/package/packageref"]
        .into_iter()
        .find(is_foreign)?;
    (release >= Release::V1_24).then(|| format!("{pointer} refers to another namespace"))
}

fn foreign_mount(function: &Value) -> Option<String> {
    let mut mounts = function
        .items("/spec/secrets")
        .iter()
        .chain(function.items("/spec/configmaps"));
    let mount = mounts.find(|mount| mount.text("/namespace") != function.namespace())?;
    Some(format!(
        "{} must be in the function's own namespace",
        mount.at("/name")
    ))
}

fn variables_without_effect(function: &Value) -> Option<String> {
    let executor = function.text("/spec/InvokeStrategy/ExecutionStrategy/ExecutorType");
    let has_variables =
        !function.items("/spec/env").is_empty() || !function.items("/spec/envFrom").is_empty();
    (has_variables && matches!(executor, "" | "poolmgr"))
        .then(|| "env and envFrom need the newdeploy or container executor".to_owned())
}
