//! Finds the router processes, and when each was scraped.
//!
//! Counters belong to a process, not to a Prometheus target: one target outlives a restart, and one
//! process may be several targets, as when two jobs scrape it or its pod gets a new label.

use std::collections::{BTreeMap, BTreeSet};

use fission_types::Result;

use crate::Prometheus;
use crate::gaps::Coverage;
use crate::period::{DAY, HOUR, MINUTE, Millis, millis};
use crate::query::{Series, Windows, last};
use fission_client::calls::{CALLS, Labels, START_TIME, START_TIME_JITTER_SECONDS, label};

/// The labels that Fission sets. Prometheus adds all others, and they name the target.
pub(crate) const FISSION_LABELS: [&str; 7] = [
    "function_namespace",
    "function_name",
    "function_version",
    "path",
    "method",
    "code",
    "otel_metric_overflow",
];
/// The labels that a router's pods share, with the chart's ServiceMonitor or its annotations.
const SHARED_LABELS: [&str; 5] = ["job", "namespace", "svc", "service", "container"];
/// How far before a period to search for the baseline: the scrape that its counts start from.
pub(crate) const LOOK_BACK: Millis = 35 * DAY;
/// Prometheus' default lookback delta: how long a sample counts as a series' current value.
pub(crate) const FRESH: Millis = 5 * MINUTE;

#[derive(Clone)]
pub(crate) struct Scrape {
    pub(crate) target: Labels,
    pub(crate) time: Millis,
    /// A lower bound on how long the target had been this process.
    pub(crate) age: Millis,
}

pub(crate) struct Process {
    pub(crate) start: Millis,
    pub(crate) first: Scrape,
    /// The last scrape in each slice, keyed by the index of the edge that ends the slice.
    pub(crate) at_edges: BTreeMap<usize, Scrape>,
    pub(crate) coverage: Coverage,
}

impl Process {
    pub(crate) fn is_in_period(&self) -> bool {
        self.at_edges.keys().any(|edge| *edge > 0)
    }

    /// Whether the process may have had calls before `from`, with no scrape to show how many.
    pub(crate) fn lacks_baseline(&self, from: Millis) -> bool {
        self.start < from && self.first.time > from && self.first.time - self.start > FRESH
    }
}

#[derive(Default)]
pub(crate) struct Routers {
    /// The processes at each router address.
    pub(crate) processes: BTreeMap<String, Vec<Process>>,
    /// The targets that have calls but no start time.
    pub(crate) undated: BTreeSet<Labels>,
}

impl Routers {
    pub(crate) async fn find(server: &Prometheus, edges: &[Millis]) -> Result<Self> {
        let mut routers = Self::default();
        let &[from, .., to] = edges else {
            return Ok(routers);
        };
        let targets = targets_with_calls(server, from - HOUR, to).await?;
        routers.undated = targets.clone();
        for family in BTreeSet::from_iter(routers.undated.iter().map(family)) {
            let selector = server.select(START_TIME, &family, "");
            routers
                .read(server, selector, from - HOUR, to, edges)
                .await?;
        }
        // Of two jobs that scrape one router, only one may keep its start time.
        let dated = BTreeSet::from_iter(targets.difference(&routers.undated).map(address));
        routers
            .undated
            .retain(|target| !dated.contains(&address(target)));
        for address in Vec::from_iter(routers.processes.keys().cloned()) {
            routers.find_baseline(server, &address, from, edges).await?;
        }
        Ok(routers)
    }

    /// Searches back a day at a time for a baseline scrape, in case Prometheus was down when the period began.
    async fn find_baseline(
        &mut self,
        server: &Prometheus,
        address: &str,
        from: Millis,
        edges: &[Millis],
    ) -> Result<()> {
        let mut end = from - HOUR;
        loop {
            let mut processes = self.processes.get(address).into_iter().flatten();
            let wanting = processes.find(|it| it.lacks_baseline(from) && it.start < end);
            let Some(process) = wanting.filter(|_| end > from - LOOK_BACK) else {
                return Ok(());
            };
            let mut labels = process.first.target.clone();
            if labels.contains_key("instance") {
                labels.retain(|name, _| name == "instance");
            }
            let selector = server.select(START_TIME, &labels, "");
            self.read(server, selector, end - DAY, end, edges).await?;
            end -= DAY;
        }
    }

    async fn read(
        &mut self,
        server: &Prometheus,
        selector: String,
        from: Millis,
        to: Millis,
        edges: &[Millis],
    ) -> Result<()> {
        let mut windows = Windows::new([selector], from, to);
        while let Some([start_times]) = windows.next(server).await? {
            for series in start_times {
                self.undated.remove(&series.labels);
                self.record(&series, edges);
            }
        }
        Ok(())
    }

    fn record(&mut self, series: &Series, edges: &[Millis]) {
        let processes = self.processes.entry(address(&series.labels)).or_default();
        let edge_after = |time| edges.partition_point(|edge| *edge < time);
        for run in series.samples.chunk_by(|a, b| a.value == b.value) {
            let Some(oldest) = run.first() else { continue };
            let scrape = |time| Scrape {
                target: series.labels.clone(),
                time,
                age: time - oldest.time,
            };
            let process = process_of(processes, millis(oldest.value), scrape(oldest.time));
            process.coverage.add(run.iter().map(|sample| sample.time));
            for slice in run.chunk_by(|a, b| edge_after(a.time) == edge_after(b.time)) {
                let time = slice.last().map_or(oldest.time, |sample| sample.time);
                let kept = process.at_edges.entry(edge_after(time));
                let kept = kept.or_insert_with(|| scrape(time));
                if kept.time < time {
                    *kept = scrape(time);
                }
            }
        }
    }
}

fn process_of(processes: &mut Vec<Process>, start: Millis, scrape: Scrape) -> &mut Process {
    // Mistaking a clock correction for a restart would bill every call again.
    let is_old = scrape.time - start > MINUTE;
    let jitter = if is_old {
        millis(START_TIME_JITTER_SECONDS)
    } else {
        0
    };
    let known = processes
        .iter()
        .rposition(|it| (it.start - start).abs() <= jitter);
    let index = known.unwrap_or_else(|| {
        processes.push(Process {
            start,
            first: scrape.clone(),
            at_edges: BTreeMap::new(),
            coverage: Coverage::default(),
        });
        processes.len() - 1
    });
    let process = &mut processes[index];
    if scrape.time < process.first.time {
        process.first = scrape;
    }
    process
}

async fn targets_with_calls(
    server: &Prometheus,
    from: Millis,
    to: Millis,
) -> Result<BTreeSet<Labels>> {
    let (calls, own) = (
        server.select(CALLS, &Labels::new(), ""),
        FISSION_LABELS.join(","),
    );
    let mut targets = BTreeSet::new();
    for start in (from..to).step_by(DAY as usize) {
        let end = to.min(start + DAY);
        let query = format!("count without({own})({})", last(&calls, end - start));
        let found = server.query(&query, end).await?;
        targets.extend(found.into_iter().map(|series| series.labels));
    }
    Ok(targets)
}

/// Labels that also select the other replicas of the target's router. A replica with no calls has no counters, but its
/// scrapes show that it had no calls.
fn family(target: &Labels) -> Labels {
    let mut shared = target.clone();
    shared.retain(|name, _| SHARED_LABELS.contains(&name.as_str()));
    if shared.values().any(|value| value.contains("router")) {
        shared
    } else {
        target.clone()
    }
}

pub(crate) fn address(target: &Labels) -> String {
    match label(target, "instance") {
        "" => format!("{target:?}"),
        instance => instance.to_owned(),
    }
}

/// Removes the target's labels from a counter's. `None` if the counter belongs to another target.
pub(crate) fn without_target(mut labels: Labels, target: &Labels) -> Option<Labels> {
    labels.retain(|name, _| !target.contains_key(name));
    let mut names = labels.keys();
    let is_own = names.all(|name| FISSION_LABELS.contains(&name.as_str()));
    is_own.then_some(labels)
}
