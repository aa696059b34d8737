//! Why a request failed, as a status and `{error, ...}`.

use crate::say::say;
use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use fission_sdk::validate::codes::{ROUTE_CONFLICT, ROUTE_OVERLAP};
use fission_sdk::{Diagnostic, Error, ErrorKind};
use serde_json::{Value, json};

pub(crate) type Outcome<T> = Result<T, Failure>;

#[derive(Clone, Debug)]
pub(crate) struct Failure {
    status: StatusCode,
    message: String,
    diagnostics: Vec<Diagnostic>,
    log: Option<String>,
    /// Whether the message may describe the console's account, the cluster or another namespace.
    is_for_operator: bool,
}

impl Failure {
    pub(crate) fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self {
            status,
            message: message.into(),
            diagnostics: Vec::new(),
            log: None,
            is_for_operator: false,
        }
    }

    pub(crate) fn bad_request(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub(crate) fn not_found(message: impl Into<String>) -> Self {
        Self::new(StatusCode::NOT_FOUND, message)
    }

    /// Puts the name of `file` in front of the message, unless the message has it.
    pub(crate) fn about(mut self, file: &str) -> Self {
        if !self.message.contains(file) {
            self.message = format!("{file}: {}", self.message);
        }
        self
    }

    /// Adds the diagnostics, and their errors to the message.
    pub(crate) fn with_diagnostics(mut self, diagnostics: Vec<Diagnostic>) -> Self {
        for diagnostic in diagnostics
            .iter()
            .filter(|diagnostic| diagnostic.is_error())
        {
            let place = match (&diagnostic.file, diagnostic.line) {
                (Some(file), Some(line)) => format!("{file}, line {line}: "),
                (Some(file), None) => format!("{file}: "),
                (None, Some(line)) => format!("line {line}: "),
                (None, None) => String::new(),
            };
            self.message += &format!("\n{place}{}", diagnostic.message);
        }
        self.diagnostics = diagnostics;
        self
    }

    /// What a tenant is told. Whatever is held back goes to the console's log.
    pub(crate) fn for_tenant(self) -> Self {
        if !self.is_for_operator {
            return self;
        }
        say!("warning: {}", self.message);
        match self.status {
            StatusCode::CONFLICT => Self::new(self.status, "the route is taken: choose another"),
            _ => Self::new(
                self.status,
                "the cluster did not carry this out; the console's log says why",
            ),
        }
    }

    /// As `for_tenant`, but logs nothing. It is for requests that the page repeats, which would flood the log.
    pub(crate) fn in_short(self, message: &str) -> Self {
        if self.is_for_operator {
            Self::new(self.status, message)
        } else {
            self
        }
    }

    pub(crate) fn to_json(&self) -> Value {
        let mut body = json!({"error": self.message});
        if !self.diagnostics.is_empty() {
            body["diagnostics"] = json!(self.diagnostics);
        }
        if let Some(log) = &self.log {
            body["log"] = json!(log);
        }
        body
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let status = status_of(&error);
        let is_about_own_objects = status.is_client_error()
            || error.kind() == ErrorKind::NotServing
            || (error.kind() == ErrorKind::Cancelled && error.unrestored().is_empty());
        let mut failure =
            Self::new(status, headline(&error)).with_diagnostics(error.diagnostics().to_vec());
        for unrestored in error.unrestored() {
            failure.message += &format!("\nnot restored: {}", headline(unrestored));
        }
        if let Some(help) = usable_help(&error) {
            failure.message += &format!("\n{help}");
        }
        failure.log = error.log().map(str::to_owned);
        // The trigger that holds the route may be another namespace's.
        failure.is_for_operator = !is_about_own_objects || has_taken_route(&error);
        failure
    }
}

/// The API has no way to adopt an object, or to raise one of the SDK's limits.
fn usable_help(error: &Error) -> Option<&str> {
    match error.kind() {
        ErrorKind::NotOwned => Some("choose another name"),
        ErrorKind::LimitExceeded => None,
        _ => error.help(),
    }
}

fn headline(error: &Error) -> String {
    match error.object() {
        Some(object) => format!("{object}: {}", error.message()),
        None => error.message().to_owned(),
    }
}

fn has_taken_route(error: &Error) -> bool {
    error.diagnostics().iter().any(|found| {
        found.is_error() && [ROUTE_CONFLICT, ROUTE_OVERLAP].contains(&found.code.as_str())
    })
}

fn status_of(error: &Error) -> StatusCode {
    match error.kind() {
        _ if has_taken_route(error) => StatusCode::CONFLICT,
        ErrorKind::InvalidInput
        | ErrorKind::Validation
        | ErrorKind::BuildFailed
        | ErrorKind::Unsupported => StatusCode::BAD_REQUEST,
        ErrorKind::NotFound => StatusCode::NOT_FOUND,
        ErrorKind::AlreadyExists | ErrorKind::Conflict | ErrorKind::NotOwned => {
            StatusCode::CONFLICT
        }
        ErrorKind::LimitExceeded => StatusCode::PAYLOAD_TOO_LARGE,
        // Only a console that is stopping cancels a change.
        ErrorKind::Cancelled => StatusCode::SERVICE_UNAVAILABLE,
        ErrorKind::Timeout => StatusCode::GATEWAY_TIMEOUT,
        ErrorKind::Io | ErrorKind::Other => StatusCode::INTERNAL_SERVER_ERROR,
        // A refusal by the cluster is about the console's account, not about the caller's token.
        _ => StatusCode::BAD_GATEWAY,
    }
}

/// The response carries the failure as an extension, so that the admission layer can redact it for a tenant.
impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let mut response = (self.status, Json(self.to_json())).into_response();
        response.extensions_mut().insert(self);
        response
    }
}
