//! Deletes what the plan removes, and then the SDK's own leftovers.

use std::collections::BTreeSet;

use fission_client::WriteOptions;
use fission_project::DesiredObject;
use fission_types::{Diagnostic, Error, Kind, Manifest, ObjectId, Result};

use super::{Apply, locked};
use crate::Action;
use crate::compare::Comparison;
use crate::objects::{is_terminating, loaded_by};

impl Apply<'_> {
    pub(super) async fn remove(&self, includes: impl Fn(Kind) -> bool) -> Result<()> {
        let doomed = self.planned_deletions(false);
        for kind in Kind::all()
            .iter()
            .rev()
            .copied()
            .filter(|kind| includes(*kind))
        {
            self.delete_all(doomed.iter().filter(|id| id.kind == kind).collect())
                .await?;
        }
        Ok(())
    }

    /// The new code is serving by now, so a failure here is no reason to take it back.
    pub(super) async fn tidy(&self) {
        let mut leftovers = self.planned_deletions(true);
        leftovers.extend(locked(&self.trials).values().cloned());
        for kind in Kind::all().iter().rev() {
            let of_kind: Vec<_> = leftovers.iter().filter(|id| id.kind == *kind).collect();
            if let Err(error) = self.delete_all(of_kind.clone()).await {
                of_kind
                    .into_iter()
                    .filter(|id| self.journal.current(id).is_some())
                    .for_each(|id| self.warn_remains(id, &error));
            }
        }
    }

    fn planned_deletions(&self, tidies: bool) -> Vec<ObjectId> {
        let steps = self
            .plan
            .steps
            .values()
            .filter(|step| step.change.action == Action::Delete && step.tidies == tidies);
        steps.map(|step| step.id().clone()).collect()
    }

    /// All of `ids` are of one kind.
    async fn delete_all(&self, ids: Vec<&ObjectId>) -> Result<()> {
        let mut doomed: Vec<_> = ids
            .into_iter()
            .filter_map(|id| self.journal.current(id))
            .collect();
        // Another apply may have switched to one of these since the plan, or may do so right now.
        let used = self.in_use(&doomed).await?;
        doomed.retain(|object| !used.contains(&object.id()));
        self.concurrently(doomed.iter().map(|object| self.delete(object)).collect())
            .await?;
        let used_since = self.in_use(&doomed).await?;
        for object in doomed
            .into_iter()
            .filter(|object| used_since.contains(&object.id()))
        {
            self.cluster
                .api()
                .create(
                    DesiredObject::new(object).manifest(),
                    WriteOptions::default(),
                )
                .await?;
        }
        used.union(&used_since).for_each(|id| self.report_kept(id));
        Ok(())
    }

    async fn delete(&self, object: &Manifest) -> Result<()> {
        let id = object.id();
        self.journal
            .delete(&id, Comparison::of(object, self.plan.release))
            .await?;
        // A deletion that has begun cannot be undone, so its slowness is only reported.
        if object.get("/metadata/finalizers/0").is_some()
            && let Err(error) = self.journal.await_gone(&id).await
        {
            self.warn_remains(&id, &error);
        }
        Ok(())
    }

    /// Those of `objects` that a function loads.
    async fn in_use(&self, objects: &[Manifest]) -> Result<BTreeSet<ObjectId>> {
        let loadable: BTreeSet<_> = objects
            .iter()
            .filter(|object| matches!(object.kind(), Kind::Package | Kind::Environment))
            .map(Manifest::id)
            .collect();
        let mut used = BTreeSet::new();
        for namespace in loadable
            .iter()
            .map(|id| id.namespace.as_str())
            .collect::<BTreeSet<_>>()
        {
            let functions = self.cluster.list(Kind::Function, namespace, None).await?;
            used.extend(
                functions
                    .iter()
                    .filter(|function| !is_terminating(function))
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
        self.warn(
            Diagnostic::warning(
                "kept-in-use",
                "it is not deleted, because a function has begun to use it",
            )
            .with_object(id.clone()),
        );
    }

    fn warn_remains(&self, id: &ObjectId, error: &Error) {
        let remains = Diagnostic::warning(
            "leftover-remains",
            format!("it is not gone yet: {}", error.message()),
        );
        self.warn(
            remains
                .with_object(id.clone())
                .with_help("the next deploy removes it"),
        );
    }
}
