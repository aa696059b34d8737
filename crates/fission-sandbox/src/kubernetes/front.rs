//! The endpoint for outside callers. It authenticates them, and forwards to the in-memory or real API server.

use std::net::SocketAddr;
use std::sync::Arc;

use fission_types::Result;
use serde_json::{Value, json};
use subtle::ConstantTimeEq as _;

use super::expiry::Expiry;
use super::target::Target;
use super::{Account, ApiServer, Cluster, Identity, Kubelet, Refusal};
use crate::json::encoded;
use crate::support::{Shared, random_text};
use crate::wire::{Query, Request, Response, bearer_token, read_body};

const BODY_LIMIT: usize = 3 << 20;

pub(crate) struct Front {
    server: Arc<dyn ApiServer>,
    kubelet: Arc<Kubelet>,
    address: SocketAddr,
    certificate: String,
    tokens: Shared<Vec<(String, Account)>>,
    expiry: Expiry,
}

impl Front {
    pub(crate) fn new(
        server: Arc<dyn ApiServer>,
        kubelet: Arc<Kubelet>,
        address: SocketAddr,
        identity: &Identity,
    ) -> Self {
        let certificate = identity.certificate_pem();
        Self {
            server,
            kubelet,
            address,
            certificate,
            tokens: Shared::default(),
            expiry: Expiry::default(),
        }
    }

    pub(crate) fn url(&self) -> String {
        format!("https://{}", self.address)
    }

    /// Creates an account, and returns a kubeconfig for it.
    pub(crate) async fn admit(&self, account: Account) -> Result<Value> {
        let namespace = match &account {
            Account::Administrator => "default",
            Account::Tenant(namespace) => {
                self.server.enrol(namespace).await?;
                namespace
            }
        };
        let (user, token) = (account.user(), random_text());
        let kubeconfig = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "sandbox",
            "contexts": [{
                "name": "sandbox",
                "context": {"cluster": "sandbox", "user": user, "namespace": namespace},
            }],
            "clusters": [{"name": "sandbox", "cluster": {
                "server": self.url(),
                "certificate-authority-data": encoded(&self.certificate),
            }}],
            "users": [{"name": user, "user": {"token": token}}],
        });
        self.tokens.lock().push((token, account));
        Ok(kubeconfig)
    }

    pub(crate) async fn expire_history(&self) -> Result<(), Refusal> {
        self.expiry.expire(&self.cluster()).await
    }

    pub(crate) async fn handle(self: Arc<Self>, request: Request) -> Response {
        self.dispatch(request).await.unwrap_or_else(Response::from)
    }

    async fn dispatch(&self, request: Request) -> Result<Response, Refusal> {
        let account = self.authenticate(&request)?;
        let (parts, body) = request.into_parts();
        let target = Target::parse(parts.uri.path()).unwrap_or_default();
        if Kubelet::serves(&target) {
            let cluster = self.cluster().acting_as(account);
            return self.kubelet.handle(&cluster, &target, parts).await;
        }
        let body = read_body(body, BODY_LIMIT).await.map_err(|status| {
            let message = format!("Request entity too large or incomplete: limit is {BODY_LIMIT}");
            Refusal::new(status, message)
        })?;
        let query = Query::of(&parts.uri);
        let answer = self
            .server
            .handle(&account, http::Request::from_parts(parts, body));
        self.expiry.guard(&query, answer).await
    }

    fn authenticate(&self, request: &Request) -> Result<Account, Refusal> {
        let offered = bearer_token(request.headers())
            .unwrap_or_default()
            .as_bytes();
        let tokens = self.tokens.lock();
        let found = tokens
            .iter()
            .find(|(token, _)| token.as_bytes().ct_eq(offered).into());
        let account = found.map(|(_, account)| account.clone());
        account.ok_or_else(|| Refusal::new(401, "Unauthorized"))
    }

    fn cluster(&self) -> Cluster {
        Cluster::new(Arc::clone(&self.server))
    }
}
