use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use fission_client::Registry;
use fission_package::Limits;
use fission_project::{Canary, HealthCheck};
use fission_types::{Kind, Release, Result};
use fission_validate::Checker;
use futures::future::{BoxFuture, FutureExt};

use crate::{Cancellation, Event};

type FinalCheck = dyn Fn() -> BoxFuture<'static, Result<()>> + Send + Sync;

/// How [`Fission`](crate::Fission) plans and applies.
#[derive(Clone)]
pub struct DeployOptions {
    pub(crate) prune: bool,
    pub(crate) adopted: BTreeSet<(Kind, String)>,
    pub(crate) check: bool,
    checker: Checker,
    pub(crate) limits: Limits,
    pub(crate) health_check: Option<HealthCheck>,
    pub(crate) canary: Option<Canary>,
    pub(crate) final_check: Option<Arc<FinalCheck>>,
    pub(crate) foreign_urls: bool,
    pub(crate) registry: Option<Registry>,
    pub(crate) concurrency: usize,
    kept_revisions: Option<usize>,
    pub(crate) message: Option<String>,
    pub(crate) build_timeout: Duration,
    pub(crate) pod_timeout: Duration,
    pub(crate) controller_timeout: Duration,
    pub(crate) lock_timeout: Duration,
    pub(crate) router_lag: Duration,
    pub(crate) cancellation: Cancellation,
    progress: Option<Arc<dyn Fn(Event) + Send + Sync>>,
}

impl Default for DeployOptions {
    fn default() -> Self {
        Self {
            prune: false,
            adopted: BTreeSet::new(),
            check: true,
            checker: Checker::default(),
            limits: Limits::default(),
            health_check: None,
            canary: None,
            final_check: None,
            foreign_urls: false,
            registry: None,
            concurrency: 16,
            kept_revisions: None,
            message: None,
            build_timeout: Duration::from_secs(600),
            pod_timeout: Duration::from_secs(300),
            controller_timeout: Duration::from_secs(60),
            lock_timeout: Duration::from_secs(1200),
            router_lag: Duration::from_secs(1),
            cancellation: Cancellation::default(),
            progress: None,
        }
    }
}

impl DeployOptions {
    /// Whether to delete objects that the project owns in its namespaces but no longer declares. Off by default.
    #[must_use]
    pub fn with_prune(mut self, prune: bool) -> Self {
        self.prune = prune;
        self
    }

    /// Takes over an existing object that the project declares but does not own. For an HTTP trigger, it also
    /// lets a declared trigger take over the same route. It does not make other objects subject to pruning.
    #[must_use]
    pub fn with_adopted(mut self, kind: Kind, name: impl Into<String>) -> Self {
        self.adopted.insert((kind, name.into()));
        self
    }

    /// Whether resources, references and code are checked before the first write. On by default.
    #[must_use]
    pub fn with_check(mut self, check: bool) -> Self {
        self.check = check;
        self
    }

    /// Checks with the allowed codes and the limits of `checker`. Its release is replaced by the cluster's.
    #[must_use]
    pub fn with_checker(mut self, checker: Checker) -> Self {
        self.checker = checker;
        self
    }

    /// The limits on archives that are read back from the cluster.
    #[must_use]
    pub fn with_limits(mut self, limits: Limits) -> Self {
        self.limits = limits;
        self
    }

    /// Calls the new code before it gets traffic, and keeps the old code if that call fails. In a
    /// project, this applies to each function that has a route and no health check of its own.
    #[must_use]
    pub fn with_health_check(mut self, health_check: HealthCheck) -> Self {
        self.health_check = Some(health_check);
        self
    }

    /// Moves each updated function's routes to its new code step by step, and keeps the old code if too
    /// many calls fail or no call arrives. It needs permission to read the router's metrics.
    #[must_use]
    pub fn with_canary(mut self, canary: Canary) -> Self {
        self.canary = Some(canary);
        self
    }

    /// Runs `check` once the new code serves its routes. If it fails, the deploy is undone and fails
    /// with its error. It runs even if there was nothing to change.
    #[must_use]
    pub fn with_final_check<F>(mut self, check: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        self.final_check = Some(Arc::new(move || check().boxed()));
        self
    }

    /// Whether an archive may be downloaded from outside Fission's storage, to compare, check or
    /// show it. Off by default.
    #[must_use]
    pub fn with_foreign_urls(mut self, allowed: bool) -> Self {
        self.foreign_urls = allowed;
        self
    }

    /// Delivers code as OCI images in this registry, and reads existing images from it. It needs Fission v1.26.
    /// Source packages, and code that an environment loads as a single file, are still sent as archives.
    #[must_use]
    pub fn with_registry(mut self, registry: Registry) -> Self {
        self.registry = Some(registry);
        self
    }

    /// The most requests under way at once. 16 by default, and at least 1.
    #[must_use]
    pub fn with_concurrency(mut self, requests: usize) -> Self {
        self.concurrency = requests.max(1);
        self
    }

    /// How much is kept for rollback: by default 3 earlier packages of a function, and 9 earlier
    /// deploys of a project.
    #[must_use]
    pub fn with_kept_revisions(mut self, packages: usize) -> Self {
        self.kept_revisions = Some(packages);
        self
    }

    /// Sets this deploy's message in the history, such as the commit that it comes from.
    #[must_use]
    pub fn with_message(mut self, message: impl Into<String>) -> Self {
        self.message = Some(message.into());
        self
    }

    /// How long to wait for builds. The time restarts whenever one ends. 10 minutes by default.
    #[must_use]
    pub fn with_build_timeout(mut self, timeout: Duration) -> Self {
        self.build_timeout = timeout;
        self
    }

    /// How long new pods may take to become ready. 5 minutes by default.
    #[must_use]
    pub fn with_pod_timeout(mut self, timeout: Duration) -> Self {
        self.pod_timeout = timeout;
        self
    }

    /// How long Fission may take to admit a route or a package, or to finish a deletion. One minute
    /// by default.
    #[must_use]
    pub fn with_controller_timeout(mut self, timeout: Duration) -> Self {
        self.controller_timeout = timeout;
        self
    }

    /// How long to wait for another deploy of the same owner to end. 20 minutes by default.
    #[must_use]
    pub fn with_lock_timeout(mut self, timeout: Duration) -> Self {
        self.lock_timeout = timeout;
        self
    }

    /// Lets `cancellation` stop a deploy, which then undoes its writes.
    #[must_use]
    pub fn with_cancellation(mut self, cancellation: Cancellation) -> Self {
        self.cancellation = cancellation;
        self
    }

    /// How long to wait for the routers to catch up once pods and routes are right. The routers do not
    /// report that. One second by default.
    #[must_use]
    pub fn with_router_lag(mut self, lag: Duration) -> Self {
        self.router_lag = lag;
        self
    }

    /// Calls `listener` for each step. It is called from several threads, and should return quickly.
    #[must_use]
    pub fn with_progress(mut self, listener: impl Fn(Event) + Send + Sync + 'static) -> Self {
        self.progress = Some(Arc::new(listener));
        self
    }

    /// The cancellation that stops deploys with these options.
    pub fn cancellation(&self) -> &Cancellation {
        &self.cancellation
    }

    pub(crate) fn kept_packages(&self) -> usize {
        self.kept_revisions.unwrap_or(3)
    }

    pub(crate) fn kept_records(&self) -> usize {
        self.kept_revisions.unwrap_or(9)
    }

    pub(crate) fn emit(&self, event: Event) {
        if let Some(listener) = &self.progress {
            listener(event);
        }
    }

    pub(crate) fn checker(&self, release: Release) -> Checker {
        self.checker.clone().with_release(release)
    }
}

impl fmt::Debug for DeployOptions {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("DeployOptions")
            .field("prune", &self.prune)
            .field("adopted", &self.adopted)
            .field("check", &self.check)
            .field("health_check", &self.health_check)
            .finish_non_exhaustive()
    }
}
