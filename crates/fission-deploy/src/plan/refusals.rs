//! Refuses writes that would destroy or expose something that belongs to someone else.

use fission_project::environment_holder;
use fission_types::{Error, ErrorKind, HttpTriggerSpec, Kind, Manifest, ObjectId, Result};

use super::{Effect, Planner, Write};
use crate::fields::spec;
use crate::snapshot::Running;

impl Planner<'_> {
    pub(super) fn refuse_losses(&self, running: &Running) -> Result<()> {
        // Only builds are refused here. Whether other code needs storage is known only once it is packed.
        let mut built = self.work.code.iter().filter(|(_, code)| code.builds);
        if let Some((id, _)) = built.find(|(id, _)| running.pruned_blindly.contains(&id.namespace))
        {
            return Err(pruned_blindly(id));
        }
        for (id, step) in self.work.of_kind(Kind::HttpTrigger) {
            let Some(other) = self.namesake(&step.target, running) else {
                continue;
            };
            // Deleting our trigger resolves the clash, unless that would delete the other's Ingress or HTTPRoute.
            if step.writes() || (step.write != Write::Nothing && is_exposed(other)) {
                let message = format!(
                    "Fission names an Ingress or HTTPRoute after its trigger alone, so this and {} would delete or overwrite each other's",
                    other.id()
                );
                return Err(Error::new(ErrorKind::AlreadyExists, message)
                    .with_object(id.clone())
                    .with_help("give the trigger, or the function that it is named after, a name that no other namespace uses"));
            }
        }
        Ok(())
    }

    /// A trigger of the same name in another namespace, if one of the two has an Ingress or HTTPRoute.
    pub(super) fn namesake<'a>(
        &self,
        trigger: &Manifest,
        running: &'a Running,
    ) -> Option<&'a Manifest> {
        running.all_triggers.iter().flatten().find(|other| {
            self.snapshot.behaviour.shares_ingress_names
                && other.name() == trigger.name()
                && other.namespace() != trigger.namespace()
                && (is_exposed(other) || is_exposed(trigger))
        })
    }

    /// Refuses to change a function's own environment if others use it, since they would get its variables and image.
    pub(super) fn refuse_shared_environments(&self) -> Result<()> {
        let changed = self
            .work
            .pools
            .iter()
            .filter(|(_, effect)| **effect == Effect::Reload);
        for id in changed.map(|(id, _)| id) {
            let Some(holder) = self.future(id).and_then(environment_holder) else {
                continue;
            };
            let functions = self.snapshot.of_kind(Kind::Function);
            let guests = (functions.filter_map(|live| self.future(&live.id())))
                .filter(|it| it.name() != holder && it.environment_id().as_ref() == Some(id));
            let guests = Vec::from_iter(guests.map(|guest| format!("Function/{}", guest.name())));
            if !guests.is_empty() {
                let message = format!(
                    "it is the own environment of {holder:?}, and its change would also reach {}",
                    guests.join(", ")
                );
                return Err(Error::new(ErrorKind::Conflict, message)
                    .with_object(id.clone())
                    .with_help("deploy each of those again first, which gives it a copy of the environment"));
            }
        }
        Ok(())
    }
}

fn is_exposed(trigger: &Manifest) -> bool {
    spec::<HttpTriggerSpec>(trigger).exposure().is_some()
}

pub(crate) fn pruned_blindly(package: &ObjectId) -> Error {
    let message = "it needs Fission's storage, whose pruner does not look in this namespace and would delete the archive within the hour";
    Error::new(ErrorKind::Unsupported, message)
        .with_object(package.clone())
        .with_help("add the namespace to the chart's additionalFissionNamespaces, or set storagesvc.archivePruner.enabled=false")
}
