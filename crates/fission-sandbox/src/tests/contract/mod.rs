//! What the API in memory promises. The full tier holds a real API server to the same checks.

mod reads;
mod writes;

use std::path::PathBuf;
use std::time::Duration;

use fission_types::Release;
use serde_json::json;

use super::support::*;
use crate::{Fault, Sandbox, SandboxBuilder, Service};

/// Fission ignores this namespace, so nothing but the test writes to its objects.
const QUIET: &str = "/apis/fission.io/v1/namespaces/quiet";

async fn check(builder: SandboxBuilder) {
    let bench = Bench::start(builder.with_router_login(false)).await;
    let (api, release) = (&bench.api, bench.sandbox.release());
    bench.sandbox.add_namespace("quiet", false).await.unwrap();
    writes::versions_and_generations(api).await;
    writes::addressing(api).await;
    writes::patches(api).await;
    writes::dry_runs(api).await;
    writes::unknown_fields(api, release).await;
    writes::package_status(api, release).await;
    writes::admission(api, release).await;
    writes::deletion(api).await;
    reads::discovery(api, release).await;
    reads::selectors_and_pages(&bench).await;
    reads::watches(&bench).await;
    accounts(&bench).await;
    fission_runs_on_it(&bench).await;
}

#[tokio::test]
async fn the_api_in_memory_keeps_the_contract() {
    for release in Release::all() {
        check(Sandbox::builder().with_release(*release)).await;
    }
}

#[tokio::test]
#[ignore = "needs FISSION_TEST_KUBE_BIN"]
async fn a_real_api_server_keeps_the_contract() {
    let programs =
        std::env::var_os("FISSION_TEST_KUBE_BIN").expect("FISSION_TEST_KUBE_BIN is not set");
    let release = std::env::var("FISSION_TEST_RELEASE")
        .map_or(Release::default(), |name| name.parse().unwrap());
    let mut builder = Sandbox::builder().with_release(release);
    if let Some(crds) = std::env::var_os("FISSION_TEST_CRDS").map(PathBuf::from) {
        builder = builder.with_crds(crds);
        check(builder.clone()).await;
    }
    check(builder.with_kube_bin(programs)).await;
}

async fn accounts(bench: &Bench) {
    let Api { client, server, .. } = &bench.api;
    assert_eq!(
        send(
            client
                .get(format!("{server}/api/v1/pods"))
                .bearer_auth("wrong")
        )
        .await
        .status,
        401
    );
    let tenant = Api::new(&bench.sandbox.namespace_account("quiet").await.unwrap());
    for (path, status) in [
        (format!("{QUIET}/functions").as_str(), 200),
        ("/apis/fission.io/v1", 200),
        ("/api/v1/namespaces/quiet", 200),
        ("/api/v1/namespaces/quiet/pods/absent/log", 404),
        ("functions", 403),
        ("/apis/fission.io/v1/functions", 403),
        ("/api/v1/namespaces", 403),
        ("/api/v1/namespaces/fission/secrets/router", 403),
        (
            "/api/v1/namespaces/fission/pods/absent/portforward?ports=8000",
            403,
        ),
    ] {
        assert_eq!(tenant.get(path).await.status, status, "{path}");
    }
    for (namespace, allowed) in [("quiet", true), ("fission", false), ("", false)] {
        let review = json!({"spec": {"resourceAttributes": {"namespace": namespace, "resource": "secrets", "verb": "get"}}});
        let answer = tenant
            .post(
                "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews",
                &review,
            )
            .await
            .ok();
        assert_eq!(answer.flag("/status/allowed"), allowed, "{namespace}");
    }
}

async fn fission_runs_on_it(bench: &Bench) {
    let api = &bench.api;
    bench.sandbox.clear_requests();
    let fault = bench
        .sandbox
        .inject(Fault::status(429).on(Service::Kubernetes).on_writes());
    assert_eq!(
        api.post("httptriggers", &trigger("hello", "/hello", "hello"))
            .await
            .status,
        429
    );
    api.create(&trigger("hello", "/hello", "hello")).await;
    let statuses: Vec<_> = bench
        .sandbox
        .requests()
        .iter()
        .map(|request| request.status())
        .collect();
    assert_eq!((fault.hits(), statuses), (1, vec![Some(429), Some(201)]));

    bench
        .sandbox
        .restart(Service::Kubernetes, Duration::ZERO)
        .await;
    // A new client, since the old one may not have noticed that a pooled connection is closed.
    let api = &Api::new(bench.sandbox.kubeconfig());
    api.create(&super::builds::building("hello")).await;
    api.create(&package(
        "hello",
        "source",
        zipped(&[("run.sh", "echo hello; echo noted >&2")]),
    ))
    .await;
    api.until("packages/hello", "/status/buildstatus", "succeeded")
        .await;
    let mut function = function("hello");
    function.put("/spec/package/functionName", "run.sh");
    api.create(&function).await;
    eventually("the route answers", async || {
        (bench.get("/hello").await.text == "hello\n").then_some(())
    })
    .await;
    assert_eq!(bench.log("hello", "hello").await, "noted\n");
    api.delete("functions/hello").await.ok();
    api.until("functions/hello", "/code", 404).await;
    api.until(
        "/api/v1/namespaces/default/pods?labelSelector=functionName=hello",
        "/items",
        json!([]),
    )
    .await;
}
