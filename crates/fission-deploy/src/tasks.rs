//! Concurrency, blocking work and polling.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

pub(crate) use fission_client::blocking;
use fission_types::{Error, ErrorKind, Result};
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::time::{Instant, sleep};

/// Runs the futures, `limit` at a time, and returns their values in the order that they finished.
/// The first failure drops the others.
pub(crate) async fn run_all<T>(
    limit: usize,
    futures: Vec<impl Future<Output = Result<T>>>,
) -> Result<Vec<T>> {
    let mut waiting = futures.into_iter();
    let mut running: FuturesUnordered<_> = waiting.by_ref().take(limit).collect();
    let mut values = Vec::new();
    while let Some(result) = running.next().await {
        values.push(result?);
        running.extend(waiting.next());
    }
    Ok(values)
}

pub(crate) fn unfinished(error: tokio::task::JoinError) -> Error {
    Error::new(ErrorKind::Other, "a background task did not finish").with_source(error)
}

/// Locks a mutex and ignores poisoning. Nothing panics while holding one, and the data would stay valid if it did.
pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Paces a polling loop. Pauses start short, grow with the time waited, and never pass the timeout.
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

    /// Pauses before the next poll. Returns false if the timeout had already passed.
    pub(crate) async fn pause(&self) -> bool {
        let left = self.timeout.saturating_sub(self.elapsed());
        sleep(Self::pause_after(self.elapsed()).min(left)).await;
        !left.is_zero()
    }

    pub(crate) fn pause_after(waited: Duration) -> Duration {
        (waited / 8).clamp(Duration::from_millis(15), Duration::from_secs(1))
    }
}
