//! Changes to a function that is already on the cluster.

use std::time::{Duration, SystemTime};

use fission_sdk::deploy::Readiness;
use fission_sdk::project::Owner;
use fission_sdk::types::{FissionKind, HttpMethod, Kind};
use fission_sdk::{Code, ErrorKind, FunctionDeployment};

use super::fixtures::{SpecProject, build_script, built, echo, echo_code, noise, state};
use crate::support::{TestCluster, chosen_release};

#[tokio::test]
async fn another_tools_function_is_shown_edited_rolled_back_and_deleted() {
    let cluster = TestCluster::any(chosen_release()).await;
    let (project, name) = (SpecProject::new(&cluster), cluster.name("theirs"));
    cluster
        .fission
        .deploy_project(project.set_large_echo(&name, "one").load())
        .await
        .unwrap();
    let function = cluster.fission.function(&name);
    assert_eq!(function.source().await.unwrap().unwrap().text, "echo one\n");

    let seen = function.describe().await.unwrap().version;
    function
        .clone()
        .if_version(&seen)
        .replace_source("echo two\n")
        .await
        .unwrap();
    assert_eq!(
        function
            .clone()
            .if_version(&seen)
            .replace_source("echo lost\n")
            .await
            .unwrap_err()
            .kind(),
        ErrorKind::Conflict
    );
    assert_eq!(
        function
            .replace_source("if then fi (\n")
            .await
            .unwrap_err()
            .kind(),
        ErrorKind::Validation
    );
    assert_eq!(cluster.answer(&name).await, "two");
    assert_eq!(
        function.code().await.unwrap().1.read("data.bin").unwrap(),
        noise(300_000)
    );
    let info = function.describe().await.unwrap();
    assert!(
        matches!(info.owner, Owner::Specs { .. })
            && info.http_triggers.len() == 1
            && info.history[0].package == name
    );

    function.rollback().await.unwrap();
    assert_eq!(cluster.answer(&name).await, "one");
    function.delete().await.unwrap();
    assert_eq!(
        Vec::from_iter(state(&cluster).await.into_keys().map(|id| id.kind)),
        [Kind::Environment, Kind::Package],
        "those are the project's"
    );
    assert_eq!(
        function.describe().await.unwrap_err().kind(),
        ErrorKind::NotFound
    );
}

#[tokio::test]
async fn the_version_after_an_edit_does_not_cover_a_later_one() {
    let cluster = TestCluster::any(chosen_release()).await;
    let deployed = cluster
        .fission
        .deploy(echo(&cluster.name("shared"), "one"))
        .await
        .unwrap();
    let function = deployed.function;
    let edit_after = async |report, text| {
        let version = function.describe_after(report).await.unwrap().version;
        function
            .clone()
            .if_version(version)
            .replace_source(text)
            .await
    };
    let mine = edit_after(&deployed.report, "echo mine\n").await.unwrap();
    function.replace_source("echo theirs\n").await.unwrap();
    let refused = edit_after(&mine, "echo lost\n").await.unwrap_err();
    assert_eq!(refused.kind(), ErrorKind::Conflict);
}

#[tokio::test]
async fn functions_are_listed_with_their_own_triggers_and_readiness() {
    let cluster = TestCluster::any(chosen_release()).await;
    let [hollow, whole] = ["hollow", "whole"].map(|base| cluster.name(base));
    let fission = &cluster.fission;
    fission
        .deploy(echo(&whole, "one").with_schedule("@daily"))
        .await
        .unwrap();
    let deployed = fission.deploy(echo(&hollow, "two")).await.unwrap();
    let package = deployed.function.describe().await.unwrap().package.unwrap();
    let resources = fission.client().resource_api();
    resources
        .delete(&package.id(), Default::default())
        .await
        .unwrap();

    let mut listed = fission.describe_functions().await.unwrap();
    listed.retain(|info| [&hollow, &whole].contains(&&info.function.id().name));
    let seen: Vec<_> = listed
        .iter()
        .map(|info| {
            (
                info.readiness(),
                info.http_triggers[0].spec.path(),
                info.time_triggers.len(),
            )
        })
        .collect();
    assert_eq!(
        seen,
        [
            (Readiness::Broken, &*format!("/{hollow}"), 0),
            (Readiness::Ready, &*format!("/{whole}"), 1)
        ]
    );
    let alone = fission.function(&whole).describe().await.unwrap();
    assert_eq!(listed[1].version, alone.version);
}

#[tokio::test]
async fn editing_the_source_of_a_built_function_rebuilds_it() {
    let cluster = TestCluster::any(chosen_release()).await;
    let name = cluster.name("rebuilt");
    let function = cluster
        .fission
        .deploy(built(&name, &build_script("one")))
        .await
        .unwrap()
        .function;
    function
        .replace_file("build.sh", build_script("two"))
        .await
        .unwrap();
    assert_eq!(cluster.answer(&name).await, "built-two");
}

#[tokio::test]
async fn a_clone_has_its_own_archive_and_outlives_its_origin() {
    let cluster = TestCluster::any(chosen_release()).await;
    let [name, copy] = ["origin", "copy"].map(|base| cluster.name(base));
    let code = Code::files([
        ("main.sh", b"echo shared\n".to_vec()),
        ("data.bin", noise(300_000)),
    ]);
    let origin = FunctionDeployment::new(&name, code)
        .with_route(&name)
        .with_method("POST")
        .with_schedule("@daily");
    let origin = cluster
        .fission
        .deploy(origin.with_settings(|spec| spec.with_function_timeout(7)))
        .await
        .unwrap()
        .function;

    let clone = origin.clone_to(&copy, None).await.unwrap();
    assert!(clone.report.uploaded_bytes > 300_000);
    assert_eq!(
        origin.clone_to(&copy, None).await.unwrap_err().kind(),
        ErrorKind::AlreadyExists
    );
    let info = clone.function.describe().await.unwrap();
    assert_eq!(
        (info.cloned_from, info.function.spec.function_timeout),
        (Some(name), Some(7))
    );
    assert_eq!(
        (
            info.http_triggers[0].spec.path(),
            info.http_triggers[0].spec.all_methods()
        ),
        (&*format!("/{copy}"), vec![HttpMethod::Post])
    );

    origin
        .replace_code(echo_code("edited"), Some(""))
        .await
        .unwrap();
    assert_eq!(origin.invoke().await.unwrap().text(), "edited\n");
    origin.delete().await.unwrap();
    assert_eq!(clone.invoke().await.unwrap().text(), "shared\n");
    clone.function.delete().await.unwrap();
    assert_eq!(state(&cluster).await.len(), 0);
}

#[tokio::test]
async fn only_expired_functions_are_removed() {
    let cluster = TestCluster::alone(chosen_release()).await;
    let [expired, later, spared] = ["expired", "later", "spared"].map(|base| cluster.name(base));
    let now = SystemTime::now();
    for (name, time) in [
        (&expired, now),
        (&later, now + Duration::from_secs(3600)),
        (&spared, now),
    ] {
        cluster
            .fission
            .create(echo(name, "hi").with_expiry(time))
            .await
            .unwrap();
    }
    cluster
        .fission
        .function(&spared)
        .set_expiry(None)
        .await
        .unwrap();
    assert_eq!(
        cluster.fission.remove_expired().await.unwrap(),
        [cluster.id(Kind::Function, &expired)]
    );
    assert_eq!(state(&cluster).await.len(), 8);
}
