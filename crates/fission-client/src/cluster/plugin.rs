//! Running a kubeconfig's credential plugin. kube would run it three times for each client, and report an interactive
//! terminal even when there is none.

use std::io::IsTerminal;
use std::process::Stdio;
use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_STANDARD, Engine};
use fission_types::Result;
use k8s_openapi::jiff::Timestamp;
use kube::config::{AuthInfo, ExecConfig, ExecInteractiveMode};
use serde_json::{Value, json};

use super::credentials::no_credentials;
use crate::text::excerpt;

/// Long enough for a person to log in with a browser.
const TIMEOUT: Duration = Duration::from_secs(10 * 60);

/// Runs the plugin, stores its credentials in `user`, and returns when to renew them.
pub(super) async fn log_in(plugin: &ExecConfig, user: &mut AuthInfo) -> Result<Option<SystemTime>> {
    let grant: Value = serde_saphyr::from_slice(&run(plugin).await?).unwrap_or_default();
    let field = |name| {
        grant["status"][name]
            .as_str()
            .filter(|text| !text.is_empty())
    };
    let encoded = |name| field(name).map(|pem| BASE64_STANDARD.encode(pem));
    user.token = field("token").map(Into::into);
    user.client_certificate_data = encoded("clientCertificateData");
    user.client_key_data = encoded("clientKeyData").map(Into::into);
    if user.token.is_none() && user.client_certificate_data.is_none() {
        return Err(no_credentials("its plugin did not print an ExecCredential"));
    }
    let expiry = field("expirationTimestamp").and_then(|text| text.parse::<Timestamp>().ok());
    Ok(expiry.map(|expiry| {
        let now = SystemTime::now();
        let left = SystemTime::from(expiry)
            .duration_since(now)
            .unwrap_or_default();
        let margin = (left / 5).min(Duration::from_secs(10));
        now + (left - margin).max(Duration::from_secs(1))
    }))
}

async fn run(plugin: &ExecConfig) -> Result<Vec<u8>> {
    let is_interactive = match (&plugin.interactive_mode, std::io::stdin().is_terminal()) {
        (Some(ExecInteractiveMode::Never), _) => false,
        (Some(ExecInteractiveMode::Always), false) => {
            return Err(no_credentials(
                "its plugin needs a terminal, but standard input is not one",
            ));
        }
        (_, has_terminal) => has_terminal,
    };
    let mut spec = json!({"interactive": is_interactive});
    if let Some(cluster) = &plugin.cluster {
        spec["cluster"] = json!(cluster);
    }
    let request = json!({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec});
    let program = plugin.command.as_deref().unwrap_or_default();
    let variables = plugin.env.iter().flatten();
    let mut command = tokio::process::Command::new(program);
    command
        .args(plugin.args.iter().flatten())
        .envs(variables.filter_map(|entry| entry.get("name").zip(entry.get("value"))))
        .env("KUBERNETES_EXEC_INFO", request.to_string())
        .stdin(if is_interactive {
            Stdio::inherit()
        } else {
            Stdio::null()
        })
        .stdout(Stdio::piped())
        .kill_on_drop(true);
    // Even without a terminal, a plugin may print a link that someone has to open.
    if plugin.interactive_mode == Some(ExecInteractiveMode::Never) {
        command.stderr(Stdio::piped());
    }
    let running = async { command.spawn()?.wait_with_output().await };
    match tokio::time::timeout(TIMEOUT, running).await {
        Ok(Ok(output)) if output.status.success() => Ok(output.stdout),
        Ok(Ok(output)) => {
            let problem = format!(
                "its plugin {program} ended with {}: {}",
                output.status,
                excerpt(&output.stderr)
            );
            Err(no_credentials(problem.trim_end_matches([':', ' '])))
        }
        Ok(Err(error)) => Err(no_credentials(format!(
            "its plugin {program} cannot be run: {error}"
        ))
        .with_help(plugin.install_hint.as_deref().unwrap_or("install it"))),
        Err(_) => Err(no_credentials(format!(
            "its plugin {program} did not end within {TIMEOUT:?}"
        ))),
    }
}
