//! Creating and deleting one object that stands by itself.

use axum::Json;
use axum::http::StatusCode;
use fission_sdk::Project;
use fission_sdk::client::DeleteOptions;
use fission_sdk::project::{DesiredObject, Owner};
use fission_sdk::types::{FissionKind, ObjectId};
use serde_json::{Value, json};

use super::inputs::{Bare, Named};
use super::summaries::merged;
use super::{Answer, Created};
use crate::callers::Caller;
use crate::failure::Failure;

pub(super) async fn create<K: FissionKind>(
    caller: &Caller,
    object: K,
    summarize: fn(&K) -> Value,
) -> Created {
    let project = Project::new(Owner::Unmarked).with_object(DesiredObject::encode(&object)?);
    let report = caller
        .fission
        .deploy_project(project.in_namespace(caller.namespace()))
        .await?;
    let stored = report.object(&ObjectId::new(
        K::KIND,
        caller.namespace(),
        object.id().name,
    ));
    let stored = stored
        .map(|manifest| manifest.decode())
        .transpose()?
        .unwrap_or(object);
    Ok((
        StatusCode::CREATED,
        Json(merged(
            summarize(&stored),
            json!({"diagnostics": report.diagnostics}),
        )),
    ))
}

pub(super) async fn delete<K: FissionKind>(Named { caller, name, .. }: Named, _: Bare) -> Answer {
    let id = ObjectId::new(K::KIND, caller.namespace(), &name);
    if !caller
        .fission
        .delete_object(&id, DeleteOptions::default())
        .await?
    {
        return Err(Failure::not_found(format!("{id}: it does not exist")));
    }
    Ok(Json(json!({"deleted": name})))
}
