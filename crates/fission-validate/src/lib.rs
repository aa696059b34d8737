//! Finds out before a deploy what would fail after it, with no cluster.
//!
//! Use it as `fission_sdk::validate`, whose page has the overview. What that module leaves out
//! serves the SDK's other crates, and may change in any release.

mod checker;
mod code;
pub mod codes;
mod cron;
mod field;
mod reader;
mod references;
mod report;
mod route_path;
mod rules;
mod schema;
mod secrets;
mod syntax;
#[cfg(test)]
mod testing;

pub use checker::Checker;
pub use code::{CodeLimits, CodeTarget, Hints, Inferred, infer};
pub use cron::Cron;
pub use reader::{Document, ManifestFile, Position, ReadLimits, SourceMap};
pub use references::Surroundings;
pub use route_path::routes_overlap;
