//! Writes what Prometheus would have scraped from routers in the past.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::time::{Duration, UNIX_EPOCH};

use fission_sdk::usage::{Period, Report, ReportOptions};

use super::server::{Server, backfill};

/// Times here are seconds from 2025-03-01T00:00:00Z.
const ORIGIN: i64 = 1_740_787_200;
pub(super) const HOUR: i64 = 3600;
pub(super) const DAY: i64 = 24 * HOUR;

#[derive(Clone)]
pub(super) struct Router {
    /// The labels that Prometheus adds.
    pub(super) target: String,
    /// `None` if the metric is dropped.
    pub(super) start: Option<i64>,
    counters: BTreeMap<String, u64>,
}

impl Router {
    pub(super) fn new(address: &str, start: Option<i64>) -> Self {
        Self {
            target: format!(r#"job="router",namespace="fission",instance="{address}""#),
            start,
            counters: BTreeMap::new(),
        }
    }

    /// Calls `NAMESPACE/NAME` by name.
    pub(super) fn call(&mut self, function: &str, calls: u64) {
        self.call_at(function, "", 200, calls);
    }

    /// Each call takes a quarter of a second.
    pub(super) fn call_at(&mut self, function: &str, path: &str, code: u16, calls: u64) {
        let (namespace, name) = function.split_once('/').unwrap();
        let function = format!("function_namespace={namespace:?},function_name={name:?}");
        self.count(
            &format!(r#"{function},path={path:?},method="GET",code="{code}""#),
            calls,
        );
    }

    pub(super) fn count(&mut self, labels: &str, calls: u64) {
        *self.counters.entry(labels.to_owned()).or_default() += calls;
    }

    pub(super) fn restart(&mut self, time: i64) {
        self.counters.clear();
        self.start = self.start.and(Some(time));
    }
}

#[derive(Default)]
pub(super) struct History(String);

impl History {
    pub(super) fn add(&mut self, metric: &str, labels: &str, value: f64, time: i64) {
        writeln!(self.0, "{metric}{{{labels}}} {value} {}", ORIGIN + time).unwrap();
    }

    pub(super) fn scrape(&mut self, router: &Router, time: i64) {
        self.add("up", &router.target, 1.0, time);
        if let Some(start) = router.start {
            let start = (ORIGIN + start) as f64;
            self.add("process_start_time_seconds", &router.target, start, time);
        }
        for (labels, calls) in &router.counters {
            let (labels, calls) = (format!("{labels},{}", router.target), *calls as f64);
            self.add("fission_function_calls_total", &labels, calls, time);
            self.add(
                "fission_function_overhead_seconds_sum",
                &labels,
                calls / 4.0,
                time,
            );
        }
    }

    /// Each minute from `from` to `to`, both included.
    pub(super) fn scrapes(&mut self, router: &Router, from: i64, to: i64) {
        for time in (from..=to).step_by(60) {
            self.scrape(router, time);
        }
    }

    pub(super) async fn serve(self, flags: &[&str]) -> Server {
        let folder = tempfile::tempdir().unwrap();
        let samples = folder.path().join("samples");
        std::fs::write(&samples, self.0 + "# EOF\n").unwrap();
        backfill(folder.path(), &samples, 162);
        Server::start(folder, "", flags).await
    }
}

pub(super) fn instant(time: i64) -> std::time::SystemTime {
    UNIX_EPOCH + Duration::from_secs((ORIGIN + time) as u64)
}

pub(super) fn period(from: i64, to: i64) -> Period {
    Period::new(instant(from), instant(to), None).unwrap()
}

pub(super) async fn report(server: &Server, from: i64, to: i64) -> Report {
    let (period, options) = (period(from, to), ReportOptions::default());
    server.client().report(&period, &options).await.unwrap()
}

/// Each row as `NAMESPACE/NAME CALLS`.
pub(super) fn calls(report: &Report) -> Vec<String> {
    let rows = report.rows.iter().map(|row| {
        let function = row.function.as_deref().unwrap_or_default();
        format!("{}/{function} {}", row.namespace, row.calls)
    });
    rows.collect()
}
