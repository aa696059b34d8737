//! The kinds that the API serves.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::json::Fields as _;
use crate::kubernetes::crds::Definition;
use crate::kubernetes::target::Target;
use crate::kubernetes::{Definitions, Refusal};

pub(super) struct Resource {
    pub(super) group: &'static str,
    pub(super) plural: String,
    pub(super) kind: String,
    pub(super) is_namespaced: bool,
    pub(super) has_status: bool,
    /// Absent for the kinds built into Kubernetes, which are stored unchecked.
    pub(super) definition: Option<Arc<Definition>>,
}

pub(super) fn resources(definitions: &Definitions) -> Vec<Arc<Resource>> {
    let built_in = [
        ("", "ConfigMap"),
        ("", "Event"),
        ("", "Namespace"),
        ("", "Pod"),
        ("", "Secret"),
        ("", "Service"),
        ("apps", "Deployment"),
        ("authorization.k8s.io", "SelfSubjectAccessReview"),
        ("coordination.k8s.io", "Lease"),
        ("networking.k8s.io", "Ingress"),
    ];
    let built_in = built_in.into_iter().map(|(group, kind)| Resource {
        group,
        plural: kind.to_lowercase() + if kind.ends_with('s') { "es" } else { "s" },
        kind: kind.to_owned(),
        is_namespaced: !matches!(kind, "Namespace" | "SelfSubjectAccessReview"),
        has_status: matches!(kind, "Pod" | "Deployment"),
        definition: None,
    });
    let custom = definitions.iter().map(|definition| Resource {
        group: "fission.io",
        plural: definition.plural.clone(),
        kind: definition.kind.clone(),
        is_namespaced: definition.is_namespaced,
        has_status: definition.has_status,
        definition: Some(Arc::clone(definition)),
    });
    built_in.chain(custom).map(Arc::new).collect()
}

impl Resource {
    pub(super) fn is_named_by(&self, target: &Target) -> bool {
        self.group == target.group
            && self.plural == target.plural
            && (self.is_namespaced || target.namespace.is_empty())
    }

    pub(super) fn api_version(&self) -> String {
        match self.group {
            "" => "v1".to_owned(),
            group => format!("{group}/v1"),
        }
    }

    pub(super) fn label(&self, object: &mut Value) {
        object.put("/apiVersion", self.api_version());
        object.put("/kind", self.kind.as_str());
    }

    pub(super) fn details(&self, name: &str) -> Value {
        json!({"name": name, "group": self.group, "kind": self.plural})
    }

    /// How messages name an object, as in `packages.fission.io "hello"`.
    fn subject(&self, name: &str) -> String {
        let resource = format!("{}.{}", self.plural, self.group);
        match (resource.trim_end_matches('.'), name) {
            (resource, "") => resource.to_owned(),
            (resource, name) => format!("{resource} {name:?}"),
        }
    }

    pub(super) fn refusal(&self, code: u16, name: &str, predicate: &str) -> Refusal {
        Refusal::new(code, format!("{} {predicate}", self.subject(name)))
            .with_details(self.details(name))
    }

    pub(super) fn not_found(&self, name: &str) -> Refusal {
        self.refusal(404, name, "not found")
    }

    pub(super) fn conflict(&self, name: &str, cause: &str) -> Refusal {
        let message = format!(
            "Operation cannot be fulfilled on {}: {cause}",
            self.subject(name)
        );
        Refusal::new(409, message).with_details(self.details(name))
    }
}
