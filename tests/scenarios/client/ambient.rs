//! A named cluster, while the environment holds the addresses of one that may be another.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Output;

use fission_sdk::sandbox::{RecordedRequest, Service};
use fission_sdk::types::Release;

use super::scene::Scene;
use crate::built_examples::example;

/// Which of a sandbox's variables are exported.
type Choice = fn(&str) -> bool;

async fn upload(kubeconfig: &Path, variables: BTreeMap<String, String>) -> Output {
    let mut program = example("upload");
    program.arg(file!()).arg("--kubeconfig").arg(kubeconfig);
    program.env_clear().envs(variables);
    tokio::process::Command::from(program)
        .output()
        .await
        .unwrap()
}

fn exported(scene: &Scene, is_kept: Choice) -> BTreeMap<String, String> {
    let mut variables = scene.sandbox.env();
    variables.retain(|name, _| is_kept(name));
    variables
}

#[tokio::test]
async fn another_clusters_addresses_get_no_archive() {
    let choices: [Choice; 3] = [
        |_| true,
        |name| name != "FISSION_KUBE_SERVER",
        |name| name.ends_with("_URL"),
    ];
    for releases in [
        [Release::V1_22; 2],
        [Release::V1_27; 2],
        [Release::V1_27, Release::V1_22],
    ] {
        let (named, other) = (Scene::of(releases[0]).await, Scene::of(releases[1]).await);
        for is_kept in choices {
            let output = upload(named.sandbox.kubeconfig(), exported(&other, is_kept)).await;
            assert!(output.status.success(), "{output:?}");
        }
        assert_eq!(named.count(RecordedRequest::is_upload), choices.len());
        assert_eq!(other.count(RecordedRequest::is_upload), 0);
    }
}

#[tokio::test]
async fn another_clusters_router_gets_no_password_and_no_call() {
    let (named, other) = (Scene::start().await, Scene::start().await);
    let mut program = example("deploy");
    program
        .args(["--invoke", "--kubeconfig"])
        .arg(named.sandbox.kubeconfig());
    program
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap());
    program.envs(exported(&other, |name| name.ends_with("_URL")));
    let output = tokio::process::Command::from(program)
        .output()
        .await
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    assert_eq!(
        other.requests_to(Service::Router) + other.requests_to(Service::InternalRouter),
        0
    );
}

#[tokio::test]
async fn a_clusters_own_addresses_are_recognised() {
    let cases: [(_, Choice); 3] = [
        (Release::V1_22, |name| {
            name.ends_with("_URL") || name == "FISSION_KUBE_SERVER"
        }),
        (Release::V1_22, |name| {
            name.ends_with("_URL") || name == "FISSION_AUTH_PASSWORD"
        }),
        (Release::V1_27, |name| name.ends_with("_URL")),
    ];
    for (release, is_kept) in cases {
        let scene = Scene::of(release).await;
        let output = upload(scene.sandbox.kubeconfig(), exported(&scene, is_kept)).await;
        assert!(output.status.success(), "{output:?}");
        assert_eq!(
            scene.count(|request| request.path().ends_with("/portforward")),
            0
        );
    }
}

#[tokio::test]
async fn an_account_that_can_neither_tell_nor_forward_is_given_the_remedy() {
    let scene = Scene::of(Release::V1_22).await;
    let account = scene.sandbox.namespace_account("default").await.unwrap();
    let mut variables = exported(&scene, |name| name != "FISSION_KUBE_SERVER");
    let refusal = String::from_utf8(upload(&account, variables.clone()).await.stderr).unwrap();
    assert_eq!(scene.count(RecordedRequest::is_upload), 0);

    let (_, server) = refusal
        .split_once("set FISSION_KUBE_SERVER=")
        .expect(&refusal);
    variables.insert("FISSION_KUBE_SERVER".into(), server.trim().into());
    let output = upload(&account, variables).await;
    assert!(output.status.success(), "{output:?}");
}
