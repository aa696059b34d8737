//! A client for one Fission cluster: resources, storage, router and logs.
//!
//! Create an environment, edit it, and call a route. This runs on a sandbox; for your own cluster,
//! start from [`Client::connect`].
//!
//! ```
//! use fission_sdk::client::{Client, Invocation, RouterFailure};
//! use fission_sdk::types::{Environment, EnvironmentSpec};
//!
//! # #[tokio::main] async fn main() -> fission_sdk::Result<()> {
//! let sandbox = fission_sdk::sandbox::Sandbox::start().await?;
//! let client = Client::builder().with_kubeconfig(sandbox.kubeconfig()).connect().await?;
//!
//! let environments = client.resources::<Environment>();
//! environments.create(&Environment::new("python", EnvironmentSpec::new("ghcr.io/fission/python-env"))).await?;
//! let edited = environments.edit("python", |python| python.spec.pool_size = Some(1)).await?;
//! assert_eq!(edited.spec.pool_size, Some(1));
//!
//! let reply = client.router().invoke(Invocation::route("/not-deployed")).await?;
//! assert_eq!(reply.failure(), Some(RouterFailure::NoRoute));
//! # Ok(()) }
//! ```
//!
//! A kubeconfig is enough. The client finds the install, its Services and its Secrets when it
//! first needs them, port-forwards from outside the cluster, and hides the differences between the
//! releases from v1.22.0 to `main`. [`ClientBuilder`] overrides any of that.
//!
//! Every call has a deadline, and is cancelled by dropping it. Each operation has a `tracing`
//! span. The client needs a Tokio runtime.
//!
//! # Testing with mocks
//!
//! The deploy engine writes and calls only through [`ResourceApi`], [`StorageApi`] and [`InvokeApi`]. Implement those
//! traits, or have `mockall` do it:
//!
//! ```
//! use std::sync::Arc;
//!
//! use async_trait::async_trait;
//! use fission_sdk::client::*;
//! use fission_sdk::package::Archive;
//! use fission_sdk::types::{Kind, Manifest, ObjectId, Release, Result};
//!
//! mockall::mock! {
//!     Objects {}
//!     #[async_trait]
//!     impl ResourceApi for Objects {
//!         async fn get(&self, id: &ObjectId) -> Result<Option<Manifest>>;
//!         async fn list(&self, kind: Kind, scope: Scope, options: ListOptions) -> Result<Page<Manifest>>;
//!         async fn create(&self, manifest: &Manifest, options: WriteOptions) -> Result<Manifest>;
//!         async fn replace(&self, manifest: &Manifest, options: WriteOptions) -> Result<Manifest>;
//!         async fn delete(&self, id: &ObjectId, options: DeleteOptions) -> Result<bool>;
//!     }
//! }
//! mockall::mock! {
//!     Storage {}
//!     #[async_trait]
//!     impl StorageApi for Storage {
//!         async fn upload(&self, archive: &Archive, options: UploadOptions) -> Result<StoredArchive>;
//!         async fn download(&self, id: &str, options: DownloadOptions) -> Result<Archive>;
//!         async fn exists(&self, id: &str) -> Result<bool>;
//!         async fn delete(&self, id: &str) -> Result<bool>;
//!     }
//! }
//! mockall::mock! {
//!     Calls {}
//!     #[async_trait]
//!     impl InvokeApi for Calls {
//!         async fn invoke(&self, invocation: Invocation) -> Result<Response>;
//!     }
//! }
//!
//! # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<()> {
//! let mut calls = MockCalls::new();
//! calls
//!     .expect_invoke()
//!     .withf(|call| call.function_name() == Some("hello") && call.namespace() == Some("shop"))
//!     .return_once(|_| Ok(Response::new(http::StatusCode::OK, "hi")));
//!
//! let (objects, storage) = (Arc::new(MockObjects::new()), Arc::new(MockStorage::new()));
//! let client = Client::from_parts(ServerInfo::new(Release::V1_27), objects, storage, Arc::new(calls));
//! let reply = client.in_namespace("shop").router().invoke(Invocation::function("hello")).await?;
//! assert_eq!(reply.text(), "hi");
//! # Ok(()) }
//! ```

pub use fission_client::{
    BodyStream, Calls, Client, ClientBuilder, DeleteOptions, DownloadOptions, HealthReport,
    Invocation, InvokeApi, ListOptions, LogLine, LogOptions, MissingPermission, Page, Patch,
    PodInfo, PodProblem, PodProblemKind, PodSelector, Pushed, Registry, ResourceApi,
    ResourceApiExt, Resources, Response, Retries, RouteState, Router, RouterFailure, RouterMetrics,
    Scope, ServerInfo, StorageApi, StoredArchive, Target, UploadOptions, WatchEvent, WatchOptions,
    WriteOptions,
};
