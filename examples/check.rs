//! Checks a project, a manifest file or function code, with no cluster.
//!
//! ```sh
//! cargo run --example check -- path/to/function.py
//! ```

#[path = "commands/check.rs"]
mod check;
mod common;

use std::process::ExitCode;

use common::outcome;

fn main() -> ExitCode {
    outcome::exit(check::run(&outcome::parse()))
}
