//! The Fission deploy engine: plan, apply and undo; clone and roll back.
//!
//! Deploy a folder, call it, and go back to the code that it had before:
//!
//! ```no_run
//! use fission_deploy::Fission;
//! use fission_package::Code;
//! use fission_project::FunctionDeployment;
//!
//! # async fn run() -> fission_types::Result<()> {
//! let fission = Fission::connect().await?;
//! let hello = fission.deploy(FunctionDeployment::new("hello", Code::path("./hello")).with_route("/hello")).await?;
//! println!("{}", hello.report);
//!
//! if !hello.invoke().await?.status().is_success() {
//!     hello.function.rollback().await?;
//! }
//! # Ok(())
//! # }
//! ```
//!
//! Every change takes one road. A [`Plan`] is made by reading alone, and is refused if the checks
//! find an error. Applying it writes in dependency order, waits for builds, pods and routes, and on
//! failure takes its writes back. The [`Report`] says what was done and how much of it is proved.

mod apply;
mod change;
mod cluster;
mod compare;
mod event;
mod fission;
mod function;
mod history;
mod lone_objects;
mod objects;
mod options;
mod plan;
mod report;
mod tasks;

pub use change::{Action, Change, FieldChange, FileChange};
pub use event::Event;
pub use fission::{Deployed, Fission};
pub use function::{FunctionHandle, FunctionInfo};
pub use history::Revision;
pub use lone_objects::differences;
pub use options::{DeployOptions, HealthCheck};
pub use plan::Plan;
pub use report::{Report, RouteProof, RouteReport};
