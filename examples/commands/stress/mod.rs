//! The `stress` command.

mod tally;

use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use fission_sdk::client::{ClientBuilder, Invocation, Retries, Router};
use fission_sdk::http::{HeaderName, HeaderValue, Method};
use fission_sdk::types::GoDuration;
use fission_sdk::{Error, ErrorKind, Result};
use tokio::task::JoinSet;

use crate::common::outcome;
use crate::common::say::say;
use crate::common::target::TargetFlags;
use tally::Tally;

/// Calls a route many times at once, and reports statuses, failure causes and latencies.
///
/// A call counts as ok if it gets a 2xx status. None is repeated.
#[derive(Debug, clap::Parser)]
#[command(name = "stress")]
pub(crate) struct Arguments {
    /// The route's path, with any query
    #[arg(long, value_name = "PATH")]
    route: String,
    /// How many calls to make
    #[arg(short = 'n', long, default_value_t = 900, value_parser = clap::value_parser!(u64).range(1..=100_000_000))]
    requests: u64,
    /// How many calls to make at once
    #[arg(short = 'c', long, default_value_t = 90, value_parser = clap::value_parser!(u64).range(1..=100_000))]
    concurrency: u64,
    /// The method of each call
    #[arg(long, default_value = "GET")]
    method: Method,
    /// The body of each call
    #[arg(long)]
    body: Option<String>,
    /// A header, such as 'Content-Type: application/json'; repeatable
    #[arg(long, short = 'H', value_name = "NAME: VALUE", value_parser = header)]
    header: Vec<(HeaderName, HeaderValue)>,
    /// How long one call may take, such as 30s
    #[arg(long, value_name = "DURATION", value_parser = positive_duration)]
    timeout: Option<Duration>,
    /// Exit 1 if more calls than this fail
    #[arg(long, value_name = "COUNT", default_value_t = 0)]
    max_failures: u64,
    /// Exit 1 if the 99th percentile of latency is above this
    #[arg(long, value_name = "MILLISECONDS")]
    max_p99: Option<f64>,
    /// Print one JSON value on standard output
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    target: TargetFlags,
}

pub(crate) async fn run(arguments: Arguments) -> ExitCode {
    let arguments = Arc::new(arguments);
    let Some(client) = arguments.target.client() else {
        return outcome::wrong_usage(
            "a load test needs a target: --kubeconfig, --context or --cluster",
            arguments.json,
        );
    };

    if arguments
        .max_p99
        .is_some_and(|budget| budget.is_nan() || budget < 0.0)
    {
        return outcome::wrong_usage("--max-p99 takes a number of milliseconds", arguments.json);
    }
    let tally = match load(&arguments, client).await {
        Ok(tally) => tally,
        Err(error) => return outcome::failure(&error, arguments.json),
    };
    let json = arguments.json.then(|| tally.to_json());
    if json.is_none() {
        outcome::print(outcome::printable(&tally.to_string()));
    }
    if let Some(breach) = over_budget(&arguments, &tally) {
        return outcome::failure_beside(&Error::new(ErrorKind::LimitExceeded, breach), json);
    }
    json.iter().for_each(outcome::print_json);
    ExitCode::SUCCESS
}

fn positive_duration(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(GoDuration::to_std);
    let positive = duration.filter(|duration| !duration.is_zero());
    positive.ok_or("write a number above zero with a unit, such as 30s or 500ms")
}

pub(crate) fn header(text: &str) -> Result<(HeaderName, HeaderValue), &'static str> {
    let parts = text.split_once(':');
    let parsed = parts.and_then(|(name, value)| name.parse().ok().zip(value.trim().parse().ok()));
    parsed.ok_or("write it as 'NAME: VALUE'")
}

impl Arguments {
    fn call(&self) -> Invocation {
        let mut call = Invocation::route(&self.route).with_method(&self.method);
        for (name, value) in &self.header {
            call = call.with_header(name, value);
        }
        call.with_body(self.body.clone().unwrap_or_default())
    }
}

async fn load(arguments: &Arc<Arguments>, client: ClientBuilder) -> Result<Tally> {
    let router = client
        .with_retries(Retries::none())
        .connect()
        .await?
        .router();
    // This finds the router and logs in, and runs no function, so that the first calls do not pay for it.
    router.probe_route(arguments.call()).await?;
    say!(
        "calling {} {} times, {} at a time",
        arguments.route,
        arguments.requests,
        arguments.concurrency
    );
    let (started, left) = (Instant::now(), Arc::new(AtomicU64::new(arguments.requests)));
    let callers: JoinSet<_> = (0..arguments.concurrency)
        .map(|_| caller(router.clone(), Arc::clone(arguments), Arc::clone(&left)))
        .collect();
    Ok(Tally::merge(callers.join_all().await, started.elapsed()))
}

async fn caller(router: Router, arguments: Arc<Arguments>, left: Arc<AtomicU64>) -> Tally {
    let mut tally = Tally::default();
    while left
        .fetch_update(Ordering::Relaxed, Ordering::Relaxed, |left| {
            left.checked_sub(1)
        })
        .is_ok()
    {
        let started = Instant::now();
        let call = arguments
            .timeout
            .into_iter()
            .fold(arguments.call(), Invocation::with_timeout);
        let outcome = router.invoke(call).await;
        tally.count(&outcome, started.elapsed());
    }
    tally
}

fn over_budget(arguments: &Arguments, tally: &Tally) -> Option<String> {
    if tally.failed() > arguments.max_failures {
        return Some(format!(
            "{} calls failed, and at most {} may",
            tally.failed(),
            arguments.max_failures
        ));
    }
    let p99 = milliseconds(tally.percentile(99));
    let budget = arguments.max_p99.filter(|budget| p99 > *budget)?;
    Some(format!(
        "the 99th percentile is {p99:.1} ms, and may be at most {budget} ms"
    ))
}

fn milliseconds(duration: Duration) -> f64 {
    duration.as_micros() as f64 / 1000.0
}
