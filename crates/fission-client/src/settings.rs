//! What the caller configured, by builder calls or by the Fission CLI's environment variables.

use std::collections::BTreeMap;
use std::time::Duration;

use fission_types::{Credential, Error, ErrorKind, GoDuration, Release, Result};

use crate::policy::Retries;

pub(crate) const KUBE_SERVER: &str = "FISSION_KUBE_SERVER";
pub(crate) const INSTALL_NAMESPACE: &str = "FISSION_NAMESPACE";
pub(crate) const ROUTER_URL: &str = "FISSION_ROUTER_URL";
pub(crate) const INTERNAL_ROUTER_URL: &str = "FISSION_ROUTER_INTERNAL_URL";
pub(crate) const ROUTER_METRICS_URL: &str = "FISSION_ROUTER_METRICS_URL";
pub(crate) const STORAGE_URL: &str = "FISSION_STORAGESVC_URL";
pub(crate) const USERNAME: &str = "FISSION_AUTH_USERNAME";
pub(crate) const PASSWORD: &str = "FISSION_AUTH_PASSWORD";
pub(crate) const TOKEN: &str = "FISSION_AUTH_TOKEN";
pub(crate) const LOGIN_PATH: &str = "FISSION_AUTH_URI";
pub(crate) const SIGNING_SECRET: &str = "FISSION_INTERNAL_AUTH_SECRET";
pub(crate) const SIGNING_SECRET_NAME: &str = "FISSION_INTERNAL_AUTH_SECRET_NAME";
pub(crate) const REQUEST_TIMEOUT: &str = "FISSION_HTTP_TIMEOUT";
pub(crate) const INVOKE_TIMEOUT: &str = "FISSION_INVOKE_TIMEOUT";

/// The variables that hold one cluster's service URLs. `CREDENTIALS` lists those that hold its logins.
pub(crate) const ADDRESSES: [&str; 4] = [
    ROUTER_URL,
    ROUTER_METRICS_URL,
    INTERNAL_ROUTER_URL,
    STORAGE_URL,
];
pub(crate) const CREDENTIALS: [&str; 5] = [USERNAME, PASSWORD, TOKEN, LOGIN_PATH, SIGNING_SECRET];

const DEFAULT_MAX_REPLY_BYTES: u64 = 256 * 1024 * 1024;

#[derive(Clone, Default)]
pub(crate) struct Settings {
    pub(crate) namespace: Option<String>,
    pub(crate) pod_namespace: Option<String>,
    pub(crate) install_namespace: Option<String>,
    pub(crate) function_namespace: Option<String>,
    pub(crate) release: Option<Release>,
    pub(crate) router_url: Option<String>,
    pub(crate) internal_router_url: Option<String>,
    pub(crate) router_metrics_url: Option<String>,
    pub(crate) storage_url: Option<String>,
    pub(crate) username: Option<String>,
    pub(crate) password: Option<Credential>,
    pub(crate) token: Option<Credential>,
    pub(crate) login_path: Option<String>,
    pub(crate) signing_secret: Option<Credential>,
    pub(crate) signing_secret_name: Option<String>,
    pub(crate) root_certificates: Vec<Vec<u8>>,
    pub(crate) connect_timeout: Option<Duration>,
    pub(crate) request_timeout: Option<Duration>,
    pub(crate) invoke_timeout: Option<Duration>,
    pub(crate) max_reply_bytes: Option<u64>,
    pub(crate) retry: Retries,
    /// Whether the environment holds addresses that were not shown to be this cluster's.
    pub(crate) has_foreign_addresses: bool,
}

impl Settings {
    /// Fills what builder calls left unset. An empty variable counts as unset.
    pub(crate) fn filled_from(mut self, variables: &BTreeMap<String, String>) -> Result<Self> {
        let read = |name: &str| variables.get(name).filter(|text| !text.is_empty()).cloned();
        for (setting, name) in [
            (&mut self.namespace, "FISSION_DEFAULT_NAMESPACE"),
            (&mut self.pod_namespace, "POD_NAMESPACE"),
            (&mut self.install_namespace, INSTALL_NAMESPACE),
            (&mut self.function_namespace, "FUNCTION_NAMESPACE"),
            (&mut self.router_url, ROUTER_URL),
            (&mut self.internal_router_url, INTERNAL_ROUTER_URL),
            (&mut self.router_metrics_url, ROUTER_METRICS_URL),
            (&mut self.storage_url, STORAGE_URL),
            (&mut self.username, USERNAME),
            (&mut self.login_path, LOGIN_PATH),
            (&mut self.signing_secret_name, SIGNING_SECRET_NAME),
        ] {
            *setting = setting.take().or_else(|| read(name));
        }
        for (setting, name) in [
            (&mut self.password, PASSWORD),
            (&mut self.token, TOKEN),
            (&mut self.signing_secret, SIGNING_SECRET),
        ] {
            *setting = setting.take().or_else(|| read(name).map(Credential::from));
        }
        for (setting, name) in [
            (&mut self.request_timeout, REQUEST_TIMEOUT),
            (&mut self.invoke_timeout, INVOKE_TIMEOUT),
        ] {
            if let (None, Some(text)) = (&setting, read(name)) {
                *setting = Some(parse_timeout(name, &text)?);
            }
        }
        Ok(self)
    }

    /// The namespace to work in, given that of the context or the pod.
    pub(crate) fn namespace(&self, own: &str, is_in_cluster: bool) -> String {
        let of_pod = self.pod_namespace.as_deref().filter(|_| is_in_cluster);
        self.namespace.as_deref().or(of_pod).unwrap_or(own).into()
    }

    pub(crate) fn connect_timeout(&self) -> Duration {
        self.connect_timeout.unwrap_or(Duration::from_secs(10))
    }

    pub(crate) fn request_timeout(&self) -> Duration {
        self.request_timeout.unwrap_or(Duration::from_secs(30))
    }

    pub(crate) fn invoke_timeout(&self) -> Duration {
        self.invoke_timeout.unwrap_or(Duration::from_secs(150))
    }

    pub(crate) fn max_reply_bytes(&self) -> u64 {
        self.max_reply_bytes.unwrap_or(DEFAULT_MAX_REPLY_BYTES)
    }
}

/// The variables that [`Settings::filled_from`] may read.
pub(crate) fn relevant(
    variables: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>,
) -> impl Iterator<Item = (String, String)> {
    let is_relevant = |name: &str| {
        name.starts_with("FISSION_") || ["POD_NAMESPACE", "FUNCTION_NAMESPACE"].contains(&name)
    };
    (variables.into_iter())
        .filter(move |(name, _)| is_relevant(name.as_ref()))
        .map(|(name, value)| (name.as_ref().into(), value.as_ref().into()))
}

fn parse_timeout(name: &str, text: &str) -> Result<Duration> {
    let parsed = text.trim().parse::<GoDuration>().ok();
    let timeout = parsed.and_then(|duration| duration.to_std());
    timeout.filter(|timeout| !timeout.is_zero()).ok_or_else(|| {
        let message = format!("{name} is {text:?}, which is not a positive duration");
        Error::new(ErrorKind::InvalidInput, message)
            .with_help("write a number with a unit, such as 30s, 1m30s or 500ms")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filled(settings: Settings, pairs: &[(&str, &str)]) -> Result<Settings> {
        let owned = |(name, value): &(&str, &str)| ((*name).to_owned(), (*value).to_owned());
        settings.filled_from(&pairs.iter().map(owned).collect())
    }

    #[test]
    fn builder_calls_win_and_empty_variables_are_unset() {
        let explicit = Settings {
            router_url: Some("http://explicit".into()),
            ..Settings::default()
        };
        let variables = [
            (ROUTER_URL, "http://ambient"),
            (STORAGE_URL, ""),
            (REQUEST_TIMEOUT, "1m30s"),
        ];
        let settings = filled(explicit, &variables).unwrap();
        assert_eq!(settings.router_url.as_deref(), Some("http://explicit"));
        assert_eq!(settings.storage_url, None);
        assert_eq!(settings.request_timeout(), Duration::from_secs(90));
    }

    #[test]
    fn a_bad_timeout_names_its_variable() {
        for text in ["30", "soon", "-5s", "0"] {
            let outcome = filled(Settings::default(), &[(INVOKE_TIMEOUT, text)]);
            assert!(outcome.err().unwrap().to_string().contains(INVOKE_TIMEOUT));
        }
    }
}
