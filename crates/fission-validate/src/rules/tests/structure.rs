use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::testing::seeded;

#[test]
fn a_plain_object_of_each_kind_is_clean_where_the_kind_exists() {
    for &kind in Kind::all() {
        assert_cases(kind, "ok <- {}");
    }
    assert_cases(Kind::FissionTenant, "EEEEE.. kind-unavailable kind <- {}");
}

#[test]
fn keys_and_types() {
    assert_cases(
        Kind::Environment,
        r#"
        EEEEEEE unknown-field spec.poolSize <- spec: {poolSize: 1}
        EEEEEEE unknown-field metadata.label <- metadata: {label: {}}
        EEEEEEE missing-field spec.version <- spec: {version: null}
        EEEEEEE missing-field spec <- spec: null
        EEEEEEE wrong-type spec.version <- spec: {version: "3"}
        EEEEEEE wrong-type spec.runtime <- spec: {runtime: [a]}
        EEEEEEE wrong-type spec.resources.limits.cpu <- spec: {resources: {limits: {cpu: 0.5}}}
        EEEEEEE wrong-type spec.resources.limits.memory <- spec: {resources: {limits: {memory: 1GB}}}
        ok <- spec: {resources: {limits: {cpu: "0.5", memory: 134217728}}, builder: {image: null}}
        EE..... field-unavailable status <- status: {}
        EE..... field-unavailable status <- status: {observedGeneration: dropped}
        --EEEEE unknown-field status.ready <- status: {ready: true}
        EEEEEEE wrong-type spec.runtime.container.args[0] <- spec: {runtime: {container: {name: a, args: [null]}}}
        EEEEEEE repeated-item spec.runtime.container.env[1] <- spec: {runtime: {container: {name: a, env: [{name: A}, {name: A}]}}}
        EEEEEEE repeated-item spec.builder.container.ports[1] <- spec: {builder: {container: {name: a, ports: [{containerPort: 1}, {containerPort: 1, protocol: TCP}]}}}
        ok <- spec: {builder: {container: {name: a, ports: [{containerPort: 1}, {containerPort: 1, protocol: UDP}]}}}
        EEEEEEE out-of-range spec.builder.podspec.priority <- spec: {builder: {podspec: {containers: [], priority: 2147483648}}}
        E..EEEE field-unavailable spec.builder.podspec.workloadRef <- spec: {builder: {podspec: {containers: [], workloadRef: {name: a, podGroup: b}}}}
    "#,
    );
}

#[test]
fn metadata() {
    assert_cases(
        Kind::TimeTrigger,
        r#"
        EEEEEEE invalid-name metadata.name <- metadata: {name: Weekly_Report}
        EEEWWWW invalid-name metadata.name <- metadata: {name: a.b}
        EEEEEEE missing-field metadata.name <- metadata: {name: null}
        ok <- metadata: {name: null, generateName: timer-}
        EEEEEEE invalid-name metadata.generateName <- metadata: {name: null, generateName: Timer-}
        EEEEEEE invalid-value metadata.ownerReferences[0].apiVersion <- metadata: {ownerReferences: [{apiVersion: apps/, kind: A, name: a, uid: a}]}
        EEEEEEE invalid-name metadata.namespace <- metadata: {namespace: a.b}
        EEEEEEE invalid-label metadata.labels <- metadata: {labels: {a: "b c"}}
        EEEEEEE invalid-label metadata.labels <- metadata: {labels: {a/b/c: d}}
        EEEEEEE invalid-label metadata.annotations <- metadata: {annotations: {"a b": c}}
        ok <- metadata: {labels: {app.kubernetes.io/name: ""}, annotations: {Example.COM/note: "any text"}}
    "#,
    );
    assert_cases(Kind::CanaryConfig, "ok <- metadata: {name: a.b}");
}

fn first_error(manifest: &Value) -> Option<(String, String)> {
    let error = Checker::default()
        .check_manifest(manifest)
        .into_iter()
        .find(|found| found.is_error())?;
    Some((error.code, error.help.unwrap()))
}

#[test]
fn size_limits_hold_to_the_byte() {
    for (extra, code) in [(0, None), (1, Some("too-large"))] {
        let mut timer = object(Kind::TimeTrigger, "");
        timer["metadata"]["annotations"] = json!({"k": "v".repeat(262_143 + extra)});
        let mut package = object(Kind::Package, "");
        package["spec"]["deployment"]["literal"] =
            format!("{}{}", "AAAA".repeat(87_381), ["AA==", "AAA="][extra]).into();
        for manifest in [timer, package] {
            assert_eq!(
                first_error(&manifest).map(|(code, _)| code).as_deref(),
                code
            );
        }
    }
}

#[test]
fn slips_get_a_suggestion() {
    for (kind, patch, help) in [
        (
            Kind::Function,
            "spec: {functiontimeout: 5}",
            "did you mean `functionTimeout`?",
        ),
        (
            Kind::Environment,
            "spec: {command: x}",
            "did you mean to put it under `builder`?",
        ),
        (
            Kind::HttpTrigger,
            "spec: {methods: [get]}",
            "did you mean `GET`?",
        ),
        (
            Kind::HttpTrigger,
            "kind: HttpTrigger",
            "did you mean `HTTPTrigger`?",
        ),
        (
            Kind::HttpTrigger,
            "apiVersion: fision.io/v1",
            "write `apiVersion: fission.io/v1`",
        ),
    ] {
        assert_eq!(first_error(&object(kind, patch)).unwrap().1, help);
    }
}

#[test]
fn objects_of_other_groups_are_said_to_be_unchecked() {
    for (api_version, kind) in [("v1", "ConfigMap"), ("argoproj.io/v1alpha1", "Workflow")] {
        let found =
            Checker::default().check_manifest(&json!({"apiVersion": api_version, "kind": kind}));
        assert_eq!(
            (found.len(), found[0].severity, found[0].code.as_str()),
            (1, Severity::Note, "foreign-kind")
        );
    }
}

#[test]
fn a_file_reports_every_problem_on_its_line_and_a_code_can_be_allowed() {
    let text = "apiVersion: fission.io/v1\nkind: TimeTrigger\nmetadata: {name: A}\nspec:\n  cronn: x\n---\nkind: [\n";
    let lines_and_codes = |checker: Checker| -> Vec<_> {
        let found = checker.check_manifest_file("a.yaml", text.as_bytes());
        found
            .iter()
            .map(|found| format!("{} {}", found.line.unwrap(), found.code))
            .collect()
    };
    let all = [
        "3 invalid-name",
        "4 missing-field",
        "4 missing-field",
        "5 unknown-field",
        "7 manifest-syntax",
    ];
    assert_eq!(lines_and_codes(Checker::default()), all);
    assert_eq!(
        lines_and_codes(Checker::default().allow("missing-field")),
        [all[0], all[3], all[4]]
    );
    assert_eq!(
        Checker::default().check_manifest_file("a.yaml", b"# nothing\n")[0].code,
        "not-a-manifest"
    );
}

fn pointers(value: &Value, pointer: String, all: &mut Vec<String>) {
    for (key, child) in value.as_object().into_iter().flatten() {
        pointers(child, format!("{pointer}/{key}"), all);
    }
    all.push(pointer);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn no_value_in_any_place_panics(
        kind in prop::sample::select(Kind::all()),
        place in any::<prop::sample::Index>(),
        junk in prop_oneof![
            any::<String>().prop_map(Value::from),
            any::<i64>().prop_map(Value::from),
            any::<f64>().prop_map(Value::from),
            Just(json!([null, {}])),
            Just(json!({"": []})),
        ],
    ) {
        let (mut manifest, mut all) = (object(kind, ""), Vec::new());
        pointers(&manifest, String::new(), &mut all);
        *manifest.pointer_mut(place.get::<String>(&all)).unwrap() = junk;
        let checker = Checker::new(Release::Main);
        let mut found = checker.check_manifest(&manifest);
        found.extend(checker.check_objects(&[fission_types::Manifest::of_kind(kind, manifest)], &Default::default()));
        prop_assert!(found.iter().all(|found| found.help.is_some() && found.field.is_some()));
    }
}
