use std::collections::BTreeMap;
use std::fmt;

use fission_types::Manifest;
use serde::{Deserialize, Serialize};

/// The annotation that stores a Function's [`HealthCheck`], which every deploy then runs on new code or pods. Its value
/// is a JSON object with a `path`, and optionally `method`, `status`, `headers` and `body`.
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

/// A call that new code must pass before it gets traffic. By default the call is `GET /`, and any 2xx status passes.
///
/// The call goes to a temporary copy of the function that has no route. It runs the handler, with all its side effects.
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
    /// The only status that passes. If `None`, any 2xx status passes.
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

    /// Accepts only `status`, instead of any 2xx status.
    #[must_use]
    pub fn with_status(mut self, status: u16) -> Self {
        self.status = Some(status);
        self
    }

    /// Reads the check that is stored in the [`HEALTH_CHECK`] annotation of `function`.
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

    /// Stores the check on `function`, so that a restart, a new Secret or a rollback runs it too.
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

/// Omits the headers and body, which may hold a credential.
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
