//! Reading a Package's archive, wherever it is kept.

use fission_package::{Archive, Digest};
use fission_types::{Error, ErrorKind, PackageArchive, Result};
use futures::{StreamExt, TryStreamExt};
use url::Url;

use super::{DownloadOptions, StorageApi, StoredArchive};
use crate::body::{self, blocking};
use crate::policy::no_reply;
use crate::service::{Deadline, Reply, http_client};
use crate::settings::{REQUEST_TIMEOUT, Settings};

const MAX_REDIRECTS: usize = 10;
const FOREIGN_HOST: &str = "the archive's host";

pub(crate) async fn fetch(
    storage: &dyn StorageApi,
    settings: &Settings,
    archive: &PackageArchive,
    mut options: DownloadOptions,
) -> Result<Archive> {
    // The order is that of Fission's fetcher, which ignores the archive's `type`.
    if let Some(oci) = &archive.oci {
        let message = format!(
            "the archive is the OCI image {}, which cannot be read here",
            oci.image
        );
        return Err(Error::new(ErrorKind::Unsupported, message));
    }
    if let Some(literal) = archive.literal() {
        let bytes = literal.to_vec();
        return verify(blocking(|| Ok(Archive::from_bytes(bytes))).await?, &options);
    }
    let Some(url) = archive.url() else {
        return Err(Error::new(ErrorKind::NotFound, "the archive is empty"));
    };
    if options.sha256.is_none() {
        options.sha256 = archive.sum().map(parse_checksum).transpose()?;
    }
    // Only the id is taken from the URL, so that signed requests go to our own service alone.
    if let Some(id) = StoredArchive::id_in(url) {
        match storage.download(&id, options.clone()).await {
            Err(error) if error.kind() == ErrorKind::NotFound && is_elsewhere(url, &options) => {}
            outcome => return outcome,
        }
    }
    fetch_foreign(settings, url, &options).await
}

/// Whether a URL that looks like the storage service's may be tried as a foreign URL too.
fn is_elsewhere(url: &str, options: &DownloadOptions) -> bool {
    options.allow_foreign_url && !url.starts_with("http://storagesvc")
}

fn parse_checksum(sum: &str) -> Result<Digest> {
    let message = || format!("the archive's checksum {sum:?} is not a SHA-256");
    sum.parse()
        .map_err(|_| Error::new(ErrorKind::Corrupt, message()))
}

/// Downloads from outside the storage service. Errors name only the host, since the query may be a credential.
async fn fetch_foreign(
    settings: &Settings,
    url: &str,
    options: &DownloadOptions,
) -> Result<Archive> {
    let mut url = web_url(Url::parse(url).ok())?;
    if !options.allow_foreign_url {
        let message = format!(
            "the archive is on {}, outside Fission's storage",
            host(&url)
        );
        return Err(Error::new(ErrorKind::Unsupported, message).with_help(
            "if you trust that address, allow it with DownloadOptions::with_allow_foreign_url",
        ));
    }
    for _ in 0..=MAX_REDIRECTS {
        let reply = get(settings, &url).await?;
        match reply.header("location") {
            Some(next) if reply.status.is_redirection() => url = web_url(url.join(next).ok())?,
            _ if reply.status.is_success() => return receive(reply, options).await,
            _ => {
                let kind = match reply.status.as_u16() {
                    404 | 410 => ErrorKind::NotFound,
                    401 | 403 => ErrorKind::Unauthorized,
                    _ => ErrorKind::Unavailable,
                };
                let message = format!("{} answered {} for the archive", host(&url), reply.status);
                return Err(Error::new(kind, message).with_status(reply.status.as_u16()));
            }
        }
    }
    let message = format!("the archive's URL redirects more than {MAX_REDIRECTS} times");
    Err(Error::new(ErrorKind::LimitExceeded, message))
}

fn web_url(url: Option<Url>) -> Result<Url> {
    url.filter(|url| matches!(url.scheme(), "http" | "https"))
        .ok_or_else(|| {
            Error::new(
                ErrorKind::InvalidInput,
                "the archive's URL is neither http nor https",
            )
        })
}

fn host(url: &Url) -> &str {
    url.host_str().unwrap_or_default()
}

async fn get(settings: &Settings, url: &Url) -> Result<Reply> {
    let client = http_client(url, settings, false).await?;
    let deadline = Deadline::new(settings.request_timeout(), REQUEST_TIMEOUT);
    let help = "check the Package's URL, and that its host's certificate is trusted";
    let failed = |error: reqwest::Error| no_reply(host(url), &error.without_url(), help);
    let sending = async { client.get(url.clone()).send().await.map_err(failed) };
    let response = deadline.bound(FOREIGN_HOST, sending).await?;
    Ok(Reply::new(response.into(), FOREIGN_HOST, &deadline))
}

/// Stores a download, and checks it.
pub(super) async fn receive(reply: Reply, options: &DownloadOptions) -> Result<Archive> {
    let total = reply
        .header("content-length")
        .and_then(|length| length.parse().ok());
    let (progress, mut received) = (options.progress.clone(), 0);
    let pieces = reply.body.inspect_ok(move |piece| {
        received += piece.len() as u64;
        progress.report(received, total);
    });
    verify(body::spool(pieces.boxed(), &options.limits).await?, options)
}

fn verify(archive: Archive, options: &DownloadOptions) -> Result<Archive> {
    match options.sha256 {
        Some(expected) if expected != archive.sha256() => {
            let message = format!(
                "the archive's {} bytes have the SHA-256 {}, not {expected}",
                archive.size(),
                archive.sha256()
            );
            Err(Error::new(ErrorKind::Corrupt, message)
                .with_help("try again; if it fails again, upload the archive again"))
        }
        _ => Ok(archive),
    }
}
