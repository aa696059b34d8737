//! PromQL queries, and their results.

use fission_types::{ErrorKind, Result};
use serde::Deserialize;

use crate::Prometheus;
use crate::period::{DAY, HOUR, Millis, SECOND, millis};
use fission_client::calls::Labels;

/// A window of raw samples grows until it holds about this many.
const SAMPLES_AT_ONCE: usize = 250_000;

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(try_from = "(f64, String)")]
pub(crate) struct Sample {
    pub(crate) time: Millis,
    pub(crate) value: f64,
}

impl TryFrom<(f64, String)> for Sample {
    type Error = std::num::ParseFloatError;

    fn try_from((time, value): (f64, String)) -> Result<Self, Self::Error> {
        Ok(Self {
            time: millis(time),
            value: value.parse()?,
        })
    }
}

#[derive(Deserialize)]
pub(crate) struct Series {
    #[serde(rename = "metric")]
    pub(crate) labels: Labels,
    /// The value in an instant vector, as `last_over_time` returns.
    #[serde(default, rename = "value")]
    pub(crate) sample: Sample,
    /// The samples in a range vector, oldest first.
    #[serde(default, rename = "values")]
    pub(crate) samples: Vec<Sample>,
}

#[derive(Deserialize)]
struct Reply {
    data: Data,
    #[serde(default)]
    warnings: Vec<String>,
    #[serde(default, rename = "isPartial")]
    is_partial: bool,
}

#[derive(Deserialize)]
struct Data {
    result: Vec<Series>,
}

impl Prometheus {
    /// A PromQL selector for `metric` with these `labels`, the client's own labels, and the PromQL `matchers`.
    pub(crate) fn select(&self, metric: &str, labels: &Labels, matchers: &str) -> String {
        let equal = self.labels.iter().chain(labels);
        let equal = equal.map(|(name, value)| format!("{}={},", label_name(name), quote(value)));
        format!("{metric}{{{}{matchers}}}", equal.collect::<String>())
    }

    /// Evaluates `query` at `time`.
    pub(crate) async fn query(&self, query: &str, time: Millis) -> Result<Vec<Series>> {
        let seconds = format!("{:.3}", time as f64 / 1e3);
        let body = self.get(query, &seconds).await?;
        let reply: Reply = serde_json::from_slice(&body).map_err(|_| self.not_prometheus())?;
        // Thanos and remote storage warn when a part of the data is missing. VictoriaMetrics has a flag.
        let warning = reply.warnings.first().map(String::as_str);
        if let Some(warning) = warning.or(reply.is_partial.then_some("it is marked as partial")) {
            let fault = format!("gave an answer that may be incomplete: {warning:.300}");
            return Err(self.fault(ErrorKind::Unavailable, &fault));
        }
        let mut result = reply.data.result;
        result.retain(|series| series.sample.value.is_finite());
        for series in &mut result {
            series.labels.remove("__name__");
            series.samples.retain(|sample| sample.value.is_finite());
        }
        Ok(result)
    }

    /// The raw samples after `from`, up to and including `to`.
    pub(crate) async fn samples(
        &self,
        selector: &str,
        from: Millis,
        to: Millis,
    ) -> Result<Vec<Series>> {
        let mut result = self.query(&range(selector, to - from), to).await?;
        for series in &mut result {
            // Before Prometheus 3, a range includes its start.
            series.samples.retain(|sample| sample.time > from);
        }
        Ok(result)
    }
}

/// Reads the raw samples of several selectors, one time window at a time. Windows shrink to fit the server's limits.
pub(crate) struct Windows<const N: usize> {
    selectors: [String; N],
    from: Millis,
    to: Millis,
    length: Millis,
    longest: Millis,
}

impl<const N: usize> Windows<N> {
    pub(crate) fn new(selectors: [String; N], from: Millis, to: Millis) -> Self {
        Self {
            selectors,
            from,
            to,
            length: 2 * HOUR,
            longest: DAY,
        }
    }

    pub(crate) async fn next(&mut self, server: &Prometheus) -> Result<Option<[Vec<Series>; N]>> {
        while self.from < self.to {
            let end = self.to.min(self.from + self.length);
            match self.read(server, end).await {
                Ok(results) => {
                    let series = results.iter().flatten();
                    let samples: usize = series.map(|series| series.samples.len()).sum();
                    if samples < SAMPLES_AT_ONCE {
                        self.length = self.longest.min(self.length * 2);
                    }
                    self.from = end;
                    return Ok(Some(results));
                }
                Err(error) if error.kind() == ErrorKind::LimitExceeded && self.length > SECOND => {
                    self.length = (end - self.from + 1) / 2;
                    self.longest = self.length;
                }
                Err(error) => return Err(error),
            }
        }
        Ok(None)
    }

    async fn read(&self, server: &Prometheus, end: Millis) -> Result<[Vec<Series>; N]> {
        let mut results = [const { Vec::new() }; N];
        for (result, selector) in results.iter_mut().zip(&self.selectors) {
            *result = server.samples(selector, self.from, end).await?;
        }
        Ok(results)
    }
}

pub(crate) fn range(selector: &str, length: Millis) -> String {
    format!("{selector}[{length}ms]")
}

/// The newest value of each series in the last `length` of time.
pub(crate) fn last(selector: &str, length: Millis) -> String {
    format!("last_over_time({})", range(selector, length))
}

/// A JSON string is a PromQL string too.
pub(crate) fn quote(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

fn label_name(name: &str) -> String {
    if name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
        name.to_owned()
    } else {
        quote(name)
    }
}
