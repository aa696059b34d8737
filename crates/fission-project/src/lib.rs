//! Desired state for Fission: the objects that should exist, with the code that goes into them.
//! No network.
//!
//! Describe one function, check it, and print its manifests:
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
//! A [`Project`] can also be put together from any objects, or loaded from a `fission spec`
//! directory. Whatever reads code blocks the thread.

mod check;
mod destination;
mod draft;
mod function;
mod grace_period;
pub mod marks;
mod naming;
mod object;
mod owner;
mod project;
mod render;
mod spec;
#[cfg(test)]
mod tests;
mod variables;

pub use destination::Destination;
pub use draft::{FunctionDraft, copy_environment};
pub use function::FunctionDeployment;
pub use grace_period::{choose_grace_periods, grace_period_for};
pub use naming::{derived_name, name_from_path};
pub use object::DesiredObject;
pub use owner::Owner;
pub use project::Project;
pub use render::to_yaml;
pub use spec::LoadOptions;
pub use variables::{environment_variables, set_environment_variables, variables_of};
