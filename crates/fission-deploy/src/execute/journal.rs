//! The journal sends an apply's writes, and records them for an undo. A write is recorded before it is
//! sent, because it may be applied even if its reply is lost.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use fission_client::{DeleteOptions, WriteOptions};
use fission_types::{Error, ErrorKind, Kind, Manifest, ObjectId, Result};
use tokio::sync::Semaphore;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;
use tracing::Instrument;

use crate::cluster::Cluster;
use crate::diff::Comparison;
use crate::fields::{AUTHORED, STATUS, changed_meanwhile, copy_field, is_scratch};
use crate::snapshot::Snapshot;
use crate::tasks::{locked, unfinished};
use crate::{Action, Event};

/// How many times a write is tried while controllers keep changing its object.
const ATTEMPTS: usize = 10;

pub(super) struct Journal<'a> {
    cluster: &'a Cluster,
    snapshot: &'a Snapshot,
    state: Arc<Mutex<State>>,
    permits: Arc<Semaphore>,
    /// A write runs in a task, so that its outcome is recorded even if its stage is dropped.
    in_flight: TaskTracker,
    dropped: CancellationToken,
    _ends_tasks: DropGuard,
}

#[derive(Default)]
struct State {
    /// The latest known state of each object that differs from the snapshot. `None` if it was deleted.
    changed: BTreeMap<ObjectId, Option<Manifest>>,
    entries: BTreeMap<ObjectId, Entry>,
}

/// An object that the apply has written, or may have.
#[derive(Clone)]
pub(super) struct Entry {
    /// The object before the first write.
    pub(super) before: Option<Manifest>,
    pub(super) comparison: Comparison,
    /// The last write, if its outcome is not known.
    pub(super) in_doubt: Option<Request>,
}

#[derive(Clone)]
pub(super) enum Request {
    Create(Manifest),
    Replace(Manifest),
    Delete(DeleteOptions),
}

impl<'a> Journal<'a> {
    pub(super) fn new(cluster: &'a Cluster, snapshot: &'a Snapshot) -> Self {
        let dropped = CancellationToken::new();
        Self {
            cluster,
            snapshot,
            state: Arc::default(),
            permits: Arc::new(Semaphore::new(
                cluster.options.concurrency.min(Semaphore::MAX_PERMITS),
            )),
            in_flight: TaskTracker::new(),
            _ends_tasks: dropped.clone().drop_guard(),
            dropped,
        }
    }

    /// An object as this apply last saw it.
    pub(super) fn current(&self, id: &ObjectId) -> Option<Manifest> {
        match locked(&self.state).changed.get(id) {
            Some(changed) => changed.clone(),
            None => self
                .snapshot
                .get(id)
                .and(self.snapshot.stored.get(id))
                .cloned(),
        }
    }

    /// Records an object's latest state as read from the cluster, such as after a controller changed it.
    pub(super) fn observe(&self, id: ObjectId, object: Option<Manifest>) {
        let object = object.map(Manifest::without_managed_fields);
        locked(&self.state).changed.insert(id, object);
    }

    pub(super) fn changed(&self) -> BTreeMap<ObjectId, Option<Manifest>> {
        std::mem::take(&mut locked(&self.state).changed)
    }

    pub(super) fn entries(&self) -> BTreeMap<ObjectId, Entry> {
        locked(&self.state).entries.clone()
    }

    /// A copy of `error` for each written object that is not known to be back in its original state.
    pub(super) fn written(&self, error: &Error) -> Vec<Error> {
        let entries = self.entries().into_iter().rev();
        let left = entries
            .filter(|(id, entry)| entry.in_doubt.is_some() || entry.before != self.current(id));
        left.map(|(id, _)| error.clone().with_object(id)).collect()
    }

    /// Waits for the replies to the writes that have been sent.
    pub(super) async fn flush(&self) {
        self.in_flight.close();
        self.in_flight.wait().await;
    }

    pub(super) async fn create(
        &self,
        object: Manifest,
        comparison: Comparison,
    ) -> Result<Manifest> {
        let id = object.id();
        match self
            .send(&id, None, Request::Create(object), comparison)
            .await
        {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error),
            outcome => outcome.ok().flatten().ok_or_else(|| changed_meanwhile(id)),
        }
    }

    /// Writes the user-set parts of `target`, and also a package's status if `target` has one.
    pub(super) async fn update(
        &self,
        target: &Manifest,
        comparison: Comparison,
    ) -> Result<Manifest> {
        let (id, mut target) = (target.id(), target.clone());
        let mut known = self.current(&id);
        for _ in 0..ATTEMPTS {
            let Some(base) = known else { break };
            let mut next = base.clone();
            let status = (id.kind == Kind::Package).then_some(STATUS);
            for part in AUTHORED
                .into_iter()
                .chain(status.filter(|field| target.get(field).is_some()))
            {
                copy_field(&mut next, &target, part);
            }
            match self
                .send(&id, Some(&base), Request::Replace(next), comparison)
                .await
            {
                Ok(written) => return written.ok_or_else(|| changed_meanwhile(id)),
                Err(error) if matches!(error.kind(), ErrorKind::Conflict | ErrorKind::NotFound) => {
                }
                Err(error) => return Err(error),
            }
            known = self.read_again(&base, comparison).await?;
            // Keep the controller's new value, unless this write is meant to change that field.
            if let Some((latest, field)) = known.as_ref().zip(comparison.controller_field)
                && target.get(field.path()) == base.get(field.path())
            {
                comparison.keep_controller_field(&mut target, latest);
            }
        }
        Err(changed_meanwhile(id))
    }

    /// Deletes the object as it was last seen. Finalizers may keep it for a while after this.
    pub(super) async fn delete(&self, id: &ObjectId, comparison: Comparison) -> Result<()> {
        self.delete_with(id, comparison, DeleteOptions::default())
            .await
    }

    pub(super) async fn delete_with(
        &self,
        id: &ObjectId,
        comparison: Comparison,
        mut options: DeleteOptions,
    ) -> Result<()> {
        let mut known = self.current(id);
        for _ in 0..ATTEMPTS {
            let Some(base) = known else { return Ok(()) };
            options.uid = base.uid().map(Into::into);
            options.resource_version = base
                .resource_version()
                .filter(|_| !is_scratch(&base))
                .map(Into::into);
            match self
                .send(
                    id,
                    Some(&base),
                    Request::Delete(options.clone()),
                    comparison,
                )
                .await
            {
                Err(error) if error.kind() == ErrorKind::Conflict => {}
                outcome => return outcome.map(drop),
            }
            known = self.read_again(&base, comparison).await?;
        }
        Err(changed_meanwhile(id.clone()))
    }

    /// Rereads an object after a conflict. Fails if anyone but a controller has changed it.
    async fn read_again(
        &self,
        base: &Manifest,
        comparison: Comparison,
    ) -> Result<Option<Manifest>> {
        match self.cluster.get(&base.id()).await? {
            Some(latest) if !comparison.untouched(Some(base), Some(&latest)) => {
                Err(changed_meanwhile(base.id()))
            }
            latest => Ok(latest),
        }
    }

    async fn send(
        &self,
        id: &ObjectId,
        base: Option<&Manifest>,
        request: Request,
        comparison: Comparison,
    ) -> Result<Option<Manifest>> {
        let permit = Arc::clone(&self.permits).acquire_owned().await;
        let is_first = {
            let entries = &mut locked(&self.state).entries;
            let is_first = !entries.contains_key(id);
            let entry = entries.entry(id.clone()).or_insert_with(|| Entry {
                before: base.cloned(),
                comparison,
                in_doubt: None,
            });
            entry.in_doubt = Some(request.clone());
            is_first
        };
        let (cluster, state, id) = (self.cluster.clone(), Arc::clone(&self.state), id.clone());
        let sending = async move {
            let (api, options) = (cluster.api(), WriteOptions::default());
            let (action, outcome) = match request {
                Request::Create(object) => {
                    (Action::Create, api.create(&object, options).await.map(Some))
                }
                Request::Replace(object) => (
                    Action::Update,
                    api.replace(&object, options).await.map(Some),
                ),
                Request::Delete(options) => {
                    (Action::Delete, api.delete(&id, options).await.map(|_| None))
                }
            };
            drop(permit);
            let outcome = outcome.map(|written| written.map(Manifest::without_managed_fields));
            locked(&state).record(&id, &outcome, is_first);
            if outcome.is_ok() {
                cluster.options.emit(Event::Wrote { object: id, action });
            }
            outcome
        };
        let task = self
            .dropped
            .clone()
            .run_until_cancelled_owned(sending.in_current_span());
        let outcome = self.in_flight.spawn(task).await.map_err(unfinished)?;
        outcome.unwrap_or(Ok(None))
    }
}

impl State {
    fn record(&mut self, id: &ObjectId, outcome: &Result<Option<Manifest>>, is_first: bool) {
        match outcome {
            Ok(written) => drop(self.changed.insert(id.clone(), written.clone())),
            Err(error) if is_unreachable(error) => return,
            Err(_) if is_first => drop(self.entries.remove(id)),
            Err(_) => {}
        }
        if let Some(entry) = self.entries.get_mut(id) {
            entry.in_doubt = None;
        }
    }
}

/// Whether the server gave no definite answer, even after the client's retries.
pub(super) fn is_unreachable(error: &Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::Unavailable | ErrorKind::Timeout | ErrorKind::OutcomeUnknown
    )
}
