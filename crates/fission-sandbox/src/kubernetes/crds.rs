//! The CRDs that a sandbox installs: the SDK's own, or those of a folder.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use fission_types::{Error, ErrorKind, Kind, Release, Result};
use serde_json::{Value, json};

use crate::json::Fields as _;
use crate::support::{Shared, cannot};

const SCHEMA: &str = "/spec/versions/0/schema/openAPIV3Schema";

/// The only fields in which Fission's CRDs keep a null.
const NULLABLE: [&str; 7] = [
    "secrets",
    "configmaps",
    "functionweights",
    "annotations",
    "lastUpdateTimestamp",
    "env",
    "envFrom",
];

const DEFAULTS: [(Kind, &str, &str); 5] = [
    (Kind::Package, "status.buildstatus", "pending"),
    (Kind::TimeTrigger, "spec.method", "POST"),
    (Kind::TimeTrigger, "spec.subpath", "/"),
    (Kind::Function, "spec.streaming.protocol", "auto"),
    (Kind::Function, "spec.versioning.mode", "auto"),
];

/// A schema takes a while to generate, so each is made on first use and shared by all sandboxes.
static OWN: LazyLock<Shared<HashMap<Release, Definitions>>> = LazyLock::new(Shared::default);

pub(super) struct Definition {
    pub(super) kind: String,
    pub(super) plural: String,
    pub(super) is_namespaced: bool,
    pub(super) has_status: bool,
    manifest: LazyLock<Value, Box<dyn FnOnce() -> Value + Send>>,
}

impl Definition {
    fn own(kind: Kind, release: Release) -> Self {
        Self {
            kind: kind.as_str().to_owned(),
            plural: kind.plural().to_owned(),
            is_namespaced: kind.is_namespaced(),
            has_status: kind.has_status_subresource(release),
            manifest: LazyLock::new(Box::new(move || own_manifest(kind, release))),
        }
    }

    fn given(manifest: Value) -> Self {
        Self {
            kind: manifest.text("/spec/names/kind").to_owned(),
            plural: manifest.text("/spec/names/plural").to_owned(),
            is_namespaced: manifest.text("/spec/scope") == "Namespaced",
            has_status: manifest.has("/spec/versions/0/subresources/status"),
            manifest: LazyLock::new(Box::new(move || manifest)),
        }
    }

    pub(super) fn manifest(&self) -> &Value {
        &self.manifest
    }

    pub(super) fn schema(&self) -> &Value {
        self.manifest.at(SCHEMA)
    }
}

#[derive(Clone)]
pub(crate) struct Definitions(Vec<Arc<Definition>>);

impl Definitions {
    pub(crate) fn own(release: Release) -> Self {
        let kinds = Kind::all().iter().filter(|kind| kind.since() <= release);
        let make = || {
            Self(
                kinds
                    .map(|kind| Arc::new(Definition::own(*kind, release)))
                    .collect(),
            )
        };
        OWN.lock().entry(release).or_insert_with(make).clone()
    }

    /// Reads the `fission.io` CRDs in a folder's YAML and JSON files.
    pub(crate) fn read(folder: &Path, release: Release) -> Result<Self> {
        let unreadable = |path: &Path| cannot(format!("read CRDs from {}", path.display()));
        let mut definitions = Vec::new();
        for entry in std::fs::read_dir(folder).map_err(unreadable(folder))? {
            let path = entry.map_err(unreadable(folder))?.path();
            if path.extension().is_some_and(|extension| {
                ["yaml", "yml", "json"]
                    .iter()
                    .any(|known| extension == *known)
            }) {
                let text = std::fs::read_to_string(&path).map_err(unreadable(&path))?;
                let documents: Vec<Value> =
                    serde_saphyr::from_multiple(&text).map_err(|error| {
                        Error::new(
                            ErrorKind::InvalidInput,
                            format!("{} is not valid YAML", path.display()),
                        )
                        .with_source(error.to_string())
                    })?;
                let ours = documents
                    .into_iter()
                    .filter(|document| document.text("/spec/group") == "fission.io");
                definitions.extend(ours.map(Definition::given).map(Arc::new));
            }
        }
        let definitions = Self(definitions);
        match definitions.misfit(release) {
            None => Ok(definitions),
            Some(misfit) => Err(Error::new(
                ErrorKind::InvalidInput,
                format!("the CRDs in {} {misfit}", folder.display()),
            )
            .with_hint("name Fission's crds/v1 folder, and the release that it is from")),
        }
    }

    /// Why Fission's parts could not work on these CRDs, which would otherwise show only as hangs.
    fn misfit(&self, release: Release) -> Option<String> {
        let essential = [
            Kind::Environment,
            Kind::Package,
            Kind::Function,
            Kind::HttpTrigger,
        ];
        essential.into_iter().find_map(|kind| match self.of(kind) {
            None => Some(format!("lack {kind}")),
            Some(found) if found.has_status != kind.has_status_subresource(release) => Some(
                format!("are not those of {release}: they differ on the status of a {kind}"),
            ),
            Some(_) => None,
        })
    }

    fn of(&self, kind: Kind) -> Option<&Arc<Definition>> {
        self.iter()
            .find(|definition| definition.kind == kind.as_str())
    }

    pub(crate) fn has(&self, kind: Kind) -> bool {
        self.of(kind).is_some()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Arc<Definition>> {
        self.0.iter()
    }
}

/// The SDK's CRD, with the defaults and required keys that Fission's own has in that release.
fn own_manifest(kind: Kind, release: Release) -> Value {
    let mut manifest = serde_json::to_value(kind.crd_for(release)).unwrap_or_default();
    let Some(schema) = manifest.pointer_mut(SCHEMA) else {
        return manifest;
    };
    trim(schema, "");
    let mut set = |field: &str, keyword: &str, value: Value| {
        let pointer: String = field
            .split('.')
            .map(|key| format!("/properties/{key}"))
            .collect();
        if let Some(property) = schema.pointer_mut(&pointer) {
            property.put(keyword, value);
        }
    };
    for (_, field, default) in DEFAULTS.into_iter().filter(|(owner, ..)| *owner == kind) {
        set(field, "/default", default.into());
    }
    if kind == Kind::Environment && release == Release::Main {
        set("spec.terminationGracePeriod", "/default", 90.into());
    }
    let reference = if release < Release::V1_25 {
        json!(["name", "namespace"])
    } else {
        json!(["namespace"])
    };
    set("spec.environment", "/required", reference);
    if kind == Kind::CanaryConfig && release < Release::V1_24 {
        set("status", "/required", json!(["status"]));
        schema.put("/required", json!(["spec", "status"]));
    }
    manifest
}

/// Drops descriptions, which only slow the API server, and settles which fields are nullable.
fn trim(schema: &mut Value, name: &str) {
    let Value::Object(keywords) = schema else {
        return;
    };
    keywords.remove("description");
    keywords.remove("nullable");
    if NULLABLE.contains(&name) {
        keywords.insert("nullable".to_owned(), true.into());
    }
    for (keyword, inner) in keywords {
        match (keyword.as_str(), inner) {
            ("properties", Value::Object(properties)) => {
                properties
                    .iter_mut()
                    .for_each(|(name, property)| trim(property, name));
            }
            ("items" | "additionalProperties", inner) => trim(inner, ""),
            _ => {}
        }
    }
}
