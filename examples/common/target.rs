//! The flags that choose a cluster.

use std::path::PathBuf;

use fission_sdk::client::{Client, ClientBuilder};
use fission_sdk::sandbox::Sandbox;

/// Without one of these, no configured cluster is touched.
#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Target")]
pub(crate) struct TargetFlags {
    /// Use the cluster of this kubeconfig
    #[arg(long, value_name = "FILE")]
    pub(crate) kubeconfig: Option<PathBuf>,
    /// Use this context of the kubeconfig
    #[arg(long, value_name = "NAME")]
    pub(crate) context: Option<String>,
    /// Use the cluster that kubectl would
    #[arg(long)]
    pub(crate) cluster: bool,
}

impl TargetFlags {
    /// A client for the chosen cluster, with the `FISSION_*` variables. `None` if none was chosen.
    pub(crate) fn client(&self) -> Option<ClientBuilder> {
        if !self.cluster && self.kubeconfig.is_none() && self.context.is_none() {
            return None;
        }
        let builder = Client::builder().with_process_env();
        let builder = self
            .kubeconfig
            .iter()
            .fold(builder, ClientBuilder::with_kubeconfig);
        Some(
            self.context
                .iter()
                .fold(builder, ClientBuilder::with_context),
        )
    }

    /// Connects to the chosen cluster, or else to a new sandbox, which lasts as long as it is kept.
    pub(crate) async fn connect(&self) -> fission_sdk::Result<(Client, Option<Sandbox>)> {
        if let Some(builder) = self.client() {
            return Ok((builder.connect().await?, None));
        }
        let sandbox = Sandbox::start().await?;
        Ok((sandbox_client(&sandbox).connect().await?, Some(sandbox)))
    }
}

/// A client for a sandbox, which reads nothing from this process's environment.
pub(crate) fn sandbox_client(sandbox: &Sandbox) -> ClientBuilder {
    Client::builder()
        .with_kubeconfig(sandbox.kubeconfig())
        .with_env(sandbox.env())
}
