//! The side effects of triggers: an Ingress, and a canary's first step.

use fission_types::{Kind, Release};
use serde_json::{Value, json};

use crate::fission::{Fission, INSTALL_NAMESPACE};
use crate::json::{Fields as _, Key};
use crate::kubernetes::{Collection, Refusal};

/// An Ingress is named after its trigger, and all are in Fission's namespace. From v1.25 a trigger that wants no
/// Ingress deletes the one of its name, even if a trigger in another namespace created it.
pub(in crate::fission) async fn keep_ingress(fission: &Fission, key: &Key) -> Result<(), Refusal> {
    let trigger = fission
        .cache
        .get(Kind::HttpTrigger, key)
        .unwrap_or_default();
    let ingress = json!({
        "metadata": {"namespace": INSTALL_NAMESPACE, "name": key.1, "labels": {"triggerNamespace": key.0}},
        "spec": {"defaultBackend": {"service": {"name": "router", "port": {"number": 80}}}},
    });
    let (cluster, name) = (&fission.cluster, ingress.key());
    if trigger.flag("/spec/createingress")
        || trigger.text("/spec/routeConfig/provider") == "ingress"
    {
        cluster.put(Collection::INGRESSES, &ingress).await?;
    } else if let Ok(found) = cluster.get(Collection::INGRESSES, &name).await
        && (fission.is_from(Release::V1_25)
            || found.text("/metadata/labels/triggerNamespace") == key.0)
    {
        cluster.delete(Collection::INGRESSES, &name).await?;
    }
    Ok(())
}

/// From v1.25 a canary's first step is taken at once. Later steps need Prometheus, so the sandbox never takes them.
pub(in crate::fission) async fn start_canary(
    fission: &Fission,
    canary: &Value,
) -> Result<(), Refusal> {
    let key = canary.sibling(canary.text("/spec/trigger"));
    let mut trigger = fission.cluster.get(Kind::HttpTrigger, &key).await?;
    let (old, new) = (
        canary.text("/spec/oldfunction"),
        canary.text("/spec/newfunction"),
    );
    let weights = "/spec/functionref/functionweights";
    if !fission.is_from(Release::V1_25) || trigger.at(weights)[new] != 0 {
        return Ok(());
    }
    let step = canary.integer("/spec/weightincrement").clamp(0, 100);
    trigger.put(weights, json!({old: 100 - step, new: step}));
    fission
        .cluster
        .replace(Kind::HttpTrigger, &trigger)
        .await
        .map(drop)
}
