//! Decides whether a package needs new code or a build.

use fission_package::ArchiveRole;
use fission_project::{DesiredObject, fits_an_image, marks};
use fission_types::{Error, ErrorKind, Kind, Manifest, ObjectId, Result};

use super::{NewCode, Planner, Reason, Risk, Step, Write, effects};
use crate::diff::ControllerField;
use crate::fields::{
    ARCHIVES, BUILDER, RUNTIME, archive, archive_field, build_status, copy_field, environment_spec,
    has_archive, is_built,
};
use crate::images::require_images;
use crate::snapshot::StoredCode;

/// The builder's image and command, which a build depends on besides the package.
pub(crate) fn built_with(environment: &Manifest) -> String {
    let builder = environment_spec(environment).builder.unwrap_or_default();
    [builder.image, builder.command]
        .map(Option::unwrap_or_default)
        .join(" ")
}

/// Whether the builder differs from `earlier`. Removing the builder does not count, so built packages stay.
pub(crate) fn has_another_builder(environment: &Manifest, earlier: &str) -> bool {
    environment_spec(environment).builder_image().is_some() && built_with(environment) != earlier
}

impl Planner<'_> {
    pub(super) fn plan_packages(&mut self) -> Result<()> {
        for desired in self.goal.project.objects() {
            let id = desired.id();
            if id.kind == Kind::Package
                && let Some(mut step) = self.work.steps.remove(&id)
            {
                if let Some(code) = self.new_code(desired, &mut step)? {
                    if let Some(environment) = step.target.environment_id().filter(|_| code.builds)
                    {
                        self.prepare_builder(environment);
                    }
                    self.work.code.insert(id.clone(), code);
                }
                self.work.steps.insert(id, step);
            }
        }
        Ok(())
    }

    fn stored(&self, package: &ObjectId, role: ArchiveRole) -> Option<&StoredCode> {
        self.snapshot.code.get(&(package.clone(), role))
    }

    /// `None` if what pods load from the package stays as it is.
    fn new_code(&self, desired: &DesiredObject, step: &mut Step) -> Result<Option<NewCode>> {
        let id = desired.id();
        let moves = self.changes_delivery(desired)?;
        let is_same = |role| self.stored(&id, role) == Some(&StoredCode::Same);
        let archives = ARCHIVES
            .into_iter()
            .filter(|role| !is_same(*role) || (moves && *role == ArchiveRole::Deployment))
            .filter_map(|role| Some((role, desired.code(role)?.clone())));
        let code = NewCode {
            archives: archives.collect(),
            builds: step.comparison.controller_field == Some(ControllerField::BuildOutput),
        };
        let Some(live) = self.snapshot.get(&id) else {
            return Ok(Some(code));
        };
        // A lost archive matters unless the step names another in its place.
        let is_lost = |role| {
            let field = archive_field(role);
            self.stored(&id, role) == Some(&StoredCode::Lost)
                && step.target.get(field) == live.get(field)
        };
        let needed = if code.builds {
            ArchiveRole::Source
        } else {
            ArchiveRole::Deployment
        };
        if is_lost(needed) && desired.code(needed).is_none() {
            return Err(
                Error::new(ErrorKind::NotFound, "its archive is no longer in storage")
                    .with_object(id)
                    .with_help("deploy that code again from its files"),
            );
        }
        let reason = if ARCHIVES.into_iter().any(is_lost) {
            Reason::ArchiveLost
        } else if code.archives.iter().any(|(role, _)| !is_same(*role)) {
            Reason::CodeDiffers
        } else if moves {
            Reason::CodeMoves
        } else if !is_built(live) {
            Reason::NotBuilt(build_status(live))
        } else if !has_archive(live, ArchiveRole::Deployment) {
            Reason::NoDeployment
        } else if code.builds && self.builder_changed(live) {
            Reason::NewBuilder
        } else {
            let differs = step.write == Write::Update
                && effects::changes_spec(live, &step.target, &self.snapshot.behaviour);
            return Ok(differs.then_some(code));
        };
        step.write_because(reason);
        Ok(Some(code))
    }

    /// Whether the deployment archive must move into or out of the registry. With no registry, an image stays.
    fn changes_delivery(&self, desired: &DesiredObject) -> Result<bool> {
        let (Some(registry), Some(code)) = (
            &self.options.registry,
            desired.code(ArchiveRole::Deployment),
        ) else {
            return Ok(false);
        };
        let environment = desired.manifest().environment_id();
        let live = self.snapshot.get(&desired.id());
        let image = live.and_then(|live| archive(live, ArchiveRole::Deployment)?.oci);
        if !fits_an_image(code, environment.and_then(|id| self.future(&id))) {
            return Ok(image.is_some());
        }
        require_images(self.snapshot.behaviour.release)?;
        Ok(!image.is_some_and(|image| registry.would_push(&image)))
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

    /// Plans the part of an environment that is written before the builds. The pool must not change
    /// until after the proof, so that is only the builder where possible.
    fn prepare_builder(&mut self, id: ObjectId) {
        let behaviour = &self.snapshot.behaviour;
        let (Some(step), Some(live)) = (self.work.steps.get_mut(&id), self.snapshot.get(&id))
        else {
            return;
        };
        let mut early = live.clone();
        if effects::ties_builds_to_pods(live, &step.target, behaviour) {
            // The image and the variables change with the code, after the proof.
            early = step.target.clone();
            copy_field(&mut early, live, RUNTIME);
            for key in [marks::VARIABLES, marks::INPUTS] {
                early.remove_annotation(key);
                live.annotation(key)
                    .inspect(|value| early.set_annotation(key, *value));
            }
            step.risks = vec![Risk::Mixed];
        } else if effects::changes_builder(live, &step.target, behaviour) {
            copy_field(&mut early, &step.target, BUILDER);
        } else {
            return;
        }
        self.work.before_builds.insert(id, early);
    }
}
