//! How long the client waits, and how often it tries again.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use fission_types::{Error, ErrorKind};
use http::HeaderMap;
use tokio::time::Instant;

/// The timeouts in force. [`ClientBuilder`](crate::ClientBuilder) says what each covers.
pub(crate) struct Timeouts {
    pub(crate) connect: Duration,
    pub(crate) request: Duration,
    pub(crate) invoke: Duration,
}

impl Default for Timeouts {
    fn default() -> Self {
        Self {
            connect: Duration::from_secs(10),
            request: Duration::from_secs(30),
            invoke: Duration::from_secs(150),
        }
    }
}

/// When the client repeats a request that failed for a transient reason.
///
/// The pause doubles after each attempt, and a server's `Retry-After` lengthens it. No retry
/// outlasts the call's timeout. A request that may have run a function is repeated
/// only if it is marked [idempotent](crate::Invocation::idempotent).
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Retries {
    /// Attempts in all, the first included. 10 by default.
    pub max_attempts: u32,
    /// The pause after the first attempt. 100 milliseconds by default.
    pub first_pause: Duration,
    /// The longest pause that the client chooses itself. 5 seconds by default.
    pub max_pause: Duration,
}

impl Default for Retries {
    fn default() -> Self {
        Self {
            max_attempts: 10,
            first_pause: Duration::from_millis(100),
            max_pause: Duration::from_secs(5),
        }
    }
}

impl Retries {
    /// Never repeats a request. Refused credentials are still renewed once.
    #[must_use]
    pub fn none() -> Self {
        Self::default().with_max_attempts(1)
    }

    setters! {
        with_max_attempts(max_attempts: u32);
        with_first_pause(first_pause: Duration);
        with_max_pause(max_pause: Duration);
    }

    pub(crate) fn start(&self) -> RetryBudget {
        RetryBudget {
            attempts_left: self.max_attempts.saturating_sub(1),
            next_pause: self.first_pause.min(self.max_pause),
            max_pause: self.max_pause,
        }
    }
}

/// The retries that one call has left.
pub(crate) struct RetryBudget {
    attempts_left: u32,
    next_pause: Duration,
    max_pause: Duration,
}

impl RetryBudget {
    /// Pauses before another attempt. Returns `false` at once if there is no attempt or time left.
    pub(crate) async fn pause(&mut self, retry_after: Option<Duration>, deadline: Instant) -> bool {
        let jittered = self.next_pause - (self.next_pause / 4).mul_f64(fastrand::f64());
        let pause = retry_after.map_or(jittered, |asked| asked.max(jittered));
        if self.attempts_left == 0 || after(pause) >= deadline {
            return false;
        }
        self.attempts_left -= 1;
        self.next_pause = self.next_pause.saturating_mul(2).min(self.max_pause);
        tracing::debug!(?pause, "retrying");
        tokio::time::sleep(pause).await;
        true
    }
}

/// Marks a failure that came before any byte of the request left, so that it is safe to repeat.
#[derive(Debug)]
struct Unsent;

impl std::fmt::Display for Unsent {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("the request was not sent")
    }
}

impl std::error::Error for Unsent {}

pub(crate) fn unreachable(message: String) -> Error {
    Error::new(ErrorKind::Unavailable, message).with_source(Unsent)
}

pub(crate) fn is_unsent(error: &Error) -> bool {
    std::error::Error::source(error).is_some_and(|source| source.is::<Unsent>())
}

/// Remembers whether a server has ever answered. One that never has is reported at once, since
/// its address is probably wrong; one that has may be restarting.
#[derive(Default)]
pub(crate) struct Contact(AtomicBool);

impl Contact {
    pub(crate) fn record_answer(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    /// Whether a failure is of a kind that passes.
    pub(crate) fn is_transient(&self, error: &Error) -> bool {
        error.kind() == ErrorKind::Unavailable
            && (!is_unsent(error) || self.0.load(Ordering::Relaxed))
    }
}

/// The moment when `duration` will have passed. `Duration::MAX` means never, and does not overflow.
pub(crate) fn after(duration: Duration) -> Instant {
    const TEN_YEARS: Duration = Duration::from_secs(10 * 365 * 24 * 60 * 60);
    Instant::now() + duration.min(TEN_YEARS)
}

/// Reads `Retry-After`, as seconds or as a date.
pub(crate) fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get(http::header::RETRY_AFTER)?.to_str().ok()?;
    if let Ok(seconds) = text.trim().parse() {
        return Some(Duration::from_secs(seconds));
    }
    let moment = httpdate::parse_http_date(text).ok()?;
    moment.duration_since(std::time::SystemTime::now()).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn attempts_are_bounded() {
        let mut retries = Retries::default().with_max_attempts(4).start();
        let mut attempts = 1;
        while retries.pause(None, after(Duration::MAX)).await {
            attempts += 1;
        }
        assert_eq!(attempts, 4);
    }

    #[tokio::test(start_paused = true)]
    async fn retry_after_is_honoured_unless_it_passes_the_deadline() {
        let mut retries = Retries::default().start();
        let (start, asked) = (Instant::now(), Duration::from_secs(20));
        let deadline = after(Duration::from_secs(30));
        assert!(retries.pause(Some(asked), deadline).await);
        assert!(!retries.pause(Some(asked), deadline).await);
        assert!(!retries.pause(Some(Duration::MAX), deadline).await);
        assert_eq!(start.elapsed().as_secs(), 20);
    }
}
