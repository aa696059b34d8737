use fission_package::{Limits, Shape};
use fission_types::Release;

use super::*;
use crate::LoadOptions;

const TREE: [&str; 6] = [
    "app/.hidden",
    "app/.git/HEAD",
    "app/lib/util.py",
    "app/main.py",
    "other/lib/more.py",
    "other/main.py",
];

fn with_archive(keys: &str) -> Project {
    load(&project_with_archive(keys, &TREE))
}

#[test]
fn each_match_enters_under_its_last_name_with_no_ignore_rules() {
    let cases: [(&str, &[&str]); 7] = [
        (
            "include: [app/*]",
            &[".git/HEAD", ".hidden", "lib/util.py", "main.py"],
        ),
        ("include: [other]", &["other/lib/more.py", "other/main.py"]),
        (
            "include: [./other/]",
            &["other/lib/more.py", "other/main.py"],
        ),
        ("include: ['*/lib']", &["lib/more.py", "lib/util.py"]),
        (
            "include: ['**/lib/**', /app/../app/main.py]",
            &["main.py", "more.py", "util.py"],
        ),
        (
            "rootdir: other\ninclude: ['*']",
            &["lib/more.py", "main.py"],
        ),
        (
            "RootDir: other/lib\nInclude: ['../*.py', '*']",
            &["main.py", "more.py"],
        ),
    ];
    for (keys, expected) in cases {
        let project = with_archive(keys);
        assert_eq!(packed(&project), expected, "{keys}");
        assert_eq!(findings(&project), [""; 0], "{keys}");
    }
}

#[test]
fn only_a_single_match_is_shipped_raw() {
    let cases = [
        ("include: [app/*.py]", Shape::File),
        ("include: [app/*.py, missing]", Shape::File),
        ("include: [app/lib]", Shape::Zip),
        ("include: [app/*.py, app/main.py]", Shape::Zip),
        ("include: ['*/main.py']\nexclude: [other]", Shape::Zip),
    ];
    for (keys, shape) in cases {
        let project = with_archive(keys);
        assert_eq!(
            (code(&project).shape(), packed(&project).len()),
            (shape, 1),
            "{keys}"
        );
    }
}

#[test]
fn exclude_is_honoured_and_said() {
    let project = with_archive("include: [app]\nexclude: [app/.*, '*/lib/*.py', other]");
    assert_eq!(packed(&project), ["app/main.py"]);
    assert_eq!(
        findings(&project),
        ["note archive-excludes specs/archive.yaml:4"]
    );
    assert_mentions(
        &project,
        "leaves out app/.git, app/.hidden, app/lib/util.py;",
    );

    let project = with_archive("include: [app/*]\nexclude: [app]");
    assert!(findings(&project).contains(&"error archive-empty specs/archive.yaml:4".to_owned()));
}

#[test]
fn a_pattern_that_misses_warns_and_an_archive_with_no_match_fails() {
    let project = with_archive("include:\n- app/main.py\n- vendor/*\nexclude: ['*.pyc']");
    let expected = [
        "warning pattern-unmatched specs/archive.yaml:5",
        "warning pattern-unmatched specs/archive.yaml:6",
    ];
    assert_eq!(findings(&project), expected);

    let project = with_archive("include: [dist/app.zip, '*.jar']");
    assert_eq!(
        findings(&project),
        ["error archive-empty specs/archive.yaml:3"]
    );
    assert_mentions(
        &project,
        "archive `code` is empty: nothing matches `dist/app.zip`, `*.jar`",
    );
    assert!(project.render(Release::V1_27).is_err());
}

#[test]
fn bad_archive_specs_are_errors_on_their_line() {
    let cases = [
        (
            "include: ['*/main.py']",
            "archive-name-clash",
            "app/main.py and other/main.py would both be named",
        ),
        ("include: ['app/[a']", "pattern-invalid", "never closed"),
        ("include: ['']", "pattern-invalid", "it is empty"),
        ("include: []", "archive-empty", "no `include`"),
        (
            "include: app/main.py",
            "spec-invalid",
            "must be a list of text",
        ),
    ];
    for (keys, code, mention) in cases {
        let project = with_archive(keys);
        assert_eq!(
            findings(&project),
            [format!("error {code} specs/archive.yaml:3")],
            "{keys}"
        );
        assert_mentions(&project, mention);
    }
}

#[test]
fn files_that_clash_inside_merged_folders_are_an_error() {
    let project = load(&project_with_archive(
        "include: ['*/lib']",
        &["a/lib/same.py", "b/lib/same.py"],
    ));
    assert_eq!(
        findings(&project),
        ["error archive-unpackable specs/archive.yaml:3"]
    );
    assert_mentions(&project, "would both be named \"lib/same.py\"");
}

#[test]
fn files_and_projects_named_like_patterns_are_shipped() {
    let paths = ["pages/[id].js", "pages/[slug]/[", "pages/other.js"];
    let root = project_with_archive("include: ['pages/[id].js', 'pages/[slug]/[']", &paths);
    let outer = folder(&[]);
    fs::rename(root.path(), outer.path().join("shop [v2]")).unwrap();
    let project = Project::load(outer.path().join("shop [v2]")).unwrap();
    assert_eq!(packed(&project), ["[", "[id].js"]);
}

#[test]
fn options_bound_archives_and_keep_the_output_out() {
    let root = project_with_archive("include: [app/*.*]", &["app/main.py", "app/out.zip"]);
    let load_with = |options| Project::load_with(root.path(), &options).unwrap();
    let project = load_with(LoadOptions::default().excluding(root.path().join("app/out.zip")));
    assert_eq!(
        (code(&project).shape(), packed(&project)),
        (Shape::File, vec!["main.py"])
    );
    let project =
        load_with(LoadOptions::default().with_code_limits(Limits::default().with_max_files(1)));
    assert_mentions(&project, "more than 1 paths");
}

#[cfg(unix)]
#[test]
fn links_may_lead_anywhere_in_the_project_but_not_out_of_it() {
    use std::os::unix::fs::symlink;

    let outside = folder(&[("secret", "key")]);
    for pattern in ["app/*", "app", "app/link, app/main.py"] {
        let root = project_with_archive(
            &format!("include: [{pattern}]"),
            &["app/main.py", "shared.py"],
        );
        let link = root.path().join("app/link");
        symlink("../shared.py", &link).unwrap();
        assert!(packed(&load(&root))[0].ends_with("link"));
        fs::remove_file(&link).unwrap();
        symlink(outside.path().join("secret"), &link).unwrap();
        assert_mentions(&load(&root), "leads outside");
    }
}

/// Build tools such as Bazel leave their result behind a link, and Fission's CLI follows it.
#[cfg(unix)]
#[test]
fn a_lone_file_may_be_a_link_to_anywhere() {
    let (root, cache) = (
        project_with_archive("include: [result]", &[]),
        folder(&[("built", "program")]),
    );
    std::os::unix::fs::symlink(cache.path().join("built"), root.path().join("result")).unwrap();
    assert_eq!(code(&load(&root)).read("result").unwrap(), b"program");
}
