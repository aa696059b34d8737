//! A real Prometheus scrapes sandboxes while their functions are called.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

use fission_sdk::client::Invocation;
use fission_sdk::client::RouterMetrics;
use fission_sdk::sandbox::Service;
use fission_sdk::types::{ExecutorType, Release};
use fission_sdk::usage::{GapKind, NoteKind, Period, Report, ReportOptions};
use fission_sdk::{Code, Fission, FunctionDeployment};
use serde_json::{Value, json};
use tokio::time::sleep;

use super::history::calls;
use super::server::Server;
use crate::support::TestCluster;

async fn scraping(clusters: &[&TestCluster]) -> Server {
    let targets = clusters.iter().map(|cluster| {
        let url = cluster.sandbox().metrics_url();
        url.split('/').nth(2).unwrap().to_owned()
    });
    let configuration = json!({"scrape_configs": [{
        "job_name": "router",
        "scrape_interval": "1s",
        "static_configs": [{"targets": Vec::from_iter(targets)}],
    }]});
    Server::start(
        tempfile::tempdir().unwrap(),
        &configuration.to_string(),
        &[],
    )
    .await
}

/// Waits until each of so many routers has been scraped again, and returns the time.
async fn scraped(server: &Server, routers: usize) -> SystemTime {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs_f64() + 0.05;
    let query = format!("count(timestamp(process_start_time_seconds)>{now})=={routers}");
    let url = format!("{}/api/v1/query?query={query}", server.url);
    let http = reqwest::Client::builder().no_proxy().build().unwrap();
    for _ in 0..600 {
        let reply: Value = http.get(&url).send().await.unwrap().json().await.unwrap();
        if reply["data"]["result"] != json!([]) {
            return SystemTime::now();
        }
        sleep(Duration::from_millis(100)).await;
    }
    panic!("the routers were not scraped");
}

async fn report(server: &Server, from: SystemTime, to: SystemTime) -> Report {
    let (period, options) = (
        Period::new(from, to, None).unwrap(),
        ReportOptions::default(),
    );
    server.client().report(&period, &options).await.unwrap()
}

fn hello(script: &str) -> FunctionDeployment {
    FunctionDeployment::new("hello", Code::bytes("hello.sh", script.to_owned()))
        .with_route("/hello")
}

#[tokio::test]
#[ignore = "needs Prometheus"]
async fn counts_are_exact_across_first_calls_a_restart_and_two_routers() {
    let start = SystemTime::now();
    let old = TestCluster::in_memory(Release::V1_22).await;
    let new = TestCluster::in_memory(Release::V1_27).await;
    // Both serve the same function, as two pods of one router do.
    for cluster in [&old, &new] {
        let fission = Fission::new(cluster.client().in_namespace("default"));
        fission.deploy(hello("echo hi")).await.unwrap();
    }
    let server = scraping(&[&old, &new]).await;
    let call = async |cluster: &TestCluster, times| {
        // A new client, since a restart closes the connections that an old one would use again.
        let router = cluster.builder().connect().await.unwrap().router();
        for _ in 0..times {
            let reply = router.invoke(Invocation::route("/hello")).await.unwrap();
            assert_eq!(reply.text(), "hi\n");
        }
    };

    call(&old, 3).await;
    call(&new, 4).await;
    let middle = scraped(&server, 2).await;
    // The counter is past its old value by the next scrape, so it never seems to fall.
    new.sandbox().restart(Service::Router, Duration::ZERO).await;
    call(&new, 9).await;
    let router = old.client().in_namespace("default").router();
    router.invoke(Invocation::function("hello")).await.unwrap();
    let end = scraped(&server, 2).await;

    let whole = report(&server, start, end).await;
    assert_eq!(calls(&whole), ["default/hello 17"]);
    assert!(whole.gaps.iter().any(|gap| gap.kind == GapKind::Stopped));
    let (first, second) = (
        report(&server, start, middle).await,
        report(&server, middle, end).await,
    );
    assert_eq!(calls(&first), ["default/hello 7"]);
    assert_eq!(calls(&second), ["default/hello 10"]);
    assert!(!first.rows[0].seconds.is_zero());
    assert_eq!(
        first.rows[0].seconds + second.rows[0].seconds,
        whole.rows[0].seconds
    );
}

#[tokio::test]
#[ignore = "needs Prometheus"]
async fn calls_during_a_deploy_are_billed_to_the_function() {
    let start = SystemTime::now();
    let cluster = TestCluster::in_memory(Release::V1_27).await;
    let server = scraping(&[&cluster]).await;
    let deploy = async |script| {
        let function = hello(script)
            .with_executor(ExecutorType::Newdeploy)
            .with_settings(|spec| spec.with_scale(1, 1).with_function_timeout(5));
        cluster.fission.deploy(function).await.unwrap();
    };
    deploy("echo one").await;
    let (is_over, mut made) = (AtomicBool::new(false), 0);
    let updating = async {
        deploy("echo two").await;
        is_over.store(true, Ordering::SeqCst);
    };
    let calling = async {
        while !is_over.load(Ordering::SeqCst) {
            cluster.answer("hello").await;
            made += 1;
            sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::join!(calling, updating);

    let report = report(&server, start, scraped(&server, 1).await).await;

    assert_eq!(
        calls(&report),
        [format!("{}/hello {made}", cluster.namespace())]
    );
    assert!(
        report
            .notes
            .iter()
            .any(|note| note.kind == NoteKind::ScratchCopy)
    );
}

#[tokio::test]
async fn a_router_can_be_read_with_no_prometheus() {
    let cluster = TestCluster::in_memory(Release::V1_27).await;
    cluster.fission.deploy(hello("echo hi")).await.unwrap();
    let http = reqwest::Client::builder().no_proxy().build().unwrap();
    let read = async || {
        let reply = http
            .get(cluster.sandbox().metrics_url())
            .send()
            .await
            .unwrap();
        RouterMetrics::parse(&reply.text().await.unwrap()).unwrap()
    };
    cluster.answer("hello").await;
    let earlier = read().await;
    cluster.answer("hello").await;
    cluster.answer("hello").await;

    let calls = read()
        .await
        .since(&earlier)
        .function(cluster.namespace(), "hello");

    assert_eq!((calls.calls, calls.errors), (2, 0));
    assert!(calls.mean_latency() > Some(Duration::ZERO));
}
