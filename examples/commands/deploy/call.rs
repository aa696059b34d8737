//! The call that `--invoke` asks for. It is the deploy's last step, so a failure undoes the deploy.

use std::sync::{Arc, OnceLock};

use fission_sdk::client::{Client, Response};
use fission_sdk::deploy::FunctionHandle;
use fission_sdk::{Fission, Result};

/// The function's reply, once there is one.
pub(crate) type Reply = Arc<OnceLock<Response>>;

pub(crate) fn ending_with_call(
    fission: &Fission,
    function: FunctionHandle,
    reply: &Reply,
) -> Fission {
    let (client, reply) = (fission.client().clone(), Arc::clone(reply));
    let check = move || call(client.clone(), function.clone(), Arc::clone(&reply));
    fission.with_options(fission.options().clone().with_final_check(check))
}

async fn call(client: Client, function: FunctionHandle, reply: Reply) -> Result<()> {
    let response = function.invoke().await;
    let kept = response.map(|response| reply.get_or_init(|| response).clone());
    let Err(error) = kept.and_then(Response::error_for_status) else {
        return Ok(());
    };
    let causes = client.diagnose(function.id()).await.unwrap_or_default();
    Err(error
        .with_object(function.id().clone())
        .with_diagnostics(causes))
}
