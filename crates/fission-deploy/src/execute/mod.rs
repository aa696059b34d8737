//! Carries out a plan, in stages. Steps that can fail harmlessly come before any write that callers can notice.

mod archives;
mod builds;
mod canary;
mod candidates;
mod environments;
mod exposure;
mod functions;
mod journal;
mod packages;
mod removal;
mod routes;
mod scratch;
mod undo;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, OnceLock};

use fission_package::Archive;
use fission_project::DesiredObject;
use fission_types::{Diagnostic, Error, ErrorKind, ExecutorType, Kind, Manifest, ObjectId, Result};
use futures::future::FutureExt;

use self::candidates::Candidates;
use self::journal::Journal;
use crate::behaviour::Behaviour;
use crate::cluster::Cluster;
use crate::fields::{changed_meanwhile, is_terminating};
use crate::lock::Lock;
use crate::plan::{Step, Work, Write};
use crate::rollout::{Expect, Follower, Group, cannot_start, is_unsettled, lasting_problem};
use crate::snapshot::Snapshot;
use crate::tasks::{locked, run_all};
use crate::{Plan, Report, codes};

/// More objects than this are read again one kind at a time, which takes less memory.
const READ_AT_ONCE: usize = 1_000;

/// One apply.
struct Run<'a> {
    cluster: &'a Cluster,
    plan: &'a Plan,
    work: &'a Work,
    snapshot: &'a Snapshot,
    behaviour: &'a Behaviour,
    journal: Journal<'a>,
    follower: Follower<'a>,
    report: Mutex<Report>,
    /// The candidates, set once calls have been diverted to them. An undo diverts calls to them again.
    candidates: OnceLock<Candidates>,
    /// Copies of replaced archives by storage id, for an undo. Fission's pruner may delete the originals.
    backups: Mutex<BTreeMap<String, Archive>>,
}

/// Applies `plan`, and undoes its writes if that fails or is cancelled.
#[tracing::instrument(name = "apply", skip_all, fields(steps = plan.work.steps.len()))]
pub(crate) async fn execute(cluster: &Cluster, plan: &Plan, lock: &Lock) -> Result<Report> {
    let run = Run {
        cluster,
        plan,
        work: &plan.work,
        snapshot: &plan.snapshot,
        behaviour: &plan.snapshot.behaviour,
        journal: Journal::new(cluster, &plan.snapshot),
        follower: Follower::new(cluster),
        report: Mutex::new(Report {
            target: plan.target.clone(),
            changes: plan.changes.clone(),
            diagnostics: plan.diagnostics().to_vec(),
            ..Report::default()
        }),
        candidates: OnceLock::new(),
        backups: Mutex::default(),
    };
    let stages = cluster.options.cancellation.guard(run.stages().boxed());
    if let Err(error) = lock.guard(stages).await {
        // If another deploy has taken the lock, an undo could revert objects that it relies on.
        let unrestored = lock.guard(run.undo(&error).map(Ok).boxed()).await;
        let unrestored = unrestored.unwrap_or_else(|lost| run.journal.written(&lost));
        if error.kind() == ErrorKind::Cancelled && unrestored.is_empty() {
            return Err(Error::new(
                error.kind(),
                "the deploy was cancelled, and what it had begun is undone",
            ));
        }
        return Err(error.with_unrestored(unrestored));
    }
    run.tidy().boxed().await;
    let mut report = std::mem::take(&mut *locked(&run.report));
    report.diagnostics.extend(run.follower.take_unverified());
    report.diagnostics.extend(lock.denied.iter().map(|why| {
        let message = format!("no lock kept another deploy from running at the same time: {why}");
        Diagnostic::warning(codes::NOT_VERIFIED, message)
    }));
    report.before = Some(Arc::clone(&plan.snapshot));
    report.after = run.journal.changed();
    Ok(report)
}

/// Fails with a conflict if an object of `steps` differs from the state that `expected` returns for it.
pub(crate) async fn refuse_changed(
    cluster: &Cluster,
    steps: Vec<&Step>,
    expected: impl Fn(&ObjectId) -> Option<Manifest>,
) -> Result<()> {
    let present = |object: &&Manifest| !is_terminating(object);
    let is_small = steps.len() <= READ_AT_ONCE;
    for part in steps.chunk_by(|left, right| is_small || left.target.kind() == right.target.kind())
    {
        let ids: Vec<_> = part.iter().map(|step| step.id()).collect();
        let found = cluster.read(&ids).await?;
        for (id, step) in ids.into_iter().zip(part) {
            let (then, now) = (expected(&id), found.get(&id));
            if !step
                .comparison
                .untouched(then.as_ref().filter(present), now.filter(present))
            {
                return Err(changed_meanwhile(id));
            }
        }
    }
    Ok(())
}

impl Run<'_> {
    async fn stages(&self) -> Result<()> {
        // Callers are not affected by the stages in this first group.
        self.refuse_held_routes().await?;
        self.require_metrics().await?;
        self.check_running_pods().await?;
        self.write_all(Kind::FissionTenant).await?;
        self.prepare_environments().await?;
        let scratch = self.prepare_packages().await?;
        let (candidates, ()) = futures::try_join!(self.prove(&scratch), self.await_new_pools())?;

        self.release_gradually(&candidates).await?;
        self.divert(&candidates).await?;
        self.candidates.get_or_init(|| candidates);
        self.update_environments().await?;
        self.fill_reserves().await?;
        self.update_packages(&scratch).await?;
        self.switch_functions().await?;
        self.release_reserves().await?;

        for kind in Kind::all().iter().filter(|kind| **kind > Kind::Function) {
            match kind {
                Kind::HttpTrigger => self.write_routes().await?,
                _ => self.write_all(*kind).await?,
            }
        }
        // A trigger that is being removed may hold the route of a new one.
        self.remove(|kind| kind > Kind::Function).await?;
        self.end_bridges().await?;
        self.await_routes().await?;
        if let Some(check) = &self.cluster.options.final_check {
            check().await?;
        }
        self.confirm().await?;
        if let Some((record, objects)) = &self.work.record {
            self.create_package(record, objects).await?;
        }
        self.remove(|kind| kind <= Kind::Function).await
    }

    fn writing(&self, kind: Kind) -> impl Iterator<Item = &Step> {
        let steps = self.work.of_kind(kind).map(|(_, step)| step);
        steps.filter(|step| step.writes())
    }

    async fn concurrently<T>(
        &self,
        futures: Vec<impl Future<Output = Result<T>>>,
    ) -> Result<Vec<T>> {
        run_all(self.cluster.options.concurrency, futures).await
    }

    async fn write_all(&self, kind: Kind) -> Result<()> {
        let writes = self
            .writing(kind)
            .map(|step| self.write(step, step.target.clone()));
        self.concurrently(writes.collect()).await.map(drop)
    }

    /// Creates, updates or replaces the step's object as `target`.
    async fn write(&self, step: &Step, target: Manifest) -> Result<Manifest> {
        if step.write == Write::Update {
            return self.journal.update(&target, step.comparison).await;
        }
        let id = step.id();
        if step.write == Write::Replace {
            self.journal.delete(&id, step.comparison).await?;
        }
        if self.snapshot.stored.contains_key(&id) {
            self.await_gone(&id).await?;
        }
        // An undeclared object's target is a copy of the live object, so the server's fields must be stripped.
        let fresh = DesiredObject::new(target).manifest().clone();
        self.journal.create(fresh, step.comparison).await
    }

    /// Checks the pods that the project's functions rely on and that the plan does not replace. Fails
    /// if they cannot start, and waits for any rollout that a killed deploy left unfinished.
    async fn check_running_pods(&self) -> Result<()> {
        let mut relied_on = BTreeMap::<_, BTreeSet<_>>::new();
        for (id, step) in self
            .work
            .of_kind(Kind::Function)
            .filter(|(_, step)| step.is_declared)
        {
            let pool = (step.target.environment_id())
                .filter(|_| step.target.executor() == ExecutorType::Poolmgr);
            let stays = |id: &ObjectId| {
                !self.work.rollouts.contains_key(id) && !self.work.pools.contains_key(id)
            };
            let objects = pool.into_iter().chain([id.clone()]).filter(stays);
            relied_on.entry(&id.namespace).or_default().extend(objects);
        }
        for (namespace, ids) in relied_on.into_iter().filter(|(_, ids)| !ids.is_empty()) {
            let pods = self.follower.pods(namespace).await?;
            for live in ids.iter().filter_map(|id| self.snapshot.get(id)) {
                let (id, group) = (live.id(), Group::of(live));
                let members = pods.iter().filter(|pod| pod.is_member(&group));
                if let Some(why) = lasting_problem(members.map(|pod| &pod.info)) {
                    return Err(cannot_start(&id, "its pods cannot start", &why));
                }
                if id.kind == Kind::Function && is_unsettled(live, &pods) {
                    let expect = match live.executor() {
                        ExecutorType::Poolmgr => self.expect_switch(live, live),
                        _ => Expect::started(live, 0),
                    };
                    self.follower
                        .follow(&id, expect, self.cluster.options.router_lag)
                        .await?;
                }
            }
        }
        Ok(())
    }

    /// Fails if another writer has changed one of the plan's objects during the apply. Other tools take no lock.
    async fn confirm(&self) -> Result<()> {
        if !self.work.steps.values().any(Step::writes) {
            return Ok(());
        }
        let kept = self.work.steps.values().filter(|step| !step.deletes());
        refuse_changed(self.cluster, kept.collect(), |id| self.journal.current(id)).await
    }

    fn warn(&self, diagnostic: Diagnostic) {
        locked(&self.report).diagnostics.push(diagnostic);
    }

    fn warn_unverified(&self, object: &ObjectId, why: impl Into<String>) {
        self.warn(Diagnostic::warning(codes::NOT_VERIFIED, why).with_object(object.clone()));
    }
}
