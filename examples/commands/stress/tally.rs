//! Counts the statuses, failures and latencies of the calls.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use fission_sdk::Result;
use fission_sdk::client::Response;
use serde_json::{Value, json};

use super::milliseconds;

const BAR_WIDTH: usize = 40;

#[derive(Default)]
pub(crate) struct Tally {
    statuses: BTreeMap<u16, u64>,
    causes: BTreeMap<String, u64>,
    /// The latency of every call, including failed ones. `merge` sorts them.
    latencies: Vec<Duration>,
    elapsed: Duration,
}

impl Tally {
    pub(crate) fn count(&mut self, outcome: &Result<Response>, latency: Duration) {
        self.latencies.push(latency);
        let cause = match outcome {
            Err(error) => Some(format!("{}: {}", error.kind(), error.message())),
            Ok(reply) => {
                *self.statuses.entry(reply.status().as_u16()).or_default() += 1;
                let by_router = reply
                    .failure()
                    .map(|failure| format!("router: {}", failure.as_str()));
                by_router.or_else(|| {
                    (!reply.status().is_success()).then(|| format!("function: {}", reply.status()))
                })
            }
        };
        if let Some(cause) = cause {
            *self.causes.entry(cause).or_default() += 1;
        }
    }

    pub(crate) fn merge(parts: Vec<Self>, elapsed: Duration) -> Self {
        let mut whole = Self {
            elapsed,
            ..Self::default()
        };
        for part in parts {
            part.statuses
                .into_iter()
                .for_each(|(status, count)| *whole.statuses.entry(status).or_default() += count);
            part.causes
                .into_iter()
                .for_each(|(cause, count)| *whole.causes.entry(cause).or_default() += count);
            whole.latencies.extend(part.latencies);
        }
        whole.latencies.sort();
        whole
    }

    pub(crate) fn failed(&self) -> u64 {
        self.causes.values().sum()
    }

    fn ok(&self) -> u64 {
        self.latencies.len() as u64 - self.failed()
    }

    /// The latency at `percent`, by the nearest-rank method.
    pub(crate) fn percentile(&self, percent: usize) -> Duration {
        let rank = (self.latencies.len() * percent).div_ceil(100);
        self.latencies
            .get(rank.saturating_sub(1))
            .copied()
            .unwrap_or_default()
    }

    fn per_second(&self) -> f64 {
        self.latencies.len() as f64 / self.elapsed.as_secs_f64()
    }

    /// The number of calls in each bucket. A bucket's upper bound is a power of two, in milliseconds.
    fn histogram(&self) -> BTreeMap<u64, usize> {
        let mut buckets = BTreeMap::new();
        for latency in &self.latencies {
            *buckets
                .entry((milliseconds(*latency).ceil() as u64).next_power_of_two())
                .or_default() += 1;
        }
        buckets
    }

    pub(crate) fn to_json(&self) -> Value {
        let [p50, p95, p99, max] =
            [50, 95, 99, 100].map(|percent| milliseconds(self.percentile(percent)));
        let histogram: Vec<_> = self
            .histogram()
            .into_iter()
            .map(|(bound, count)| json!({"up_to_ms": bound, "count": count}))
            .collect();
        json!({
            "ok": self.ok(),
            "failed": self.failed(),
            "statuses": self.statuses,
            "causes": self.causes,
            "latency_ms": {"p50": p50, "p95": p95, "p99": p99, "max": max},
            "histogram": histogram,
            "calls_per_second": self.per_second(),
        })
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            formatter,
            "{} ok, {} failed in {:.1?} ({:.0} calls a second)",
            self.ok(),
            self.failed(),
            self.elapsed,
            self.per_second()
        )?;
        for (status, count) in &self.statuses {
            writeln!(formatter, "  status {status}: {count}")?;
        }
        for (cause, count) in &self.causes {
            writeln!(formatter, "  failed {count} times, {cause}")?;
        }
        let [p50, p95, p99] = [50, 95, 99].map(|percent| self.percentile(percent));
        writeln!(
            formatter,
            "latency: p50 {p50:.1?}, p95 {p95:.1?}, p99 {p99:.1?}"
        )?;
        let histogram = self.histogram();
        let tallest = histogram.values().copied().max().unwrap_or(1);
        for (bound, count) in histogram {
            writeln!(
                formatter,
                "  up to {bound:>6} ms {count:>7} {}",
                "#".repeat((count * BAR_WIDTH).div_ceil(tallest))
            )?;
        }
        Ok(())
    }
}
