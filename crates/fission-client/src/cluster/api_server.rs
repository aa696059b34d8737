//! Sending requests to the Kubernetes API, with deadlines and the retry policy.

use std::time::Duration;

use bytes::Bytes;
use fission_types::{Error, ErrorKind, Result};
use http::{HeaderMap, Response};
use http_body_util::BodyExt;
use kube::api::ListParams;
use kube::core::ListMeta;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::time::{Instant, timeout_at};

use super::config::{Connection, Target, credential_failure};
use super::{Call, Collection, refusal};
use crate::Page;
use crate::body::{self, Chunks, blocking};
use crate::policy::{Contact, Retries, Retry, after, unreachable, with_retry_after};
use crate::resources::all_pages;
use crate::settings::{REQUEST_TIMEOUT, Settings};
use crate::text::{causes, root_cause};

const PEER: &str = "the Kubernetes API";
const PAGE_SIZE: u32 = 500;
/// Bodies above this size are parsed on a thread that may block.
const LARGE_BODY_BYTES: usize = 128 * 1024;

/// Sends what kube builds, and reads the replies itself: kube's `Api` has no deadline, and logs a
/// body that it cannot decode, which may be a Secret.
pub(crate) struct ApiServer {
    pub(crate) client: kube::Client,
    pub(crate) timeout: Duration,
    pub(crate) retries: Retries,
    pub(crate) target: Target,
    max_reply_bytes: u64,
    contact: Contact,
}

/// How a call ended, after its retries.
pub(crate) struct Outcome {
    pub(crate) result: Result<Reply>,
    /// Whether an attempt may have taken effect although its reply does not say so.
    pub(crate) is_in_doubt: bool,
}

/// A successful reply.
pub(crate) struct Reply {
    pub(crate) headers: HeaderMap,
    pub(crate) body: Bytes,
}

/// kube's `ObjectList` would ask for items that can be cloned.
#[derive(Deserialize)]
pub(crate) struct List<T> {
    #[serde(default)]
    metadata: ListMeta,
    items: Option<Vec<T>>,
}

impl ApiServer {
    pub(crate) fn new(connection: Connection, settings: &Settings) -> Self {
        Self {
            client: connection.client,
            target: connection.target,
            timeout: settings.request_timeout(),
            retries: settings.retry.clone(),
            max_reply_bytes: settings.max_reply_bytes(),
            contact: Contact::default(),
        }
    }

    pub(crate) async fn json<T: Decode>(&self, call: &Call) -> Result<T> {
        self.send(call).await.result?.json().await
    }

    /// Reads an object that may not exist.
    pub(crate) async fn get<T: Decode>(
        &self,
        objects: &Collection,
        name: &str,
    ) -> Result<Option<T>> {
        unless(ErrorKind::NotFound, self.json(&objects.get(name)?).await)
    }

    pub(crate) async fn page<T: Decode>(
        &self,
        objects: &Collection,
        mut params: ListParams,
    ) -> Result<Page<T>> {
        params.limit.get_or_insert(PAGE_SIZE);
        let List { metadata, items } = self.json(&objects.list(&params)?).await?;
        Ok(Page {
            items: items.unwrap_or_default(),
            continue_token: metadata.continue_.filter(|token| !token.is_empty()),
            resource_version: metadata.resource_version,
        })
    }

    /// Reads every page of the objects that a label selector chooses.
    pub(crate) async fn list<T: Decode>(
        &self,
        objects: &Collection,
        labels: &str,
    ) -> Result<Vec<T>> {
        let page = |continue_token| {
            let mut params = ListParams::default().labels(labels);
            params.continue_token = continue_token;
            self.page(objects, params)
        };
        all_pages(None, page).await
    }

    pub(crate) async fn send(&self, call: &Call) -> Outcome {
        let deadline = after(self.timeout);
        let mut retry = Retry::new(&self.retries, &self.contact);
        if !call.is_repeatable {
            retry = retry.with_max_reruns(0);
        }
        let attempt = || async {
            let (head, mut body) = self.open(call, deadline, self.timeout).await?.into_parts();
            Ok(Reply {
                headers: head.headers,
                body: body::collect(&mut body, self.max_reply_bytes).await?,
            })
        };
        Outcome {
            result: retry.run(|| deadline, attempt).await,
            is_in_doubt: retry.is_in_doubt(),
        }
    }

    /// Opens a reply that goes on arriving, such as a watch or a log.
    pub(crate) async fn stream(
        &self,
        call: &Call,
        deadline: impl Fn() -> Instant,
        idle_timeout: Duration,
    ) -> Result<Chunks> {
        let attempt = || self.open(call, after(self.timeout), idle_timeout);
        let mut retry = Retry::new(&self.retries, &self.contact);
        Ok(retry.run(deadline, attempt).await?.into_body())
    }

    /// Sends a request once. Any status but a success is an error.
    async fn open(
        &self,
        call: &Call,
        deadline: Instant,
        idle_timeout: Duration,
    ) -> Result<Response<Chunks>> {
        let request = call.request.clone().map(kube::client::Body::from);
        let response = timeout_at(deadline, self.client.send(request))
            .await
            .map_err(|_| self.timed_out())?
            .map_err(|error| self.transport_error(&error))?;
        self.contact.record_answer();
        let (method, target) = (call.request.method(), call.request.uri());
        tracing::debug!(%method, %target, status = response.status().as_u16());
        let response = response.map(BodyExt::into_data_stream);
        if response.status().is_success() {
            return Ok(response.map(|body| body::chunks(body, PEER, idle_timeout)));
        }
        let (head, body) = response.into_parts();
        let mut body = body::chunks(body, PEER, self.timeout);
        let body = body::collect(&mut body, self.max_reply_bytes).await?;
        let error = refusal::explain(call, head.status, &body);
        Err(with_retry_after(error, &head.headers))
    }

    fn name(&self) -> String {
        match &self.target.server {
            Some(address) => format!("{PEER} at {address}"),
            None => PEER.to_owned(),
        }
    }

    pub(crate) fn timed_out(&self) -> Error {
        let message = format!("{} did not answer within {:?}", self.name(), self.timeout);
        Error::new(ErrorKind::Timeout, message)
            .with_help(format!("check the cluster, or raise {REQUEST_TIMEOUT}"))
    }

    pub(crate) fn transport_error(&self, error: &kube::Error) -> Error {
        if let Some(failure) = credential_failure(error) {
            return failure;
        }
        let (name, cause) = (self.name(), root_cause(error));
        let never_connected = causes(error)
            .filter_map(|cause| cause.downcast_ref::<hyper_util::client::legacy::Error>())
            .any(hyper_util::client::legacy::Error::is_connect);
        if never_connected {
            unreachable(format!("cannot reach {name}: {cause}"))
                .with_help("check that the cluster is up, and the kubeconfig's context")
        } else {
            let message = format!("the connection to {name} was lost: {cause}");
            Error::new(ErrorKind::Unavailable, message)
        }
    }
}

/// What a reply can be read into, on any thread.
pub(crate) trait Decode: DeserializeOwned + Send + 'static {}

impl<T: DeserializeOwned + Send + 'static> Decode for T {}

impl Reply {
    pub(crate) async fn json<T: Decode>(&self) -> Result<T> {
        let body = self.body.clone();
        // serde's message can quote the body, which may be a Secret.
        let parse = move || {
            serde_json::from_slice(&body).map_err(|error| {
                let (line, column) = (error.line(), error.column());
                let message =
                    format!("the reply is not what {PEER} sends (line {line}, column {column})");
                Error::new(ErrorKind::Corrupt, message).with_help("check the kubeconfig's server")
            })
        };
        match self.body.len() > LARGE_BODY_BYTES {
            true => blocking(parse).await,
            false => parse(),
        }
    }
}

/// Turns one kind of failure into `None`.
pub(crate) fn unless<T>(kind: ErrorKind, result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.kind() == kind => Ok(None),
        other => other.map(Some),
    }
}
