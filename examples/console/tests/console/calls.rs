//! Invoking functions, and following logs and changes.

use fission_sdk::http::Response;
use fission_sdk::sandbox::{Fault, Sandbox};
use fission_sdk::types::Kind;
use reqwest::Method;
use serde_json::json;

use crate::support::{Reply, TOKEN, World, eventually, literal};

#[tokio::test]
async fn a_call_takes_a_method_and_a_path_that_the_route_allows() {
    let world = World::start().await;
    let api = &world.api;
    api.create_mirror(
        "orders",
        json!({"route": "/orders/{id}", "methods": ["PUT", "POST"]}),
    )
    .await;

    let bare = Reply::of(api.request(Method::POST, "functions/orders/invoke"))
        .await
        .expect(200);
    assert!(
        bare["status"] == 200 && bare["latency_ms"].is_u64(),
        "{bare}"
    );
    assert_eq!(api.seen_by("orders", json!({})).await["method"], "PUT");

    let request = json!({"path": "/orders/42?a=1", "query": {"b": "x y"}, "headers": {"X-Mine": "yes"}, "body": {"n": 1}});
    let seen = api.seen_by("orders", request).await;
    assert_eq!([&seen["method"], &seen["body"]], ["POST", r#"{"n":1}"#]);
    assert_eq!(
        seen["target"].as_str().unwrap().replace("%20", "+"),
        "/?a=1&b=x+y"
    );
    assert_eq!(
        [
            &seen["headers"]["x-mine"],
            &seen["headers"]["x-fission-params-id"]
        ],
        ["yes", "42"]
    );
    assert!(!seen.to_string().contains(TOKEN));

    assert!(
        api.invoke("orders", json!({"method": "GET"}))
            .await
            .error(400)
            .contains("PUT, POST /orders/{id}")
    );
    api.invoke("orders", json!({"path": "/elsewhere"}))
        .await
        .expect(400);
    api.invoke("orders", json!({"headers": {"a": "b\r\nc: d"}}))
        .await
        .expect(400);
    api.invoke("absent", json!({})).await.expect(404);
}

#[tokio::test]
async fn a_functions_own_failure_is_a_reply_and_a_long_one_is_cut() {
    let world = World::start().await;
    let api = &world.api;
    world.sandbox.register_runtime("wordy", async |_| {
        Response::builder()
            .status(500)
            .body(vec![b'a'; 5 << 20])
            .unwrap()
    });
    api.post(
        "environments",
        json!({"name": "wordy", "image": "example.test/wordy"}),
    )
    .await
    .expect(201);
    api.post(
        "functions",
        json!({"name": "wordy", "environment": "wordy", "code": "x"}),
    )
    .await
    .expect(201);
    let reply = api.invoke("wordy", json!({})).await.expect(200);
    assert_eq!(
        (&reply["status"], &reply["truncated"]),
        (&json!(500), &json!(true))
    );
    assert_eq!(reply["response_raw"].as_str().unwrap().len(), 4 << 20);
}

#[tokio::test]
async fn a_function_that_cannot_answer_gives_502_with_a_diagnosis() {
    let world = World::on(Sandbox::start().await.unwrap(), &["--invoke-timeout", "2s"]).await;
    let api = &world.api;
    world.sandbox.register_runtime("stuck", async |call| {
        call.log("error: the database is away");
        std::future::pending::<Response<String>>().await
    });
    api.post(
        "environments",
        json!({"name": "stuck", "image": "example.test/stuck"}),
    )
    .await
    .expect(201);
    api.post(
        "functions",
        json!({"name": "stuck", "environment": "stuck", "code": "x"}),
    )
    .await
    .expect(201);
    // On a busy machine a call may run out before the function has begun.
    eventually("a diagnosis from the log", async || {
        let error = api.invoke("stuck", json!({})).await.error(502);
        assert!(error.contains("within 2s"), "{error}");
        error.contains("the database is away").then_some(())
    })
    .await;

    let held = world.sandbox.inject(Fault::hold().on_path("/pods"));
    let error = api.invoke("stuck", json!({})).await.error(502);
    assert!(error.ends_with("could not be asked why"), "{error}");
    held.release();

    let absent = json!({"package": {"packageref": {"namespace": "default", "name": "absent"}}});
    world
        .plant_function("default", "hollow", literal("echo"), absent)
        .await;
    assert_eq!(
        api.get("functions/hollow").await.expect(200)["status"],
        "broken"
    );
    let code = eventually("a diagnosis", async || {
        let reply = api.invoke("hollow", json!({})).await.expect(502);
        reply["diagnostics"][0].get("code").cloned()
    });
    assert_eq!(code.await, "package-missing");
}

#[tokio::test]
async fn logs_are_read_and_followed() {
    let world = World::start().await;
    let api = &world.api;
    api.create_mirror("talker", json!({})).await;
    let mut followed = api.follow("functions/talker/logs?follow=true").await;
    for number in ["1", "2"] {
        api.seen_by("talker", json!({"query": {"call": number.to_string()}}))
            .await;
        followed
            .until(&format!("called with /?call={number}"))
            .await;
    }
    let lines = api.get("functions/talker/logs?tail=1").await.expect(200)["lines"].take();
    assert_eq!(
        (lines.as_array().unwrap().len(), &lines[0]["text"]),
        (1, &json!("called with /?call=2"))
    );
    api.get("functions/talker/logs?tail=many").await.expect(400);
    api.get("functions/absent/logs").await.expect(404);
}

#[tokio::test]
async fn changes_by_anyone_come_as_events_up_to_a_limit_of_streams() {
    let world = World::start().await;
    let mut events = world.api.follow("events").await;
    world
        .plant(
            Kind::Environment,
            "default",
            "planted",
            json!({"version": 3, "runtime": {"image": "example.test/any"}}),
        )
        .await;
    events.until(r#""planted""#).await;
    world.api.delete("environments/planted").await.expect(200);
    events.until(r#""deleted""#).await;

    world.api.create("hello", "hi").await;
    let path = "functions/hello/logs?follow=true";
    let _others = futures::future::join_all((1..64).map(|_| world.api.follow(path))).await;
    world.api.get(path).await.expect(429);
}

#[tokio::test]
async fn a_replys_exact_bytes_and_each_header_are_given() {
    let world = World::start().await;
    world.sandbox.register_runtime("baker", async |_| {
        let reply = Response::builder()
            .header("set-cookie", "a=1")
            .header("set-cookie", "b=2");
        reply.body(vec![0xff, 0xfe]).unwrap()
    });
    let api = &world.api;
    api.post("environments", json!({"name": "baker", "image": "baker"}))
        .await
        .expect(201);
    api.post(
        "functions",
        json!({"name": "bake", "environment": "baker", "code": "x"}),
    )
    .await
    .expect(201);
    let reply = api.invoke("bake", json!({})).await.expect(200);
    assert_eq!(reply["response_base64"], "//4=");
    let cookies = reply["header_list"].as_array().unwrap().iter();
    let cookies = cookies
        .filter(|pair| pair[0] == "set-cookie")
        .map(|pair| &pair[1]);
    assert_eq!(Vec::from_iter(cookies), ["a=1", "b=2"]);
}
