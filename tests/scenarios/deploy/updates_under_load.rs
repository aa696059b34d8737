//! Updates while calls are in flight.

use std::sync::atomic::{AtomicBool, Ordering};

use fission_sdk::client::{Invocation, Retries};
use fission_sdk::types::Release;
use fission_sdk::{Code, FunctionDeployment};
use futures::future::join_all;

use crate::support::{TestCluster, chosen_release};

const CALLERS: usize = 30;
const UPDATES: usize = 20;
const MOST_CALLS_EACH: usize = 2_000;

/// How many calls were answered, and how many were lost.
async fn calls_during_updates(cluster: &TestCluster, grace_period: i64) -> (usize, usize) {
    let name = cluster.name("busy");
    let deploy = async |round: usize| {
        let code = Code::bytes("busy.sh", format!("/bin/sleep 0.5\necho {round}\n"));
        let function = FunctionDeployment::new(&name, code).with_route(&name);
        let function = function
            .with_environment_settings(|spec| spec.with_termination_grace_period(grace_period));
        cluster.fission.deploy(function).await.unwrap();
    };
    deploy(0).await;
    let router = cluster
        .builder()
        .with_retries(Retries::none())
        .connect()
        .await
        .unwrap()
        .router();
    let is_over = AtomicBool::new(false);
    let caller = async || {
        let mut outcomes = Vec::new();
        while !is_over.load(Ordering::Relaxed) && outcomes.len() < MOST_CALLS_EACH {
            outcomes.push(
                router
                    .invoke(Invocation::route(format!("/{name}")))
                    .await
                    .is_ok_and(|reply| reply.status() == 200),
            );
        }
        outcomes
    };
    let updates = async {
        for round in 1..=UPDATES {
            deploy(round).await;
        }
        is_over.store(true, Ordering::Relaxed);
    };
    let (outcomes, ()) = tokio::join!(join_all((0..CALLERS).map(|_| caller())), updates);
    assert_eq!(cluster.answer(&name).await, UPDATES.to_string());
    let (answered, lost): (Vec<bool>, Vec<bool>) = outcomes
        .into_iter()
        .flatten()
        .partition(|answered| *answered);
    eprintln!(
        "grace period {grace_period}: {} answered, {} lost",
        answered.len(),
        lost.len()
    );
    (answered.len(), lost.len())
}

#[tokio::test]
async fn twenty_updates_lose_no_request() {
    let (answered, lost) =
        calls_during_updates(&TestCluster::any(chosen_release()).await, 360).await;
    assert!(
        answered > CALLERS && lost == 0,
        "{answered} answered, {lost} lost"
    );
}

#[tokio::test]
async fn without_a_grace_period_they_lose_some() {
    let cluster = TestCluster::any(chosen_release()).await;
    let (_, lost) = calls_during_updates(&cluster, 0).await;
    // Earlier releases leave old pods to idle out, and so cut nothing.
    assert_eq!(lost > 0, cluster.release >= Release::V1_25, "{lost} lost");
}
