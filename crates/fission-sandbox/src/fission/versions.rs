//! Function versions and aliases, on main.

use std::sync::Arc;

use fission_types::Kind;
use serde_json::{Value, json};

use super::executor::Callee;
use super::{Fission, builds};
use crate::json::{Fields as _, Key, condition, now};
use crate::kubernetes::Refusal;
use crate::support::random_below;

/// The function as it runs: for a version, with that version's spec.
pub(super) fn function_of(fission: &Fission, callee: &Callee) -> Option<Arc<Value>> {
    let function = fission.cache.get(Kind::Function, &callee.function)?;
    let Some(version) = &callee.version else {
        return Some(function);
    };
    let version = fission
        .cache
        .get(Kind::FunctionVersion, &function.sibling(version))?;
    (version.text("/spec/functionName") == function.name()).then(|| {
        let status = function.at("/status");
        Arc::new(json!({"metadata": function.at("/metadata"), "spec": version.at("/spec/snapshot"), "status": status}))
    })
}

/// Resolves `NAME:SELECTOR` for one call. The selector is an alias or a version.
pub(super) fn resolve(fission: &Fission, function: Key, selector: &str) -> Callee {
    let alias = fission.cache.get(
        Kind::FunctionAlias,
        &(function.0.clone(), selector.to_owned()),
    );
    let version =
        alias
            .as_deref()
            .map_or(selector, |alias| match alias.at("/spec/weight").as_u64() {
                Some(weight) if random_below(100) >= weight => alias.text("/spec/secondaryVersion"),
                _ => alias.text("/status/resolvedVersion"),
            });
    Callee {
        function,
        version: Some(version.to_owned()),
    }
}

fn versions_of(fission: &Fission, (namespace, function): &Key) -> impl Iterator<Item = Arc<Value>> {
    let versions = fission
        .cache
        .within(Kind::FunctionVersion, namespace)
        .into_iter();
    versions.filter(move |version| version.text("/spec/functionName") == function)
}

/// Publishes a version of each generation, with its own copy of the package.
pub(super) async fn reconcile_function(fission: &Fission, function: &Value) -> Result<(), Refusal> {
    if function.text("/spec/versioning/mode") != "auto" {
        return Ok(());
    }
    fission.revisit(Kind::Function, function, Kind::Package);
    let package = fission.cache.get(
        Kind::Package,
        &function.reference("/spec/package/packageref"),
    );
    let Some(package) = package.filter(|package| builds::is_ready(package)) else {
        return Ok(());
    };
    let newest = versions_of(fission, &function.key())
        .max_by_key(|version| version.integer("/spec/sequence"));
    let newest = newest.unwrap_or_default();
    if newest.text("/spec/functionUID") == function.uid()
        && newest.integer("/spec/functionGeneration") >= function.generation()
    {
        return Ok(());
    }
    let sequence = newest.integer("/spec/sequence").saturating_add(1);
    let name = format!("{}-v{sequence}", function.name());
    let object = |kind: Kind, name: &str, spec: Value| {
        let metadata = json!({"namespace": function.namespace(), "name": name});
        json!({"apiVersion": "fission.io/v1", "kind": kind, "metadata": metadata, "spec": spec})
    };
    let copy = object(
        Kind::Package,
        &format!("{name}-pkg"),
        package.at("/spec").clone(),
    );
    let mut snapshot = function.at("/spec").clone();
    snapshot.discard("/versioning");
    snapshot.put("/package/packageref/name", copy.name());
    let spec = json!({
        "functionName": function.name(), "functionUID": function.uid(), "functionGeneration": function.generation(),
        "sequence": sequence, "snapshot": snapshot, "publishedAt": now(),
        "packageDigest": builds::digest(package.at("/spec/deployment")),
    });
    fission
        .cluster
        .create(
            Kind::FunctionVersion,
            &object(Kind::FunctionVersion, &name, spec),
        )
        .await?;
    fission.cluster.create(Kind::Package, &copy).await.map(drop)
}

pub(super) async fn reconcile_alias(fission: &Fission, alias: &Value) -> Result<(), Refusal> {
    fission.revisit(Kind::FunctionAlias, alias, Kind::FunctionVersion);
    let is_meant = |version: &Arc<Value>| match alias.text("/spec/version") {
        "" => version.text("/spec/packageDigest") == alias.text("/spec/packageDigest"),
        name => version.name() == name,
    };
    let function = alias.sibling(alias.text("/spec/functionName"));
    let meant = versions_of(fission, &function)
        .filter(is_meant)
        .max_by_key(|version| version.integer("/spec/sequence"));
    let Some(version) =
        meant.filter(|version| version.name() != alias.text("/status/resolvedVersion"))
    else {
        return Ok(());
    };
    let status = json!({"resolvedVersion": version.name(), "conditions": [condition(alias, "Resolved", true, "Resolved")]});
    fission
        .cluster
        .patch_status(Kind::FunctionAlias, alias, status)
        .await?;
    fission.router.invalidate();
    Ok(())
}
