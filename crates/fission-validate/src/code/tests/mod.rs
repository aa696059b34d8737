//! Each table pairs code with its verdict: the errors (`E`) and warnings (`W`), each with its line.

mod compiled;
#[cfg(all(
    feature = "python",
    feature = "javascript",
    feature = "ruby",
    feature = "php",
    feature = "go"
))]
mod conformance;
mod inference;
#[cfg(feature = "javascript")]
mod node;
mod perl;
#[cfg(feature = "php")]
mod php;
#[cfg(feature = "python")]
mod python;
#[cfg(all(
    feature = "python",
    feature = "javascript",
    feature = "ruby",
    feature = "php",
    feature = "go"
))]
mod reports;
#[cfg(all(
    feature = "python",
    feature = "javascript",
    feature = "ruby",
    feature = "php",
    feature = "go"
))]
mod robustness;
#[cfg(feature = "ruby")]
mod ruby;
mod shell;

use fission_package::Code;
use fission_types::{Diagnostic, Severity};

use crate::{Checker, CodeTarget};

type Files<'a> = &'a [(&'a str, &'a str)];

fn target(runtime: &str, entry_point: &str) -> CodeTarget {
    CodeTarget::new(format!("ghcr.io/fission/{runtime}-env")).with_entry_point(entry_point)
}

fn lone(text: impl Into<Vec<u8>>) -> Code {
    Code::bytes("code", text)
}

fn archive(files: Files<'_>) -> Code {
    Code::files(files.iter().copied())
}

fn diagnose(code: &Code, target: &CodeTarget) -> Vec<Diagnostic> {
    Checker::default().check_code(&code.scan().unwrap(), target)
}

fn summary(diagnostics: &[Diagnostic]) -> String {
    let describe = |diagnostic: &Diagnostic| {
        let line = diagnostic
            .line
            .map(|line| format!(":{line}"))
            .unwrap_or_default();
        format!(
            "{} {}{line}",
            if diagnostic.is_error() { "E" } else { "W" },
            diagnostic.code
        )
    };
    diagnostics
        .iter()
        .filter(|diagnostic| diagnostic.severity != Severity::Note)
        .map(describe)
        .collect::<Vec<_>>()
        .join(", ")
}

fn verdict(code: &Code, target: &CodeTarget) -> String {
    summary(&diagnose(code, target))
}

#[track_caller]
fn assert_verdicts(cases: impl Iterator<Item = (String, Vec<Diagnostic>, &'static str)>) {
    let wrong: Vec<_> = cases
        .filter(|(_, found, expected)| summary(found) != *expected)
        .map(|(code, found, expected)| {
            format!(
                "{code}\n  expected [{expected}], found [{}] {:?}",
                summary(&found),
                found.first().map(|first| &first.message)
            )
        })
        .collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[track_caller]
fn assert_files(target: &CodeTarget, cases: &[(&str, &'static str)]) {
    assert_verdicts(cases.iter().map(|(text, expected)| {
        (
            format!("{text:?}"),
            diagnose(&lone(*text), target),
            *expected,
        )
    }));
}

#[track_caller]
fn assert_archives(target: &CodeTarget, cases: &[(Files<'_>, &'static str)]) {
    assert_verdicts(cases.iter().map(|(files, expected)| {
        (
            format!("{files:?}"),
            diagnose(&archive(files), target),
            *expected,
        )
    }));
}

#[test]
fn an_unknown_image_is_said_to_be_unchecked() {
    let found = diagnose(&lone("anything"), &CodeTarget::new("registry.example/mine"));
    assert_eq!(found.len(), 1);
    assert_eq!(
        (found[0].severity, found[0].code.as_str()),
        (Severity::Note, "runtime-unknown")
    );
}

#[test]
fn an_allowed_code_is_left_out() {
    let (code, target) = (lone("date").scan().unwrap(), target("binary", ""));
    assert_eq!(
        summary(&Checker::default().check_code(&code, &target)),
        "E command-not-found:1"
    );
    assert_eq!(
        Checker::default()
            .allow("command-not-found")
            .check_code(&code, &target),
        []
    );
}

#[test]
fn a_shape_that_the_runtime_cannot_load_is_an_error() {
    let (folder, target) = (
        archive(&[("run.sh", "echo ok")]),
        target("binary", "run.sh"),
    );
    assert_eq!(verdict(&folder, &target), "");
    assert_eq!(
        verdict(&folder, &target.clone().with_env_version(1)),
        "E package-shape-unsupported"
    );
    assert_eq!(
        verdict(&folder, &target.clone().with_keep_archive(true)),
        "E package-shape-unsupported"
    );
    assert_eq!(
        verdict(&lone("echo ok"), &target.with_source(true)),
        "E package-shape-unsupported"
    );
}

#[test]
fn what_depends_on_the_image_is_certain_only_on_the_current_one() {
    let on = |image| verdict(&lone("date"), &CodeTarget::new(image));
    for image in [
        "ghcr.io/fission/binary-env:latest",
        "ghcr.io/fission/binary-env:1.33.0",
    ] {
        assert_eq!(on(image), "E command-not-found:1", "{image}");
    }
    for image in [
        "ghcr.io/fission/binary-env:1.20.0",
        "fission/binary-env",
        "registry.example:5000/binary-env",
        "ghcr.io/fission/binary-env@sha256:00",
    ] {
        assert_eq!(on(image), "W command-not-found:1", "{image}");
    }
}

#[test]
fn a_target_is_read_from_the_objects() {
    let object = |spec| serde_json::json!({"metadata": {"name": "hello"}, "spec": spec});
    let environment = serde_json::json!({"version": 2, "keeparchive": true, "runtime": {"image": "node-env"}, "builder": {"image": "mine", "command": "build"}});
    let package = serde_json::json!({"environment": {"name": "hello", "namespace": ""}, "source": {"url": "archive://code"}, "buildcmd": "./build.sh"});
    let function = serde_json::json!({"environment": {"name": "hello", "namespace": ""}, "package": {"functionName": "api.get"}});
    let found = CodeTarget::for_function(
        &serde_json::from_value(object(environment)).unwrap(),
        &serde_json::from_value(object(package)).unwrap(),
        &serde_json::from_value(object(function)).unwrap(),
    );
    let expected = CodeTarget::new("node-env")
        .with_env_version(2)
        .with_keep_archive(true)
        .with_entry_point("api.get");
    assert_eq!(
        found,
        expected
            .with_source(true)
            .with_builder("mine")
            .with_build_command("./build.sh")
    );
}
