//! When pods are replaced, and what becomes of their calls.

use std::sync::Arc;

use fission_types::Release;
use futures::future::join_all;
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use super::support::*;

const ECHO: &str = "example.com/echo";

/// Answers with the pod's code and its variable `COLOUR`.
fn register_echo(bench: &Bench) {
    bench.sandbox.register_runtime(ECHO, |call| async move {
        let code = call
            .code()
            .map(|path| std::fs::read_to_string(path).unwrap());
        http::Response::new(
            code.unwrap_or_default() + call.variables().get("COLOUR").map_or("", String::as_str),
        )
    });
}

fn colour(value: &str) -> Value {
    json!([{"name": "COLOUR", "value": value}])
}

#[tokio::test]
async fn warm_pods_keep_old_code_until_the_function_is_restamped() {
    for release in Release::all() {
        for executor in ["poolmgr", "newdeploy"] {
            let bench = Bench::new(*release).await;
            let mut environment = environment("app", SHELL);
            // Steady calls keep a replaced pod in use for its whole grace period.
            environment.put("/spec/terminationGracePeriod", 1);
            bench
                .deploy_with(environment, "printf one", |function| {
                    use_executor(function, executor)
                })
                .await;
            assert_eq!(bench.call("app").await.text, "one");
            let edited = bench.edit_code("app", "deployment", "printf two").await;
            if *release < Release::Main {
                assert_eq!(bench.call("app").await.text, "one");
                bench.restamp("app", edited.version()).await;
            }
            bench.until_answer("app", "two").await;
        }
    }
}

/// How many of 30 calls that are in flight during each of 20 updates are lost.
async fn calls_lost(release: Release, grace: u64) -> usize {
    const CALLERS: u32 = 30;
    let bench = Bench::new(release).await;
    let (entered, finish) = (Arc::new(Semaphore::new(0)), Arc::new(Semaphore::new(0)));
    let gates = (Arc::clone(&entered), Arc::clone(&finish));
    bench.sandbox.register_runtime(ECHO, move |call| {
        let (entered, finish) = gates.clone();
        async move {
            if call.request().uri().path() == "/slow" {
                entered.add_permits(1);
                finish.acquire().await.unwrap().forget();
            }
            http::Response::new(std::fs::read(call.code().unwrap()).unwrap())
        }
    });
    let mut environment = environment("app", ECHO);
    environment.put("/spec/terminationGracePeriod", grace);
    bench.deploy_with(environment, "first", |_| {}).await;
    let mut lost = 0;
    for round in (0..20).map(|round| round.to_string()) {
        let update = async {
            entered.acquire_many(CALLERS).await.unwrap().forget();
            bench.edit_code("app", "deployment", &round).await;
            bench.restamp("app", &round).await;
            bench.until_answer("app", &round).await;
            finish.add_permits(CALLERS as usize);
        };
        let (replies, ()) = tokio::join!(
            join_all((0..CALLERS).map(|_| bench.call("app/slow"))),
            update
        );
        lost += replies.iter().filter(|reply| reply.status != 200).count();
        finish.forget_permits(usize::MAX);
    }
    lost
}

#[tokio::test]
async fn calls_in_flight_outlive_an_update_only_within_the_grace_period() {
    assert_eq!(calls_lost(Release::V1_27, 360).await, 0);
    assert!(calls_lost(Release::V1_27, 0).await > 0);
    assert_eq!(calls_lost(Release::V1_24, 0).await, 0);
}

#[tokio::test]
async fn newdeploy_ignores_the_pod_spec_and_skips_an_update_of_labels() {
    let bench = Bench::new(Release::V1_27).await;
    register_echo(&bench);
    let edit = |function: &mut Value| {
        use_executor(function, "newdeploy");
        function.put(
            "/spec/podspec/containers",
            json!([{"name": "app", "env": colour("red")}]),
        );
    };
    bench
        .deploy_with(environment("app", ECHO), "one", edit)
        .await;
    assert_eq!(bench.call("app").await.text, "one");
    bench.edit_code("app", "deployment", "two").await;
    let relabel = json!({"metadata": {"labels": {"commit": "abc"}}, "spec": {"package": {"packageref": {"resourceversion": "2"}}}});
    bench.api.patch("functions/app", &relabel).await.ok();
    // Functions are watched in order: once a later one serves, the update has been seen.
    bench.deploy("later", ECHO, "later", "").await;
    bench.until_answer("later", "later").await;
    assert_eq!(bench.call("app").await.text, "one");
    bench
        .api
        .patch("functions/app", &json!({"metadata": {"labels": null}}))
        .await
        .ok();
    bench.until_answer("app", "two").await;
}

#[tokio::test]
async fn a_rolling_update_that_cannot_load_leaves_the_old_pod_serving() {
    let bench = Bench::new(Release::V1_27).await;
    bench
        .deploy_with(environment("app", SHELL), "printf one", |function| {
            use_executor(function, "newdeploy")
        })
        .await;
    assert_eq!(bench.call("app").await.text, "one");
    bench
        .edit_code("app", "deployment", zipped(&[("unnamed.sh", "")]))
        .await;
    bench.restamp("app", "2").await;
    let pods = "/api/v1/namespaces/default/pods?labelSelector=functionName=app";
    eventually("the fetcher gives up", async || {
        let pods: Value = serde_json::from_str(&bench.api.get(pods).await.text).unwrap();
        let is_unready = |pod: &&Value| pod.text("/status/conditions/1/status") == "False";
        let name = pods.items("/items").iter().find(is_unready)?.name();
        let log = format!("/api/v1/namespaces/default/pods/{name}/log?container=fetcher");
        let log = bench.api.get(&log).await.text;
        log.contains("error specializing").then_some(())
    })
    .await;
    assert_eq!(bench.call("app").await.text, "one");
    bench.edit_code("app", "deployment", "printf two").await;
    bench.until_answer("app", "two").await;
}

#[tokio::test]
async fn variables_reach_newdeploy_on_main_and_containers_everywhere() {
    let bench = Bench::new(Release::Main).await;
    register_echo(&bench);
    let edit = |function: &mut Value| {
        use_executor(function, "newdeploy");
        function.put("/spec/env", colour("red"));
    };
    bench
        .deploy_with(environment("app", ECHO), "app ", edit)
        .await;
    assert_eq!(bench.call("app").await.text, "app red");

    let secrets = "/api/v1/namespaces/default/secrets";
    bench
        .api
        .post(
            secrets,
            &json!({"metadata": {"name": "paint"}, "stringData": {"COLOUR": "blue"}}),
        )
        .await
        .ok();
    let mut container = function("box");
    use_executor(&mut container, "container");
    container.put(
        "/spec/podspec/containers",
        json!([{"name": "box", "image": ECHO}]),
    );
    container.put(
        "/spec/secrets",
        json!([{"namespace": "default", "name": "paint"}]),
    );
    bench.api.create(&container).await;
    assert_eq!(bench.call("box").await.text, "blue");
    bench
        .api
        .patch(
            &format!("{secrets}/paint"),
            &json!({"stringData": {"COLOUR": "green"}}),
        )
        .await
        .ok();
    bench.until_answer("box", "green").await;
}

#[tokio::test]
async fn pods_show_why_they_cannot_run() {
    let bench = Bench::new(Release::V1_26).await;
    bench.sandbox.make_unpullable("python-env");
    let mut stranded = environment("stranded", SHELL);
    stranded.put(
        "/spec/runtime/podspec",
        json!({"containers": [], "nodeSelector": {"sandbox.fission.io/unschedulable": ""}}),
    );
    let waiting = "/status/containerStatuses/0/state/waiting/reason";
    for (environment, pointer, reason) in [
        (environment("marked", PYTHON), waiting, "ImagePullBackOff"),
        (
            environment("invalid", "registry.invalid/binary-env"),
            waiting,
            "ImagePullBackOff",
        ),
        (stranded, "/status/conditions/0/reason", "Unschedulable"),
    ] {
        let name = environment.name().to_owned();
        bench.deploy_with(environment, "printf one", |_| {}).await;
        assert_eq!(
            bench
                .pod(&format!("environmentName={name},managed=true"))
                .await
                .text(pointer),
            reason
        );
        assert_eq!(
            bench.call(&name).await.brief(),
            (500, "error sending request to function")
        );
    }
}

#[tokio::test]
async fn an_idle_pod_goes_and_the_next_call_loads_the_present_code() {
    let bench = Bench::new(Release::V1_27).await;
    bench
        .deploy_with(environment("app", SHELL), "printf one", |function| {
            function.put("/spec/idletimeout", 1)
        })
        .await;
    assert_eq!(bench.call("app").await.text, "one");
    bench.edit_code("app", "deployment", "printf two").await;
    bench
        .api
        .until(
            "/api/v1/namespaces/default/pods?labelSelector=functionName=app",
            "/items",
            json!([]),
        )
        .await;
    assert_eq!(bench.call("app").await.text, "two");
}
