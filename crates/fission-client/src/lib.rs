//! A client for one Fission cluster: resources, storage, router and logs.
//!
//! Use it as `fission_sdk::client`, whose page has the overview. What that module leaves out
//! serves the SDK's other crates, and may change in any release.
//!
//! # Features
//!
//! `k8s-latest` (default) selects the newest Kubernetes version of `k8s-openapi`.

mod body;
mod builder;
mod cached;
mod client;
mod cluster;
mod inspect;
mod native;
mod policy;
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
pub use resources::{
    DeleteOptions, ListOptions, Page, Patch, ResourceApi, ResourceApiExt, Resources, Scope,
    WatchEvent, WatchOptions, WriteOptions, pair_items,
};
pub use router::{BodyStream, Invocation, InvokeApi, Response, RouteState, Router, RouterFailure};
pub use storage::{DownloadOptions, StorageApi, StoredArchive, UploadOptions};
