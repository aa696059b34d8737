//! The `fission.io/v1` custom resources and Fission's vocabulary. No I/O.
//!
//! Build a function, and see it as the API server would:
//!
//! ```
//! use fission_types::{
//!     EnvironmentReference, ExecutorType, Function, FunctionPackage, FunctionSpec, Manifest, PackageReference,
//! };
//!
//! let code = FunctionPackage::default()
//!     .with_reference(PackageReference::new("default", "hello"))
//!     .with_entry_point("main.main");
//! let spec = FunctionSpec::new(ExecutorType::Poolmgr)
//!     .with_environment(EnvironmentReference::new("default", "python"))
//!     .with_package(code);
//!
//! let manifest = Manifest::encode(&Function::new("hello", spec))?;
//! assert_eq!(manifest.text("/spec/package/functionName"), Some("main.main"));
//! # Ok::<(), fission_types::Error>(())
//! ```
//!
//! Each kind implements [`kube::Resource`], so `kube::Api<Function>` and kube's controller runtime work with it. The
//! types cover every release from v1.22.0 to `main`, Fission's development branch. The docs of a newer field say which
//! release added it. The types read `null` as absent, and keep unknown keys and unknown enum values. Kubernetes' own
//! types, such as `PodSpec`, drop unknown keys, so use [`Manifest`] to keep everything.
//!
//! # Features
//!
//! `k8s-latest` (default) selects the newest Kubernetes version of `k8s-openapi`. Turn it off to
//! select another yourself.

mod credential;
mod diagnostic;
mod duration;
mod error;
mod image;
mod kind;
mod kinds;
mod manifest;
mod names;
mod pattern;
mod pointer;
mod quantity;
mod release;
mod route;
mod runtime;
mod schema;
mod setters;
mod spelling;
#[cfg(test)]
mod tests;
mod wire;

pub use credential::Credential;
pub use diagnostic::{Diagnostic, Severity};
pub use duration::GoDuration;
pub use error::{Error, ErrorKind, Result};
pub use image::ImageReference;
pub use kind::{API_VERSION, FissionKind, Kind, ObjectId};
pub use kinds::*;
pub use manifest::Manifest;
pub use names::{is_dns_label, is_dns_subdomain};
pub use pointer::{remove_pointer, set_pointer};
pub use quantity::parse_quantity;
pub use release::Release;
pub use route::{Route, RouteMatch, RouteTemplate, absolute_path};
pub use runtime::Runtime;
