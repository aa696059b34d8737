//! The public router's login and its short-lived tokens.

use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use fission_types::{Error, ErrorKind, Result};
use http::header::{AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use serde_json::{Value, json};
use tokio::time::Instant;
use tracing::instrument;

use crate::body;
use crate::cached::Cached;
use crate::policy::{Failure, after, retry_after};
use crate::service::{Payload, Reply, Request, Service};
use crate::settings::{LOGIN_PATH, PASSWORD, TOKEN, USERNAME};

const USUAL_LOGIN_PATH: &str = "/auth/login";
/// Needs a token whenever login is on, and runs no function.
const VERSION_PATH: &str = "/_version";
const MAX_LOGIN_REPLY_BYTES: u64 = 64 * 1024;
const USUAL_REFUSALS: [&[u8]; 3] = [
    b"malformed token\n",
    b"token is either expired or not active yet\n",
    b"signature is invalid\n",
];

/// The public router, and the session with it.
pub(super) struct PublicRouter {
    pub(super) service: Service,
    session: Cached<Session>,
}

#[derive(Default)]
pub(super) struct Session {
    /// Absent when the router asks for no login.
    authorization: Option<HeaderValue>,
    renew_at: Option<Instant>,
}

/// A 401, from the router or from the function.
pub(super) struct Refusal<'a> {
    pub(super) headers: &'a HeaderMap,
    pub(super) body: Option<&'a [u8]>,
    pub(super) is_head: bool,
}

impl Session {
    fn with_token(token: &str) -> Result<Self> {
        let mut header =
            HeaderValue::try_from(format!("Bearer {}", token.trim())).map_err(|_| {
                Error::new(
                    ErrorKind::InvalidInput,
                    "the router's token is not valid in a header",
                )
            })?;
        header.set_sensitive(true);
        Ok(Self {
            authorization: Some(header),
            renew_at: None,
        })
    }

    pub(super) fn authorize(&self, request: &mut Request) {
        if let Some(header) = &self.authorization {
            request.headers.insert(AUTHORIZATION, header.clone());
        }
    }
}

impl PublicRouter {
    pub(super) fn new(service: Service) -> Self {
        Self {
            service,
            session: Cached::default(),
        }
    }

    pub(super) async fn session(&self) -> Result<Arc<Session>> {
        let is_fresh = |session: &Arc<Session>| {
            session
                .renew_at
                .is_none_or(|moment| Instant::now() < moment)
        };
        self.session.get_if(is_fresh, || self.open_session()).await
    }

    /// Replaces a session that the router has refused.
    pub(super) async fn renew(&self, refused: &Arc<Session>) -> Result<Arc<Session>> {
        let renewed = self.session.renew(refused, || self.log_in()).await;
        let has_token = self.service.cluster.settings.token.is_some();
        renewed.map_err(|error| match error.kind() {
            ErrorKind::Forbidden if has_token => Error::new(
                ErrorKind::Unauthorized,
                format!("the router refused {TOKEN}"),
            )
            .with_help(format!(
                "tokens last 120 seconds by default: set {USERNAME} and {PASSWORD}"
            )),
            _ => error,
        })
    }

    /// Whether a 401 is the router's refusal of `session`.
    pub(super) async fn is_refusal(
        &self,
        session: &Session,
        refusal: &Refusal<'_>,
    ) -> Result<bool> {
        // A reply to HEAD has no body, so compare the lengths.
        if refusal.is_head {
            let reply = self.check(session).await?;
            return Ok(reply.status == StatusCode::UNAUTHORIZED
                && reply.headers.get(CONTENT_LENGTH) == refusal.headers.get(CONTENT_LENGTH));
        }
        let body = refusal.body.unwrap_or_default();
        let Some(reason) = body.strip_prefix(b"unauthorized: ") else {
            return Ok(false);
        };
        let mut reply = self.check(session).await?;
        Ok(match reply.status {
            StatusCode::UNAUTHORIZED => {
                body::explanation(&mut reply.body, self.service.cluster.api.timeout).await == body
            }
            // An ingress may expose only the functions' paths. Then only the body's text identifies the router.
            status => !status.is_success() && USUAL_REFUSALS.contains(&reason),
        })
    }

    /// Requests the router's version, to see whether the router accepts `session`.
    async fn check(&self, session: &Session) -> Result<Reply> {
        self.send(|| {
            let mut request = Request::new(Method::GET, VERSION_PATH);
            session.authorize(&mut request);
            request
        })
        .await
    }

    async fn open_session(&self) -> Result<Session> {
        let settings = &self.service.cluster.settings;
        let had_login = self.session.current().is_some();
        if let Some(token) = settings.token.as_ref().filter(|_| !had_login) {
            return Session::with_token(token.expose());
        }
        // With login off, a catch-all trigger would receive the password, so ask first.
        let reply = self.check(&Session::default()).await?;
        match reply.status {
            StatusCode::UNAUTHORIZED => self.log_in().await,
            status if had_login && !status.is_success() => self.log_in().await,
            _ if self.is_sent_to_https(&reply) => Err(self.service.unexpected(reply).await),
            _ => Ok(Session::default()),
        }
    }

    fn is_sent_to_https(&self, reply: &Reply) -> bool {
        let is_plain = self
            .service
            .url
            .as_ref()
            .is_some_and(|url| url.scheme() == "http");
        let location = reply.header("location").unwrap_or_default();
        is_plain && reply.status.is_redirection() && location.starts_with("https://")
    }

    #[instrument(skip_all)]
    async fn log_in(&self) -> Result<Session> {
        let cluster = &self.service.cluster;
        let (username, password) = cluster.router_login().await?;
        let credentials = json!({"username": username, "password": password.expose()}).to_string();
        let configured = cluster.settings.login_path.as_deref();
        let path = configured.unwrap_or(USUAL_LOGIN_PATH);
        let mut session = self.log_in_at(path, &credentials).await?;
        if session.is_none()
            && configured.is_none()
            && let Some(path) = cluster.installed_login_path().await?
        {
            session = self.log_in_at(&path, &credentials).await?;
        }
        match session {
            Some(session) => Ok(session),
            None if self.check(&Session::default()).await?.status.is_success() => {
                Ok(Session::default())
            }
            None => {
                let message = format!("the router asks for a token, but has no login at {path}");
                Err(
                    Error::new(ErrorKind::Unauthorized, message).with_help(format!(
                        "set {LOGIN_PATH} to the chart's authentication.authUriPath"
                    )),
                )
            }
        }
    }

    /// Returns `None` if `path` is not the login.
    async fn log_in_at(&self, path: &str, credentials: &str) -> Result<Option<Session>> {
        let started = Instant::now();
        let request = || {
            let mut request =
                Request::new(Method::POST, format!("/{}", path.trim_start_matches('/')));
            request
                .headers
                .insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
            request.body = Payload::Bytes(credentials.to_owned().into());
            request
        };
        let mut reply = self.send(request).await?;
        if !matches!(reply.status.as_u16(), 200 | 201 | 401 | 404 | 405) {
            return Err(self.service.unexpected(reply).await);
        }
        let reading = body::collect(&mut reply.body, MAX_LOGIN_REPLY_BYTES);
        let body = self
            .service
            .deadline()
            .bound("the router's login", reading)
            .await?;
        if body.starts_with(b"unauthorized: invalid username or password") {
            return Err(wrong_password());
        }
        let grant: Value = serde_json::from_slice(&body).unwrap_or_default();
        let Some(token) = grant["accesstoken"].as_str() else {
            return Ok(None);
        };
        let mut session = Session::with_token(token)?;
        session.renew_at = usable_for(token).and_then(|span| started.checked_add(span));
        Ok(Some(session))
    }

    /// Sends a request that runs no function, retrying transient failures.
    async fn send(&self, request: impl Fn() -> Request) -> Result<Reply> {
        let deadline = after(self.service.cluster.api.timeout);
        let attempt = || self.service.send(request());
        let classify = |reply: &Reply| {
            matches!(reply.status.as_u16(), 429 | 502..=504).then(|| Failure {
                is_transient: true,
                may_have_acted: false,
                retry_after: retry_after(&reply.headers),
            })
        };
        let mut retry = self.service.retry();
        retry.run_classifying(|| deadline, attempt, classify).await
    }
}

fn wrong_password() -> Error {
    Error::new(ErrorKind::Unauthorized, "the router refused the username or password")
        .with_status(401)
        .with_help(format!(
            "{USERNAME} and {PASSWORD}, if set, must match the router's Secret, which a Helm upgrade may renew"
        ))
}

/// How long to use a token. Its own claims give its lifetime, so the local clock plays no part.
fn usable_for(token: &str) -> Option<Duration> {
    let claims = URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?;
    let claims: Value = serde_json::from_slice(&claims).ok()?;
    let seconds = claims["exp"].as_f64()? - claims["nbf"].as_f64()?;
    let lifetime = Duration::try_from_secs_f64(seconds).ok()?;
    // The claims are rounded down to seconds, and a request takes time to arrive.
    let margin = Duration::from_secs(1) + lifetime / 10;
    Some(lifetime.saturating_sub(margin).max(lifetime / 2))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn token(claims: &Value) -> String {
        format!(
            "header.{}.signature",
            URL_SAFE_NO_PAD.encode(claims.to_string())
        )
    }

    #[test]
    fn a_token_is_renewed_shortly_before_its_own_lifetime_ends() {
        let usable = |claims| usable_for(&token(&claims)).map(|span| span.as_millis());
        assert_eq!(usable(json!({"nbf": 1000, "exp": 1120})), Some(107_000));
        assert_eq!(usable(json!({"nbf": 1000, "exp": 1001})), Some(500));
        assert_eq!(usable(json!({"nbf": 1000, "exp": 5})), None);
        assert_eq!(usable(json!({"nbf": 0, "exp": 1e300})), None);
        assert_eq!(usable_for("opaque"), None);
    }
}
