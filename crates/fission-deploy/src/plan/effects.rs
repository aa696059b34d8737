//! What a changed field means for running pods. Specs are compared in normal form, without defaults.

use fission_types::{EnvironmentSpec, ExecutorType, FunctionSpec, Kind, Manifest};

use super::{Effect, Rebuild};
use crate::behaviour::Behaviour;
use crate::diff::{normalised_spec, users_annotations};
use crate::fields::{LABELS, entries, spec};

fn specs<T: serde::de::DeserializeOwned + Default>(
    old: &Manifest,
    new: &Manifest,
    behaviour: &Behaviour,
) -> (T, T) {
    let release = behaviour.release;
    (normalised_spec(old, release), normalised_spec(new, release))
}

fn changes_labels(old: &Manifest, new: &Manifest) -> bool {
    entries(old, LABELS) != entries(new, LABELS)
}

/// Whether the object must be deleted and recreated, because the server refuses the update or Fission ignores it.
pub(crate) fn needs_replacing(old: &Manifest, new: &Manifest, behaviour: &Behaviour) -> bool {
    match new.kind() {
        Kind::Environment => {
            let version = |environment| spec::<EnvironmentSpec>(environment).version;
            // Its labels are in the selector of its pool, which cannot change.
            changes_labels(old, new)
                || (behaviour.fixes_environment_version && version(old) != version(new))
        }
        Kind::FissionTenant => {
            let (old, new) = specs::<fission_types::FissionTenantSpec>(old, new, behaviour);
            old.namespace != new.namespace
        }
        Kind::FunctionVersion | Kind::WorkflowRun => changes_spec(old, new, behaviour),
        _ => false,
    }
}

pub(super) fn changes_spec(old: &Manifest, new: &Manifest, behaviour: &Behaviour) -> bool {
    let (old, new) = specs::<serde_json::Value>(old, new, behaviour);
    old != new
}

pub(super) fn on_environment(old: &Manifest, new: &Manifest, behaviour: &Behaviour) -> Effect {
    // Fission copies annotations to the pods, where workload identities and sidecar injection depend on them.
    let is_reannotated = users_annotations(old) != users_annotations(new);
    let (old, new) = specs::<EnvironmentSpec>(old, new, behaviour);
    if is_reannotated
        || old.runtime != new.runtime
        || old.version != new.version
        || old.keep_archive != new.keep_archive
        || old.image_pull_secret != new.image_pull_secret
        || old.resources != new.resources
        || old.allow_external_network != new.allow_external_network
    {
        Effect::Reload
    } else if old.termination_grace_period != new.termination_grace_period {
        Effect::Restart
    } else {
        Effect::None
    }
}

/// Whether the environment gets another runtime image or version, which its functions' code must then suit.
pub(crate) fn changes_runtime(old: &Manifest, new: &Manifest) -> bool {
    let (old, new) = (spec::<EnvironmentSpec>(old), spec::<EnvironmentSpec>(new));
    old.runtime.image != new.runtime.image || old.version != new.version
}

/// Whether a field changes that affects both builds and the runtime's pods.
pub(super) fn ties_builds_to_pods(old: &Manifest, new: &Manifest, behaviour: &Behaviour) -> bool {
    let (old, new) = specs::<EnvironmentSpec>(old, new, behaviour);
    (old.version == 1) != (new.version == 1)
        || old.keep_archive != new.keep_archive
        || old.image_pull_secret != new.image_pull_secret
}

pub(super) fn changes_builder(old: &Manifest, new: &Manifest, behaviour: &Behaviour) -> bool {
    let (old, new) = specs::<EnvironmentSpec>(old, new, behaviour);
    old.builder != new.builder
}

pub(super) fn on_function(old: &Manifest, new: &Manifest, behaviour: &Behaviour) -> Effect {
    let (old, new) = specs::<FunctionSpec>(old, new, behaviour);
    let is_pooled = new.executor() == ExecutorType::Poolmgr;
    if old.executor() != new.executor()
        || old.environment.name != new.environment.name
        || changes_code(&old, &new)
        || changes_inputs(&old, &new)
        || (!is_pooled && old.resources != new.resources)
    {
        Effect::Reload
    } else if is_pooled && old != new {
        // A poolmgr function's pods belong to one generation of its spec.
        Effect::Restart
    } else {
        Effect::None
    }
}

fn changes_code(old: &FunctionSpec, new: &FunctionSpec) -> bool {
    old.package_name() != new.package_name() || old.entry_point() != new.entry_point()
}

fn changes_inputs(old: &FunctionSpec, new: &FunctionSpec) -> bool {
    old.secrets != new.secrets
        || old.config_maps != new.config_maps
        || old.env != new.env
        || old.env_from != new.env_from
        || (new.executor() == ExecutorType::Container && old.pod_spec != new.pod_spec)
}

/// Whether a container function's Deployment gets another pod template.
pub(crate) fn changes_container(old: &Manifest, new: &Manifest, behaviour: &Behaviour) -> bool {
    let (old, new) = specs::<FunctionSpec>(old, new, behaviour);
    changes_inputs(&old, &new)
}

pub(super) fn rebuild(old: &Manifest, new: &Manifest, behaviour: &Behaviour) -> Option<Rebuild> {
    let is_relabelled = changes_labels(old, new);
    let (old, new) = specs::<FunctionSpec>(old, new, behaviour);
    let port = |spec: &FunctionSpec| {
        let container = spec.pod_spec.as_ref()?.containers.first()?;
        Some(container.ports.as_ref()?.first()?.container_port)
    };
    match new.executor() {
        executor if executor != old.executor() => None,
        ExecutorType::Poolmgr => None,
        _ if is_relabelled || old.environment.name != new.environment.name => Some(Rebuild::Labels),
        _ if old.min_scale() > 0 && new.min_scale() == 0 => Some(Rebuild::ScaleToZero),
        ExecutorType::Container if port(&old) != port(&new) => Some(Rebuild::Port),
        ExecutorType::Container if old.resources != new.resources => {
            Some(Rebuild::ContainerResources)
        }
        _ => None,
    }
}
