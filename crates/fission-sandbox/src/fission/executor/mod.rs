//! The executor: which pod serves a function, and when it is replaced.
//!
//! One pod serves all calls to one revision of a function, where a cluster would start many.

mod pod;
mod recipe;
mod standby;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use fission_types::Release;
use serde_json::Value;
use tokio::time::{Instant, timeout, timeout_at};

use self::pod::{Lease, Pod, State};
use self::recipe::{Recipe, Update};
pub(super) use self::standby::{keep_standby_pods, log_build};
use super::Fission;
use crate::json::{Fields as _, Key};
use crate::support::Shared;
use crate::wire::Response;

const DEFAULT_TIMEOUT_SECONDS: u64 = 60;
const DEFAULT_SPECIALIZATION_SECONDS: u64 = 120;
const DEFAULT_CONCURRENCY: u64 = 500;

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
    StreamIdle,
}

#[derive(Default)]
pub(super) struct Executor {
    slots: Shared<BTreeMap<Callee, Slot>>,
    standby: Shared<HashMap<Key, standby::StandbyPods>>,
}

struct Slot {
    recipe: Arc<Recipe>,
    /// The pod made from the recipe.
    pod: Option<Arc<Pod>>,
    /// The pod of an earlier recipe, which serves until a rolling update succeeds.
    previous: Option<Arc<Pod>>,
}

impl Slot {
    fn retire_all(&mut self, is_patient: bool) {
        for pod in [self.pod.take(), self.previous.take()]
            .into_iter()
            .flatten()
        {
            pod.retire(is_patient);
        }
    }

    fn update(&mut self, fission: &Fission, recipe: Recipe) {
        match self.recipe.update_to(&recipe, fission) {
            Update::None => return,
            Update::Supersede => self.retire_all(true),
            Update::Delete => self.retire_all(false),
            Update::Roll => {
                let outgoing = match self.pod.take() {
                    Some(pod) if pod.is_ready() => self.previous.replace(pod),
                    unready => unready,
                };
                outgoing.inspect(|pod| pod.retire(false));
            }
        }
        self.recipe = Arc::new(recipe);
    }

    fn keep_pods(&mut self, fission: &Arc<Fission>, callee: &Callee, is_called: bool) {
        let may_retry = is_called && self.previous.is_none();
        if let Some(failed) = self
            .pod
            .take_if(|pod| pod.deserves_retry(fission, may_retry))
        {
            failed.retire(false);
        }
        if self.pod.as_ref().is_some_and(|pod| pod.is_ready()) {
            self.previous.take().inspect(|pod| pod.retire(false));
        }
        if self.pod.is_none()
            && (is_called || self.previous.is_some() || self.recipe.is_always_on())
        {
            self.pod = Some(Pod::start(fission, callee, &self.recipe));
        }
    }
}

/// Brings a function's pods in line with the cache. For a call, it also leases the pod that serves.
fn synchronize(fission: &Arc<Fission>, callee: &Callee, is_called: bool) -> Option<Lease> {
    let mut slots = fission.executor.slots.lock();
    let slot = slots.remove(callee);
    let Some(recipe) = Recipe::current(fission, callee) else {
        let mut slot = slot?;
        slot.retire_all(slot.recipe.is_pooled() && !fission.is_from(Release::V1_25));
        return None;
    };
    let mut slot = match slot {
        Some(mut slot) => {
            slot.update(fission, recipe);
            slot
        }
        None => Slot {
            recipe: Arc::new(recipe),
            pod: None,
            previous: None,
        },
    };
    slot.keep_pods(fission, callee, is_called);
    let lease = slot
        .previous
        .as_ref()
        .or(slot.pod.as_ref())
        .filter(|_| is_called)
        .map(Lease::new);
    if slot.pod.is_some() || !slot.recipe.is_pooled() {
        slots.insert(callee.clone(), slot);
    }
    lease
}

/// Takes a pod that died or idled out of service. A call that got in at the last moment finishes.
fn evict(fission: &Fission, callee: &Callee, pod: &Arc<Pod>) {
    if let Some(slot) = fission.executor.slots.lock().get_mut(callee) {
        for place in [&mut slot.pod, &mut slot.previous] {
            place.take_if(|held| Arc::ptr_eq(held, pod));
        }
    }
    pod.retire(true);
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
    let patience = specialization
        .unwrap_or(DEFAULT_SPECIALIZATION_SECONDS)
        .min(limit.unwrap_or(u64::MAX));
    let ready = timeout(Duration::from_secs(patience), ready_pod(fission, callee)).await;
    let lease = ready.ok().flatten().ok_or(Failure::Specialization)?;
    let pods = setting(function, "/spec/concurrency").unwrap_or(DEFAULT_CONCURRENCY);
    let capacity = pods.saturating_mul(setting(function, "/spec/requestsPerPod").unwrap_or(1));
    let (limit, failure) = match function.has("/spec/streaming") {
        true => (
            setting(function, "/spec/streaming/idleTimeoutSeconds"),
            Failure::StreamIdle,
        ),
        false => (limit, Failure::Function),
    };
    let limit = Duration::from_secs(limit.unwrap_or(DEFAULT_TIMEOUT_SECONDS));
    timeout(limit, lease.call(request, capacity))
        .await
        .unwrap_or(Err(failure))
}

/// While a pod fails to load, the caller hears nothing: on a cluster the executor is retrying.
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
