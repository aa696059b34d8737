use std::fmt;

use fission_package::{ArchiveRole, Contents};
use fission_types::{Diagnostic, FissionKind, Kind, Manifest, ObjectId, Result};
use fission_validate::SourceMap;
use serde_json::{Value, json};

use crate::HealthCheck;

/// The desired state of one object, with its code if it is a Package.
#[derive(Clone)]
pub struct DesiredObject {
    pub(crate) manifest: Manifest,
    source: Option<Contents>,
    deployment: Option<Contents>,
    edited_from: Option<Manifest>,
    origin: Option<SourceMap>,
    /// The file and line that declare the object, if there is no `origin` with a line for each field.
    pub(crate) written_at: Option<(&'static str, usize)>,
    pub(crate) health_check: Option<HealthCheck>,
}

impl DesiredObject {
    /// An object to create, or to update to this state. Its name, namespace, labels, annotations, owner references and
    /// spec are kept. The rest of its metadata, and its status, are left to the cluster.
    pub fn new(manifest: Manifest) -> Self {
        let mut kept = Manifest::of_kind(manifest.kind(), json!({"metadata": {}, "spec": {}}));
        for pointer in [
            "/metadata/name",
            "/metadata/namespace",
            "/metadata/labels",
            "/metadata/annotations",
            "/metadata/ownerReferences",
            "/spec",
        ] {
            if let Some(value) = manifest.get(pointer) {
                kept.set(pointer, value.clone());
            }
        }
        Self {
            manifest: kept,
            source: None,
            deployment: None,
            edited_from: None,
            origin: None,
            written_at: None,
            health_check: None,
        }
    }

    /// [`DesiredObject::new`] for a typed object.
    ///
    /// # Errors
    ///
    /// As [`Manifest::encode`].
    pub fn encode<K: FissionKind>(object: &K) -> Result<Self> {
        Manifest::encode(object).map(Self::new)
    }

    /// A change to an object that was `read` from the cluster. The deploy neither needs nor takes ownership of the
    /// object, and reports a conflict if someone has changed it since it was read.
    pub fn edit(read: Manifest, edited: Manifest) -> Self {
        Self {
            edited_from: Some(read),
            ..Self::new(edited)
        }
    }

    /// Gives a Package its source or deployment. Whatever the manifest has there is replaced.
    #[must_use]
    pub fn with_code(mut self, role: ArchiveRole, code: Contents) -> Self {
        // A stand-in, so that checks see a package with content before anything is packed.
        let stand_in = json!({"type": "url", "url": format!("archive://{}", code.digest())});
        if role == ArchiveRole::Source {
            self.manifest.set("/spec/source", stand_in);
            self.source = Some(code);
        } else {
            self.manifest.set("/spec/deployment", stand_in);
            self.deployment = Some(code);
        }
        self
    }

    /// Sets a call that a Function's new code must pass before it gets traffic. If it fails, the old code stays.
    #[must_use]
    pub fn with_health_check(mut self, check: HealthCheck) -> Self {
        self.health_check = Some(check);
        self
    }

    /// The check that [`DesiredObject::with_health_check`] set.
    pub fn health_check(&self) -> Option<&HealthCheck> {
        self.health_check.as_ref()
    }

    /// Records where the object is declared, so that diagnostics name the file and line.
    #[must_use]
    pub fn with_origin(mut self, origin: SourceMap) -> Self {
        self.origin = Some(origin);
        self
    }

    /// Its kind, namespace and name.
    pub fn id(&self) -> ObjectId {
        self.manifest.id()
    }

    /// The object's manifest. An `archive://` URL stands in for any code.
    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    /// A Package's source or deployment, if it was given as code.
    pub fn code(&self, role: ArchiveRole) -> Option<&Contents> {
        if role == ArchiveRole::Source {
            self.source.as_ref()
        } else {
            self.deployment.as_ref()
        }
    }

    /// The object as it was read, if this is an edit.
    pub fn edited_from(&self) -> Option<&Manifest> {
        self.edited_from.as_ref()
    }

    /// Adds the file and line to a diagnostic about this object, if the object came from a file.
    pub fn locate(&self, diagnostic: Diagnostic) -> Diagnostic {
        match (&self.origin, self.written_at) {
            _ if diagnostic.file.is_some() => diagnostic,
            (Some(origin), _) => origin.locate(diagnostic),
            (_, Some((file, line))) => diagnostic.with_file(file).with_line(line),
            _ => diagnostic,
        }
    }

    /// Sets the namespace of the object and its references. Without `force`, an object that has one keeps it.
    pub(crate) fn place(&mut self, namespace: &str, force: bool) {
        if !self.manifest.kind().is_namespaced() {
            return;
        }
        // As in Fission's CLI, references follow an object that had no namespace.
        let moves = force || self.manifest.namespace().is_empty();
        let watched_own = self
            .manifest
            .text("/spec/namespace")
            .is_none_or(|watched| watched == self.manifest.namespace());
        if moves {
            self.manifest.set("/metadata/namespace", namespace);
        }
        let own = self.manifest.namespace().to_owned();
        let mut references = vec![
            "/spec/environment".to_owned(),
            "/spec/package/packageref".to_owned(),
        ];
        for list in ["/spec/secrets", "/spec/configmaps"] {
            let length = self
                .manifest
                .get(list)
                .and_then(Value::as_array)
                .map_or(0, Vec::len);
            references.extend((0..length).map(|index| format!("{list}/{index}")));
        }
        for reference in references {
            let pointer = format!("{reference}/namespace");
            let is_named = self.manifest.text(&format!("{reference}/name")).is_some();
            if is_named && (moves || self.manifest.text(&pointer).is_none()) {
                self.manifest.set(&pointer, own.as_str());
            }
        }
        if self.manifest.kind() == Kind::KubernetesWatchTrigger && (force || watched_own) {
            self.manifest.set("/spec/namespace", own);
        }
    }
}

/// Shows only the id, since a spec may hold the values of variables.
impl fmt::Debug for DesiredObject {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("DesiredObject")
            .field("id", &self.id())
            .finish_non_exhaustive()
    }
}
