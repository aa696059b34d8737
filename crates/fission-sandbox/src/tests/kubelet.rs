//! Logs and port-forwarding, through kube's own client.

use std::time::Duration;

use fission_types::Release;
use futures::{AsyncBufReadExt as _, StreamExt as _};
use k8s_openapi::api::core::v1::Pod;
use kube::api::{ListParams, LogParams};
use kube::config::{KubeConfigOptions, Kubeconfig};
use tokio::io::{AsyncReadExt as _, AsyncWriteExt as _};

use super::support::*;
use crate::Service;

async fn pods(bench: &Bench, namespace: &str) -> kube::Api<Pod> {
    let kubeconfig = Kubeconfig::read_from(bench.sandbox.kubeconfig()).unwrap();
    let mut config =
        kube::Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default())
            .await
            .unwrap();
    config.proxy_url = None;
    kube::Api::namespaced(config.try_into().unwrap(), namespace)
}

#[tokio::test]
async fn a_port_forward_reaches_the_router_until_the_api_restarts() {
    let bench = Bench::new(Release::V1_27).await;
    let pods = pods(&bench, "fission").await;
    let routers = pods
        .list(&ListParams::default().labels("application=fission-router"))
        .await
        .unwrap();
    let name = routers.items[0].metadata.name.as_deref().unwrap();

    let mut closed = pods.portforward(name, &[9]).await.unwrap();
    assert!(
        closed
            .take_error(9)
            .unwrap()
            .await
            .unwrap()
            .contains("connection refused")
    );

    let mut forward = pods.portforward(name, &[8888]).await.unwrap();
    let mut stream = forward.take_stream(8888).unwrap();
    stream
        .write_all(b"GET /router-healthz HTTP/1.1\r\nHost: router\r\n\r\n")
        .await
        .unwrap();
    let mut status_line = [0; 12];
    stream.read_exact(&mut status_line).await.unwrap();
    assert_eq!(&status_line, b"HTTP/1.1 200");
    bench
        .sandbox
        .restart(Service::Kubernetes, Duration::ZERO)
        .await;
    tokio::time::timeout(TIMEOUT, stream.read_to_end(&mut Vec::new()))
        .await
        .unwrap()
        .unwrap();
}

#[tokio::test]
async fn a_log_can_be_tailed_and_followed_until_its_pod_goes() {
    let bench = Bench::new(Release::V1_27).await;
    bench
        .deploy("app", SHELL, "echo \"$REQUEST_URI\" >&2", "")
        .await;
    bench.call("app/first").await;
    bench.call("app/second").await;
    let (pods, pod) = (
        pods(&bench, "default").await,
        bench.pod("functionName=app").await,
    );
    assert!(
        pods.logs(pod.name(), &LogParams::default()).await.is_err(),
        "it has two containers"
    );

    let options = LogParams {
        container: Some("app".into()),
        tail_lines: Some(1),
        follow: true,
        timestamps: true,
        ..LogParams::default()
    };
    let lines = pods.log_stream(pod.name(), &options).await.unwrap().lines();
    bench.call("app/third").await;
    bench.api.delete("functions/app").await.ok();
    let texts = lines.map(|line| {
        let (time, text) = line.as_deref().unwrap().split_once(' ').unwrap();
        time.parse::<jiff::Timestamp>().unwrap();
        text.to_owned()
    });
    assert_eq!(
        tokio::time::timeout(TIMEOUT, texts.collect::<Vec<_>>())
            .await
            .unwrap(),
        ["/second", "/third"]
    );
}
