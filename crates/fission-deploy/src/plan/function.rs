//! Which functions must be written for their pods to load what the plan changes.

use fission_project::marks;
use fission_types::{Diagnostic, Error, ErrorKind, ExecutorType, Kind, Manifest, ObjectId, Result};

use super::{Planner, Step};
use crate::Action;
use crate::compare::STAMP;
use crate::objects::{is_trial, loaded_by, package_name, version_number};

const CREATED: &str = "/metadata/creationTimestamp";

impl Planner<'_> {
    pub(super) fn plan_functions(&mut self) -> Result<()> {
        let functions = self
            .snapshot
            .of_kind(Kind::Function)
            .filter(|function| !is_trial(function) && !self.goal.removed.contains(&function.id()));
        let planned: Vec<_> = functions
            .filter_map(|live| {
                let step = self.plan_function(live)?;
                Some((self.why_not_in_place(&step, live), step))
            })
            .collect();
        for (obstacle, mut step) in planned {
            let id = step.id().clone();
            let is_ours = step.is_declared
                || self
                    .cluster
                    .options
                    .adopted
                    .contains(&(id.kind, id.name.clone()));
            let has_new_code = step
                .target
                .package_id()
                .and_then(|package| self.steps.get(&package))
                .is_some_and(|package| package.reloads);
            match obstacle {
                None => {}
                Some(why) if is_ours => {
                    step.change.replaces = true;
                    step.update_because(why);
                    step.change
                        .risks
                        .push("calls fail until the new function's pods are ready".into());
                }
                Some(why) if has_new_code => {
                    return Err(Error::new(
                        ErrorKind::NotOwned,
                        format!("it would keep running the package's old code: {why}"),
                    )
                    .with_help(format!(
                        "delete it and create it again, or adopt Function/{}",
                        id.name
                    ))
                    .with_object(id));
                }
                Some(why) => {
                    let stuck = Diagnostic::warning(
                        "not-verified",
                        format!("it takes up no change until it is created again: {why}"),
                    );
                    self.diagnostics.push(stuck.with_object(id));
                    continue;
                }
            }
            self.steps.insert(id, step);
        }
        Ok(())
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
        step.reloads |= package_name(&step.target) != package_name(live);
        step.reloads |=
            live.executor() == ExecutorType::Newdeploy && step.changes_field(&["spec.resources"]);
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

    /// Updates that Fission accepts and then does not carry out.
    fn why_not_in_place(&self, step: &Step, live: &Manifest) -> Option<&'static str> {
        let executor = live.executor();
        let environment = step.target.environment_id();
        let current = environment.as_ref().and_then(|id| self.snapshot.get(id));
        let renewed = environment.and_then(|id| self.steps.get(&id));
        let is_renewed = renewed.is_some_and(|environment| {
            environment.change.action == Action::Create || environment.change.replaces
        });
        let was_renewed =
            current.is_some_and(
                |environment| match live.annotation(marks::ENVIRONMENT_UID) {
                    Some(uid) => environment.uid() != Some(uid),
                    None => environment.text(CREATED) > live.text(CREATED),
                },
            );
        let shares_pods = current
            .and_then(|environment| environment.text("/spec/allowedFunctionsPerContainer"))
            == Some("infinite");
        let ports = |function: &Manifest| {
            function
                .get("/spec/podspec/containers/0/ports/0/containerPort")
                .cloned()
        };
        match executor {
            _ if executor != step.target.executor() => None,
            ExecutorType::Poolmgr => (shares_pods && step.rolls_out())
                .then_some("a pod that holds several functions never loads one again"),
            ExecutorType::Newdeploy
                if is_renewed
                    || (was_renewed && step.rolls_out())
                    || step.changes_field(&["spec.environment.name"]) =>
            {
                Some(
                    "Fission skips the update of a Deployment that was made for another environment",
                )
            }
            ExecutorType::Container if ports(live) != ports(&step.target) => {
                Some("Fission never changes the port of a function's Service")
            }
            _ => step
                .changes_field(&["metadata.labels"])
                .then_some("Fission skips the update of a Deployment whose labels change"),
        }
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
