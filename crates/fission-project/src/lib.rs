//! Desired state for Fission: the objects that should exist, with the code that goes into them.
//! No network.
//!
//! ```
//! use fission_package::Code;
//! use fission_project::{Destination, FunctionDeployment};
//! use fission_types::Release;
//! use fission_validate::Checker;
//!
//! let code = Code::bytes("hello.sh", "echo hello");
//! let project = FunctionDeployment::new("hello", code).with_route("/hello").to_project(&Destination::new("default"))?;
//!
//! assert!(!project.check(&Checker::new(Release::V1_27)).iter().any(|found| found.is_error()));
//! let kinds: Vec<_> = project.render(Release::V1_27)?.iter().map(|manifest| manifest.kind().as_str()).collect();
//! assert_eq!(kinds, ["Environment", "Package", "Function", "HTTPTrigger"]);
//! # Ok::<(), fission_types::Error>(())
//! ```
//!
//! Use this crate through `fission_sdk::project`, whose page has the overview. Items that are not re-exported there
//! exist for the SDK's other crates, and may change in any release.

mod canary;
mod check;
mod destination;
mod draft;
mod file;
mod function;
mod grace_period;
mod health_check;
pub mod marks;
mod metadata;
mod naming;
mod object;
mod owner;
mod project;
mod render;
mod spec;
#[cfg(test)]
mod tests;
mod trigger_names;
mod variables;

pub use canary::Canary;
pub use destination::Destination;
pub use draft::{FunctionDraft, copy_environment};
pub use file::{Preparation, ProjectFile, SourceWatch, Stage, parse_duration, read_secrets};
pub use function::{FunctionDeployment, PresentFunction, changed_route};
pub use grace_period::{choose_grace_periods, grace_period_for};
pub use health_check::{HEALTH_CHECK, HealthCheck};
pub use marks::environment_holder;
pub use metadata::merge_metadata;
pub use naming::{derived_name, is_generic, name_from_path, origin_of};
pub use object::DesiredObject;
pub use owner::Owner;
pub use project::{Project, Terms};
pub use render::{fits_an_image, to_yaml};
pub use spec::LoadOptions;
pub use variables::{
    Variable, Variables, environment_sources, environment_variables, set_environment_sources,
    set_environment_variables, texts, variables_of,
};

/// The pool size that `fission env create` gives.
const USUAL_POOL_SIZE: i64 = 3;
