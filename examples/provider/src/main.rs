//! A Terraform and OpenTofu provider for Fission. It maps attributes to the SDK's desired state, and
//! the SDK's diagnostics back to attributes.

mod attribute;
mod code;
mod data;
mod diagnostics;
mod lifecycle;
mod peers;
mod plugin;
mod provider;
mod resource;
mod resources;
mod session;
mod state;
#[cfg(test)]
mod tests;

use std::process::ExitCode;
use std::sync::Arc;

fn main() -> ExitCode {
    let outcome = tokio::runtime::Runtime::new()
        .map_err(Into::into)
        .and_then(|runtime| {
            let outcome = runtime.block_on(plugin::serve(Arc::new(
                provider::FissionProvider::default(),
            )));
            // An interrupted scan of a large folder is not worth waiting for.
            runtime.shutdown_timeout(std::time::Duration::from_millis(500));
            outcome
        });
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("terraform-provider-fission: {error}");
            ExitCode::FAILURE
        }
    }
}
