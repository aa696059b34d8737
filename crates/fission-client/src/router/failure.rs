//! Distinguishing the router's own error replies from a function's.

use std::fmt;

use http::{HeaderMap, StatusCode};
use serde_json::Value;

use crate::text::html_title;

pub(super) const REQUEST_ID_HEADER: &str = "x-fission-request-id";
const COMPONENT_HEADER: &str = "x-fission-component";
const PROXY_ERROR_TEXT: &[u8] = b"error sending request to function";

/// Why a reply came from the router, or from a gateway in front of it, and not from the function.
///
/// From v1.27 the router marks its own replies with a header. On earlier releases they are recognised by their fixed
/// bodies, which a function could imitate, and which a reply to `HEAD` lacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum RouterFailure {
    /// No trigger matches the path, or there is no such function.
    NoRoute,
    /// A trigger matches the path, but not the method.
    MethodNotAllowed,
    /// The request's body is too large.
    BodyTooLarge,
    /// The function could not be loaded into a pod.
    SpecializationFailed,
    /// The function is at its concurrency limit.
    CapacityExceeded,
    /// The executor did not provide a pod.
    ExecutorUnavailable,
    /// The router could not connect to the function's pod.
    FunctionUnreachable,
    /// The function died, or ran past its `functionTimeout`: the router reports both alike.
    FunctionInterrupted,
    /// The function did not answer in time.
    Timeout,
    /// The router failed and gave no reason. Up to v1.26 it never gives one.
    Unexplained,
    /// An ingress or load balancer answered with its own error page.
    Gateway,
}

impl RouterFailure {
    /// Whether the function may have run, wholly or in part.
    pub fn may_have_run(self) -> bool {
        matches!(
            self,
            Self::FunctionInterrupted | Self::Timeout | Self::Unexplained | Self::Gateway
        )
    }

    /// Whether a retry may help. A missing route or a failed load would only fail again.
    pub(super) fn is_transient(self) -> bool {
        matches!(
            self,
            Self::CapacityExceeded
                | Self::ExecutorUnavailable
                | Self::FunctionUnreachable
                | Self::FunctionInterrupted
                | Self::Unexplained
                | Self::Gateway
        )
    }

    /// A stable name in snake case, for scripts.
    pub fn as_str(self) -> &'static str {
        self.texts().0
    }

    fn texts(self) -> (&'static str, &'static str) {
        match self {
            Self::NoRoute => ("no_route", "the router has no such route or function"),
            Self::MethodNotAllowed => {
                ("method_not_allowed", "the route does not allow this method")
            }
            Self::BodyTooLarge => ("body_too_large", "the request's body is too large"),
            Self::SpecializationFailed => {
                ("specialization_failed", "the function could not be loaded")
            }
            Self::CapacityExceeded => (
                "capacity_exceeded",
                "the function is at its concurrency limit",
            ),
            Self::ExecutorUnavailable => {
                ("executor_unavailable", "the executor did not provide a pod")
            }
            Self::FunctionUnreachable => (
                "function_unreachable",
                "the router cannot connect to the function's pod",
            ),
            Self::FunctionInterrupted => (
                "function_interrupted",
                "the function died or ran out of time",
            ),
            Self::Timeout => ("timeout", "the function did not answer in time"),
            Self::Unexplained => ("unexplained", "the router got no answer from the function"),
            Self::Gateway => ("gateway", "a gateway in front of the router failed"),
        }
    }

    /// Whether a reply with this status and these headers could be the router's, so that its body must be checked.
    pub(super) fn is_possible(status: StatusCode, headers: &HeaderMap) -> bool {
        matches!(
            status.as_u16(),
            401 | 404 | 405 | 413 | 429 | 500 | 502..=504
        ) || status.as_u16() >= 400 && headers.contains_key(COMPONENT_HEADER)
    }

    pub(super) fn of(status: StatusCode, headers: &HeaderMap, body: &[u8]) -> Option<Self> {
        if !Self::is_possible(status, headers) {
            return None;
        }
        if headers.contains_key(COMPONENT_HEADER) {
            return Some(Self::attributed(body));
        }
        let was_routed = headers.contains_key(REQUEST_ID_HEADER);
        match (status.as_u16(), body) {
            (429, PROXY_ERROR_TEXT) => Some(Self::CapacityExceeded),
            (500 | 502 | 503, PROXY_ERROR_TEXT) => Some(Self::Unexplained),
            (504, b"no response from function before timeout") => Some(Self::Timeout),
            (404, _) if headers.contains_key("x-fission-route-miss") => Some(Self::NoRoute),
            (404, b"404 page not found\n") => Some(Self::NoRoute),
            (405, b"405 method not allowed\n") => Some(Self::MethodNotAllowed),
            _ if was_routed => None,
            (405, b"") => Some(Self::MethodNotAllowed),
            (413, b"") => Some(Self::BodyTooLarge),
            (504, b"") => Some(Self::Timeout),
            (413, _) if is_stock_page(status, body) => Some(Self::BodyTooLarge),
            (502..=504, _) if is_stock_page(status, body) => Some(Self::Gateway),
            _ => None,
        }
    }

    fn attributed(body: &[u8]) -> Self {
        let report: Value = serde_json::from_slice(body).unwrap_or_default();
        match report["reason"].as_str().unwrap_or_default() {
            "specialization_failed" => Self::SpecializationFailed,
            "capacity_exceeded" => Self::CapacityExceeded,
            "executor_unavailable" => Self::ExecutorUnavailable,
            "connection_refused" | "dial_error" => Self::FunctionUnreachable,
            "function_error" => Self::FunctionInterrupted,
            "function_timeout" | "stream_idle" | "stream_max_duration" => Self::Timeout,
            _ => Self::Unexplained,
        }
    }
}

/// Proxies title their pages like `502 Bad Gateway`.
fn is_stock_page(status: StatusCode, body: &[u8]) -> bool {
    html_title(body).is_some_and(|title| title.contains(status.as_str()))
}

impl fmt::Display for RouterFailure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.texts().1)
    }
}

#[cfg(test)]
mod tests {
    use super::RouterFailure::*;
    use super::*;

    #[test]
    fn a_functions_own_errors_are_not_the_routers() {
        let page = "<html><title>502 Bad Gateway</title></html>";
        let cases: [(u16, &[&'static str], &str, _); 11] = [
            (404, &[], "404 page not found\n", Some(NoRoute)),
            (404, &[], "no such order", None),
            (
                500,
                &[],
                "error sending request to function",
                Some(Unexplained),
            ),
            (
                500,
                &[REQUEST_ID_HEADER],
                r#"{"reason":"function_error"}"#,
                None,
            ),
            (
                500,
                &[COMPONENT_HEADER],
                r#"{"reason":"dial_error"}"#,
                Some(FunctionUnreachable),
            ),
            (
                500,
                &[COMPONENT_HEADER],
                r#"{"reason":"of a later release"}"#,
                Some(Unexplained),
            ),
            (405, &[], "", Some(MethodNotAllowed)),
            (504, &[REQUEST_ID_HEADER], "", None),
            (502, &[], page, Some(Gateway)),
            (502, &[REQUEST_ID_HEADER], page, None),
            (200, &[COMPONENT_HEADER], "404 page not found\n", None),
        ];
        for (status, names, body, expected) in cases {
            let mut headers = HeaderMap::new();
            for name in names {
                headers.insert(*name, 1.into());
            }
            let status = StatusCode::from_u16(status).unwrap();
            assert_eq!(
                RouterFailure::of(status, &headers, body.as_bytes()),
                expected,
                "{body}"
            );
        }
    }
}
