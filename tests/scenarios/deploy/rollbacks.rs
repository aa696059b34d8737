//! Rollbacks after other changes.

use fission_sdk::deploy::FunctionHandle;
use fission_sdk::project::Owner;
use fission_sdk::types::Kind;
use fission_sdk::{ErrorKind, Project};

use super::fixtures::{SpecProject, build_script, built, echo};
use crate::support::{TestCluster, chosen_release};

/// Rolls back until that is refused, and gives the answer after each step.
async fn earlier_answers(cluster: &TestCluster, function: &FunctionHandle) -> Vec<String> {
    let mut answers = Vec::new();
    loop {
        if let Err(error) = function.rollback().await {
            assert_eq!(error.kind(), ErrorKind::NotFound, "{error}");
            return answers;
        }
        answers.push(cluster.answer(&function.id().name).await);
        assert!(answers.len() <= 3, "{answers:?}");
    }
}

#[tokio::test]
async fn moves_between_environments_are_no_steps_and_push_out_none() {
    let cluster = TestCluster::any(chosen_release()).await;
    let (fission, name) = (&cluster.fission, cluster.name("moved"));
    for answer in ["one", "two"] {
        fission.deploy(echo(&name, answer)).await.unwrap();
    }
    for host in ["first", "second", "third"].map(|base| cluster.name(base)) {
        fission.deploy(echo(&host, "host")).await.unwrap();
        fission
            .deploy(echo(&name, "two").with_environment(&host))
            .await
            .unwrap();
    }
    assert_eq!(
        earlier_answers(&cluster, &fission.function(&name)).await,
        ["one"]
    );
}

#[tokio::test]
async fn code_that_was_rolled_back_makes_room_before_code_that_was_not() {
    let cluster = TestCluster::any(chosen_release()).await;
    let (fission, name) = (&cluster.fission, cluster.name("retried"));
    let function = fission.function(&name);
    for answer in ["one", "two", "three", "bad"] {
        fission.deploy(echo(&name, answer)).await.unwrap();
    }
    function.rollback().await.unwrap();
    fission.deploy(echo(&name, "four")).await.unwrap();
    assert_eq!(
        earlier_answers(&cluster, &function).await,
        ["three", "two", "one"]
    );
}

#[tokio::test]
async fn built_code_is_restored_and_cloned_where_there_is_no_builder() {
    let cluster = TestCluster::any(chosen_release()).await;
    let fission = &cluster.fission;
    let [host, name, copy] = ["host", "built", "copy"].map(|base| cluster.name(base));
    fission
        .deploy(built(&host, &build_script("host")))
        .await
        .unwrap();
    fission
        .deploy(built(&name, &build_script("one")).with_environment(&host))
        .await
        .unwrap();
    let moved = fission.deploy(echo(&name, "two")).await.unwrap().function;
    assert_eq!(earlier_answers(&cluster, &moved).await, ["built-one"]);

    let stayed = fission.deploy(echo(&host, "two")).await.unwrap().function;
    assert_eq!(earlier_answers(&cluster, &stayed).await, ["built-host"]);
    stayed.clone_to(&copy, None).await.unwrap();
    assert_eq!(cluster.answer(&copy).await, "built-host");
}

#[tokio::test]
async fn a_function_that_a_project_adopts_leaves_its_history_behind() {
    let cluster = TestCluster::any(chosen_release()).await;
    let (fission, name) = (&cluster.fission, cluster.name("adopted"));
    for answer in ["one", "two"] {
        fission.deploy(echo(&name, answer)).await.unwrap();
    }
    let adopting = cluster
        .options()
        .with_adopted(Kind::Function, &name)
        .with_adopted(Kind::HttpTrigger, &name);
    let project = SpecProject::new(&cluster);
    fission
        .with_options(adopting)
        .deploy_project(project.set_echo(&name, "three").load())
        .await
        .unwrap();
    assert_eq!(
        earlier_answers(&cluster, &fission.function(&name)).await,
        [""; 0]
    );

    let plan = fission
        .plan_destroy(Project::new(Owner::function(&name)))
        .await
        .unwrap();
    fission.apply(plan).await.unwrap();
    let packages = cluster.objects(Kind::Package).await;
    assert_eq!(
        Vec::from_iter(packages.iter().map(|package| package.name())),
        [&name]
    );
    assert_eq!(cluster.answer(&name).await, "three");
}
