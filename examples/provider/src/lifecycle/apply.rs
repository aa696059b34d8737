//! Applies one change. However it ends, the returned state covers every object that it may have created.

use std::time::{Duration, Instant};

use fission_sdk::deploy::{Action, Fission, Plan, is_retired};
use fission_sdk::types::{Kind, Manifest, ObjectId};
use fission_sdk::validate::codes::ROUTE_CONFLICT;
use fission_sdk::{Diagnostic as Finding, Error, ErrorKind};

use super::checks::sdk_plan;
use super::draft::Draft;
use super::{Call, fetch, users};
use crate::code::{LocalCode, code_attribute};
use crate::diagnostics::{edited_since_plan, failure, name_taken, unless_stopped, unusable_code};
use crate::plugin::Object;
use crate::plugin::messages::Diagnostic;
use crate::state::Private;

/// After a failed creation that was not undone, how long to spend checking whether the object exists.
const LAST_LOOK: Duration = Duration::from_secs(3);

impl Call<'_> {
    /// Creates or updates the object, and returns its state. Failures go into the diagnostics.
    pub(crate) async fn apply(&mut self, config: &Object, planned: Object) -> Option<Object> {
        let (Ok(fission), Some(id)) = (self.session.connected(), self.resource.id_in(&planned))
        else {
            self.diagnostics.push(Diagnostic::error(
                "Incomplete plan",
                "The provider's settings or the object's name are still unknown.",
            ));
            return self.prior.clone();
        };
        let (peers, stop) = (&self.session.peers, fission.options().cancellation());
        let state = loop {
            let started = Instant::now();
            let state = match self.attempt(fission, config, &planned, &id).await {
                Ok(state) => state,
                Err(refusal) => {
                    self.diagnostics.push(refusal);
                    self.prior.clone()
                }
            };
            // Retry if the obstacle changes. Terraform does not order a trigger after the one whose route it takes
            // over, or a package after a function that leaves it.
            let Some(kind) = self.obstacle.take() else {
                break state;
            };
            let has_moved = stop.guard(async { Ok(peers.await_change(kind, started).await) });
            if !has_moved.await.unwrap_or(false) {
                break state;
            }
            self.diagnostics.clear();
        };
        if !self.has_failed() {
            peers.note_change(id.kind);
            // This object may have been the last user of a retired one (see the `delete` module).
            if let Err(error) = stop
                .guard(fission.in_namespace(&id.namespace).remove_retired())
                .await
            {
                self.diagnostics
                    .push(failure("A replaced object remains", &error).into_warning());
            }
        }
        peers.note_written(&id);
        state
    }

    /// Reads, checks and writes once. The SDK's deploy handles a stop request itself, and undoes its writes.
    async fn attempt(
        &mut self,
        fission: &Fission,
        config: &Object,
        planned: &Object,
        id: &ObjectId,
    ) -> Result<Option<Object>, Diagnostic> {
        let (session, stop) = (self.session, fission.options().cancellation());
        unless_stopped(stop, self.await_turn(fission, planned, id)).await?;
        let (mut shared, mut _alone) = (Some(session.writing.read().await), None);
        loop {
            let draft = unless_stopped(stop, self.prepare(fission, config, planned, id)).await?;
            if let Some(environment) = draft.live.as_ref().filter(|_| draft.changes_language()) {
                let pinning = fission.pin_functions(environment, |function| {
                    users::dependent(function, environment)
                });
                pinning.await.map_err(|error| {
                    failure(
                        "Cannot pin the functions to a copy of the old environment",
                        &error,
                    )
                })?;
            }
            let options = fission.options().clone().with_check(draft.is_checked());
            let plan = match sdk_plan(&fission.with_options(options), draft.to_write(), Vec::new())
                .await
            {
                Ok(plan) => plan,
                Err(error) => {
                    self.report_failure(&draft, &error);
                    return Ok(self.prior.clone());
                }
            };
            if !changes_another_environment(&plan, id) || shared.take().is_none() {
                return Ok(self.write(fission, &draft, plan, planned.clone()).await);
            }
            _alone = Some(session.writing.write().await);
        }
    }

    /// Waits for the changes of this run that must come first.
    async fn await_turn(
        &self,
        fission: &Fission,
        planned: &Object,
        id: &ObjectId,
    ) -> Result<(), Diagnostic> {
        for reference in self.resource.references(planned, id) {
            self.session.peers.await_write(&reference).await;
        }
        // If a resource's Terraform address changed, its deletion and creation run in no particular order.
        if self.prior.is_none()
            && fetch(fission, id)
                .await?
                .is_some_and(|live| !is_retired(&live))
        {
            self.session.peers.await_deletion(id).await;
        }
        Ok(())
    }

    /// Reads the object and its code.
    async fn prepare(
        &self,
        fission: &Fission,
        config: &Object,
        planned: &Object,
        id: &ObjectId,
    ) -> Result<Draft, Diagnostic> {
        let mut draft = self.draft(planned, self.claim(fission, id).await?);
        // With an unchanged `code_hash` of the user's, a new builder rebuilds the deployed source, not the local files.
        let ships_files = config.is_blank("code_hash") || self.redeploys(planned);
        if id.kind == Kind::Package && !planned.is_known("build_status") && ships_files {
            let unusable = |error| unusable_code(planned, &error);
            let code = LocalCode::scan(&draft.values).map_err(unusable)?;
            let code = code.ok_or_else(|| {
                Diagnostic::error("Incomplete plan", "The path of the code is still unknown.")
            })?;
            // Under `ignore_changes` the hash stays what it was, whatever the files are.
            let is_new_hash = self
                .prior
                .as_ref()
                .is_none_or(|prior| planned.may_differ(prior, "code_hash"));
            if config.is_null("code_hash")
                && is_new_hash
                && planned.get("code_hash") != code.digest.to_string()
            {
                return Err(edited_since_plan(&draft.values));
            }
            let environment = self.environment_of(&draft).await?;
            draft.set_code(code.fitted_to(environment.as_ref()).map_err(unusable)?);
        }
        Ok(draft)
    }

    /// The object to update, or `None` if the name is free for a new one.
    async fn claim(
        &self,
        fission: &Fission,
        id: &ObjectId,
    ) -> Result<Option<Manifest>, Diagnostic> {
        match (
            fetch(fission, id).await?.filter(|live| self.is_ours(live)),
            &self.prior,
        ) {
            (None, Some(_)) => Err(Diagnostic::error(
                "The object is gone",
                format!("{id} was deleted after the plan. Apply again to create it."),
            )),
            (Some(live), None) if !is_retired(&live) => Err(name_taken(self.resource, id)),
            (live, _) => Ok(live),
        }
    }

    async fn write(
        &mut self,
        fission: &Fission,
        draft: &Draft,
        plan: Plan,
        mut planned: Object,
    ) -> Option<Object> {
        let (id, reported) = (draft.id(), plan.diagnostics().to_vec());
        let is_cleanly_undone = match fission.apply(plan).await {
            Ok(report) => {
                let new = report
                    .diagnostics
                    .iter()
                    .filter(|finding| !reported.contains(finding));
                self.diagnostics
                    .extend(new.map(|finding| draft.diagnostic(finding)));
                if let Some(code) = &draft.code {
                    self.private = Private {
                        deployed: Some(code.contents.digest()),
                        ..Private::default()
                    };
                    if !planned.is_known("files") {
                        planned.set("files", code.files.clone());
                    }
                }
                return Some(self.resource.completed(planned, report.object(&id)));
            }
            Err(error) => {
                self.report_failure(draft, &error);
                error.unrestored().is_empty() && error.kind() != ErrorKind::OutcomeUnknown
            }
        };
        self.private.is_unsettled |= !is_cleanly_undone && id.kind == Kind::Package;
        if is_cleanly_undone || self.prior.is_some() {
            return self.prior.clone();
        }
        self.obstacle = None;
        // The creation may take effect even after this read. Terraform keeps such a state as tainted: the next refresh
        // drops it if there is no object, and otherwise the next apply replaces it.
        let live = tokio::time::timeout(LAST_LOOK, fission.object(&id))
            .await
            .ok()
            .and_then(Result::ok)
            .flatten();
        Some(self.resource.completed(planned, live.as_ref()))
    }

    fn report_failure(&mut self, draft: &Draft, error: &Error) {
        let errors = error.diagnostics().iter().filter(|found| found.is_error());
        let is_taken_route = |finding: &Finding| finding.code == ROUTE_CONFLICT;
        self.obstacle = match error.object() {
            Some(other) if error.kind() == ErrorKind::Conflict && *other != draft.id() => {
                Some(other.kind)
            }
            _ => errors
                .clone()
                .any(is_taken_route)
                .then_some(Kind::HttpTrigger),
        };
        let refusal = match error.kind() {
            // The warnings were given when planning.
            ErrorKind::Validation if errors.clone().next().is_some() => {
                return self
                    .diagnostics
                    .extend(errors.map(|finding| draft.diagnostic(finding)));
            }
            ErrorKind::NotOwned | ErrorKind::AlreadyExists if self.prior.is_none() => {
                name_taken(self.resource, &draft.id())
            }
            ErrorKind::BuildFailed => {
                failure("The build failed", error).on(code_attribute(&draft.values))
            }
            ErrorKind::Cancelled => failure("Interrupted", error),
            _ => failure(&format!("Cannot deploy the {}", self.resource.kind), error),
        };
        self.diagnostics.push(refusal);
    }
}

fn changes_another_environment(plan: &Plan, own: &ObjectId) -> bool {
    plan.changes().any(|change| {
        change.object.kind == Kind::Environment
            && change.object != *own
            && change.action == Action::Update
    })
}
