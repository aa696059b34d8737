//! Works out a resource's next state, and refuses what is sure to fail.
//!
//! Terraform plans each change twice: for the user, and again just before applying it. Whatever the
//! first answer gave as known, the second must repeat.

use fission_sdk::ErrorKind;
use fission_sdk::deploy::{Dependent, is_pinned, needs_rebuild};
use fission_sdk::types::{BuildStatus, Kind, Manifest, ObjectId};

use super::draft::Draft;
use super::{Call, fetch, users};
use crate::code::{LocalCode, origin_of};
use crate::diagnostics::{edited_since_plan, unusable_code};
use crate::peers::Peer;
use crate::plugin::Object;
use crate::plugin::messages::Diagnostic;

impl Call<'_> {
    /// The planned state, and the attributes that force a replacement.
    pub(crate) async fn plan(
        &mut self,
        config: &Object,
    ) -> Result<(Object, Vec<&'static str>), Diagnostic> {
        let (mut planned, present) = (self.defaults(config), self.prior_id());
        let replacing = match self.prior.as_ref().zip(present.as_ref()) {
            Some((prior, id)) => self.resource.replacing(prior, &id.namespace, &planned),
            None => Vec::new(),
        };
        let mut code = None;
        if self.resource.kind == Kind::Package {
            code = self.plan_hash(config, &mut planned)?;
            if self.redeploys(&planned) {
                // With the user's own `code_hash`, the files may change before the apply, so `files` is unknown.
                let listed = code.as_ref().filter(|_| config.is_null("code_hash"));
                planned.set_or_unknown("files", listed.map(|code| code.files.clone()));
                expect_build(&mut planned);
            }
        }
        // Terraform plans a replacement again as a creation, and passes that plan's private state to the deletion.
        if let Some(id) = present.filter(|_| !replacing.is_empty()) {
            self.session.peers.note_doomed(&id);
        } else if planned.is_known("namespace") && self.session.fission.is_some() {
            self.foresee(config, &mut planned, code).await?;
        }
        if self.prior.is_none() {
            self.private.successor = Some(planned.text("id").unwrap_or_default().into());
        }
        Ok((planned, replacing))
    }

    pub(crate) fn defaults(&self, config: &Object) -> Object {
        let present = self.prior_id().map(|id| id.namespace);
        let namespace = self.session.namespace_for(present.as_deref());
        self.resource
            .with_defaults(config, self.prior.as_ref(), namespace)
    }

    /// Reads a package's files, unless the user's own `code_hash` says that they are unchanged.
    fn plan_hash(
        &mut self,
        config: &Object,
        planned: &mut Object,
    ) -> Result<Option<LocalCode>, Diagnostic> {
        let (values, is_own_hash) = (
            self.resource.effective(planned),
            !config.is_blank("code_hash"),
        );
        // An unknown hash says that something in this run has yet to write the files.
        if is_own_hash && !(config.is_known("code_hash") && self.redeploys(planned)) {
            return Ok(None);
        }
        let code = match LocalCode::scan(&values) {
            Err(error) if is_own_hash && error.kind() == ErrorKind::NotFound => {
                self.diagnostics
                    .push(unusable_code(&values, &error).into_warning());
                None
            }
            scanned => scanned.map_err(|error| unusable_code(&values, &error))?,
        };
        if config.is_null("code_hash") {
            if code
                .as_ref()
                .is_some_and(|code| self.was_edited_since_plan(&values, code))
            {
                return Err(edited_since_plan(&values));
            }
            planned.set_or_unknown(
                "code_hash",
                code.as_ref().map(|code| code.digest.to_string().into()),
            );
        }
        Ok(code)
    }

    /// Whether the last refresh saw an edit, and the files have changed again since. Terraform would
    /// refuse the new hash too, but it would blame the provider.
    fn was_edited_since_plan(&self, values: &Object, code: &LocalCode) -> bool {
        let seen = self
            .private
            .on_disk
            .as_ref()
            .filter(|seen| seen.origin == origin_of(values))
            .and_then(|seen| seen.digest);
        let applied = self
            .prior
            .as_ref()
            .and_then(|prior| prior.text("code_hash"));
        seen.is_some_and(|seen| seen != code.digest && Some(seen.to_string().as_str()) != applied)
    }

    fn changes(&self, planned: &Object, counts: impl Fn(&str) -> bool) -> bool {
        let differs = |prior| {
            self.resource.attributes.iter().any(|attribute| {
                counts(attribute.name) && planned.may_differ(prior, attribute.name)
            })
        };
        self.prior.as_ref().is_none_or(differs)
    }

    /// Whether a package's code must be deployed. A package that is not ready is always deployed again.
    pub(super) fn redeploys(&self, planned: &Object) -> bool {
        let is_ready = self
            .prior
            .as_ref()
            .and_then(|prior| prior.text("build_status"))
            .is_some_and(|status| BuildStatus::from(status).is_ready());
        let counts = |name: &str| !["check", "files", "build_status", "build_log"].contains(&name);
        self.private.is_unsettled || !is_ready || self.changes(planned, counts)
    }

    /// Records this resource's planned state for later resources, and checks it against the earlier ones.
    async fn foresee(
        &mut self,
        config: &Object,
        planned: &mut Object,
        code: Option<LocalCode>,
    ) -> Result<(), Diagnostic> {
        let (session, fission) = (self.session, self.session.connected()?);
        let live = match self.prior_id() {
            Some(id) => (fetch(fission, &id).await?).filter(|live| self.is_ours(live)),
            None => None,
        };
        let mut draft = self.draft(planned, live);
        let changes = self.changes(planned, |_| true);
        session.peers.announce(Peer {
            is_complete: false,
            is_provisional: true,
            ..draft.to_peer(changes)
        });
        self.await_references(&draft, changes).await?;
        if self.resource.kind == Kind::Package {
            self.plan_code(config, planned, &mut draft, code).await?;
        }
        self.plan_inputs(&draft, planned).await;
        // A package's apply may have pinned the function to a copy of its old code. An update moves it back.
        if draft.live.as_ref().is_some_and(is_pinned)
            && !self.changes(planned, |_| true)
            && !is_pinned(&draft.manifest)
        {
            planned.set_or_unknown("uid", None);
        }
        let changes = self.changes(planned, |_| true);
        session.peers.announce(draft.to_peer(changes));
        // Terraform skips an unchanged resource when it applies. An unknown `uid` makes it update a function that this
        // run may pin, because the language changes or the new code cannot be read yet.
        let may_pin = |id: ObjectId| {
            session.peers.get(&id).is_some_and(|peer| match id.kind {
                Kind::Package => {
                    peer.changes && !peer.is_complete && peer.is_checked && draft.is_checked()
                }
                _ => peer.changes_language,
            })
        };
        if !changes
            && self.resource.kind == Kind::Function
            && draft.references().into_iter().any(may_pin)
        {
            planned.set_or_unknown("uid", None);
        }
        self.check_ahead(fission, &draft, changes).await
    }

    /// Plans an update when a Secret or ConfigMap has a new value. Any other update leaves the `uid`
    /// unknown too, since the value may change before Terraform plans it again.
    async fn plan_inputs(&mut self, draft: &Draft, planned: &mut Object) {
        let Some((fission, live)) = self.session.fission.as_ref().zip(draft.live.as_ref()) else {
            return;
        };
        // A missing Secret or ConfigMap is reported by the checks of an update.
        let Ok(Some(inputs)) = fission.changed_inputs(live).await else {
            return;
        };
        if !inputs.is_empty() || self.changes(planned, |_| true) {
            planned.set_or_unknown("uid", None);
        }
        let detail = |input| format!("{input} has changed, so the pods that read it are replaced.");
        let note = |input| {
            Diagnostic::error("A Secret or ConfigMap has changed", detail(input)).into_warning()
        };
        self.diagnostics.extend(inputs.into_iter().map(note));
    }

    /// Waits for the plans of the objects that the draft refers to, where one may still come and would matter.
    async fn await_references(&self, draft: &Draft, changes: bool) -> Result<(), Diagnostic> {
        for reference in draft.references() {
            let is_awaited = match self.session.peers.get(&reference) {
                Some(peer) => peer.is_provisional,
                None if changes => self.future_of(&reference).await?.is_none(),
                // A package of this configuration leaves the entry point check to this function's plan.
                None if reference.kind == Kind::Package => {
                    let package = self.future_of(&reference).await?;
                    package.is_some_and(|package| {
                        users::dependent(&draft.manifest, &package) == Dependent::Own
                    })
                }
                None => false,
            };
            if is_awaited {
                self.session.peers.await_plan(&reference).await;
            }
        }
        Ok(())
    }

    /// An object as this run will leave it, if it exists.
    async fn future_of(&self, id: &ObjectId) -> Result<Option<Manifest>, Diagnostic> {
        match self.session.peers.get(id) {
            Some(peer) => Ok(Some(peer.desired.manifest().clone())),
            None => fetch(self.session.connected()?, id).await,
        }
    }

    async fn plan_code(
        &mut self,
        config: &Object,
        planned: &mut Object,
        draft: &mut Draft,
        code: Option<LocalCode>,
    ) -> Result<(), Diagnostic> {
        let peer = draft
            .references()
            .first()
            .and_then(|id| self.session.peers.get(id));
        let is_unknown = peer.is_some_and(|peer| !peer.is_complete);
        let environment = self.environment_of(draft).await?.filter(|_| !is_unknown);
        let code = code
            .map(|code| code.fitted_to(environment.as_ref()))
            .transpose();
        let code = code.map_err(|error| unusable_code(&draft.values, &error))?;
        // The same files are packed differently once the environment's version changes.
        let shipped = code.as_ref().filter(|_| config.is_blank("code_hash"));
        let is_reshaped = (shipped.zip(self.private.deployed))
            .is_some_and(|(shipped, deployed)| shipped.contents.digest() != deployed);
        if is_reshaped || self.redeploys(planned) {
            expect_build(planned);
            draft.is_complete &= code.is_some();
            if let Some(code) = code {
                let warnings = code.warnings.iter().map(|found| draft.diagnostic(found));
                self.diagnostics.extend(warnings);
                draft.set_code(code);
            }
        } else if draft.values.text("deploy_type") == Some("source")
            && (is_unknown
                || environment.is_some_and(|found| needs_rebuild(&draft.manifest, &found)))
        {
            expect_build(planned);
        }
        Ok(())
    }

    pub(super) async fn environment_of(
        &self,
        package: &Draft,
    ) -> Result<Option<Manifest>, Diagnostic> {
        match package.references().first() {
            Some(id) => self.future_of(id).await,
            None => Ok(None),
        }
    }
}

/// Unknown results also make Terraform apply a package whose attributes are unchanged.
fn expect_build(planned: &mut Object) {
    planned.set_or_unknown("build_status", None);
    planned.set_or_unknown("build_log", None);
}
