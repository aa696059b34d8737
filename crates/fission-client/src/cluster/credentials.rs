//! Keeping the Kubernetes credentials fresh, which kube does only for a token with an expiry.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

use fission_types::{Error, ErrorKind, Result};
use futures::future::BoxFuture;
use http::{HeaderValue, Request, Response, StatusCode};
use kube::client::{AuthError, Body, RustlsTlsError};

use super::kubeconfig::unusable;
use super::plugin;
use crate::body::blocking;
use crate::cached::Cached;
use crate::text::{cause, excerpt};

/// kubectl rereads a token file at the same interval.
const TOKEN_FILE_LIFETIME: Duration = Duration::from_secs(60);

/// Sends each request through a kube client that has current credentials. A certificate is part
/// of a connection, so new credentials make a new client.
#[derive(Clone)]
pub(super) struct Credentials {
    config: Arc<kube::Config>,
    session: Arc<Cached<Session>>,
}

pub(super) struct Session {
    client: kube::Client,
    /// Wall-clock time, because `Instant` stops while a laptop sleeps.
    renew_at: Option<SystemTime>,
    is_refused: AtomicBool,
}

impl Credentials {
    pub(super) fn new(config: kube::Config) -> Self {
        Self {
            config: Arc::new(config),
            session: Arc::default(),
        }
    }

    /// Whether running the plugin or reading a file again may fix a 401.
    pub(super) fn is_renewable(&self) -> bool {
        let user = &self.config.auth_info;
        user.exec.is_some() || user.token_file.is_some() || user.client_certificate.is_some()
    }

    pub(super) fn session(&self) -> BoxFuture<'_, Result<Arc<Session>>> {
        let is_fresh = |session: &Arc<Session>| {
            !session.is_refused.load(Ordering::Relaxed)
                && session
                    .renew_at
                    .is_none_or(|moment| SystemTime::now() < moment)
        };
        Box::pin(self.session.get_if(is_fresh, || self.open()))
    }

    async fn open(&self) -> Result<Session> {
        let mut config = kube::Config::clone(&self.config);
        let renew_at = match config.auth_info.exec.take() {
            Some(plugin) => plugin::log_in(&plugin, &mut config.auth_info).await?,
            None => (config.auth_info.token_file.as_ref())
                .map(|_| SystemTime::now() + TOKEN_FILE_LIFETIME),
        };
        let earlier = self.session.current();
        let client = blocking(move || {
            let user = &mut config.auth_info;
            match (user.token_file.take().map(std::fs::read_to_string), earlier) {
                (Some(Ok(token)), _) => user.token = Some(token.trim().into()),
                // Some systems remove the file once it has been read.
                (Some(Err(_)), Some(earlier)) => return Ok(earlier.client.clone()),
                (Some(Err(error)), None) if user.token.is_none() => {
                    return Err(unusable(format!("its tokenFile cannot be read: {error}")));
                }
                _ => {}
            }
            client_of(config)
        });
        Ok(Session {
            client: client.await?,
            renew_at,
            is_refused: AtomicBool::new(false),
        })
    }

    /// A kube client that always has current credentials.
    pub(super) fn client(&self) -> kube::Client {
        let credentials = self.clone();
        let service = tower::service_fn(move |request| credentials.clone().send(request));
        kube::Client::new(service, &self.config.default_namespace)
    }

    async fn send(self, request: Request<Body>) -> Result<Response<Body>, tower::BoxError> {
        let session = self.session().await?;
        let response = session.client.send(request).await?;
        if response.status() == StatusCode::UNAUTHORIZED && self.is_renewable() {
            session.is_refused.store(true, Ordering::Relaxed);
        }
        Ok(response)
    }
}

fn client_of(config: kube::Config) -> Result<kube::Client> {
    // kube panics on a token that is not a valid header value.
    let user = serde_json::json!(config.auth_info);
    if HeaderValue::try_from(user["token"].as_str().unwrap_or_default()).is_err() {
        return Err(
            unusable("its token holds a line break or another control character")
                .with_help("put the token on one line, with no `|` before it"),
        );
    }
    kube::Client::try_from(config).map_err(|error| match &error {
        kube::Error::RustlsTls(RustlsTlsError::InvalidPrivateKey(cause)) => {
            unusable(format!("its client certificate is X.509 version 1, or does not fit its key: {cause}"))
                .with_help("for version 3, sign it again with `openssl x509 -req -extfile <(echo extendedKeyUsage=clientAuth)`")
        }
        other => credential_failure(other).unwrap_or_else(|| unusable(other)),
    })
}

/// Describes a failure to obtain credentials, leaving out what a plugin printed on standard output.
pub(super) fn credential_failure(error: &kube::Error) -> Option<Error> {
    Some(match cause(error)? {
        AuthError::AuthExecRun { out, .. } => {
            no_credentials(format!("its plugin failed: {}", excerpt(&out.stderr)))
        }
        AuthError::AuthExecParse(_) => no_credentials("its plugin did not print an ExecCredential"),
        other => no_credentials(other),
    })
}

pub(super) fn no_credentials(problem: impl std::fmt::Display) -> Error {
    let message = format!("the kubeconfig yields no credentials: {problem}");
    Error::new(ErrorKind::Unauthorized, message).with_help("log in to the cluster again")
}
