//! What a plan deletes: what the caller names, what is pruned, and the SDK's own leftovers.

use std::collections::BTreeMap;

use fission_project::{Owner, marks};
use fission_types::{Diagnostic, Kind, Manifest, ObjectId};

use super::{Planner, Step};
use crate::objects::{functions_of, is_trial, loaded_by};
use crate::{Action, history};

#[derive(Clone, Copy, PartialEq)]
enum Cause {
    Asked,
    Leftover,
}

impl Planner<'_> {
    /// Goes from the referring kinds down to the referred-to, so that each sees who will still use it.
    pub(super) fn plan_removals(&mut self) {
        for kind in Kind::all().iter().rev() {
            let doomed = self
                .snapshot
                .of_kind(*kind)
                .filter_map(|live| Some((live.clone(), self.cause_to_remove(live)?)));
            let doomed: Vec<_> = doomed.collect();
            let users = if doomed.is_empty() {
                BTreeMap::new()
            } else {
                self.future_users()
            };
            for (live, cause) in doomed {
                self.remove(live, cause, &users);
            }
        }
    }

    fn cause_to_remove(&self, live: &Manifest) -> Option<Cause> {
        let id = live.id();
        let owner = self.goal.project.owner();
        if self.goal.removed.contains(&id) {
            return Some(Cause::Asked);
        }
        if self.goal.project.declares(&id) {
            return None;
        }
        let is_own_part = matches!(owner, Owner::Function { .. })
            && matches!(id.kind, Kind::Package | Kind::Environment);
        let tries_ours = live
            .annotation(marks::TRIAL_OF)
            .is_some_and(|name| self.goal.project.declares(&id.sibling(id.kind, name)));
        match owner.owns(live) {
            owned if is_trial(live) => (owned || tries_ours).then_some(Cause::Leftover),
            true if self.goal.prune => Some(Cause::Asked),
            true if is_own_part => Some(Cause::Leftover),
            _ => None,
        }
    }

    /// For each object that something will still refer to, one of the referrers.
    fn future_users(&self) -> BTreeMap<ObjectId, ObjectId> {
        let ids = self
            .snapshot
            .all()
            .map(Manifest::id)
            .chain(self.steps.keys().cloned());
        let mut users = BTreeMap::new();
        for id in ids {
            let Some(user) = self.future(&id) else {
                continue;
            };
            let used: Vec<_> = match id.kind {
                Kind::Function => {
                    let earlier = history::read(user)
                        .into_iter()
                        .map(|revision| id.sibling(Kind::Package, revision.package));
                    loaded_by(user).chain(earlier).collect()
                }
                // The deployment names the original, which is therefore never deleted.
                Kind::Environment if self.goal.project.declares(&id) => Vec::from_iter(
                    user.annotation(marks::COPIED_FROM)
                        .map(|name| id.sibling(id.kind, name)),
                ),
                // A rollback moves an old revision to the environment of the day.
                Kind::Package if user.label(marks::REVISION_OF).is_some() => Vec::new(),
                Kind::Package => user.environment_id().into_iter().collect(),
                _ => functions_of(user)
                    .into_iter()
                    .map(|name| id.sibling(Kind::Function, name))
                    .collect(),
            };
            users.extend(used.into_iter().map(|used| (used, id.clone())));
        }
        users
    }

    fn remove(&mut self, live: Manifest, cause: Cause, users: &BTreeMap<ObjectId, ObjectId>) {
        let id = live.id();
        let mut step = Step::new(Action::Delete, live, self.release);
        step.tidies = cause == Cause::Leftover;
        match users.get(&id) {
            Some(user) if id.kind == Kind::Function => {
                step.change.risks.push(format!("{user} still leads to it"))
            }
            Some(user) => {
                let is_own_history = self.goal.project.declares(user)
                    && step.target.label(marks::REVISION_OF).is_some();
                if cause == Cause::Asked && !is_own_history {
                    let kept = Diagnostic::warning(
                        "kept-in-use",
                        format!("it is not deleted, because {user} uses it"),
                    );
                    self.diagnostics.push(kept.with_object(id));
                }
                return;
            }
            None => {}
        }
        self.steps.insert(id, step);
    }
}
