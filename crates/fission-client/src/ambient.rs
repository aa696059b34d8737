//! Checks that the `FISSION_*_URL` variables of the process belong to the cluster that the client connects to.

use std::collections::BTreeMap;

use crate::Client;
use crate::cluster::{Cluster, Connection, SigningSecret};
use crate::settings::{KUBE_SERVER, PASSWORD, STORAGE_URL, Settings};

/// Whether the URLs in `variables` provably belong to the connection's cluster. No password or archive is sent to them.
pub(crate) async fn is_own(
    connection: &Connection,
    settings: &Settings,
    variables: &BTreeMap<String, String>,
) -> bool {
    if let Some(server) = variables.get(KUBE_SERVER) {
        let own = connection.target.server.as_deref();
        return own.is_none_or(|own| own == server.trim_end_matches('/'));
    }
    // Read the secrets from the cluster, so that the variables cannot vouch for themselves.
    let own = Settings {
        storage_url: variables.get(STORAGE_URL).cloned(),
        password: None,
        signing_secret: None,
        ..settings.clone()
    };
    let cluster = Cluster::new(connection.clone(), own.clone());
    let secret = cluster.read_signing_secret().await;
    if let (Some(_), Ok(SigningSecret::Known(secret))) = (&own.storage_url, secret) {
        let takes = async |secret| {
            let settings = Settings {
                signing_secret: Some(secret),
                ..own.clone()
            };
            let client = Client::of_cluster(Cluster::new(connection.clone(), settings));
            async { client?.storage().exists("probe").await }
                .await
                .is_ok()
        };
        return takes(secret).await && !takes("not the secret".into()).await;
    }
    match variables.get(PASSWORD) {
        Some(given) => (cluster.router_login().await).is_ok_and(|(_, held)| held.expose() == given),
        None => false,
    }
}
