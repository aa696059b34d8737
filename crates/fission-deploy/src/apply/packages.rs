//! Writes packages. A package that functions use is never built in place by us: its new source is
//! built in a scratch package, and then source and result go in with one write.

use fission_types::{BuildStatus, Error, ErrorKind, Kind, Manifest, ObjectId, Release, Result};
use serde_json::{Value, json};

use super::builds::{await_idle, await_packages, settle_package};
use super::{Apply, locked};
use crate::compare::{DEPLOYMENT, SOURCE, copy_field};
use crate::objects::{BUILD_STATUS, is_ready};
use crate::plan::Step;
use crate::{Action, Event};

/// How often an archive is uploaded when the pruner keeps taking it.
const UPLOADS: usize = 3;

impl Apply<'_> {
    /// Creates the new packages and the scratch ones, and waits until all are ready. Callers notice nothing.
    pub(super) async fn prepare_packages(&self) -> Result<()> {
        let is_tried = |step: &Step| {
            step.builds || (step.reloads && self.cluster.options.health_check.is_some())
        };
        let prepared = self
            .writing(Kind::Package)
            .filter(|step| step.change.action == Action::Create || is_tried(step));
        let created = self
            .concurrently(prepared.map(|step| self.create_package(step)).collect())
            .await?;
        for package in await_packages(self.cluster, created, is_ready).await? {
            self.journal.observe(package);
        }
        Ok(())
    }

    async fn create_package(&self, step: &Step) -> Result<Manifest> {
        if step.change.action == Action::Create && self.plan.live.contains_key(step.id()) {
            self.journal.await_gone(step.id()).await?;
        }
        for _ in 0..UPLOADS {
            let mut package = self.with_archives(step).await?;
            if step.change.action == Action::Update {
                package = self.trial_of(&package);
                locked(&self.trials).insert(step.id().clone(), package.id());
            }
            if step.builds {
                package.remove(DEPLOYMENT);
                self.cluster.options.emit(Event::Building {
                    package: step.id().clone(),
                });
            }
            if self.plan.release < Release::V1_25 {
                package.set(
                    BUILD_STATUS,
                    if step.builds {
                        BuildStatus::Pending
                    } else {
                        BuildStatus::None
                    }
                    .as_str(),
                );
            }
            let created = self.journal.create(package, step.comparison).await?;
            if !self.lost_upload(step, &created).await {
                return Ok(created);
            }
            self.journal.delete(&created.id(), step.comparison).await?;
        }
        Err(always_pruned(step.id()))
    }

    pub(super) async fn update_packages(&self) -> Result<()> {
        let updated = self
            .writing(Kind::Package)
            .filter(|step| step.change.action == Action::Update);
        self.concurrently(updated.map(|step| self.update_package(step)).collect())
            .await
            .map(drop)
    }

    async fn update_package(&self, step: &Step) -> Result<()> {
        if !step.reloads {
            return self
                .write(step, step.target.clone(), |_| {})
                .await
                .map(drop);
        }
        if let Some(live) = self.plan.live.get(step.id()) {
            self.back_up(live).await;
            // Before v1.25 the result of an earlier build conflicts with our write and is dropped.
            if self.plan.release >= Release::V1_25 {
                await_idle(self.cluster, live, step.builds).await?;
            }
        }
        let trial = self
            .trial_package(step.id())
            .and_then(|id| self.journal.current(&id));
        let status = trial
            .as_ref()
            .and_then(|trial| trial.get("/status").cloned())
            .unwrap_or(json!({"buildstatus": "none"}));
        for _ in 0..UPLOADS {
            let target = match &trial {
                Some(trial) => promoted(&step.target, trial),
                None => self.with_archives(step).await?,
            };
            let written = self
                .write(step, target.clone(), |next| finish(next, &target, &status))
                .await?;
            if trial.is_some() || !self.lost_upload(step, &written).await {
                self.journal
                    .observe(settle_package(self.cluster, written, &status).await?);
                return Ok(());
            }
        }
        Err(always_pruned(step.id()))
    }

    pub(super) fn trial_package(&self, package: &ObjectId) -> Option<ObjectId> {
        locked(&self.trials).get(package).cloned()
    }
}

/// `target` with the archives of its scratch package, and with the marks that vouch for them.
fn promoted(target: &Manifest, trial: &Manifest) -> Manifest {
    use fission_project::marks::{BUILT_WITH, DEPLOYMENT_DIGEST, SOURCE_DIGEST};

    let mut promoted = target.clone();
    for pointer in [SOURCE, DEPLOYMENT] {
        copy_field(&mut promoted, trial, pointer);
    }
    for key in [SOURCE_DIGEST, DEPLOYMENT_DIGEST, BUILT_WITH] {
        match trial.annotation(key) {
            Some(value) => promoted.set_annotation(key, value),
            None => promoted.remove_annotation(key),
        }
    }
    promoted
}

/// Releases without a status subresource take the status in the same write. The others ignore it.
fn finish(next: &mut Manifest, target: &Manifest, status: &Value) {
    copy_field(next, target, DEPLOYMENT);
    next.set("/status", status.clone());
}

fn always_pruned(package: &ObjectId) -> Error {
    Error::new(ErrorKind::Unavailable, format!("storage lost its archive {UPLOADS} times before the package could refer to it"))
        .with_object(package.clone())
        .with_help("check that storagesvc's replicas share one volume, and that its pruner watches this namespace")
}
