//! Removes functions when their time is up. The time is kept on the function, so it outlives a restart.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use crate::say::say;
use fission_sdk::Result;
use fission_sdk::client::{WatchEvent, WatchOptions};
use fission_sdk::deploy::Fission;
use fission_sdk::project::expiry_of;
use fission_sdk::types::Kind;
use futures::TryStreamExt;
use tokio_util::task::TaskTracker;

const RETRY_DELAY: Duration = Duration::from_secs(5);
/// The wall clock may jump, or the machine sleep, while a timer runs.
const LONGEST_WAIT: Duration = Duration::from_secs(60);

/// Removals are tracked in `writes`, so that shutdown waits for them. An interrupted one would orphan a package.
pub(crate) async fn remove_when_due(fission: Fission, writes: TaskTracker) {
    loop {
        if let Err(error) = follow(&fission, &writes).await {
            say!(
                "warning: cannot remove the expired functions of {}: {error}",
                fission.client().namespace()
            );
        }
        tokio::time::sleep(RETRY_DELAY).await;
    }
}

async fn follow(fission: &Fission, writes: &TaskTracker) -> Result<()> {
    let client = fission.client();
    let mut events = client.resource_api().watch(
        Kind::Function,
        client.namespace().into(),
        WatchOptions::default(),
    );
    let mut expiries = BTreeMap::<String, SystemTime>::new();
    loop {
        let now = SystemTime::now();
        let earliest = expiries
            .values()
            .min()
            .copied()
            .unwrap_or(now + LONGEST_WAIT);
        let Ok(wait) = earliest.duration_since(now) else {
            if writes.is_closed() {
                return Ok(());
            }
            writes.track_future(fission.remove_expired()).await?;
            expiries.retain(|_, expiry| *expiry > now);
            continue;
        };
        let Ok(event) = tokio::time::timeout(wait.min(LONGEST_WAIT), events.try_next()).await
        else {
            continue;
        };
        match event? {
            Some(WatchEvent::Applied(function)) => {
                expiries.remove(function.name());
                let expiry = expiry_of(&function);
                expiries.extend(expiry.map(|expiry| (function.name().to_owned(), expiry)));
            }
            Some(WatchEvent::Deleted(function)) => drop(expiries.remove(&function.name)),
            Some(_) => {}
            None => return Ok(()),
        }
    }
}
