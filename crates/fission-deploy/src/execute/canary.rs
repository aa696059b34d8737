//! The gradual release: sends a growing share of calls to the candidates, and checks the router's metrics.

use std::collections::BTreeMap;
use std::time::Duration;

use fission_client::{Calls, RouterMetrics};
use fission_project::Canary;
use fission_types::{Error, ErrorKind, Kind, ObjectId, Result};
use tokio::time::{Instant, sleep};

use super::Run;
use super::candidates::Candidates;
use super::scratch::split;
use crate::Event;
use crate::diff::Comparison;
use crate::fields::functions_of;

/// A step outlasts its interval until the new code has had this many calls. This many failures can end it early.
const ENOUGH_CALLS: u64 = 5;
/// A step waits for those calls for three intervals, or this long if that is longer.
const LEAST_WAIT: Duration = Duration::from_secs(20);
const LOOK_EVERY: Duration = Duration::from_secs(2);

/// What one function's new code did in a step.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Tally {
    calls: u64,
    failures: u64,
}

impl Tally {
    /// A 4xx status may be the caller's fault, so those count as failures only beyond twice the old code's rate.
    fn of(new: Calls, old: Calls) -> Self {
        let refusals = |calls: &Calls| calls.errors.saturating_sub(calls.server_errors);
        let usual = match old.calls {
            0 => u64::MAX,
            calls => refusals(&old).saturating_mul(2 * new.calls).div_ceil(calls),
        };
        Self {
            calls: new.calls,
            failures: new.server_errors + refusals(&new).saturating_sub(usual),
        }
    }

    fn exceeds(self, canary: &Canary) -> bool {
        self.failures as f64 * 100.0 > canary.max_failures * self.calls as f64
    }
}

impl Run<'_> {
    /// Reads the router's metrics before any write, since a gradual release cannot be judged without them.
    pub(super) async fn require_metrics(&self) -> Result<()> {
        if self.work.canary.is_some() {
            self.cluster.client.router_metrics().await?;
        }
        Ok(())
    }

    pub(super) async fn release_gradually(&self, candidates: &Candidates) -> Result<()> {
        let Some((canary, routes)) = &self.work.canary else {
            return Ok(());
        };
        let mut tried = BTreeMap::new();
        for share in canary.shares() {
            for trigger in routes.iter().filter_map(|id| self.snapshot.get(id)) {
                let function = functions_of(trigger).pop().unwrap_or_default();
                let function = trigger.id().sibling(Kind::Function, function);
                if let Some(candidate) = candidates.get(&function) {
                    let target = split(trigger, candidate.function.name(), share);
                    self.journal
                        .update(&target, Comparison::of(&target, self.behaviour.release))
                        .await?;
                    tried.insert(function, candidate.function.name());
                }
            }
            self.await_moved_routes(routes.clone()).await?;
            self.judge_step(canary, share, &tried).await?;
        }
        Ok(())
    }

    async fn judge_step(
        &self,
        canary: &Canary,
        share: u8,
        tried: &BTreeMap<ObjectId, &str>,
    ) -> Result<()> {
        let (client, started) = (&self.cluster.client, Instant::now());
        let longest = canary.interval.saturating_mul(3).max(LEAST_WAIT);
        let (mut last, mut counts) = (
            client.router_metrics().await?,
            BTreeMap::<_, [Calls; 2]>::new(),
        );
        loop {
            sleep(LOOK_EVERY.min(canary.interval)).await;
            let now = client.router_metrics().await?;
            let unseen = RouterMetrics::default();
            let news = Vec::from_iter(
                now.iter()
                    .map(|(pod, it)| it.since(last.get(pod).unwrap_or(&unseen))),
            );
            last.extend(now);
            let (waited, mut tallies) = (started.elapsed(), Vec::new());
            for (function, candidate) in tried {
                let [new, old] = counts.entry(function).or_default();
                for pod in &news {
                    *new += pod.function(&function.namespace, candidate);
                    *old += pod.function(&function.namespace, &function.name);
                }
                let tally @ Tally { calls, failures } = Tally::of(*new, *old);
                let event = Event::Releasing {
                    function: function.clone(),
                    share,
                    calls,
                    failures,
                };
                self.cluster.options.emit(event);
                tallies.push((function, tally));
            }
            let has_enough = tallies.iter().all(|(_, tally)| tally.calls >= ENOUGH_CALLS);
            let is_over = waited >= longest || (waited >= canary.interval && has_enough);
            for (function, tally @ Tally { calls, failures }) in tallies {
                if tally.exceeds(canary) && (is_over || failures >= ENOUGH_CALLS) {
                    let message = format!(
                        "its new code failed {failures} of {calls} calls, with {share}% of the traffic"
                    );
                    return Err(Error::new(ErrorKind::NotServing, message)
                        .with_object(function.clone())
                        .with_help(format!(
                            "fix the code, or allow more than {}% to fail",
                            canary.max_failures
                        )));
                }
                if is_over && calls == 0 {
                    let message = format!(
                        "no call reached its new code in {longest:?}, so there is no evidence that the code works"
                    );
                    return Err(Error::new(ErrorKind::Timeout, message)
                        .with_object(function.clone())
                        .with_help("deploy while its routes are called, or with larger steps or a longer interval"));
                }
            }
            if is_over {
                return Ok(());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_is_a_failure_only_where_the_old_code_gives_far_fewer() {
        let calls = |[calls, errors, server_errors]: [u64; 3]| {
            let mut counted = Calls::default();
            (counted.calls, counted.errors, counted.server_errors) = (calls, errors, server_errors);
            counted
        };
        for (new, old, failures) in [
            ([10, 4, 4], [90, 40, 40], 4),
            ([10, 10, 0], [90, 0, 0], 10),
            ([10, 2, 0], [90, 9, 0], 0),
            ([10, 9, 1], [90, 9, 0], 7),
            ([10, 3, 0], [0, 0, 0], 0),
        ] {
            assert_eq!(
                Tally::of(calls(new), calls(old)).failures,
                failures,
                "{new:?} {old:?}"
            );
        }
    }
}
