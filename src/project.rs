//! Desired state for Fission: the objects that should exist, with the code that goes into them.
//! No network.
//!
//! Describe one function, check it, and print its manifests:
//!
//! ```
//! use fission_sdk::package::Code;
//! use fission_sdk::project::{Destination, FunctionDeployment};
//! use fission_sdk::types::Release;
//! use fission_sdk::validate::Checker;
//!
//! let code = Code::bytes("hello.sh", "echo hello");
//! let project = FunctionDeployment::new("hello", code).with_route("/hello").to_project(&Destination::new("default"))?;
//!
//! assert!(!project.check(&Checker::new(Release::V1_27)).iter().any(|found| found.is_error()));
//! let kinds: Vec<_> = project.render(Release::V1_27)?.iter().map(|manifest| manifest.kind().as_str()).collect();
//! assert_eq!(kinds, ["Environment", "Package", "Function", "HTTPTrigger"]);
//! # Ok::<(), fission_sdk::Error>(())
//! ```
//!
//! A [`Project`] can also be assembled from any objects, or loaded from a `fission.toml` or a `fission spec` directory.
//! Calls that read code block the thread.

pub use fission_project::marks::expiry_of;
pub use fission_project::{
    DesiredObject, Destination, FunctionDeployment, LoadOptions, Owner, Preparation, Project,
    ProjectFile, SourceWatch, Stage, Terms, derived_name, environment_sources,
    environment_variables, grace_period_for, name_from_path, parse_duration, read_secrets,
    set_environment_sources, set_environment_variables, to_yaml,
};

/// The SDK's labels and annotations that your own tool may need to recognise.
pub mod marks {
    pub use fission_project::marks::{CHOSEN_GRACE_PERIOD, TRIAL};
}
