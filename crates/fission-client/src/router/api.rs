//! Calling functions: a trait that tests can replace, and the handle that users hold.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use fission_types::Result;

use super::{BodyStream, Invocation, Response};
use crate::resources::unsupported;

/// Calls functions. [`Router`] documents each method.
#[async_trait]
pub trait InvokeApi: Send + Sync {
    /// Calls a function and reads its whole reply.
    async fn invoke(&self, invocation: Invocation) -> Result<Response>;

    /// Calls a function and returns once the status and headers arrive.
    async fn invoke_streaming(&self, invocation: Invocation) -> Result<Response<BodyStream>> {
        Ok(self.invoke(invocation).await?.with_body(BodyStream::whole))
    }

    /// Queues a call, and returns its id.
    async fn enqueue(&self, invocation: Invocation) -> Result<String> {
        let _ = invocation;
        Err(unsupported("enqueue"))
    }

    /// Asks whether the router has a route, without running its function.
    async fn probe_route(&self, route: Invocation) -> Result<RouteState> {
        let _ = route;
        Ok(RouteState::Unknown)
    }
}

/// What a probe found out about a route.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RouteState {
    /// The router replica that answered has a trigger for the path and host.
    Live,
    /// The replica that answered has no such trigger, or has not loaded it yet.
    Missing,
    /// The reply is inconclusive, for instance because a gateway blocked the probe.
    Unknown,
}

/// Calls functions through Fission's router. [`Client::router`](crate::Client::router) returns it.
///
/// It logs in when the router asks for that, once for any number of callers, and signs calls by
/// name where the release needs it. It follows no redirect.
///
/// ```
/// use fission_client::{Invocation, RouterFailure};
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let sandbox = fission_sandbox::Sandbox::start().await?;
/// # let client = fission_client::Client::builder().with_kubeconfig(sandbox.kubeconfig()).connect().await?;
/// let reply = client.router().invoke(Invocation::route("/not-deployed")).await?;
/// assert_eq!(reply.failure(), Some(RouterFailure::NoRoute));
/// assert!(reply.error_for_status().is_err());
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Router {
    pub(crate) api: Arc<dyn InvokeApi>,
    pub(crate) namespace: Arc<str>,
}

impl Router {
    /// Calls a function and reads its whole reply, all within the invoke timeout.
    ///
    /// # Errors
    ///
    /// A reply of any status is `Ok`. Otherwise: `Timeout`; `Unavailable`; `Unauthorized` or
    /// `Forbidden` if the login or signature fails; `Unsupported` for an alias before `main`;
    /// `LimitExceeded` for a reply over the client's limit; `InvalidInput`. After a timeout or a
    /// router's 500, [`Client::diagnose`](crate::Client::diagnose) looks for the cause.
    pub async fn invoke(&self, invocation: Invocation) -> Result<Response> {
        self.api.invoke(self.placed(invocation)).await
    }

    /// Calls a function and returns once the status and headers arrive. The body may stream for any length of time, and
    /// fails if no data arrives within the invoke timeout.
    ///
    /// # Errors
    ///
    /// As [`invoke`](Self::invoke).
    pub async fn invoke_streaming(&self, invocation: Invocation) -> Result<Response<BodyStream>> {
        self.api.invoke_streaming(self.placed(invocation)).await
    }

    /// Queues a call for Fission to run later, and returns the invocation's id. Calls with the same
    /// `X-Fission-Dedup-Key` header are queued once.
    ///
    /// # Errors
    ///
    /// `Unsupported` unless the server is `main` with asynchronous invocation on. Nothing is sent
    /// to an earlier release, which would run the call at once. Otherwise as
    /// [`invoke`](Self::invoke) and [`Response::error_for_status`].
    pub async fn enqueue(&self, invocation: Invocation) -> Result<String> {
        self.api.enqueue(self.placed(invocation)).await
    }

    /// Asks whether the router has a route for the path and host of `route`. The probe uses a
    /// method that no trigger can allow, so it cannot run a function.
    ///
    /// # Errors
    ///
    /// `InvalidInput` for a call by name, which takes any method; or as [`invoke`](Self::invoke).
    pub async fn probe_route(&self, route: Invocation) -> Result<RouteState> {
        self.api.probe_route(route).await
    }

    fn placed(&self, mut invocation: Invocation) -> Invocation {
        if invocation.function.is_some() && invocation.namespace.is_none() {
            invocation.namespace = Some(self.namespace.to_string());
        }
        invocation
    }
}

impl fmt::Debug for Router {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        (formatter.debug_struct("Router"))
            .field("namespace", &self.namespace)
            .finish_non_exhaustive()
    }
}
