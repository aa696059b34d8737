//! The `deploy` example's command line.

use std::ffi::OsStr;
use std::fs;
use std::net::TcpListener;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::fixtures::{noise, state};
use crate::built_examples::example;
use crate::support::{TestCluster, chosen_release};

/// The exit status, and the JSON on standard output.
fn run(command: &mut Command, arguments: &[&dyn AsRef<OsStr>]) -> (i32, Value) {
    let output = command.args(arguments).arg("--json").output().unwrap();
    let json = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    (output.status.code().unwrap(), json)
}

fn folder(files: &[(&str, &[u8])]) -> TempDir {
    let folder = tempfile::Builder::new().prefix("code").tempdir().unwrap();
    for (path, bytes) in files {
        let path = folder.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
    folder
}

#[test]
fn the_first_run_needs_no_python_and_ignores_configured_clusters() {
    let mut deploy = example("deploy");
    let configured = TcpListener::bind("127.0.0.1:0").unwrap();
    configured.set_nonblocking(true).unwrap();
    let url = format!("http://{}", configured.local_addr().unwrap());
    let cluster = json!({"clusters": [{"name": "c", "cluster": {"server": url}}], "contexts": [{"name": "c", "context": {"cluster": "c"}}], "current-context": "c"});
    let home = folder(&[("config", cluster.to_string().as_bytes())]);
    deploy
        .env("KUBECONFIG", home.path().join("config"))
        .env("FISSION_ROUTER_URL", &url)
        .env("PATH", home.path());
    let (status, json) = run(&mut deploy, &[]);
    assert_eq!(
        (status, &json["response"]["status"]),
        (0, &json!(200)),
        "{json}"
    );
    assert!(
        json["response"]["body"]
            .as_str()
            .unwrap()
            .contains("shell script")
    );
    assert!(configured.accept().is_err());
}

#[test]
#[ignore = "needs python3 and node"]
fn users_own_code_runs() {
    let node: [(&str, &[u8]); 2] = [
        ("index.js", b"const word = require('./lib/word');\nmodule.exports = async () => ({ status: 200, body: word });\n"),
        ("lib/word.js", b"module.exports = 'node';\n"),
    ];
    let data = noise(5_000_000);
    let cases = [
        (
            "python3",
            folder(&[("My Greeter.py", b"def handler():\n    return 'python3'\n")]),
            "My Greeter.py",
        ),
        ("node", folder(&node), ""),
        (
            "",
            folder(&[("main.sh", b"printf ''\n"), ("data.bin", &data)]),
            "",
        ),
    ];
    for (program, code, file) in &cases {
        let mut deploy = example("deploy");
        let (status, json) = run(
            &mut deploy,
            &[&code.path().join(file).components().as_path()],
        );
        assert_eq!(
            (status, &json["response"]["body"]),
            (0, &json!(program)),
            "{json}"
        );
        assert_eq!(
            json["uploaded_bytes"].as_u64().unwrap() > 5_000_000,
            program.is_empty()
        );
    }
}

#[test]
fn failures_and_wrong_usage_have_their_statuses() {
    let code = folder(&[
        ("empty.py", b""),
        ("notes.xyz", b"words"),
        ("broken.py", b"def main(:\n"),
        ("fails.sh", b"test -e /absent\n"),
        ("none/.fissionignore", b""),
    ]);
    let cases: [(&[&str], i32, &str); 10] = [
        (&["missing.py"], 1, "not_found"),
        (&["empty.py"], 1, "invalid_input"),
        (&["none"], 1, "invalid_input"),
        (&["notes.xyz"], 1, "invalid_input"),
        (&["fails.sh", "--name", "Not_A_Label"], 1, "invalid_input"),
        (&["broken.py"], 1, "validation"),
        (&["fails.sh", "--set", "A=1"], 1, "unsupported"),
        (&["fails.sh", "--destroy"], 2, "usage"),
        (&["fails.sh", "--rollback"], 2, "usage"),
        (&["--no-such-flag"], 2, "usage"),
    ];
    for (arguments, status, kind) in cases {
        let mut deploy = example("deploy");
        let (found, json) = run(deploy.current_dir(code.path()).args(arguments), &[]);
        assert_eq!(
            (found, &json["error"]["kind"]),
            (status, &json!(kind)),
            "{arguments:?}: {json}"
        );
    }
    let (status, json) = run(&mut example("deploy"), &[&code.path().join("fails.sh")]);
    assert_eq!(
        (
            status,
            &json["response"]["status"],
            json["error"].is_object()
        ),
        (1, &json!(500), true)
    );
}

#[tokio::test]
async fn a_target_is_planned_deployed_edited_rolled_back_and_destroyed() {
    let cluster = TestCluster::alone(chosen_release()).await;
    let (code, name) = (folder(&[]), cluster.name("cli"));
    let path = code.path().join(format!("{name}.sh"));
    let deploy = |answer: &str, flag: &str| {
        fs::write(&path, format!("printf {answer}\n")).unwrap();
        let mut command = example("deploy");
        command.envs(cluster.sandbox().env());
        let (status, json) = run(
            &mut command,
            &[
                &path,
                &"--kubeconfig",
                &cluster.kubeconfig,
                &"--namespace",
                &cluster.namespace(),
                &flag,
            ],
        );
        assert_eq!(status, 0, "{json}");
        let actions: Vec<_> = json["changes"]
            .as_array()
            .unwrap()
            .iter()
            .map(|change| change["action"].as_str().unwrap())
            .collect();
        (actions.join(" "), json)
    };
    let (_, plan) = deploy("one", "--plan");
    let frozen = json!({"action": "create", "kind": "Environment", "namespace": cluster.namespace(), "name": name});
    assert!(
        frozen
            .as_object()
            .unwrap()
            .iter()
            .all(|(key, value)| plan["changes"][0][key] == *value),
        "{plan}"
    );
    assert_eq!(state(&cluster).await.len(), 0);

    assert_eq!(deploy("one", "--prune").1["response"], Value::Null);
    let reply = &deploy("two", "--invoke").1["response"];
    assert_eq!(
        (&reply["status"], &reply["body"]),
        (&json!(200), &json!("two"))
    );
    assert_eq!(
        deploy("two", "--prune").0,
        "unchanged unchanged unchanged unchanged"
    );
    deploy("two", "--rollback");
    assert_eq!(cluster.answer(&name).await, "one");
    assert_eq!(
        deploy("two", "--destroy").0,
        "delete delete delete delete delete"
    );
}
