//! Requests to the Kubernetes API, each with the permission that it needs.

use std::fmt;

use bytes::Bytes;
use fission_types::{Error, ErrorKind, Kind, Result};
use k8s_openapi::api::authorization::v1::ResourceAttributes;
use kube::Resource;
use kube::api::{GetParams, ListParams, PostParams};
use kube::core::request::Error as RequestError;
use kube::core::{ApiResource, DynamicObject, GroupVersionKind, Request};
use serde::Serialize;

pub(super) const FISSION_GROUP: &str = "fission.io";

/// The objects of one kind, in one namespace or in all.
#[derive(Clone)]
pub(crate) struct Collection {
    pub(crate) resource: ApiResource,
    pub(crate) namespace: Option<String>,
    is_metadata_only: bool,
    alternative: Option<String>,
}

impl Collection {
    /// One of Kubernetes' own kinds, cluster-wide.
    pub(crate) fn all<K: k8s_openapi::Resource>() -> Self {
        let kind = GroupVersionKind::gvk(K::GROUP, K::VERSION, K::KIND);
        Self::new(
            ApiResource::from_gvk_with_plural(&kind, K::URL_PATH_SEGMENT),
            None,
        )
    }

    pub(crate) fn namespaced<K: k8s_openapi::Resource>(namespace: &str) -> Self {
        Self::new(Self::all::<K>().resource, Some(namespace))
    }

    pub(crate) fn fission(kind: Kind, namespace: Option<&str>) -> Self {
        Self::new(
            kind.api_resource(),
            namespace.filter(|_| kind.is_namespaced()),
        )
    }

    fn new(resource: ApiResource, namespace: Option<&str>) -> Self {
        Self {
            resource,
            namespace: namespace.map(str::to_owned),
            is_metadata_only: false,
            alternative: None,
        }
    }

    /// Makes lists return only each object's metadata.
    pub(crate) fn metadata_only(mut self, is_metadata_only: bool) -> Self {
        self.is_metadata_only = is_metadata_only;
        self
    }

    /// Names the setting that avoids these requests. A `Forbidden` error suggests it.
    pub(crate) fn avoided_by(mut self, setting: &str) -> Self {
        self.alternative = Some(setting.to_owned());
        self
    }

    pub(crate) fn permission(&self, verb: &'static str) -> Permission {
        Permission {
            verb,
            collection: self.clone(),
            subresource: None,
        }
    }

    pub(crate) fn get(&self, name: &str) -> Result<Call> {
        let params = GetParams::default();
        self.permission("get").call(|url| url.get(name, &params))
    }

    pub(crate) fn list(&self, params: &ListParams) -> Result<Call> {
        self.permission("list")
            .call(|url| match self.is_metadata_only {
                true => url.list_metadata(params),
                false => url.list(params),
            })
    }

    pub(crate) fn create(&self, params: &PostParams, object: &impl Serialize) -> Result<Call> {
        self.permission("create")
            .call(|url| url.create(params, encode(object)?))
    }

    /// Validates the namespace, which kube does not. The server decodes a path before routing it, so `..`, `/` or `%`
    /// could address another resource.
    fn url(&self) -> Result<Request> {
        let namespace = self.namespace.as_deref();
        if let Some(name) = namespace
            && (matches!(name, "" | "." | "..") || name.contains(['/', '%']))
        {
            let message = format!("{name:?} is not a valid namespace");
            return Err(Error::new(ErrorKind::InvalidInput, message)
                .with_help("use lower-case letters, digits and '-'"));
        }
        Ok(Request::new(DynamicObject::url_path(
            &self.resource,
            namespace,
        )))
    }
}

pub(crate) fn encode(object: &impl Serialize) -> Result<Vec<u8>, RequestError> {
    serde_json::to_vec(object).map_err(RequestError::SerializeBody)
}

/// An RBAC permission. It displays like `get secrets in namespace fission`.
#[derive(Clone)]
pub(crate) struct Permission {
    verb: &'static str,
    pub(super) collection: Collection,
    subresource: Option<&'static str>,
}

impl Permission {
    pub(crate) fn on(mut self, subresource: &'static str) -> Self {
        self.subresource = Some(subresource);
        self
    }

    /// Makes a request that uses this permission.
    pub(crate) fn call(
        self,
        build: impl FnOnce(Request) -> Result<http::Request<Vec<u8>>, RequestError>,
    ) -> Result<Call> {
        let request = build(self.collection.url()?).map_err(invalid_request)?;
        Ok(Call::new(request.map(Bytes::from), Some(self)))
    }

    pub(crate) fn attributes(&self) -> ResourceAttributes {
        let ApiResource { group, plural, .. } = self.collection.resource.clone();
        ResourceAttributes {
            verb: Some(self.verb.to_owned()),
            group: Some(group),
            resource: Some(plural),
            subresource: self.subresource.map(str::to_owned),
            namespace: self.collection.namespace.clone(),
            ..ResourceAttributes::default()
        }
    }

    pub(crate) fn forbidden(&self, server_message: &str) -> Error {
        let help = match &self.collection.alternative {
            Some(setting) => format!("grant that permission, or set {setting}"),
            None => "grant that permission to this account".to_owned(),
        };
        let message = format!("this account may not {self}: {server_message}");
        Error::new(ErrorKind::Forbidden, message).with_help(help)
    }
}

impl fmt::Display for Permission {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ApiResource { group, plural, .. } = &self.collection.resource;
        write!(formatter, "{} {plural}", self.verb)?;
        if !group.is_empty() {
            write!(formatter, ".{group}")?;
        }
        if let Some(subresource) = self.subresource {
            write!(formatter, "/{subresource}")?;
        }
        match &self.collection.namespace {
            Some(namespace) => write!(formatter, " in namespace {namespace}"),
            None => write!(formatter, " cluster-wide"),
        }
    }
}

/// One request. It displays as its RBAC permission, or else its path.
pub(crate) struct Call {
    pub(super) request: http::Request<Bytes>,
    pub(super) permission: Option<Permission>,
    /// Whether the request may be sent again when it may already have taken effect.
    pub(crate) is_repeatable: bool,
}

impl Call {
    fn new(request: http::Request<Bytes>, permission: Option<Permission>) -> Self {
        Self {
            request,
            permission,
            is_repeatable: true,
        }
    }

    /// A GET of a path that every account may read, such as discovery.
    pub(crate) fn at(path: &str) -> Result<Self> {
        let request = http::Request::get(path).body(Bytes::new());
        Ok(Self::new(request.map_err(invalid_request)?, None))
    }

    /// Makes the server reject unknown fields instead of pruning them. [`PostParams`] has no such option.
    pub(crate) fn strict(mut self) -> Result<Self> {
        let mut target = self.request.uri().to_string();
        crate::text::append_query(&mut target, "fieldValidation", "Strict");
        *self.request.uri_mut() = target.parse().map_err(invalid_request)?;
        Ok(self)
    }
}

impl fmt::Display for Call {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.permission {
            Some(permission) => permission.fmt(formatter),
            None => write!(formatter, "get {}", self.request.uri()),
        }
    }
}

fn invalid_request(error: impl fmt::Display) -> Error {
    Error::new(ErrorKind::InvalidInput, error.to_string())
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::Secret;

    use super::*;

    #[test]
    fn a_name_cannot_address_another_path() {
        let secrets = Collection::namespaced::<Secret>;
        for name in ["", ".", "..", "a/status", "a%2Fb", "../../other/secrets/x"] {
            assert!(secrets("team").get(name).is_err(), "{name}");
            assert!(secrets(name).list(&ListParams::default()).is_err());
        }
        let call = secrets("t?").get("a?b#c").unwrap();
        assert_eq!(
            call.request.uri(),
            "/api/v1/namespaces/t%3F/secrets/a%3Fb%23c"
        );
    }
}
