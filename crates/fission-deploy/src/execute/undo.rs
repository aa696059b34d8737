//! Undoes the writes of a failed apply. It runs the same stages with the earlier objects, so no call is lost.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;
use std::time::Duration;

use fission_project::{DesiredObject, marks};
use fission_types::{Error, ErrorKind, Kind, Manifest, ObjectId, Result};
use futures::future::join_all;
use tokio::time::timeout;

use super::Run;
use super::builds::await_packages;
use super::journal::{Entry, Request, is_unreachable};
use crate::Event;
use crate::diff::{Comparison, ControllerField};
use crate::fields::{
    SPEC, changed_meanwhile, is_built, is_scratch, is_terminating, loaded_by, references,
};
use crate::tasks::locked;

/// How long a cancelled apply waits for the replies to writes that it has sent.
const LAST_REPLIES: Duration = Duration::from_secs(2);

struct Undo<'a> {
    run: &'a Run<'a>,
    entries: BTreeMap<ObjectId, Entry>,
    failures: Mutex<BTreeMap<ObjectId, Error>>,
    /// Set when the cluster stops answering. That request has had its retries, so no further ones are sent.
    outage: Mutex<Option<Error>>,
}

impl Run<'_> {
    /// Undoes the journal's writes, and returns an error for each object that could not be restored.
    pub(super) async fn undo(&self, cause: &Error) -> Vec<Error> {
        match cause.kind() {
            ErrorKind::Cancelled => drop(timeout(LAST_REPLIES, self.journal.flush()).await),
            _ => self.journal.flush().await,
        }
        let undo = Undo {
            run: self,
            entries: self.journal.entries(),
            failures: Mutex::default(),
            outage: Mutex::default(),
        };
        if let Err(error) = undo.read_again().await {
            return self.journal.written(&error);
        }
        undo.restore_all().await;
        undo.remove_created(|kind| kind <= Kind::Function).await;
        self.await_scratch_gone().await;
        let failures = std::mem::take(&mut *locked(&undo.failures));
        failures.into_values().rev().collect()
    }
}

impl Undo<'_> {
    /// Finds out which writes were applied. An object that someone else has changed since is not restored.
    async fn read_again(&self) -> Result<()> {
        let journal = &self.run.journal;
        let mut found = self
            .run
            .cluster
            .read(&Vec::from_iter(self.entries.keys().cloned()))
            .await?;
        for (id, entry) in &self.entries {
            let current = found.remove(id).filter(|object| !is_terminating(object));
            let is_as = |expected: Option<&Manifest>| match (expected, &current) {
                (Some(expected), Some(current)) => entry.comparison.same(expected, current),
                (expected, current) => expected.is_none() && current.is_none(),
            };
            let has_landed = match &entry.in_doubt {
                Some(Request::Create(sent) | Request::Replace(sent)) => is_as(Some(sent)),
                Some(Request::Delete(_)) => is_as(None),
                None => false,
            };
            if !has_landed && !is_as(journal.current(id).as_ref()) && !is_as(entry.before.as_ref())
            {
                self.fail(
                    id,
                    changed_meanwhile(id.clone()).with_help("their change was left in place"),
                );
            }
            journal.observe(id.clone(), current.clone());
            // The write may still be in transit. Changing the resource version makes its precondition fail.
            if let Some(mut current) = current.filter(|_| entry.in_doubt.is_some() && !has_landed) {
                let version = current.resource_version().unwrap_or_default().to_owned();
                current.set_annotation(marks::FENCED_VERSION, version);
                self.attempt(id, async {
                    journal.update(&current, entry.comparison).await.map(drop)
                })
                .await;
            }
        }
        Ok(())
    }

    async fn restore_all(&self) {
        let run = self.run;
        if let Some(candidates) = run
            .candidates
            .get()
            .filter(|_| locked(&self.failures).is_empty())
        {
            // The old code must be restored even if this fails.
            let _ = run.divert(candidates).await;
        }
        for kind in Kind::all() {
            if *kind == Kind::HttpTrigger {
                // A new trigger may hold the route of one that is being restored.
                self.remove_created(|kind| kind > Kind::Function).await;
            }
            let ids: BTreeSet<_> = self
                .entries
                .keys()
                .chain(run.work.rollouts.keys())
                .collect();
            let restores = ids.into_iter().filter(|id| id.kind == *kind);
            join_all(restores.map(|id| self.attempt(id, self.restore(id)))).await;
        }
        let is_route = |(id, entry): &(&ObjectId, &Entry)| {
            id.kind == Kind::HttpTrigger && entry.before.is_some()
        };
        let routes = self
            .entries
            .iter()
            .filter(is_route)
            .map(|(id, _)| id.clone());
        let routes: BTreeSet<_> = routes
            .filter(|id| !locked(&self.failures).contains_key(id))
            .collect();
        if locked(&self.outage).is_none() {
            // Errors are ignored, since a route that was refused before the deploy is refused again.
            let _ = run.await_moved_routes(routes).await;
        }
    }

    async fn restore(&self, id: &ObjectId) -> Result<()> {
        let run = self.run;
        let entry = self.entries.get(id);
        // Even a function that was not written may have started a pod with the new package or environment.
        let untouched = run
            .snapshot
            .get(id)
            .filter(|function| self.loads_written(function));
        let Some(before) = entry.map_or(untouched, |entry| entry.before.as_ref()) else {
            return Ok(());
        };
        let comparison = entry.map_or(Comparison::of(before, run.behaviour.release), |entry| {
            entry.comparison
        });
        let current = run.journal.current(id);
        let is_as_before = current.as_ref().is_some_and(|current| {
            current.uid() == before.uid()
                && current.get(SPEC) == before.get(SPEC)
                && comparison.same(current, before)
        });
        if is_scratch(before)
            || (is_as_before && !(id.kind == Kind::Function && self.loads_written(before)))
        {
            return Ok(());
        }
        run.cluster
            .options
            .emit(Event::Undoing { object: id.clone() });
        let mut target = run.with_archives_stored(before.clone()).await?;
        let Some(current) = current.filter(|current| current.uid() == before.uid()) else {
            return self.create_again(target, comparison).await;
        };
        if comparison.controller_field == Some(ControllerField::CanaryWeights) {
            comparison.keep_controller_field(&mut target, &current);
        }
        match (id.kind, run.work.rollouts.get(id)) {
            (Kind::Environment, _) => {
                let restarts = run.work.pools.contains_key(id) && self.is_marked_replaced(id);
                run.rewrite_environment(&target, comparison, restarts).await
            }
            (Kind::Package, _) if run.work.code.contains_key(id) => {
                run.replace_contents(target, comparison).await.map(drop)
            }
            (Kind::Function, Some(rollout)) => {
                let target = run.stamped(target);
                let outcome = run.switch(&target, comparison, rollout).await;
                // Restore the earlier spec even if its pods do not start.
                if outcome
                    .as_ref()
                    .is_err_and(|error| error.kind() == ErrorKind::NotServing)
                {
                    run.journal.update(&target, comparison).await?;
                }
                outcome
            }
            _ => run.journal.update(&target, comparison).await.map(drop),
        }
    }

    /// Whether the apply has changed what the pods of `function` load.
    fn loads_written(&self, function: &Manifest) -> bool {
        let mut loaded = loaded_by(function).filter(|_| function.kind() == Kind::Function);
        loaded.any(|id| self.is_marked_replaced(&id))
    }

    fn is_marked_replaced(&self, id: &ObjectId) -> bool {
        let before = self.entries.get(id).and_then(|entry| entry.before.as_ref());
        before
            .zip(self.run.journal.current(id))
            .is_some_and(|(before, current)| {
                let mark = |object: &Manifest| {
                    object
                        .annotation(marks::REPLACED_VERSION)
                        .map(str::to_owned)
                };
                before.uid() != current.uid() || mark(before) != mark(&current)
            })
    }

    async fn create_again(&self, before: Manifest, comparison: Comparison) -> Result<()> {
        let (run, id) = (self.run, before.id());
        run.journal.delete(&id, comparison).await?;
        run.await_gone(&id).await?;
        let object = DesiredObject::new(before.clone()).manifest().clone();
        let created = run.journal.create(object, comparison).await?;
        match id.kind {
            Kind::Package if is_built(&before) => {
                await_packages(run.cluster, vec![created], is_built)
                    .await
                    .map(drop)
            }
            Kind::Function => run.await_start(&created).await,
            _ => Ok(()),
        }
    }

    async fn remove_created(&self, includes: impl Fn(Kind) -> bool) {
        for kind in Kind::all().iter().rev().filter(|kind| includes(**kind)) {
            let created = self
                .entries
                .iter()
                .filter(|(id, entry)| id.kind == *kind && entry.before.is_none());
            let created: Vec<_> = created
                .filter_map(|(id, _)| self.run.journal.current(id))
                .collect();
            let needed = self.needed_by_unrestored();
            let removals = created.iter().map(async |object| {
                let id = object.id();
                self.attempt(&id, self.remove(object, needed.get(&id)))
                    .await;
            });
            join_all(removals).await;
        }
    }

    /// Maps each object that an unrestored object refers to, to that referrer. Deleting them would cause an outage.
    fn needed_by_unrestored(&self) -> BTreeMap<ObjectId, ObjectId> {
        let mut needed = BTreeMap::new();
        for id in locked(&self.failures).keys() {
            let used = self
                .run
                .journal
                .current(id)
                .map(|object| references(&object));
            for used in used.into_iter().flatten() {
                // A detour's candidate has the name of its environment.
                if used.kind == Kind::Environment
                    && self
                        .run
                        .journal
                        .current(&used)
                        .as_ref()
                        .is_some_and(is_scratch)
                {
                    needed.insert(id.sibling(Kind::Function, &used.name), id.clone());
                }
                needed.insert(used, id.clone());
            }
        }
        needed
    }

    async fn remove(&self, created: &Manifest, user: Option<&ObjectId>) -> Result<()> {
        let (run, id) = (self.run, created.id());
        if let Some(user) = user.filter(|user| **user != id) {
            return Err(Error::new(
                ErrorKind::Conflict,
                format!("it was kept, because {user} still uses it"),
            ));
        }
        if is_scratch(created) {
            return run
                .delete_scratch(created, run.candidates.get().is_some())
                .await;
        }
        // Keep it if a function has begun to use it, unless a function referred to it before it existed.
        let was_missed = || {
            run.snapshot
                .of_kind(Kind::Function)
                .flat_map(loaded_by)
                .any(|loaded| loaded == id)
        };
        if !run.in_use(std::slice::from_ref(created)).await?.is_empty() && !was_missed() {
            return Ok(());
        }
        run.cluster
            .options
            .emit(Event::Undoing { object: id.clone() });
        let comparison = self.entries.get(&id).map(|entry| entry.comparison);
        let comparison = comparison.unwrap_or(Comparison::of(created, run.behaviour.release));
        run.journal.delete(&id, comparison).await?;
        run.await_gone(&id).await
    }

    /// Runs one object's part of the undo, unless an earlier part failed for it or the cluster is unreachable.
    async fn attempt(&self, id: &ObjectId, part: impl Future<Output = Result<()>>) {
        if locked(&self.failures).contains_key(id) {
            return;
        }
        let outage = locked(&self.outage).clone();
        let outcome = match outage {
            Some(outage) if self.entries.contains_key(id) => Err(outage),
            Some(_) => Ok(()),
            None => part.await,
        };
        if let Err(error) = outcome {
            if locked(&self.outage).is_none()
                && is_unreachable(&error)
                && self.run.cluster.get(id).await.is_err()
            {
                locked(&self.outage).get_or_insert(error.clone());
            }
            self.fail(id, error);
        }
    }

    fn fail(&self, id: &ObjectId, error: Error) {
        locked(&self.failures).insert(id.clone(), error.with_object(id.clone()));
    }
}
