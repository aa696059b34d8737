//! The pods that an Environment has without any function: its pool, and its builder.

use std::sync::Arc;
use std::time::Duration;

use fission_types::{Kind, Release};
use futures::FutureExt as _;
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use super::MOST_PODS;
use crate::fission::pods::{Health, PodRecord, Role, obstacle};
use crate::fission::{Fission, builds};
use crate::json::{Fields as _, Key};
use crate::kubernetes::Refusal;

#[derive(Default)]
pub(super) struct StandbyPods {
    /// Of the Environment that they were made from.
    version: String,
    /// The same Environment's uid and generation.
    spec: (String, i64),
    pods: Vec<PodRecord>,
}

impl StandbyPods {
    /// From v1.25 only a change of the spec makes new pods.
    fn misses_edit(&self, fission: &Fission, environment: &Value) -> bool {
        let (uid, generation) = &self.spec;
        fission.is_from(Release::V1_25)
            && self.version != environment.version()
            && (uid.as_str(), *generation) == (environment.uid(), environment.generation())
    }
}

/// A build looks for the builder of the Environment's present version, even if none was made.
pub(in crate::fission) fn is_builder_outdated(fission: &Fission, environment: &Value) -> bool {
    let standby = fission.executor.standby.lock();
    (standby.get(&environment.key())).is_some_and(|pods| pods.misses_edit(fission, environment))
}

/// Only version 3 honours the pool size, and an absent one is 0.
pub(super) fn has_pool(environment: &Value) -> bool {
    !environment.is_null()
        && (environment.integer("/spec/version") < 3 || environment.integer("/spec/poolsize") > 0)
}

/// How many pods of the pool are shown and can be taken.
fn pool_size(environment: &Value) -> usize {
    match environment.integer("/spec/version") {
        _ if !has_pool(environment) => 0,
        ..3 => 3,
        _ => environment.integer("/spec/poolsize").min(MOST_PODS) as usize,
    }
}

/// Waits for a pod of the Environment's pool, whose place is filled again after `delay`.
pub(super) async fn take_from_pool(fission: &Fission, environment: &Key, delay: Duration) {
    let pool = fission.executor.pools.lock().get(environment).cloned();
    if let Some(pool) = pool {
        let place = pool.acquire_owned().await;
        tokio::spawn(tokio::time::sleep(delay).map(|()| drop(place)));
    }
}

pub(super) fn environment_labels(environment: &Value) -> Value {
    let mut labels = environment.at("/metadata/labels").clone();
    labels.put("/environmentName", environment.name());
    labels.put("/environmentNamespace", environment.namespace());
    labels.put("/environmentUid", environment.uid());
    labels
}

pub(in crate::fission) async fn keep_standby_pods(
    fission: &Fission,
    key: &Key,
) -> Result<(), Refusal> {
    let environment = fission
        .cache
        .get(Kind::Environment, key)
        .unwrap_or_default();
    let mut standby = fission
        .executor
        .standby
        .lock()
        .remove(key)
        .unwrap_or_default();
    if standby.version != environment.version() && !standby.misses_edit(fission, &environment) {
        for pod in standby.pods.drain(..) {
            pod.withdraw(fission).await;
        }
        environment.version().clone_into(&mut standby.version);
        standby.spec = (environment.uid().to_owned(), environment.generation());
        let size = pool_size(&environment);
        match size {
            0 => fission.executor.pools.lock().remove(key),
            _ => {
                (fission.executor.pools.lock()).insert(key.clone(), Arc::new(Semaphore::new(size)))
            }
        };
        for (role, name, labels) in wanted_pods(&environment, size) {
            let spec = role.pod_spec(&environment);
            let health = obstacle(fission, &spec).unwrap_or(Health::Ready);
            standby.pods.push(
                PodRecord::publish(fission, &environment.sibling(&name), labels, &spec, &health)
                    .await,
            );
        }
    }
    if !environment.is_null() {
        fission.executor.standby.lock().insert(key.clone(), standby);
    }
    Ok(())
}

/// Adds a build's output to the log of the Environment's builder, as the real one prints it.
pub(in crate::fission) fn log_build(fission: &Fission, environment: &Key, output: &str) {
    let standby = fission.executor.standby.lock();
    let pods = standby
        .get(environment)
        .into_iter()
        .flat_map(|standby| &standby.pods);
    for builder in pods.filter(|pod| pod.is_builder()) {
        builder.log(fission, "builder").write(output);
    }
}

fn wanted_pods(environment: &Value, pool_size: usize) -> Vec<(Role, String, Value)> {
    let (name, mut pods) = (environment.name(), Vec::new());
    for _ in 0..pool_size {
        let mut labels = environment_labels(environment);
        labels.put("/executorType", "poolmgr");
        labels.put("/managed", "true");
        pods.push((Role::Runtime, format!("poolmgr-{name}"), labels));
    }
    if builds::has_builder(environment) {
        let labels = json!({
            "owner": "buildermgr", "envName": name,
            "envNamespace": environment.namespace(), "envResourceVersion": environment.version(),
        });
        pods.push((
            Role::Builder,
            format!("{name}-{}", environment.version()),
            labels,
        ));
    }
    pods
}
