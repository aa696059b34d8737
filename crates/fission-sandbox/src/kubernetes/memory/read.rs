//! Get, list and watch.

use std::sync::Arc;
use std::time::Duration;

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use futures::{StreamExt as _, stream};
use serde_json::{Value, json};
use tokio::sync::watch;

use super::selector::Selector;
use super::store::{Store, Write};
use super::{Call, MemoryApi};
use crate::json::Fields as _;
use crate::kubernetes::Refusal;
use crate::kubernetes::expiry::{page_expired, page_token, watch_expired};
use crate::support::Shared;
use crate::wire::{Response, streamed, typed_reply};

const DEFAULT_WATCH_SECONDS: u64 = 1800;

/// Whether the caller wants whole objects or their metadata.
#[derive(Clone, Copy, PartialEq)]
enum View {
    Whole,
    Metadata,
}

impl View {
    fn of(call: &Call<'_>) -> Self {
        if call.header("accept").contains("as=PartialObjectMetadata") {
            Self::Metadata
        } else {
            Self::Whole
        }
    }

    fn show(self, object: &Value) -> String {
        match self {
            Self::Whole => object.to_string(),
            Self::Metadata => {
                let metadata = object.at("/metadata");
                json!({"kind": "PartialObjectMetadata", "apiVersion": "meta.k8s.io/v1", "metadata": metadata}).to_string()
            }
        }
    }

    fn event(self, event_type: &str, object: &Value) -> String {
        format!(
            "{{\"type\":\"{event_type}\",\"object\":{}}}\n",
            self.show(object)
        )
    }
}

impl Call<'_> {
    fn selector(&self) -> Result<Selector, Refusal> {
        Selector::new(self.target, &self.query, self.resource.definition.is_some())
    }
}

impl MemoryApi {
    pub(super) fn get(&self, call: &Call<'_>) -> Result<Response, Refusal> {
        let object = call.existing(&self.store.lock())?;
        Ok(typed_reply(
            200,
            "application/json",
            View::of(call).show(&object),
        ))
    }

    pub(super) fn list(&self, call: &Call<'_>) -> Result<Response, Refusal> {
        let (selector, token) = (call.selector()?, page_token(&call.query));
        if !token.has("/rv") && !call.query.text("continue").is_empty() {
            return Err(Refusal::new(400, "invalid continue token"));
        }
        let (revision, objects) = {
            let store = self.store.lock();
            let revision = token.at("/rv").as_u64().unwrap_or(store.revision());
            (
                revision,
                store.snapshot(&call.resource.plural, &selector, revision),
            )
        };
        let objects = objects.ok_or_else(page_expired)?;
        let start = (
            token.text("/start/0").to_owned(),
            token.text("/start/1").to_owned(),
        );
        let mut remaining = objects.range(start..);
        let limit = call
            .query
            .text("limit")
            .parse()
            .ok()
            .filter(|limit| *limit > 0);
        let view = View::of(call);
        let page = remaining.by_ref().take(limit.unwrap_or(usize::MAX));
        let items: Vec<_> = page.map(|(_, object)| view.show(object)).collect();
        let next = remaining
            .next()
            .map(|(key, _)| json!({"rv": revision, "start": key}).to_string());
        let metadata = json!({
            "resourceVersion": revision.to_string(),
            "continue": URL_SAFE_NO_PAD.encode(next.unwrap_or_default()),
        });
        let (api_version, kind) = match view {
            View::Whole => (call.resource.api_version(), call.resource.kind.as_str()),
            View::Metadata => ("meta.k8s.io/v1".to_owned(), "PartialObjectMetadata"),
        };
        let items = match view {
            View::Metadata if items.is_empty() => "null".to_owned(),
            _ => format!("[{}]", items.join(",")),
        };
        let list = format!(
            r#"{{"apiVersion":"{api_version}","kind":"{kind}List","metadata":{metadata},"items":{items}}}"#
        );
        Ok(typed_reply(200, "application/json", list))
    }

    pub(super) fn watch(&self, call: &Call<'_>) -> Result<Response, Refusal> {
        let (selector, view, plural) = (
            call.selector()?,
            View::of(call),
            call.resource.plural.clone(),
        );
        let store = self.store.lock();
        let resumed = call
            .query
            .number("resourceVersion")
            .filter(|revision| *revision > 0);
        let revision = resumed.unwrap_or(store.revision());
        let present = match resumed {
            Some(_) => None,
            None => store.snapshot(&plural, &selector, revision),
        };
        let present = present.into_iter().flatten();
        let opening: String = present
            .map(|(_, object)| view.event("ADDED", &object))
            .collect();
        let watcher = Watcher {
            store: Arc::clone(&self.store),
            changes: store.subscribe(),
            plural,
            selector,
            view,
            revision,
        };
        let events = stream::unfold(Some(watcher), |watcher| async move {
            let mut watcher = watcher?;
            Some(match watcher.next_events().await {
                Some(events) => (events, Some(watcher)),
                None => (watch_expired().event(), None),
            })
        });
        let seconds = call
            .query
            .number("timeoutSeconds")
            .filter(|seconds| *seconds > 0);
        let timeout = tokio::time::sleep(Duration::from_secs(
            seconds.unwrap_or(DEFAULT_WATCH_SECONDS),
        ));
        let events = stream::iter([opening]).chain(events).take_until(timeout);
        Ok(typed_reply(200, "application/json", streamed(events)))
    }
}

struct Watcher {
    store: Arc<Shared<Store>>,
    changes: watch::Receiver<u64>,
    plural: String,
    selector: Selector,
    view: View,
    revision: u64,
}

impl Watcher {
    /// `None` when the watcher has fallen behind the history.
    async fn next_events(&mut self) -> Option<String> {
        loop {
            let seen = self.revision;
            self.changes
                .wait_for(|revision| *revision > seen)
                .await
                .ok()?;
            let writes: Vec<Write> = {
                let store = self.store.lock();
                self.revision = store.revision();
                store
                    .writes_since(seen)?
                    .filter(|write| write.plural == self.plural)
                    .cloned()
                    .collect()
            };
            let events: String = writes
                .iter()
                .filter_map(|write| self.event(write))
                .collect();
            if !events.is_empty() {
                return Some(events);
            }
        }
    }

    /// An object that enters or leaves the selection is reported as added or deleted.
    fn event(&self, write: &Write) -> Option<String> {
        let before = write
            .old
            .as_deref()
            .filter(|old| self.selector.matches(old));
        let is_selected = !write.is_deletion && self.selector.matches(&write.object);
        match (before, is_selected) {
            (None, false) => None,
            (None, true) => Some(self.view.event("ADDED", &write.object)),
            (Some(_), true) => Some(self.view.event("MODIFIED", &write.object)),
            (Some(old), false) => {
                let mut last = old.clone();
                last.put("/metadata/resourceVersion", write.revision.to_string());
                Some(self.view.event("DELETED", &last))
            }
        }
    }
}
