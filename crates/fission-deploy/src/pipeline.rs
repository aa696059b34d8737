//! The one road of every write: plan, take the owner's turn, execute.
//!
//! The futures are boxed, because a caller's compiler would hit its recursion limit proving that
//! the bare ones are `Send`.

use fission_types::{ErrorKind, Result};
use futures::future::{BoxFuture, FutureExt};

use crate::cluster::Cluster;
use crate::execute::{execute, refuse_changed};
use crate::lock::{Lock, Turn};
use crate::plan::Goal;
use crate::{Plan, Report};

impl Cluster {
    pub(crate) fn plan(&self, goal: Goal) -> BoxFuture<'_, Result<Plan>> {
        self.options
            .cancellation
            .guard(Plan::make(self, goal))
            .boxed()
    }

    /// Plans and applies. If another deploy comes in between, it plans again after that one.
    pub(crate) fn deploy(&self, goal: Goal) -> BoxFuture<'_, Result<Report>> {
        async move {
            loop {
                let plan = self.plan(goal.clone()).await?;
                // With nothing to change it takes no lock, but what it saw must be nobody's unfinished work.
                if plan.has_changes() || !self.await_turns(&plan).await? {
                    return self.execute_in_turn(&plan, Some(goal)).await;
                }
            }
        }
        .boxed()
    }

    /// Applies a plan, unless one of its objects has changed since.
    pub(crate) fn apply<'a>(&'a self, plan: &'a Plan) -> BoxFuture<'a, Result<Report>> {
        async move {
            if !plan.has_changes() {
                self.await_turns(plan).await?;
                self.refuse_outdated(plan).await?;
            }
            self.execute_in_turn(plan, None).await
        }
        .boxed()
    }

    async fn execute_in_turn(&self, plan: &Plan, goal: Option<Goal>) -> Result<Report> {
        if !plan.has_changes() {
            return execute(self, plan, &Lock::take(Vec::new()).await?).await;
        }
        let lock = self
            .options
            .cancellation
            .guard(Lock::take(self.turns(plan)))
            .await?;
        let outcome = async {
            match (self.refuse_outdated(plan).await, goal) {
                (Err(error), Some(goal)) if error.kind() == ErrorKind::Conflict => {
                    execute(self, &self.plan(goal).await?, &lock).await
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
        let steps = plan.work.steps.values().collect();
        let check = refuse_changed(self, steps, |id| plan.snapshot.stored.get(id).cloned());
        self.options.cancellation.guard(check).await
    }

    /// Returns whether it had to wait.
    async fn await_turns(&self, plan: &Plan) -> Result<bool> {
        let mut has_waited = false;
        for turn in self.turns(plan) {
            has_waited |= self.options.cancellation.guard(turn.wait()).await?;
        }
        Ok(has_waited)
    }

    fn turns(&self, plan: &Plan) -> Vec<Turn<'_>> {
        let turns = plan.turns.iter();
        turns
            .filter_map(|(owner, namespace)| Turn::of(self, owner, namespace))
            .collect()
    }
}
