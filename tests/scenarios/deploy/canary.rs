//! Gradual releases, under steady calls.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use fission_sdk::client::Invocation;
use fission_sdk::deploy::{Canary, Cancellation, Event};
use fission_sdk::{DeployOptions, ErrorKind};

use super::command_line::Terminal;
use super::fixtures::{echo, state};
use crate::support::{TestCluster, chosen_release};

/// The options of a quick release, and the shares that it has reported.
fn gradual(
    cluster: &TestCluster,
    on_step: impl Fn() + Send + Sync + 'static,
) -> (DeployOptions, Arc<Mutex<Vec<u8>>>) {
    let shares = Arc::<Mutex<Vec<u8>>>::default();
    let (seen, canary) = (Arc::clone(&shares), Canary::default().with_step(40));
    let options = cluster
        .options()
        .with_canary(canary.with_interval(Duration::from_millis(300)));
    let options = options.with_progress(move |event| {
        if let Event::Releasing { share, .. } = event {
            let mut seen = seen.lock().unwrap();
            seen.push(share);
            seen.dedup();
            on_step();
        }
    });
    (options, shares)
}

/// Calls `/NAME` until `work` ends. Returns its outcome, and how often each body or failing status came.
async fn under_calls<T>(
    cluster: &TestCluster,
    name: &str,
    work: impl Future<Output = T>,
) -> (T, BTreeMap<String, usize>) {
    let mut seen = BTreeMap::new();
    let calling = async {
        loop {
            let reply = cluster
                .client()
                .router()
                .invoke(Invocation::route(format!("/{name}")))
                .await
                .unwrap();
            let text = if reply.status().is_success() {
                reply.text().trim().to_owned()
            } else {
                reply.status().to_string()
            };
            *seen.entry(text).or_default() += 1;
            tokio::time::sleep(Duration::from_millis(15)).await;
        }
    };
    let outcome = tokio::select! {
        outcome = work => outcome,
        () = calling => unreachable!(),
    };
    (outcome, seen)
}

/// The router's metrics are read through a port-forward, which a bare API server does not have.
async fn serving_one() -> (TestCluster, String) {
    let cluster = match std::env::var_os("FISSION_TEST_KUBECONFIG") {
        Some(_) => TestCluster::any(chosen_release()).await,
        None => TestCluster::in_memory(chosen_release()).await,
    };
    let name = cluster.name("shop");
    cluster.fission.deploy(echo(&name, "one")).await.unwrap();
    (cluster, name)
}

#[tokio::test]
async fn good_code_reaches_everyone_step_by_step() {
    let (cluster, name) = serving_one().await;
    let (options, shares) = gradual(&cluster, || {});
    let fission = cluster.fission.with_options(options);
    let (outcome, seen) = under_calls(&cluster, &name, fission.deploy(echo(&name, "two"))).await;
    outcome.unwrap();
    assert_eq!(Vec::from_iter(seen.keys()), ["one", "two"]);
    assert_eq!(*shares.lock().unwrap(), [40, 80]);
    assert_eq!(cluster.answer(&name).await, "two");
    assert!(
        !fission
            .plan_function(echo(&name, "two"))
            .await
            .unwrap()
            .has_changes()
    );
}

#[tokio::test]
async fn failing_code_is_taken_back_after_the_first_step_and_so_is_a_cancelled_release() {
    let (cluster, name) = serving_one().await;
    let before = state(&cluster).await;
    for (code, kind) in [
        ("two; test -e /absent", ErrorKind::NotServing),
        ("two", ErrorKind::Cancelled),
    ] {
        let cancellation = Cancellation::default();
        let cancels = (kind == ErrorKind::Cancelled).then(|| cancellation.clone());
        let (options, shares) = gradual(&cluster, move || {
            cancels.iter().for_each(Cancellation::cancel)
        });
        let fission = cluster
            .fission
            .with_options(options.with_cancellation(cancellation));
        let (outcome, seen) = under_calls(&cluster, &name, fission.deploy(echo(&name, code))).await;
        let error = outcome.unwrap_err();
        assert_eq!(
            (error.kind(), error.unrestored().len()),
            (kind, 0),
            "{error}"
        );
        assert_eq!(*shares.lock().unwrap(), [40]);
        assert_eq!(
            seen.keys().any(|it| it.starts_with('5')),
            kind == ErrorKind::NotServing,
            "{seen:?}"
        );
        for _ in 0..10 {
            assert_eq!(cluster.answer(&name).await, "one");
        }
        assert_eq!(state(&cluster).await, before);
    }
}

#[tokio::test]
async fn the_deploy_after_a_killed_release_tidies_up() {
    let (cluster, name) = serving_one().await;
    let (before, killed) = (state(&cluster).await, Cancellation::default());
    let kill = killed.clone();
    let fission = cluster
        .fission
        .with_options(gradual(&cluster, move || kill.cancel()).0);
    killed
        .guard(fission.deploy(echo(&name, "two")))
        .await
        .unwrap_err();
    assert_ne!(state(&cluster).await, before);

    let (outcome, seen) =
        under_calls(&cluster, &name, cluster.fission.deploy(echo(&name, "one"))).await;
    outcome.unwrap();
    assert!(
        seen.keys().all(|it| ["one", "two"].contains(&&**it)),
        "{seen:?}"
    );
    assert_eq!(state(&cluster).await, before);
}

#[tokio::test]
async fn no_traffic_is_no_evidence() {
    let terminal = Terminal::start(chosen_release()).await;
    terminal
        .write("shop.sh", "echo one")
        .succeed("shop.sh --canary")
        .await;
    let (status, json) = terminal
        .write("shop.sh", "echo two")
        .run("shop.sh --canary --canary-interval 1s")
        .await;
    assert!(
        status == 1 && json.to_string().contains("no evidence"),
        "{json}"
    );
    assert_eq!(terminal.cluster.answer("shop").await, "one");
}
