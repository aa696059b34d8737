//! Injected faults, and the request log.

use std::time::Duration;

use fission_types::Release;
use futures::FutureExt as _;
use reqwest::Method;

use super::support::*;
use crate::{Fault, Service};

#[tokio::test]
async fn a_fault_strikes_only_the_requests_that_it_names() {
    let bench = Bench::new(Release::V1_27).await;
    let fault = Fault::status(502)
        .with_header("Retry-After", "3")
        .with_body("<html>");
    let fault = bench.sandbox.inject(
        fault
            .on(Service::Router)
            .on_method("get")
            .on_path("healthz")
            .after(1)
            .times(2),
    );
    assert_eq!(bench.api.get("/healthz").await.status, 200);
    assert_eq!(bench.get("/").await.status, 200);
    assert_eq!(
        send(bench.route(Method::POST, "/router-healthz"))
            .await
            .status,
        405
    );
    let mut replies = Vec::new();
    for _ in 0..4 {
        replies.push(bench.get("/router-healthz").await);
    }
    assert_eq!(
        replies.iter().map(Reply::brief).collect::<Vec<_>>(),
        [(200, ""), (502, "<html>"), (502, "<html>"), (200, "")]
    );
    assert_eq!(
        (fault.hits(), replies[1].headers["retry-after"].as_bytes()),
        (2, &b"3"[..])
    );

    bench.sandbox.inject(Fault::status(503).always());
    assert_eq!(
        [
            bench.get("/").await.status,
            bench.api.get("functions").await.status
        ],
        [503, 503]
    );
    bench.sandbox.clear_faults();
    assert_eq!(bench.get("/").await.status, 200);
}

#[tokio::test]
async fn the_log_holds_outside_requests_and_tells_writes() {
    let bench = Bench::new(Release::V1_27).await;
    bench.deploy("app", SHELL, "printf one", "").await;
    bench
        .api
        .post("functions?dryRun=All", &function("dry"))
        .await
        .ok();
    bench.upload(b"bytes").await;
    bench.call("app").await;
    let requests = bench.sandbox.requests();
    let writes = requests.iter().filter(|request| request.is_write());
    let writes: Vec<_> = writes
        .map(|request| {
            (
                request.path().rsplit('/').next().unwrap(),
                request.status().unwrap(),
            )
        })
        .collect();
    assert_eq!(
        writes,
        [
            ("environments", 201),
            ("packages", 201),
            ("functions", 201),
            ("archive", 200)
        ]
    );
    assert_eq!(
        requests
            .iter()
            .filter(|request| request.is_upload())
            .count(),
        1
    );
}

#[tokio::test]
async fn a_cut_loses_the_write_or_only_its_reply() {
    let bench = Bench::new(Release::V1_27).await;
    for (name, fault, status) in [
        ("a", Fault::cut(), 404),
        ("b", Fault::cut_request_body(10), 404),
        ("c", Fault::cut_reply(), 200),
    ] {
        bench.sandbox.inject(fault);
        assert!(
            bench
                .api
                .request(Method::POST, "environments")
                .json(&environment(name, SHELL))
                .send()
                .await
                .is_err()
        );
        assert_eq!(bench.sandbox.requests().last().unwrap().status(), None);
        assert_eq!(
            bench.api.get(&format!("environments/{name}")).await.status,
            status
        );
    }
}

#[tokio::test]
async fn a_held_request_goes_on_when_released() {
    let bench = Bench::new(Release::V1_27).await;
    for (name, fault, meanwhile) in [
        ("a", Fault::hold(), 404),
        ("b", Fault::hold_request_body(10), 404),
        ("c", Fault::hold_reply(), 200),
    ] {
        let (gate, object) = (bench.sandbox.inject(fault), environment(name, SHELL));
        let look = async {
            gate.reached().await;
            let status = bench.api.get(&format!("environments/{name}")).await.status;
            gate.release();
            status
        };
        let (reply, status) = tokio::join!(bench.api.post("environments", &object), look);
        assert_eq!((reply.status, status), (201, meanwhile));
    }
}

#[tokio::test]
async fn a_body_can_break_stall_or_change() {
    let bench = Bench::new(Release::V1_27).await;
    let target = bench.upload(b"0123456789").await;
    let download = async || {
        bench
            .signed(Method::GET, &target, Vec::new())
            .send()
            .await
            .unwrap()
    };

    bench.sandbox.inject(Fault::cut_reply_body(4));
    assert!(download().await.bytes().await.is_err());

    let stall = bench.sandbox.inject(Fault::hold_reply_body(4));
    let mut response = download().await;
    assert_eq!(response.chunk().await.unwrap().unwrap(), "0123");
    stall.reached().await;
    assert!(response.chunk().now_or_never().is_none());
    stall.release();
    assert_eq!(response.text().await.unwrap(), "456789");

    bench.sandbox.inject(Fault::corrupt_reply_body());
    assert_eq!(
        download().await.bytes().await.unwrap(),
        &b"01234\xca6789"[..]
    );
    bench.sandbox.inject(Fault::corrupt_request_body());
    assert_eq!(send(bench.upload_request(b"bytes")).await.status, 401);
    bench
        .sandbox
        .inject(Fault::delay(Duration::from_secs(3600)));
    assert!(
        bench
            .route(Method::GET, "/")
            .timeout(Duration::from_millis(50))
            .send()
            .await
            .unwrap_err()
            .is_timeout()
    );
}

#[tokio::test]
async fn no_connection_answers_after_a_restart() {
    use std::io::{Read as _, Write as _};
    let sandbox = crate::Sandbox::start().await.unwrap();
    let address = sandbox.router_url().trim_start_matches("http://");
    let request = b"HEAD /router-healthz HTTP/1.1\r\nHost: router\r\n\r\n";
    for _ in 0..200 {
        let mut connection = std::net::TcpStream::connect(address).unwrap();
        connection.write_all(request).unwrap();
        let mut reply = [0; 1024];
        assert!(connection.read(&mut reply).unwrap() > 0);
        sandbox.restart(Service::Router, Duration::ZERO).await;
        let _ = connection.write_all(request);
        assert_eq!(connection.read(&mut reply).unwrap_or_default(), 0);
    }
}

#[tokio::test]
async fn a_restart_ends_watches_and_keeps_objects() {
    let bench = Bench::new(Release::V1_27).await;
    bench.api.create(&environment("kept", SHELL)).await;
    let watch = bench
        .api
        .request(Method::GET, "functions?watch=true")
        .send()
        .await
        .unwrap();
    bench
        .sandbox
        .restart(Service::Kubernetes, Duration::MAX)
        .await;
    assert!(watch.bytes().await.is_err());
    assert!(
        bench
            .api
            .request(Method::GET, "environments/kept")
            .send()
            .await
            .is_err()
    );
    bench
        .sandbox
        .restart(Service::Kubernetes, Duration::ZERO)
        .await;
    // A new client, since the old one may not have noticed that a pooled connection is closed.
    let api = Api::new(bench.sandbox.kubeconfig());
    assert_eq!(api.get("environments/kept").await.status, 200);
}
