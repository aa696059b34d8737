//! Pods, logs, diagnosis and the health report.

use fission_sdk::ErrorKind;
use fission_sdk::client::{
    Client, Invocation, LogOptions, Patch, PodSelector, Retries, RouterFailure, WriteOptions,
};
use fission_sdk::sandbox::{Fault, Sandbox, Service};
use fission_sdk::types::{Kind, ObjectId, Release};
use futures::TryStreamExt;
use serde_json::json;

use super::scene::{
    IMAGE, Scene, TIMEOUT, assert_error, create, deploy, eventually, function_spec, text_of,
};

async fn log(scene: &Scene, line: &str) {
    text_of(
        &scene.client,
        Invocation::route("/echo").with_header("x-log", line),
    )
    .await;
}

async fn codes(client: &Client, kind: Kind, name: &str) -> Vec<String> {
    let findings = client
        .diagnose(&ObjectId::new(kind, client.namespace(), name))
        .await;
    findings
        .unwrap()
        .into_iter()
        .map(|finding| finding.code)
        .collect()
}

#[tokio::test]
async fn a_functions_pods_and_last_lines_are_read() {
    let scene = Scene::start().await.with_echo().await;
    let selector = PodSelector::function("default", "echo");
    assert_eq!(scene.client.pods(&selector).await.unwrap(), []);
    for line in ["one", "two", "three"] {
        log(&scene, line).await;
    }
    let pods = scene.client.pods(&selector).await.unwrap();
    assert!(
        matches!(&pods[..], [pod] if pod.is_ready && pod.problem.is_none()),
        "{pods:?}"
    );
    let lines = scene
        .client
        .logs(selector, LogOptions::default().with_tail(2));
    let lines: Vec<_> = lines
        .map_ok(|line| (line.pod, line.text))
        .try_collect()
        .await
        .unwrap();
    assert_eq!(
        lines,
        ["two", "three"].map(|text| (pods[0].name.clone(), text.to_owned()))
    );
}

#[tokio::test]
async fn a_followed_log_finds_new_pods_and_survives_a_restart_without_repeats() {
    let scene = Scene::start().await.with_echo().await;
    let following = LogOptions::default().with_follow(true);
    let lines = scene
        .client
        .logs(PodSelector::function("default", "echo"), following);
    let mut ours = lines.try_filter(|line| std::future::ready(line.text.starts_with("line")));
    for text in ["line 1", "line 2", "line 3"] {
        let (line, ()) = tokio::join!(
            tokio::time::timeout(TIMEOUT, ours.try_next()),
            log(&scene, text)
        );
        assert_eq!(line.unwrap().unwrap().unwrap().text, text);
        scene
            .sandbox
            .restart(Service::Kubernetes, std::time::Duration::ZERO)
            .await;
    }
}

#[tokio::test]
async fn missing_and_unbuilt_things_are_diagnosed() {
    let scene = Scene::start().await.with_echo().await;
    let client = &scene.client;
    text_of(client, Invocation::route("/echo")).await;
    assert_eq!(codes(client, Kind::HttpTrigger, "echo").await, [""; 0]);
    assert_eq!(
        codes(client, Kind::Function, "absent").await,
        ["function-missing"]
    );
    create(
        client,
        Kind::Function,
        "bare",
        function_spec("default", "absent", "absent"),
    )
    .await;
    assert_eq!(
        codes(client, Kind::Function, "bare").await,
        ["package-missing", "environment-missing"]
    );

    let source = json!({"type": "literal", "literal": "eA=="});
    let package =
        json!({"environment": {"name": "absent", "namespace": "default"}, "source": source});
    create(client, Kind::Package, "unbuilt", package).await;
    create(
        client,
        Kind::Function,
        "unbuilt",
        function_spec("default", "echo", "unbuilt"),
    )
    .await;
    eventually(async || codes(client, Kind::Function, "unbuilt").await == ["build-failed"]).await;

    scene.sandbox.add_namespace("ignored", false).await.unwrap();
    let ignored = client.in_namespace("ignored");
    assert_eq!(
        codes(&ignored, Kind::Function, "a").await,
        ["namespace-not-served", "function-missing"]
    );
}

#[tokio::test]
async fn pods_that_cannot_run_are_diagnosed() {
    let scene = Scene::start().await;
    let nowhere =
        json!({"containers": [], "nodeSelector": {"sandbox.fission.io/unschedulable": "true"}});
    for (name, runtime, code) in [
        (
            "unpulled",
            json!({"image": "registry.invalid/image"}),
            "image-not-pulled",
        ),
        (
            "unplaced",
            json!({"image": IMAGE, "podspec": nowhere}),
            "pod-not-scheduled",
        ),
    ] {
        deploy(&scene.client, name, runtime).await;
        eventually(async || codes(&scene.client, Kind::Function, name).await == [code]).await;
    }
}

#[tokio::test]
async fn an_error_in_the_log_is_quoted() {
    let scene = Scene::start().await.with_echo().await;
    log(&scene, "ModuleNotFoundError: No module named 'yaml'").await;
    let findings = scene
        .client
        .diagnose(&ObjectId::new(Kind::Function, "default", "echo"))
        .await
        .unwrap();
    assert!(
        matches!(&findings[..], [one] if one.message.contains("named 'yaml'")),
        "{findings:?}"
    );
}

#[tokio::test]
async fn an_account_learns_what_it_may_see_and_what_it_lacks() {
    let scene = Scene::of(Release::V1_27).await;
    let report = scene
        .discovering()
        .connect()
        .await
        .unwrap()
        .health()
        .await
        .unwrap();
    assert!(report.is_healthy(), "{report}");
    assert_eq!(report.served_namespaces, ["default"]);
    assert!(
        scene
            .client
            .secret_names("fission")
            .await
            .unwrap()
            .unwrap()
            .contains("router")
    );
    assert_eq!(
        scene.client.serves_namespace("fission").await.unwrap(),
        Some(false)
    );

    let account = scene.sandbox.namespace_account("default").await.unwrap();
    let configured = scene
        .configured()
        .with_kubeconfig(&account)
        .connect()
        .await
        .unwrap();
    assert!(configured.health().await.unwrap().is_healthy());
    assert_eq!(configured.serves_namespace("default").await.unwrap(), None);
    assert_eq!(configured.config_map_names("fission").await.unwrap(), None);

    let bare = scene
        .discovering()
        .with_kubeconfig(&account)
        .connect()
        .await
        .unwrap();
    let report = bare.health().await.unwrap();
    let lacking: Vec<_> = report
        .missing_permissions
        .iter()
        .map(|missing| &missing.permission)
        .collect();
    assert_eq!(
        lacking,
        [
            "list pods in namespace fission",
            "get pods/portforward in namespace fission"
        ]
    );
    assert!(report.router_error.is_some() && report.storage_error.is_some());
    assert_eq!(scene.count(|request| request.is_write()), 0);
}

#[tokio::test]
async fn a_tail_does_not_cut_the_log_of_a_pod_that_starts_later() {
    let scene = Scene::start().await.with_echo().await;
    let options = LogOptions::default().with_follow(true).with_tail(1);
    let lines = scene
        .client
        .logs(PodSelector::function("default", "echo"), options);
    let mut ours = lines.try_filter(|line| std::future::ready(line.text.starts_with("line")));
    let second_scan = scene
        .sandbox
        .inject(Fault::hold().on_path("functionName").after(1));
    let start_a_pod = async {
        second_scan.reached().await;
        log(&scene, "line 1").await;
        log(&scene, "line 2").await;
        second_scan.release();
    };
    let (first, ()) = tokio::join!(tokio::time::timeout(TIMEOUT, ours.try_next()), start_a_pod);
    assert_eq!(first.unwrap().unwrap().unwrap().text, "line 1");
}

#[tokio::test]
#[ignore = "needs python3"]
async fn the_load_error_behind_a_routers_500_is_found() {
    let scene = Scene::with(Sandbox::builder().with_flask(false)).await;
    // The package's whole text is the undefined name `code`.
    deploy(
        &scene.client,
        "broken",
        json!({"image": "ghcr.io/fission/python-env"}),
    )
    .await;
    let reply = scene
        .client
        .router()
        .invoke(Invocation::route("/broken"))
        .await
        .unwrap();
    assert_eq!(reply.failure(), Some(RouterFailure::SpecializationFailed));
    let trigger = ObjectId::new(Kind::HttpTrigger, "default", "broken");
    let findings = scene.client.diagnose(&trigger).await.unwrap();
    assert!(
        matches!(&findings[..], [one] if one.message.contains("NameError")),
        "{findings:?}"
    );
}

/// As when the API server cannot reach a node's kubelet.
#[tokio::test]
async fn a_log_that_cannot_be_read_is_a_note_in_a_diagnosis_and_ends_a_follow() {
    let scene = Scene::start().await.with_echo().await;
    log(&scene, "line").await;
    scene
        .sandbox
        .inject(Fault::status(500).on_path("/log?").always());
    assert_eq!(
        codes(&scene.client, Kind::Function, "echo").await,
        ["not-checked"]
    );

    let twice = Retries::default().with_max_attempts(2);
    let client = scene
        .configured()
        .with_retries(twice)
        .connect()
        .await
        .unwrap();
    let following = LogOptions::default().with_follow(true);
    let mut lines = client.logs(PodSelector::function("default", "echo"), following);
    let first = tokio::time::timeout(TIMEOUT, lines.try_next()).await;
    assert_error(first.unwrap(), ErrorKind::Unavailable, &["pods/log"]);
}

#[tokio::test]
async fn a_throttled_log_is_asked_for_again_and_a_wrong_container_is_an_error() {
    let scene = Scene::start().await.with_echo().await;
    log(&scene, "line").await;
    let read = |options| {
        let lines = scene
            .client
            .logs(PodSelector::function("default", "echo"), options);
        lines.map_ok(|line| line.text).try_collect::<Vec<_>>()
    };
    scene
        .sandbox
        .inject(Fault::status(429).on_path("/log?").times(2));
    assert_eq!(
        read(LogOptions::default().with_tail(1)).await.unwrap(),
        ["line"]
    );
    let outcome = read(LogOptions::default().with_container("ehco")).await;
    assert_error(outcome, ErrorKind::NotFound, &["ehco", "echo"]);
}

#[tokio::test]
async fn a_tail_does_not_cut_the_log_of_a_container_that_starts_later() {
    let scene = Scene::start().await.with_echo().await;
    log(&scene, "line 1").await;
    log(&scene, "line 2").await;
    // The answer for a container that is waiting to start.
    scene.sandbox.inject(Fault::status(400).on_path("/log?"));
    let options = LogOptions::default().with_follow(true).with_tail(1);
    let lines = scene
        .client
        .logs(PodSelector::function("default", "echo"), options);
    let mut ours = lines.try_filter(|line| std::future::ready(line.text.starts_with("line")));
    let first = tokio::time::timeout(TIMEOUT, ours.try_next()).await;
    assert_eq!(first.unwrap().unwrap().unwrap().text, "line 1");
}

#[tokio::test]
async fn a_diagnosis_ignores_an_old_refusal_and_weights_that_are_not_in_use() {
    let scene = Scene::of(Release::V1_27).await;
    // No router looks after this namespace, so the condition stays as it is written.
    scene.sandbox.add_namespace("quiet", false).await.unwrap();
    let client = &scene.client.in_namespace("quiet");
    let reference = json!({"type": "name", "name": "a", "functionweights": {"b": 100}});
    let spec = json!({"relativeurl": "/a", "methods": ["GET"], "functionref": reference});
    let mut trigger = create(client, Kind::HttpTrigger, "a", spec).await;
    let refusal = json!({
        "type": "RouteAdmitted", "status": "False", "reason": "RouteConflict", "message": "taken",
        "observedGeneration": 1, "lastTransitionTime": "2026-01-01T00:00:00Z",
    });
    trigger.set("/status", json!({"conditions": [refusal]}));
    let api = client.resource_api();
    api.replace_status(&trigger, WriteOptions::default())
        .await
        .unwrap();
    assert_eq!(
        codes(client, Kind::HttpTrigger, "a").await,
        [
            "route-not-admitted",
            "namespace-not-served",
            "function-missing"
        ]
    );

    let moved = Patch::Merge(json!({"spec": {"relativeurl": "/b"}}));
    api.patch(&trigger.id(), moved, WriteOptions::default())
        .await
        .unwrap();
    assert_eq!(
        codes(client, Kind::HttpTrigger, "a").await,
        ["namespace-not-served", "function-missing"]
    );
}
