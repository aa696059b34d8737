//! The connection to a server that speaks Prometheus' HTTP API.

use std::fmt;
use std::time::Duration;

use fission_types::{Credential, Error, ErrorKind, Result};
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::{Certificate, Response, StatusCode, redirect};
use url::{Host, Url};

use crate::invalid;
use fission_client::calls::Labels;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Just over Prometheus' own query timeout, so that its error message arrives first.
const QUERY_TIMEOUT: Duration = Duration::from_secs(130);
const MOST_REPLY_BYTES: usize = 64 << 20;
const PAUSES: [Duration; 2] = [Duration::from_millis(200), Duration::from_secs(1)];

/// A Prometheus that scrapes Fission's routers, or another server with its query API.
///
/// # Errors
///
/// A query fails with `Unavailable` if the server cannot be reached or returns partial data; `Unauthorized` or
/// `Forbidden` if it refuses the credentials; `InvalidInput` if the URL does not serve the query API; `Timeout`; or
/// `LimitExceeded` if a result is over the server's limit or this client's.
#[derive(Clone)]
pub struct Prometheus {
    http: reqwest::Client,
    /// The URL without its password, so that messages may show it.
    url: Url,
    login: Option<(String, Credential)>,
    pub(crate) labels: Labels,
    most_reply_bytes: usize,
}

/// The settings of a [`Prometheus`].
#[derive(Clone, Debug)]
#[must_use]
pub struct PrometheusBuilder {
    url: Credential,
    headers: Vec<(String, Credential)>,
    root_certificates: Vec<u8>,
    labels: Labels,
    timeout: Duration,
    most_reply_bytes: usize,
}

impl PrometheusBuilder {
    /// Sends a bearer token.
    pub fn with_token(self, token: impl Into<Credential>) -> Self {
        let value = format!("Bearer {}", token.into().expose().trim());
        self.with_header("authorization", value)
    }

    /// Sends a header, such as Mimir's `X-Scope-OrgID`. Its value is kept as a secret.
    pub fn with_header(mut self, name: impl Into<String>, value: impl Into<Credential>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Trusts these certificates, in PEM form, as well as the system's.
    pub fn with_root_certificates(mut self, pem: impl Into<Vec<u8>>) -> Self {
        self.root_certificates.extend(pem.into());
        self.root_certificates.push(b'\n');
        self
    }

    /// Reads only the series with this label, for instance to pick one cluster on a server that holds several.
    pub fn with_label(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.labels.insert(name.into(), value.into());
        self
    }

    /// How long one query may take: 130 seconds unless set.
    pub fn with_timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// The largest reply to read: 64 MiB unless set.
    pub fn with_reply_limit(mut self, bytes: usize) -> Self {
        self.most_reply_bytes = bytes;
        self
    }

    /// Checks the settings and builds the client. It sends no request.
    ///
    /// # Errors
    ///
    /// `InvalidInput` for a URL, a header or a certificate that cannot be used.
    pub fn build(self) -> Result<Prometheus> {
        let (url, login) = parse_url(self.url.expose())?;
        let mut http = reqwest::Client::builder()
            .default_headers(self.header_map()?)
            .redirect(redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .timeout(self.timeout);
        if is_loopback(&url) {
            http = http.no_proxy();
        }
        let roots = Certificate::from_pem_bundle(&self.root_certificates).unwrap_or_default();
        if roots.is_empty() && !self.root_certificates.is_empty() {
            return Err(invalid("the root certificate is not in PEM form"));
        }
        http = match url.scheme() {
            "https" => http.tls_certs_merge(roots),
            // Loading the system's certificates is slow, and a bare container has none.
            _ => http.tls_certs_only(roots),
        };
        let unusable = |error| invalid("cannot set up TLS").with_source(error);
        Ok(Prometheus {
            http: http.build().map_err(unusable)?,
            url,
            login,
            labels: self.labels,
            most_reply_bytes: self.most_reply_bytes,
        })
    }

    fn header_map(&self) -> Result<HeaderMap> {
        let mut headers = HeaderMap::new();
        for (name, value) in &self.headers {
            let parsed = HeaderName::try_from(name).ok();
            let parsed = parsed.zip(HeaderValue::try_from(value.expose()).ok());
            let (name, mut value) = parsed.ok_or_else(|| {
                invalid("a token or header has a character that HTTP cannot carry")
            })?;
            value.set_sensitive(true);
            headers.insert(name, value);
        }
        Ok(headers)
    }
}

impl Prometheus {
    /// Returns a builder for the server at `url`, such as `http://localhost:9090`. A username and password in the URL
    /// are sent as basic authentication.
    pub fn builder(url: impl Into<String>) -> PrometheusBuilder {
        PrometheusBuilder {
            url: url.into().into(),
            headers: Vec::new(),
            root_certificates: Vec::new(),
            labels: Labels::new(),
            timeout: QUERY_TIMEOUT,
            most_reply_bytes: MOST_REPLY_BYTES,
        }
    }

    /// The body of the reply to an instant query.
    pub(crate) async fn get(&self, query: &str, time: &str) -> Result<Vec<u8>> {
        let mut url = self.url.clone();
        let path = format!("{}/api/v1/query", url.path().trim_end_matches('/'));
        url.set_path(&path);
        url.query_pairs_mut()
            .extend_pairs([("query", query), ("time", time)]);
        for pause in PAUSES {
            match self.get_once(url.clone()).await {
                Err(error) if error.kind() == ErrorKind::Unavailable => {
                    tokio::time::sleep(pause).await;
                }
                outcome => return outcome,
            }
        }
        self.get_once(url).await
    }

    async fn get_once(&self, url: Url) -> Result<Vec<u8>> {
        let mut request = self.http.get(url);
        if let Some((username, password)) = &self.login {
            request = request.basic_auth(username, Some(password.expose()));
        }
        let response = request.send().await.map_err(|error| self.lost(error))?;
        let status = response.status();
        let body = self.read(response).await?;
        if status.is_success() {
            Ok(body)
        } else {
            Err(self.refusal(status, &body).with_status(status.as_u16()))
        }
    }

    async fn read(&self, mut response: Response) -> Result<Vec<u8>> {
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(|error| self.lost(error))? {
            if body.len() + chunk.len() > self.most_reply_bytes {
                let fault = format!("sent more than {} bytes at once", self.most_reply_bytes);
                return Err(self.fault(ErrorKind::LimitExceeded, &fault));
            }
            body.extend_from_slice(&chunk);
        }
        Ok(body)
    }

    fn lost(&self, error: reqwest::Error) -> Error {
        let fault = if error.is_timeout() && !error.is_connect() {
            self.fault(ErrorKind::Timeout, "did not answer in time")
        } else {
            self.fault(ErrorKind::Unavailable, "cannot be reached")
                .with_help("check the URL; for one inside a cluster, use `kubectl port-forward`")
        };
        fault.with_source(error.without_url())
    }

    fn refusal(&self, status: StatusCode, body: &[u8]) -> Error {
        let reply: serde_json::Value = serde_json::from_slice(body).unwrap_or_default();
        let answered = format!("answered {status}");
        let explained = match reply["error"].as_str() {
            Some(reason) => format!("{answered}: {reason:.300}"),
            None => answered.clone(),
        };
        let credentials = |kind| {
            // Leave out the body: a proxy may echo the token there.
            self.fault(kind, &format!("refused access ({status})"))
                .with_help("give a token or password that may run queries")
        };
        match status.as_u16() {
            401 => credentials(ErrorKind::Unauthorized),
            403 => credentials(ErrorKind::Forbidden),
            300..=399 => self.fault(ErrorKind::InvalidInput, &answered).with_help(
                "redirects are not followed: give the final URL, or a token if it leads to a login",
            ),
            404 | 405 => self.not_prometheus(),
            422 => self.fault(ErrorKind::LimitExceeded, &explained),
            429 | 500.. => self.fault(ErrorKind::Unavailable, &explained),
            _ => self.fault(ErrorKind::InvalidInput, &explained),
        }
    }

    pub(crate) fn not_prometheus(&self) -> Error {
        self.fault(ErrorKind::InvalidInput, "does not serve the query API")
            .with_help("give the part of the server's URL that comes before /api/v1")
    }

    pub(crate) fn fault(&self, kind: ErrorKind, what: &str) -> Error {
        Error::new(kind, format!("Prometheus at {} {what}", self.url))
    }
}

impl fmt::Debug for Prometheus {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Prometheus({})", self.url)
    }
}

/// Splits the login off the URL. Errors never quote `text`, which may hold a password.
fn parse_url(text: &str) -> Result<(Url, Option<(String, Credential)>)> {
    let is_plain = |url: &Url| {
        matches!(url.scheme(), "http" | "https")
            && url.query().is_none()
            && url.fragment().is_none()
            // An `@` in the path is the end of a password that contains a slash.
            && !url.path().contains('@')
    };
    let mut url = Url::parse(text).ok().filter(is_plain).ok_or_else(|| {
        invalid("the URL of Prometheus cannot be used")
            .with_help("write it as http://localhost:9090, with no query")
    })?;
    let decode = |text: &str| {
        let decoded = percent_encoding::percent_decode_str(text);
        decoded.decode_utf8_lossy().into_owned()
    };
    let (username, password) = (url.username(), url.password().unwrap_or_default());
    let has_login = !username.is_empty() || !password.is_empty();
    let login = has_login.then(|| (decode(username), decode(password).into()));
    // Only a URL with no host refuses these.
    let _ = (url.set_username(""), url.set_password(None));
    Ok((url, login))
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        _ => url.host_str() == Some("localhost"),
    }
}
