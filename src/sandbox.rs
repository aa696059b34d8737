//! A local stand-in for a Fission cluster, for first runs and for tests.
//!
//! Start one, point your tool at it, and see what the tool does when things go wrong:
//!
//! ```
//! use fission_sdk::sandbox::{Fault, Sandbox, Service};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> fission_sdk::Result<()> {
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
//! A sandbox is a Kubernetes API (in memory, or a real `kube-apiserver` that it starts) with Fission's storage service,
//! router, builder and executor. They behave as the chosen release does, including its pitfalls. Python, Node.js and
//! shell functions really run.
//!
//! **It is a test double, not isolation.** Functions and build commands run as local processes with
//! all the rights of the current user.

pub use fission_sandbox::{
    Build, Fault, FaultHandle, FunctionCall, RecordedRequest, Sandbox, SandboxBuilder, Service,
};
