//! Follows the Packages of a namespace, and prints each change of their build status.

mod common;

use std::process::ExitCode;
use std::time::Duration;

use clap::Parser;
use common::outcome;
use common::target::TargetFlags;
use fission_sdk::Result;
use fission_sdk::client::{Resources, WatchEvent, WatchOptions};
use fission_sdk::types::{
    BuildStatus, EnvironmentReference, FissionKind, Package, PackageArchive, PackageSpec,
};
use futures::TryStreamExt;

/// Prints what happens to Packages: on a cluster until Ctrl-C, or to one sample in a throwaway sandbox.
#[derive(Parser)]
#[command(name = "watch", version)]
struct Arguments {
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

async fn run(arguments: Arguments) -> Result<()> {
    let (client, sandbox) = arguments.target.connect().await?;
    let packages = client.resources::<Package>();

    // The stream outlives lost connections and restarts of the API server.
    let mut events = packages.watch(WatchOptions::default());
    while outcome::is_output_open()
        && let Some(event) = events.try_next().await?
    {
        match event {
            WatchEvent::Applied(package) => {
                let status = package
                    .build_status()
                    .map_or("not set", BuildStatus::as_str);
                outcome::print(format!("{}: build status {status}\n", package.id()));
            }
            WatchEvent::Deleted(id) => {
                outcome::print(format!("{id}: deleted\n"));
                if sandbox.is_some() {
                    break;
                }
            }
            WatchEvent::Synced if sandbox.is_some() => add_and_remove_a_sample(&packages).await?,
            _ => {}
        }
    }
    Ok(())
}

async fn add_and_remove_a_sample(packages: &Resources<Package>) -> Result<()> {
    let spec = PackageSpec::default()
        .with_environment(EnvironmentReference::new("default", "shell"))
        .with_deployment(PackageArchive::from_literal("echo hello"));
    packages.create(&Package::new("sample", spec)).await?;
    let is_ready = |package: &Package| package.build_status().is_some_and(BuildStatus::is_ready);
    packages
        .wait_until("sample", Duration::from_secs(30), is_ready)
        .await?;
    packages.delete("sample").await?;
    Ok(())
}
