//! Desired state that is built in code: metadata, owners, and several functions, routes and checks.

use fission_sdk::client::{Invocation, LogOptions};
use fission_sdk::deploy::{HealthCheck, Report};
use fission_sdk::k8s_openapi::api::core::v1::ConfigMap;
use fission_sdk::kube::Resource;
use fission_sdk::kube::api::ObjectMeta;
use fission_sdk::project::Owner;
use fission_sdk::types::Kind;
use fission_sdk::{Code, ErrorKind, FunctionDeployment};
use futures::TryStreamExt;
use serde_json::json;

use super::fixtures::{KINDS, echo, edit_by_hand, state};
use crate::support::{TestCluster, chosen_release};

/// The sandbox collects no garbage, so an owner need not exist there.
fn holder(cluster: &TestCluster, uid: &str) -> ConfigMap {
    let metadata = json!({"name": uid, "uid": uid, "namespace": cluster.namespace()});
    ConfigMap {
        metadata: serde_json::from_value::<ObjectMeta>(metadata).unwrap(),
        ..ConfigMap::default()
    }
}

#[tokio::test]
async fn the_callers_metadata_is_shown_written_and_withdrawn_and_that_of_others_stays() {
    let cluster = TestCluster::in_memory(chosen_release()).await;
    let [ours, theirs] =
        ["ours", "theirs"].map(|uid| holder(&cluster, uid).owner_ref(&()).unwrap());
    let marked = echo("shop", "hi")
        .with_label("team", "red")
        .with_annotation("note", "kept");
    let marked = marked.with_owner_reference(ours.clone());
    let plan = cluster
        .fission
        .plan_function(marked.clone())
        .await
        .unwrap()
        .to_string();
    for field in ["labels.team", "annotations.note", "ownerReferences"] {
        assert!(plan.contains(field), "{plan}");
    }
    let function = cluster
        .fission
        .deploy(marked.clone())
        .await
        .unwrap()
        .function;
    edit_by_hand(
        &cluster,
        function.id(),
        "/metadata/ownerReferences",
        json!([theirs, ours]),
    )
    .await;
    assert!(
        !cluster
            .fission
            .plan_function(marked)
            .await
            .unwrap()
            .has_changes()
    );

    function
        .update(Code::bytes("shop.sh", "echo two"), |it| it)
        .await
        .unwrap();
    let metadata = function.describe().await.unwrap().function.metadata;
    assert_eq!(metadata.owner_references.unwrap().len(), 2);
    assert_eq!(metadata.labels.unwrap()["team"], "red");

    let report = cluster
        .fission
        .deploy(echo("shop", "two"))
        .await
        .unwrap()
        .report;
    let read: Report = serde_json::from_value(json!(report)).unwrap();
    assert_eq!(
        (read.changes, read.diagnostics),
        (report.changes, report.diagnostics)
    );
    let metadata = function.describe().await.unwrap().function.metadata;
    assert_eq!(metadata.owner_references.unwrap(), [theirs]);
    assert!(metadata.labels.unwrap_or_default().is_empty());
}

#[tokio::test]
async fn a_kubernetes_object_controls_all_that_it_deploys() {
    let cluster = TestCluster::in_memory(chosen_release()).await;
    let name = cluster.name("shop");
    let owned = |uid, answer| {
        echo(&name, answer).with_owner(Owner::resource(&holder(&cluster, uid)).unwrap())
    };
    let fission = cluster
        .fission
        .with_options(cluster.options().with_kept_revisions(1));
    // The owner's namespace counts, and not the client's.
    for answer in ["one", "two", "three"] {
        fission
            .in_namespace("default")
            .deploy(owned("first", answer))
            .await
            .unwrap();
    }
    fission
        .function(&name)
        .replace_source("echo four")
        .await
        .unwrap();
    assert_eq!(cluster.objects(Kind::Package).await.len(), 2);
    for kind in KINDS {
        for object in cluster.objects(kind).await {
            let references = object.get("/metadata/ownerReferences").unwrap();
            assert_eq!(
                (&references[0]["uid"], &references[0]["controller"]),
                (&json!("first"), &json!(true))
            );
        }
    }
    let error = fission.deploy(owned("second", "five")).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::NotOwned);
    let copy = fission
        .function(&name)
        .clone_to("copy", None)
        .await
        .unwrap()
        .function;
    assert_eq!(
        copy.describe()
            .await
            .unwrap()
            .function
            .metadata
            .owner_references,
        None
    );
}

#[tokio::test]
async fn several_functions_are_deployed_and_pruned_as_one() {
    let cluster = TestCluster::any(chosen_release()).await;
    let ([cart, blog], owner) = (
        ["cart", "blog"].map(|it| cluster.name(it)),
        Owner::project(cluster.name("shop")),
    );
    let fission = cluster
        .fission
        .with_options(cluster.options().with_prune(true));
    let deploy = async |functions: Vec<FunctionDeployment>| {
        fission
            .deploy_project(fission.project(owner.clone(), functions).await?)
            .await
    };
    deploy(vec![echo(&cart, "one"), echo(&blog, "one")])
        .await
        .unwrap();
    let failing = echo(&blog, "two; test -e /absent").with_health_check(HealthCheck::default());
    let error = deploy(vec![echo(&cart, "two"), failing]).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::NotServing, "{error}");
    assert_eq!(
        [cluster.answer(&cart).await, cluster.answer(&blog).await],
        ["one"; 2]
    );

    deploy(vec![echo(&cart, "one")]).await.unwrap();
    // Packages stay for a rollback.
    let left = state(&cluster)
        .await
        .into_keys()
        .filter(|id| id.kind != Kind::Package);
    assert_eq!(Vec::from_iter(left.map(|id| id.name)), [&*cart; 3]);
    deploy(vec![]).await.unwrap();
    assert_eq!(state(&cluster).await.len(), 0);
}

#[tokio::test]
async fn two_routes_and_two_schedules_are_two_of_each() {
    let cluster = TestCluster::any(chosen_release()).await;
    let [name, admin] = ["shop", "admin"].map(|it| cluster.name(it));
    let function = echo(&name, "hi")
        .with_route(&admin)
        .with_method("post")
        .with_host("admin.example");
    let function = function
        .with_schedule("0 0 1 1 *")
        .with_schedule("0 0 2 1 *");
    let info = cluster
        .fission
        .deploy(function)
        .await
        .unwrap()
        .function
        .describe()
        .await
        .unwrap();
    assert_eq!((info.http_triggers.len(), info.time_triggers.len()), (2, 2));
    assert_eq!(cluster.answer(&name).await, "hi");
    for (host, status) in [("admin.example", 200), ("other.example", 404)] {
        let call = Invocation::route(format!("/{admin}"))
            .with_method("POST")
            .with_host(host);
        assert_eq!(
            cluster
                .client()
                .router()
                .invoke(call)
                .await
                .unwrap()
                .status(),
            status
        );
    }
}

#[tokio::test]
async fn a_health_check_sends_its_headers_and_wants_its_status() {
    let cluster = TestCluster::in_memory(chosen_release()).await;
    cluster.sandbox().register_runtime("gate", async |call| {
        call.log("called");
        let status = if call.request().headers().contains_key("x-key") {
            200
        } else {
            403
        };
        http::Response::builder().status(status).body("").unwrap()
    });
    let (check, keyed) = (
        HealthCheck::default(),
        HealthCheck::default().with_header("x-key", "1"),
    );
    let cases = [
        (check.clone(), false),
        (keyed.clone().with_status(204), false),
        (keyed, true),
        (check.with_status(403), true),
    ];
    for (index, (check, passes)) in cases.into_iter().enumerate() {
        let function = FunctionDeployment::new("gate", Code::bytes("gate", index.to_string()));
        let outcome = cluster
            .fission
            .deploy(function.with_image("gate").with_health_check(check))
            .await;
        assert_eq!(outcome.is_ok(), passes, "{index}: {outcome:?}");
    }
    let function = cluster.fission.function("gate");
    function.invoke().await.unwrap();
    let lines: Vec<_> = function
        .logs(LogOptions::default())
        .try_collect()
        .await
        .unwrap();
    assert!(lines.iter().any(|line| line.text == "called"), "{lines:?}");
}
