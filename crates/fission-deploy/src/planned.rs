//! A plan, and the steps that make one: read, compute, check.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use fission_client::Target;
use fission_project::{Owner, choose_grace_periods};
use fission_types::{Diagnostic, Kind, Manifest, ObjectId, Result};
use serde::ser::SerializeStruct;

use crate::change::write_changes;
use crate::cluster::Cluster;
use crate::diff::Comparison;
use crate::plan::{Goal, Planner, Work, changes};
use crate::snapshot::{Running, Snapshot};
use crate::{Change, checks};

/// What an apply would do. `Display` gives it as text, and it serialises as `target`, `changes` and `diagnostics`.
///
/// It holds the objects as they were read, so applying it overwrites nothing that changed since.
#[derive(Clone)]
pub struct Plan {
    pub(crate) target: Target,
    pub(crate) owner: Owner,
    /// An object that changed between the making of the project and of the plan.
    pub(crate) outdated_basis: Option<ObjectId>,
    /// Whose turn it takes, in which namespaces.
    pub(crate) turns: Vec<(Owner, String)>,
    pub(crate) snapshot: Arc<Snapshot>,
    pub(crate) work: Work,
    pub(crate) changes: Vec<Change>,
}

impl Plan {
    /// What happens to each object, in dependency order, the unchanged ones included.
    pub fn changes(&self) -> impl Iterator<Item = &Change> + Clone {
        self.changes.iter()
    }

    /// The cluster that it was made for.
    pub fn target(&self) -> &Target {
        &self.target
    }

    /// Whether applying it would write anything.
    pub fn has_changes(&self) -> bool {
        self.work.has_changes()
    }

    /// The warnings and notes of the checks.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.work.diagnostics
    }

    /// The caller refuses it if its diagnostics hold an error.
    #[tracing::instrument(name = "plan", skip_all, fields(objects = goal.project.objects().len()))]
    pub(crate) async fn make(cluster: &Cluster, mut goal: Goal) -> Result<Self> {
        goal.project = goal.project.with_default_namespace(cluster.namespace());
        checks::refuse_unreadable(cluster, &goal.project).await?;
        let snapshot = Snapshot::read(cluster, &goal).await?;
        goal.project = choose_grace_periods(goal.project, snapshot.of_kind(Kind::Function));

        let planner = Planner::compare(&goal, &snapshot, &cluster.options)?;
        checks::refuse_unserved(cluster, &goal.project).await?;
        let running = match planner.has_changes() {
            true => Running::read(cluster, goal.project.namespaces()).await?,
            false => Running::default(),
        };
        let mut work = planner.schedule(&running)?;

        let mut found = checks::run(cluster, &goal.project, &snapshot, &work).await?;
        // The planner knows more of the cluster, so where both find a fault, its word stands.
        let fault = |found: &Diagnostic| (found.object.clone(), found.code.clone());
        let known = BTreeSet::from_iter(work.diagnostics.iter().map(fault));
        found.retain(|found| !known.contains(&fault(found)));
        work.diagnostics.extend(found);
        // An edit of a project's function takes that project's turn.
        let mut edited = goal
            .project
            .objects()
            .iter()
            .filter_map(|object| object.edited_from());
        let marked = edited
            .find(|read| read.kind() == Kind::Function)
            .map(Owner::of);
        let owner = goal.project.owner();
        let holder = marked.filter(|found| *found != Owner::Unmarked && *owner != Owner::Unmarked);
        let turn = |namespace: &str| {
            (
                holder.clone().unwrap_or(owner.clone()),
                namespace.to_owned(),
            )
        };
        let is_outdated = |(id, then): &&(ObjectId, Option<Manifest>)| {
            let now = snapshot.get(id);
            let comparison =
                (then.as_ref().or(now)).map(|it| Comparison::of(it, snapshot.behaviour.release));
            snapshot.has_read(id) && comparison.is_some_and(|it| !it.untouched(then.as_ref(), now))
        };
        Ok(Self {
            target: cluster.client.target(),
            outdated_basis: goal
                .basis
                .iter()
                .find(is_outdated)
                .map(|(id, _)| id.clone()),
            owner: owner.clone(),
            turns: goal.project.namespaces().into_iter().map(turn).collect(),
            changes: changes(&work, &snapshot),
            snapshot: Arc::new(snapshot),
            work,
        })
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_changes(formatter, self.changes())
    }
}

impl fmt::Debug for Plan {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Plan")
            .field("changes", &self.changes)
            .finish_non_exhaustive()
    }
}

impl serde::Serialize for Plan {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut plan = serializer.serialize_struct("Plan", 3)?;
        plan.serialize_field("target", &self.target)?;
        plan.serialize_field("changes", &self.changes)?;
        plan.serialize_field("diagnostics", self.diagnostics())?;
        plan.end()
    }
}
