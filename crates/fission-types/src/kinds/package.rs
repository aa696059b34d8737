use k8s_openapi::api::core::v1::LocalObjectReference;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};

use super::{EnvironmentReference, Literal};
use crate::wire::{non_blank, open_enum, wire_struct};

wire_struct! {
    /// The contents of a [`Package`].
    #[derive(kube::CustomResource)]
    #[kube(group = "fission.io", version = "v1", kind = "Package")]
    #[kube(plural = "packages", shortname = "pkg", namespaced, status = "PackageStatus")]
    #[kube(derive = "Default", derive = "PartialEq", attr = "non_exhaustive")]
    #[kube(doc = "Function code: source to build, a deployment to run, or both.")]
    pub struct PackageSpec {
        /// The Environment that builds and runs the code.
        "environment" => environment: EnvironmentReference,
        /// Code for the builder.
        "source" => source: Option<PackageArchive>,
        /// Code for the runtime. The builder writes it when there is a source.
        "deployment" => deployment: Option<PackageArchive>,
        /// Replaces the environment's build command.
        "buildcmd" => build_command: Option<String>,
    }

    /// Where a package's code is. Fission uses the first of `oci`, `literal` and `url` that is set.
    pub struct PackageArchive {
        /// How the archive is delivered. This is informational: Fission's fetcher ignores it.
        "type" => archive_type: Option<ArchiveType>,
        /// The archive's bytes, embedded in the Package.
        "literal" => literal: Option<Literal>,
        /// Where pods download the bytes.
        "url" => url: Option<String>,
        /// The checksum that a downloaded archive must have.
        "checksum" => checksum: Option<Checksum>,
        /// An image that holds the code. Since v1.26.
        "oci" => oci: Option<OciArchive>,
    }

    /// The hash of an archive's bytes.
    pub struct Checksum {
        /// The hash function.
        "type" => algorithm: Option<ChecksumAlgorithm>,
        /// The hash, in lowercase hex.
        "sum" => sum: Option<String>,
    }

    /// Code delivered as an OCI image. Since v1.26.
    pub struct OciArchive {
        /// The image reference.
        "image" => image: String,
        /// The Secrets used to pull the image.
        "imagePullSecrets" => image_pull_secrets: Vec<LocalObjectReference>,
        /// The folder of the image that holds the code.
        "subPath" => sub_path: Option<String>,
        /// Pins the image: `sha256:` and 64 hex digits.
        "digest" => digest: Option<String>,
    }

    /// The state of a [`Package`]'s build.
    pub struct PackageStatus {
        /// The state of the build. The API server turns an absent value into `pending`.
        "buildstatus" => build_status: Option<BuildStatus>,
        /// The builder's output, written when the build ends.
        "buildlog" => build_log: Option<String>,
        /// When the status last changed, in whole seconds.
        "lastUpdateTimestamp" => last_update: Option<Time>,
        /// The conditions that the build manager reports. Since v1.24.
        "conditions" => conditions: Vec<Condition>,
        /// A hash of the content that Fission last acted on. Only on main.
        "contentHash" => content_hash: Option<String>,
    }
}

open_enum! {
    /// How an archive is delivered.
    pub enum ArchiveType {
        /// Inside the Package.
        Literal = "literal",
        /// By download.
        Url = "url",
        /// As an image. Since v1.26.
        Oci = "oci",
    }

    /// The hash function of a [`Checksum`].
    pub enum ChecksumAlgorithm {
        /// SHA-256.
        Sha256 = "sha256",
    }

    /// The state of a package's build.
    pub enum BuildStatus {
        /// Waiting for a builder.
        Pending = "pending",
        /// Being built.
        Running = "running",
        /// Built.
        Succeeded = "succeeded",
        /// The build failed, and the package is not served.
        Failed = "failed",
        /// There is nothing to build.
        None = "none",
    }
}

impl BuildStatus {
    /// Whether pods can load the package in this state.
    pub fn is_ready(&self) -> bool {
        matches!(self, Self::Succeeded | Self::None)
    }
}

impl Checksum {
    /// A SHA-256 checksum, from its lowercase hex.
    pub fn sha256(sum: impl Into<String>) -> Self {
        Self::default()
            .with_algorithm(ChecksumAlgorithm::Sha256)
            .with_sum(sum)
    }
}

impl PackageArchive {
    /// An archive embedded in its Package. See [`LITERAL_LIMIT`](crate::LITERAL_LIMIT).
    pub fn from_literal(bytes: impl Into<Vec<u8>>) -> Self {
        Self::default()
            .with_archive_type(ArchiveType::Literal)
            .with_literal(bytes.into())
    }

    /// An archive that pods download.
    pub fn from_url(url: impl Into<String>) -> Self {
        Self::default()
            .with_archive_type(ArchiveType::Url)
            .with_url(url)
    }

    /// The embedded bytes, unless they are absent or empty.
    pub fn literal(&self) -> Option<&[u8]> {
        self.literal
            .as_ref()
            .map(Literal::as_bytes)
            .filter(|bytes| !bytes.is_empty())
    }

    /// The URL, unless it is absent or blank.
    pub fn url(&self) -> Option<&str> {
        non_blank(&self.url)
    }

    /// The checksum's hex, unless it is absent or blank.
    pub fn sum(&self) -> Option<&str> {
        non_blank(&self.checksum.as_ref()?.sum)
    }

    /// Whether the archive has no image, literal or URL. Go writes an unset archive as `{"checksum": {}}`.
    pub fn is_empty(&self) -> bool {
        self.oci.is_none() && self.literal().is_none() && self.url().is_none()
    }
}

impl PackageSpec {
    /// The source archive, unless it is absent or empty.
    pub fn source(&self) -> Option<&PackageArchive> {
        self.source.as_ref().filter(|archive| !archive.is_empty())
    }

    /// The deployment archive, unless it is absent or empty.
    pub fn deployment(&self) -> Option<&PackageArchive> {
        self.deployment
            .as_ref()
            .filter(|archive| !archive.is_empty())
    }
}

impl Package {
    /// The build status. Since v1.25 a new package has none for a moment.
    pub fn build_status(&self) -> Option<&BuildStatus> {
        let status = self.status.as_ref()?.build_status.as_ref();
        status.filter(|status| !status.as_str().is_empty())
    }

    /// The output of the last build that ended, unless it is absent or blank.
    pub fn build_log(&self) -> Option<&str> {
        non_blank(&self.status.as_ref()?.build_log)
    }
}
