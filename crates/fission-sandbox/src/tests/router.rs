//! Login, routes and calls by name.

use fission_types::Release;
use reqwest::Method;
use serde_json::{Value, json};

use super::support::*;
use crate::{Sandbox, Service};

const NAMED: &str = "example.com/named";

/// Functions that answer with their name, their path and their parameter `id`.
async fn with_functions(release: Release, names: &[&str]) -> Bench {
    let bench = Bench::new(release).await;
    bench.sandbox.register_runtime(NAMED, |call| async move {
        let header = |name| crate::wire::header_text(call.request().headers(), name);
        call.log(header("x-fission-invocation-id"));
        let text = format!(
            "{} {} {}",
            header("x-fission-function-name"),
            call.request().uri(),
            header("x-fission-params-id")
        );
        http::Response::new(text.trim_end().to_owned())
    });
    for name in names {
        bench.deploy(name, NAMED, "code", "").await;
    }
    bench
}

async fn until_routed(bench: &Bench, path: &str) -> Reply {
    eventually(path, async || {
        Some(bench.get(path).await).filter(|reply| reply.status != 404)
    })
    .await
}

async fn log_in(bench: &Bench, password: &str) -> Reply {
    send(
        bench
            .route(Method::POST, "/auth/login")
            .json(&json!({"username": "admin", "password": password})),
    )
    .await
}

#[tokio::test]
async fn tokens_expire_and_passwords_rotate() {
    let bench = Bench::start(Sandbox::builder()).await;
    let version = async |login: &Reply| {
        send(
            bench
                .route(Method::GET, "/_version")
                .bearer_auth(login.json().text("/accesstoken")),
        )
        .await
    };
    assert_eq!(
        bench.get("/_version").await.brief(),
        (401, "unauthorized: malformed token\n")
    );
    assert_eq!(bench.get("/router-healthz").await.status, 200);
    assert_eq!(log_in(&bench, "").await.status, 401);
    let password = bench.sandbox.password();
    let first = log_in(&bench, &password).await;
    assert_eq!(
        (
            first.status,
            version(&first).await.json().text("/Build/Version")
        ),
        (201, "v1.27.0")
    );

    bench.sandbox.expire_tokens();
    assert_eq!(
        version(&first).await.text,
        "unauthorized: token is either expired or not active yet\n"
    );
    let second = log_in(&bench, &password).await;
    assert_eq!(version(&second).await.status, 200);
    bench.sandbox.rotate_password().await.unwrap();
    assert_eq!(
        [
            version(&second).await.status,
            log_in(&bench, &password).await.status
        ],
        [401, 401]
    );
    let secret = bench
        .api
        .get("/api/v1/namespaces/fission/secrets/router")
        .await
        .ok();
    assert_eq!(
        log_in(
            &bench,
            &String::from_utf8(secret.decoded("/data/password")).unwrap()
        )
        .await
        .status,
        201
    );
}

#[tokio::test]
async fn a_miss_needs_a_token_only_from_v1_27() {
    for (release, status) in [(Release::V1_26, 404), (Release::V1_27, 401)] {
        let bench = Bench::start(Sandbox::builder().with_release(release)).await;
        assert_eq!(bench.get("/absent").await.status, status);
    }
}

#[tokio::test]
async fn routes_rewrite_and_refuse_as_their_release_does() {
    for (release, wrong_method, unclean) in [
        (Release::V1_22, "", 301),
        (Release::V1_27, "405 method not allowed\n", 404),
    ] {
        let bench = with_functions(release, &["app"]).await;
        let mut prefixed = trigger("prefixed", "", "app");
        prefixed.put("/spec/prefix", "/files");
        bench.api.create(&prefixed).await;
        bench
            .api
            .create(&trigger("item", "/items/{id}", "app"))
            .await;
        assert_eq!(
            until_routed(&bench, "/items/7?a=b").await.text,
            "app /?a=b 7"
        );
        assert_eq!(bench.get("/files/a%20b").await.text, "app /a%20b");
        assert_eq!(
            bench.get("/filesystem").await.brief(),
            (404, "404 page not found\n")
        );
        assert_eq!(
            send(bench.route(Method::POST, "/items/7")).await.brief(),
            (405, wrong_method)
        );
        assert_eq!(bench.get("//items/7").await.status, unclean);
        assert_eq!(
            bench
                .get("/items/7")
                .await
                .headers
                .contains_key("x-fission-request-id"),
            release == Release::V1_27
        );
    }
}

#[tokio::test]
async fn precedence_and_conditions_follow_v1_26() {
    let bench = with_functions(Release::V1_26, &["exact", "hosted", "prefix", "rival"]).await;
    for (name, pointer, value, reason) in [
        ("prefix", "/spec/prefix", "/a", "RouteAdmitted"),
        ("exact", "/spec/host", "", "RouteAdmitted"),
        ("hosted", "/spec/host", "example.com", "RouteAdmitted"),
        ("rival", "/spec/host", "", "RouteConflict"),
        ("absent", "/spec/relativeurl", "/b", "FunctionNotFound"),
        ("broken", "/spec/relativeurl", "/{", "InvalidRouteTemplate"),
    ] {
        let mut object = trigger(name, "/a/b", name);
        object.put(pointer, value);
        bench.api.create(&object).await;
        let reported = bench
            .api
            .until(
                &format!("httptriggers/{name}"),
                "/status/conditions/0/reason",
                reason,
            )
            .await;
        assert_eq!(
            reported.integer("/status/conditions/0/observedGeneration"),
            1
        );
    }
    assert_eq!(
        [bench.get("/a/b").await.text, bench.get("/a/c").await.text],
        ["exact /", "prefix /c"]
    );
    assert_eq!(
        send(
            bench
                .route(Method::GET, "/a/b")
                .header("host", "example.com:80")
        )
        .await
        .text,
        "hosted /"
    );
    bench.api.delete("httptriggers/exact").await.ok();
    bench
        .api
        .until("httptriggers/rival", "/status/conditions/0/status", "True")
        .await;
    assert_eq!(bench.get("/a/b").await.text, "rival /");
}

#[tokio::test]
async fn weights_share_the_calls() {
    let bench = with_functions(Release::Main, &["blue", "green", "idle"]).await;
    let mut weighted = trigger("weighted", "/w", "");
    let weights = json!({"blue": 50, "green": 50, "idle": 0});
    weighted.put(
        "/spec/functionref",
        json!({"type": "function-weights", "name": "", "functionweights": weights}),
    );
    bench.api.create(&weighted).await;
    let mut answers = std::collections::BTreeSet::new();
    for _ in 0..60 {
        answers.insert(until_routed(&bench, "/w").await.text);
    }
    assert_eq!(Vec::from_iter(answers), ["blue /", "green /"]);
}

#[tokio::test]
async fn calls_by_name_move_to_a_signed_port_in_v1_23() {
    for (release, public_status) in [(Release::V1_22, 200), (Release::V1_23, 404)] {
        let bench = with_functions(release, &["app"]).await;
        assert_eq!(bench.call("app/below").await.text, "app /below");
        assert_eq!(
            bench.get("/fission-function/app").await.status,
            public_status
        );
        assert_eq!(
            send(bench.signed(Method::GET, "/fission-function/default/app", Vec::new()))
                .await
                .status,
            404
        );
        assert_eq!(
            bench
                .sandbox
                .env()
                .contains_key("FISSION_ROUTER_INTERNAL_URL"),
            release == Release::V1_23
        );
        if let Some(url) = bench.sandbox.internal_router_url() {
            assert_eq!(
                send(bench.api.client.get(format!("{url}/fission-function/app")))
                    .await
                    .brief(),
                (401, "")
            );
            assert_eq!(
                bench.sandbox.requests().last().unwrap().service(),
                Service::InternalRouter
            );
        }
    }
}

#[tokio::test]
async fn an_alias_on_main_keeps_serving_its_version() {
    let bench = Bench::new(Release::Main).await;
    let versioned = |function: &mut Value| function.put("/spec/versioning", json!({}));
    bench
        .deploy_with(environment("app", SHELL), "printf one", versioned)
        .await;
    bench
        .api
        .create(&object(
            "FunctionAlias",
            "live",
            json!({"functionName": "app", "version": "app-v1"}),
        ))
        .await;
    bench.until_answer("default/app:live", "one").await;
    bench.edit_code("app", "deployment", "printf two").await;
    bench.until_answer("app:app-v2", "two").await;
    assert_eq!(bench.call("app:live").await.text, "one");
    let miss = send(bench.signed(Method::GET, "/fission-function/app:absent", Vec::new())).await;
    assert_eq!(
        (
            miss.status,
            miss.headers.contains_key("x-fission-route-miss")
        ),
        (404, true)
    );
}

#[tokio::test]
async fn only_main_queues_an_asynchronous_call() {
    for (release, status) in [(Release::V1_27, 200), (Release::Main, 202)] {
        let bench = with_functions(release, &["app"]).await;
        bench.call("app").await;
        let call = async || {
            let request = bench.signed(Method::POST, "/fission-function/app", Vec::new());
            send(
                request
                    .header("x-fission-invoke-mode", "async")
                    .header("x-fission-dedup-key", "once"),
            )
            .await
        };
        let (first, second) = (call().await, call().await);
        assert_eq!((first.status, &first.text), (status, &second.text));
        if status == 202 {
            let id = format!("{}\n", first.json().text("/invocationId"));
            eventually("it is delivered", async || {
                (bench.log("app", "app").await == id).then_some(())
            })
            .await;
        }
    }
}

#[tokio::test]
async fn the_routers_own_replies_have_a_request_id_from_v1_27() {
    for release in [Release::V1_22, Release::V1_27] {
        let bench = Bench::start(Sandbox::builder().with_release(release)).await;
        for path in ["/_version", "/absent", "/router-healthz"] {
            let has_id = bench
                .get(path)
                .await
                .headers
                .contains_key("x-fission-request-id");
            assert_eq!(has_id, release == Release::V1_27, "{path}");
        }
    }
}

#[tokio::test]
async fn a_parameter_beyond_ascii_reaches_the_function() {
    let bench = Bench::new(Release::V1_27).await;
    bench.sandbox.register_runtime(NAMED, |call| async move {
        let name = call.request().headers().get("x-fission-params-name");
        http::Response::new(
            name.map(|name| name.as_bytes().to_vec())
                .unwrap_or_default(),
        )
    });
    bench.deploy("people", NAMED, "code", "").await;
    let route = trigger("people", "/people/{name}", "people");
    bench.api.create(&route).await;
    let reply = until_routed(&bench, "/people/J%C3%BCrgen").await;
    assert_eq!(reply.brief(), (200, "Jürgen"));
}

#[tokio::test]
async fn calls_are_counted_until_the_router_restarts() {
    for (release, kind) in [(Release::V1_22, "summary"), (Release::V1_27, "histogram")] {
        let bench = with_functions(release, &["item"]).await;
        bench.deploy("broken", SHELL, "exit 1", "").await;
        let route = trigger("item", "/items/{id}", "item");
        bench.api.create(&route).await;
        until_routed(&bench, "/items/1").await;
        bench.get("/items/2").await;
        bench.call("broken").await;
        let scrape = async || {
            let request = reqwest::Client::builder()
                .no_proxy()
                .tls_certs_only([])
                .build()
                .unwrap();
            send(request.get(bench.sandbox.metrics_url())).await.text
        };
        let text = scrape().await;
        let item = r#"code="200",function_name="item",function_namespace="default",method="GET",path="/items/{id}""#;
        let broken = r#"code="500",function_name="broken",function_namespace="default",method="GET",path="""#;
        for line in [
            format!("fission_function_calls_total{{{item}}} 2"),
            format!("fission_function_errors_total{{{broken}}} 1"),
            format!("# TYPE fission_function_overhead_seconds {kind}"),
            format!("fission_function_overhead_seconds_count{{{item}}} 2"),
        ] {
            assert!(text.lines().any(|found| found == line), "{line} in {text}");
        }
        assert!(!text.contains(&format!("errors_total{{{item}")));
        assert_eq!(text.contains(r#"le="+Inf"} 2"#), kind == "histogram");
        bench
            .sandbox
            .restart(Service::Router, std::time::Duration::ZERO)
            .await;
        let start = |text: &str| {
            text.rsplit(' ')
                .next()
                .unwrap()
                .trim()
                .parse::<f64>()
                .unwrap()
        };
        let after = scrape().await;
        assert!(
            !after.contains("item") && start(&after) > start(&text),
            "{after}"
        );
    }
}

#[tokio::test]
async fn the_router_takes_the_port_that_it_is_given_or_says_why_not() {
    let first = Sandbox::start().await.unwrap();
    let url = first.router_url().to_owned();
    let port: u16 = url.rsplit(':').next().unwrap().parse().unwrap();
    let builder = Sandbox::builder().with_router_port(port);
    let error = builder.clone().start().await.unwrap_err();
    assert!(error.message().contains(&port.to_string()), "{error}");
    first.shutdown().await;
    let second = eventually("the port is free", async || {
        builder.clone().start().await.ok()
    });
    assert_eq!(second.await.router_url(), url);
}
