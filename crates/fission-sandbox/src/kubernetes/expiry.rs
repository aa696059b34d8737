//! Making watches and page tokens expire, as a compaction of etcd does.

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use futures::{StreamExt as _, stream};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::{Cluster, Collection, Refusal};
use crate::json::Fields as _;
use crate::support::Shared;
use crate::wire::{Query, Response, lines, streamed, typed_reply};

#[derive(Debug, Default)]
pub(super) struct Expiry {
    /// The oldest revision from which a watch or a paged list may resume.
    oldest: Shared<u64>,
    watches: Shared<CancellationToken>,
}

impl Expiry {
    pub(super) async fn expire(&self, cluster: &Cluster) -> Result<(), Refusal> {
        // Write something, so that the current revision is newer than any that a caller holds.
        let marker =
            json!({"metadata": {"namespace": "kube-system", "generateName": "compaction-"}});
        let marker = cluster.create(Collection::CONFIG_MAPS, &marker).await?;
        cluster
            .delete(Collection::CONFIG_MAPS, &marker.key())
            .await?;
        *self.oldest.lock() = marker.version().parse().unwrap_or_default();
        std::mem::take(&mut *self.watches.lock()).cancel();
        Ok(())
    }

    /// Refuses a request that resumes from an expired revision, and passes any other to `answer`.
    pub(super) async fn guard(
        &self,
        query: &Query,
        answer: impl Future<Output = Response>,
    ) -> Result<Response, Refusal> {
        let expiry = self.watches.lock().clone();
        let oldest = *self.oldest.lock();
        let is_expired = |revision: u64| (1..oldest).contains(&revision);
        if page_token(query).at("/rv").as_u64().is_some_and(is_expired) {
            return Err(page_expired());
        }
        if !query.flag("watch") {
            return Ok(answer.await);
        }
        if query.number("resourceVersion").is_some_and(is_expired) {
            return Ok(typed_reply(
                200,
                "application/json",
                watch_expired().event(),
            ));
        }
        let response = answer.await;
        if !response.status().is_success() {
            return Ok(response);
        }
        Ok(response.map(|body| {
            let events = lines(body).take_until(expiry.clone().cancelled_owned());
            let last = async move { expiry.is_cancelled().then(|| watch_expired().event()) };
            streamed(events.chain(stream::once(last).filter_map(std::future::ready)))
        }))
    }
}

/// The contents of the `continue` parameter, or null. Both servers keep the revision under `rv`.
pub(super) fn page_token(query: &Query) -> Value {
    let bytes = URL_SAFE_NO_PAD
        .decode(query.text("continue"))
        .unwrap_or_default();
    serde_json::from_slice(&bytes).unwrap_or_default()
}

pub(super) fn page_expired() -> Refusal {
    Refusal::new(
        410,
        "The provided continue parameter is too old to display a consistent list result.",
    )
}

pub(super) fn watch_expired() -> Refusal {
    Refusal::new(410, "too old resource version")
}
