use serde_json::{Value, json};

use crate::{
    BuildStatus, ErrorKind, ExecutorType, Function, FunctionSpec, HttpTrigger, Kind, Manifest,
    Package, Release,
};

fn manifest(kind: Kind, spec: Value) -> Manifest {
    Manifest::of_kind(
        kind,
        json!({"metadata": {"name": "hello", "namespace": "shop"}, "spec": spec}),
    )
}

#[test]
fn reads_what_go_writes() {
    let function = manifest(
        Kind::Function,
        json!({
            "environment": {"name": "", "namespace": ""},
            "package": {"packageref": {"name": "", "namespace": ""}},
            "InvokeStrategy": {"ExecutionStrategy": {"ExecutorType": ""}, "StrategyType": ""},
            "secrets": null,
            "resources": {"limits": {"cpu": 2}},
        }),
    );
    let spec = function.decode::<Function>().unwrap().spec;
    assert_eq!((spec.environment.name(), spec.package_name()), (None, None));
    assert_eq!(spec.executor(), ExecutorType::Poolmgr);
    assert_eq!(spec.resources.unwrap().limits.unwrap()["cpu"].0, "2");

    let mut package = manifest(
        Kind::Package,
        json!({"source": {"checksum": {}}, "deployment": {"literal": "aGk="}}),
    );
    package.set(
        "/status",
        json!({"buildstatus": "none", "lastUpdateTimestamp": null}),
    );
    let package: Package = package.decode().unwrap();
    assert!(package.spec.source().is_none());
    assert_eq!(
        package.spec.deployment().unwrap().literal(),
        Some(&b"hi"[..])
    );
    assert_eq!(package.build_status(), Some(&BuildStatus::None));
}

#[test]
fn keeps_unknown_keys_and_values() {
    let trigger = manifest(
        Kind::HttpTrigger,
        json!({"functionref": {"type": "shadow", "name": "a", "mirror": [1]}, "methods": ["QUERY"], "later": {"x": null}}),
    );
    assert_eq!(trigger.reencoded().unwrap(), trigger);
    assert_eq!(
        trigger.decode::<HttpTrigger>().unwrap().spec.methods[0].as_str(),
        "QUERY"
    );
}

#[test]
fn a_decode_error_names_object_and_field() {
    let error = manifest(Kind::Function, json!({"secrets": [{"name": 3}]}))
        .decode::<Function>()
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidInput);
    assert!(
        error
            .to_string()
            .starts_with("Function shop/hello: spec.secrets[0].name: "),
        "{error}"
    );
    assert!(
        manifest(Kind::Package, json!({}))
            .decode::<Function>()
            .is_err()
    );
}

#[test]
fn a_blank_environment_follows_the_release() {
    let mut function = Manifest::encode(&Function::new(
        "box",
        FunctionSpec::new(ExecutorType::Container),
    ))
    .unwrap();
    function.set("/status", json!({}));
    function.spell_for(Release::V1_23);
    assert_eq!(
        function.get("/spec/environment"),
        Some(&json!({"name": "", "namespace": ""}))
    );
    assert_eq!(function.get("/status"), None);
    function.spell_for(Release::V1_25);
    assert_eq!(
        function.get("/spec/environment"),
        Some(&json!({"namespace": ""}))
    );
}

#[test]
fn fields_know_their_release() {
    assert_eq!(
        Kind::Function.field_since("spec.secrets[2].mountPath"),
        Release::Main
    );
    assert_eq!(
        Kind::Function.field_since("spec.tool.toolName"),
        Release::V1_26
    );
    assert_eq!(
        Kind::Function.field_since("spec.environment.name"),
        Release::V1_22
    );
    assert_eq!(
        Kind::Function.field_since("spec.podspec.containers[0].env"),
        Release::V1_22
    );
    assert_eq!(Kind::Package.field_since("status.buildlog"), Release::V1_22);
    assert!(Kind::Workflow.crd_for(Release::V1_27).is_none());
}

#[test]
fn pointers_create_their_way_and_escape_slashes() {
    let mut object = manifest(
        Kind::Function,
        json!({"secrets": [{"name": "a"}], "tool": null}),
    );
    object.set("/spec/secrets/0/namespace", "shop");
    object.set("/spec/tool/alias", "live");
    object.set_annotation("example.com/note", "hi");
    assert_eq!(
        object.get("/spec"),
        Some(&json!({"secrets": [{"name": "a", "namespace": "shop"}], "tool": {"alias": "live"}}))
    );
    assert_eq!(object.annotation("example.com/note"), Some("hi"));
    object.remove_annotation("example.com/note");
    assert_eq!(object.get("/metadata/annotations"), Some(&json!({})));
}

#[test]
fn an_admission_counts_only_for_the_present_generation() {
    for (name, observed, counts) in [
        ("RouteAdmitted", Some(2), true),
        ("RouteAdmitted", Some(1), false),
        ("RouteAdmitted", None, false),
        ("Ready", Some(2), false),
    ] {
        let condition = json!({
            "type": name,
            "status": "False",
            "observedGeneration": observed,
            "lastTransitionTime": "2026-01-01T00:00:00Z",
        });
        let trigger = json!({
            "metadata": {"generation": 2},
            "spec": {},
            "status": {"conditions": [condition]},
        });
        let trigger = Manifest::of_kind(Kind::HttpTrigger, trigger);
        let trigger: HttpTrigger = trigger.decode().unwrap();
        assert_eq!(trigger.admission().is_some(), counts, "{name} {observed:?}");
    }
}

#[test]
fn a_manifest_finds_what_a_json_pointer_does_and_its_copy_is_its_own() {
    let json = serde_json::json!({"metadata": {"managedFields": [], "a/b": 1}, "spec": {"": 2, "list": [3, {"0": 4}]}});
    let original = crate::Manifest::of_kind(crate::Kind::Function, json);
    for pointer in
        "|/|spec|/spec/|/spec/list/1/0|/spec/list/2|/spec/list/x|/metadata/a~1b".split('|')
    {
        assert_eq!(
            original.get(pointer),
            original.as_json().pointer(pointer),
            "{pointer}"
        );
    }
    let mut copy = original.clone().without_managed_fields();
    copy.set("/spec/list/0", 5);
    for (manifest, first, is_whole) in [(original, 3, true), (copy, 5, false)] {
        assert_eq!(manifest.get("/spec/list/0"), Some(&first.into()));
        assert_eq!(manifest.get("/metadata/managedFields").is_some(), is_whole);
    }
}
