//! A plan, and the steps that make one: read, compute, check.

use std::fmt;
use std::sync::Arc;
use std::time::SystemTime;

use fission_client::Target;
use fission_project::{Owner, Project, choose_grace_periods, marks};
use fission_types::{Diagnostic, Error, ErrorKind, ExecutorType, Kind, Manifest, ObjectId, Result};
use serde::ser::SerializeStruct;

use crate::change::write_changes;
use crate::cluster::Cluster;
use crate::diff::Comparison;
use crate::fields::{environment_spec, function_spec};
use crate::plan::{Goal, Planner, Step, Work, changes};
use crate::snapshot::{Running, Snapshot};
use crate::{Change, checks};

/// What an apply would do. `Display` gives it as text. It serialises with the keys `target`, `changes`,
/// `idle_pods` and `diagnostics`.
///
/// A plan holds the objects as they were read, so applying it never overwrites a later change.
#[derive(Clone)]
pub struct Plan {
    pub(crate) target: Target,
    pub(crate) owner: Owner,
    /// An object of the goal's `basis` that had already changed when the plan was made.
    pub(crate) outdated_basis: Option<ObjectId>,
    /// The owner and namespace of each Lease to take.
    pub(crate) turns: Vec<(Owner, String)>,
    pub(crate) snapshot: Arc<Snapshot>,
    pub(crate) work: Work,
    pub(crate) changes: Vec<Change>,
}

impl Plan {
    /// What happens to each object, in dependency order, the unchanged ones included.
    pub fn changes(&self) -> impl Iterator<Item = &Change> + Clone {
        self.changes.iter()
    }

    /// The cluster that it was made for.
    pub fn target(&self) -> &Target {
        &self.target
    }

    /// Whether applying it would write anything.
    pub fn has_changes(&self) -> bool {
        self.work.has_changes()
    }

    /// How many pods the project keeps running when idle: its pools, its builders, and the minimum
    /// scale of its newdeploy and container functions.
    pub fn idle_pods(&self) -> i64 {
        let declared = self.work.steps.values().filter(|step| step.is_declared);
        let pods = declared.map(|Step { target, .. }| match target.kind() {
            Kind::Environment => {
                let spec = environment_spec(target);
                spec.pool_size() + i64::from(spec.builder_image().is_some())
            }
            Kind::Function if target.executor() != ExecutorType::Poolmgr => {
                function_spec(target).min_scale()
            }
            _ => 0,
        });
        pods.fold(0, i64::saturating_add)
    }

    /// The warnings and notes of the checks.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.work.diagnostics
    }

    /// Makes a plan. The caller must refuse it if its diagnostics include an error.
    #[tracing::instrument(name = "plan", skip_all, fields(objects = goal.project.objects().len()))]
    pub(crate) async fn make(cluster: &Cluster, mut goal: Goal) -> Result<Self> {
        goal.project = goal.project.with_default_namespace(cluster.namespace());
        checks::refuse_unreadable(cluster, &goal.project).await?;
        goal.project
            .terms()
            .admit(cluster.client.target().context.as_deref())?;
        if let Some(skipped) = goal.project.skipped_input().filter(|_| goal.prune) {
            let message = "nothing is pruned, since part of the project was skipped";
            let mut error =
                Error::new(ErrorKind::Validation, message).with_diagnostics([skipped.clone()]);
            error = skipped.help.iter().fold(error, Error::with_help);
            return Err(error);
        }
        let snapshot = Snapshot::read(cluster, &goal).await?;
        if let Some(expiry) = expiry_for(&goal.project, &snapshot) {
            goal.project = goal.project.with_expiry(expiry)?;
        }
        if goal.removed.is_empty() {
            let triggers = [
                Kind::HttpTrigger,
                Kind::TimeTrigger,
                Kind::MessageQueueTrigger,
            ];
            let live = triggers.into_iter().flat_map(|kind| snapshot.of_kind(kind));
            goal.project = goal.project.with_trigger_names_of(live);
        }
        goal.project = choose_grace_periods(goal.project, snapshot.of_kind(Kind::Function));

        let planner = Planner::compare(&goal, &snapshot, &cluster.options)?;
        checks::refuse_unserved(cluster, &goal.project).await?;
        let running = match planner.has_changes() {
            true => Running::read(cluster, goal.project.namespaces()).await?,
            false => Running::default(),
        };
        let mut work = planner.schedule(&running)?;

        let mut found = checks::run(cluster, &goal.project, &snapshot, &work).await?;
        // If the planner and the checks report the same fault, keep the planner's text and the checks' location.
        for own in &mut work.diagnostics {
            let is_same = |it: &mut Diagnostic| (&it.object, &it.code) == (&own.object, &own.code);
            if let Some(mut same) = Vec::from_iter(found.extract_if(.., is_same))
                .into_iter()
                .next()
            {
                (same.severity, same.message, same.help) =
                    (own.severity, own.message.clone(), own.help.clone());
                *own = same;
            }
        }
        work.diagnostics.extend(found);
        let owner = goal.project.owner();
        if goal.turns.is_empty() {
            // An edit of a project's function takes that project's lock.
            let mut edited = goal
                .project
                .objects()
                .iter()
                .filter_map(|it| it.edited_from());
            let marked = edited
                .find(|read| read.kind() == Kind::Function)
                .map(Owner::of);
            let holder = marked.filter(|it| *it != Owner::Unmarked && *owner != Owner::Unmarked);
            goal.turns.push(holder.unwrap_or(owner.clone()));
        }
        let mut turns = Vec::new();
        for namespace in goal.project.namespaces() {
            turns.extend(
                goal.turns
                    .iter()
                    .map(|owner| (owner.clone(), namespace.to_owned())),
            );
        }
        let is_outdated = |(id, then): &&(ObjectId, Option<Manifest>)| {
            let now = snapshot.get(id);
            let comparison =
                (then.as_ref().or(now)).map(|it| Comparison::of(it, snapshot.behaviour.release));
            snapshot.has_read(id) && comparison.is_some_and(|it| !it.untouched(then.as_ref(), now))
        };
        Ok(Self {
            target: cluster.client.target(),
            outdated_basis: goal
                .basis
                .iter()
                .find(is_outdated)
                .map(|(id, _)| id.clone()),
            owner: owner.clone(),
            turns,
            changes: changes(&work, &snapshot),
            snapshot: Arc::new(snapshot),
            work,
        })
    }
}

/// The project's expiry time. A recently renewed one is kept, so that a repeated deploy writes nothing.
fn expiry_for(project: &Project, snapshot: &Snapshot) -> Option<SystemTime> {
    let lifetime = project.terms().lifetime?;
    let renewed = snapshot.time.checked_add(lifetime)?;
    let own = snapshot
        .of_kind(Kind::Function)
        .filter(|it| project.owner().owns(it));
    let is_recent = |held: &SystemTime| {
        renewed
            .duration_since(*held)
            .is_ok_and(|age| age < lifetime / 20)
    };
    Some(
        own.filter_map(marks::expiry_of)
            .find(is_recent)
            .unwrap_or(renewed),
    )
}

impl fmt::Display for Plan {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_changes(formatter, self.changes())?;
        match self.idle_pods() {
            0 => Ok(()),
            pods => write!(formatter, "; idle pods: {pods}"),
        }
    }
}

impl fmt::Debug for Plan {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Plan")
            .field("changes", &self.changes)
            .finish_non_exhaustive()
    }
}

impl serde::Serialize for Plan {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut plan = serializer.serialize_struct("Plan", 4)?;
        plan.serialize_field("idle_pods", &self.idle_pods())?;
        plan.serialize_field("target", &self.target)?;
        plan.serialize_field("changes", &self.changes)?;
        plan.serialize_field("diagnostics", self.diagnostics())?;
        plan.end()
    }
}
