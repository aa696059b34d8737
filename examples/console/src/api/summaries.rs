//! What the API shows of functions, packages and routes. Pod specs and archives stay out.

use std::time::SystemTime;

use axum::{Extension, Json};
use fission_sdk::project::marks;
use fission_sdk::types::{
    BuildStatus, Environment, ExecutorType, FissionKind, Function, HttpTrigger, Package, Runtime,
};
use serde_json::{Value, json};

use super::{Answer, all};
use crate::callers::Caller;

/// An object's name, namespace and time of creation, with `details`.
pub(super) fn summary<K: FissionKind>(object: &K, details: Value) -> Value {
    let id = object.id();
    merged(
        json!({"name": id.name, "namespace": id.namespace, "created": object.meta().creation_timestamp}),
        details,
    )
}

pub(super) fn merged(mut object: Value, more: Value) -> Value {
    if let (Value::Object(entries), Value::Object(more)) = (&mut object, more) {
        entries.extend(more);
    }
    object
}

pub(super) async fn list<K: FissionKind>(caller: &Caller, summarize: fn(&K) -> Value) -> Answer {
    Ok(Json(all(caller).await?.iter().map(summarize).collect()))
}

pub(super) async fn list_packages(Extension(caller): Extension<Caller>) -> Answer {
    list(&caller, |package: &Package| {
        let details = json!({
            "environment": package.spec.environment.name(),
            "status": package_status(package),
            "build_status": package.build_status(),
            "built": package.spec.source().is_some(),
        });
        summary(package, details)
    })
    .await
}

pub(super) async fn list_routes(Extension(caller): Extension<Caller>) -> Answer {
    list(&caller, route_summary).await
}

fn route_summary(trigger: &HttpTrigger) -> Value {
    let spec = &trigger.spec;
    let details = json!({
        "function": spec.function.function_names().first(),
        "route": spec.path(),
        "methods": spec.all_methods(),
        "prefix": spec.prefix().is_some(),
        "host": spec.host(),
    });
    summary(trigger, details)
}

pub(super) fn function_summary(
    function: &Function,
    environment: Option<&Environment>,
    package: Option<&Package>,
    routes: &[&HttpTrigger],
) -> Value {
    let annotation = |key| function.metadata.annotations.as_ref()?.get(key);
    let route = routes.first().map(|trigger| &trigger.spec);
    let versions = [
        Some(&function.metadata),
        environment.map(|found| &found.metadata),
        package.map(|found| &found.metadata),
    ];
    let versions = versions.map(|metadata| {
        metadata
            .and_then(|metadata| metadata.resource_version.as_deref())
            .unwrap_or_default()
    });
    let details = json!({
        "environment": function.spec.environment.name(),
        "language": environment.and_then(language_of),
        "package": function.spec.package_name(),
        "entrypoint": function.spec.entry_point(),
        "executor": function.spec.executor(),
        "status": function_status(function, environment, package),
        "route": route.map(|route| route.path()),
        "methods": route.map(|route| route.all_methods()).unwrap_or_default(),
        "routes": routes.iter().copied().map(route_summary).collect::<Value>(),
        "cloned_from": annotation(marks::CLONED_FROM),
        "expires_at": annotation(marks::EXPIRES_AT),
        "last_write": versions.join("."),
    });
    summary(function, details)
}

pub(super) fn language_of(environment: &Environment) -> Option<&'static str> {
    Runtime::from_image(&environment.spec.runtime.image).map(Runtime::as_str)
}

pub(super) fn timestamp(time: SystemTime) -> Option<String> {
    marks::format_time(time).ok()
}

fn function_status(
    function: &Function,
    environment: Option<&Environment>,
    package: Option<&Package>,
) -> &'static str {
    match environment.and(package) {
        _ if function.metadata.deletion_timestamp.is_some() => "deleting",
        _ if function.spec.executor() == ExecutorType::Container => "ready",
        Some(package) => package_status(package),
        None => "broken",
    }
}

fn package_status(package: &Package) -> &'static str {
    match package.build_status() {
        Some(status) if status.is_ready() => "ready",
        Some(BuildStatus::Failed) => "failed",
        _ => "building",
    }
}
