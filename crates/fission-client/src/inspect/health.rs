//! A health check of the cluster, and of this account's access to it.

use std::fmt;

use fission_types::{Error, ErrorKind, Kind, Release, Result};
use futures::{StreamExt, TryStreamExt, stream};
use http::StatusCode;
use k8s_openapi::api::authorization::v1::SelfSubjectAccessReview;
use k8s_openapi::api::core::v1::Pod;
use kube::api::PostParams;
use tracing::instrument;

use crate::cluster::{Cluster, Collection, Permission};
use crate::settings::{INTERNAL_ROUTER_URL, ROUTER_URL, STORAGE_URL};
use crate::{Client, Invocation};

const CONCURRENT_REVIEWS: usize = 8;

/// What [`Client::health`] found. `Display` gives it as a few lines of text.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct HealthReport {
    /// The server's release.
    pub release: Release,
    /// The namespace that was examined: the client's.
    pub namespace: String,
    /// Whether Fission's controllers watch that namespace, or `None` if this account may not find out.
    pub is_namespace_served: Option<bool>,
    /// The namespaces that Fission is known to serve.
    pub served_namespaces: Vec<String>,
    /// The permissions that this account lacks, of those needed with the client's settings.
    pub missing_permissions: Vec<MissingPermission>,
    /// Why the router cannot be used, login included, or `None` if it can.
    pub router_error: Option<Error>,
    /// Why the storage service cannot be used, signatures included, or `None` if it can.
    pub storage_error: Option<Error>,
}

/// A permission that this account lacks.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct MissingPermission {
    /// Such as `create functions.fission.io in namespace shop`.
    pub permission: String,
    /// What it is needed for.
    pub purpose: String,
}

impl HealthReport {
    /// Whether the check found no problem.
    pub fn is_healthy(&self) -> bool {
        self.is_namespace_served != Some(false)
            && self.missing_permissions.is_empty()
            && self.router_error.is_none()
            && self.storage_error.is_none()
    }
}

impl fmt::Display for HealthReport {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let served = match self.is_namespace_served {
            Some(true) => "served".to_owned(),
            Some(false) => format!(
                "not served; Fission serves {}",
                self.served_namespaces.join(", ")
            ),
            None => "this account cannot see whether it is served".to_owned(),
        };
        write!(
            formatter,
            "release: {}\nnamespace {}: {served}",
            self.release, self.namespace
        )?;
        for (name, error) in [
            ("router", &self.router_error),
            ("storage", &self.storage_error),
        ] {
            match error {
                Some(error) => write!(formatter, "\n{name}: {error}")?,
                None => write!(formatter, "\n{name}: ok")?,
            }
        }
        for MissingPermission {
            permission,
            purpose,
        } in &self.missing_permissions
        {
            write!(formatter, "\nmissing: {permission}, for {purpose}")?;
        }
        Ok(())
    }
}

impl Client {
    /// Checks the release, the namespace, this account's permissions, the router and the storage
    /// service. It stores nothing and runs no function.
    ///
    /// # Errors
    ///
    /// As [`Client::server`]. Trouble with the router or the storage service is in the report.
    #[instrument(skip_all)]
    pub async fn health(&self) -> Result<HealthReport> {
        let release = self.server().await?.release();
        let storage = self.storage();
        let (served, missing_permissions, probe, lookup) = tokio::join!(
            self.served(self.namespace()),
            self.missing_permissions(release),
            self.try_router(),
            // Any server can answer 404 for one id; only the storage service gives a list.
            storage.list(),
        );
        let (is_namespace_served, served) = served?;
        Ok(HealthReport {
            release,
            namespace: self.namespace().to_owned(),
            is_namespace_served,
            served_namespaces: served.into_iter().collect(),
            missing_permissions: missing_permissions?,
            router_error: probe.err(),
            storage_error: lookup
                .err()
                .filter(|error| error.kind() != ErrorKind::Unsupported),
        })
    }

    async fn try_router(&self) -> Result<()> {
        let Some(cluster) = self.cluster() else {
            return Ok(());
        };
        let probe = Invocation::route("/fission-sdk-health").into_probe();
        let status = self
            .router()
            .invoke(probe.with_timeout(cluster.api.timeout))
            .await?
            .status();
        // A gateway may not know the probe's method.
        if !status.is_server_error() || status == StatusCode::NOT_IMPLEMENTED {
            return Ok(());
        }
        let message = format!("the router, or a gateway before it, answered {status}");
        Err(Error::new(ErrorKind::Unavailable, message)
            .with_status(status.as_u16())
            .with_help(format!(
                "check that the router is running, and {ROUTER_URL} if it is set"
            )))
    }

    async fn missing_permissions(&self, release: Release) -> Result<Vec<MissingPermission>> {
        let Some(cluster) = self.cluster() else {
            return Ok(Vec::new());
        };
        let mut needs = own_needs(self.namespace(), release);
        needs.extend(forwarding_needs(cluster, release).await?);
        let reviews = stream::iter(needs).map(|need| review(cluster, need));
        let verdicts: Vec<_> = reviews.buffered(CONCURRENT_REVIEWS).try_collect().await?;
        Ok(verdicts.into_iter().flatten().collect())
    }
}

/// A permission that the SDK may need, and what for.
type Need = (Permission, String);

fn own_needs(namespace: &str, release: Release) -> Vec<Need> {
    let objects = |kind| Collection::fission(kind, Some(namespace));
    let mut needs = Vec::new();
    for kind in [
        Kind::Environment,
        Kind::Package,
        Kind::Function,
        Kind::HttpTrigger,
    ] {
        for verb in ["get", "list", "watch", "create", "update", "delete"] {
            needs.push((objects(kind).permission(verb), "deploying".to_owned()));
        }
    }
    if Kind::Package.has_status_subresource(release) {
        let permission = objects(Kind::Package).permission("update").on("status");
        needs.push((permission, "rebuilding packages".to_owned()));
    }
    let pods = Collection::namespaced::<Pod>(namespace);
    for permission in [pods.permission("list"), pods.permission("get").on("log")] {
        needs.push((permission, "logs and diagnosis".to_owned()));
    }
    needs
}

/// The permissions that port-forwarding needs. Secrets are left out: calling each service shows if they are needed.
async fn forwarding_needs(cluster: &Cluster, release: Release) -> Result<Vec<Need>> {
    let settings = &cluster.settings;
    let unset = [
        (ROUTER_URL, settings.router_url.is_none()),
        (
            INTERNAL_ROUTER_URL,
            settings.internal_router_url.is_none() && release >= Release::V1_23,
        ),
        (STORAGE_URL, settings.storage_url.is_none()),
    ];
    let unset: Vec<&str> = unset
        .iter()
        .filter(|(_, is_unset)| *is_unset)
        .map(|(name, _)| *name)
        .collect();
    if unset.is_empty() || cluster.is_in_cluster {
        return Ok(Vec::new());
    }
    let purpose = format!("port-forwarding, unless you set {}", unset.join(", "));
    let pods = Collection::namespaced::<Pod>(&cluster.install_namespace().await?);
    let needs = [
        pods.permission("list"),
        pods.permission("get").on("portforward"),
    ];
    Ok(needs.map(|needed| (needed, purpose.clone())).into())
}

async fn review(cluster: &Cluster, (needed, purpose): Need) -> Result<Option<MissingPermission>> {
    let mut question = SelfSubjectAccessReview::default();
    question.spec.resource_attributes = Some(needed.attributes());
    let reviews = Collection::all::<SelfSubjectAccessReview>();
    let call = reviews.create(&PostParams::default(), &question)?;
    let answer: SelfSubjectAccessReview = cluster.api.json(&call).await?;
    let is_allowed = answer.status.is_some_and(|status| status.allowed);
    Ok((!is_allowed).then(|| MissingPermission {
        permission: needed.to_string(),
        purpose,
    }))
}
