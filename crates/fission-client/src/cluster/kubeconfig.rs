//! Reading a kubeconfig as kubectl does.

use std::path::{MAIN_SEPARATOR, PathBuf};

use fission_types::{Error, ErrorKind, Result};
use http::Uri;
use kube::config::{AuthInfo, ExecAuthCluster, Kubeconfig, KubeconfigError};
use serde_json::{Value, json};

use super::proxy;
use crate::service::is_loopback;

/// The configuration of a context, and the context's name. The name is `None` for a pod's service account.
pub(super) fn read(
    path: Option<PathBuf>,
    context: Option<String>,
) -> Result<(kube::Config, Option<String>)> {
    let kubeconfig = merged(path.clone())?;
    match context.or(kubeconfig.current_context.clone()) {
        Some(name) => Ok((config_of(&kubeconfig, &name)?, Some(name))),
        None if path.is_none()
            && let Ok(config) = kube::Config::incluster() =>
        {
            Ok((config, None))
        }
        None if kubeconfig.contexts.is_empty() => {
            Err(unusable("no file that defines a context was found"))
        }
        None => Err(unusable("it has no current context").with_help(contexts(&kubeconfig))),
    }
}

/// The namespace of the context or of this pod, and `true` if it is the pod's.
pub(crate) fn own_namespace(
    path: Option<PathBuf>,
    context: Option<String>,
) -> Result<(String, bool)> {
    let kubeconfig = merged(path.clone())?;
    let namespace = match context.or(kubeconfig.current_context.clone()) {
        Some(name) => context_of(&kubeconfig, &name)?.namespace.clone(),
        None if path.is_none()
            && let Ok(config) = kube::Config::incluster() =>
        {
            return Ok((config.default_namespace, true));
        }
        None => None,
    };
    Ok((namespace.unwrap_or_else(|| "default".into()), false))
}

/// The named file, else those of `KUBECONFIG` or `~/.kube/config` that exist.
fn merged(path: Option<PathBuf>) -> Result<Kubeconfig> {
    let ambient = || {
        let mut files = match std::env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) {
            Some(list) => std::env::split_paths(&list).collect(),
            None => Vec::from_iter(std::env::home_dir().map(|home| home.join(".kube/config"))),
        };
        files.retain(|file| file.exists());
        files
    };
    let mut merged = Kubeconfig::default();
    for file in path.map_or_else(ambient, |path| vec![path]) {
        let next = tidied(Kubeconfig::read_from(file).map_err(unreadable)?)?;
        merged = merged.merge(next).map_err(unreadable)?;
    }
    Ok(merged)
}

/// Normalises a kubeconfig as kubectl does: an empty value is unset, and base64 may contain line breaks.
fn tidied(mut kubeconfig: Kubeconfig) -> Result<Kubeconfig> {
    kubeconfig.current_context.take_if(|name| name.is_empty());
    let mut json = json!(kubeconfig);
    for (list, part) in [
        ("clusters", "cluster"),
        ("users", "user"),
        ("contexts", "context"),
    ] {
        let entries = json[list].as_array_mut().into_iter().flatten();
        for fields in entries.filter_map(|entry| entry[part].as_object_mut()) {
            fields.retain(|key, value| match (key.as_str(), value) {
                ("cluster", _) => true,
                // kube prefixes each path with the file's folder, so an empty path ends in a separator.
                (
                    "certificate-authority" | "client-certificate" | "client-key" | "tokenFile",
                    Value::String(path),
                ) => !path.is_empty() && !path.ends_with(MAIN_SEPARATOR),
                (_, Value::String(text)) => {
                    if key.ends_with("-data") {
                        text.retain(|sign| !sign.is_ascii_whitespace());
                    }
                    !text.is_empty()
                }
                _ => true,
            });
        }
    }
    serde_json::from_value(json).map_err(|_| unusable("it is malformed"))
}

fn context_of<'a>(kubeconfig: &'a Kubeconfig, name: &str) -> Result<&'a kube::config::Context> {
    let named = kubeconfig.contexts.iter().find(|named| named.name == name);
    named
        .and_then(|named| named.context.as_ref())
        .ok_or_else(|| {
            unusable(format!("it has no context named {name:?}")).with_help(contexts(kubeconfig))
        })
}

fn contexts(kubeconfig: &Kubeconfig) -> String {
    let names = Vec::from_iter(kubeconfig.contexts.iter().map(|named| named.name.as_str()));
    format!("its contexts are: {}", names.join(", "))
}

/// kube's own conversion cannot be used: it fails on some `NO_PROXY` values that kubectl accepts.
fn config_of(kubeconfig: &Kubeconfig, name: &str) -> Result<kube::Config> {
    let context = context_of(kubeconfig, name)?;
    let cluster = (kubeconfig.clusters.iter())
        .find(|named| named.name == context.cluster)
        .and_then(|named| named.cluster.as_ref())
        .ok_or_else(|| unusable(format!("it has no cluster named {:?}", context.cluster)))?;
    let cluster = ExecAuthCluster::try_from(cluster).map_err(unreadable)?;
    let user = (kubeconfig.auth_infos.iter())
        .find(|named| Some(&named.name) == context.user.as_ref())
        .and_then(|named| named.auth_info.clone());

    let server = (cluster.server.as_ref().and_then(|text| text.parse().ok()))
        .filter(|url: &Uri| matches!(url.scheme_str(), Some("http" | "https")))
        .ok_or_else(|| {
            unusable("its cluster's `server` is not a URL with a scheme")
                .with_help("write it as https://HOST:PORT")
        })?;
    let mut config = kube::Config::new(server.clone());
    config.default_namespace = context
        .namespace
        .clone()
        .unwrap_or(config.default_namespace);
    config.proxy_url = proxy::choose(&server, cluster.proxy_url.as_deref(), |name| {
        std::env::var(name).ok()
    })?;
    config.accept_invalid_certs = cluster.insecure_skip_tls_verify == Some(true);
    config.tls_server_name = cluster.tls_server_name.clone();
    config.root_cert = (cluster
        .certificate_authority_data
        .as_deref()
        .map(certificates))
    .transpose()?;
    // No credential crosses a network unencrypted.
    if server.scheme_str() == Some("https") || server.host().is_some_and(is_loopback) {
        config.auth_info = with_plugin_settled(user.unwrap_or_default(), cluster);
    }
    Ok(config)
}

fn certificates(bundle: &[u8]) -> Result<Vec<Vec<u8>>> {
    let mut blocks = pem::parse_many(bundle).unwrap_or_default();
    blocks.retain(|block| block.tag() == "CERTIFICATE");
    if blocks.is_empty() {
        return Err(unusable("its certificate authority is not in PEM form"));
    }
    Ok(blocks.into_iter().map(pem::Pem::into_contents).collect())
}

/// Drops the credential plugin if the user has another credential. Otherwise passes it the cluster, if it asks.
fn with_plugin_settled(mut user: AuthInfo, cluster: ExecAuthCluster) -> AuthInfo {
    let others = [
        &user.token_file,
        &user.username,
        &user.client_certificate,
        &user.client_certificate_data,
    ];
    if user.token.is_some() || others.iter().any(|other| other.is_some()) {
        user.exec = None;
    }
    if let Some(plugin) = &mut user.exec {
        plugin.cluster = plugin.provide_cluster_info.then_some(cluster);
    }
    user
}

fn unreadable(error: KubeconfigError) -> Error {
    match error {
        // The parser's own message quotes the file, credentials included.
        KubeconfigError::Parse(cause) => match cause.location() {
            Some(location) => unusable(format!("it is malformed at line {}", location.line())),
            None => unusable("it is malformed"),
        },
        other => unusable(other),
    }
}

pub(super) fn unusable(problem: impl std::fmt::Display) -> Error {
    Error::new(
        ErrorKind::InvalidInput,
        format!("no usable kubeconfig: {problem}"),
    )
    .with_help("name a kubeconfig, or set KUBECONFIG; `kubectl config view` shows what is read")
}
