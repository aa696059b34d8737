//! What planning is the same for every kind: ownership, metadata and field differences.

use std::collections::BTreeSet;

use fission_project::{DesiredObject, Owner, marks};
use fission_types::{Error, ErrorKind, Kind, Manifest, ObjectId, Release, Result};
use serde_json::{Value, json};

use super::{Planner, Step};
use crate::Action;
use crate::compare::{
    Comparison, DEPLOYMENT, WEIGHTS, copy_field, field_changes, has_archive, keep_unknown_fields,
};
use crate::objects::changed_meanwhile;

/// The fields of an environment that its functions' pods are made from.
const IN_PODS: [&str; 6] = [
    "spec.runtime",
    "spec.version",
    "spec.keeparchive",
    "spec.imagepullsecret",
    "spec.resources",
    "spec.terminationGracePeriod",
];
const MAPS: [&str; 2] = ["labels", "annotations"];

impl Planner<'_> {
    /// Gives each declared object its step. Packages are compared without their code here.
    pub(super) fn plan_objects(&mut self) -> Result<()> {
        self.refuse_foreign()?;
        let under_canary = self.triggers_under_canary();
        for desired in self.goal.project.objects() {
            let id = desired.id();
            let live = self.snapshot.get(&id);
            let mut step = Step::new(Action::Create, self.target_of(desired, live), self.release);
            step.is_declared = true;
            if id.kind == Kind::Package && supplies_deployment(desired) {
                step.comparison = step.comparison.with_volatile(None);
            }
            if let Some(live) = live {
                if under_canary.contains(&id)
                    && weighs_same_functions(&step.target, live)
                    && desired.edited_from().is_none()
                {
                    step.comparison = step.comparison.with_volatile(Some(WEIGHTS));
                }

                compare(&mut step, desired, live);
                note_replacement(&mut step, self.release);
            } else if id.kind == Kind::Environment {
                // Functions may outlive an environment, and their pods are bound to its uid.
                step.reloads = true;
            }
            if desired
                .edited_from()
                .is_some_and(|read| !Comparison::of(read, self.release).untouched(Some(read), live))
            {
                return Err(changed_meanwhile(id));
            }
            self.steps.insert(id, step);
        }
        Ok(())
    }

    fn refuse_foreign(&self) -> Result<()> {
        let owner = self.goal.project.owner();
        let is_adopted = |id: ObjectId| self.cluster.options.adopted.contains(&(id.kind, id.name));
        let claimed = self
            .goal
            .project
            .objects()
            .iter()
            .filter(|desired| desired.edited_from().is_none());
        let foreign: Vec<_> = claimed
            .filter_map(|desired| self.snapshot.get(&desired.id()))
            .filter(|live| !owner.owns(live) && !is_adopted(live.id()))
            .collect();
        let Some(first) = foreign.first() else {
            return Ok(());
        };
        let names: Vec<_> = foreign
            .iter()
            .map(|object| format!("{}/{}", object.kind(), object.name()))
            .collect();
        let message = format!("it exists, and belongs to {}", Owner::of(first));
        Err(Error::new(ErrorKind::NotOwned, message)
            .with_object(first.id())
            .with_help(format!(
                "choose another name, or adopt {}",
                names.join(", ")
            )))
    }

    /// A canary rewrites its trigger's weights, and they stay as it left them.
    fn triggers_under_canary(&self) -> BTreeSet<ObjectId> {
        let canaries = self.snapshot.of_kind(Kind::CanaryConfig);
        canaries
            .filter_map(|canary| {
                Some(
                    canary
                        .id()
                        .sibling(Kind::HttpTrigger, canary.text("/spec/trigger")?),
                )
            })
            .collect()
    }

    /// The desired spec, with our labels and annotations laid over those of others.
    fn target_of(&self, desired: &DesiredObject, live: Option<&Manifest>) -> Manifest {
        let mut target = desired.manifest().clone();
        if desired.edited_from().is_some() {
            return target;
        }
        let earlier = live
            .and_then(|live| {
                serde_json::from_str::<Value>(live.annotation(marks::APPLIED_KEYS)?).ok()
            })
            .unwrap_or_default();
        let mut applied = json!({});
        for map in MAPS {
            let pointer = format!("/metadata/{map}");
            let entries = |object: Option<&Manifest>| {
                object
                    .and_then(|object| object.get(&pointer)?.as_object().cloned())
                    .unwrap_or_default()
            };
            let (mut ours, mut merged) = (entries(Some(&target)), entries(live));
            // The owner is marked below, and is not the caller's to list.
            ours.retain(|key, _| {
                ![marks::OWNER, marks::SPEC_NAME, marks::SPEC_UID].contains(&key.as_str())
            });
            let was_ours = |key: &String| {
                earlier[map]
                    .as_array()
                    .is_some_and(|keys| keys.iter().any(|earlier| earlier == key))
            };
            merged.retain(|key, _| !was_ours(key));
            if !ours.is_empty() {
                applied[map] = ours.keys().cloned().collect();
            }
            merged.extend(ours);
            target.set(&pointer, merged);
        }
        target.remove_annotation(marks::APPLIED_KEYS);
        if applied != json!({}) {
            target.set_annotation(marks::APPLIED_KEYS, applied.to_string());
        }
        self.goal.project.owner().mark(&mut target);
        target
    }
}

fn compare(step: &mut Step, desired: &DesiredObject, live: &Manifest) {
    let target = &mut step.target;
    if let Some(pointer) = step
        .comparison
        .volatile()
        .filter(|pointer| live.get(pointer).is_some())
    {
        copy_field(target, live, pointer);
    }
    for (role, pointer) in super::package::ROLES {
        if desired.code(role).is_some() {
            copy_field(target, live, pointer);
        }
    }
    let comparison = step.comparison;
    let before = comparison.essence(live);
    step.change.fields = field_changes(&before, &comparison.essence(target));
    if !step.change.fields.is_empty() {
        keep_unknown_fields(target, live);
        step.change.fields = field_changes(&before, &comparison.essence(target));
    }
    step.change.action = if step.change.fields.is_empty() {
        Action::Unchanged
    } else {
        Action::Update
    };
}

/// A deployment beside a source is the builder's output, unless the caller put it there.
fn supplies_deployment(package: &DesiredObject) -> bool {
    let is_as_read = package
        .edited_from()
        .is_some_and(|read| read.get(DEPLOYMENT) == package.manifest().get(DEPLOYMENT));
    has_archive(package.manifest(), DEPLOYMENT) && !is_as_read
}

fn weighs_same_functions(target: &Manifest, live: &Manifest) -> bool {
    let names = |trigger: &Manifest| {
        Some(BTreeSet::from_iter(
            trigger.get(WEIGHTS)?.as_object()?.keys().cloned(),
        ))
    };
    names(target).is_some() && names(target) == names(live)
}

/// What an update means for running pods, and whether the server can make it in place.
fn note_replacement(step: &mut Step, release: Release) {
    match step.id().kind {
        Kind::Environment => {
            // Its labels are in the selector of its pool, which cannot change.
            step.change.replaces = step.changes_field(&["metadata.labels"])
                || (release >= Release::V1_25 && step.changes_field(&["spec.version"]));
            step.reloads = step.change.replaces || step.changes_field(&IN_PODS);
            if step.change.replaces {
                step.change.risks.push(
                    "calls to its functions fail until it has a pool again and they are switched"
                        .into(),
                );
            } else if step.changes_field(&["spec.runtime.image", "spec.version"]) {
                step.change.risks.push("until its functions are switched, cold starts run their old code on the new runtime".into());
            }
        }
        Kind::FissionTenant => step.change.replaces = step.changes_field(&["spec.namespace"]),
        Kind::FunctionVersion | Kind::WorkflowRun => {
            step.change.replaces = step.changes_field(&["spec"])
        }
        _ => {}
    }
}
