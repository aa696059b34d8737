//! The *switch*: moves calls to the new code. They go first to the candidates, if the plan has a bridge
//! or a detour (see `plan::Cutover`), and then to each function's own new pods.

use std::collections::BTreeSet;
use std::time::Duration;

use fission_types::{ExecutorType, Kind, Manifest, ObjectId, Result};
use futures::future::try_join_all;
use tokio::time::sleep;

use super::Run;
use super::candidates::Candidates;
use super::scratch::{Candidate, bridged, starting};
use crate::cluster::{Seen, seen};
use crate::diff::Comparison;
use crate::diversion::is_diverted;
use crate::fields::{STAMP, changed_meanwhile, function_spec, loaded_by, version_number};
use crate::plan::{Detour, Rollout, Step, Write, changes_container};
use crate::rollout::{Expect, Group, lend_pods};

impl Run<'_> {
    /// Sends calls to the candidates. Objects that are already diverted are not written again.
    pub(super) async fn divert(&self, candidates: &Candidates) -> Result<()> {
        let bridges = self
            .bridges()
            .into_iter()
            .map(|id| self.bridge(id, candidates));
        let moved = self.concurrently(bridges.collect()).await?;
        self.await_moved_routes(moved.into_iter().flatten().collect())
            .await?;
        let detours = candidates
            .iter()
            .map(|(id, candidate)| self.take_detour(id, candidate));
        try_join_all(detours).await?;
        candidates
            .keys()
            .for_each(|id| self.follower.note_serving(id));
        Ok(())
    }

    fn bridges(&self) -> BTreeSet<&ObjectId> {
        let rollouts = self.work.rollouts.values();
        rollouts
            .flat_map(|rollout| &rollout.cutover.bridge)
            .collect()
    }

    async fn bridge(&self, id: &ObjectId, candidates: &Candidates) -> Result<Option<ObjectId>> {
        let (Some(trigger), Some(current)) = (self.snapshot.get(id), self.journal.current(id))
        else {
            return Ok(None);
        };
        let target = bridged(trigger, |name| {
            let function = id.sibling(Kind::Function, &name);
            let rollout = self.work.rollouts.get(&function);
            let candidate = (candidates.get(&function))
                .filter(|_| rollout.is_some_and(|rollout| rollout.cutover.bridge.contains(id)));
            candidate.map_or(name, |candidate| candidate.function.name().to_owned())
        });
        let comparison = Comparison::of(&target, self.behaviour.release);
        if comparison.same(&current, &target) {
            return Ok(None);
        }
        if let Seen::Denied(why) = seen(self.journal.update(&target, comparison).await)? {
            self.warn_unverified(
                id,
                format!("its calls were not moved while its function's pods were replaced: {why}"),
            );
            return Ok(None);
        }
        Ok(Some(id.clone()))
    }

    async fn take_detour(&self, id: &ObjectId, candidate: &Candidate) -> Result<()> {
        let (Some(step), Some(rollout)) = (self.work.steps.get(id), self.work.rollouts.get(id))
        else {
            return Ok(());
        };
        let (Some(kind), Some(current)) = (rollout.cutover.detour, self.journal.current(id)) else {
            return Ok(());
        };
        let detour = candidate.detour_of(&step.target);
        if step.comparison.same(&current, &detour) {
            return Ok(());
        }
        if kind == Detour::Candidate
            && let Some(started) = self.journal.current(&candidate.function.id())
        {
            if let Seen::Denied(why) = lend_pods(self.cluster, &started, &id.name).await? {
                self.warn_unverified(
                    id,
                    format!(
                        "calls by name could not be sent to the pods of its temporary copy: {why}"
                    ),
                );
                // A container has no pool to fall back on, so the calls stay with its old pods.
                if candidate.environment.is_none() && rollout.rebuild.is_none() {
                    return Ok(());
                }
            }
            sleep(self.cluster.options.router_lag).await;
        }
        self.switch_to_pool(&current, &detour, step.comparison)
            .await
    }

    /// Points the bridged triggers back at their functions, unless a step of the plan has already done so.
    pub(super) async fn end_bridges(&self) -> Result<()> {
        let bridges = self.bridges();
        let still_bridged = bridges
            .iter()
            .filter(|id| self.journal.current(id).as_ref().is_some_and(is_diverted));
        let returns = still_bridged
            .filter_map(|id| self.snapshot.get(id))
            .map(|trigger| {
                self.journal
                    .update(trigger, Comparison::of(trigger, self.behaviour.release))
            });
        self.concurrently(returns.collect()).await?;
        // The router must follow before the candidates are deleted, including those of an interrupted deploy.
        let interrupted = self.snapshot.diverted().map(Manifest::id);
        let interrupted = interrupted
            .filter(|id| id.kind == Kind::HttpTrigger && self.work.steps.contains_key(id));
        self.await_moved_routes(bridges.into_iter().cloned().chain(interrupted).collect())
            .await
    }

    pub(super) async fn switch_functions(&self) -> Result<()> {
        let switches = self
            .writing(Kind::Function)
            .map(|step| self.switch_function(step));
        try_join_all(switches).await.map(drop)
    }

    async fn switch_function(&self, step: &Step) -> Result<()> {
        let id = step.id();
        let Some(rollout) = self.work.rollouts.get(&id) else {
            self.write(step, step.target.clone()).await?;
            sleep(self.cluster.options.router_lag).await;
            return Ok(());
        };
        let target = self.stamped(step.target.clone());
        if step.write == Write::Update {
            return self.switch(&target, step.comparison, rollout).await;
        }
        let created = self.write(step, target).await?;
        self.await_start(&created).await?;
        if step.write == Write::Replace {
            sleep(self.cluster.options.router_lag).await;
        }
        Ok(())
    }

    /// Updates a function, and waits until every new call reaches its new pods. An undo does the same
    /// with the earlier spec.
    pub(super) async fn switch(
        &self,
        target: &Manifest,
        comparison: Comparison,
        rollout: &Rollout,
    ) -> Result<()> {
        let id = target.id();
        let current = self
            .journal
            .current(&id)
            .ok_or_else(|| changed_meanwhile(id))?;
        if target.executor() == ExecutorType::Poolmgr {
            self.switch_to_pool(&current, target, comparison).await
        } else if target.executor() == current.executor() {
            self.roll_deployment(&current, target, comparison, rollout)
                .await
        } else {
            self.start_deployment(&current, target, comparison, rollout)
                .await
        }
    }

    async fn switch_to_pool(
        &self,
        current: &Manifest,
        target: &Manifest,
        comparison: Comparison,
    ) -> Result<()> {
        let (written, lag) = (
            self.journal.update(target, comparison).await?,
            self.cluster.options.router_lag,
        );
        self.follower.note_serving(&written.id());
        if current.executor() != ExecutorType::Poolmgr {
            sleep(lag).await;
            return Ok(());
        }
        let expect = self.expect_switch(current, &written);
        self.follower.follow(&written.id(), expect, lag).await
    }

    pub(super) fn expect_switch(&self, earlier: &Manifest, written: &Manifest) -> Expect {
        let environment = earlier
            .environment_id()
            .and_then(|id| self.journal.current(&id));
        Expect::switched(earlier, environment.as_ref(), written)
    }

    async fn roll_deployment(
        &self,
        current: &Manifest,
        target: &Manifest,
        comparison: Comparison,
        rollout: &Rollout,
    ) -> Result<()> {
        let (id, lag) = (target.id(), self.cluster.options.router_lag);
        // Fission scales an idle function down to its minimum, during a rollout too.
        let at_least = function_spec(target).min_scale().min(1);
        let gets_new_pods = target.executor() != ExecutorType::Container
            || changes_container(current, target, self.behaviour);
        let expect = match gets_new_pods {
            true => Expect::renewed(current, &self.follower.pods(&id.namespace).await?, at_least),
            false => Expect::started(current, at_least),
        };
        self.journal.update(target, comparison).await?;
        // Each node's kube-proxy must catch up too, and it syncs at most once a second.
        self.follower
            .follow(&id, expect, lag.saturating_mul(2))
            .await?;
        if rollout.cutover.diverts() {
            let drained = Expect::Drained(Group::of(current));
            self.follower.follow(&id, drained, Duration::ZERO).await?;
        }
        Ok(())
    }

    /// Moves a function to an executor with a Deployment. Any earlier pods of that executor must be gone first:
    /// the new Service has the old one's name, so the router would reuse its connections to them.
    async fn start_deployment(
        &self,
        current: &Manifest,
        target: &Manifest,
        comparison: Comparison,
        rollout: &Rollout,
    ) -> Result<()> {
        let (id, lag) = (target.id(), self.cluster.options.router_lag);
        let uid = current.uid().unwrap_or_default().to_owned();
        let gone = Expect::Gone(Group::Function(uid, target.executor()));
        self.follower.follow(&id, gone, Duration::ZERO).await?;
        let starting = starting(target, rollout.replicas);
        self.await_start(&self.journal.update(&starting, comparison).await?)
            .await?;
        let written = self.journal.update(target, comparison).await?;
        // Wait until its poolmgr pods are gone too.
        let switched = Expect::switched(current, None, &written);
        match current.executor() {
            ExecutorType::Poolmgr => self.follower.follow(&id, switched, lag).await?,
            _ => sleep(lag).await,
        }
        Ok(())
    }

    /// Fission starts one pod of a new Deployment even if it may scale to zero.
    pub(super) async fn await_start(&self, function: &Manifest) -> Result<()> {
        if function.executor() == ExecutorType::Poolmgr {
            return Ok(());
        }
        let expect = Expect::started(function, function_spec(function).min_scale().max(1));
        self.follower
            .follow(&function.id(), expect, Duration::ZERO)
            .await
    }

    /// Sets the function's *stamp*, the resource version in its package reference. No executor notices a
    /// changed package or environment, but a new stamp makes it replace the pods. The stamp is the later of
    /// those two objects' versions, which tells the next plan that the function has loaded both.
    pub(super) fn stamped(&self, mut function: Manifest) -> Manifest {
        let version_of =
            |id: &ObjectId| Some(self.journal.current(id)?.resource_version()?.to_owned());
        let mut stamp = loaded_by(&function)
            .filter_map(|loaded| version_of(&loaded))
            .max_by_key(|version| version_number(Some(version)));
        let current = self.journal.current(&function.id());
        if current.as_ref().and_then(|current| current.text(STAMP)) == stamp.as_deref() {
            stamp = version_of(&function.id());
        }
        if let Some(stamp) = stamp.filter(|_| function.package_id().is_some()) {
            function.set(STAMP, stamp);
        }
        function
    }
}
