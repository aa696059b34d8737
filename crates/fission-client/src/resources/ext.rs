//! Paging, editing and waiting, on top of any [`ResourceApi`].

use std::time::Duration;

use fission_types::{Error, ErrorKind, Kind, Manifest, ObjectId, Result};
use futures::TryStreamExt;
use tracing::Instrument;

use super::api::not_found;
use super::{
    DeleteOptions, ListOptions, Page, ResourceApi, Scope, WatchEvent, WatchOptions, WriteOptions,
};
use crate::policy::{Retries, after};

/// How often a list starts over because its continue token expired.
const MAX_LIST_RESTARTS: u32 = 3;
const POLL_INTERVAL: Duration = Duration::from_millis(500);

/// Paging, editing and waiting for every [`ResourceApi`]. The methods can return any of that trait's errors.
pub trait ResourceApiExt: ResourceApi {
    /// Reads every page of a list, starting over if a continue token expires.
    fn list_all(
        &self,
        kind: Kind,
        scope: Scope,
        options: ListOptions,
    ) -> impl Future<Output = Result<Vec<Manifest>>> + Send {
        all_pages(options.continue_token.clone(), move |continue_token| {
            let options = ListOptions {
                continue_token,
                ..options.clone()
            };
            let omits = options.omit_managed_fields;
            let reading = self.list(kind, scope.clone(), options);
            async move {
                let mut page = reading.await?;
                if omits {
                    page.items = page
                        .items
                        .into_iter()
                        .map(Manifest::without_managed_fields)
                        .collect();
                }
                Ok(page)
            }
        })
    }

    /// Reads an object, lets `change` edit it, and writes it back unless nothing changed. After a
    /// conflict it starts again, so `change` may run up to 20 times.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::NotFound`], the error of `change`, or as [`ResourceApi::replace`].
    fn edit(
        &self,
        id: &ObjectId,
        options: WriteOptions,
        change: impl FnMut(&mut Manifest) -> Result<()> + Send,
    ) -> impl Future<Output = Result<Manifest>> + Send {
        edit(self, id, Part::Object, options, change)
    }

    /// Like [`edit`](Self::edit), but writes the status alone.
    fn edit_status(
        &self,
        id: &ObjectId,
        options: WriteOptions,
        change: impl FnMut(&mut Manifest) -> Result<()> + Send,
    ) -> impl Future<Output = Result<Manifest>> + Send {
        edit(self, id, Part::Status, options, change)
    }

    /// Waits until `is_met` accepts the object's state (`None` if it is absent), and returns that state. It watches the
    /// object, or polls if watching is forbidden or unsupported.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Timeout`], or as [`ResourceApi::get`].
    fn wait_until(
        &self,
        id: &ObjectId,
        timeout: Duration,
        is_met: impl FnMut(Option<&Manifest>) -> bool + Send,
    ) -> impl Future<Output = Result<Option<Manifest>>> + Send {
        let waiting = async move {
            let outcome = tokio::time::timeout(timeout, wait(self, id, is_met)).await;
            outcome.map_err(|_| {
                let message =
                    format!("the object did not reach the awaited state within {timeout:?}");
                Error::new(ErrorKind::Timeout, message).with_object(id.clone())
            })?
        };
        waiting.instrument(tracing::info_span!("wait_until", object = %id))
    }

    /// Waits until a deleted object is gone. Returns at once if the object is not being deleted.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Timeout`] naming the finalizers that remain, or as [`ResourceApi::get`].
    fn wait_until_gone(
        &self,
        id: &ObjectId,
        timeout: Duration,
    ) -> impl Future<Output = Result<()>> + Send {
        async move {
            let mut finalizers = None;
            let is_gone = |state: Option<&Manifest>| {
                // An object that is not being deleted is a new one of the same name.
                let lingering =
                    state.filter(|state| state.get("/metadata/deletionTimestamp").is_some());
                finalizers = lingering.and_then(|state| state.get("/metadata/finalizers").cloned());
                lingering.is_none()
            };
            match (self.wait_until(id, timeout, is_gone).await, finalizers) {
                (Err(error), Some(finalizers)) if error.kind() == ErrorKind::Timeout => Err(error
                    .with_help(format!(
                        "the finalizers {finalizers} hold it; check that Fission is running"
                    ))),
                (outcome, _) => outcome.map(drop),
            }
        }
    }

    /// Deletes an object and waits until its finalizers have finished. Returns whether the object existed.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Timeout`] naming the finalizers that remain, or as [`ResourceApi::delete`].
    fn delete_and_wait(
        &self,
        id: &ObjectId,
        options: DeleteOptions,
        timeout: Duration,
    ) -> impl Future<Output = Result<bool>> + Send {
        async move {
            let is_dry_run = options.dry_run;
            let existed = self.delete(id, options).await?;
            if existed && !is_dry_run {
                self.wait_until_gone(id, timeout).await?;
            }
            Ok(existed)
        }
    }
}

impl<Api: ResourceApi + ?Sized> ResourceApiExt for Api {}

/// Which part of an object a write is for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Part {
    Object,
    Status,
}

impl Part {
    pub(super) async fn write(
        self,
        api: &(impl ResourceApi + ?Sized),
        manifest: &Manifest,
        options: WriteOptions,
    ) -> Result<Manifest> {
        match self {
            Self::Object => api.replace(manifest, options).await,
            Self::Status => api.replace_status(manifest, options).await,
        }
    }
}

/// Reads the page of each continue token from `first` on, starting over if a token expires.
pub(crate) async fn all_pages<T, F: Future<Output = Result<Page<T>>>>(
    first: Option<String>,
    read_page: impl Fn(Option<String>) -> F,
) -> Result<Vec<T>> {
    let mut items = Vec::new();
    let mut token = first.clone();
    let mut restarts = 0;
    loop {
        match read_page(token).await {
            Ok(page) => {
                items.extend(page.items);
                token = page.continue_token;
                if token.is_none() {
                    return Ok(items);
                }
            }
            Err(error) if error.kind() == ErrorKind::Conflict && restarts < MAX_LIST_RESTARTS => {
                restarts += 1;
                items.clear();
                token = first.clone();
            }
            Err(error) => return Err(error),
        }
    }
}

async fn edit(
    api: &(impl ResourceApi + ?Sized),
    id: &ObjectId,
    part: Part,
    options: WriteOptions,
    mut change: impl FnMut(&mut Manifest) -> Result<()> + Send,
) -> Result<Manifest> {
    let mut conflicts = Retries::default()
        .with_max_attempts(20)
        .with_first_pause(Duration::from_millis(10))
        .with_max_pause(Duration::from_millis(250))
        .start();
    loop {
        let live = api.get(id).await?.ok_or_else(|| not_found(id))?;
        let mut edited = live.clone();
        change(&mut edited)?;
        if edited == live {
            return Ok(live);
        }
        if edited.id() != live.id() {
            let message = "an edit cannot change an object's name or namespace";
            return Err(Error::new(ErrorKind::InvalidInput, message).with_object(id.clone()));
        }
        let outcome = part.write(api, &edited, options.clone()).await;
        let is_conflict = matches!(&outcome, Err(error) if error.kind() == ErrorKind::Conflict);
        if !is_conflict || !conflicts.pause(None, after(Duration::MAX)).await {
            return outcome;
        }
    }
}

async fn wait(
    api: &(impl ResourceApi + ?Sized),
    id: &ObjectId,
    mut is_met: impl FnMut(Option<&Manifest>) -> bool + Send,
) -> Result<Option<Manifest>> {
    let mut may_watch = true;
    loop {
        let current = api.get(id).await?;
        if is_met(current.as_ref()) {
            return Ok(current);
        }
        if may_watch {
            match watch_until(api, id, &mut is_met).await {
                Err(error)
                    if matches!(error.kind(), ErrorKind::Forbidden | ErrorKind::Unsupported) =>
                {
                    may_watch = false;
                }
                outcome => return outcome,
            }
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}

async fn watch_until(
    api: &(impl ResourceApi + ?Sized),
    id: &ObjectId,
    is_met: &mut (impl FnMut(Option<&Manifest>) -> bool + Send),
) -> Result<Option<Manifest>> {
    let options = WatchOptions::default().with_name(&id.name);
    let mut events = api.watch(id.kind, id.namespace.as_str().into(), options);
    let mut exists = false;
    while let Some(event) = events.try_next().await? {
        let state = match event {
            WatchEvent::Applied(manifest) => Some(manifest),
            WatchEvent::Synced if exists => continue,
            // An object deleted before the watch began gets no `Deleted` event.
            WatchEvent::Synced | WatchEvent::Deleted(_) => None,
        };
        exists = state.is_some();
        if is_met(state.as_ref()) {
            return Ok(state);
        }
    }
    Err(Error::new(ErrorKind::Unsupported, "the watch ended"))
}
