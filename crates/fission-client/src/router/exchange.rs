//! Sending one invocation: its credentials, and when a retry is safe.

use std::sync::Arc;

use bytes::Bytes;
use fission_package::{Archive, Limits};
use fission_types::{Error, ErrorKind, Result};
use futures::{StreamExt, stream};
use http::header::AUTHORIZATION;
use http::{HeaderMap, Method, StatusCode};

use super::failure::REQUEST_ID_HEADER;
use super::login::{PublicRouter, Refusal, Session};
use super::target::BY_NAME_PREFIX;
use super::{BodyStream, Invocation, Response, RouterFailure};
use crate::body::{self, Chunks, blocking};
use crate::policy::{Failure, Retries, Retry, retry_after};
use crate::service::{Deadline, Payload, Reply, Request, Service, Signer, sha256_hex};

/// The router's own replies are shorter than this.
const MAX_ROUTER_REPLY_BYTES: u64 = 4096;
/// How often an idempotent call is repeated after an attempt that may have run the function.
const MAX_RERUNS: u32 = 2;
/// Longer bodies are hashed on a thread that may block.
const LARGE_BODY_BYTES: usize = 64 * 1024;

/// Which of the router's listeners is called, and with which credentials.
pub(super) enum Access<'a> {
    /// The caller's own `Authorization` header.
    Own(&'a Service),
    Token(&'a PublicRouter, Arc<Session>),
    Signature(&'a Service, Signer),
}

impl<'a> Access<'a> {
    pub(super) async fn public(router: &'a PublicRouter, headers: &HeaderMap) -> Result<Self> {
        if headers.contains_key(AUTHORIZATION) {
            return Ok(Self::Own(&router.service));
        }
        Ok(Self::Token(router, router.session().await?))
    }

    pub(super) async fn internal(service: &'a Service) -> Result<Self> {
        let signer = Signer::new(&service.cluster, "router-internal").await?;
        Ok(Self::Signature(service, signer))
    }

    fn service(&self) -> &'a Service {
        match self {
            Self::Own(service) | Self::Signature(service, _) => service,
            Self::Token(router, _) => &router.service,
        }
    }

    /// Whether this 401 came from the router. A function can send an identical reply, so this checks with a second
    /// request that runs no function.
    async fn was_refused(&self, reply: &Refusal<'_>) -> Result<bool> {
        // The internal listener adds a request id only once the signature has passed. The public
        // one adds it to its own refusals too.
        let has_request_id = reply.headers.contains_key(REQUEST_ID_HEADER);
        match self {
            Self::Token(router, session) => router.is_refusal(session, reply).await,
            Self::Signature(service, signer)
                if !has_request_id
                    && (reply.is_head || reply.body.is_some_and(<[u8]>::is_empty)) =>
            {
                let mut probe = Request::new(Method::GET, BY_NAME_PREFIX);
                signer.sign(&mut probe, &sha256_hex(b""))?;
                let reply = service.send(probe).await?;
                Ok(reply.status == StatusCode::UNAUTHORIZED)
            }
            _ => Ok(false),
        }
    }

    /// Gets new credentials, and returns whether they differ.
    async fn renew(&mut self) -> Result<bool> {
        match self {
            Self::Own(_) => Ok(false),
            Self::Token(router, session) => {
                *session = router.renew(session).await?;
                Ok(true)
            }
            Self::Signature(service, signer) => signer.renew(&service.cluster).await,
        }
    }

    fn refusal(&self, reply: &Refusal<'_>) -> Error {
        if let Self::Signature(service, signer) = self {
            return signer.refusal(service.component.name, reply.headers);
        }
        let detail = crate::text::excerpt(reply.body.unwrap_or_default());
        Error::new(
            ErrorKind::Unauthorized,
            format!("the router refused the token: {detail}"),
        )
        .with_status(401)
        .with_help("the function did not run, and the token has been renewed: call again")
    }
}

/// A request's body. Every variant but `Once` can be sent again.
enum Source {
    Bytes(Bytes),
    Spooled(Archive),
    Once(Option<Chunks>),
}

impl Source {
    fn payload(&mut self) -> Payload {
        match self {
            Self::Bytes(bytes) => Payload::Bytes(bytes.clone()),
            Self::Spooled(file) => {
                Payload::Stream(body::read_archive(file.clone()), Some(file.size()))
            }
            Self::Once(pieces) => Payload::Stream(
                pieces.take().unwrap_or_else(|| stream::empty().boxed()),
                None,
            ),
        }
    }

    /// Hashes the body, storing a stream so as to send it afterwards.
    async fn sha256(&mut self, deadline: &Deadline) -> Result<String> {
        if let Self::Once(pieces) = self
            && let Some(pieces) = pieces.take()
        {
            let limits = Limits::default();
            *self = Self::Spooled(body::spool(deadline.extended_by(pieces), &limits).await?);
        }
        match self {
            Self::Bytes(bytes) if bytes.len() > LARGE_BODY_BYTES => {
                let bytes = bytes.clone();
                blocking(move || Ok(sha256_hex(&bytes))).await
            }
            Self::Bytes(bytes) => Ok(sha256_hex(bytes)),
            Self::Spooled(file) => Ok(file.sha256().to_string()),
            Self::Once(_) => Ok(sha256_hex(b"")),
        }
    }
}

/// A reply, with its body already read if it is short and could be the router's.
struct Seen {
    response: Response<BodyStream>,
    start: Option<Bytes>,
}

impl Seen {
    async fn of(mut reply: Reply) -> Result<Self> {
        let length = reply
            .header("content-length")
            .and_then(|text| text.parse::<u64>().ok());
        let is_page = reply
            .header("content-type")
            .is_some_and(|kind| kind.starts_with("text/html"));
        let is_short = length.map_or(is_page, |length| length <= MAX_ROUTER_REPLY_BYTES);
        let mut start = None;
        if is_short && RouterFailure::is_possible(reply.status, &reply.headers) {
            let bytes = body::beginning(&mut reply.body).await?;
            let first = (!bytes.is_empty()).then(|| Ok(bytes.clone()));
            reply.body = stream::iter(first).chain(reply.body).boxed();
            start = Some(bytes);
        }
        let judge = |body: &Bytes| RouterFailure::of(reply.status, &reply.headers, body);
        let response = Response {
            failure: start.as_ref().and_then(judge),
            status: reply.status,
            headers: reply.headers,
            body: BodyStream(reply.body),
        };
        Ok(Self { response, start })
    }
}

pub(super) struct Exchange<'a> {
    access: Access<'a>,
    method: Method,
    target: String,
    headers: HeaderMap,
    source: Source,
    is_idempotent: bool,
}

impl<'a> Exchange<'a> {
    pub(super) fn new(access: Access<'a>, invocation: Invocation, target: String) -> Self {
        Self {
            access,
            method: invocation.method,
            target,
            headers: invocation.headers,
            source: match invocation.body {
                Payload::Bytes(bytes) => Source::Bytes(bytes),
                Payload::Stream(pieces, _) => Source::Once(Some(pieces)),
            },
            is_idempotent: invocation.is_idempotent,
        }
    }

    /// Sends the call, with retries and at most one renewal of credentials. `finish` reads the reply.
    pub(super) async fn run<Body, F>(
        mut self,
        deadline: &Deadline,
        finish: impl Fn(Response<BodyStream>) -> F,
    ) -> Result<Response<Body>>
    where
        F: Future<Output = Result<Response<Body>>>,
    {
        let service = self.access.service();
        let body_sha256 = match self.access {
            Access::Signature(..) => self.source.sha256(deadline).await?,
            _ => String::new(),
        };
        let can_resend = !matches!(self.source, Source::Once(_));
        let mut retry = match (can_resend, self.is_idempotent) {
            (false, _) => Retry::new(&Retries::none(), &service.contact),
            (true, false) => service.retry().with_max_reruns(0),
            (true, true) => service.retry().with_max_reruns(MAX_RERUNS),
        };
        let mut may_renew = true;
        loop {
            let attempt = || {
                let request = self.request(&body_sha256);
                async {
                    let seen = Seen::of(service.send_under(request?, deadline).await?).await?;
                    Ok(match seen.response.status {
                        StatusCode::UNAUTHORIZED => Answer::Unauthorized(seen),
                        _ => Answer::Finished(finish(seen.response).await?),
                    })
                }
            };
            let answer = retry.run_classifying(|| deadline.moment(), attempt, Answer::failure);
            let Seen { response, start } = match answer.await? {
                Answer::Finished(response) => return Ok(response),
                Answer::Unauthorized(seen) => seen,
            };
            let refusal = Refusal {
                headers: &response.headers,
                body: start.as_deref(),
                is_head: self.method == Method::HEAD,
            };
            if !Box::pin(self.access.was_refused(&refusal)).await? {
                return finish(response).await;
            }
            let is_renewed = std::mem::take(&mut may_renew) && self.access.renew().await?;
            if !is_renewed || !can_resend {
                return Err(self.access.refusal(&refusal));
            }
        }
    }

    fn request(&mut self, body_sha256: &str) -> Result<Request> {
        let mut request = Request::new(self.method.clone(), &self.target);
        request.headers = self.headers.clone();
        request.body = self.source.payload();
        match &self.access {
            Access::Own(_) => {}
            Access::Token(_, session) => session.authorize(&mut request),
            Access::Signature(_, signer) => signer.sign(&mut request, body_sha256)?,
        }
        Ok(request)
    }
}

enum Answer<Body> {
    Finished(Response<Body>),
    /// A 401, which calls for new credentials if it is the router's.
    Unauthorized(Seen),
}

impl<Body> Answer<Body> {
    fn failure(&self) -> Option<Failure> {
        let Self::Finished(response) = self else {
            return None;
        };
        response.failure.map(|failure| Failure {
            is_transient: failure.is_transient(),
            may_have_acted: failure.may_have_run(),
            retry_after: retry_after(&response.headers),
        })
    }
}
