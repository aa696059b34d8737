//! Kubernetes' own objects that a deploy needs: Leases, Services, pods and the chart's Deployments.

use std::marker::PhantomData;
use std::sync::Arc;

use fission_types::{Error, ErrorKind, Result};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use k8s_openapi::{Metadata, Resource};
use kube::api::{DeleteParams, Patch, PatchParams, PostParams, Preconditions};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Client;
use crate::cluster::{Cluster, Collection, encode, unless};
use crate::inspect::function_namespace;

/// The objects of one of Kubernetes' own kinds in one namespace, with the client's deadlines,
/// retries and errors.
///
/// # Errors
///
/// Those of [`ResourceApi`](crate::ResourceApi). On a client made [from parts](Client::from_parts), every method fails
/// with [`ErrorKind::Unsupported`].
#[derive(Debug)]
pub struct NativeApi<K> {
    client: Client,
    place: Place,
    kind: PhantomData<fn() -> K>,
}

/// Which namespace a [`NativeApi`] works in.
#[derive(Clone, Debug)]
pub enum Place {
    /// The named namespace.
    Namespace(String),
    /// The namespace where the pods of the named namespace's functions run.
    PodsOf(String),
    /// The namespace that Fission is installed in.
    Install,
}

#[expect(clippy::missing_errors_doc, reason = "the type lists them")]
impl<K> NativeApi<K>
where
    K: Resource + Metadata<Ty = ObjectMeta> + Serialize + DeserializeOwned + Send + Sync + 'static,
{
    /// Creates an API for the objects in `place`.
    pub fn new(client: &Client, place: Place) -> Self {
        Self {
            client: client.clone(),
            place,
            kind: PhantomData,
        }
    }

    /// Reads an object, or `None` if there is none.
    pub async fn get(&self, name: &str) -> Result<Option<K>> {
        let (cluster, collection) = self.collection().await?;
        cluster.api.get(&collection, name).await
    }

    /// Reads the objects that a label selector chooses.
    pub async fn list(&self, selector: &str) -> Result<Vec<K>> {
        let (cluster, collection) = self.collection().await?;
        cluster.api.list(&collection, selector).await
    }

    /// Replaces the object if it has a `resourceVersion`, and creates it otherwise. Fails with `AlreadyExists`,
    /// `Conflict` or `NotFound` if another write came first. That may be an earlier attempt of this write, whose reply
    /// was lost.
    pub async fn write(&self, object: &K) -> Result<K> {
        let (cluster, collection) = self.collection().await?;
        let (metadata, params) = (object.metadata(), PostParams::default());
        let call = match (&metadata.resource_version, &metadata.name) {
            (Some(_), Some(name)) => collection
                .permission("update")
                .call(|url| url.replace(name, &params, encode(object)?))?,
            _ => collection.create(&params, object)?,
        };
        cluster.api.json(&call).await
    }

    /// Applies a JSON merge patch. A missing object is not an error.
    pub async fn patch(&self, name: &str, patch: &serde_json::Value) -> Result<()> {
        let (cluster, collection) = self.collection().await?;
        let (params, patch) = (PatchParams::default(), Patch::Merge(patch));
        let call = collection
            .permission("patch")
            .call(|url| url.patch(name, &params, &patch))?;
        unless(ErrorKind::NotFound, cluster.api.send(&call).await.result).map(drop)
    }

    /// Deletes an object. A missing object is not an error. Fails with `Conflict` if `version` is given and is not the
    /// object's `resourceVersion`.
    pub async fn delete(&self, name: &str, version: Option<&str>) -> Result<()> {
        let (cluster, collection) = self.collection().await?;
        let params = DeleteParams::default().preconditions(Preconditions {
            resource_version: version.map(str::to_owned),
            uid: None,
        });
        let call = collection
            .permission("delete")
            .call(|url| url.delete(name, &params))?;
        unless(ErrorKind::NotFound, cluster.api.send(&call).await.result).map(drop)
    }

    async fn collection(&self) -> Result<(&Arc<Cluster>, Collection)> {
        let cluster = self.client.cluster().ok_or_else(|| {
            Error::new(
                ErrorKind::Unsupported,
                "this client has no cluster behind it",
            )
        })?;
        let namespace = match &self.place {
            Place::Namespace(namespace) => namespace.clone(),
            Place::PodsOf(namespace) => function_namespace(cluster, namespace).await?,
            Place::Install => cluster.install_namespace().await?,
        };
        Ok((cluster, Collection::namespaced::<K>(&namespace)))
    }
}
