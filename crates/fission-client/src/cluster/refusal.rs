//! Turning the Kubernetes API's error replies into errors.

use fission_types::{Diagnostic, Error, ErrorKind};
use http::StatusCode;
use kube::core::Status;
use kube::core::response::StatusCause;

use super::call::{Call, FISSION_GROUP};
use crate::text::excerpt;

pub(super) fn explain(call: &Call, code: StatusCode, body: &[u8]) -> Error {
    // A body that is not a `Status` comes from a proxy, or means that the server does not know the path.
    let status = serde_json::from_slice(body).ok().filter(Status::is_failure);
    let status = status.unwrap_or_else(|| Status {
        message: excerpt(body),
        ..Status::default()
    });
    let (kind, message) = (kind(code, &status), &status.message);
    let error = match (kind, &call.permission) {
        (ErrorKind::Forbidden, Some(permission)) => permission.forbidden(message),
        (ErrorKind::Unauthorized, _) => Error::new(
            kind,
            "the Kubernetes API refused the kubeconfig's credentials",
        )
        .with_help("log in to the cluster again; `kubectl auth whoami` checks it"),
        (ErrorKind::NotInstalled, _) => not_installed(call),
        (ErrorKind::InvalidInput, _) => {
            Error::new(kind, message).with_diagnostics(causes(&status).filter_map(diagnostic))
        }
        (ErrorKind::NotFound | ErrorKind::AlreadyExists | ErrorKind::Conflict, _) => {
            Error::new(kind, message)
        }
        _ => Error::new(
            kind,
            format!("the Kubernetes API answered {code} when asked to {call}: {message}"),
        ),
    };
    error.with_status(code.as_u16())
}

fn kind(code: StatusCode, status: &Status) -> ErrorKind {
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| status.message.contains(phrase));
    match code.as_u16() {
        // Webhooks, quotas and terminating namespaces refuse with 403 too.
        400..500 if says(&["admission webhook", "AdmissionPolicy"]) => ErrorKind::InvalidInput,
        403 if says(&["exceeded quota", "being terminated"]) => ErrorKind::InvalidInput,
        400 | 415 | 422 => ErrorKind::InvalidInput,
        401 => ErrorKind::Unauthorized,
        403 => ErrorKind::Forbidden,
        404 if is_unknown_path(status) => ErrorKind::NotInstalled,
        404 => ErrorKind::NotFound,
        405 => ErrorKind::Unsupported,
        409 if status.is_already_exists() => ErrorKind::AlreadyExists,
        409 | 410 => ErrorKind::Conflict,
        413 => ErrorKind::LimitExceeded,
        500 if says(&["too large", "larger than max"]) => ErrorKind::LimitExceeded,
        500 if says(&["failed to create typed patch"]) => ErrorKind::InvalidInput,
        504 if is_history_lost(status) => ErrorKind::Conflict,
        429 | 500.. => ErrorKind::Unavailable,
        _ => ErrorKind::Corrupt,
    }
}

/// Whether a `resourceVersion` is too old for the server, or too new, as after a restore from a backup.
pub(crate) fn is_history_lost(status: &Status) -> bool {
    status.code == 410 || causes(status).any(|cause| cause.reason == "ResourceVersionTooLarge")
}

fn is_unknown_path(status: &Status) -> bool {
    !status.is_failure() || status.message == "the server could not find the requested resource"
}

fn causes(status: &Status) -> impl Iterator<Item = &StatusCause> {
    status.details.iter().flat_map(|details| &details.causes)
}

fn diagnostic(cause: &StatusCause) -> Option<Diagnostic> {
    let diagnostic = Diagnostic::error("server-refusal", &cause.message);
    (!cause.field.is_empty()).then(|| diagnostic.with_field(&cause.field))
}

fn not_installed(call: &Call) -> Error {
    let permission = call.permission.as_ref();
    let message = match permission.map(|needed| &needed.collection.resource) {
        Some(resource) if resource.group != FISSION_GROUP => {
            let message = format!("the Kubernetes API does not serve {}", resource.plural);
            return Error::new(ErrorKind::Unsupported, message);
        }
        Some(resource) => format!(
            "Fission is not installed on this cluster, or its release has no {}",
            resource.plural
        ),
        None => "Fission is not installed on this cluster: it does not serve fission.io/v1".into(),
    };
    Error::new(ErrorKind::NotInstalled, message)
        .with_help("check the kubeconfig's context, or install Fission's CRDs and Helm chart")
}

#[cfg(test)]
mod tests {
    use fission_types::ErrorKind::*;
    use k8s_openapi::api::coordination::v1::Lease;
    use serde_json::{Value, json};

    use super::*;
    use crate::cluster::Collection;

    fn kind_of(code: u16, body: &Value) -> ErrorKind {
        let call = Collection::namespaced::<Lease>("team").get("a").unwrap();
        let code = StatusCode::from_u16(code).unwrap();
        explain(&call, code, body.to_string().as_bytes()).kind()
    }

    #[test]
    fn only_transient_failures_are_unavailable() {
        for (code, message, kind) in [
            (500, "etcdserver: request is too large", LimitExceeded),
            (500, "failed to create typed patch object", InvalidInput),
            (403, "admission webhook \"v\" denied it", InvalidInput),
            (403, "leases is forbidden", Forbidden),
            (500, "failed calling webhook", Unavailable),
            (429, "slow down", Unavailable),
        ] {
            let status = json!(Status::failure(message, ""));
            assert_eq!(kind_of(code, &status), kind, "{message}");
        }
        let details = json!({"causes": [{"reason": "ResourceVersionTooLarge"}]});
        let too_new = json!({"status": "Failure", "details": details});
        assert_eq!(kind_of(504, &too_new), Conflict);
    }

    #[test]
    fn a_proxys_404_does_not_say_that_the_object_is_absent() {
        assert_eq!(kind_of(404, &json!({"message": "Not Found"})), Unsupported);
        assert_eq!(kind_of(404, &json!(Status::failure("", ""))), NotFound);
    }
}
