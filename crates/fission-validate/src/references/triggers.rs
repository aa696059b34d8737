//! Everything that points at a function: triggers, canaries, aliases and workflows.

use fission_types::{Diagnostic, Kind, Runtime, Severity};

use super::{Subject, functions, spec_of};
use crate::codes;
use crate::field::{Field, quote};

pub(super) fn check(subject: &mut Subject<'_>) {
    let spec = subject.spec.clone();
    match subject.id.kind {
        Kind::CanaryConfig => check_canary(subject, &spec),
        Kind::FunctionVersion => functions::check_snapshot(subject),
        Kind::FunctionAlias => {
            let function = spec.at("functionName");
            subject.follow_name(Kind::Function, &function);
            for version in [spec.at("version"), spec.at("secondaryVersion")] {
                follow_pin(subject, Kind::FunctionVersion, &version, function.text());
            }
        }
        Kind::Workflow => {
            for (_, state) in spec.at("states").entries() {
                let nested = state
                    .at("branches")
                    .items()
                    .flat_map(|branch| branch.at("states").entries());
                for task in nested.map(|(_, inner)| inner).chain([state]) {
                    follow_function(subject, &task.at("function"));
                }
            }
        }
        Kind::WorkflowRun => drop(subject.follow_name(Kind::Workflow, &spec.at("workflowRef"))),
        _ => {
            follow_function(subject, &spec.at("functionref"));
            if let Some(problem) = unsupported_method(subject, &spec) {
                subject.warn(problem);
            }
        }
    }
}

fn unsupported_method(trigger: &Subject<'_>, spec: &Field<'_>) -> Option<Diagnostic> {
    let (world, id) = (
        trigger.world,
        trigger
            .id
            .sibling(Kind::Function, spec.at("functionref.name").text()),
    );
    let environment = world.find(&world.find(&id)?.environment_id()?)?;
    let runtime = Runtime::from_image(spec_of(environment).at("runtime.image").text())?;
    let mut methods = spec.at("methods").items().chain([spec.at("method")]);
    let method = methods.find(|method| !runtime.takes_method(method.text()))?;
    let message = format!(
        "Fission's {runtime} runtime answers every {} with 405",
        method.text()
    );
    Some(method.problem(codes::METHOD_UNSUPPORTED, message))
}

/// Every weighted function must exist, even at weight 0, or the router drops the route.
pub(super) fn follow_function(subject: &mut Subject<'_>, reference: &Field<'_>) {
    if reference.at("type").text() == "function-weights" {
        for (name, weight) in reference.at("functionweights").entries() {
            subject.follow(&subject.id.sibling(Kind::Function, name), &weight);
        }
        return;
    }
    let name = reference.at("name");
    subject.follow_name(Kind::Function, &name);
    follow_pin(
        subject,
        Kind::FunctionAlias,
        &reference.at("alias"),
        name.text(),
    );
    follow_pin(
        subject,
        Kind::FunctionVersion,
        &reference.at("version"),
        name.text(),
    );
}

/// Follows the name of a version or alias, and checks that it belongs to `function`.
fn follow_pin(subject: &mut Subject<'_>, kind: Kind, name: &Field<'_>, function: &str) {
    if let Some(owner) = subject
        .follow_name(kind, name)
        .map(|pin| pin.at("functionName"))
        && owner.text() != function
    {
        let message = format!(
            "the {kind} {} belongs to {}, not to {}",
            name.quoted(),
            owner.quoted(),
            quote(function)
        );
        subject.error(name.problem(codes::FOREIGN_VERSION, message));
    }
}

fn check_canary(canary: &mut Subject<'_>, spec: &Field<'_>) {
    let (trigger_name, functions) = (
        spec.at("trigger"),
        [spec.at("newfunction"), spec.at("oldfunction")],
    );
    for function in &functions {
        canary.follow_name(Kind::Function, function);
    }
    let Some(reference) = canary
        .follow_name(Kind::HttpTrigger, &trigger_name)
        .map(|trigger| trigger.at("functionref"))
    else {
        return;
    };
    if reference.at("type").text() != "function-weights" {
        let message = format!(
            "the HTTPTrigger {} has no weights for the canary to move",
            trigger_name.quoted()
        );
        return canary.error(trigger_name.problem(codes::INVALID_CANARY, message));
    }
    let weights = reference.at("functionweights").value;
    // The controller adds a weight for the new function, but takes traffic only from the old one.
    for (function, severity) in functions
        .iter()
        .zip([Severity::Warning, Severity::Error])
        .filter(|(function, _)| function.is_set() && weights.get(function.text()).is_none())
    {
        let message = format!(
            "the HTTPTrigger {} gives {} no weight",
            trigger_name.quoted(),
            function.quoted()
        );
        canary.report(severity, function.problem(codes::INVALID_CANARY, message));
    }
}
