//! Pod objects: their specs, their status, and what keeps one from starting.

use std::collections::BTreeMap;

use fission_types::ImageReference;
use serde_json::{Value, json};

use super::Fission;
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
}

/// Which of an Environment's two kinds of pod.
#[derive(Clone, Copy)]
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
            Health::Crashing if pod.items("/spec/containers").last() == Some(container) => {
                (waiting("CrashLoopBackOff", format!("back-off 10s restarting failed container={name}")), 1)
            }
            _ => (json!({"running": {"startedAt": now()}}), 0),
        };
        let is_ready = matches!(health, Health::Ready);
        json!({"name": name, "image": image, "imageID": "", "ready": is_ready, "restartCount": restarts, "state": state})
    });
    json!({
        "phase": if matches!(health, Health::Unpullable(_)) { "Pending" } else { "Running" },
        "podIP": "127.0.0.1",
        "conditions": [
            {"type": "PodScheduled", "status": "True"},
            {"type": "Ready", "status": truth(matches!(health, Health::Ready))},
        ],
        "containerStatuses": containers.collect::<Value>(),
    })
}

/// A Pod as the API shows it. Functions run whether or not the API accepts it.
#[derive(Debug)]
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

    pub(super) fn is_builder(&self) -> bool {
        self.0.text("/metadata/labels/owner") == "buildermgr"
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

    /// Shows it as terminating.
    pub(super) async fn delete(&self, fission: &Fission) {
        let _ = fission.cluster.delete(Collection::PODS, &self.key()).await;
    }

    pub(super) async fn withdraw(self, fission: &Fission) {
        self.edit(fission, json!({"finalizers": null})).await;
        self.delete(fission).await;
        fission.kubelet.forget(&self.key());
    }
}

/// The variables that Kubernetes would give a container, Secrets and ConfigMaps read.
pub(super) async fn variables(
    fission: &Fission,
    namespace: &str,
    container: &Value,
) -> Result<BTreeMap<String, String>, String> {
    let mut variables = BTreeMap::new();
    for source in container.items("/envFrom") {
        let data = referenced_data(
            fission,
            namespace,
            source.at("/secretRef"),
            source.at("/configMapRef"),
        )
        .await?;
        variables.extend(
            data.into_iter()
                .map(|(key, value)| (format!("{}{key}", source.text("/prefix")), value)),
        );
    }
    for variable in container.items("/env") {
        let (secret, config_map) = (
            variable.at("/valueFrom/secretKeyRef"),
            variable.at("/valueFrom/configMapKeyRef"),
        );
        let reference = if secret.is_null() { config_map } else { secret };
        let value = match referenced_data(fission, namespace, secret, config_map)
            .await?
            .remove(reference.text("/key"))
        {
            Some(value) => value,
            None if reference.is_null() => expanded(variable.text("/value"), &variables),
            None if reference.flag("/optional") => continue,
            None => {
                return Err(format!(
                    "couldn't find key {} in {}",
                    reference.at("/key"),
                    reference.at("/name")
                ));
            }
        };
        variables.insert(variable.text("/name").to_owned(), value);
    }
    Ok(variables)
}

/// As the kubelet does: `$(NAME)` becomes an earlier variable's value, and `$$` becomes `$`.
fn expanded(value: &str, earlier: &BTreeMap<String, String>) -> String {
    let (mut text, mut rest) = (String::new(), value);
    while let Some((before, after)) = rest.split_once('$') {
        let reference = after
            .strip_prefix('(')
            .and_then(|name| name.split_once(')'));
        let known = reference.and_then(|(name, tail)| Some((earlier.get(name)?.as_str(), tail)));
        let (replacement, tail) = known.unwrap_or(("$", after.strip_prefix('$').unwrap_or(after)));
        text.extend([before, replacement]);
        rest = tail;
    }
    text + rest
}

async fn referenced_data(
    fission: &Fission,
    namespace: &str,
    secret: &Value,
    config_map: &Value,
) -> Result<BTreeMap<String, String>, String> {
    let (collection, reference) = match (secret, config_map) {
        (Value::Null, Value::Null) => return Ok(BTreeMap::new()),
        (Value::Null, _) => (Collection::CONFIG_MAPS, config_map),
        _ => (Collection::SECRETS, secret),
    };
    let object = match fission
        .cluster
        .get(
            collection,
            &(namespace.to_owned(), reference.text("/name").to_owned()),
        )
        .await
    {
        Err(_) if reference.flag("/optional") => Value::Null,
        outcome => outcome.map_err(|refusal| refusal.message)?,
    };
    let text = |value: &Value| match collection {
        Collection::SECRETS => String::from_utf8_lossy(&value.decoded("")).into_owned(),
        _ => value.text("").to_owned(),
    };
    Ok(object
        .members("/data")
        .map(|(key, value)| (key.clone(), text(value)))
        .collect())
}
