//! Writes environments, and waits for their pools.

use std::collections::BTreeSet;
use std::time::Duration;

use fission_project::marks;
use fission_types::{ErrorKind, Kind, Manifest, ObjectId, Result};
use futures::future::try_join_all;

use super::Run;
use super::builds::is_builder_outdated;
use crate::diff::{Comparison, raise_generation};
use crate::fields::{POOL_SIZE, changed_meanwhile, environment_spec};
use crate::plan::{Step, Write, needs_replacing};
use crate::rollout::Expect;

impl Run<'_> {
    /// Creates the new environments, and updates the builders of the others where a build needs that.
    pub(super) async fn prepare_environments(&self) -> Result<()> {
        let building = self.work.code.iter().filter(|(_, code)| code.builds);
        let building: BTreeSet<_> = building
            .filter_map(|(id, _)| self.work.steps.get(id)?.target.environment_id())
            .collect();
        let steps = self.work.of_kind(Kind::Environment);
        let writes = steps.map(|(id, step)| self.prepare_environment(step, building.contains(id)));
        self.concurrently(writes.collect()).await.map(drop)
    }

    async fn prepare_environment(&self, step: &Step, builds: bool) -> Result<()> {
        let id = step.id();
        let early = match (self.work.before_builds.get(&id), self.snapshot.get(&id)) {
            _ if step.write == Write::Create => {
                return self.write(step, step.target.clone()).await.map(drop);
            }
            (Some(early), _) if *early == step.target => {
                return self.update_environment(step).await;
            }
            (Some(early), Some(live)) if needs_replacing(live, early, self.behaviour) => {
                return self.write(step, early.clone()).await.map(drop);
            }
            (Some(early), _) => early,
            (None, Some(live)) if builds && is_builder_outdated(self.cluster, live).await? => live,
            (None, _) => return Ok(()),
        };
        self.rewrite_environment(early, step.comparison, false)
            .await
    }

    pub(super) async fn await_new_pools(&self) -> Result<()> {
        let new = self
            .writing(Kind::Environment)
            .filter(|step| step.write == Write::Create);
        let created = Vec::from_iter(new.filter_map(|step| self.journal.current(&step.id())));
        let waits = created
            .iter()
            .map(|found| self.await_pool(found, Expect::started(found, 1)));
        try_join_all(waits).await.map(drop)
    }

    pub(super) async fn update_environments(&self) -> Result<()> {
        let is_due = |step: &&Step| {
            step.write != Write::Create
                && self.work.before_builds.get(&step.id()) != Some(&step.target)
        };
        let steps = self.writing(Kind::Environment).filter(is_due);
        try_join_all(steps.map(|step| self.update_environment(step)))
            .await
            .map(drop)
    }

    async fn update_environment(&self, step: &Step) -> Result<()> {
        let (live, now) = (
            self.snapshot.get(&step.id()),
            self.journal.current(&step.id()),
        );
        let is_replaced = live.and_then(Manifest::uid) != now.as_ref().and_then(Manifest::uid);
        if step.write == Write::Update || is_replaced {
            let restarts = self.work.pools.contains_key(&step.id());
            return self
                .rewrite_environment(&self.enlarged(&step.target), step.comparison, restarts)
                .await;
        }
        let created = self.write(step, step.target.clone()).await?;
        self.await_pool(&created, Expect::started(&created, 1))
            .await
    }

    /// `environment` with the temporary pool size that the plan reserves. No annotation records the original size,
    /// because adding one would restart every pod. If the deploy is killed, the next plan sees the size as drift.
    fn enlarged(&self, environment: &Manifest) -> Manifest {
        let mut enlarged = environment.clone();
        if let Some(size) = self.work.reserves.get(&environment.id()) {
            enlarged.set(POOL_SIZE, *size);
        }
        enlarged
    }

    /// Enlarges the pools that are too small for the switch, and waits for their pods.
    pub(super) async fn fill_reserves(&self) -> Result<()> {
        for (id, size) in &self.work.reserves {
            let pool = self.resize(id, *size).await?;
            match self.await_pool(&pool, Expect::started(&pool, *size)).await {
                // A cluster with no room for the extra pods must still accept deploys.
                Err(error) if error.kind() == ErrorKind::NotServing => {
                    let message = format!(
                        "calls may have timed out, since its pool did not grow to {size}: {}",
                        error.message()
                    );
                    self.warn_unverified(id, message);
                }
                outcome => outcome?,
            }
        }
        Ok(())
    }

    pub(super) async fn release_reserves(&self) -> Result<()> {
        for step in self
            .work
            .reserves
            .keys()
            .filter_map(|id| self.work.steps.get(id))
        {
            let size = environment_spec(&step.target).pool_size.unwrap_or_default();
            self.resize(&step.id(), size).await?;
        }
        Ok(())
    }

    async fn resize(&self, id: &ObjectId, size: i64) -> Result<Manifest> {
        let mut pool = self
            .journal
            .current(id)
            .ok_or_else(|| changed_meanwhile(id.clone()))?;
        if environment_spec(&pool).pool_size == Some(size) {
            return Ok(pool);
        }
        pool.set(POOL_SIZE, size);
        let comparison = Comparison::of(&pool, self.behaviour.release);
        self.journal.update(&pool, comparison).await
    }

    /// Updates an environment in place. If that `restarts` its pods, it waits until the pool has only new ones.
    pub(super) async fn rewrite_environment(
        &self,
        target: &Manifest,
        comparison: Comparison,
        restarts: bool,
    ) -> Result<()> {
        let (id, mut next) = (target.id(), target.clone());
        let Some(current) = self.journal.current(&id) else {
            return Err(changed_meanwhile(id));
        };
        let mut expect = Expect::started(&current, 1);
        if restarts {
            expect = Expect::renewed(&current, &self.follower.pods(&id.namespace).await?, 1);
            mark_replaced(&mut next, &current);
        }
        // From v1.25 only a new generation gets a new pool or builder, and a builder serves only the
        // resource version of the environment that it was created for.
        if restarts || environment_spec(&next).builder_image().is_some() {
            raise_generation(&mut next, &current);
        }
        let written = self.journal.update(&next, comparison).await?;
        match restarts || !environment_spec(&current).has_pool() {
            true => self.await_pool(&written, expect).await,
            false => Ok(()),
        }
    }

    async fn await_pool(&self, environment: &Manifest, expect: Expect) -> Result<()> {
        if environment_spec(environment).has_pool() {
            self.follower
                .follow(&environment.id(), expect, Duration::ZERO)
                .await?;
        }
        Ok(())
    }
}

/// Records the resource version that `next` replaces. If this deploy is killed, the next one can tell
/// from it which functions were not switched.
pub(super) fn mark_replaced(next: &mut Manifest, current: &Manifest) {
    let version = current.resource_version().unwrap_or_default();
    next.set_annotation(marks::REPLACED_VERSION, version);
}
