//! Counts calls exactly, with no `increase()`.
//!
//! A period is cut into *slices*, such as days, at times called *edges*. A router's counters start at zero and only
//! rise. So the calls in a slice are the value at its last scrape, minus that at the last scrape before the slice.

use std::collections::HashMap;

use fission_types::Result;
use futures::{StreamExt, TryStreamExt, stream};

use crate::ledger::Ledger;
use crate::note::{Note, NoteKind};
use crate::period::Millis;
use crate::query::last;
use crate::routers::{FRESH, Process, Routers, Scrape, address, without_target};
use crate::{Prometheus, copies, gaps};
use fission_client::calls::{CALLS, Calls, Labels, SECONDS};

const QUERIES_AT_ONCE: usize = 4;

/// Which functions' calls to count, and in which slices.
pub(crate) struct Count<'a> {
    pub(crate) server: &'a Prometheus,
    /// In ascending order. A slice starts just after one edge, and includes the next.
    pub(crate) edges: &'a [Millis],
    /// PromQL label matchers that select the functions.
    pub(crate) matchers: &'a str,
}

impl Count<'_> {
    pub(crate) async fn run(&self) -> Result<Ledger> {
        let mut ledger = Ledger::default();
        let &[from, .., to] = self.edges else {
            return Ok(ledger);
        };
        let routers = Routers::find(self.server, self.edges).await?;
        let mut scraped = Vec::new();
        for (address, processes) in routers.processes {
            for process in processes {
                if process.is_in_period() {
                    ledger.has_routers = true;
                    self.count(&process, &address, from, &mut ledger).await?;
                }
                scraped.push((address.clone(), process.coverage));
            }
        }
        for target in &routers.undated {
            let coverage = self.replay(target, from, to, &mut ledger).await?;
            scraped.push((address(target), coverage));
        }
        ledger.gaps.extend(gaps::find(&scraped, from, to));
        ledger.gaps.sort();
        copies::merge(&mut ledger);
        Ok(ledger)
    }

    async fn count(
        &self,
        process: &Process,
        address: &str,
        from: Millis,
        ledger: &mut Ledger,
    ) -> Result<()> {
        let mut before = HashMap::new();
        if process.lacks_baseline(from) {
            before = self.read(&process.first).await?;
            let calls = before.values().map(|it: &Calls| it.calls);
            let calls = calls.fold(0, u64::saturating_add);
            if calls > 0 {
                let message = format!(
                    "router {address} ran before the period, and already had {calls} calls at its \
                     first known scrape: they cannot be dated, and are left out"
                );
                ledger
                    .notes
                    .push(Note::new(NoteKind::UndatedCalls, message));
            }
        }
        let readings = Vec::from_iter(process.at_edges.values().map(|scrape| self.read(scrape)));
        let mut readings = stream::iter(readings).buffered(QUERIES_AT_ONCE);
        for edge in process.at_edges.keys() {
            for (counter, now) in readings.try_next().await?.into_iter().flatten() {
                let then = before.get(&counter).copied().unwrap_or_default();
                let has_fallen = now.calls < then.calls;
                ledger.book(
                    *edge,
                    &counter,
                    if has_fallen { now } else { now.minus(then) },
                );
                before.insert(counter, now);
            }
        }
        Ok(())
    }

    /// The counters' values at `scrape`. The query's range never reaches back into an earlier process.
    async fn read(&self, scrape: &Scrape) -> Result<HashMap<Labels, Calls>> {
        let values = |metric| {
            let selector = self.server.select(metric, &scrape.target, self.matchers);
            let query = last(&selector, scrape.age.min(FRESH) + 1);
            async move { self.server.query(&query, scrape.time).await }
        };
        let seconds = values(SECONDS).await?.into_iter();
        let seconds: HashMap<_, _> = seconds.map(|it| (it.labels, it.sample.value)).collect();
        let counters = values(CALLS).await?.into_iter().filter_map(|series| {
            let seconds = seconds.get(&series.labels).copied().unwrap_or_default();
            let calls = Calls::from_counters(&series.labels, series.sample.value, seconds);
            Some((without_target(series.labels, &scrape.target)?, calls))
        });
        Ok(counters.collect())
    }
}
