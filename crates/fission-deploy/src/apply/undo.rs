//! Takes back the writes of a failed apply, last first.

use std::collections::BTreeSet;

use fission_client::{ResourceApiExt, UploadOptions, WriteOptions};
use fission_project::{DesiredObject, marks};
use fission_types::{Error, ErrorKind, Kind, Manifest, ObjectId, Result};

use super::builds::{await_packages, settle_package};

use super::journal::{ATTEMPTS, Entry, Journal, exactly, rewritten};
use super::locked;
use crate::Event;
use crate::cluster::stored_id;
use crate::compare::{DEPLOYMENT, SOURCE, STAMP, WEIGHTS, copy_field};
use crate::objects::{changed_meanwhile, is_ready, is_terminating, is_trial, loaded_by};
use crate::overlap::Reliance;

impl Journal<'_> {
    /// Returns what could not be put back.
    pub(super) async fn undo(&self) -> Vec<Error> {
        let mut entries: Vec<_> = locked(&self.entries).drain(..).rev().flatten().collect();
        // A function's Deployment is bound to the environment that it finds when it is made.
        let deleted = |entry: &Entry, kind| entry.id.kind == kind && entry.after.is_none();
        if entries
            .iter()
            .any(|entry| deleted(entry, Kind::Environment))
        {
            entries.sort_by_key(|entry| deleted(entry, Kind::Function));
        }
        if entries.is_empty() {
            return Vec::new();
        }
        let reliance = Reliance::since(self.cluster, self.plan)
            .await
            .unwrap_or_default();
        let mut failures: Vec<Error> = Vec::new();
        let mut unreachable_in_a_row = 0;
        for entry in &entries {
            // Each attempt has had its retries, and a long journal must not repeat them all.
            let outcome = match failures.last().filter(|_| unreachable_in_a_row >= 3) {
                Some(last) => Err(last.clone()),
                None => self.undo_entry(entry, &reliance).await,
            };
            let is_unreachable = matches!(
                outcome.as_ref().map_err(Error::kind),
                Err(ErrorKind::Unavailable | ErrorKind::Timeout)
            );
            unreachable_in_a_row = if is_unreachable {
                unreachable_in_a_row + 1
            } else {
                0
            };
            failures.extend(
                outcome
                    .err()
                    .map(|error| error.with_object(entry.id.clone())),
            );
        }
        if entries.iter().any(|entry| entry.before.is_some()) {
            tokio::time::sleep(self.cluster.options.router_lag).await;
        }
        failures
    }

    async fn undo_entry(&self, entry: &Entry, reliance: &Reliance) -> Result<()> {
        if entry.after.is_none() && entry.before.as_ref().is_some_and(is_trial) {
            return Ok(());
        }
        self.cluster.options.emit(Event::Undoing {
            object: entry.id.clone(),
        });
        for _ in 0..ATTEMPTS {
            let current = self.cluster.get(&entry.id).await?;
            let is_as = |expected: &Option<Manifest>| match (expected, &current) {
                (Some(expected), Some(current)) => entry.comparison.same(expected, current),
                (expected, current) => expected.is_none() && current.is_none(),
            };
            if is_as(&entry.before) {
                return Ok(());
            }
            if !is_as(&entry.after) {
                return Err(
                    changed_meanwhile(entry.id.clone()).with_help("their change was left in place")
                );
            }
            if entry
                .after
                .as_ref()
                .is_some_and(|written| reliance.covers(written))
            {
                return Err(Error::new(
                    ErrorKind::Conflict,
                    "a later deploy has seen this write, and may rely on it",
                )
                .with_help("it was left in place; plan again to see what differs"));
            }
            match self.put_back(entry, current).await {
                Err(error) if error.kind() == ErrorKind::Conflict => {}
                outcome => return outcome,
            }
        }
        Err(changed_meanwhile(entry.id.clone()))
    }

    async fn put_back(&self, entry: &Entry, current: Option<Manifest>) -> Result<()> {
        let api = self.cluster.api();
        let (before, restored) = match (&entry.before, current) {
            (None, None) => return Ok(()),
            (None, Some(created)) => return self.remove_created(&created).await,
            (Some(before), None) => {
                self.await_gone(&entry.id).await?;
                let mut object = self
                    .with_archives_stored(DesiredObject::new(before.clone()).manifest().clone())
                    .await?;
                // It is bound to whichever environment has that name now.
                object.remove_annotation(marks::ENVIRONMENT_UID);
                let created = api.create(&object, WriteOptions::default()).await?;
                if entry.id.kind == Kind::Package && is_ready(before) {
                    await_packages(self.cluster, vec![created], is_ready).await?;
                }
                return Ok(());
            }
            (Some(before), Some(current)) => {
                let mut object = self
                    .with_archives_stored(rewritten(&current, before, entry.reloads))
                    .await?;
                if entry.comparison.volatile() == Some(WEIGHTS) {
                    copy_field(&mut object, &current, WEIGHTS);
                }
                if entry.id.kind == Kind::Package {
                    copy_field(&mut object, before, "/status");
                }
                (before, api.replace(&object, WriteOptions::default()).await?)
            }
        };
        let restored = match before
            .get("/status")
            .filter(|_| entry.id.kind == Kind::Package)
        {
            Some(status) => settle_package(self.cluster, restored, status).await?,
            None => restored,
        };
        if entry.reloads && entry.id.kind != Kind::Function {
            self.restamp_users(&restored).await
        } else {
            Ok(())
        }
    }

    async fn remove_created(&self, created: &Manifest) -> Result<()> {
        let id = created.id();
        // A concurrent apply of the same code may have switched to it.
        if matches!(id.kind, Kind::Package | Kind::Environment) && !is_trial(created) {
            let used_before = |user: &Manifest| {
                self.plan
                    .live
                    .get(&user.id())
                    .is_some_and(|earlier| loaded_by(earlier).any(|loaded| loaded == id))
            };
            if !self.users_of(&id).await?.iter().all(used_before) {
                return Ok(());
            }
        }
        self.cluster.api().delete(&id, exactly(created)).await?;
        self.await_gone(&id).await
    }

    /// A pod may have loaded the new code between the write and its undoing.
    async fn restamp_users(&self, restored: &Manifest) -> Result<()> {
        let stamp = restored.resource_version().unwrap_or_default();
        for user in self.users_of(&restored.id()).await? {
            let restamp = |function: &mut Manifest| {
                function.set(STAMP, stamp);
                Ok(())
            };
            self.cluster
                .api()
                .edit(&user.id(), WriteOptions::default(), restamp)
                .await?;
        }
        Ok(())
    }

    async fn users_of(&self, id: &ObjectId) -> Result<Vec<Manifest>> {
        let mut functions = self
            .cluster
            .list(Kind::Function, &id.namespace, None)
            .await?;
        functions.retain(|function| {
            !is_terminating(function) && loaded_by(function).any(|loaded| loaded == *id)
        });
        Ok(functions)
    }

    /// Uploads again any archive of `object` that the pruner has taken and that there is a copy of.
    async fn with_archives_stored(&self, mut object: Manifest) -> Result<Manifest> {
        let lost: BTreeSet<_> = self
            .cluster
            .lost_archives(&[&object])
            .await
            .into_iter()
            .map(|(_, pointer)| pointer)
            .collect();
        for pointer in [SOURCE, DEPLOYMENT]
            .into_iter()
            .filter(|pointer| lost.contains(pointer))
        {
            let backup =
                stored_id(&object, pointer).and_then(|id| locked(&self.backups).get(&id).cloned());
            let backup = backup.ok_or_else(|| {
                Error::new(
                    ErrorKind::NotFound,
                    "its earlier archive is no longer in storage",
                )
            })?;
            let stored = self
                .cluster
                .client
                .storage()
                .upload(&backup, UploadOptions::default())
                .await?;
            object.set(&format!("{pointer}/url"), stored.url);
        }
        Ok(object)
    }
}
