//! A client for one Fission cluster: resources, storage, router and logs.
//!
//! Ask what the cluster runs, and create an environment there. This runs on a sandbox; for your own
//! cluster, start from [`Client::connect`].
//!
//! ```
//! use fission_client::Client;
//! use fission_types::{Environment, EnvironmentSpec};
//!
//! # #[tokio::main] async fn main() -> fission_types::Result<()> {
//! let sandbox = fission_sandbox::Sandbox::start().await?;
//! let client = Client::builder().with_kubeconfig(sandbox.kubeconfig()).connect().await?;
//! println!("{} runs Fission {}", client.target(), client.server().await?.release());
//!
//! let python = Environment::new("python", EnvironmentSpec::new("ghcr.io/fission/python-env"));
//! client.resources().create(&python).await?;
//! # Ok(()) }
//! ```
//!
//! [`Resources`] reads and writes objects, [`Router`] calls functions, [`StorageApi`] moves archives, and
//! [`Client::kube`] gives access to the rest of Kubernetes. Use them through `fission_sdk::client`. Items that it does
//! not re-export are internal to the SDK, and may change in any release.
//!
//! # Features
//!
//! `k8s-latest` (default) selects the newest Kubernetes version of `k8s-openapi`. `oci` adds [`Registry`].

mod ambient;
mod body;
mod builder;
mod cached;
mod client;
mod cluster;
mod inspect;
mod native;
mod policy;
mod registry;
mod resources;
mod router;
mod service;
mod settings;
mod storage;
mod text;

pub use body::blocking;
pub use builder::ClientBuilder;
pub use client::Client;
pub use cluster::{Component, ServerInfo, Target};
pub use inspect::{
    HealthReport, LogLine, LogOptions, MissingPermission, PodInfo, PodProblem, PodProblemKind,
    PodSelector,
};
pub use native::{NativeApi, Place};
pub use policy::Retries;
pub use registry::{Pushed, Registry};
pub use resources::{
    DeleteOptions, ListOptions, Page, Patch, ResourceApi, ResourceApiExt, Resources, Scope,
    WatchEvent, WatchOptions, WriteOptions, pair_items,
};
pub use router::calls::{self, Calls};
pub use router::{
    BodyStream, Invocation, InvokeApi, Response, RouteState, Router, RouterFailure, RouterMetrics,
};
pub use storage::{DownloadOptions, StorageApi, StoredArchive, UploadOptions};
