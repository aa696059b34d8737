//! The page says what is wrong, and recovers by itself.

use fission_sdk::sandbox::{Fault, Service};
use serde_json::json;

use super::*;
use crate::support::{World, program_for};

#[tokio::test]
#[ignore = "needs chromedriver"]
async fn the_page_recovers_from_a_cut_or_hung_cluster() {
    let world = World::start().await;
    world.api.create("hello", "hi").await;
    in_browser("outage", async |browser| {
        visit(browser, &world.console, "functions").await;
        for (fault, reloads) in [(Fault::cut(), false), (Fault::hold(), true)] {
            let outage = world.sandbox.inject(fault.on(Service::Kubernetes).always());
            go(browser, "functions/hello").await;
            if reloads {
                browser.reload().await;
            }
            browser.sees("//*[@role='status'][.='offline']").await;
            browser.sees(&alert("recovers by itself")).await;
            outage.release();
            browser.sees(LIVE).await;
            browser.sees(&line("echo hi")).await;
            browser.no_longer_sees("//*[@role='alert']").await;
            go(browser, "functions").await;
            browser.sees("//tr[td='hello']").await;
        }
    })
    .await;
}

#[tokio::test]
#[ignore = "needs chromedriver"]
async fn a_restart_with_another_token_keeps_the_edit_and_the_log() {
    let mut world = World::start().await;
    world.api.create_mirror("hello", json!({})).await;
    let logged = |query: &str| format!("//*[@role='log'][count(div[contains(., '{query}')])=1]");
    in_browser("restart", async |browser| {
        visit(browser, &world.console, "functions/hello").await;
        browser.paste(CODE, "my edit").await;
        world.api.seen_by("hello", json!({"path": "?before"})).await;
        browser.sees(&logged("before")).await;

        world.console.process.kill().await.unwrap();
        browser.sees(&alert("cannot be reached")).await;
        let mut command = program_for(&world.sandbox);
        let address = world.console.origin.trim_start_matches("http://");
        let console = Console::start_at(command.env("FISSION_CONSOLE_TOKEN", "new"), address).await;
        browser.fill(&field("Token"), &format!("new{ENTER}")).await;
        browser.sees(LIVE).await;

        console
            .api("new")
            .seen_by("hello", json!({"path": "?after"}))
            .await;
        browser.sees(&logged("after")).await;
        browser.sees(&logged("before")).await;
        browser.sees(&line("my edit")).await;
    })
    .await;
}

#[tokio::test]
#[ignore = "needs chromedriver"]
async fn more_windows_than_connections_can_save_and_show_the_log() {
    let world = World::start().await;
    world.api.create_mirror("hello", json!({})).await;
    in_browser("windows", async |browser| {
        visit(browser, &world.console, "functions/hello").await;
        // Windows that the page opens share its token.
        for _ in 0..6 {
            let open = "void (window.others ??= []).push(open(location.href, '', 'popup'))";
            browser.evaluate(open).await;
        }
        world.api.seen_by("hello", json!({"path": "?shared"})).await;
        let all_log = "others.every((it) => it.document.querySelector('[role=log]')?.textContent.includes('shared'))";
        browser.comes_true(all_log).await;
        browser.paste(CODE, "edited").await;
        browser.press(CODE, SAVE).await;
        browser.is_told("Saved").await;
    })
    .await;
}
