//! Specs are deployed as they were meant, or refused.

use fission_types::Release;
use fission_validate::{Checker, ManifestFile};
use serde_json::json;

use super::*;
use crate::{Owner, to_yaml};

const FUNCTION: &str = "kind: Function\nmetadata: {name: f}\nspec:\n  environment: {name: py}\n  package: {packageref: {name: p}}\n";

fn environment(spec: &str) -> String {
    format!(
        "kind: Environment\nmetadata: {{name: py}}\nspec:\n  version: 3\n  runtime:\n    image: img\n{spec}\n"
    )
}

fn loaded(text: &str) -> Project {
    load(&project(&[("specs/a.yaml", text)]))
}

#[test]
fn text_is_kept_as_typed_through_rendering() {
    for typed in [
        "012345",
        "1.10",
        "NO",
        "y",
        "0x1F",
        "1e3",
        "1_000",
        "+1",
        ".inf",
        "123456789012345678901234",
        "True",
    ] {
        let spec = format!(
            "    container:\n      env: [{{name: A, value: {typed}}}]\n    podspec:\n      nodeSelector: {{{typed}: {typed}}}"
        );
        let project = loaded(&environment(&spec));
        assert_eq!(project.diagnostics(), []);
        let yaml = to_yaml(&project.render(Release::default()).unwrap()).unwrap();
        let file = ManifestFile::read("all.yaml", yaml.as_bytes());
        let runtime = &file.documents()[0].value()["spec"]["runtime"];
        assert_eq!(runtime["container"]["env"][0]["value"], typed);
        assert_eq!(runtime["podspec"]["nodeSelector"], json!({typed: typed}));
    }
    let tagged = loaded(&environment("  imagepullsecret: !word"));
    assert_eq!(findings(&tagged), ["error manifest-syntax specs/a.yaml:7"]);
}

#[test]
fn a_bare_uid_still_names_what_it_named() {
    let root = folder(&[(
        "specs/a.yaml",
        "kind: DeploymentConfig\nname: shop\nuid: 0123",
    )]);
    assert_eq!(load(&root).owner(), &Owner::specs("shop", "83"));
}

#[test]
fn a_near_miss_of_a_key_is_an_error() {
    for (key, severity) in [
        ("hosts: [a.example]", "error"),
        ("hostname: a.example", "error"),
        ("relative_url: /a", "error"),
        ("metods: [GET]", "error"),
        ("colour: red", "warning"),
        ("colour: ''", "note"),
    ] {
        let project = loaded(&format!(
            "kind: HTTPTrigger\nmetadata: {{name: a}}\nspec:\n  {key}"
        ));
        assert_eq!(
            findings(&project),
            [format!("{severity} unknown-field specs/a.yaml:4")],
            "{key}"
        );
    }
    assert_mentions(
        &loaded(&environment("  podspec: {nodeName: a}")),
        "under `runtime`?",
    );
}

#[test]
fn an_environment_gets_a_pool_unless_no_function_wants_one() {
    let newdeploy =
        format!("{FUNCTION}  InvokeStrategy: {{ExecutionStrategy: {{ExecutorType: newdeploy}}}}");
    for (spec, function, size) in [
        ("", FUNCTION, Some(3)),
        ("", "", Some(3)),
        ("  poolsize: 1", FUNCTION, Some(1)),
        ("", &newdeploy, None),
    ] {
        let project = loaded(&format!("{}---\n{function}", environment(spec)));
        let found = project.objects()[0]
            .manifest()
            .get("/spec/poolsize")
            .cloned();
        assert_eq!(found, size.map(|size| json!(size)), "{function}");
    }
}

#[test]
fn a_grace_period_that_is_left_out_outlasts_a_call() {
    let project = loaded(&format!(
        "{}---\n{FUNCTION}  functionTimeout: 300",
        environment("")
    ));
    let rendered = project.render(Release::default()).unwrap();
    assert!(
        rendered[0]
            .get("/spec/terminationGracePeriod")
            .unwrap()
            .as_i64()
            >= Some(300)
    );
}

#[test]
fn what_could_never_reach_a_call_is_refused() {
    let variables = "  podspec: {containers: [{name: f, env: [{name: A, value: b}]}]}";
    for (spec, function, code) in [
        ("", variables, "ignored-field"),
        ("  poolsize: 0", "", "empty-pool"),
    ] {
        let found = loaded(&format!("{}---\n{FUNCTION}{function}", environment(spec)))
            .check(&Checker::default());
        assert!(
            found
                .iter()
                .any(|found| found.is_error() && found.code == code),
            "{found:?}"
        );
    }
}

#[test]
fn a_namespace_on_only_some_objects_is_a_warning() {
    for (namespace, is_warned) in [("shop", true), ("default", false)] {
        let route = format!("kind: HTTPTrigger\nmetadata: {{name: a, namespace: {namespace}}}");
        let found = loaded(&format!("{FUNCTION}---\n{route}")).check(&Checker::default());
        assert_eq!(
            found.iter().any(|found| found.code == "namespace-assumed"),
            is_warned
        );
    }
}

#[test]
fn a_missing_file_that_leaves_source_unzipped_is_the_error() {
    let package = PACKAGE.replace("deployment", "source");
    for (file, severity) in [("requirements.txt", "error"), ("main.go", "warning")] {
        let archive = format!("kind: ArchiveUploadSpec\nname: code\ninclude: [moved, {file}]");
        let root = project(&[
            ("specs/a.yaml", &archive),
            ("specs/b.yaml", &package),
            (file, "text"),
        ]);
        assert_eq!(
            findings(&load(&root)),
            [format!("{severity} pattern-unmatched specs/a.yaml:3")]
        );
    }
}

#[test]
fn a_secret_whose_manifest_is_in_the_project_draws_only_a_note() {
    let function = format!("{FUNCTION}  secrets: [{{name: key}}]");
    for (name, code) in [("key", "foreign-kind"), ("other", "missing-secret")] {
        let secret = format!("apiVersion: v1\nkind: Secret\nmetadata: {{name: {name}}}");
        let root = project(&[("specs/a.yaml", &function), ("k8s/secret.yaml", &secret)]);
        let found = load(&root).check(&Checker::default());
        let mut codes = found.iter().map(|found| found.code.as_str());
        assert_eq!(
            codes.rfind(|code| matches!(*code, "foreign-kind" | "missing-secret")),
            Some(code)
        );
    }
}

#[test]
fn a_strategy_needs_only_its_settings() {
    let project = loaded(&format!(
        "{FUNCTION}  InvokeStrategy: {{ExecutionStrategy: {{SpecializationTimeout: 200}}}}"
    ));
    let expected = json!({"StrategyType": "execution", "ExecutionStrategy": {"ExecutorType": "poolmgr", "SpecializationTimeout": 200}});
    assert_eq!(
        project.objects()[0].manifest().get("/spec/InvokeStrategy"),
        Some(&expected)
    );
}

#[test]
fn what_an_editor_put_in_unseen_is_named() {
    assert_mentions(
        &loaded(&environment("").replace("  version", "\u{a0}\u{a0}version")),
        "no-break space",
    );
    assert_mentions(
        &loaded(&format!("\u{feff}{FUNCTION}\u{feff}---\n{FUNCTION}")),
        "byte order mark",
    );
}
