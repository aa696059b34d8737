//! Prints the digest of a function's code, and with `-o` writes the archive that a deploy would ship.

mod common;
#[path = "commands/pack.rs"]
mod pack;

use common::outcome;

fn main() -> std::process::ExitCode {
    outcome::exit(pack::run(&outcome::parse()))
}
