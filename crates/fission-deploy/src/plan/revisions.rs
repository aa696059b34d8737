//! What a function's history becomes when the plan gives it another package.

use fission_project::marks;
use fission_types::{Kind, Manifest};

use super::Planner;
use super::package::ROLES;
use crate::compare::DEPLOYMENT;
use crate::history::{self, Revision};
use crate::objects::{ENTRY_POINT, package_name};

impl Planner<'_> {
    pub(super) async fn plan_histories(&mut self) {
        for id in self.ids_of(Kind::Function) {
            if let Some((step, live)) = self.steps.get(&id).zip(self.snapshot.get(&id))
                && let Some(target) = self.with_history(&step.target, live).await
                && let Some(step) = self.steps.get_mut(&id)
            {
                step.target = target;
            }
        }
    }

    /// `None` if the history stays as `target` has it.
    async fn with_history(&self, target: &Manifest, live: &Manifest) -> Option<Manifest> {
        // A rollback has written its own.
        if package_name(target) == package_name(live)
            || target.annotation(marks::HISTORY) != live.annotation(marks::HISTORY)
        {
            return None;
        }
        let package = target.package_id().and_then(|id| self.future(&id));
        let mut next = target.clone();
        if package.is_none_or(|package| package.label(marks::REVISION_OF).is_none()) {
            // A package that the user names changes in place, so what came before is soon not known.
            next.remove_annotation(marks::HISTORY);
        } else if self.only_moves(target, live).await != Some(true) {
            let environment = live.environment_id().and_then(|id| self.snapshot.get(&id));
            let previous = Revision::current(live, environment)?;
            history::record(&mut next, previous, self.cluster.options.kept_revisions);
        }
        Some(next)
    }

    /// Whether the new package is a copy of the old one, for another environment.
    async fn only_moves(&self, target: &Manifest, live: &Manifest) -> Option<bool> {
        let old = self.snapshot.get(&live.package_id()?)?;
        let new = self.goal.project.object(&target.package_id()?)?;
        let (pointer, code) = ROLES
            .into_iter()
            .find_map(|(role, pointer)| Some((pointer, new.code(role)?)))?;
        let agree = |pointer, one: &Manifest, other: &Manifest| {
            one.text(pointer).unwrap_or_default() == other.text(pointer).unwrap_or_default()
        };
        Some(
            target.environment_id() != live.environment_id()
                && agree(ENTRY_POINT, target, live)
                && (pointer == DEPLOYMENT || agree("/spec/buildcmd", new.manifest(), old))
                && self.holds(old, pointer, code).await.0,
        )
    }
}
