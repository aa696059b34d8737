//! The life of one function pod.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use fission_types::{Kind, Release};
use serde_json::{Value, json};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::recipe::Recipe;
use super::standby::{has_pool, take_from_pool, take_variables};
use super::{Callee, evict, setting, synchronize};
use crate::fission::Fission;
use crate::fission::configuration::{Variables, references};
use crate::fission::pods::{FETCHER, Health, PodRecord, start_container};
use crate::json::Fields as _;
use crate::runtimes::Handler;
use crate::support::random_suffix;

const DEFAULT_IDLE_SECONDS: u64 = 120;
/// Kubernetes' default, for a container function whose pod spec sets no grace period.
const DEFAULT_GRACE_SECONDS: u64 = 30;
const RESTART_DELAY: Duration = Duration::from_secs(1);
/// A deleted pod that the router is still connected to ends after this long without a call. On a cluster it would run
/// for its whole grace period.
const KEEP_ALIVE: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub(super) enum State {
    Starting,
    Ready(Arc<dyn Handler>),
    Failed(Instant),
    Stopped,
}

/// All replicas of one template, which share one process here.
pub(super) struct Pod {
    pub(super) recipe: Arc<Recipe>,
    pub(super) spec: Value,
    /// The resource versions that the pod started with: of its package, and of its variables' Secrets and ConfigMaps.
    input_versions: Vec<Option<String>>,
    state: watch::Sender<State>,
    /// Callers that wait for the pod or are being served by it.
    pub(super) leases: watch::Sender<usize>,
    pub(super) running: AtomicU64,
    /// One permit for each idle replica.
    free: Arc<Semaphore>,
    /// Whether the router has ever sent it a call.
    pub(super) is_connected: AtomicBool,
    /// Once the pod has been deleted, how long its calls may still take.
    grace: watch::Sender<Option<Duration>>,
    pub(super) killed: CancellationToken,
}

fn input_versions(fission: &Fission, recipe: &Recipe, spec: &Value) -> Vec<Option<String>> {
    let sources = references(spec.at("/containers/0"))
        .map(|(collection, name)| (collection, recipe.function.sibling(name)));
    (sources.chain([(Kind::Package.into(), recipe.package())]))
        .map(|(collection, key)| fission.cache.version(collection, &key))
        .collect()
}

impl Pod {
    pub(super) fn start(
        fission: &Arc<Fission>,
        callee: &Callee,
        recipe: &Arc<Recipe>,
    ) -> Arc<Self> {
        let spec = recipe.pod_spec();
        let pod = Arc::new(Self {
            recipe: Arc::clone(recipe),
            input_versions: input_versions(fission, recipe, &spec),
            spec,
            state: watch::Sender::new(State::Starting),
            leases: watch::Sender::default(),
            running: AtomicU64::default(),
            free: Arc::new(Semaphore::new(1)),
            is_connected: AtomicBool::default(),
            grace: watch::Sender::default(),
            killed: CancellationToken::new(),
        });
        tokio::spawn(Arc::clone(&pod).live(Arc::clone(fission), callee.clone()));
        pod
    }

    pub(super) fn is_ready(&self) -> bool {
        matches!(*self.state.borrow(), State::Ready(_))
    }

    pub(super) fn is_starting(&self) -> bool {
        matches!(*self.state.borrow(), State::Starting)
    }

    pub(super) fn is_deleted(&self) -> bool {
        self.grace.borrow().is_some()
    }

    /// From v1.26 the router goes on using its connections to a Deployment's deleted pods.
    pub(super) fn has_kept_connection(&self, fission: &Fission) -> bool {
        fission.is_from(Release::V1_26)
            && !self.recipe.is_pooled()
            && self.is_ready()
            && self.is_connected.load(Ordering::SeqCst)
    }

    /// A failed pod is retried when its inputs change, or when it is called at least `failure_delay` after the failure.
    pub(super) fn deserves_retry(&self, fission: &Fission, is_called: bool) -> bool {
        let State::Failed(since) = *self.state.borrow() else {
            return false;
        };
        self.input_versions != input_versions(fission, &self.recipe, &self.spec)
            || (is_called && since.elapsed() >= fission.settings.failure_delay)
    }

    /// Deletes the pod. With `spares_calls`, every call finishes, whatever the grace period.
    pub(super) fn retire(&self, spares_calls: bool) {
        let seconds = self
            .spec
            .at("/terminationGracePeriodSeconds")
            .as_u64()
            .unwrap_or(DEFAULT_GRACE_SECONDS);
        self.grace.send_replace(Some(if spares_calls {
            Duration::MAX
        } else {
            Duration::from_secs(seconds)
        }));
    }

    pub(super) async fn retired(&self) -> Duration {
        let grace = self
            .grace
            .subscribe()
            .wait_for(Option::is_some)
            .await
            .map(|grace| *grace);
        grace.ok().flatten().unwrap_or_default()
    }

    pub(super) async fn settled(&self) -> State {
        let mut states = self.state.subscribe();
        let settled = states
            .wait_for(|state| !matches!(state, State::Starting))
            .await;
        settled.map_or(State::Stopped, |state| state.clone())
    }

    async fn live(self: Arc<Self>, fission: Arc<Fission>, callee: Callee) {
        let started = self.variables(&fission).await;
        let records = (self.publish(&fission, &callee, started.as_ref().err())).await;
        let work = async {
            match started.ok().filter(|_| !records.is_empty()) {
                Some(variables) => self.serve(&fission, &callee, &records, variables).await,
                None => self.settle(&fission, &callee, State::Failed(Instant::now())),
            }
            std::future::pending::<()>().await;
        };
        tokio::select! {
            () = work => {}
            () = self.drained(&fission, &records) => {}
        }
        self.state.send_replace(State::Stopped);
        self.killed.cancel();
        for record in records {
            fission.executor.records.lock().remove(&record.key());
            record.withdraw(&fission).await;
        }
        if self.recipe.is_always_on() {
            sleep(RESTART_DELAY).await;
        }
        synchronize(&fission, &callee, false);
    }

    async fn variables(&self, fission: &Fission) -> Result<Variables, Health> {
        let recipe = &self.recipe;
        let current = start_container(fission, recipe.function.namespace(), &self.spec).await;
        if !recipe.is_pooled() || matches!(current, Err(Health::Unpullable(_))) {
            return current;
        }
        let earlier = take_variables(fission, &recipe.environment, current.as_ref().ok()).await;
        earlier.map_or(current, Ok)
    }

    /// Creates a Pod object for each replica, or none if Fission could not create any.
    async fn publish(
        self: &Arc<Self>,
        fission: &Fission,
        callee: &Callee,
        obstacle: Option<&Health>,
    ) -> Vec<PodRecord> {
        let recipe = &self.recipe;
        let is_possible = match recipe.executor() {
            "container" => true,
            "poolmgr" => has_pool(&recipe.environment) && obstacle.is_none(),
            _ => !recipe.environment.is_null(),
        };
        let name = format!("{}-{}", recipe.executor(), recipe.function.name());
        let mut labels = recipe.labels(fission);
        labels["pod-template-hash"] = random_suffix().into();
        if let Some(version) = &callee.version {
            labels["fission.io/function-version"] = version.as_str().into();
        }
        let health = match obstacle {
            Some(obstacle) => obstacle,
            // A pool's pod was ready before it was given a function.
            None if recipe.is_pooled() => &Health::Ready,
            None => &Health::Starting,
        };
        let mut records = Vec::new();
        for _ in (0..recipe.replicas()).filter(|_| is_possible) {
            let name = recipe.function.sibling(&name);
            let record =
                PodRecord::publish(fission, &name, labels.clone(), &self.spec, health).await;
            let owner = (callee.clone(), Arc::clone(self));
            fission.executor.records.lock().insert(record.key(), owner);
            records.push(record);
        }
        records
    }

    /// With a refill delay set, a call that finds every replica busy waits to take another pod from the pool.
    pub(super) async fn free_replica(
        self: &Arc<Self>,
        fission: &Arc<Fission>,
    ) -> Option<OwnedSemaphorePermit> {
        let delay = fission
            .settings
            .refill_delay
            .filter(|_| self.recipe.is_pooled())?;
        if self.free.available_permits() == 0 {
            take_from_pool(fission, &self.recipe.environment.key(), delay).await;
            self.free.add_permits(1);
            let (pod, fission) = (Arc::clone(self), Arc::clone(fission));
            tokio::spawn(async move {
                let callee = pod.recipe.function.key().into();
                let records = pod.publish(&fission, &callee, None).await;
                pod.retired().await;
                for record in records {
                    fission.executor.records.lock().remove(&record.key());
                    record.withdraw(&fission).await;
                }
            });
        }
        Arc::clone(&self.free).acquire_owned().await.ok()
    }

    async fn drained(&self, fission: &Fission, records: &[PodRecord]) {
        let grace = self.retired().await;
        for record in records {
            record.delete(fission).await;
        }
        let quiet = match self.has_kept_connection(fission) {
            true => KEEP_ALIVE,
            false => Duration::ZERO,
        };
        if !grace.is_zero() {
            let _ = timeout(grace, self.unused_for(quiet)).await;
        }
    }

    fn settle(&self, fission: &Arc<Fission>, callee: &Callee, state: State) {
        self.state.send_replace(state);
        synchronize(fission, callee, false);
    }

    async fn serve(
        self: &Arc<Self>,
        fission: &Arc<Fission>,
        callee: &Callee,
        records: &[PodRecord],
        variables: Variables,
    ) {
        let Some(first) = records.first() else { return };
        let is_pooled = self.recipe.is_pooled();
        let handler = match self.specialize(fission, first, variables).await {
            Ok(handler) => handler,
            Err(failure) => {
                for record in records {
                    let log = record.log(fission, FETCHER);
                    log.write(&format!("error specializing function pod: {failure}"));
                    // From v1.23 the fetcher stays up, and the pod just never becomes ready.
                    if !is_pooled
                        && (self.recipe.is_container() || !fission.is_from(Release::V1_23))
                    {
                        record.report(fission, &Health::Crashing).await;
                    }
                }
                return self.settle(fission, callee, State::Failed(Instant::now()));
            }
        };
        self.settle(fission, callee, State::Ready(Arc::clone(&handler)));
        for record in records {
            if is_pooled {
                let loaded = json!({"functionResourceVersion": self.recipe.function.version()});
                record.edit(fission, json!({"annotations": loaded})).await;
            } else {
                record.report(fission, &Health::Ready).await;
            }
        }
        let idle_seconds = setting(&self.recipe.function, "/spec/idletimeout");
        let idle = Duration::from_secs(idle_seconds.unwrap_or(DEFAULT_IDLE_SECONDS));
        tokio::select! {
            () = handler.ended() => {}
            () = self.unused_for(idle), if !self.recipe.is_always_on() => {}
        }
        self.is_connected.store(false, Ordering::SeqCst);
        evict(fission, callee, self);
        // A call that got in at the last moment finishes.
        self.retire(true);
    }

    async fn unused_for(&self, time: Duration) {
        let mut leases = self.leases.subscribe();
        while leases.wait_for(|leases| *leases == 0).await.is_ok()
            && timeout(time, leases.changed()).await.is_ok()
        {}
    }
}
