//! Checks function code against the contract of the runtime that will load it.
//!
//! Each runtime is one module that exports a [`language::Language`]; `language.rs` lists them.

// With a parser switched off, the helpers that only it uses have no caller.
#![cfg_attr(
    not(all(
        feature = "python",
        feature = "javascript",
        feature = "ruby",
        feature = "php",
        feature = "go"
    )),
    allow(dead_code, unused_imports)
)]

mod crawl;
mod dependencies;
mod finding;
mod image;
mod infer;
mod inspection;
mod language;
mod limits;
mod native;
mod nesting;
mod paths;
mod source;
mod target;

mod dotnet;
mod go;
mod jvm;
mod node;
mod perl;
mod php;
mod python;
mod ruby;
mod rust;
mod shell;

#[cfg(test)]
mod tests;

use fission_package::Contents;
use fission_types::Diagnostic;

pub use infer::{Hints, Inferred, infer};
pub use limits::CodeLimits;
pub use target::CodeTarget;

use crate::codes;
use finding::Finding;
use inspection::Inspection;
use language::Language;

/// Checks `contents` as the code of `target`.
pub(crate) fn check(
    contents: &Contents,
    target: &CodeTarget,
    limits: &CodeLimits,
    is_allowed: impl Fn(&str) -> bool,
) -> Vec<Diagnostic> {
    let inspection = Inspection::new(contents, target, limits);
    match Language::of_image(&target.image) {
        Some((runtime, language)) => language.inspect(runtime, &inspection),
        None => inspection.report(Finding::new(
            codes::RUNTIME_UNKNOWN,
            format!(
                "the code was not checked: `{}` is not the image of a known runtime",
                target.image
            ),
            "if the image is built on one of Fission's, keep that name in it, as in \
                `registry.example/python-env-pandas`",
        )),
    }
    inspection.into_diagnostics(is_allowed)
}
