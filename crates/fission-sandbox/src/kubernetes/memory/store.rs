//! The objects, and the recent history that watches and pages read.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;

use serde_json::Value;
use tokio::sync::watch;

use super::selector::Selector;
use crate::json::{Fields as _, Key};

/// Watches and page tokens expire when they fall this many writes behind.
const HISTORY_LENGTH: usize = 20_000;
/// They also expire this many bytes of text behind, since a Package can embed its code.
const HISTORY_SIZE: usize = 16 << 20;

pub(super) type Objects = BTreeMap<Key, Arc<Value>>;

#[derive(Clone, Debug)]
pub(super) struct Write {
    pub(super) revision: u64,
    pub(super) plural: String,
    pub(super) old: Option<Arc<Value>>,
    /// The object as written; for a deletion, its last state.
    pub(super) object: Arc<Value>,
    pub(super) is_deletion: bool,
}

#[derive(Debug, Default)]
pub(super) struct Store {
    objects: HashMap<String, Objects>,
    history: VecDeque<Write>,
    history_size: usize,
    revision: watch::Sender<u64>,
}

impl Store {
    pub(super) fn revision(&self) -> u64 {
        *self.revision.borrow()
    }

    pub(super) fn subscribe(&self) -> watch::Receiver<u64> {
        self.revision.subscribe()
    }

    pub(super) fn get(&self, plural: &str, key: &Key) -> Option<Arc<Value>> {
        self.objects.get(plural)?.get(key).cloned()
    }

    pub(super) fn save(&mut self, plural: &str, object: Value) -> Arc<Value> {
        self.record(plural, object, false)
    }

    pub(super) fn remove(&mut self, plural: &str, object: Value) -> Arc<Value> {
        if plural == "namespaces" {
            self.empty_namespace(object.name());
        }
        self.record(plural, object, true)
    }

    /// The writes after a revision, or `None` if some are forgotten.
    pub(super) fn writes_since(
        &self,
        revision: u64,
    ) -> Option<impl DoubleEndedIterator<Item = &Write>> {
        let count = usize::try_from(self.revision().saturating_sub(revision)).ok()?;
        Some(self.history.range(self.history.len().checked_sub(count)?..))
    }

    /// The selected objects of a kind as they were at a revision, or `None` if that is forgotten.
    pub(super) fn snapshot(
        &self,
        plural: &str,
        selector: &Selector,
        revision: u64,
    ) -> Option<Objects> {
        let (namespace, name) = selector.scope();
        let is_inside = |key: &Key| {
            namespace.is_empty() || (key.0 == *namespace && (name.is_empty() || key.1 == *name))
        };
        let present = self
            .objects
            .get(plural)
            .into_iter()
            .flat_map(|objects| objects.range(selector.scope()..));
        let mut objects: Objects = present
            .take_while(|(key, _)| is_inside(key))
            .filter(|(_, object)| selector.matches(object))
            .map(|(key, object)| (key.clone(), Arc::clone(object)))
            .collect();
        for write in self
            .writes_since(revision)?
            .rev()
            .filter(|write| write.plural == plural)
        {
            match &write.old {
                Some(old) if selector.matches(old) => objects.insert(old.key(), Arc::clone(old)),
                _ => objects.remove(&write.object.key()),
            };
        }
        Some(objects)
    }

    fn empty_namespace(&mut self, namespace: &str) {
        for (plural, objects) in self.objects.clone() {
            for (_, object) in objects.into_iter().filter(|(key, _)| key.0 == namespace) {
                self.record(&plural, Arc::unwrap_or_clone(object), true);
            }
        }
    }

    fn record(&mut self, plural: &str, mut object: Value, is_deletion: bool) -> Arc<Value> {
        let revision = self.revision() + 1;
        object.put("/metadata/resourceVersion", revision.to_string());
        let object = Arc::new(object);
        let objects = self.objects.entry(plural.to_owned()).or_default();
        let old = match is_deletion {
            true => objects.remove(&object.key()),
            false => objects.insert(object.key(), Arc::clone(&object)),
        };
        while (self.history.len() == HISTORY_LENGTH || self.history_size > HISTORY_SIZE)
            && let Some(oldest) = self.history.pop_front()
        {
            self.history_size -= text_size(&oldest.object);
        }
        self.history_size += text_size(&object);
        let plural = plural.to_owned();
        self.history.push_back(Write {
            revision,
            plural,
            old,
            object: Arc::clone(&object),
            is_deletion,
        });
        self.revision.send_replace(revision);
        object
    }
}

fn text_size(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(text_size).sum(),
        Value::Object(members) => members.values().map(text_size).sum(),
        _ => 0,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn old_revisions_of_large_objects_are_freed() {
        let mut store = Store::default();
        let package = serde_json::json!({"literal": "a".repeat(270_000)});
        let saved = (0..200).map(|_| Arc::downgrade(&store.save("packages", package.clone())));
        let saved = Vec::from_iter(saved);
        let held = saved.iter().filter_map(std::sync::Weak::upgrade).count();
        assert!((2..70).contains(&held), "{held}");
        assert!(store.writes_since(0).is_none() && store.writes_since(190).is_some());
    }
}
