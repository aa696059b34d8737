//! Requests to Fission's HTTP services, and a deadline that is extended while an upload makes progress.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use fission_types::{Error, ErrorKind};
use futures::{StreamExt, TryStreamExt, stream};
use http::header::{CONTENT_LENGTH, TRANSFER_ENCODING};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use http_body_util::BodyExt;
use tokio::time::{Instant, timeout_at};

use super::direct::USER_AGENT;
use super::invalid_target;
use crate::body::{Chunks, chunks};
use crate::policy::after;

/// Bodies are handed over in pieces of this size, so that a slow link still shows progress.
const PIECE_BYTES: usize = 64 * 1024;

pub(crate) struct Request {
    pub(crate) method: Method,
    /// The path and query as the service will see them, already escaped.
    pub(crate) target: String,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Payload,
}

impl Request {
    pub(crate) fn new(method: Method, target: impl Into<String>) -> Self {
        Self {
            method,
            target: target.into(),
            headers: HeaderMap::new(),
            body: Payload::Bytes(Bytes::new()),
        }
    }

    pub(super) fn into_http(
        mut self,
        base: &str,
        deadline: &Deadline,
    ) -> Result<http::Request<reqwest::Body>, Error> {
        let agent = self.headers.entry(http::header::USER_AGENT);
        agent.or_insert(HeaderValue::from_static(USER_AGENT));
        let body = self
            .body
            .into_body(&self.method, &mut self.headers, deadline);
        let mut request = http::Request::new(body);
        *request.method_mut() = self.method;
        *request.uri_mut() = format!("{base}{}", self.target)
            .parse()
            .map_err(invalid_target)?;
        *request.headers_mut() = self.headers;
        Ok(request)
    }
}

pub(crate) enum Payload {
    Bytes(Bytes),
    /// Pieces, and their total length if it is known.
    Stream(Chunks, Option<u64>),
}

impl Payload {
    /// Converts to an HTTP body. A large or streamed body extends `deadline` with each piece that is sent.
    fn into_body(
        self,
        method: &Method,
        headers: &mut HeaderMap,
        deadline: &Deadline,
    ) -> reqwest::Body {
        // A length that the caller declared counts only where the true one is unknown.
        headers.remove(TRANSFER_ENCODING);
        let declared = headers.remove(CONTENT_LENGTH);
        let declared = declared.and_then(|length| length.to_str().ok()?.parse().ok());
        let (pieces, length) = match self {
            Self::Bytes(bytes) if bytes.len() <= PIECE_BYTES => {
                // hyper leaves out a length of zero, which some load balancers answer with 411.
                if matches!(*method, Method::POST | Method::PUT | Method::PATCH) {
                    headers.insert(CONTENT_LENGTH, bytes.len().into());
                }
                return bytes.into();
            }
            Self::Bytes(bytes) => {
                let length = bytes.len() as u64;
                (stream::iter([Ok(bytes)]).boxed(), Some(length))
            }
            Self::Stream(pieces, length) => (pieces, length.or(declared)),
        };
        match length {
            Some(length) => headers.insert(CONTENT_LENGTH, length.into()),
            // Without this a GET's streamed body would be left out.
            None => headers.insert(TRANSFER_ENCODING, HeaderValue::from_static("chunked")),
        };
        let pieces = pieces.map_ok(small_pieces).try_flatten().boxed();
        reqwest::Body::wrap_stream(deadline.extended_by(pieces))
    }
}

fn small_pieces(mut bytes: Bytes) -> impl futures::Stream<Item = Result<Bytes, Error>> {
    stream::iter(std::iter::from_fn(move || {
        let piece = bytes.split_to(bytes.len().min(PIECE_BYTES));
        (!piece.is_empty()).then_some(Ok(piece))
    }))
}

/// When a request times out. Sending a piece of its body extends the deadline.
#[derive(Clone)]
pub(crate) struct Deadline {
    pub(crate) timeout: Duration,
    /// The environment variable that sets the timeout, for error messages.
    setting: &'static str,
    moment: Arc<Mutex<Instant>>,
}

impl Deadline {
    pub(crate) fn new(timeout: Duration, setting: &'static str) -> Self {
        Self {
            timeout,
            setting,
            moment: Arc::new(Mutex::new(after(timeout))),
        }
    }

    pub(crate) fn moment(&self) -> Instant {
        *self.moment.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Grants the whole timeout again.
    pub(crate) fn restart(&self) {
        self.extend(Instant::now());
    }

    /// Runs `work`, and extends the deadline by the time that it took.
    pub(crate) async fn excluding<T>(&self, work: impl Future<Output = T>) -> T {
        let started = Instant::now();
        let outcome = work.await;
        *self.moment.lock().unwrap_or_else(PoisonError::into_inner) += started.elapsed();
        outcome
    }

    /// Extends the deadline each time that a piece is taken from `pieces`.
    pub(crate) fn extended_by(&self, pieces: Chunks) -> Chunks {
        let (deadline, started) = (self.clone(), Instant::now());
        pieces.inspect_ok(move |_| deadline.extend(started)).boxed()
    }

    /// Restarts the timeout, and adds the upload's duration so far (at most four timeouts). On a slow link, bytes that
    /// count as sent may wait in buffers for that long.
    fn extend(&self, started: Instant) {
        let drain = started.elapsed().min(self.timeout.saturating_mul(4));
        let moment = after(self.timeout.saturating_add(drain));
        *self.moment.lock().unwrap_or_else(PoisonError::into_inner) = moment;
    }

    /// Runs `work`, which waits for `peer`, until the deadline.
    pub(crate) async fn bound<T>(
        &self,
        peer: &str,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        let mut work = std::pin::pin!(work);
        loop {
            match timeout_at(self.moment(), &mut work).await {
                Ok(outcome) => return outcome,
                Err(_) if self.moment() > Instant::now() => {}
                Err(_) => return Err(self.passed(peer)),
            }
        }
    }

    fn passed(&self, peer: &str) -> Error {
        let message = format!("{peer} gave no complete reply within {:?}", self.timeout);
        Error::new(ErrorKind::Timeout, message)
            .with_help(format!("if it needs longer, raise {}", self.setting))
    }
}

/// A reply whose body is still to be read.
pub(crate) struct Reply {
    pub(crate) status: StatusCode,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Chunks,
}

impl Reply {
    pub(crate) fn new(
        response: http::Response<reqwest::Body>,
        peer: &'static str,
        deadline: &Deadline,
    ) -> Self {
        let (head, body) = response.into_parts();
        Self {
            status: head.status,
            headers: head.headers,
            body: chunks(body.into_data_stream(), peer, deadline.timeout),
        }
    }

    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_slow_upload_is_granted_time_to_drain_within_a_bound() {
        for (pieces, expected) in [(1, 10 + 5), (4, 10 + 20), (100, 10 + 40)] {
            let deadline = Deadline::new(Duration::from_secs(10), "a setting");
            let slow = stream::iter(0..pieces).then(|_| async {
                tokio::time::sleep(Duration::from_secs(5)).await;
                Ok(Bytes::from("x"))
            });
            let sending = deadline.extended_by(slow.boxed()).try_collect::<Vec<_>>();
            deadline.bound("a test", sending).await.unwrap();
            assert_eq!((deadline.moment() - Instant::now()).as_secs(), expected);
        }
    }
}
