//! Runs a local stand-in for a Fission cluster until it is interrupted.

mod common;
#[path = "commands/sandbox.rs"]
mod sandbox;

use common::outcome;

#[tokio::main(flavor = "current_thread")]
async fn main() -> std::process::ExitCode {
    outcome::exit(sandbox::run(&outcome::parse()).await)
}
