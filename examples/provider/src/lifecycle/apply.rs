//! Carries out one change. However it ends, the state that it returns knows every object that it may
//! have made.

use std::time::{Duration, Instant};

use fission_sdk::client::DeleteOptions;
use fission_sdk::deploy::{Fission, Plan};
use fission_sdk::types::{Kind, Manifest, ObjectId};
use fission_sdk::{Error, ErrorKind};
use tokio_util::sync::CancellationToken;

use super::checks::{Stage, obstacle_in};
use super::draft::{Draft, edited_since_plan, unusable_code};
use super::{Call, fetch};
use crate::code::{LocalCode, code_attribute, origin_of};
use crate::diagnostics::{failure, interrupted, name_taken};
use crate::plugin::Object;
use crate::plugin::messages::Diagnostic;
use crate::state::Private;

/// How long an interrupted creation may take to find out whether it happened.
const LAST_LOOK: Duration = Duration::from_secs(3);

impl Call<'_> {
    /// Creates or updates the object, and returns its state. Failures go into the diagnostics.
    pub(crate) async fn apply(
        &mut self,
        config: &Object,
        planned: Object,
        stopped: &CancellationToken,
    ) -> Option<Object> {
        let (Ok(fission), Some(id)) = (self.session.connected(), self.resource.id_in(&planned))
        else {
            self.diagnostics.push(Diagnostic::error(
                "Incomplete plan",
                "The provider's settings or the object's name are still unknown.",
            ));
            return self.prior.clone();
        };
        let peers = &self.session.peers;
        let state = loop {
            let started = Instant::now();
            let prepared = stopped
                .run_until_cancelled(self.prepare(fission, config, &planned, &id))
                .await;
            let state = match prepared.unwrap_or_else(|| Err(interrupted())) {
                Ok(Some((draft, plan))) => {
                    self.write(fission, &draft, plan, planned.clone(), stopped)
                        .await
                }
                refused => {
                    self.diagnostics.extend(refused.err());
                    self.prior.clone()
                }
            };
            // Terraform keeps no order between a trigger and the one whose route it takes over, or
            // between a package and a function that leaves it.
            let Some(kind) = self.obstacle.take() else {
                break state;
            };
            let has_moved = stopped.run_until_cancelled(peers.await_change(kind, started));
            if has_moved.await != Some(true) {
                break state;
            }
            self.diagnostics.clear();
        };
        if !self.has_failed() {
            peers.note_change(id.kind);
        }
        self.private.on_disk = None;
        peers.note_written(&id);
        state
    }

    pub(crate) async fn delete(&self) -> Result<(), Diagnostic> {
        let fission = self.session.connected()?;
        let Some(id) = self.prior_id() else {
            return Ok(());
        };
        let uid = self.prior.as_ref().and_then(|prior| prior.text("uid"));
        let options = uid
            .into_iter()
            .fold(DeleteOptions::default(), DeleteOptions::with_uid);
        fission
            .delete_object(&id, options)
            .await
            .map_err(|error| failure("Cannot delete the object", &error))?;
        self.session.peers.note_deleted(&id);
        Ok(())
    }

    /// Reads and checks. `None` if the checks have refused.
    async fn prepare(
        &mut self,
        fission: &Fission,
        config: &Object,
        planned: &Object,
        id: &ObjectId,
    ) -> Result<Option<(Draft, Plan)>, Diagnostic> {
        for reference in self.resource.references(planned, id) {
            self.session.peers.await_write(&reference).await;
        }
        let live = self.claim(fission, id).await?;
        let (mut draft, mut stage) = (self.draft(planned, live), Stage::Apply);
        // A new builder gets the source that is deployed, unless the user's own hash asks for the files.
        let ships_files = config.is_blank("code_hash") || self.redeploys(planned);
        if id.kind == Kind::Package && !planned.is_known("build_status") && ships_files {
            let code = LocalCode::scan(&draft.values)
                .await
                .map_err(|error| unusable_code(&draft.values, &error))?;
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
            let seen = self
                .private
                .on_disk
                .as_ref()
                .filter(|seen| seen.origin == origin_of(&draft.values));
            if !config.is_blank("code_hash")
                && seen.is_some_and(|seen| seen.digest != Some(code.digest))
            {
                stage = Stage::ApplyUnforeseen;
            }
            draft.set_code(
                self.fitted(code, draft.environment(), &draft.values)
                    .await?,
            );
        }
        let plan = self
            .checked_plan(&draft, stage)
            .await
            .map_err(|error| self.refusal(&draft, &error))?;
        Ok(plan.map(|plan| (draft, plan)))
    }

    /// The object to update, or `None` if the name is free for a new one.
    async fn claim(
        &self,
        fission: &Fission,
        id: &ObjectId,
    ) -> Result<Option<Manifest>, Diagnostic> {
        match (fetch(fission, id).await?, &self.prior) {
            (None, Some(_)) => Err(Diagnostic::error(
                "The object is gone",
                format!("{id} was deleted after the plan. Apply again to create it."),
            )),
            (Some(_), None) => {
                // A resource that got another address is deleted and created in no particular order.
                self.session.peers.await_deletion(id).await;
                fetch(fission, id)
                    .await?
                    .map_or(Ok(None), |_| Err(name_taken(self.resource, id)))
            }
            (live, _) => Ok(live),
        }
    }

    async fn write(
        &mut self,
        fission: &Fission,
        draft: &Draft,
        plan: Plan,
        planned: Object,
        stopped: &CancellationToken,
    ) -> Option<Object> {
        let (id, reported) = (draft.id(), plan.diagnostics().to_vec());
        let is_cleanly_undone = match stopped.run_until_cancelled(fission.apply(plan)).await {
            Some(Ok(report)) => {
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
                }
                return Some(self.completed(planned, report.object(&id)));
            }
            Some(Err(error)) => {
                self.diagnostics.push(self.refusal(draft, &error));
                let is_undone =
                    error.unrestored().is_empty() && error.kind() != ErrorKind::OutcomeUnknown;
                if is_undone || self.prior.is_some() {
                    self.obstacle = match error.object() {
                        Some(other) if error.kind() == ErrorKind::Conflict && *other != id => {
                            Some(other.kind)
                        }
                        _ => obstacle_in(error.diagnostics()),
                    };
                }
                is_undone
            }
            None => {
                self.diagnostics.push(interrupted());
                false
            }
        };
        self.private.is_unsettled |= !is_cleanly_undone && id.kind == Kind::Package;
        if is_cleanly_undone || self.prior.is_some() {
            return self.prior.clone();
        }
        // The creation may land even after this look. Terraform keeps such a state as tainted: the
        // next refresh drops it if there is no object, and otherwise the next apply replaces it.
        let live = tokio::time::timeout(LAST_LOOK, fission.object(&id))
            .await
            .ok()
            .and_then(Result::ok)
            .flatten();
        Some(self.completed(planned, live.as_ref()))
    }

    /// `planned` with its unknown values filled in. Terraform insists that the known ones stay.
    fn completed(&self, mut planned: Object, live: Option<&Manifest>) -> Object {
        for attribute in &self.resource.attributes {
            if !planned.is_known(attribute.name) {
                let value = live.and_then(|live| attribute.read(live, &planned));
                planned.set(attribute.name, value);
            }
        }
        planned
    }

    fn refusal(&self, draft: &Draft, error: &Error) -> Diagnostic {
        match error.kind() {
            ErrorKind::NotOwned | ErrorKind::AlreadyExists if self.prior.is_none() => {
                name_taken(self.resource, &draft.id())
            }
            ErrorKind::BuildFailed => {
                failure("The build failed", error).on(code_attribute(&draft.values))
            }
            _ => failure(&format!("Cannot deploy the {}", self.resource.kind), error),
        }
    }
}
