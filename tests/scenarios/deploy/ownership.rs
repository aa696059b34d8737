use std::collections::BTreeSet;

use fission_sdk::project::{DesiredObject, Owner};
use fission_sdk::types::{Kind, Manifest};
use fission_sdk::{ErrorKind, Project};
use serde_json::json;

use super::fixtures::{SpecProject, echo, edit_by_hand, object, state, writes};
use crate::support::{TestCluster, chosen_release};

#[tokio::test]
async fn what_is_someone_elses_is_refused_until_adopted_by_name() {
    let cluster = TestCluster::any(chosen_release()).await;
    let (project, [name, bystander]) = (
        SpecProject::new(&cluster),
        ["taken", "bystander"].map(|base| cluster.name(base)),
    );
    cluster
        .fission
        .deploy_project(
            project
                .set_echo(&name, "theirs")
                .set_echo(&bystander, "bystander")
                .load(),
        )
        .await
        .unwrap();
    let before = state(&cluster).await;

    let adopting = |kinds: &[Kind]| {
        let options = cluster.options().with_prune(true);
        cluster.fission.with_options(
            kinds
                .iter()
                .fold(options, |options, kind| options.with_adopted(*kind, &name)),
        )
    };
    let error = adopting(&[Kind::Function])
        .deploy(echo(&name, "mine"))
        .await
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::NotOwned);
    assert!(
        error.message().contains("\"shop\"")
            && error
                .help()
                .unwrap()
                .ends_with(&format!("adopt HTTPTrigger/{name}")),
        "{error}"
    );
    assert_eq!(state(&cluster).await, before);

    let report = adopting(&[Kind::Function, Kind::HttpTrigger])
        .deploy(echo(&name, "mine"))
        .await
        .unwrap()
        .report;
    assert_eq!(
        writes(&report.changes),
        [
            "create Environment",
            "create Package",
            "update Function",
            "update HTTPTrigger"
        ]
    );
    assert_eq!(
        [
            cluster.answer(&name).await,
            cluster.answer(&bystander).await
        ],
        ["mine", "bystander"]
    );
    assert_eq!(
        cluster
            .fission
            .deploy_project(project.load())
            .await
            .unwrap_err()
            .kind(),
        ErrorKind::NotOwned
    );
}

#[tokio::test]
async fn a_named_environment_is_never_touched_and_one_in_use_outlives_its_owner() {
    let cluster = TestCluster::any(chosen_release()).await;
    let (fission, [host, guest]) = (
        &cluster.fission,
        ["shell", "guest"].map(|base| cluster.name(base)),
    );
    assert_eq!(
        fission
            .deploy(echo(&guest, "guest").with_environment(&host))
            .await
            .unwrap_err()
            .kind(),
        ErrorKind::NotFound
    );
    let project = SpecProject::new(&cluster);
    fission.deploy_project(project.load()).await.unwrap();
    let report = fission
        .deploy(echo(&guest, "guest").with_environment(&host))
        .await
        .unwrap()
        .report;
    assert!(
        report
            .changes
            .iter()
            .all(|change| change.object.kind != Kind::Environment)
    );

    let destroy = async |project| {
        let plan = fission.plan_destroy(project).await.unwrap();
        fission.apply(plan).await.unwrap()
    };
    assert_eq!(
        destroy(project.load()).await.diagnostics[0].code,
        "kept-in-use"
    );
    assert_eq!(cluster.answer(&guest).await, "guest");
    destroy(Project::new(Owner::function(&guest))).await;
    assert_eq!(
        Vec::from_iter(state(&cluster).await.into_keys()),
        [cluster.id(Kind::Environment, &host)]
    );
}

#[tokio::test]
async fn another_owners_function_is_checked_and_restamped_with_the_package_it_uses() {
    let cluster = TestCluster::any(chosen_release()).await;
    let (project, [name, guest]) = (
        SpecProject::new(&cluster),
        ["shared", "guest"].map(|base| cluster.name(base)),
    );
    let report = cluster
        .fission
        .deploy_project(project.set_echo(&name, "one").load())
        .await
        .unwrap();
    let spec = report
        .object(&cluster.id(Kind::Function, &name))
        .unwrap()
        .get("/spec")
        .unwrap()
        .clone();
    let function =
        DesiredObject::new(Manifest::from_json(object("Function", &guest, spec)).unwrap());
    cluster
        .fission
        .deploy_project(Project::new(Owner::Unmarked).with_object(function))
        .await
        .unwrap();
    let call = async || {
        cluster
            .fission
            .function(&guest)
            .invoke()
            .await
            .unwrap()
            .text()
            .into_owned()
    };
    edit_by_hand(
        &cluster,
        &cluster.id(Kind::Function, &guest),
        "/spec/concurrency",
        json!(7),
    )
    .await;

    let report = cluster
        .fission
        .deploy_project(project.set_echo(&name, "two").load())
        .await
        .unwrap();
    assert_eq!(
        writes(&report.changes),
        ["update Package", "update Function", "update Function"]
    );
    assert_eq!(call().await, "two\n");
    let restamped = report.object(&cluster.id(Kind::Function, &guest)).unwrap();
    assert_eq!(
        (Owner::of(restamped), restamped.get("/spec/concurrency")),
        (Owner::Unmarked, Some(&json!(7)))
    );

    edit_by_hand(
        &cluster,
        &cluster.id(Kind::Function, &guest),
        "/spec/package/functionName",
        json!("note.txt"),
    )
    .await;
    let error = cluster
        .fission
        .deploy_project(project.set_large_echo(&name, "three").load())
        .await
        .unwrap_err();
    let blamed: Vec<_> = error
        .diagnostics()
        .iter()
        .filter(|found| found.is_error())
        .map(|found| found.object.clone().unwrap().name)
        .collect();
    assert_eq!(blamed, [guest], "{error}");
}

#[tokio::test]
async fn a_new_runtime_is_checked_against_the_functions_of_others() {
    let cluster = TestCluster::any(chosen_release()).await;
    let (fission, [shell, guest]) = (
        &cluster.fission,
        ["shell", "guest"].map(|base| cluster.name(base)),
    );
    let project = SpecProject::new(&cluster);
    fission.deploy_project(project.load()).await.unwrap();
    fission
        .deploy(echo(&guest, "guest").with_environment(&shell))
        .await
        .unwrap();

    let base = project.path().join("specs/base.yaml");
    let python = std::fs::read_to_string(&base)
        .unwrap()
        .replace("binary-", "python-");
    std::fs::write(base, python).unwrap();
    let error = fission.deploy_project(project.load()).await.unwrap_err();
    let errors = error.diagnostics().iter().filter(|found| found.is_error());
    let blamed = BTreeSet::from_iter(errors.filter_map(|found| found.object.clone()));
    assert_eq!(
        blamed,
        [cluster.id(Kind::Function, &guest)].into(),
        "{error}"
    );
    assert_eq!(cluster.answer(&guest).await, "guest");
}
