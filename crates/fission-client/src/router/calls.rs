//! The names and labels of the router's Prometheus metrics.

use std::collections::BTreeMap;
use std::ops::AddAssign;
use std::time::Duration;

use serde::{Serialize, Serializer};

/// The counter of calls.
pub const CALLS: &str = "fission_function_calls_total";
/// Despite its name, this metric sums the whole time of each call until the reply's headers.
pub const SECONDS: &str = "fission_function_overhead_seconds_sum";
/// The metric that holds the router's start time.
pub const START_TIME: &str = "process_start_time_seconds";
/// How far the start time may move without a restart. It shifts when the node's clock is corrected.
pub const START_TIME_JITTER_SECONDS: f64 = 2.0;

/// A series' labels.
pub type Labels = BTreeMap<String, String>;

/// The value of a label, or `""` if it is absent.
pub fn label<'a>(labels: &'a Labels, name: &str) -> &'a str {
    labels.get(name).map_or("", String::as_str)
}

/// A function's namespace and name, as in a metric's labels.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FunctionId {
    /// Its namespace.
    pub namespace: String,
    /// Its name.
    pub name: String,
}

impl FunctionId {
    /// Identifies the function `name` in `namespace`.
    pub fn new(namespace: &str, name: &str) -> Self {
        Self {
            namespace: namespace.to_owned(),
            name: name.to_owned(),
        }
    }

    /// The function that a series counts.
    pub fn of(labels: &Labels) -> Self {
        Self::new(
            label(labels, "function_namespace"),
            label(labels, "function_name"),
        )
    }
}

/// Call counts and total latency.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Calls {
    /// The number of calls, including failed ones.
    pub calls: u64,
    /// The calls answered with a status of 400 or more.
    pub errors: u64,
    /// The calls answered with a status of 500 or more.
    pub server_errors: u64,
    /// The calls' total time until the reply's headers, cold starts included.
    #[serde(rename = "seconds", serialize_with = "as_seconds")]
    pub time: Duration,
}

impl Calls {
    /// Converts the values of the [`CALLS`] and [`SECONDS`] series that have these labels.
    #[doc(hidden)]
    pub fn from_counters(labels: &Labels, calls: f64, seconds: f64) -> Self {
        let status = label(labels, "code").parse().unwrap_or(0);
        let calls = calls as u64;
        Self {
            calls,
            errors: if status >= 400 { calls } else { 0 },
            server_errors: if status >= 500 { calls } else { 0 },
            // Differences of whole microseconds add up exactly, and those of floats do not.
            time: Duration::from_micros((seconds * 1e6).round() as u64),
        }
    }

    /// Subtracts `earlier` from each total, stopping at zero.
    #[must_use]
    pub fn minus(self, earlier: Self) -> Self {
        Self {
            calls: self.calls.saturating_sub(earlier.calls),
            errors: self.errors.saturating_sub(earlier.errors),
            server_errors: self.server_errors.saturating_sub(earlier.server_errors),
            time: self.time.saturating_sub(earlier.time),
        }
    }

    /// The mean time per call, or `None` if there were no calls.
    pub fn mean_latency(&self) -> Option<Duration> {
        Duration::try_from_secs_f64(self.time.as_secs_f64() / self.calls as f64).ok()
    }
}

impl AddAssign for Calls {
    fn add_assign(&mut self, more: Self) {
        self.calls = self.calls.saturating_add(more.calls);
        self.errors = self.errors.saturating_add(more.errors);
        self.server_errors = self.server_errors.saturating_add(more.server_errors);
        self.time = self.time.saturating_add(more.time);
    }
}

fn as_seconds<S: Serializer>(time: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_f64(time.as_secs_f64())
}
