//! What the watches have reported about the served namespaces. Like any informer's, it lags a little.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde_json::Value;

use crate::json::{Fields as _, Key};
use crate::kubernetes::{Change, Collection};
use crate::support::Shared;

#[derive(Default)]
pub(super) struct Cache(Shared<HashMap<Collection, BTreeMap<Key, Arc<Value>>>>);

impl Cache {
    pub(super) fn apply(&self, collection: Collection, change: &Change) {
        let mut collections = self.0.lock();
        let objects = collections.entry(collection).or_default();
        match &change.new {
            Some(object) => objects.insert(change.key.clone(), Arc::clone(object)),
            None => objects.remove(&change.key),
        };
    }

    pub(super) fn get(&self, collection: impl Into<Collection>, key: &Key) -> Option<Arc<Value>> {
        self.0.lock().get(&collection.into())?.get(key).cloned()
    }

    pub(super) fn version(&self, collection: impl Into<Collection>, key: &Key) -> Option<String> {
        Some(self.get(collection, key)?.version().to_owned())
    }

    pub(super) fn all(&self, collection: impl Into<Collection>) -> Vec<Arc<Value>> {
        let collections = self.0.lock();
        collections
            .get(&collection.into())
            .into_iter()
            .flat_map(BTreeMap::values)
            .cloned()
            .collect()
    }

    pub(super) fn within(
        &self,
        collection: impl Into<Collection>,
        namespace: &str,
    ) -> Vec<Arc<Value>> {
        let collections = self.0.lock();
        let start = (namespace.to_owned(), String::new());
        let objects = collections
            .get(&collection.into())
            .into_iter()
            .flat_map(|objects| objects.range(start.clone()..));
        objects
            .take_while(|(key, _)| key.0 == namespace)
            .map(|(_, object)| Arc::clone(object))
            .collect()
    }
}
