//! No object may go unread in silence, since a prune would then delete it.

use super::*;

const ROUTE: &str = "apiVersion: fission.io/v1\nkind: HTTPTrigger\nmetadata: {name: route}\nspec: {relativeurl: /a}\n";

fn first_finding(files: &[(&str, &str)]) -> String {
    let project = load(&project(files));
    assert!(project.skipped_input().is_some(), "{files:?}");
    findings(&project).remove(0)
}

#[test]
fn a_document_that_was_meant_to_be_applied_is_an_error() {
    let indented = format!("{PACKAGE}  kind: HTTPTrigger\n");
    for (text, code) in [
        (ROUTE.replace("HTTPTrigger", "HttpTrigger"), "unknown-kind"),
        (ROUTE.replace("HTTPTrigger", "Route"), "unknown-kind"),
        ("apiVersion: v1\nkind: Functions".into(), "unknown-kind"),
        ("kind: TimerTrigger".into(), "unknown-kind"),
        (ROUTE.replace("kind:", "knd:"), "not-a-manifest"),
        (ROUTE.replace("spec:", "---\nspec:"), "not-a-manifest"),
        (
            format!("{ROUTE}{}", ROUTE.replace("route", "other")),
            "repeated-key",
        ),
        (
            "kind: List\nitems:\n- kind: Function\n  kind: Package".into(),
            "repeated-key",
        ),
        (indented, "unknown-field"),
        (format!("{ROUTE}host: a.example"), "unknown-field"),
        (format!("{PACKAGE}  deployment: {{url: a}}"), "repeated-key"),
        (
            "kind: DeploymentConfig\nname: shop\nuid: other".into(),
            "deployment-config-duplicate",
        ),
        (
            "kind: DeploymentConfig\nname: copy\nuid: 7c0f".into(),
            "deployment-config-duplicate",
        ),
    ] {
        let project = load(&project(&[("specs/vendor/a.yaml", &text)]));
        let cause = project.skipped_input().unwrap_or_else(|| panic!("{text}"));
        assert_eq!(
            (cause.is_error(), cause.code.as_str()),
            (true, code),
            "{text}"
        );
    }
}

#[test]
fn objects_in_a_file_of_another_name_stop_a_prune() {
    for name in ["route.yaml.txt", "route.json", "route.yam", "route"] {
        let path = format!("specs/{name}");
        assert_eq!(
            first_finding(&[(&path, ROUTE)]),
            format!("warning spec-skipped {path}:0")
        );
        let ignored = load(&project(&[(&path, ROUTE), ("specs/.specignore", name)]));
        assert_eq!(ignored.skipped_input(), None);
    }
}

#[test]
fn extensions_match_in_any_case_and_what_editors_leave_is_passed_over() {
    let project = load(&project(&[
        ("specs/b.YAML", ROUTE),
        ("specs/._b.yaml", "\0\u{5}\u{16}\u{7}"),
        ("specs/.#b.yaml", "user@host.1234: ["),
        ("specs/#b.yaml#", ROUTE),
        ("specs/b.yaml~", ROUTE),
        ("specs/b.yaml.orig", ROUTE),
        ("specs/.b.yaml.swp", ROUTE),
        ("specs/.ipynb_checkpoints/b-checkpoint.yaml", ROUTE),
        ("specs/again.yaml", CONFIG),
    ]));
    assert_eq!(
        (names(&project), project.diagnostics()),
        (vec!["route"], &[][..])
    );
}

#[cfg(unix)]
#[test]
fn a_folder_of_specs_that_became_a_link_is_an_error() {
    for (target, is_refused) in [("../routes", true), ("../gone", true), ("../code", false)] {
        let root = project(&[("routes/deep/a.yaml", ROUTE), ("code/main.py", "")]);
        std::os::unix::fs::symlink(target, root.path().join("specs/link")).unwrap();
        let expected = Vec::from_iter(is_refused.then_some("error spec-unreadable specs/link:0"));
        assert_eq!(findings(&load(&root)), expected, "{target}");
    }
}
