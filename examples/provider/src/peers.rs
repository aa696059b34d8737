//! What the other resources of this run are planned to become.
//!
//! Terraform asks about one resource at a time, dependencies first, and uses one process for a whole
//! plan. Remembering the answers lets a function be checked against a package that does not exist yet.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use fission_sdk::project::DesiredObject;
use fission_sdk::types::{Kind, ObjectId};
use tokio::sync::watch;

/// If no call is running for this long, Terraform has nothing more to start. Between two calls it may save the state,
/// which takes seconds on a remote backend or a busy disk.
const QUIET: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub(crate) struct Peer {
    pub(crate) desired: DesiredObject,
    pub(crate) references: Vec<ObjectId>,
    pub(crate) changes: bool,
    pub(crate) changes_language: bool,
    /// Whether every attribute that the checks depend on is known.
    pub(crate) is_complete: bool,
    pub(crate) is_checked: bool,
    /// Whether its plan is still under way, so that only its name can be relied on.
    pub(crate) is_provisional: bool,
}

#[derive(Default)]
pub(crate) struct Peers(watch::Sender<Run>);

#[derive(Default)]
struct Run {
    planned: BTreeMap<ObjectId, Peer>,
    written: BTreeSet<ObjectId>,
    /// In a plan, what is going to be deleted or replaced.
    doomed: BTreeSet<ObjectId>,
    deleted: BTreeSet<ObjectId>,
    last_change: BTreeMap<Kind, Instant>,
    /// The calls under way that are not waiting for another.
    working: isize,
}

/// Counts towards [`Run::working`] until it is dropped.
pub(crate) struct Activity<'a>(&'a Peers, isize);

impl Drop for Activity<'_> {
    fn drop(&mut self) {
        self.0.0.send_modify(|run| run.working -= self.1);
    }
}

impl Peers {
    /// Every call holds one of these.
    pub(crate) fn working(&self) -> Activity<'_> {
        self.count(1)
    }

    fn count(&self, calls: isize) -> Activity<'_> {
        self.0.send_modify(|run| run.working += calls);
        Activity(self, calls)
    }

    pub(crate) fn get(&self, id: &ObjectId) -> Option<Peer> {
        self.0.borrow().planned.get(id).cloned()
    }

    pub(crate) fn announce(&self, peer: Peer) {
        self.0
            .send_modify(|run| drop(run.planned.insert(peer.desired.id(), peer)));
    }

    /// Once a write has been tried, the object is read from the cluster and no longer from its plan.
    pub(crate) fn note_written(&self, id: &ObjectId) {
        self.0.send_modify(|run| {
            run.planned.remove(id);
            run.written.insert(id.clone());
        });
    }

    pub(crate) fn note_doomed(&self, id: &ObjectId) {
        self.0.send_modify(|run| _ = run.doomed.insert(id.clone()));
    }

    pub(crate) fn note_deleted(&self, id: &ObjectId) {
        self.0.send_modify(|run| _ = run.deleted.insert(id.clone()));
        self.note_change(id.kind);
    }

    pub(crate) fn note_change(&self, kind: Kind) {
        self.0
            .send_modify(|run| _ = run.last_change.insert(kind, Instant::now()));
    }

    /// Waits until `id` is planned, if it is going to be. A configuration that spells out a name,
    /// where it could refer to the resource, leaves Terraform free to take the two in any order.
    pub(crate) async fn await_plan(&self, id: &ObjectId) {
        self.wait(|run| {
            run.planned.get(id).is_some_and(|peer| !peer.is_provisional) || run.written.contains(id)
        })
        .await;
    }

    /// Waits until a change that is planned for `id` has been tried.
    pub(crate) async fn await_write(&self, id: &ObjectId) {
        self.wait(|run| run.planned.get(id).is_none_or(|peer| !peer.changes))
            .await;
    }

    /// Waits until `id` has been deleted, if it is going to be.
    pub(crate) async fn await_deletion(&self, id: &ObjectId) {
        self.wait(|run| run.deleted.contains(id)).await;
    }

    /// The `users` that will still depend on `id` after this plan. Empty if the plan creates `id` again.
    pub(crate) async fn staying(&self, id: &ObjectId, users: &[ObjectId]) -> Vec<ObjectId> {
        let stays = |run: &Run, user: &ObjectId| {
            let keeps_it = |peer: &Peer| peer.references.contains(id);
            !run.planned.contains_key(id)
                && run
                    .planned
                    .get(user)
                    .map_or(!run.doomed.contains(user), keeps_it)
        };
        self.wait(|run| !users.iter().any(|user| stays(run, user)))
            .await;
        let run = self.0.borrow();
        users
            .iter()
            .filter(|user| stays(&run, user))
            .cloned()
            .collect()
    }

    /// Waits until this run changes an object of `kind` after `since`. Returns false if the run goes quiet first.
    pub(crate) async fn await_change(&self, kind: Kind, since: Instant) -> bool {
        self.wait(|run| run.last_change.get(&kind).is_some_and(|last| *last > since))
            .await
    }

    async fn wait(&self, is_met: impl Fn(&Run) -> bool) -> bool {
        let _waiting = self.count(-1);
        let mut run = self.0.subscribe();
        loop {
            let is_idle = match &*run.borrow_and_update() {
                run if is_met(run) => return true,
                run => run.working <= 0,
            };
            if tokio::time::timeout(QUIET, run.changed()).await.is_err() && is_idle {
                return false;
            }
        }
    }
}
