//! The Kubernetes API client that the sandbox's Fission components use.

use std::future::ready;
use std::sync::Arc;

use bytes::Bytes;
use fission_types::Kind;
use futures::{Stream, StreamExt as _};
use http::Method;
use serde_json::{Value, json};

use super::{Account, ApiServer, Refusal};
use crate::json::{Fields as _, Key};
use crate::wire::{Response, lines, read_body};

/// The objects of one kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Collection {
    root: &'static str,
    plural: &'static str,
}

impl Collection {
    pub(crate) const CONFIG_MAPS: Self = Self::new("/api/v1", "configmaps");
    pub(crate) const DEPLOYMENTS: Self = Self::new("/apis/apps/v1", "deployments");
    pub(crate) const INGRESSES: Self = Self::new("/apis/networking.k8s.io/v1", "ingresses");
    pub(crate) const NAMESPACES: Self = Self::new("/api/v1", "namespaces");
    pub(crate) const PODS: Self = Self::new("/api/v1", "pods");
    pub(crate) const SECRETS: Self = Self::new("/api/v1", "secrets");
    pub(crate) const SERVICES: Self = Self::new("/api/v1", "services");

    pub(super) const fn new(root: &'static str, plural: &'static str) -> Self {
        Self { root, plural }
    }

    fn path(self, namespace: &str) -> String {
        let Self { root, plural } = self;
        match segment(namespace).as_str() {
            "" => format!("{root}/{plural}"),
            namespace => format!("{root}/namespaces/{namespace}/{plural}"),
        }
    }

    fn object_path(self, (namespace, name): &Key) -> String {
        format!("{}/{}", self.path(namespace), segment(name))
    }
}

/// Names come from users' objects, and must stay one segment of the path.
fn segment(name: &str) -> String {
    const ESCAPED: &percent_encoding::AsciiSet = &percent_encoding::NON_ALPHANUMERIC.remove(b'-');
    percent_encoding::utf8_percent_encode(name, ESCAPED).to_string()
}

impl From<Kind> for Collection {
    fn from(kind: Kind) -> Self {
        Self::new("/apis/fission.io/v1", kind.plural())
    }
}

type Answer = Result<Value, Refusal>;

/// Calls the API server directly, bypassing the request log and injected faults.
#[derive(Clone)]
pub(crate) struct Cluster {
    server: Arc<dyn ApiServer>,
    account: Account,
}

impl Cluster {
    pub(crate) fn new(server: Arc<dyn ApiServer>) -> Self {
        Self {
            server,
            account: Account::Administrator,
        }
    }

    pub(super) fn acting_as(&self, account: Account) -> Self {
        Self {
            account,
            ..self.clone()
        }
    }

    pub(crate) async fn get(&self, collection: impl Into<Collection>, key: &Key) -> Answer {
        if key.1.is_empty() {
            return Err(Refusal::new(400, "resource name may not be empty"));
        }
        self.call(Method::GET, &collection.into().object_path(key), None)
            .await
    }

    pub(crate) async fn list(&self, collection: impl Into<Collection>) -> Answer {
        self.call(Method::GET, &collection.into().path(""), None)
            .await
    }

    pub(crate) async fn create(&self, collection: impl Into<Collection>, object: &Value) -> Answer {
        let path = collection.into().path(object.namespace());
        self.call(Method::POST, &path, Some(object)).await
    }

    /// Creates an object, or merges it into the one that exists.
    pub(crate) async fn put(&self, collection: Collection, object: &Value) -> Answer {
        match self.create(collection, object).await {
            Err(refusal) if refusal.code == 409 => {
                self.patch(collection, &object.key(), object).await
            }
            outcome => outcome,
        }
    }

    pub(crate) async fn replace(
        &self,
        collection: impl Into<Collection>,
        object: &Value,
    ) -> Answer {
        let path = collection.into().object_path(&object.key());
        self.call(Method::PUT, &path, Some(object)).await
    }

    pub(crate) async fn patch(
        &self,
        collection: impl Into<Collection>,
        key: &Key,
        patch: &Value,
    ) -> Answer {
        self.call(
            Method::PATCH,
            &collection.into().object_path(key),
            Some(patch),
        )
        .await
    }

    /// Merges into an object's status. If the object has a resource version, that must still be current.
    pub(crate) async fn patch_status(
        &self,
        collection: impl Into<Collection>,
        object: &Value,
        status: Value,
    ) -> Answer {
        let path = format!("{}/status", collection.into().object_path(&object.key()));
        let mut patch = json!({"status": status});
        patch.inherit("/metadata/resourceVersion", object);
        self.call(Method::PATCH, &path, Some(&patch)).await
    }

    pub(crate) async fn replace_status(
        &self,
        collection: impl Into<Collection>,
        object: &Value,
    ) -> Answer {
        let path = format!("{}/status", collection.into().object_path(&object.key()));
        self.call(Method::PUT, &path, Some(object)).await
    }

    pub(crate) async fn delete(&self, collection: impl Into<Collection>, key: &Key) -> Answer {
        let path = format!(
            "{}?gracePeriodSeconds=0",
            collection.into().object_path(key)
        );
        self.call(Method::DELETE, &path, None).await
    }

    /// Asks whether this account may do something, given as the attributes of an access review.
    pub(super) async fn may(&self, attributes: Value) -> Result<bool, Refusal> {
        let reviews = Collection::new("/apis/authorization.k8s.io/v1", "selfsubjectaccessreviews");
        let review = json!({"spec": {"resourceAttributes": attributes}});
        Ok(self.create(reviews, &review).await?.flag("/status/allowed"))
    }

    /// Each object written after `version`, and whether it was deleted. Any failure ends the stream.
    pub(crate) async fn watch(
        &self,
        collection: Collection,
        version: &str,
    ) -> impl Stream<Item = (Value, bool)> + use<> {
        let path = format!(
            "{}?watch=true&resourceVersion={version}",
            collection.path("")
        );
        let response = self.send(Method::GET, &path, None).await;
        let events = lines(response.map(Response::into_body).unwrap_or_default())
            .map(|line| serde_json::from_str::<Value>(&line).unwrap_or_default());
        events
            .take_while(|event| {
                ready(matches!(
                    event.text("/type"),
                    "ADDED" | "MODIFIED" | "DELETED"
                ))
            })
            .map(|mut event| (event["object"].take(), event["type"] == "DELETED"))
    }

    pub(super) async fn call(&self, method: Method, path: &str, body: Option<&Value>) -> Answer {
        let response = self.send(method, path, body).await?;
        let status = response.status();
        let bytes = read_body(response.into_body(), usize::MAX).await;
        let bytes = bytes.map_err(|_| Refusal::new(503, "the API server's reply was cut"))?;
        let message = match serde_json::from_slice::<Value>(&bytes) {
            Ok(answer) if status.is_success() => return Ok(answer),
            Ok(answer) => answer.text("/message").to_owned(),
            Err(_) => String::from_utf8_lossy(&bytes).into_owned(),
        };
        Err(Refusal::new(status.as_u16(), message))
    }

    async fn send(
        &self,
        method: Method,
        path: &str,
        body: Option<&Value>,
    ) -> Result<Response, Refusal> {
        let content_type = if method == Method::PATCH {
            "application/merge-patch+json"
        } else {
            "application/json"
        };
        let request = http::Request::builder()
            .method(method)
            .uri(path)
            .header("content-type", content_type)
            .body(body.map_or_else(Bytes::new, |body| body.to_string().into()))
            .map_err(|error| Refusal::new(400, error.to_string()))?;
        Ok(self.server.handle(&self.account, request).await)
    }
}
