//! Reads the text that a router pod serves at `/metrics`.

use std::collections::BTreeMap;

use fission_types::{Error, ErrorKind, Result};
use futures::future::join_all;
use http::Method;

use super::calls::{
    CALLS, Calls, FunctionId, Labels, SECONDS, START_TIME, START_TIME_JITTER_SECONDS,
};
use crate::service::{ROUTER_METRICS, Request, Service};
use crate::{Client, body};

impl Client {
    /// The call counters of each ready router pod, by pod name. This needs no Prometheus. A pod that does not answer is
    /// left out, as long as another one answers.
    ///
    /// # Errors
    ///
    /// `Forbidden` without the right to port-forward to the router, `Unsupported` for a client
    /// [from parts](Self::from_parts), `Unavailable`, `Timeout` or `Corrupt`.
    pub async fn router_metrics(&self) -> Result<BTreeMap<String, RouterMetrics>> {
        let cluster = self.cluster().ok_or_else(|| {
            Error::new(
                ErrorKind::Unsupported,
                "this client has no cluster, and so no metrics",
            )
        })?;
        let url = cluster.settings.router_metrics_url.as_deref();
        let pods = Service::new(cluster, &ROUTER_METRICS, url)?
            .each_pod()
            .await?;
        let readings = pods
            .into_iter()
            .map(|(pod, service)| async move { Ok((pod, read(&service).await?)) });
        let mut readings: Vec<Result<_>> = join_all(readings).await;
        if readings.iter().any(Result::is_ok) {
            readings.retain(|reading| !reading.as_ref().is_err_and(Error::is_retryable));
        }
        readings.into_iter().collect()
    }
}

async fn read(service: &Service) -> Result<RouterMetrics> {
    let mut reply = service.send(Request::new(Method::GET, "/metrics")).await?;
    if !reply.status.is_success() {
        return Err(service.unexpected(reply).await);
    }
    let text = body::collect(&mut reply.body, service.cluster.settings.max_reply_bytes());
    let text = service.deadline().bound(ROUTER_METRICS.name, text).await?;
    RouterMetrics::parse(&String::from_utf8_lossy(&text))
}

/// The calls that one router pod has taken since it started, for use without Prometheus.
///
/// ```
/// use fission_client::RouterMetrics;
///
/// let failed = r#"fission_function_calls_total{function_namespace="shop",function_name="api",code="502"}"#;
/// let earlier = RouterMetrics::parse(&format!("{failed} 2"))?;
/// let later = RouterMetrics::parse(&format!("{failed} 5"))?;
///
/// assert_eq!(later.since(&earlier).function("shop", "api").errors, 3);
/// # Ok::<(), fission_types::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RouterMetrics {
    functions: BTreeMap<FunctionId, Calls>,
    start_time: Option<f64>,
}

impl RouterMetrics {
    /// Reads what port 8080 of the pod serves at `/metrics`, in Prometheus' text format or OpenMetrics.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Corrupt`] if a line of the function metrics cannot be read.
    pub fn parse(text: &str) -> Result<Self> {
        let mut metrics = Self::default();
        for (line, number) in text.lines().zip(1_usize..) {
            let (name, rest) = line.split_at(line.find(['{', ' ']).unwrap_or(line.len()));
            if ![CALLS, SECONDS, START_TIME].contains(&name) {
                continue;
            }
            let (labels, value) = labels_and_value(rest).ok_or_else(|| {
                let message = format!("line {number} of the router's metrics is not a sample");
                Error::new(ErrorKind::Corrupt, message)
            })?;
            let calls = match name {
                CALLS => Calls::from_counters(&labels, value, 0.0),
                SECONDS => Calls::from_counters(&labels, 0.0, value),
                _ => {
                    metrics.start_time = Some(value);
                    continue;
                }
            };
            let function = FunctionId::of(&labels);
            *metrics.functions.entry(function).or_default() += calls;
        }
        Ok(metrics)
    }

    /// One function's calls, on all its routes and by name.
    pub fn function(&self, namespace: &str, name: &str) -> Calls {
        self.calls_of(&FunctionId::new(namespace, name))
    }

    /// The namespace, name and calls of each function that the pod has called, in that order.
    pub fn functions(&self) -> impl Iterator<Item = (&str, &str, Calls)> {
        let functions = self.functions.iter();
        functions.map(|(id, calls)| (id.namespace.as_str(), id.name.as_str(), *calls))
    }

    /// The calls since an `earlier` reading of the same pod, or since the router's restart if it restarted in between.
    #[must_use]
    pub fn since(&self, earlier: &Self) -> Self {
        let starts = self.start_time.zip(earlier.start_time);
        let has_new_start =
            starts.is_some_and(|(now, then)| (now - then).abs() > START_TIME_JITTER_SECONDS);
        let mut before = earlier.functions.iter();
        let has_fallen = before.any(|(id, then)| self.calls_of(id).calls < then.calls);

        let mut difference = self.clone();
        if !has_new_start && !has_fallen {
            for (id, calls) in &mut difference.functions {
                *calls = calls.minus(earlier.calls_of(id));
            }
        }
        difference
    }

    fn calls_of(&self, function: &FunctionId) -> Calls {
        self.functions.get(function).copied().unwrap_or_default()
    }
}

/// Parses the labels and value after a metric's name. Escapes are not decoded: no label that we use has one.
fn labels_and_value(text: &str) -> Option<(Labels, f64)> {
    let mut labels = Labels::new();
    let mut rest = text.strip_prefix('{').unwrap_or(text);
    while text.starts_with('{') {
        rest = rest.trim_start_matches([',', ' ']);
        if let Some(after) = rest.strip_prefix('}') {
            rest = after;
            break;
        }
        let (name, quoted) = rest.split_once("=\"")?;
        let mut is_escaped = false;
        let (value, after) = quoted.split_once(|character| {
            let is_end = character == '"' && !is_escaped;
            is_escaped = character == '\\' && !is_escaped;
            is_end
        })?;
        labels.insert(name.to_owned(), value.to_owned());
        rest = after;
    }
    Some((labels, rest.split_whitespace().next()?.parse().ok()?))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn reading(start_time: f64, calls: u64) -> RouterMetrics {
        let labels = r#"{function_namespace="shop",function_name="api",code="200"}"#;
        RouterMetrics::parse(&format!(
            "{START_TIME} {start_time}\n{CALLS}{labels} {calls}"
        ))
        .unwrap()
    }

    #[test]
    fn routes_and_statuses_add_up_whatever_the_path_holds() {
        let text = r#"# HELP fission_function_calls_total Count of Fission function calls
fission_function_calls_total{code="200",function_name="api",function_namespace="shop",path="/{id:[0-9]{1,3}}"} 1e+06
fission_function_calls_total{path="/\",code=\"200\\",code="404",function_name="api",function_namespace="shop",} 2 1700000000
fission_function_calls_total{code="502",function_name="api",function_namespace="shop",path=""} 1.0 # {trace_id="a"} 1.0
fission_function_calls_total{code="200",function_name="api",function_namespace="blog"} 7
fission_function_errors_total{code="502",function_name="api",function_namespace="shop"} 1
fission_function_overhead_seconds_sum{code="200",function_name="api",function_namespace="shop"} 2.5
"#;
        let metrics = RouterMetrics::parse(text).unwrap();

        let expected = Calls {
            calls: 1_000_003,
            errors: 3,
            server_errors: 1,
            time: Duration::from_millis(2500),
        };
        assert_eq!(metrics.function("shop", "api"), expected);
        assert_eq!(metrics.functions().count(), 2);
        assert_eq!(metrics.function("shop", "other").mean_latency(), None);
    }

    #[test]
    fn a_cut_line_is_refused() {
        let line = r#"fission_function_calls_total{code="200",path="/é"} 1"#;
        for (end, _) in line.char_indices().skip(CALLS.len()) {
            let error = RouterMetrics::parse(&line[..end]).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Corrupt);
        }
    }

    #[test]
    fn a_restart_shows_in_the_start_time_or_in_a_fall() {
        let since = |later: RouterMetrics| {
            let difference = later.since(&reading(1000.0, 5));
            difference.function("shop", "api").calls
        };
        assert_eq!(since(reading(1000.0, 8)), 3);
        assert_eq!(since(reading(1001.0, 8)), 3);
        assert_eq!(since(reading(1060.0, 8)), 8);
        assert_eq!(since(reading(1001.0, 2)), 2);
    }
}
