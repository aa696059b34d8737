//! The command line of `check`.

use serde_json::{Value, json};

use crate::built_examples::example;
use crate::folders::folder_with;

const TIMER: &str = "\
apiVersion: fission.io/v1
kind: TimeTrigger
metadata: {name: nightly, namespace: default}
spec:
  cron: 0 25 * * *
  functionref: {type: name, name: report}
";

const JVM_PROJECT: &str = "\
{kind: ArchiveUploadSpec, name: app, include: ['app/*']}
--- {kind: Environment, metadata: {name: jvm}, spec: {version: 3, runtime: {image: ghcr.io/fission/jvm-env}}}
--- {kind: Package, metadata: {name: app}, spec: {environment: {name: jvm}, deployment: {url: 'archive://app'}}}
--- {kind: Function, metadata: {name: app}, spec: {environment: {name: jvm}, package: {packageref: {name: app}}}}
";

struct Outcome {
    status: i32,
    json: Value,
    stderr: String,
}

impl Outcome {
    fn places(&self) -> Value {
        let place = |found: &Value| {
            json!([
                found["severity"],
                found["code"],
                found["file"],
                found["line"]
            ])
        };
        self.json["diagnostics"]
            .as_array()
            .unwrap()
            .iter()
            .map(place)
            .collect()
    }
}

/// Runs `check --json` in a folder that holds `files`.
fn check(files: &[(&str, &str)], arguments: &[&str]) -> Outcome {
    let folder = folder_with(files);
    let output = example("check")
        .current_dir(&folder)
        .args(arguments)
        .arg("--json")
        .output()
        .unwrap();
    Outcome {
        status: output.status.code().unwrap(),
        json: serde_json::from_slice(&output.stdout).unwrap(),
        stderr: String::from_utf8(output.stderr).unwrap(),
    }
}

#[test]
fn a_manifest_is_judged_by_the_release() {
    let run = |arguments| check(&[("in/timer.yaml", TIMER)], arguments);
    let admitted = run(&["in/timer.yaml"]);
    assert_eq!(
        (admitted.status, admitted.places()),
        (0, json!([["warning", "invalid-cron", "timer.yaml", 5]]))
    );

    let refused = run(&["in/timer.yaml", "--fission", "v1.23.0"]);
    assert_eq!(
        (refused.status, &refused.json["error"]["kind"]),
        (1, &json!("validation"))
    );
    assert!(
        refused.stderr.contains("5 |   cron: 0 25 * * *\n  |   ^\n"),
        "{}",
        refused.stderr
    );

    let allowed = run(&[
        "in/timer.yaml",
        "--fission",
        "v1.23.0",
        "--allow",
        "invalid-cron",
    ]);
    assert_eq!((allowed.status, allowed.places()), (0, json!([])));
}

#[test]
fn a_project_is_judged_as_a_deploy() {
    let config = "kind: DeploymentConfig\nname: shop\nuid: 5f0c\n";
    let outcome = check(
        &[("specs/timer.yaml", TIMER), ("specs/config.yaml", config)],
        &["."],
    );
    let expected = json!([
        ["error", "invalid-cron", "specs/timer.yaml", 5],
        ["error", "missing-function", "specs/timer.yaml", 6]
    ]);
    assert_eq!((outcome.status, outcome.places()), (1, expected));
}

#[test]
fn objects_without_a_namespace_are_judged_in_that_of_the_others() {
    let timer = TIMER.replace("default", "shop").replace("25", "5");
    let function = "kind: Function\nmetadata: {name: report}\nspec: {environment: {name: a}, package: {packageref: {name: b}}}";
    let outcome = check(
        &[
            ("specs/timer.yaml", &timer),
            ("specs/function.yaml", function),
        ],
        &["."],
    );
    assert!(
        outcome.stderr.contains("Function shop/report")
            && !outcome.stderr.contains("missing-function"),
        "{}",
        outcome.stderr
    );
}

#[test]
fn a_fault_that_two_levels_see_is_reported_once() {
    let files = [
        ("app/META-INF/MANIFEST.MF", "Manifest-Version: 1.0\n"),
        ("app/Main.class", "class"),
        ("specs/all.yaml", JVM_PROJECT),
    ];
    let outcome = check(&files, &["."]);
    assert_eq!(outcome.stderr.matches("jar-needs-keeparchive").count(), 1);
}

#[test]
fn code_is_judged_by_its_runtime() {
    let sound = check(
        &[("hello.py", "def main():\n    return 'hi'\n")],
        &["hello.py"],
    );
    assert_eq!((sound.status, sound.places()), (0, json!([])));
    let broken = check(
        &[("hello.py", "def main():\n    return 1 +\n")],
        &["hello.py"],
    );
    assert_eq!(
        (broken.status, broken.places()),
        (1, json!([["error", "syntax-error", "hello.py", 2]]))
    );
}

#[test]
fn a_missing_path_fails_and_wrong_flags_are_usage() {
    for (arguments, status) in [
        (&["none.yaml"][..], 1),
        (&["none"], 1),
        (&["timer.yaml", "--source"], 2),
        (&["timer.yaml", "--fission", "latest-ish"], 2),
    ] {
        let outcome = check(&[("timer.yaml", TIMER)], arguments);
        assert_eq!(outcome.status, status, "{arguments:?}");
        assert!(outcome.json["error"]["message"].is_string());
    }
}
