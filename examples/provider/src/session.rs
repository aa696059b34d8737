//! The provider's own attributes, and the connection that they describe.

use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::Duration;

use fission_sdk::client::{Client, ClientBuilder};
use fission_sdk::deploy::{Cancellation, DeployOptions, Fission};
use fission_sdk::types::GoDuration;
use tokio::sync::RwLock;

use crate::attribute::{Attribute, Type};
use crate::diagnostics::failure;
use crate::peers::Peers;
use crate::plugin::Object;
use crate::plugin::messages::Diagnostic;

pub(crate) enum Effect {
    Client(fn(ClientBuilder, &str) -> ClientBuilder),
    Timeout(fn(DeployOptions, Duration) -> DeployOptions),
}

pub(crate) static SETTINGS: LazyLock<Vec<(Attribute, Effect)>> = LazyLock::new(|| {
    use Effect::{Client, Timeout};
    let plain = |name, description| Attribute::new(name, Type::Text, description);
    let secret = |name, description| plain(name, description).sensitive();
    vec![
        (
            plain(
                "kubeconfig_path",
                "The kubeconfig; it may start with `~/`. By default `KUBECONFIG`, `~/.kube/config`, or the pod's service account.",
            ),
            Client(|client, path| client.with_kubeconfig(expand_home(path))),
        ),
        (
            plain(
                "kube_context",
                "The kubeconfig's context. By default its current one.",
            ),
            Client(|client, context| client.with_context(context)),
        ),
        (
            plain(
                "namespace",
                "The namespace of resources that name none. By default `FISSION_DEFAULT_NAMESPACE`, the context's, or `default`.",
            ),
            Client(|client, namespace| client.with_namespace(namespace)),
        ),
        (
            plain(
                "fission_namespace",
                "Where Fission is installed (`FISSION_NAMESPACE`). By default it is looked for.",
            ),
            Client(|client, namespace| client.with_install_namespace(namespace)),
        ),
        (
            secret(
                "router_url",
                "The router (`FISSION_ROUTER_URL`), in place of a port-forward.",
            ),
            Client(|client, url| client.with_router_url(url)),
        ),
        (
            secret(
                "router_internal_url",
                "The router's internal listener (`FISSION_ROUTER_INTERNAL_URL`).",
            ),
            Client(|client, url| client.with_internal_router_url(url)),
        ),
        (
            secret(
                "storage_url",
                "The storage service (`FISSION_STORAGESVC_URL`), in place of a port-forward.",
            ),
            Client(|client, url| client.with_storage_url(url)),
        ),
        (
            secret(
                "username",
                "The router's username (`FISSION_AUTH_USERNAME`).",
            ),
            Client(|client, username| client.with_username(username)),
        ),
        (
            secret(
                "password",
                "The router's password (`FISSION_AUTH_PASSWORD`), in place of reading its Secret.",
            ),
            Client(|client, password| client.with_password(password)),
        ),
        (
            secret("token", "A router token (`FISSION_AUTH_TOKEN`)."),
            Client(|client, token| client.with_token(token)),
        ),
        (
            secret(
                "signing_secret",
                "Signs requests to storage (`FISSION_INTERNAL_AUTH_SECRET`), in place of reading its Secret.",
            ),
            Client(|client, secret| client.with_signing_secret(secret)),
        ),
        (
            plain(
                "build_timeout",
                "How long a build may take. By default `10m`.",
            ),
            Timeout(DeployOptions::with_build_timeout),
        ),
        (
            plain(
                "pod_timeout",
                "How long new pods may take to become ready. By default `5m`.",
            ),
            Timeout(DeployOptions::with_pod_timeout),
        ),
        (
            plain(
                "controller_timeout",
                "How long Fission may take to admit a route or finish a deletion. By default `1m`.",
            ),
            Timeout(DeployOptions::with_controller_timeout),
        ),
    ]
});

/// A configured provider, for one plan or one apply.
pub(crate) struct Session {
    /// `None` while a setting is unknown, as when the cluster is made in the same run.
    pub(crate) fission: Option<Fission>,
    configured_namespace: Option<String>,
    pub(crate) peers: Peers,
    /// Each write holds this lock shared. A write that lengthens an environment's grace period holds it exclusively,
    /// since it replaces the pods of functions that other writes may be changing.
    pub(crate) writing: RwLock<()>,
}

impl Session {
    /// Builds the client from the provider's configuration. It sends no request.
    pub(crate) async fn open(config: &Object, stop: Cancellation) -> Result<Self, Diagnostic> {
        let (mut client, mut options) = (
            Client::builder().with_process_env(),
            DeployOptions::default().with_cancellation(stop),
        );
        for (attribute, effect) in SETTINGS.iter() {
            match (config.text(attribute.name), effect) {
                (Some(value), Effect::Client(apply)) => client = apply(client, value),
                (Some(value), Effect::Timeout(apply)) => {
                    options = apply(options, timeout(attribute.name, value)?)
                }
                (None, _) => {}
            }
        }
        let mut fission = None;
        if SETTINGS
            .iter()
            .all(|(attribute, _)| config.is_known(attribute.name))
        {
            let client = client
                .connect()
                .await
                .map_err(|error| failure("Cannot configure the provider", &error))?;
            fission = Some(Fission::new(client).with_options(options));
        }
        Ok(Self {
            fission,
            configured_namespace: config.text("namespace").map(Into::into),
            peers: Peers::default(),
            writing: RwLock::default(),
        })
    }

    pub(crate) fn connected(&self) -> Result<&Fission, Diagnostic> {
        self.fission.as_ref().ok_or_else(|| {
            Diagnostic::error(
                "Provider configuration is unknown",
                "It depends on values that are not known yet. Apply those resources first.",
            )
        })
    }

    /// The namespace of a resource that names none and is now in `present`. Only the configuration
    /// moves it: a different kubeconfig or environment must never cause a replacement.
    pub(crate) fn namespace_for<'a>(&'a self, present: Option<&'a str>) -> Option<&'a str> {
        let ambient = self
            .fission
            .as_ref()
            .map(|fission| fission.client().namespace());
        self.configured_namespace.as_deref().or(present).or(ambient)
    }
}

fn timeout(name: &str, text: &str) -> Result<Duration, Diagnostic> {
    let parsed = text
        .parse::<GoDuration>()
        .ok()
        .and_then(|duration| duration.to_std());
    parsed
        .filter(|duration| !duration.is_zero())
        .ok_or_else(|| {
            Diagnostic::error(
                "Invalid value",
                format!(
                    "`{name}` must be a positive duration such as `90s` or `15m`, not {text:?}."
                ),
            )
            .on(name)
        })
}

fn expand_home(path: &str) -> PathBuf {
    path.strip_prefix("~/")
        .zip(std::env::home_dir())
        .map_or_else(|| path.into(), |(rest, home)| home.join(rest))
}
