//! Works out a resource's next state, and refuses what is sure to fail.
//!
//! Terraform plans each change twice: for the user, and again just before applying it. Whatever the
//! first answer gave as known, the second must repeat.

use fission_sdk::ErrorKind;
use fission_sdk::deploy::{Dependent, is_pinned, needs_rebuild};
use fission_sdk::types::{BuildStatus, Kind, Manifest, ObjectId};

use super::draft::{Draft, edited_since_plan, unusable_code};
use super::{Call, fetch, users};
use crate::code::{LocalCode, origin_of};
use crate::peers::Peer;
use crate::plugin::Object;
use crate::plugin::messages::Diagnostic;

impl Call<'_> {
    /// The planned state, and the attributes that force a replacement.
    pub(crate) async fn plan(
        &mut self,
        config: &Object,
    ) -> Result<(Object, Vec<&'static str>), Diagnostic> {
        let mut planned = self.with_defaults(config);
        let replacing = self.replacing(&planned);
        let code = match self.resource.kind {
            Kind::Package => self.plan_hash(config, &mut planned).await?,
            _ => None,
        };
        // A replacement is planned again, as a creation.
        if replacing.is_empty() && planned.is_known("namespace") {
            self.foresee(config, &mut planned, code).await?;
        } else if self.resource.kind == Kind::Package {
            expect_build(&mut planned);
        }
        Ok((planned, replacing))
    }

    fn with_defaults(&self, config: &Object) -> Object {
        let present = self.prior_id().map(|id| id.namespace);
        let mut values = config.clone();
        if config.is_blank("namespace") {
            values.set_or_unknown(
                "namespace",
                self.session
                    .namespace_for(present.as_deref())
                    .map(Into::into),
            );
        }
        let values = self.resource.effective(&values);
        let mut planned = config.clone();
        for attribute in self
            .resource
            .attributes
            .iter()
            .filter(|attribute| config.is_null(attribute.name))
        {
            let name = attribute.name;
            let value = match &self.prior {
                Some(prior)
                    if attribute.is_computed()
                        || (prior.is_blank(name) && values.is_blank(name)) =>
                {
                    prior.known(name)
                }
                None if attribute.is_computed() => None,
                _ => values.known(name),
            };
            planned.set_or_unknown(name, value);
        }
        let id = values.text("namespace").zip(values.text("name"));
        planned.set_or_unknown(
            "id",
            id.map(|(namespace, name)| format!("{namespace}/{name}").into()),
        );
        planned
    }

    fn replacing(&self, planned: &Object) -> Vec<&'static str> {
        let Some(prior) = &self.prior else {
            return Vec::new();
        };
        let (mut before, after) = (
            self.resource.effective(prior),
            self.resource.effective(planned),
        );
        before.set("namespace", self.prior_id().map(|id| id.namespace));
        // The environment is part of a Deployment's selector, which cannot change.
        let keeps_deployment = before.text("executor_type").is_some_and(|executor| {
            executor != "poolmgr"
                && after
                    .text("executor_type")
                    .is_none_or(|next| next == executor)
        });
        let fixed = self.resource.attributes.iter().filter(|attribute| {
            attribute.replaces || (keeps_deployment && attribute.name == "environment")
        });
        let mut changed: Vec<_> = fixed
            .map(|attribute| attribute.name)
            .filter(|name| after.may_differ(&before, name))
            .collect();
        // An empty namespace stays empty when the provider's changes, and Terraform needs a difference.
        if changed.contains(&"namespace") && planned.is_blank("namespace") {
            changed.push("id");
        }
        changed
    }

    /// Reads a package's files, unless the user's own hash says that they are as they were.
    async fn plan_hash(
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
        let code = match LocalCode::scan(&values).await {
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

    /// Whether a package's code must go to the cluster. One that cannot serve is never unchanged.
    pub(super) fn redeploys(&self, planned: &Object) -> bool {
        let is_ready = self
            .prior
            .as_ref()
            .and_then(|prior| prior.text("build_status"))
            .is_some_and(|status| BuildStatus::from(status).is_ready());
        let counts = |name: &str| !["check", "build_status", "build_log"].contains(&name);
        self.private.is_unsettled || !is_ready || self.changes(planned, counts)
    }

    /// Tells the resources that come later what this one will be, and checks it against the earlier ones.
    async fn foresee(
        &mut self,
        config: &Object,
        planned: &mut Object,
        code: Option<LocalCode>,
    ) -> Result<(), Diagnostic> {
        let (session, is_package) = (self.session, self.resource.kind == Kind::Package);
        let Some(fission) = &session.fission else {
            if is_package && self.redeploys(planned) {
                expect_build(planned);
            }
            return Ok(());
        };
        let live = match self.prior_id() {
            Some(id) => fetch(fission, &id).await?,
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
        if is_package {
            self.plan_code(config, planned, &mut draft, code).await?;
        }
        // This run's write of its package may have pinned a function, which must then return.
        if draft.live.as_ref().is_some_and(is_pinned)
            && !self.changes(planned, |_| true)
            && !is_pinned(&draft.manifest)
        {
            planned.set_or_unknown("uid", None);
        }
        let changes = self.changes(planned, |_| true);
        session.peers.announce(draft.to_peer(changes));
        // Terraform passes over an unchanged resource when it applies. An unknown value brings it
        // back to this function, once the code that cannot be read yet is in its package.
        let package = draft.package().and_then(|id| session.peers.get(&id));
        let package =
            package.filter(|package| package.changes && package.is_checked && draft.is_checked());
        if !changes && package.as_ref().is_some_and(|package| !package.is_complete) {
            planned.set_or_unknown("uid", None);
        }
        self.check_ahead(fission, &draft, changes).await
    }

    /// Lets what the draft refers to be planned first, where that may still happen and matters.
    async fn await_references(&self, draft: &Draft, changes: bool) -> Result<(), Diagnostic> {
        for reference in draft.references() {
            let is_awaited = match self.session.peers.get(&reference) {
                Some(peer) => peer.is_provisional,
                None if changes => self.future_of(&reference).await?.is_none(),
                // Such a package relies on this function's plan to judge the entry point.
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
    pub(super) async fn future_of(&self, id: &ObjectId) -> Result<Option<Manifest>, Diagnostic> {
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
        mut code: Option<LocalCode>,
    ) -> Result<(), Diagnostic> {
        if let Some(whole) = code.take_if(|code| code.needs_environment()) {
            let id = draft.environment().filter(|id| {
                self.session
                    .peers
                    .get(id)
                    .is_none_or(|peer| peer.is_complete)
            });
            code = Some(self.fitted(whole, id, &draft.values).await?);
        }
        // The same files are shipped otherwise once the environment's version changes.
        let shipped = code
            .as_ref()
            .filter(|_| config.is_blank("code_hash"))
            .map(|code| code.contents.digest());
        let is_reshaped = shipped
            .zip(self.private.deployed)
            .is_some_and(|(shipped, deployed)| shipped != deployed);
        if is_reshaped || self.redeploys(planned) {
            expect_build(planned);
            match code {
                Some(code) => {
                    self.diagnostics.extend(
                        code.warnings
                            .iter()
                            .map(|warning| draft.diagnostic(warning)),
                    );
                    draft.set_code(code);
                }
                None => draft.is_complete = false,
            }
        } else if self.may_have_new_builder(draft).await? {
            expect_build(planned);
        }
        Ok(())
    }

    async fn may_have_new_builder(&self, package: &Draft) -> Result<bool, Diagnostic> {
        let is_source = package.values.text("deploy_type") == Some("source");
        let Some(id) = package.environment().filter(|_| is_source) else {
            return Ok(false);
        };
        let is_unknown = self
            .session
            .peers
            .get(&id)
            .is_some_and(|peer| !peer.is_complete);
        let environment = self.future_of(&id).await?;
        Ok(is_unknown
            || environment
                .is_some_and(|environment| needs_rebuild(&package.manifest, &environment)))
    }

    /// `code` as the environment takes it. Without one it stays whole.
    pub(super) async fn fitted(
        &self,
        code: LocalCode,
        environment: Option<ObjectId>,
        values: &Object,
    ) -> Result<LocalCode, Diagnostic> {
        let Some(id) = environment else {
            return Ok(code);
        };
        match self.future_of(&id).await? {
            Some(environment) => code
                .fitted_to(&environment)
                .await
                .map_err(|error| unusable_code(values, &error)),
            None => Ok(code),
        }
    }
}

/// Unknown results also make Terraform apply a package whose attributes are unchanged.
fn expect_build(planned: &mut Object) {
    planned.set_or_unknown("build_status", None);
    planned.set_or_unknown("build_log", None);
}
