//! Which namespaces Fission serves, and which Secrets and ConfigMaps they hold.

use std::collections::BTreeSet;

use fission_types::{ErrorKind, Kind, Result};
use k8s_openapi::api::core::v1::{ConfigMap, Namespace, Secret};
use kube::core::PartialObjectMeta;
use tracing::instrument;

use crate::cluster::{Cluster, Collection, Component, unless};
use crate::{Client, ListOptions, ResourceApiExt, Scope};

/// The tenancy mode `cluster` never serves these namespaces, nor Fission's own.
const SYSTEM_NAMESPACES: [&str; 3] = ["kube-system", "kube-public", "kube-node-lease"];

impl Client {
    /// Whether Fission's controllers watch a namespace. Elsewhere, objects are accepted and then
    /// ignored. It is `None` if this account may not read the executor's Deployment.
    ///
    /// # Errors
    ///
    /// `Unavailable`, `Timeout` or `Unauthorized`.
    #[instrument(skip(self))]
    pub async fn serves_namespace(&self, namespace: &str) -> Result<Option<bool>> {
        Ok(self.served(namespace).await?.0)
    }

    /// The names of a namespace's Secrets, or `None` if this account may not list them. Only
    /// metadata is read.
    ///
    /// # Errors
    ///
    /// `Unavailable`, `Timeout` or `Unauthorized`.
    pub async fn secret_names(&self, namespace: &str) -> Result<Option<BTreeSet<String>>> {
        self.names::<Secret>(namespace).await
    }

    /// The names of a namespace's ConfigMaps, or `None` if this account may not list them.
    ///
    /// # Errors
    ///
    /// `Unavailable`, `Timeout` or `Unauthorized`.
    pub async fn config_map_names(&self, namespace: &str) -> Result<Option<BTreeSet<String>>> {
        self.names::<ConfigMap>(namespace).await
    }

    #[instrument(skip(self), fields(kind = K::KIND))]
    async fn names<K: k8s_openapi::Resource>(
        &self,
        namespace: &str,
    ) -> Result<Option<BTreeSet<String>>> {
        let Some(cluster) = self.cluster() else {
            return Ok(None);
        };
        let objects = Collection::namespaced::<K>(namespace).metadata_only(true);
        let items = unless(ErrorKind::Forbidden, cluster.api.list(&objects, "").await)?;
        let name = |item: PartialObjectMeta| item.metadata.name;
        Ok(items.map(|items| items.into_iter().filter_map(name).collect()))
    }

    /// Whether `namespace` is served, and the namespaces that are known to be.
    pub(super) async fn served(&self, namespace: &str) -> Result<(Option<bool>, BTreeSet<String>)> {
        let Some((cluster, executor)) =
            self.cluster().zip(Component::read(self, "executor").await?)
        else {
            return Ok(Default::default());
        };
        let listed = executor
            .variable("FISSION_RESOURCE_NAMESPACES")
            .unwrap_or_default();
        let default = executor.variable("FISSION_DEFAULT_NAMESPACE");
        let names = listed.split(',').map(str::trim).chain(default);
        let mut known: BTreeSet<_> = names
            .filter(|name| !name.is_empty())
            .map(str::to_owned)
            .collect();
        if known.is_empty() {
            known.insert("default".to_owned());
        }
        let mode = executor
            .variable("FISSION_TENANCY_MODE")
            .unwrap_or("static");
        let tenants = match mode {
            "static" => Some(Vec::new()),
            _ => {
                let listing = (self.resources).list_all(
                    Kind::FissionTenant,
                    Scope::Cluster,
                    ListOptions::default(),
                );
                unless(ErrorKind::Forbidden, listing.await)?
            }
        };
        let onboarded = tenants.iter().flatten();
        known.extend(
            onboarded.filter_map(|tenant| Some(tenant.text("/spec/namespace")?.to_owned())),
        );
        let is_served = match mode {
            _ if known.contains(namespace) => Some(true),
            "cluster" => Some(becomes_tenant(cluster, namespace).await?),
            _ => tenants.map(|_| false),
        };
        Ok((is_served, known))
    }
}

/// The tenancy mode `cluster` serves every namespace except the system's, Fission's own, and those that opt out.
async fn becomes_tenant(cluster: &Cluster, name: &str) -> Result<bool> {
    if SYSTEM_NAMESPACES.contains(&name) || name == cluster.install_namespace().await? {
        return Ok(false);
    }
    let reading = cluster
        .api
        .get::<Namespace>(&Collection::all::<Namespace>(), name)
        .await;
    let labels = unless(ErrorKind::Forbidden, reading)?.and_then(|found| found?.metadata.labels);
    let choice = labels.and_then(|mut labels| labels.remove("fission.io/enabled"));
    Ok(choice.as_deref() != Some("false"))
}
