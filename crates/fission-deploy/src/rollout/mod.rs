//! Waits until the pods reflect a write.
//!
//! [`pods`] reduces Kubernetes' pods to the few states that matter, [`judge`] compares them with an
//! expectation, and [`follow`] polls until the verdict is final.

mod follow;
mod judge;
mod load_failure;
mod pods;
#[cfg(test)]
mod tests;

use fission_client::{NativeApi, Place, PodSelector};
use fission_types::{Manifest, Result};
use k8s_openapi::api::core::v1::Service;
use serde_json::json;

pub(crate) use self::follow::{Follower, cannot_start, lasting_problem};
pub(crate) use self::judge::{Expect, is_unsettled};
pub(crate) use self::pods::{FunctionService, Group, Pod, State};
use crate::cluster::{Cluster, Seen, seen};

/// The pods of a namespace's functions and pools.
pub(crate) async fn read_pods(cluster: &Cluster, namespace: &str) -> Result<Seen<Vec<Pod>>> {
    if cluster.client.kube().is_none() {
        return Ok(Seen::Denied("this client has no cluster behind it".into()));
    }
    let pods = cluster.client.pods(&PodSelector::all(namespace)).await;
    seen(pods.map(|pods| pods.into_iter().filter_map(Pod::of).collect()))
}

/// The Services of a namespace's functions.
pub(crate) async fn read_services(
    cluster: &Cluster,
    namespace: &str,
) -> Result<Seen<Vec<FunctionService>>> {
    let services = services_of(cluster, namespace).list("functionUid").await;
    seen(services.map(|all| all.into_iter().filter_map(FunctionService::of).collect()))
}

/// Makes the router treat the pods of `candidate` as those of the poolmgr function `name`, by relabelling their
/// Service. The router selects EndpointSlices by label, and those inherit their Service's labels.
pub(crate) async fn lend_pods(
    cluster: &Cluster,
    candidate: &Manifest,
    name: &str,
) -> Result<Seen<()>> {
    let (namespace, group) = (candidate.namespace(), Group::of(candidate));
    let services = read_services(cluster, namespace).await?.ok();
    let Some(service) = services
        .into_iter()
        .flatten()
        .find(|found| found.group == group)
    else {
        return Ok(Seen::Denied(
            "the Service of its temporary copy was not found".into(),
        ));
    };
    let patch = json!({"metadata": {"labels": {"functionName": name}}});
    seen(
        services_of(cluster, namespace)
            .patch(&service.name, &patch)
            .await,
    )
}

fn services_of(cluster: &Cluster, namespace: &str) -> NativeApi<Service> {
    NativeApi::new(&cluster.client, Place::PodsOf(namespace.to_owned()))
}
