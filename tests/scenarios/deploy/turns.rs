//! Overlapping deploys of one owner take turns.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use fission_sdk::deploy::Event;
use fission_sdk::sandbox::Fault;
use fission_sdk::{ErrorKind, Project};
use tokio::sync::Notify;

use super::fixtures::{SpecProject, echo};
use crate::support::{TestCluster, chosen_release};

/// Two functions, which both answer `answer`.
fn pair(cluster: &TestCluster, answer: &str) -> (SpecProject, Project) {
    let folder = SpecProject::new(cluster);
    for base in ["left", "right"] {
        folder.set_echo(&cluster.name(base), answer);
    }
    let project = folder.load();
    (folder, project)
}

async fn answers(cluster: &TestCluster) -> [String; 2] {
    let [left, right] = ["left", "right"].map(|base| cluster.name(base));
    [cluster.answer(&left).await, cluster.answer(&right).await]
}

#[tokio::test]
async fn a_hundred_rounds_of_overlapping_deploys_each_end_on_one_version() {
    let cluster = TestCluster::any(chosen_release()).await;
    let (fission, mut random) = (&cluster.fission, fastrand::Rng::with_seed(12));
    // A round takes seconds on a real API server.
    for round in 0..if cluster.is_in_memory() { 100 } else { 5 } {
        let versions = ["first", "second"].map(|by| format!("{by}{round}"));
        let [(_first, first), (_second, second)] =
            versions.each_ref().map(|answer| pair(&cluster, answer));
        let head_start = Duration::from_millis(random.u64(..60));
        let outcomes = tokio::join!(fission.deploy_project(first), async {
            tokio::time::sleep(head_start).await;
            fission.deploy_project(second).await
        });
        let [left, right] = answers(&cluster).await;
        assert!(left == right && versions.contains(&left), "{left}, {right}");
        assert!(outcomes.0.is_ok() && outcomes.1.is_ok(), "{outcomes:?}");
    }
}

#[tokio::test]
async fn the_second_deploy_waits_and_says_for_whom() {
    let cluster = TestCluster::in_memory(chosen_release()).await;
    let [start, first, second] = ["start", "first", "second"].map(|answer| pair(&cluster, answer));
    cluster.fission.deploy_project(start.1).await.unwrap();
    let waiting = Arc::new(Notify::new());
    let notify = Arc::clone(&waiting);
    let listening = cluster.options().with_progress(move |event| {
        if let Event::AwaitingTurn { holder, .. } = event {
            assert!(holder.contains(&std::process::id().to_string()), "{holder}");
            notify.notify_one();
        }
    });
    let listening = cluster.fission.with_options(listening);
    let brief = cluster
        .options()
        .with_lock_timeout(Duration::from_millis(200));
    let brief = cluster.fission.with_options(brief);
    let gate = (cluster.sandbox()).inject(Fault::hold().on_writes().on_path("/packages").after(1));
    let overtake = async {
        gate.reached().await;
        let error = brief.deploy_project(second.1.clone()).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Timeout, "{error}");
        listening.deploy_project(second.1).await
    };
    let release = async {
        waiting.notified().await;
        gate.release();
        Ok(())
    };
    tokio::try_join!(cluster.fission.deploy_project(first.1), overtake, release).unwrap();
    assert_eq!(answers(&cluster).await, ["second", "second"]);
}

#[tokio::test]
async fn a_lock_that_was_never_released_expires() {
    let cluster = TestCluster::in_memory(chosen_release()).await;
    let name = cluster.name("orphan");
    let unreleased = Fault::status(403).on_method("DELETE").on_path("/leases");
    let unreleased = cluster.sandbox().inject(unreleased.times(2));
    let waits = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&waits);
    let fission = cluster
        .fission
        .with_options(cluster.options().with_progress(move |event| {
            counter.fetch_add(
                matches!(event, Event::AwaitingTurn { .. }).into(),
                Ordering::SeqCst,
            );
        }));
    // The last two have nothing to change.
    for (answer, waits_so_far) in [("one", 0), ("two", 1), ("two", 2), ("two", 2)] {
        fission.deploy(echo(&name, answer)).await.unwrap();
        assert_eq!(cluster.answer(&name).await, answer);
        assert_eq!(waits.load(Ordering::SeqCst), waits_so_far);
    }
    assert_eq!(unreleased.hits(), 2);
}
