//! Tokens that expire, secrets that rotate, replies that hang and forwards that die.

use std::time::Duration;

use fission_sdk::ErrorKind;
use fission_sdk::client::{Client, Invocation, Retries};
use fission_sdk::sandbox::{Fault, Service};
use fission_sdk::types::{Kind, Release};
use futures::future::join_all;
use serde_json::json;

use super::clock::{HOUR, outwait, skip};
use super::scene::{IMAGE, Scene, assert_error, create, deploy, eventually, text_of, until_live};
use crate::support::releases;

fn echo() -> Invocation {
    Invocation::route("/echo")
}

async fn ninety_calls(client: &Client) {
    let replies = join_all((0..90).map(|_| text_of(client, echo()))).await;
    assert!(replies.iter().all(|reply| reply == "GET / 0"));
}

#[tokio::test]
async fn ninety_callers_share_one_login_and_one_renewal() {
    for release in [Release::V1_22, Release::V1_27] {
        let scene = Scene::of(release).await.with_echo().await;
        ninety_calls(&scene.client).await;
        assert_eq!(scene.logins(), 1);
        scene.sandbox.expire_tokens();
        ninety_calls(&scene.client).await;
        assert_eq!((scene.logins(), scene.runs()), (2, 180));
    }
}

#[tokio::test]
async fn a_token_is_renewed_before_the_router_refuses_it() {
    let scene = Scene::start().await.with_echo().await;
    text_of(&scene.client, echo()).await;
    skip(Duration::from_secs(110));
    text_of(&scene.client, echo()).await;
    assert_eq!(scene.logins(), 2);
    assert_eq!(scene.count(|request| request.path() == "/echo"), 2);
}

/// From v1.27 the router's own 401 carries a request id, just as a function's does.
#[tokio::test]
async fn a_refusal_with_a_request_id_still_renews_the_token() {
    let scene = Scene::of(Release::V1_27).await.with_echo().await;
    let own_token = echo().with_header("authorization", "Bearer stale");
    let refusal = scene.client.router().invoke(own_token).await.unwrap();
    assert!(refusal.status() == 401 && refusal.request_id().is_some());

    let client = scene
        .configured()
        .with_token("stale")
        .connect()
        .await
        .unwrap();
    assert_eq!(text_of(&client, echo()).await, "GET / 0");
    assert_eq!((scene.logins(), scene.runs()), (1, 1));
}

#[tokio::test]
async fn a_functions_own_401_is_returned_and_the_function_runs_once() {
    for release in releases() {
        let scene = Scene::of(release).await.with_echo().await;
        let like_the_routers = || echo().with_body("unauthorized: malformed token\n");
        for invocation in [
            like_the_routers(),
            like_the_routers().idempotent(),
            Invocation::function("echo"),
        ] {
            let reply = scene
                .client
                .router()
                .invoke(invocation.with_header("x-status", "401"))
                .await;
            assert_eq!(reply.unwrap().status(), 401);
        }
        assert_eq!((scene.logins(), scene.runs()), (1, 3));
    }
}

#[tokio::test]
async fn rotated_credentials_are_read_again_or_reported() {
    for release in releases() {
        let scene = Scene::of(release).await.with_echo().await;
        let client = scene.discovering().connect().await.unwrap();
        for _ in 0..2 {
            text_of(&client, echo()).await;
            text_of(&client, Invocation::function("echo")).await;
            scene.sandbox.rotate_password().await.unwrap();
            scene.sandbox.rotate_signing_secret().await.unwrap();
        }
        let with_old_password = scene.client.router().invoke(echo()).await;
        assert_error(
            with_old_password,
            ErrorKind::Unauthorized,
            &["FISSION_AUTH_PASSWORD"],
        );
        assert_eq!(scene.runs(), 4);
    }
}

#[tokio::test]
async fn a_reply_that_never_comes_or_never_ends_times_out() {
    let scene = Scene::start().await.with_echo().await;
    let router = scene.client.router();
    let call = || echo().with_timeout(HOUR).idempotent();
    let silent = router.invoke(call().with_header("x-hang", "1"));
    let outcome = outwait(silent, eventually(async || scene.runs() == 1)).await;
    assert_error(
        outcome,
        ErrorKind::Timeout,
        &["3600s", "FISSION_INVOKE_TIMEOUT"],
    );

    let stall = scene
        .sandbox
        .inject(Fault::hold_reply_body(3).on_path("/echo"));
    let outcome = outwait(router.invoke(call()), stall.reached()).await;
    assert_error(outcome, ErrorKind::Timeout, &["3600s"]);
    assert_eq!(scene.runs(), 2);
}

#[tokio::test]
async fn a_call_that_may_have_run_is_repeated_only_if_idempotent() {
    let scene = Scene::start().await.with_echo().await;
    let router = scene.client.router();
    for fault in [Fault::cut_reply(), Fault::cut_reply_body(3)] {
        let before = scene.runs();
        scene.sandbox.inject(fault.on_path("/echo").times(2));
        assert_error(
            router.invoke(echo()).await,
            ErrorKind::Unavailable,
            &["router"],
        );
        assert_eq!(scene.runs() - before, 1);
        assert_eq!(text_of(&scene.client, echo().idempotent()).await, "GET / 0");
        assert_eq!(scene.runs() - before, 3);
    }
}

#[tokio::test]
async fn a_call_that_did_not_run_is_repeated_unless_retries_are_off() {
    let scene = Scene::start().await.with_echo().await;
    let busy = || {
        Fault::status(429)
            .with_body("error sending request to function")
            .on_path("/echo")
    };
    scene.sandbox.inject(busy().times(2));
    assert_eq!(text_of(&scene.client, echo()).await, "GET / 0");

    let once = scene
        .configured()
        .with_retries(Retries::none())
        .connect()
        .await
        .unwrap();
    scene.sandbox.inject(busy());
    assert_eq!(once.router().invoke(echo()).await.unwrap().status(), 429);
    assert_eq!(scene.runs(), 1);
}

#[tokio::test]
async fn a_forward_that_dies_is_opened_again() {
    let scene = Scene::start().await.with_echo().await;
    let client = scene
        .discovering()
        .with_retries(Retries::default())
        .connect()
        .await
        .unwrap();
    let forwards = || scene.count(|request| request.path().ends_with("/portforward"));
    text_of(&client, echo()).await;
    let router = client.router();
    let cut = async {
        eventually(async || scene.runs() == 2).await;
        scene.sandbox.clear_requests();
        scene
            .sandbox
            .restart(Service::Kubernetes, Duration::from_millis(300))
            .await;
    };
    let (in_flight, ()) = tokio::join!(router.invoke(echo().with_header("x-hang", "1")), cut);
    assert_error(in_flight, ErrorKind::Unavailable, &["lost"]);
    assert_eq!(text_of(&client, echo().idempotent()).await, "GET / 0");
    assert!(forwards() >= 1);
    assert_eq!(scene.runs(), 3);
}

#[tokio::test]
async fn ninety_stuck_callers_do_not_hold_up_another() {
    let scene = Scene::start().await.with_echo().await;
    deploy(&scene.client, "other", json!({"image": IMAGE})).await;
    for builder in [scene.configured(), scene.discovering()] {
        let (client, before) = (builder.connect().await.unwrap(), scene.runs());
        let stuck = (0..90).map(|_| Box::pin(text_of(&client, echo().with_header("x-hang", "1"))));
        let other = async {
            eventually(async || scene.runs() == before + 90).await;
            text_of(&client, Invocation::route("/other")).await
        };
        tokio::select! {
            _ = futures::future::select_all(stuck) => panic!("a stuck call ended"),
            reply = other => assert_eq!(reply, "GET / 0"),
        }
    }
}

#[tokio::test]
async fn dropping_a_client_leaves_no_task() {
    let scene = Scene::start().await.with_echo().await;
    let metrics = tokio::runtime::Handle::current().metrics();
    // The scene's own client has two tasks and, having sent nothing, no connection.
    eventually(async || metrics.num_alive_tasks() == 2).await;
    let client = scene.discovering().connect().await.unwrap();
    text_of(&client, echo()).await;
    tokio::select! {
    _ = text_of(&client, echo().with_header("x-hang", "1")) => panic!("a stuck call ended"),
    () = eventually(async || scene.runs() == 2) => {}
    }
    assert!(metrics.num_alive_tasks() > 2);
    drop(client);
    eventually(async || metrics.num_alive_tasks() == 2).await;
}

#[tokio::test]
async fn login_works_behind_an_ingress_that_hides_the_version_path() {
    let scene = Scene::start().await.with_echo().await;
    scene
        .sandbox
        .inject(Fault::status(404).on_path("/_version").always());
    assert_eq!(text_of(&scene.client, echo()).await, "GET / 0");
    let own = echo()
        .with_header("x-status", "401")
        .with_body("unauthorized: wrong key\n");
    assert_eq!(
        scene.client.router().invoke(own).await.unwrap().status(),
        401
    );
    assert_eq!((scene.logins(), scene.runs()), (1, 2));
}

/// Its reply has no body that would show whose 401 it is.
#[tokio::test]
async fn a_head_request_renews_credentials_too() {
    let scene = Scene::of(Release::V1_27).await.with_echo().await;
    let reference = json!({"type": "name", "name": "echo"});
    let spec = json!({"relativeurl": "/head", "methods": ["HEAD"], "functionref": reference});
    let client = scene.discovering().connect().await.unwrap();
    create(&client, Kind::HttpTrigger, "head", spec).await;
    until_live(&client, || Invocation::route("/head")).await;
    text_of(&client, Invocation::function("echo")).await;
    scene.sandbox.expire_tokens();
    scene.sandbox.rotate_signing_secret().await.unwrap();

    let router = client.router();
    for call in [
        || Invocation::route("/head"),
        || Invocation::function("echo"),
    ] {
        let head = || call().with_method("HEAD");
        assert_eq!(router.invoke(head()).await.unwrap().status(), 200);
        let own = head().with_header("x-status", "401");
        assert_eq!(router.invoke(own).await.unwrap().status(), 401);
    }
    assert_eq!((scene.logins(), scene.runs()), (2, 5));
}

#[tokio::test]
async fn no_password_is_sent_once_the_router_stops_asking_for_one() {
    let scene = Scene::start().await.with_echo().await;
    text_of(&scene.client, echo()).await;
    scene
        .sandbox
        .inject(Fault::status(200).on_path("/_version").always());
    scene.sandbox.inject(Fault::status(204).on_path("/echo"));
    skip(Duration::from_secs(120));
    text_of(&scene.client, echo()).await;
    assert_eq!(scene.logins(), 1);
}

#[tokio::test]
async fn a_call_that_the_router_does_not_queue_is_not_the_functions_failure() {
    let scene = Scene::of(Release::Main).await.with_echo().await;
    for (status, kind) in [
        (413, ErrorKind::LimitExceeded),
        (503, ErrorKind::Unavailable),
    ] {
        let refusal = Fault::status(status).with_body("no room");
        scene.sandbox.inject(refusal.on_path("/echo"));
        let outcome = scene.client.router().enqueue(echo()).await;
        assert_error(outcome, kind, &["did not queue", "no room"]);
    }
}

#[tokio::test]
async fn whether_the_router_asks_for_a_login_is_found_without_one() {
    for has_login in [true, false] {
        let builder = fission_sdk::sandbox::Sandbox::builder().with_router_login(has_login);
        let scene = Scene::with(builder).await;
        assert_eq!(scene.client.router_needs_login().await.unwrap(), has_login);
        assert_eq!(scene.logins(), 0);
    }
}
