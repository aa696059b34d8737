//! Listing, showing, cloning and deleting functions, and their variables and lifetime.

use std::collections::BTreeMap;

use axum::http::StatusCode;
use axum::http::header::ETAG;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use fission_sdk::deploy::{FunctionInfo, Report};
use fission_sdk::types::{Environment, FissionKind, Function, HttpTrigger, Package};
use serde_json::{Value, json};

use super::fields::missing;
use super::inputs::{Named, Submission};
use super::summaries::{function_summary, merged};
use super::{Answer, Created, all, code};
use crate::callers::Caller;
use crate::failure::Outcome;

pub(super) const VARIABLES: &str = "variables env env_vars";

pub(super) async fn list(Extension(caller): Extension<Caller>) -> Answer {
    let (functions, environments, packages, triggers) = tokio::try_join!(
        all::<Function>(&caller),
        all::<Environment>(&caller),
        all::<Package>(&caller),
        all::<HttpTrigger>(&caller)
    )?;
    let (environments, packages) = (by_name(environments), by_name(packages));
    let mut routes = BTreeMap::<_, Vec<_>>::new();
    for trigger in &triggers {
        for name in trigger.spec.function.function_names() {
            routes.entry(name).or_default().push(trigger);
        }
    }
    let summarize = |function: &Function| {
        let environment = function
            .spec
            .environment
            .name()
            .and_then(|name| environments.get(name));
        let package = function
            .spec
            .package_name()
            .and_then(|name| packages.get(name));
        let routes = routes.get(function.id().name.as_str());
        function_summary(
            function,
            environment,
            package,
            routes.map_or(&[], Vec::as_slice),
        )
    };
    Ok(Json(functions.iter().map(summarize).collect()))
}

fn by_name<K: FissionKind>(objects: Vec<K>) -> BTreeMap<String, K> {
    objects
        .into_iter()
        .map(|object| (object.id().name, object))
        .collect()
}

/// Everything about a function but its code.
pub(super) fn detail(info: &FunctionInfo) -> Value {
    let routes: Vec<_> = info.http_triggers.iter().collect();
    let package = info.package.as_ref();
    let more = json!({
        "version": info.version,
        "package_resourceversion": package.and_then(|package| package.metadata.resource_version.as_ref()),
        "built": package.is_some_and(|package| package.spec.source().is_some()),
        "variables": info.variables,
        "can_roll_back": info.history.iter().any(|revision| !revision.rolled_back),
    });
    merged(
        function_summary(&info.function, info.environment.as_ref(), package, &routes),
        more,
    )
}

pub(super) fn tagged(info: &FunctionInfo, body: Value) -> Response {
    ([(ETAG, format!("\"{}\"", info.version))], Json(body)).into_response()
}

/// The reply to any change of a function.
pub(super) async fn updated(named: &Named, report: &Report) -> Outcome<Response> {
    let info = named.function().describe().await?;
    let outcome =
        json!({"updated": true, "changed": report.changed(), "diagnostics": report.diagnostics});
    Ok(tagged(&info, merged(detail(&info), outcome)))
}

/// A function whose code cannot be read is still shown, so that it can be deleted.
pub(super) async fn show(named: Named) -> Outcome<Response> {
    let (info, contents) = code::read(&named).await?;
    let source = match contents {
        Ok(contents) => code::view(&info, contents, None).await,
        Err(failure) => Err(failure),
    };
    let source = source.unwrap_or_else(|failure| {
        let reason = named.caller.may_know(failure).to_json()["error"].take();
        json!({"code": "", "file": null, "files": [], "code_error": reason})
    });
    Ok(tagged(&info, merged(detail(&info), source)))
}

pub(super) async fn delete(named: Named) -> Answer {
    let report = named
        .conditional(&named.function().describe().await?)
        .delete()
        .await?;
    Ok(Json(
        json!({"deleted": named.name, "diagnostics": report.diagnostics}),
    ))
}

pub(super) async fn clone(named: Named, Submission { fields, .. }: Submission) -> Created {
    let name = fields.new_name("new_name")?;
    let route = named.caller.route(fields.text("route")?.unwrap_or(name))?;
    named.caller.admit_function_name(name)?;
    let copy = named.editable().await?.clone_to(name, Some(&route)).await?;
    Ok((
        StatusCode::CREATED,
        Json(detail(&copy.function.describe().await?)),
    ))
}

pub(super) async fn variables(named: Named) -> Outcome<Response> {
    let info = named.function().describe().await?;
    Ok(tagged(&info, json!({"variables": info.variables})))
}

pub(super) async fn set_variables(
    named: Named,
    Submission { fields, .. }: Submission,
) -> Outcome<Response> {
    let variables = fields.pairs(VARIABLES)?.ok_or_else(|| missing(VARIABLES))?;
    updated(
        &named,
        &named.editable().await?.set_variables(variables).await?,
    )
    .await
}

pub(super) async fn set_lifetime(
    named: Named,
    Submission { fields, .. }: Submission,
) -> Outcome<Response> {
    let expiry = fields.expiry()?;
    updated(&named, &named.editable().await?.set_expiry(expiry).await?).await
}
