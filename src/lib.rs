//! Check, build, deploy and call functions on [Fission](https://fission.io), the serverless
//! framework on Kubernetes.
//!
//! When a deploy returns `Ok`, the new code is checked, built and serving its routes. When it returns `Err`, it says
//! why, and the old code is still serving. This example runs on a local sandbox; for your own cluster, start from
//! [`Fission::connect`].
//!
//! ```
//! use fission_sdk::client::Client;
//! use fission_sdk::sandbox::Sandbox;
//! use fission_sdk::{Code, ErrorKind, Fission, FunctionDeployment};
//!
//! # #[tokio::main] async fn main() -> fission_sdk::Result<()> {
//! let sandbox = Sandbox::start().await?;
//! let fission = Fission::new(Client::builder().with_kubeconfig(sandbox.kubeconfig()).connect().await?);
//! let hello = |script| FunctionDeployment::new("hello", Code::bytes("hello.sh", script)).with_route("/hello");
//!
//! let deployed = fission.deploy(hello("echo hi")).await?;
//! let refused = fission.deploy(hello("if true; then echo bye")).await;
//!
//! assert!(refused.is_err_and(|error| error.kind() == ErrorKind::Validation));
//! assert_eq!(deployed.invoke().await?.text(), "hi\n");
//! # Ok(()) }
//! ```
//!
//! | To | See |
//! |---|---|
//! | Deploy, plan, roll back or clone | [`deploy`] |
//! | Describe a function, or load a `fission spec` directory | [`project`] |
//! | Read and write objects, upload archives, call functions, follow logs | [`client`] |
//! | Check manifests and code with no cluster | [`validate`] |
//! | Pack code and read archives | [`package`] |
//! | Use Fission's kinds, with this SDK or with [`kube`] | [`types`] |
//! | Report usage and cost | `usage` |
//! | Test your own tool | `sandbox` |
//! | Read the guides, limits and formats | [`manual`] |
//!
//! # Features
//!
//! | Feature | Adds |
//! |---|---|
//! | `k8s-latest` (default) | Selects the newest Kubernetes version of [`k8s_openapi`]. Turn it off to select another yourself. |
//! | `oci` | Code as OCI images, in a registry |
//! | `sandbox` | A local stand-in for a cluster |
//! | `usage` | Usage and cost reports from Prometheus |
//! | `python`, `javascript`, `ruby`, `php`, `go` | That language's parser. Without it, such code is reported as not checked. |
//! | `parsers` | All five |

#![cfg_attr(docsrs, feature(doc_cfg))]

pub mod client;
pub mod deploy;
#[cfg(any(doc, doctest))]
pub mod manual;
pub mod package;
pub mod project;
#[cfg(feature = "sandbox")]
pub mod sandbox;
pub mod types;
#[cfg(feature = "usage")]
pub mod usage;
pub mod validate;

pub use fission_deploy::{DeployOptions, Fission};
pub use fission_package::Code;
pub use fission_project::{FunctionDeployment, Project};
pub use fission_types::{Diagnostic, Error, ErrorKind, Result};
pub use {bytes, http, k8s_openapi, kube};
