//! Limits how long after an edit a call can still reach the old function. Like a cluster's, this router lags behind the
//! API server, but a busy test machine must not lengthen that lag.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use fission_types::Kind;
use http::Method;

use super::Fission;
use crate::json::{Fields as _, Key};
use crate::kubernetes::Target;
use crate::support::Shared;
use crate::wire::Request;

const MOST_LAG: Duration = Duration::from_millis(50);
const CACHE_TIMEOUT: Duration = Duration::from_secs(10);
const POLL_INTERVAL: Duration = Duration::from_millis(5);

/// An object that pods are made from.
pub(crate) type Edited = (Kind, Key);

/// The edits by outside callers that the cache is not yet known to hold, and when each was made.
#[derive(Default)]
pub(super) struct Edits {
    unconfirmed: Shared<HashMap<Edited, Instant>>,
    confirming: tokio::sync::Mutex<()>,
}

impl Fission {
    /// The Environment, Package or Function that a Kubernetes API request edits, if any.
    pub(crate) fn edited_by(&self, request: &Request) -> Option<Edited> {
        if ![Method::PUT, Method::PATCH].contains(request.method()) {
            return None;
        }
        let target = Target::parse(request.uri().path())?;
        let kind = [Kind::Environment, Kind::Package, Kind::Function]
            .into_iter()
            .find(|kind| kind.plural() == target.plural)?;
        self.serves(&target.namespace).then(|| (kind, target.key()))
    }

    pub(crate) fn note_edit(&self, object: Edited) {
        self.edits.unconfirmed.lock().insert(object, Instant::now());
    }

    /// Waits until the cache holds each edit that is older than the lag allows.
    pub(super) async fn catch_up(&self) {
        if self.edits.unconfirmed.lock().is_empty() {
            return;
        }
        let _turn = self.edits.confirming.lock().await;
        let mut overdue = self.edits.unconfirmed.lock().clone();
        overdue.retain(|_, made| made.elapsed() > MOST_LAG);
        for object in overdue.keys() {
            let _ = tokio::time::timeout(CACHE_TIMEOUT, self.until_cached(object)).await;
        }
        let mut unconfirmed = self.edits.unconfirmed.lock();
        unconfirmed.retain(|object, made| overdue.get(object) != Some(made));
    }

    async fn until_cached(&self, (kind, key): &Edited) {
        let number = |object: &serde_json::Value| object.version().parse::<u64>().ok();
        while let Ok(stored) = self.cluster.get(*kind, key).await {
            if self
                .cache
                .get(*kind, key)
                .and_then(|cached| number(&cached))
                >= number(&stored)
            {
                return;
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }
}
