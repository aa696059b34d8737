//! How long a replaced pod goes on running. Fission lets it run for the whole period, busy or not,
//! so the period should outlast a call and little more.

use std::collections::BTreeMap;

use fission_types::{ExecutorType, FunctionSpec, Kind, Manifest};
use serde::Deserialize;

use crate::{Owner, Project, marks};

const ON_ENVIRONMENT: &str = "/spec/terminationGracePeriod";
const ON_CONTAINER: &str = "/spec/podspec/terminationGracePeriodSeconds";

/// The grace period, in seconds, that lets any call to `function` finish.
pub fn grace_period_for(function: &Manifest) -> i64 {
    let spec = function
        .get("/spec")
        .and_then(|spec| FunctionSpec::deserialize(spec).ok());
    spec.unwrap_or_default().grace_period_seconds()
}

/// Sets the grace period of each Environment and container function of `project` that has none. An Environment gets the
/// longest period that its functions need, whether they are in `project` or among `others`.
pub fn choose_grace_periods<'a>(
    project: Project,
    others: impl Iterator<Item = &'a Manifest>,
) -> Project {
    let mut longest = BTreeMap::new();
    let mut note = |function: &Manifest| {
        if let Some(environment) = function.environment_id() {
            let seconds = longest.entry(environment).or_default();
            *seconds = grace_period_for(function).max(*seconds);
        }
    };
    others
        .filter(|function| !project.declares(&function.id()))
        .for_each(&mut note);
    let declared = project.objects().iter().map(|object| object.manifest());
    declared
        .filter(|object| object.kind() == Kind::Function)
        .for_each(note);

    let is_piecemeal = *project.owner() == Owner::Unmarked;
    project.edit_manifests(|object| match object.kind() {
        Kind::Environment if object.get(ON_ENVIRONMENT).is_none() => {
            let usual = FunctionSpec::default().grace_period_seconds();
            let seconds = longest.get(&object.id()).copied().unwrap_or(usual);
            object.set(ON_ENVIRONMENT, seconds);
            if is_piecemeal {
                object.set_annotation(marks::CHOSEN_GRACE_PERIOD, seconds.to_string());
            }
        }
        Kind::Function
            if object.executor() == ExecutorType::Container
                && object.get("/spec/podspec").is_some()
                && object.get(ON_CONTAINER).is_none() =>
        {
            object.set(ON_CONTAINER, grace_period_for(object));
        }
        _ => {}
    })
}
