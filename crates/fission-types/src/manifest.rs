use std::sync::Arc;

use kube::core::DynamicObject;
use serde_json::{Value, json};

use crate::pointer::get_pointer;
use crate::{
    API_VERSION, Error, ErrorKind, ExecutorType, FissionKind, Kind, ObjectId, Result,
    remove_pointer, set_pointer,
};

/// Any Fission object as JSON. Unlike the typed forms, it keeps every key at every depth.
///
/// Fields are addressed by JSON pointer, such as `/spec/package/functionName`. It converts to and
/// from kube's [`DynamicObject`], for server-side apply and the rest of `kube::Api`.
///
/// ```
/// use fission_types::{Kind, Manifest};
/// use kube::core::DynamicObject;
///
/// let mut manifest = Manifest::of_kind(Kind::Environment, serde_json::json!({"metadata": {"name": "python"}}));
/// manifest.set("/spec/poolsize", 1);
/// assert_eq!(DynamicObject::try_from(manifest)?.data["spec"]["poolsize"], 1);
/// # Ok::<(), fission_types::Error>(())
/// ```
#[doc(alias = "DynamicObject")]
#[derive(Clone, Debug, PartialEq)]
pub struct Manifest {
    kind: Kind,
    /// Shared until it is changed, since a deploy holds each object in several places.
    json: Arc<Value>,
}

impl Manifest {
    fn new(kind: Kind, json: Value) -> Self {
        let json = Arc::new(json);
        Self { kind, json }
    }

    /// Wraps an object whose `kind` is one of Fission's.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidInput`] if `kind` is missing or is not a Fission kind.
    pub fn from_json(json: Value) -> Result<Self> {
        let named = json.get("kind").and_then(Value::as_str).unwrap_or_default();
        let kind = Kind::from_exact(named).ok_or_else(|| {
            Error::new(
                ErrorKind::InvalidInput,
                format!("{named:?} is not a Fission kind"),
            )
        })?;
        Ok(Self::new(kind, json))
    }

    /// Wraps an object that is known to be of `kind`, and sets its `apiVersion` and `kind`. The items of an API list
    /// may come without those two keys.
    pub fn of_kind(kind: Kind, json: Value) -> Self {
        let mut manifest = Self::new(kind, json);
        manifest.set("/apiVersion", API_VERSION);
        manifest.set("/kind", kind.as_str());
        manifest
    }

    /// Converts a typed object to a manifest.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidInput`] if a value has no JSON form.
    pub fn encode<K: FissionKind>(object: &K) -> Result<Self> {
        let json = serde_json::to_value(object).map_err(|error| {
            Error::new(ErrorKind::InvalidInput, error.to_string()).with_object(object.id())
        })?;
        Ok(Self::new(K::KIND, json))
    }

    /// Converts the manifest to the typed object `K`.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidInput`] if the manifest is of another kind, or if a field has the wrong type. The message
    /// names the field.
    pub fn decode<K: FissionKind>(&self) -> Result<K> {
        let invalid = |message| Error::new(ErrorKind::InvalidInput, message).with_object(self.id());
        if self.kind != K::KIND {
            return Err(invalid(format!("expected a {}", K::KIND)));
        }
        serde_path_to_error::deserialize(self.as_json()).map_err(|error| invalid(error.to_string()))
    }

    /// Returns the manifest after a round trip through its typed form. That fills in required keys, and removes nulls,
    /// empty lists, and unknown keys inside Kubernetes' own types.
    ///
    /// # Errors
    ///
    /// As [`Manifest::decode`].
    pub fn reencoded(&self) -> Result<Self> {
        self.kind.reencode(self)
    }

    /// The whole object.
    pub fn as_json(&self) -> &Value {
        &self.json
    }

    /// The whole object, by value.
    pub fn into_json(self) -> Value {
        Arc::unwrap_or_clone(self.json)
    }

    /// The object's kind.
    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// The object's name, or an empty string if it has none.
    #[doc(alias = "name_any")]
    pub fn name(&self) -> &str {
        self.metadata_text("name").unwrap_or_default()
    }

    /// The object's namespace, or an empty string if it has none.
    pub fn namespace(&self) -> &str {
        self.metadata_text("namespace").unwrap_or_default()
    }

    /// The object's kind, namespace and name.
    pub fn id(&self) -> ObjectId {
        ObjectId::new(self.kind, self.namespace(), self.name())
    }

    /// The object's `metadata.uid`. An object that is deleted and created again gets a new one.
    pub fn uid(&self) -> Option<&str> {
        self.metadata_text("uid")
    }

    /// The object's `metadata.resourceVersion`.
    pub fn resource_version(&self) -> Option<&str> {
        self.metadata_text("resourceVersion")
    }

    /// The id of the Environment that a Function or Package names, in the object's own namespace.
    pub fn environment_id(&self) -> Option<ObjectId> {
        let name = self.text("/spec/environment/name")?;
        Some(self.id().sibling(Kind::Environment, name))
    }

    /// The id of the Package that a Function names, in the Function's own namespace.
    pub fn package_id(&self) -> Option<ObjectId> {
        let name = self.text("/spec/package/packageref/name")?;
        Some(self.id().sibling(Kind::Package, name))
    }

    /// The executor of a Function, which is poolmgr if it names none.
    pub fn executor(&self) -> ExecutorType {
        self.text("/spec/InvokeStrategy/ExecutionStrategy/ExecutorType")
            .map_or(ExecutorType::Poolmgr, Into::into)
    }

    /// The value of an annotation.
    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.json["metadata"]["annotations"][key].as_str()
    }

    /// The value of a label.
    pub fn label(&self, key: &str) -> Option<&str> {
        self.json["metadata"]["labels"][key].as_str()
    }

    /// Sets an annotation.
    pub fn set_annotation(&mut self, key: &str, value: impl Into<String>) {
        self.set(&metadata_pointer("annotations", key), value.into());
    }

    /// Sets a label.
    pub fn set_label(&mut self, key: &str, value: impl Into<String>) {
        self.set(&metadata_pointer("labels", key), value.into());
    }

    /// Removes an annotation, if it is there.
    pub fn remove_annotation(&mut self, key: &str) {
        self.remove(&metadata_pointer("annotations", key));
    }

    /// Removes a label, if it is there.
    pub fn remove_label(&mut self, key: &str) {
        self.remove(&metadata_pointer("labels", key));
    }

    /// The value at `pointer`, unless it is absent or null.
    pub fn get(&self, pointer: &str) -> Option<&Value> {
        get_pointer(&self.json, pointer).filter(|value| !value.is_null())
    }

    /// The string at `pointer`, unless it is absent or blank.
    pub fn text(&self, pointer: &str) -> Option<&str> {
        self.get(pointer)?.as_str().filter(|text| !text.is_empty())
    }

    /// Sets the value at `pointer`, creating missing parents. A parent that is neither an object nor a list with the
    /// given index is replaced by an object.
    pub fn set(&mut self, pointer: &str, value: impl Into<Value>) {
        let value = value.into();
        if get_pointer(&self.json, pointer) != Some(&value) {
            set_pointer(Arc::make_mut(&mut self.json), pointer, value);
        }
    }

    /// Removes the key at `pointer` and returns its value.
    pub fn remove(&mut self, pointer: &str) -> Option<Value> {
        get_pointer(&self.json, pointer)?;
        remove_pointer(Arc::make_mut(&mut self.json), pointer)
    }

    /// The object without `metadata.managedFields`, which is about half of its size. The server keeps that
    /// field when a write leaves it out.
    #[must_use]
    pub fn without_managed_fields(mut self) -> Self {
        self.remove("/metadata/managedFields");
        self
    }

    fn metadata_text(&self, key: &str) -> Option<&str> {
        let text = self.json["metadata"][key].as_str();
        text.filter(|text| !text.is_empty())
    }
}

/// Fails unless the object's `apiVersion` and `kind` are Fission's.
impl TryFrom<DynamicObject> for Manifest {
    type Error = Error;

    fn try_from(object: DynamicObject) -> Result<Self> {
        let manifest = Self::from_json(json!(object))?;
        if manifest.text("/apiVersion") != Some(API_VERSION) {
            let message = format!("its apiVersion is not {API_VERSION}");
            return Err(Error::new(ErrorKind::InvalidInput, message).with_object(manifest.id()));
        }
        Ok(manifest)
    }
}

/// Fails if a field of `metadata` has the wrong type.
impl TryFrom<Manifest> for DynamicObject {
    type Error = Error;

    fn try_from(manifest: Manifest) -> Result<Self> {
        let id = manifest.id();
        serde_path_to_error::deserialize(
            Manifest::of_kind(id.kind, manifest.into_json()).into_json(),
        )
        .map_err(|error| Error::new(ErrorKind::InvalidInput, error.to_string()).with_object(id))
    }
}

impl serde::Serialize for Manifest {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.as_json().serialize(serializer)
    }
}

impl<'de> serde::Deserialize<'de> for Manifest {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_json(Value::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}

fn metadata_pointer(map: &str, key: &str) -> String {
    format!(
        "/metadata/{map}/{}",
        key.replace('~', "~0").replace('/', "~1")
    )
}
