//! Reading and editing Kubernetes objects as plain JSON, so that no field is ever lost.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use fission_types::{remove_pointer, set_pointer};
use serde_json::Value;

/// An object's namespace and name.
pub(crate) type Key = (String, String);

/// Access by JSON pointer. As in Go, an absent value reads as its type's zero.
pub(crate) trait Fields {
    fn at(&self, pointer: &str) -> &Value;

    /// Sets a value, creating its parent objects as needed.
    fn put(&mut self, pointer: &str, value: impl Into<Value>);

    fn discard(&mut self, pointer: &str);

    fn text(&self, pointer: &str) -> &str {
        self.at(pointer).as_str().unwrap_or_default()
    }

    fn integer(&self, pointer: &str) -> i64 {
        self.at(pointer).as_i64().unwrap_or_default()
    }

    fn flag(&self, pointer: &str) -> bool {
        self.at(pointer).as_bool().unwrap_or_default()
    }

    fn has(&self, pointer: &str) -> bool {
        !self.at(pointer).is_null()
    }

    fn items(&self, pointer: &str) -> &[Value] {
        self.at(pointer).as_array().map_or(&[], Vec::as_slice)
    }

    fn members(&self, pointer: &str) -> impl Iterator<Item = (&String, &Value)> {
        self.at(pointer).as_object().into_iter().flatten()
    }

    /// The bytes of a base64 field.
    fn decoded(&self, pointer: &str) -> Vec<u8> {
        STANDARD.decode(self.text(pointer)).unwrap_or_default()
    }

    /// Copies a field from another object, or removes it if the other has none.
    fn inherit(&mut self, pointer: &str, other: &Value) {
        match other.pointer(pointer) {
            Some(value) => self.put(pointer, value.clone()),
            None => self.discard(pointer),
        }
    }

    fn name(&self) -> &str {
        self.text("/metadata/name")
    }

    fn namespace(&self) -> &str {
        self.text("/metadata/namespace")
    }

    fn uid(&self) -> &str {
        self.text("/metadata/uid")
    }

    fn version(&self) -> &str {
        self.text("/metadata/resourceVersion")
    }

    fn generation(&self) -> i64 {
        self.integer("/metadata/generation")
    }

    fn key(&self) -> Key {
        self.sibling(self.name())
    }

    /// The key of another object in this one's namespace.
    fn sibling(&self, name: &str) -> Key {
        (self.namespace().to_owned(), name.to_owned())
    }

    /// The key of the object that the `{name, namespace}` at `pointer` refers to.
    fn reference(&self, pointer: &str) -> Key {
        let reference = self.at(pointer);
        match reference.text("/namespace") {
            "" => self.sibling(reference.text("/name")),
            namespace => (namespace.to_owned(), reference.text("/name").to_owned()),
        }
    }
}

impl Fields for Value {
    fn at(&self, pointer: &str) -> &Value {
        // Much faster than `Value::pointer`, which unescapes every step.
        let mut steps = pointer.split('/').skip(1);
        let found = steps.try_fold(self, |value, key| match value {
            Value::Array(items) => items.get(key.parse::<usize>().ok()?),
            _ => value.get(key),
        });
        found.unwrap_or(&Value::Null)
    }

    fn put(&mut self, pointer: &str, value: impl Into<Value>) {
        set_pointer(self, pointer, value.into());
    }

    fn discard(&mut self, pointer: &str) {
        remove_pointer(self, pointer);
    }
}

pub(crate) fn encoded(bytes: impl AsRef<[u8]>) -> String {
    STANDARD.encode(bytes)
}

/// The present time as Kubernetes writes it.
pub(crate) fn now() -> String {
    let time = jiff::Timestamp::now();
    time.strftime("%Y-%m-%dT%H:%M:%SZ").to_string()
}

/// A standard status condition about the object's present generation.
pub(crate) fn condition(object: &Value, name: &str, holds: bool, reason: &str) -> Value {
    serde_json::json!({
        "type": name,
        "status": if holds { "True" } else { "False" },
        "reason": reason,
        "message": "",
        "observedGeneration": object.generation(),
        "lastTransitionTime": now(),
    })
}
