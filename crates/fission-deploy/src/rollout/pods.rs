//! Classifies Fission's pods and Services by their labels.

use std::collections::BTreeMap;

use fission_client::{PodInfo, PodProblem};
use fission_types::{ExecutorType, Kind, Manifest};
use k8s_openapi::api::core::v1::Service;

use crate::fields::version_number;

pub(super) const GENERATION: &str = "fission.io/function-generation";
const TEMPLATE_HASH: &str = "pod-template-hash";
/// The labels of a FunctionVersion's pods and of an OCI package's pool. Those pods also have their
/// function's or environment's labels, but belong to Deployments of their own.
const APART: [&str; 2] = ["fission.io/function-version", "ociImageHash"];

/// The pool or function that a pod or Service belongs to.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Group {
    /// The pool of the environment with this uid: pods that hold no code yet.
    Pool(String),
    /// The function with this uid, on this executor.
    Function(String, ExecutorType),
}

impl Group {
    /// The pods of an environment or function that is on the cluster.
    pub(crate) fn of(object: &Manifest) -> Self {
        let uid = object.uid().unwrap_or_default().to_owned();
        match object.kind() {
            Kind::Environment => Self::Pool(uid),
            _ => Self::Function(uid, object.executor()),
        }
    }

    fn labelled(labels: &BTreeMap<String, String>) -> Option<Self> {
        let label = |key: &str| labels.get(key).cloned();
        let is_idle = label("managed").as_deref() == Some("true");
        let [version, image] = APART.map(|key| labels.contains_key(key));
        match ExecutorType::from(label("executorType")?) {
            _ if version || (image && is_idle) => None,
            ExecutorType::Poolmgr if is_idle => Some(Self::Pool(label("environmentUid")?)),
            executor => Some(Self::Function(label("functionUid")?, executor)),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum State {
    Starting,
    /// The pod has a problem that keeps it from starting, although Kubernetes keeps trying.
    Stuck(PodProblem),
    Ready,
    /// The pod is terminating, and answers on its open connections until its grace period ends.
    Draining,
}

#[derive(Clone, Debug)]
pub(crate) struct Pod {
    pub(crate) group: Group,
    pub(crate) state: State,
    pub(crate) info: PodInfo,
}

impl Pod {
    /// `None` for a pod that has no part in a rollout, such as an evicted one, which stays listed.
    pub(crate) fn of(info: PodInfo) -> Option<Self> {
        let state = match &info.problem {
            _ if matches!(info.phase.as_str(), "Failed" | "Succeeded") => return None,
            _ if info.is_terminating => State::Draining,
            _ if info.is_ready => State::Ready,
            Some(problem) => State::Stuck(problem.clone()),
            None => State::Starting,
        };
        Some(Self {
            group: Group::labelled(&info.labels)?,
            state,
            info,
        })
    }

    /// Whether the pod belongs to `group` and is not terminating.
    pub(crate) fn is_member(&self, group: &Group) -> bool {
        self.group == *group && self.state != State::Draining
    }

    pub(crate) fn has_labels(&self, labels: &serde_json::Map<String, serde_json::Value>) -> bool {
        let own = |key| self.info.labels.get(key).map(String::as_str);
        labels.iter().all(|(key, value)| own(key) == value.as_str())
    }

    /// The pod's template hash, or else its name. Names alone would mistake a ReplicaSet's refill for a new version.
    pub(super) fn template(&self) -> &str {
        self.template_hash().unwrap_or(&self.info.name)
    }

    pub(super) fn template_hash(&self) -> Option<&String> {
        self.info.labels.get(TEMPLATE_HASH)
    }

    /// The function generation that a poolmgr pod was specialised for. Fission sets it from v1.26.
    pub(super) fn generation(&self) -> Option<i64> {
        self.info.labels.get(GENERATION)?.parse().ok()
    }

    /// The version of the function that a poolmgr pod has loaded. `None` while it is loading.
    pub(super) fn loaded_version(&self) -> Option<u64> {
        let version = self.info.annotations.get("functionResourceVersion");
        version_number(version.map(String::as_str))
    }
}

/// The Service through which the router finds a function's pods.
#[derive(Clone, Debug)]
pub(crate) struct FunctionService {
    pub(super) name: String,
    pub(super) group: Group,
    /// The one generation of a poolmgr function whose pods it selects.
    pub(super) generation: Option<i64>,
}

impl FunctionService {
    pub(super) fn of(service: Service) -> Option<Self> {
        let selector = service.spec?.selector?;
        Some(Self {
            name: service.metadata.name?,
            group: Group::labelled(&service.metadata.labels?)?,
            generation: selector.get(GENERATION).and_then(|text| text.parse().ok()),
        })
    }
}
