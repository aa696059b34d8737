//! What a tenant's objects may not refer to.

use fission_sdk::k8s_openapi::api::core::v1::Secret;
use fission_sdk::kube::api::{Api, PostParams};
use fission_sdk::sandbox::Sandbox;
use fission_sdk::types::{Kind, Release};
use serde_json::json;

use crate::support::{World, literal, shell, with};

#[tokio::test]
async fn a_tenant_supplies_no_pod_spec_and_names_none_of_fissions_secrets() {
    let world = World::with_tenants(&["ann"]).await;
    let ann = world.tenant("ann");
    ann.create("own", "hi").await;
    let requests = [
        ("functions", shell("new", "hi"), "secrets"),
        (
            "environments",
            json!({"name": "new", "language": "shell"}),
            "image_pull_secret",
        ),
        (
            "mqtriggers",
            json!({"function": "own", "topic": "orders"}),
            "secret",
        ),
    ];
    let naming = |field: &str, secret: &str| match field {
        "secrets" => json!({field: [secret]}),
        _ => json!({field: secret}),
    };
    for (collection, body, secret_field) in &requests {
        for secret in [
            "fission-internal-auth",
            "router",
            "fission-webhook-certs",
            "vault",
        ] {
            ann.post(collection, with(body.clone(), naming(secret_field, secret)))
                .await
                .expect(403);
        }
        ann.post(
            collection,
            with(body.clone(), naming(secret_field, "../fission/router")),
        )
        .await
        .expect(400);
        for field in [
            "podspec",
            "podSpec",
            "pod_spec",
            "container",
            "spec",
            "runtime",
        ] {
            ann.post(
                collection,
                with(body.clone(), json!({field: {"hostNetwork": true}})),
            )
            .await
            .expect(403);
        }
    }
    assert_eq!(world.object_count("ann").await, 4);
    let mine = serde_json::from_value(json!({"metadata": {"name": "mine"}})).unwrap();
    let secrets = Api::<Secret>::namespaced(world.client.kube().unwrap(), "ann");
    secrets.create(&PostParams::default(), &mine).await.unwrap();
    for (collection, body, secret_field) in &requests[1..] {
        ann.post(collection, with(body.clone(), naming(secret_field, "mine")))
            .await
            .expect(201);
    }

    let mounts = json!({"secrets": [{"namespace": "ann", "name": "fission-internal-auth"}]});
    world
        .plant_function("ann", "privileged", literal("echo"), mounts)
        .await;
    ann.put("functions/privileged/code", json!({"code": "echo mine"}))
        .await
        .expect(403);
    ann.post("functions/privileged/clone", json!({"new_name": "copy"}))
        .await
        .expect(403);
    ann.invoke("privileged", json!({})).await.expect(403);
    ann.delete("functions/privileged").await.expect(200);
}

#[tokio::test]
async fn a_reference_that_leaves_the_namespace_is_not_followed() {
    // Later releases refuse such a function themselves.
    let sandbox = Sandbox::builder().with_release(Release::V1_23);
    let world = World::with_tenants_on(sandbox.start().await.unwrap(), &["ann", "bob"]).await;
    let ann = world.tenant("ann");
    let package = world.tenant("bob").create("private", "secret").await["package"].take();
    let borrowed = json!({"package": {"packageref": {"namespace": "bob", "name": package}}});
    world
        .plant_function("ann", "borrower", literal("echo"), borrowed)
        .await;
    assert_eq!(ann.get("functions/borrower").await.expect(200)["code"], "");
    ann.invoke("borrower", json!({})).await.expect(403);
    ann.delete("functions/borrower").await.expect(200);
    assert_eq!(world.object_count("bob").await, 4);
}

#[tokio::test]
async fn a_tenants_trigger_cannot_be_aimed_elsewhere() {
    let world = World::with_tenants(&["ann", "bob"]).await;
    let ann = world.tenant("ann");
    ann.create("own", "hi").await;
    let trigger = |collection, more| {
        let needed = match collection {
            "timetriggers" => json!({"function": "own", "cron": "@daily"}),
            "mqtriggers" => json!({"function": "own", "topic": "orders"}),
            _ => json!({"function": "own"}),
        };
        with(needed, more)
    };
    for (collection, more, status) in [
        ("watchtriggers", json!({"namespace": "bob"}), 403),
        ("watchtriggers", json!({"watchNamespace": "bob"}), 403),
        (
            "timetriggers",
            json!({"subpath": "/../../bob/private"}),
            400,
        ),
        ("timetriggers", json!({"subpath": "/%2e%2e/private"}), 400),
        ("mqtriggers", json!({"mqtkind": "fission"}), 403),
        (
            "mqtriggers",
            json!({"metadata": {"httpEndpoint": "elsewhere"}}),
            403,
        ),
        (
            "mqtriggers",
            json!({"metadata": {"passwordFromEnv": "SECRET"}}),
            403,
        ),
        (
            "mqtriggers",
            json!({"metadata": {"host": "$(SECRET)"}}),
            403,
        ),
    ] {
        ann.post(collection, trigger(collection, more))
            .await
            .expect(status);
    }
    ann.post("watchtriggers", trigger("watchtriggers", json!({})))
        .await
        .expect(201);
    assert_eq!(
        world.objects(Kind::KubernetesWatchTrigger, "ann").await[0].text("/spec/namespace"),
        Some("ann")
    );
    assert_eq!(
        ann.post(
            "timetriggers",
            trigger("timetriggers", json!({"subpath": "daily"}))
        )
        .await
        .expect(201)["subpath"],
        "/daily"
    );
}

#[tokio::test]
async fn the_console_fetches_no_address_of_a_tenants_choosing() {
    let world = World::with_tenants(&["ann"]).await;
    let ann = world.tenant("ann");
    let bait = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    bait.set_nonblocking(true).unwrap();
    let origin = format!("http://{}", bait.local_addr().unwrap());
    for field in ["url", "code_url", "archiveUrl"] {
        ann.post(
            "functions",
            with(shell("new", "hi"), json!({field: origin})),
        )
        .await
        .expect(403);
    }
    for (name, path) in [("foreign", "code.zip"), ("lookalike", "v1/archive?id=1")] {
        world
            .plant_function(
                "ann",
                name,
                json!({"type": "url", "url": format!("{origin}/{path}")}),
                json!({}),
            )
            .await;
        let shown = ann.get(&format!("functions/{name}")).await.expect(200);
        assert!(
            shown["code"] == "" && shown["code_error"].is_string(),
            "{shown}"
        );
        let clone = ann
            .post(
                &format!("functions/{name}/clone"),
                json!({"new_name": "copy"}),
            )
            .await;
        let edit = ann
            .put(&format!("functions/{name}/code"), json!({"code": "echo"}))
            .await;
        assert!(
            clone.status >= 400 && edit.status >= 400,
            "{clone:?} {edit:?}"
        );
    }
    assert_eq!(
        bait.accept().unwrap_err().kind(),
        std::io::ErrorKind::WouldBlock
    );
}
