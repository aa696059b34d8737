//! Refreshes a state from the cluster.

use fission_sdk::deploy::Fission;
use fission_sdk::types::{Kind, Manifest};
use serde_json::Value;

use super::Call;
use crate::code::{LocalCode, origin_of};
use crate::diagnostics::failure;
use crate::plugin::Object;
use crate::plugin::messages::Diagnostic;
use crate::state::OnDisk;

impl Call<'_> {
    /// The present state, or `None` if the object is gone.
    pub(crate) async fn read(&mut self) -> Result<Option<Object>, Diagnostic> {
        let (Some(fission), Some(id), Some(prior)) =
            (&self.session.fission, self.prior_id(), self.prior.clone())
        else {
            return Ok(self.prior.clone());
        };
        // Here a cluster without Fission is an error: a wrong kubeconfig must not empty the state.
        let live = fission
            .object(&id)
            .await
            .map_err(|error| failure("Cannot read from the cluster", &error))?;
        let Some(live) = live.filter(|live| self.is_ours(live)) else {
            return Ok(None);
        };
        let mut state = self.resource.observe(&live, &prior);
        if id.kind == Kind::Package {
            self.read_code(fission, &live, &mut state).await;
        }
        // A canary rewrites its trigger's weights, and that is not drift.
        let unlisted = |error| failure("Cannot list canaries", &error);
        if is_reweighted(&prior, &state) && fission.has_canary(&id).await.map_err(unlisted)? {
            state.set("function_weights", prior.get("function_weights"));
        }
        Ok(Some(state))
    }

    /// Reads the deployed code's digest. Code that someone else deployed shows as drift in `code_hash`.
    async fn read_code(&mut self, fission: &Fission, package: &Manifest, state: &mut Object) {
        let values = self.resource.effective(state);
        let on_disk = LocalCode::scan(&values).ok().flatten();
        self.private.on_disk = Some(OnDisk {
            origin: origin_of(&values),
            digest: on_disk.as_ref().map(|code| code.digest),
        });
        let digest = match fission.code_digest(package).await {
            Ok(digest) => digest,
            Err(error) => {
                return self
                    .diagnostics
                    .push(failure("The deployed code was not compared", &error).into_warning());
            }
        };
        let has_drifted = digest.is_none()
            || self
                .private
                .deployed
                .is_some_and(|deployed| Some(deployed) != digest);
        if has_drifted || state.is_null("code_hash") {
            state.set("code_hash", digest.map(|digest| digest.to_string()));
        }
        if let Some(code) =
            on_disk.filter(|code| Some(code.digest) == digest && state.is_null("files"))
        {
            state.set("files", code.files);
        }
        self.private.is_unsettled |= has_drifted;
        self.private.deployed = digest;
    }
}

/// Whether the same functions have other weights now.
fn is_reweighted(prior: &Object, state: &Object) -> bool {
    match (prior.get("function_weights"), state.get("function_weights")) {
        (Value::Object(before), Value::Object(after)) => {
            before != after
                && before.len() == after.len()
                && before.keys().all(|name| after.contains_key(name))
        }
        _ => false,
    }
}
