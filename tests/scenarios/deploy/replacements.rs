//! Updates that Fission would accept and then not carry out.

use fission_sdk::deploy::{HealthCheck, Plan};
use fission_sdk::k8s_openapi::api::core::v1::Pod;
use fission_sdk::kube::api::{Api, ListParams, Patch, PatchParams, PostParams};
use fission_sdk::project::{DesiredObject, Owner};
use fission_sdk::types::{FunctionsPerContainer, Kind, Manifest};
use fission_sdk::{FunctionDeployment, Project};
use serde_json::json;

use super::fixtures::{build_script, built, echo, edit_by_hand, pod_names, steady};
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

/// The uid of a function. With it go the function's state, versions and aliases.
async fn uid(cluster: &TestCluster, name: &str) -> String {
    let id = cluster.id(Kind::Function, name);
    let function = cluster.fission.object(&id).await.unwrap().unwrap();
    function.uid().unwrap().to_owned()
}

#[tokio::test]
async fn another_port_makes_new_pods_and_keeps_the_function() {
    let cluster = TestCluster::in_memory(chosen_release()).await;
    let name = cluster.name("box");
    cluster
        .sandbox()
        .register_runtime(&name, async |_| http::Response::new("hi"));
    let container = |port| FunctionDeployment::container(&name, &name, port).with_route(&name);
    cluster.fission.deploy(container(80)).await.unwrap();
    let (first, first_pods) = (uid(&cluster, &name).await, pod_names(&cluster, &name).await);
    cluster.fission.deploy(container(81)).await.unwrap();
    assert_eq!(uid(&cluster, &name).await, first);
    assert!(pod_names(&cluster, &name).await.is_disjoint(&first_pods));
    assert_eq!(cluster.answer(&name).await, "hi");
}

#[tokio::test]
async fn a_function_in_a_shared_pod_is_replaced() {
    let cluster = TestCluster::in_memory(chosen_release()).await;
    let name = cluster.name("packed");
    let sharing = |answer| {
        echo(&name, answer).with_environment_settings(|spec| {
            spec.with_functions_per_container(FunctionsPerContainer::Infinite)
        })
    };
    cluster.fission.deploy(sharing("one")).await.unwrap();
    let plan = cluster.fission.plan_function(sharing("two")).await.unwrap();
    assert_eq!(replaced(&plan), [Kind::Function]);
    cluster.fission.apply(plan).await.unwrap();
    assert_eq!(cluster.answer(&name).await, "two");
}

#[tokio::test]
async fn a_relabelled_environment_is_replaced_and_its_functions_are_kept() {
    let cluster = TestCluster::any(chosen_release()).await;
    let [host, guest] = ["host", "guest"].map(|base| cluster.name(base));
    cluster.fission.deploy(echo(&host, "host")).await.unwrap();
    let guest_function = |answer| steady(&guest, answer).with_environment(&host);
    cluster
        .fission
        .deploy(guest_function("guest"))
        .await
        .unwrap();
    let first = uid(&cluster, &guest).await;
    let relabelled = editing(&cluster, Kind::Environment, &host, "/metadata/labels/team").await;

    let plan = cluster.fission.plan(relabelled).await.unwrap();
    assert_eq!(replaced(&plan), [Kind::Environment]);
    cluster.fission.apply(plan).await.unwrap();
    assert_eq!(
        [cluster.answer(&host).await, cluster.answer(&guest).await],
        ["host", "guest"]
    );
    cluster
        .fission
        .deploy(guest_function("again"))
        .await
        .unwrap();
    assert_eq!(cluster.answer(&guest).await, "again");
    assert_eq!(uid(&cluster, &guest).await, first);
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
        let function = steady(&name, "hi").with_settings(|spec| spec.with_resources(resources));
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
        .with_options(cluster.options().with_health_check(HealthCheck::default()));
    let changed = echo(&host, "host")
        .with_environment_settings(|spec| spec.with_allow_external_network(true));
    assert_eq!(
        checking
            .deploy(changed)
            .await
            .unwrap()
            .report
            .proved_by_call,
        [cluster.id(Kind::Function, &host)]
    );
}

#[tokio::test]
async fn a_label_from_another_tool_does_not_freeze_a_function() {
    let cluster = TestCluster::any(chosen_release()).await;
    let name = cluster.name("labelled");
    cluster.fission.deploy(steady(&name, "old")).await.unwrap();
    let id = cluster.id(Kind::Function, &name);
    edit_by_hand(&cluster, &id, "/metadata/labels/team", json!("billing")).await;
    cluster.fission.deploy(steady(&name, "new")).await.unwrap();
    assert_eq!(cluster.answer(&name).await, "new");
}

#[tokio::test]
async fn an_annotation_from_another_tool_does_not_stall_builds() {
    let cluster = TestCluster::any(chosen_release()).await;
    let name = cluster.name("noted");
    let function = |answer| built(&name, &build_script(answer));
    cluster.fission.deploy(function("old")).await.unwrap();
    let id = cluster.id(Kind::Environment, &name);
    edit_by_hand(
        &cluster,
        &id,
        "/metadata/annotations/team",
        json!("billing"),
    )
    .await;
    cluster.fission.deploy(function("new")).await.unwrap();
    assert_eq!(cluster.answer(&name).await, "built-new");
}

#[tokio::test]
async fn new_code_arrives_with_a_minimum_scale_of_zero() {
    let cluster = TestCluster::any(chosen_release()).await;
    let name = cluster.name("idle");
    for (answer, least) in [("old", 1), ("new", 0)] {
        let function = steady(&name, answer).with_settings(|spec| spec.with_scale(least, 1));
        cluster.fission.deploy(function).await.unwrap();
        assert_eq!(cluster.answer(&name).await, answer);
    }
}

#[tokio::test]
async fn an_evicted_pod_does_not_hold_up_its_environment() {
    let cluster = TestCluster::in_memory(chosen_release()).await;
    let name = cluster.name("evicted");
    cluster.fission.deploy(echo(&name, "hi")).await.unwrap();
    let pods = Api::<Pod>::namespaced(
        cluster.client().kube().unwrap().clone(),
        cluster.namespace(),
    );
    let pool = pods
        .list(&ListParams::default().labels("managed=true"))
        .await;
    let pooled = pool.unwrap().items.remove(0);
    let copy = json!({"metadata": {"name": "evicted", "labels": pooled.metadata.labels}, "spec": pooled.spec});
    let copy = serde_json::from_value(copy).unwrap();
    pods.create(&PostParams::default(), &copy).await.unwrap();
    let failed = Patch::Merge(json!({"status": {"phase": "Failed", "reason": "Evicted"}}));
    let patch = PatchParams::default();
    pods.patch_status("evicted", &patch, &failed).await.unwrap();

    let changed =
        echo(&name, "new").with_environment_settings(|spec| spec.with_termination_grace_period(70));
    cluster.fission.deploy(changed).await.unwrap();
    assert_eq!(cluster.answer(&name).await, "new");
}
