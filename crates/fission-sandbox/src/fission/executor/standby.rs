//! The pods that an Environment has without any function: its pool, and its builder.

use std::sync::Arc;
use std::time::Duration;

use fission_types::{Kind, Release};
use futures::FutureExt as _;
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use super::MOST_PODS;
use crate::fission::configuration::Variables;
use crate::fission::pods::{Health, PodRecord, Role, start_container};
use crate::fission::{Fission, builds};
use crate::json::{Fields as _, Key};

#[derive(Clone, Default)]
pub(super) struct StandbyPods {
    /// The `resourceVersion` of the Environment that the pods were made from.
    version: String,
    /// The same Environment's uid and generation.
    spec: (String, i64),
    /// The oldest first.
    pods: Vec<StandbyPod>,
}

#[derive(Clone)]
struct StandbyPod {
    role: Role,
    record: PodRecord,
    /// The variables that the pod started with. `None` until it has started.
    variables: Option<Variables>,
}

impl StandbyPods {
    /// Whether the Environment was edited without getting new pods. From v1.25 only a change of spec replaces them.
    fn misses_edit(&self, fission: &Fission, environment: &Value) -> bool {
        let (uid, generation) = &self.spec;
        fission.is_from(Release::V1_25)
            && self.version != environment.version()
            && (uid.as_str(), *generation) == (environment.uid(), environment.generation())
    }

    /// Adds the pods of a role that are missing, and starts those that have waited for a Secret.
    async fn fill(&mut self, fission: &Fission, environment: &Value, role: Role, wanted: usize) {
        let spec = role.pod_spec(environment);
        let started = start_container(fission, environment.namespace(), &spec).await;
        let health = started.as_ref().err().unwrap_or(&Health::Ready);
        let mut present = 0;
        for pod in self.pods.iter_mut().filter(|pod| pod.role == role) {
            present += 1;
            if let (None, Ok(variables)) = (&pod.variables, &started) {
                pod.variables = Some(variables.clone());
                pod.record.report(fission, health).await;
            }
        }
        for _ in present..wanted {
            let (name, labels) = name_and_labels(environment, role, &self.version);
            let name = environment.sibling(&name);
            self.pods.push(StandbyPod {
                role,
                record: PodRecord::publish(fission, &name, labels, &spec, health).await,
                variables: started.clone().ok(),
            });
        }
    }
}

/// Whether builds cannot find the builder. They look it up by the Environment's current `resourceVersion`.
pub(in crate::fission) fn is_builder_outdated(fission: &Fission, environment: &Value) -> bool {
    let standby = fission.executor.standby.lock();
    (standby.get(&environment.key())).is_some_and(|pods| pods.misses_edit(fission, environment))
}

/// Only Environments of version 3 honour `poolsize`, and an absent one is 0.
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

/// Takes a pod from the Environment's pool, waiting if it is empty. The pool is refilled after `delay`.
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

/// The variables of the pool pod that a cold start takes. The pod read them when it started, so they may be stale. If
/// they differ from `current`, the pod is deleted and a new one replaces it.
pub(super) async fn take_variables(
    fission: &Fission,
    environment: &Value,
    current: Option<&Variables>,
) -> Option<Variables> {
    let is_free = |pod: &&StandbyPod| {
        pod.role == Role::Runtime && pod.variables.is_some() && !pod.record.is_deleted(fission)
    };
    let taken = (fission.executor.standby.lock().get(&environment.key()))
        .filter(|standby| standby.spec == (environment.uid().into(), environment.generation()))
        .and_then(|standby| standby.pods.iter().find(is_free).cloned())?;
    if taken.variables.as_ref() != current {
        taken.record.delete(fission).await;
    }
    taken.variables
}

pub(in crate::fission) async fn keep_standby_pods(fission: &Fission, key: &Key) {
    let environment = fission
        .cache
        .get(Kind::Environment, key)
        .unwrap_or_default();
    let known = fission.executor.standby.lock().get(key).cloned();
    let mut standby = known.unwrap_or_default();
    let is_outdated =
        standby.version != environment.version() && !standby.misses_edit(fission, &environment);
    let size = pool_size(&environment);
    if is_outdated {
        environment.version().clone_into(&mut standby.version);
        standby.spec = (environment.uid().to_owned(), environment.generation());
        let mut pools = fission.executor.pools.lock();
        match size {
            0 => pools.remove(key),
            _ => pools.insert(key.clone(), Arc::new(Semaphore::new(size))),
        };
    }
    let is_gone = |pod: &mut StandbyPod| is_outdated || pod.record.is_deleted(fission);
    for pod in Vec::from_iter(standby.pods.extract_if(.., is_gone)) {
        pod.record.withdraw(fission).await;
    }
    let builders = builds::has_builder(&environment).into();
    for (role, wanted) in [(Role::Runtime, size), (Role::Builder, builders)] {
        standby.fill(fission, &environment, role, wanted).await;
    }
    let mut all = fission.executor.standby.lock();
    match environment.is_null() {
        true => all.remove(key),
        false => all.insert(key.clone(), standby),
    };
}

/// Adds a build's output to the log of the Environment's builder, as the real one prints it.
pub(in crate::fission) fn log_build(fission: &Fission, environment: &Key, output: &str) {
    let standby = fission.executor.standby.lock();
    let pods = standby
        .get(environment)
        .into_iter()
        .flat_map(|standby| &standby.pods);
    for builder in pods.filter(|pod| pod.role == Role::Builder) {
        builder.record.log(fission, "builder").write(output);
    }
}

fn name_and_labels(environment: &Value, role: Role, version: &str) -> (String, Value) {
    let name = environment.name();
    if role == Role::Builder {
        let labels = json!({
            "owner": "buildermgr", "envName": name,
            "envNamespace": environment.namespace(), "envResourceVersion": version,
        });
        return (format!("{name}-{version}"), labels);
    }
    let mut labels = environment_labels(environment);
    labels.put("/executorType", "poolmgr");
    labels.put("/managed", "true");
    (format!("poolmgr-{name}"), labels)
}
