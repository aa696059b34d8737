//! A container registry that holds code as OCI images.

#[cfg(feature = "oci")]
mod transfer;

use fission_types::{Credential, OciArchive, PackageArchive};
use k8s_openapi::api::core::v1::LocalObjectReference;

/// A container registry to which function code is pushed as OCI images. It needs the feature `oci`.
///
/// It signs in as `docker` would. Plain HTTP is used only for a registry on this machine.
#[derive(Clone, Debug)]
pub struct Registry {
    /// The host, and any path below it.
    prefix: String,
    pull_secrets: Vec<LocalObjectReference>,
    login: Option<(String, Credential)>,
}

/// An image that a registry now holds.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Pushed {
    /// A Package's `deployment`, pinned by the image's digest.
    pub archive: PackageArchive,
    /// The bytes uploaded: 0 if the registry already had the image.
    pub bytes: u64,
}

impl Registry {
    /// Names a Secret, in each function's namespace, with which the cluster pulls the images.
    #[must_use]
    pub fn with_pull_secret(mut self, name: impl Into<String>) -> Self {
        self.pull_secrets
            .push(LocalObjectReference { name: name.into() });
        self
    }

    /// Signs in with this username and password, in place of Docker's credentials.
    #[must_use]
    pub fn with_login(
        mut self,
        username: impl Into<String>,
        password: impl Into<Credential>,
    ) -> Self {
        self.login = Some((username.into(), password.into()));
        self
    }

    /// Whether the image's name starts with this registry's prefix.
    pub fn holds(&self, image: &OciArchive) -> bool {
        let rest = image.image.strip_prefix(&self.prefix);
        rest.is_some_and(|rest| rest.starts_with('/'))
    }

    /// Whether the image is under this registry's prefix, and has the pull secrets that a push would set.
    #[doc(hidden)]
    pub fn would_push(&self, image: &OciArchive) -> bool {
        self.holds(image) && image.image_pull_secrets == self.pull_secrets
    }
}

/// Stubs, so that `fission-deploy` needs no `cfg` of its own. Without the feature, no `Registry` can be constructed.
#[cfg(not(feature = "oci"))]
#[doc(hidden)]
mod absent {
    use fission_package::{Contents, Limits};
    use fission_types::{Error, ErrorKind, OciArchive, Result};

    fn refusal<T>() -> Result<T> {
        let message = "OCI images need the SDK's feature `oci`";
        Err(Error::new(ErrorKind::Unsupported, message))
    }

    #[doc(hidden)]
    impl super::Registry {
        pub fn of(_: &OciArchive) -> Result<Self> {
            refusal()
        }

        pub async fn push(&self, _: &str, _: &Contents) -> Result<super::Pushed> {
            refusal()
        }

        pub async fn pull(&self, _: &OciArchive, _: &Limits) -> Result<Contents> {
            refusal()
        }
    }
}
