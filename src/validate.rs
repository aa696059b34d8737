//! Finds out before a deploy what would fail after it, with no cluster.
//!
//! ```
//! use fission_sdk::types::Release;
//! use fission_sdk::validate::Checker;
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
//! A [`Checker`] works at three levels:
//!
//! | Level | Method | Finds |
//! |---|---|---|
//! | Resources | [`Checker::check_manifest`], [`Checker::check_manifest_file`] | What a release refuses, or admits and cannot run |
//! | References | [`Checker::check_objects`] | The same, and objects that are missing or do not fit together |
//! | Code | [`Checker::check_code`] | Syntax errors, entry points, imports and handlers that the runtime cannot load |
//!
//! A certain failure is an error, and a possible one is a warning. Every call blocks, and none uses the network.

pub use fission_validate::{
    Checker, CodeLimits, CodeTarget, Cron, Document, Hints, Inferred, ManifestFile, Position,
    ReadLimits, SourceMap, Surroundings, codes, infer, routes_overlap,
};
