//! Metrics, usage and the assistant.

use fission_sdk::sandbox::Sandbox;
use reqwest::Method;

use super::*;
use crate::assistant::Mock;
use crate::support::{World, eventually, file_with, prometheus_for};

fn figure(title: &str, value: u32) -> String {
    format!("//figcaption[span='{title}'][strong='{value}']")
}

#[tokio::test]
#[ignore = "needs chromedriver"]
async fn the_first_run_has_charts_from_the_router() {
    let world = World::with_tenants(&["ann"]).await;
    let (api, ann) = (&world.api, world.tenant("ann"));
    api.create("hello", "hi").await;
    api.create("other", "hi").await;
    ann.create("hello", "hi").await;
    api.get("metrics?minutes=1").await.expect(400);
    let calls = async |function: &str| {
        let chart = api
            .get(&format!("metrics?function={function}"))
            .await
            .expect(200);
        let points = chart["points"].as_array().unwrap().iter();
        points
            .filter_map(|it| it["calls"]["calls"].as_u64())
            .sum::<u64>() as u32
    };
    in_browser("metrics", async |browser| {
        visit(browser, &world.console, "usage").await;
        browser.sees("//p[code='--prometheus URL']").await;
        let (all, own) = (calls("").await, calls("hello").await);
        for (api, name) in [
            (api, "hello"),
            (api, "hello"),
            (api, "other"),
            (&ann, "hello"),
        ] {
            api.answer(name).await;
        }
        go(browser, "functions").await;
        browser.sees(&figure("Calls", all + 3)).await;
        browser.sees(&figure("Errors", 0)).await;
        browser.press("//a[.='hello']", ENTER).await;
        browser.sees("//h1[.='hello']").await;
        browser.sees(&figure("Calls", own + 2)).await;
        browser
            .sees("//figcaption[span='Latency'][contains(strong, 'ms')]")
            .await;
    })
    .await;
}

#[tokio::test]
#[ignore = "needs chromedriver, and Prometheus in FISSION_TEST_PROMETHEUS_BIN"]
async fn usage_shows_a_tenant_its_own_costs_and_the_operator_all() {
    let sandbox = Sandbox::start().await.unwrap();
    sandbox.add_namespace("ann", true).await.unwrap();
    let server = prometheus_for(&sandbox).await;
    let tenants = file_with("version: 1\ntenants: [{token: token-of-ann, namespace: ann}]");
    let prices = file_with(
        "version = 1\ncurrency = 'EUR'\nper_1000_calls = 1000\nper_gb_second = 0\n[tenants.absent]\nper_1000_calls = 1",
    );
    let [tenants_path, prices_path] = [&tenants, &prices].map(|it| it.path().to_str().unwrap());
    let flags = [
        "--prometheus",
        &server.url,
        "--tenants",
        tenants_path,
        "--prices",
        prices_path,
    ];
    let world = World::on(sandbox, &flags).await;
    let (api, ann) = (&world.api, world.tenant("ann"));
    api.create("private", "hi").await;
    ann.create("cart", "hi").await;
    let path = format!(
        "usage?from={}",
        std::time::UNIX_EPOCH.elapsed().unwrap().as_secs() - 3600
    );
    for (api, name) in [(api, "private"), (&ann, "cart"), (&ann, "cart")] {
        api.answer(name).await;
    }
    eventually("the calls", async || {
        let rows = api.get(&path).await.body["rows"].take();
        (rows[0]["calls"] == 2 && rows[1]["calls"] == 1).then_some(())
    })
    .await;
    for format in ["json", "csv"] {
        let reply = ann
            .request(Method::GET, &format!("{path}&format={format}"))
            .send()
            .await;
        let text = reply.unwrap().text().await.unwrap();
        assert!(text.contains("cart"), "{text}");
        assert!(
            ["private", "absent", "127.0.0.1"]
                .iter()
                .all(|it| !text.contains(it)),
            "{text}"
        );
    }
    ann.get(&format!("{path}&namespace=default"))
        .await
        .expect(400);

    let downloads = tempfile::tempdir().unwrap();
    in_browser("usage", async |browser| {
        browser.download_to(downloads.path()).await;
        visit(browser, &world.console, "functions").await;
        browser.sees(&figure("Calls", 1)).await;
        browser.press("//nav/a[span='Usage']", ENTER).await;
        browser.sees("//tr[td='private'][td='default']").await;
        browser
            .sees(
                "//tr[td='cart'][td[@data-label='Cost'][starts-with(., '2')][contains(., 'EUR')]]",
            )
            .await;
        for (title, extension, part) in
            [("CSV", "csv", "cart"), ("Excel", "xlsx", "xl/workbook.xml")]
        {
            push(browser, &format!("Download {title}")).await;
            let bytes = eventually(title, async || {
                let mut files = std::fs::read_dir(&downloads)
                    .unwrap()
                    .map(|it| it.unwrap().path());
                std::fs::read(files.find(|it| it.extension().is_some_and(|it| it == extension))?)
                    .ok()
            });
            assert!(String::from_utf8_lossy(&bytes.await).contains(part));
        }
    })
    .await;
}

#[tokio::test]
#[ignore = "needs chromedriver"]
async fn an_answer_streams_as_text_and_its_code_waits_for_consent() {
    let mock = Mock::start(MARKUP, "\n```sh\necho proposed\n```\n").await;
    let world = mock.world(Sandbox::start().await.unwrap(), &[]).await;
    world.api.create("hello", "old").await;
    in_browser("assistant", async |browser| {
        visit(browser, &world.console, "functions").await;
        push(browser, "New function").await;
        browser
            .press("//summary[.='Ask the assistant']", ENTER)
            .await;
        mock.rest.add_permits(1);
        browser
            .fill(&field("Question"), &format!("write it{ENTER}"))
            .await;
        // Shell is not Python.
        browser.sees(&dialog_button("Apply anyway")).await;
        browser.click(&dialog_button("Cancel")).await;

        go(browser, "functions/hello").await;
        push(browser, "Assistant").await;
        browser
            .fill(&field("Question"), &format!("change it{ENTER}"))
            .await;
        browser
            .sees(&format!("//*[@aria-label='Conversation']/p[.='{MARKUP}']"))
            .await;
        assert!(mock.last_request().contains("echo old"));
        mock.rest.add_permits(1);
        browser
            .sees("//*[del='- echo old'][ins='+ echo proposed']")
            .await;
        browser.sees(&line("echo old")).await;
        push(browser, "Apply").await;
        browser.sees(&line("echo proposed")).await;
        assert_eq!(world.api.answer("hello").await, "old");
        browser.press(CODE, SAVE).await;
        browser.is_told("Saved").await;
        call(browser, "proposed").await;
    })
    .await;
}
