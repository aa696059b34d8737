//! The router's counters, in Prometheus' text format.

use std::collections::BTreeMap;
use std::time::Duration;

use fission_types::Release;

use crate::fission::Fission;
use crate::json::Key;
use crate::wire::{Request, Response, page_not_found, typed_reply};

const OVERHEAD: &str = "fission_function_overhead_seconds";
const BUCKETS: [f64; 11] = [
    0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0,
];

/// The calls since the router last started.
pub(crate) struct Metrics {
    started: jiff::Timestamp,
    /// Keyed by the series' formatted labels.
    series: BTreeMap<String, Series>,
}

impl Default for Metrics {
    fn default() -> Self {
        Self {
            started: jiff::Timestamp::now(),
            series: BTreeMap::new(),
        }
    }
}

#[derive(Default)]
struct Series {
    calls: u64,
    errors: u64,
    seconds: f64,
    buckets: [u64; BUCKETS.len()],
}

impl Metrics {
    /// `route` is the trigger's, and empty for a call by name.
    pub(super) fn count(
        &mut self,
        function: &Key,
        route: &str,
        method: &str,
        status: u16,
        time: Duration,
    ) {
        let (namespace, name) = function;
        let route = route
            .replace('\\', r"\\")
            .replace('"', r#"\""#)
            .replace('\n', r"\n");
        let labels = format!(
            r#"code="{status}",function_name="{name}",function_namespace="{namespace}",method="{method}",path="{route}""#
        );
        let series = self.series.entry(labels).or_default();
        series.calls += 1;
        series.errors += u64::from(status >= 400);
        series.seconds += time.as_secs_f64();
        for (count, bound) in series.buckets.iter_mut().zip(BUCKETS) {
            *count += u64::from(time.as_secs_f64() <= bound);
        }
    }
}

impl Fission {
    pub(crate) fn serve_metrics(&self, request: &Request) -> Response {
        if request.uri().path() != "/metrics" {
            return page_not_found();
        }
        let is_histogram = self.is_from(Release::V1_23);
        let mut calls = "# TYPE fission_function_calls_total counter\n".to_owned();
        let mut errors = "# TYPE fission_function_errors_total counter\n".to_owned();
        let kind = if is_histogram { "histogram" } else { "summary" };
        let mut times = format!("# TYPE {OVERHEAD} {kind}\n");
        let metrics = self.metrics.lock();
        for (labels, series) in &metrics.series {
            calls += &format!(
                "fission_function_calls_total{{{labels}}} {}\n",
                series.calls
            );
            if series.errors > 0 {
                errors += &format!(
                    "fission_function_errors_total{{{labels}}} {}\n",
                    series.errors
                );
            }
            let buckets = BUCKETS.iter().map(f64::to_string).zip(series.buckets);
            let buckets = buckets.chain([("+Inf".to_owned(), series.calls)]);
            for (bound, count) in buckets.filter(|_| is_histogram) {
                times += &format!("{OVERHEAD}_bucket{{{labels},le=\"{bound}\"}} {count}\n");
            }
            times += &format!("{OVERHEAD}_sum{{{labels}}} {}\n", series.seconds);
            times += &format!("{OVERHEAD}_count{{{labels}}} {}\n", series.calls);
        }
        let started = metrics.started.as_duration().as_secs_f64();
        times += &format!(
            "# TYPE process_start_time_seconds gauge\nprocess_start_time_seconds {started}\n"
        );
        typed_reply(200, "text/plain; version=0.0.4", calls + &errors + &times)
    }
}
