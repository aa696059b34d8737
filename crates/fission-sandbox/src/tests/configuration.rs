//! What functions get from Secrets and ConfigMaps, and what they do not get from the user.

use fission_types::Release;
use serde_json::{Value, json};

use super::support::*;

const CORE: &str = "/api/v1/namespaces/default";
const ECHO: &str = "example.com/echo";
const WAITING: &str = "/status/containerStatuses/0/state/waiting/reason";

async fn create(bench: &Bench, plural: &str, data: Value) {
    let key = if plural == "secrets" {
        "stringData"
    } else {
        "data"
    };
    let object = json!({"metadata": {"name": "paint"}, key: data});
    let path = format!("{CORE}/{plural}");
    bench.api.post(&path, &object).await.ok();
}

async fn repaint(bench: &Bench, colour: &str) {
    let (path, patch) = (
        format!("{CORE}/secrets/paint"),
        json!({"stringData": {"colour": colour}}),
    );
    bench.api.patch(&path, &patch).await.ok();
}

/// Deploys `app`, which answers with all its variables. It takes `COLOUR` from the Secret `paint`.
async fn deploy_reader(bench: &Bench, executor: &str, whole: Value) {
    bench.sandbox.register_runtime(ECHO, |call| async move {
        http::Response::new(Vec::from_iter(call.variables().values().cloned()).join(" "))
    });
    let mut environment = environment("app", ECHO);
    let colour = json!({"name": "COLOUR", "valueFrom": {"secretKeyRef": {"name": "paint", "key": "colour"}}});
    environment.put(
        "/spec/runtime/container",
        json!({"name": "app", "env": [colour], "envFrom": whole}),
    );
    let edit = |function: &mut Value| use_executor(function, executor);
    bench.deploy_with(environment, "code", edit).await;
}

async fn delete_pod(bench: &Bench, selector: &str) {
    let path = format!("{CORE}/pods/{}", bench.pod(selector).await.name());
    bench.api.delete(&path).await.ok();
    bench.api.until(&path, "/code", 404).await;
}

#[tokio::test]
async fn a_pod_keeps_the_values_that_it_started_with_even_in_the_pool() {
    let bench = Bench::new(Release::V1_27).await;
    create(&bench, "secrets", json!({"colour": "red"})).await;
    create(&bench, "configmaps", json!({"finish": "matt"})).await;
    deploy_reader(
        &bench,
        "poolmgr",
        json!([{"configMapRef": {"name": "paint"}}]),
    )
    .await;
    bench.pod("managed=true").await;
    assert_eq!(bench.call("app").await.text, "red matt");
    repaint(&bench, "blue").await;
    assert_eq!(bench.call("app").await.text, "red matt");
    delete_pod(&bench, "functionName=app").await;
    assert_eq!(bench.call("app").await.text, "red matt");

    repaint(&bench, "green").await;
    delete_pod(&bench, "functionName=app").await;
    delete_pod(&bench, "managed=true").await;
    assert_eq!(bench.call("app").await.text, "green matt");
}

#[tokio::test]
async fn a_pod_waits_for_a_missing_secret_or_key() {
    for (executor, selector) in [
        ("poolmgr", "managed=true"),
        ("newdeploy", "functionName=app"),
    ] {
        let bench = Bench::new(Release::V1_27).await;
        deploy_reader(&bench, executor, json!([])).await;
        assert_eq!(
            bench.pod(selector).await.text(WAITING),
            "CreateContainerConfigError"
        );
        create(&bench, "secrets", json!({"other": "key"})).await;
        assert_eq!(bench.call("app").await.status, 500);
        repaint(&bench, "red").await;
        let is_up = async || (!bench.pod(selector).await.has(WAITING)).then_some(());
        eventually("the pod starts", is_up).await;
        bench.until_answer("app", "red").await;
    }
}

/// The code must answer with the Secret's and the ConfigMap's value, and then its home.
async fn reads_its_files_and_has_its_own_home(image: &str, code: &str) {
    let bench = Bench::new(Release::Main).await;
    create(&bench, "secrets", json!({"colour": "red"})).await;
    create(&bench, "configmaps", json!({"finish": "matt"})).await;
    let edit = |function: &mut Value| {
        let paint = json!([{"namespace": "default", "name": "paint"}]);
        function.put("/spec/secrets", paint);
        let moved = json!([{"namespace": "default", "name": "paint", "mountPath": "own"}]);
        function.put("/spec/configmaps", moved);
    };
    bench
        .deploy_with(environment("app", image), code, edit)
        .await;
    let reply = bench.call("app").await;
    let home = reply.text.strip_prefix("red matt ").expect(&reply.text);
    let workspace = bench.sandbox.kubeconfig().parent().unwrap();
    assert!(std::path::Path::new(home).starts_with(workspace), "{home}");
    assert_eq!(std::fs::read_dir(home).unwrap().count(), 0);
}

#[tokio::test]
async fn a_shell_function_reads_its_files_and_has_its_own_home() {
    let code = "at=/secrets; read -r a < $at/default/paint/colour; read -r b </configs/own/finish\n\
                printf '%s %s %s' $a $b ~";
    reads_its_files_and_has_its_own_home(SHELL, code).await;
}

#[tokio::test]
#[ignore = "needs python3 and node"]
async fn python_and_node_read_their_files_and_have_their_own_home() {
    let python = "import os, pathlib
def main():
    [key] = os.listdir('/secrets/default/paint')
    colour = open(os.path.join('/secrets', 'default', 'paint', key)).read()
    return f\"{colour} {pathlib.Path('/configs/own/finish').read_text()} {pathlib.Path.home()}\"";
    reads_its_files_and_has_its_own_home(PYTHON, python).await;
    let node = "import { readFileSync } from 'fs'; import { readFile } from 'fs/promises'; import os from 'os'
        export default async () => ({status: 200, body: [readFileSync('/secrets/default/paint/colour'),
        await readFile('/configs/own/finish'), os.homedir()].join(' ')})";
    reads_its_files_and_has_its_own_home(NODE, node).await;
}
