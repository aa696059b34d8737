//! What a function's history becomes when the plan gives it another package.

use fission_package::ArchiveRole;
use fission_project::marks;
use fission_types::{Kind, Manifest};

use super::Planner;
use crate::fields::{ARCHIVES, BUILD_COMMAND, ENTRY_POINT};
use crate::history::{self, Revision};
use crate::snapshot::StoredCode;

impl Planner<'_> {
    pub(super) fn plan_histories(&mut self) {
        let functions = self.work.of_kind(Kind::Function);
        let targets = functions
            .filter_map(|(id, step)| self.with_history(&step.target, self.snapshot.get(id)?));
        for target in Vec::from_iter(targets) {
            if let Some(step) = self.work.steps.get_mut(&target.id()) {
                step.target = target;
            }
        }
    }

    /// `None` if the history stays as `target` has it.
    fn with_history(&self, target: &Manifest, live: &Manifest) -> Option<Manifest> {
        // A rollback has written its own.
        if target.package_id() == live.package_id()
            || target.annotation(marks::HISTORY) != live.annotation(marks::HISTORY)
        {
            return None;
        }
        let package = target.package_id().and_then(|id| self.future(&id));
        let mut next = target.clone();
        if package.is_none_or(|package| package.label(marks::REVISION_OF).is_none()) {
            // A package that the user names changes in place, so what came before is soon not known.
            next.remove_annotation(marks::HISTORY);
        } else if self.only_moves(target, live) != Some(true) {
            let environment = live.environment_id().and_then(|id| self.snapshot.get(&id));
            let previous = Revision::current(live, environment)?;
            history::record(&mut next, previous, self.options.kept_revisions);
        }
        Some(next)
    }

    /// Whether the new package is a copy of the old one, for another environment.
    fn only_moves(&self, target: &Manifest, live: &Manifest) -> Option<bool> {
        let old = self.snapshot.get(&live.package_id()?)?;
        let new = self.goal.project.object(&target.package_id()?)?;
        let role = ARCHIVES
            .into_iter()
            .find(|role| new.code(*role).is_some())?;
        Some(
            target.environment_id() != live.environment_id()
                && target.text(ENTRY_POINT) == live.text(ENTRY_POINT)
                && (role == ArchiveRole::Deployment
                    || new.manifest().text(BUILD_COMMAND) == old.text(BUILD_COMMAND))
                && self.snapshot.replaced_code.get(&(new.id(), role)) == Some(&StoredCode::Same),
        )
    }
}
