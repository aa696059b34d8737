//! The Fission SDK.

pub use fission_client as client;
pub use fission_deploy as deploy;
pub use fission_deploy::{DeployOptions, Fission};
pub use fission_package as package;
pub use fission_package::Code;
pub use fission_project as project;
pub use fission_project::{FunctionDeployment, Project};
#[cfg(feature = "sandbox")]
pub use fission_sandbox as sandbox;
pub use fission_types as types;
pub use fission_types::{Diagnostic, Error, ErrorKind, Result};
pub use fission_validate as validate;
pub use {bytes, http, k8s_openapi, kube};
