//! The operations of the storage service, as a trait that tests can replace.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use fission_package::{Archive, Digest, Limits};
use fission_types::{Checksum, PackageArchive, Result, setters};
use url::Url;

use crate::resources::unsupported;

pub(super) const ARCHIVE_PATH: &str = "/v1/archive";

/// Stores the archives that are too large to be embedded in a Package.
///
/// Transfers stream, and time out only when they stall. Fission's pruner may remove an upload
/// that no Package names after a minute, so write the Package at once.
///
/// ```
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let sandbox = fission_sandbox::Sandbox::start().await?;
/// # let client = fission_client::Client::builder().with_kubeconfig(sandbox.kubeconfig()).connect().await?;
/// let archive = fission_package::Archive::from_bytes("echo hi");
/// let stored = client.storage().upload(&archive, Default::default()).await?;
/// let deployment = stored.to_package_archive();
/// assert_eq!(client.fetch_archive(&deployment, Default::default()).await?, archive);
/// # Ok(()) }
/// ```
///
/// # Errors
///
/// Besides those that each method names: `Unauthorized` for a refused signature, `Forbidden` when
/// reaching the service needs a permission, `Unavailable` and `Timeout`.
#[async_trait]
pub trait StorageApi: Send + Sync {
    /// Stores an archive under a new id. One that is too large for the server is `LimitExceeded`.
    async fn upload(&self, archive: &Archive, options: UploadOptions) -> Result<StoredArchive>;

    /// Reads an archive. An unknown id is `NotFound`, and a wrong checksum `Corrupt`.
    async fn download(&self, id: &str, options: DownloadOptions) -> Result<Archive>;

    /// Whether an archive is stored.
    async fn exists(&self, id: &str) -> Result<bool>;

    /// Removes an archive, and returns whether there was one.
    async fn delete(&self, id: &str) -> Result<bool>;

    /// The ids of all archives of the install, whatever their namespace.
    async fn list(&self) -> Result<Vec<String>> {
        Err(unsupported("list"))
    }
}

/// An archive in the storage service.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct StoredArchive {
    /// The id that the storage service gave the archive.
    pub id: String,
    /// The in-cluster URL from which Fission's pods fetch the archive. The upload may have used another address.
    pub url: String,
    /// The SHA-256 of its bytes.
    pub sha256: Digest,
}

impl StoredArchive {
    /// Describes the archive `id` of the install in `install_namespace`.
    pub fn new(install_namespace: &str, id: impl Into<String>, sha256: Digest) -> Self {
        let id = id.into();
        let mut url = format!("http://storagesvc.{install_namespace}{ARCHIVE_PATH}");
        crate::text::append_query(&mut url, "id", &id);
        Self { id, url, sha256 }
    }

    /// The id in a Package's URL, if that URL names a storage service.
    ///
    /// That includes the S3 link that Fission's CLI writes for an S3 backend.
    pub fn id_in(url: &str) -> Option<String> {
        let url = Url::parse(url).ok()?;
        if url.path().ends_with(ARCHIVE_PATH) {
            let (_, id) = url.query_pairs().find(|(name, _)| name == "id")?;
            return Some(id.into_owned());
        }
        let key = percent_encoding::percent_decode_str(url.path().trim_start_matches('/'));
        let key = key.decode_utf8().ok()?;
        let name = key.rsplit('/').next()?;
        let is_uuid = name.len() == 36
            && name
                .chars()
                .all(|sign| sign == '-' || sign.is_ascii_hexdigit());
        (is_uuid && url.host_str()?.ends_with(".s3.amazonaws.com")).then(|| key.to_string())
    }

    /// The source or deployment of a Package that uses this archive, with its checksum.
    pub fn to_package_archive(&self) -> PackageArchive {
        PackageArchive::from_url(&self.url).with_checksum(Checksum::sha256(self.sha256.to_string()))
    }
}

/// A callback for the bytes moved so far, and their total if it is known.
#[derive(Clone, Default)]
pub(super) struct Progress(Option<Arc<Callback>>);

type Callback = dyn Fn(u64, Option<u64>) + Send + Sync;

impl Progress {
    pub(super) fn report(&self, done: u64, total: Option<u64>) {
        if let Some(callback) = &self.0 {
            callback(done, total);
        }
    }
}

impl fmt::Debug for Progress {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(if self.0.is_some() { "Some(..)" } else { "None" })
    }
}

/// How an archive is uploaded.
#[derive(Clone, Debug, Default)]
pub struct UploadOptions {
    pub(super) progress: Progress,
}

impl UploadOptions {
    /// Calls `progress` with the bytes sent and their total. A retry starts again from zero.
    #[must_use]
    pub fn with_progress(mut self, progress: impl Fn(u64, u64) + Send + Sync + 'static) -> Self {
        let callback = move |done, total: Option<u64>| progress(done, total.unwrap_or(done));
        self.progress = Progress(Some(Arc::new(callback)));
        self
    }
}

/// How an archive is downloaded.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct DownloadOptions {
    /// The SHA-256 that the bytes must have.
    pub sha256: Option<Digest>,
    /// Whether [`Client::fetch_archive`](crate::Client::fetch_archive) may fetch a URL that is
    /// not the storage service's. Whoever wrote the Package chose that URL. No credential is sent.
    pub allow_foreign_url: bool,
    /// Bounds the download by its `max_total_size`, and says where temporary files go.
    pub limits: Limits,
    pub(super) progress: Progress,
}

impl DownloadOptions {
    setters! {
        with_sha256(sha256: Digest);
        with_allow_foreign_url(allow_foreign_url: bool);
        with_limits(limits: Limits);
    }

    /// Calls `progress` with the bytes received, and their total if the server gave it.
    #[must_use]
    pub fn with_progress(
        mut self,
        progress: impl Fn(u64, Option<u64>) + Send + Sync + 'static,
    ) -> Self {
        self.progress = Progress(Some(Arc::new(progress)));
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_survives_its_url() {
        let stored = StoredArchive::new("faas", "/fission/a b&c", Digest::of("x"));
        assert_eq!(
            stored.url,
            "http://storagesvc.faas/v1/archive?id=%2Ffission%2Fa%20b%26c"
        );
        assert_eq!(StoredArchive::id_in(&stored.url), Some(stored.id));
    }

    #[test]
    fn only_the_clis_own_s3_links_hold_an_id() {
        let key = "sub/0b9c1f0e-8f5d-4a53-9a40-3f1f6f3f2a11";
        let link = format!("https://bucket.s3.amazonaws.com/{key}");
        assert_eq!(StoredArchive::id_in(&link).as_deref(), Some(key));
        assert_eq!(
            StoredArchive::id_in("https://bucket.s3.amazonaws.com/app.zip"),
            None
        );
        assert_eq!(
            StoredArchive::id_in("https://example.com/app.zip?id=1"),
            None
        );
    }
}
