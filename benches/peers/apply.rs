//! Applying a spec project on a real API server, beside `fission spec apply`.

use std::fs;
use std::process::Command;

use fission_sdk::sandbox::Sandbox;
use serde_json::json;
use tempfile::TempDir;

use crate::measure::{Run, best, compare, job, once};

const FUNCTIONS: usize = 200;

pub(crate) async fn run() {
    let Some(programs) = std::env::var_os("FISSION_TEST_KUBE_BIN") else {
        return println!(
            "skipped: FISSION_TEST_KUBE_BIN names no folder with kube-apiserver and etcd"
        );
    };
    let builder = Sandbox::builder().with_kube_bin(programs);
    let builder = std::env::var_os("FISSION_TEST_CRDS")
        .into_iter()
        .fold(builder, |builder, crds| builder.with_crds(crds));
    // Each side gets a server of its own, since the CLI reads every namespace.
    let peer = if Command::new("fission").arg("--help").output().is_ok() {
        let project = project(FUNCTIONS);
        let mut command = Command::new("fission");
        Some(apply_twice(
            &builder.clone().start().await.unwrap(),
            command.args(["spec", "apply"]).current_dir(project.path()),
        ))
    } else {
        println!("no peer: Fission's CLI is not on the PATH");
        None
    };
    for functions in [FUNCTIONS, 10 * FUNCTIONS] {
        let (project, sandbox) = (project(functions), builder.clone().start().await.unwrap());
        let (first, again) = apply_twice(&sandbox, &mut job("apply", &[&project.path()]));
        assert_eq!([&first.result, &again.result], ["true", "false"]);
        let requests = sandbox.requests();
        assert!(!requests.iter().any(|request| request.is_write()));
        println!(
            "{functions} functions: first apply {first}; unchanged {again}, {} reads",
            requests.len()
        );
        if let Some((their_first, their_again)) = peer.as_ref().filter(|_| functions == FUNCTIONS) {
            compare("first apply", &first, "fission spec apply", their_first);
            compare("nothing changed", &again, "fission spec apply", their_again);
        }
    }
}

/// Leaves the requests of the last run in the sandbox's log.
fn apply_twice(sandbox: &Sandbox, command: &mut Command) -> (Run, Run) {
    command
        .envs(sandbox.env())
        .env("KUBECONFIG", sandbox.kubeconfig());
    let first = once(command);
    let again = best(|| {
        sandbox.clear_requests();
        once(command)
    });
    (first, again)
}

/// One environment, and for each function a folder of two modules, a package and a route.
fn project(functions: usize) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let write = |path: String, text: String| {
        let path = folder.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    };
    let object = |kind: &str, name: &str, spec| json!({"apiVersion": "fission.io/v1", "kind": kind, "metadata": {"name": name}, "spec": spec});
    let config = json!({"apiVersion": "fission.io/v1", "kind": "DeploymentConfig", "name": "bench", "uid": "0b0b0b0b-0000-4000-8000-000000000000"});
    let environment = json!({"version": 3, "poolsize": 3, "terminationGracePeriod": 360, "runtime": {"image": "ghcr.io/fission/python-env"}});
    write(
        "specs/fission-deployment-config.yaml".into(),
        format!(
            "{config}\n---\n{}\n",
            object("Environment", "python", environment)
        ),
    );
    for name in (0..functions).map(|index| format!("function-{index}")) {
        write(
            format!("{name}/main.py"),
            "import words\n\ndef main():\n    return words.NAME\n".into(),
        );
        write(format!("{name}/words.py"), format!("NAME = {name:?}\n"));
        let environment = json!({"name": "python"});
        let strategy = json!({"StrategyType": "execution", "ExecutionStrategy": {"ExecutorType": "poolmgr", "SpecializationTimeout": 120}});
        let documents = [
            json!({"kind": "ArchiveUploadSpec", "name": name, "include": [format!("{name}/*")]}),
            object(
                "Package",
                &name,
                json!({"environment": environment, "deployment": {"type": "url", "url": format!("archive://{name}")}}),
            ),
            object(
                "Function",
                &name,
                json!({"environment": environment, "package": {"packageref": {"name": name}, "functionName": "main.main"}, "InvokeStrategy": strategy, "functionTimeout": 60}),
            ),
            object(
                "HTTPTrigger",
                &name,
                json!({"relativeurl": format!("/{name}"), "methods": ["GET"], "functionref": {"type": "name", "name": name}}),
            ),
        ];
        write(
            format!("specs/{name}.yaml"),
            documents
                .map(|document| format!("{document}\n"))
                .join("---\n"),
        );
    }
    folder
}
