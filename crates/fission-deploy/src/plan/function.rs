//! Which functions must be written for their pods to load what the plan changes.

use fission_project::marks;
use fission_types::{ExecutorType, Kind, Manifest, ObjectId};

use super::{Planner, Step};
use crate::Action;
use crate::compare::STAMP;
use crate::history::{self, Revision};
use crate::objects::{
    environment_of, executor_of, is_trial, loaded_by, package_name, package_of, version_number,
};

impl Planner<'_> {
    pub(super) fn plan_functions(&mut self) {
        let functions = self
            .snapshot
            .of_kind(Kind::Function)
            .filter(|function| !is_trial(function) && !self.goal.removed.contains(&function.id()));
        let steps: Vec<_> = functions
            .filter_map(|live| self.plan_function(live))
            .collect();
        self.steps
            .extend(steps.into_iter().map(|step| (step.id().clone(), step)));
    }

    /// A function that the project does not declare gets a step only if its pods are stale.
    fn plan_function(&self, live: &Manifest) -> Option<Step> {
        let declared = self.steps.get(&live.id());
        let function = declared.map_or(live, |step| &step.target);
        let stale_because =
            loaded_by(function).find(|loaded| self.outdates(loaded, live, declared.is_some()));
        let mut step = match declared {
            Some(step) => step.clone(),
            None if self.cluster.options.held.contains(&live.id()) => return None,
            None => stale_because
                .as_ref()
                .map(|_| Step::new(Action::Unchanged, live.clone(), self.release))?,
        };
        if let Some(loaded) = stale_because {
            step.reloads = true;
            if step.change.action == Action::Unchanged {
                step.update_because(format!("its pods are replaced, to load {loaded}"));
            }
        }
        if package_name(&step.target) != package_name(live) {
            step.reloads = true;
            self.record_history(&mut step.target, live);
        }
        if self.needs_new_deployment(&step, live) {
            step.change.replaces = true;
            step.update_because(
                "Fission skips an update of a Deployment whose environment or labels change",
            );
            step.change
                .risks
                .push("calls fail until the new function's pods are ready".into());
        }
        Some(step)
    }

    /// Whether pods of `function` that loaded the object are, or will be, out of date.
    fn outdates(&self, loaded: &ObjectId, function: &Manifest, is_declared: bool) -> bool {
        let Some(step) = self.steps.get(loaded) else {
            return false;
        };
        let watches_stamp = is_declared || loaded.kind == Kind::Package;
        step.reloads
            || (watches_stamp
                && self
                    .snapshot
                    .get(loaded)
                    .is_some_and(|loaded| was_left_stale(function, loaded)))
    }

    /// Only a function whose packages the SDK names has a history.
    fn record_history(&self, target: &mut Manifest, live: &Manifest) {
        let package = package_of(target).and_then(|id| self.future(&id));
        let is_revision =
            package.is_some_and(|package| package.label(marks::REVISION_OF).is_some());
        let is_recorded = target.annotation(marks::HISTORY) != live.annotation(marks::HISTORY);
        let environment = environment_of(live).and_then(|id| self.snapshot.get(&id));
        if let Some(previous) =
            Revision::current(live, environment).filter(|_| is_revision && !is_recorded)
        {
            history::record(target, previous, self.cluster.options.kept_revisions);
        }
    }

    /// A Deployment's selector holds these, and cannot change.
    fn needs_new_deployment(&self, step: &Step, live: &Manifest) -> bool {
        let executor = executor_of(live);
        if executor == ExecutorType::Poolmgr || executor != executor_of(&step.target) {
            return false;
        }
        let environment = environment_of(&step.target)
            .and_then(|id| self.steps.get(&id))
            .filter(|_| executor == ExecutorType::Newdeploy);
        let is_new_environment = environment.is_some_and(|environment| {
            environment.change.action == Action::Create
                || environment.change.replaces
                || environment.changes_field(&["metadata.labels"])
        });
        is_new_environment || step.changes_field(&["metadata.labels", "spec.environment.name"])
    }
}

/// An apply that was killed after changing a package leaves functions stamped before that change.
fn was_left_stale(function: &Manifest, loaded: &Manifest) -> bool {
    let replaced = version_number(loaded.annotation(marks::REPLACED_VERSION));
    // A mark that is not in this object's past was restored from another cluster's backup.
    let replaced =
        replaced.filter(|replaced| Some(*replaced) < version_number(loaded.resource_version()));
    replaced.is_some() && version_number(function.text(STAMP)) <= replaced
}
