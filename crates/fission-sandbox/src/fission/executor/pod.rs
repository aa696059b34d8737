//! The life of one function pod.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use axum::body::{Body, HttpBody as _};
use bytes::Bytes;
use fission_types::{Kind, Release};
use http_body_util::BodyExt as _;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::recipe::Recipe;
use super::standby::has_pool;
use super::{Callee, Failure, evict, setting, synchronize};
use crate::fission::pods::{FETCHER, Health, PodRecord, obstacle, variables};
use crate::fission::{Fission, builds, fetcher};
use crate::json::{Fields as _, condition};
use crate::runtimes::{self, Handler, Load};
use crate::support::explain;
use crate::wire::Response;

const DEFAULT_IDLE_SECONDS: u64 = 120;
/// Kubernetes' default, which a container function gets if its pod spec is silent.
const DEFAULT_GRACE_SECONDS: u64 = 30;
const RESTART_DELAY: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub(super) enum State {
    Starting,
    Ready(Arc<dyn Handler>),
    Failed(Instant),
    Stopped,
}

pub(super) struct Pod {
    recipe: Arc<Recipe>,
    spec: Value,
    /// The version of the package when the pod started.
    package_version: Option<String>,
    state: watch::Sender<State>,
    /// Callers that wait for the pod or are being served by it.
    leases: watch::Sender<usize>,
    running: AtomicU64,
    /// Once the pod is out of service, how long its calls may still take.
    grace: watch::Sender<Option<Duration>>,
    killed: CancellationToken,
}

fn package_version(fission: &Fission, recipe: &Recipe) -> Option<String> {
    Some(
        fission
            .cache
            .get(Kind::Package, &recipe.package())?
            .version()
            .to_owned(),
    )
}

impl Pod {
    pub(super) fn start(
        fission: &Arc<Fission>,
        callee: &Callee,
        recipe: &Arc<Recipe>,
    ) -> Arc<Self> {
        let pod = Arc::new(Self {
            recipe: Arc::clone(recipe),
            spec: recipe.pod_spec(),
            package_version: package_version(fission, recipe),
            state: watch::Sender::new(State::Starting),
            leases: watch::Sender::default(),
            running: AtomicU64::default(),
            grace: watch::Sender::default(),
            killed: CancellationToken::new(),
        });
        tokio::spawn(Arc::clone(&pod).live(Arc::clone(fission), callee.clone()));
        pod
    }

    pub(super) fn is_ready(&self) -> bool {
        matches!(*self.state.borrow(), State::Ready(_))
    }

    /// A failed pod is tried again when its package changes, and for a caller once it has rested.
    pub(super) fn deserves_retry(&self, fission: &Fission, is_called: bool) -> bool {
        let State::Failed(since) = *self.state.borrow() else {
            return false;
        };
        self.package_version != package_version(fission, &self.recipe)
            || (is_called && since.elapsed() >= fission.settings.failure_delay)
    }

    /// A patient retirement lets every call finish, whatever the grace period.
    pub(super) fn retire(&self, is_patient: bool) {
        let seconds = self
            .spec
            .at("/terminationGracePeriodSeconds")
            .as_u64()
            .unwrap_or(DEFAULT_GRACE_SECONDS);
        self.grace.send_replace(Some(if is_patient {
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
        let obstacle = obstacle(&fission, &self.spec);
        let recipe = &self.recipe;
        let is_possible = match recipe.executor() {
            "container" => true,
            "poolmgr" => has_pool(&recipe.environment) && obstacle.is_none(),
            _ => !recipe.environment.is_null(),
        };
        let mut record = None;
        if is_possible {
            let name = recipe.function.sibling(&format!(
                "{}-{}",
                recipe.executor(),
                recipe.function.name()
            ));
            // A pool's pod was ready before it was given a function.
            let health = obstacle.clone().unwrap_or(if recipe.is_pooled() {
                Health::Ready
            } else {
                Health::Starting
            });
            record = Some(
                PodRecord::publish(
                    &fission,
                    &name,
                    recipe.labels(&fission),
                    &self.spec,
                    &health,
                )
                .await,
            );
        }
        let work = async {
            match record.as_ref().filter(|_| obstacle.is_none()) {
                Some(record) => self.serve(&fission, &callee, record).await,
                None => self.settle(&fission, &callee, State::Failed(Instant::now())),
            }
            std::future::pending::<()>().await;
        };
        tokio::select! {
            () = work => {}
            () = self.drained() => {}
        }
        self.state.send_replace(State::Stopped);
        self.killed.cancel();
        if let Some(record) = record {
            record.withdraw(&fission).await;
        }
        if recipe.is_always_on() {
            sleep(RESTART_DELAY).await;
        }
        synchronize(&fission, &callee, false);
    }

    async fn drained(&self) {
        let grace = self.retired().await;
        if !grace.is_zero() {
            let _ = timeout(
                grace,
                self.leases.subscribe().wait_for(|leases| *leases == 0),
            )
            .await;
        }
    }

    fn settle(&self, fission: &Arc<Fission>, callee: &Callee, state: State) {
        self.state.send_replace(state);
        synchronize(fission, callee, false);
    }

    async fn serve(self: &Arc<Self>, fission: &Arc<Fission>, callee: &Callee, record: &PodRecord) {
        let is_pooled = self.recipe.is_pooled();
        let handler = match self.specialize(fission, record).await {
            Ok(handler) => handler,
            Err(failure) => {
                record
                    .log(fission, FETCHER)
                    .write(&format!("error specializing function pod: {failure}"));
                if !is_pooled {
                    record.report(fission, &Health::Crashing).await;
                }
                return self.settle(fission, callee, State::Failed(Instant::now()));
            }
        };
        self.state.send_replace(State::Ready(Arc::clone(&handler)));
        synchronize(fission, callee, false);
        if !is_pooled {
            record.report(fission, &Health::Ready).await;
        }
        tokio::select! {
            () = handler.ended() => {}
            () = self.idled_out() => {}
        }
        evict(fission, callee, self);
    }

    async fn idled_out(&self) {
        if self.recipe.is_always_on() {
            return std::future::pending().await;
        }
        let seconds =
            setting(&self.recipe.function, "/spec/idletimeout").unwrap_or(DEFAULT_IDLE_SECONDS);
        let mut leases = self.leases.subscribe();
        while timeout(Duration::from_secs(seconds), leases.changed())
            .await
            .is_ok()
            || *leases.borrow() > 0
        {}
    }

    async fn specialize(
        &self,
        fission: &Fission,
        record: &PodRecord,
    ) -> Result<Arc<dyn Handler>, String> {
        let Recipe {
            function,
            environment,
            ..
        } = &*self.recipe;
        let container = self.spec.at("/containers/0");
        let folder = fission.workspace.scratch().map_err(explain)?;
        let is_version_1 = environment.integer("/spec/version") == 1;
        let code = folder.path().join(if is_version_1 {
            "user"
        } else {
            "deployarchive"
        });
        for (collection, key) in self.recipe.mounts() {
            fission
                .cluster
                .get(collection, &key)
                .await
                .map_err(explain)?;
        }
        if !self.recipe.is_container() {
            // Always the present package, whatever version the function names.
            let package = fission
                .cluster
                .get(Kind::Package, &self.recipe.package())
                .await
                .map_err(explain)?;
            if !builds::is_ready(&package) {
                let (name, status) = (package.name(), package.text("/status/buildstatus"));
                return Err(format!(
                    "cannot fetch deployment: package build status was not \"succeeded\": {name} is {status:?}"
                ));
            }
            let unzips = !environment.flag("/spec/keeparchive");
            fetcher::fetch(
                fission,
                package.at("/spec/deployment"),
                code.clone(),
                unzips,
            )
            .await?;
        }
        let load = Load {
            image: container.text("/image").to_owned(),
            code: (!self.recipe.is_container()).then_some(code),
            entry_point: (!is_version_1)
                .then(|| function.text("/spec/package/functionName").to_owned()),
            variables: variables(fission, function.namespace(), container).await?,
            log: record.log(fission, container.text("/name")),
            folder,
        };
        let handler = runtimes::load(fission, load).await?;
        report_ready(fission, function).await;
        Ok(handler)
    }
}

/// From v1.24 the first pod sets a condition on the function, which changes its resource version.
async fn report_ready(fission: &Fission, loaded: &Value) {
    let current = fission.cache.get(Kind::Function, &loaded.key());
    let Some(function) = current
        .as_deref()
        .filter(|function| function.at("/spec") == loaded.at("/spec"))
    else {
        return;
    };
    let is_reported = function
        .items("/status/conditions")
        .iter()
        .any(|condition| {
            condition.text("/type") == "Ready"
                && condition.integer("/observedGeneration") == function.generation()
        });
    if fission.is_from(Release::V1_24) && !is_reported {
        let status = json!({"conditions": [condition(function, "Ready", true, "Available")]});
        let _ = fission
            .cluster
            .patch_status(Kind::Function, function, status)
            .await;
    }
}

/// A caller's hold on a pod, which delays the pod's end for as long as the grace period allows.
pub(super) struct Lease {
    pub(super) pod: Arc<Pod>,
    is_running: bool,
}

impl Lease {
    pub(super) fn new(pod: &Arc<Pod>) -> Self {
        pod.leases.send_modify(|leases| *leases += 1);
        Self {
            pod: Arc::clone(pod),
            is_running: false,
        }
    }

    pub(super) async fn call(
        mut self,
        request: http::Request<Bytes>,
        capacity: u64,
    ) -> Result<Response, Failure> {
        self.is_running = true;
        if self.pod.running.fetch_add(1, Ordering::SeqCst) >= capacity
            && self.pod.recipe.is_pooled()
        {
            return Err(Failure::Capacity);
        }
        let State::Ready(handler) = self.pod.settled().await else {
            return Err(Failure::Function);
        };
        let answer = self
            .pod
            .killed
            .run_until_cancelled(handler.call(request))
            .await;
        let (mut parts, body) = answer.flatten().ok_or(Failure::Function)?.into_parts();
        if let Some(length) = body.size_hint().exact() {
            parts
                .headers
                .entry(http::header::CONTENT_LENGTH)
                .or_insert(length.into());
        }
        // The lease lasts until the last byte of the reply.
        let body = body.map_frame(move |frame| {
            let _lease = &self;
            frame
        });
        Ok(Response::from_parts(parts, Body::new(body)))
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.pod
            .running
            .fetch_sub(self.is_running.into(), Ordering::SeqCst);
        self.pod.leases.send_modify(|leases| *leases -= 1);
    }
}
