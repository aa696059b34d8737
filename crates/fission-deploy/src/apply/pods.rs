//! Waits for the pods that an apply brings about, and fails on those that cannot start.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;
use std::time::Duration;

use fission_client::{PodInfo, PodProblemKind, PodSelector};
use fission_types::{Error, ErrorKind, ExecutorType, Kind, Manifest, ObjectId, Result};
use tokio::time::Instant;

use super::{Apply, locked};
use crate::objects::number;
use crate::plan::Step;
use crate::tasks::Pace;
use crate::{Action, Event};

/// An executor that is not busy with other pods makes new ones within this time.
const APPEARANCE: Duration = Duration::from_secs(5);
/// Long enough for the kubelet to try a pull, or a container, a second time.
const RETRYING: Duration = Duration::from_secs(15);
/// Long enough for a cluster autoscaler to bring a node.
const SCHEDULING: Duration = Duration::from_secs(180);

const TEMPLATE_HASH: &str = "pod-template-hash";

/// The pods of one environment's pool or one function's Deployment.
pub(super) struct Rollout<'a> {
    step: &'a Step,
    /// The templates of the pods from before the write.
    old: BTreeSet<String>,
    /// Whether an earlier rollout was still under way then, so that this one may go back to an old template.
    was_unsettled: bool,
}

impl Rollout<'_> {
    fn is_new(&self, pod: &PodInfo) -> bool {
        self.was_unsettled || !self.old.contains(template_of(pod))
    }

    /// Old pods take calls, or get code loaded into them, until the last has gone.
    fn is_complete(&self, pods: &[PodInfo]) -> bool {
        pods.iter().any(|pod| pod.is_ready)
            && pods.iter().all(|pod| self.is_new(pod))
            && !is_unsettled(pods)
    }

    /// Whether the lack of a new pod is a failure. Without old ones, the pods may be somewhere that we cannot see.
    fn must_appear(&self) -> bool {
        let alters_template = self.step.id().kind == Kind::Function
            || self
                .step
                .changes_field(&["spec.runtime.image", "spec.runtime.container.env"]);
        alters_template && !self.old.is_empty()
    }
}

impl Apply<'_> {
    /// Notes the pools that the plan renews. It must be asked before environments are written.
    pub(super) async fn pool_rollouts(&self) -> Result<Vec<Rollout<'_>>> {
        let renewed = self
            .writing(Kind::Environment)
            .filter(|step| step.reloads && has_pool(&step.target));
        self.concurrently(renewed.map(|step| self.note_pods(step)).collect())
            .await
    }

    /// Notes the Deployments that the plan rolls out. It must be asked before packages are updated.
    pub(super) async fn function_rollouts(&self) -> Result<Vec<Rollout<'_>>> {
        let rolled = self
            .writing(Kind::Function)
            .filter(|step| step.target.executor() != ExecutorType::Poolmgr && step.rolls_out());
        let mut rollouts = self
            .concurrently(rolled.map(|step| self.note_pods(step)).collect())
            .await?;
        // Fission starts one pod of a new function even if it may scale to zero.
        rollouts.retain(|rollout| {
            min_scale(&rollout.step.target) > 0
                || !rollout.old.is_empty()
                || rollout.step.change.action == Action::Create
        });
        Ok(rollouts)
    }

    async fn note_pods<'a>(&self, step: &'a Step) -> Result<Rollout<'a>> {
        let pods = match step.change.action {
            Action::Create => Vec::new(),
            _ => self.pods_of(&step.target).await?.unwrap_or_default(),
        };
        let was_unsettled = is_unsettled(&pods);
        Ok(Rollout {
            step,
            old: pods.iter().map(|pod| template_of(pod).to_owned()).collect(),
            was_unsettled,
        })
    }

    pub(super) async fn await_rollouts(&self, rollouts: Vec<Rollout<'_>>) -> Result<()> {
        // The executor takes ten at a time, so each one's progress gives the others more time.
        let last_progress = Mutex::new(Instant::now());
        self.concurrently(
            rollouts
                .iter()
                .map(|rollout| self.await_rollout(rollout, &last_progress))
                .collect(),
        )
        .await
        .map(drop)
    }

    async fn await_rollout(
        &self,
        rollout: &Rollout<'_>,
        last_progress: &Mutex<Instant>,
    ) -> Result<()> {
        let (object, timeout) = (rollout.step.id(), self.cluster.options.pod_timeout);
        self.cluster.options.emit(Event::AwaitingPods {
            object: object.clone(),
        });
        let pace = Pace::new(timeout);
        loop {
            let Some(mut pods) = self.pods_of(&rollout.step.target).await? else {
                self.warn_unverified(
                    object,
                    "its pods were not looked at: the account may not list pods",
                );
                return Ok(());
            };
            let is_complete = rollout.is_complete(&pods);
            pods.retain(|pod| rollout.is_new(pod));
            if !pods.is_empty() {
                *locked(last_progress) = Instant::now();
            }
            if is_complete {
                return Ok(());
            }
            if let Some(why) = pod_failure(&pods, pace.elapsed()) {
                return Err(self
                    .not_serving(object, format!("its pods cannot start: {why}"))
                    .await);
            }
            if pods.is_empty()
                && !rollout.must_appear()
                && locked(last_progress).elapsed() > APPEARANCE
            {
                self.warn_unverified(object, "no new pod of it has appeared");
                return Ok(());
            }
            if !pace.pause().await {
                let why = match pod_failure(&pods, Duration::MAX) {
                    Some(why) => why,
                    None if pods.is_empty() => {
                        "none has appeared, as happens when a quota or a policy refuses them".into()
                    }
                    None => "they are still starting".into(),
                };
                return Err(self
                    .not_serving(
                        object,
                        format!("its new pods are not ready after {timeout:?}: {why}"),
                    )
                    .await);
            }
        }
    }

    /// Takes one look at the pods that the project's functions rely on and that the plan leaves as they are.
    pub(super) async fn refuse_broken_pods(&self) -> Result<()> {
        let functions = self
            .plan
            .steps
            .values()
            .filter(|step| step.id().kind == Kind::Function && step.is_declared);
        let relied_on = functions.filter_map(|step| match step.target.executor() {
            ExecutorType::Poolmgr => step
                .target
                .environment_id()
                .filter(|id| self.plan.steps.get(id).is_none_or(|step| !step.reloads)),
            _ => (!step.rolls_out()).then(|| step.id().clone()),
        });
        let relied_on: BTreeSet<_> = relied_on.collect();
        for namespace in relied_on
            .iter()
            .map(|id| id.namespace.as_str())
            .collect::<BTreeSet<_>>()
        {
            let mut pods = BTreeMap::<_, Vec<_>>::new();
            for pod in self
                .cluster
                .pods(&PodSelector::all(namespace))
                .await?
                .unwrap_or_default()
            {
                pods.entry(owner_of(&pod)).or_default().push(pod);
            }
            for object in relied_on.iter().filter(|id| id.namespace == namespace) {
                if let Some(why) = pods
                    .get(&Some(object.clone()))
                    .and_then(|pods| lasting_failure(pods))
                {
                    return Err(self
                        .not_serving(object, format!("its pods cannot start: {why}"))
                        .await);
                }
            }
        }
        Ok(())
    }

    /// A function that has left the pool keeps its poolmgr pods until they idle out. They do not count.
    async fn pods_of(&self, object: &Manifest) -> Result<Option<Vec<PodInfo>>> {
        let selector = match object.kind() {
            Kind::Environment => PodSelector::pool(object.namespace(), object.name()),
            _ => PodSelector::function(object.namespace(), object.name()),
        };
        let mut pods = self.cluster.pods(&selector).await?;
        pods.iter_mut()
            .for_each(|pods| pods.retain(|pod| owner_of(pod) == Some(object.id())));
        Ok(pods)
    }

    async fn not_serving(&self, object: &ObjectId, message: String) -> Error {
        let causes = match object.kind {
            Kind::Function => self
                .cluster
                .client
                .diagnose(object)
                .await
                .unwrap_or_default(),
            _ => Vec::new(),
        };
        Error::new(ErrorKind::NotServing, message)
            .with_object(object.clone())
            .with_diagnostics(causes)
            .with_help("check the image, its pull secret, and the resources and node selector that it asks for")
    }
}

/// Why none of `pods` will become ready, once that has lasted long enough to be sure.
pub(super) fn pod_failure(pods: &[PodInfo], waited: Duration) -> Option<String> {
    let mut problems = pods
        .iter()
        .filter_map(|pod| Some((pod, pod.problem.as_ref()?)));
    let lasting = problems.find(|(_, problem)| {
        waited
            > if problem.kind == PodProblemKind::NotScheduled {
                SCHEDULING
            } else {
                RETRYING
            }
    });
    let (pod, problem) = lasting.filter(|_| !pods.iter().any(|pod| pod.is_ready))?;
    Some(format!("pod {}: {problem}", pod.name))
}

/// The same for pods that were there before the apply, going by their age.
fn lasting_failure(pods: &[PodInfo]) -> Option<String> {
    let age = pods
        .iter()
        .filter_map(|pod| pod.created?.elapsed().ok())
        .max()?;
    pod_failure(pods, age)
}

/// The environment whose pool the pod waits in, or the function whose Deployment it is of.
fn owner_of(pod: &PodInfo) -> Option<ObjectId> {
    let label = |key: &str| pod.labels.get(key).map(String::as_str);
    match (label("executorType")?, label("managed")) {
        ("poolmgr", Some("true")) => Some(ObjectId::new(
            Kind::Environment,
            label("environmentNamespace")?,
            label("environmentName")?,
        )),
        ("poolmgr", _) => None,
        _ => Some(ObjectId::new(
            Kind::Function,
            label("functionNamespace")?,
            label("functionName")?,
        )),
    }
}

/// A ReplicaSet that refills makes new pods from the old template.
fn template_of(pod: &PodInfo) -> &str {
    pod.labels.get(TEMPLATE_HASH).unwrap_or(&pod.name)
}

fn is_unsettled(pods: &[PodInfo]) -> bool {
    pods.iter()
        .filter_map(|pod| pod.labels.get(TEMPLATE_HASH))
        .collect::<BTreeSet<_>>()
        .len()
        > 1
}

fn has_pool(environment: &Manifest) -> bool {
    number(environment, "/spec/poolsize") > 0 || number(environment, "/spec/version") < 3
}

fn min_scale(function: &Manifest) -> i64 {
    number(function, "/spec/InvokeStrategy/ExecutionStrategy/MinScale")
}
