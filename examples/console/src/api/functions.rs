//! Listing, showing, cloning and deleting functions, and their variables and lifetime.

use std::collections::BTreeMap;

use axum::http::StatusCode;
use axum::http::header::ETAG;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use fission_sdk::deploy::{FunctionInfo, Report};
use fission_sdk::types::HttpMethod;
use serde::Deserialize;
use serde_json::{Value, json};

use super::fields::{Lifetime, NewName, end_of};
use super::inputs::{Bare, Named, Submission};
use super::summaries::{function_summary, merged};
use super::{Answer, Created, code};
use crate::callers::Caller;
use crate::failure::{Failure, Outcome};

pub(super) async fn list(Extension(caller): Extension<Caller>) -> Answer {
    let functions = caller.fission.describe_functions().await?;
    Ok(Json(functions.iter().map(function_summary).collect()))
}

/// Everything about a function but its code.
pub(super) fn detail(info: &FunctionInfo) -> Value {
    let package = info.package.as_ref();
    let more = json!({
        "package_resourceversion": package.and_then(|package| package.metadata.resource_version.as_ref()),
        "built": package.is_some_and(|package| package.spec.source().is_some()),
        "variables": info.variables,
        "can_roll_back": info.history.iter().any(|revision| !revision.rolled_back),
    });
    merged(function_summary(info), more)
}

pub(super) fn tagged(info: &FunctionInfo, body: Value) -> Response {
    ([(ETAG, format!("\"{}\"", info.version))], Json(body)).into_response()
}

/// The reply to any change of a function.
pub(super) async fn updated(named: &Named, report: &Report) -> Outcome<Response> {
    let info = named.function().describe_after(report).await?;
    let outcome =
        json!({"updated": true, "changed": report.changed(), "diagnostics": report.diagnostics});
    Ok(tagged(&info, merged(detail(&info), outcome)))
}

/// A function whose code cannot be read is still shown, so that it can be deleted.
pub(super) async fn show(named: Named) -> Outcome<Response> {
    let (info, contents) = code::read(&named).await?;
    let source = match contents {
        Ok(contents) => code::view(&named.caller, &info, contents, None).await,
        Err(failure) => Err(failure),
    };
    let source = source.unwrap_or_else(|failure| {
        let reason = named.caller.may_know(failure).to_json()["error"].take();
        json!({"code": "", "file": null, "files": [], "code_error": reason})
    });
    Ok(tagged(&info, merged(detail(&info), source)))
}

pub(super) async fn delete(named: Named, _: Bare) -> Answer {
    let report = named
        .conditional(&named.function().describe().await?)
        .delete()
        .await?;
    Ok(Json(
        json!({"deleted": named.name, "diagnostics": report.diagnostics}),
    ))
}

#[derive(Deserialize)]
struct NewClone {
    new_name: NewName,
    route: Option<String>,
}

pub(super) async fn clone(named: Named, Submission { fields, .. }: Submission) -> Created {
    let request: NewClone = fields.read()?;
    let name = request.new_name.0.as_str();
    named.caller.admit_function_name(name)?;
    let info = named.admitted().await?;
    // The copy has the original's variables, so it gets a default route only if the original has a route.
    let default = Some(name).filter(|_| !info.http_triggers.is_empty());
    let route = request.route.as_deref().or(default);
    let route = route.map(|route| named.caller.route(route)).transpose()?;
    let copy = named
        .conditional(&info)
        .clone_to(name, route.as_deref())
        .await?;
    Ok((
        StatusCode::CREATED,
        Json(detail(&copy.function.describe_after(&copy.report).await?)),
    ))
}

pub(super) async fn variables(named: Named) -> Outcome<Response> {
    let info = named.function().describe().await?;
    Ok(tagged(&info, json!({"variables": info.variables})))
}

#[derive(Deserialize)]
struct NewVariables {
    variables: BTreeMap<String, String>,
}

pub(super) async fn set_variables(
    named: Named,
    Submission { fields, .. }: Submission,
) -> Outcome<Response> {
    let NewVariables { variables } = fields.read()?;
    updated(
        &named,
        &named.editable().await?.set_variables(variables).await?,
    )
    .await
}

#[derive(Deserialize)]
struct NewLifetime {
    #[serde(default)]
    ttl: Lifetime,
}

pub(super) async fn set_lifetime(
    named: Named,
    Submission { fields, .. }: Submission,
) -> Outcome<Response> {
    let NewLifetime { ttl } = fields.read()?;
    let expiry = ttl.0.map(end_of).transpose()?;
    updated(&named, &named.editable().await?.set_expiry(expiry).await?).await
}

#[derive(Deserialize)]
struct NewRoute {
    route: Option<String>,
    #[serde(default)]
    methods: Vec<String>,
}

pub(super) async fn set_route(
    named: Named,
    Submission { fields, .. }: Submission,
) -> Outcome<Response> {
    let NewRoute { route, methods } = fields.read()?;
    if route.is_none() && methods.is_empty() {
        return Err(Failure::bad_request("give a `route`, `methods` or both"));
    }
    let info = named.admitted().await?;
    if let Some(trigger) = info.http_triggers.first() {
        named.caller.admit_route_change(trigger.spec.path())?;
    }
    // A tenant's first route must lie below its prefix too.
    let route = route.or_else(|| info.http_triggers.is_empty().then(|| named.name.clone()));
    let route = route.map(|route| named.caller.route(&route)).transpose()?;
    let methods = Vec::from_iter(
        methods
            .iter()
            .map(|it| HttpMethod::from(it.to_ascii_uppercase())),
    );
    let function = named.conditional(&info);
    updated(
        &named,
        &function.set_route(route.as_deref(), &methods).await?,
    )
    .await
}
