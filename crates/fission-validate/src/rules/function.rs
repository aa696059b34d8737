use fission_types::Release;

use super::{function_features, function_variables, metadata, pod};
use crate::codes;
use crate::field::{Field, quote};
use crate::report::{Report, Verdict};

const ENFORCEMENT_ANNOTATION: &str = "fission.io/concurrency-enforcement";

pub(super) fn check(report: &mut Report<'_>, function: &Field<'_>) {
    let spec = function.at("spec");
    check_spec(report, &spec);
    match executor(&spec) {
        "container" => check_container(report, &spec.at("podspec")),
        name => check_code_is_named(report, &spec, name),
    }
    let verdict = if executor(&spec) == "poolmgr" {
        Verdict::Doubtful
    } else {
        Verdict::Broken
    };
    pod::check_resources(report, verdict, &spec.at("resources"));
    let annotations = function.at("metadata.annotations");
    let enforcement = annotations
        .entries()
        .find(|(key, value)| *key == ENFORCEMENT_ANNOTATION && value.text() != "strict");
    if let Some((_, value)) = enforcement.filter(|_| report.release >= Release::V1_26) {
        let message = format!("`{ENFORCEMENT_ANNOTATION}` has no effect unless it is \"strict\"");
        report.doubt(value.problem(codes::IGNORED_FIELD, message));
    }
}

/// The admission rules for a Function's spec, which also apply to a FunctionVersion's snapshot.
pub(super) fn check_spec(report: &mut Report<'_>, spec: &Field<'_>) {
    let (environment, package) = (spec.at("environment"), spec.at("package.packageref"));
    let has_any = |reference: &Field<'_>| reference.entries().any(|(_, value)| value.is_set());
    metadata::check_reference(report, &environment, has_any(&environment));
    metadata::check_reference(
        report,
        &package,
        has_any(&package) || spec.at("package.functionName").is_set(),
    );
    for mounted in spec
        .at("secrets")
        .items()
        .chain(spec.at("configmaps").items())
    {
        report.require_label(Verdict::Refused, &mounted.at("name"));
        report.require_own_namespace(Verdict::Refused, &mounted.at("namespace"));
    }
    check_strategy(report, spec);
    if executor(spec) == "container" && !spec.at("podspec").is_present() {
        report.refuse_whole(spec.at("podspec").must(
            codes::CONTAINER_FUNCTION,
            "be given for the container executor",
        ));
    }
    pod::check_safety(report, &spec.at("podspec"));
    function_features::check(report, spec);
    function_variables::check(report, spec);
}

/// The executor that runs the function.
pub(crate) fn executor<'a>(spec: &Field<'a>) -> &'a str {
    Some(
        spec.at("InvokeStrategy.ExecutionStrategy.ExecutorType")
            .text(),
    )
    .filter(|name| !name.is_empty())
    .unwrap_or("poolmgr")
}

fn check_strategy(report: &mut Report<'_>, spec: &Field<'_>) {
    let strategy = spec.at("InvokeStrategy");
    let (strategy_type, execution) = (
        strategy.at("StrategyType"),
        strategy.at("ExecutionStrategy"),
    );
    let executor = execution.at("ExecutorType");
    if report.release >= Release::V1_25
        && execution.is_present()
        && !executor.is_present()
        && !suits_any_executor(spec, &execution)
    {
        let problem = executor.problem(
            codes::MISSING_FIELD,
            "`ExecutionStrategy` needs the key `ExecutorType`",
        );
        report.refuse_whole(problem.with_help("add `ExecutorType: poolmgr`"));
    }
    let is_used = strategy_type.is_set()
        || execution
            .entries()
            .any(|(_, value)| value.is_set() || value.value.is_array());
    let choices: [(_, &[_]); 2] = [
        (&strategy_type, &["execution"]),
        (&executor, &["poolmgr", "newdeploy", "container"]),
    ];
    for (field, allowed) in choices {
        if field.is_set() {
            report.require_one_of(Verdict::Refused, field, allowed);
        } else if is_used {
            let problem = field.must(
                codes::MISSING_FIELD,
                "be set when any other field of `InvokeStrategy` is set",
            );
            let help = format!("write `{}: {}`", field.key(), allowed[0]);
            report.add(
                report.refused_if_fully_validated(Verdict::Doubtful),
                problem.with_help(help),
            );
        }
    }
    if matches!(executor.text(), "newdeploy" | "container") {
        check_scale(report, &execution);
    }
}

/// The CRD's CEL rules accept a missing `ExecutorType` if they would pass for every value of it.
fn suits_any_executor(spec: &Field<'_>, execution: &Field<'_>) -> bool {
    let [minimum, maximum, cpu] =
        ["MinScale", "MaxScale", "TargetCPUPercent"].map(|key| execution.at(key).number());
    spec.at("podspec").is_present()
        && maximum > 0
        && (0..=maximum).contains(&minimum)
        && (0..=100).contains(&cpu)
}

fn check_scale(report: &mut Report<'_>, execution: &Field<'_>) {
    let (minimum, maximum) = (execution.at("MinScale"), execution.at("MaxScale"));
    report.require_at_least(&minimum, 0);
    if maximum.number() < minimum.number().max(1) {
        report.refuse(maximum.must(codes::OUT_OF_RANGE, "be at least 1 and at least `MinScale`"));
    }
    report.require_range(Verdict::Refused, &execution.at("TargetCPUPercent"), 0..=100);
}

fn check_code_is_named(report: &mut Report<'_>, spec: &Field<'_>, executor: &str) {
    for name in [
        spec.at("environment.name"),
        spec.at("package.packageref.name"),
    ]
    .iter()
    .filter(|name| !name.is_set())
    {
        let problem = name.must(
            codes::MISSING_FIELD,
            &format!("be given for the {executor} executor to run anything"),
        );
        report.broken(problem.with_help("name the function's Environment and Package"));
    }
    let pod = spec.at("podspec");
    let mut variables = pod
        .at("containers")
        .items()
        .flat_map(|container| [container.at("env"), container.at("envFrom")]);
    if let Some(variables) = variables.find(Field::is_set) {
        let message = format!(
            "these variables never arrive, because the {executor} executor ignores a Function's `podspec`"
        );
        let problem = variables.problem(codes::IGNORED_FIELD, message);
        report.broken(problem.with_help("move them to the Environment's `runtime.container.env`"));
    } else if pod.entries().any(|(_, value)| value.is_set()) {
        let problem = pod.problem(
            codes::IGNORED_FIELD,
            format!("the {executor} executor ignores a Function's `podspec`"),
        );
        report.doubt(problem.with_help("move it to the Environment's `runtime.podspec`"));
    }
}

fn check_container(report: &mut Report<'_>, pod: &Field<'_>) {
    let grace_period = pod.at("terminationGracePeriodSeconds");
    if report.release < Release::Main && !grace_period.is_present() {
        let problem = grace_period.problem(
            codes::CONTAINER_FUNCTION,
            "without a grace period this release's container executor crashes",
        );
        report.broken(problem.with_help(
            "add `terminationGracePeriodSeconds: 65`, or more for a timeout above 60 seconds",
        ));
    }
    let containers = pod.at("containers");
    let Some(container) = containers
        .items()
        .next()
        .filter(|_| containers.count() == 1)
    else {
        let message = format!(
            "a container function needs exactly one container, and has {}",
            containers.count()
        );
        return report.broken(containers.problem(codes::CONTAINER_FUNCTION, message));
    };
    let (name, ports) = (container.at("name"), container.at("ports"));
    if !report.name.is_empty() && name.text() != report.name {
        report.broken(name.must(
            codes::CONTAINER_FUNCTION,
            &format!("be the function's name, {}", quote(report.name)),
        ));
    }
    if ports.count() != 1 {
        let message = format!(
            "a container function needs exactly one port, and has {}",
            ports.count()
        );
        report.broken(ports.problem(codes::CONTAINER_FUNCTION, message));
    }
    pod::check_image(report, Verdict::Broken, &container.at("image"));
    pod::check_resources(report, Verdict::Broken, &container.at("resources"));
}
