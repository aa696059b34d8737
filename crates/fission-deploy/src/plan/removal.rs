//! What a plan deletes: what the caller names, what is pruned, and the SDK's own leftovers.

use std::collections::{BTreeMap, BTreeSet};

use fission_project::{Owner, environment_holder, marks};
use fission_types::{
    Diagnostic, Error, ErrorKind, FunctionVersionSpec, Kind, Manifest, ObjectId, Result,
};

use super::{Planner, Reason, Removal, Step, Write};
use crate::diversion::is_diverted;
use crate::fields::{is_scratch, references, spec};
use crate::records::Record;
use crate::{codes, history};

impl Planner<'_> {
    /// Plans referring kinds before the kinds that they refer to, so that each object's remaining users are known.
    pub(super) fn plan_removals(&mut self, kept_records: &BTreeSet<ObjectId>) -> Result<()> {
        let (snapshot, succeeded) = (self.snapshot, self.succeeded_triggers());
        for kind in Kind::all().iter().rev() {
            let cause = |live: &Manifest| match succeeded.contains(&live.id()) {
                true => Some(Removal::Asked),
                false if kept_records.contains(&live.id()) => None,
                false => self.cause_to_remove(live),
            };
            let doomed = snapshot
                .of_kind(*kind)
                .filter_map(|live| Some((live, cause(live)?)));
            let doomed = Vec::from_iter(doomed);
            if doomed.is_empty() {
                continue;
            }
            let mut users = self.future_users(doomed.iter().map(|(live, _)| live.id()).collect());
            let mut needed = Vec::new();
            for (live, cause) in doomed {
                self.refuse_other_project(live, cause)?;
                let (id, users) = (live.id(), users.remove(&live.id()).unwrap_or_default());
                if users.is_empty() {
                    let mut step =
                        Step::new(Write::Delete(cause), live.clone(), &snapshot.behaviour);
                    step.reasons
                        .extend(succeeded.contains(&id).then_some(Reason::Succeeded));
                    self.work.rollouts.remove(&id);
                    self.work.steps.insert(id, step);
                } else if cause == Removal::Asked && id.kind == Kind::Function {
                    needed.push(format!("{id} is used by {}", listed(&users)));
                } else if cause == Removal::Asked {
                    self.keep(live, &users);
                }
            }
            if !needed.is_empty() {
                let message = format!("nothing is deleted, because {}", needed.join("; "));
                return Err(Error::new(ErrorKind::Conflict, message)
                    .with_help("delete those first, or point them at another function"));
            }
        }
        Ok(())
    }

    /// A copied spec project keeps the original's uid, and would prune the original's objects as its own.
    fn refuse_other_project(&self, live: &Manifest, cause: Removal) -> Result<()> {
        match (self.goal.project.owner(), Owner::of(live)) {
            (
                Owner::Specs { name, uid, .. },
                Owner::Specs {
                    name: marked,
                    uid: same,
                    ..
                },
            ) if *uid == same && *name != marked && cause == Removal::Asked => {
                let message = format!(
                    "it belongs to the project {marked:?}, which has the same uid as {name:?}"
                );
                Err(Error::new(ErrorKind::NotOwned, message)
                    .with_object(live.id())
                    .with_help("give a copied project a new uid; after a change of name, prune under the old name"))
            }
            _ => Ok(()),
        }
    }

    fn cause_to_remove(&self, live: &Manifest) -> Option<Removal> {
        let id = live.id();
        let owner = self.goal.project.owner();
        if self.goal.removed.contains(&id) {
            return Some(Removal::Asked);
        }
        // Fission creates FunctionVersions with their function's annotations, so they only look like ours.
        if self.goal.project.declares(&id) || id.kind == Kind::FunctionVersion {
            return None;
        }
        let is_own_part = match id.kind {
            Kind::Package | Kind::Environment if matches!(owner, Owner::Function { .. }) => true,
            Kind::Package => live.label(marks::REVISION_OF).is_some(),
            Kind::Environment => environment_holder(live).is_some(),
            _ => false,
        };
        match owner.owns(live) {
            owned if is_scratch(live) => {
                (owned || self.is_unmarked_scratch_of_ours(live)).then_some(Removal::Leftover)
            }
            true if self.goal.prune => Some(Removal::Asked),
            true if is_own_part => Some(Removal::Leftover),
            _ => None,
        }
    }

    /// Whether an unmarked scratch object copies one in this plan. Another owner's may be in use right now.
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

    /// For each of `doomed`, the objects that will still refer to it after the apply.
    fn future_users(&self, doomed: BTreeSet<ObjectId>) -> BTreeMap<ObjectId, BTreeSet<ObjectId>> {
        let ids = self.snapshot.stored.keys().chain(self.work.steps.keys());
        let mut users = BTreeMap::<_, BTreeSet<_>>::new();
        for id in ids.filter(|id| !doomed.contains(id)) {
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
            for used in used.into_iter().filter(|used| doomed.contains(used)) {
                users.entry(used).or_default().insert(id.clone());
            }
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
                // A FunctionVersion is deleted with its function.
                let lasts = self.future(&id.sibling(Kind::Function, function)).is_some();
                package
                    .into_iter()
                    .chain(environment)
                    .filter(|_| lasts)
                    .collect()
            }
            // The project names the environment that this one was copied from, so the original must stay.
            Kind::Environment if self.goal.project.declares(&id) => Vec::from_iter(
                user.annotation(marks::COPIED_FROM)
                    .map(|name| id.sibling(id.kind, name)),
            ),
            // A CanaryConfig acts only through its trigger, and remains after it has finished.
            Kind::CanaryConfig => Vec::new(),
            Kind::Package if let Some(record) = Record::of(user) => {
                let names = record.packages.into_iter();
                names.map(|name| id.sibling(Kind::Package, name)).collect()
            }
            // A revision does not need its old environment: a rollback copies it to the current one.
            Kind::Package if user.label(marks::REVISION_OF).is_some() => Vec::new(),
            _ => references(user),
        }
    }

    fn keep(&mut self, live: &Manifest, users: &BTreeSet<ObjectId>) {
        let is_own_history = live.label(marks::REVISION_OF).is_some()
            && users
                .iter()
                .all(|user| user.kind == Kind::Package || self.goal.project.declares(user));
        if !is_own_history {
            let message = format!("it is not deleted, because it is used by {}", listed(users));
            let kept = Diagnostic::warning(codes::KEPT_IN_USE, message);
            self.work.diagnostics.push(kept.with_object(live.id()));
        }
    }
}

fn listed(ids: &BTreeSet<ObjectId>) -> String {
    Vec::from_iter(ids.iter().map(ObjectId::to_string)).join(", ")
}
