//! Fission's storage, router, builder and executor. They work the same on the in-memory and the real API server.

mod builds;
mod cache;
mod chart;
mod configuration;
mod controllers;
mod credentials;
mod executor;
mod fetcher;
mod lag;
mod pods;
mod registry;
mod router;
mod storage;
mod versions;

use std::collections::BTreeSet;
use std::sync::Arc;

use fission_types::Release;

pub(crate) use builds::initial_status as initial_build_status;
pub(crate) use chart::INSTALL_NAMESPACE;
pub(crate) use credentials::USERNAME;
#[cfg(test)]
pub(crate) use credentials::{derive_key, signature};
pub(crate) use fetcher::files_under;

use crate::kubernetes::{Cluster, Kubelet};
use crate::runtimes::Images;
use crate::settings::Settings;
use crate::support::Shared;
use crate::traffic::Service;
use crate::wire::{Request, Response, set_header};
use crate::workspace::Workspace;

/// One installation of Fission.
pub(crate) struct Fission {
    pub(crate) settings: Settings,
    pub(crate) cluster: Cluster,
    pub(crate) workspace: Arc<Workspace>,
    pub(crate) images: Images,
    pub(crate) credentials: credentials::Credentials,
    pub(crate) storage: storage::Storage,
    /// The HTTP client for function processes and local registries.
    pub(crate) client: reqwest::Client,
    pub(crate) metrics: Shared<router::Metrics>,
    /// Serialises Rust builds, which share one target folder.
    cargo_turn: tokio::sync::Mutex<()>,
    kubelet: Arc<Kubelet>,
    served: Shared<BTreeSet<String>>,
    chart_edits: tokio::sync::Mutex<()>,
    cache: cache::Cache,
    edits: lag::Edits,
    queue: controllers::Queue,
    router: router::Router,
    executor: executor::Executor,
}

impl Fission {
    pub(crate) fn new(
        settings: Settings,
        cluster: Cluster,
        kubelet: Arc<Kubelet>,
        workspace: Arc<Workspace>,
        client: reqwest::Client,
    ) -> Arc<Self> {
        Arc::new(Self {
            credentials: credentials::Credentials::new(&settings),
            settings,
            cluster,
            workspace,
            client,
            kubelet,
            images: Images::default(),
            storage: storage::Storage::default(),
            metrics: Shared::default(),
            cargo_turn: tokio::sync::Mutex::default(),
            served: Shared::default(),
            chart_edits: tokio::sync::Mutex::default(),
            cache: cache::Cache::default(),
            edits: lag::Edits::default(),
            queue: controllers::Queue::default(),
            router: router::Router::default(),
            executor: executor::Executor::default(),
        })
    }

    /// Answers a request to one of Fission's HTTP services.
    pub(crate) async fn handle(self: Arc<Self>, service: Service, request: Request) -> Response {
        let mut response = match service {
            Service::Storage => storage::handle(&self, request).await,
            Service::InternalRouter => router::handle_internal(&self, request).await,
            _ => router::handle_public(&self, request).await,
        };
        let date = jiff::Timestamp::from_second(self.credentials.clock()).unwrap_or_default();
        set_header(
            response.headers_mut(),
            "date",
            &date.strftime("%a, %d %b %Y %H:%M:%S GMT").to_string(),
        );
        response
    }

    /// Whether this installation is of `release` or a later one.
    pub(crate) fn is_from(&self, release: Release) -> bool {
        self.settings.release >= release
    }

    fn serves(&self, namespace: &str) -> bool {
        self.served.lock().contains(namespace)
    }
}
