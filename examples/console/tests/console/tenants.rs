//! What keeps tenants apart.

use fission_sdk::client::Invocation;
use fission_sdk::sandbox::Fault;
use fission_sdk::types::Kind;
use reqwest::Method;
use serde_json::json;

use crate::support::{Reply, World, literal, shell, with};

#[tokio::test]
async fn eight_tenants_work_in_parallel_under_the_same_names() {
    let namespaces = ["t", "t1", "t2", "t3", "t4", "t5", "t6", "t7"];
    let world = World::with_tenants(&namespaces).await;
    let work = async |namespace: &str| {
        let api = world.tenant(namespace);
        assert_eq!(
            api.create("app", namespace).await["route"],
            format!("/{namespace}/app")
        );
        api.post("functions/app/clone", json!({"new_name": "copy"}))
            .await
            .expect(201);
        for round in 0..2 {
            api.put(
                "functions/app/code",
                json!({"code": format!("echo {namespace} {round}")}),
            )
            .await
            .expect(200);
            assert_eq!(api.answer("app").await, format!("{namespace} {round}"));
        }
        let routed = world
            .client
            .router()
            .invoke(Invocation::route(format!("/{namespace}/copy")))
            .await
            .unwrap();
        assert_eq!(routed.text().trim(), namespace);
        api.delete("functions/app").await.expect(200);
        assert_eq!(api.names("functions").await, ["copy"]);
        assert_eq!(api.answer("copy").await, namespace);
    };
    futures::future::join_all(namespaces.map(work)).await;
    assert_eq!(world.object_count("default").await, 0);
}

#[tokio::test]
async fn a_tenant_sees_and_changes_nothing_of_another() {
    let world = World::with_tenants(&["ann", "bob"]).await;
    let (ann, bob) = (world.tenant("ann"), world.tenant("bob"));
    let mut events = ann.follow("events").await;
    bob.create("private", "secret").await;
    bob.post(
        "timetriggers",
        json!({"name": "private", "function": "private", "cron": "@daily"}),
    )
    .await
    .expect(201);

    for collection in [
        "functions",
        "environments",
        "packages",
        "httptriggers",
        "timetriggers",
        "functions?namespace=bob",
    ] {
        assert_eq!(ann.get(collection).await.expect(200), json!([]));
    }
    for route in "GET ,DELETE ,GET /code,PUT /code,POST /check,POST /invoke,POST /clone,POST /rollback,GET /variables,PUT /variables,PUT /ttl,GET /logs,GET /buildlog,GET /history".split(',') {
        let (method, part) = route.split_once(' ').unwrap();
        let body = match part {
            "/code" | "/check" => json!({"code": "echo"}),
            "/clone" => json!({"new_name": "copy"}),
            "/variables" => json!({"variables": {}}),
            _ => json!({}),
        };
        let ask = async |name: &str| Reply::of(ann.request(method.parse::<Method>().unwrap(), &format!("functions/{name}{part}")).json(&body)).await;
        assert_eq!(ask("private").await.error(404).replace("private", "absent"), ask("absent").await.error(404));
        ask("bob%2Fprivate").await.expect(400);
        ask("..%2F..%2Fbob%2Ffunctions%2Fprivate").await.expect(400);
    }
    ann.delete("environments/private").await.expect(404);
    ann.delete("timetriggers/private").await.expect(404);
    for environment in ["private", "bob/private"] {
        ann.post(
            "functions",
            json!({"name": "mine", "environment": environment, "code": "echo"}),
        )
        .await
        .expect(400);
    }
    ann.post(
        "functions",
        with(shell("mine", "hi"), json!({"namespace": "bob"})),
    )
    .await
    .expect(403);
    ann.post(
        "timetriggers",
        json!({"function": "../bob/private", "cron": "@daily"}),
    )
    .await
    .expect(400);

    ann.create("mine", "hi").await;
    assert!(
        !events
            .until("HTTPTrigger\",\"name\":\"mine")
            .await
            .contains("private")
    );
    assert_eq!(bob.answer("private").await, "secret");
    assert_eq!(world.object_count("bob").await, 5);
}

#[tokio::test]
async fn a_tenants_route_always_lies_below_its_prefix() {
    let world = World::with_tenants(&["ann", "anna"]).await;
    let ann = world.tenant("ann");
    ann.create("source", "ann").await;
    let allowed = [
        ("/ann/kept", "/ann/kept"),
        ("/anna/app", "/ann/anna/app"),
        ("ann", "/ann/ann"),
        ("/{team}/{id:[0-9]+}", "/ann/{team}/{id:[0-9]+}"),
        ("/{rest:.*}", "/ann/{rest:.*}"),
    ];
    for (number, (wanted, expected)) in allowed.into_iter().enumerate() {
        let function = with(
            shell(&format!("f{number}"), "ann"),
            json!({"route": wanted}),
        );
        assert_eq!(
            ann.post("functions", function).await.expect(201)["route"],
            expected
        );
    }
    for route in [
        "/../anna/app",
        "/ann/../anna/app",
        "/./app",
        "//anna/app",
        "/%2e%2e/anna/app",
        "/..%2Fanna",
        "/..\\anna",
        "/..;/anna",
        "/ann{rest:.*}",
        "/{any:a)|(?:.*}",
        "/{any:[a]+)|(?:[a]+}",
        "/{any:[}/{other:]}",
        "/a?b",
        "/a#b",
        "/a b",
        "/\u{ff0e}\u{ff0e}/anna",
    ] {
        ann.post(
            "functions",
            with(shell("thief", "ann"), json!({"route": route})),
        )
        .await
        .expect(400);
        ann.post(
            "functions/source/clone",
            json!({"new_name": "thief", "route": route}),
        )
        .await
        .expect(400);
    }
    for field in ["prefix", "host"] {
        ann.post(
            "functions",
            with(shell("thief", "ann"), json!({field: "/anna"})),
        )
        .await
        .expect(403);
    }
    world.tenant("anna").create("app", "anna").await;
    assert_eq!(
        world
            .client
            .router()
            .invoke(Invocation::route("/anna/app"))
            .await
            .unwrap()
            .text(),
        "anna\n"
    );
}

#[tokio::test]
async fn a_tenants_call_reaches_its_own_function_and_carries_no_token() {
    let world = World::with_tenants(&["ann", "bob"]).await;
    let ann = world.tenant("ann");
    world.tenant("bob").create("private", "secret").await;
    ann.create_mirror("mirror", json!({"route": "/items/{id}"}))
        .await;
    let below = json!({"prefix": "/ann/below", "methods": ["GET"], "functionref": {"type": "name", "name": "mirror"}});
    world
        .plant(Kind::HttpTrigger, "ann", "prefixed", below)
        .await;

    let seen = ann
        .seen_by("mirror", json!({"path": "/ann/items/a%20b?q=1"}))
        .await;
    assert_eq!(
        [&seen["headers"]["x-fission-params-id"], &seen["target"]],
        ["a b", "/?q=1"]
    );
    assert!(
        seen["headers"]["authorization"].is_null() && !seen.to_string().contains("token-of"),
        "{seen}"
    );
    assert_eq!(
        ann.seen_by("mirror", json!({"path": "/ann/below/a%3Fb"}))
            .await["target"],
        "/a%3Fb"
    );

    for path in [
        "/bob/private",
        "/ann/below/../../bob/private",
        "/ann/below/%2e%2e/%2e%2e/bob/private",
        "/fission-function/bob/private",
    ] {
        ann.invoke("mirror", json!({"path": path}))
            .await
            .expect(400);
    }
    for header in [
        "Host",
        "x-fission-function-namespace",
        "X_Fission_Params_Id",
        "X-Forwarded-Host",
        "Content-Length",
        "Transfer-Encoding",
    ] {
        ann.invoke("mirror", json!({"headers": {header: "1"}}))
            .await
            .expect(400);
    }
    ann.invoke("mirror", json!({"url": world.sandbox.router_url()}))
        .await
        .expect(403);

    // Even a trigger of its own on another's path leads to its own function.
    ann.create("twin", "ann").await;
    let same_path = json!({"relativeurl": "/bob/private", "methods": ["GET"], "functionref": {"type": "name", "name": "twin"}});
    world
        .plant(Kind::HttpTrigger, "ann", "same-path", same_path)
        .await;
    assert_eq!(
        ann.invoke("twin", json!({"path": "/bob/private"}))
            .await
            .expect(200)["response_raw"],
        "ann\n"
    );
}

#[tokio::test]
async fn a_function_of_default_cannot_stand_for_a_namespace() {
    let world = World::with_tenants(&["default", "bob"]).await;
    let tenant = world.tenant("default");
    world.tenant("bob").create("private", "secret").await;
    tenant.create("own", "hi").await;
    for api in [&tenant, &world.api] {
        api.post("functions", shell("bob", "hi")).await.expect(409);
        api.post("functions/own/clone", json!({"new_name": "bob"}))
            .await
            .expect(409);
    }
    world
        .plant_function("default", "bob", literal("echo planted"), json!({}))
        .await;
    tenant
        .invoke("bob", json!({"path": "/private"}))
        .await
        .expect(403);
    tenant
        .post(
            "timetriggers",
            json!({"function": "bob", "cron": "@daily", "subpath": "/private"}),
        )
        .await
        .expect(403);
    assert_eq!(tenant.answer("own").await, "hi");
}

#[tokio::test]
async fn an_error_tells_a_tenant_nothing_of_the_rest_of_the_cluster() {
    let world = World::with_tenants(&["ann"]).await;
    let ann = world.tenant("ann");
    world
        .api
        .post(
            "functions",
            with(shell("operators", "hi"), json!({"route": "/ann/taken"})),
        )
        .await
        .expect(201);
    // The older trigger wins, and creation times are whole seconds.
    tokio::time::sleep(std::time::Duration::from_millis(1100)).await;
    assert_eq!(
        ann.post("functions", shell("taken", "hi")).await.error(409),
        "the route is taken: choose another"
    );
    assert_eq!(world.object_count("ann").await, 0);

    let refusal = json!({"kind": "Status", "code": 403, "message": "denied by bob-policy"});
    let fault = Fault::status(403).with_body(refusal.to_string());
    world
        .sandbox
        .inject(fault.on_method("POST").on_path("environments").always());
    let environment = json!({"name": "new", "language": "shell"});
    assert!(
        world
            .api
            .post("environments", environment.clone())
            .await
            .error(502)
            .contains("bob-policy")
    );
    assert!(
        !ann.post("environments", environment)
            .await
            .error(502)
            .contains("bob-policy")
    );
}

#[tokio::test]
async fn a_changed_route_stays_below_the_prefix_and_takes_no_other() {
    let world = World::with_tenants(&["ann"]).await;
    let ann = world.tenant("ann");
    ann.create("cart", "hi").await;
    for name in ["bare", "wide"] {
        world
            .plant_function("ann", name, literal("echo hi"), json!({}))
            .await;
    }
    let route = json!({"relativeurl": "/everyone", "methods": ["GET"], "functionref": {"type": "name", "name": "wide"}});
    world.plant(Kind::HttpTrigger, "ann", "wide", route).await;
    let change = async |name: &str, body| ann.put(&format!("functions/{name}/route"), body).await;

    let moved = change("cart", json!({"route": "/basket"}))
        .await
        .expect(200);
    assert_eq!(
        [&moved["route"], &moved["methods"][0]],
        ["/ann/basket", "GET"]
    );
    let first = change("bare", json!({"methods": ["get"]}))
        .await
        .expect(200);
    assert_eq!(first["route"], "/ann/bare");
    change("cart", json!({"route": "/bare"})).await.expect(409);
    change("cart", json!({"methods": ["FETCH"]}))
        .await
        .expect(400);
    change("cart", json!({})).await.expect(400);
    change("wide", json!({"methods": ["POST"]}))
        .await
        .expect(403);
    assert_eq!(ann.answer("cart").await, "hi");
}
