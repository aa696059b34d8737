//! Whether a package holds the right code, and can be served.

use std::collections::BTreeSet;

use fission_package::{ArchiveRole, Contents, Digest};
use fission_project::{DesiredObject, marks};
use fission_types::{Kind, Manifest, ObjectId, PackageArchive, Release, Result};

use super::{Planner, Step};

use crate::compare::{DEPLOYMENT, SOURCE, file_changes, has_archive};
use crate::objects::{archive_at, build_status, is_ready};
use crate::tasks::run_all;

pub(super) const ROLES: [(ArchiveRole, &str); 2] = [
    (ArchiveRole::Source, SOURCE),
    (ArchiveRole::Deployment, DEPLOYMENT),
];

/// The annotation that vouches for the archive at `pointer`, and its value. The checksum ties the
/// digest to one archive, so that the digest is ignored once someone swaps that.
pub(crate) fn digest_mark(pointer: &str, digest: Digest, checksum: &str) -> (&'static str, String) {
    (digest_key(pointer), format!("v1:{digest}:{checksum}"))
}

/// What a build depends on besides the package itself.
pub(crate) fn built_with(environment: &Manifest) -> String {
    ["/spec/builder/image", "/spec/builder/command"]
        .map(|field| environment.text(field).unwrap_or_default())
        .join(" ")
}

/// An environment that lost its builder keeps what was built.
pub(crate) fn has_another_builder(environment: &Manifest, earlier: &str) -> bool {
    environment.text("/spec/builder/image").is_some() && built_with(environment) != earlier
}

impl Planner<'_> {
    pub(super) async fn plan_packages(&mut self) -> Result<()> {
        let declared = self
            .goal
            .project
            .objects()
            .iter()
            .filter(|desired| desired.manifest().kind() == Kind::Package);
        let live: Vec<_> = declared
            .clone()
            .filter_map(|desired| self.snapshot.get(&desired.id()))
            .collect();
        let lost = self.cluster.lost_archives(&live).await;
        let planned = declared
            .map(|desired| self.plan_package(desired, &lost))
            .collect();
        let steps = run_all(self.cluster.options.concurrency, planned).await?;
        self.steps.extend(
            steps
                .into_iter()
                .flatten()
                .map(|step| (step.id().clone(), step)),
        );
        Ok(())
    }

    async fn plan_package(
        &self,
        desired: &DesiredObject,
        lost: &BTreeSet<(ObjectId, &str)>,
    ) -> Result<Option<Step>> {
        let id = desired.id();
        let Some(mut step) = self.steps.get(&id).cloned() else {
            return Ok(None);
        };
        let live = self.snapshot.get(&id);
        for (role, pointer) in ROLES {
            let Some(code) = desired.code(role) else {
                continue;
            };
            let is_lost = lost.contains(&(id.clone(), pointer));
            let (is_same, held) = match live.filter(|_| !is_lost) {
                Some(live) => self.holds(live, pointer, code).await,
                None => (false, self.replaced_code(desired, pointer).await),
            };
            if !is_same {
                step.change.files.extend(file_changes(held.as_ref(), code));
                step.code.push((pointer, code.clone()));
            }
        }
        let is_source = step.comparison.volatile() == Some(DEPLOYMENT);
        match live {
            Some(live) => self.plan_update(&mut step, live, is_source, lost),
            None => (step.builds, step.reloads) = (is_source, true),
        }
        Ok(Some(step))
    }

    fn plan_update(
        &self,
        step: &mut Step,
        live: &Manifest,
        is_source: bool,
        lost: &BTreeSet<(ObjectId, &str)>,
    ) {
        let is_lost = |pointer| lost.contains(&(live.id(), pointer));
        let reason = if is_lost(SOURCE) || is_lost(DEPLOYMENT) {
            Some("its archive is no longer in storage".to_owned())
        } else if !step.code.is_empty() {
            Some("its code differs".to_owned())
        } else if !is_ready(live) {
            Some(format!(
                "its build status is {}",
                build_status(live).map_or("not set".into(), String::from)
            ))
        } else if !has_archive(live, DEPLOYMENT) {
            Some("it has no deployment to serve".to_owned())
        } else {
            (is_source && self.builder_changed(live))
                .then(|| "its environment has another builder".to_owned())
        };
        step.reloads = reason.is_some() || step.changes_field(&["spec"]);
        step.builds = step.reloads && is_source;
        if let Some(reason) = reason {
            step.update_because(reason);
        }
        if step.builds && self.release >= Release::Main {
            step.change.risks.push("the source is first built in a scratch package, but this release then builds it again in place, and cold starts fail meanwhile".into());
        } else if step.reloads {
            let proved = if step.builds {
                "the source is first built in a scratch package, then "
            } else {
                ""
            };
            step.change.risks.push(format!("{proved}the package changes in place, so cold starts load the new code just before its functions are switched"));
        }
    }

    /// Whether the archive at `pointer` holds `code`, and what it holds if that had to be read.
    pub(super) async fn holds(
        &self,
        live: &Manifest,
        pointer: &str,
        code: &Contents,
    ) -> (bool, Option<Contents>) {
        let Some(archive) = archive_at(live, pointer) else {
            return (false, None);
        };
        if vouched_digest(live, pointer, &archive) == Some(code.digest()) {
            return (true, None);
        }
        // An archive that cannot be read is replaced, which repairs it.
        let held = self.cluster.contents(&archive).await.ok();
        (
            held.as_ref()
                .is_some_and(|held| held.digest() == code.digest()),
            held,
        )
    }

    /// The code that a new revision takes over from, so that the plan lists only the files that differ.
    async fn replaced_code(&self, package: &DesiredObject, pointer: &str) -> Option<Contents> {
        let function = package.id().sibling(
            Kind::Function,
            package.manifest().label(marks::REVISION_OF)?,
        );
        let previous = self
            .snapshot
            .get(&self.snapshot.get(&function)?.package_id()?)?;
        self.cluster
            .contents(&archive_at(previous, pointer)?)
            .await
            .ok()
    }

    fn builder_changed(&self, live: &Manifest) -> bool {
        let Some(id) = live.environment_id() else {
            return false;
        };
        let earlier = live
            .annotation(marks::BUILT_WITH)
            .map(str::to_owned)
            .or_else(|| self.snapshot.get(&id).map(built_with));
        self.future(&id)
            .zip(earlier)
            .is_some_and(|(environment, earlier)| has_another_builder(environment, &earlier))
    }
}

/// The digest of the archive at `pointer`, if an annotation vouches for it.
pub(crate) fn vouched_digest(
    live: &Manifest,
    pointer: &str,
    archive: &PackageArchive,
) -> Option<Digest> {
    let checksum = match archive.literal() {
        _ if archive.oci.is_some() => return None,
        Some(bytes) => Digest::of(bytes).to_string(),
        None => archive.sum()?.to_owned(),
    };
    let mark = live.annotation(digest_key(pointer))?;
    let digest = mark.split(':').nth(1)?.parse().ok()?;
    (digest_mark(pointer, digest, &checksum).1 == mark).then_some(digest)
}

fn digest_key(pointer: &str) -> &'static str {
    if pointer == SOURCE {
        marks::SOURCE_DIGEST
    } else {
        marks::DEPLOYMENT_DIGEST
    }
}
