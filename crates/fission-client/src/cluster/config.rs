//! Turning a kubeconfig, or a pod's service account, into a Kubernetes client.

use std::path::PathBuf;
use std::time::Duration;

use fission_types::{Error, ErrorKind, Result};
use kube::config::{Kubeconfig, KubeconfigError};

use crate::body::blocking;
use crate::service::is_loopback;
use crate::settings::Settings;
use crate::text::{causes, excerpt};

/// Which cluster a client leads to, for reports. It holds no credential.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct Target {
    /// The kubeconfig's context. A pod has none.
    pub context: Option<String>,
    /// The API server's URL. It is unknown if the caller brought the Kubernetes client.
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

/// A Kubernetes client, and what is known about where it leads.
pub(crate) struct Connection {
    pub(crate) client: kube::Client,
    pub(crate) target: Target,
    /// Whether this process runs in the cluster, so that Services can be dialled by name.
    pub(crate) is_in_cluster: bool,
}

impl From<kube::Client> for Connection {
    fn from(client: kube::Client) -> Self {
        Self {
            client,
            target: Target::default(),
            is_in_cluster: false,
        }
    }
}

pub(crate) async fn load(
    path: Option<PathBuf>,
    context: Option<String>,
    settings: &Settings,
) -> Result<Connection> {
    let (timeout, connect_timeout) = (settings.request_timeout(), settings.connect_timeout());
    // Files are read here, and a credential plugin may run.
    let loading = blocking(move || {
        let (mut config, context) = read_config(path, context)?;
        adjust(&mut config, connect_timeout);
        Ok(Connection {
            is_in_cluster: context.is_none(),
            target: Target {
                context,
                server: without_credentials(&config.cluster_url),
            },
            client: kube::Client::try_from(config).map_err(|error| unusable(&error))?,
        })
    });
    tokio::time::timeout(timeout, loading).await.map_err(|_| {
        let message = format!("loading the Kubernetes credentials took longer than {timeout:?}");
        Error::new(ErrorKind::Timeout, message).with_help("check that `kubectl version` works")
    })?
}

fn without_credentials(url: &http::Uri) -> Option<String> {
    let host = url.authority()?.as_str().rsplit('@').next()?;
    let path = url.path().trim_end_matches('/');
    Some(format!("{}://{host}{path}", url.scheme()?))
}

/// The namespace of the context or the pod, and whether it is a pod's.
pub(crate) fn own_namespace(
    path: Option<PathBuf>,
    context: Option<String>,
) -> Result<(String, bool)> {
    let is_named = path.is_some() || context.is_some();
    match read_config(path, context) {
        Ok((config, context)) => Ok((config.default_namespace, context.is_none())),
        Err(error) if is_named => Err(error),
        Err(_) => Ok(("default".to_owned(), false)),
    }
}

fn read_config(
    path: Option<PathBuf>,
    context: Option<String>,
) -> Result<(kube::Config, Option<String>)> {
    let may_be_in_cluster = path.is_none() && context.is_none();
    let mut kubeconfig = match path.map_or_else(read_ambient, Kubeconfig::read_from) {
        Ok(kubeconfig) => kubeconfig,
        Err(KubeconfigError::ReadConfig(..) | KubeconfigError::FindPath)
            if may_be_in_cluster && let Ok(config) = kube::Config::incluster() =>
        {
            return Ok((config, None));
        }
        Err(error) => return Err(bad_kubeconfig(&error)),
    };
    let names = kubeconfig.contexts.iter().map(|named| named.name.as_str());
    let names: Vec<&str> = names.collect();
    if let Some(wanted) = context.as_deref().filter(|wanted| !names.contains(wanted)) {
        let message = format!("the kubeconfig has no context named {wanted:?}");
        return Err(Error::new(ErrorKind::InvalidInput, message)
            .with_help(format!("its contexts are: {}", names.join(", "))));
    }
    let context = context.or(kubeconfig.current_context);
    kubeconfig.current_context = context.clone();
    let config = kube::Config::try_from(kubeconfig).map_err(|error| bad_kubeconfig(&error))?;
    Ok((config, context))
}

/// kube fails on a file of `KUBECONFIG` that does not exist, where kubectl passes over it.
fn read_ambient() -> Result<Kubeconfig, KubeconfigError> {
    let list = std::env::var_os("KUBECONFIG").unwrap_or_default();
    let mut files = std::env::split_paths(&list)
        .filter(|path| path.exists())
        .map(Kubeconfig::read_from);
    let first = files.next().unwrap_or_else(Kubeconfig::read)?;
    files.try_fold(first, |merged, next| merged.merge(next?))
}

fn adjust(config: &mut kube::Config, connect_timeout: Duration) {
    // kube would repeat any request for minutes, writes included.
    config.default_retry = false;
    config.connect_timeout = Some(connect_timeout);
    let is_ambient = |proxy: &http::Uri| {
        let variables = ["HTTPS_PROXY", "https_proxy"].map(std::env::var);
        let mut ambient = variables.into_iter().flatten();
        ambient.any(|text| text.parse::<http::Uri>().is_ok_and(|uri| uri == *proxy))
    };
    if config.cluster_url.host().is_some_and(is_loopback) {
        config.proxy_url.take_if(|proxy| is_ambient(proxy));
    }
}

fn bad_kubeconfig(error: &KubeconfigError) -> Error {
    let problem = match error {
        // The parser's own message quotes the file, credentials included.
        KubeconfigError::Parse(cause) => match cause.location() {
            Some(location) => format!("it is malformed at line {}", location.line()),
            None => "it is malformed".to_owned(),
        },
        other => other.to_string(),
    };
    let message = format!("no usable kubeconfig: {problem}");
    Error::new(ErrorKind::InvalidInput, message)
        .with_help("name a kubeconfig, or set KUBECONFIG; `kubectl config view` shows what is read")
}

fn unusable(error: &kube::Error) -> Error {
    credential_failure(error).unwrap_or_else(|| {
        let problem = match error {
            // kube's own message quotes the URL, password included.
            kube::Error::ProxyProtocolUnsupported { proxy_url }
            | kube::Error::ProxyProtocolDisabled { proxy_url, .. } => {
                let scheme = proxy_url.scheme_str().unwrap_or_default();
                format!("this build does not support its proxy's protocol, {scheme:?}")
            }
            other => other.to_string(),
        };
        let message = format!("the kubeconfig cannot be used: {problem}");
        Error::new(ErrorKind::InvalidInput, message)
    })
}

/// Describes a failure to obtain credentials, leaving out what a plugin printed on standard output.
pub(crate) fn credential_failure(error: &kube::Error) -> Option<Error> {
    use kube::client::AuthError;
    let failure = match error {
        kube::Error::Auth(failure) => failure,
        // The renewal of a token fails inside the request's middleware.
        other => causes(other).find_map(|cause| cause.downcast_ref())?,
    };
    let problem = match failure {
        AuthError::AuthExecRun { out, .. } => {
            format!("its plugin failed: {}", excerpt(&out.stderr))
        }
        AuthError::AuthExecParse(_) => "its plugin did not print an ExecCredential".to_owned(),
        other => other.to_string(),
    };
    let message = format!("the kubeconfig yields no credentials: {problem}");
    Some(Error::new(ErrorKind::Unauthorized, message).with_help("log in to the cluster again"))
}
