use fission_types::{Kind, Release};

use super::{Subject, packages, spec_of, target, triggers};
use crate::codes;
use crate::field::{Field, quote};
use crate::rules::{executor, grace_period};

const DEFAULT_TIMEOUT_SECONDS: i64 = 60;

pub(super) fn check(function: &mut Subject<'_>) {
    let spec = function.spec.clone();
    if executor(&spec) != "container" {
        check_code(function, &spec);
    }
    check_secrets_and_config_maps(function, &spec);
    check_scaling(function, &spec);
    for outcome in ["onSuccess", "onFailure"] {
        triggers::follow_function(function, &spec.at("invocation").at(outcome).at("function"));
    }
}

fn check_code(function: &mut Subject<'_>, spec: &Field<'_>) {
    let environment_id = target(&function.id, Kind::Environment, &spec.at("environment"));
    let package_id = target(&function.id, Kind::Package, &spec.at("package.packageref"));
    let environment = function.follow(&environment_id, &spec.at("environment.name"));
    if let Some(environment) = &environment {
        check_pool(function, spec, environment);
        check_sharing(function, spec, environment);
    }
    let Some(package) = function.follow(&package_id, &spec.at("package.packageref.name")) else {
        return;
    };
    // Nothing in Fission compares the two, and two environments may well run the same language.
    let built_for = target(&package_id, Kind::Environment, &package.at("environment"));
    if built_for != environment_id && !built_for.name.is_empty() && !environment_id.name.is_empty()
    {
        let (ours, theirs) = (quote(&environment_id.name), quote(&built_for.name));
        let message = format!(
            "the function runs on {ours}, but its package {} is made for {theirs}",
            quote(&package_id.name)
        );
        function.warn(
            spec.at("environment.name")
                .problem(codes::ENVIRONMENT_MISMATCH, message),
        );
    }
    if let Some(environment) = &environment {
        packages::check_jar(function, &package_id, &package, environment);
    }
}

fn check_pool(function: &mut Subject<'_>, spec: &Field<'_>, environment: &Field<'_>) {
    let has_no_pool =
        environment.at("version").number() == 3 && environment.at("poolsize").number() == 0;
    if executor(spec) == "poolmgr" && has_no_pool && !shares_pods(environment) {
        let message = "the poolmgr executor takes pods from the environment's pool, and `poolsize` there is 0";
        let package = function.world.find(&target(
            &function.id,
            Kind::Package,
            &spec.at("package.packageref"),
        ));
        // Code in an image gets a pool of its own.
        if !package.is_some_and(|package| spec_of(package).at("deployment.oci").is_present()) {
            function.error(
                spec.at("environment.name")
                    .problem(codes::EMPTY_POOL, message),
            );
        }
    }
    let timeout = spec.at("functionTimeout");
    let seconds = if timeout.number() > 0 {
        timeout.number()
    } else {
        DEFAULT_TIMEOUT_SECONDS
    };
    // A grace period of 0 is reported once, on the Environment.
    let grace = grace_period(function.world.release, environment);
    if (1..seconds).contains(&grace) {
        let message = format!(
            "a call may take {seconds} seconds, but the environment gives a replaced pod only {grace} to finish"
        );
        let name = function.id.name.clone();
        function.warn_once(&name, timeout.problem(codes::SHORT_GRACE_PERIOD, message));
    }
}

fn shares_pods(environment: &Field<'_>) -> bool {
    environment.at("allowedFunctionsPerContainer").text() == "infinite"
}

fn check_sharing(function: &mut Subject<'_>, spec: &Field<'_>, environment: &Field<'_>) {
    if function.world.release < Release::Main || !shares_pods(environment) {
        return;
    }
    let mount_paths = spec
        .at("secrets")
        .items()
        .chain(spec.at("configmaps").items())
        .map(|mount| mount.at("mountPath"));
    for field in mount_paths.chain([spec.at("state")]).filter(Field::is_set) {
        let message = format!(
            "`{}` cannot be used on an environment whose pods serve many functions",
            field.key()
        );
        function.error(field.problem(codes::SHARED_PODS, message));
    }
}

fn check_secrets_and_config_maps(function: &mut Subject<'_>, spec: &Field<'_>) {
    let surroundings = function.world.surroundings;
    let kinds = [
        (
            "Secret",
            codes::MISSING_SECRET,
            &surroundings.secrets,
            ["secrets", "valueFrom.secretKeyRef", "secretRef"],
        ),
        (
            "ConfigMap",
            codes::MISSING_CONFIG_MAP,
            &surroundings.config_maps,
            ["configmaps", "valueFrom.configMapKeyRef", "configMapRef"],
        ),
    ];
    for (kind, code, known, [mounts, in_variable, in_source]) in kinds {
        let variables = spec
            .at("env")
            .items()
            .map(|variable| variable.at(in_variable));
        let sources = spec
            .at("envFrom")
            .items()
            .map(|source| source.at(in_source));
        let needed = spec
            .at(mounts)
            .items()
            .chain(variables)
            .chain(sources)
            .filter(|used| !used.at("optional").is_set());
        for name in needed.map(|used| used.at("name")).filter(Field::is_set) {
            let problem =
                |state| name.problem(code, format!("the {kind} {} {state}", name.quoted()));
            match known.get(&(function.id.namespace.clone(), name.text().to_owned())) {
                Some(true) => {}
                Some(false) => function.error(problem("does not exist")),
                None => function.warn_once(
                    name.text(),
                    problem("must be on the cluster; that was not checked"),
                ),
            }
        }
    }
}

/// The autoscaler measures usage as a share of the resource request, which defaults to the limit.
fn check_scaling(function: &mut Subject<'_>, spec: &Field<'_>) {
    let strategy = spec.at("InvokeStrategy.ExecutionStrategy");
    if executor(spec) == "poolmgr"
        || strategy.at("MaxScale").number() <= strategy.at("MinScale").number().max(1)
    {
        return;
    }
    let mut holders: Vec<_> = spec
        .at("podspec.containers")
        .items()
        .chain([spec.clone()])
        .collect();
    if executor(spec) != "container" {
        let id = target(&function.id, Kind::Environment, &spec.at("environment"));
        let Some(environment) = function.world.find(&id).map(spec_of) else {
            return;
        };
        holders.extend(environment.at("runtime.podspec.containers").items());
        holders.extend([environment.at("runtime.container"), environment]);
    }
    let metrics = strategy
        .at("hpaMetrics")
        .items()
        .flat_map(|metric| [metric.at("resource"), metric.at("containerResource")]);
    let shares = metrics.filter(|metric| metric.at("target.type").text() == "Utilization");
    let target =
        Some(("cpu", strategy.at("TargetCPUPercent"))).filter(|(_, percent)| percent.is_set());
    for (name, field) in shares
        .map(|metric| (metric.at("name").text(), metric))
        .chain(target)
    {
        let mut amounts = holders.iter().flat_map(|holder| {
            ["requests", "limits"].map(|key| holder.at("resources").at(key).at(name))
        });
        if !amounts.any(|amount| amount.is_set() && amount.text() != "0") {
            let message = format!(
                "the function never scales, because it has no {name} request to measure its use against"
            );
            function.warn(field.problem(codes::SCALING_WITHOUT_REQUEST, message));
        }
    }
}

/// A FunctionVersion's snapshot has the same limits on shared pods as a Function.
pub(super) fn check_snapshot(version: &mut Subject<'_>) {
    let snapshot = version.spec.at("snapshot");
    let environment = version.world.find(&target(
        &version.id,
        Kind::Environment,
        &snapshot.at("environment"),
    ));
    if let Some(environment) = environment {
        check_sharing(version, &snapshot, &spec_of(environment));
    }
}
