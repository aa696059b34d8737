//! A local stand-in for a Fission cluster, for first runs and for tests.
//!
//! Use it as `fission_sdk::sandbox`, whose page has the overview. What that module leaves out
//! serves the SDK's other crates, and may change in any release.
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
