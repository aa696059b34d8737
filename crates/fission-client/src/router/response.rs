//! What a call returns.

use std::borrow::Cow;
use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use fission_types::{Error, ErrorKind, Result};
use futures::{Stream, StreamExt, stream};
use http::{HeaderMap, StatusCode};
use serde::de::DeserializeOwned;

use super::RouterFailure;
use super::failure::REQUEST_ID_HEADER;
use crate::body::Chunks;
use crate::text::excerpt;

/// The reply to an [`Invocation`](crate::Invocation), of any status.
///
/// [`failure`](Self::failure) tells whether it came from the router or from the function.
#[derive(Clone)]
pub struct Response<Body = Bytes> {
    pub(super) status: StatusCode,
    pub(super) headers: HeaderMap,
    pub(super) failure: Option<RouterFailure>,
    pub(super) body: Body,
}

impl<Body> Response<Body> {
    /// The status.
    pub fn status(&self) -> StatusCode {
        self.status
    }

    /// The headers. One that was sent several times, such as `Set-Cookie`, has each of its values.
    pub fn headers(&self) -> &HeaderMap {
        &self.headers
    }

    /// Why the router answered in the function's place, or `None` if the function answered.
    pub fn failure(&self) -> Option<RouterFailure> {
        self.failure
    }

    /// The id that the router logs this call under, from v1.27.
    pub fn request_id(&self) -> Option<&str> {
        self.headers.get(REQUEST_ID_HEADER)?.to_str().ok()
    }

    /// The body, byte for byte.
    pub fn body(&self) -> &Body {
        &self.body
    }

    /// The body, by value.
    pub fn into_body(self) -> Body {
        self.body
    }

    pub(super) fn with_body<Other>(self, body: impl FnOnce(Body) -> Other) -> Response<Other> {
        Response {
            status: self.status,
            headers: self.headers,
            failure: self.failure,
            body: body(self.body),
        }
    }
}

impl Response {
    /// A function's reply, for mocks.
    pub fn new(status: StatusCode, body: impl Into<Bytes>) -> Self {
        Self {
            status,
            headers: HeaderMap::new(),
            failure: None,
            body: body.into(),
        }
    }

    /// Sets the headers.
    #[must_use]
    pub fn with_headers(mut self, headers: HeaderMap) -> Self {
        self.headers = headers;
        self
    }

    /// Marks the reply as the router's own, for mocks.
    #[must_use]
    pub fn with_failure(mut self, failure: RouterFailure) -> Self {
        self.failure = Some(failure);
        self
    }

    /// The body as text, with U+FFFD for bytes that are not UTF-8.
    pub fn text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.body)
    }

    /// The body, decoded from JSON.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Corrupt`] if it is not the JSON of a `T`.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_slice(&self.body).map_err(|error| {
            Error::new(
                ErrorKind::Corrupt,
                format!("the reply is not the expected JSON: {error}"),
            )
        })
    }

    /// Returns the reply unchanged if its status is below 400, which includes redirects.
    ///
    /// # Errors
    ///
    /// For any other status, with [`Error::status`] set. A function's own error is
    /// [`ErrorKind::Other`]; the router's has the kind that fits its [`RouterFailure`].
    pub fn error_for_status(self) -> Result<Self> {
        let status = self.status;
        let error = match self.failure {
            _ if status.as_u16() < 400 => return Ok(self),
            Some(failure) => router_error(failure, status),
            None => {
                let message = format!("the function answered {status}: {}", excerpt(&self.body));
                Error::new(ErrorKind::Other, message.trim_end_matches([':', ' ']))
            }
        };
        Err(error.with_status(status.as_u16()))
    }
}

fn router_error(failure: RouterFailure, status: StatusCode) -> Error {
    const DIAGNOSE: &str = "look at the function's pods and log, as `Client::diagnose` does";
    let (kind, help) = match failure {
        RouterFailure::NoRoute => (
            ErrorKind::NotFound,
            "check the path and the host, and that Fission serves the namespace",
        ),
        RouterFailure::MethodNotAllowed => {
            (ErrorKind::InvalidInput, "use one of the trigger's methods")
        }
        RouterFailure::BodyTooLarge => (
            ErrorKind::LimitExceeded,
            "send less: the limit is 64 MiB for a call by name, and may be lower at an ingress",
        ),
        RouterFailure::CapacityExceeded => (
            ErrorKind::Unavailable,
            "raise the function's concurrency or requestsPerPod",
        ),
        RouterFailure::Gateway => (
            ErrorKind::Unavailable,
            "check the ingress's timeouts, and that the router is running",
        ),
        RouterFailure::Timeout => (ErrorKind::Timeout, DIAGNOSE),
        _ => (ErrorKind::NotServing, DIAGNOSE),
    };
    Error::new(kind, format!("{failure} ({status})")).with_help(help)
}

/// Leaves out the headers and the body, which may hold secrets.
impl<Body> fmt::Debug for Response<Body> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        (formatter.debug_struct("Response"))
            .field("status", &self.status)
            .field("failure", &self.failure)
            .finish_non_exhaustive()
    }
}

/// A reply's body, piece by piece as it arrives. It ends in an error if it is cut, or silent for
/// longer than the invoke timeout.
pub struct BodyStream(pub(super) Chunks);

impl BodyStream {
    pub(super) fn whole(bytes: Bytes) -> Self {
        Self(stream::iter([Ok(bytes)]).boxed())
    }
}

impl Stream for BodyStream {
    type Item = Result<Bytes>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.0.poll_next_unpin(context)
    }
}

impl fmt::Debug for BodyStream {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("BodyStream").finish_non_exhaustive()
    }
}
