//! Detecting a server's Fission release from the features that it supports. This works for patch and vendor builds too.

use std::collections::BTreeSet;
use std::sync::Arc;

use fission_types::{Error, ErrorKind, Kind, Release, Result};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResourceList;

use super::{Call, Cluster, unless};
use crate::body::blocking;

/// What a Fission server supports.
#[derive(Clone, Debug, PartialEq)]
pub struct ServerInfo {
    release: Release,
    /// Plurals, and `plural/status` where that subresource exists.
    resources: BTreeSet<String>,
}

impl ServerInfo {
    /// Describes a stock install of `release`.
    #[must_use]
    pub fn new(release: Release) -> Self {
        let mut resources = BTreeSet::new();
        for kind in Kind::all().iter().filter(|kind| kind.since() <= release) {
            resources.insert(kind.plural().to_owned());
            if kind.has_status_subresource(release) {
                resources.insert(format!("{}/status", kind.plural()));
            }
        }
        Self { release, resources }
    }

    /// The Fission release that the server behaves like.
    #[must_use]
    pub fn release(&self) -> Release {
        self.release
    }

    /// Whether the server has the CRD of a kind.
    #[must_use]
    pub fn serves(&self, kind: Kind) -> bool {
        self.resources.contains(kind.plural())
    }

    /// Whether a kind's status is written apart from the object, through `/status`.
    #[must_use]
    pub fn has_status_subresource(&self, kind: Kind) -> bool {
        self.resources
            .contains(&format!("{}/status", kind.plural()))
    }

    /// Infers the release from API discovery, in which v1.23 looks like v1.22, and v1.26 like v1.25.
    fn discovered(resources: BTreeSet<String>) -> Self {
        let landmarks = [
            ("functionversions", Release::Main),
            ("fissiontenants", Release::V1_27),
            ("packages/status", Release::V1_25),
            ("messagequeuetriggers/status", Release::V1_24),
        ];
        let newest = landmarks.iter().find(|(name, _)| resources.contains(*name));
        let release = newest.map_or(Release::V1_22, |(_, release)| *release);
        Self { release, resources }
    }

    pub(crate) fn require(&self, kind: Kind) -> Result<()> {
        if self.serves(kind) {
            return Ok(());
        }
        let message = format!("this Fission install has no {kind} objects");
        let help = format!("they need the CRDs of Fission {} or later", kind.since());
        Err(Error::new(ErrorKind::Unsupported, message).with_help(help))
    }
}

impl Cluster {
    /// The server's kinds and approximate release, from one discovery request. That is enough to adapt a write.
    pub(crate) async fn discovery(&self) -> Result<Arc<ServerInfo>> {
        let load = || async {
            let list: APIResourceList = self.api.json(&Call::at("/apis/fission.io/v1")?).await?;
            let names = list.resources.into_iter().map(|resource| resource.name);
            Ok(ServerInfo::discovered(names.collect()))
        };
        self.discovery.get(load).await
    }

    pub(crate) async fn server(&self) -> Result<Arc<ServerInfo>> {
        let load = || async {
            let mut server = ServerInfo::clone(&*self.discovery().await?);
            server.release = match (self.settings.release, server.release) {
                (Some(configured), _) => configured,
                (None, Release::V1_22) if self.has_internal_router().await? => Release::V1_23,
                (None, Release::V1_25) if self.schema_has("idleTimeoutSeconds").await? => {
                    Release::V1_26
                }
                (None, discovered) => discovered,
            };
            Ok(server)
        };
        self.server.get(load).await
    }

    /// The release, with no request if it was configured.
    pub(crate) async fn release(&self) -> Result<Release> {
        match self.settings.release {
            Some(release) => Ok(release),
            None => Ok(self.server().await?.release),
        }
    }

    /// Distinguishes v1.23 from v1.22, whose CRDs have the same Fission fields.
    async fn has_internal_router(&self) -> Result<bool> {
        if self.settings.internal_router_url.is_some() {
            return Ok(true);
        }
        match unless(ErrorKind::Forbidden, self.service("router-internal").await)? {
            Some(service) => Ok(service.is_some()),
            // The pod schema that v1.23 embeds is one Kubernetes release newer.
            None => self.schema_has("workloadRef").await,
        }
    }

    /// Whether the published schemas, which every account may read, have a field of this name.
    async fn schema_has(&self, field: &str) -> Result<bool> {
        let call = Call::at("/openapi/v3/apis/fission.io/v1")?;
        let schemas = match self.api.send(&call).await.result {
            Ok(reply) => reply.body,
            Err(error) if matches!(error.kind(), ErrorKind::Unavailable | ErrorKind::Timeout) => {
                return Err(error);
            }
            Err(error) => {
                tracing::warn!(%error, "no published schemas: assuming the older of two releases");
                return Ok(false);
            }
        };
        let key = format!("\"{field}\"");
        blocking(move || Ok(String::from_utf8_lossy(&schemas).contains(&key))).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn discovery_gives_the_oldest_release_with_those_resources() {
        use Release::{Main, V1_22, V1_23, V1_24, V1_25, V1_26, V1_27};
        let actual = [V1_22, V1_23, V1_24, V1_25, V1_26, V1_27, Main];
        let expected = [V1_22, V1_22, V1_24, V1_25, V1_25, V1_27, Main];
        let discover = |release| ServerInfo::discovered(ServerInfo::new(release).resources);
        let seen = actual.map(|release| discover(release).release);
        assert_eq!(seen, expected);
    }
}
