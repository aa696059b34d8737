//! The manifests in `deploy/`, on a real API server.

use std::env;

use fission_sdk::deploy::codes::NOT_VERIFIED;
use fission_sdk::http::Request;
use fission_sdk::kube::config::{KubeConfigOptions, Kubeconfig};
use fission_sdk::kube::{Client, Config};
use fission_sdk::sandbox::Sandbox;
use reqwest::Method;
use serde_json::{Value, json};

use crate::support::{Console, TOKEN, crate_folder, program, with, zip};

fn manifests() -> Vec<Value> {
    let files = std::fs::read_dir(crate_folder().join("deploy")).unwrap();
    let texts = files.map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap());
    texts
        .flat_map(|text| serde_saphyr::from_multiple::<Value>(&text).unwrap())
        .collect()
}

async fn create(client: &Client, object: &Value) {
    let text = |pointer| object.pointer(pointer).and_then(Value::as_str);
    let (version, kind) = (
        text("/apiVersion").unwrap(),
        text("/kind").unwrap().to_lowercase(),
    );
    let root = if version == "v1" { "api" } else { "apis" };
    let namespace = text("/metadata/namespace")
        .map(|name| format!("namespaces/{name}/"))
        .unwrap_or_default();
    let ending = if kind.ends_with('s') { "es" } else { "s" };
    let request = Request::post(format!(
        "/{root}/{version}/{namespace}{kind}{ending}?fieldValidation=Strict"
    ));
    let request = request
        .header("content-type", "application/json")
        .body(object.to_string().into_bytes());
    client.request::<Value>(request.unwrap()).await.unwrap();
}

/// A deploy that lacks a right goes on without it, and says so.
#[track_caller]
fn assert_verified(reply: &Value) {
    let mut diagnostics = reply["diagnostics"].as_array().unwrap().iter();
    assert!(
        diagnostics.all(|found| found["code"] != NOT_VERIFIED),
        "{reply}"
    );
}

#[tokio::test]
#[ignore = "needs kube-apiserver and etcd in FISSION_TEST_KUBE_BIN"]
async fn the_manifests_are_accepted_and_their_roles_suffice() {
    let programs = env::var_os("FISSION_TEST_KUBE_BIN").expect("FISSION_TEST_KUBE_BIN is not set");
    let sandbox = Sandbox::builder()
        .with_kube_bin(programs)
        .start()
        .await
        .unwrap();
    let administrator = Kubeconfig::read_from(sandbox.kubeconfig()).unwrap();
    let administrator =
        Config::from_custom_kubeconfig(administrator, &KubeConfigOptions::default())
            .await
            .unwrap();
    let administrator = Client::try_from(administrator).unwrap();

    // An account with no rights in `default` or `fission` gets the service account's bindings.
    sandbox.add_namespace("elsewhere", false).await.unwrap();
    let account = sandbox.namespace_account("elsewhere").await.unwrap();
    let user = Kubeconfig::read_from(&account)
        .unwrap()
        .auth_infos
        .remove(0)
        .name;
    for mut object in manifests() {
        create(&administrator, &object).await;
        if object["kind"] == "RoleBinding" {
            object["metadata"]["name"] = "stand-in".into();
            object["subjects"] = json!([{"kind": "User", "name": user}]);
            create(&administrator, &object).await;
        }
    }

    // In a pod it would find the addresses by itself. The credentials it must read.
    let addresses = sandbox
        .env()
        .into_iter()
        .filter(|(name, _)| name.ends_with("_URL") || name == "FISSION_NAMESPACE");
    let mut command = program();
    command
        .arg("--kubeconfig")
        .arg(account)
        .envs(addresses)
        .args(["--namespace=default", "--token", TOKEN]);
    let console = Console::start(&mut command).await;
    let api = console.api(TOKEN);
    let mut events = api.follow("events").await;

    let mut noise = fastrand::Rng::with_seed(1);
    let noise: Vec<_> = (0..300_000).map(|_| noise.u8(..)).collect();
    let archive = zip(&[("main.sh", b"echo one\n"), ("noise.bin", &noise)]);
    api.upload(
        Method::POST,
        "functions?name=hello&build=true&ttl=1h",
        archive,
    )
    .await
    .expect(201);
    let update = api.put("functions/hello/code", json!({"code": "echo two"}));
    assert_verified(&update.await.expect(200));
    assert_eq!(api.answer("hello").await, "two");
    api.post("functions/hello/rollback", json!({}))
        .await
        .expect(200);
    api.post("functions/hello/clone", json!({"new_name": "copy"}))
        .await
        .expect(201);
    assert_eq!(api.answer("copy").await, "one");
    api.get("functions/copy/logs").await.expect(200);

    api.put("functions/copy/route", json!({"route": "/moved"}))
        .await
        .expect(200);
    api.get("status").await.expect(200);

    let python = json!({"name": "python", "language": "python", "executor": "newdeploy", "code": "def main():\n    return 'hi'\n"});
    assert_verified(&api.post("functions", python).await.expect(201));
    let update = api.put(
        "functions/python/variables",
        json!({"variables": {"A": "1"}}),
    );
    assert_verified(&update.await.expect(200));
    for (collection, settings) in [
        ("timetriggers", json!({"cron": "@daily"})),
        ("mqtriggers", json!({"topic": "orders"})),
        ("watchtriggers", json!({})),
    ] {
        api.post(
            collection,
            with(json!({"name": collection, "function": "hello"}), settings),
        )
        .await
        .expect(201);
        events.until(&format!("\"{collection}\"")).await;
    }
    for name in api.names("functions").await {
        api.delete(&format!("functions/{name}")).await.expect(200);
    }
    assert_eq!(api.get("packages").await.expect(200), json!([]));
}
