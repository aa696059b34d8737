//! One set of watches for each namespace, shared by all open pages. It also detects a cluster that does not answer.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use axum::http::StatusCode;
use fission_sdk::client::{Client, WatchEvent, WatchOptions};
use fission_sdk::project::marks;
use fission_sdk::types::{Kind, ObjectId};
use futures::{Stream, StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};
use tokio::sync::broadcast::{self, error::RecvError};
use tokio::time::{sleep, timeout};

use crate::failure::{Failure, Outcome};

const WATCHED_KINDS: [Kind; 7] = [
    Kind::Function,
    Kind::Environment,
    Kind::Package,
    Kind::HttpTrigger,
    Kind::TimeTrigger,
    Kind::MessageQueueTrigger,
    Kind::KubernetesWatchTrigger,
];
const BUFFERED_EVENTS: usize = 1024;
const PROBE_INTERVAL: Duration = Duration::from_secs(2);
const PROBE_TIMEOUT: Duration = Duration::from_secs(5);
/// How long the watches outlast the last page.
const LINGER: Duration = Duration::from_secs(30);

pub(crate) struct Changes {
    client: Client,
    events: broadcast::Sender<Outcome<Value>>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// `None` while nothing is watched.
    last_asked: Option<Instant>,
    revision: u64,
    fault: Option<Failure>,
}

impl Changes {
    pub(crate) fn new(client: Client) -> Arc<Self> {
        // Start from the clock, so that a page left open across a restart never sees the same revision twice.
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        Arc::new(Self {
            client,
            events: broadcast::Sender::new(BUFFERED_EVENTS),
            state: Mutex::new(State {
                revision: now.as_micros() as u64,
                ..State::default()
            }),
        })
    }

    /// A number that changes with any object. It answers at once, even if the cluster does not.
    pub(crate) fn revision(self: &Arc<Self>) -> Outcome<u64> {
        let mut state = self.state();
        if state.last_asked.replace(Instant::now()).is_none() {
            tokio::spawn(Arc::clone(self).run());
        }
        state.fault.clone().map_or(Ok(state.revision), Err)
    }

    /// Each change from now on. `synced` tells the reader to read the lists anew.
    pub(crate) fn follow(self: &Arc<Self>) -> impl Stream<Item = Outcome<Value>> + use<> {
        let synced = || json!({"event": "synced", "kind": null, "name": null});
        let later = stream::unfold(self.events.subscribe(), move |mut events| async move {
            match events.recv().await {
                Ok(event) => Some((event, events)),
                Err(RecvError::Lagged(_)) => Some((Ok(synced()), events)),
                Err(RecvError::Closed) => None,
            }
        });
        stream::iter([self.revision().map(|_| synced())]).chain(later)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn run(self: Arc<Self>) {
        let watching = async {
            loop {
                let fault = tokio::select! {
                    Err(fault) = self.relay() => fault,
                    fault = self.probe() => fault,
                };
                self.state().fault = Some(fault.clone());
                drop(self.events.send(Err(fault)));
                sleep(PROBE_INTERVAL).await;
            }
        };
        tokio::select! {
            () = watching => {}
            () = self.abandonment() => {}
        }
    }

    async fn abandonment(&self) {
        loop {
            sleep(LINGER).await;
            let mut state = self.state();
            let is_stale = state.last_asked.is_none_or(|it| it.elapsed() > LINGER);
            if is_stale && self.events.receiver_count() == 0 {
                (state.last_asked, state.fault) = (None, None);
                return;
            }
        }
    }

    async fn relay(&self) -> Outcome<()> {
        let (api, namespace) = (self.client.resource_api(), self.client.namespace());
        let options = WatchOptions::default().with_label_selector(format!("!{}", marks::TRIAL));
        let mut events = stream::select_all(WATCHED_KINDS.map(|kind| {
            let watch = api.watch(kind, namespace.into(), options.clone());
            watch.map_ok(move |event| (kind, event))
        }));
        let mut unlisted = Vec::from(WATCHED_KINDS);
        while let Some((kind, event)) = events.try_next().await? {
            let (event, name) = match event {
                WatchEvent::Applied(object) => ("applied", Some(object.id().name)),
                WatchEvent::Deleted(id) => ("deleted", Some(id.name)),
                _ => {
                    unlisted.retain(|it| *it != kind);
                    ("synced", None)
                }
            };
            let mut state = self.state();
            state.revision += 1;
            state.fault.take_if(|_| unlisted.is_empty());
            let change = json!({"event": event, "kind": kind.as_str(), "name": name});
            drop(self.events.send(Ok(change)));
        }
        Ok(())
    }

    /// Polls the cluster until it fails, since a watch cannot tell a hung cluster from a quiet one.
    async fn probe(&self) -> Failure {
        let id = ObjectId::new(
            Kind::Function,
            self.client.namespace(),
            "fission-console-probe",
        );
        loop {
            sleep(PROBE_INTERVAL).await;
            match timeout(PROBE_TIMEOUT, self.client.resource_api().get(&id)).await {
                Ok(Ok(_)) => {}
                Ok(Err(error)) => return error.into(),
                Err(_) => {
                    return Failure::new(
                        StatusCode::GATEWAY_TIMEOUT,
                        "the cluster does not answer",
                    );
                }
            }
        }
    }
}
