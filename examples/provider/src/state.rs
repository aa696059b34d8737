//! What outlives a run: the state's attributes, and the provider's private state beside them.

use fission_sdk::package::Digest;
use fission_sdk::types::ObjectId;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::plugin::Object;
use crate::plugin::messages::Diagnostic;
use crate::resource::Resource;

/// Version 0 is the earlier Go provider's, which has a subset of today's attributes.
pub(crate) const STATE_VERSION: i64 = 1;

/// The private state: data that is not an attribute. Terraform stores it without showing it.
#[derive(Clone, Default, PartialEq, Debug, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Private {
    /// The digest of the code on the cluster, when it was last written or read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) deployed: Option<Digest>,
    /// Whether the code changed other than by a successful apply, so that pods may be stale.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_unsettled: bool,
    /// The files as the last refresh found them. This is the only way to tell an apply what its plan saw.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) on_disk: Option<OnDisk>,
    /// Passed from a plan to its deletion: the `id` of the replacement, or empty if that is unknown.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) successor: Option<String>,
    /// Passed from a plan to its deletion: the object's users, which the same run moves or deletes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) leaving: Vec<ObjectId>,
}

#[derive(Clone, PartialEq, Debug, Serialize, Deserialize)]
pub(crate) struct OnDisk {
    /// Identifies the attributes that say where the files are and how they are packed.
    pub(crate) origin: Digest,
    /// `None` if they could not be read.
    pub(crate) digest: Option<Digest>,
}

impl Private {
    /// Private state that does not parse, such as another provider's, counts as empty.
    pub(crate) fn decode(bytes: &[u8]) -> Self {
        serde_json::from_slice(bytes).unwrap_or_default()
    }

    /// Drops the fields that only pass from a plan to its apply.
    pub(crate) fn settled(self) -> Self {
        Self {
            deployed: self.deployed,
            is_unsettled: self.is_unsettled,
            ..Self::default()
        }
    }

    pub(crate) fn encode(&self) -> Vec<u8> {
        if *self == Self::default() {
            Vec::new()
        } else {
            serde_json::to_vec(self).unwrap_or_default()
        }
    }
}

/// A stored state in today's schema. An attribute that it lacks gets its default, until the next
/// refresh reads the real value.
pub(crate) fn upgrade(
    resource: &Resource,
    version: i64,
    json: &[u8],
) -> Result<Object, Diagnostic> {
    if version > STATE_VERSION {
        let detail = format!(
            "The state has schema version {version}, and this provider reads up to {STATE_VERSION}. Use the newer provider that wrote it."
        );
        return Err(Diagnostic::error("State is too new", detail));
    }
    let Ok(Value::Object(stored)) = serde_json::from_slice(json) else {
        return Err(Diagnostic::error(
            "Unreadable state",
            "The resource's stored attributes are not a JSON object.",
        ));
    };
    let mut state = Object::default();
    for attribute in &resource.attributes {
        let value = stored
            .get(attribute.name)
            .cloned()
            .or_else(|| attribute.default_in(&resource.effective(&state)));
        state.set(attribute.name, value);
    }
    let stored = state.clone();
    (resource.track)(&mut state, &stored);
    match (
        resource.id_in(&state),
        state.text("namespace").zip(state.text("name")),
    ) {
        (Some(id), None) if state.is_null("namespace") => state.set("namespace", id.namespace),
        (None, Some((namespace, name))) => state.set("id", format!("{namespace}/{name}")),
        _ => {}
    }
    Ok(state)
}
