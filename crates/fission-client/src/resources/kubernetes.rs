//! [`ResourceApi`] on a real API server.

use std::sync::Arc;

use async_trait::async_trait;
use fission_types::{Error, ErrorKind, Kind, Manifest, ObjectId, Result};
use futures::stream::BoxStream;
use kube::api::{
    DeleteParams, ListParams, PatchParams, PostParams, Preconditions, PropagationPolicy,
    ValidationDirective,
};
use tracing::instrument;

use super::api::not_found;
use super::ext::Part;
use super::lost_reply::Write;
use super::{
    DeleteOptions, ListOptions, Page, Patch, ResourceApi, Scope, WatchEvent, WatchOptions,
    WriteOptions,
};
use crate::cluster::{Call, Cluster, Collection, encode};

const FIELD_MANAGER: &str = "fission-sdk";

pub(crate) struct KubernetesResources {
    pub(crate) cluster: Arc<Cluster>,
}

#[async_trait]
#[deny(clippy::missing_trait_methods)]
impl ResourceApi for KubernetesResources {
    #[instrument(skip_all, fields(object = %id))]
    async fn get(&self, id: &ObjectId) -> Result<Option<Manifest>> {
        let object = about(id, self.cluster.api.get(&collection_of(id), &id.name)).await?;
        Ok(object.map(|object| Manifest::of_kind(id.kind, object)))
    }

    #[instrument(skip_all, fields(%kind, ?scope))]
    async fn list(&self, kind: Kind, scope: Scope, options: ListOptions) -> Result<Page<Manifest>> {
        let objects = Collection::fission(kind, scope.namespace());
        let objects = objects.metadata_only(options.metadata_only);
        let params = ListParams {
            label_selector: options.label_selector,
            field_selector: options.field_selector,
            limit: options.page_size,
            continue_token: options.continue_token,
            ..ListParams::default()
        };
        let page = self.cluster.api.page(&objects, params).await?;
        let items = page.items.into_iter();
        Ok(Page {
            items: items.map(|item| Manifest::of_kind(kind, item)).collect(),
            continue_token: page.continue_token,
            resource_version: page.resource_version,
        })
    }

    #[instrument(skip_all, fields(object = %manifest.id()))]
    async fn create(&self, manifest: &Manifest, options: WriteOptions) -> Result<Manifest> {
        let id = manifest.id();
        let creating = async {
            let manifest = self.for_release(manifest).await?;
            let call = collection_of(&id).create(&post_params(&options), manifest.as_json())?;
            let mut call = call.strict()?;
            // With `generateName`, each repeat would make another object.
            call.is_repeatable = !id.name.is_empty();
            self.write(&id, &call, &options, Write::Create(&manifest))
                .await
        };
        about(&id, creating).await
    }

    #[instrument(skip_all, fields(object = %manifest.id()))]
    async fn replace(&self, manifest: &Manifest, options: WriteOptions) -> Result<Manifest> {
        about(&manifest.id(), self.put(manifest, Part::Object, &options)).await
    }

    #[instrument(skip_all, fields(object = %manifest.id()))]
    async fn replace_status(&self, manifest: &Manifest, options: WriteOptions) -> Result<Manifest> {
        about(&manifest.id(), self.put_status(manifest, &options)).await
    }

    #[instrument(skip_all, fields(object = %id))]
    async fn patch(&self, id: &ObjectId, patch: Patch, options: WriteOptions) -> Result<Manifest> {
        let patching = async {
            let call = patch_call(id, &patch, &options)?;
            self.write(id, &call, &options, Write::Patch(&patch)).await
        };
        about(id, patching).await
    }

    #[instrument(skip_all, fields(object = %id))]
    async fn delete(&self, id: &ObjectId, options: DeleteOptions) -> Result<bool> {
        let deleting = async {
            let call = collection_of(id)
                .permission("delete")
                .call(|url| url.delete(&id.name, &delete_params(&options)))?;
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
        about(id, deleting).await
    }

    fn watch(
        &self,
        kind: Kind,
        scope: Scope,
        options: WatchOptions,
    ) -> BoxStream<'static, Result<WatchEvent<Manifest>>> {
        super::watch::start(Arc::clone(&self.cluster), kind, scope, options)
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

/// Names the object in the error of `work`.
async fn about<T>(id: &ObjectId, work: impl Future<Output = Result<T>>) -> Result<T> {
    work.await.map_err(|error| error.with_object(id.clone()))
}

pub(super) fn collection_of(id: &ObjectId) -> Collection {
    Collection::fission(id.kind, Some(&id.namespace))
}

fn post_params(options: &WriteOptions) -> PostParams {
    let manager = options.field_manager.as_deref().unwrap_or(FIELD_MANAGER);
    PostParams {
        dry_run: options.dry_run,
        field_manager: Some(manager.to_owned()),
    }
}

pub(super) fn put_call(manifest: &Manifest, part: Part, options: &WriteOptions) -> Result<Call> {
    let (name, params) = (manifest.name(), post_params(options));
    let update = collection_of(&manifest.id()).permission("update");
    let call = match part {
        Part::Object => update.call(|url| url.replace(name, &params, encode(manifest)?)),
        Part::Status => update
            .on("status")
            .call(|url| url.replace_subresource("status", name, &params, encode(manifest)?)),
    };
    call?.strict()
}

pub(super) fn patch_call(id: &ObjectId, patch: &Patch, options: &WriteOptions) -> Result<Call> {
    let params = PatchParams {
        dry_run: options.dry_run,
        force: false,
        field_manager: post_params(options).field_manager,
        field_validation: Some(ValidationDirective::Strict),
    };
    let invalid = |error| {
        Error::new(
            ErrorKind::InvalidInput,
            format!("the JSON patch is not valid: {error}"),
        )
    };
    let body = match patch {
        Patch::Merge(body) => kube::api::Patch::Merge(body),
        Patch::Json(list) => {
            kube::api::Patch::Json(serde_json::from_value(list.clone()).map_err(invalid)?)
        }
    };
    let permission = collection_of(id).permission("patch");
    let mut call = permission.call(|url| url.patch(&id.name, &params, &body))?;
    // A retry would repeat an operation such as appending to a list.
    call.is_repeatable = !matches!(patch, Patch::Json(_));
    Ok(call)
}

fn delete_params(options: &DeleteOptions) -> DeleteParams {
    DeleteParams {
        dry_run: options.dry_run,
        grace_period_seconds: None,
        propagation_policy: options.foreground.then_some(PropagationPolicy::Foreground),
        preconditions: Some(Preconditions {
            resource_version: options.resource_version.clone(),
            uid: options.uid.clone(),
        }),
    }
}
