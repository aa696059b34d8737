//! Counts the calls of a router whose start time Prometheus does not keep. Any sample may then be the last before a
//! restart, so every sample is read.

use std::collections::{BTreeSet, HashMap};

use fission_types::Result;

use crate::count::Count;
use crate::gaps::{Coverage, Gap, GapKind};
use crate::ledger::Ledger;
use crate::note::{Note, NoteKind};
use crate::period::{DAY, HOUR, MINUTE, Millis};
use crate::query::{Sample, Series, Windows, last};
use crate::routers::{LOOK_BACK, address, without_target};
use fission_client::calls::{CALLS, Calls, Labels, SECONDS, START_TIME};

/// A counter's value at its latest sample.
#[derive(Clone, Copy, Default)]
struct Reading {
    time: Millis,
    calls: Calls,
}

#[derive(Default)]
struct Replay {
    /// The times at which the target was up.
    scrapes: Vec<Millis>,
    /// The last scrape before each restart, and the time by which the restart was over.
    restarts: HashMap<Millis, Millis>,
}

impl Count<'_> {
    pub(crate) async fn replay(
        &self,
        target: &Labels,
        from: Millis,
        to: Millis,
        ledger: &mut Ledger,
    ) -> Result<Coverage> {
        let select = |metric, matchers| self.server.select(metric, target, matchers);
        let selectors = [
            select("up", ""),
            select(CALLS, self.matchers),
            select(SECONDS, self.matchers),
        ];
        let start = self.start_of_replay(&select(CALLS, ""), from).await?;
        let mut windows = Windows::new(selectors, start, to);
        let (mut replay, mut coverage) = (Replay::default(), Coverage::default());
        let mut latest = HashMap::new();
        while let Some([up, calls, seconds]) = windows.next(self.server).await? {
            let up = up.iter().filter(|series| series.labels == *target);
            let up = up
                .flat_map(|series| &series.samples)
                .filter(|it| it.value > 0.0);
            let mut times = BTreeSet::from_iter(up.map(|sample| sample.time));
            replay.scrapes.extend(&times);
            if times.is_empty() {
                let samples = calls.iter().flat_map(|series| &series.samples);
                times.extend(samples.map(|sample| sample.time));
            }
            ledger.has_routers |= times.last() > Some(&from);
            coverage.add(times.into_iter());

            let seconds: HashMap<_, _> =
                seconds.iter().map(|it| (&it.labels, &it.samples)).collect();
            for series in &calls {
                let Some(counter) = without_target(series.labels.clone(), target) else {
                    continue;
                };
                let seconds = seconds.get(&series.labels).map_or(&[][..], |it| it);
                let latest = latest.entry(counter.clone()).or_default();
                let rises = replay.rises(series, seconds, latest);
                let edge_after = |it: &Reading| self.edges.partition_point(|edge| *edge < it.time);
                for slice in rises.chunk_by(|a, b| edge_after(a) == edge_after(b)) {
                    let mut total = Calls::default();
                    slice.iter().for_each(|rise| total += rise.calls);
                    ledger.book(edge_after(&slice[0]), &counter, total);
                }
            }
        }

        let address = address(target);
        for (start, end) in replay.restarts.into_iter().filter(|it| it.1 > from) {
            ledger
                .gaps
                .push(Gap::new(GapKind::Stopped, Some(&address), start, end));
        }
        let message = format!(
            "Prometheus has no {START_TIME} for router {address}, so a quick restart can hide \
             calls, calls before its first scrape count at that scrape, and a second job that \
             scrapes it doubles them"
        );
        ledger.notes.push(Note::new(NoteKind::NoStartTime, message));
        Ok(coverage)
    }

    /// A start time early enough to include the counters' last values before `from`.
    async fn start_of_replay(&self, calls: &str, from: Millis) -> Result<Millis> {
        let days = (DAY..=LOOK_BACK).step_by(DAY as usize);
        let mut end = from;
        for start in [HOUR].into_iter().chain(days).map(|back| from - back) {
            let query = format!("count({})", last(calls, end - start));
            if !self.server.query(&query, end).await?.is_empty() {
                return Ok(start - 1);
            }
            end = start;
        }
        Ok(from)
    }
}

impl Replay {
    /// What each sample of a counter adds to the one before it.
    fn rises(&mut self, calls: &Series, seconds: &[Sample], latest: &mut Reading) -> Vec<Reading> {
        let mut seconds = seconds.iter().peekable();
        let mut rises = Vec::with_capacity(calls.samples.len());
        for &Sample { time, value } in &calls.samples {
            // A scrape can fall between the router's updates of the two counters.
            let total = std::iter::from_fn(|| seconds.next_if(|it| it.time <= time)).last();
            let mut now =
                Calls::from_counters(&calls.labels, value, total.map_or(0.0, |it| it.value));
            let has_fallen =
                now.calls < latest.calls.calls || (total.is_some() && now.time < latest.calls.time);
            if has_fallen || self.was_absent(latest.time, time) {
                let end = time.min(latest.time + MINUTE);
                self.restarts.insert(latest.time, end);
                latest.calls = Calls::default();
            }
            now.time = now.time.max(latest.calls.time);
            let calls = now.minus(latest.calls);
            rises.push(Reading { time, calls });
            *latest = Reading { time, calls: now };
        }
        rises
    }

    /// Whether a scrape between these two did not find the counter. Only a restart removes one.
    fn was_absent(&self, earlier: Millis, later: Millis) -> bool {
        let index = |time| self.scrapes.binary_search(&time).ok();
        index(earlier)
            .zip(index(later))
            .is_some_and(|(a, b)| b > a + 1)
    }
}
