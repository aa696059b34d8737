//! The Kubernetes side of one Fission install.

mod api_server;
mod call;
mod connection;
mod credentials;
mod install;
mod kubeconfig;
mod plugin;
mod proxy;
mod refusal;
mod server;
#[cfg(test)]
mod tests;

use fission_types::{Credential, Error};

pub(crate) use self::api_server::{ApiServer, List, unless};
pub(crate) use self::call::{Call, Collection, Permission, encode};
pub(crate) use self::connection::Connection;
pub use self::connection::Target;
pub use self::install::Component;
pub(crate) use self::kubeconfig::own_namespace;
pub(crate) use self::refusal::is_history_lost;
pub use self::server::ServerInfo;
use crate::cached::Cached;
use crate::settings::{KUBE_SERVER, Settings};

/// The state that all parts of a client share. Each cached value is looked up on first use.
pub(crate) struct Cluster {
    pub(crate) api: ApiServer,
    pub(crate) settings: Settings,
    /// The namespace that the client was connected for.
    pub(crate) namespace: String,
    pub(crate) is_in_cluster: bool,
    pub(crate) signing_secret: Cached<SigningSecret>,
    install_namespace: Cached<Option<String>>,
    executor: Cached<Option<Component>>,
    discovery: Cached<ServerInfo>,
    server: Cached<ServerInfo>,
}

/// The secret that requests to Fission's internal services are signed with.
pub(crate) enum SigningSecret {
    Known(Credential),
    /// The install has no signing secret, so it checks no signature.
    Absent,
    /// This account may not read the secret. Requests go unsigned, and this error is reported if one is refused.
    Hidden(Error),
}

impl Cluster {
    pub(crate) fn new(connection: Connection, settings: Settings) -> Self {
        let is_in_cluster = connection.is_in_cluster;
        Self {
            namespace: settings.namespace(connection.client.default_namespace(), is_in_cluster),
            is_in_cluster,
            api: ApiServer::new(connection, &settings),
            settings,
            signing_secret: Cached::default(),
            install_namespace: Cached::default(),
            executor: Cached::default(),
            discovery: Cached::default(),
            server: Cached::default(),
        }
    }

    /// If the environment's URLs were ignored, adds help that says how to have them used.
    pub(crate) fn explain_unused_addresses(&self, error: Error) -> Error {
        match &self.api.target.server {
            Some(server) if self.settings.has_foreign_addresses => error.with_help(format!(
                "the exported FISSION_*_URL and their credentials were not used, as they may be \
                 another cluster's; if they are this one's, set {KUBE_SERVER}={server}"
            )),
            _ => error,
        }
    }
}
