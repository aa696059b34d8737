//! The typed layer over [`ResourceApi`].

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use fission_types::{Error, ErrorKind, FissionKind, Manifest, ObjectId, Result};
use futures::StreamExt;
use futures::stream::BoxStream;

use super::api::not_found;
use super::ext::Part;
use super::merge::merge;
use super::{
    DeleteOptions, ListOptions, Page, Patch, ResourceApi, ResourceApiExt, Scope, WatchEvent,
    WatchOptions, WriteOptions,
};
use crate::body::blocking;

/// The objects of one kind in one namespace. [`Client::resources`](crate::Client::resources)
/// returns it.
///
/// Updates and edits keep the fields that our types do not know, at any depth: only the
/// difference between the object as read and as edited is applied to what the server holds.
///
/// ```
/// use fission_types::{Environment, EnvironmentSpec};
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let sandbox = fission_sandbox::Sandbox::start().await?;
/// # let client = fission_client::Client::builder().with_kubeconfig(sandbox.kubeconfig()).connect().await?;
/// let environments = client.resources::<Environment>();
/// environments.create(&Environment::new("python", EnvironmentSpec::new("ghcr.io/fission/python-env"))).await?;
/// let edited = environments.edit("python", |python| python.spec.pool_size = Some(1)).await?;
/// assert_eq!(edited.spec.pool_size(), 1);
/// # Ok(()) }
/// ```
///
/// # Errors
///
/// Each method may fail as [`ResourceApi`] does, besides the errors that it names.
#[doc(alias = "Api")]
#[derive(Clone)]
pub struct Resources<K> {
    api: Arc<dyn ResourceApi>,
    namespace: String,
    write: WriteOptions,
    kind: PhantomData<fn() -> K>,
}

#[expect(
    clippy::missing_errors_doc,
    reason = "the type lists those that all share"
)]
impl<K: FissionKind> Resources<K> {
    pub(crate) fn new(api: Arc<dyn ResourceApi>, namespace: impl Into<String>) -> Self {
        Self {
            api,
            namespace: namespace.into(),
            write: WriteOptions::default(),
            kind: PhantomData,
        }
    }

    /// Makes every write and delete a dry run: the server checks it and stores nothing.
    #[must_use]
    pub fn dry_run(mut self) -> Self {
        self.write.dry_run = true;
        self
    }

    /// Names the writer in `managedFields`.
    #[must_use]
    pub fn with_field_manager(mut self, name: impl Into<String>) -> Self {
        self.write.field_manager = Some(name.into());
        self
    }

    /// The id of the object of this name.
    pub fn id(&self, name: &str) -> ObjectId {
        ObjectId::new(K::KIND, &self.namespace, name)
    }

    /// Reads an object.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::NotFound`].
    pub async fn get(&self, name: &str) -> Result<K> {
        let object = self.get_optional(name).await?;
        object.ok_or_else(|| not_found(&self.id(name)))
    }

    /// Reads an object that may not exist.
    #[doc(alias = "get_opt")]
    pub async fn get_optional(&self, name: &str) -> Result<Option<K>> {
        let manifest = self.api.get(&self.id(name)).await?;
        manifest.as_ref().map(Manifest::decode).transpose()
    }

    /// Reads all matching objects, page by page.
    pub async fn list(&self, options: ListOptions) -> Result<Vec<K>> {
        let options = options.with_metadata_only(false);
        let manifests = self.api.list_all(K::KIND, self.scope(), options);
        decode_all(manifests.await?).await
    }

    /// Reads one page.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Conflict`] if the continue token has expired.
    pub async fn list_page(&self, options: ListOptions) -> Result<Page<K>> {
        let options = options.with_metadata_only(false);
        let page = self.api.list(K::KIND, self.scope(), options).await?;
        Ok(Page {
            items: decode_all(page.items).await?,
            continue_token: page.continue_token,
            resource_version: page.resource_version,
        })
    }

    /// Creates an object, and returns it as stored.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::AlreadyExists`]; [`ErrorKind::InvalidInput`] if the server refuses it, or it
    /// names another namespace.
    pub async fn create(&self, object: &K) -> Result<K> {
        let manifest = self.encode(object)?;
        self.api
            .create(&manifest, self.write.clone())
            .await?
            .decode()
    }

    /// Writes back an object that was read and changed.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Conflict`] if it has changed on the server since, and otherwise as
    /// [`create`](Self::create).
    #[doc(alias = "replace")]
    pub async fn update(&self, object: &K) -> Result<K> {
        self.write_back(object, Part::Object).await
    }

    /// Writes back the status alone of an object that was read and changed.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Unsupported`] if the release has no status for this kind, or as
    /// [`update`](Self::update).
    #[doc(alias = "replace_status")]
    pub async fn update_status(&self, object: &K) -> Result<K> {
        self.write_back(object, Part::Status).await
    }

    /// Reads an object, lets `change` edit it, and writes it back unless nothing changed. After a
    /// conflict it starts again, so `change` may run several times.
    #[doc(alias = "entry")]
    pub async fn edit(&self, name: &str, change: impl FnMut(&mut K) + Send) -> Result<K> {
        let (id, options) = (self.id(name), self.write.clone());
        self.api
            .edit(&id, options, lossless(change))
            .await?
            .decode()
    }

    /// Like [`edit`](Self::edit), but writes the status alone.
    #[doc(alias = "patch_status")]
    pub async fn edit_status(&self, name: &str, change: impl FnMut(&mut K) + Send) -> Result<K> {
        let (id, options) = (self.id(name), self.write.clone());
        self.api
            .edit_status(&id, options, lossless(change))
            .await?
            .decode()
    }

    /// Changes part of an object.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::NotFound`], [`ErrorKind::InvalidInput`].
    pub async fn patch(&self, name: &str, patch: Patch) -> Result<K> {
        let (id, options) = (self.id(name), self.write.clone());
        self.api.patch(&id, patch, options).await?.decode()
    }

    /// Deletes an object, and returns whether there was one. Finalizers may keep it for a while.
    pub async fn delete(&self, name: &str) -> Result<bool> {
        self.api.delete(&self.id(name), self.delete_options()).await
    }

    /// Deletes an object and waits until it is gone, so that its name is free.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Timeout`], naming the finalizers that remain.
    #[doc(alias = "delete_and_finalize")]
    pub async fn delete_and_wait(&self, name: &str, timeout: Duration) -> Result<bool> {
        let (id, options) = (self.id(name), self.delete_options());
        self.api.delete_and_wait(&id, options, timeout).await
    }

    /// Follows objects, as [`ResourceApi::watch`] does. An object that cannot be decoded is an
    /// error item, after which the stream goes on.
    #[doc(alias = "watcher")]
    pub fn watch(&self, options: WatchOptions) -> BoxStream<'static, Result<WatchEvent<K>>> {
        let events = self.api.watch(K::KIND, self.scope(), options);
        let decode = |event: Result<WatchEvent<Manifest>>| match event? {
            WatchEvent::Applied(manifest) => manifest.decode().map(WatchEvent::Applied),
            WatchEvent::Deleted(id) => Ok(WatchEvent::Deleted(id)),
            WatchEvent::Synced => Ok(WatchEvent::Synced),
        };
        events.map(decode).boxed()
    }

    /// Waits until the object exists and `is_met` holds for it.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Timeout`].
    #[doc(alias = "await_condition")]
    pub async fn wait_until(
        &self,
        name: &str,
        timeout: Duration,
        mut is_met: impl FnMut(&K) -> bool + Send,
    ) -> Result<K> {
        let id = self.id(name);
        // An object that cannot be decoded ends the wait, and its error is returned below.
        let is_over = |state: Option<&Manifest>| {
            state.is_some_and(|manifest| manifest.decode().map_or(true, |object| is_met(&object)))
        };
        let state = self.api.wait_until(&id, timeout, is_over).await?;
        state.ok_or_else(|| not_found(&id))?.decode()
    }

    /// Waits until the status condition `condition`, such as `Ready`, is true for the object's current generation. Most
    /// kinds have conditions from v1.24.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Timeout`] with the condition's last reason.
    pub async fn wait_for_condition(
        &self,
        name: &str,
        condition: &str,
        timeout: Duration,
    ) -> Result<K> {
        let mut last_seen = "the object does not exist".to_owned();
        let is_met = |object: &K| {
            last_seen = format!("it has no condition {condition}");
            let mut conditions = object.conditions().iter();
            conditions
                .find(|found| found.type_ == condition)
                .is_some_and(|found| {
                    last_seen = format!(
                        "{condition} is {}: {} {}",
                        found.status, found.reason, found.message
                    );
                    let observed = found.observed_generation;
                    found.status == "True"
                        && (observed.is_none() || observed >= object.meta().generation)
                })
        };
        let outcome = self.wait_until(name, timeout, is_met).await;
        outcome.map_err(|error| match error.kind() {
            ErrorKind::Timeout => error.with_help(last_seen),
            _ => error,
        })
    }

    fn scope(&self) -> Scope {
        Scope::from(&self.namespace)
    }

    fn delete_options(&self) -> DeleteOptions {
        DeleteOptions::default().with_dry_run(self.write.dry_run)
    }

    fn encode(&self, object: &K) -> Result<Manifest> {
        let mut manifest = Manifest::encode(object)?;
        if !K::KIND.is_namespaced() || manifest.namespace() == self.namespace {
            return Ok(manifest);
        }
        if !manifest.namespace().is_empty() {
            let message = format!("this client works in namespace {}", self.namespace);
            return Err(Error::new(ErrorKind::InvalidInput, message)
                .with_object(manifest.id())
                .with_help("use `Client::in_namespace`, or leave the object's namespace out"));
        }
        manifest.set("/metadata/namespace", self.namespace.as_str());
        Ok(manifest)
    }

    async fn write_back(&self, object: &K, part: Part) -> Result<K> {
        let edited = self.encode(object)?;
        let id = edited.id();
        // The caller's resourceVersion is sent, so a stale one still causes a conflict.
        let mut live = self.api.get(&id).await?.ok_or_else(|| not_found(&id))?;
        let before = live.reencoded()?;
        carry_over(&mut live, &before, &edited);
        part.write(&*self.api, &live, self.write.clone())
            .await?
            .decode()
    }
}

impl<K: FissionKind> fmt::Debug for Resources<K> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        (formatter.debug_struct("Resources"))
            .field("kind", &K::KIND)
            .field("namespace", &self.namespace)
            .finish_non_exhaustive()
    }
}

/// Packages embed their code, so a long list is decoded off the async threads.
async fn decode_all<K: FissionKind>(manifests: Vec<Manifest>) -> Result<Vec<K>> {
    let is_long = manifests.len() > 16;
    let decode = move || manifests.iter().map(Manifest::decode).collect();
    if is_long {
        blocking(decode).await
    } else {
        decode()
    }
}

/// Turns an edit of the typed form into one of the manifest.
fn lossless<K: FissionKind>(
    mut change: impl FnMut(&mut K) + Send,
) -> impl FnMut(&mut Manifest) -> Result<()> + Send {
    move |live| {
        let mut object: K = live.decode()?;
        let before = Manifest::encode(&object)?;
        change(&mut object);
        carry_over(live, &before, &Manifest::encode(&object)?);
        Ok(())
    }
}

fn carry_over(live: &mut Manifest, before: &Manifest, after: &Manifest) {
    let merged = merge(live.as_json().clone(), before.as_json(), after.as_json());
    *live = Manifest::of_kind(live.kind(), merged);
}
