//! The planning that all kinds share: ownership, metadata and comparison with the live object.

use std::collections::BTreeSet;

use fission_package::ArchiveRole;
use fission_project::{DesiredObject, Owner, grace_period_for, marks, merge_metadata};
use fission_types::{CanaryConfigSpec, Error, ErrorKind, Kind, Manifest, ObjectId, Result};

use super::{Effect, Planner, Reason, Step, Write, effects};
use crate::diff::{Comparison, ControllerField, field_changes, keep_unknown_fields};
use crate::fields::{
    ARCHIVES, DEPLOYMENT, GRACE_PERIOD, archive_field, changed_meanwhile, copy_field,
    environment_spec, has_archive, spec,
};

impl Planner<'_> {
    /// Gives each declared object its step. Packages are compared without their code here.
    pub(super) fn plan_objects(&mut self) -> Result<()> {
        self.refuse_foreign()?;
        let behaviour = &self.snapshot.behaviour;
        let declared = self.goal.project.objects().iter();
        let under_canary = triggers_under(self.snapshot.of_kind(Kind::CanaryConfig));
        let under_new_canary = triggers_under(declared.clone().map(DesiredObject::manifest));
        for desired in declared {
            let id = desired.id();
            let live = self.snapshot.get(&id);
            if let Some(read) = desired.edited_from()
                && !Comparison::of(read, behaviour.release).untouched(Some(read), live)
            {
                return Err(changed_meanwhile(id));
            }
            let mut step = Step::new(Write::Create, self.target_of(desired, live), behaviour);
            step.is_declared = true;
            if id.kind == Kind::Package && supplies_deployment(desired) {
                step.comparison.controller_field = None;
            }
            // Fission's canary controller changes the trigger's weights, and a deploy keeps them.
            let weights = Some(ControllerField::CanaryWeights);
            if under_canary.contains(&id) && desired.edited_from().is_none() {
                step.comparison.controller_field = weights;
            }
            if let Some(live) = live {
                self.compare_with(live, desired, &mut step);
            }
            // A new CanaryConfig starts to change the weights within milliseconds of its creation.
            if under_new_canary.contains(&id) {
                step.comparison.controller_field = weights;
            }
            self.add(step);
        }
        self.lengthen_grace_periods();
        Ok(())
    }

    fn add(&mut self, step: Step) {
        let id = step.id();
        let effect = match (step.write, self.snapshot.get(&id)) {
            _ if id.kind != Kind::Environment => Effect::None,
            (Write::Nothing, _) => Effect::None,
            (Write::Update, Some(live)) => {
                effects::on_environment(live, &step.target, &self.snapshot.behaviour)
            }
            // Functions may outlive an environment, and their pods are bound to its uid.
            _ => Effect::Reload,
        };
        if effect != Effect::None {
            self.work.pools.insert(id.clone(), effect);
        }
        self.work.steps.insert(id, step);
    }

    fn refuse_foreign(&self) -> Result<()> {
        let owner = self.goal.project.owner();
        let declared = self.goal.project.objects().iter();
        let mut ids = declared.clone().map(DesiredObject::id);
        if let Some(id) = ids.find(|id| owner.namespace().is_some_and(|own| own != id.namespace)) {
            let message =
                format!("Kubernetes would delete it, since {owner} is in another namespace");
            return Err(Error::new(ErrorKind::InvalidInput, message)
                .with_object(id)
                .with_help("put it in its owner's namespace"));
        }
        let foreign: Vec<_> = declared
            .filter(|desired| desired.edited_from().is_none())
            .filter_map(|desired| self.snapshot.get(&desired.id()))
            .filter(|live| !owner.owns(live) && !self.is_adopted(&live.id()))
            .collect();
        let Some(first) = foreign.first() else {
            return Ok(());
        };
        let names: Vec<_> = foreign
            .iter()
            .map(|object| format!("{}/{}", object.kind(), object.name()))
            .collect();
        let message = format!("it exists, and belongs to {}", Owner::of(first));
        let help = format!("choose another name, or adopt {}", names.join(", "));
        Err(Error::new(ErrorKind::NotOwned, message)
            .with_object(first.id())
            .with_help(help))
    }

    /// The desired object, with its metadata merged into the live object's and the owner's marks added.
    fn target_of(&self, desired: &DesiredObject, live: Option<&Manifest>) -> Manifest {
        let mut target = desired.manifest().clone();
        if desired.edited_from().is_some() {
            return target;
        }
        merge_metadata(&mut target, live);
        self.goal.project.owner().mark(&mut target);
        target
    }

    fn compare_with(&self, live: &Manifest, desired: &DesiredObject, step: &mut Step) {
        let (target, comparison) = (&mut step.target, step.comparison);
        comparison.keep_controller_field(target, live);
        for role in ARCHIVES {
            if desired.code(role).is_some() {
                copy_field(target, live, archive_field(role));
            }
        }
        let before = comparison.normalised(live);
        let differs =
            |target: &Manifest| !field_changes(&before, &comparison.normalised(target)).is_empty();
        step.write = Write::Nothing;
        if differs(target) {
            keep_unknown_fields(target, live);
            if effects::needs_replacing(live, target, &self.snapshot.behaviour) {
                step.write = Write::Replace;
            } else if differs(target) {
                step.write = Write::Update;
            }
        }
    }

    /// A tool that writes one object at a time creates an environment before it knows the functions. If
    /// the SDK chose that environment's grace period, a function with a longer timeout raises it.
    fn lengthen_grace_periods(&mut self) {
        if *self.goal.project.owner() != Owner::Unmarked {
            return;
        }
        for function in self.goal.project.objects() {
            let (id, needed) = match function.manifest().environment_id() {
                Some(id) if function.manifest().kind() == Kind::Function => {
                    (id, grace_period_for(function.manifest()))
                }
                _ => continue,
            };
            let is_short = |environment: &&Manifest| {
                environment.annotation(marks::CHOSEN_GRACE_PERIOD).is_some()
                    && environment_spec(environment).termination_grace_period < Some(needed)
            };
            let undeclared = self
                .future(&id)
                .filter(|_| !self.goal.project.declares(&id));
            if let Some(environment) = undeclared.filter(is_short) {
                let mut target = environment.clone();
                target.set(GRACE_PERIOD, needed);
                target.set_annotation(marks::CHOSEN_GRACE_PERIOD, needed.to_string());
                let mut step = Step::new(Write::Update, target, &self.snapshot.behaviour);
                step.reasons.push(Reason::LongerTimeout);
                self.add(step);
            }
        }
    }
}

/// The HTTP triggers that the canaries among `objects` act on.
pub(crate) fn triggers_under<'a>(
    objects: impl Iterator<Item = &'a Manifest>,
) -> BTreeSet<ObjectId> {
    let canaries = objects.filter(|object| object.kind() == Kind::CanaryConfig);
    let trigger = |canary: &Manifest| {
        let name = spec::<CanaryConfigSpec>(canary).trigger;
        canary.id().sibling(Kind::HttpTrigger, name)
    };
    canaries.map(trigger).collect()
}

/// Whether the caller supplied the deployment archive. Otherwise one that stands beside a source is build output.
fn supplies_deployment(package: &DesiredObject) -> bool {
    let is_as_read = package
        .edited_from()
        .is_some_and(|read| read.get(DEPLOYMENT) == package.manifest().get(DEPLOYMENT));
    has_archive(package.manifest(), ArchiveRole::Deployment) && !is_as_read
}
