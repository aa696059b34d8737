//! What the path of an API request names.

use crate::json::Key;
use crate::wire::decoded_path;

/// The parts of a resource path. Those that it lacks are empty.
#[derive(Clone, Debug, Default)]
pub(crate) struct Target {
    pub(super) group: String,
    pub(crate) namespace: String,
    pub(crate) plural: String,
    pub(super) name: String,
    pub(super) subresource: String,
}

impl Target {
    /// `None` for discovery and other paths that name no resource.
    pub(crate) fn parse(path: &str) -> Option<Self> {
        let segments: Vec<_> = path
            .split('/')
            .filter(|segment| !segment.is_empty())
            .collect();
        let (group, rest) = match segments.as_slice() {
            ["api", "v1", rest @ ..] => ("", rest),
            ["apis", group, "v1", rest @ ..] => (*group, rest),
            _ => return None,
        };
        let (namespace, rest) = match rest {
            ["namespaces", namespace, rest @ ..] if !rest.is_empty() => (*namespace, rest),
            _ => ("", rest),
        };
        let part = |index: usize| decoded_path(rest.get(index).copied().unwrap_or_default());
        (!rest.is_empty()).then(|| Self {
            group: group.to_owned(),
            namespace: decoded_path(namespace),
            plural: part(0),
            name: part(1),
            subresource: part(2),
        })
    }

    pub(crate) fn key(&self) -> Key {
        (self.namespace.clone(), self.name.clone())
    }

    /// The resource as RBAC names it.
    pub(super) fn resource(&self) -> String {
        match self.subresource.as_str() {
            "" => self.plural.clone(),
            subresource => format!("{}/{subresource}", self.plural),
        }
    }
}
