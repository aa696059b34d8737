//! Works out, by reading alone, what it takes to bring a cluster to a project's state.

mod checks;
mod function;
mod object;
mod package;
mod removal;
mod revisions;
mod snapshot;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use fission_package::Contents;
use fission_project::{Owner, Project};
use fission_types::{Diagnostic, Error, ExecutorType, Kind, Manifest, ObjectId, Release, Result};
use futures::future::BoxFuture;
use serde::ser::SerializeStruct;

use crate::change::write_changes;
use crate::cluster::Cluster;
use crate::compare::Comparison;
use crate::overlap::Reliance;
use crate::{Action, Change};
use snapshot::Snapshot;

pub(crate) use package::{built_with, digest_mark, has_another_builder, vouched_digest};

/// What an apply would do. `Display` gives it as text, and it serialises as `changes` and `diagnostics`.
///
/// It holds the objects as they were read, so applying it overwrites nothing that changed since.
#[derive(Clone)]
pub struct Plan {
    pub(crate) owner: Owner,
    pub(crate) release: Release,
    /// In dependency order.
    pub(crate) steps: BTreeMap<ObjectId, Step>,
    /// Everything that was read.
    pub(crate) live: BTreeMap<ObjectId, Manifest>,
    pub(crate) diagnostics: Vec<Diagnostic>,
}

impl Plan {
    /// What happens to each object, in dependency order, the unchanged ones included.
    pub fn changes(&self) -> impl Iterator<Item = &Change> + Clone {
        self.steps.values().map(|step| &step.change)
    }

    /// Whether applying it would write anything.
    pub fn has_changes(&self) -> bool {
        self.changes()
            .any(|change| change.action != Action::Unchanged)
    }

    /// The warnings and notes of the checks.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.diagnostics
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
            .field("changes", &Vec::from_iter(self.changes()))
            .finish_non_exhaustive()
    }
}

impl serde::Serialize for Plan {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut plan = serializer.serialize_struct("Plan", 2)?;
        plan.serialize_field("changes", &Vec::from_iter(self.changes()))?;
        plan.serialize_field("diagnostics", &self.diagnostics)?;
        plan.end()
    }
}

/// One object's part of a plan.
#[derive(Clone)]
pub(crate) struct Step {
    pub(crate) change: Change,
    /// The object as it is to be written. For a deletion, as it was read.
    pub(crate) target: Manifest,
    pub(crate) comparison: Comparison,
    /// Code that is still to be packed, by the field that it goes into.
    pub(crate) code: Vec<(&'static str, Contents)>,
    /// Whether a package's source must be built.
    pub(crate) builds: bool,
    /// Whether running pods become stale: those that loaded this package or environment, or this
    /// function's own.
    pub(crate) reloads: bool,
    /// Whether a deletion only clears away the SDK's own leftovers, so that it may fail.
    pub(crate) tidies: bool,
    /// False for a deletion, and for a function that is only restamped.
    pub(crate) is_declared: bool,
}

impl Step {
    fn new(action: Action, target: Manifest, release: Release) -> Self {
        Self {
            change: Change::new(action, target.id()),
            comparison: Comparison::of(&target, release),
            target,
            code: Vec::new(),
            builds: false,
            reloads: false,
            tidies: false,
            is_declared: false,
        }
    }

    pub(crate) fn id(&self) -> &ObjectId {
        &self.change.object
    }

    /// Whether it creates or updates its object.
    pub(crate) fn writes(&self) -> bool {
        matches!(self.change.action, Action::Create | Action::Update)
    }

    /// Whether it gives a function new pods.
    pub(crate) fn rolls_out(&self) -> bool {
        const LOADED: [&str; 5] = [
            "spec.package",
            "spec.secrets",
            "spec.configmaps",
            "spec.env",
            "spec.InvokeStrategy.ExecutionStrategy.ExecutorType",
        ];
        let is_container = self.target.executor() == ExecutorType::Container;
        self.change.action == Action::Create
            || self.change.replaces
            || self.reloads
            || self.changes_field(&LOADED)
            || (is_container && self.changes_field(&["spec.podspec"]))
    }

    /// Makes it an update, if it was not one, and says why.
    fn update_because(&mut self, reason: impl Into<String>) {
        if self.change.action == Action::Unchanged {
            self.change.action = Action::Update;
        }
        self.change.reasons.push(reason.into());
    }

    pub(crate) fn changes_field(&self, prefixes: &[&str]) -> bool {
        self.change.fields.iter().any(|change| {
            prefixes
                .iter()
                .any(|prefix| change.field.starts_with(prefix))
        })
    }
}

/// What is to be planned.
pub(crate) struct Goal {
    pub(crate) project: Project,
    pub(crate) prune: bool,
    /// Objects that the caller names for deletion, whoever owns them.
    pub(crate) removed: BTreeSet<ObjectId>,
}

impl Goal {
    pub(crate) fn new(project: Project, prune: bool) -> Self {
        Self {
            project,
            prune,
            removed: BTreeSet::new(),
        }
    }
}

struct Planner<'a> {
    cluster: &'a Cluster,
    goal: Goal,
    release: Release,
    snapshot: Snapshot,
    steps: BTreeMap<ObjectId, Step>,
    diagnostics: Vec<Diagnostic>,
}

/// Boxed, because a caller's compiler would hit its recursion limit proving that the bare future is `Send`.
pub(crate) fn plan(cluster: &Cluster, goal: Goal) -> BoxFuture<'_, Result<Plan>> {
    Box::pin(make_plan(cluster, goal))
}

#[tracing::instrument(name = "plan", skip_all, fields(objects = goal.project.objects().len()))]
async fn make_plan(cluster: &Cluster, mut goal: Goal) -> Result<Plan> {
    goal.project = goal.project.with_default_namespace(cluster.namespace());
    checks::refuse_unreadable(cluster, &goal.project).await?;
    let release = cluster.release().await?;
    let snapshot = Snapshot::read(cluster, &goal, release).await?;
    let mut planner = Planner {
        cluster,
        goal,
        release,
        snapshot,
        steps: BTreeMap::new(),
        diagnostics: Vec::new(),
    };
    planner.plan_objects()?;
    planner.plan_packages().await?;
    planner.plan_functions()?;
    planner.plan_histories().await;
    planner.plan_removals();
    planner.check().await?;
    let mut plan = Plan {
        owner: planner.goal.project.owner().clone(),
        release,
        steps: planner.steps,
        live: planner.snapshot.into_objects(),
        diagnostics: Error::refuse_errors(planner.diagnostics)?,
    };
    Reliance::mark(&mut plan);
    Ok(plan)
}

impl Planner<'_> {
    fn ids_of(&self, kind: Kind) -> Vec<ObjectId> {
        self.steps
            .keys()
            .filter(|id| id.kind == kind)
            .cloned()
            .collect()
    }

    /// The object as it will be once the plan is applied.
    fn future(&self, id: &ObjectId) -> Option<&Manifest> {
        match self.steps.get(id) {
            Some(step) => (step.change.action != Action::Delete).then_some(&step.target),
            None => self.snapshot.get(id),
        }
    }
}
