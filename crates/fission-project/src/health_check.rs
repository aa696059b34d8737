use std::collections::BTreeMap;
use std::fmt;

use fission_types::Manifest;
use serde::{Deserialize, Serialize};

/// Annotation of a Function: the call that any deploy makes to its new code or pods. It is a JSON
/// object with a `path`, and optionally `method`, `status`, `headers` and `body`.
pub const HEALTH_CHECK: &str = "fission-sdk/health-check";

#[derive(Serialize, Deserialize)]
struct Stored {
    path: String,
    method: Option<String>,
    status: Option<u16>,
    #[serde(default)]
    headers: BTreeMap<String, String>,
    #[serde(default)]
    body: String,
}

/// A call that new code must answer well before it gets traffic. By default that is `GET /`, and
/// any 2xx status.
///
/// The call goes by name to a temporary copy of the function, which no route leads to. It runs the
/// handler, with all its effects.
///
/// ```
/// use fission_project::HealthCheck;
///
/// let check = HealthCheck::default().with_path("/items").with_header("accept", "text/csv").with_status(204);
/// assert!(check.accepts(204) && !check.accepts(200));
/// ```
#[derive(Clone, PartialEq)]
#[non_exhaustive]
pub struct HealthCheck {
    /// The method of the call.
    pub method: String,
    /// The path that the function receives.
    pub path: String,
    /// The headers of the call.
    pub headers: Vec<(String, String)>,
    /// The body of the call.
    pub body: Vec<u8>,
    /// The one status that passes, if not any 2xx.
    pub status: Option<u16>,
}

impl Default for HealthCheck {
    fn default() -> Self {
        Self {
            method: "GET".into(),
            path: String::new(),
            headers: Vec::new(),
            body: Vec::new(),
            status: None,
        }
    }
}

impl HealthCheck {
    /// The method of the call.
    #[must_use]
    pub fn with_method(mut self, method: impl Into<String>) -> Self {
        self.method = method.into();
        self
    }

    /// The path that the function receives.
    #[must_use]
    pub fn with_path(mut self, path: impl Into<String>) -> Self {
        self.path = path.into();
        self
    }

    /// Adds a header to the call.
    #[must_use]
    pub fn with_header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// The body of the call.
    #[must_use]
    pub fn with_body(mut self, body: impl Into<Vec<u8>>) -> Self {
        self.body = body.into();
        self
    }

    /// The one status that passes.
    #[must_use]
    pub fn with_status(mut self, status: u16) -> Self {
        self.status = Some(status);
        self
    }

    /// The check that is kept on `function`, in [`HEALTH_CHECK`].
    pub fn of(function: &Manifest) -> Option<Self> {
        let stored: Stored = serde_json::from_str(function.annotation(HEALTH_CHECK)?).ok()?;
        Some(Self {
            method: stored.method.unwrap_or(Self::default().method),
            path: stored.path,
            headers: Vec::from_iter(stored.headers),
            body: stored.body.into(),
            status: stored.status,
        })
    }

    /// Keeps it on `function`, so that a restart, a new Secret or a rollback makes the call too.
    pub(crate) fn store(&self, function: &mut Manifest) {
        let stored = Stored {
            path: self.path.clone(),
            method: Some(self.method.clone()),
            status: self.status,
            headers: self.headers.iter().cloned().collect(),
            body: String::from_utf8_lossy(&self.body).into(),
        };
        function.set_annotation(
            HEALTH_CHECK,
            serde_json::to_string(&stored).unwrap_or_default(),
        );
    }

    /// Whether a reply with `status` passes.
    pub fn accepts(&self, status: u16) -> bool {
        (self.status).map_or((200..300).contains(&status), |expected| status == expected)
    }
}

/// Headers and body stay out, since they may hold a credential.
impl fmt::Debug for HealthCheck {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("HealthCheck")
            .field("method", &self.method)
            .field("path", &self.path)
            .field("status", &self.status)
            .finish_non_exhaustive()
    }
}
