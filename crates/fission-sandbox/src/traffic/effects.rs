//! Carrying out a fault.

use std::time::Duration;

use axum::body::{Body, HttpBody as _};
use bytes::Bytes;
use futures::{StreamExt as _, stream};
use http::header::CONTENT_LENGTH;

use super::fault::Effect;
use super::{Cut, FaultHandle};
use crate::kubernetes::Refusal;
use crate::wire::{Request, Response, drain, read_body, reply, set_header};

/// Lets the bytes ahead of a cut leave the server's buffer.
const FLUSH_TIME: Duration = Duration::from_millis(10);

pub(super) async fn apply<F: Future<Output = Response>>(
    handle: &FaultHandle,
    request: Request,
    serve: impl FnOnce(Request) -> F,
) -> Result<Response, Cut> {
    let fault = handle.fault();
    let mut response = if let Effect::Status(status) = fault.effect {
        drain(request.into_body()).await;
        match fault.body.clone() {
            Some(body) => reply(status, body),
            None => Refusal::new(status, "a fault was injected into the sandbox").into(),
        }
    } else {
        serve(disturb_request(handle, request).await?).await
    };
    for (name, value) in &fault.headers {
        set_header(response.headers_mut(), name, value);
    }
    disturb_reply(handle, response).await
}

async fn disturb_request(handle: &FaultHandle, request: Request) -> Result<Request, Cut> {
    let (parts, mut body) = request.into_parts();
    match handle.fault().effect {
        Effect::Delay(duration) => {
            handle.reach();
            tokio::time::sleep(duration).await;
        }
        Effect::Hold => handle.hold().await,
        Effect::HoldRequestBody(offset) => body = interrupted(body, offset, handle, Ok(())),
        Effect::CorruptRequestBody => body = corrupted(body).await?,
        Effect::Cut => {
            handle.reach();
            return Err(Cut);
        }
        Effect::CutRequestBody(offset) => {
            drain(interrupted(body, offset, handle, Err(Cut))).await;
            return Err(Cut);
        }
        _ => {}
    }
    Ok(Request::from_parts(parts, body))
}

async fn disturb_reply(handle: &FaultHandle, response: Response) -> Result<Response, Cut> {
    let (mut parts, mut body) = response.into_parts();
    if let Some(length) = body.size_hint().exact() {
        parts.headers.entry(CONTENT_LENGTH).or_insert(length.into());
    }
    match handle.fault().effect {
        Effect::HoldReply => handle.hold().await,
        Effect::HoldReplyBody(offset) => body = interrupted(body, offset, handle, Ok(())),
        Effect::CutReplyBody(offset) => body = interrupted(body, offset, handle, Err(Cut)),
        Effect::CorruptReplyBody => {
            body = corrupted(body).await?;
            handle.reach();
        }
        Effect::CutReply => {
            handle.reach();
            return Err(Cut);
        }
        _ => handle.reach(),
    }
    Ok(Response::from_parts(parts, body))
}

async fn corrupted(body: Body) -> Result<Body, Cut> {
    let mut bytes = Vec::from(read_body(body, usize::MAX).await.map_err(|_| Cut)?);
    let middle = bytes.len() / 2;
    if let Some(byte) = bytes.get_mut(middle) {
        *byte = !*byte;
    }
    Ok(bytes.into())
}

/// Interrupts a body after `offset` bytes, or at its end if sooner. `Err` cuts it, and `Ok` holds it until the release.
fn interrupted(body: Body, offset: usize, handle: &FaultHandle, outcome: Result<(), Cut>) -> Body {
    let handle = handle.clone();
    let interruption = async move {
        match outcome {
            Ok(()) => handle.hold().await,
            Err(Cut) => {
                handle.reach();
                // The server flushes only once the body is pending, and a sleep may be over before its first poll.
                tokio::task::yield_now().await;
                tokio::time::sleep(FLUSH_TIME).await;
            }
        }
        outcome.map(|()| Bytes::new()).map_err(axum::Error::new)
    };
    let start = (body.into_data_stream(), offset, Some(interruption));
    let pieces = stream::unfold(start, |(mut chunks, left, mut interruption)| async move {
        let next = if left == 0 && interruption.is_some() {
            None
        } else {
            chunks.next().await
        };
        let (piece, left) = match next {
            Some(Ok(mut chunk)) if interruption.is_some() && chunk.len() >= left => {
                let head = stream::iter([Ok(chunk.split_to(left))]);
                let pause = stream::once(interruption.take()?);
                (
                    head.chain(pause).chain(stream::iter([Ok(chunk)])).boxed(),
                    0,
                )
            }
            Some(chunk) => {
                let length = chunk.as_ref().map_or(0, Bytes::len);
                (stream::iter([chunk]).boxed(), left.saturating_sub(length))
            }
            None => (stream::once(interruption.take()?).boxed(), 0),
        };
        Some((piece, (chunks, left, interruption)))
    });
    Body::from_stream(pieces.flatten())
}
