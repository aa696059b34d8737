//! The command line of `check`.

use std::fs::{self, File};
use std::process::Stdio;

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

#[test]
fn a_file_its_folder_and_standard_input_give_the_same_findings() {
    let code = folder_with(&[("hello.sh", "if true\n")]);
    let mut render = example("deploy");
    let rendered = render
        .arg(code.path().join("hello.sh"))
        .args(["--render", "--no-check"])
        .output()
        .unwrap();
    let manifests = format!(
        "{}---\n{TIMER}",
        String::from_utf8(rendered.stdout).unwrap()
    );
    let manifests = manifests.replace(
        "name: nightly,",
        "name: nightly, annotations: {fission-uid: a},",
    );
    let folder = folder_with(&[
        ("all.yaml", &manifests),
        ("LICENSE", "MIT"),
        ("Makefile", "all:"),
    ]);
    let [file, others @ ..] = ["all.yaml", ".", "-"].map(|path| {
        let input = File::open(folder.path().join("all.yaml")).unwrap();
        let output = example("check")
            .current_dir(&folder)
            .args([path, "--json"])
            .stdin(input)
            .output()
            .unwrap();
        let json: Value = serde_json::from_slice(&output.stdout).unwrap();
        let found = json["diagnostics"].as_array().unwrap().iter();
        let mut found: Vec<_> = found
            .map(|found| {
                format!("{} {} {}", found["severity"], found["code"], found["line"])
                    .replace('"', "")
            })
            .collect();
        found.sort();
        found
    });
    assert!(
        file[0].starts_with("error invalid-cron") && file[1] == "error syntax-error 1",
        "{file:?}"
    );
    assert_eq!(others, [file.clone(), file]);
}

#[test]
fn notes_are_counted_and_shown_on_request() {
    let folder = folder_with(&[("map.yaml", "apiVersion: v1\nkind: ConfigMap")]);
    for (flags, is_shown) in [(&[][..], false), (&["--notes"], true)] {
        let output = example("check")
            .current_dir(&folder)
            .arg("map.yaml")
            .args(flags)
            .output()
            .unwrap();
        assert!(
            String::from_utf8(output.stdout)
                .unwrap()
                .contains(", 1 note")
        );
        assert_eq!(!output.stderr.is_empty(), is_shown);
    }
}

#[test]
fn annotations_name_files_from_the_working_folder() {
    let folder = folder_with(&[("a,b/specs/timer.yaml", TIMER)]);
    let output = example("check")
        .current_dir(&folder)
        .args(["./a,b/specs/..", "--github"])
        .output()
        .unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    assert!(text.lines().all(|line| line.starts_with("::")), "{text}");
    assert!(
        text.contains("::error title=invalid-cron,file=a%2Cb/specs/timer.yaml,line=5,col=3::"),
        "{text}"
    );
    assert_eq!(output.status.code(), Some(1));
}

#[cfg(unix)]
#[test]
fn a_newline_in_a_name_forges_no_line() {
    let outcome = check(&[("specs/a\nerror[forged]: b.yaml", TIMER)], &["."]);
    assert!(
        outcome.stderr.contains(r"specs/a\nerror[forged]"),
        "{}",
        outcome.stderr
    );
    assert!(!outcome.stderr.contains("\nerror[forged]"));
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_is_a_failure_and_a_closed_pipe_is_not() {
    let folder = folder_with(&[("hello.sh", "echo hello")]);
    let run = |argument: &str, output: Stdio| {
        let output = example("check")
            .current_dir(&folder)
            .arg(argument)
            .stdout(output)
            .output()
            .unwrap();
        (
            output.status.code().unwrap(),
            String::from_utf8(output.stderr).unwrap(),
        )
    };
    for argument in ["hello.sh", "--help"] {
        let (status, said) = run(argument, File::create("/dev/full").unwrap().into());
        assert!(
            status == 1 && said.contains("cannot write to standard output"),
            "{said}"
        );
        let (_, closed) = std::io::pipe().unwrap();
        assert_eq!(run(argument, closed.into()), (0, String::new()));
    }
}

#[cfg(unix)]
#[test]
#[ignore = "needs FISSION_CONFORMANCE_DIR"]
fn conformance_with_the_cases_from_public_reports() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    use base64::Engine as _;

    let data = std::path::PathBuf::from(std::env::var_os("FISSION_CONFORMANCE_DIR").unwrap());
    let mut wrong = Vec::new();
    for line in fs::read_to_string(data.join("cases/checks.jsonl"))
        .unwrap()
        .lines()
    {
        let case: Value = serde_json::from_str(line).unwrap();
        let entries = |key: &str| {
            case[key]
                .as_object()
                .into_iter()
                .flatten()
                .map(|(path, text)| (path.as_str(), text.as_str().unwrap()))
        };
        let items = |key: &str| {
            case[key]
                .as_array()
                .into_iter()
                .flatten()
                .map(|item| item.as_str().unwrap())
        };
        let folder = folder_with(&Vec::from_iter(entries("files")));
        let at = |path: &str| folder.path().join(path);
        for (path, text) in entries("files_base64") {
            fs::write(
                at(path),
                base64::prelude::BASE64_STANDARD.decode(text).unwrap(),
            )
            .unwrap();
        }
        entries("links").for_each(|(path, target)| symlink(target, at(path)).unwrap());
        items("executable").for_each(|path| {
            fs::set_permissions(at(path), fs::Permissions::from_mode(0o755)).unwrap()
        });

        let output = example("check")
            .current_dir(&folder)
            .args(items("args"))
            .arg("--json")
            .output()
            .unwrap();
        let json: Value = serde_json::from_slice(&output.stdout).unwrap();
        let found = json["diagnostics"].as_array().unwrap();
        let verdict = match output.status.success() {
            false => "error",
            true if found.iter().any(|found| found["severity"] == "warning") => "warning",
            true => "clean",
        };
        let said = found
            .iter()
            .filter(|found| found["severity"] == verdict)
            .chain([&json["error"]]);
        let said: String = said
            .map(|found| format!("{} {}", found["message"], found["help"]).to_lowercase())
            .collect();
        let holds = (case["verdict"] == verdict
            || (case["verdict"] == "either" && verdict != "clean"))
            && said.contains(&case["mentions"].as_str().unwrap_or_default().to_lowercase())
            && found.iter().all(|found| found["code"] != case["absent"]);
        if !holds {
            wrong.push(format!("{}: {json}", case["id"]));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn every_stage_of_a_project_file_is_checked_unless_one_is_named() {
    let project = "version = 1\nname = 'shop'\n[functions.api]\ncode = 'good.sh'\n[stages.test]\n[stages.live.functions.api]\ncode = 'bad.sh'\n";
    let files = [
        ("fission.toml", project),
        ("good.sh", "echo ok"),
        ("bad.sh", "if true"),
    ];
    for (arguments, status) in [
        (&[][..], 1),
        (&["--stage", "live"], 1),
        (&["--stage", "test"], 0),
        (&["good.sh", "--stage", "test"], 2),
    ] {
        let outcome = check(&files, arguments);
        assert_eq!(
            (outcome.status, outcome.stderr.contains("syntax-error")),
            (status, status == 1),
            "{}",
            outcome.stderr
        );
    }
}
