//! The last hour of calls, from the routers' own counters, for a console with no Prometheus.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use axum::http::StatusCode;
use fission_sdk::client::{Calls, Client, RouterMetrics};
use tokio::sync::Mutex;

use crate::failure::{Failure, Outcome};

const KEPT: Duration = Duration::from_secs(3600);
const INTERVAL: Duration = Duration::from_secs(15);
/// Pages that ask within this time share a reading.
const FRESH: Duration = Duration::from_secs(2);
const READ_TIMEOUT: Duration = Duration::from_secs(5);

pub(crate) struct Counters {
    client: Client,
    record: Mutex<Record>,
}

#[derive(Default)]
struct Record {
    /// The last reading of each router pod. It is kept so that a pod that misses a reading is not counted anew.
    pods: BTreeMap<String, (SystemTime, RouterMetrics)>,
    steps: VecDeque<Step>,
    last_attempt: Option<(SystemTime, Outcome<()>)>,
}

/// The namespace, name and calls of each function that was called since the step before.
struct Step {
    time: SystemTime,
    calls: Vec<(String, String, Calls)>,
}

fn age(time: SystemTime) -> Duration {
    time.elapsed().unwrap_or_default()
}

impl Counters {
    pub(crate) fn start(client: Client) -> Arc<Self> {
        let record = Mutex::default();
        let counters = Arc::new(Self { client, record });
        let reader = Arc::clone(&counters);
        tokio::spawn(async move {
            loop {
                // The page that asks is told of a failure.
                drop(reader.read().await);
                tokio::time::sleep(INTERVAL).await;
            }
        });
        counters
    }

    async fn read(&self) -> Outcome<()> {
        let mut record = self.record.lock().await;
        if let Some((_, outcome)) = (record.last_attempt.as_ref()).filter(|it| age(it.0) < FRESH) {
            return outcome.clone();
        }
        let outcome = match tokio::time::timeout(READ_TIMEOUT, self.client.router_metrics()).await {
            Ok(readings) => readings.map(|it| record.add(it)).map_err(Failure::from),
            Err(_) => Err(Failure::new(
                StatusCode::GATEWAY_TIMEOUT,
                "the router's counters cannot be read",
            )),
        };
        record.last_attempt = Some((SystemTime::now(), outcome.clone()));
        outcome
    }

    /// The end and the calls of each equal part of the last `length` of time. A part in which
    /// nothing was read has `None`.
    pub(crate) async fn chart(
        &self,
        namespace: &str,
        function: Option<&str>,
        length: Duration,
        points: u16,
    ) -> Outcome<Vec<(SystemTime, Option<Calls>)>> {
        self.read().await?;
        let (now, width) = (SystemTime::now(), length / u32::from(points));
        let mut chart =
            Vec::from_iter((0..points).map(|back| (now - width * u32::from(back), None)));
        for step in &self.record.lock().await.steps {
            let back = age(step.time).div_duration_f64(width) as usize;
            let Some((_, total)) = chart.get_mut(back) else {
                continue;
            };
            let total: &mut Calls = total.get_or_insert_default();
            for (place, name, calls) in &step.calls {
                if place == namespace && function.is_none_or(|wanted| wanted == name) {
                    *total += *calls;
                }
            }
        }
        chart.reverse();
        Ok(chart)
    }
}

impl Record {
    fn add(&mut self, readings: BTreeMap<String, RouterMetrics>) {
        let (time, mut calls) = (SystemTime::now(), Vec::new());
        self.steps.retain(|step| age(step.time) < KEPT);
        self.pods.retain(|_, (time, _)| age(*time) < KEPT);
        for (pod, reading) in readings {
            let new = match self.pods.get(&pod) {
                Some((_, earlier)) => reading.since(earlier),
                // Calls from before the first reading are dropped, since their time is unknown.
                None if self.steps.is_empty() => RouterMetrics::default(),
                None => reading.clone(),
            };
            let called = new.functions().filter(|(.., calls)| calls.calls > 0);
            calls.extend(called.map(|(place, name, calls)| (place.into(), name.into(), calls)));
            self.pods.insert(pod, (time, reading));
        }
        self.steps.push_back(Step { time, calls });
    }
}
