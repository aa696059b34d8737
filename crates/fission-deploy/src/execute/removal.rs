//! Deletes what the plan removes, and then the SDK's own leftovers.

use std::collections::BTreeSet;
use std::time::Duration;

use fission_client::{DeleteOptions, ResourceApiExt, WriteOptions};
use fission_project::DesiredObject;
use fission_types::{Diagnostic, Error, Kind, Manifest, ObjectId, Result};

use super::Run;
use crate::codes;
use crate::diff::Comparison;
use crate::fields::{FINALIZERS, is_scratch, is_terminating, loaded_by};
use crate::plan::{Removal, Write};
use crate::tasks::{Pace, locked};

/// How long an apply waits for its deleted scratch functions to disappear.
const SCRATCH_WAIT: Duration = Duration::from_secs(3);

impl Run<'_> {
    pub(super) async fn remove(&self, includes: impl Fn(Kind) -> bool) -> Result<()> {
        for kind in Kind::all().iter().rev().filter(|kind| includes(**kind)) {
            self.delete_all(self.planned(*kind, Removal::Asked)).await?;
        }
        Ok(())
    }

    /// Deletes scratch objects and leftovers. The new code is already serving, so a failure is only a warning.
    pub(super) async fn tidy(&self) {
        let scratch: Vec<_> = self
            .journal
            .entries()
            .into_iter()
            .filter(|(_, entry)| entry.before.is_none())
            .collect();
        for kind in Kind::all().iter().rev() {
            let own = scratch.iter().filter(|(id, _)| id.kind == *kind);
            let own = own
                .filter_map(|(id, _)| self.journal.current(id))
                .filter(is_scratch);
            let leftovers = [self.planned(*kind, Removal::Leftover), own.collect()].concat();
            if let Err(error) = self.delete_all(leftovers.clone()).await {
                let ids = leftovers.iter().map(Manifest::id);
                ids.filter(|id| self.journal.current(id).is_some())
                    .for_each(|id| self.warn_remains(id, &error));
            }
        }
        self.await_scratch_gone().await;
    }

    fn planned(&self, kind: Kind, cause: Removal) -> Vec<Manifest> {
        let steps = self.work.of_kind(kind);
        let doomed = steps.filter(|(_, step)| step.write == Write::Delete(cause));
        doomed
            .filter_map(|(id, _)| self.journal.current(id))
            .collect()
    }

    /// All of `doomed` are of one kind.
    async fn delete_all(&self, mut doomed: Vec<Manifest>) -> Result<()> {
        // Another owner's function may have begun to use one of these since the plan, or may do so during the deletion.
        let used = self.in_use(&doomed).await?;
        doomed.retain(|object| !used.contains(&object.id()));
        self.concurrently(doomed.iter().map(|object| self.delete(object)).collect())
            .await?;
        let used_since = self.in_use(&doomed).await?;
        for object in doomed
            .into_iter()
            .filter(|object| used_since.contains(&object.id()))
        {
            let (api, again) = (self.cluster.api(), DesiredObject::new(object));
            api.create(again.manifest(), WriteOptions::default())
                .await?;
        }
        used.union(&used_since).for_each(|id| self.report_kept(id));
        Ok(())
    }

    async fn delete(&self, object: &Manifest) -> Result<()> {
        if is_scratch(object) {
            return self.delete_scratch(object, true).await;
        }
        let (id, comparison) = (object.id(), Comparison::of(object, self.behaviour.release));
        self.journal.delete(&id, comparison).await?;
        // A deletion that has begun cannot be undone, so its slowness is only reported.
        if object.get(FINALIZERS).is_some()
            && let Err(error) = self.await_gone(&id).await
        {
            self.warn_remains(id, &error);
        }
        Ok(())
    }

    /// The executor does not delete a function while it waits for that function's pod, which takes
    /// minutes for a failed candidate. A foreground deletion removes the Deployment first.
    pub(super) async fn delete_scratch(&self, object: &Manifest, has_started: bool) -> Result<()> {
        let options = DeleteOptions::default()
            .with_foreground(object.kind() == Kind::Function && !has_started);
        let comparison = Comparison::of(object, self.behaviour.release);
        self.journal
            .delete_with(&object.id(), comparison, options)
            .await
    }

    /// Waits briefly for deleted candidates to disappear, so that a list right after the deploy does not show them.
    pub(super) async fn await_scratch_gone(&self) {
        let entries = self.journal.entries().into_iter();
        let gone = entries.filter(|(id, entry)| {
            let is_scratch = entry.before.as_ref().is_none_or(is_scratch);
            id.kind == Kind::Function && is_scratch && self.journal.current(id).is_none()
        });
        let ids = Vec::from_iter(gone.map(|(id, _)| id));
        let pace = Pace::new(SCRATCH_WAIT);
        let wait = async {
            while let Ok(found) = self.cluster.read(&ids).await
                && found.values().any(is_terminating)
                && pace.pause().await
            {}
        };
        let _ = tokio::time::timeout(SCRATCH_WAIT, wait).await;
    }

    /// Waits while the name is held by an object that is being deleted.
    pub(super) async fn await_gone(&self, id: &ObjectId) -> Result<()> {
        let timeout = self.cluster.options.controller_timeout;
        self.cluster.api().wait_until_gone(id, timeout).await
    }

    /// The packages and environments among `objects` that a function on the cluster uses.
    pub(super) async fn in_use(&self, objects: &[Manifest]) -> Result<BTreeSet<ObjectId>> {
        let loadable: BTreeSet<_> = objects
            .iter()
            .filter(|object| {
                matches!(object.kind(), Kind::Package | Kind::Environment) && !is_scratch(object)
            })
            .map(Manifest::id)
            .collect();
        let mut used = BTreeSet::new();
        for namespace in BTreeSet::from_iter(loadable.iter().map(|id| &id.namespace)) {
            let functions = self.cluster.list(Kind::Function, namespace, None).await?;
            let present = functions
                .iter()
                .filter(|function| !is_terminating(function));
            used.extend(
                present
                    .flat_map(loaded_by)
                    .filter(|id| loadable.contains(id)),
            );
        }
        Ok(used)
    }

    fn report_kept(&self, id: &ObjectId) {
        locked(&self.report)
            .changes
            .retain(|change| change.object != *id);
        let message = "it is not deleted, because a function has begun to use it";
        self.warn(Diagnostic::warning(codes::KEPT_IN_USE, message).with_object(id.clone()));
    }

    fn warn_remains(&self, id: ObjectId, error: &Error) {
        let message = format!("it is not gone yet: {}", error.message());
        let remains = Diagnostic::warning(codes::LEFTOVER_REMAINS, message).with_object(id);
        self.warn(remains.with_help("the next deploy removes it"));
    }
}
