//! Pod objects: their specs, their status, and what keeps one from starting.

use fission_types::ImageReference;
use serde_json::{Value, json};

use super::Fission;
use super::configuration::{Variables, variables};
use crate::json::{Fields as _, Key, now};
use crate::kubernetes::{Collection, PodLog};
use crate::support::random_suffix;

pub(super) const FETCHER: &str = "fetcher";
/// With no kubelet, only a finalizer keeps a deleted pod listed while it drains.
const RUNNING: &str = "sandbox.fission.io/running";
const UNSCHEDULABLE_LABEL: &str = "sandbox.fission.io/unschedulable";

#[derive(Clone, Debug)]
pub(super) enum Health {
    Ready,
    Starting,
    /// Its last container keeps exiting.
    Crashing,
    Unschedulable,
    Unpullable(String),
    /// Its first container names a Secret, ConfigMap or key that is missing.
    Misconfigured(String),
}

/// An Environment's two kinds of pod.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Runtime,
    Builder,
}

impl Role {
    /// The spec of such a pod, with the main container first.
    pub(super) fn pod_spec(self, environment: &Value) -> Value {
        let (settings, name) = match self {
            Self::Runtime => (environment.at("/spec/runtime"), environment.name()),
            Self::Builder => (environment.at("/spec/builder"), "builder"),
        };
        let overrides = settings
            .items("/podspec/containers")
            .iter()
            .filter(|container| container.text("/name") == name);
        let sources: Vec<_> = std::iter::once(settings.at("/container"))
            .chain(overrides)
            .collect();
        let gather = |pointer| {
            sources
                .iter()
                .flat_map(|container| container.items(pointer))
                .cloned()
                .collect::<Value>()
        };
        json!({
            "containers": [
                {"name": name, "image": settings.text("/image"), "env": gather("/env"), "envFrom": gather("/envFrom")},
                {"name": FETCHER, "image": "ghcr.io/fission/fetcher"},
            ],
            "nodeSelector": settings.at("/podspec/nodeSelector"),
            "terminationGracePeriodSeconds": environment.integer("/spec/terminationGracePeriod"),
        })
    }
}

/// Simulates starting a pod's main container. Returns its variables, or why it cannot run.
pub(super) async fn start_container(
    fission: &Fission,
    namespace: &str,
    pod_spec: &Value,
) -> Result<Variables, Health> {
    if let Some(health) = obstacle(fission, pod_spec) {
        return Err(health);
    }
    let found = variables(fission, namespace, pod_spec.at("/containers/0")).await;
    found.map_err(Health::Misconfigured)
}

/// Why a pod with this spec can never run, if there is a reason.
pub(super) fn obstacle(fission: &Fission, pod_spec: &Value) -> Option<Health> {
    if pod_spec
        .at("/nodeSelector")
        .get(UNSCHEDULABLE_LABEL)
        .is_some()
    {
        return Some(Health::Unschedulable);
    }
    let image = pod_spec.text("/containers/0/image");
    let registry = ImageReference::new(image)
        .repository()
        .split(['/', ':'])
        .next()
        .unwrap_or_default();
    (registry.ends_with(".invalid") || fission.images.is_unpullable(image))
        .then(|| Health::Unpullable(image.to_owned()))
}

pub(super) fn pod_status(pod: &Value, health: &Health) -> Value {
    let truth = |holds: bool| if holds { "True" } else { "False" };
    if let Health::Unschedulable = health {
        let message =
            "0/1 nodes are available: 1 node(s) didn't match Pod's node affinity/selector.";
        let condition = json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message});
        return json!({"phase": "Pending", "conditions": [condition]});
    }
    let containers = pod.items("/spec/containers").iter().map(|container| {
        let (name, image) = (container.text("/name"), container.text("/image"));
        let waiting = |reason: &str, message: String| json!({"waiting": {"reason": reason, "message": message}});
        let (state, restarts) = match health {
            Health::Unpullable(missing) if missing == image => {
                (waiting("ImagePullBackOff", format!("Back-off pulling image {image:?}")), 0)
            }
            Health::Misconfigured(cause) if name == pod.text("/spec/containers/0/name") => {
                (waiting("CreateContainerConfigError", cause.clone()), 0)
            }
            Health::Crashing if pod.items("/spec/containers").last() == Some(container) => {
                (waiting("CrashLoopBackOff", format!("back-off 10s restarting failed container={name}")), 1)
            }
            _ => (json!({"running": {"startedAt": now()}}), 0),
        };
        let is_ready = matches!(health, Health::Ready);
        json!({"name": name, "image": image, "imageID": "", "ready": is_ready, "restartCount": restarts, "state": state})
    });
    json!({
        "phase": if matches!(health, Health::Unpullable(_) | Health::Misconfigured(_)) { "Pending" } else { "Running" },
        "podIP": "127.0.0.1",
        "conditions": [
            {"type": "PodScheduled", "status": "True"},
            {"type": "Ready", "status": truth(matches!(health, Health::Ready))},
        ],
        "containerStatuses": containers.collect::<Value>(),
    })
}

/// A Pod as the API shows it. Functions run whether or not the API accepts it.
#[derive(Clone, Debug)]
pub(super) struct PodRecord(Value);

impl PodRecord {
    pub(super) async fn publish(
        fission: &Fission,
        name: &Key,
        labels: Value,
        spec: &Value,
        health: &Health,
    ) -> Self {
        let (namespace, stem) = name;
        let stem: String = stem.replace('.', "-").chars().take(57).collect();
        let name = format!("{stem}-{}", random_suffix());
        let pod = json!({"metadata": {"namespace": namespace, "name": name, "labels": labels, "finalizers": [RUNNING]}, "spec": spec});
        if let Err(refusal) = fission.cluster.create(Collection::PODS, &pod).await {
            tracing::warn!(%refusal, "a pod is not shown");
        }
        let record = Self(pod);
        record.report(fission, health).await;
        record
    }

    pub(super) async fn report(&self, fission: &Fission, health: &Health) {
        let _ = fission
            .cluster
            .patch_status(Collection::PODS, &self.0, pod_status(&self.0, health))
            .await;
    }

    pub(super) fn is_deleted(&self, fission: &Fission) -> bool {
        let shown = fission.cache.get(Collection::PODS, &self.key());
        shown.is_some_and(|pod| pod.has("/metadata/deletionTimestamp"))
    }

    pub(super) fn log(&self, fission: &Fission, container: &str) -> PodLog {
        fission.kubelet.log(&self.0.key(), container)
    }

    pub(super) fn key(&self) -> Key {
        self.0.key()
    }

    pub(super) async fn edit(&self, fission: &Fission, metadata: Value) {
        let patch = json!({"metadata": metadata});
        let _ = fission
            .cluster
            .patch(Collection::PODS, &self.key(), &patch)
            .await;
    }

    /// Deletes the Pod object. Its finalizer keeps it listed as terminating until `withdraw`.
    pub(super) async fn delete(&self, fission: &Fission) {
        let _ = fission.cluster.delete(Collection::PODS, &self.key()).await;
    }

    pub(super) async fn withdraw(self, fission: &Fission) {
        self.edit(fission, json!({"finalizers": null})).await;
        self.delete(fission).await;
        fission.kubelet.forget(&self.key());
    }
}
