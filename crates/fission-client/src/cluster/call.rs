//! One request to the Kubernetes API, and the meaning of its reply.

use std::fmt;

use bytes::Bytes;
use fission_types::{Diagnostic, Error, ErrorKind, Kind, Result};
use http::{HeaderMap, Method, StatusCode};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::body::blocking;
use crate::text::{append_query, escape, excerpt};

pub(crate) const JSON: &str = "application/json";
pub(crate) const FISSION_GROUP: &str = "fission.io";

/// Bodies above this size are parsed on a thread that may block.
const LARGE_BODY_BYTES: usize = 128 * 1024;

/// A collection in the Kubernetes API.
#[derive(Clone, Debug)]
pub(crate) struct Collection {
    group: &'static str,
    plural: &'static str,
    namespace: Option<String>,
}

impl Collection {
    pub(crate) fn new(group: &'static str, plural: &'static str, namespace: Option<&str>) -> Self {
        Self {
            group,
            plural,
            namespace: namespace.map(str::to_owned),
        }
    }

    pub(crate) fn core(plural: &'static str, namespace: &str) -> Self {
        Self::new("", plural, Some(namespace))
    }

    pub(crate) fn fission(kind: Kind, namespace: Option<&str>) -> Self {
        let namespace = namespace.filter(|_| kind.is_namespaced());
        Self::new(FISSION_GROUP, kind.plural(), namespace)
    }

    /// A request on the whole collection.
    pub(crate) fn call(&self, verb: Verb) -> Result<Call> {
        let mut target = match self.group {
            "" => "/api/v1".to_owned(),
            group => format!("/apis/{group}/v1"),
        };
        if let Some(namespace) = &self.namespace {
            target.push_str(&format!("/namespaces/{}", segment("namespace", namespace)?));
        }
        target.push_str(&format!("/{}", self.plural));
        let mut call = Call::at(target);
        call.verb = verb;
        call.collection = Some(self.clone());
        Ok(call)
    }

    /// A request on one object.
    pub(crate) fn call_on(&self, verb: Verb, name: &str) -> Result<Call> {
        let mut call = self.call(verb)?;
        call.target
            .push_str(&format!("/{}", segment("name", name)?));
        Ok(call)
    }
}

/// Refuses a name that would address something else, since the server decodes before it routes.
fn segment(what: &str, text: &str) -> Result<String> {
    if matches!(text, "" | "." | "..") || text.contains(['/', '%']) {
        let message = format!("{text:?} is not a valid {what}");
        return Err(Error::new(ErrorKind::InvalidInput, message)
            .with_help("use lower-case letters, digits and '-'"));
    }
    Ok(escape(text).to_string())
}

/// What a request does, as RBAC names it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Verb {
    Get,
    List,
    Watch,
    Create,
    Update,
    Patch,
    Delete,
}

impl Verb {
    pub(crate) fn method(self) -> Method {
        match self {
            Self::Get | Self::List | Self::Watch => Method::GET,
            Self::Create => Method::POST,
            Self::Update => Method::PUT,
            Self::Patch => Method::PATCH,
            Self::Delete => Method::DELETE,
        }
    }
}

impl fmt::Display for Verb {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&format!("{self:?}").to_lowercase())
    }
}

#[derive(Clone)]
pub(crate) struct Call {
    pub(crate) verb: Verb,
    pub(crate) target: String,
    pub(crate) accept: &'static str,
    pub(crate) body: Option<(&'static str, Bytes)>,
    /// Whether the request may be sent again when it may already have taken effect.
    pub(crate) is_repeatable: bool,
    collection: Option<Collection>,
    subresource: Option<&'static str>,
    alternative: Option<String>,
}

impl Call {
    /// A GET of a path that is no collection, such as discovery.
    pub(crate) fn at(target: impl Into<String>) -> Self {
        Self {
            verb: Verb::Get,
            target: target.into(),
            accept: JSON,
            body: None,
            is_repeatable: true,
            collection: None,
            subresource: None,
            alternative: None,
        }
    }

    pub(crate) fn subresource(mut self, name: &'static str) -> Self {
        self.target.push_str(&format!("/{name}"));
        self.subresource = Some(name);
        self
    }

    pub(crate) fn query(mut self, name: &str, value: impl fmt::Display) -> Self {
        append_query(&mut self.target, name, &value.to_string());
        self
    }

    pub(crate) fn query_if(self, name: &str, value: Option<impl fmt::Display>) -> Self {
        match value {
            Some(value) => self.query(name, value),
            None => self,
        }
    }

    pub(crate) fn metadata_only(mut self) -> Self {
        self.accept =
            "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
        self
    }

    pub(crate) fn with_body(mut self, content_type: &'static str, body: &Value) -> Self {
        self.body = Some((content_type, body.to_string().into()));
        self
    }

    /// Names the setting that makes this request needless, for when it is forbidden.
    pub(crate) fn avoided_by(mut self, setting: impl Into<String>) -> Self {
        self.alternative = Some(setting.into());
        self
    }

    /// The permission that the request needs, such as `get secrets in namespace fission`.
    pub(crate) fn permission(&self) -> String {
        let Some(collection) = &self.collection else {
            return format!("{} {}", self.verb, self.target);
        };
        let mut text = format!("{} {}", self.verb, collection.plural);
        if !collection.group.is_empty() {
            text.push_str(&format!(".{}", collection.group));
        }
        if let Some(subresource) = self.subresource {
            text.push_str(&format!("/{subresource}"));
        }
        match &collection.namespace {
            Some(namespace) => format!("{text} in namespace {namespace}"),
            None => format!("{text} cluster-wide"),
        }
    }

    /// The same permission, as an access review names it.
    pub(crate) fn resource_attributes(&self) -> Option<Value> {
        let collection = self.collection.as_ref()?;
        Some(serde_json::json!({
            "verb": self.verb.to_string(),
            "group": collection.group,
            "resource": collection.plural,
            "subresource": self.subresource.unwrap_or_default(),
            "namespace": collection.namespace.as_deref().unwrap_or_default(),
        }))
    }

    pub(crate) fn forbidden(&self, server_message: &str) -> Error {
        let permission = self.permission();
        let help = match &self.alternative {
            Some(setting) => format!("grant that permission, or set {setting}"),
            None => "grant that permission to this account".to_owned(),
        };
        let message = format!("this account may not {permission}: {server_message}");
        Error::new(ErrorKind::Forbidden, message).with_help(help)
    }
}

pub(crate) struct Reply {
    pub(crate) status: StatusCode,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Bytes,
}

impl Reply {
    pub(crate) async fn json<T: DeserializeOwned + Send + 'static>(self) -> Result<T> {
        let is_large = self.body.len() > LARGE_BODY_BYTES;
        let parse = move || {
            // serde's message can quote the body, which may be a Secret.
            serde_json::from_slice(&self.body).map_err(|error| {
                let message = format!(
                    "the reply is not what the Kubernetes API sends (line {}, column {})",
                    error.line(),
                    error.column()
                );
                Error::new(ErrorKind::Corrupt, message).with_help("check the kubeconfig's server")
            })
        };
        if is_large {
            blocking(parse).await
        } else {
            parse()
        }
    }

    /// The `Status` object that the API server explains a refusal with, or null.
    fn explanation(&self) -> Value {
        let parsed: Value = serde_json::from_slice(&self.body).unwrap_or_default();
        if parsed["kind"] == "Status" {
            parsed
        } else {
            Value::Null
        }
    }

    fn message(&self) -> String {
        let explanation = self.explanation();
        let message = explanation["message"].as_str();
        message.map_or_else(|| excerpt(&self.body), str::to_owned)
    }

    /// Whether the same request may well succeed later.
    pub(crate) fn is_transient(&self) -> bool {
        matches!(self.status.as_u16(), 429 | 500 | 502..=504)
            && self.kind() == ErrorKind::Unavailable
    }

    fn kind(&self) -> ErrorKind {
        let message = self.message();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| message.contains(phrase));
        match self.status.as_u16() {
            // Webhooks, quotas and terminating namespaces refuse with 403 too.
            400..500 if says(&["admission webhook", "AdmissionPolicy"]) => ErrorKind::InvalidInput,
            403 if says(&["exceeded quota", "being terminated"]) => ErrorKind::InvalidInput,
            400 | 415 | 422 => ErrorKind::InvalidInput,
            401 => ErrorKind::Unauthorized,
            403 => ErrorKind::Forbidden,
            404 if self.is_unknown_path() => ErrorKind::NotInstalled,
            404 => ErrorKind::NotFound,
            405 => ErrorKind::Unsupported,
            409 if self.explanation()["reason"] == "AlreadyExists" => ErrorKind::AlreadyExists,
            409 | 410 => ErrorKind::Conflict,
            413 => ErrorKind::LimitExceeded,
            500 if says(&["too large", "larger than max"]) => ErrorKind::LimitExceeded,
            500 if says(&["failed to create typed patch"]) => ErrorKind::InvalidInput,
            429 | 500.. => ErrorKind::Unavailable,
            _ => ErrorKind::Corrupt,
        }
    }

    fn is_unknown_path(&self) -> bool {
        self.explanation().is_null()
            || self.message() == "the server could not find the requested resource"
    }

    pub(crate) fn error(&self, call: &Call) -> Error {
        let (kind, message) = (self.kind(), self.message());
        let error = |message: String| Error::new(kind, message);
        let error = match kind {
            ErrorKind::Forbidden => call.forbidden(&message),
            ErrorKind::Unauthorized => {
                error("the Kubernetes API refused the kubeconfig's credentials".to_owned())
                    .with_help("log in to the cluster again; `kubectl auth whoami` checks it")
            }
            ErrorKind::NotInstalled => not_installed(call),
            ErrorKind::InvalidInput => error(message).with_diagnostics(self.causes()),
            ErrorKind::NotFound | ErrorKind::AlreadyExists | ErrorKind::Conflict => error(message),
            _ => error(format!(
                "the Kubernetes API answered {} when asked to {}: {message}",
                self.status,
                call.permission()
            )),
        };
        error.with_status(self.status.as_u16())
    }

    fn causes(&self) -> Vec<Diagnostic> {
        let explanation = self.explanation();
        let causes = explanation["details"]["causes"].as_array();
        let diagnostic = |cause: &Value| {
            let diagnostic = Diagnostic::error("server-refusal", cause["message"].as_str()?);
            Some(diagnostic.with_field(cause["field"].as_str()?))
        };
        causes
            .into_iter()
            .flatten()
            .filter_map(diagnostic)
            .collect()
    }
}

fn not_installed(call: &Call) -> Error {
    let message = match &call.collection {
        Some(collection) if collection.group != FISSION_GROUP => {
            let message = format!("the Kubernetes API does not serve {}", collection.plural);
            return Error::new(ErrorKind::Unsupported, message);
        }
        Some(collection) => format!(
            "Fission is not installed on this cluster, or its release has no {}",
            collection.plural
        ),
        None => "Fission is not installed on this cluster: it does not serve fission.io/v1".into(),
    };
    Error::new(ErrorKind::NotInstalled, message)
        .with_help("check the kubeconfig's context, or install Fission's CRDs and Helm chart")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn refusal(status: u16, message: &str) -> Reply {
        Reply {
            status: StatusCode::from_u16(status).unwrap(),
            headers: HeaderMap::new(),
            body: json!({"kind": "Status", "message": message})
                .to_string()
                .into(),
        }
    }

    #[test]
    fn a_name_cannot_address_another_path() {
        let secrets = Collection::core("secrets", "team");
        for name in ["", ".", "..", "a/status", "a%2Fb", "../../other/secrets/x"] {
            assert!(secrets.call_on(Verb::Get, name).is_err(), "{name}");
            assert!(Collection::core("pods", name).call(Verb::List).is_err());
        }
        let call = secrets.call_on(Verb::Get, "a?b#c").unwrap();
        assert_eq!(call.target, "/api/v1/namespaces/team/secrets/a%3Fb%23c");
    }

    #[test]
    fn permanent_failures_are_not_retried() {
        for (status, message, kind) in [
            (
                500,
                "etcdserver: request is too large",
                ErrorKind::LimitExceeded,
            ),
            (
                500,
                "failed to create typed patch object",
                ErrorKind::InvalidInput,
            ),
            (
                403,
                "admission webhook \"v\" denied it",
                ErrorKind::InvalidInput,
            ),
            (500, "failed calling webhook", ErrorKind::Unavailable),
            (429, "slow down", ErrorKind::Unavailable),
        ] {
            let reply = refusal(status, message);
            assert_eq!(reply.kind(), kind, "{message}");
            assert_eq!(reply.is_transient(), kind == ErrorKind::Unavailable);
        }
    }
}
