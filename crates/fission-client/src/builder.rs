//! Configuring a [`Client`].

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use fission_types::{Credential, Error, ErrorKind, Release, Result, is_dns_label};

use crate::cluster::{self, Cluster, Connection};
use crate::service::root_certificates;
use crate::settings::{self, ADDRESSES, CREDENTIALS, KUBE_SERVER, Settings};
use crate::{Client, Retries, ambient};

/// Configures a [`Client`]. A kubeconfig is enough: the client looks up Fission's addresses and credentials in the
/// cluster. Setting one here avoids its look-up, and the permission that the look-up needs.
///
/// A builder call wins over an environment variable. No `FISSION_*` variable is read unless
/// [`with_process_env`](Self::with_process_env) or [`with_env`](Self::with_env) is called.
///
/// ```no_run
/// # async fn example() -> fission_types::Result<()> {
/// let client = fission_client::Client::builder()
///     .with_context("staging")
///     .with_namespace("shop")
///     .with_router_url("https://functions.example.com")
///     .connect()
///     .await?;
/// # Ok(()) }
/// ```
#[derive(Clone, Default)]
#[must_use]
#[doc(alias("Config", "KubeConfigOptions"))]
pub struct ClientBuilder {
    kubeconfig: Option<PathBuf>,
    context: Option<String>,
    kube_client: Option<kube::Client>,
    variables: BTreeMap<String, String>,
    /// The variables that this process was started with, which may be meant for another cluster.
    ambient: BTreeMap<String, String>,
    settings: Settings,
}

macro_rules! settings {
    ($($(#[$doc:meta])+ $method:ident($field:ident: $type:ty);)+) => {$(
        $(#[$doc])+
        pub fn $method(mut self, $field: $type) -> Self {
            self.settings.$field = Some($field.into());
            self
        }
    )+};
}

impl ClientBuilder {
    /// Reads this kubeconfig. Without one the client reads `KUBECONFIG` or `~/.kube/config`, and
    /// failing that uses the pod's service account.
    pub fn with_kubeconfig(mut self, path: impl Into<PathBuf>) -> Self {
        self.kubeconfig = Some(path.into());
        self
    }

    /// Uses this context of the kubeconfig, in place of its current one.
    pub fn with_context(mut self, context: impl Into<String>) -> Self {
        self.context = Some(context.into());
        self
    }

    /// Uses your own Kubernetes client in place of a kubeconfig.
    ///
    /// Fission's services are then reached by port-forward, even from a pod, unless their URLs
    /// are set.
    pub fn with_kube_client(mut self, client: kube::Client) -> Self {
        self.kube_client = Some(client);
        self
    }

    /// Reads the Fission CLI's environment variables from a map. Each setter names the variable that it overrides.
    pub fn with_env(
        mut self,
        variables: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>,
    ) -> Self {
        self.variables.extend(settings::relevant(variables));
        self
    }

    /// Reads the Fission CLI's variables from this process's environment. [`with_env`](Self::with_env) overrides them.
    ///
    /// If you also name a kubeconfig or context, the environment's URLs are used only if the client can confirm that
    /// they belong to that cluster. The check may take a few requests when connecting.
    pub fn with_process_env(mut self) -> Self {
        let variables = std::env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        });
        self.ambient = settings::relevant(variables).collect();
        self.ambient.retain(|_, value| !value.is_empty());
        self
    }

    settings! {
        /// The namespace of the objects (`FISSION_DEFAULT_NAMESPACE`); the context's by default.
        with_namespace(namespace: impl Into<String>);
        /// Where Fission is installed (`FISSION_NAMESPACE`). By default the client looks for it.
        with_install_namespace(install_namespace: impl Into<String>);
        /// The Fission release that the server runs. By default the client detects it.
        with_release(release: Release);
        /// The public router (`FISSION_ROUTER_URL`), in place of a port-forward.
        with_router_url(router_url: impl Into<String>);
        /// The internal router (`FISSION_ROUTER_INTERNAL_URL`), which serves calls by function name from v1.23.
        with_internal_router_url(internal_router_url: impl Into<String>);
        /// The storage service (`FISSION_STORAGESVC_URL`). This URL is never written into a Package.
        with_storage_url(storage_url: impl Into<String>);
        /// The router's username (`FISSION_AUTH_USERNAME`); `admin` if only a password is set.
        with_username(username: impl Into<String>);
        /// The router's password (`FISSION_AUTH_PASSWORD`), in place of reading its Secret.
        with_password(password: impl Into<Credential>);
        /// A router token (`FISSION_AUTH_TOKEN`), used until the router refuses it.
        with_token(token: impl Into<Credential>);
        /// The router's login path (`FISSION_AUTH_URI`).
        with_login_path(login_path: impl Into<String>);
        /// The secret that signs internal requests (`FISSION_INTERNAL_AUTH_SECRET`), in place of
        /// reading its Secret.
        with_signing_secret(signing_secret: impl Into<Credential>);
        /// The name of the Secret that holds the signing secret (`FISSION_INTERNAL_AUTH_SECRET_NAME`).
        with_signing_secret_name(signing_secret_name: impl Into<String>);
        /// How long opening one connection may take. 10 seconds by default.
        with_connect_timeout(connect_timeout: Duration);
        /// How long a call to the Kubernetes API may take with its retries, and how long a
        /// transfer may stall (`FISSION_HTTP_TIMEOUT`). 30 seconds by default. A transfer that
        /// keeps moving is never cut.
        with_request_timeout(request_timeout: Duration);
        /// How long an invocation may take with its retries (`FISSION_INVOKE_TIMEOUT`). The
        /// default of 150 seconds fits a cold start and a run of Fission's default 60 seconds each.
        with_invoke_timeout(invoke_timeout: Duration);
        /// The largest function reply, or page of a list, that is read into memory. 256 MiB by default. The limit does
        /// not apply to archives or streamed replies.
        with_max_reply_bytes(max_reply_bytes: u64);
    }

    /// Sets how often, and after what pauses, failed requests are retried.
    pub fn with_retries(mut self, retries: Retries) -> Self {
        self.settings.retry = retries;
        self
    }

    /// Also trusts these PEM certificates for `https` router, storage and archive URLs.
    pub fn with_root_certificate(mut self, pem: impl Into<Vec<u8>>) -> Self {
        self.settings.root_certificates.push(pem.into());
        self
    }

    /// The namespace that a connected client would work in. This contacts no cluster and runs no credential plugin. If
    /// no kubeconfig is named or found, the namespace is `default`.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidInput`] for a bad namespace or variable, or if the kubeconfig or
    /// context that was named cannot be read.
    pub fn default_namespace(&self) -> Result<String> {
        let settings = self.settings_with(&self.ambient)?;
        let (own, is_in_cluster) = match (&settings.namespace, &self.kube_client) {
            (Some(namespace), _) => return Ok(namespace.clone()),
            (None, Some(client)) => (client.default_namespace().to_owned(), false),
            (None, None) => cluster::own_namespace(self.kubeconfig.clone(), self.context.clone())?,
        };
        Ok(settings.namespace(&own, is_in_cluster))
    }

    /// Reads the configuration, runs the kubeconfig's credential plugin if there is one, and builds the client. An
    /// unreachable cluster, or one without Fission, is reported by the first call that needs it.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidInput`] for a missing or bad kubeconfig, context, URL, namespace or
    /// variable; [`ErrorKind::Unauthorized`] if a credential plugin fails.
    #[tracing::instrument(skip_all)]
    pub async fn connect(mut self) -> Result<Client> {
        let mut settings = self.settings_with(&self.ambient)?;
        let connection = match self.kube_client.take() {
            Some(client) => client.into(),
            None => {
                Connection::load(self.kubeconfig.clone(), self.context.clone(), &settings).await?
            }
        };
        if self.may_mix_clusters()? && !ambient::is_own(&connection, &settings, &self.ambient).await
        {
            for name in ADDRESSES.iter().chain(&CREDENTIALS) {
                self.ambient.remove(*name);
            }
            settings = self.settings_with(&self.ambient)?;
            settings.has_foreign_addresses = true;
        }
        Client::of_cluster(Cluster::new(connection, settings))
    }

    /// Whether a URL would come from the process's environment, which may describe another cluster than the chosen one.
    fn may_mix_clusters(&self) -> Result<bool> {
        let addresses = |variables| {
            let found: Settings = self.settings_with(variables)?;
            Ok::<_, Error>([
                found.router_url,
                found.internal_router_url,
                found.router_metrics_url,
                found.storage_url,
            ])
        };
        let is_named = self.kubeconfig.is_some() || self.context.is_some();
        Ok((is_named || self.ambient.contains_key(KUBE_SERVER))
            && addresses(&self.ambient)? != addresses(&BTreeMap::new())?)
    }

    fn settings_with(&self, ambient: &BTreeMap<String, String>) -> Result<Settings> {
        let mut variables = ambient.clone();
        variables.extend(self.variables.clone());
        let settings = self.settings.clone().filled_from(&variables)?;
        let mut namespaces = settings.namespace.iter().chain(&settings.install_namespace);
        if let Some(namespace) = namespaces.find(|namespace| !is_dns_label(namespace)) {
            let message = format!("{namespace:?} is not a valid namespace");
            return Err(Error::new(ErrorKind::InvalidInput, message)
                .with_help("use at most 63 lower-case letters, digits and '-'"));
        }
        root_certificates(&settings)?;
        Ok(settings)
    }
}

/// Leaves out the variables and the URLs, which may hold secrets.
impl fmt::Debug for ClientBuilder {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        (formatter.debug_struct("ClientBuilder"))
            .field("kubeconfig", &self.kubeconfig)
            .field("context", &self.context)
            .field("namespace", &self.settings.namespace)
            .finish_non_exhaustive()
    }
}
