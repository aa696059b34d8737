//! The Fission deploy engine: plan, apply and undo; clone and roll back.
//!
//! Deploy a function twice, and go back to its first code. This runs on a sandbox; for your own
//! cluster, start from [`Fission::connect`].
//!
//! ```
//! use fission_sdk::client::Client;
//! use fission_sdk::deploy::Fission;
//! use fission_sdk::package::Code;
//! use fission_sdk::project::FunctionDeployment;
//!
//! # #[tokio::main] async fn main() -> fission_sdk::Result<()> {
//! let sandbox = fission_sdk::sandbox::Sandbox::start().await?;
//! let fission = Fission::new(Client::builder().with_kubeconfig(sandbox.kubeconfig()).connect().await?);
//! let hello = |script| FunctionDeployment::new("hello", Code::bytes("hello.sh", script)).with_route("/hello");
//!
//! fission.deploy(hello("echo one")).await?;
//! let deployed = fission.deploy(hello("echo two")).await?;
//! println!("{}", deployed.report);
//!
//! deployed.function.rollback().await?;
//! assert_eq!(deployed.invoke().await?.text(), "one\n");
//! # Ok(()) }
//! ```
//!
//! Every change goes through the same steps. A [`Plan`] is made without writing anything, and is refused if the checks
//! find an error. Applying it first loads the new code in a temporary pod, then moves the calls over, and undoes its
//! writes on failure. The [`Report`] says what was done, and which results were verified.

pub use fission_deploy::{
    Action, Cancellation, Change, Dependent, DeployOptions, Deployed, Event, FieldChange,
    FileChange, Fission, FunctionHandle, FunctionInfo, HistoryEntry, Plan, Readiness, Report,
    Revision, RouteProof, RouteReport, Wait, changes_language, codes, differences, has_had_uid,
    is_pinned, is_retired, needs_rebuild, render_with_registry,
};
pub use fission_project::{Canary, HEALTH_CHECK, HealthCheck};
