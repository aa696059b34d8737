//! The pods of a function, of an environment's pool, and of its builder.

use std::collections::BTreeMap;
use std::fmt;
use std::time::{Duration, SystemTime};

use fission_types::{Error, ErrorKind, Result, is_dns_subdomain};
use k8s_openapi::jiff::Timestamp;
use serde_json::Value;

use crate::Client;
use crate::cluster::{Cluster, Collection, Verb};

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

    /// The pods of an environment that wait for a function to be loaded into them.
    pub fn pool(namespace: impl Into<String>, environment: impl Into<String>) -> Self {
        Self::new(Role::Pool, namespace.into(), environment.into())
    }

    /// The pods that build an environment's packages.
    pub fn builder(namespace: impl Into<String>, environment: impl Into<String>) -> Self {
        Self::new(Role::Builder, namespace.into(), environment.into())
    }

    /// The pods of every function and pool of a namespace. Their labels say whose each is.
    pub fn all(namespace: impl Into<String>) -> Self {
        let namespace = namespace.into();
        Self::new(Role::Any, namespace.clone(), namespace)
    }

    /// Leaves out the pods of an earlier function or pool of the same name. Builders carry no uid.
    #[must_use]
    pub fn with_uid(mut self, uid: impl Into<String>) -> Self {
        self.uid = Some(uid.into());
        self
    }

    /// Chooses only the pod of this name among them.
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

/// A pod, as far as it matters to a function.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct PodInfo {
    /// Its name.
    pub name: String,
    /// The namespace that it runs in.
    pub namespace: String,
    /// `Pending`, `Running`, `Succeeded`, `Failed` or `Unknown`.
    pub phase: String,
    /// Whether it takes requests.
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
    /// How long it goes on running once it is deleted.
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
    /// Its kind.
    pub kind: PodProblemKind,
    /// The container, unless it concerns the whole pod.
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
    /// A problem of the whole pod, for tests.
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
    fn of(pod: &Value) -> Self {
        let metadata = &pod["metadata"];
        let of_containers = |key: &str| {
            entries(&pod["spec"]["containers"])
                .map(|entry| text(&entry[key]))
                .collect()
        };
        let created = metadata["creationTimestamp"]
            .as_str()
            .and_then(|text| text.parse::<Timestamp>().ok());
        Self {
            name: text(&metadata["name"]),
            namespace: text(&metadata["namespace"]),
            phase: text(&pod["status"]["phase"]),
            is_ready: is_ready(pod),
            is_terminating: !metadata["deletionTimestamp"].is_null(),
            containers: of_containers("name"),
            images: of_containers("image"),
            restarts: container_statuses(pod)
                .filter_map(|status| status["restartCount"].as_u64())
                .sum(),
            labels: serde_json::from_value(metadata["labels"].clone()).unwrap_or_default(),
            annotations: serde_json::from_value(metadata["annotations"].clone())
                .unwrap_or_default(),
            grace_period: Duration::from_secs(
                pod["spec"]["terminationGracePeriodSeconds"]
                    .as_u64()
                    .unwrap_or_default(),
            ),
            created: created.map(SystemTime::from),
            problem: scheduling_problem(pod)
                .or_else(|| container_statuses(pod).find_map(container_problem)),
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
        let call =
            Collection::core("pods", &selector.pod_namespace(cluster).await?).call(Verb::List)?;
        let pods = cluster
            .api
            .items(&call.query("labelSelector", labels))
            .await?;
        let mut pods: Vec<PodInfo> = pods.iter().map(PodInfo::of).collect();
        pods.retain(|pod| selector.pod.as_ref().is_none_or(|name| *name == pod.name));
        pods.sort_by_key(|pod| std::cmp::Reverse(pod.created));
        Ok(pods)
    }
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

fn entries(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn condition<'a>(pod: &'a Value, name: &str) -> Option<&'a Value> {
    entries(&pod["status"]["conditions"]).find(|condition| condition["type"] == name)
}

fn container_statuses(pod: &Value) -> impl Iterator<Item = &Value> {
    let status = &pod["status"];
    entries(&status["initContainerStatuses"]).chain(entries(&status["containerStatuses"]))
}

pub(crate) fn is_ready(pod: &Value) -> bool {
    pod["metadata"]["deletionTimestamp"].is_null()
        && condition(pod, "Ready").is_some_and(|ready| ready["status"] == "True")
}

fn detail(state: &Value) -> String {
    let message = text(&state["message"]);
    // A failed pull is a long chain of wrapped errors, with the image first and the cause last.
    let links: Vec<_> = message.split(": ").collect();
    let message = match links[..] {
        [first, _, _, .., last] => format!("{first}: {last}"),
        _ => message.clone(),
    };
    let detail = format!("{}: {message}", text(&state["reason"]));
    detail.trim_matches([':', ' ']).to_owned()
}

fn scheduling_problem(pod: &Value) -> Option<PodProblem> {
    let scheduled = condition(pod, "PodScheduled").filter(|found| found["status"] == "False")?;
    Some(PodProblem {
        kind: PodProblemKind::NotScheduled,
        container: None,
        detail: detail(scheduled),
    })
}

fn container_problem(status: &Value) -> Option<PodProblem> {
    let waiting = &status["state"]["waiting"];
    let (kind, state) = match waiting["reason"].as_str()? {
        "ErrImagePull" | "ImagePullBackOff" | "InvalidImageName" | "ErrImageNeverPull" => {
            (PodProblemKind::ImageNotPulled, waiting)
        }
        "CreateContainerConfigError" | "CreateContainerError" | "RunContainerError" => {
            (PodProblemKind::NotStarted, waiting)
        }
        // The last exit tells more than the back-off does: OOMKilled, for one.
        "CrashLoopBackOff" => {
            let exit = status["lastState"].get("terminated");
            (PodProblemKind::Crashing, exit.unwrap_or(waiting))
        }
        _ => return None,
    };
    Some(PodProblem {
        kind,
        container: Some(text(&status["name"])),
        detail: detail(state),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn problem(status: Value) -> Option<String> {
        PodInfo::of(&json!({"status": status}))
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
