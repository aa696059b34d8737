//! The `controller` example, on an API server that takes its CRD.

use std::time::Duration;

use fission_sdk::client::Invocation;
use fission_sdk::kube::Api;
use fission_sdk::kube::api::{ApiResource, DynamicObject, GroupVersionKind, Patch, PatchParams};
use fission_sdk::sandbox::Sandbox;
use fission_sdk::types::Kind;
use serde_json::json;

use super::fixtures::{KINDS, edit_by_hand, state};
use crate::built_examples::example;
use crate::support::{TestCluster, chosen_release};

async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    for _ in 0..1200 {
        if holds().await {
            return;
        }
        tokio::time::sleep(Duration::from_millis(250)).await;
    }
    panic!("it never happened that {what}");
}

#[tokio::test]
#[ignore = "needs FISSION_TEST_KUBE_BIN or FISSION_TEST_KUBECONFIG"]
async fn a_custom_resource_becomes_a_function_and_is_put_right() {
    let cluster = match std::env::var_os("FISSION_TEST_KUBECONFIG") {
        Some(_) => TestCluster::any(chosen_release()).await,
        None => {
            let folder = std::env::var_os("FISSION_TEST_KUBE_BIN").unwrap();
            TestCluster::custom(Sandbox::builder().with_kube_bin(folder)).await
        }
    };
    let mut command = tokio::process::Command::from(example("controller"));
    command.arg("--kubeconfig").arg(&cluster.kubeconfig);
    command.env("FISSION_DEFAULT_NAMESPACE", cluster.namespace());
    let _running = command.kill_on_drop(true).spawn().unwrap();

    let name = cluster.name("script");
    let kind = ApiResource::from_gvk(&GroupVersionKind::gvk("example.com", "v1", "Script"));
    let kube = cluster.client().kube().unwrap();
    let scripts = Api::<DynamicObject>::namespaced_with(kube, cluster.namespace(), &kind);
    let answers = async |expected: &str| {
        let reply = cluster
            .client()
            .router()
            .invoke(Invocation::route(format!("/{name}")))
            .await;
        reply.is_ok_and(|reply| reply.text().trim() == expected)
    };
    for answer in ["one", "two"] {
        let spec = json!({"shell": format!("echo {answer}"), "route": name});
        let script = Patch::Apply(
            json!({"apiVersion": "example.com/v1", "kind": "Script", "metadata": {"name": name}, "spec": spec}),
        );
        let apply = async || {
            scripts
                .patch(&name, &PatchParams::apply("test"), &script)
                .await
                .is_ok()
        };
        eventually("the CRD was there", apply).await;
        eventually("the script answered", async || answers(answer).await).await;
    }
    let trigger = cluster.id(Kind::HttpTrigger, &name);
    edit_by_hand(
        &cluster,
        &trigger,
        "/spec/relativeurl",
        json!(format!("/{name}-moved")),
    )
    .await;
    let is_back = async || {
        let trigger = cluster.fission.object(&trigger).await.unwrap().unwrap();
        trigger.text("/spec/relativeurl") == Some(&format!("/{name}")) && answers("two").await
    };
    eventually("the route was put right", is_back).await;

    let uid = scripts.get(&name).await.unwrap().metadata.uid;
    for kind in KINDS {
        for object in cluster.fission.objects(kind).await.unwrap() {
            let owner = object.text("/metadata/ownerReferences/0/uid");
            assert!(
                !object.name().starts_with(&name) || owner == uid.as_deref(),
                "{object:?}"
            );
        }
    }
    scripts.delete(&name, &Default::default()).await.unwrap();
    // A bare API server has no garbage collector.
    if cluster.is_real() {
        eventually("all was collected", async || {
            state(&cluster).await.is_empty()
        })
        .await;
    }
}
