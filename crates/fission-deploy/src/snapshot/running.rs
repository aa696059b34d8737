//! Reads the pods and the chart's settings, which only a plan with changes needs.

use std::collections::{BTreeMap, BTreeSet};

use fission_client::{Component, ListOptions, ResourceApiExt, Scope};
use fission_types::{Kind, Manifest, Result};
use futures::future::try_join_all;

use crate::cluster::{Cluster, Seen, seen};
use crate::diversion::undiverted;
use crate::fields::is_terminating;
use crate::rollout::{Pod, read_pods, read_services};

#[derive(Default)]
pub(crate) struct Running {
    /// The pods of each of the project's namespaces.
    pub(crate) pods: BTreeMap<String, Seen<Vec<Pod>>>,
    /// Whether the account may list the Services of their functions.
    pub(crate) sees_services: bool,
    /// `None` if the account may not read the router's settings.
    pub(crate) router: Option<Router>,
    /// The project's namespaces in which Fission's pruner deletes archives that are in use.
    pub(crate) pruned_blindly: BTreeSet<String>,
    /// The HTTP triggers of all namespaces that Fission serves, if the account may list them.
    pub(crate) all_triggers: Option<Vec<Manifest>>,
}

/// The chart's settings that decide which pod a call reaches.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Router {
    /// It opens a connection for each call.
    pub(crate) closes_connections: bool,
    /// It takes a poolmgr function's pods from the EndpointSlices that bear the function's name.
    pub(crate) reads_endpoints: bool,
    /// It does the same for Deployments, and so never calls a terminating pod.
    pub(crate) balances_endpoints: bool,
}

impl Running {
    pub(crate) async fn read(cluster: &Cluster, namespaces: BTreeSet<&str>) -> Result<Self> {
        let pods = namespaces
            .iter()
            .map(|namespace| read_pods(cluster, namespace));
        let services = namespaces
            .iter()
            .map(|namespace| read_services(cluster, namespace));
        let (pods, services, router, storage, all_triggers) = futures::try_join!(
            try_join_all(pods),
            try_join_all(services),
            Component::read(&cluster.client, "router"),
            Component::read(&cluster.client, "storagesvc"),
            all_triggers(cluster),
        )?;
        let names = || namespaces.iter().map(|namespace| (*namespace).to_owned());
        let is_blind_to = |namespace: &String| {
            (storage.as_ref()).is_some_and(|storage| prunes_blindly(storage, namespace))
        };
        Ok(Self {
            pods: names().zip(pods).collect(),
            sees_services: services.iter().all(|found| found.get().is_some()),
            router: router.as_ref().map(Router::of),
            pruned_blindly: names().filter(is_blind_to).collect(),
            all_triggers,
        })
    }
}

impl Router {
    fn of(router: &Component) -> Self {
        let is = |name, value| router.variable(name) == Some(value);
        let reads_endpoints = is("ROUTER_ENDPOINTSLICE_CACHE_MODE", "on");
        Self {
            closes_connections: is("ROUTER_ROUND_TRIP_DISABLE_KEEP_ALIVE", "true"),
            reads_endpoints,
            balances_endpoints: reads_endpoints && is("ROUTER_ENDPOINTSLICE_ENDPOINT_LB", "true"),
        }
    }
}

/// Whether the pruner would delete archives that `namespace` uses. It deletes every archive for which
/// it finds no Package, and searches only the namespaces in its own settings, not those of tenants.
fn prunes_blindly(storage: &Component, namespace: &str) -> bool {
    let listed = storage
        .variable("FISSION_RESOURCE_NAMESPACES")
        .unwrap_or_default();
    let default = storage
        .variable("FISSION_DEFAULT_NAMESPACE")
        .unwrap_or("default");
    let mut searched = listed.split(',').chain([default]);
    storage.variable("PRUNE_ENABLED") != Some("false")
        && !searched.any(|name| name.trim() == namespace)
}

async fn all_triggers(cluster: &Cluster) -> Result<Option<Vec<Manifest>>> {
    if cluster.client.kube().is_none() {
        return Ok(Some(Vec::new()));
    }
    let api = cluster.api();
    let options = ListOptions::default().with_omit_managed_fields(true);
    let listing = api.list_all(Kind::HttpTrigger, Scope::Cluster, options);
    let Seen::Yes(all) = seen(listing.await)? else {
        return Ok(None);
    };
    let mut served = Vec::new();
    for trigger in all.into_iter().filter(|trigger| !is_terminating(trigger)) {
        if cluster.client.serves_namespace(trigger.namespace()).await? != Some(false) {
            served.push(undiverted(trigger));
        }
    }
    Ok(Some(served))
}
