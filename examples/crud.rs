//! Creates, reads, edits, lists and deletes an Environment with the typed client.

mod common;

use std::process::ExitCode;
use std::time::Duration;

use clap::Parser;
use common::outcome;
use common::target::TargetFlags;
use fission_sdk::Result;
use fission_sdk::client::ListOptions;
use fission_sdk::types::{Environment, EnvironmentSpec, FissionKind};

/// Creates, reads, edits, lists and deletes an Environment, in a throwaway sandbox by default.
#[derive(Parser)]
#[command(name = "crud", version)]
struct Arguments {
    /// The Environment's name, which must be free
    #[arg(default_value = "crud-example")]
    name: String,
    #[command(flatten)]
    target: TargetFlags,
}

#[tokio::main]
async fn main() -> ExitCode {
    let result = run(outcome::parse()).await;
    result.map_or_else(
        |error| outcome::failure(&error, false),
        |()| outcome::exit(ExitCode::SUCCESS),
    )
}

async fn run(Arguments { name, target }: Arguments) -> Result<()> {
    let (client, _sandbox) = target.connect().await?;
    let environments = client.resources::<Environment>();

    let spec = EnvironmentSpec::new("ghcr.io/fission/binary-env").with_pool_size(0);
    let created = environments.create(&Environment::new(&name, spec)).await?;
    outcome::print(format!("created {}\n", created.id()));

    // After a conflict this reads and edits again. Fields that the SDK does not know are kept.
    let shorten =
        |environment: &mut Environment| environment.spec.termination_grace_period = Some(30);
    environments.edit(&name, shorten).await?;
    let grace_period = environments.get(&name).await?.spec.termination_grace_period;
    outcome::print(format!(
        "its grace period is now {} s\n",
        grace_period.unwrap_or_default()
    ));

    for environment in environments.list(ListOptions::default()).await? {
        outcome::print(format!(
            "listed {} with {}\n",
            environment.id(),
            environment.spec.runtime.image
        ));
    }

    environments
        .delete_and_wait(&name, Duration::from_secs(60))
        .await?;
    outcome::print(format!("deleted {}\n", created.id()));
    Ok(())
}
