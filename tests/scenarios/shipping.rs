//! What goes into an archive, and what stays out of it, as a user of `deploy` sees it.

use std::fs;

use fission_sdk::types::Release;
use serde_json::Value;
use tempfile::TempDir;

use crate::built_examples::example;
use crate::folders::folder_with;
use crate::support::TestCluster;

/// Runs `deploy --json` in `folder`: on `cluster`, or else in a throwaway sandbox.
async fn deploy(folder: &TempDir, cluster: Option<&TestCluster>, arguments: &str) -> (i32, Value) {
    let mut command = tokio::process::Command::from(example("deploy"));
    command.current_dir(folder.path()).arg("--json");
    command.args(arguments.split_whitespace());
    if let Some(cluster) = cluster {
        command.arg("--kubeconfig").arg(&cluster.kubeconfig);
        command.args(["--namespace", cluster.namespace()]);
    }
    let output = command.output().await.unwrap();
    let json = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    (output.status.code().unwrap(), json)
}

#[track_caller]
fn assert_refused((status, json): (i32, Value), mention: &str) {
    assert!(status == 1 && json.to_string().contains(mention), "{json}");
}

#[track_caller]
fn assert_answers((status, json): (i32, Value), body: &str) {
    assert!(status == 0 && json["response"]["body"] == body, "{json}");
}

/// A project with the shell function `shop`, whose archive has these keys.
fn project(keys: &str, files: &[(&str, &str)]) -> TempDir {
    let specs = format!(
        "
{{kind: DeploymentConfig, name: shop, uid: 7c0f}}
---
{{kind: ArchiveUploadSpec, name: code, {keys}}}
---
kind: Environment
metadata: {{name: shop}}
spec: {{version: 3, poolsize: 1, runtime: {{image: ghcr.io/fission/binary-env}}}}
---
kind: Package
metadata: {{name: shop}}
spec: {{environment: {{name: shop}}, deployment: {{url: 'archive://code'}}}}
---
kind: Function
metadata: {{name: shop}}
spec: {{environment: {{name: shop}}, package: {{functionName: main.sh, packageref: {{name: shop}}}}}}
"
    );
    folder_with(&[&[("specs/all.yaml", &*specs)], files].concat())
}

/// Lists the archive's top folder.
const LIST: &str = "cd \"${0%/*}\"; printf '%s ' .[a-z]* *\n";

#[tokio::test]
async fn a_credential_is_neither_deployed_nor_rendered_until_a_rule_speaks() {
    let files = [
        ("code/main.sh", LIST),
        ("code/.env", "A=1"),
        ("code/.keep", ""),
    ];
    let (folder, cluster) = (
        project("include: ['code/*']", &files),
        TestCluster::in_memory(Release::V1_27).await,
    );
    cluster.sandbox().clear_requests();
    for path in [".", "code --name shop"] {
        assert_refused(deploy(&folder, Some(&cluster), path).await, ".env");
        assert_refused(
            deploy(&folder, None, &format!("{path} --render")).await,
            ".env",
        );
    }
    assert!(
        !cluster
            .sandbox()
            .requests()
            .iter()
            .any(|request| request.is_write() && !request.path().contains("/leases"))
    );
    let rules = folder.path().join("code/.fissionignore");
    for (rule, listing) in [(".env", ".keep main.sh "), ("!.env", ".env .keep main.sh ")] {
        fs::write(&rules, rule).unwrap();
        assert_answers(
            deploy(&folder, Some(&cluster), ". --invoke=shop").await,
            listing,
        );
    }
    fs::remove_file(rules).unwrap();
    assert_eq!(deploy(&folder, Some(&cluster), ". --destroy").await.0, 0);
}

#[tokio::test]
async fn a_misspelt_exclude_ships_nothing() {
    let files = [("code/main.sh", LIST), ("code/people.csv", "Ann")];
    let folder = project("include: ['code/*'], excludes: ['*.csv']", &files);
    assert_refused(deploy(&folder, None, ". --render").await, "excludes");
}

#[tokio::test]
async fn a_named_file_that_goes_missing_is_not_dropped_from_the_live_archive() {
    let files = [("main.sh", LIST), ("rates.txt", "1"), ("lib/a.txt", "")];
    let folder = project("include: [main.sh, rates.txt, lib, never.txt]", &files);
    let cluster = TestCluster::in_memory(Release::V1_27).await;
    assert_eq!(deploy(&folder, Some(&cluster), ".").await.0, 0);
    for name in ["rates.txt", "lib"] {
        fs::rename(
            folder.path().join(name),
            folder.path().join(format!("{name}.old")),
        )
        .unwrap();
        for arguments in [". --plan", "."] {
            assert_refused(
                deploy(&folder, Some(&cluster), arguments).await,
                "live archive has \\\"rates.txt",
            );
        }
    }
    assert_refused(
        deploy(&folder, Some(&cluster), ".").await,
        "\\\"lib\\\", which",
    );
    let reply = cluster.fission.function("shop").invoke().await.unwrap();
    assert_eq!(reply.text(), ".[a-z]* lib main.sh rates.txt ");
    let (status, json) = deploy(&folder, Some(&cluster), ". --destroy --plan").await;
    assert_eq!(status, 0, "{json}");

    let without = project("include: [main.sh, lib, never.txt]", &files);
    assert_answers(
        deploy(&without, Some(&cluster), ". --invoke=shop").await,
        ".[a-z]* lib main.sh ",
    );
}

#[tokio::test]
async fn an_empty_folder_reaches_the_pod_built_or_not() {
    let script = "echo saved > \"${0%/*}/uploads/a\" && printf saved\n";
    let folder = folder_with(&[("shop/main.sh", script)]);
    fs::create_dir(folder.path().join("shop/uploads")).unwrap();
    for arguments in ["shop", "shop --source"] {
        assert_answers(deploy(&folder, None, arguments).await, "saved");
    }
}

#[cfg(unix)]
#[tokio::test]
#[ignore = "needs node"]
async fn a_handler_runs_a_tool_through_its_link() {
    use std::os::unix::fs::{PermissionsExt as _, symlink};

    let handler = "module.exports = async () => ({status: 200, body: require('child_process')
        .execFileSync(__dirname + '/node_modules/.bin/tool').toString()})";
    let folder = folder_with(&[
        ("shop/index.js", handler),
        (
            "shop/node_modules/tool/cli.js",
            "#!/usr/bin/env node\nconsole.log(require('./word'))",
        ),
        ("shop/node_modules/tool/word.js", "module.exports = 'found'"),
    ]);
    let at = |path: &str| folder.path().join("shop/node_modules").join(path);
    fs::set_permissions(at("tool/cli.js"), fs::Permissions::from_mode(0o755)).unwrap();
    fs::create_dir(at(".bin")).unwrap();
    symlink("../tool/cli.js", at(".bin/tool")).unwrap();
    symlink("../removed/cli.js", at(".bin/removed")).unwrap();
    assert_answers(deploy(&folder, None, "shop").await, "found\n");
}

#[cfg(unix)]
#[tokio::test]
async fn a_monorepos_shared_folder_is_linked_in_and_a_python_environment_is_not() {
    use std::os::unix::fs::symlink;

    let folder = folder_with(&[
        (".git/HEAD", ""),
        (".fissionignore", "*.log"),
        ("shared/a.txt", ""),
        ("shop/main.sh", LIST),
        ("shop/debug.log", ""),
        ("shop/.venv/pyvenv.cfg", ""),
    ]);
    symlink("../shared", folder.path().join("shop/lib")).unwrap();
    symlink("/bin/sh", folder.path().join("shop/.venv/python")).unwrap();
    assert_answers(deploy(&folder, None, "shop").await, ".[a-z]* lib main.sh ");
}

#[tokio::test]
async fn another_kind_of_archive_is_named() {
    let folder = folder_with(&[("shop.zip", &format!("{}ustar", "\0".repeat(257)))]);
    assert_refused(deploy(&folder, None, "shop.zip").await, "is a tar archive");
}
