//! The Fission deploy engine: plan, apply and undo; clone and roll back.
//!
//! Deploy a function twice, and go back to its first code. This runs on a sandbox; for your own
//! cluster, start from [`Fission::connect`].
//!
//! ```
//! use fission_client::Client;
//! use fission_deploy::Fission;
//! use fission_package::Code;
//! use fission_project::FunctionDeployment;
//!
//! # #[tokio::main] async fn main() -> fission_types::Result<()> {
//! let sandbox = fission_sandbox::Sandbox::start().await?;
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
//! Every change goes through the same steps. A [`Plan`] is made without writing, and is refused if the checks find an
//! error. Applying it first *proves* that the new code loads, by starting a *candidate*: a temporary copy of the
//! function. It then moves the calls to the new code, and undoes its writes on failure. The [`Report`] says what was
//! done and what was verified. Temporary objects, such as candidates, are called *scratch* objects.

mod behaviour;
mod cancellation;
mod change;
mod checks;
mod cluster;
pub mod codes;
mod diff;
mod diversion;
mod event;
mod execute;
mod expiry;
mod fields;
mod fission;
mod function;
mod history;
mod images;
mod lock;
mod options;
mod pipeline;
mod plan;
mod planned;
mod records;
mod refresh;
mod report;
mod rollout;
mod snapshot;
mod tasks;
mod tool;

pub use cancellation::Cancellation;
pub use change::{Action, Change, FieldChange, FileChange};
pub use event::{Event, Wait};
pub use fission::{Deployed, Fission};
pub use function::{FunctionHandle, FunctionInfo, Readiness};
pub use history::{HistoryEntry, Revision};
pub use images::render_with_registry;
pub use options::DeployOptions;
pub use planned::Plan;
pub use report::{Report, RouteProof, RouteReport};
pub use tool::{
    Dependent, changes_language, differences, has_had_uid, is_pinned, is_retired, needs_rebuild,
};
