//! The Kubernetes API, in memory or real. `Front` serves either to outside callers.

mod admission;
mod cluster;
mod crds;
mod expiry;
mod front;
mod kubelet;
mod memory;
mod own_schema;
mod real;
mod refusal;
mod target;
mod tls;

use async_trait::async_trait;
use bytes::Bytes;
use fission_types::Result;

pub(crate) use cluster::{Cluster, Collection};
pub(crate) use crds::Definitions;
pub(crate) use front::Front;
pub(crate) use kubelet::{Kubelet, PodLog};
pub(crate) use memory::MemoryApi;
pub(crate) use real::RealApi;
pub(crate) use refusal::Refusal;
pub(crate) use target::Target;
pub(crate) use tls::Identity;

use crate::wire::Response;

/// Who sends a request.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Account {
    Administrator,
    /// May do anything within this namespace, and nothing outside it.
    Tenant(String),
}

impl Account {
    fn user(&self) -> String {
        match self {
            Self::Administrator => "admin".to_owned(),
            Self::Tenant(namespace) => format!("tenant-{namespace}"),
        }
    }
}

/// An API server. Outside callers and Fission's parts both reach it through this.
#[async_trait]
pub(crate) trait ApiServer: Send + Sync {
    async fn handle(&self, account: &Account, request: http::Request<Bytes>) -> Response;

    /// Grants the tenant account of `namespace` every right in that namespace.
    async fn enrol(&self, namespace: &str) -> Result<()>;
}
