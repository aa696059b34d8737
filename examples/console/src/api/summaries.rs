//! What the API shows of functions, packages and routes. Pod specs and archives stay out.

use std::time::SystemTime;

use axum::{Extension, Json};
use fission_sdk::deploy::{FunctionInfo, Readiness};
use fission_sdk::k8s_openapi::jiff::Timestamp;
use fission_sdk::types::{Environment, ExecutorType, FissionKind, HttpTrigger, Package, Runtime};
use serde_json::{Value, json};

use super::{Answer, all};
use crate::callers::{Caller, is_callable};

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
            "status": Readiness::of_package(package).as_str(),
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

pub(super) fn function_summary(info: &FunctionInfo) -> Value {
    let spec = &info.function.spec;
    let obstacle = obstacle(info);
    let route = info.http_triggers.first().map(|trigger| &trigger.spec);
    let details = json!({
        "environment": spec.environment.name(),
        "language": info.environment.as_ref().and_then(language_of),
        "package": spec.package_name(),
        "entrypoint": spec.entry_point(),
        "executor": spec.executor(),
        "status": obstacle.map_or(info.readiness(), |_| Readiness::Broken).as_str(),
        "problem": obstacle,
        "route": route.map(|route| route.path()),
        "methods": route.map(|route| route.all_methods()).unwrap_or_default(),
        "routes": info.http_triggers.iter().map(route_summary).collect::<Value>(),
        "cloned_from": info.cloned_from,
        "expires_at": info.expires_at.and_then(timestamp),
        "version": info.version,
    });
    summary(&info.function, details)
}

/// Why a function that has all its objects still cannot be called.
fn obstacle(info: &FunctionInfo) -> Option<&'static str> {
    let has_no_pool = (info.environment.as_ref()).is_some_and(|it| !it.spec.has_pool());
    let routes = &info.http_triggers;
    if has_no_pool && info.function.spec.executor() == ExecutorType::Poolmgr {
        Some("its environment has a pool of 0, so no pod can run it")
    } else if !routes.is_empty() && !routes.iter().any(|it| is_callable(it.spec.path())) {
        Some("its route holds `?` or `#`, so no request matches it")
    } else {
        None
    }
}

pub(super) fn language_of(environment: &Environment) -> Option<&'static str> {
    Runtime::from_image(&environment.spec.runtime.image).map(Runtime::as_str)
}

pub(super) fn timestamp(time: SystemTime) -> Option<String> {
    Some(format!("{:.3}", Timestamp::try_from(time).ok()?))
}
