//! A watch that resumes after a lost connection and lists again after lost history.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use fission_types::{Error, ErrorKind, Kind, Manifest, ObjectId, Result};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use serde_json::Value;
use tokio::time::Instant;
use tracing::Instrument;

use super::ext::all_pages;
use super::kubernetes::KubernetesResources;
use super::{ListOptions, Scope, WatchEvent, WatchOptions};
use crate::body::{self, Chunks};
use crate::cluster::{Collection, Verb};
use crate::policy::{Backoff, after};

/// The server is asked to end each watch after this long, so a longer silence is a dead link.
const SESSION: Duration = Duration::from_secs(240);
/// A connection that lasted this long worked, whether or not it brought an event.
const HEALTHY_AFTER: Duration = Duration::from_secs(1);

struct Watch {
    api: KubernetesResources,
    kind: Kind,
    scope: Scope,
    selectors: ListOptions,
    /// The version to go on from. Without one, the next step is a list.
    version: Option<String>,
    /// The version of each object as last reported.
    reported: BTreeMap<ObjectId, String>,
    ready: VecDeque<WatchEvent<Manifest>>,
    connection: Option<(Chunks, Instant)>,
    retries: Backoff,
    /// Whether `reported` has every object that the caller knows of.
    knows_all: bool,
    /// Whether the version came from a list, and no watch has worked with it yet.
    is_version_untried: bool,
}

pub(super) fn start(
    api: KubernetesResources,
    kind: Kind,
    scope: Scope,
    options: WatchOptions,
) -> BoxStream<'static, Result<WatchEvent<Manifest>>> {
    let span = tracing::info_span!("watch", %kind, ?scope);
    let mut reported = BTreeMap::new();
    // Whoever resumes a watch on one object must hear of a deletion that history has lost.
    if let (Some(name), Some(namespace), Some(version)) =
        (&options.name, scope.namespace(), &options.resource_version)
    {
        reported.insert(ObjectId::new(kind, namespace, name), version.clone());
    }
    let watch = Watch {
        retries: api.cluster.api.retry.start(),
        knows_all: options.resource_version.is_none() || !reported.is_empty(),
        api,
        kind,
        scope,
        selectors: ListOptions {
            label_selector: options.label_selector,
            field_selector: options.name.as_deref().map(name_selector),
            ..ListOptions::default()
        },
        version: options.resource_version,
        reported,
        ready: VecDeque::new(),
        connection: None,
        is_version_untried: false,
    };
    let step = move |mut watch: Watch| {
        async move { Ok(Some((watch.next().await?, watch))) }.instrument(span.clone())
    };
    stream::try_unfold(watch, step).boxed()
}

fn name_selector(name: &str) -> String {
    let escaped = name
        .replace('\\', "\\\\")
        .replace(',', "\\,")
        .replace('=', "\\=");
    format!("metadata.name={escaped}")
}

impl Watch {
    async fn next(&mut self) -> Result<WatchEvent<Manifest>> {
        loop {
            if let Some(event) = self.ready.pop_front() {
                return Ok(event);
            }
            match (self.connection.take(), self.version.clone()) {
                (Some((lines, opened)), _) => self.read(lines, opened).await?,
                (None, Some(version)) => self.connect(&version).await?,
                (None, None) => self.list().await?,
            }
        }
    }

    async fn list(&mut self) -> Result<()> {
        if !self.knows_all {
            let message = "the server has lost the history that the watch was resumed in";
            return Err(Error::new(ErrorKind::Conflict, message)
                .with_help("list again, or watch without a resource version"));
        }
        let list = all_pages(&self.api, self.kind, &self.scope, &self.selectors).await?;
        let mut former = std::mem::take(&mut self.reported);
        for manifest in list.items {
            let (id, version) = (manifest.id(), version_of(&manifest));
            if former.remove(&id).as_ref() != Some(&version) {
                self.ready.push_back(WatchEvent::Applied(manifest));
            }
            self.reported.insert(id, version);
        }
        self.ready
            .extend(former.into_keys().map(WatchEvent::Deleted));
        self.ready.push_back(WatchEvent::Synced);
        self.is_version_untried = true;
        self.version = Some(list.resource_version.unwrap_or_default());
        Ok(())
    }

    async fn connect(&mut self, version: &str) -> Result<()> {
        let api = &self.api.cluster.api;
        let call = Collection::fission(self.kind, self.scope.namespace())
            .call(Verb::Watch)?
            .query("watch", true)
            .query("resourceVersion", version)
            .query("allowWatchBookmarks", true)
            .query("timeoutSeconds", SESSION.as_secs())
            .query_if("labelSelector", self.selectors.label_selector.as_ref())
            .query_if("fieldSelector", self.selectors.field_selector.as_ref());
        match api.stream(&call, SESSION.saturating_add(api.timeout)).await {
            Ok(events) => self.connection = Some((body::lines(events), Instant::now())),
            Err((error, pause)) => self.recover(error, pause).await?,
        }
        Ok(())
    }

    async fn read(&mut self, mut lines: Chunks, opened: Instant) -> Result<()> {
        let line = lines.try_next().await;
        let has_lasted = opened.elapsed() >= HEALTHY_AFTER;
        if has_lasted {
            self.record_success();
        }
        let failure = match line {
            Ok(Some(line)) => match self.accept(&line) {
                Ok(()) => {
                    self.record_success();
                    self.connection = Some((lines, opened));
                    return Ok(());
                }
                Err(error) => error,
            },
            _ if has_lasted => return Ok(()),
            Ok(None) => Error::new(ErrorKind::Unavailable, "the server keeps ending the watch"),
            Err(error) => error,
        };
        self.recover(failure, None).await
    }

    fn record_success(&mut self) {
        self.retries = self.api.cluster.api.retry.start();
        self.is_version_untried = false;
    }

    fn accept(&mut self, line: &[u8]) -> Result<()> {
        let mut event: Value = serde_json::from_slice(line)
            .map_err(|_| Error::new(ErrorKind::Unavailable, "a watch event was cut short"))?;
        let object = event.get_mut("object").map(Value::take).unwrap_or_default();
        if event["type"] == "ERROR" {
            return Err(reported_failure(&object));
        }
        let manifest = Manifest::of_kind(self.kind, object);
        let (id, version) = (manifest.id(), version_of(&manifest));
        match event["type"].as_str() {
            Some("ADDED" | "MODIFIED") => {
                self.reported.insert(id, version.clone());
                self.ready.push_back(WatchEvent::Applied(manifest));
            }
            Some("DELETED") => {
                self.reported.remove(&id);
                self.ready.push_back(WatchEvent::Deleted(id));
            }
            Some("BOOKMARK") => {}
            _ => {
                return Err(Error::new(
                    ErrorKind::Corrupt,
                    "the reply is not a watch event",
                ));
            }
        }
        self.version = Some(version);
        Ok(())
    }

    async fn recover(&mut self, failure: Error, pause: Option<Duration>) -> Result<()> {
        let api = &self.api.cluster.api;
        let is_expired = failure.kind() == ErrorKind::Conflict;
        if is_expired || failure.message().contains("Too large resource version") {
            self.version = None;
        }
        // Losing old history is routine, and costs no retry.
        if is_expired && !self.is_version_untried {
            return Ok(());
        }
        let is_transient = is_expired || api.contact.is_transient(&failure);
        let may_go_on = is_transient && self.retries.pause(pause, after(api.timeout)).await;
        if may_go_on { Ok(()) } else { Err(failure) }
    }
}

fn version_of(manifest: &Manifest) -> String {
    manifest.resource_version().unwrap_or_default().to_owned()
}

fn reported_failure(status: &Value) -> Error {
    let kind = match status["code"].as_u64() {
        Some(410) => ErrorKind::Conflict,
        _ => ErrorKind::Unavailable,
    };
    let message = status["message"].as_str().unwrap_or("no reason given");
    Error::new(kind, format!("the watch failed: {message}"))
}
