//! Pushing and pulling images.

use std::time::Duration;

use docker_credential::DockerCredential;
use fission_package::{Archive, Contents, Image, Limits};
use fission_types::{ArchiveType, Error, ErrorKind, OciArchive, PackageArchive, Result};
use futures::TryStreamExt as _;
use http::HeaderValue;
use oci_client::client::{ClientConfig, ClientProtocol, linux_amd64_resolver};
use oci_client::errors::{OciDistributionError as Failure, OciErrorCode};
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference, RegistryOperation};

use super::{Pushed, Registry};
use crate::body::{self, blocking};
use crate::service::is_loopback;
use crate::text::{excerpt, root_cause};

const TIMEOUT: Duration = Duration::from_secs(60);
/// In bytes per second. A blob's timeout grows by the time that it takes at this rate.
const SLOWEST_RATE: u64 = 64 << 10;
/// The username that Azure expects with an identity token.
const TOKEN_USER: &str = "00000000-0000-0000-0000-000000000000";

/// A registry client and its login, for one image.
struct Session {
    client: Client,
    image: Reference,
    login: RegistryAuth,
}

impl Registry {
    /// A registry that stores images under `prefix`: a host and an optional path, such as `ghcr.io/acme/functions`.
    ///
    /// # Errors
    /// [`ErrorKind::InvalidInput`] if `prefix` does not start with a host, or is not a valid start of an image name.
    pub fn new(prefix: impl AsRef<str>) -> Result<Self> {
        let prefix = prefix.as_ref().trim_end_matches('/');
        let host = prefix.split('/').next().unwrap_or_default();
        // Without a host, code would go to Docker Hub by accident.
        let has_host = host.contains(['.', ':']) || host == "localhost";
        if !has_host || format!("{prefix}/a/b").parse::<Reference>().is_err() {
            // The text is left out, as a URL may hold a password.
            return Err(Error::new(
                ErrorKind::InvalidInput,
                "the registry must be a host with an optional path",
            )
            .with_help(
                "write it as in ghcr.io/acme/functions: in lowercase, with no scheme or tag",
            ));
        }
        Ok(Self {
            prefix: prefix.to_owned(),
            pull_secrets: Vec::new(),
            login: None,
        })
    }

    /// The registry that an image names, with Docker's credentials for that host.
    ///
    /// # Errors
    /// [`ErrorKind::InvalidInput`] if the name is not that of an image.
    pub fn of(image: &OciArchive) -> Result<Self> {
        Self::new(parse(&image.image)?.registry())
    }

    /// Builds an image of `code` and pushes it to `PREFIX/repository`, skipping blobs that are already there.
    ///
    /// # Errors
    /// As [`Contents::to_image`]; or the registry refuses, cannot be reached or stalls.
    pub async fn push(&self, repository: &str, code: &Contents) -> Result<Pushed> {
        let code = code.clone();
        let image = blocking(move || code.to_image()).await?;
        let digest = image.digest();
        let tag: String = digest
            .trim_start_matches("sha256:")
            .chars()
            .take(12)
            .collect();
        let name = format!("{}/{repository}:{tag}", self.prefix);
        let bytes = self.session(parse(&name)?).await?.push(&image).await?;
        let mut pinned = OciArchive::default();
        (pinned.image, pinned.digest) = (name, Some(digest));
        pinned.image_pull_secrets.clone_from(&self.pull_secrets);
        let mut archive = PackageArchive::default();
        (archive.archive_type, archive.oci) = (Some(ArchiveType::Oci), Some(pinned));
        Ok(Pushed { archive, bytes })
    }

    /// Reads the code in an image on this registry's host.
    ///
    /// # Errors
    /// As [`Contents::from_layers`] and [`push`](Self::push); or the image is missing, or on another host.
    pub async fn pull(&self, image: &OciArchive, limits: &Limits) -> Result<Contents> {
        let mut name = parse(&image.image)?;
        if self.prefix.split('/').next() != Some(name.registry()) {
            let message = format!("{name} is not on the host of {}", self.prefix);
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        if let Some(digest) = image.digest.as_ref().filter(|digest| !digest.is_empty()) {
            name = parse(&name.clone_with_digest(digest.clone()).whole())?;
        }
        let layers = self.session(name).await?.pull(limits).await?;
        let (sub_path, limits) = (image.sub_path.clone().unwrap_or_default(), limits.clone());
        blocking(move || Contents::from_layers(&layers, &sub_path, &limits)).await
    }

    async fn session(&self, image: Reference) -> Result<Session> {
        let host = image.resolve_registry().to_owned();
        let mut config = ClientConfig {
            use_monolithic_push: true,
            platform_resolver: Some(Box::new(linux_amd64_resolver)),
            ..ClientConfig::default()
        };
        if is_loopback(host.rsplit_once(':').map_or(&*host, |(name, _)| name)) {
            config.protocol = ClientProtocol::HttpsExcept(vec![host.clone()]);
            // Only an explicit proxy turns off the environment's, which would see the password unencrypted.
            (config.https_proxy, config.no_proxy) =
                (Some("http://proxy.invalid".into()), Some("*".into()));
        }
        let login = match &self.login {
            Some((name, password)) => RegistryAuth::Basic(name.clone(), password.expose().into()),
            None => {
                let found =
                    tokio::time::timeout(TIMEOUT, blocking(move || Ok(docker_login(&host)))).await;
                found.map_err(|_| {
                    Error::new(
                        ErrorKind::Timeout,
                        "Docker's credential helper did not answer",
                    )
                })??
            }
        };
        let client = Client::try_from(config).map_err(|failure| explain(&image, &failure))?;
        Ok(Session {
            client,
            image,
            login,
        })
    }
}

/// Falls back to anonymous access. A registry that needs a login reports that itself.
fn docker_login(host: &str) -> RegistryAuth {
    match docker_credential::get_credential(host) {
        Ok(DockerCredential::UsernamePassword(name, password)) => {
            RegistryAuth::Basic(name, password)
        }
        Ok(DockerCredential::IdentityToken(token)) => RegistryAuth::Basic(TOKEN_USER.into(), token),
        Err(_) => RegistryAuth::Anonymous,
    }
}

impl Session {
    async fn push(&self, built: &Image) -> Result<u64> {
        let Self {
            client,
            image,
            login,
        } = self;
        self.step(0, client.auth(image, login, RegistryOperation::Push))
            .await?;
        let present = self
            .step(0, client.fetch_manifest_digest(image, login))
            .await;
        if present.is_ok_and(|digest| digest == built.digest()) {
            return Ok(0);
        }
        let mut sent = built.manifest().len() as u64;
        for blob in built.blobs() {
            let (digest, size) = (format!("sha256:{}", blob.sha256()), blob.size());
            if !self.step(0, client.blob_exists(image, &digest)).await? {
                let pieces = body::read_archive(blob.clone())
                    .map_err(|error| std::io::Error::other(error).into());
                self.step(
                    size,
                    client.push_blob_stream(image, pieces, &digest, Some(size)),
                )
                .await?;
                sent += size;
            }
        }
        let (manifest, kind) = (
            built.manifest().to_vec(),
            HeaderValue::from_static(Image::MEDIA_TYPE),
        );
        self.step(0, client.push_manifest_raw(image, manifest, kind))
            .await?;
        Ok(sent)
    }

    async fn pull(&self, limits: &Limits) -> Result<Vec<Archive>> {
        let Self {
            client,
            image,
            login,
        } = self;
        let (manifest, _) = self
            .step(0, client.pull_image_manifest(image, login))
            .await?;
        let (mut layers, mut room) = (Vec::new(), limits.clone());
        for layer in &manifest.layers {
            // Fetch by digest only: a descriptor may name URLs on other hosts.
            let pieces = self
                .step(0, client.pull_blob_stream(image, layer.digest.as_str()))
                .await?;
            let layer = body::spool(body::chunks(pieces, "the registry", TIMEOUT), &room).await?;
            room.max_total_size -= layer.size();
            layers.push(layer);
        }
        Ok(layers)
    }

    /// Runs one request, with a timeout that allows for uploading `size` bytes.
    async fn step<T>(
        &self,
        size: u64,
        request: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T> {
        let limit = TIMEOUT + Duration::from_secs(size / SLOWEST_RATE);
        let outcome = tokio::time::timeout(limit, request).await.map_err(|_| {
            let message = format!(
                "the registry of {} did not answer within {limit:?}",
                self.image
            );
            Error::new(ErrorKind::Timeout, message)
        })?;
        outcome.map_err(|failure| explain(&self.image, &failure))
    }
}

fn parse(name: &str) -> Result<Reference> {
    let invalid = |_| {
        Error::new(
            ErrorKind::InvalidInput,
            format!("{name:?} is not the name of an image"),
        )
    };
    name.parse().map_err(invalid)
}

fn explain(image: &Reference, failure: &Failure) -> Error {
    let status = match failure {
        Failure::AuthenticationFailure(_) | Failure::UnauthorizedError { .. } => 401,
        Failure::ImageManifestNotFoundError(_) => 404,
        Failure::ServerError { code, .. } => *code,
        Failure::RequestError(error) => error.status().map_or(503, |status| status.as_u16()),
        Failure::RegistryError { envelope, .. } => {
            match envelope.errors.first().map(|error| &error.code) {
                Some(OciErrorCode::Unauthorized | OciErrorCode::Denied) => 401,
                Some(
                    OciErrorCode::ManifestUnknown
                    | OciErrorCode::NameUnknown
                    | OciErrorCode::BlobUnknown,
                ) => 404,
                _ => 400,
            }
        }
        _ => 400,
    };
    let cause = excerpt(root_cause(failure).as_bytes());
    let error = |kind| {
        Error::new(
            kind,
            format!("the registry request for {image} failed: {cause}"),
        )
    };
    match status {
        401 | 403 => error(ErrorKind::Unauthorized).with_help(format!(
            "run `docker login {}`, as a user with rights there",
            image.registry()
        )),
        404 => error(ErrorKind::NotFound),
        429 | 500.. => error(ErrorKind::Unavailable),
        _ => error(ErrorKind::Other),
    }
}
