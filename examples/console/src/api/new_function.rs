//! Creating a function, and checking code for one that does not exist yet.

use std::collections::BTreeMap;
use std::time::Duration;

use axum::http::StatusCode;
use axum::{Extension, Json};
use fission_sdk::deploy::Deployed;
use fission_sdk::types::{Environment, ExecutorType, Runtime};
use fission_sdk::{Code, FunctionDeployment};
use serde::Deserialize;
use serde_json::json;

use super::code::verdict;
use super::fields::{Lifetime, NewName, end_of, required_code};
use super::functions::detail;
use super::inputs::{Submission, Upload, existing_name};
use super::summaries::merged;
use super::uploads::uploaded;
use super::{Answer, Created};
use crate::callers::Caller;
use crate::failure::{Failure, Outcome};

#[derive(Deserialize)]
struct NewFunction {
    name: NewName,
    route: Option<String>,
    #[serde(default)]
    methods: Vec<String>,
    #[serde(default)]
    variables: BTreeMap<String, String>,
    #[serde(default)]
    ttl: Lifetime,
    #[serde(default)]
    secrets: Vec<String>,
    #[serde(default)]
    configmaps: Vec<String>,
    executor: Option<String>,
    timeout: Option<u16>,
}

/// The fields of a new function that a check takes too.
#[derive(Deserialize)]
struct NewCode {
    code: Option<String>,
    environment: Option<String>,
    language: Option<String>,
    entrypoint: Option<String>,
    build: Option<bool>,
}

pub(super) async fn create(
    Extension(caller): Extension<Caller>,
    Submission { fields, upload }: Submission,
) -> Created {
    let request = fields.read_beside::<NewFunction, NewCode>()?;
    let name = request.name.0.as_str();
    caller.admit_function_name(name)?;
    let route = caller.route(request.route.as_deref().unwrap_or(name))?;
    let mut function = with_code(
        &caller,
        name,
        fields.read_beside::<_, NewFunction>()?,
        upload,
    )
    .await?
    .with_route(route);
    for method in &request.methods {
        function = function.with_method(method.as_str());
    }
    for (name, value) in &request.variables {
        function = function.with_variable(name, value);
    }
    let function = with_settings(function, &caller, &request)?;
    let created = match request.ttl.0 {
        Some(lifetime) => create_expiring(&caller, function, lifetime).await?,
        None => caller.fission.create(function).await?,
    };
    let warnings = json!({"diagnostics": created.report.diagnostics});
    Ok((
        StatusCode::CREATED,
        Json(merged(
            detail(&created.function.describe_after(&created.report).await?),
            warnings,
        )),
    ))
}

/// The lifetime starts once the function serves, so that it cannot expire during a slow build. Until then the function
/// has a later expiry, in case the console is killed.
async fn create_expiring(
    caller: &Caller,
    function: FunctionDeployment,
    lifetime: Duration,
) -> Outcome<Deployed> {
    let longest = caller
        .limits
        .build_timeout
        .saturating_add(caller.limits.pod_timeout);
    let latest = end_of(lifetime.saturating_add(longest))?;
    let mut created = caller.fission.create(function.with_expiry(latest)).await?;
    // If this fails, the function still exists, and expires at the later time.
    if let Ok(mut report) = created.function.set_expiry(Some(end_of(lifetime)?)).await {
        report.diagnostics = created.report.diagnostics;
        created.report = report;
    }
    Ok(created)
}

pub(super) async fn check(
    Extension(caller): Extension<Caller>,
    Submission { fields, upload }: Submission,
) -> Answer {
    let function = with_code(
        &caller,
        "function",
        fields.read_beside::<_, NewFunction>()?,
        upload,
    )
    .await?;
    Ok(verdict(&caller.fission.check(function).await?))
}

async fn with_code(
    caller: &Caller,
    name: &str,
    request: NewCode,
    upload: Option<Upload>,
) -> Outcome<FunctionDeployment> {
    let environment = request.environment.as_deref();
    let runtime = match environment {
        Some(environment) => runtime_of(caller, environment).await?,
        None => request.language.as_deref().map(str::parse).transpose()?,
    };
    let code = match upload {
        Some(_) if request.code.is_some() => {
            return Err(Failure::bad_request("give `code` or an upload, not both"));
        }
        Some(upload) => uploaded(caller, upload, request.entrypoint.as_deref()).await?,
        None if environment.is_none() && runtime.is_none() => {
            return Err(Failure::bad_request(
                "give an `environment` or a `language`",
            ));
        }
        None => Code::bytes(file_name_for(runtime), required_code(request.code)?),
    };
    let mut function = FunctionDeployment::new(name, code);
    function = match (environment, runtime) {
        (Some(environment), _) => function.with_environment(environment),
        (None, Some(runtime)) => function.with_image(runtime.standard_image()),
        (None, None) => function,
    };
    if let Some(entry_point) = request.entrypoint {
        function = function.with_entry_point(entry_point);
    }
    if let Some(build) = request.build {
        function = function.with_source(build);
    }
    // An environment of its own serves this function alone.
    Ok(function.with_environment_settings(|settings| settings.with_pool_size(1)))
}

async fn runtime_of(caller: &Caller, name: &str) -> Outcome<Option<Runtime>> {
    let environment = caller
        .fission
        .client()
        .resources::<Environment>()
        .get_optional(existing_name(name)?)
        .await?;
    let environment = environment
        .ok_or_else(|| Failure::bad_request(format!("the environment {name:?} does not exist")))?;
    Ok(Runtime::from_image(&environment.spec.runtime.image))
}

/// The file name for inline code. Builders and entry point inference depend on its extension.
fn file_name_for(runtime: Option<Runtime>) -> String {
    match runtime.and_then(Runtime::source_extension) {
        Some(extension) => format!("main.{extension}"),
        None => "main".to_owned(),
    }
}

fn with_settings(
    mut function: FunctionDeployment,
    caller: &Caller,
    request: &NewFunction,
) -> Outcome<FunctionDeployment> {
    match request.executor.as_deref().map(ExecutorType::from) {
        None => {}
        Some(executor @ (ExecutorType::Poolmgr | ExecutorType::Newdeploy)) => {
            function = function.with_executor(executor)
        }
        Some(_) => {
            return Err(Failure::bad_request(
                "`executor` must be poolmgr or newdeploy",
            ));
        }
    }
    for secret in &request.secrets {
        caller.admit_secret(secret)?;
    }
    function = request
        .secrets
        .iter()
        .fold(function, FunctionDeployment::with_secret);
    function = (request.configmaps.iter()).fold(function, FunctionDeployment::with_config_map);
    Ok(function.with_settings(|mut settings| {
        settings.function_timeout = request.timeout.map(i64::from).or(settings.function_timeout);
        settings
    }))
}
