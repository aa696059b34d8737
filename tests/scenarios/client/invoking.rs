//! Calling functions by route and by name.

use bytes::Bytes;
use fission_sdk::ErrorKind;
use fission_sdk::client::{Invocation, RouteState, RouterFailure};
use fission_sdk::sandbox::{Sandbox, Service};
use fission_sdk::types::{Function, FunctionAlias, FunctionVersion, Kind, Release};
use futures::TryStreamExt;
use serde_json::json;

use super::scene::{
    IMAGE, Scene, TIMEOUT, assert_error, create, deploy, eventually, function_spec, text_of,
    until_live,
};
use crate::support::releases;

fn three_pieces() -> impl futures::Stream<Item = std::io::Result<Bytes>> + Send + 'static {
    futures::stream::iter((0..3).map(|_| Ok(Bytes::from(vec![1; 100_000]))))
}

#[tokio::test]
async fn method_path_query_and_body_reach_the_function() {
    for release in releases() {
        let scene = Scene::of(release).await.with_echo().await;
        let (route, name) = (
            || Invocation::route("/echo"),
            || Invocation::function("echo"),
        );
        for (invocation, expected) in [
            (route().with_query("a b", "c&d"), "GET /?a%20b=c%26d 0"),
            (route().with_method("post").with_json(&[1, 2]), "POST / 5"),
            (
                route().with_header("content-length", "1").with_body("abc"),
                "GET / 3",
            ),
            (
                route().with_method("POST").with_body_stream(three_pieces()),
                "POST / 300000",
            ),
            (
                name().with_method("PUT").with_body(vec![1; 200_000]),
                "PUT / 200000",
            ),
            (
                name().with_method("POST").with_body_stream(three_pieces()),
                "POST / 300000",
            ),
            (
                name().with_sub_path("/a|{b} é?q=1"),
                "GET /a%7C%7Bb%7D%20%C3%A9?q=1 0",
            ),
        ] {
            assert_eq!(
                text_of(&scene.client, invocation).await,
                expected,
                "{release}"
            );
        }
        assert_eq!(
            scene.requests_to(Service::InternalRouter) > 0,
            release >= Release::V1_23
        );
    }
}

#[tokio::test]
async fn a_call_by_name_uses_the_clients_namespace() {
    let scene = Scene::start().await;
    scene.sandbox.add_namespace("team", true).await.unwrap();
    let team = scene.client.in_namespace("team");
    deploy(&team, "echo", json!({"image": IMAGE})).await;
    assert_eq!(
        text_of(&team, Invocation::function("echo")).await,
        "GET / 0"
    );
    let elsewhere = scene
        .client
        .router()
        .invoke(Invocation::function("echo"))
        .await
        .unwrap();
    assert_eq!(elsewhere.failure(), Some(RouterFailure::NoRoute));
}

#[tokio::test]
async fn the_routers_errors_are_told_from_the_functions() {
    for release in releases() {
        let scene = Scene::of(release).await.with_echo().await;
        create(
            &scene.client,
            Kind::Function,
            "broken",
            function_spec("default", "echo", "absent"),
        )
        .await;
        let router = scene.client.router();
        let failure = async |invocation| router.invoke(invocation).await.unwrap().failure();
        let own = |status| {
            Invocation::function("echo")
                .with_header("x-status", status)
                .with_body("mine")
        };

        assert_eq!(
            failure(Invocation::route("/absent")).await,
            Some(RouterFailure::NoRoute)
        );
        let wrong_method = Invocation::route("/echo").with_method("PUT");
        assert_eq!(
            failure(wrong_method).await,
            Some(RouterFailure::MethodNotAllowed)
        );
        for status in ["404", "405", "429", "500", "504"] {
            assert_eq!(failure(own(status)).await, None);
        }
        let expected = match release >= Release::V1_27 {
            true => RouterFailure::SpecializationFailed,
            false => RouterFailure::Unexplained,
        };
        eventually(async || failure(Invocation::function("broken")).await == Some(expected)).await;
        assert_eq!(scene.runs(), 5);
        let reply = router.invoke(own("418")).await.unwrap();
        assert_error(reply.error_for_status(), ErrorKind::Other, &["418", "mine"]);
    }
}

#[tokio::test]
async fn a_probe_finds_a_route_by_path_and_host_without_running_it() {
    for release in releases() {
        let scene = Scene::of(release).await.with_echo().await;
        let methods = [
            "GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "CONNECT", "OPTIONS", "TRACE",
        ];
        let reference = json!({"type": "name", "name": "echo"});
        let spec = json!({"prefix": "/all", "host": "shop.test", "methods": methods, "functionref": reference});
        create(&scene.client, Kind::HttpTrigger, "all", spec).await;
        let hosted = || Invocation::route("/all/x").with_host("shop.test");
        until_live(&scene.client, hosted).await;

        let router = scene.client.router();
        assert_eq!(
            router
                .probe_route(Invocation::route("/all/x"))
                .await
                .unwrap(),
            RouteState::Missing
        );
        for by_name in [
            Invocation::function("echo"),
            Invocation::route("/fission-function/echo"),
        ] {
            assert_error(
                router.probe_route(by_name).await,
                ErrorKind::InvalidInput,
                &[],
            );
        }
        assert_eq!(scene.runs(), 0);
        assert_eq!(text_of(&scene.client, hosted()).await, "GET /x 0");
    }
}

#[tokio::test]
async fn a_long_reply_is_refused_whole_and_allowed_as_a_stream() {
    let scene = Scene::start().await.with_echo().await;
    let client = scene
        .configured()
        .with_max_reply_bytes(100_000)
        .connect()
        .await
        .unwrap();
    let long = || {
        Invocation::route("/echo")
            .with_header("x-status", "200")
            .with_body(vec![7; 300_000])
    };
    assert_error(
        client.router().invoke(long()).await,
        ErrorKind::LimitExceeded,
        &["100000"],
    );
    let body = client
        .router()
        .invoke_streaming(long())
        .await
        .unwrap()
        .into_body();
    assert_eq!(
        body.try_collect::<Vec<_>>().await.unwrap().concat(),
        vec![7; 300_000]
    );
}

#[tokio::test]
async fn aliases_and_queued_calls_work_on_main() {
    let scene = Scene::of(Release::Main).await.with_echo().await;
    let (client, router) = (&scene.client, scene.client.router());
    let versioning =
        fission_sdk::client::Patch::Merge(json!({"spec": {"versioning": {"mode": "auto"}}}));
    client
        .resources::<Function>()
        .patch("echo", versioning)
        .await
        .unwrap();
    client
        .resources::<FunctionVersion>()
        .wait_until("echo-v1", TIMEOUT, |_| true)
        .await
        .unwrap();
    create(
        client,
        Kind::FunctionAlias,
        "live",
        json!({"functionName": "echo", "version": "echo-v1"}),
    )
    .await;
    let is_resolved = |alias: &FunctionAlias| alias.status.is_some();
    client
        .resources()
        .wait_until("live", TIMEOUT, is_resolved)
        .await
        .unwrap();
    let call = |alias| router.invoke(Invocation::function("echo").with_alias(alias));
    eventually(async || call("live").await.unwrap().status() == 200).await;
    assert_eq!(
        call("absent").await.unwrap().failure(),
        Some(RouterFailure::NoRoute)
    );

    assert!(
        !router
            .enqueue(Invocation::function("echo"))
            .await
            .unwrap()
            .is_empty()
    );
    eventually(async || scene.runs() == 2).await;
}

#[tokio::test]
async fn aliases_and_queued_calls_are_refused_where_they_do_not_exist() {
    let turned_off = Sandbox::builder()
        .with_release(Release::Main)
        .with_async_calls(false);
    for builder in [Sandbox::builder().with_release(Release::V1_27), turned_off] {
        let scene = Scene::with(builder).await.with_echo().await;
        let router = scene.client.router();
        assert_error(
            router.enqueue(Invocation::route("/echo")).await,
            ErrorKind::Unsupported,
            &["asynchronous"],
        );
        if scene.sandbox.release() < Release::Main {
            let aliased = Invocation::function("echo").with_alias("live");
            assert_error(
                router.invoke(aliased).await,
                ErrorKind::Unsupported,
                &["v1.27"],
            );
        }
        assert_eq!(scene.runs(), 0);
    }
}
