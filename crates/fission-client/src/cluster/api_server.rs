//! Sending requests to the Kubernetes API, with deadlines and the retry policy.

use std::time::Duration;

use fission_types::{Error, ErrorKind, Result};
use http::header::{ACCEPT, CONTENT_TYPE};
use http::{Method, StatusCode};
use http_body_util::BodyExt;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::time::{Instant, timeout_at};

use super::call::{Call, Reply};
use super::config::{Connection, credential_failure};
use crate::body::{self, Chunks};
use crate::policy::{Contact, Retries, after, is_unsent, retry_after, unreachable};
use crate::settings::{REQUEST_TIMEOUT, Settings};
use crate::text::{causes, root_cause};

const PEER: &str = "the Kubernetes API";
pub(crate) const PAGE_SIZE: u32 = 500;

pub(crate) struct ApiServer {
    pub(crate) client: kube::Client,
    pub(crate) timeout: Duration,
    pub(crate) retry: Retries,
    address: Option<String>,
    max_reply_bytes: u64,
    pub(crate) contact: Contact,
}

/// How a call ended, after its retries.
pub(crate) struct Outcome {
    pub(crate) result: Result<Reply>,
    /// Whether an attempt may have taken effect although its reply does not say so.
    pub(crate) is_in_doubt: bool,
}

/// A reply's head and the body still to be read.
type Opened = (http::response::Parts, Chunks);

impl ApiServer {
    pub(crate) fn new(connection: Connection, settings: &Settings) -> Self {
        Self {
            client: connection.client,
            address: connection.address,
            timeout: settings.timeouts().request,
            retry: settings.retry.clone(),
            max_reply_bytes: settings.max_reply_bytes(),
            contact: Contact::default(),
        }
    }

    pub(crate) async fn json<T: DeserializeOwned + Send + 'static>(
        &self,
        call: &Call,
    ) -> Result<T> {
        self.send(call).await.result?.json().await
    }

    /// Reads an object that may not exist.
    pub(crate) async fn optional<T>(&self, call: &Call) -> Result<Option<T>>
    where
        T: DeserializeOwned + Send + 'static,
    {
        unless(ErrorKind::NotFound, self.json(call).await)
    }

    /// Reads every page of a list of Kubernetes' own objects.
    pub(crate) async fn items(&self, call: &Call) -> Result<Vec<Value>> {
        let mut items = Vec::new();
        let mut token = None;
        loop {
            let paged = call.clone().query("limit", PAGE_SIZE);
            let mut page: Value = self.json(&paged.query_if("continue", token)).await?;
            items.extend(take_items(&mut page));
            token = continue_token(&page);
            if token.is_none() {
                return Ok(items);
            }
        }
    }

    pub(crate) async fn send(&self, call: &Call) -> Outcome {
        let deadline = after(self.timeout);
        let mut retries = self.retry.start();
        let mut is_in_doubt = false;
        loop {
            let attempt = self.attempt(call, deadline).await;
            let (is_transient, may_have_acted, pause) = match &attempt {
                Ok(reply) if reply.is_transient() => {
                    let was_shed = reply.status == StatusCode::TOO_MANY_REQUESTS;
                    (true, !was_shed, retry_after(&reply.headers))
                }
                Ok(_) => (false, false, None),
                Err(error) => {
                    let was_lost =
                        matches!(error.kind(), ErrorKind::Unavailable | ErrorKind::Timeout);
                    (
                        self.contact.is_transient(error),
                        was_lost && !is_unsent(error),
                        None,
                    )
                }
            };
            is_in_doubt |= may_have_acted && call.verb.method() != Method::GET;
            let may_repeat = is_transient && (call.is_repeatable || !is_in_doubt);
            if may_repeat && retries.pause(pause, deadline).await {
                continue;
            }
            let result = attempt.and_then(|reply| match reply.status.is_success() {
                true => Ok(reply),
                false => Err(reply.error(call)),
            });
            return Outcome {
                result,
                is_in_doubt,
            };
        }
    }

    /// Opens a reply that goes on arriving, such as a watch or a log, with no retry.
    /// A refusal comes with the pause that the server asked for.
    pub(crate) async fn stream(
        &self,
        call: &Call,
        idle_timeout: Duration,
    ) -> Result<Chunks, (Error, Option<Duration>)> {
        let opened = self.open(call, after(self.timeout), idle_timeout).await;
        let (head, mut body) = opened.map_err(|error| (error, None))?;
        if head.status.is_success() {
            return Ok(body);
        }
        let reply = Reply {
            status: head.status,
            headers: head.headers,
            body: body::explanation(&mut body, self.timeout).await,
        };
        Err((reply.error(call), retry_after(&reply.headers)))
    }

    async fn attempt(&self, call: &Call, deadline: Instant) -> Result<Reply> {
        let (head, mut body) = self.open(call, deadline, self.timeout).await?;
        Ok(Reply {
            status: head.status,
            headers: head.headers,
            body: body::collect(&mut body, self.max_reply_bytes).await?,
        })
    }

    async fn open(&self, call: &Call, deadline: Instant, idle_timeout: Duration) -> Result<Opened> {
        let sent = timeout_at(deadline, self.client.send(request(call)?)).await;
        let response = sent
            .map_err(|_| self.timed_out())?
            .map_err(|error| self.transport_error(&error))?;
        self.contact.record_answer();
        let (head, body) = response.into_parts();
        tracing::debug!(verb = %call.verb, target = call.target, status = head.status.as_u16());
        Ok((
            head,
            body::chunks(body.into_data_stream(), PEER, idle_timeout),
        ))
    }

    fn name(&self) -> String {
        match &self.address {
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

fn request(call: &Call) -> Result<http::Request<kube::client::Body>> {
    let request = http::Request::builder()
        .method(call.verb.method())
        .uri(&call.target)
        .header(ACCEPT, call.accept);
    let request = match &call.body {
        Some((content_type, bytes)) => request
            .header(CONTENT_TYPE, *content_type)
            .body(bytes.clone().into()),
        None => request.body(kube::client::Body::empty()),
    };
    request.map_err(|error| {
        Error::new(ErrorKind::InvalidInput, "the request cannot be written").with_source(error)
    })
}

/// Turns one kind of failure into `None`.
pub(crate) fn unless<T>(kind: ErrorKind, result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.kind() == kind => Ok(None),
        other => other.map(Some),
    }
}

/// The items of a list. An empty list may have `null` there.
pub(crate) fn take_items(list: &mut Value) -> Vec<Value> {
    match list.get_mut("items").map(Value::take) {
        Some(Value::Array(items)) => items,
        _ => Vec::new(),
    }
}

pub(crate) fn continue_token(list: &Value) -> Option<String> {
    let token = list["metadata"]["continue"].as_str();
    token.filter(|token| !token.is_empty()).map(str::to_owned)
}
