//! Deletes an object, unless something that stays depends on it.
//!
//! Terraform deletes an object before it updates its users, so the SDK *retires* it: it serves until they are gone.

use fission_sdk::types::ObjectId;

use super::{Call, fetch};
use crate::diagnostics::{failure, in_use};
use crate::plugin::messages::Diagnostic;

impl Call<'_> {
    pub(crate) async fn plan_deletion(&mut self) -> Result<(), Diagnostic> {
        let Some(id) = self.prior_id().filter(|_| self.session.fission.is_some()) else {
            return Ok(());
        };
        self.session.peers.note_doomed(&id);
        self.private.leaving = self.holders(&id).await?;
        let staying = self.session.peers.staying(&id, &self.private.leaving).await;
        staying
            .is_empty()
            .then_some(())
            .ok_or_else(|| in_use(&id, &staying))
    }

    pub(crate) async fn delete(&self) -> Result<(), Diagnostic> {
        let Some(id) = self.prior_id() else {
            return Ok(());
        };
        // A replacement in another namespace cannot take over this object's users.
        let successor =
            (self.private.successor.as_deref()).and_then(|next| match next.split_once('/') {
                Some((namespace, name)) => (namespace == id.namespace).then_some(name),
                None => Some(next),
            });
        let mut newcomers = self.holders(&id).await?;
        newcomers.retain(|user| {
            self.private.successor.is_none() && !self.private.leaving.contains(user)
        });
        if !newcomers.is_empty() {
            return Err(in_use(&id, &newcomers));
        }
        let retiring = self
            .session
            .connected()?
            .retire_object(&id, self.prior_uid(), successor);
        retiring
            .await
            .map_err(|error| failure("Cannot delete the object", &error))?;
        self.session.peers.note_deleted(&id);
        Ok(())
    }

    async fn holders(&self, id: &ObjectId) -> Result<Vec<ObjectId>, Diagnostic> {
        let fission = self.session.connected()?;
        if !fetch(fission, id)
            .await?
            .is_some_and(|live| self.is_ours(&live))
        {
            return Ok(Vec::new());
        }
        let holders = fission.holders_of(id).await;
        holders.map_err(|error| failure("Cannot read from the cluster", &error))
    }
}
