//! Writes that a fault of Fission's would turn into a loss.

use fission_types::{Error, ErrorKind, HttpTriggerSpec, Kind, Manifest, ObjectId, Result};

use super::{Planner, Write};
use crate::fields::spec;
use crate::snapshot::Running;

impl Planner<'_> {
    pub(super) fn refuse_losses(&self, running: &Running) -> Result<()> {
        // Whether code is small enough to need no storage shows only once it is packed.
        let mut built = self.work.code.iter().filter(|(_, code)| code.builds);
        if let Some((id, _)) = built.find(|(id, _)| running.pruned_blindly.contains(&id.namespace))
        {
            return Err(pruned_blindly(id));
        }
        for (id, step) in self.work.of_kind(Kind::HttpTrigger) {
            let Some(other) = namesake(&step.target, running) else {
                continue;
            };
            // Deleting ours is the way out, unless that deletes theirs.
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
}

/// A trigger of the same name in another namespace, if one of the two has an Ingress or HTTPRoute.
pub(super) fn namesake<'a>(trigger: &Manifest, running: &'a Running) -> Option<&'a Manifest> {
    running.all_triggers.iter().find(|other| {
        other.name() == trigger.name()
            && other.namespace() != trigger.namespace()
            && (is_exposed(other) || is_exposed(trigger))
    })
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
