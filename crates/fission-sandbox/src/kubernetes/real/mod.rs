//! A real `kube-apiserver` and `etcd`, started by the sandbox.

mod programs;
mod webhook;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use fission_types::{Error, ErrorKind, Release, Result};
use futures::future::try_join_all;
use http::Method;
use serde_json::json;

use self::programs::Programs;
use super::crds::Definition;
use super::{Account, ApiServer, Cluster, Collection, Definitions, Identity, Refusal};
use crate::json::Fields as _;
use crate::support::{cannot, explain};
use crate::wire::{Response, drop_hop_headers, path_and_query, relay, set_header};
use crate::workspace::Workspace;

const POLL_INTERVAL: Duration = Duration::from_millis(100);
const RBAC: &str = "/apis/rbac.authorization.k8s.io/v1";

/// Passes requests on to the server. It signs in as the administrator, and impersonates a tenant.
#[derive(Clone)]
pub(crate) struct RealApi {
    client: reqwest::Client,
    programs: Arc<Programs>,
}

impl RealApi {
    /// Starts the API server and installs the CRDs and webhooks. It has no timeout: the caller sets one.
    pub(crate) async fn start(
        folder: &Path,
        release: Release,
        definitions: &Definitions,
        identity: &Identity,
        workspace: &Arc<Workspace>,
    ) -> Result<Self> {
        let client = identity.client()?;
        let programs = Arc::new(Programs::start(folder, identity, workspace, &client).await?);
        let server = Self { client, programs };
        let cluster = server.cluster();
        try_join_all(
            definitions
                .iter()
                .map(|definition| install(&cluster, definition)),
        )
        .await?;
        webhook::register(&cluster, release, identity).await?;
        Ok(server)
    }

    fn cluster(&self) -> Cluster {
        Cluster::new(Arc::new(self.clone()))
    }
}

async fn install(cluster: &Cluster, definition: &Definition) -> Result<()> {
    let definitions = Collection::new("/apis/apiextensions.k8s.io/v1", "customresourcedefinitions");
    let created = cluster.create(definitions, &definition.manifest()).await;
    created.map_err(cannot(format!("install the CRD of {}", definition.kind)))?;
    let (list, plural) = (
        format!("/apis/fission.io/v1/{}", definition.plural),
        &definition.plural,
    );
    loop {
        let discovery = cluster
            .call(Method::GET, "/apis/fission.io/v1", None)
            .await
            .unwrap_or_default();
        let is_listed = discovery
            .items("/resources")
            .iter()
            .any(|resource| resource.text("/name") == plural);
        if is_listed && cluster.call(Method::GET, &list, None).await.is_ok() {
            return Ok(());
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}

#[async_trait]
impl ApiServer for RealApi {
    async fn handle(&self, account: &Account, mut request: http::Request<Bytes>) -> Response {
        let headers = request.headers_mut();
        drop_hop_headers(headers);
        headers.remove("host");
        set_header(
            headers,
            "authorization",
            &format!("Bearer {}", self.programs.token),
        );
        if *account != Account::Administrator {
            if (headers.keys()).any(|name| name.as_str().starts_with("impersonate-")) {
                return Refusal::new(403, "this account may not impersonate").into();
            }
            set_header(headers, "impersonate-user", &account.user());
        }
        if !path_and_query(request.uri()).starts_with('/') {
            return Refusal::new(400, "the request has no path").into();
        }
        let reply = relay(&self.client, &self.programs.url, request).await;
        reply.unwrap_or_else(|error| Refusal::new(503, explain(error)).into())
    }

    async fn enrol(&self, namespace: &str) -> Result<()> {
        let (cluster, account) = (self.cluster(), Account::Tenant(namespace.to_owned()));
        let binding = json!({
            "metadata": {"namespace": namespace, "generateName": "tenant-"},
            "subjects": [{"kind": "User", "name": account.user()}],
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"},
        });
        let created = cluster
            .create(Collection::new(RBAC, "rolebindings"), &binding)
            .await;
        created.map_err(cannot(format!("grant rights in namespace {namespace:?}")))?;
        let tenant = cluster.acting_as(account);
        for _ in 0..300 {
            if let Ok(true) = tenant
                .may(json!({"namespace": namespace, "resource": "pods", "verb": "get"}))
                .await
            {
                return Ok(());
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
        Err(Error::new(
            ErrorKind::Timeout,
            "the API server did not apply the account's rights",
        ))
    }
}
