use fission_types::Diagnostic;
use fission_validate::Checker;

use super::*;

fn check(text: &str) -> Vec<Diagnostic> {
    Project::check_manifests("all.yaml", text.as_bytes(), &Checker::default()).unwrap()
}

#[test]
fn no_diagnostic_shows_a_secret() {
    let environment =
        "kind: Environment\nmetadata: {name: a}\nspec:\n  runtime:\n    container:\n      env:\n";
    let queue = "kind: MessageQueueTrigger\nmetadata: {name: a}\nspec:\n";
    let package = "kind: Package\nmetadata: {name: a}\nspec:\n  deployment:\n";
    for text in [
        format!("{environment}      - name: A\n        value: 8675309"),
        format!("{environment}      - name: A\n        valeu: x8675309"),
        format!("{environment}      - name: A\n        value: x8675309: b"),
        format!("{environment}      - name: A\n        value: a\n        value: x8675309"),
        format!("{environment}      - name: A\n      - value: x8675309\n        name: A"),
        format!("{environment}      - {{name: [], value: x8675309}}"),
        format!("{environment}      - A=x8675309"),
        format!("{environment}        A: x8675309"),
        format!("{queue}  metadata:\n    password: 8675309"),
        format!("{queue}  metadata: {{password: x8675309, port: 1}}"),
        format!("{queue}  metdata: {{password: x8675309}}"),
        format!("{package}    url: ftp://me:x8675309@host/a.zip"),
        format!("{package}    url: ftp://host/a.zip?signature=x8675309"),
        format!("{package}    url: me:x8675309@host/a.zip"),
        "kind: HTTPTrigger\nmetadata: {name: a}\nspec:\n  host: https://me:x8675309@host".into(),
        "kind: Secret\nstringData:\n  key: x8675309\n  key: y8675309".into(),
        "kind: Secret\nstringData:\n  key: |\n    a\n x8675309".into(),
        "---\n{apiVersion: v1, kind: Secret, stringData: {key: x8675309}}".into(),
        "---\npassword: x8675309".into(),
    ] {
        let text = format!("apiVersion: fission.io/v1\n{text}");
        let in_project = load(&project(&[("specs/a.yaml", &text)])).check(&Checker::default());
        let found = [check(&text), in_project].concat();
        assert!(
            !found.is_empty() && !format!("{found:?}").contains("8675309"),
            "{text}\n{found:#?}"
        );
    }
}

#[test]
fn a_lone_object_is_judged_by_admission_and_several_as_a_project() {
    let timer = |name: &str| {
        format!(
            "apiVersion: fission.io/v1\nkind: TimeTrigger\nmetadata: {{name: {name}}}\nspec:\n  cron: never\n  functionref: {{type: name, name: f}}\n"
        )
    };
    let summary = |text: &str| {
        let found = check(text).into_iter();
        Vec::from_iter(found.map(|found| format!("{} {}", found.severity, found.code)))
    };
    assert_eq!(summary(&timer("a")), ["warning invalid-cron"]);
    assert_eq!(
        summary(&format!("{}---\n{}", timer("a"), timer("b"))),
        ["error invalid-cron", "warning missing-function"].repeat(2)
    );
}

#[test]
fn a_helm_chart_is_explained() {
    let root = folder(&[
        ("Chart.yaml", "name: a"),
        ("templates/a.yaml", "name: {{ .Values.name }}"),
        ("files/main.py", ""),
    ]);
    assert!(Project::detect(root.path()));
    let error = Project::check_folder(root.path(), &Checker::default()).unwrap_err();
    assert!(error.help().unwrap().contains("helm template"));
    assert!(
        check("name: {{ .Values.name }}")[0]
            .help
            .as_ref()
            .unwrap()
            .contains("helm template")
    );
}
