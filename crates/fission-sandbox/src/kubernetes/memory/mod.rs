//! A Kubernetes API server in memory.

mod catalog;
mod discovery;
mod read;
mod schema;
mod selector;
mod store;
mod write;

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use fission_types::{Release, Result};
use http::Method;
use serde_json::Value;

use self::catalog::Resource;
use self::store::Store;
use super::target::Target;
use super::{Account, ApiServer, Definitions, Refusal};
use crate::json::Fields as _;
use crate::support::Shared;
use crate::wire::{Query, Response, header_text, json_reply, page_not_found};

pub(crate) struct MemoryApi {
    release: Release,
    resources: Vec<Arc<Resource>>,
    store: Arc<Shared<Store>>,
}

/// A request about one kind of resource.
struct Call<'a> {
    resource: &'a Arc<Resource>,
    target: &'a Target,
    query: Query,
    request: &'a http::Request<Bytes>,
}

impl Call<'_> {
    fn header(&self, name: &str) -> &str {
        header_text(self.request.headers(), name)
    }

    fn verb(&self) -> &'static str {
        let is_collection = self.target.name.is_empty();
        match *self.request.method() {
            Method::GET if self.query.flag("watch") => "watch",
            Method::GET if is_collection => "list",
            Method::GET => "get",
            Method::POST if is_collection => "create",
            Method::PUT if !is_collection => "update",
            Method::PATCH if !is_collection => "patch",
            Method::DELETE if !is_collection => "delete",
            _ => "",
        }
    }

    fn body(&self) -> Result<Value, Refusal> {
        if self.header("content-type").contains("protobuf") {
            return Err(Refusal::new(
                415,
                "the sandbox's in-memory API takes only JSON; use `kubectl create -f`",
            ));
        }
        let body = serde_json::from_slice(self.request.body());
        body.map_err(|error| Refusal::new(400, format!("the request body is not JSON: {error}")))
    }
}

impl MemoryApi {
    pub(crate) fn new(release: Release, definitions: &Definitions) -> Self {
        Self {
            release,
            resources: catalog::resources(definitions),
            store: Arc::default(),
        }
    }

    fn serve(&self, account: &Account, call: &Call<'_>) -> Result<Response, Refusal> {
        let Call {
            resource, target, ..
        } = call;
        if resource.plural == "selfsubjectaccessreviews" {
            return review_access(account, call);
        }
        authorize(account, call)?;
        match target.subresource.as_str() {
            "" => {}
            "status" if resource.has_status => {}
            _ => return Err(resource.not_found(&target.name)),
        }
        match call.verb() {
            "get" => self.get(call),
            "list" => self.list(call),
            "watch" => self.watch(call),
            "create" => self.create(call),
            "update" => self.replace(call),
            "patch" => self.patch(call),
            "delete" => self.delete(call),
            _ => Err(Refusal::new(
                405,
                "the server does not allow this method on the requested resource",
            )),
        }
    }
}

#[async_trait]
impl ApiServer for MemoryApi {
    async fn handle(&self, account: &Account, request: http::Request<Bytes>) -> Response {
        let Some(target) = Target::parse(request.uri().path()) else {
            return discovery::answer(&self.resources, request.uri().path());
        };
        let Some(resource) = self
            .resources
            .iter()
            .find(|resource| resource.is_named_by(&target))
        else {
            return page_not_found();
        };
        let call = Call {
            resource,
            target: &target,
            query: Query::of(request.uri()),
            request: &request,
        };
        self.serve(account, &call).unwrap_or_else(Response::from)
    }

    async fn enrol(&self, _namespace: &str) -> Result<()> {
        Ok(())
    }
}

fn is_allowed(account: &Account, namespace: &str) -> bool {
    match account {
        Account::Administrator => true,
        Account::Tenant(own) => own == namespace,
    }
}

fn authorize(account: &Account, call: &Call<'_>) -> Result<(), Refusal> {
    let Call {
        resource, target, ..
    } = call;
    // RBAC counts a Namespace as being within itself.
    let namespace = if target.plural == "namespaces" {
        &target.name
    } else {
        &target.namespace
    };
    if is_allowed(account, namespace) {
        return Ok(());
    }
    let scope = match namespace.as_str() {
        "" => "at the cluster scope".to_owned(),
        _ => format!("in the namespace {namespace:?}"),
    };
    let (user, verb, denied, group) = (
        account.user(),
        call.verb(),
        target.resource(),
        &target.group,
    );
    let message = format!(
        "is forbidden: User {user:?} cannot {verb} resource {denied:?} in API group {group:?} {scope}"
    );
    Err(resource.refusal(403, &target.name, &message))
}

fn review_access(account: &Account, call: &Call<'_>) -> Result<Response, Refusal> {
    let mut review = call.body()?;
    call.resource.label(&mut review);
    let allowed = is_allowed(account, review.text("/spec/resourceAttributes/namespace"));
    review.put("/status/allowed", allowed);
    Ok(json_reply(201, &review))
}
