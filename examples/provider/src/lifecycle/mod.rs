//! Reading, planning and applying one resource.

mod apply;
mod checks;
mod delete;
mod draft;
mod plan;
mod read;
mod users;

use fission_sdk::ErrorKind;
use fission_sdk::deploy::{Fission, has_had_uid};
use fission_sdk::types::{Kind, Manifest, ObjectId};

use crate::diagnostics::failure;
use crate::peers::Activity;
use crate::plugin::Object;
use crate::plugin::messages::Diagnostic;
use crate::resource::Resource;
use crate::session::Session;
use crate::state::Private;

/// One call from Terraform, about one resource.
pub(crate) struct Call<'a> {
    session: &'a Session,
    resource: &'static Resource,
    /// The state, unless the resource is new.
    prior: Option<Object>,
    pub(crate) private: Private,
    pub(crate) diagnostics: Vec<Diagnostic>,
    /// The kind of another object that made the write fail, and that this run may be changing.
    obstacle: Option<Kind>,
    _working: Activity<'a>,
}

impl<'a> Call<'a> {
    pub(crate) fn new(
        session: &'a Session,
        resource: &'static Resource,
        prior: Option<Object>,
        private: Private,
    ) -> Self {
        Self {
            session,
            resource,
            prior,
            private,
            diagnostics: Vec::new(),
            obstacle: None,
            _working: session.peers.working(),
        }
    }

    /// The id of the object in the state. A state of schema version 0 may have only its name.
    fn prior_id(&self) -> Option<ObjectId> {
        let prior = self.prior.as_ref()?;
        let by_name = || {
            Some(ObjectId::new(
                self.resource.kind,
                self.session.namespace_for(None)?,
                prior.text("name")?,
            ))
        };
        self.resource.id_in(prior).or_else(by_name)
    }

    fn prior_uid(&self) -> Option<&str> {
        self.prior.as_ref()?.text("uid")
    }

    /// Whether `live` is the object in the state, and not another that has since taken its name.
    fn is_ours(&self, live: &Manifest) -> bool {
        self.prior_uid().is_none_or(|uid| has_had_uid(live, uid))
    }

    fn has_failed(&self) -> bool {
        self.diagnostics.iter().any(Diagnostic::is_error)
    }
}

/// Reads an object. On a cluster without Fission the result is `None`.
async fn fetch(fission: &Fission, id: &ObjectId) -> Result<Option<Manifest>, Diagnostic> {
    match fission.object(id).await {
        Err(error) if error.kind() == ErrorKind::NotInstalled => Ok(None),
        read => read.map_err(|error| failure("Cannot read from the cluster", &error)),
    }
}
