//! Checks Fission resources and function code without a cluster, to find before a deploy what would fail after it.
//!
//! ```
//! use fission_types::Release;
//! use fission_validate::Checker;
//!
//! let yaml = b"
//! apiVersion: fission.io/v1
//! kind: TimeTrigger
//! metadata: {name: nightly, namespace: default}
//! spec:
//!   cron: 0 25 * * *
//!   functionref: {type: name, name: report}
//! ";
//! let found = Checker::new(Release::V1_23).check_manifest_file("timer.yaml", yaml);
//! assert!(found[0].is_error());
//! assert_eq!((found[0].code.as_str(), found[0].line), ("invalid-cron", Some(6)));
//! ```
//!
//! Use this crate through `fission_sdk::validate`, whose page has the overview. Items that are not re-exported there
//! exist for the SDK's other crates, and may change in any release.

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
