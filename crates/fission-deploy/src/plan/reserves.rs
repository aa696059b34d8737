//! Plans *reserves*: temporary increases of a pool's size. An update replaces all of a poolmgr
//! function's pods at once, and with too small a pool its callers would queue.

use std::collections::BTreeMap;

use fission_types::{ExecutorType, ObjectId};

use super::{Planner, Reason, Risk};
use crate::fields::environment_spec;

/// A pool can replace twice its size in pods before a call waits for more than one pod start.
const ROUNDS: i64 = 2;

impl Planner<'_> {
    pub(super) fn plan_reserves(&mut self) {
        let mut users = BTreeMap::<ObjectId, Vec<(ObjectId, i64)>>::new();
        for (id, rollout) in &self.work.rollouts {
            let function = self
                .future(id)
                .filter(|found| found.executor() == ExecutorType::Poolmgr);
            if let Some(environment) = function.and_then(|function| function.environment_id())
                && rollout.running > 0
            {
                users
                    .entry(environment)
                    .or_default()
                    .push((id.clone(), rollout.running));
            }
        }
        for (environment, users) in users {
            let Some(spec) = self.future(&environment).map(environment_spec) else {
                continue;
            };
            let size = spec.pool_size();
            let needed = users.iter().map(|(_, pods)| pods).sum();
            if needed <= size.saturating_mul(ROUNDS) {
                continue;
            }
            let grows = self.goal.project.declares(&environment)
                && spec.version >= 3
                && self.snapshot.behaviour.tracks_pool_pods;
            for (id, _) in users {
                match self.work.steps.get_mut(&id) {
                    Some(step) if grows => step.reasons.push(Reason::Reserve(needed)),
                    Some(step) => step.risks.push(Risk::SmallPool { size, needed }),
                    None => {}
                }
            }
            self.work
                .reserves
                .extend(grows.then_some((environment, needed)));
        }
    }
}
