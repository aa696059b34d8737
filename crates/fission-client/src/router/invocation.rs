//! The request of a function call.

use std::fmt;
use std::time::Duration;

use bytes::Bytes;
use fission_types::{Error, ErrorKind, Result, absolute_path};
use futures::{Stream, StreamExt, TryStreamExt};
use http::header::{CONTENT_TYPE, HOST};
use http::{HeaderMap, HeaderName, HeaderValue, Method};
use serde::Serialize;

use crate::service::Payload;

/// One call of a function, by its route or by its name.
///
/// A setter never fails; an invalid method, header or body is reported when the call is made.
///
/// ```
/// use fission_client::Invocation;
///
/// let by_route = Invocation::route("/orders").with_method("POST").with_json(&[1, 2, 3]);
/// let by_name = Invocation::function("report").with_sub_path("/2026").with_query("format", "csv");
/// ```
pub struct Invocation {
    pub(super) function: Option<String>,
    pub(super) namespace: Option<String>,
    pub(super) alias: Option<String>,
    pub(super) path: String,
    pub(super) query: Vec<(String, String)>,
    pub(super) method: Method,
    pub(super) headers: HeaderMap,
    pub(super) body: Payload,
    pub(super) timeout: Option<Duration>,
    pub(super) is_idempotent: bool,
    /// The first invalid value given to a setter. It is reported when the call is made.
    pub(super) mistake: Option<Error>,
}

impl Invocation {
    /// A GET of `path` on the public router, which an HTTP trigger must match. The path may have
    /// a query. Characters that a URL cannot hold are escaped, and `.` or `..` segments refused.
    pub fn route(path: impl Into<String>) -> Self {
        Self {
            function: None,
            namespace: None,
            alias: None,
            path: path.into(),
            query: Vec::new(),
            method: Method::GET,
            headers: HeaderMap::new(),
            body: Payload::Bytes(Bytes::new()),
            timeout: None,
            is_idempotent: false,
            mistake: None,
        }
    }

    /// A GET of a function by its name, which needs no trigger.
    pub fn function(name: impl Into<String>) -> Self {
        Self {
            function: Some(name.into()),
            ..Self::route("")
        }
    }

    /// The namespace of a function that is called by name; the client's by default.
    #[must_use]
    pub fn with_namespace(mut self, namespace: impl Into<String>) -> Self {
        self.namespace = Some(namespace.into());
        self
    }

    /// Calls an alias or a published version of the named function. It needs Fission `main`.
    #[must_use]
    pub fn with_alias(mut self, alias_or_version: impl Into<String>) -> Self {
        self.alias = Some(alias_or_version.into());
        self
    }

    /// Adds to the path. A function that is called by name sees this as its whole path.
    ///
    /// In the namespace `default`, Fission cannot tell the function `a` with the sub-path `/b` from
    /// the function `b` of a namespace `a`.
    #[must_use]
    pub fn with_sub_path(mut self, sub_path: impl AsRef<str>) -> Self {
        let (path, query) = self
            .path
            .split_at(self.path.find('?').unwrap_or(self.path.len()));
        let (path, sub_path) = (path.trim_end_matches('/'), absolute_path(sub_path.as_ref()));
        let query = match sub_path.contains('?') {
            true => query.replacen('?', "&", 1),
            false => query.to_owned(),
        };
        self.path = format!("{path}{sub_path}{query}");
        self
    }

    /// Adds a query parameter. Both parts are escaped.
    #[must_use]
    pub fn with_query(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.query.push((name.into(), value.into()));
        self
    }

    /// The method, such as `"POST"` or `http::Method::POST`, in any case.
    #[must_use]
    pub fn with_method(mut self, method: impl AsRef<str>) -> Self {
        let method = method.as_ref();
        match method.to_ascii_uppercase().parse() {
            Ok(method) => self.method = method,
            Err(_) => self.note_mistake(format!("{method:?} is not an HTTP method")),
        }
        self
    }

    /// Adds a header. With an `Authorization` header of your own, the client does not log in.
    #[must_use]
    pub fn with_header(mut self, name: impl AsRef<str>, value: impl AsRef<[u8]>) -> Self {
        let name = name.as_ref();
        match (
            name.parse::<HeaderName>(),
            HeaderValue::from_bytes(value.as_ref()),
        ) {
            (Ok(name), Ok(value)) => drop(self.headers.append(name, value)),
            (Err(_), _) => self.note_mistake(format!("{name:?} is not a header's name")),
            (_, Err(_)) => self.note_mistake(format!("the header {name} has an invalid value")),
        }
        self
    }

    /// The `Host` header, for a trigger that matches one host.
    #[must_use]
    pub fn with_host(mut self, host: impl AsRef<str>) -> Self {
        self.headers.remove(HOST);
        self.with_header(HOST, host.as_ref())
    }

    /// The request's body.
    #[must_use]
    pub fn with_body(mut self, body: impl Into<Bytes>) -> Self {
        self.body = Payload::Bytes(body.into());
        self
    }

    /// A JSON body, and its content type unless one is set.
    #[must_use]
    pub fn with_json(mut self, value: &(impl Serialize + ?Sized)) -> Self {
        let json = HeaderValue::from_static("application/json");
        self.headers.entry(CONTENT_TYPE).or_insert(json);
        match serde_json::to_vec(value) {
            Ok(body) => self.body = Payload::Bytes(body.into()),
            Err(error) => self.note_mistake(format!("cannot serialise the body as JSON: {error}")),
        }
        self
    }

    /// A body that is sent as it is produced, and so cannot be sent twice.
    ///
    /// A call by name is signed from v1.23, which needs the whole body first: it then passes
    /// through a temporary file.
    #[must_use]
    pub fn with_body_stream<E>(
        mut self,
        pieces: impl Stream<Item = Result<Bytes, E>> + Send + 'static,
    ) -> Self
    where
        E: Into<Box<dyn std::error::Error + Send + Sync>> + 'static,
    {
        let failed = |cause: E| {
            Error::new(ErrorKind::Io, "cannot read the request's body").with_source(cause)
        };
        self.body = Payload::Stream(pieces.map_err(failed).boxed(), None);
        self
    }

    /// Overrides the client's invoke timeout for this call.
    #[must_use]
    pub fn with_timeout(mut self, timeout: Duration) -> Self {
        self.timeout = Some(timeout);
        self
    }

    /// Says that running the function twice does no harm, so that the call may be repeated after
    /// a lost connection or a gateway's error. No method implies that, not even GET.
    #[must_use]
    pub fn idempotent(mut self) -> Self {
        self.is_idempotent = true;
        self
    }

    /// The function's name, for a call by name.
    pub fn function_name(&self) -> Option<&str> {
        self.function.as_deref()
    }

    /// The function's namespace. If none is set, [`Router`](crate::Router) fills in the client's for a call by name.
    pub fn namespace(&self) -> Option<&str> {
        self.namespace.as_deref()
    }

    /// The alias or version that is called.
    pub fn alias(&self) -> Option<&str> {
        self.alias.as_deref()
    }

    /// The route's path, or the sub-path of a call by name.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// The parameters that [`with_query`](Self::with_query) added.
    pub fn query(&self) -> &[(String, String)] {
        &self.query
    }

    /// The method.
    pub fn method(&self) -> &Method {
        &self.method
    }

    /// The headers.
    pub fn headers(&self) -> &HeaderMap {
        &self.headers
    }

    /// The body, unless it is a stream.
    pub fn body(&self) -> Option<&Bytes> {
        match &self.body {
            Payload::Bytes(bytes) => Some(bytes),
            Payload::Stream(..) => None,
        }
    }

    /// Whether the call was marked [`idempotent`](Self::idempotent).
    pub fn is_idempotent(&self) -> bool {
        self.is_idempotent
    }

    /// The same request with a method that gateways forward but no trigger can allow, so that it runs no function.
    pub(crate) fn into_probe(self) -> Self {
        self.with_method("PROPFIND").with_body("").idempotent()
    }

    /// The path without its query, which may hold secrets.
    pub(super) fn bare_path(&self) -> &str {
        self.path.split('?').next().unwrap_or_default()
    }

    fn note_mistake(&mut self, message: String) {
        self.mistake
            .get_or_insert(Error::new(ErrorKind::InvalidInput, message));
    }
}

/// Leaves out the query, the headers and the body, which may hold secrets.
impl fmt::Debug for Invocation {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        (formatter.debug_struct("Invocation"))
            .field("method", &self.method)
            .field("function", &self.function)
            .field("path", &self.bare_path())
            .finish_non_exhaustive()
    }
}
