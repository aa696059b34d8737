use fission_types::ErrorKind;
use fission_validate::ReadLimits;

use super::*;
use crate::{LoadOptions, Owner};

fn environment(name: &str) -> String {
    format!(
        "kind: Environment\nmetadata: {{name: {name}}}\nspec: {{version: 3, runtime: {{image: img}}}}\n"
    )
}

#[test]
fn yaml_is_read_as_the_cli_reads_it() {
    let yaml = "\u{feff}---\r\n# only a comment\r\n---\r\nKind: Function\r\nMetadata: {name: 2024, creationTimestamp: null}\r\n\
                spec:\r\n  Package: {PackageRef: {name: true}}\r\n  secrets: null\r\n  colour: red\r\nstatus: {}\r\n";
    let project = load(&project(&[
        ("specs/deep/all.yml", yaml),
        ("specs/all.yaml.bak", "["),
    ]));
    let manifest = project.objects()[0].manifest();
    assert_eq!(
        (
            manifest.name(),
            manifest.text("/spec/package/packageref/name")
        ),
        ("2024", Some("true"))
    );
    assert_eq!(
        [
            manifest.get("/spec/colour"),
            manifest.get("/spec/secrets"),
            manifest.get("/status")
        ],
        [None; 3]
    );
    assert_eq!(
        findings(&project),
        ["warning unknown-field specs/deep/all.yml:9"]
    );
    assert_eq!(project.owner(), &Owner::specs("shop", "7c0f"));
}

#[test]
fn canaries_are_applied_and_foreign_kinds_skipped() {
    let yaml = "kind: CanaryConfig\nmetadata: {name: canary}\n---\nkind: ConfigMap\napiVersion: v1\n---\n\
                replicas: 2\n---\nkind: Workflow\napiVersion: argoproj.io/v1alpha1\n---\nkind: FissionTenant\n";
    let project = load(&project(&[("specs/mixed.yaml", yaml)]));
    assert_eq!(names(&project), ["canary"]);
    let expected = [
        "note foreign-kind specs/mixed.yaml:4",
        "warning spec-skipped specs/mixed.yaml:7",
        "note foreign-kind specs/mixed.yaml:9",
        "warning kind-skipped specs/mixed.yaml:12",
    ];
    assert_eq!(findings(&project), expected);
}

#[test]
fn one_run_reports_every_problem_with_file_and_line() {
    let archive = "kind: ArchiveUploadSpec\nname: spare\ninclude: [a]\n";
    let project = load(&project(&[
        (
            "specs/a.yaml",
            &format!("{}---\n{archive}", environment("python")),
        ),
        (
            "specs/b.yaml",
            &format!("{archive}---\n{}", environment("python")),
        ),
        (
            "specs/c.yaml",
            &format!("kind: Function\nname: a: b\n---\n{PACKAGE}"),
        ),
        (
            "specs/d.yaml",
            "kind: ArchiveUploadSpec\nmetadata: {name: misplaced}\n",
        ),
    ]));
    let expected = [
        "error archive-unused specs/a.yaml:6",
        "error archive-duplicate specs/b.yaml:2",
        "error duplicate-object specs/b.yaml:6",
        "error manifest-syntax specs/c.yaml:2",
        "error archive-unknown specs/c.yaml:8",
        "error spec-invalid specs/d.yaml:1",
        "warning unknown-field specs/d.yaml:2",
    ];
    assert_eq!(findings(&project), expected);
    assert_mentions(
        &project,
        "Environment `python` is already declared at specs/a.yaml:1",
    );
}

#[test]
fn a_project_without_a_uid_owns_nothing() {
    for config in ["", "kind: DeploymentConfig\nname: shop\nuid: ''"] {
        let project = load(&folder(&[
            ("env.yaml", &environment("python")),
            ("config.yaml", config),
        ]));
        assert_eq!(project.owner(), &Owner::Unmarked);
        assert_mentions(&project, "deployment-config-missing");
    }
}

#[test]
fn specignore_follows_the_cli_and_warns_where_it_cannot() {
    let paths = [
        "draft-1",
        "keep",
        "old/a",
        "old/wanted",
        "sub/draft-2",
        "sub/named",
        "sub/top",
        "top",
        "via-parent",
    ];
    let files = paths.map(|path| {
        (
            format!("specs/{path}.yaml"),
            environment(&path.replace('/', "-")),
        )
    });
    let rules = "\u{feff}draft-*\r\n# note\rold/\r!old/wanted.yaml\r\n sub/named.yaml \r\nspecs/via-parent.yaml\r\n/top.yaml\r\n";
    let mut files: Vec<_> = files
        .iter()
        .map(|(path, text)| (path.as_str(), text.as_str()))
        .collect();
    files.push(("specs/.specignore", rules));
    let project = load(&project(&files));
    assert_eq!(names(&project), ["keep", "old-wanted", "sub-top"]);
    assert_eq!(
        findings(&project),
        ["warning specignore-differs specs/.specignore:7"]
    );
}

#[test]
fn file_names_are_relative_to_the_path_given() {
    let root = project_with_archive("include: [app/*, missing]", &["app/util.py", "app/main.py"]);
    for (given, specs) in [("app/..", "specs/"), ("specs/", "")] {
        let project = Project::load(root.path().join(given)).unwrap();
        let expected = [format!("warning pattern-unmatched {specs}archive.yaml:3")];
        assert_eq!(findings(&project), expected);
    }
}

#[test]
fn a_path_without_specs_is_an_error() {
    let root = folder(&[
        ("specs/notes.txt", ""),
        ("specs/values.yaml", "replicas: 2"),
    ]);
    let kind = |path: &str| Project::load(root.path().join(path)).unwrap_err().kind();
    assert_eq!(kind("typo"), ErrorKind::NotFound);
    assert_eq!(
        [kind("specs/notes.txt"), kind("")],
        [ErrorKind::InvalidInput; 2]
    );
}

#[test]
fn a_file_over_the_limit_is_an_error() {
    let root = project(&[("specs/large.yaml", &"# padding\n".repeat(100))]);
    let options =
        LoadOptions::default().with_read_limits(ReadLimits::default().with_max_file_bytes(500));
    assert_eq!(
        findings(&Project::load_with(root.path(), &options).unwrap()),
        ["error manifest-limit specs/large.yaml:0"]
    );
}

#[cfg(unix)]
#[test]
fn links_and_special_files_neither_hang_nor_vanish() {
    let root = project(&[("shared.yaml", &environment("linked"))]);
    for (target, link) in [
        ("../shared.yaml", "a.yaml"),
        ("missing", "b.yaml"),
        (".", "loop"),
    ] {
        std::os::unix::fs::symlink(target, root.path().join("specs").join(link)).unwrap();
    }
    let _socket = std::os::unix::net::UnixListener::bind(root.path().join("specs/c.yaml")).unwrap();
    let project = load(&root);
    assert_eq!(names(&project), ["linked"]);
    let expected = [
        "error spec-unreadable specs/b.yaml:0",
        "error spec-unreadable specs/c.yaml:0",
    ];
    assert_eq!(findings(&project), expected);
}

#[test]
fn specs_are_told_from_code() {
    let function = "apiVersion: fission.io/v1\nkind: \"Function\" # mine\n";
    let cases: [(&[(&str, &str)], bool); 12] = [
        (
            &[
                ("main.py", ""),
                ("specs/fission-deployment-config.yaml", "<<<<<<< HEAD"),
            ],
            true,
        ),
        (
            &[("main.py", ""), ("specs/deep/function.yaml", function)],
            true,
        ),
        (&[("notes.txt", ""), ("all.yml", CONFIG)], true),
        (&[("README", ""), ("function.yaml", function)], true),
        (
            &[
                ("LICENSE", "MIT"),
                ("Makefile", "all:"),
                ("deploy.sh", ""),
                ("base/function.yaml", function),
            ],
            true,
        ),
        (
            &[("handler", "#!/bin/sh"), ("function.yaml", function)],
            false,
        ),
        (&[("src/main.go", ""), ("function.yaml", function)], false),
        (&[("main.py", ""), ("function.yaml", function)], false),
        (&[("app.rb", ""), ("specs/app_spec.rb", "")], false),
        (
            &[
                ("index.js", ""),
                ("specs/openapi.yaml", "openapi: 3.1.0\n# kind: Function"),
            ],
            false,
        ),
        (
            &[
                ("main.py", ""),
                ("deploy/specs/fission-deployment-config.yaml", CONFIG),
            ],
            false,
        ),
        (&[], false),
    ];
    for (files, expected) in cases {
        assert_eq!(Project::detect(folder(files).path()), expected, "{files:?}");
    }
}
