//! A load test through the SDK: `cargo run --release --example stress -- --help`.

mod common;
#[path = "commands/stress/mod.rs"]
mod stress;

use common::outcome;

#[tokio::main]
async fn main() -> std::process::ExitCode {
    outcome::exit(stress::run(outcome::parse()).await)
}
