//! Which namespaces Fission serves, and what else they hold.

use std::collections::BTreeSet;

use fission_types::{ErrorKind, Kind, Result};
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::core::PartialObjectMeta;
use tracing::instrument;

use crate::cluster::{Collection, unless};
use crate::{Client, ListOptions, ResourceApiExt, Scope};

/// The namespaces that Fission is known to serve.
pub(super) struct Served {
    pub(super) namespaces: BTreeSet<String>,
    /// Whether any other is served: known not to be, likely to be, or unknown.
    others: Option<bool>,
}

impl Served {
    pub(super) fn includes(&self, namespace: &str) -> Option<bool> {
        self.namespaces
            .contains(namespace)
            .then_some(true)
            .or(self.others)
    }
}

impl Client {
    /// Whether Fission's controllers watch a namespace. Elsewhere, objects are accepted and then
    /// ignored. It is `None` if this account may not read the executor's Deployment.
    ///
    /// # Errors
    ///
    /// `Unavailable`, `Timeout` or `Unauthorized`.
    #[instrument(skip(self))]
    pub async fn serves_namespace(&self, namespace: &str) -> Result<Option<bool>> {
        Ok(self.served().await?.includes(namespace))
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

    pub(super) async fn served(&self) -> Result<Served> {
        let mut served = Served {
            namespaces: BTreeSet::new(),
            others: None,
        };
        let Some(cluster) = self.cluster() else {
            return Ok(served);
        };
        let Some(executor) = cluster.read_executor().await? else {
            return Ok(served);
        };
        let listed = executor
            .variable("FISSION_RESOURCE_NAMESPACES")
            .unwrap_or_default();
        let default = executor.variable("FISSION_DEFAULT_NAMESPACE");
        let names = listed.split(',').map(str::trim).chain(default);
        served.namespaces = names
            .filter(|name| !name.is_empty())
            .map(str::to_owned)
            .collect();
        if served.namespaces.is_empty() {
            served.namespaces.insert("default".to_owned());
        }
        served.others = match executor.variable("FISSION_TENANCY_MODE") {
            None | Some("static") => Some(false),
            Some("cluster") => Some(true),
            Some(_) => self.tenant_namespaces().await?.map(|tenants| {
                served.namespaces.extend(tenants);
                false
            }),
        };
        Ok(served)
    }

    async fn tenant_namespaces(&self) -> Result<Option<Vec<String>>> {
        let listing =
            (self.resources).list_all(Kind::FissionTenant, Scope::Cluster, ListOptions::default());
        Ok(unless(ErrorKind::Forbidden, listing.await)?.map(|tenants| {
            let names = tenants
                .iter()
                .filter_map(|tenant| tenant.text("/spec/namespace"));
            names.map(str::to_owned).collect()
        }))
    }
}
