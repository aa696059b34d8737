//! Reaching a server by its URL.

use std::net::IpAddr;

use fission_types::{Error, ErrorKind, Result};
use url::Url;

use super::Component;
use crate::body::blocking;
use crate::settings::Settings;
use crate::text::root_cause;

pub(crate) const USER_AGENT: &str = concat!("fission-sdk-rust/", env!("CARGO_PKG_VERSION"));

pub(crate) fn is_loopback(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host.eq_ignore_ascii_case("localhost") || address.is_ok_and(|address| address.is_loopback())
}

/// Checks the URL of a service. The message leaves it out, as it may hold a password.
pub(super) fn parse_base_url(
    component: &Component,
    text: &str,
    is_in_cluster: bool,
) -> Result<Url> {
    let setting = component.setting;
    let invalid = |problem: &str| {
        Error::new(ErrorKind::InvalidInput, format!("{setting} {problem}"))
            .with_help("write it as http://HOST:PORT or https://HOST, with an optional path")
    };
    let parse = |scheme: &str| {
        let url = Url::parse(&format!("{scheme}{}", text.trim()));
        url.map_err(|error| invalid(&format!("is not a URL: {error}")))
    };
    // The Fission CLI accepts a bare `host:port` too. Passwords are sent there, so assume HTTPS unless the host is
    // loopback or a Service in the cluster.
    let is_near = |host: &str| match Vec::from_iter(host.split_terminator('.'))[..] {
        [.., "svc"] | [.., "svc", "cluster", "local"] => true,
        [service] | [service, _] if is_in_cluster && service == component.service => true,
        _ => is_loopback(host),
    };
    let url = match text.contains("://") {
        true => parse("")?,
        false if parse("http://")?.host_str().is_some_and(is_near) => parse("http://")?,
        false => parse("https://")?,
    };
    if !matches!(url.scheme(), "http" | "https") {
        return Err(invalid("is neither http nor https"));
    }
    if !url.username().is_empty() || url.password().is_some() {
        return Err(invalid("must not hold a username or password"));
    }
    if url.query().is_some() || url.fragment().is_some() {
        return Err(invalid("must not have a query or fragment"));
    }
    Ok(url)
}

pub(crate) fn root_certificates(settings: &Settings) -> Result<Vec<reqwest::Certificate>> {
    let mut certificates = Vec::new();
    for pem in &settings.root_certificates {
        let bundle = reqwest::Certificate::from_pem_bundle(pem).unwrap_or_default();
        if bundle.is_empty() {
            let message = "a root certificate was given that is not in PEM form";
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        certificates.extend(bundle);
    }
    Ok(certificates)
}

/// An HTTP client for `url`. It follows no redirect, so no credential can follow one either.
pub(crate) async fn http_client(
    url: &Url,
    settings: &Settings,
    is_in_cluster: bool,
) -> Result<reqwest::Client> {
    let mut builder = reqwest::Client::builder()
        .user_agent(USER_AGENT)
        .redirect(reqwest::redirect::Policy::none())
        .retry(reqwest::retry::never())
        .connect_timeout(settings.connect_timeout());
    if is_in_cluster || url.host_str().is_some_and(is_loopback) {
        builder = builder.no_proxy();
    }
    let certificates = root_certificates(settings)?;
    builder = match url.scheme() {
        "https" => builder.tls_certs_merge(certificates),
        // Loading the system's certificates is slow, and a bare container has none.
        _ => builder.tls_certs_only(certificates),
    };
    let unusable = |error: reqwest::Error| {
        let message = format!("cannot set up TLS: {}", root_cause(&error));
        Error::new(ErrorKind::Io, message)
    };
    blocking(move || builder.build().map_err(unusable)).await
}
