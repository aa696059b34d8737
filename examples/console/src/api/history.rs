//! A function's deploys, and rolling back.

use axum::Json;
use axum::http::StatusCode;
use axum::response::Response;
use fission_sdk::ErrorKind;
use fission_sdk::project::Owner;
use serde::Deserialize;
use serde_json::json;

use super::Answer;
use super::functions::updated;
use super::inputs::{Named, Submission};
use super::summaries::merged;
use crate::failure::{Failure, Outcome};

pub(super) async fn list(named: Named) -> Answer {
    let version = named.admitted().await?.version;
    let owner = Owner::function(&named.name);
    let mut revisions = Vec::new();
    // One at a time, since each reads two archives.
    for deploy in named.caller.fission.history(&owner).await? {
        let files = match named.function().changed_files(deploy.number).await {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            files => files?,
        };
        revisions.push(merged(json!(deploy), json!({"files": files})));
    }
    Ok(Json(json!({"revisions": revisions, "version": version})))
}

#[derive(Deserialize)]
struct Rollback {
    to: Option<u32>,
}

pub(super) async fn roll_back(
    named: Named,
    Submission { fields, .. }: Submission,
) -> Outcome<Response> {
    let Rollback { to } = fields.read()?;
    let function = named.editable().await?;
    let outcome = match to {
        Some(number) => function.rollback_to(number).await,
        None => function.rollback().await,
    };
    let report = outcome.map_err(|error| match error.kind() {
        // The function was just read, so what is missing is its earlier code.
        ErrorKind::NotFound => Failure::new(StatusCode::CONFLICT, "no earlier code is kept for it"),
        _ => error.into(),
    })?;
    updated(&named, &report).await
}
