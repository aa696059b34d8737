//! The page says only what has happened.

use fission_sdk::sandbox::{Fault, Sandbox};
use fission_sdk::types::Kind;
use serde_json::json;

use super::*;
use crate::support::{World, literal, program_for};

#[tokio::test]
#[ignore = "needs chromedriver"]
async fn what_cannot_work_is_refused_or_marked() {
    let world = World::start().await;
    let api = &world.api;
    api.create_mirror("hello", json!({"ttl": "1h", "methods": ["POST"]}))
        .await;
    let timer = json!({"function": "hello", "cron": "@every 3s"});
    api.post("timetriggers", timer).await.expect(201);
    let environment = json!({"namespace": "default", "name": "mirror"});
    let package = json!({"environment": environment, "deployment": literal("x")});
    world
        .plant(Kind::Package, "default", "leftover", package)
        .await;
    world
        .plant_function("default", "asking", literal("echo"), json!({}))
        .await;
    let route = json!({"relativeurl": "/a?x=1", "methods": ["GET"], "functionref": {"type": "name", "name": "asking"}});
    world
        .plant(Kind::HttpTrigger, "default", "asking", route)
        .await;

    in_browser("truth", async |browser| {
        visit(browser, &world.console, "functions").await;
        browser.sees("//tr[td='asking'][td='broken']").await;
        let creating = world
            .sandbox
            .inject(Fault::hold().on_writes().on_path("packages"));
        push(browser, "New function").await;
        browser.choose("Shell").await;
        browser.fill(&field("Name"), &format!("slow{ENTER}")).await;
        creating.reached().await;
        browser.click(&dialog_button("Cancel")).await;
        browser
            .sees("//dialog//p[contains(., 'can no longer be cancelled')]")
            .await;
        creating.release();
        browser.sees("//h1[.='slow']").await;

        go(browser, "packages").await;
        browser
            .click("//button[@aria-label='Delete leftover']")
            .await;
        browser.click(&dialog_button("Delete")).await;
        browser.no_longer_sees("//tr[td='leftover']").await;

        go(browser, "functions/hello").await;
        browser.fill(&field("Body"), r#"{"a": 1}"#).await;
        push(browser, "Invoke").await;
        browser
            .sees("//*[@aria-label='Response body'][contains(., 'application/json')]")
            .await;
        push(browser, "Settings").await;
        browser
            .fill(&field("Remove after"), &format!("0s{ENTER}"))
            .await;
        browser.sees(&alert("more than zero")).await;
        browser
            .fill(&field("Route"), &format!("/b?x=1{ENTER}"))
            .await;
        browser.sees("//*[@role='alert']//code[.='?']").await;

        push(browser, "Triggers").await;
        browser.sees("//td/time").await;
        let next_run = "document.querySelector('td time').dateTime";
        let first = browser.evaluate(next_run).await;
        browser.comes_true(&format!("{next_run} > {first}")).await;
        push(browser, "Add queue").await;
        browser.fill(&field("Topic"), &format!(" {ENTER}")).await;
        browser.sees(&alert("blank")).await;
        browser.fill(&field("Topic"), "orders").await;
        browser
            .fill(&field("Secret"), &format!("absent{ENTER}"))
            .await;
        browser.sees(&alert("does not exist")).await;
    })
    .await;
    assert!(api.get("functions/hello").await.body["expires_at"].is_string());
    assert_eq!(api.get("mqtriggers").await.body, json!([]));
}

#[tokio::test]
#[ignore = "needs chromedriver"]
async fn a_routers_refusal_is_no_answer_and_an_empty_pool_is_not_ready() {
    let sandbox = Sandbox::builder().with_router_login(true).start().await;
    let world = World::on(sandbox.unwrap(), &[]).await;
    world.api.create("hello", "hi").await;
    let runtime =
        json!({"version": 3, "poolsize": 0, "runtime": {"image": "ghcr.io/fission/binary-env"}});
    world
        .plant(Kind::Environment, "default", "empty", runtime)
        .await;
    let on_empty = json!({"environment": {"namespace": "default", "name": "empty"}});
    world
        .plant_function("default", "idle", literal("echo"), on_empty)
        .await;
    let mut command = program_for(&world.sandbox);
    command
        .env("FISSION_AUTH_TOKEN", "stale")
        .env("FISSION_AUTH_PASSWORD", "wrong");
    let console = Console::start(&mut command).await;
    in_browser("refusal", async |browser| {
        visit(browser, &console, "functions/idle").await;
        browser
            .sees("//dl[.//dd='broken'][contains(., 'pool of 0')]")
            .await;
        go(browser, "functions/hello").await;
        browser.sees("//h1[.='hello']").await;
        push(browser, "Invoke").await;
        browser.sees(&format!("//form{}", alert("router"))).await;
        browser
            .no_longer_sees("//*[@aria-label='Response body']")
            .await;
    })
    .await;
}
