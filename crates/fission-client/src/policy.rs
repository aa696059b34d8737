//! How long the client waits, and how often it tries again.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use fission_types::{Error, ErrorKind, Result, setters};
use http::HeaderMap;
use tokio::time::Instant;

use crate::text::{cause, root_cause};

/// The retry policy for requests that fail for a transient reason.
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

    pub(crate) fn start(&self) -> Backoff {
        Backoff {
            attempts_left: self.max_attempts.saturating_sub(1),
            next_pause: self.first_pause.min(self.max_pause),
            max_pause: self.max_pause,
        }
    }
}

/// Exponential backoff for one call.
pub(crate) struct Backoff {
    attempts_left: u32,
    next_pause: Duration,
    max_pause: Duration,
}

impl Backoff {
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

/// The attempts of one call. Every request to a server goes through [`run`](Self::run).
pub(crate) struct Retry<'a> {
    backoff: Backoff,
    contact: &'a Contact,
    max_reruns: u32,
    /// How many attempts failed in a way that leaves open whether they took effect.
    attempts_in_doubt: u32,
}

/// How an attempt failed.
pub(crate) struct Failure {
    pub(crate) is_transient: bool,
    pub(crate) may_have_acted: bool,
    pub(crate) retry_after: Option<Duration>,
}

impl<'a> Retry<'a> {
    /// Starts a call that does no harm if it takes effect twice.
    pub(crate) fn new(retries: &Retries, contact: &'a Contact) -> Self {
        Self {
            backoff: retries.start(),
            contact,
            max_reruns: u32::MAX,
            attempts_in_doubt: 0,
        }
    }

    /// Limits the retries after attempts that may have taken effect.
    pub(crate) fn with_max_reruns(mut self, max_reruns: u32) -> Self {
        self.max_reruns = max_reruns;
        self
    }

    /// Whether an attempt may have taken effect although its reply does not say so.
    pub(crate) fn is_in_doubt(&self) -> bool {
        self.attempts_in_doubt > 0
    }

    /// Retries `attempt` after transient errors, and returns its last outcome. No pause outlasts `deadline`, which is
    /// called again before each pause.
    pub(crate) async fn run<T, F: Future<Output = Result<T>>>(
        &mut self,
        deadline: impl Fn() -> Instant,
        attempt: impl FnMut() -> F,
    ) -> Result<T> {
        self.run_classifying(deadline, attempt, |_| None).await
    }

    /// Like [`Self::run`], but `classify` can mark an `Ok` reply as failed. The last reply is still returned as `Ok`.
    pub(crate) async fn run_classifying<T, F: Future<Output = Result<T>>>(
        &mut self,
        deadline: impl Fn() -> Instant,
        mut attempt: impl FnMut() -> F,
        classify: impl Fn(&T) -> Option<Failure>,
    ) -> Result<T> {
        loop {
            let outcome = attempt().await;
            let failure = match &outcome {
                Ok(reply) => classify(reply),
                Err(error) => self.classify(error),
            };
            let Some(failure) = failure else {
                return outcome;
            };
            self.attempts_in_doubt += u32::from(failure.may_have_acted);
            let may_repeat = failure.is_transient && self.attempts_in_doubt <= self.max_reruns;
            if !may_repeat || !self.backoff.pause(failure.retry_after, deadline()).await {
                return outcome;
            }
        }
    }

    /// Returns `None` for a definite refusal, which had no effect and is not worth retrying.
    fn classify(&self, error: &Error) -> Option<Failure> {
        let is_outage = matches!(error.kind(), ErrorKind::Unavailable | ErrorKind::Timeout)
            && matches!(error.status(), None | Some(429 | 500 | 502..=504));
        is_outage.then(|| Failure {
            is_transient: self.contact.is_transient(error),
            may_have_acted: !is_unsent(error) && error.status() != Some(429),
            retry_after: match retry_hint(error) {
                Some(RetryHint::After(pause)) => Some(*pause),
                _ => None,
            },
        })
    }
}

/// Attached as an error's source, when the retry policy needs more than the error's kind and status.
#[derive(Debug, PartialEq, thiserror::Error)]
enum RetryHint {
    /// Nothing was sent, so the request is safe to retry.
    #[error("the request was not sent")]
    Unsent,
    #[error("the server asked for a pause of {0:?}")]
    After(Duration),
}

fn retry_hint(error: &Error) -> Option<&RetryHint> {
    std::error::Error::source(error)?.downcast_ref()
}

pub(crate) fn unreachable(message: String) -> Error {
    Error::new(ErrorKind::Unavailable, message).with_source(RetryHint::Unsent)
}

/// The error for a request to `peer` that got no reply. `help` is added if no connection could be opened.
pub(crate) fn no_reply(peer: &str, error: &(dyn std::error::Error + 'static), help: &str) -> Error {
    // Renewing credentials, opening a forward and reading a body fail with errors of our own.
    if let Some(own) = cause::<Error>(error) {
        return own.clone();
    }
    let reason = root_cause(error);
    match cause(error).is_some_and(hyper_util::client::legacy::Error::is_connect) {
        true => unreachable(format!("cannot reach {peer}: {reason}")).with_help(help),
        false => Error::new(
            ErrorKind::Unavailable,
            format!("the connection to {peer} was lost: {reason}"),
        ),
    }
}

pub(crate) fn is_unsent(error: &Error) -> bool {
    retry_hint(error) == Some(&RetryHint::Unsent)
}

/// Attaches the reply's `Retry-After`, if any, to its error.
pub(crate) fn with_retry_after(error: Error, headers: &HeaderMap) -> Error {
    match retry_after(headers) {
        Some(pause) => error.with_source(RetryHint::After(pause)),
        None => error,
    }
}

/// Remembers whether a server has ever answered. If it never has, a failure to connect is not retried, since the
/// address is probably wrong. If it has, the server may be restarting.
#[derive(Default)]
pub(crate) struct Contact(AtomicBool);

impl Contact {
    pub(crate) fn record_answer(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    fn is_transient(&self, error: &Error) -> bool {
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
    async fn a_failure_decides_how_often_a_call_is_made_and_whether_it_is_in_doubt() {
        let lost = || Error::new(ErrorKind::Unavailable, "");
        let contact = Contact::default();
        contact.record_answer();
        for (error, max_reruns, expected) in [
            (lost(), u32::MAX, (4, true)),
            (lost(), 2, (3, true)),
            (lost(), 0, (1, true)),
            (lost().with_status(503), 0, (1, true)),
            (lost().with_status(429), 0, (4, false)),
            (lost().with_status(501), u32::MAX, (1, false)),
            (unreachable(String::new()), 0, (4, false)),
            (Error::new(ErrorKind::Timeout, ""), u32::MAX, (1, true)),
            (Error::new(ErrorKind::Conflict, ""), u32::MAX, (1, false)),
        ] {
            let retries = Retries::default().with_max_attempts(4);
            let mut retry = Retry::new(&retries, &contact).with_max_reruns(max_reruns);
            let mut attempts = 0;
            let attempt = || {
                attempts += 1;
                std::future::ready(Err::<(), _>(error.clone()))
            };
            let outcome = retry.run(|| after(Duration::MAX), attempt).await;
            assert_eq!(outcome.unwrap_err().kind(), error.kind());
            assert_eq!((attempts, retry.is_in_doubt()), expected, "{error:?}");
        }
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
