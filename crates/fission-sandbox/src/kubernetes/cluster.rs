//! The API client of Fission's parts.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use fission_types::Kind;
use futures::StreamExt as _;
use http::Method;
use serde_json::{Value, json};

use super::{Account, ApiServer, Refusal};
use crate::json::{Fields as _, Key};
use crate::wire::{Response, lines, read_body};

const RELIST_PAUSE: Duration = Duration::from_millis(100);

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
        match namespace {
            "" => format!("{}/{}", self.root, self.plural),
            _ => format!(
                "{}/namespaces/{}/{}",
                self.root,
                segment(namespace),
                self.plural
            ),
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

/// An object before and after a write. One side is absent for a creation or a deletion.
#[derive(Debug)]
pub(crate) struct Change {
    pub(crate) key: Key,
    pub(crate) old: Option<Arc<Value>>,
    pub(crate) new: Option<Arc<Value>>,
}

type Answer = Result<Value, Refusal>;

/// Calls the API server directly, past the request log and the faults.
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

    /// Creates an object and then gives it the status that it was passed with, as a controller would.
    pub(crate) async fn create_with_status(
        &self,
        collection: Collection,
        object: &Value,
    ) -> Answer {
        let created = self.create(collection, object).await?;
        self.patch_status(collection, &created, object.at("/status").clone())
            .await
    }

    /// Asks whether this account may do something, given as the attributes of an access review.
    pub(super) async fn may(&self, attributes: Value) -> Result<bool, Refusal> {
        let reviews = Collection::new("/apis/authorization.k8s.io/v1", "selfsubjectaccessreviews");
        let review = json!({"spec": {"resourceAttributes": attributes}});
        Ok(self.create(reviews, &review).await?.flag("/status/allowed"))
    }

    /// Reports every object of a kind and then each change, for as long as it is polled.
    pub(crate) async fn watch(&self, collection: Collection, mut report: impl FnMut(Change)) {
        let mut known = HashMap::<Key, Arc<Value>>::new();
        loop {
            if let Ok(list) = self.list(collection).await {
                let mut before = std::mem::take(&mut known);
                for item in list.items("/items") {
                    let (key, new) = (item.key(), Arc::new(item.clone()));
                    known.insert(key.clone(), Arc::clone(&new));
                    report(Change {
                        old: before.remove(&key),
                        new: Some(new),
                        key,
                    });
                }
                for (key, old) in before {
                    report(Change {
                        key,
                        old: Some(old),
                        new: None,
                    });
                }
                self.follow(collection, list.version(), &mut known, &mut report)
                    .await;
            }
            tokio::time::sleep(RELIST_PAUSE).await;
        }
    }

    async fn follow(
        &self,
        collection: Collection,
        version: &str,
        known: &mut HashMap<Key, Arc<Value>>,
        report: &mut impl FnMut(Change),
    ) {
        let path = format!(
            "{}?watch=true&resourceVersion={version}",
            collection.path("")
        );
        let Ok(response) = self.send(Method::GET, &path, None).await else {
            return;
        };
        let mut events = pin!(lines(response.into_body()));
        while let Some(line) = events.next().await {
            let mut event: Value = serde_json::from_str(&line).unwrap_or_default();
            let object = Arc::new(event.get_mut("object").map(Value::take).unwrap_or_default());
            let key = object.key();
            let (old, new) = match event.text("/type") {
                "ADDED" | "MODIFIED" => {
                    (known.insert(key.clone(), Arc::clone(&object)), Some(object))
                }
                "DELETED" => (known.remove(&key), None),
                _ => return,
            };
            report(Change { key, old, new });
        }
    }

    pub(super) async fn call(&self, method: Method, path: &str, body: Option<&Value>) -> Answer {
        let response = self.send(method, path, body).await?;
        let status = response.status();
        let bytes = read_body(response.into_body(), usize::MAX).await;
        let bytes = bytes.map_err(|_| Refusal::new(503, "the API server's reply was cut"))?;
        match serde_json::from_slice::<Value>(&bytes) {
            Ok(answer) if status.is_success() => Ok(answer),
            Ok(answer) => Err(Refusal::new(status.as_u16(), answer.text("/message"))),
            Err(_) => Err(Refusal::new(
                status.as_u16(),
                String::from_utf8_lossy(&bytes),
            )),
        }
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
