//! Concurrency, blocking work and polling.

use std::time::Duration;

use fission_types::{Error, ErrorKind, Result};
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::time::{Instant, sleep};

/// Runs the futures, `limit` at a time, and returns their values in the order that they finished.
///
/// After a failure no further one starts, but those under way finish: a write that is dropped may
/// still land, after the undo has looked for it.
pub(crate) async fn run_all<T>(
    limit: usize,
    futures: Vec<impl Future<Output = Result<T>>>,
) -> Result<Vec<T>> {
    let mut waiting = futures.into_iter();
    let mut running: FuturesUnordered<_> = waiting.by_ref().take(limit).collect();
    let (mut values, mut failure) = (Vec::new(), None);
    while let Some(result) = running.next().await {
        match result {
            Ok(value) => values.push(value),
            Err(error) => drop(failure.get_or_insert(error)),
        }
        if failure.is_none() {
            running.extend(waiting.next());
        }
    }
    failure.map_or(Ok(values), Err)
}

/// Runs hashing, compression or parsing off the async runtime.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let interrupted =
        |error| Error::new(ErrorKind::Other, "a background task did not finish").with_source(error);
    tokio::task::spawn_blocking(work)
        .await
        .map_err(interrupted)?
}

/// The pauses of a poll: short at first, since most waits are, and never past the timeout.
pub(crate) struct Pace {
    started: Instant,
    timeout: Duration,
}

impl Pace {
    pub(crate) fn new(timeout: Duration) -> Self {
        Self {
            started: Instant::now(),
            timeout,
        }
    }

    pub(crate) fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    /// Pauses before the next look. False if the time was already up.
    pub(crate) async fn pause(&self) -> bool {
        let left = self.timeout.saturating_sub(self.elapsed());
        sleep(
            (self.elapsed() / 3)
                .clamp(Duration::from_millis(15), Duration::from_secs(1))
                .min(left),
        )
        .await;
        !left.is_zero()
    }
}
