//! [`ResourceApi`] on a real API server.

use std::sync::Arc;

use async_trait::async_trait;
use fission_types::{Error, ErrorKind, Kind, Manifest, ObjectId, Result};
use futures::stream::BoxStream;
use serde_json::{Value, json};
use tracing::instrument;

use super::api::not_found;
use super::ext::Part;
use super::lost_reply::Write;
use super::{
    DeleteOptions, ListOptions, Page, Patch, ResourceApi, Scope, WatchEvent, WatchOptions,
    WriteOptions,
};
use crate::cluster::{
    Call, Cluster, Collection, JSON, PAGE_SIZE, Verb, continue_token, take_items,
};

const FIELD_MANAGER: &str = "fission-sdk";

#[derive(Clone)]
pub(crate) struct KubernetesResources {
    pub(crate) cluster: Arc<Cluster>,
}

#[async_trait]
#[deny(clippy::missing_trait_methods)]
impl ResourceApi for KubernetesResources {
    #[instrument(skip_all, fields(object = %id))]
    async fn get(&self, id: &ObjectId) -> Result<Option<Manifest>> {
        let reading = async { self.cluster.api.optional(&call_on(Verb::Get, id)?).await };
        let object = reading
            .await
            .map_err(|error| error.with_object(id.clone()))?;
        Ok(object.map(|object| Manifest::of_kind(id.kind, object)))
    }

    #[instrument(skip_all, fields(%kind, ?scope))]
    async fn list(&self, kind: Kind, scope: Scope, options: ListOptions) -> Result<Page<Manifest>> {
        let mut call = Collection::fission(kind, scope.namespace())
            .call(Verb::List)?
            .query("limit", options.page_size.unwrap_or(PAGE_SIZE))
            .query_if("labelSelector", options.label_selector)
            .query_if("fieldSelector", options.field_selector)
            .query_if("continue", options.continue_token);
        if options.metadata_only {
            call = call.metadata_only();
        }
        let mut list: Value = self.cluster.api.json(&call).await?;
        let items = take_items(&mut list).into_iter();
        Ok(Page {
            items: items.map(|item| Manifest::of_kind(kind, item)).collect(),
            continue_token: continue_token(&list),
            resource_version: list["metadata"]["resourceVersion"].as_str().map(Into::into),
        })
    }

    #[instrument(skip_all, fields(object = %manifest.id()))]
    async fn create(&self, manifest: &Manifest, options: WriteOptions) -> Result<Manifest> {
        let id = manifest.id();
        let creating = async {
            let manifest = self.for_release(manifest).await?;
            let call = Collection::fission(id.kind, Some(&id.namespace)).call(Verb::Create)?;
            let mut call = strict(call, &options).with_body(JSON, manifest.as_json());
            // With `generateName`, each repeat would make another object.
            call.is_repeatable = !id.name.is_empty();
            self.write(&id, &call, &options, Write::Create(&manifest))
                .await
        };
        creating
            .await
            .map_err(|error| error.with_object(id.clone()))
    }

    #[instrument(skip_all, fields(object = %manifest.id()))]
    async fn replace(&self, manifest: &Manifest, options: WriteOptions) -> Result<Manifest> {
        let outcome = self.put(manifest, Part::Object, &options).await;
        outcome.map_err(|error| error.with_object(manifest.id()))
    }

    #[instrument(skip_all, fields(object = %manifest.id()))]
    async fn replace_status(&self, manifest: &Manifest, options: WriteOptions) -> Result<Manifest> {
        let outcome = self.put_status(manifest, &options).await;
        outcome.map_err(|error| error.with_object(manifest.id()))
    }

    #[instrument(skip_all, fields(object = %id))]
    async fn patch(&self, id: &ObjectId, patch: Patch, options: WriteOptions) -> Result<Manifest> {
        let patching = async {
            let call = patch_call(id, &patch, &options)?;
            self.write(id, &call, &options, Write::Patch(&patch)).await
        };
        patching
            .await
            .map_err(|error| error.with_object(id.clone()))
    }

    #[instrument(skip_all, fields(object = %id))]
    async fn delete(&self, id: &ObjectId, options: DeleteOptions) -> Result<bool> {
        let deleting = async {
            let call = call_on(Verb::Delete, id)?.with_body(JSON, &delete_body(&options));
            let outcome = self.cluster.api.send(&call).await;
            match outcome.result {
                Ok(_) => Ok(true),
                Err(error) if error.kind() == ErrorKind::NotFound => Ok(outcome.is_in_doubt),
                Err(error) if outcome.is_in_doubt && !options.dry_run => {
                    self.recognise_delete(id, &options, error).await
                }
                Err(error) => Err(error),
            }
        };
        deleting
            .await
            .map_err(|error| error.with_object(id.clone()))
    }

    fn watch(
        &self,
        kind: Kind,
        scope: Scope,
        options: WatchOptions,
    ) -> BoxStream<'static, Result<WatchEvent<Manifest>>> {
        super::watch::start(self.clone(), kind, scope, options)
    }
}

impl KubernetesResources {
    async fn for_release(&self, manifest: &Manifest) -> Result<Manifest> {
        let server = self.cluster.discovery().await?;
        server.require(manifest.kind())?;
        let mut manifest = Manifest::of_kind(manifest.kind(), manifest.as_json().clone());
        manifest.spell_for(self.cluster.settings.release.unwrap_or(server.release()));
        Ok(manifest)
    }

    async fn put(
        &self,
        manifest: &Manifest,
        part: Part,
        options: &WriteOptions,
    ) -> Result<Manifest> {
        require_version(manifest)?;
        let manifest = self.for_release(manifest).await?;
        let call = put_call(&manifest, part, options)?;
        let write = Write::Replace(&manifest, part);
        self.write(&manifest.id(), &call, options, write).await
    }

    async fn put_status(&self, manifest: &Manifest, options: &WriteOptions) -> Result<Manifest> {
        let version = require_version(manifest)?;
        let (id, server) = (manifest.id(), self.cluster.discovery().await?);
        if manifest.get("/status").is_some()
            && self.for_release(manifest).await?.get("/status").is_none()
        {
            let message = "this Fission release would not store that status";
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        if server.has_status_subresource(id.kind) {
            return self.put(manifest, Part::Status, options).await;
        }
        let mut whole = self.get(&id).await?.ok_or_else(|| not_found(&id))?;
        whole.set("/metadata/resourceVersion", version);
        match manifest.get("/status") {
            Some(status) => whole.set("/status", status.clone()),
            None => drop(whole.remove("/status")),
        }
        self.put(&whole, Part::Object, options).await
    }

    async fn write(
        &self,
        id: &ObjectId,
        call: &Call,
        options: &WriteOptions,
        write: Write<'_>,
    ) -> Result<Manifest> {
        let started = tokio::time::Instant::now();
        let outcome = self.cluster.api.send(call).await;
        match outcome.result {
            Ok(reply) => Ok(Manifest::of_kind(id.kind, reply.json().await?)),
            Err(error) if outcome.is_in_doubt && !options.dry_run => {
                Box::pin(self.recognise(id, write, started, error)).await
            }
            Err(error) => Err(error),
        }
    }
}

fn require_version(manifest: &Manifest) -> Result<&str> {
    manifest.resource_version().ok_or_else(|| {
        Error::new(
            ErrorKind::InvalidInput,
            "a replacement needs a resourceVersion",
        )
        .with_help("start from the object as it was read, or use `edit`")
    })
}

pub(super) fn call_on(verb: Verb, id: &ObjectId) -> Result<Call> {
    Collection::fission(id.kind, Some(&id.namespace)).call_on(verb, &id.name)
}

fn strict(call: Call, options: &WriteOptions) -> Call {
    let manager = options.field_manager.as_deref().unwrap_or(FIELD_MANAGER);
    call.query("fieldValidation", "Strict")
        .query("fieldManager", manager)
        .query_if("dryRun", options.dry_run.then_some("All"))
}

pub(super) fn put_call(manifest: &Manifest, part: Part, options: &WriteOptions) -> Result<Call> {
    let mut call = call_on(Verb::Update, &manifest.id())?;
    if part == Part::Status {
        call = call.subresource("status");
    }
    Ok(strict(call, options).with_body(JSON, manifest.as_json()))
}

pub(super) fn patch_call(id: &ObjectId, patch: &Patch, options: &WriteOptions) -> Result<Call> {
    let call = strict(call_on(Verb::Patch, id)?, options);
    Ok(match patch {
        Patch::Merge(body) => call.with_body("application/merge-patch+json", body),
        Patch::Json(operations) => {
            let mut call = call.with_body("application/json-patch+json", operations);
            // An operation such as appending to a list would act twice.
            call.is_repeatable = false;
            call
        }
    })
}

fn delete_body(options: &DeleteOptions) -> Value {
    let mut body = json!({"apiVersion": "v1", "kind": "DeleteOptions"});
    if let Some(uid) = &options.uid {
        body["preconditions"]["uid"] = json!(uid);
    }
    if let Some(version) = &options.resource_version {
        body["preconditions"]["resourceVersion"] = json!(version);
    }
    if options.foreground {
        body["propagationPolicy"] = json!("Foreground");
    }
    if options.dry_run {
        body["dryRun"] = json!(["All"]);
    }
    body
}
