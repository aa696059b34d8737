//! Computes the writes that bring a cluster to a project's state. No I/O: a [`Goal`] and a [`Snapshot`]
//! go in, and [`Work`] comes out.

mod cutover;
mod describe;
mod effects;
mod functions;
mod inputs;
mod objects;
mod packages;
mod record;
mod refusals;
mod removal;
mod reserves;
mod revisions;
mod routes;
mod steps;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use fission_project::{Canary, Owner, Project};
use fission_types::{Diagnostic, Kind, Manifest, ObjectId, Result};

pub(crate) use self::describe::changes;
pub(crate) use self::effects::{changes_container, changes_runtime, needs_replacing};
pub(crate) use self::objects::triggers_under;
pub(crate) use self::packages::{built_with, has_another_builder};
pub(crate) use self::refusals::pruned_blindly;
pub(crate) use self::routes::sample_paths;
pub(crate) use self::steps::{
    Cutover, Detour, Effect, NewCode, Proof, Reason, Rebuild, Removal, Risk, Rollout, Step, Write,
};
use crate::DeployOptions;
use crate::snapshot::{Running, Snapshot};

/// The desired state to plan for.
#[derive(Clone)]
pub(crate) struct Goal {
    pub(crate) project: Project,
    pub(crate) prune: bool,
    /// Objects that the caller names for deletion, whoever owns them.
    pub(crate) removed: BTreeSet<ObjectId>,
    /// Functions that get new pods even if nothing changes.
    pub(crate) restarted: BTreeSet<ObjectId>,
    /// The owners whose locks the deploy takes. If empty, `Plan::make` chooses the owner.
    pub(crate) turns: Vec<Owner>,
    /// For a project's rollback, the deploy that it returns to.
    pub(crate) restores: Option<u32>,
    /// The live objects that the project was derived from, as read. A change to one makes the plan outdated.
    pub(crate) basis: Vec<(ObjectId, Option<Manifest>)>,
}

impl Goal {
    pub(crate) fn new(project: Project, prune: bool) -> Self {
        Self {
            prune: prune || project.terms().is_whole,
            project,
            removed: BTreeSet::new(),
            restarted: BTreeSet::new(),
            turns: Vec::new(),
            restores: None,
            basis: Vec::new(),
        }
    }
}

/// What an apply must do.
#[derive(Clone, Default)]
pub(crate) struct Work {
    /// What is written for each object, in dependency order.
    pub(crate) steps: BTreeMap<ObjectId, Step>,
    /// The environments whose pods must be replaced.
    pub(crate) pools: BTreeMap<ObjectId, Effect>,
    /// The temporary size of each pool that is enlarged during the switch.
    pub(crate) reserves: BTreeMap<ObjectId, i64>,
    /// The state that an environment must have before its packages can be built.
    pub(crate) before_builds: BTreeMap<ObjectId, Manifest>,
    /// The packages whose contents change.
    pub(crate) code: BTreeMap<ObjectId, NewCode>,
    /// The functions that get new pods.
    pub(crate) rollouts: BTreeMap<ObjectId, Rollout>,
    /// A gradual release, and the triggers whose calls it splits.
    pub(crate) canary: Option<(Canary, BTreeSet<ObjectId>)>,
    /// The package that records this deploy of a project, once it has succeeded.
    pub(crate) record: Option<(Step, NewCode)>,
    /// New triggers that must be created after some others, each with the number of those others.
    pub(crate) route_order: BTreeMap<ObjectId, usize>,
    /// Triggers whose path may be taken in a namespace that cannot be listed, each with a path to probe.
    pub(crate) unseen_routes: Vec<(Manifest, String)>,
    /// The namespaces that Fission's pruner does not search, so that it would delete their stored archives.
    pub(crate) pruned_blindly: BTreeSet<String>,
    pub(crate) diagnostics: Vec<Diagnostic>,
}

impl Work {
    pub(crate) fn has_changes(&self) -> bool {
        self.record.is_some() || self.steps.values().any(|step| step.write != Write::Nothing)
    }

    pub(crate) fn of_kind(&self, kind: Kind) -> impl Iterator<Item = (&ObjectId, &Step)> {
        let steps = self.steps.range(ObjectId::new(kind, "", "")..);
        steps.take_while(move |(id, _)| id.kind == kind)
    }

    /// The object as it will be once the work is done.
    pub(crate) fn future<'a>(
        &'a self,
        snapshot: &'a Snapshot,
        id: &ObjectId,
    ) -> Option<&'a Manifest> {
        match self.steps.get(id) {
            Some(step) => (!step.deletes()).then_some(&step.target),
            None => snapshot.get(id),
        }
    }
}

/// Plans in two passes, so that the pods need not be read for a project with no changes.
pub(crate) struct Planner<'a> {
    goal: &'a Goal,
    snapshot: &'a Snapshot,
    options: &'a DeployOptions,
    work: Work,
}

impl<'a> Planner<'a> {
    /// The first pass: which objects change, and which functions therefore get new pods.
    pub(crate) fn compare(
        goal: &'a Goal,
        snapshot: &'a Snapshot,
        options: &'a DeployOptions,
    ) -> Result<Self> {
        let mut planner = Self {
            goal,
            snapshot,
            options,
            work: Work::default(),
        };
        planner.plan_objects()?;
        planner.plan_inputs();
        planner.plan_packages()?;
        planner.plan_functions();
        planner.plan_histories();
        let kept_records = planner.plan_record()?;
        planner.plan_removals(&kept_records)?;
        planner.refuse_shared_environments()?;
        Ok(planner)
    }

    pub(crate) fn has_changes(&self) -> bool {
        self.work.has_changes()
    }

    /// The second pass: how each of those functions is proved, and how its calls are kept safe.
    pub(crate) fn schedule(mut self, running: &Running) -> Result<Work> {
        self.work.pruned_blindly = running.pruned_blindly.clone();
        self.plan_cutovers(running)?;
        self.plan_reserves();
        self.plan_routes(running);
        self.refuse_losses(running)?;
        Ok(self.work)
    }

    fn future(&self, id: &ObjectId) -> Option<&Manifest> {
        self.work.future(self.snapshot, id)
    }

    /// Whether a finding with this code stops the deploy.
    fn heeds(&self, code: &str) -> bool {
        let checker = self.options.checker(self.snapshot.behaviour.release);
        self.options.check && !checker.allows(code)
    }

    fn refuse(&mut self, error: Diagnostic) {
        if self.heeds(&error.code) {
            self.work.diagnostics.push(error);
        }
    }

    fn is_adopted(&self, id: &ObjectId) -> bool {
        self.options.adopted.contains(&(id.kind, id.name.clone()))
    }
}
