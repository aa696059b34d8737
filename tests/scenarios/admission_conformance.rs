//! Holds the validator to the verdicts of clusters on the labelled manifests.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use fission_sdk::types::Release;
use fission_sdk::validate::Checker;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::built_examples::example;

#[derive(Deserialize)]
struct Case {
    id: String,
    manifest: Value,
    apiserver: BTreeMap<String, String>,
    webhook: BTreeMap<String, String>,
    field: Option<String>,
}

impl Case {
    /// What is wrong with `diagnostics`, given as JSON, for this case on `release`.
    fn fault(&self, release: &str, diagnostics: &[Value]) -> Option<String> {
        let errors: Vec<_> = diagnostics
            .iter()
            .filter(|found| found["severity"] == "error")
            .collect();
        let is_admitted =
            self.apiserver[release] == "accepted" && self.webhook[release] == "accepted";
        // An older release may refuse a newer kind or block before it gets to the labelled field.
        let is_on_the_way = |error: &Value, field: &str| {
            error["code"] == "kind-unavailable"
                || (error["code"] == "field-unavailable"
                    && field.starts_with(error["field"].as_str().unwrap()))
        };
        let holds = match &self.field {
            _ if is_admitted => errors.is_empty(),
            Some(field) => errors
                .iter()
                .any(|error| error["field"] == **field || is_on_the_way(error, field)),
            None => errors
                .iter()
                .any(|error| error["code"].as_str().unwrap().ends_with("-unavailable")),
        };
        (!holds).then(|| format!("{} on {release}: {}", self.id, json!(errors)))
    }
}

fn cases() -> Vec<Case> {
    let conformance =
        std::env::var_os("FISSION_CONFORMANCE_DIR").expect("FISSION_CONFORMANCE_DIR is not set");
    let text = fs::read_to_string(Path::new(&conformance).join("cases/admission.jsonl")).unwrap();
    let cases: Vec<_> = text
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    assert!(!cases.is_empty());
    cases
}

#[test]
#[ignore = "needs FISSION_CONFORMANCE_DIR"]
fn the_library_gives_each_verdict_and_names_the_field() {
    let mut faults = Vec::new();
    for case in cases() {
        for release in case.apiserver.keys() {
            let found =
                Checker::new(release.parse::<Release>().unwrap()).check_manifest(&case.manifest);
            faults.extend(case.fault(release, json!(found).as_array().unwrap()));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
#[ignore = "needs FISSION_CONFORMANCE_DIR"]
fn the_check_example_does_too() {
    let cases = cases();
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("cases.json");
    fs::write(
        &file,
        cases
            .iter()
            .map(|case| format!("{}\n", case.manifest))
            .collect::<String>(),
    )
    .unwrap();
    let mut faults = Vec::new();
    for release in cases[0].apiserver.keys() {
        let output = example("check")
            .arg(&file)
            .args(["--fission", release, "--json"])
            .output()
            .unwrap();
        assert_eq!(output.status.code(), Some(1));
        let report: Value = serde_json::from_slice(&output.stdout).unwrap();
        for (case, line) in cases.iter().zip(1..) {
            let found = report["diagnostics"]
                .as_array()
                .unwrap()
                .iter()
                .filter(|found| found["line"] == line);
            faults.extend(case.fault(release, &found.cloned().collect::<Vec<_>>()));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
