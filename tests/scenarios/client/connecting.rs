//! Configuration, discovery, release detection and permissions.

use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;
use base64::prelude::{BASE64_STANDARD, Engine};
use fission_sdk::ErrorKind;
use fission_sdk::client::{
    Client, ClientBuilder, Invocation, ListOptions, ServerInfo, UploadOptions,
};
use fission_sdk::kube;
use fission_sdk::sandbox::{Sandbox, Service};
use fission_sdk::types::{Environment, FissionTenant, FissionTenantSpec, Function, Release};
use serde_json::{Value, json};

use super::ingress::serve;
use super::scene::{IMAGE, Scene, assert_error, deploy, environment, noise, send_raw, text_of};
use crate::support::releases;

fn client_of(server: &str) -> ClientBuilder {
    let mut config = kube::Config::new(server.parse().unwrap());
    config.default_retry = false;
    Client::builder().with_kube_client(config.try_into().unwrap())
}

async fn add_variable(scene: &Scene, deployment: &str, variable: Value) {
    let patch =
        json!([{"op": "add", "path": "/spec/template/spec/containers/0/env/-", "value": variable}]);
    let path = format!("/apis/apps/v1/namespaces/fission/deployments/{deployment}");
    send_raw(&scene.sandbox, "PATCH", &path, &patch).await;
}

#[tokio::test]
async fn connecting_sends_nothing_and_the_release_is_asked_for_once() {
    let scene = Scene::of(Release::V1_27).await;
    let client = scene.discovering().connect().await.unwrap();
    assert_eq!(scene.sandbox.requests().len(), 0);
    let answers = futures::future::join_all((0..20).map(|_| client.server())).await;
    assert!(answers.iter().all(Result::is_ok));
    assert_eq!(scene.sandbox.requests().len(), 1);
}

#[tokio::test]
async fn every_release_is_detected() {
    for release in Release::all().iter().copied() {
        let scene = Scene::of(release).await;
        let tenant = scene.sandbox.namespace_account("default").await.unwrap();
        let restricted = scene.configured().with_kubeconfig(tenant);
        for builder in [scene.discovering(), restricted] {
            let client = builder.connect().await.unwrap();
            assert_eq!(client.server().await.unwrap().release(), release);
        }
    }
}

#[tokio::test]
async fn a_kubeconfig_alone_reaches_storage_and_router() {
    for release in releases() {
        let scene = Scene::of(release).await.with_echo().await;
        let client = scene.discovering().connect().await.unwrap();
        assert_eq!(
            text_of(&client, Invocation::route("/echo")).await,
            "GET / 0"
        );
        assert_eq!(
            text_of(&client, Invocation::function("echo")).await,
            "GET / 0"
        );
        let archive = noise(3_000_000);
        let stored = client
            .storage()
            .upload(&archive, UploadOptions::default())
            .await
            .unwrap();
        assert!(
            stored
                .url
                .starts_with("http://storagesvc.fission/v1/archive?id=")
        );
        let read = client
            .storage()
            .download(&stored.id, Default::default())
            .await;
        assert_eq!(read.unwrap(), archive);
        assert!(scene.count(|request| request.path().ends_with("/portforward")) >= 2);
    }
}

#[tokio::test]
async fn urls_and_credentials_need_nothing_outside_the_namespace() {
    for release in [Release::V1_23, Release::V1_27, Release::Main] {
        let scene = Scene::of(release).await;
        scene.sandbox.add_namespace("team", true).await.unwrap();
        let account = scene.sandbox.namespace_account("team").await.unwrap();
        let client = scene
            .configured()
            .with_kubeconfig(account)
            .connect()
            .await
            .unwrap();
        deploy(&client, "echo", json!({"image": IMAGE})).await;
        assert_eq!(
            text_of(&client, Invocation::function("echo")).await,
            "GET / 0"
        );
        client
            .storage()
            .upload(&noise(10), UploadOptions::default())
            .await
            .unwrap();
        assert_eq!(scene.count(|request| request.status() == Some(403)), 0);
    }
}

#[tokio::test]
async fn a_refusal_names_the_permission_and_the_setting_that_avoids_it() {
    let scene = Scene::of(Release::V1_27).await;
    scene
        .sandbox
        .add_namespace("unserved", false)
        .await
        .unwrap();
    let account = scene.sandbox.namespace_account("unserved").await.unwrap();
    let restricted = || scene.discovering().with_kubeconfig(&account);

    let client = restricted().connect().await.unwrap();
    let words = ["list pods in namespace fission", "FISSION_ROUTER_URL"];
    assert_error(
        client.router().invoke(Invocation::route("/a")).await,
        ErrorKind::Forbidden,
        &words,
    );
    let elsewhere = client.in_namespace("default").resources::<Function>();
    let words = ["list functions.fission.io in namespace default"];
    assert_error(
        elsewhere.list(ListOptions::default()).await,
        ErrorKind::Forbidden,
        &words,
    );

    let client = restricted()
        .with_router_url(scene.sandbox.router_url())
        .with_storage_url(scene.sandbox.storage_url());
    let client = client.connect().await.unwrap();
    let words = ["get secrets in namespace fission", "FISSION_AUTH_PASSWORD"];
    assert_error(
        client.router().invoke(Invocation::route("/a")).await,
        ErrorKind::Forbidden,
        &words,
    );
    let words = [
        "get secrets in namespace fission",
        "FISSION_INTERNAL_AUTH_SECRET",
    ];
    assert_error(client.storage().list().await, ErrorKind::Forbidden, &words);
}

#[tokio::test]
async fn a_router_without_login_never_gets_the_password() {
    let open = Sandbox::builder()
        .with_router_login(false)
        .with_signatures(false);
    let scene = Scene::with(open).await.with_echo().await;
    let client = scene
        .discovering()
        .with_password("hunter2")
        .connect()
        .await
        .unwrap();
    assert_eq!(
        text_of(&client, Invocation::route("/echo")).await,
        "GET / 0"
    );
    assert_eq!(
        text_of(&client, Invocation::function("echo")).await,
        "GET / 0"
    );
    assert_eq!(scene.logins(), 0);
}

#[tokio::test]
async fn an_unreachable_cluster_is_reported_without_retries() {
    // A socket that is bound and does not listen refuses connections, and nobody else can take it.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let builder = client_of(&format!("http://{}", socket.local_addr().unwrap()));
    let never = fission_sdk::client::Retries::default()
        .with_first_pause(std::time::Duration::from_secs(3600))
        .with_max_pause(std::time::Duration::from_secs(3600));
    let builder = builder
        .with_retries(never)
        .with_request_timeout(std::time::Duration::MAX);
    let client = builder.connect().await.unwrap();
    let outcome = tokio::time::timeout(super::scene::TIMEOUT, client.server()).await;
    assert_error(
        outcome.unwrap(),
        ErrorKind::Unavailable,
        &["cannot reach the Kubernetes API"],
    );
}

#[tokio::test]
async fn a_cluster_without_fission_says_so() {
    let bare =
        axum::Router::new().fallback(async || (StatusCode::NOT_FOUND, "404 page not found\n"));
    let client = client_of(&serve(bare).await).connect().await.unwrap();
    let environments = client.resources::<Environment>();
    let words = ["Fission is not installed"];
    assert_error(client.server().await, ErrorKind::NotInstalled, &words);
    assert_error(
        environments.get_optional("a").await,
        ErrorKind::NotInstalled,
        &words,
    );
    assert_error(
        environments.create(&environment("a")).await,
        ErrorKind::NotInstalled,
        &words,
    );
    assert_error(
        environments.delete("a").await,
        ErrorKind::NotInstalled,
        &words,
    );
}

#[tokio::test]
async fn a_wrong_install_namespace_is_explained() {
    let scene = Scene::start().await;
    let client = scene
        .discovering()
        .with_install_namespace("default")
        .connect()
        .await
        .unwrap();
    let words = ["storagesvc", "FISSION_NAMESPACE"];
    assert_error(
        client.storage().list().await,
        ErrorKind::NotInstalled,
        &words,
    );
    assert_eq!(scene.requests_to(Service::Storage), 0);
}

#[tokio::test]
async fn bad_settings_are_refused_at_once() {
    let scene = Scene::start().await;
    let folder = tempfile::tempdir().unwrap();
    for (builder, word) in [
        (
            scene
                .discovering()
                .with_kubeconfig(folder.path().join("absent")),
            "absent",
        ),
        (scene.discovering().with_context("staging"), "staging"),
        (scene.discovering().with_namespace("Not/Valid"), "Not/Valid"),
        (
            scene.discovering().with_router_url("ftp://host"),
            "FISSION_ROUTER_URL",
        ),
        (
            scene
                .discovering()
                .with_env([("FISSION_HTTP_TIMEOUT", "30")]),
            "FISSION_HTTP_TIMEOUT",
        ),
        (scene.discovering().with_root_certificate("not PEM"), "PEM"),
    ] {
        assert_error(builder.connect().await, ErrorKind::InvalidInput, &[word]);
    }
}

#[tokio::test]
async fn no_secret_shows_in_debug_or_errors() {
    let scene = Scene::of(Release::V1_27).await.with_echo().await;
    let kubeconfig = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(
        &kubeconfig,
        "users:\n- name: me\n  user: {token: hunter2, ]\n",
    )
    .unwrap();
    let builder = scene
        .configured()
        .with_password("hunter2")
        .with_signing_secret("hunter2");
    let builder = builder.with_env([("FISSION_AUTH_TOKEN", "hunter2")]);
    let client = builder.clone().connect().await.unwrap();
    let call = || Invocation::route("/echo?key=hunter2").with_header("x-key", "hunter2");
    let shown = format!(
        "{builder:?} {client:?} {:?} {:?} {:?} {:?}",
        call(),
        client.router().invoke(call()).await.unwrap_err(),
        client.storage().list().await.unwrap_err(),
        builder
            .clone()
            .with_kubeconfig(kubeconfig.path())
            .connect()
            .await
            .unwrap_err(),
    );
    assert!(!shown.contains("hunter2"), "{shown}");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn the_futures_can_be_spawned() {
    let scene = Scene::start().await.with_echo().await;
    let builder = scene.configured();
    let work = tokio::spawn(async move {
        let client = builder.connect().await?;
        let environments = client.resources::<Environment>();
        let created = environments.create(&environment("spare")).await?;
        environments
            .wait_until("spare", super::scene::TIMEOUT, |_| true)
            .await?;
        environments
            .edit("spare", |found| found.spec.keep_archive = Some(true))
            .await?;
        environments.list(ListOptions::default()).await?;
        environments.dry_run().update(&created).await.unwrap_err();
        client
            .diagnose(&client.resources::<Function>().id("echo"))
            .await?;
        client.health().await
    });
    assert!(work.await.unwrap().unwrap().is_healthy());
}

#[tokio::test]
async fn a_custom_login_path_is_read_from_the_chart_or_asked_for() {
    let guard = async |headers: HeaderMap| match headers.get("authorization") {
        Some(token) if token == "Bearer granted" => (StatusCode::OK, "welcome"),
        _ => (StatusCode::UNAUTHORIZED, "unauthorized: malformed token\n"),
    };
    let login = post(async || (StatusCode::CREATED, r#"{"accesstoken": "granted"}"#));
    let router = serve(axum::Router::new().route("/signin", login).fallback(guard)).await;
    let scene = Scene::start().await;
    let client = scene
        .discovering()
        .with_router_url(router)
        .connect()
        .await
        .unwrap();
    let outcome = client.router().invoke(Invocation::route("/a")).await;
    assert_error(outcome, ErrorKind::Unauthorized, &["FISSION_AUTH_URI"]);

    let features = BASE64_STANDARD.encode("auth:\n  enabled: true\n  authUriPath: /signin\n");
    let path = "/api/v1/namespaces/fission/configmaps/feature-config";
    send_raw(
        &scene.sandbox,
        "PATCH",
        path,
        &json!({"data": {"config.yaml": features}}),
    )
    .await;
    assert_eq!(text_of(&client, Invocation::route("/a")).await, "welcome");
}

#[tokio::test]
async fn several_installs_need_a_choice() {
    let scene = Scene::start().await;
    let metadata = json!({"name": "storagesvc", "labels": {"application": "fission-storage"}});
    let service = json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata});
    send_raw(
        &scene.sandbox,
        "POST",
        "/api/v1/namespaces/default/services",
        &service,
    )
    .await;
    let client = scene.discovering().connect().await.unwrap();
    let words = ["default, fission", "FISSION_NAMESPACE"];
    assert_error(
        client.storage().list().await,
        ErrorKind::InvalidInput,
        &words,
    );
}

#[tokio::test]
async fn tenants_count_as_served_under_dynamic_tenancy() {
    let scene = Scene::of(Release::V1_27).await;
    add_variable(
        &scene,
        "executor",
        json!({"name": "FISSION_TENANCY_MODE", "value": "dynamic"}),
    )
    .await;
    let tenant = FissionTenant::new("shop", FissionTenantSpec::default().with_namespace("shop"));
    scene.client.resources().create(&tenant).await.unwrap();
    assert_eq!(
        scene.client.serves_namespace("shop").await.unwrap(),
        Some(true)
    );
    assert_eq!(
        scene.client.serves_namespace("other").await.unwrap(),
        Some(false)
    );
}

/// Asks a server for its release through a kubeconfig with this user and proxy.
async fn ask_as(user: Value, proxy: Option<String>) -> fission_sdk::Result<ServerInfo> {
    let server = serve(axum::Router::new()).await;
    let config = json!({
        "current-context": "only",
        "contexts": [{"name": "only", "context": {"cluster": "only", "user": "only"}}],
        "clusters": [{"name": "only", "cluster": {"server": server, "proxy-url": proxy}}],
        "users": [{"name": "only", "user": user}],
    });
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, config.to_string()).unwrap();
    let client = Client::builder().with_kubeconfig(file.path()).connect();
    let outcome = async { client.await?.server().await }.await;
    assert!(!format!("{outcome:?}").contains("hunter2"), "{outcome:?}");
    outcome
}

#[cfg(unix)]
#[tokio::test]
async fn a_failing_credential_plugin_is_reported_without_its_output() {
    let script = "echo hunter2; echo session expired >&2; exit 1";
    let plugin = json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "sh",
        "args": ["-c", script], "interactiveMode": "Never"});
    let outcome = ask_as(json!({"exec": plugin}), None).await;
    assert_error(outcome, ErrorKind::Unauthorized, &["session expired"]);
}

#[cfg(unix)]
#[tokio::test]
async fn a_plugin_that_fails_to_renew_its_token_is_reported_alike_and_run_once() {
    let folder = tempfile::tempdir().unwrap();
    let (ended, runs) = (folder.path().join("ended"), folder.path().join("runs"));
    let grant = json!({"status": {"token": "old", "expirationTimestamp": "2000-01-01T00:00:00Z"}});
    let script = r#"test -e "$1" || exec echo "$3"
        echo >> "$2"; echo hunter2; echo session expired >&2; exit 1"#;
    let plugin = json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "sh",
        "args": ["-c", script, "plugin", ended, runs, grant.to_string()], "interactiveMode": "Never"});
    let mut config = kube::Config::new(serve(axum::Router::new()).await.parse().unwrap());
    config.auth_info.exec = serde_json::from_value(plugin).unwrap();
    config.default_retry = false;
    let client = Client::builder().with_kube_client(config.try_into().unwrap());
    let client = client.connect().await.unwrap();
    assert_error(client.server().await, ErrorKind::NotInstalled, &[]);

    std::fs::write(ended, "").unwrap();
    let outcome = client.server().await;
    assert!(!format!("{outcome:?}").contains("hunter2"), "{outcome:?}");
    assert_error(outcome, ErrorKind::Unauthorized, &["session expired"]);
    assert_eq!(std::fs::read_to_string(runs).unwrap(), "\n");
}

#[tokio::test]
async fn a_proxy_that_cannot_be_used_is_reported_without_its_password() {
    let proxy = serve(axum::Router::new()).await;
    let proxy = proxy.replace("http://", "gopher://me:hunter2@");
    let outcome = ask_as(json!({}), Some(proxy)).await;
    assert_error(outcome, ErrorKind::InvalidInput, &["proxy", "gopher"]);
}

#[tokio::test]
async fn under_cluster_tenancy_system_and_opted_out_namespaces_are_not_served() {
    let scene = Scene::of(Release::V1_27).await;
    add_variable(
        &scene,
        "executor",
        json!({"name": "FISSION_TENANCY_MODE", "value": "cluster"}),
    )
    .await;
    for name in ["shop", "quiet"] {
        scene.sandbox.add_namespace(name, false).await.unwrap();
    }
    let label = json!({"metadata": {"labels": {"fission.io/enabled": "false"}}});
    send_raw(&scene.sandbox, "PATCH", "/api/v1/namespaces/quiet", &label).await;
    for (name, expected) in [
        ("shop", true),
        ("quiet", false),
        ("kube-system", false),
        ("fission", false),
    ] {
        assert_eq!(
            scene.client.serves_namespace(name).await.unwrap(),
            Some(expected),
            "{name}"
        );
    }
}

#[tokio::test]
async fn the_login_reads_the_secret_that_the_router_was_given() {
    let scene = Scene::of(Release::Main).await.with_echo().await;
    let secrets = "/api/v1/namespaces/fission/secrets";
    let data = |password: String| json!({"password": BASE64_STANDARD.encode(password)});
    let own = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "own"}, "data": data(scene.sandbox.password())});
    send_raw(&scene.sandbox, "POST", secrets, &own).await;
    send_raw(
        &scene.sandbox,
        "PATCH",
        &format!("{secrets}/router"),
        &json!({"data": data("stale".into())}),
    )
    .await;
    let variable = json!({"name": "AUTH_PASSWORD", "valueFrom": {"secretKeyRef": {"name": "own", "key": "password"}}});
    add_variable(&scene, "router", variable).await;

    let client = scene.discovering().connect().await.unwrap();
    assert_eq!(
        text_of(&client, Invocation::route("/echo")).await,
        "GET / 0"
    );
}

#[tokio::test]
async fn nothing_is_uploaded_for_a_guessed_install_namespace() {
    let scene = Scene::start().await;
    let account = scene.sandbox.namespace_account("default").await.unwrap();
    let mut variables = scene.sandbox.env();
    variables.remove("FISSION_NAMESPACE");
    let client = scene
        .discovering()
        .with_kubeconfig(account)
        .with_env(variables);
    let storage = client.connect().await.unwrap().storage();
    let outcome = storage.upload(&noise(10), UploadOptions::default()).await;
    assert_error(outcome, ErrorKind::InvalidInput, &["set FISSION_NAMESPACE"]);
    assert_eq!(scene.requests_to(Service::Storage), 0);
}

#[tokio::test]
async fn a_port_forward_that_the_pod_refuses_says_so() {
    let scene = Scene::start().await;
    let ports = json!({"spec": {"ports": [{"port": 80, "targetPort": 9}]}});
    send_raw(
        &scene.sandbox,
        "PATCH",
        "/api/v1/namespaces/fission/services/storagesvc",
        &ports,
    )
    .await;
    let client = scene.discovering().connect().await.unwrap();
    assert_error(
        client.storage().list().await,
        ErrorKind::Unavailable,
        &["port 9: connection refused"],
    );
}

#[tokio::test]
async fn the_target_and_the_namespace_are_known_without_the_cluster() {
    let server = serve(axum::Router::new()).await;
    let config = json!({
        "current-context": "staging",
        "contexts": [{"name": "staging", "context": {"cluster": "only", "namespace": "shop"}}],
        "clusters": [{"name": "only", "cluster": {"server": server.replace("//", "//me:hunter2@")}}],
    });
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, config.to_string()).unwrap();
    let plain = Client::builder().with_kubeconfig(file.path());
    let exported = plain
        .clone()
        .with_env([("FISSION_DEFAULT_NAMESPACE", "team")]);
    for (builder, expected) in [
        (plain, "shop"),
        (exported.clone(), "team"),
        (exported.with_namespace("own"), "own"),
    ] {
        assert_eq!(builder.default_namespace().unwrap(), expected);
        let client = builder.connect().await.unwrap();
        assert_eq!(client.namespace(), expected);
        assert_eq!(client.target().to_string(), format!("staging ({server})"));
    }
}

#[tokio::test]
async fn the_routers_address_is_the_setting_else_its_load_balancer_else_its_service() {
    let scene = Scene::start().await;
    let address =
        async |builder: ClientBuilder| builder.connect().await.unwrap().router_url().await.unwrap();
    assert_eq!(
        address(scene.configured()).await.unwrap(),
        scene.sandbox.router_url()
    );
    assert_eq!(
        address(scene.discovering()).await.unwrap(),
        "http://router.fission"
    );
    let account = scene.sandbox.namespace_account("default").await.unwrap();
    assert_eq!(
        address(scene.discovering().with_kubeconfig(account)).await,
        None
    );

    let status = json!({"status": {"loadBalancer": {"ingress": [{"ip": "2001:db8::1"}]}}});
    send_raw(
        &scene.sandbox,
        "PATCH",
        "/api/v1/namespaces/fission/services/router",
        &status,
    )
    .await;
    assert_eq!(
        address(scene.discovering()).await.unwrap(),
        "http://[2001:db8::1]"
    );
}
