//! Listing, creating and deleting environments.

use axum::Extension;
use axum::http::StatusCode;
use fission_sdk::types::{
    Environment, EnvironmentBuilder, EnvironmentSpec, FissionKind, Function, Runtime,
};
use serde_json::{Value, json};

use super::fields::Fields;
use super::inputs::{Named, Submission};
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

pub(super) async fn create(
    Extension(caller): Extension<Caller>,
    Submission { fields, .. }: Submission,
) -> Created {
    let name = fields.new_name("name")?;
    let mut spec = spec_of(&fields)?;
    if let Some(secret) = fields.text("image_pull_secret pull_secret")? {
        caller.admit_secret(secret)?;
        spec = spec.with_image_pull_secret(secret);
    }
    objects::create(&caller, Environment::new(name, spec), summarize).await
}

fn spec_of(fields: &Fields) -> Outcome<EnvironmentSpec> {
    let image = match fields.text("language")? {
        Some(language) if fields.get("image").is_none() => {
            language.parse::<Runtime>()?.standard_image()
        }
        _ => fields.required("image")?.to_owned(),
    };
    let newest_version = Runtime::from_image(&image)
        .and_then(|runtime| runtime.environment_versions().last().copied());
    let mut spec = EnvironmentSpec::new(image);
    spec.version = fields
        .count("version")?
        .map(i64::from)
        .or(newest_version)
        .unwrap_or(spec.version);
    spec.pool_size = fields.count("poolsize")?.map(i64::from).or(spec.pool_size);
    spec.keep_archive = fields.flag("keep_archive")?.or(spec.keep_archive);
    let builder = fields
        .text("builder builder_image")?
        .map(EnvironmentBuilder::new);
    let command = fields.text("builder_command")?;
    spec.builder = builder.map(|builder| {
        command
            .into_iter()
            .fold(builder, EnvironmentBuilder::with_command)
    });
    Ok(spec)
}

pub(super) async fn delete(named: Named) -> Answer {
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
    objects::delete::<Environment>(named).await
}
