//! kube's watcher, within the client's deadlines and retries, and reporting only what changed.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use fission_types::{Error, ErrorKind, Kind, Manifest, ObjectId, Result};
use futures::future;
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt, TryFutureExt, TryStreamExt};
use kube::core::DynamicObject;
use kube::runtime::watcher::{self, Event, watcher};
use serde::de::IgnoredAny;
use serde_json::json;
use tokio::time::Instant;
use tracing::Instrument;

use super::{Scope, WatchEvent, WatchOptions};
use crate::body::Chunks;
use crate::cluster::{Cluster, Collection, List, is_history_lost};
use crate::policy::{Backoff, after};
use crate::text::{cause, root_cause};

/// A connection that lasted this long worked, whether or not it brought an event.
const HEALTHY_AFTER: Duration = Duration::from_secs(1);

pub(super) fn start(
    cluster: Arc<Cluster>,
    kind: Kind,
    scope: Scope,
    options: WatchOptions,
) -> BoxStream<'static, Result<WatchEvent<Manifest>>> {
    let span = tracing::info_span!("watch", %kind, ?scope);
    let objects = Collection::fission(kind, scope.namespace());
    let watch = Watch {
        kind,
        config: watcher::Config {
            label_selector: options.label_selector,
            field_selector: options.name.as_deref().map(name_selector),
            ..watcher::Config::default()
        },
        backoff: cluster.api.retries.start(),
        transport: Transport { cluster, objects },
        events: None,
        has_just_expired: false,
        reported: BTreeMap::new(),
        unlisted: BTreeSet::new(),
    };
    let step = move |mut watch: Watch| {
        async move { Ok::<_, Error>(Some((watch.next().await?, watch))) }.instrument(span.clone())
    };
    let batches = stream::try_unfold(watch, step);
    let events = batches.map_ok(|batch| stream::iter(batch).map(Ok));
    events.try_flatten().boxed()
}

fn name_selector(name: &str) -> String {
    let escaped = name
        .replace('\\', "\\\\")
        .replace(',', "\\,")
        .replace('=', "\\=");
    format!("metadata.name={escaped}")
}

struct Watch {
    kind: Kind,
    config: watcher::Config,
    transport: Transport,
    /// If `None`, the next step starts a new watcher, which begins with a list.
    events: Option<BoxStream<'static, watcher::Result<Event<DynamicObject>>>>,
    backoff: Backoff,
    /// Whether the `resourceVersion` expired, and no watch has worked since.
    has_just_expired: bool,
    /// The version of each object as last reported.
    reported: BTreeMap<ObjectId, Option<String>>,
    /// The reported objects that the list in progress has not shown yet.
    unlisted: BTreeSet<ObjectId>,
}

impl Watch {
    /// Takes one step of the watcher, and returns the events to report.
    async fn next(&mut self) -> Result<Vec<WatchEvent<Manifest>>> {
        let start = || watcher(self.transport.api(), self.config.clone()).boxed();
        let started = Instant::now();
        let event = self.events.get_or_insert_with(start).next().await;
        let has_worked = match &event {
            Some(Ok(event)) => matches!(event, Event::Apply(_) | Event::Delete(_)),
            Some(Err(watcher::Error::InitialListFailed(_))) => false,
            _ => started.elapsed() >= HEALTHY_AFTER,
        };
        if has_worked {
            self.backoff = self.transport.cluster.api.retries.start();
            self.has_just_expired = false;
        }
        match event {
            Some(Ok(event)) => return Ok(self.changes(event)),
            Some(Err(error)) => self.recover(&error).await?,
            None => self.events = None,
        }
        Ok(Vec::new())
    }

    /// After a new list, kube repeats every object and says nothing of those that have gone.
    fn changes(&mut self, event: Event<DynamicObject>) -> Vec<WatchEvent<Manifest>> {
        match event {
            Event::Init => {
                self.unlisted = self.reported.keys().cloned().collect();
                Vec::new()
            }
            Event::InitApply(object) | Event::Apply(object) => {
                let manifest = Manifest::of_kind(self.kind, json!(object));
                let version = object.metadata.resource_version;
                self.unlisted.remove(&manifest.id());
                let is_new = self.reported.insert(manifest.id(), version.clone()) != Some(version);
                Vec::from_iter(is_new.then_some(WatchEvent::Applied(manifest)))
            }
            Event::Delete(object) => {
                let id = Manifest::of_kind(self.kind, json!(object)).id();
                self.reported.remove(&id);
                vec![WatchEvent::Deleted(id)]
            }
            Event::InitDone => {
                let gone = std::mem::take(&mut self.unlisted);
                self.reported.retain(|id, _| !gone.contains(id));
                let deletions = gone.into_iter().map(WatchEvent::Deleted);
                deletions.chain([WatchEvent::Synced]).collect()
            }
        }
    }

    /// Pauses before the watcher goes on, or returns the error that ends the watch.
    async fn recover(&mut self, error: &watcher::Error) -> Result<()> {
        let failure = explain(error);
        let is_routine = match error {
            _ if failure.kind() == ErrorKind::Conflict => {
                // kube relists only when the expiry arrives as a watch event, so start a new watcher.
                self.events = None;
                !std::mem::replace(&mut self.has_just_expired, true)
            }
            watcher::Error::WatchError(_) | watcher::Error::WatchFailed(_) => false,
            // The transport has already retried a failed request.
            _ => return Err(failure),
        };
        let deadline = after(self.transport.cluster.api.timeout);
        let may_go_on = is_routine || self.backoff.pause(None, deadline).await;
        if may_go_on { Ok(()) } else { Err(failure) }
    }
}

fn explain(error: &watcher::Error) -> Error {
    if let Some(own) = cause::<Error>(error) {
        return own.clone();
    }
    let (kind, reason) = match error {
        watcher::Error::WatchError(status) if is_history_lost(status) => {
            (ErrorKind::Conflict, status.message.clone())
        }
        watcher::Error::WatchError(status) => (ErrorKind::Unavailable, status.message.clone()),
        watcher::Error::WatchFailed(kube::Error::ReadEvents(cause)) => {
            (ErrorKind::Unavailable, root_cause(cause))
        }
        // serde's message can quote the reply.
        _ => (
            ErrorKind::Corrupt,
            "the reply is not what the Kubernetes API sends".into(),
        ),
    };
    Error::new(kind, format!("the watch failed: {reason}"))
}

/// Sends the watcher's requests through `ApiServer`, for its deadlines, retries and errors.
#[derive(Clone)]
struct Transport {
    cluster: Arc<Cluster>,
    objects: Collection,
}

impl Transport {
    fn api(&self) -> kube::Api<DynamicObject> {
        let transport = self.clone();
        let service = tower::service_fn(move |request: http::Request<_>| {
            let sending = transport.clone().send(request.map(|_| Vec::new()));
            sending.map_ok(http::Response::new).boxed()
        });
        let (client, resource) = (kube::Client::new(service, ""), &self.objects.resource);
        match &self.objects.namespace {
            Some(namespace) => kube::Api::namespaced_with(client, namespace, resource),
            None => kube::Api::all_with(client, resource),
        }
    }

    async fn send(self, request: http::Request<Vec<u8>>) -> Result<reqwest::Body> {
        let api = &self.cluster.api;
        let query = request.uri().query().unwrap_or_default();
        if !query.split('&').any(|pair| pair == "watch=true") {
            let call = self.objects.permission("list").call(|_| Ok(request))?;
            let reply = api.send(&call).await.result?;
            // kube logs a body that it cannot decode, so check it first.
            reply.json::<List<IgnoredAny>>().await?;
            return Ok(reply.body.into());
        }
        let call = self.objects.permission("watch").call(|_| Ok(request))?;
        // The watcher has its own idle timeout.
        let events = api.stream(&call, Duration::MAX);
        Ok(reqwest::Body::wrap_stream(failing_if_brief(events.await?)))
    }
}

/// kube reopens an ended watch at once, without limit. So a watch that ends within `HEALTHY_AFTER` yields an error,
/// which uses up a retry. A longer one ends without an error, even if its connection was cut.
fn failing_if_brief(events: Chunks) -> Chunks {
    let opened = Instant::now();
    let ended = Error::new(ErrorKind::Unavailable, "the server keeps ending the watch");
    (events.chain(stream::iter([Err(ended)])))
        .filter(move |piece| future::ready(piece.is_ok() || opened.elapsed() < HEALTHY_AFTER))
        .boxed()
}
