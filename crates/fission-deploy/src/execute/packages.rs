//! Writes packages. New code for a package that is in use first goes into a scratch package, where it
//! is built and proved. One write then copies the source and the built archive into the real package.

use std::collections::{BTreeMap, BTreeSet};

use fission_project::marks;
use fission_types::{BuildStatus, Error, ErrorKind, Kind, Manifest, ObjectId, Result};

use super::Run;
use super::builds::{await_idle, await_packages, settle_package};
use super::environments::mark_replaced;
use super::scratch::scratch_copy;
use crate::Event;
use crate::diff::Comparison;
use crate::fields::{BUILD_STATUS, DEPLOYMENT, SOURCE, STATUS, build_status, copy_field, is_built};
use crate::plan::{NewCode, Step, Write};

/// Maps each package whose new code is built or proved first to its scratch package.
pub(super) type ScratchPackages = BTreeMap<ObjectId, ObjectId>;

/// How many times an archive is uploaded if Fission's pruner keeps deleting it.
const UPLOADS: usize = 3;

impl Run<'_> {
    /// Creates the new packages and the scratch ones, and waits until all are ready.
    pub(super) async fn prepare_packages(&self) -> Result<ScratchPackages> {
        let tried = self
            .work
            .rollouts
            .iter()
            .filter(|(_, rollout)| rollout.has_candidate());
        let tried: BTreeSet<_> = tried
            .filter_map(|(id, _)| self.work.steps.get(id)?.target.package_id())
            .collect();
        let creations = self.work.code.iter().filter_map(|(id, code)| {
            let step = self.work.steps.get(id)?;
            let is_due = step.write == Write::Create || code.builds || tried.contains(id);
            is_due.then(|| self.create_package(step, code))
        });
        let created = self.concurrently(creations.collect()).await?;
        let pairs = created
            .iter()
            .map(|(id, package)| (id.clone(), package.id()));
        let scratch = pairs.filter(|(id, created)| id != created).collect();
        let waiting = created.into_iter().map(|(_, package)| package).collect();
        for package in await_packages(self.cluster, waiting, is_built).await? {
            self.journal.observe(package.id(), Some(package));
        }
        Ok(scratch)
    }

    pub(super) async fn create_package(
        &self,
        step: &Step,
        code: &NewCode,
    ) -> Result<(ObjectId, Manifest)> {
        let id = step.id();
        if step.write == Write::Create && self.snapshot.stored.contains_key(&id) {
            self.await_gone(&id).await?;
        }
        for _ in 0..UPLOADS {
            let mut package = self.with_archives(step, code).await?;
            if step.write == Write::Update {
                package = scratch_copy(&package, &self.plan.owner);
            }
            let mut status = BuildStatus::None;
            if code.builds {
                status = BuildStatus::Pending;
                package.remove(DEPLOYMENT);
                self.cluster.options.emit(Event::Building {
                    package: id.clone(),
                });
            }
            if !self.behaviour.initialises_build_status {
                package.set(BUILD_STATUS, status.as_str());
            }
            let created = self.journal.create(package, step.comparison).await?;
            if !self.lost_upload(code, &created).await {
                return Ok((id, created));
            }
            self.journal.delete(&created.id(), step.comparison).await?;
        }
        Err(always_pruned(id))
    }

    pub(super) async fn update_packages(&self, scratch: &ScratchPackages) -> Result<()> {
        let updated = self
            .writing(Kind::Package)
            .filter(|step| step.write == Write::Update);
        let updates = updated.map(|step| self.update_package(step, scratch));
        self.concurrently(updates.collect()).await.map(drop)
    }

    async fn update_package(&self, step: &Step, scratch: &ScratchPackages) -> Result<()> {
        let id = step.id();
        let (Some(code), Some(live)) = (self.work.code.get(&id), self.snapshot.get(&id)) else {
            return self.write(step, step.target.clone()).await.map(drop);
        };
        self.back_up(live).await;
        if self.behaviour.finishes_outdated_builds {
            await_idle(self.cluster, live, code.builds).await?;
        }
        if let Some(scratch) = scratch.get(&id).and_then(|id| self.journal.current(id)) {
            let promoted = promoted(&step.target, &scratch);
            return self
                .replace_contents(promoted, step.comparison)
                .await
                .map(drop);
        }
        for _ in 0..UPLOADS {
            let mut target = self.with_archives(step, code).await?;
            target.set(BUILD_STATUS, BuildStatus::None.as_str());
            let written = self.replace_contents(target, step.comparison).await?;
            if !self.lost_upload(code, &written).await {
                return Ok(());
            }
        }
        Err(always_pruned(id))
    }

    /// Gives a package the archives of `target`, and then its status. Releases without a status
    /// subresource take both in one write.
    pub(super) async fn replace_contents(
        &self,
        mut target: Manifest,
        comparison: Comparison,
    ) -> Result<Manifest> {
        if let Some(current) = self.journal.current(&target.id()) {
            mark_replaced(&mut target, &current);
        }
        let mut written = self.journal.update(&target, comparison).await?;
        // A build of the earlier source is under way, and its result will overwrite this write.
        if self.behaviour.finishes_outdated_builds
            && build_status(&written) == Some(BuildStatus::Running)
        {
            let finished = await_idle(self.cluster, &written, false).await?;
            self.journal.observe(written.id(), finished);
            written = self.journal.update(&target, comparison).await?;
        }
        let settled = settle_package(self.cluster, written, &target).await?;
        self.journal.observe(settled.id(), Some(settled.clone()));
        Ok(settled)
    }
}

/// `target` with the archives, status and digest annotations of its scratch package.
fn promoted(target: &Manifest, scratch: &Manifest) -> Manifest {
    let mut promoted = target.clone();
    for field in [SOURCE, DEPLOYMENT, STATUS] {
        copy_field(&mut promoted, scratch, field);
    }
    for key in [
        marks::SOURCE_DIGEST,
        marks::DEPLOYMENT_DIGEST,
        marks::BUILT_WITH,
    ] {
        match scratch.annotation(key) {
            Some(value) => promoted.set_annotation(key, value),
            None => promoted.remove_annotation(key),
        }
    }
    promoted
}

fn always_pruned(package: ObjectId) -> Error {
    let message =
        format!("storage lost its archive {UPLOADS} times before the package could refer to it");
    Error::new(ErrorKind::Unavailable, message)
        .with_object(package)
        .with_help("check that storagesvc's replicas share one volume, and that its pruner watches this namespace")
}
