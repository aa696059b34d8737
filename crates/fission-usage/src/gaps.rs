//! The times that no scrape covers.

use std::fmt;
use std::time::SystemTime;

use serde::Serialize;

use crate::period::{MINUTE, Millis, SECOND, as_rfc3339, rfc3339, timestamp};

/// Prometheus' default scrape interval, assumed for a target with too few scrapes to measure it.
const USUAL_INTERVAL: Millis = MINUTE;
const SHORTEST_GAP: Millis = 3 * SECOND;

/// Why calls may be missing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum GapKind {
    /// No router was scraped.
    NoData,
    /// One router kept running, but was not scraped. Its calls are counted at the end of the gap.
    NotScraped,
    /// A router stopped or restarted. The calls after its last scrape are lost.
    Stopped,
}

/// A span of time for which Prometheus may be missing calls. A gap does not mean that there were no calls.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[non_exhaustive]
pub struct Gap {
    /// The last scrape before the gap, or the start of the period.
    #[serde(serialize_with = "as_rfc3339")]
    pub from: SystemTime,
    /// The next scrape, or the end of the period.
    #[serde(serialize_with = "as_rfc3339")]
    pub to: SystemTime,
    /// What happened.
    pub kind: GapKind,
    /// The affected router's address, or `None` if all routers were affected.
    pub router: Option<String>,
}

impl Gap {
    pub(crate) fn new(kind: GapKind, router: Option<&str>, from: Millis, to: Millis) -> Self {
        Self {
            from: timestamp(from).into(),
            to: timestamp(to).into(),
            kind,
            router: router.map(str::to_owned),
        }
    }
}

impl fmt::Display for Gap {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (from, to) = (rfc3339(self.from), rfc3339(self.to));
        let router = self.router.as_deref().unwrap_or_default().escape_debug();
        match self.kind {
            GapKind::NoData => write!(
                formatter,
                "no data from {from} to {to}: calls in that time are missing, or counted later"
            ),
            GapKind::NotScraped => write!(
                formatter,
                "router {router} was not scraped from {from} to {to}: its calls are counted later"
            ),
            GapKind::Stopped => write!(
                formatter,
                "router {router} stopped or restarted: any calls after its scrape at {from} are missing"
            ),
        }
    }
}

/// When one router was scraped.
#[derive(Default)]
pub(crate) struct Coverage {
    /// The first and last scrape of each unbroken run.
    runs: Vec<(Millis, Millis)>,
    interval: Option<Millis>,
}

impl Coverage {
    /// Adds the times of scrapes, oldest first.
    pub(crate) fn add(&mut self, times: impl Iterator<Item = Millis>) {
        let times = Vec::from_iter(times);
        let mut steps = Vec::from_iter(times.windows(2).map(|pair| pair[1] - pair[0]));
        steps.sort_unstable();
        // Use the median step. A single step may be an outage, so it is not trusted.
        if steps.len() > 1 {
            self.interval = self.interval.max(Some(steps[(steps.len() - 1) / 2]));
        }
        let tolerance = self.tolerance();
        let runs = times.chunk_by(|a, b| b - a <= tolerance);
        self.runs
            .extend(runs.map(|run| (run[0], run[run.len() - 1])));
    }

    fn interval(&self) -> Millis {
        self.interval.unwrap_or(USUAL_INTERVAL)
    }

    /// The longest time between scrapes that is not a gap. It allows for one missed scrape.
    fn tolerance(&self) -> Millis {
        SHORTEST_GAP.max(self.interval() * 5 / 2)
    }

    fn ends(&self) -> Option<(Millis, Millis)> {
        let first = self.runs.iter().map(|run| run.0).min();
        first.zip(self.runs.iter().map(|run| run.1).max())
    }
}

/// The gaps between `from` and `to`, given each process's address and scrapes.
pub(crate) fn find(routers: &[(String, Coverage)], from: Millis, to: Millis) -> Vec<Gap> {
    let everyone = routers.iter().map(|(_, coverage)| coverage);
    let outages = holes(everyone, from, to);
    let as_gap = |&(start, end)| Gap::new(GapKind::NoData, None, start, end);
    let mut gaps = Vec::from_iter(outages.iter().map(as_gap));
    for (address, coverage) in routers {
        let Some((first, last)) = coverage.ends() else {
            continue;
        };
        let slack = coverage.tolerance();
        let is_outage = |start: Millis, end: Millis| {
            let mut outages = outages.iter();
            outages.any(|outage| outage.0 - slack <= start && end <= outage.1 + slack)
        };
        for (start, end) in holes([coverage].into_iter(), first, last) {
            if end > from && !is_outage(start.max(from), end) {
                gaps.push(Gap::new(GapKind::NotScraped, Some(address), start, end));
            }
        }
        let successors = routers.iter().filter(|(other, _)| other == address);
        let successors = successors.filter_map(|(_, other)| Some(other.ends()?.0));
        let is_replaced = successors.max() > Some(last);
        let is_gone = last + slack < to && !is_outage(last, to);
        let end = to.min(last + coverage.interval());
        if end > from && (is_replaced || is_gone) {
            gaps.push(Gap::new(GapKind::Stopped, Some(address), last, end));
        }
    }
    gaps
}

/// The stretches between `from` and `to` in which none of `routers` was scraped.
fn holes<'a>(
    routers: impl Iterator<Item = &'a Coverage>,
    from: Millis,
    to: Millis,
) -> Vec<(Millis, Millis)> {
    let runs = routers.flat_map(|it| it.runs.iter().map(move |run| (*run, it.tolerance())));
    let mut runs = Vec::from_iter(runs);
    runs.sort_unstable();
    let (mut holes, mut covered, mut slack) = (Vec::new(), None, 0);
    for ((first, last), tolerance) in runs {
        let start = covered.unwrap_or(from);
        if first > from && first - start > tolerance {
            holes.push((start.max(from), first));
        }
        if covered < Some(last) {
            (covered, slack) = (Some(last), tolerance);
        }
    }
    let start = covered.unwrap_or(from);
    if to - start > slack {
        holes.push((start.max(from), to));
    }
    holes
}

/// How long `gaps`, which are sorted, last between `from` and `to`. An overlap counts once.
pub(crate) fn length_within<'a>(
    gaps: impl IntoIterator<Item = &'a Gap>,
    from: Millis,
    to: Millis,
) -> std::time::Duration {
    let (mut done, to) = (SystemTime::from(timestamp(from)), timestamp(to).into());
    let lengths = gaps.into_iter().map(|gap| {
        let (start, end) = (gap.from.max(done), gap.to.min(to));
        done = done.max(end);
        end.duration_since(start).unwrap_or_default()
    });
    lengths.sum()
}
