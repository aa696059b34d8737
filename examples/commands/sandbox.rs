//! Runs a local stand-in for a Fission cluster until it is interrupted.

use std::path::PathBuf;
use std::process::ExitCode;

use fission_sdk::Result;
use fission_sdk::sandbox::Sandbox;
use fission_sdk::types::Release;
use serde_json::json;

use crate::common::say::say;
use crate::common::{outcome, signals};

/// Runs a local stand-in for a Fission cluster until SIGINT or SIGTERM.
///
/// When ready it prints one line of JSON: a kubeconfig, the router's address and credentials, and
/// the variables that another process needs. Functions run as local processes with your rights.
#[derive(Debug, clap::Parser)]
#[command(name = "sandbox", version)]
pub(crate) struct Arguments {
    /// The release to behave as: v1.22.0 to v1.27.0, or main
    #[arg(long, value_name = "RELEASE", default_value_t)]
    fission: Release,
    /// A folder with kube-apiserver and etcd [default: an API in memory]
    #[arg(long, value_name = "DIR")]
    kube_bin: Option<PathBuf>,
    /// A folder with that release's CRDs [default: the SDK's own]
    #[arg(long, value_name = "DIR")]
    crds: Option<PathBuf>,
    /// A namespace to create and serve beside `default`; repeatable
    #[arg(long, value_name = "NAME")]
    namespace: Vec<String>,
    /// Report a failure as JSON too
    #[arg(long)]
    json: bool,
}

pub(crate) async fn run(arguments: &Arguments) -> ExitCode {
    // Signals are caught from the start. A signal drops `serve`, and with it the sandbox, which cleans up.
    let ending = match signals::catch() {
        Ok(mut signal) => tokio::select! {
            () = signal() => Ok(()),
            failure = serve(arguments) => failure,
        },
        Err(error) => Err(error),
    };
    match ending {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => outcome::failure(&error, arguments.json),
    }
}

/// Returns only if the sandbox cannot start, or its address cannot be printed.
async fn serve(arguments: &Arguments) -> Result<()> {
    let mut builder = Sandbox::builder().with_release(arguments.fission);
    if let Some(folder) = &arguments.kube_bin {
        say!("Starting etcd and kube-apiserver");
        builder = builder.with_kube_bin(folder);
    }
    if let Some(folder) = &arguments.crds {
        builder = builder.with_crds(folder);
    }
    let sandbox = builder.start().await?;
    for namespace in &arguments.namespace {
        sandbox.add_namespace(namespace, true).await?;
    }
    outcome::print_json(&json!({
        "kubeconfig": sandbox.kubeconfig().to_string_lossy(),
        "router_url": sandbox.router_url(),
        "username": sandbox.username(),
        "password": sandbox.password(),
        "env": sandbox.env(),
    }));
    if !outcome::is_output_open() {
        return Ok(());
    }
    say!(
        "A sandbox of Fission {} is ready. It runs functions as you, without isolation. Ctrl-C stops it.",
        sandbox.release()
    );
    std::future::pending().await
}
