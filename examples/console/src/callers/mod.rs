//! Who is calling, and what they may do.
//!
//! A handler reaches the cluster only through [`Caller::fission`], which is bound to one namespace.
//! The modules here close the ways in which an object of that namespace could reach beyond it.

mod references;
mod routes;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use axum::http::StatusCode;
use fission_sdk::deploy::Fission;
use fission_sdk::package::Digest;
use fission_sdk::types::Credential;
use fission_sdk::{Error, ErrorKind};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

pub(crate) use self::routes::is_plain_segment;
use crate::failure::{Failure, Outcome};
use crate::limits::Limits;
use crate::tenants::Tenants;

/// The holder of one token: the operator, or a tenant.
#[derive(Clone)]
pub(crate) struct Caller {
    pub(crate) fission: Fission,
    pub(crate) limits: Limits,
    /// Only a tenant has one.
    prefix: Option<String>,
    tenants: Arc<Tenants>,
    /// Each followed log or watch holds connections to the API server.
    streams: Arc<Semaphore>,
}

impl Caller {
    pub(crate) fn namespace(&self) -> &str {
        self.fission.client().namespace()
    }

    pub(crate) fn prefix(&self) -> Option<&str> {
        self.prefix.as_deref()
    }

    pub(crate) fn is_tenant(&self) -> bool {
        self.prefix.is_some()
    }

    pub(crate) fn open_stream(&self) -> Outcome<OwnedSemaphorePermit> {
        let busy = |_| {
            Failure::new(
                StatusCode::TOO_MANY_REQUESTS,
                format!(
                    "a token may follow at most {} streams at once",
                    self.limits.max_streams
                ),
            )
        };
        Arc::clone(&self.streams).try_acquire_owned().map_err(busy)
    }

    /// A failure as this caller may see it.
    pub(crate) fn may_know(&self, failure: Failure) -> Failure {
        if self.is_tenant() {
            failure.for_tenant()
        } else {
            failure
        }
    }

    fn forbid_tenant(&self, applies: bool, message: impl Into<String>) -> Outcome<()> {
        if applies && self.is_tenant() {
            return Err(Failure::new(StatusCode::FORBIDDEN, message));
        }
        Ok(())
    }
}

/// Every caller, by the hash of their token, so that the time of a lookup tells nothing about it.
pub(crate) struct Callers(HashMap<Digest, Caller>);

impl Callers {
    pub(crate) fn new(
        fission: &Fission,
        operator: Option<&Credential>,
        tenants: Tenants,
        limits: Limits,
    ) -> fission_sdk::Result<Self> {
        let tenants = Arc::new(tenants);
        let caller = |fission, prefix| Caller {
            fission,
            limits,
            prefix,
            tenants: Arc::clone(&tenants),
            streams: Arc::new(Semaphore::new(limits.max_streams.get().into())),
        };
        let for_tenants = fission.with_options(fission.options().clone().with_foreign_urls(false));
        let mut callers = HashMap::new();
        for tenant in tenants.all() {
            let confined = caller(
                for_tenants.in_namespace(&tenant.namespace),
                Some(tenant.prefix()),
            );
            callers.insert(Digest::of(&tenant.token), confined);
        }
        if let Some(token) = operator
            && callers
                .insert(Digest::of(token.expose()), caller(fission.clone(), None))
                .is_some()
        {
            return Err(Error::new(
                ErrorKind::InvalidInput,
                "a tenant has the operator's token",
            ));
        }
        Ok(Self(callers))
    }

    pub(crate) fn holder_of(&self, token: &str) -> Option<&Caller> {
        self.0.get(&Digest::of(token))
    }

    pub(crate) fn namespaces(&self) -> BTreeSet<&str> {
        self.0.values().map(Caller::namespace).collect()
    }
}

/// Whether it can be sent in a header as it is.
pub(crate) fn is_token(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_graphic())
}
