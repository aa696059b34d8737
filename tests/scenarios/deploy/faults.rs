//! Applies that fail, are killed or race at each of their writes.

use std::collections::BTreeMap;
use std::time::Duration;

use fission_sdk::deploy::Cancellation;
use fission_sdk::sandbox::{Fault, Service};
use fission_sdk::types::{Kind, Manifest, ObjectId, Release};
use fission_sdk::{ErrorKind, Fission};
use serde_json::Value;

use super::fixtures::{SpecProject, build_script, echo, state};
use crate::support::{TestCluster, chosen_release};

/// Limits `fault` to writes of Fission's objects and archives. A deploy survives the failure of any other.
fn objects(fault: Fault) -> Fault {
    fault
        .on_writes()
        .except_path("/leases")
        .except_path("/api/v1/")
}

/// Two versions of a project. Going from one to the other uploads, builds, updates, creates and prunes.
struct Versions {
    projects: [SpecProject; 2],
    answers: [[(String, String); 3]; 2],
    fission: Fission,
}

impl Versions {
    async fn deploy_first(cluster: &TestCluster) -> Self {
        let [large, built] = ["large", "built"].map(|base| cluster.name(base));
        let [(old, old_answers), (new, new_answers)] = ["old", "new"].map(|version| {
            let (project, only) = (SpecProject::new(cluster), cluster.name(version));
            project
                .set_large_echo(&large, version)
                .set_built(&built, &build_script(version), "./build.sh")
                .set_echo(&only, version);
            (
                project,
                [
                    (large.clone(), version.to_owned()),
                    (built.clone(), format!("built-{version}")),
                    (only, version.to_owned()),
                ],
            )
        });
        let fission = cluster
            .fission
            .with_options(cluster.options().with_prune(true));
        let versions = Self {
            projects: [old, new],
            answers: [old_answers, new_answers],
            fission,
        };
        versions.converge_on(cluster, 0).await;
        versions
    }

    async fn converge_on(&self, cluster: &TestCluster, version: usize) {
        self.fission
            .deploy_project(self.projects[version].load())
            .await
            .unwrap();
        self.assert_serving(cluster, version).await;
    }

    async fn assert_serving(&self, cluster: &TestCluster, version: usize) {
        let plan = self
            .fission
            .plan(self.projects[version].load())
            .await
            .unwrap();
        assert!(!plan.has_changes(), "{plan}");
        assert_eq!(
            state(cluster).await.len(),
            10,
            "an environment and three functions, and no orphan"
        );
        for (name, answer) in &self.answers[version] {
            assert_eq!(&cluster.answer(name).await, answer, "{name}");
        }
    }
}

/// A release that builds a restored source again stores the same result under another URL.
fn without_build_results(mut state: BTreeMap<ObjectId, Value>) -> BTreeMap<ObjectId, Value> {
    for spec in state
        .values_mut()
        .filter(|spec| spec["buildcmd"].is_string())
    {
        spec["deployment"].take();
    }
    state
}

#[tokio::test]
async fn a_failure_at_each_write_restores_the_earlier_state() {
    let cluster = TestCluster::alone(chosen_release()).await;
    let versions = Versions::deploy_first(&cluster).await;
    let mut restored = 0;
    for write in 0.. {
        let before = without_build_results(state(&cluster).await);
        let fault = cluster
            .sandbox()
            .inject(objects(Fault::status(403)).after(write));
        let outcome = versions
            .fission
            .deploy_project(versions.projects[1].load())
            .await;
        fault.release();
        match outcome {
            Ok(_) if fault.hits() == 0 => break,
            // Only clearing away a scratch package may fail without failing the deploy.
            Ok(report) => {
                assert!(
                    report
                        .diagnostics
                        .iter()
                        .any(|found| found.code == "leftover-remains"),
                    "write {write}: {report:?}"
                );
                versions.converge_on(&cluster, 0).await;
            }
            Err(error) => {
                assert!(error.unrestored().is_empty(), "write {write}: {error}");
                assert_eq!(
                    without_build_results(state(&cluster).await),
                    before,
                    "write {write}: {error}"
                );
                versions.assert_serving(&cluster, 0).await;
                restored += 1;
            }
        }
    }
    assert!(restored >= 12, "{restored}");
    versions.assert_serving(&cluster, 1).await;
}

/// `main` builds a package again once its new source is in place, and an undo cannot stop that build.
#[tokio::test]
async fn a_build_that_is_under_way_does_not_overwrite_an_undo() {
    let cluster = TestCluster::in_memory(Release::Main).await;
    let (project, name) = (SpecProject::new(&cluster), cluster.name("built"));
    let version = |answer| {
        let slow = format!("{}sleep 1\n", build_script(answer));
        project.set_built(&name, &slow, "./build.sh").load()
    };
    let old = cluster.fission.deploy_project(version("old")).await;
    old.unwrap();

    let cancellation = Cancellation::default();
    let options = cluster.options().with_cancellation(cancellation.clone());
    let fission = cluster.fission.with_options(options);
    let is_rebuilding = |package: &Manifest| {
        package.name() == name && package.text("/status/buildstatus") == Some("running")
    };
    let cancel = async {
        while !(cluster.objects(Kind::Package).await.iter()).any(is_rebuilding) {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        cancellation.cancel();
        std::future::pending().await
    };
    let error = tokio::select! {
        outcome = fission.deploy_project(version("new")) => outcome.unwrap_err(),
        never = cancel => never,
    };
    assert_eq!(error.kind(), ErrorKind::Cancelled);
    assert!(error.unrestored().is_empty(), "{error}");
    assert_eq!(cluster.answer(&name).await, "built-old");
}

#[tokio::test]
async fn an_apply_killed_at_each_write_converges_on_the_next_run() {
    let cluster = TestCluster::alone(chosen_release()).await;
    let versions = Versions::deploy_first(&cluster).await;
    // One write at a time, so that none is still on its way when the next run reads.
    let serial = cluster
        .fission
        .with_options(cluster.options().with_prune(true).with_concurrency(1));
    for write in 0.. {
        let version = (write + 1) % 2;
        let fault = cluster
            .sandbox()
            .inject(Fault::hold_reply().on_writes().after(write));
        let was_killed = tokio::select! {
            () = fault.reached() => true,
            outcome = serial.deploy_project(versions.projects[version].load()) => outcome.map(|_| false).unwrap(),
        };
        fault.release();
        versions.converge_on(&cluster, version).await;
        if !was_killed {
            return assert!(write >= 13, "{write}");
        }
    }
}

#[tokio::test]
async fn of_two_racing_deploys_of_a_function_the_winner_serves() {
    let cluster = TestCluster::any(chosen_release()).await;
    let name = cluster.name("raced");
    cluster.fission.deploy(echo(&name, "start")).await.unwrap();
    for answers in [["a", "b"], ["same", "same"]] {
        let [left, right] =
            answers.map(|answer| cluster.fission.plan_function(echo(&name, answer)));
        let (left, right) = (left.await.unwrap(), right.await.unwrap());
        let outcomes: [_; 2] =
            tokio::join!(cluster.fission.apply(left), cluster.fission.apply(right)).into();
        let winners: Vec<_> = answers
            .iter()
            .zip(&outcomes)
            .filter(|(_, outcome)| outcome.is_ok())
            .collect();
        assert_eq!(winners.len(), 1, "{outcomes:?}");
        assert_eq!(&cluster.answer(&name).await, winners[0].0);
        assert!(
            !cluster
                .fission
                .plan_function(echo(&name, winners[0].0))
                .await
                .unwrap()
                .has_changes()
        );
    }
}

#[tokio::test]
async fn undo_uploads_again_what_the_pruner_took() {
    let cluster = TestCluster::alone(chosen_release()).await;
    let (project, name) = (SpecProject::new(&cluster), cluster.name("pruned"));
    cluster
        .fission
        .deploy_project(project.set_large_echo(&name, "old").load())
        .await
        .unwrap();
    let function_write = || Fault::hold().on_writes().on_path("/functions/");
    let gate = cluster.sandbox().inject(function_write());
    let prune = async {
        gate.reached().await;
        assert!(
            cluster
                .sandbox()
                .prune_archives(Duration::ZERO)
                .await
                .unwrap()
                > 0
        );
        cluster
            .sandbox()
            .inject(Fault::status(403).on_path("/httptriggers"));
        gate.release();
    };
    let (outcome, ()) = tokio::join!(
        cluster
            .fission
            .deploy_project(project.set_large_echo(&name, "new").load()),
        prune
    );
    let error = outcome.unwrap_err();
    assert!(error.unrestored().is_empty(), "{error}");
    assert_eq!(cluster.answer(&name).await, "old");
    assert!(
        !cluster
            .fission
            .plan(project.set_large_echo(&name, "old").load())
            .await
            .unwrap()
            .has_changes()
    );
}

#[tokio::test]
async fn an_upload_pruned_before_its_package_is_written_is_sent_again() {
    let cluster = TestCluster::alone(chosen_release()).await;
    let (project, name) = (SpecProject::new(&cluster), cluster.name("slow"));
    for answer in ["created", "updated"] {
        let gate = cluster
            .sandbox()
            .inject(Fault::hold().on_writes().on_path("/packages"));
        let prune = async {
            gate.reached().await;
            cluster
                .sandbox()
                .prune_archives(Duration::ZERO)
                .await
                .unwrap();
            gate.release();
        };
        let (outcome, ()) = tokio::join!(
            cluster
                .fission
                .deploy_project(project.set_large_echo(&name, answer).load()),
            prune
        );
        assert!(outcome.unwrap().uploaded_bytes > 600_000);
        assert_eq!(cluster.answer(&name).await, answer);
    }
    for archive in cluster.sandbox().archives() {
        cluster.client().storage().delete(&archive).await.unwrap();
    }
    assert!(
        cluster
            .fission
            .deploy_project(project.load())
            .await
            .unwrap()
            .uploaded_bytes
            > 0,
        "a lost archive is drift"
    );
}

#[tokio::test]
async fn what_cannot_be_undone_is_listed() {
    let cluster = TestCluster::alone(chosen_release()).await;
    let name = cluster.name("stuck");
    cluster
        .sandbox()
        .inject(objects(Fault::status(403)).after(2).always());
    let error = cluster
        .fission
        .deploy(echo(&name, "never"))
        .await
        .unwrap_err();
    let kinds: Vec<_> = error
        .unrestored()
        .iter()
        .map(|failure| failure.object().unwrap().kind)
        .collect();
    assert_eq!(
        (error.kind(), kinds),
        (ErrorKind::Forbidden, vec![Kind::Package, Kind::Environment])
    );
}

#[tokio::test]
async fn lost_replies_and_a_restart_of_the_api_server_do_not_fail_an_apply() {
    let cluster = TestCluster::alone(chosen_release()).await;
    let versions = Versions::deploy_first(&cluster).await;
    let lost = cluster.sandbox().inject(
        Fault::cut_reply()
            .on(Service::Kubernetes)
            .on_writes()
            .times(6),
    );
    versions.converge_on(&cluster, 1).await;
    assert_eq!(lost.hits(), 6);

    let gate = cluster
        .sandbox()
        .inject(Fault::hold_reply().on_writes().on_path("/functions"));
    let restart = async {
        gate.reached().await;
        cluster
            .sandbox()
            .restart(Service::Kubernetes, Duration::from_millis(500))
            .await;
        gate.release();
    };
    tokio::join!(versions.converge_on(&cluster, 0), restart);
}
