//! An update loses no call, and no call that starts after it has returned gets the old code.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use fission_sdk::client::{Invocation, Retries};
use fission_sdk::sandbox::Sandbox;
use fission_sdk::types::{ExecutorType, Kind, Release};
use fission_sdk::{Code, DeployOptions, Fission, FunctionDeployment};
use futures::future::join_all;
use tokio::time::sleep;

use super::fixtures::{SpecProject, pod_names, python, steady};
use crate::support::{TestCluster, chosen_release, releases};

const MOST_CALLS_EACH: usize = 5_000;
/// Callers start one after another, so that a pool can keep up.
const RAMP: Duration = Duration::from_millis(300);

#[derive(Debug, Default)]
struct Tally {
    answered: usize,
    lost: Vec<String>,
    stale: usize,
}

impl Tally {
    fn assert_safe(&self) {
        let is_safe = self.answered > 0 && self.lost.is_empty() && self.stale == 0;
        assert!(is_safe, "{self:?}");
    }
}

/// What users get, and not the shorter waits of the other scenarios.
fn with_defaults(cluster: &TestCluster) -> Fission {
    cluster.fission.with_options(DeployOptions::default())
}

/// Deploys the versions from 0 to `updates`, each of which answers its number. Half of the callers
/// go by route and half by name. They use POST, because the router repeats a GET that was cut.
async fn update_under_load(
    cluster: &TestCluster,
    name: &str,
    (callers, updates): (usize, usize),
    deploy: impl AsyncFn(usize),
) -> Tally {
    deploy(0).await;
    let client = cluster.builder().with_retries(Retries::none()).connect();
    let router = client.await.unwrap().router();
    let (deployed, is_over) = (AtomicUsize::new(0), AtomicBool::new(false));
    let caller = async |index: usize| {
        let mut calls = Vec::new();
        sleep(RAMP * index as u32).await;
        while !is_over.load(Ordering::SeqCst) && calls.len() < MOST_CALLS_EACH {
            let call = match index % 2 {
                0 => Invocation::route(format!("/{name}")),
                _ => Invocation::function(name),
            };
            let expected = deployed.load(Ordering::SeqCst);
            let reply = router.invoke(call.with_method("POST")).await;
            let reply = reply.and_then(|reply| reply.error_for_status());
            calls.push(reply.map(|reply| reply.text().trim().parse::<usize>().unwrap() < expected));
        }
        calls
    };
    let updating = async {
        sleep(RAMP * callers as u32).await;
        for version in 1..=updates {
            sleep(Duration::from_millis(300)).await;
            deploy(version).await;
            deployed.store(version, Ordering::SeqCst);
        }
        sleep(Duration::from_secs(1)).await;
        is_over.store(true, Ordering::SeqCst);
    };
    let (calls, ()) = tokio::join!(join_all((0..callers).map(caller)), updating);
    let mut tally = Tally::default();
    for call in calls.into_iter().flatten() {
        match call {
            Ok(true) => tally.stale += 1,
            Ok(false) => tally.answered += 1,
            Err(error) => tally.lost.push(error.to_string()),
        }
    }
    tally
}

fn slow_script(version: usize) -> String {
    format!("/bin/sleep 0.5\necho {version}\n")
}

fn slow(name: &str, version: usize) -> FunctionDeployment {
    FunctionDeployment::new(name, Code::bytes("slow.sh", slow_script(version)))
        .with_route(name)
        .with_method("POST")
        .with_settings(|spec| spec.with_function_timeout(20))
}

#[tokio::test]
async fn twenty_updates_lose_no_request() {
    let cluster = TestCluster::any(chosen_release()).await;
    let (fission, name) = (with_defaults(&cluster), cluster.name("busy"));
    // On a cluster each caller takes a pod of its own, at each update.
    let load = if cluster.is_real() { (6, 4) } else { (30, 20) };
    let deploy = async |version| drop(fission.deploy(slow(&name, version)).await.unwrap());
    (update_under_load(&cluster, &name, load, deploy).await).assert_safe();
}

#[tokio::test]
async fn many_callers_do_not_time_out_in_the_queue_for_a_small_pool() {
    let builder = Sandbox::builder();
    let cluster = TestCluster::custom(builder.with_refill_delay(RAMP)).await;
    let (fission, name) = (with_defaults(&cluster), cluster.name("crowd"));
    let deploy = async |version| {
        let function = slow(&name, version)
            .with_settings(|spec| spec.with_function_timeout(5))
            .with_environment_settings(|spec| spec.with_pool_size(1));
        fission.deploy(function).await.unwrap();
    };
    (update_under_load(&cluster, &name, (30, 2), deploy).await).assert_safe();
    let environment = cluster.objects(Kind::Environment).await.remove(0);
    assert_eq!(environment.get("/spec/poolsize").unwrap(), 1);
}

#[tokio::test]
async fn without_a_grace_period_they_lose_some_and_the_plan_says_so() {
    let cluster = TestCluster::in_memory(chosen_release()).await;
    let name = cluster.name("abrupt");
    let abrupt = |version| {
        slow(&name, version).with_environment_settings(|spec| spec.with_termination_grace_period(0))
    };
    let deploy = async |version| drop(cluster.fission.deploy(abrupt(version)).await.unwrap());
    let tally = update_under_load(&cluster, &name, (6, 5), deploy).await;
    let plan = cluster.fission.plan_function(abrupt(6)).await.unwrap();
    let is_warned = plan.changes().any(|change| !change.risks.is_empty());
    // Earlier releases leave old pods to idle out, and so cut nothing.
    let cuts = cluster.release >= Release::V1_25;
    assert_eq!(
        (!tally.lost.is_empty(), is_warned),
        (cuts, cuts),
        "{tally:?}"
    );
}

#[tokio::test]
async fn newdeploy_updates_are_safe_with_one_replica_and_with_two() {
    for (release, replicas) in releases().into_iter().zip([2, 1].into_iter().cycle()) {
        let cluster = TestCluster::any(release).await;
        let (fission, name) = (with_defaults(&cluster), cluster.name("steady"));
        let deploy = async |version| {
            let function = slow(&name, version)
                .with_executor(ExecutorType::Newdeploy)
                .with_settings(|spec| spec.with_scale(replicas, replicas));
            fission.deploy(function).await.unwrap();
        };
        (update_under_load(&cluster, &name, (6, 2), deploy).await).assert_safe();
        assert_eq!(cluster.objects(Kind::Function).await.len(), 1);
    }
}

#[tokio::test]
async fn container_updates_are_safe() {
    let cluster = TestCluster::in_memory(chosen_release()).await;
    let (fission, name) = (with_defaults(&cluster), cluster.name("box"));
    cluster.sandbox().register_runtime(&name, async |call| {
        sleep(Duration::from_millis(200)).await;
        http::Response::new(call.variables()["VERSION"].clone())
    });
    let deploy = async |version: usize| {
        let function = FunctionDeployment::container(&name, &name, 8080)
            .with_route(&name)
            .with_method("POST")
            .with_variable("VERSION", version.to_string());
        fission.deploy(function).await.unwrap();
    };
    (update_under_load(&cluster, &name, (6, 2), deploy).await).assert_safe();
}

#[tokio::test]
async fn a_package_that_changes_in_place_is_safe() {
    let cluster = TestCluster::any(chosen_release()).await;
    let (fission, name) = (with_defaults(&cluster), cluster.name("named"));
    let project = SpecProject::new(&cluster);
    let deploy = async |version| {
        project.set_script(&name, &slow_script(version));
        fission.deploy_project(project.load()).await.unwrap();
    };
    (update_under_load(&cluster, &name, (4, 3), deploy).await).assert_safe();
}

#[tokio::test]
async fn a_call_right_after_an_update_gets_the_new_code() {
    let cluster = TestCluster::any(chosen_release()).await;
    let (fission, name) = (with_defaults(&cluster), cluster.name("idle"));
    for answer in ["one", "two", "three"] {
        fission.deploy(steady(&name, answer)).await.unwrap();
        assert_eq!(cluster.answer(&name).await, answer);
    }
}

#[tokio::test]
#[ignore = "needs python3"]
async fn an_update_during_a_cold_start_is_not_undone_by_it() {
    let cluster = TestCluster::any(chosen_release()).await;
    let (fission, name) = (with_defaults(&cluster), cluster.name("cold"));
    let loading_for = |seconds: u8| {
        let code =
            format!("import time\ntime.sleep({seconds})\ndef main():\n    return '{seconds}'\n");
        python(&name, &code)
    };
    fission.deploy(loading_for(8)).await.unwrap();
    let (_, updated) = tokio::join!(cluster.answer(&name), fission.deploy(loading_for(0)));
    updated.unwrap();
    for _ in 0..5 {
        assert_eq!(cluster.answer(&name).await, "0");
    }
}

#[tokio::test]
async fn replaced_pods_go_soon_after_their_last_call_could_have_ended() {
    for release in releases() {
        let cluster = TestCluster::any(release).await;
        let name = cluster.name("brief");
        let function = |version| slow(&name, version).with_method("GET");
        cluster.fission.deploy(function(0)).await.unwrap();
        cluster.answer(&name).await;
        let old = pod_names(&cluster, &name).await;
        assert!(!old.is_empty());
        cluster.fission.deploy(function(1)).await.unwrap();
        let environment = cluster.objects(Kind::Environment).await.remove(0);
        assert_eq!(environment.get("/spec/terminationGracePeriod").unwrap(), 25);
        let gone = async {
            while !pod_names(&cluster, &name).await.is_disjoint(&old) {
                sleep(Duration::from_millis(100)).await;
            }
        };
        tokio::time::timeout(Duration::from_secs(80), gone)
            .await
            .unwrap();
    }
}
