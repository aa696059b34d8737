//! The API server's errors.

use serde_json::{Value, json};

use crate::json::Fields as _;
use crate::wire::{Response, json_reply};

/// A Kubernetes `Status` that reports a failure.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub(crate) struct Refusal {
    pub(crate) code: u16,
    pub(crate) message: String,
    reason: &'static str,
    details: Option<Box<Value>>,
}

/// A field that makes an object invalid.
#[derive(Debug, serde::Serialize)]
pub(super) struct Cause {
    field: String,
    message: String,
    reason: &'static str,
}

impl Cause {
    pub(super) fn new(field: impl Into<String>, message: impl Into<String>) -> Self {
        Self {
            field: field.into(),
            message: message.into(),
            reason: "FieldValueInvalid",
        }
    }

    pub(super) fn required(field: impl Into<String>) -> Self {
        Self {
            reason: "FieldValueRequired",
            ..Self::new(field, "Required value")
        }
    }
}

impl Refusal {
    pub(crate) fn new(code: u16, message: impl Into<String>) -> Self {
        let reason = match code {
            400 => "BadRequest",
            401 => "Unauthorized",
            403 => "Forbidden",
            404 => "NotFound",
            405 => "MethodNotAllowed",
            409 => "Conflict",
            410 => "Expired",
            413 => "RequestEntityTooLarge",
            415 => "UnsupportedMediaType",
            422 => "Invalid",
            429 => "TooManyRequests",
            500 => "InternalError",
            503 => "ServiceUnavailable",
            504 => "Timeout",
            _ => "",
        };
        Self {
            code,
            message: message.into(),
            reason,
            details: None,
        }
    }

    pub(super) fn with_reason(self, reason: &'static str) -> Self {
        Self { reason, ..self }
    }

    pub(super) fn with_details(self, details: Value) -> Self {
        Self {
            details: Some(Box::new(details)),
            ..self
        }
    }

    pub(super) fn invalid(object: &Value, causes: &[Cause]) -> Self {
        let (kind, name) = (object.text("/kind"), object.name());
        let (group, _) = object
            .text("/apiVersion")
            .rsplit_once('/')
            .unwrap_or_default();
        let describe = |cause: &Cause| format!("{}: {}", cause.field, cause.message);
        let text = match causes {
            [only] => describe(only),
            _ => format!(
                "[{}]",
                Vec::from_iter(causes.iter().map(describe)).join(", ")
            ),
        };
        let subject = format!("{kind}.{group}");
        let message = format!(
            "{} {name:?} is invalid: {text}",
            subject.trim_end_matches('.')
        );
        let details = json!({"name": name, "group": group, "kind": kind, "causes": causes});
        Self::new(422, message).with_details(details)
    }

    pub(super) fn status(&self) -> Value {
        let mut status = json!({
            "kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Failure",
            "message": self.message, "reason": self.reason, "code": self.code,
        });
        if let Some(details) = &self.details {
            status.put("/details", (**details).clone());
        }
        status
    }

    /// The event with which a watch reports this.
    pub(super) fn event(&self) -> String {
        format!("{}\n", json!({"type": "ERROR", "object": self.status()}))
    }
}

impl From<Refusal> for Response {
    fn from(refusal: Refusal) -> Self {
        json_reply(refusal.code, &refusal.status())
    }
}
