//! What a plan deletes: what the caller names, what is pruned, and the SDK's own leftovers.

use std::collections::{BTreeMap, BTreeSet};

use fission_project::{Owner, marks};
use fission_types::{Diagnostic, FunctionVersionSpec, Kind, Manifest, ObjectId};

use super::{Planner, Removal, Risk, Step, Write};
use crate::diversion::is_diverted;
use crate::fields::{is_scratch, references, spec};
use crate::{codes, history};

impl Planner<'_> {
    /// Goes from the referring kinds down to the referred-to, so that each sees who will still use it.
    pub(super) fn plan_removals(&mut self) {
        let snapshot = self.snapshot;
        for kind in Kind::all().iter().rev() {
            let doomed: Vec<_> = snapshot
                .of_kind(*kind)
                .filter_map(|live| Some((live, self.cause_to_remove(live)?)))
                .collect();
            if doomed.is_empty() {
                continue;
            }
            let users = self.future_users(doomed.iter().map(|(live, _)| live.id()).collect());
            for (live, cause) in doomed {
                self.remove(live, cause, users.get(&live.id()));
            }
        }
    }

    fn cause_to_remove(&self, live: &Manifest) -> Option<Removal> {
        let id = live.id();
        let owner = self.goal.project.owner();
        if self.goal.removed.contains(&id) {
            return Some(Removal::Asked);
        }
        // Fission writes versions, with copies of their function's annotations.
        if self.goal.project.declares(&id) || id.kind == Kind::FunctionVersion {
            return None;
        }
        let is_own_part = matches!(owner, Owner::Function { .. })
            && matches!(id.kind, Kind::Package | Kind::Environment);
        match owner.owns(live) {
            owned if is_scratch(live) => {
                (owned || self.is_unmarked_scratch_of_ours(live)).then_some(Removal::Leftover)
            }
            true if self.goal.prune => Some(Removal::Asked),
            true if is_own_part => Some(Removal::Leftover),
            _ => None,
        }
    }

    /// Another owner's scratch object may be in use right now, under that owner's lock.
    fn is_unmarked_scratch_of_ours(&self, scratch: &Manifest) -> bool {
        let kind = match scratch.kind() {
            Kind::Package => Kind::Package,
            _ => Kind::Function,
        };
        let original =
            (scratch.annotation(marks::TRIAL_OF)).map(|name| scratch.id().sibling(kind, name));
        Owner::of(scratch) == Owner::Unmarked
            && original.is_some_and(|id| {
                self.work.steps.contains_key(&id) || self.goal.removed.contains(&id)
            })
    }

    /// For each of `doomed` that something will still refer to, one of the referrers.
    fn future_users(&self, doomed: BTreeSet<ObjectId>) -> BTreeMap<ObjectId, ObjectId> {
        let ids = self.snapshot.stored.keys().chain(self.work.steps.keys());
        let mut users = BTreeMap::new();
        for id in ids {
            let Some(user) = self.future(id) else {
                continue;
            };
            let mut used = self.used_by(user);
            // A diversion that this plan does not end goes on using its scratch objects.
            if let Some(stored) = self.snapshot.stored.get(id)
                && !self.work.steps.contains_key(id)
                && is_diverted(stored)
            {
                used.extend(references(stored));
                // A detour's candidate has the name of its environment.
                used.extend(
                    stored
                        .environment_id()
                        .map(|found| id.sibling(Kind::Function, found.name)),
                );
            }
            let used = used.into_iter().filter(|used| doomed.contains(used));
            users.extend(used.map(|used| (used, id.clone())));
        }
        users
    }

    fn used_by(&self, user: &Manifest) -> Vec<ObjectId> {
        let id = user.id();
        match id.kind {
            Kind::Function => {
                let earlier = history::read(user).into_iter();
                let earlier = earlier.map(|revision| id.sibling(Kind::Package, revision.package));
                references(user).into_iter().chain(earlier).collect()
            }
            Kind::FunctionVersion => {
                let version = spec::<FunctionVersionSpec>(user);
                let (function, spec) = (version.function_name, version.snapshot);
                let package = spec
                    .package_name()
                    .map(|name| id.sibling(Kind::Package, name));
                let environment = spec
                    .environment
                    .name()
                    .map(|name| id.sibling(Kind::Environment, name));
                // A version goes with its function.
                let lasts = self.future(&id.sibling(Kind::Function, function)).is_some();
                package
                    .into_iter()
                    .chain(environment)
                    .filter(|_| lasts)
                    .collect()
            }
            // The deployment names the original, which is therefore never deleted.
            Kind::Environment if self.goal.project.declares(&id) => Vec::from_iter(
                user.annotation(marks::COPIED_FROM)
                    .map(|name| id.sibling(id.kind, name)),
            ),
            // A rollback moves an old revision to the environment of the day.
            Kind::Package if user.label(marks::REVISION_OF).is_some() => Vec::new(),
            _ => references(user),
        }
    }

    fn remove(&mut self, live: &Manifest, cause: Removal, user: Option<&ObjectId>) {
        let id = live.id();
        let mut step = Step::new(Write::Delete(cause), live.clone(), &self.snapshot.behaviour);
        match user {
            Some(user) if id.kind == Kind::Function && cause == Removal::Asked => {
                step.risks.push(Risk::StillUsedBy(user.clone()));
            }
            Some(user) => {
                let is_own_history =
                    self.goal.project.declares(user) && live.label(marks::REVISION_OF).is_some();
                if cause == Removal::Asked && !is_own_history {
                    let message = format!("it is not deleted, because {user} uses it");
                    let kept = Diagnostic::warning(codes::KEPT_IN_USE, message);
                    self.work.diagnostics.push(kept.with_object(id));
                }
                return;
            }
            None => {}
        }
        self.work.rollouts.remove(&id);
        self.work.steps.insert(id, step);
    }
}
