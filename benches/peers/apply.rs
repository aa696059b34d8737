//! Applying a spec project on a real API server, beside `fission spec apply` and a bare client.

use std::fs;
use std::process::Command;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use fission_sdk::deploy::{DeployOptions, Event};
use fission_sdk::kube::api::{Api, ApiResource, DynamicObject, GroupVersionKind};
use fission_sdk::sandbox::Sandbox;
use fission_sdk::types::{Kind, Release};
use fission_sdk::{Fission, Project};
use futures::StreamExt;
use serde_json::json;
use tempfile::TempDir;

use crate::measure::{Run, best, compare, job, once};

const FUNCTIONS: usize = 200;
/// As many as the SDK sends at once.
const WRITES_AT_ONCE: usize = 16;

/// Each side gets a server of its own, since the CLI reads every namespace.
async fn server() -> Option<Sandbox> {
    let Some(programs) = std::env::var_os("FISSION_TEST_KUBE_BIN") else {
        println!("skipped: FISSION_TEST_KUBE_BIN names no folder with kube-apiserver and etcd");
        return None;
    };
    let builder = Sandbox::builder().with_kube_bin(programs);
    let builder = std::env::var_os("FISSION_TEST_CRDS")
        .into_iter()
        .fold(builder, |builder, crds| builder.with_crds(crds));
    Some(builder.start().await.unwrap())
}

pub(crate) async fn run() {
    let has_cli = Command::new("fission").arg("--help").output().is_ok();
    if !has_cli {
        println!("no peer: Fission's CLI is not on the PATH");
    }
    for functions in [1, 10, FUNCTIONS] {
        let project = project(functions);
        let Some((first, again)) = ours(&project, functions).await else {
            return;
        };
        if functions == FUNCTIONS {
            beside_a_bare_client(&project, &first).await;
        }
        if has_cli {
            let mut command = Command::new("fission");
            command.args(["spec", "apply"]).current_dir(project.path());
            let theirs = apply_twice(&server().await.unwrap(), &mut command);
            compare("first apply", &first, "fission spec apply", &theirs.0);
            compare("nothing changed", &again, "fission spec apply", &theirs.1);
        }
    }
}

/// Time and memory at ten times the functions.
pub(crate) async fn many() {
    ours(&project(10 * FUNCTIONS), 10 * FUNCTIONS).await;
}

async fn ours(project: &TempDir, functions: usize) -> Option<(Run, Run)> {
    let sandbox = server().await?;
    let (first, again) = apply_twice(&sandbox, &mut job("apply", &[&project.path()]));
    assert_eq!(again.result, "unchanged");
    let requests = sandbox.requests();
    assert!(!requests.iter().any(|request| request.is_write()));
    println!(
        "{functions} functions: first apply {first}, of which {:.2?} for proofs; unchanged {again}, {} reads",
        proof_time(&first),
        requests.len()
    );
    Some((first, again))
}

fn proof_time(first: &Run) -> Duration {
    Duration::from_secs_f64(first.result.parse().unwrap())
}

async fn beside_a_bare_client(project: &TempDir, first: &Run) {
    let manifests = Project::load(project).unwrap().render(Release::default());
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, serde_json::to_vec(&manifests.unwrap()).unwrap()).unwrap();
    let sandbox = server().await.unwrap();
    let bare = once(job("create", &[&file.path()]).env("KUBECONFIG", sandbox.kubeconfig()));
    let rest = first.time - proof_time(first);
    println!(
        "first apply without the proofs: {rest:.2?}; a bare client's {} writes: {bare}; {:.2}x its time",
        bare.result,
        rest.div_duration_f64(bare.time)
    );
}

/// Deploys a project, and returns the seconds between its first proof and its first real function.
pub(crate) async fn apply(path: &str) -> String {
    let times = Arc::new([OnceLock::new(), OnceLock::new()]);
    let noted = Arc::clone(&times);
    let options = DeployOptions::default().with_progress(move |event| match event {
        Event::Proving { .. } => drop(noted[0].set(Instant::now())),
        // The copy that a proof runs on has a hash after the function's name.
        Event::Wrote { object, .. }
            if object.kind == Kind::Function && object.name.matches('-').count() == 1 =>
        {
            let _ = noted[1].set(Instant::now());
        }
        _ => {}
    });
    let fission = Fission::connect().await.unwrap().with_options(options);
    let report = fission.deploy_project(Project::load(path).unwrap()).await;
    match (
        report.unwrap().changed(),
        times[0].get().zip(times[1].get()),
    ) {
        (true, Some((from, to))) => (*to - *from).as_secs_f64().to_string(),
        (changed, _) => if changed { "unproved" } else { "unchanged" }.to_owned(),
    }
}

/// Creates the objects of a file with kube alone, and waits for nothing else.
pub(crate) async fn create(path: &str) -> String {
    let objects: Vec<DynamicObject> = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
    let client = fission_sdk::kube::Client::try_default().await.unwrap();
    let create = async |object: &DynamicObject| {
        let kind = GroupVersionKind::try_from(object.types.as_ref().unwrap()).unwrap();
        let api = Api::default_namespaced_with(client.clone(), &ApiResource::from_gvk(&kind));
        api.create(&Default::default(), object).await.unwrap()
    };
    let writes = futures::stream::iter(&objects).map(create);
    writes
        .buffer_unordered(WRITES_AT_ONCE)
        .count()
        .await
        .to_string()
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
