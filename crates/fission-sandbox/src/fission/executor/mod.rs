//! The executor: which pod serves a function, and when it is replaced.
//!
//! One pod serves all calls to one revision of a function, where a cluster would start many.

mod lease;
mod load;
mod pod;
mod recipe;
mod services;
mod slot;
mod standby;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use fission_types::Kind;
use serde_json::Value;
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout, timeout_at};

use self::lease::Lease;
use self::pod::{Pod, State};
use self::recipe::Recipe;
pub(super) use self::services::{follow_service, keep_service};
use self::slot::Slot;
pub(super) use self::standby::{is_builder_outdated, keep_standby_pods, log_build};
use super::Fission;
use super::cache::Change;
use crate::json::{Fields as _, Key};
use crate::support::Shared;
use crate::wire::Response;

const DEFAULT_TIMEOUT_SECONDS: u64 = 60;
const DEFAULT_SPECIALIZATION_SECONDS: u64 = 120;
const DEFAULT_CONCURRENCY: u64 = 500;
/// The most Pod objects that are created for one Deployment or pool.
const MOST_PODS: i64 = 1_000;

/// A function or, on main, one of its versions.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Callee {
    pub(super) function: Key,
    pub(super) version: Option<String>,
}

impl From<Key> for Callee {
    fn from(function: Key) -> Self {
        Self {
            function,
            version: None,
        }
    }
}

/// Why a call got no answer from the function.
#[derive(Clone, Copy, Debug)]
pub(super) enum Failure {
    Specialization,
    Capacity,
    /// The connection broke, or the function ran out of time.
    Function,
}

#[derive(Default)]
pub(super) struct Executor {
    slots: Shared<BTreeMap<Callee, Slot>>,
    standby: Shared<HashMap<Key, standby::StandbyPods>>,
    /// The free pods of each pool.
    pools: Shared<HashMap<Key, Arc<Semaphore>>>,
    /// The callee and the running `Pod` behind each Pod object.
    records: Shared<HashMap<Key, (Callee, Arc<Pod>)>>,
    services: services::Services,
}

/// Starts and stops a function's pods to match the cache. With `is_called`, also leases the pod to call.
fn synchronize(fission: &Arc<Fission>, callee: &Callee, is_called: bool) -> Option<Lease> {
    let mut slots = fission.executor.slots.lock();
    let slot = slots.remove(callee);
    let Some(recipe) = Recipe::current(fission, callee) else {
        slot?.close(fission);
        return None;
    };
    let mut slot = match slot {
        Some(mut slot) => {
            slot.update(fission, recipe);
            slot
        }
        None => Slot::new(recipe),
    };
    let lease = slot.keep_pods(fission, callee, is_called);
    if !slot.is_empty() {
        slots.insert(callee.clone(), slot);
    }
    lease
}

/// Sends no more calls to a pod.
fn evict(fission: &Fission, callee: &Callee, pod: &Arc<Pod>) {
    if let Some(slot) = fission.executor.slots.lock().get_mut(callee) {
        slot.forget(pod);
    }
}

/// Stops a pod whose Pod object was deleted. A pool or builder pod is then replaced.
pub(super) fn follow_pod(fission: &Arc<Fission>, change: &Change) {
    let is_deleted = (change.new.as_ref()).is_none_or(|pod| pod.has("/metadata/deletionTimestamp"));
    if let Some(pod) = change.new.as_ref().filter(|_| is_deleted) {
        let labels = ["environmentName", "envName"].map(|key| &pod["metadata"]["labels"][key]);
        if let Some(name) = labels.into_iter().find_map(Value::as_str) {
            fission.enqueue(Kind::Environment, pod.sibling(name));
        }
    }
    let owner = fission.executor.records.lock().get(&change.key).cloned();
    if let Some((callee, pod)) = owner.filter(|(_, pod)| is_deleted && !pod.is_deleted()) {
        evict(fission, &callee, &pod);
        pod.retire(false);
    }
}

pub(super) fn follow_function(fission: &Arc<Fission>, key: &Key) {
    synchronize(fission, &key.clone().into(), false);
}

/// Reacts to a change in what the functions of a namespace depend on.
pub(super) fn follow_namespace(fission: &Arc<Fission>, namespace: &str) {
    let first = Callee::from((namespace.to_owned(), String::new()));
    let callees: Vec<_> = {
        let slots = fission.executor.slots.lock();
        let callees = slots.range(first..).map(|(callee, _)| callee);
        callees
            .take_while(|callee| callee.function.0 == namespace)
            .cloned()
            .collect()
    };
    for callee in callees {
        synchronize(fission, &callee, false);
    }
}

/// A positive number from a function's spec.
fn setting(function: &Value, pointer: &str) -> Option<u64> {
    function.at(pointer).as_u64().filter(|number| *number > 0)
}

pub(super) async fn call(
    fission: &Arc<Fission>,
    callee: &Callee,
    function: &Value,
    request: http::Request<Bytes>,
) -> Result<Response, Failure> {
    let limit = setting(function, "/spec/functionTimeout");
    let specialization = setting(
        function,
        "/spec/InvokeStrategy/ExecutionStrategy/SpecializationTimeout",
    );
    let load_limit = specialization
        .unwrap_or(DEFAULT_SPECIALIZATION_SECONDS)
        .min(limit.unwrap_or(u64::MAX));
    let callee = services::callee_behind(fission, callee, function);
    let ready = timeout(Duration::from_secs(load_limit), ready_pod(fission, &callee)).await;
    let lease = ready.ok().flatten().ok_or(Failure::Specialization)?;
    let pods = setting(function, "/spec/concurrency").unwrap_or(DEFAULT_CONCURRENCY);
    let capacity = pods.saturating_mul(setting(function, "/spec/requestsPerPod").unwrap_or(1));
    let limit = Duration::from_secs(limit.unwrap_or(DEFAULT_TIMEOUT_SECONDS));
    timeout(limit, lease.call(fission, request, capacity))
        .await
        .unwrap_or(Err(Failure::Function))
}

/// Waits for a ready pod. After a failed load the call hangs for `failure_delay`, as a real executor would be retrying.
async fn ready_pod(fission: &Arc<Fission>, callee: &Callee) -> Option<Lease> {
    let mut give_up = None;
    loop {
        let lease = synchronize(fission, callee, true)?;
        match lease.pod.settled().await {
            State::Ready(_) => return Some(lease),
            State::Failed(_) => {
                let pod = Arc::clone(&lease.pod);
                drop(lease);
                let deadline =
                    *give_up.get_or_insert(Instant::now() + fission.settings.failure_delay);
                timeout_at(deadline, pod.retired()).await.ok()?;
                if Instant::now() >= deadline {
                    return None;
                }
            }
            State::Starting | State::Stopped => {}
        }
    }
}
