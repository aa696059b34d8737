//! Turning a kubeconfig, or a pod's service account, into a Kubernetes client.

use std::path::PathBuf;

use fission_types::Result;

use super::credentials::Credentials;
use super::kubeconfig;
use crate::body::blocking;
use crate::settings::Settings;

/// Identifies a client's cluster, for reports. It holds no credential.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct Target {
    /// The kubeconfig's context, or `None` if no kubeconfig is used, as in a pod.
    pub context: Option<String>,
    /// The API server's URL, or `None` if the caller supplied the Kubernetes client.
    pub server: Option<String>,
}

/// Such as `staging (https://10.0.0.1:6443)`.
impl std::fmt::Display for Target {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match (&self.context, &self.server) {
            (Some(context), Some(server)) => write!(formatter, "{context} ({server})"),
            (Some(only), None) | (None, Some(only)) => formatter.write_str(only),
            (None, None) => formatter.write_str("the given cluster"),
        }
    }
}

/// A Kubernetes client, and what is known about its cluster.
#[derive(Clone)]
pub(crate) struct Connection {
    pub(crate) client: kube::Client,
    pub(crate) target: Target,
    /// The credentials that `client` uses. `None` if the caller supplied the client.
    pub(super) credentials: Option<Credentials>,
    /// Whether this process runs in the cluster, so that Services can be dialled by name.
    pub(crate) is_in_cluster: bool,
}

impl From<kube::Client> for Connection {
    fn from(client: kube::Client) -> Self {
        Self {
            client,
            target: Target::default(),
            credentials: None,
            is_in_cluster: false,
        }
    }
}

impl Connection {
    pub(crate) async fn load(
        path: Option<PathBuf>,
        context: Option<String>,
        settings: &Settings,
    ) -> Result<Self> {
        let (mut config, context) = blocking(move || kubeconfig::read(path, context)).await?;
        // kube would retry any request for minutes, writes included.
        config.default_retry = false;
        config.connect_timeout = Some(settings.connect_timeout());
        let server = without_credentials(&config.cluster_url);
        let credentials = Credentials::new(config);
        credentials.session().await?;
        Ok(Self {
            client: credentials.client(),
            credentials: Some(credentials),
            is_in_cluster: context.is_none(),
            target: Target { context, server },
        })
    }
}

fn without_credentials(url: &http::Uri) -> Option<String> {
    let host = url.authority()?.as_str().rsplit('@').next()?;
    let path = url.path().trim_end_matches('/');
    Some(format!("{}://{host}{path}", url.scheme()?))
}
