//! The tenants file.

use std::path::Path;

use fission_sdk::package::decode_text;
use fission_sdk::types::is_dns_label;
use fission_sdk::{Error, ErrorKind, Result};
use serde::Deserialize;

use crate::callers::{is_plain_segment, is_token};

const FORMAT_VERSION: u32 = 1;
const FORMAT_HINT: &str =
    "write {version: 1, tenants: [{token: TOKEN, namespace: NAME, prefix: /PATH}]}";
/// The first segments of the router's own paths.
const ROUTER_PATHS: [&str; 5] = [
    "fission-function",
    "auth",
    "_version",
    "readyz",
    "router-healthz",
];
/// The chart's Secrets whose names do not start with `fission-`.
const CHART_SECRETS: [&str; 3] = ["router", "influxdb", "mqtrigger-kafka-secrets"];

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Tenants {
    #[serde(rename = "version")]
    _version: Option<u32>,
    tenants: Vec<Tenant>,
    #[serde(default)]
    reserved_secrets: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Tenant {
    pub(crate) token: String,
    pub(crate) namespace: String,
    #[serde(alias = "route_prefix")]
    prefix: Option<String>,
}

impl Tenant {
    /// With a leading `/` and no trailing one.
    pub(crate) fn prefix(&self) -> String {
        format!(
            "/{}",
            self.prefix
                .as_ref()
                .unwrap_or(&self.namespace)
                .trim_matches('/')
        )
    }

    fn fault(&self) -> Option<&'static str> {
        let prefix = self.prefix();
        let segments = || prefix.split('/').skip(1);
        let install = std::env::var("FISSION_NAMESPACE").unwrap_or_else(|_| "fission".to_owned());
        if !is_token(&self.token) {
            Some("its token must be one or more visible ASCII characters")
        } else if !is_dns_label(&self.namespace) {
            Some("its namespace is not a DNS label")
        } else if self.namespace == install || self.namespace.starts_with("kube-") {
            Some("its namespace is Fission's or Kubernetes' own")
        } else if !segments().all(is_plain_segment) {
            Some(
                "its prefix must be a path of letters, digits, `-`, `_`, `.` and `~`, such as /team-a",
            )
        } else if segments()
            .take(1)
            .any(|first| ROUTER_PATHS.contains(&first))
        {
            Some("its prefix is one of the router's own paths")
        } else {
            None
        }
    }

    /// Several tokens may share a namespace, if they share its prefix too.
    fn clash_with(&self, other: &Self) -> Option<&'static str> {
        let (ours, theirs) = (self.prefix() + "/", other.prefix() + "/");
        if self.token == other.token {
            Some("have the same token")
        } else if self.namespace == other.namespace {
            (ours != theirs).then_some("give one namespace two prefixes")
        } else {
            (ours.starts_with(&theirs) || theirs.starts_with(&ours))
                .then_some("have prefixes of which one contains the other")
        }
    }
}

impl Tenants {
    pub(crate) fn read(path: &Path) -> Result<Self> {
        let invalid = |why: String| {
            Error::new(
                ErrorKind::InvalidInput,
                format!("the tenants file {}: {why}", path.display()),
            )
        };
        let bytes = std::fs::read(path).map_err(|error| invalid(error.to_string()))?;
        let text = decode_text(&bytes).map_err(|error| invalid(error.to_string()))?;
        Self::parse(&text).map_err(|why| invalid(why).with_help(FORMAT_HINT))
    }

    fn parse(text: &str) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Head {
            version: Option<u32>,
        }
        // A later format may have other keys, so the version is read first.
        let Head { version } = serde_saphyr::from_str(text).map_err(without_excerpt)?;
        if let Some(version) = version.filter(|version| *version != FORMAT_VERSION) {
            return Err(format!(
                "it has version {version}, and this console reads version {FORMAT_VERSION}"
            ));
        }
        let file: Self = serde_saphyr::from_str(text).map_err(without_excerpt)?;
        file.check()?;
        Ok(file)
    }

    fn check(&self) -> Result<(), String> {
        if self.tenants.is_empty() {
            return Err("it lists no tenant".to_owned());
        }
        let numbered = || (1..).zip(&self.tenants);
        for (number, tenant) in numbered() {
            if let Some(fault) = tenant.fault() {
                return Err(format!("tenant {number}: {fault}"));
            }
            for (other_number, other) in numbered().skip(number) {
                if let Some(clash) = tenant.clash_with(other) {
                    return Err(format!("tenants {number} and {other_number} {clash}"));
                }
            }
        }
        Ok(())
    }

    pub(crate) fn all(&self) -> &[Tenant] {
        &self.tenants
    }

    pub(crate) fn has_namespace(&self, namespace: &str) -> bool {
        self.tenants
            .iter()
            .any(|tenant| tenant.namespace == namespace)
    }

    /// Whether a Secret is Fission's own. The chart copies some into every namespace that it serves.
    pub(crate) fn reserves_secret(&self, name: &str) -> bool {
        CHART_SECRETS.contains(&name)
            || ["fission-", "sh.helm.release."]
                .iter()
                .any(|start| name.starts_with(start))
            || self
                .reserved_secrets
                .iter()
                .any(|reserved| reserved == name)
            || std::env::var("FISSION_INTERNAL_AUTH_SECRET_NAME")
                .is_ok_and(|reserved| reserved == name)
    }
}

/// The parser's own message quotes the file, tokens included.
fn without_excerpt(error: serde_saphyr::Error) -> String {
    use serde_saphyr::Error::{ExternalMessage, SerdeMissingField, SerdeUnknownField};

    let cause = match error.without_snippet() {
        SerdeMissingField { field, .. } => format!("the key `{field}` is missing"),
        SerdeUnknownField { expected, .. } => {
            format!(
                "a key is not one of `{}`, in lower case",
                expected.join("`, `")
            )
        }
        // The scanner's messages, such as that on tabs, quote nothing.
        ExternalMessage { msg, .. } => msg.clone(),
        _ => "a value is repeated, or of the wrong type".to_owned(),
    };
    match error.location() {
        Some(place) => format!("line {}, column {}: {cause}", place.line(), place.column()),
        None => cause,
    }
}
