//! The CRDs that a sandbox installs: the SDK's own, or those of a folder.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, LazyLock, OnceLock};

use fission_types::{Error, ErrorKind, Kind, Release, Result};
use serde_json::{Value, json};

use super::own_schema::own_schema;
use crate::json::Fields as _;
use crate::support::{Shared, cannot};

const SCHEMA: &str = "/spec/versions/0/schema/openAPIV3Schema";

/// A schema takes a while to generate, so each is made on first use and shared by all sandboxes.
static OWN: LazyLock<Shared<HashMap<Release, Definitions>>> = LazyLock::new(Shared::default);

pub(super) struct Definition {
    pub(super) kind: String,
    pub(super) plural: String,
    pub(super) is_namespaced: bool,
    pub(super) has_status: bool,
    source: Source,
}

enum Source {
    Own(Kind, Release, OnceLock<Value>),
    Given(Value),
}

impl Definition {
    fn own(kind: Kind, release: Release) -> Self {
        Self {
            kind: kind.as_str().to_owned(),
            plural: kind.plural().to_owned(),
            is_namespaced: kind.is_namespaced(),
            has_status: kind.has_status_subresource(release),
            source: Source::Own(kind, release, OnceLock::new()),
        }
    }

    fn given(manifest: Value) -> Self {
        Self {
            kind: manifest.text("/spec/names/kind").to_owned(),
            plural: manifest.text("/spec/names/plural").to_owned(),
            is_namespaced: manifest.text("/spec/scope") == "Namespaced",
            has_status: manifest.has("/spec/versions/0/subresources/status"),
            source: Source::Given(manifest),
        }
    }

    pub(super) fn manifest(&self) -> Value {
        let mut manifest = match &self.source {
            Source::Own(kind, release, _) => json!(kind.crd_for(*release)),
            Source::Given(manifest) => return manifest.clone(),
        };
        if let Some(schema) = manifest.pointer_mut(SCHEMA) {
            schema.clone_from(self.schema());
        }
        manifest
    }

    pub(super) fn schema(&self) -> &Value {
        match &self.source {
            Source::Own(kind, release, schema) => {
                schema.get_or_init(|| own_schema(*kind, *release))
            }
            Source::Given(manifest) => manifest.at(SCHEMA),
        }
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
        match definitions.mismatch(release) {
            None => Ok(definitions),
            Some(mismatch) => Err(Error::new(
                ErrorKind::InvalidInput,
                format!("the CRDs in {} {mismatch}", folder.display()),
            )
            .with_help("name Fission's crds/v1 folder, and the release that it is from")),
        }
    }

    /// Why these CRDs do not fit `release`, if they do not. Without this check, a mismatch would only show as hangs.
    fn mismatch(&self, release: Release) -> Option<String> {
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
