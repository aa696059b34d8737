//! Updates a function's history when the plan changes its code or settings.

use fission_package::ArchiveRole;
use fission_project::marks;
use fission_types::{Kind, Manifest};

use super::Planner;
use crate::fields::{ARCHIVES, BUILD_COMMAND, ENTRY_POINT, own_routes};
use crate::history::{self, HistoryEntry, Revision};
use crate::snapshot::StoredCode;

/// A message is cut to this many characters.
const MESSAGE_LENGTH: usize = 200;

impl Planner<'_> {
    pub(super) fn plan_histories(&mut self) {
        let functions = self
            .work
            .of_kind(Kind::Function)
            .filter(|(_, step)| step.writes());
        let targets = functions.filter_map(|(_, step)| self.with_history(&step.target));
        for target in Vec::from_iter(targets) {
            if let Some(step) = self.work.steps.get_mut(&target.id()) {
                step.target = target;
            }
        }
    }

    /// The entry for this deploy, after the one with the number `last`.
    pub(super) fn entry_after(&self, last: u32) -> HistoryEntry {
        let message = self.options.message.as_ref();
        HistoryEntry {
            number: last.saturating_add(1),
            time: marks::format_time(self.snapshot.time).ok(),
            message: message.map(|text| text.chars().take(MESSAGE_LENGTH).collect()),
        }
    }

    /// `None` if the history stays as `target` has it.
    fn with_history(&self, target: &Manifest) -> Option<Manifest> {
        let (mut next, live) = (target.clone(), self.snapshot.get(&target.id()));
        let package = target.package_id().and_then(|id| self.future(&id));
        let is_revision = package.is_some_and(|it| it.label(marks::REVISION_OF).is_some());
        match live {
            // A rollback has already set the history.
            Some(live) if target.annotation(marks::HISTORY) != live.annotation(marks::HISTORY) => {}
            Some(live) if !is_revision => {
                // A package that the user names is changed in place, so no history of it can be kept.
                next.remove_annotation(marks::HISTORY);
                next.remove_annotation(marks::REVISION);
                return (target.package_id() != live.package_id()).then_some(next);
            }
            Some(live) => {
                let routes = own_routes(live, self.snapshot.of_kind(Kind::HttpTrigger));
                let before = live.environment_id().and_then(|id| self.snapshot.get(&id));
                let after = target.environment_id().and_then(|id| self.future(&id));
                let previous = Revision::current(live, before, routes.clone());
                if previous == Revision::current(target, after, routes) {
                    return None;
                }
                let previous = previous.filter(|_| self.only_moves(target, live) != Some(true));
                let all = previous.into_iter().chain(history::read(live)).collect();
                history::write(&mut next, all, self.options.kept_packages());
            }
            None if is_revision => {}
            None => return None,
        }
        let last = live.map_or(0, |live| history::latest(live).number);
        marks::write_json(&mut next, marks::REVISION, &self.entry_after(last));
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
