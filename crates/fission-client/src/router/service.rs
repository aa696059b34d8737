//! [`InvokeApi`] on Fission's router.

use std::sync::Arc;

use async_trait::async_trait;
use fission_types::{Error, ErrorKind, Kind, ObjectId, Release, Result};
use http::StatusCode;
use serde_json::Value;
use tracing::instrument;

use super::exchange::{Access, Exchange};
use super::login::PublicRouter;
use super::target::{BY_NAME_PREFIX, target};
use super::{BodyStream, Invocation, InvokeApi, Response, RouteState, RouterFailure};
use crate::body;
use crate::cluster::Cluster;
use crate::service::{Deadline, INTERNAL_ROUTER, ROUTER, Service};
use crate::settings::INVOKE_TIMEOUT;
use crate::text::excerpt;

pub(crate) struct RouterService {
    cluster: Arc<Cluster>,
    public: PublicRouter,
    internal: Service,
}

impl RouterService {
    pub(crate) fn new(cluster: &Arc<Cluster>) -> Result<Self> {
        let settings = &cluster.settings;
        let public = Service::new(cluster, &ROUTER, settings.router_url.as_deref())?;
        Ok(Self {
            cluster: Arc::clone(cluster),
            public: PublicRouter::new(public),
            internal: Service::new(
                cluster,
                &INTERNAL_ROUTER,
                settings.internal_router_url.as_deref(),
            )?,
        })
    }

    async fn call<Body, F>(
        &self,
        invocation: Invocation,
        finish: impl Fn(Response<BodyStream>) -> F,
    ) -> Result<Response<Body>>
    where
        F: Future<Output = Result<Response<Body>>>,
    {
        let timeout = invocation
            .timeout
            .unwrap_or(self.cluster.settings.invoke_timeout());
        let deadline = Deadline::new(timeout, INVOKE_TIMEOUT);
        let function = invocation
            .function
            .as_ref()
            .zip(invocation.namespace.as_ref());
        let function =
            function.map(|(name, namespace)| ObjectId::new(Kind::Function, namespace, name));
        let calling = async {
            let target = target(&invocation)?;
            if invocation.alias.is_some() {
                self.require_main("aliases and versions").await?;
            }
            let access = match invocation.function.is_some() && self.has_internal_listener().await?
            {
                true => Access::internal(&self.internal).await?,
                false => Access::public(&self.public, &invocation.headers).await?,
            };
            Exchange::new(access, invocation, target)
                .run(&deadline, finish)
                .await
        };
        let outcome = deadline.bound(ROUTER.name, calling).await;
        outcome.map_err(|error| match function {
            Some(function) => error.with_object(function),
            None => error,
        })
    }

    async fn has_internal_listener(&self) -> Result<bool> {
        let settings = &self.cluster.settings;
        if settings.release.is_none() && settings.internal_router_url.is_some() {
            return Ok(true);
        }
        Ok(self.cluster.release().await? >= Release::V1_23)
    }

    async fn require_main(&self, feature: &str) -> Result<()> {
        let release = self.cluster.release().await?;
        if release >= Release::Main {
            return Ok(());
        }
        Err(Error::new(
            ErrorKind::Unsupported,
            format!("Fission {release} has no {feature}"),
        )
        .with_help("they need a Fission newer than v1.27.0"))
    }
}

#[async_trait]
#[deny(clippy::missing_trait_methods)]
impl InvokeApi for RouterService {
    #[instrument(skip_all, fields(?invocation))]
    async fn invoke(&self, invocation: Invocation) -> Result<Response> {
        let limit = self.cluster.settings.max_reply_bytes();
        let read = |mut response: Response<BodyStream>| async move {
            let body = body::collect(&mut response.body.0, limit).await?;
            Ok(response.with_body(|_| body))
        };
        self.call(invocation, read).await
    }

    #[instrument(skip_all, fields(?invocation))]
    async fn invoke_streaming(&self, invocation: Invocation) -> Result<Response<BodyStream>> {
        self.call(invocation, |response| async { Ok(response) })
            .await
    }

    #[instrument(skip_all, fields(?invocation))]
    async fn enqueue(&self, invocation: Invocation) -> Result<String> {
        self.require_main("asynchronous calls").await?;
        let response = self
            .invoke(invocation.with_header("x-fission-invoke-mode", "async"))
            .await?;
        if response.failure.is_none() && !response.status.is_success() {
            return Err(not_queued(&response));
        }
        let receipt = response
            .error_for_status()?
            .json::<Value>()
            .unwrap_or_default();
        let id = receipt["invocationId"].as_str().map(str::to_owned);
        id.ok_or_else(|| {
            Error::new(
                ErrorKind::Corrupt,
                "the router gave no invocation id: it may have run the call at once",
            )
        })
    }

    #[instrument(skip_all, fields(?route))]
    async fn probe_route(&self, route: Invocation) -> Result<RouteState> {
        let target = target(&route)?;
        let path = percent_encoding::percent_decode_str(&target).decode_utf8_lossy();
        if path.starts_with(BY_NAME_PREFIX) {
            let message = "a call by name takes any method, so a probe would run the function";
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        let timeout = route.timeout.unwrap_or(self.cluster.api.timeout);
        let probe = route.into_probe().with_timeout(timeout);
        Ok(match self.invoke(probe).await?.failure {
            Some(RouterFailure::MethodNotAllowed) => RouteState::Live,
            Some(RouterFailure::NoRoute) => RouteState::Missing,
            _ => RouteState::Unknown,
        })
    }
}

/// No function has run yet, so a refusal is the router's even if it is not marked as such.
fn not_queued(response: &Response) -> Error {
    let (status, detail) = (response.status, excerpt(&response.body));
    let message = format!("the router did not queue the call, and answered {status}: {detail}");
    let refused = |kind| Error::new(kind, message.trim_end_matches([':', ' ']));
    let error = match status {
        StatusCode::NOT_IMPLEMENTED => {
            Error::new(ErrorKind::Unsupported, "asynchronous calls are turned off")
                .with_help("set asyncInvocation.enabled in Fission's Helm chart")
        }
        StatusCode::PAYLOAD_TOO_LARGE => {
            refused(ErrorKind::LimitExceeded).with_help("a queued call takes 256 KiB at most")
        }
        _ if status.is_server_error() => refused(ErrorKind::Unavailable),
        _ => refused(ErrorKind::Other),
    };
    error.with_status(status.as_u16())
}
