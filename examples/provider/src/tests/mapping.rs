//! Between attributes and Fission's objects.

use fission_sdk::types::Manifest;
use serde_json::{Value, json};

use super::to_json;
use crate::plugin::Object;
use crate::resource::Resource;
use crate::resources::named;

fn object(values: Value) -> Object {
    let mut object = Object::default();
    object.set("id", "shop/hello");
    object.set("name", "hello");
    values
        .as_object()
        .unwrap()
        .iter()
        .for_each(|(name, value)| object.set(name, value.clone()));
    object
}

fn live(resource: &Resource, spec: Value) -> Manifest {
    Manifest::of_kind(
        resource.kind,
        json!({"metadata": {"name": "hello", "namespace": "shop", "uid": "1"}, "spec": spec}),
    )
}

/// Imports `live`, and applies a configuration that differs from it by `changes`.
fn updated(resource: &Resource, live: &Manifest, changes: Value) -> Manifest {
    let prior = resource.observe(live, &object(json!({})));
    let mut planned = prior.clone();
    changes
        .as_object()
        .unwrap()
        .iter()
        .for_each(|(name, value)| planned.set(name, value.clone()));
    resource.update(live, &prior, &planned)
}

#[test]
fn what_fission_assumes_reads_as_the_default() {
    let resource = named("fission_function").unwrap();
    let execution =
        json!({"ExecutorType": "", "MinScale": 0, "MaxScale": 0, "SpecializationTimeout": 0});
    let function = live(
        resource,
        json!({"secrets": null, "resources": {}, "InvokeStrategy": {"ExecutionStrategy": execution}}),
    );
    let mut imported = to_json(resource, &resource.observe(&function, &object(json!({}))));
    imported["uid"].take();
    assert_eq!(
        imported,
        to_json(resource, &resource.effective(&object(json!({}))))
    );

    let deployed = updated(resource, &function, json!({"executor_type": "newdeploy"}));
    assert_eq!(
        deployed.get("/spec/InvokeStrategy/ExecutionStrategy/MaxScale"),
        Some(&json!(1))
    );
}

#[test]
fn another_spelling_is_not_drift_but_another_value_is() {
    let (function, trigger) = ("fission_function", "fission_http_trigger");
    let limits = |cpu: Value| json!({"resources": {"limits": {"cpu": cpu}}});
    for (type_name, name, prior, spec, expected) in [
        (
            function,
            "resource_limits",
            json!({"cpu": "1000m"}),
            limits(json!(1)),
            json!({"cpu": "1000m"}),
        ),
        (
            function,
            "resource_limits",
            json!({"cpu": "1000m"}),
            limits(json!(2)),
            json!({"cpu": "2"}),
        ),
        (function, "secrets", json!([]), json!({}), json!([])),
        (function, "secrets", json!(["key"]), json!({}), json!(null)),
        (
            function,
            "entrypoint",
            json!("main.run"),
            json!({}),
            json!(""),
        ),
        (
            trigger,
            "methods",
            json!(["POST", "GET"]),
            json!({"methods": ["GET", "POST"]}),
            json!(["POST", "GET"]),
        ),
        (
            trigger,
            "methods",
            json!(["GET"]),
            json!({"methods": ["GET"], "method": "PUT"}),
            json!(["GET", "PUT"]),
        ),
        (trigger, "methods", json!(["GET"]), json!({}), json!(null)),
        (
            trigger,
            "ingress_host",
            json!(null),
            json!({"ingressconfig": {"host": "*"}}),
            json!(null),
        ),
        (
            "fission_environment",
            "poolsize",
            json!(3),
            json!({}),
            json!(0),
        ),
    ] {
        let resource = named(type_name).unwrap();
        assert_eq!(
            resource
                .observe(&live(resource, spec), &object(json!({name: prior})))
                .get(name),
            expected,
            "{name} {prior}"
        );
    }
}

#[test]
fn an_update_keeps_what_no_attribute_covers() {
    let resource = named("fission_function").unwrap();
    let container = json!({"name": "hello", "image": "web:1", "ports": [{"containerPort": 80, "name": "web"}], "args": ["serve"], "invented": 1});
    let spec = json!({
        "InvokeStrategy": {"StrategyType": "execution", "ExecutionStrategy": {"ExecutorType": "container", "MinScale": 1, "MaxScale": 2, "TargetCPUPercent": 50}},
        "secrets": [{"namespace": "shop", "name": "key", "mountPath": "keys"}],
        "podspec": {"containers": [container], "nodeSelector": {"disk": "fast"}},
    });
    let mut expected = live(resource, spec);
    let function = updated(
        resource,
        &expected,
        json!({"image": "web:2", "secrets": ["key", "token"]}),
    );
    expected.set("/spec/podspec/containers/0/image", "web:2");
    expected.set("/spec/secrets", json!([{"namespace": "shop", "name": "key", "mountPath": "keys"}, {"namespace": "shop", "name": "token"}]));
    assert_eq!(function, expected);
}

#[test]
fn a_trigger_moves_between_one_function_and_weights() {
    let resource = named("fission_http_trigger").unwrap();
    let single = json!({"type": "name", "name": "old"});
    let trigger = live(
        resource,
        json!({"functionref": single, "relativeurl": "/hello", "methods": ["GET"]}),
    );
    let split = updated(
        resource,
        &trigger,
        json!({"function": null, "function_weights": {"old": 90, "new": 10}}),
    );
    assert_eq!(
        split.get("/spec/functionref"),
        Some(
            &json!({"type": "function-weights", "name": "", "functionweights": {"old": 90, "new": 10}})
        )
    );
    assert_eq!(
        updated(
            resource,
            &split,
            json!({"function": "old", "function_weights": null})
        ),
        trigger
    );
}

#[test]
fn a_field_leads_to_its_attribute() {
    for (type_name, field, attribute) in [
        ("fission_function", "spec.secrets[1].name", Some("secrets")),
        (
            "fission_function",
            "spec.resources.limits.cpu",
            Some("resource_limits"),
        ),
        (
            "fission_function",
            "spec.podspec.containers[0].image",
            Some("image"),
        ),
        ("fission_function", "spec.podspec", Some("image")),
        ("fission_function", "spec.onceOnly", None),
        ("fission_function", "spec", None),
        (
            "fission_http_trigger",
            "spec.functionref.functionweights.old",
            Some("function_weights"),
        ),
        ("fission_http_trigger", "metadata.name", Some("name")),
    ] {
        assert_eq!(
            named(type_name).unwrap().attribute_of(field),
            attribute,
            "{field}"
        );
    }
}

#[test]
fn a_configuration_that_cannot_be_meant_is_refused() {
    for (type_name, config, attributes) in [
        (
            "fission_function",
            json!({}),
            vec!["environment", "package_name"],
        ),
        ("fission_function", json!({"image": "web"}), vec![]),
        (
            "fission_function",
            json!({"executor_type": "container"}),
            vec!["image"],
        ),
        (
            "fission_function",
            json!({"executor_type": "poolmgr", "environment": "a", "package_name": "b", "port": 80}),
            vec!["port"],
        ),
        (
            "fission_function",
            json!({"image": "web", "secrets": [null]}),
            vec!["secrets"],
        ),
        (
            "fission_package",
            json!({"environment": "", "deploy_type": "zip"}),
            vec!["environment", "deploy_type", "source_dir"],
        ),
        (
            "fission_http_trigger",
            json!({"function": "a", "function_weights": {"a": 0.5}}),
            vec!["function_weights", "function", "url"],
        ),
    ] {
        let found = named(type_name).unwrap().validate(&object(config.clone()));
        let found: Vec<_> = found
            .iter()
            .map(|diagnostic| {
                diagnostic.attribute.as_ref().unwrap().steps[0]
                    .attribute_name
                    .as_str()
            })
            .collect();
        assert_eq!(found, attributes, "{config}");
    }
}
