use std::time::Duration;

use fission_sdk::client::{DeleteOptions, ResourceApiExt};
use fission_sdk::sandbox::Service;
use fission_sdk::types::{Kind, PackageArchive, Release};
use fission_sdk::{Code, ErrorKind};
use serde_json::json;

use super::fixtures::{SpecProject, edit_by_hand, object, state, writes};
use crate::support::{TestCluster, chosen_release, releases};

#[tokio::test]
async fn hand_edits_and_deletions_are_drift_and_are_repaired() {
    let cluster = TestCluster::any(chosen_release()).await;
    let (project, name) = (SpecProject::new(&cluster), cluster.name("drift"));
    cluster
        .fission
        .deploy_project(project.set_echo(&name, "mine").load())
        .await
        .unwrap();
    let applied = state(&cluster).await;

    let function = cluster.id(Kind::Function, &name);
    edit_by_hand(
        &cluster,
        &function,
        "/spec/package/packageref/resourceversion",
        json!("restamped"),
    )
    .await;
    edit_by_hand(
        &cluster,
        &function,
        "/metadata/annotations/team",
        json!("billing"),
    )
    .await;
    assert!(
        !cluster
            .fission
            .plan(project.load())
            .await
            .unwrap()
            .has_changes()
    );

    // The stored digest stays as it was, and must not vouch for another archive.
    let theirs = Code::files([("main.sh", "echo theirs\n")])
        .scan()
        .unwrap()
        .pack()
        .unwrap()
        .to_bytes()
        .unwrap();
    edit_by_hand(
        &cluster,
        &cluster.id(Kind::Package, &name),
        "/spec/deployment",
        json!(PackageArchive::from_literal(theirs)),
    )
    .await;
    edit_by_hand(&cluster, &function, "/spec/concurrency", json!(5)).await;
    let trigger = cluster.id(Kind::HttpTrigger, &name);
    cluster
        .client()
        .resource_api()
        .delete_and_wait(&trigger, DeleteOptions::default(), Duration::from_secs(30))
        .await
        .unwrap();

    let plan = cluster.fission.plan(project.load()).await.unwrap();
    assert_eq!(
        writes(plan.changes()),
        ["update Package", "update Function", "create HTTPTrigger"]
    );
    assert!(
        ["spec.concurrency: 5 -> (none)", "~ main.sh", "+ note.txt"]
            .iter()
            .all(|line| plan.to_string().contains(line)),
        "{plan}"
    );
    assert_eq!(
        json!(plan)["changes"][2]["fields"],
        json!([{"field": "spec.concurrency", "before": 5, "after": null}])
    );
    let report = cluster.fission.apply(plan).await.unwrap();
    assert_eq!(
        report.object(&function).unwrap().annotation("team"),
        Some("billing")
    );
    assert_eq!(
        (state(&cluster).await, cluster.answer(&name).await),
        (applied, "mine".into())
    );
}

#[tokio::test]
async fn a_stale_plan_overwrites_nothing() {
    let cluster = TestCluster::any(chosen_release()).await;
    let (project, name) = (SpecProject::new(&cluster), cluster.name("stale"));
    cluster
        .fission
        .deploy_project(project.set_echo(&name, "one").load())
        .await
        .unwrap();
    let plan = cluster
        .fission
        .plan(project.set_echo(&name, "two").load())
        .await
        .unwrap();
    edit_by_hand(
        &cluster,
        &cluster.id(Kind::Function, &name),
        "/spec/concurrency",
        json!(5),
    )
    .await;
    let before = state(&cluster).await;
    assert_eq!(
        cluster.fission.apply(plan).await.unwrap_err().kind(),
        ErrorKind::Conflict
    );
    assert_eq!(state(&cluster).await, before);
}

#[tokio::test]
async fn labels_that_were_applied_go_and_those_of_others_stay() {
    let cluster = TestCluster::any(chosen_release()).await;
    let (project, name) = (SpecProject::new(&cluster), cluster.name("timer"));
    project.set_echo(&name, "tick");
    let mut timer = object(
        "TimeTrigger",
        &name,
        json!({"cron": "@daily", "functionref": {"type": "name", "name": name}}),
    );
    let id = cluster.id(Kind::TimeTrigger, &name);
    timer["metadata"]["labels"] = json!({"old": "1"});
    project.write_specs("timer", std::slice::from_ref(&timer));
    cluster
        .fission
        .deploy_project(project.load())
        .await
        .unwrap();
    edit_by_hand(&cluster, &id, "/metadata/labels/theirs", json!("1")).await;

    timer["metadata"]["labels"] = json!({"new": "1"});
    project.write_specs("timer", &[timer]);
    let report = cluster
        .fission
        .deploy_project(project.load())
        .await
        .unwrap();
    assert_eq!(
        report.object(&id).unwrap().get("/metadata/labels"),
        Some(&json!({"new": "1", "theirs": "1"}))
    );
}

#[tokio::test]
async fn every_kind_of_trigger_applies_and_a_canarys_weights_are_not_drift() {
    for release in releases() {
        let cluster = TestCluster::any(release).await;
        let (project, [old, new, name]) = (
            SpecProject::new(&cluster),
            ["old", "new", "split"].map(|base| cluster.name(base)),
        );
        project.set_echo(&old, "old").set_echo(&new, "new");
        let weighted = json!({"type": "function-weights", "functionweights": {&old: 100, &new: 0}});
        let named = json!({"type": "name", "name": old});
        let canary = json!({"trigger": name, "oldfunction": old, "newfunction": new, "weightincrement": 20, "duration": "1h", "failurethreshold": 10});
        project.write_specs("triggers", &[
            object("HTTPTrigger", &name, json!({"prefix": format!("/{name}"), "methods": ["GET"], "functionref": weighted})),
            object("CanaryConfig", &name, canary),
            object("TimeTrigger", &name, json!({"cron": "@yearly", "functionref": named})),
            object("KubernetesWatchTrigger", &name, json!({"type": "job", "functionref": named})),
            object("MessageQueueTrigger", &name, json!({"topic": "orders", "messageQueueType": "kafka", "mqtkind": "keda", "functionref": named})),
        ]);
        assert_eq!(
            writes(
                &cluster
                    .fission
                    .deploy_project(project.load())
                    .await
                    .unwrap()
                    .changes
            )
            .len(),
            12
        );
        edit_by_hand(
            &cluster,
            &cluster.id(Kind::HttpTrigger, &name),
            "/spec/functionref/functionweights",
            json!({&old: 60, &new: 40}),
        )
        .await;
        let plan = cluster.fission.plan(project.load()).await.unwrap();
        assert!(!plan.has_changes(), "{release}: {plan}");
        assert_eq!(
            cluster
                .fission
                .function(&new)
                .delete()
                .await
                .unwrap_err()
                .kind(),
            ErrorKind::Conflict
        );

        let destroyed = cluster
            .fission
            .apply(cluster.fission.plan_destroy(project.load()).await.unwrap())
            .await
            .unwrap();
        assert_eq!(
            (
                writes(&destroyed.changes).len(),
                state(&cluster).await.len()
            ),
            (12, 0)
        );
    }
}

#[tokio::test]
async fn pruning_hands_a_route_to_its_successor() {
    let cluster = TestCluster::any(chosen_release()).await;
    let (project, [old, new]) = (
        SpecProject::new(&cluster),
        ["old", "new"].map(|base| cluster.name(base)),
    );
    cluster
        .fission
        .deploy_project(project.set_echo(&old, "old").set_echo(&new, "new").load())
        .await
        .unwrap();
    project.remove(&old);
    assert!(
        !cluster
            .fission
            .deploy_project(project.load())
            .await
            .unwrap()
            .changed(),
        "nothing goes unasked"
    );

    let route = json!({"relativeurl": format!("/{old}"), "methods": ["GET"], "functionref": {"type": "name", "name": new}});
    project.write_specs(
        "successor",
        &[object("HTTPTrigger", &cluster.name("successor"), route)],
    );
    let report = cluster
        .fission
        .with_options(cluster.options().with_prune(true))
        .deploy_project(project.load())
        .await
        .unwrap();
    assert_eq!(
        writes(&report.changes),
        [
            "delete Package",
            "delete Function",
            "create HTTPTrigger",
            "delete HTTPTrigger"
        ]
    );
    assert_eq!(cluster.answer(&old).await, "new");
}

#[tokio::test]
async fn reads_follow_kinds_and_not_objects() {
    let cluster = TestCluster::alone(chosen_release()).await;
    let project = SpecProject::new(&cluster);
    let mut reads = Vec::new();
    for count in [6, 18] {
        for index in 0..count {
            project.set_echo(&cluster.name(&format!("f{index}")), "hi");
        }
        cluster
            .fission
            .deploy_project(project.load())
            .await
            .unwrap();
        cluster.sandbox().clear_requests();
        assert!(
            !cluster
                .fission
                .deploy_project(project.load())
                .await
                .unwrap()
                .changed()
        );
        let mut requests = cluster.sandbox().requests();
        requests.retain(|request| {
            request.service() == Service::Kubernetes
                && request.path().starts_with("/apis/fission.io/v1/")
        });
        assert!(
            requests
                .iter()
                .all(|request| request.path().contains(cluster.namespace())),
            "no list is cluster-wide: {requests:?}"
        );
        reads.push(requests.len());
    }
    // Where there are versions and aliases, a plan must know of them.
    let kinds = if cluster.release < Release::Main {
        4
    } else {
        6
    };
    assert_eq!(reads, [kinds; 2]);
}

#[tokio::test]
async fn a_destroy_says_when_the_specs_may_not_lead_it_to_everything() {
    let cluster = TestCluster::any(chosen_release()).await;
    let project = SpecProject::new(&cluster);
    let warnings = async || {
        let plan = cluster.fission.plan_destroy(project.load()).await?;
        Ok::<_, fission_sdk::Error>(Vec::from_iter(
            plan.diagnostics()
                .iter()
                .map(|found| found.code.to_string()),
        ))
    };
    let archive =
        json!({"kind": "ArchiveUploadSpec", "name": "unbuilt", "include": ["unbuilt.zip"]});
    project.write_specs("archive", &[archive]);
    assert_eq!(warnings().await.unwrap(), [""; 0]);

    project.write_text("broken", "kind: [Function");
    assert_eq!(warnings().await.unwrap(), ["not-verified"]);

    ["archive", "broken"]
        .into_iter()
        .for_each(|file| project.remove(file));
    project.write_specs(
        "base",
        &[json!({"kind": "DeploymentConfig", "name": "shop"})],
    );
    assert_eq!(
        warnings().await.unwrap_err().kind(),
        ErrorKind::InvalidInput
    );
}
