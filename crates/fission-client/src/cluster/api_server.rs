//! Sending requests to the Kubernetes API, with deadlines and the retry policy.

use std::time::Duration;

use bytes::Bytes;
use fission_types::{Error, ErrorKind, Result};
use http::{HeaderMap, Request, Response};
use http_body_util::BodyExt;
use kube::api::ListParams;
use kube::client::Body;
use kube::core::ListMeta;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::time::timeout_at;

use super::credentials::{Credentials, credential_failure};
use super::{Call, Collection, Connection, Target, refusal};
use crate::Page;
use crate::body::{self, Chunks, blocking};
use crate::policy::{Contact, Retries, Retry, after, no_reply, with_retry_after};
use crate::resources::all_pages;
use crate::service::Deadline;
use crate::settings::{REQUEST_TIMEOUT, Settings};

const PEER: &str = "the Kubernetes API";
const PAGE_SIZE: u32 = 500;
/// Bodies above this size are parsed on a thread that may block.
const LARGE_BODY_BYTES: usize = 128 * 1024;

/// Sends requests that kube builds, but reads the replies itself: kube's `Api` has no deadline, and logs any body that
/// it cannot decode, which may be a Secret.
pub(crate) struct ApiServer {
    pub(crate) client: kube::Client,
    pub(crate) timeout: Duration,
    pub(crate) retries: Retries,
    pub(crate) target: Target,
    credentials: Option<Credentials>,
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

/// A list reply. kube's `ObjectList` would require `T: Clone`.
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
            credentials: connection.credentials,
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
        let mut retry = Retry::new(&self.retries, &self.contact);
        if !call.is_repeatable {
            retry = retry.with_max_reruns(0);
        }
        let deadline = Deadline::new(self.timeout, REQUEST_TIMEOUT);
        let attempt = || async {
            let (head, mut body) = self.open(call, &deadline, self.timeout).await?.into_parts();
            Ok(Reply {
                headers: head.headers,
                body: body::collect(&mut body, self.max_reply_bytes).await?,
            })
        };
        Outcome {
            result: retry.run(|| deadline.moment(), attempt).await,
            is_in_doubt: retry.is_in_doubt(),
        }
    }

    /// Opens a streaming reply, such as a watch or a log. Each attempt gets the full timeout.
    pub(crate) async fn stream(&self, call: &Call, idle_timeout: Duration) -> Result<Chunks> {
        let attempt = || async {
            let deadline = Deadline::new(self.timeout, REQUEST_TIMEOUT);
            self.open(call, &deadline, idle_timeout).await
        };
        let mut retry = Retry::new(&self.retries, &self.contact);
        Ok(retry
            .run(|| after(self.timeout), attempt)
            .await?
            .into_body())
    }

    /// Runs `exchange` until `deadline`. If the credentials are refused and can be renewed, runs it once more. Renewal
    /// time does not count against the deadline, since a person may be logging in.
    pub(crate) async fn exchange<T, F: Future<Output = kube::Result<T>>>(
        &self,
        deadline: &Deadline,
        is_refusal: impl Fn(&kube::Result<T>) -> bool,
        exchange: impl Fn() -> F,
    ) -> Result<kube::Result<T>> {
        let renewable = self
            .credentials
            .as_ref()
            .filter(|found| found.is_renewable());
        let mut may_repeat = renewable.is_some();
        loop {
            if let Some(credentials) = renewable {
                deadline.excluding(credentials.session()).await?;
            }
            let outcome = timeout_at(deadline.moment(), exchange()).await;
            let outcome = outcome.map_err(|_| self.timed_out())?;
            if !is_refusal(&outcome) || !std::mem::take(&mut may_repeat) {
                return Ok(outcome);
            }
        }
    }

    /// Sends a request once. Any status but a success is an error.
    async fn open(
        &self,
        call: &Call,
        deadline: &Deadline,
        idle_timeout: Duration,
    ) -> Result<Response<Chunks>> {
        let send = || async {
            let (head, bytes) = call.request.clone().into_parts();
            let body = match self.credentials {
                Some(_) => bytes.into(),
                None => unrepeatable(bytes).await?,
            };
            self.client.send(Request::from_parts(head, body)).await
        };
        let is_refusal = |outcome: &kube::Result<Response<_>>| {
            outcome.as_ref().is_ok_and(|reply| reply.status() == 401)
        };
        let response = self.exchange(deadline, is_refusal, send).await?;
        let response = response.map_err(|error| self.transport_error(&error))?;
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

    fn timed_out(&self) -> Error {
        let message = format!("{} did not answer within {:?}", self.name(), self.timeout);
        Error::new(ErrorKind::Timeout, message)
            .with_help(format!("check the cluster, or raise {REQUEST_TIMEOUT}"))
    }

    pub(crate) fn transport_error(&self, error: &kube::Error) -> Error {
        let help = "check that the cluster is up, and the kubeconfig's context";
        credential_failure(error).unwrap_or_else(|| no_reply(&self.name(), error, help))
    }
}

/// Wraps `bytes` in a streaming body. By default a caller's own kube client silently retries requests, even writes,
/// unless the body is a stream. kube builds such a body only for a response, hence the echo service.
async fn unrepeatable(bytes: Bytes) -> kube::Result<Body> {
    let echo = async |request: Request<Body>| Ok::<_, Error>(Response::new(request.into_body()));
    let client = kube::Client::new(tower::service_fn(echo), "");
    Ok(client.send(Request::new(bytes.into())).await?.into_body())
}

/// A type that a reply can be deserialised into, on any thread.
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
