//! The steps of every write: plan, take the owner's lock, execute.
//!
//! The futures are boxed, because a caller's compiler would hit its recursion limit proving that
//! the bare ones are `Send`.

use fission_types::{Error, ErrorKind, Result};
use futures::future::{BoxFuture, FutureExt, ready};

use crate::cluster::Cluster;
use crate::execute::{execute, refuse_changed};
use crate::fields::changed_meanwhile;
use crate::lock::{Lock, Turn};
use crate::plan::Goal;
use crate::{Plan, Report};

pub(crate) type MakeGoal<'a> = dyn Fn() -> BoxFuture<'a, Result<Goal>> + Sync + 'a;

impl Cluster {
    pub(crate) fn plan(&self, goal: Goal) -> BoxFuture<'_, Result<Plan>> {
        let checked = async move {
            let mut plan = Plan::make(self, goal).await?;
            plan.work.diagnostics = Error::refuse_errors(plan.work.diagnostics)?;
            Ok(plan)
        };
        self.options.cancellation.guard(checked).boxed()
    }

    /// Plans and applies. If another deploy changes the objects first, it plans again after that deploy.
    pub(crate) fn deploy(&self, mut goal: Goal) -> BoxFuture<'_, Result<Report>> {
        // Planning does this too. Done first, it lets the plan share its objects with `goal`.
        goal.project = goal.project.with_default_namespace(self.namespace());
        async move {
            self.deploy_remade(&|| ready(Ok(goal.clone())).boxed())
                .await
        }
        .boxed()
    }

    /// Like `deploy`, for a goal that is derived from the cluster's state and so is made again for a second plan.
    pub(crate) async fn deploy_remade(&self, goal: &MakeGoal<'_>) -> Result<Report> {
        let first = self.options.cancellation.guard(goal()).await?;
        let plan = self.plan(first).await?;
        self.execute_in_turn(&plan, Some(goal)).boxed().await
    }

    /// Applies a plan, unless one of its objects has changed since.
    pub(crate) fn apply<'a>(&'a self, plan: &'a Plan) -> BoxFuture<'a, Result<Report>> {
        self.execute_in_turn(plan, None).boxed()
    }

    async fn execute_in_turn(&self, plan: &Plan, goal: Option<&MakeGoal<'_>>) -> Result<Report> {
        let cancellation = &self.options.cancellation;
        let turns = cancellation.guard(self.needed_turns(plan)).await?;
        // A plan that was just made, changes nothing and needs no lock is not checked for conflicts.
        let is_fresh = goal.is_some() && turns.is_empty() && !plan.has_changes();
        let lock = cancellation.guard(Lock::take(turns)).await?;
        if is_fresh {
            return execute(self, plan, &lock).await;
        }
        let outcome = async {
            match (self.refuse_outdated(plan).await, goal) {
                (Err(error), Some(goal)) if error.kind() == ErrorKind::Conflict => {
                    execute(self, &self.plan(goal().await?).await?, &lock).await
                }
                (Err(error), _) => Err(error),
                (Ok(()), _) => execute(self, plan, &lock).await,
            }
        };
        let outcome = outcome.await;
        lock.release().await;
        outcome
    }

    async fn refuse_outdated(&self, plan: &Plan) -> Result<()> {
        if let Some(id) = &plan.outdated_basis {
            return Err(changed_meanwhile(id.clone()));
        }
        let steps = plan.work.steps.values().collect();
        let check = refuse_changed(self, steps, |id| plan.snapshot.stored.get(id).cloned());
        self.options.cancellation.guard(check).await
    }

    /// The Leases to take. A plan without changes needs none, unless it may have seen another deploy's partial work.
    async fn needed_turns(&self, plan: &Plan) -> Result<Vec<Turn<'_>>> {
        let turns = plan.turns.iter();
        let turns = turns.filter_map(|(owner, namespace)| Turn::of(self, owner, namespace));
        let turns = Vec::from_iter(turns);
        let mut is_needed = plan.has_changes();
        for turn in &turns {
            is_needed = is_needed || turn.is_taken().await?;
        }
        Ok(if is_needed { turns } else { Vec::new() })
    }
}
