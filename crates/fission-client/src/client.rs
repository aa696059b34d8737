//! The entry point.

use std::fmt;
use std::sync::Arc;

use fission_package::Archive;
use fission_types::{FissionKind, PackageArchive, Result};

use crate::cluster::Cluster;
use crate::resources::KubernetesResources;
use crate::router::RouterService;
use crate::service::{ROUTER, STORAGE, Service};
use crate::settings::Settings;
use crate::storage::{self, StorageService};
use crate::{
    ClientBuilder, DownloadOptions, Invocation, InvokeApi, ResourceApi, Resources, Router,
    ServerInfo, StorageApi, Target,
};

/// A client for one Fission cluster, with a default namespace. Clones share connections, tokens and cached look-ups.
#[derive(Clone)]
pub struct Client {
    namespace: Arc<str>,
    backend: Backend,
    pub(crate) resources: Arc<dyn ResourceApi>,
    storage: Arc<dyn StorageApi>,
    invoker: Arc<dyn InvokeApi>,
}

#[derive(Clone)]
enum Backend {
    Cluster(Arc<Cluster>),
    /// Only the caller's own implementations of the three traits.
    Parts(ServerInfo),
}

impl Client {
    /// Connects as `kubectl` and the Fission CLI would, from the environment.
    ///
    /// # Errors
    ///
    /// As [`ClientBuilder::connect`].
    #[doc(alias("try_default", "infer"))]
    pub async fn connect() -> Result<Self> {
        Self::builder().with_process_env().connect().await
    }

    /// Returns a builder with the default settings.
    pub fn builder() -> ClientBuilder {
        ClientBuilder::default()
    }

    /// A client with no cluster behind it, for tests with mocks. Its namespace is `default`. It
    /// sees no pods, and cannot tell which Secrets exist or which namespaces are served.
    pub fn from_parts(
        server: ServerInfo,
        resources: Arc<dyn ResourceApi>,
        storage: Arc<dyn StorageApi>,
        invoker: Arc<dyn InvokeApi>,
    ) -> Self {
        Self {
            namespace: "default".into(),
            backend: Backend::Parts(server),
            resources,
            storage,
            invoker,
        }
    }

    pub(crate) fn of_cluster(cluster: Cluster) -> Result<Self> {
        let cluster = Arc::new(cluster);
        let storage = Service::new(&cluster, &STORAGE, cluster.settings.storage_url.as_deref())?;
        Ok(Self {
            namespace: cluster.namespace.as_str().into(),
            storage: Arc::new(StorageService(storage)),
            invoker: Arc::new(RouterService::new(&cluster)?),
            resources: Arc::new(KubernetesResources {
                cluster: Arc::clone(&cluster),
            }),
            backend: Backend::Cluster(cluster),
        })
    }

    /// Replaces the resource operations, for instance with a wrapper around [`resource_api`](Self::resource_api).
    #[must_use]
    pub fn with_resource_api(mut self, resources: Arc<dyn ResourceApi>) -> Self {
        self.resources = resources;
        self
    }

    /// Replaces the storage operations.
    #[must_use]
    pub fn with_storage_api(mut self, storage: Arc<dyn StorageApi>) -> Self {
        self.storage = storage;
        self
    }

    /// Replaces the implementation that calls functions.
    #[must_use]
    pub fn with_invoke_api(mut self, invoker: Arc<dyn InvokeApi>) -> Self {
        self.invoker = invoker;
        self
    }

    /// The namespace that typed resources and calls by name use.
    #[doc(alias = "default_namespace")]
    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    /// A clone that works in another namespace.
    #[must_use]
    #[doc(alias = "namespaced")]
    pub fn in_namespace(&self, namespace: impl Into<String>) -> Self {
        Self {
            namespace: namespace.into().into(),
            ..self.clone()
        }
    }

    /// The server's Fission release and the kinds that it serves. The result is cached, and needs no permission.
    ///
    /// # Errors
    ///
    /// `NotInstalled` if the cluster has no Fission; `Unavailable`, `Timeout` or `Unauthorized`.
    #[tracing::instrument(skip_all)]
    pub async fn server(&self) -> Result<ServerInfo> {
        match &self.backend {
            Backend::Cluster(cluster) => Ok(ServerInfo::clone(&*cluster.server().await?)),
            Backend::Parts(server) => Ok(server.clone()),
        }
    }

    /// The objects of one kind in this client's namespace.
    pub fn resources<K: FissionKind>(&self) -> Resources<K> {
        Resources::new(self.resource_api(), self.namespace())
    }

    /// Reads and writes objects of any kind and namespace, as untyped manifests.
    pub fn resource_api(&self) -> Arc<dyn ResourceApi> {
        Arc::clone(&self.resources)
    }

    /// The storage service.
    pub fn storage(&self) -> Arc<dyn StorageApi> {
        Arc::clone(&self.storage)
    }

    /// The router, for calling functions.
    pub fn router(&self) -> Router {
        Router {
            api: self.invoke_api(),
            namespace: Arc::clone(&self.namespace),
        }
    }

    /// The base URL of HTTP routes, with no trailing `/`: the configured URL, else the router's load balancer, else its
    /// DNS name inside the cluster. `None` if Fission's namespace cannot be found.
    ///
    /// # Errors
    ///
    /// `Unavailable`, `Timeout` or `Unauthorized`.
    pub async fn router_url(&self) -> Result<Option<String>> {
        match self.cluster() {
            Some(cluster) => {
                Service::new(cluster, &ROUTER, cluster.settings.router_url.as_deref())?
                    .public_url()
                    .await
            }
            None => Ok(None),
        }
    }

    /// Whether the public router requires a token. Also `true` if a gateway blocks the probe of `/_version`.
    ///
    /// # Errors
    ///
    /// As [`Router::invoke`].
    pub async fn router_needs_login(&self) -> Result<bool> {
        let probe = Invocation::route("/_version").with_header("authorization", "none");
        Ok(!self.router().invoke(probe).await?.status().is_success())
    }

    /// The implementation that [`router`](Self::router) uses to call functions.
    pub fn invoke_api(&self) -> Arc<dyn InvokeApi> {
        Arc::clone(&self.invoker)
    }

    /// Reads a Package's source or deployment archive. The archive may be embedded, in the storage service or, if
    /// `options` allow it, at a foreign URL (any other address). A download is checked against its checksum.
    ///
    /// # Errors
    ///
    /// `Unsupported` for an OCI image, or a foreign URL that is not allowed; `NotFound` for an
    /// empty or pruned archive; `Corrupt`; or those of [`StorageApi`].
    #[tracing::instrument(skip_all)]
    pub async fn fetch_archive(
        &self,
        archive: &PackageArchive,
        options: DownloadOptions,
    ) -> Result<Archive> {
        let defaults = Settings::default();
        let settings = self
            .cluster()
            .map_or(&defaults, |cluster| &cluster.settings);
        storage::fetch(&*self.storage, settings, archive, options).await
    }

    /// The kubeconfig context and API server URL of the cluster, for reports.
    pub fn target(&self) -> Target {
        let cluster = self.cluster();
        cluster.map_or_else(Target::default, |cluster| cluster.api.target.clone())
    }

    /// The Kubernetes client underneath, unless this one was made [from parts](Self::from_parts).
    /// It shares the credentials and their renewal, but has none of this client's deadlines or retries.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// # let sandbox = fission_sandbox::Sandbox::start().await?;
    /// # let client = fission_client::Client::builder().with_kubeconfig(sandbox.kubeconfig()).connect().await?;
    /// let functions = kube::Api::<fission_types::Function>::all(client.kube().expect("it is connected"));
    /// let ours = functions.list(&kube::api::ListParams::default().labels("team=shop")).await?;
    /// assert!(ours.items.is_empty());
    /// # Ok(()) }
    /// ```
    #[doc(alias = "into_client")]
    pub fn kube(&self) -> Option<kube::Client> {
        Some(self.cluster()?.api.client.clone())
    }

    pub(crate) fn cluster(&self) -> Option<&Arc<Cluster>> {
        match &self.backend {
            Backend::Cluster(cluster) => Some(cluster),
            Backend::Parts(_) => None,
        }
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        (formatter.debug_struct("Client"))
            .field("namespace", &self.namespace)
            .finish_non_exhaustive()
    }
}
