//! Carries out a plan, in stages. Whatever can fail without harm comes before the first write that
//! callers can notice.

mod archives;
mod builds;
mod functions;
mod health;
mod journal;
mod packages;
mod pods;
mod removal;
mod routes;
mod undo;

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use fission_project::{DesiredObject, derived_name, marks};
use fission_types::{Diagnostic, Kind, Manifest, ObjectId, Result};
use futures::future::{BoxFuture, FutureExt};

use crate::cluster::Cluster;
use crate::objects::{changed_meanwhile, is_terminating};
use crate::plan::Step;
use crate::tasks::run_all;
use crate::{Action, Plan, Report};
use journal::Journal;

struct Apply<'a> {
    cluster: &'a Cluster,
    plan: &'a Plan,
    journal: Journal<'a>,
    report: Mutex<Report>,
    /// For each package whose new code was tried out, its scratch package.
    trials: Mutex<BTreeMap<ObjectId, ObjectId>>,
}

/// Applies `plan`, and undoes its writes if that fails. Boxed for the same reason as planning.
pub(crate) fn apply<'a>(cluster: &'a Cluster, plan: &'a Plan) -> BoxFuture<'a, Result<Report>> {
    Box::pin(apply_or_undo(cluster, plan))
}

#[tracing::instrument(name = "apply", skip_all, fields(steps = plan.steps.len()))]
async fn apply_or_undo(cluster: &Cluster, plan: &Plan) -> Result<Report> {
    let report = Report {
        changes: plan.changes().cloned().collect(),
        diagnostics: plan.diagnostics.clone(),
        ..Report::default()
    };
    let apply = Apply {
        cluster,
        plan,
        journal: Journal::new(cluster, plan),
        report: Mutex::new(report),
        trials: Mutex::default(),
    };
    if let Err(error) = apply.run().boxed().await {
        let unrestored = apply.journal.undo().boxed().await;
        return Err(error.with_unrestored(unrestored));
    }
    let report = std::mem::take(&mut *locked(&apply.report));
    Ok(Report {
        objects: apply.journal.into_objects(),
        ..report
    })
}

/// Fails unless each object of `steps` is still as `expected` has it.
pub(crate) async fn refuse_changed(
    cluster: &Cluster,
    steps: Vec<&Step>,
    expected: impl Fn(&ObjectId) -> Option<Manifest>,
) -> Result<()> {
    let ids: Vec<_> = steps.iter().map(|step| step.id().clone()).collect();
    let found = cluster.read(&ids).await?;
    let present = |object: &&Manifest| !is_terminating(object);
    let is_changed = |step: &&Step| {
        !step.comparison.untouched(
            expected(step.id()).as_ref().filter(present),
            found.get(step.id()).filter(present),
        )
    };
    steps
        .into_iter()
        .find(is_changed)
        .map_or(Ok(()), |step| Err(changed_meanwhile(step.id().clone())))
}

impl Apply<'_> {
    async fn run(&self) -> Result<()> {
        self.refuse_broken_pods().await?;
        let pools = self.pool_rollouts().await?;
        self.write_plain(Kind::FissionTenant).await?;
        self.write_plain(Kind::Environment).await?;
        self.prepare_packages().await?;
        self.await_rollouts(pools).await?;
        self.check_health().await?;

        let contested = self.contested_routes().await?;
        let deployments = self.function_rollouts().await?;
        self.update_packages().await?;
        self.write_functions().await?;
        self.await_rollouts(deployments).await?;
        for kind in Kind::all().iter().filter(|kind| **kind > Kind::Function) {
            self.write_plain(*kind).await?;
        }
        // A trigger that goes may hold the route of one that comes.
        self.remove(|kind| kind > Kind::Function).await?;
        self.await_routes(&contested).await?;
        self.confirm().await?;
        self.remove(|kind| kind <= Kind::Function).await?;
        self.tidy().await;
        Ok(())
    }

    fn writing(&self, kind: Kind) -> impl Iterator<Item = &Step> {
        self.plan
            .steps
            .values()
            .filter(move |step| step.id().kind == kind && step.writes())
    }

    async fn concurrently<T>(
        &self,
        futures: Vec<impl Future<Output = Result<T>>>,
    ) -> Result<Vec<T>> {
        run_all(self.cluster.options.concurrency, futures).await
    }

    async fn write_plain(&self, kind: Kind) -> Result<()> {
        let writes = self
            .writing(kind)
            .map(|step| self.write(step, step.target.clone(), |_| {}))
            .collect();
        self.concurrently(writes).await.map(drop)
    }

    /// Creates, updates or replaces the step's object. `finish` sets what is otherwise kept as the
    /// cluster has it: the status and the volatile field.
    async fn write(
        &self,
        step: &Step,
        mut target: Manifest,
        finish: impl Fn(&mut Manifest) + Sync,
    ) -> Result<Manifest> {
        if step.change.action == Action::Update && !step.change.replaces {
            return self
                .journal
                .update(&target, step.comparison, step.reloads, finish)
                .await;
        }
        if step.change.replaces {
            self.journal.delete(step.id(), step.comparison).await?;
            // An undeclared function's target is the object as it was read, with the server's fields.
            target = DesiredObject::new(target).manifest().clone();
        }
        if self.plan.live.contains_key(step.id()) {
            self.journal.await_gone(step.id()).await?;
        }
        finish(&mut target);
        self.journal.create(target, step.comparison).await
    }

    /// Another apply may have written an object that this one found unchanged.
    async fn confirm(&self) -> Result<()> {
        if !self.plan.steps.values().any(Step::writes) {
            return Ok(());
        }
        let kept = self
            .plan
            .steps
            .values()
            .filter(|step| step.change.action != Action::Delete)
            .collect();
        refuse_changed(self.cluster, kept, |id| self.journal.current(id)).await
    }

    /// A copy of `object` under a name of its own, which no route leads to and the next apply would clear away.
    fn trial_of(&self, object: &Manifest) -> Manifest {
        let mut trial = DesiredObject::new(object.clone()).manifest().clone();
        trial.set(
            "/metadata/name",
            derived_name(object.name(), &["trial", &fastrand::u64(..).to_string()]),
        );
        trial.remove_label(marks::REVISION_OF);
        trial.remove_annotation(marks::HISTORY);
        trial.set_label(marks::TRIAL, "true");
        trial.set_annotation(marks::TRIAL_OF, object.name());
        self.plan.owner.mark(&mut trial);
        trial
    }

    fn warn(&self, diagnostic: Diagnostic) {
        locked(&self.report).diagnostics.push(diagnostic);
    }

    fn warn_unverified(&self, object: &ObjectId, why: impl Into<String>) {
        self.warn(Diagnostic::warning("not-verified", why).with_object(object.clone()));
    }
}

/// Nothing panics while it holds one of these locks, and the data would be whole if it did.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
