//! Passing a request on to a function, and the router's own answers when that fails.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use fission_types::Release;
use http::HeaderMap;
use http::request::Parts;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde_json::{Value, json};

use crate::fission::executor::{self, Callee, Failure};
use crate::fission::{Fission, versions};
use crate::json::Fields as _;
use crate::wire::{
    Response, drain, drop_hop_headers, error_reply, header_text, json_reply, page_not_found,
    path_and_query, set_header, text_reply,
};

const REQUEST_ID: &str = "x-fission-request-id";
const INVOCATION_ID: &str = "x-fission-invocation-id";
const ASYNCHRONOUS_BODY_LIMIT: usize = 256 << 10;
const ASYNCHRONOUS_ATTEMPTS: u64 = 3;
const ASYNCHRONOUS_BACKOFF: Duration = Duration::from_millis(100);
const ESCAPED_IN_PATHS: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'"')
    .add(b'#')
    .add(b'%')
    .add(b'<')
    .add(b'>')
    .add(b'?')
    .add(b'`')
    .add(b'\\')
    .add(b'^')
    .add(b'{')
    .add(b'|')
    .add(b'}');

pub(super) struct Destination {
    pub(super) callee: Callee,
    /// The decoded path that the function sees.
    pub(super) path: String,
    /// The trigger's path template. Empty for a call by name.
    pub(super) route: String,
    pub(super) parameters: Vec<(String, String)>,
    pub(super) is_asynchronous: bool,
}

pub(super) fn with_query(path: &str, request: &Parts) -> String {
    request
        .uri
        .query()
        .map_or_else(|| path.to_owned(), |query| format!("{path}?{query}"))
}

pub(super) async fn forward(
    fission: &Arc<Fission>,
    destination: Destination,
    mut request: Parts,
    body: Bytes,
) -> Response {
    fission.catch_up().await;
    let Some(function) = versions::function_of(fission, &destination.callee) else {
        return page_not_found();
    };
    let request_id = fission
        .is_from(Release::V1_27)
        .then(|| request_id(&request.headers));
    let wants_queue = destination.is_asynchronous
        || header_text(&request.headers, "x-fission-invoke-mode") == "async";
    let mut response = if wants_queue && fission.is_from(Release::Main) {
        enqueue(fission, destination, function, request, body)
    } else {
        request_id
            .iter()
            .for_each(|id| set_header(&mut request.headers, REQUEST_ID, id));
        rewrite(&mut request, &destination, &function);
        let (start, method) = (Instant::now(), request.method.clone());
        let (Destination { callee, route, .. }, metrics) = (&destination, &fission.metrics);
        let request = http::Request::from_parts(request, body);
        let outcome = executor::call(fission, callee, &function, request).await;
        let response =
            outcome.unwrap_or_else(|failure| failure_reply(failure, request_id.as_deref()));
        let status = response.status().as_u16();
        metrics.lock().count(
            &callee.function,
            route,
            method.as_str(),
            status,
            start.elapsed(),
        );
        response
    };
    request_id
        .iter()
        .for_each(|id| set_header(response.headers_mut(), REQUEST_ID, id));
    response
}

/// From v1.27 the router's own replies carry a request id too, refusals of a token included.
pub(super) fn own_reply(fission: &Fission, request: &Parts, mut response: Response) -> Response {
    if fission.is_from(Release::V1_27) {
        set_header(
            response.headers_mut(),
            REQUEST_ID,
            &request_id(&request.headers),
        );
    }
    response
}

fn request_id(headers: &HeaderMap) -> String {
    let offered = header_text(headers, REQUEST_ID);
    let is_usable =
        (1..=192).contains(&offered.len()) && offered.bytes().all(|byte| byte.is_ascii_graphic());
    if is_usable {
        offered.to_owned()
    } else {
        uuid::Uuid::new_v4().to_string()
    }
}

fn rewrite(request: &mut Parts, destination: &Destination, function: &Value) {
    let path = utf8_percent_encode(&destination.path, ESCAPED_IN_PATHS).to_string();
    let target = with_query(&path, request).parse().unwrap_or_default();
    let original = std::mem::replace(&mut request.uri, target);
    let headers = &mut request.headers;
    let host = header_text(headers, "host").to_owned();
    drop_hop_headers(headers);
    for (name, value) in [
        ("x-fission-full-url", path_and_query(&original)),
        ("x-fission-function-uid", function.uid()),
        ("x-fission-function-name", function.name()),
        ("x-fission-function-namespace", function.namespace()),
        ("x-fission-function-resourceversion", function.version()),
        ("x-forwarded-host", &host),
        ("forwarded", &format!("host={host};")),
    ] {
        set_header(headers, name, value);
    }
    for (name, value) in &destination.parameters {
        set_header(headers, &format!("x-fission-params-{name}"), value);
    }
}

/// Releases with a request id also have structured errors.
fn failure_reply(failure: Failure, request_id: Option<&str>) -> Response {
    let (status, component, reason) = match failure {
        Failure::Specialization => (500, "executor", "specialization_failed"),
        Failure::Capacity => (429, "executor", "capacity_exceeded"),
        Failure::Function => (500, "function", "function_error"),
    };
    match request_id {
        None => text_reply(status, "error sending request to function"),
        Some(id) => {
            let mut response = json_reply(
                status,
                &json!({"component": component, "reason": reason, "requestId": id}),
            );
            set_header(response.headers_mut(), "x-fission-component", component);
            response
        }
    }
}

fn enqueue(
    fission: &Arc<Fission>,
    destination: Destination,
    function: Arc<Value>,
    mut request: Parts,
    body: Bytes,
) -> Response {
    if !fission.settings.has_async_calls {
        return error_reply(501, "async invocation is not enabled");
    }
    if body.len() > ASYNCHRONOUS_BODY_LIMIT {
        return error_reply(413, "request body is too large for async invocation");
    }
    let fresh = uuid::Uuid::new_v4().to_string();
    let id = match header_text(&request.headers, "x-fission-dedup-key") {
        "" => fresh.clone(),
        key => fission
            .router
            .invocations
            .lock()
            .entry((function.key(), key.to_owned()))
            .or_insert(fresh.clone())
            .clone(),
    };
    if id == fresh {
        let is_replayed = |name: &str| {
            matches!(name, "content-type" | "accept")
                || (name.starts_with("x-") && !name.starts_with("x-fission-"))
        };
        let replayed = request
            .headers
            .iter()
            .filter(|(name, _)| is_replayed(name.as_str()));
        request.headers = replayed
            .map(|(name, value)| (name.clone(), value.clone()))
            .collect();
        rewrite(&mut request, &destination, &function);
        set_header(&mut request.headers, INVOCATION_ID, &id);
        set_header(&mut request.headers, "x-fission-invocation-depth", "0");
        tokio::spawn(deliver(
            Arc::clone(fission),
            destination.callee,
            function,
            http::Request::from_parts(request, body),
        ));
    }
    let mut response = json_reply(202, &json!({"invocationId": id}));
    set_header(response.headers_mut(), INVOCATION_ID, &id);
    response
}

async fn deliver(
    fission: Arc<Fission>,
    callee: Callee,
    function: Arc<Value>,
    mut request: http::Request<Bytes>,
) {
    let attempts = function
        .at("/spec/invocation/retry/maxAttempts")
        .as_u64()
        .unwrap_or(ASYNCHRONOUS_ATTEMPTS);
    for attempt in 1..=attempts {
        set_header(
            request.headers_mut(),
            "x-fission-invocation-attempt",
            &attempt.to_string(),
        );
        match executor::call(&fission, &callee, &function, request.clone()).await {
            Ok(response) if !response.status().is_server_error() => {
                return drain(response.into_body()).await;
            }
            _ => tokio::time::sleep(ASYNCHRONOUS_BACKOFF).await,
        }
    }
}
