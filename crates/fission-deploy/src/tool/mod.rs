//! Operations on one object at a time, for tools such as Terraform that keep their own record of what they own.

mod deletion;
mod pin;
mod planning;
mod unused_code;

use fission_package::Digest;
use fission_project::{DesiredObject, marks};
use fission_types::{ErrorKind, Kind, Manifest, ObjectId, Release, Result};

pub use self::deletion::{has_had_uid, is_retired};
pub use self::pin::{changes_language, is_pinned};
pub use self::planning::Dependent;
use crate::cluster::{seen, stored_id};
use crate::diff::{Comparison, field_changes};
use crate::diversion::undiverted;
use crate::fields::{ARCHIVES, archive, is_scratch, is_terminating};
use crate::plan::{Reason, has_another_builder, triggers_under};
use crate::snapshot::vouched_digest;
use crate::{FieldChange, Fission};

/// How two states of an object differ, as a plan would list it. It ignores server defaults, zero values, the
/// notation of quantities and durations, a function's recorded package version, and a builder's output.
pub fn differences(before: &Manifest, after: &Manifest, release: Release) -> Vec<FieldChange> {
    let comparison = Comparison::of(after, release);
    field_changes(
        &comparison.normalised(before),
        &comparison.normalised(after),
    )
}

/// Whether a deploy would rebuild `package`, because `environment`'s builder is not the one that built
/// it. Always false for a package that the SDK did not build.
pub fn needs_rebuild(package: &Manifest, environment: &Manifest) -> bool {
    package
        .annotation(marks::BUILT_WITH)
        .is_some_and(|earlier| has_another_builder(environment, earlier))
}

impl Fission {
    /// Reads an object, without the temporary changes of a running or killed deploy. `None` if it does
    /// not exist or is being deleted.
    ///
    /// # Errors
    ///
    /// The client's errors.
    pub async fn object(&self, id: &ObjectId) -> Result<Option<Manifest>> {
        Ok(self.cluster.get(id).await?.map(undiverted))
    }

    /// Lists the objects of one kind in the client's namespace, as [`Fission::object`] reads them. A
    /// deploy's temporary copies are left out.
    ///
    /// # Errors
    ///
    /// The client's errors.
    pub async fn objects(&self, kind: Kind) -> Result<Vec<Manifest>> {
        let mut found = (self.cluster.list(kind, self.cluster.namespace(), None)).await?;
        found.retain(|object| !is_scratch(object) && !is_terminating(object));
        Ok(found.into_iter().map(undiverted).collect())
    }

    /// The digest of a package's source, or else of its deployment archive. `None` if it has neither, or if an
    /// archive is damaged, no longer in storage, or at a URL or registry that the options do not allow.
    ///
    /// The archive is downloaded only if the package has no valid digest annotation.
    ///
    /// # Errors
    ///
    /// As [`Client::fetch_archive`](fission_client::Client::fetch_archive).
    pub async fn code_digest(&self, package: &Manifest) -> Result<Option<Digest>> {
        let given = ARCHIVES
            .into_iter()
            .find_map(|role| Some((role, archive(package, role)?)));
        let Some((role, archive)) = given else {
            return Ok(None);
        };
        if !self.cluster.lost_archives(&[package]).await.is_empty() {
            return Ok(None);
        }
        if let Some(digest) = vouched_digest(package, role, &archive) {
            return Ok(Some(digest));
        }
        let is_at_hand = match &archive.oci {
            Some(image) => self.cluster.registry_of(image).is_ok(),
            None => {
                archive.literal().is_some()
                    || stored_id(package, role).is_some()
                    || self.cluster.options.foreign_urls
            }
        };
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

    /// The Secrets and ConfigMaps that have changed since the pods of a function or environment read them.
    /// Writing the object again replaces those pods. `None` if no deploy has recorded what they read.
    ///
    /// # Errors
    ///
    /// As [`Fission::plan`].
    pub async fn changed_inputs(&self, live: &Manifest) -> Result<Option<Vec<String>>> {
        if live.annotation(marks::INPUTS).is_none() {
            return Ok(None);
        }
        let unchecked = self.with_options(self.options().clone().with_check(false));
        let unchanged = DesiredObject::edit(live.clone(), live.clone());
        let plan = unchecked
            .plan_object(unchanged, Vec::new(), |_| Dependent::Unchecked)
            .await?;
        let step = plan.work.steps.get(&live.id());
        let inputs = step
            .iter()
            .flat_map(|step| &step.reasons)
            .filter_map(|reason| match reason {
                Reason::Input(input) => Some(input.clone()),
                _ => None,
            });
        Ok(Some(inputs.collect()))
    }

    /// Whether a CanaryConfig controls an HTTP trigger, so that a change of its weights is not drift.
    /// False if the account may not list CanaryConfigs.
    ///
    /// # Errors
    ///
    /// The client's errors.
    pub async fn has_canary(&self, trigger: &ObjectId) -> Result<bool> {
        let listing = (self.cluster).list(Kind::CanaryConfig, &trigger.namespace, None);
        let canaries = seen(listing.await)?.ok().unwrap_or_default();
        Ok(triggers_under(canaries.iter()).contains(trigger))
    }
}
