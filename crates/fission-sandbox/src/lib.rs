//! A local stand-in for a Fission cluster, for first runs and for tests.
//!
//! ```
//! use fission_sandbox::{Fault, Sandbox, Service};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> fission_types::Result<()> {
//! let sandbox = Sandbox::start().await?;
//! // The next write reaches the API server, and its reply is lost.
//! sandbox.inject(Fault::cut_reply().on(Service::Kubernetes).on_writes());
//!
//! let mut tool = std::process::Command::new("my-tool");
//! tool.env("KUBECONFIG", sandbox.kubeconfig()).envs(sandbox.env());
//! // Run it here, then look at what it sent.
//! let writes = sandbox.requests().iter().filter(|request| request.is_write()).count();
//! # assert_eq!(writes, 0);
//! sandbox.shutdown().await;
//! # Ok(()) }
//! ```
//!
//! Use this crate through `fission_sdk::sandbox`, whose page has the overview. Items that it does not re-export are
//! internal to the SDK, and may change in any release.
//!
//! # Features
//!
//! `k8s-latest` (default) selects the newest Kubernetes version of `k8s-openapi`.

mod fission;
mod host;
mod json;
mod kubernetes;
mod runtimes;
mod sandbox;
mod settings;
mod startup;
mod support;
#[cfg(test)]
mod tests;
mod traffic;
mod wire;
mod workspace;

pub use runtimes::{Build, FunctionCall};
pub use sandbox::Sandbox;
pub use settings::SandboxBuilder;
pub use traffic::{Fault, FaultHandle, RecordedRequest, Service};
