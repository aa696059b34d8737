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
fn each_match_enters_under_its_last_name() {
    let cases: [(&str, &[&str]); 7] = [
        ("include: [app/*]", &[".hidden", "lib/util.py", "main.py"]),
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
    let project = with_archive("include: [app]\nexclude: [app/.*, '*/lib/*.py']");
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

#[cfg(unix)]
#[test]
fn neither_a_lone_link_nor_one_on_the_way_leaves_the_project() {
    let outside = folder(&[("a", "theirs"), ("b", "theirs")]);
    for (pattern, target) in [("link", "a"), ("l*", "a"), ("link/a", ""), ("link/*", "")] {
        let root = project_with_archive(&format!("include: [{pattern}]"), &[]);
        std::os::unix::fs::symlink(outside.path().join(target), root.path().join("link")).unwrap();
        assert_mentions(&load(&root), "leads outside");
    }
}

#[test]
fn a_path_may_be_written_to_leave_the_project() {
    let root = project_with_archive("include: [../shared/*]", &[]);
    let outer = folder(&[("shared/a.py", "1"), ("shared/b.py", "2")]);
    fs::rename(root.path(), outer.path().join("shop")).unwrap();
    assert_eq!(
        packed(&Project::load(outer.path().join("shop")).unwrap()),
        ["a.py", "b.py"]
    );
}

#[test]
fn ignore_rules_and_guards_hold_however_a_file_is_matched() {
    let tree = [
        "code/main.py",
        "code/.git/config",
        "code/terraform.tfstate",
        "code/notes.txt",
        "code/data/a.csv",
        "code/lib/b.py",
    ];
    let cases: [(&str, &[&str]); 4] = [
        ("code/*", &["lib/b.py", "main.py"]),
        ("code", &["code/lib/b.py", "code/main.py"]),
        ("code/*/*", &["b.py"]),
        ("code/main.py, code/notes.txt", &["main.py"]),
    ];
    let root_with = |patterns: &str| {
        let root = project_with_archive(&format!("include: [{patterns}]"), &tree);
        fs::write(root.path().join(".fissionignore"), "/code/data").unwrap();
        fs::write(root.path().join("code/.fissionignore"), "*.txt").unwrap();
        root
    };
    for (patterns, expected) in cases {
        assert_eq!(packed(&load(&root_with(patterns))), expected, "{patterns}");
    }
    assert_mentions(&load(&root_with("code/*.txt")), "no files to pack");
    for patterns in ["code/*", "code/.env", "code/.e*"] {
        let root = root_with(patterns);
        fs::write(root.path().join("code/.env"), "KEY=1").unwrap();
        assert_mentions(&load(&root), "holds credentials");
    }
}

#[test]
fn running_the_code_changes_no_archive() {
    for files in [&["code/main.py"][..], &["code/main.py", "code/lib/a.py"]] {
        let fresh = load(&project_with_archive("include: [code/*]", files));
        let used = [files, &["code/__pycache__/main.pyc", "code/.DS_Store"]].concat();
        let used = load(&project_with_archive("include: [code/*]", &used));
        assert_eq!(code(&used).digest(), code(&fresh).digest());
    }
}

#[test]
fn exclude_takes_out_what_was_meant() {
    let tree = [
        "code/main.py",
        "code/lib/util.py",
        "code/data/2020/people.csv",
        "top.csv",
    ];
    for pattern in [
        "**/*.csv",
        "*.csv",
        "code/**/*.csv",
        "*.{csv,tsv}",
        "people.csv",
        "data",
        "data/",
        "./data/**",
        "2020/*.csv",
        r"code\data\*",
    ] {
        let keys = format!("include: [code/*]\nexclude: ['{pattern}']");
        let project = load(&project_with_archive(&keys, &tree));
        assert_eq!(packed(&project), ["lib/util.py", "main.py"], "{pattern}");
    }
    // A name that is found at the root means that one.
    let project = load(&project_with_archive(
        "include: ['*.py', lib]\nexclude: [a.py]",
        &["a.py", "b.py", "lib/a.py"],
    ));
    assert_eq!(packed(&project), ["b.py", "lib/a.py"]);
}

#[test]
fn the_code_knows_which_named_files_are_missing() {
    let project = with_archive("include: [app/main.py, app/lib, ./app/gone.py, data/, 'no/*']");
    assert_eq!(code(&project).missing(), ["gone.py", "data"]);
}
