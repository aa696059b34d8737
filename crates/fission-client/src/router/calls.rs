//! What Fission's router counts, and the names that it gives the counters.

use std::collections::BTreeMap;
use std::ops::AddAssign;
use std::time::Duration;

use serde::{Serialize, Serializer};

/// The counter of calls.
pub const CALLS: &str = "fission_function_calls_total";
/// Despite its name, the whole time until the head of the reply.
pub const SECONDS: &str = "fission_function_overhead_seconds_sum";
/// When the router started.
pub const START_TIME: &str = "process_start_time_seconds";
/// A process's start time follows its node's clock, and moves when that is corrected.
pub const START_TIME_JITTER_SECONDS: f64 = 2.0;

/// A series' labels.
pub type Labels = BTreeMap<String, String>;

/// An absent label is an empty one.
pub fn label<'a>(labels: &'a Labels, name: &str) -> &'a str {
    labels.get(name).map_or("", String::as_str)
}

/// A function, as the labels name it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FunctionId {
    /// Its namespace.
    pub namespace: String,
    /// Its name.
    pub name: String,
}

impl FunctionId {
    /// The function of that name.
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

/// Some calls, and how they went.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Calls {
    /// All of them, failed or not.
    pub calls: u64,
    /// Those with a status of 400 or more.
    pub errors: u64,
    /// Those with a status of 500 or more.
    pub server_errors: u64,
    /// Their total time until the head of the reply, cold starts included.
    #[serde(rename = "seconds", serialize_with = "as_seconds")]
    pub time: Duration,
}

impl Calls {
    /// The values of the two counters with these labels.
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

    /// These calls without the `earlier` ones.
    #[must_use]
    pub fn minus(self, earlier: Self) -> Self {
        Self {
            calls: self.calls.saturating_sub(earlier.calls),
            errors: self.errors.saturating_sub(earlier.errors),
            server_errors: self.server_errors.saturating_sub(earlier.server_errors),
            time: self.time.saturating_sub(earlier.time),
        }
    }

    /// The time of an average call, if there was one.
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
