use fission_sdk::deploy::is_pinned;
use fission_sdk::project::grace_period_for;
use fission_sdk::types::{ExecutorType, FunctionSpec, Kind, Manifest};
use serde_json::{Value, json};

use super::{environment_name, health_check, missing, reference, resources};
use crate::attribute::Omitted::{IsDefault, OrZeroIsDefault};
use crate::attribute::Type::{Integer, Text, TextList};
use crate::attribute::{Attribute, set_or_remove};
use crate::plugin::Object;
use crate::plugin::messages::Diagnostic;
use crate::resource::Resource;

const EXECUTOR: &str = "/spec/InvokeStrategy/ExecutionStrategy/ExecutorType";
const MAX_SCALE: &str = "/spec/InvokeStrategy/ExecutionStrategy/MaxScale";
const IMAGE: &str = "/spec/podspec/containers/0/image";
const PORT: &str = "/spec/podspec/containers/0/ports/0/containerPort";
const TIMEOUT: &str = "/spec/functionTimeout";
const GRACE_PERIOD: &str = "/spec/podspec/terminationGracePeriodSeconds";
const DEFAULT_PORT: u16 = 8888;

pub(super) fn resource() -> Resource {
    let attributes = code()
        .into_iter()
        .chain(scaling())
        .chain(resources())
        .chain(mounts())
        .chain(health_check::attributes());
    Resource {
        rules,
        finish,
        ..Resource::new(
            "fission_function",
            Kind::Function,
            "A function: an entry point into a package, or a container.",
            attributes,
        )
    }
}

fn code() -> [Attribute; 6] {
    [
        environment_name("The environment that runs it. Required unless `image` is set."),
        Attribute::new("package_name", Text, "The package with its code. Required unless `image` is set.")
            .at("/spec/package/packageref/name")
            .written_by(write_package)
            .naming(Kind::Package),
        Attribute::new("entrypoint", Text, "What the runtime calls, such as `main.handler`. Empty means the runtime's default.")
            .at("/spec/package/functionName")
            .default("")
            .omitted(IsDefault)
            .decisive(),
        Attribute::new("image", Text, "The image of a container function.")
            .at(IMAGE)
            .read_by(|function| of_container(function, IMAGE))
            .written_by(write_image)
            .decisive(),
        Attribute::new("port", Integer, "The port on which that image serves HTTP. By default 8888.")
            .at(PORT)
            .read_by(|function| of_container(function, PORT))
            .written_by(write_port)
            .derived(&["image"], |values| values.text("image").map(|_| DEFAULT_PORT).into()),
        Attribute::new("executor_type", Text, "`poolmgr`, `newdeploy` or `container`. By default `poolmgr`, or `container` if `image` is set.")
            .at(EXECUTOR)
            .one_of(&["poolmgr", "newdeploy", "container"])
            .derived(&["image"], |values| values.text("image").map_or("poolmgr", |_| "container").into())
            .omitted(IsDefault)
            .decisive(),
    ]
}

fn scaling() -> [Attribute; 7] {
    [
        Attribute::new("function_timeout", Integer, "Seconds that a call may take.")
            .at(TIMEOUT)
            .written_by(write_timeout)
            .default(60)
            .omitted(OrZeroIsDefault),
        Attribute::new(
            "idle_timeout",
            Integer,
            "Seconds without a call before its pods are removed.",
        )
        .at("/spec/idletimeout")
        .default(120)
        .omitted(IsDefault),
        Attribute::new(
            "specialization_timeout",
            Integer,
            "Seconds that a pod may take to load the code.",
        )
        .at("/spec/InvokeStrategy/ExecutionStrategy/SpecializationTimeout")
        .default(120)
        .omitted(OrZeroIsDefault),
        Attribute::new(
            "min_scale",
            Integer,
            "The fewest pods. By default 1, or 0 on `poolmgr`, which ignores both scales.",
        )
        .at("/spec/InvokeStrategy/ExecutionStrategy/MinScale")
        .derived(&["executor_type"], |values| {
            i64::from(values.text("executor_type") != Some("poolmgr")).into()
        }),
        Attribute::new(
            "max_scale",
            Integer,
            "The most pods. By default `min_scale`, and at least 1.",
        )
        .at(MAX_SCALE)
        .derived(&["min_scale"], |values| {
            values
                .get("min_scale")
                .as_i64()
                .unwrap_or_default()
                .max(1)
                .into()
        })
        .omitted(OrZeroIsDefault),
        Attribute::new(
            "concurrency",
            Integer,
            "The most pods that `poolmgr` gives it.",
        )
        .at("/spec/concurrency")
        .default(500)
        .omitted(OrZeroIsDefault),
        Attribute::new(
            "requests_per_pod",
            Integer,
            "How many calls `poolmgr` sends to one pod at a time.",
        )
        .at("/spec/requestsPerPod")
        .default(1)
        .omitted(OrZeroIsDefault),
    ]
}

fn mounts() -> [Attribute; 2] {
    const SECRETS: &str = "/spec/secrets";
    const CONFIG_MAPS: &str = "/spec/configmaps";
    [
        Attribute::new(
            "secrets",
            TextList,
            "Secrets of its namespace to mount under `/secrets`.",
        )
        .at(SECRETS)
        .read_by(|function| mounted_names(function, SECRETS))
        .written_by(|function, names| mount(function, SECRETS, &names)),
        Attribute::new(
            "config_maps",
            TextList,
            "ConfigMaps of its namespace to mount under `/configs`.",
        )
        .at(CONFIG_MAPS)
        .read_by(|function| mounted_names(function, CONFIG_MAPS))
        .written_by(|function, names| mount(function, CONFIG_MAPS, &names)),
    ]
}

fn rules(values: &Object) -> Vec<Diagnostic> {
    let (needed, unused, executor): (&[_], &[_], _) = match values.text("executor_type") {
        None => return Vec::new(),
        Some("container") => (&["image"], &[], "container"),
        Some(executor) => (
            &["environment", "package_name"],
            &["image", "port"],
            executor,
        ),
    };
    let lacking = needed
        .iter()
        .filter(|name| values.is_blank(name))
        .map(|name| missing(name, &format!("on the {executor} executor")));
    let misplaced = unused
        .iter()
        .filter(|name| !values.get(name).is_null())
        .map(|name| {
            Diagnostic::error(
                "Invalid combination of arguments",
                format!("`{name}` is only for the container executor, not {executor}."),
            )
            .on(*name)
        });
    lacking
        .chain(misplaced)
        .chain(health_check::rules(values))
        .collect()
}

fn finish(function: &mut Manifest, values: &Object) {
    function.set("/spec/InvokeStrategy/StrategyType", "execution");
    // This run may have pinned the function to its old code, which the state does not show. Move it back.
    if is_pinned(function) {
        let (package, environment) = (values.get("package_name"), values.get("environment"));
        function.set("/spec/environment", reference(function, environment));
        write_package(function, package);
    }
    if function.text(EXECUTOR).is_none() {
        function.set(EXECUTOR, "poolmgr");
    }
    // On `poolmgr` a missing or zero maximum reads as the default, but the other executors need it.
    let lacks_maximum = function.get(MAX_SCALE).is_none_or(|maximum| maximum == 0);
    if lacks_maximum && function.executor() != ExecutorType::Poolmgr {
        set_or_remove(function, MAX_SCALE, values.get("max_scale"));
    }
}

fn write_package(function: &mut Manifest, name: Value) {
    if function.get("/spec/package/packageref/name") != Some(&name) {
        function.set("/spec/package/packageref", reference(function, name));
    }
}

/// A container's grace period follows its timeout, unless someone has given it a longer one.
fn write_timeout(function: &mut Manifest, seconds: Value) {
    let before = grace_period_for(function);
    set_or_remove(function, TIMEOUT, seconds);
    let period = of_container(function, GRACE_PERIOD).as_i64();
    if period.is_some_and(|period| period == before || period < grace_period_for(function)) {
        function.remove(GRACE_PERIOD);
    }
}

/// The other executors ignore a function's pod spec.
fn of_container(function: &Manifest, field: &str) -> Value {
    let is_container = function.executor() == ExecutorType::Container;
    function
        .get(field)
        .filter(|_| is_container)
        .cloned()
        .unwrap_or_default()
}

fn write_image(function: &mut Manifest, image: Value) {
    match image.as_str() {
        None => drop(function.remove("/spec/podspec")),
        Some(image) if function.get("/spec/podspec/containers/0").is_some() => {
            function.set(IMAGE, image)
        }
        Some(image) => function.set(
            "/spec/podspec",
            json!(FunctionSpec::container(function.name(), image, DEFAULT_PORT).pod_spec),
        ),
    }
}

fn write_port(function: &mut Manifest, port: Value) {
    if port.is_null() || function.get(IMAGE).is_none() {
        return;
    }
    if function.get(PORT).is_some() {
        function.set(PORT, port);
    } else {
        function.set(
            "/spec/podspec/containers/0/ports",
            json!([{"containerPort": port}]),
        );
    }
}

fn mounted<'a>(function: &'a Manifest, list: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
    function
        .get(list)
        .and_then(Value::as_array)
        .into_iter()
        .flatten()
}

fn mounted_names(function: &Manifest, list: &str) -> Value {
    mounted(function, list)
        .map(|mount| mount["name"].clone())
        .collect()
}

/// An entry that stays keeps its other fields, such as `mountPath`.
fn mount(function: &mut Manifest, list: &str, names: &Value) {
    let entry = |name: &Value| {
        let kept = mounted(function, list).find(|mount| mount["name"] == *name);
        kept.cloned()
            .unwrap_or_else(|| reference(function, name.clone()))
    };
    let entries = names
        .as_array()
        .map_or(Value::Null, |names| names.iter().map(entry).collect());
    set_or_remove(function, list, entries);
}
