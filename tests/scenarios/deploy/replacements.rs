//! Updates that Fission would accept and then not carry out.

use fission_sdk::deploy::{HealthCheck, Plan};
use fission_sdk::project::{DesiredObject, Owner};
use fission_sdk::types::{ExecutorType, FunctionsPerContainer, Kind, Manifest};
use fission_sdk::{DeployOptions, ErrorKind, FunctionDeployment, Project};
use serde_json::json;

use super::fixtures::{build_script, built, echo};
use crate::support::{TestCluster, chosen_release};

fn replaced(plan: &Plan) -> Vec<Kind> {
    plan.changes()
        .filter(|change| change.replaces)
        .map(|change| change.object.kind)
        .collect()
}

/// A project that changes one field of an object on the cluster.
async fn editing(cluster: &TestCluster, kind: Kind, name: &str, pointer: &str) -> Project {
    let read: Manifest = cluster
        .fission
        .object(&cluster.id(kind, name))
        .await
        .unwrap()
        .unwrap();
    let mut edited = read.clone();
    edited.set(pointer, json!("billing"));
    Project::new(Owner::Unmarked).with_object(DesiredObject::edit(read, edited))
}

#[tokio::test]
async fn another_port_or_a_shared_pod_replaces_the_function() {
    let cluster = TestCluster::alone(chosen_release()).await;
    let [boxed, packed] = ["box", "packed"].map(|base| cluster.name(base));
    cluster
        .sandbox()
        .register_runtime(&boxed, async |_| http::Response::new("hi"));
    let container = |port| FunctionDeployment::container(&boxed, &boxed, port);
    let sharing = |answer| {
        echo(&packed, answer).with_environment_settings(|spec| {
            spec.with_functions_per_container(FunctionsPerContainer::Infinite)
        })
    };
    for (first, second) in [
        (container(80), container(81)),
        (sharing("one"), sharing("two")),
    ] {
        cluster.fission.deploy(first).await.unwrap();
        let plan = cluster.fission.plan_function(second).await.unwrap();
        assert_eq!(replaced(&plan), [Kind::Function]);
        cluster.fission.apply(plan).await.unwrap();
    }
    assert_eq!(cluster.answer(&packed).await, "two");
}

#[tokio::test]
async fn a_relabelled_environment_is_replaced_but_not_someone_elses_function() {
    let cluster = TestCluster::any(chosen_release()).await;
    let [host, guest] = ["host", "guest"].map(|base| cluster.name(base));
    cluster.fission.deploy(echo(&host, "host")).await.unwrap();
    cluster
        .fission
        .deploy(
            echo(&guest, "guest")
                .with_environment(&host)
                .with_executor(ExecutorType::Newdeploy),
        )
        .await
        .unwrap();
    let relabelled = editing(&cluster, Kind::Environment, &host, "/metadata/labels/team").await;

    let plan = cluster.fission.plan(relabelled.clone()).await.unwrap();
    assert_eq!(replaced(&plan), [Kind::Environment]);
    assert!(
        plan.diagnostics()
            .iter()
            .any(|found| found.code == "not-verified"
                && found.object == Some(cluster.id(Kind::Function, &guest)))
    );

    let adopting = cluster
        .fission
        .with_options(DeployOptions::default().with_adopted(Kind::Function, &guest));
    let plan = adopting.plan(relabelled).await.unwrap();
    assert_eq!(replaced(&plan), [Kind::Environment, Kind::Function]);
    adopting.apply(plan).await.unwrap();
    assert_eq!(
        [cluster.answer(&host).await, cluster.answer(&guest).await],
        ["host", "guest"]
    );
}

#[tokio::test]
async fn annotating_an_environment_with_a_builder_raises_its_generation() {
    let cluster = TestCluster::any(chosen_release()).await;
    let name = cluster.name("built");
    let function = || built(&name, &build_script("one"));
    cluster.fission.deploy(function()).await.unwrap();
    for (key, generation) in [("first", 2), ("second", 3)] {
        let annotated = editing(
            &cluster,
            Kind::Environment,
            &name,
            &format!("/metadata/annotations/{key}"),
        )
        .await;
        let report = cluster.fission.deploy_project(annotated).await.unwrap();
        assert_eq!(
            report
                .object(&cluster.id(Kind::Environment, &name))
                .unwrap()
                .get("/metadata/generation"),
            Some(&json!(generation))
        );
        assert!(
            !cluster
                .fission
                .plan_function(function())
                .await
                .unwrap()
                .has_changes()
        );
    }
}

#[tokio::test]
async fn new_resources_reach_the_pods_of_a_newdeploy_function() {
    let cluster = TestCluster::any(chosen_release()).await;
    let name = cluster.name("sized");
    let mut stamps = Vec::new();
    for memory in ["64Mi", "128Mi"] {
        let resources: fission_sdk::k8s_openapi::api::core::v1::ResourceRequirements =
            serde_json::from_value(json!({"limits": {"memory": memory}})).unwrap();
        let function = echo(&name, "hi")
            .with_executor(ExecutorType::Newdeploy)
            .with_settings(|spec| spec.with_resources(resources));
        let report = cluster.fission.deploy(function).await.unwrap().report;
        stamps.push(
            report
                .object(&cluster.id(Kind::Function, &name))
                .unwrap()
                .get("/spec/package/packageref")
                .cloned(),
        );
    }
    assert_ne!(stamps[0], stamps[1]);
}

#[tokio::test]
async fn a_health_check_calls_no_one_elses_function() {
    let cluster = TestCluster::any(chosen_release()).await;
    let [host, guest] = ["host", "guest"].map(|base| cluster.name(base));
    cluster.fission.deploy(echo(&host, "host")).await.unwrap();
    cluster
        .fission
        .deploy(echo(&guest, "guest").with_environment(&host))
        .await
        .unwrap();
    let checking = cluster
        .fission
        .with_options(DeployOptions::default().with_health_check(HealthCheck::default()));
    let slower = echo(&host, "host")
        .with_environment_settings(|spec| spec.with_termination_grace_period(400));
    assert_eq!(
        checking.deploy(slower).await.unwrap().report.proved_by_call,
        [cluster.id(Kind::Function, &host)]
    );
}

#[tokio::test]
async fn a_rollout_that_never_starts_fails() {
    let cluster = TestCluster::alone(chosen_release()).await;
    let name = cluster.name("stuck");
    let function = |answer| echo(&name, answer).with_executor(ExecutorType::Newdeploy);
    cluster.fission.deploy(function("old")).await.unwrap();
    // Fission skips every update after this, and nothing on the cluster shows it.
    super::fixtures::edit_by_hand(
        &cluster,
        &cluster.id(Kind::Function, &name),
        "/metadata/labels/team",
        json!("billing"),
    )
    .await;
    let impatient = cluster
        .fission
        .with_options(DeployOptions::default().with_pod_timeout(std::time::Duration::from_secs(2)));
    let error = impatient.deploy(function("new")).await.unwrap_err();
    assert_eq!(
        (error.kind(), cluster.answer(&name).await),
        (ErrorKind::NotServing, "old".into()),
        "{error}"
    );
}
