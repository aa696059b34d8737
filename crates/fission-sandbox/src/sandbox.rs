//! The handle on a running sandbox.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use fission_types::{Error, ErrorKind, Release, Result, is_dns_label};
use futures::FutureExt as _;
use tokio::time::timeout;

use crate::fission::{INSTALL_NAMESPACE, USERNAME};
use crate::host::Host;
use crate::kubernetes::{Account, Refusal};
use crate::runtimes::Images;
use crate::settings::Settings;
use crate::startup::Servers;
use crate::support::cannot;
use crate::workspace::Workspace;
use crate::{Build, Fault, FaultHandle, FunctionCall, RecordedRequest, SandboxBuilder, Service};

/// A Kubernetes API and Fission's services, on loopback ports.
///
/// It runs on threads of its own, so tests on different runtimes can share one. Dropping it stops
/// its processes and removes its files; on Unix the end of this process does so too, however it ends.
pub struct Sandbox {
    servers: Arc<Servers>,
    kubeconfig: PathBuf,
    router_url: String,
    internal_router_url: Option<String>,
    storage_url: String,
    host: Host,
}

/// Starting and stopping.
impl Sandbox {
    /// Starts a sandbox in memory that behaves as Fission v1.27, with router login and signatures on.
    ///
    /// # Errors
    /// If the system refuses a port, a thread or a temporary folder.
    pub async fn start() -> Result<Self> {
        Self::builder().start().await
    }

    /// Returns a builder, for a sandbox with other settings.
    pub fn builder() -> SandboxBuilder {
        SandboxBuilder::default()
    }

    pub(crate) async fn launch(settings: Settings) -> Result<Self> {
        let workspace = Workspace::create().map_err(cannot("make its temporary folder"))?;
        let host = Host::start(Arc::clone(&workspace))?;
        let (limit, start) = (settings.start_timeout, Servers::start(settings, workspace));
        let too_slow = move |_| {
            let message = format!("the sandbox did not start within {limit:?}");
            Error::new(ErrorKind::Timeout, message)
                .with_help("allow longer with SandboxBuilder::with_start_timeout")
        };
        let started = host.run(async move {
            let servers = timeout(limit, start).await.map_err(too_slow)??;
            let kubeconfig = servers.write_kubeconfig(Account::Administrator).await?;
            Ok((servers, kubeconfig))
        });
        let (servers, kubeconfig) = started.await?;
        let url = |service| Some(format!("http://{}", servers.ports.get(&service)?.0));
        Ok(Self {
            router_url: url(Service::Router).unwrap_or_default(),
            internal_router_url: url(Service::InternalRouter),
            storage_url: url(Service::Storage).unwrap_or_default(),
            servers: Arc::new(servers),
            kubeconfig,
            host,
        })
    }

    /// Stops the sandbox as dropping it does, but without blocking this thread.
    pub async fn shutdown(self) {
        let (stopped, wait) = tokio::sync::oneshot::channel();
        let _ = std::thread::Builder::new().spawn(move || {
            drop(self);
            let _ = stopped.send(());
        });
        let _ = wait.await;
    }

    /// Runs `work` on the sandbox's own runtime. `step` describes it in an error.
    async fn run<T, F>(&self, step: &str, work: impl FnOnce(Arc<Servers>) -> F) -> Result<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T, Refusal>> + Send + 'static,
    {
        let work = work(Arc::clone(&self.servers)).map(Ok);
        self.host.run(work).await?.map_err(cannot(step))
    }

    fn images(&self) -> &Images {
        &self.servers.fission.images
    }
}

/// Addresses and credentials.
impl Sandbox {
    /// The Fission release that the sandbox behaves like.
    pub fn release(&self) -> Release {
        self.servers.fission.settings.release
    }

    /// The path of an administrator's kubeconfig, with the namespace `default`. A client needs nothing else to connect.
    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    /// The `FISSION_*` variables with which a client reaches the services without a port-forward.
    ///
    /// They include the current credentials, so call this again after a rotation.
    pub fn env(&self) -> BTreeMap<String, String> {
        let has_login = self.servers.fission.settings.has_router_login;
        let variables = [
            ("FISSION_KUBE_SERVER", Some(self.servers.front.url())),
            ("FISSION_NAMESPACE", Some(INSTALL_NAMESPACE.to_owned())),
            ("FISSION_ROUTER_URL", Some(self.router_url.clone())),
            (
                "FISSION_ROUTER_INTERNAL_URL",
                self.internal_router_url.clone(),
            ),
            ("FISSION_STORAGESVC_URL", Some(self.storage_url.clone())),
            (
                "FISSION_AUTH_USERNAME",
                has_login.then(|| USERNAME.to_owned()),
            ),
            ("FISSION_AUTH_PASSWORD", has_login.then(|| self.password())),
            ("FISSION_INTERNAL_AUTH_SECRET", self.signing_secret()),
        ];
        variables
            .into_iter()
            .filter_map(|(name, value)| Some((name.to_owned(), value?)))
            .collect()
    }

    /// The public router's URL, without a trailing slash.
    pub fn router_url(&self) -> &str {
        &self.router_url
    }

    /// The URL of the internal router, which serves calls by function name. v1.22 has none.
    pub fn internal_router_url(&self) -> Option<&str> {
        self.internal_router_url.as_deref()
    }

    /// The storage service's URL.
    pub fn storage_url(&self) -> &str {
        &self.storage_url
    }

    /// Where Prometheus can scrape the router's counters of calls. It ends in `/metrics`.
    pub fn metrics_url(&self) -> String {
        format!("http://{}/metrics", self.servers.metrics)
    }

    /// The name with which to log in to the router.
    pub fn username(&self) -> &str {
        USERNAME
    }

    /// The router's current password.
    pub fn password(&self) -> String {
        self.servers.fission.credentials.password()
    }

    /// The current secret for signing internal requests, or `None` if signatures are not checked.
    pub fn signing_secret(&self) -> Option<String> {
        self.servers.fission.credentials.signing_secret()
    }
}

/// Namespaces, accounts and images.
impl Sandbox {
    /// Creates a namespace, unless it exists. Fission serves only `default` and the namespaces added with `served` set.
    /// In any other, the API accepts objects and Fission ignores them.
    ///
    /// # Errors
    /// If the name is not a DNS label, or the API server fails.
    pub async fn add_namespace(&self, name: &str, served: bool) -> Result<()> {
        let name = namespace_name(name)?;
        let step = format!("add the namespace {name:?}");
        let add =
            async move |servers: Arc<Servers>| servers.fission.add_namespace(&name, served).await;
        self.run(&step, add).await
    }

    /// Makes an account that has every right in one namespace and none outside it, and returns the
    /// path of its kubeconfig. Such an account cannot find Fission by itself: give it [`Self::env`].
    ///
    /// # Errors
    /// If the name is not a DNS label, or a real API server does not have that namespace.
    pub async fn namespace_account(&self, namespace: &str) -> Result<PathBuf> {
        let account = Account::Tenant(namespace_name(namespace)?);
        let servers = Arc::clone(&self.servers);
        let write = async move { servers.write_kubeconfig(account).await };
        self.host.run(write).await
    }

    /// Registers `runtime` to answer calls in place of `image`. It applies to pods that start from now on, including
    /// those of container functions.
    ///
    /// `image` is a whole reference, one without its tag, or just the last segment, as in `go-env`.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> fission_types::Result<()> {
    /// let sandbox = fission_sandbox::Sandbox::start().await?;
    /// sandbox.register_runtime("go-env", |call| async move {
    ///     http::Response::new(format!("{:?} was called", call.entry_point()))
    /// });
    /// # Ok(()) }
    /// ```
    pub fn register_runtime<R, F, B>(&self, image: impl Into<String>, runtime: R)
    where
        R: Fn(FunctionCall) -> F + Send + Sync + 'static,
        F: Future<Output = http::Response<B>> + Send + 'static,
        B: Into<Bytes>,
    {
        let runtime = move |call| {
            runtime(call)
                .map(|response| response.map(Into::into))
                .boxed()
        };
        let mut images = self.images().runtimes.lock();
        images.insert(image.into(), Arc::new(runtime));
    }

    /// Registers `builder` to run the builds of a builder image. `image` is matched as in [`Self::register_runtime`].
    ///
    /// The closure may block. It returns the build's log: as `Ok` once it has created [`Build::output`], or as `Err` to
    /// fail the build.
    pub fn register_builder<B>(&self, image: impl Into<String>, builder: B)
    where
        B: Fn(&Build) -> Result<String, String> + Send + Sync + 'static,
    {
        let mut images = self.images().builders.lock();
        images.insert(image.into(), Arc::new(builder));
    }

    /// Makes `image` fail to pull: its pods that start from now on stay in `ImagePullBackOff`.
    ///
    /// An image whose registry ends in `.invalid` always fails to pull.
    pub fn make_unpullable(&self, image: impl Into<String>) {
        let mut images = self.images().unpullable.lock();
        images.insert(image.into());
    }
}

/// Recorded requests and stored archives.
impl Sandbox {
    /// The last 200,000 requests from outside callers, in order of arrival.
    pub fn requests(&self) -> Vec<RecordedRequest> {
        self.servers.traffic.log.lock().all()
    }

    /// Forgets the requests so far.
    pub fn clear_requests(&self) {
        self.servers.traffic.log.lock().clear();
    }

    /// The ids of the archives in storage.
    pub fn archives(&self) -> Vec<String> {
        self.servers.fission.storage.ids()
    }
}

/// Fault injection. Faults affect only requests from outside, never those of the sandbox's own Fission components.
impl Sandbox {
    /// Activates a fault. If several faults apply to one request, only the oldest takes effect.
    pub fn inject(&self, fault: Fault) -> FaultHandle {
        let handle = FaultHandle::new(fault);
        self.servers.traffic.faults.lock().push(handle.clone());
        handle
    }

    /// [Releases](FaultHandle::release) every fault.
    pub fn clear_faults(&self) {
        let faults = std::mem::take(&mut *self.servers.traffic.faults.lock());
        faults.iter().for_each(FaultHandle::release);
    }

    /// Simulates a restart: closes every connection to a service, and drops new ones for `downtime`. No state is lost,
    /// except that a restart of [`Service::Router`] resets its metrics.
    ///
    /// The connections are closed when this returns. For [`Service::Kubernetes`] that ends watches, followed logs and
    /// port-forwards.
    pub async fn restart(&self, service: Service, downtime: Duration) {
        if let Some((_, switch)) = self.servers.ports.get(&service) {
            switch.restart(downtime).await;
        }
        if service == Service::Router {
            std::mem::take(&mut *self.servers.fission.metrics.lock());
        }
    }

    /// Ends open watches with `410 Gone`, and expires every resource version and continue token issued so far.
    ///
    /// # Errors
    /// If the API server fails.
    pub async fn expire_watches(&self) -> Result<()> {
        let expire = async |servers: Arc<Servers>| servers.front.expire_history().await;
        self.run("expire watches", expire).await
    }

    /// Expires every router token issued so far.
    pub fn expire_tokens(&self) {
        self.servers.fission.credentials.expire_tokens();
    }

    /// Generates a new router password and token key, as a chart upgrade does, and updates their Secret.
    ///
    /// # Errors
    /// If the API server fails.
    pub async fn rotate_password(&self) -> Result<()> {
        self.servers.fission.credentials.rotate_password();
        self.publish_credentials().await
    }

    /// Generates a new signing secret and updates its Secrets. The old one stops working at once.
    ///
    /// # Errors
    /// If the API server fails.
    pub async fn rotate_signing_secret(&self) -> Result<()> {
        self.servers.fission.credentials.rotate_signing_secret();
        self.publish_credentials().await
    }

    /// Puts the clock of Fission's services ahead of this machine's or, if negative, behind it.
    ///
    /// With a skew of more than 60 s, the services refuse signed requests.
    pub fn set_clock_skew(&self, seconds: i32) {
        self.servers.fission.credentials.set_clock_skew(seconds);
    }

    /// Runs the pruner: deletes each archive that no Package in a served namespace refers to and
    /// that is at least `minimum_age` old (a minute, in Fission). Returns how many it deleted.
    ///
    /// # Errors
    /// If the API server fails.
    pub async fn prune_archives(&self, minimum_age: Duration) -> Result<usize> {
        let prune =
            async move |servers: Arc<Servers>| servers.fission.prune_archives(minimum_age).await;
        self.run("prune archives", prune).await
    }

    async fn publish_credentials(&self) -> Result<()> {
        let publish = async |servers: Arc<Servers>| servers.fission.publish_credentials().await;
        self.run("update its Secrets", publish).await
    }
}

fn namespace_name(name: &str) -> Result<String> {
    if is_dns_label(name) {
        return Ok(name.to_owned());
    }
    Err(Error::new(
        ErrorKind::InvalidInput,
        format!("{name:?} cannot name a namespace"),
    )
    .with_help("use at most 63 lowercase letters, digits and inner hyphens"))
}

impl std::fmt::Debug for Sandbox {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        (formatter.debug_struct("Sandbox"))
            .field("release", &self.release())
            .field("kubeconfig", &self.kubeconfig)
            .field("router_url", &self.router_url)
            .finish_non_exhaustive()
    }
}
