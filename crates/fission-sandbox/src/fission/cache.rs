//! An informer cache of the objects in the served namespaces. It lags a little behind the API server.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt as _;
use serde_json::Value;

use super::Fission;
use crate::json::{Fields as _, Key};
use crate::kubernetes::Collection;
use crate::support::Shared;

const RELIST_PAUSE: Duration = Duration::from_millis(100);

/// An object before and after a write. One side is absent for a creation or a deletion.
pub(super) struct Change {
    pub(super) key: Key,
    pub(super) old: Option<Arc<Value>>,
    pub(super) new: Option<Arc<Value>>,
}

#[derive(Default)]
pub(super) struct Cache(Shared<HashMap<Collection, BTreeMap<Key, Arc<Value>>>>);

impl Cache {
    fn apply(&self, collection: Collection, key: Key, new: Option<Arc<Value>>) -> Change {
        let mut collections = self.0.lock();
        let objects = collections.entry(collection).or_default();
        let old = match &new {
            Some(object) => objects.insert(key.clone(), Arc::clone(object)),
            None => objects.remove(&key),
        };
        Change { key, old, new }
    }

    pub(super) fn get(&self, collection: impl Into<Collection>, key: &Key) -> Option<Arc<Value>> {
        self.0.lock().get(&collection.into())?.get(key).cloned()
    }

    pub(super) fn version(&self, collection: impl Into<Collection>, key: &Key) -> Option<String> {
        Some(self.get(collection, key)?.version().to_owned())
    }

    /// The objects in one namespace or, if that is empty, in all.
    pub(super) fn within(
        &self,
        collection: impl Into<Collection>,
        namespace: &str,
    ) -> Vec<Arc<Value>> {
        let mut collections = self.0.lock();
        let objects = collections.entry(collection.into()).or_default();
        (objects.range((namespace.to_owned(), String::new())..))
            .take_while(|(key, _)| namespace.is_empty() || key.0 == namespace)
            .map(|(_, object)| Arc::clone(object))
            .collect()
    }
}

impl Fission {
    /// Keeps a kind's objects in the cache and reports each change, for as long as it is polled.
    pub(super) async fn inform(&self, collection: Collection, report: impl Fn(&Change)) {
        let apply = |key: Key, new: Option<Value>| {
            if self.serves(&key.0) {
                report(&self.cache.apply(collection, key, new.map(Arc::new)));
            }
        };
        loop {
            if let Ok(list) = self.cluster.list(collection).await {
                let known = self.cache.within(collection, "");
                let mut gone = HashSet::<Key>::from_iter(known.iter().map(|object| object.key()));
                for object in list.items("/items") {
                    gone.remove(&object.key());
                    apply(object.key(), Some(object.clone()));
                }
                gone.into_iter().for_each(|key| apply(key, None));
                let mut events = pin!(self.cluster.watch(collection, list.version()).await);
                while let Some((object, is_deleted)) = events.next().await {
                    apply(object.key(), (!is_deleted).then_some(object));
                }
            }
            tokio::time::sleep(RELIST_PAUSE).await;
        }
    }
}
