//! The operations on Fission's objects, as a trait that tests can replace.

use async_trait::async_trait;
use fission_types::{Error, ErrorKind, Kind, Manifest, ObjectId, Result};
use futures::StreamExt;
use futures::stream::{self, BoxStream};

use super::{
    DeleteOptions, ListOptions, Page, Patch, Scope, WatchEvent, WatchOptions, WriteOptions,
};

/// Reads and writes objects of any kind, as lossless [`Manifest`]s.
///
/// [`Resources`](crate::Resources) is the typed layer on top, and
/// [`ResourceApiExt`](crate::ResourceApiExt) adds paging, editing and waiting.
///
/// The client's implementation adapts each write to the server's release, and makes the server reject unknown fields.
/// If the reply to a write is lost, it reads the object, and reports success if the write took effect. If it cannot
/// tell, the error is [`ErrorKind::OutcomeUnknown`].
///
/// # Errors
///
/// Besides those that each method names: [`ErrorKind::Forbidden`], [`ErrorKind::Unauthorized`],
/// [`ErrorKind::NotInstalled`], [`ErrorKind::Unavailable`] and [`ErrorKind::Timeout`].
#[async_trait]
pub trait ResourceApi: Send + Sync {
    /// Reads an object, or `None` if there is none.
    async fn get(&self, id: &ObjectId) -> Result<Option<Manifest>>;

    /// Reads one page. An expired continue token is an [`ErrorKind::Conflict`].
    async fn list(&self, kind: Kind, scope: Scope, options: ListOptions) -> Result<Page<Manifest>>;

    /// Creates an object. A taken name is [`ErrorKind::AlreadyExists`], and a refused object
    /// [`ErrorKind::InvalidInput`].
    async fn create(&self, manifest: &Manifest, options: WriteOptions) -> Result<Manifest>;

    /// Replaces an object, which must still be at the manifest's `resourceVersion`; otherwise the
    /// error is [`ErrorKind::Conflict`].
    async fn replace(&self, manifest: &Manifest, options: WriteOptions) -> Result<Manifest>;

    /// Deletes an object, and returns whether there was one. Finalizers may keep it for a while.
    /// An unmet precondition is an [`ErrorKind::Conflict`].
    async fn delete(&self, id: &ObjectId, options: DeleteOptions) -> Result<bool>;

    /// Replaces an object's status and nothing else, with or without a `/status` subresource.
    /// It has the precondition of [`replace`](Self::replace).
    async fn replace_status(&self, manifest: &Manifest, options: WriteOptions) -> Result<Manifest> {
        let _ = (manifest, options);
        Err(unsupported("replace_status"))
    }

    /// Changes part of an object.
    async fn patch(&self, id: &ObjectId, patch: Patch, options: WriteOptions) -> Result<Manifest> {
        let _ = (id, patch, options);
        Err(unsupported("patch"))
    }

    /// Follows objects until the stream is dropped.
    ///
    /// The watch resumes after a lost connection. If its `resourceVersion` has expired, it lists again and reports what
    /// changed meanwhile. An error is the stream's last item.
    fn watch(
        &self,
        kind: Kind,
        scope: Scope,
        options: WatchOptions,
    ) -> BoxStream<'static, Result<WatchEvent<Manifest>>> {
        let _ = (kind, scope, options);
        stream::iter([Err(unsupported("watch"))]).boxed()
    }
}

pub(crate) fn unsupported(operation: &str) -> Error {
    let message = format!("this implementation has no `{operation}`");
    Error::new(ErrorKind::Unsupported, message)
}

pub(crate) fn not_found(id: &ObjectId) -> Error {
    Error::new(ErrorKind::NotFound, "the object does not exist")
        .with_object(id.clone())
        .with_help("check the name and the namespace")
}
