//! One object at a time, for tools that keep their own record of what they own.

use fission_client::{DeleteOptions, ResourceApiExt};
use fission_package::Digest;
use fission_project::marks;
use fission_types::{ErrorKind, Kind, Manifest, ObjectId, Release, Result};

use crate::cluster::stored_id;
use crate::compare::{Comparison, DEPLOYMENT, SOURCE, field_changes};
use crate::objects::archive_at;
use crate::plan::{has_another_builder, vouched_digest};
use crate::{FieldChange, Fission};

/// How two states of an object differ, as a plan would list it. Server defaults, zero values, the
/// spelling of quantities and durations, stamps and a builder's output make no difference.
pub fn differences(before: &Manifest, after: &Manifest, release: Release) -> Vec<FieldChange> {
    let comparison = Comparison::of(after, release);
    field_changes(&comparison.essence(before), &comparison.essence(after))
}

/// Whether a deploy would build `package` again, because `environment` has another builder than the
/// one that built it. Only the SDK's own builds record that.
pub fn needs_rebuild(package: &Manifest, environment: &Manifest) -> bool {
    package
        .annotation(marks::BUILT_WITH)
        .is_some_and(|earlier| has_another_builder(environment, earlier))
}

impl Fission {
    /// Reads an object. As in a plan, one that is being deleted counts as gone.
    ///
    /// # Errors
    ///
    /// The client's errors.
    pub async fn object(&self, id: &ObjectId) -> Result<Option<Manifest>> {
        self.cluster.get(id).await
    }

    /// The digest of the code that a package was given: its source, else its deployment. `None` if
    /// it has neither, or if an archive is damaged, no longer in storage, or somewhere that may not be read.
    ///
    /// The archive is downloaded only if no annotation vouches for it.
    ///
    /// # Errors
    ///
    /// As [`Client::fetch_archive`](fission_client::Client::fetch_archive).
    pub async fn code_digest(&self, package: &Manifest) -> Result<Option<Digest>> {
        let given = [SOURCE, DEPLOYMENT]
            .into_iter()
            .find_map(|pointer| Some((pointer, archive_at(package, pointer)?)));
        let Some((pointer, archive)) = given else {
            return Ok(None);
        };
        if !self.cluster.lost_archives(&[package]).await.is_empty() {
            return Ok(None);
        }
        if let Some(digest) = vouched_digest(package, pointer, &archive) {
            return Ok(Some(digest));
        }
        let is_at_hand = archive.oci.is_none()
            && (archive.literal().is_some()
                || stored_id(package, pointer).is_some()
                || self.cluster.options.foreign_urls);
        if !is_at_hand {
            return Ok(None);
        }
        match self.cluster.contents(&archive).await {
            Ok(code) => Ok(Some(code.digest())),
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::Corrupt) => {
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }

    /// Deletes an object, whoever owns or uses it, and waits until it is gone. Scratch packages that
    /// an interrupted update of it left go too. Returns whether it existed.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Conflict`] if a precondition in `options` fails, [`ErrorKind::Timeout`] after the
    /// controller timeout, and the client's errors.
    pub async fn delete_object(&self, id: &ObjectId, options: DeleteOptions) -> Result<bool> {
        let (api, timeout) = (self.cluster.api(), self.cluster.options.controller_timeout);
        if id.kind == Kind::Package && !options.dry_run {
            let trials = self
                .cluster
                .list(id.kind, &id.namespace, Some(marks::TRIAL))
                .await?;
            for trial in trials
                .iter()
                .filter(|trial| trial.annotation(marks::TRIAL_OF) == Some(&id.name))
            {
                api.delete(&trial.id(), DeleteOptions::default()).await?;
            }
        }
        api.delete_and_wait(id, options, timeout).await
    }
}
