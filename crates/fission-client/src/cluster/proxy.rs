//! Choosing the proxy to the API server by kubectl's rules, which are Go's.

use fission_types::{Error, ErrorKind, Result};
use http::Uri;

use crate::service::is_loopback;

/// The kubeconfig's `proxy-url`, else the environment's proxy unless `server` is exempt from it.
pub(super) fn choose(
    server: &Uri,
    configured: Option<&str>,
    environment: impl Fn(&str) -> Option<String>,
) -> Result<Option<Uri>> {
    if let Some(proxy) = configured {
        return parse("the kubeconfig's proxy-url", proxy).map(Some);
    }
    let variable = |name: &str| {
        let mut values = [name, &name.to_lowercase()]
            .map(&environment)
            .into_iter()
            .flatten();
        values.find(|value| !value.is_empty())
    };
    let (name, usual_port) = match server.scheme_str() {
        Some("https") => ("HTTPS_PROXY", 443),
        _ => ("HTTP_PROXY", 80),
    };
    let host = server.host().unwrap_or_default().to_lowercase();
    let port = format!(":{}", server.port_u16().unwrap_or(usual_port));
    let exempt = variable("NO_PROXY").unwrap_or_default().to_lowercase();
    let mut entries = exempt.split(',').map(str::trim);
    if is_loopback(&host) || entries.any(|entry| covers(entry, &host, &port)) {
        return Ok(None);
    }
    variable(name).map(|proxy| parse(name, &proxy)).transpose()
}

fn covers(entry: &str, host: &str, port: &str) -> bool {
    let [entry, host] =
        [entry.strip_suffix(port).unwrap_or(entry), host].map(|name| name.trim_matches(['[', ']']));
    match (
        entry.parse::<ipnet::IpNet>(),
        host.parse::<std::net::IpAddr>(),
    ) {
        _ if entry == "*" || entry == host => true,
        (network, Ok(address)) => network.is_ok_and(|network| network.contains(&address)),
        _ => {
            !entry.is_empty()
                && host.ends_with(&format!(".{}", entry.trim_start_matches(['*', '.'])))
        }
    }
}

/// The messages leave the URL out, as it may hold a password.
fn parse(setting: &str, text: &str) -> Result<Uri> {
    let invalid = |problem: &str, help| {
        Err(Error::new(ErrorKind::InvalidInput, format!("{setting} {problem}")).with_help(help))
    };
    let usage = "write it as http://, https:// or socks5://HOST:PORT";
    let scheme = if text.contains("://") { "" } else { "http://" };
    let Ok(proxy) = format!("{scheme}{text}").parse::<Uri>() else {
        return invalid("is not a URL", usage);
    };
    match proxy.scheme_str().unwrap_or_default() {
        "socks5" | "socks5h" if text.contains('@') => invalid(
            "names a SOCKS proxy with a login, which kube cannot send",
            "use a SOCKS proxy without one, such as `ssh -D`, or an HTTP proxy",
        ),
        "http" | "https" | "socks5" | "socks5h" => Ok(proxy),
        other => invalid(&format!("has the unknown protocol {other:?}"), usage),
    }
}
