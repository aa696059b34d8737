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

pub(crate) use self::routes::{is_callable, is_plain_segment};
use crate::assistant::Rate;
use crate::changes::Changes;
use crate::connections::most_open_files;
use crate::failure::{Failure, Outcome};
use crate::limits::Limits;
use crate::tenants::Tenants;

/// Enough for one open page, however many tokens there are.
const FEWEST_SOCKETS: usize = 8;

/// The holder of one token: the operator, or a tenant.
#[derive(Clone)]
pub(crate) struct Caller {
    pub(crate) fission: Fission,
    pub(crate) limits: Limits,
    /// A tenant's route prefix. `None` for the operator.
    prefix: Option<String>,
    tenants: Arc<Tenants>,
    pub(crate) changes: Arc<Changes>,
    pub(crate) questions: Arc<Rate>,
    streams: Arc<Semaphore>,
    /// This token's share of the process's sockets, so that no streams can shut others out.
    sockets: Arc<Semaphore>,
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

    /// Admits a stream that holds this many sockets, until the permits are dropped.
    pub(crate) fn open_stream(&self, sockets: u32) -> Outcome<[OwnedSemaphorePermit; 2]> {
        let busy = |message: String| Failure::new(StatusCode::TOO_MANY_REQUESTS, message);
        let most = self.limits.max_streams;
        let stream = Arc::clone(&self.streams)
            .try_acquire_owned()
            .map_err(|_| busy(format!("a token may follow at most {most} streams at once")))?;
        let sockets = Arc::clone(&self.sockets)
            .try_acquire_many_owned(sockets)
            .map_err(|_| {
                busy("this token's streams use all its share of the console's connections".into())
            })?;
        Ok([stream, sockets])
    }

    /// A failure as this caller may see it.
    pub(crate) fn may_know(&self, failure: Failure) -> Failure {
        if self.is_tenant() {
            failure.for_tenant()
        } else {
            failure
        }
    }

    /// As `may_know`, for requests that the page repeats: a tenant gets only `summary`, and nothing is logged.
    pub(crate) fn may_know_in_short(&self, failure: Failure, summary: &str) -> Failure {
        if self.is_tenant() {
            failure.in_short(summary)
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
        // Half is left for requests and the shared watches.
        let share = most_open_files() / 2 / (tenants.all().len() + 1);
        let mut watched = HashMap::new();
        let mut caller = |fission: Fission, prefix| Caller {
            changes: Arc::clone(
                watched
                    .entry(fission.client().namespace().to_owned())
                    .or_insert_with(|| Changes::new(fission.client().clone())),
            ),
            sockets: Arc::new(Semaphore::new(
                share.clamp(FEWEST_SOCKETS, Semaphore::MAX_PERMITS),
            )),
            fission,
            limits,
            questions: Arc::default(),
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

/// Whether `text` is a valid token: one that can be sent in a header as it is.
pub(crate) fn is_token(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_graphic())
}
