//! Decides which functions get new pods, because they change or because their package or environment does.

use std::collections::BTreeSet;

use fission_project::marks;
use fission_types::{ExecutorType, Kind, Manifest, ObjectId};

use super::{Effect, Planner, Reason, Rebuild, Rollout, Step, Write, effects};
use crate::fields::{STAMP, functions_of, is_scratch, loaded_by, version_number};

impl Planner<'_> {
    pub(super) fn plan_functions(&mut self) {
        let snapshot = self.snapshot;
        let interrupted: BTreeSet<_> = snapshot.diverted().flat_map(diverted_functions).collect();
        for live in snapshot.of_kind(Kind::Function) {
            let id = live.id();
            if !is_scratch(live) && !self.goal.removed.contains(&id) {
                self.plan_function(live, interrupted.contains(&id));
            }
        }
        let new = self.work.of_kind(Kind::Function);
        let new = new.filter(|(_, step)| step.write == Write::Create);
        for id in Vec::from_iter(new.map(|(id, _)| id.clone())) {
            let rollout = Rollout {
                effect: Effect::Reload,
                ..Rollout::default()
            };
            self.work.rollouts.insert(id, rollout);
        }
        for object in snapshot
            .diverted()
            .filter(|found| found.kind() != Kind::Function)
        {
            let mut functions = diverted_functions(object).into_iter();
            if self.work.steps.contains_key(&object.id())
                || functions.any(|id| self.work.rollouts.contains_key(&id))
            {
                self.step_for(object).write_because(Reason::Interrupted);
            }
        }
    }

    /// A function that the project does not declare gets a step only if its pods are out of date.
    fn plan_function(&mut self, live: &Manifest, is_interrupted: bool) {
        let (id, behaviour) = (live.id(), &self.snapshot.behaviour);
        if self.goal.restarted.contains(&id) {
            self.step_for(live).write_because(Reason::Restart);
        }
        let declared = self.work.steps.get(&id);
        let target = declared.map_or(live, |step| &step.target);
        let mut rollout = Rollout::default();
        if declared.is_some_and(Step::writes) {
            rollout.effect = effects::on_function(live, target, behaviour);
            rollout.rebuild = effects::rebuild(live, target, behaviour);
        }
        let mut reasons = declared.iter().flat_map(|step| &step.reasons);
        if reasons.any(|reason| matches!(reason, Reason::Input(_) | Reason::Restart)) {
            let stays = [live, target]
                .iter()
                .all(|it| it.executor() == ExecutorType::Container);
            if stays && rollout.effect != Effect::Reload {
                rollout.rebuild.get_or_insert(Rebuild::ContainerRestart);
            }
            rollout.effect = Effect::Reload;
        }
        let outdated = loaded_by(target)
            .map(|loaded| (self.effect_of(&loaded, live, declared.is_some()), loaded))
            .filter(|(effect, _)| *effect != Effect::None)
            .max_by_key(|(effect, _)| *effect);
        let is_in_reach = declared.is_some()
            || loaded_by(target).any(|loaded| self.goal.project.declares(&loaded));

        let mut reason = None;
        if let Some((effect, loaded)) = outdated {
            rollout.effect = rollout.effect.max(effect);
            reason = Some(Reason::Loads(loaded));
        }
        if is_interrupted && is_in_reach {
            rollout.effect = Effect::Reload;
            reason = Some(Reason::Interrupted);
        }
        if rollout.rebuild.is_some() {
            rollout.effect = rollout.effect.max(Effect::Restart);
        }
        if rollout.effect == Effect::None {
            return;
        }
        let step = self.step_for(live);
        if let Some(reason) = reason.filter(|_| step.write == Write::Nothing) {
            step.write_because(reason);
        }
        self.work.rollouts.insert(id, rollout);
    }

    /// The step for an existing object. If the project does not declare the object, an empty step is added.
    pub(super) fn step_for(&mut self, live: &Manifest) -> &mut Step {
        let unchanged = || Step::new(Write::Nothing, live.clone(), &self.snapshot.behaviour);
        self.work.steps.entry(live.id()).or_insert_with(unchanged)
    }

    /// Whether the function's environment is created or replaced, and so gets a new uid.
    pub(super) fn renews_environment_of(&self, function: &Manifest) -> bool {
        let step = (function.environment_id()).and_then(|id| self.work.steps.get(&id));
        step.is_some_and(|step| matches!(step.write, Write::Create | Write::Replace))
    }

    /// What the plan means for the pods of `function`, through its package or environment `loaded`.
    fn effect_of(&self, loaded: &ObjectId, function: &Manifest, is_declared: bool) -> Effect {
        if !self.work.steps.contains_key(loaded) {
            return Effect::None;
        }
        let follows_stamp = is_declared || loaded.kind == Kind::Package;
        let live = self.snapshot.get(loaded).filter(|_| follows_stamp);
        if self.work.code.contains_key(loaded)
            || live.is_some_and(|loaded| was_left_stale(function, loaded))
        {
            return Effect::Reload;
        }
        self.work.pools.get(loaded).copied().unwrap_or_default()
    }
}

/// The functions whose calls a diverted function or trigger sends elsewhere.
fn diverted_functions(object: &Manifest) -> Vec<ObjectId> {
    let id = object.id();
    if id.kind == Kind::Function {
        return vec![id];
    }
    let names = functions_of(object).into_iter();
    names.map(|name| id.sibling(Kind::Function, name)).collect()
}

/// Whether a killed apply changed the package or environment `loaded`, but did not update the function's stamp.
fn was_left_stale(function: &Manifest, loaded: &Manifest) -> bool {
    let replaced = version_number(loaded.annotation(marks::REPLACED_VERSION));
    // A recorded version that is not below the object's own came from another cluster's backup.
    let replaced =
        replaced.filter(|replaced| Some(*replaced) < version_number(loaded.resource_version()));
    replaced.is_some() && version_number(function.text(STAMP)) <= replaced
}
