//! [`StorageApi`] on Fission's storage service.

use async_trait::async_trait;
use fission_package::Archive;
use fission_types::{Error, ErrorKind, Result};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use serde_json::Value;
use tracing::instrument;

use super::api::ARCHIVE_PATH;
use super::fetch::receive;
use super::multipart::Multipart;
use super::{DownloadOptions, StorageApi, StoredArchive, UploadOptions};
use crate::body;
use crate::cluster::unless;
use crate::policy::{Retry, is_unsent};
use crate::service::{Reply, Request, Service, Signer, sha256_hex};
use crate::settings::INSTALL_NAMESPACE;
use crate::text::{append_query, excerpt};

/// The default upload limit of a storage service that checks signatures.
const USUAL_UPLOAD_LIMIT: u64 = 256 * 1024 * 1024;

pub(crate) struct StorageService(pub(crate) Service);

/// A request that can be made again for each attempt.
struct Operation<'a> {
    method: Method,
    target: String,
    upload: Option<(&'a Archive, &'a UploadOptions)>,
}

impl Operation<'_> {
    fn new(method: Method) -> Self {
        Self {
            method,
            target: ARCHIVE_PATH.to_owned(),
            upload: None,
        }
    }

    fn on(method: Method, id: &str) -> Result<Self> {
        if id.is_empty() {
            return Err(Error::new(
                ErrorKind::InvalidInput,
                "an archive's id cannot be empty",
            ));
        }
        let mut operation = Self::new(method);
        append_query(&mut operation.target, "id", id);
        Ok(operation)
    }

    fn request(&self) -> Request {
        let mut request = Request::new(self.method.clone(), &self.target);
        if let Some((archive, options)) = self.upload {
            let multipart = Multipart::new(archive);
            let content_type = HeaderValue::try_from(multipart.content_type()).ok();
            request
                .headers
                .extend(content_type.map(|value| (http::header::CONTENT_TYPE, value)));
            request.headers.insert("x-file-size", archive.size().into());
            request.body = multipart.payload(options.progress.clone());
        }
        request
    }

    async fn body_sha256(&self) -> Result<String> {
        match self.upload {
            Some((archive, _)) => Multipart::new(archive).sha256().await,
            None => Ok(sha256_hex(b"")),
        }
    }
}

enum Answer<T> {
    Read(T),
    Unauthorized(HeaderMap),
}

#[async_trait]
#[deny(clippy::missing_trait_methods)]
impl StorageApi for StorageService {
    #[instrument(skip_all, fields(bytes = archive.size()))]
    async fn upload(&self, archive: &Archive, options: UploadOptions) -> Result<StoredArchive> {
        let namespace = self.install_namespace().await?;
        let mut operation = Operation::new(Method::POST);
        operation.upload = Some((archive, &options));
        let stored = |reply: Reply| async {
            match reply.status {
                StatusCode::OK => Ok(self.json(reply).await?["id"].as_str().map(str::to_owned)),
                StatusCode::PAYLOAD_TOO_LARGE => Err(too_large(archive, reply, self).await),
                _ => Err(self.0.unexpected(reply).await),
            }
        };
        let explain = |error: Error| match error.kind() {
            // A server that refuses a body may close the connection before its 413 is read.
            ErrorKind::Unavailable if archive.size() >= USUAL_UPLOAD_LIMIT => {
                error.with_help(SIZE_HINT)
            }
            _ => error,
        };
        let id = self.run(&operation, stored).await.map_err(explain)?;
        let id = id.filter(|id| !id.is_empty());
        let id = id.ok_or_else(|| self.malformed_reply())?;
        Ok(StoredArchive::new(&namespace, id, archive.sha256()))
    }

    #[instrument(skip_all, fields(%id))]
    async fn download(&self, id: &str, options: DownloadOptions) -> Result<Archive> {
        let received = |reply: Reply| async {
            match reply.status {
                StatusCode::OK => receive(reply, &options).await,
                StatusCode::NOT_FOUND => Err(missing(id)),
                _ => Err(self.unreadable(reply).await),
            }
        };
        self.run(&Operation::on(Method::GET, id)?, received).await
    }

    #[instrument(skip_all, fields(%id))]
    async fn exists(&self, id: &str) -> Result<bool> {
        let found = |reply: Reply| async {
            match reply.status {
                StatusCode::OK => Ok(true),
                StatusCode::NOT_FOUND => Ok(false),
                _ => Err(self.unreadable(reply).await),
            }
        };
        // A failing backend gives 404 to HEAD too. A download tells the two apart.
        Ok(self.run(&Operation::on(Method::HEAD, id)?, found).await?
            || self.run(&Operation::on(Method::GET, id)?, found).await?)
    }

    #[instrument(skip_all, fields(%id))]
    async fn delete(&self, id: &str) -> Result<bool> {
        let deleted = |reply: Reply| async {
            match reply.status {
                StatusCode::OK => Ok(true),
                StatusCode::NOT_FOUND => Ok(false),
                // An unknown id gets 400 or 500, depending on the release and the backend.
                StatusCode::BAD_REQUEST | StatusCode::INTERNAL_SERVER_ERROR
                    if !self.exists(id).await? =>
                {
                    Ok(false)
                }
                _ => Err(self.0.unexpected(reply).await),
            }
        };
        let (operation, mut retry) = (Operation::on(Method::DELETE, id)?, self.0.retry());
        let existed = self.run_with(&mut retry, &operation, deleted).await?;
        Ok(existed || retry.is_in_doubt())
    }

    #[instrument(skip_all)]
    async fn list(&self) -> Result<Vec<String>> {
        let listed = |reply: Reply| async {
            match reply.status {
                StatusCode::OK => self.json(reply).await,
                _ => Err(self.0.unexpected(reply).await),
            }
        };
        let ids = self.run(&Operation::new(Method::GET), listed).await?;
        let ids: Option<Vec<String>> =
            serde_json::from_value(ids).map_err(|_| self.malformed_reply())?;
        Ok(ids.unwrap_or_default())
    }
}

impl StorageService {
    /// Every operation is safe to repeat: at worst an upload leaves a second copy, which the
    /// pruner removes.
    async fn run<T, F>(&self, operation: &Operation<'_>, read: impl Fn(Reply) -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        self.run_with(&mut self.0.retry(), operation, read).await
    }

    /// Signs and sends. After a refused signature it reads the secret again, once.
    async fn run_with<T, F: Future<Output = Result<T>>>(
        &self,
        retry: &mut Retry<'_>,
        operation: &Operation<'_>,
        read: impl Fn(Reply) -> F,
    ) -> Result<T> {
        let (service, deadline) = (&self.0, self.0.deadline());
        let mut signer = Signer::new(&service.cluster, "storagesvc").await?;
        let mut may_renew = true;
        loop {
            let body_sha256 = match signer.has_secret() {
                true => operation.body_sha256().await?,
                false => String::new(),
            };
            let exchange = || async {
                let mut request = operation.request();
                signer.sign(&mut request, &body_sha256)?;
                let reply = service.send(request).await?;
                Ok(match reply.status {
                    StatusCode::UNAUTHORIZED => Answer::Unauthorized(reply.headers),
                    _ => Answer::Read(read(reply).await?),
                })
            };
            // A transfer may run for longer than the timeout before it is cut, so its retry gets a new one.
            let restart_if_cut = |error: &Error| {
                if error.status().is_none() && !is_unsent(error) {
                    deadline.restart();
                }
            };
            let attempt = || async { exchange().await.inspect_err(restart_if_cut) };
            let headers = match retry.run(|| deadline.moment(), attempt).await? {
                Answer::Read(value) => return Ok(value),
                Answer::Unauthorized(headers) => headers,
            };
            if !std::mem::take(&mut may_renew) || !signer.renew(&service.cluster).await? {
                return Err(signer.refusal(service.component.name, &headers));
            }
        }
    }

    /// The service answers 400 when its backend, such as S3, fails.
    async fn unreadable(&self, reply: Reply) -> Error {
        if reply.status != StatusCode::BAD_REQUEST {
            return self.0.unexpected(reply).await;
        }
        let message = "the storage service cannot read the archive from its backend";
        Error::new(ErrorKind::Unavailable, message).with_help("see the log of the storagesvc pod")
    }

    async fn json(&self, mut reply: Reply) -> Result<Value> {
        let limit = self.0.cluster.settings.max_reply_bytes();
        let body = body::collect(&mut reply.body, limit).await?;
        if body.is_empty() {
            let message =
                "the storage service sent an empty reply, as it does when its backend fails";
            return Err(Error::new(ErrorKind::Unavailable, message));
        }
        serde_json::from_slice(&body).map_err(|_| self.malformed_reply())
    }

    fn malformed_reply(&self) -> Error {
        Error::new(
            ErrorKind::Corrupt,
            "the reply is not what the storage service sends",
        )
        .with_help(format!("check {}", self.0.component.setting))
    }

    /// Fission's namespace, for a Package's URL. It is never guessed, since pods could not fetch from a wrong one.
    async fn install_namespace(&self) -> Result<String> {
        let cluster = &self.0.cluster;
        // Without a URL, the upload itself goes to that namespace.
        let Some(host) = self.0.url.as_ref().and_then(|url| url.host_str()) else {
            return cluster.install_namespace().await;
        };
        if cluster.settings.install_namespace.is_none()
            && let ["storagesvc", namespace] | ["storagesvc", namespace, "svc", ..] =
                Vec::from_iter(host.split('.'))[..]
        {
            return Ok(namespace.to_owned());
        }
        if let Some(namespace) = cluster.known_install_namespace().await? {
            return Ok(namespace);
        }
        if let Some(Some(_)) = unless(ErrorKind::Forbidden, cluster.service("storagesvc").await)? {
            return cluster.install_namespace().await;
        }
        let message = "this account cannot see which namespace Fission is in, and pods need that to fetch the archive";
        Err(Error::new(ErrorKind::InvalidInput, message)
            .with_help(format!("set {INSTALL_NAMESPACE}, usually to `fission`")))
    }
}

const SIZE_HINT: &str = "with signatures on, Fission takes 256 MiB at most \
                         (storagesvc.maxArchiveSizeMib after v1.27); leave files out with .fissionignore";

async fn too_large(archive: &Archive, mut reply: Reply, storage: &StorageService) -> Error {
    let page = body::explanation(&mut reply.body, storage.0.cluster.api.timeout).await;
    let size = archive.size();
    // The service's own refusal has no body.
    let (message, help) = match excerpt(&page).as_str() {
        "" => (
            format!("the storage service refused an archive of {size} bytes as too large"),
            SIZE_HINT,
        ),
        detail => (
            format!(
                "a proxy before the storage service refused an archive of {size} bytes: {detail}"
            ),
            "raise its body limit (proxy-body-size on ingress-nginx), or unset \
             FISSION_STORAGESVC_URL to upload through a port-forward",
        ),
    };
    Error::new(ErrorKind::LimitExceeded, message)
        .with_status(413)
        .with_help(help)
}

fn missing(id: &str) -> Error {
    Error::new(
        ErrorKind::NotFound,
        format!("the storage service has no archive {id:?}"),
    )
    .with_help("Fission prunes an archive that no Package names; upload it again")
}
