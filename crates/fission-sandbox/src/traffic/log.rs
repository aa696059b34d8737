//! The log of requests.

use std::collections::VecDeque;

use http::Method;

use crate::wire::{Query, Request};

/// The oldest requests are forgotten beyond this many.
const CAPACITY: usize = 200_000;

/// One of the servers in a sandbox.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Service {
    /// The Kubernetes API.
    Kubernetes,
    /// Fission's storage service, which holds archives.
    Storage,
    /// The router's public port: login, HTTP triggers and, on v1.22, calls by name.
    Router,
    /// The router's internal port: signed calls by name, from v1.23.
    InternalRouter,
}

/// A request that a sandbox received from outside. It keeps no header and no body.
#[derive(Clone, Debug, PartialEq)]
pub struct RecordedRequest {
    service: Service,
    method: Method,
    path: String,
    query: String,
    status: Option<u16>,
}

impl RecordedRequest {
    pub(super) fn new(service: Service, request: &Request) -> Self {
        Self {
            service,
            method: request.method().clone(),
            path: request.uri().path().to_owned(),
            query: request.uri().query().unwrap_or_default().to_owned(),
            status: None,
        }
    }

    /// The server that received it.
    pub fn service(&self) -> Service {
        self.service
    }

    /// Its method.
    pub fn method(&self) -> &Method {
        &self.method
    }

    /// Its path, as sent.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// Its query, as sent, without the `?`.
    pub fn query(&self) -> &str {
        &self.query
    }

    /// The status of the reply. `None` if the request has not been answered yet, or never was.
    pub fn status(&self) -> Option<u16> {
        self.status
    }

    /// Whether it asks to change an object or an archive.
    ///
    /// Dry runs, access reviews, port-forwards and calls to the router do not.
    pub fn is_write(&self) -> bool {
        matches!(self.service, Service::Kubernetes | Service::Storage)
            && !self.method.is_safe()
            && Query::parse(&self.query).text("dryRun").is_empty()
            && !self.path.starts_with("/apis/authorization.k8s.io/")
            && !self.path.ends_with("/portforward")
    }

    /// Whether it sends an archive to the storage service.
    pub fn is_upload(&self) -> bool {
        self.service == Service::Storage && self.method == Method::POST
    }

    pub(super) fn target(&self) -> String {
        match self.query.as_str() {
            "" => self.path.clone(),
            query => format!("{}?{query}", self.path),
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct RequestLog {
    requests: VecDeque<RecordedRequest>,
    /// The number of the oldest request that is kept.
    first: usize,
}

impl RequestLog {
    pub(super) fn add(&mut self, request: RecordedRequest) -> usize {
        if self.requests.len() == CAPACITY {
            self.requests.pop_front();
            self.first += 1;
        }
        self.requests.push_back(request);
        self.first + self.requests.len() - 1
    }

    pub(super) fn answer(&mut self, number: usize, status: u16) {
        let index = number.checked_sub(self.first);
        if let Some(request) = index.and_then(|index| self.requests.get_mut(index)) {
            request.status = Some(status);
        }
    }

    pub(crate) fn all(&self) -> Vec<RecordedRequest> {
        self.requests.iter().cloned().collect()
    }

    pub(crate) fn clear(&mut self) {
        self.first += self.requests.len();
        self.requests.clear();
    }
}
