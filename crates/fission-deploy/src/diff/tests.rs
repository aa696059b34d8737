use fission_package::Code;
use fission_types::{Kind, Manifest, Release};
use serde_json::{Value, json};

use super::{Comparison, field_changes, file_changes, keep_unknown_fields};
use crate::Action;

fn object(kind: Kind, spec: Value) -> Manifest {
    Manifest::of_kind(kind, json!({"metadata": {"name": "a"}, "spec": spec}))
}

fn changes(kind: Kind, release: Release, before: Value, after: Value) -> Vec<String> {
    let (before, after) = (object(kind, before), object(kind, after));
    let comparison = Comparison::of(&after, release);
    field_changes(
        &comparison.normalised(&before),
        &comparison.normalised(&after),
    )
    .iter()
    .map(ToString::to_string)
    .collect()
}

#[test]
fn what_go_and_the_api_server_add_is_no_change() {
    let written = json!({
        "package": {"packageref": {"name": "p"}},
        "resources": {"limits": {"cpu": 0.5, "memory": "1Gi"}, "requests": {"cpu": "1000m"}},
        "invocation": {"maxAge": "1m"},
        "podspec": {"containers": [{"name": "a", "ports": [{"containerPort": 80}], "stdin": false}]},
    });
    let stored = json!({
        "package": {"packageref": {"name": "p", "resourceversion": "7"}, "functionName": ""},
        "resources": {"limits": {"cpu": "500m", "memory": "1024Mi"}, "requests": {"cpu": 1}},
        "invocation": {"maxAge": "1m0s"},
        "podspec": {"containers": [{"name": "a", "ports": [{"containerPort": 80, "protocol": "TCP"}], "resources": {}}]},
        "secrets": null,
        "InvokeStrategy": {"ExecutionStrategy": {"ExecutorType": "", "MinScale": 0}},
    });
    assert_eq!(
        changes(Kind::Function, Release::Main, stored, written),
        [""; 0]
    );
    assert_eq!(
        changes(
            Kind::TimeTrigger,
            Release::V1_22,
            json!({"method": "POST", "subpath": "/"}),
            json!({})
        ),
        [""; 0]
    );
}

#[test]
fn a_zero_that_means_something_is_a_change() {
    let grace = |release, before| {
        changes(
            Kind::Environment,
            release,
            json!({"terminationGracePeriod": before}),
            json!({}),
        )
    };
    assert!(grace(Release::V1_27, 0).is_empty() && grace(Release::Main, 90).is_empty());
    assert_eq!(
        grace(Release::Main, 0),
        ["spec.terminationGracePeriod: (none) -> 90"]
    );
    let pod = |context| json!({"podspec": {"securityContext": context}});
    assert_eq!(
        changes(
            Kind::Function,
            Release::V1_27,
            pod(json!({})),
            pod(json!({"runAsUser": 0}))
        ),
        ["spec.podspec.securityContext.runAsUser: (none) -> 0"]
    );
    let weights = |weights| json!({"functionref": {"functionweights": weights}});
    assert_eq!(
        changes(
            Kind::HttpTrigger,
            Release::V1_27,
            weights(json!({"a": 100})),
            weights(json!({"a": 100, "b": 0}))
        )
        .len(),
        1
    );
}

#[test]
fn values_that_may_be_secret_are_hidden() {
    let variables = |list| json!({"runtime": {"container": {"env": list}}});
    let [one, two] = ["hunter1", "hunter2"].map(|value| json!({"name": "KEY", "value": value}));
    let url = |url| json!({"deployment": {"url": url}});
    let shown = [
        changes(
            Kind::Environment,
            Release::V1_27,
            variables(json!([one])),
            variables(json!([two])),
        ),
        changes(
            Kind::Environment,
            Release::V1_27,
            json!({}),
            variables(json!([two])),
        ),
        changes(
            Kind::Package,
            Release::V1_27,
            url("https://me:hunter1@host/a"),
            url("https://host/a?token=hunter2"),
        ),
    ];
    assert!(
        shown
            .iter()
            .all(|lines| lines.len() == 1 && !lines[0].contains("hunter")),
        "{shown:?}"
    );
}

#[test]
fn unknown_fields_stay_and_known_ones_go() {
    let live = json!({"later": 1, "concurrency": 5, "podspec": {"containers": [{"name": "b"}, {"name": "a", "later": 2, "tty": true}]}});
    let mut target = object(
        Kind::Function,
        json!({"podspec": {"containers": [{"name": "a"}]}}),
    );
    keep_unknown_fields(&mut target, &object(Kind::Function, live));
    assert_eq!(
        target.get("/spec"),
        Some(&json!({"later": 1, "podspec": {"containers": [{"name": "a", "later": 2}]}}))
    );
}

#[test]
fn files_are_listed_by_what_happened_to_them() {
    let before = Code::files([("edited", "1"), ("gone", "1"), ("kept", "1"), ("mode", "1")])
        .scan()
        .unwrap();
    let after = Code::files([("edited", "2"), ("kept", "1"), ("mode", "1"), ("new", "1")])
        .with_executable("mode")
        .scan()
        .unwrap();
    let found: Vec<_> = file_changes(Some(&before), &after)
        .into_iter()
        .map(|file| (file.action, file.path))
        .collect();
    let expected = [
        (Action::Update, "edited"),
        (Action::Delete, "gone"),
        (Action::Update, "mode"),
        (Action::Create, "new"),
    ];
    assert_eq!(
        found,
        expected.map(|(action, path)| (action, path.to_owned()))
    );
}
