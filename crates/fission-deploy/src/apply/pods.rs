//! Waits for the pods that an apply brings about, and fails on those that cannot start.

use std::collections::BTreeSet;
use std::time::Duration;

use fission_client::{PodInfo, PodProblemKind, PodSelector};
use fission_types::{Error, ErrorKind, ExecutorType, Kind, Manifest, ObjectId, Result};

use super::Apply;
use crate::objects::{environment_of, executor_of, number};
use crate::plan::Step;
use crate::tasks::Pace;
use crate::{Action, Event};

/// An executor that is going to make pods does so within this time.
const APPEARANCE: Duration = Duration::from_secs(5);
/// A cluster autoscaler, or a pod that is leaving, may yet make room.
const SCHEDULING: Duration = Duration::from_secs(10);
/// A container may restart once or twice while what it needs comes up.
const CRASHING: Duration = Duration::from_secs(20);

/// The pods of one environment's pool or one function's Deployment.
pub(super) struct AwaitedPods {
    object: ObjectId,
    /// The pods from before the apply, which prove nothing.
    old: BTreeSet<String>,
    /// False for a pool that the apply does not change: one look at it is enough.
    are_coming: bool,
}

impl Apply<'_> {
    /// The pools and the Deployments to wait for. It must be asked before the first write.
    pub(super) async fn pods_to_await(&self) -> Result<(Vec<AwaitedPods>, Vec<AwaitedPods>)> {
        let (pooled, deployed): (Vec<_>, Vec<_>) = self
            .writing(Kind::Function)
            .partition(|step| executor_of(&step.target) == ExecutorType::Poolmgr);
        let renewed = self
            .writing(Kind::Environment)
            .filter(|step| step.reloads || step.change.action == Action::Create);
        let renewed: Vec<_> = renewed
            .filter(|step| has_pool(&step.target))
            .map(|step| self.note_pods(step))
            .collect();
        let mut pools = self.concurrently(renewed).await?;
        let mut used: BTreeSet<_> = pooled
            .iter()
            .filter_map(|step| environment_of(&step.target))
            .collect();
        used.retain(|environment| pools.iter().all(|pool| pool.object != *environment));
        pools.extend(used.into_iter().map(|object| AwaitedPods {
            object,
            old: BTreeSet::new(),
            are_coming: false,
        }));

        let rolled: Vec<_> = deployed
            .into_iter()
            .filter(|step| step.change.action == Action::Create || step.rolls_out())
            .collect();
        let mut rollouts = self
            .concurrently(rolled.iter().map(|step| self.note_pods(step)).collect())
            .await?;
        let scale = |id: &ObjectId| {
            self.plan.steps.get(id).map_or(0, |step| {
                number(
                    &step.target,
                    "/spec/InvokeStrategy/ExecutionStrategy/MinScale",
                )
            })
        };
        rollouts.retain(|rollout| scale(&rollout.object) > 0 || !rollout.old.is_empty());
        Ok((pools, rollouts))
    }

    async fn note_pods(&self, step: &Step) -> Result<AwaitedPods> {
        let old = match step.change.action {
            Action::Create => None,
            _ => self.cluster.pods(&selector_for(step.id())).await?,
        };
        Ok(AwaitedPods {
            object: step.id().clone(),
            old: old.into_iter().flatten().map(|pod| pod.name).collect(),
            are_coming: true,
        })
    }

    pub(super) async fn await_pods(&self, awaited: Vec<AwaitedPods>) -> Result<()> {
        // The pods start side by side, so all share one clock.
        let pace = Pace::new(self.cluster.options.pod_timeout);
        self.concurrently(
            awaited
                .iter()
                .map(|pods| self.await_set(pods, &pace))
                .collect(),
        )
        .await
        .map(drop)
    }

    async fn await_set(&self, awaited: &AwaitedPods, pace: &Pace) -> Result<()> {
        let object = &awaited.object;
        if awaited.are_coming {
            self.cluster.options.emit(Event::AwaitingPods {
                object: object.clone(),
            });
        }
        loop {
            let Some(pods) = self.cluster.pods(&selector_for(object)).await? else {
                self.warn_unverified(
                    object,
                    "its pods were not looked at: the account may not list pods",
                );
                return Ok(());
            };
            let (old, new): (Vec<_>, Vec<_>) = pods
                .into_iter()
                .partition(|pod| awaited.old.contains(&pod.name));
            // A function's old pods answer calls until the rollout has removed them.
            if new.iter().any(|pod| pod.is_ready)
                && (object.kind == Kind::Environment || old.is_empty())
            {
                return Ok(());
            }
            let waited = if awaited.are_coming {
                pace.elapsed()
            } else {
                Duration::MAX
            };
            if let Some(why) = pod_failure(&new, waited) {
                return Err(self
                    .not_serving(object, format!("its pods cannot start: {why}"))
                    .await);
            }
            if !awaited.are_coming {
                return Ok(());
            }
            if new.is_empty() && waited > APPEARANCE {
                self.warn_unverified(object, "no new pod of it has appeared");
                return Ok(());
            }
            if !pace.pause().await {
                let why = pod_failure(&new, Duration::MAX)
                    .map(|why| format!(": {why}"))
                    .unwrap_or_default();
                return Err(self
                    .not_serving(
                        object,
                        format!(
                            "its new pods are not ready after {:?}{why}",
                            self.cluster.options.pod_timeout
                        ),
                    )
                    .await);
            }
        }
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
            .with_hint("check the image, its pull secret, and the resources and node selector that it asks for")
    }
}

/// Why none of `pods` will become ready, once that has lasted long enough to be sure.
pub(super) fn pod_failure(pods: &[PodInfo], waited: Duration) -> Option<String> {
    let problems = pods.iter().filter_map(|pod| Some((pod, pod.problem()?)));
    let mut lasting = problems.filter(|(_, problem)| match problem.kind {
        PodProblemKind::NotScheduled => waited > SCHEDULING,
        PodProblemKind::Crashing => waited > CRASHING,
        _ => true,
    });
    let (pod, problem) = lasting
        .next()
        .filter(|_| !pods.iter().any(|pod| pod.is_ready))?;
    Some(format!("pod {}: {problem}", pod.name))
}

fn selector_for(object: &ObjectId) -> PodSelector {
    match object.kind {
        Kind::Environment => PodSelector::pool(&object.namespace, &object.name),
        _ => PodSelector::function(&object.namespace, &object.name),
    }
}

fn has_pool(environment: &Manifest) -> bool {
    number(environment, "/spec/poolsize") > 0 || number(environment, "/spec/version") < 3
}
