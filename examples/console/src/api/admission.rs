//! Middleware for every API request: checks the token, limits the body, and runs each write in its own task.

use std::time::Duration;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, WWW_AUTHENTICATE};
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use futures::TryStreamExt;

use super::crashed;
use super::inputs::Encoding;
use crate::failure::{Failure, Outcome};
use crate::limits::{Limits, MEBIBYTE};
use crate::server::Console;

/// How much of an oversized body is read and dropped. A client that is cut off while sending never sees the 413.
const MAX_DISCARDED_BYTES: usize = 256 * MEBIBYTE;

pub(super) async fn admit(
    State(console): State<Console>,
    mut request: Request,
    next: Next,
) -> Response {
    let Some(caller) =
        bearer_token(request.headers()).and_then(|token| console.callers.holder_of(token))
    else {
        let failure = Failure::new(StatusCode::UNAUTHORIZED, "the token is missing or wrong");
        return ([(WWW_AUTHENTICATE, "Bearer")], failure).into_response();
    };
    request.extensions_mut().insert(caller.clone());
    let mut response = if request.method().is_safe() {
        next.run(request).await
    } else {
        run_to_end(&console, caller.limits, request, next)
            .await
            .into_response()
    };
    match response.extensions_mut().remove::<Failure>() {
        Some(failure) if caller.is_tenant() => failure.for_tenant().into_response(),
        _ => response,
    }
}

pub(super) fn bearer_token(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

/// Runs the request in its own task. Otherwise a closed connection would drop it, and leave a write half done.
async fn run_to_end(
    console: &Console,
    limits: Limits,
    request: Request,
    next: Next,
) -> Outcome<Response> {
    let (head, body) = request.into_parts();
    let limit = if Encoding::of(&head.headers) == Encoding::Json {
        limits.max_json
    } else {
        limits.max_upload
    };
    let request = Request::from_parts(
        head,
        read_body(body, limit, limits.body_timeout).await?.into(),
    );
    console
        .writes
        .spawn(next.run(request))
        .await
        .map_err(crashed)
}

async fn read_body(body: Body, limit: usize, longest_pause: Duration) -> Outcome<Vec<u8>> {
    let (mut pieces, mut bytes, mut length) = (body.into_data_stream(), Vec::new(), 0);
    while length <= limit.saturating_add(MAX_DISCARDED_BYTES) {
        let piece = tokio::time::timeout(longest_pause, pieces.try_next()).await;
        let piece = piece
            .map_err(|_| Failure::new(StatusCode::REQUEST_TIMEOUT, "the body stopped coming"))?;
        let Some(piece) = piece.map_err(|_| Failure::bad_request("the body was cut short"))? else {
            break;
        };
        length += piece.len();
        if length <= limit {
            bytes.extend_from_slice(&piece);
        }
    }
    if length > limit {
        return Err(Failure::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            format!("the body is over the limit of {} MiB", limit / MEBIBYTE),
        ));
    }
    Ok(bytes)
}
