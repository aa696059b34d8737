//! The pods of a function, of an environment's pool, and of its builder.

use std::collections::BTreeMap;
use std::fmt;
use std::time::{Duration, SystemTime};

use fission_types::{Error, ErrorKind, Result, is_dns_subdomain};
use k8s_openapi::api::core::v1::{ContainerStatus, Pod, PodCondition};

use crate::Client;
use crate::cluster::{Cluster, Collection};

/// Which pods to look at.
#[derive(Clone, Debug, PartialEq)]
pub struct PodSelector {
    role: Role,
    namespace: String,
    name: String,
    uid: Option<String>,
    pod: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Role {
    Function,
    Pool,
    Builder,
    Any,
}

impl PodSelector {
    /// The pods that run a function. An idle poolmgr function has none.
    pub fn function(namespace: impl Into<String>, name: impl Into<String>) -> Self {
        Self::new(Role::Function, namespace.into(), name.into())
    }

    /// An environment's pool: the warm pods that have no function loaded yet.
    pub fn pool(namespace: impl Into<String>, environment: impl Into<String>) -> Self {
        Self::new(Role::Pool, namespace.into(), environment.into())
    }

    /// The pods that build an environment's packages.
    pub fn builder(namespace: impl Into<String>, environment: impl Into<String>) -> Self {
        Self::new(Role::Builder, namespace.into(), environment.into())
    }

    /// The pods of every function and pool in a namespace. Each pod's labels name its function or environment.
    pub fn all(namespace: impl Into<String>) -> Self {
        let namespace = namespace.into();
        Self::new(Role::Any, namespace.clone(), namespace)
    }

    /// Selects only the pods of the function or environment with this uid, and not those of a deleted one of the same
    /// name. It has no effect on builders, whose pods have no uid label.
    #[must_use]
    pub fn with_uid(mut self, uid: impl Into<String>) -> Self {
        self.uid = Some(uid.into());
        self
    }

    /// Narrows the selection to the pod with this name.
    #[must_use]
    pub fn with_pod(mut self, name: impl Into<String>) -> Self {
        self.pod = Some(name.into());
        self
    }

    fn new(role: Role, namespace: String, name: String) -> Self {
        Self {
            role,
            namespace,
            name,
            uid: None,
            pod: None,
        }
    }

    fn labels(&self) -> Result<String> {
        let Self {
            role,
            namespace,
            name,
            uid,
            ..
        } = self;
        let mut values = [namespace, name].into_iter().chain(uid);
        if let Some(value) = values.find(|value| !is_dns_subdomain(value)) {
            return Err(Error::new(
                ErrorKind::InvalidInput,
                format!("{value:?} is not a valid name"),
            ));
        }
        let of = |owner: &str| {
            let uid = uid
                .as_ref()
                .map(|uid| format!(",{owner}Uid={uid}"))
                .unwrap_or_default();
            format!("{owner}Name={name},{owner}Namespace={namespace}{uid}")
        };
        Ok(match role {
            Role::Any => "executorType".to_owned(),
            Role::Function => of("function"),
            Role::Pool => format!("{},managed=true", of("environment")),
            Role::Builder => format!("owner=buildermgr,envName={name}"),
        })
    }

    async fn pod_namespace(&self, cluster: &Cluster) -> Result<String> {
        match self.role {
            Role::Builder => moved(cluster, &self.namespace, "FISSION_BUILDER_NAMESPACE").await,
            _ => function_namespace(cluster, &self.namespace).await,
        }
    }
}

/// Where the pods and Services of a namespace's functions are.
pub(crate) async fn function_namespace(cluster: &Cluster, namespace: &str) -> Result<String> {
    match &cluster.settings.function_namespace {
        Some(configured) if namespace == "default" => Ok(configured.clone()),
        _ => moved(cluster, namespace, "FISSION_FUNCTION_NAMESPACE").await,
    }
}

/// The chart can move the pods of objects in `default` to the namespace that `variable` names.
async fn moved(cluster: &Cluster, namespace: &str, variable: &str) -> Result<String> {
    if namespace != "default" {
        return Ok(namespace.to_owned());
    }
    let executor = cluster.executor().await?;
    let moved = (*executor)
        .as_ref()
        .and_then(|executor| executor.variable(variable));
    Ok(moved.unwrap_or(namespace).to_owned())
}

/// The state of a pod that runs or builds functions.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct PodInfo {
    /// Its name.
    pub name: String,
    /// The namespace that it runs in.
    pub namespace: String,
    /// `Pending`, `Running`, `Succeeded`, `Failed` or `Unknown`.
    pub phase: String,
    /// Whether it is ready, and not being deleted.
    pub is_ready: bool,
    /// Whether it is being deleted.
    pub is_terminating: bool,
    /// The names of its containers.
    pub containers: Vec<String>,
    /// The images of its containers, in the same order.
    pub images: Vec<String>,
    /// How often its containers have restarted, in all.
    pub restarts: u64,
    /// Its labels.
    pub labels: BTreeMap<String, String>,
    /// Its annotations.
    pub annotations: BTreeMap<String, String>,
    /// Its termination grace period.
    pub grace_period: Duration,
    /// When it was created.
    pub created: Option<SystemTime>,
    /// What keeps it from running, if anything does.
    pub problem: Option<PodProblem>,
}

/// What keeps a pod from running.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct PodProblem {
    /// The kind of problem.
    pub kind: PodProblemKind,
    /// The affected container, or `None` for a problem of the whole pod.
    pub container: Option<String>,
    /// Kubernetes' reason and message.
    pub detail: String,
}

/// The kinds of [`PodProblem`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PodProblemKind {
    /// An image cannot be pulled.
    ImageNotPulled,
    /// No node can take the pod.
    NotScheduled,
    /// A container cannot be created, for instance because a Secret is missing.
    NotStarted,
    /// A container keeps exiting.
    Crashing,
}

impl PodProblem {
    /// A problem of the whole pod.
    pub fn new(kind: PodProblemKind, detail: impl Into<String>) -> Self {
        Self {
            kind,
            container: None,
            detail: detail.into(),
        }
    }
}

impl fmt::Display for PodProblem {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let container = self.container.as_deref().unwrap_or_default();
        match self.kind {
            PodProblemKind::ImageNotPulled => write!(
                formatter,
                "the image of container {container} cannot be pulled"
            ),
            PodProblemKind::NotScheduled => write!(formatter, "the pod cannot be scheduled"),
            PodProblemKind::NotStarted => {
                write!(formatter, "container {container} cannot be started")
            }
            PodProblemKind::Crashing => write!(formatter, "container {container} keeps exiting"),
        }?;
        write!(formatter, " ({})", self.detail)
    }
}

impl PodInfo {
    fn of(pod: Pod) -> Self {
        let is_ready = is_ready(&pod);
        let problem = scheduling_problem(&pod)
            .or_else(|| container_statuses(&pod).find_map(container_problem));
        let restarts = container_statuses(&pod)
            .filter_map(|status| u64::try_from(status.restart_count).ok())
            .sum();
        let (metadata, spec) = (pod.metadata, pod.spec.unwrap_or_default());
        let (containers, images) = (spec.containers.into_iter())
            .map(|container| (container.name, container.image.unwrap_or_default()))
            .unzip();
        let grace_seconds = spec.termination_grace_period_seconds.unwrap_or_default();
        Self {
            name: metadata.name.unwrap_or_default(),
            namespace: metadata.namespace.unwrap_or_default(),
            phase: pod.status.unwrap_or_default().phase.unwrap_or_default(),
            is_ready,
            is_terminating: metadata.deletion_timestamp.is_some(),
            containers,
            images,
            restarts,
            labels: metadata.labels.unwrap_or_default(),
            annotations: metadata.annotations.unwrap_or_default(),
            grace_period: Duration::from_secs(grace_seconds.try_into().unwrap_or_default()),
            created: metadata.creation_timestamp.map(|time| time.0.into()),
            problem,
        }
    }
}

impl Client {
    /// The pods that `selector` chooses, the newest first.
    ///
    /// # Errors
    ///
    /// `Forbidden` without the right to list pods; `Unavailable`, `Timeout` or `Unauthorized`.
    #[tracing::instrument(skip(self))]
    pub async fn pods(&self, selector: &PodSelector) -> Result<Vec<PodInfo>> {
        let Some(cluster) = self.cluster() else {
            return Ok(Vec::new());
        };
        let labels = selector.labels()?;
        let pods = Collection::namespaced::<Pod>(&selector.pod_namespace(cluster).await?);
        let pods = cluster.api.list(&pods, &labels).await?;
        let mut pods: Vec<PodInfo> = pods.into_iter().map(PodInfo::of).collect();
        pods.retain(|pod| selector.pod.as_ref().is_none_or(|name| *name == pod.name));
        pods.sort_by_key(|pod| std::cmp::Reverse(pod.created));
        Ok(pods)
    }
}

fn condition<'a>(pod: &'a Pod, name: &str) -> Option<&'a PodCondition> {
    let conditions = pod.status.as_ref()?.conditions.as_ref()?;
    conditions.iter().find(|condition| condition.type_ == name)
}

fn container_statuses(pod: &Pod) -> impl Iterator<Item = &ContainerStatus> {
    (pod.status.iter())
        .flat_map(|status| [&status.init_container_statuses, &status.container_statuses])
        .flatten()
        .flatten()
}

pub(crate) fn is_ready(pod: &Pod) -> bool {
    pod.metadata.deletion_timestamp.is_none()
        && condition(pod, "Ready").is_some_and(|ready| ready.status == "True")
}

fn detail(reason: &Option<String>, message: &Option<String>) -> String {
    let [reason, message] = [reason, message].map(|text| text.as_deref().unwrap_or_default());
    // A failed pull is a long chain of wrapped errors, with the image first and the cause last.
    let links: Vec<_> = message.split(": ").collect();
    let detail = match links[..] {
        [first, _, _, .., last] => format!("{reason}: {first}: {last}"),
        _ => format!("{reason}: {message}"),
    };
    detail.trim_matches([':', ' ']).to_owned()
}

fn scheduling_problem(pod: &Pod) -> Option<PodProblem> {
    let refusal = condition(pod, "PodScheduled").filter(|found| found.status == "False")?;
    let detail = detail(&refusal.reason, &refusal.message);
    Some(PodProblem::new(PodProblemKind::NotScheduled, detail))
}

fn container_problem(status: &ContainerStatus) -> Option<PodProblem> {
    let waiting = status.state.as_ref()?.waiting.as_ref()?;
    let kind = match waiting.reason.as_deref()? {
        "ErrImagePull" | "ImagePullBackOff" | "InvalidImageName" | "ErrImageNeverPull" => {
            PodProblemKind::ImageNotPulled
        }
        "CreateContainerConfigError" | "CreateContainerError" | "RunContainerError" => {
            PodProblemKind::NotStarted
        }
        "CrashLoopBackOff" => PodProblemKind::Crashing,
        _ => return None,
    };
    let last_state = status.last_state.as_ref();
    let detail = match last_state.and_then(|state| state.terminated.as_ref()) {
        // The last exit's reason, such as OOMKilled, says more than CrashLoopBackOff.
        Some(exit) if kind == PodProblemKind::Crashing => detail(&exit.reason, &exit.message),
        _ => detail(&waiting.reason, &waiting.message),
    };
    Some(PodProblem {
        kind,
        container: Some(status.name.clone()),
        detail,
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn problem(status: Value) -> Option<String> {
        PodInfo::of(serde_json::from_value(json!({"status": status})).unwrap())
            .problem
            .map(|problem| problem.to_string())
    }

    fn waiting(reason: &str) -> Value {
        let last = json!({"terminated": {"reason": "OOMKilled"}});
        let state = json!({"waiting": {"reason": reason, "message": "details"}});
        json!({"containerStatuses": [{"name": "python", "state": state, "lastState": last}]})
    }

    #[test]
    fn problems_are_told_from_a_pod_that_is_only_starting() {
        assert_eq!(problem(waiting("ContainerCreating")), None);
        assert_eq!(
            problem(waiting("ImagePullBackOff")).unwrap(),
            "the image of container python cannot be pulled (ImagePullBackOff: details)"
        );
        assert_eq!(
            problem(waiting("CrashLoopBackOff")).unwrap(),
            "container python keeps exiting (OOMKilled)"
        );
        let mut chain = waiting("ErrImagePull");
        chain["containerStatuses"][0]["state"]["waiting"]["message"] =
            json!("failed to pull x: failed to resolve x: Head x: dial tcp: no such host");
        assert!(
            problem(chain)
                .unwrap()
                .ends_with("(ErrImagePull: failed to pull x: no such host)")
        );
        let full = json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable"});
        assert_eq!(
            problem(json!({"conditions": [full]})).unwrap(),
            "the pod cannot be scheduled (Unschedulable)"
        );
    }

    #[test]
    fn a_name_cannot_widen_the_selector() {
        assert!(PodSelector::function("team", "a,b!=c").labels().is_err());
    }
}
