//! Listing, creating and deleting environments.

use axum::Extension;
use axum::http::StatusCode;
use fission_sdk::types::{
    Environment, EnvironmentBuilder, EnvironmentSpec, FissionKind, Function, Runtime,
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::fields::NewName;
use super::inputs::{Bare, Named, Submission};
use super::summaries::{self, language_of, summary};
use super::{Answer, Created, all, objects};
use crate::callers::Caller;
use crate::failure::{Failure, Outcome};

pub(super) async fn list(Extension(caller): Extension<Caller>) -> Answer {
    summaries::list(&caller, summarize).await
}

fn summarize(environment: &Environment) -> Value {
    let spec = &environment.spec;
    let details = json!({
        "image": spec.runtime.image,
        "language": language_of(environment),
        "builder": spec.builder_image(),
        "version": spec.version,
        "poolsize": spec.pool_size,
    });
    summary(environment, details)
}

#[derive(Deserialize)]
struct NewEnvironment {
    name: NewName,
    image: Option<String>,
    language: Option<String>,
    version: Option<u16>,
    poolsize: Option<u16>,
    builder: Option<String>,
    builder_command: Option<String>,
    keep_archive: Option<bool>,
    image_pull_secret: Option<String>,
}

pub(super) async fn create(
    Extension(caller): Extension<Caller>,
    Submission { fields, .. }: Submission,
) -> Created {
    let request: NewEnvironment = fields.read()?;
    let mut spec = spec_of(&request)?;
    if let Some(secret) = request.image_pull_secret {
        caller.admit_secret(&secret)?;
        spec = spec.with_image_pull_secret(secret);
    }
    objects::create(&caller, Environment::new(&request.name.0, spec), summarize).await
}

fn spec_of(request: &NewEnvironment) -> Outcome<EnvironmentSpec> {
    let image = match (&request.image, &request.language) {
        (Some(image), _) => image.clone(),
        (None, Some(language)) => language.parse::<Runtime>()?.standard_image(),
        (None, None) => return Err(Failure::bad_request("give an `image` or a `language`")),
    };
    let newest_version = Runtime::from_image(&image)
        .and_then(|runtime| runtime.environment_versions().last().copied());
    let mut spec = EnvironmentSpec::new(image);
    spec.version = request
        .version
        .map(i64::from)
        .or(newest_version)
        .unwrap_or(spec.version);
    spec.pool_size = request.poolsize.map(i64::from).or(spec.pool_size);
    spec.keep_archive = request.keep_archive.or(spec.keep_archive);
    let builder = request.builder.as_deref().map(EnvironmentBuilder::new);
    spec.builder = builder.map(|builder| match &request.builder_command {
        Some(command) => builder.with_command(command),
        None => builder,
    });
    Ok(spec)
}

pub(super) async fn delete(named: Named, bare: Bare) -> Answer {
    let functions = all::<Function>(&named.caller).await?;
    if let Some(user) = functions
        .iter()
        .find(|function| function.spec.environment.name() == Some(&named.name))
    {
        return Err(Failure::new(
            StatusCode::CONFLICT,
            format!("the function {} uses this environment", user.id().name),
        ));
    }
    objects::delete::<Environment>(named, bare).await
}
