//! What the first release leaves on a cluster must keep its meaning.

use fission_sdk::client::WriteOptions;
use fission_sdk::project::Owner;
use fission_sdk::types::{Kind, Manifest};
use fission_sdk::{Code, FunctionDeployment};
use serde_json::{Value, json};

use super::fixtures::writes;
use crate::support::{TestCluster, chosen_release};

/// The objects after deploying `stored` twice, as the first release wrote them. Never edit this file.
const FIRST_RELEASE: &str = include_str!("frozen_objects_v1.json");

fn stored(answer: &str) -> FunctionDeployment {
    let code = Code::bytes("main.py", format!("def main():\n    return '{answer}'\n"));
    let expiry = std::time::UNIX_EPOCH + std::time::Duration::from_secs(4_102_444_800);
    FunctionDeployment::new("stored", code)
        .with_variable("COLOUR", "red")
        .with_expiry(expiry)
}

#[tokio::test]
async fn objects_of_the_first_release_are_owned_unchanged_and_can_be_rolled_back() {
    let cluster = TestCluster::alone(chosen_release()).await;
    let objects: Vec<Manifest> =
        serde_json::from_str(&FIRST_RELEASE.replace("NAMESPACE", cluster.namespace())).unwrap();
    let api = cluster.client().resource_api();
    for object in &objects {
        let id = api
            .create(object, WriteOptions::default())
            .await
            .unwrap()
            .id();
        if id.kind == Kind::Package {
            let has_status = |package: Option<&Manifest>| {
                package.is_some_and(|package| package.text("/status/buildstatus").is_some())
            };
            fission_sdk::client::ResourceApiExt::wait_until(
                &*api,
                &id,
                std::time::Duration::from_secs(30),
                has_status,
            )
            .await
            .unwrap();
        }
    }
    let plan = cluster.fission.plan_function(stored("two")).await.unwrap();
    // CHANGELOG.md announces both: the pool is no longer shrunk, and the grace period is chosen.
    let fields = plan.changes().flat_map(|change| &change.fields);
    assert_eq!(
        Vec::from_iter(fields.map(|field| field.field.as_str())),
        ["spec.poolsize", "spec.terminationGracePeriod"],
        "{plan}"
    );
    assert_eq!(
        writes(plan.changes()),
        ["update Environment", "update Function"]
    );

    let function = cluster.fission.function("stored");
    let info = function.describe().await.unwrap();
    assert_eq!(
        (info.owner, json!(info.variables), info.expires_at.is_some()),
        (Owner::function("stored"), json!({"COLOUR": "red"}), true)
    );
    function.rollback().await.unwrap();
    assert!(
        function
            .source()
            .await
            .unwrap()
            .unwrap()
            .text
            .contains("'one'")
    );
}

#[tokio::test]
async fn todays_marks_are_those_of_the_first_release() {
    let cluster = TestCluster::alone(chosen_release()).await;
    cluster.fission.deploy(stored("one")).await.unwrap();
    let report = cluster.fission.deploy(stored("two")).await.unwrap().report;
    let frozen: Vec<Manifest> = serde_json::from_str(FIRST_RELEASE).unwrap();
    let marks = |object: &Manifest| {
        ["/metadata/labels", "/metadata/annotations"]
            .map(|marks| object.get(marks).cloned().unwrap_or(Value::Null))
    };
    for object in &frozen {
        let written = report.object(&cluster.id(object.kind(), object.name()));
        let mut written = written.unwrap().clone();
        // The history has gained keys and an annotation, which have frozen samples of their own.
        written.remove_annotation("fission-sdk/revision");
        if let Some(history) = written.annotation("fission-sdk/history") {
            let (first_format, _) = history.split_once(r#","settings":"#).unwrap();
            written.set_annotation("fission-sdk/history", format!("{first_format}}}]"));
        }
        assert_eq!(marks(&written), marks(object), "{}", object.id());
    }
}

#[tokio::test]
async fn later_marks_are_written_as_frozen() {
    let cluster = TestCluster::in_memory(chosen_release()).await;
    let function = FunctionDeployment::new("main", Code::bytes("main.sh", "echo hi"))
        .with_entry_point("")
        .with_origin("/shop/orders/src/main.sh".as_ref())
        .with_settings(|spec| spec.with_function_timeout(1))
        .with_secret("tls")
        .with_owner(Owner::project("shop"));
    super::command_line::set_secret(&cluster, "tls", &[]).await;
    let report = cluster.fission.deploy(function).await.unwrap().report;
    let [function, environment] = [Kind::Function, Kind::Environment]
        .map(|kind| report.object(&cluster.id(kind, "main")).unwrap());
    for (object, key, value) in [
        (function, "owner", "project/shop"),
        (function, "origin", "orders/src/main"),
        (function, "chosen-entry-point", "true"),
        (function, "inputs", r#"v1:{"Secret/tls":"154e0027fe"}"#),
        (environment, "environment-of", "main"),
    ] {
        assert_eq!(
            object.annotation(&format!("fission-sdk/{key}")),
            Some(value)
        );
    }
}
