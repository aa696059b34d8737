use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use fission_package::Contents;
use fission_types::{Kind, Manifest, ObjectId};

/// Context for checking a set of objects: what the caller read from the cluster, and the code of the Packages.
///
/// A reference to an object outside the set is looked up here. It is valid if the object is on the cluster, and an
/// error if the object is known to be missing. If neither is known, a reference to a Package or Function is an error,
/// because a project declares its own. Any other reference is then a warning.
///
/// ```
/// use fission_types::{Kind, ObjectId};
/// use fission_validate::Surroundings;
///
/// let surroundings = Surroundings::offline()
///     .with_missing(ObjectId::new(Kind::Environment, "default", "python"))
///     .with_secret("default", "database", true);
/// ```
#[derive(Clone, Default)]
pub struct Surroundings {
    pub(super) live: BTreeMap<ObjectId, Manifest>,
    missing: BTreeSet<ObjectId>,
    listed: BTreeSet<(Kind, String)>,
    pub(super) secrets: BTreeMap<(String, String), bool>,
    pub(super) config_maps: BTreeMap<(String, String), bool>,
    pub(super) sources: BTreeMap<ObjectId, Contents>,
    pub(super) deployments: BTreeMap<ObjectId, Contents>,
}

impl Surroundings {
    /// Creates surroundings with no information about the cluster.
    #[must_use]
    pub fn offline() -> Self {
        Self::default()
    }

    /// Adds an object that is on the cluster and will stay there. A checked object with the same id replaces it.
    ///
    /// Routes are shared by all namespaces, so pass every HTTPTrigger that you can read.
    #[must_use]
    pub fn with_live(mut self, object: Manifest) -> Self {
        self.live.insert(object.id(), object);
        self
    }

    /// Records that an object is not on the cluster.
    #[must_use]
    pub fn with_missing(mut self, id: ObjectId) -> Self {
        self.missing.insert(id);
        self
    }

    /// Records that `namespace` has no object of this kind but those given to [`with_live`](Self::with_live).
    #[must_use]
    pub fn with_listed(mut self, kind: Kind, namespace: impl Into<String>) -> Self {
        self.listed.insert((kind, namespace.into()));
        self
    }

    /// Records whether a Secret exists.
    #[must_use]
    pub fn with_secret(
        mut self,
        namespace: impl Into<String>,
        name: impl Into<String>,
        exists: bool,
    ) -> Self {
        self.secrets.insert((namespace.into(), name.into()), exists);
        self
    }

    /// Records whether a ConfigMap exists.
    #[must_use]
    pub fn with_config_map(
        mut self,
        namespace: impl Into<String>,
        name: impl Into<String>,
        exists: bool,
    ) -> Self {
        self.config_maps
            .insert((namespace.into(), name.into()), exists);
        self
    }

    /// Adds the files of a Package's source archive.
    #[must_use]
    pub fn with_source(mut self, package: ObjectId, contents: Contents) -> Self {
        self.sources.insert(package, contents);
        self
    }

    /// Adds the files of a Package's deployment archive.
    #[must_use]
    pub fn with_deployment(mut self, package: ObjectId, contents: Contents) -> Self {
        self.deployments.insert(package, contents);
        self
    }

    /// Whether an object that is not in `live` is known to be missing from the cluster.
    pub(super) fn is_surely_missing(&self, id: &ObjectId) -> bool {
        self.missing.contains(id) || self.listed.contains(&(id.kind, id.namespace.clone()))
    }
}

/// Shows ids only, since live objects may hold credentials in their variables.
impl fmt::Debug for Surroundings {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = formatter.debug_struct("Surroundings");
        fields
            .field("live", &self.live.keys())
            .field("missing", &self.missing)
            .field("listed", &self.listed);
        fields.finish_non_exhaustive()
    }
}
