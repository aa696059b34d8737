use std::fmt;

use fission_types::{Manifest, Release};

/// What [`FunctionDeployment::to_project`](crate::FunctionDeployment::to_project) needs to know about the cluster.
#[derive(Clone)]
pub struct Destination {
    pub(crate) namespace: String,
    pub(crate) release: Release,
    pub(crate) environment: Option<Manifest>,
    pub(crate) has_registry: bool,
}

impl Destination {
    /// A destination in `namespace`, on the default release of Fission.
    pub fn new(namespace: impl Into<String>) -> Self {
        Self {
            namespace: namespace.into(),
            release: Release::default(),
            environment: None,
            has_registry: false,
        }
    }

    /// The release that the cluster runs.
    #[must_use]
    pub fn with_release(mut self, release: Release) -> Self {
        self.release = release;
        self
    }

    /// Whether code goes to an OCI registry. A single file is then zipped, so that it can become an image.
    #[must_use]
    pub fn with_registry(mut self, has_registry: bool) -> Self {
        self.has_registry = has_registry;
        self
    }

    /// The existing Environment that the deployment names, as read from the cluster.
    #[must_use]
    pub fn with_environment(mut self, environment: Manifest) -> Self {
        self.environment = Some(environment);
        self
    }
}

/// Omits the Environment, which may hold the values of variables.
impl fmt::Debug for Destination {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Destination")
            .field("namespace", &self.namespace)
            .field("release", &self.release)
            .finish_non_exhaustive()
    }
}
