//! Describing a fault, and following one that was injected.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use bytes::Bytes;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::{RecordedRequest, Service};

/// A failure to inject with [`Sandbox::inject`](crate::Sandbox::inject): what happens, and to which requests.
///
/// By default a fault affects one request: the next one to any service.
///
/// ```
/// use fission_sandbox::{Fault, Service};
///
/// // The second and third attempts to create a Package are throttled.
/// let fault = Fault::status(429)
///     .with_header("Retry-After", "1")
///     .on(Service::Kubernetes)
///     .on_method("POST")
///     .on_path("/packages")
///     .after(1)
///     .times(2);
/// ```
#[derive(Clone, Debug)]
#[must_use = "a fault does nothing until it is given to `Sandbox::inject`"]
pub struct Fault {
    pub(super) effect: Effect,
    pub(super) headers: Vec<(String, String)>,
    pub(super) body: Option<Bytes>,
    service: Option<Service>,
    method: Option<String>,
    path: String,
    spared_paths: Vec<String>,
    writes_only: bool,
    spared: usize,
    times: usize,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Effect {
    Status(u16),
    Delay(Duration),
    Hold,
    HoldReply,
    Cut,
    CutReply,
    CutRequestBody(usize),
    CutReplyBody(usize),
    HoldRequestBody(usize),
    HoldReplyBody(usize),
    CorruptRequestBody,
    CorruptReplyBody,
}

impl Fault {
    fn new(effect: Effect) -> Self {
        Self {
            effect,
            headers: Vec::new(),
            body: None,
            service: None,
            method: None,
            path: String::new(),
            spared_paths: Vec::new(),
            writes_only: false,
            spared: 0,
            times: 1,
        }
    }

    /// Answers with this status in place of the service.
    pub fn status(status: u16) -> Self {
        Self::new(Effect::Status(status))
    }

    /// Waits before the service sees the request.
    pub fn delay(duration: Duration) -> Self {
        Self::new(Effect::Delay(duration))
    }

    /// Holds the request back from the service until [`FaultHandle::release`]. If the fault is never released, the
    /// request hangs. A request whose caller disconnects meanwhile may never be handled.
    pub fn hold() -> Self {
        Self::new(Effect::Hold)
    }

    /// Lets the service act, then keeps its reply back until [`FaultHandle::release`].
    pub fn hold_reply() -> Self {
        Self::new(Effect::HoldReply)
    }

    /// Stops reading the request's body after this many bytes, until [`FaultHandle::release`].
    pub fn hold_request_body(after_bytes: usize) -> Self {
        Self::new(Effect::HoldRequestBody(after_bytes))
    }

    /// Stops sending the reply's body after this many bytes, until [`FaultHandle::release`].
    pub fn hold_reply_body(after_bytes: usize) -> Self {
        Self::new(Effect::HoldReplyBody(after_bytes))
    }

    /// Closes the connection before the service sees the request.
    pub fn cut() -> Self {
        Self::new(Effect::Cut)
    }

    /// Lets the service act, then closes the connection: the write lands and its reply is lost.
    pub fn cut_reply() -> Self {
        Self::new(Effect::CutReply)
    }

    /// Closes the connection after this many bytes of the request's body.
    pub fn cut_request_body(after_bytes: usize) -> Self {
        Self::new(Effect::CutRequestBody(after_bytes))
    }

    /// Closes the connection after this many bytes of the reply's body.
    pub fn cut_reply_body(after_bytes: usize) -> Self {
        Self::new(Effect::CutReplyBody(after_bytes))
    }

    /// Inverts the middle byte of the request's body.
    pub fn corrupt_request_body() -> Self {
        Self::new(Effect::CorruptRequestBody)
    }

    /// Inverts the middle byte of the reply's body.
    pub fn corrupt_reply_body() -> Self {
        Self::new(Effect::CorruptReplyBody)
    }

    /// Adds a header to the reply.
    pub fn with_header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// The body of a [`Fault::status`] reply. The default is a Kubernetes `Status` in JSON.
    pub fn with_body(mut self, body: impl Into<Bytes>) -> Self {
        self.body = Some(body.into());
        self
    }

    /// Matches only requests to this service.
    pub fn on(mut self, service: Service) -> Self {
        self.service = Some(service);
        self
    }

    /// Matches only requests with this method.
    pub fn on_method(mut self, method: impl AsRef<str>) -> Self {
        self.method = Some(method.as_ref().to_ascii_uppercase());
        self
    }

    /// Excludes requests whose path and query, as sent, contain this text. Call it again to exclude more.
    pub fn except_path(mut self, text: impl Into<String>) -> Self {
        self.spared_paths.push(text.into());
        self
    }

    /// Matches only requests whose path and query, as sent, contain this text.
    pub fn on_path(mut self, text: impl Into<String>) -> Self {
        self.path = text.into();
        self
    }

    /// Matches only [writes](RecordedRequest::is_write).
    pub fn on_writes(mut self) -> Self {
        self.writes_only = true;
        self
    }

    /// Lets this many matching requests pass first.
    pub fn after(mut self, requests: usize) -> Self {
        self.spared = requests;
        self
    }

    /// Affects this many matching requests, in place of one.
    pub fn times(mut self, requests: usize) -> Self {
        self.times = requests;
        self
    }

    /// Affects every matching request until [`FaultHandle::release`].
    pub fn always(self) -> Self {
        self.times(usize::MAX)
    }

    fn matches(&self, request: &RecordedRequest) -> bool {
        self.service
            .is_none_or(|service| service == request.service())
            && self
                .method
                .as_deref()
                .is_none_or(|method| method == request.method())
            && (!self.writes_only || request.is_write())
            && request.target().contains(&self.path)
            && !(self.spared_paths.iter()).any(|text| request.target().contains(text))
    }
}

/// A handle to an injected fault. Dropping the handle leaves the fault active.
#[derive(Clone, Debug)]
pub struct FaultHandle(Arc<Injected>);

#[derive(Debug)]
struct Injected {
    fault: Fault,
    matched: AtomicUsize,
    hits: AtomicUsize,
    reached: watch::Sender<bool>,
    released: CancellationToken,
}

impl FaultHandle {
    pub(crate) fn new(fault: Fault) -> Self {
        Self(Arc::new(Injected {
            fault,
            matched: AtomicUsize::new(0),
            hits: AtomicUsize::new(0),
            reached: watch::Sender::new(false),
            released: CancellationToken::new(),
        }))
    }

    /// How many requests the fault has affected.
    pub fn hits(&self) -> usize {
        self.0.hits.load(Ordering::SeqCst)
    }

    /// Waits until the fault first takes effect. For a fault on a reply, the service has acted by then.
    pub async fn reached(&self) {
        let _ = self
            .0
            .reached
            .subscribe()
            .wait_for(|reached| *reached)
            .await;
    }

    /// Deactivates the fault, and lets any request or reply that it holds continue.
    pub fn release(&self) {
        self.0.released.cancel();
    }

    pub(super) fn fault(&self) -> &Fault {
        &self.0.fault
    }

    /// Counts a matching request, and returns whether the fault should affect it.
    pub(super) fn is_due(&self, request: &RecordedRequest) -> bool {
        let Injected {
            fault,
            matched,
            released,
            ..
        } = &*self.0;
        !released.is_cancelled()
            && fault.matches(request)
            && matched.fetch_add(1, Ordering::SeqCst) >= fault.spared
            && self.hits() < fault.times
    }

    pub(super) fn spend(&self) {
        self.0.hits.fetch_add(1, Ordering::SeqCst);
    }

    pub(super) fn reach(&self) {
        self.0.reached.send_replace(true);
    }

    pub(super) async fn hold(&self) {
        self.reach();
        self.0.released.cancelled().await;
    }
}
