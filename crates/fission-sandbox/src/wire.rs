//! Reading HTTP requests and writing replies.

use std::collections::HashMap;

use axum::body::Body;
use bytes::Bytes;
use futures::StreamExt as _;
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode, Uri, header};
use serde_json::Value;

pub(crate) type Request = http::Request<Body>;
pub(crate) type Response = http::Response<Body>;

pub(crate) fn reply(status: u16, body: impl Into<Body>) -> Response {
    let mut response = Response::new(body.into());
    *response.status_mut() = StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_GATEWAY);
    response
}

pub(crate) fn typed_reply(status: u16, content_type: &str, body: impl Into<Body>) -> Response {
    let mut response = reply(status, body);
    set_header(response.headers_mut(), "content-type", content_type);
    response
}

pub(crate) fn text_reply(status: u16, text: impl Into<Body>) -> Response {
    typed_reply(status, "text/plain; charset=utf-8", text)
}

/// An error as Go's `http.Error` writes it.
pub(crate) fn error_reply(status: u16, message: &str) -> Response {
    text_reply(status, format!("{message}\n"))
}

pub(crate) fn page_not_found() -> Response {
    error_reply(404, "404 page not found")
}

pub(crate) fn json_reply(status: u16, body: &Value) -> Response {
    typed_reply(status, "application/json", body.to_string())
}

/// Passes a request to a server behind the sandbox, and its reply back as it arrives.
pub(crate) async fn relay(
    client: &reqwest::Client,
    origin: &str,
    request: http::Request<Bytes>,
) -> reqwest::Result<Response> {
    let (parts, body) = request.into_parts();
    let url = format!("{origin}{}", path_and_query(&parts.uri));
    let request = client.request(parts.method, url).headers(parts.headers);
    let mut response = http::Response::from(request.body(body).send().await?).map(Body::new);
    drop_hop_headers(response.headers_mut());
    Ok(response)
}

/// Removes the headers that describe one connection, before a message moves to another.
pub(crate) fn drop_hop_headers(headers: &mut HeaderMap) {
    for name in ["connection", "keep-alive", "transfer-encoding", "expect"] {
        headers.remove(name);
    }
}

/// A header's text, or `""` if it is absent or not text.
pub(crate) fn header_text<'a>(headers: &'a HeaderMap, name: &str) -> &'a str {
    let value = headers.get(name).and_then(|value| value.to_str().ok());
    value.unwrap_or_default()
}

/// Sets a header, unless HTTP cannot carry it. As in Go, text beyond ASCII goes as UTF-8.
pub(crate) fn set_header(headers: &mut HeaderMap, name: &str, value: &str) {
    let value = HeaderValue::from_bytes(value.as_bytes());
    if let (Ok(name), Ok(value)) = (HeaderName::try_from(name), value) {
        headers.insert(name, value);
    }
}

pub(crate) fn bearer_token(headers: &HeaderMap) -> Option<&str> {
    header_text(headers, header::AUTHORIZATION.as_str()).strip_prefix("Bearer ")
}

pub(crate) fn path_and_query(uri: &Uri) -> &str {
    uri.path_and_query().map_or("/", |target| target.as_str())
}

pub(crate) fn decoded_path(path: &str) -> String {
    let decoded = percent_encoding::percent_decode_str(path);
    decoded.decode_utf8_lossy().into_owned()
}

/// The parameters of a query string.
#[derive(Debug)]
pub(crate) struct Query(HashMap<String, String>);

impl Query {
    pub(crate) fn parse(query: &str) -> Self {
        let pairs = url::form_urlencoded::parse(query.as_bytes());
        Self(pairs.into_owned().collect())
    }

    pub(crate) fn of(uri: &Uri) -> Self {
        Self::parse(uri.query().unwrap_or_default())
    }

    pub(crate) fn text(&self, name: &str) -> &str {
        self.0.get(name).map_or("", String::as_str)
    }

    pub(crate) fn flag(&self, name: &str) -> bool {
        matches!(self.text(name), "true" | "1")
    }

    pub(crate) fn number(&self, name: &str) -> Option<u64> {
        self.text(name).parse().ok()
    }
}

/// Reads a body, or fails with the status to answer. Unlike axum's `to_bytes`, it drains a body that is too large.
pub(crate) async fn read_body(body: Body, limit: usize) -> Result<Bytes, u16> {
    let mut chunks = body.into_data_stream();
    let mut bytes = Vec::new();
    while let Some(chunk) = chunks.next().await {
        bytes.extend_from_slice(&chunk.map_err(|_| 400_u16)?);
        if bytes.len() > limit {
            drain(Body::from_stream(chunks)).await;
            return Err(413);
        }
    }
    Ok(bytes.into())
}

/// Reads a body to its end, so that its sender sees the reply and not a broken pipe.
pub(crate) async fn drain(body: Body) {
    let mut chunks = body.into_data_stream();
    while let Some(Ok(_)) = chunks.next().await {}
}

/// The lines of a body, each with its line break. A broken body ends the stream.
pub(crate) fn lines(body: Body) -> impl futures::Stream<Item = String> + Send {
    use tokio::io::AsyncBufReadExt as _;
    let chunks = body
        .into_data_stream()
        .map(|chunk| chunk.map_err(std::io::Error::other));
    let reader = tokio_util::io::StreamReader::new(chunks);
    futures::stream::unfold(reader, |mut reader| async move {
        let mut line = String::new();
        reader.read_line(&mut line).await.ok()?;
        line.ends_with('\n').then_some((line, reader))
    })
}

/// A body that is sent piece by piece.
pub(crate) fn streamed(pieces: impl futures::Stream<Item = String> + Send + 'static) -> Body {
    Body::from_stream(pieces.map(Ok::<_, std::convert::Infallible>))
}
