//! Deploys code or a project: `cargo run --example deploy -- --help`.

mod common;
#[path = "commands/deploy/mod.rs"]
mod deploy;

use common::outcome;

#[tokio::main]
async fn main() -> std::process::ExitCode {
    outcome::exit(deploy::run(&outcome::parse()).await)
}
