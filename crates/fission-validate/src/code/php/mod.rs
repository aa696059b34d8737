//! PHP.

#[cfg(feature = "php")]
mod grammar;
#[cfg(feature = "php")]
mod loader;
#[cfg(feature = "php")]
mod outline;
#[cfg(feature = "php")]
mod parser;

use fission_types::Runtime;

use super::infer::{handler_files, most_likely, narrow};
use super::inspection::Inspection;
use super::language::{Language, Loading};

pub(super) const LANGUAGE: Language = Language {
    runtimes: &[Runtime::Php],
    name: "PHP",
    extensions: "php",
    interpreters: "php",
    manifests: "composer.json",
    loading: Loading::Interpreted,
    check,
    entry_points,
};

#[cfg(feature = "php")]
use loader::{candidates, check};

#[cfg(not(feature = "php"))]
fn check(inspection: &Inspection<'_>) {
    inspection.report_parser_off("php");
}

#[cfg(not(feature = "php"))]
fn candidates(inspection: &Inspection<'_>) -> Vec<super::infer::Candidate> {
    super::infer::candidates_by_pattern(inspection, "php", r"(?mi)^(?:<\?php\s+)?function\s+(\w+)")
}

/// Prefers `file::function` entry points. If no function suits, returns whole files to run as pages.
fn entry_points(inspection: &Inspection<'_>) -> Vec<String> {
    let mut functions = candidates(inspection);
    functions
        .retain(|function| function.is_likely || function.name.to_lowercase().ends_with("handler"));
    if functions.is_empty() {
        let mut pages = handler_files(inspection, "php");
        narrow(&mut pages, |path| {
            super::paths::file_name(path) == "index.php"
        });
        return pages;
    }
    most_likely(functions)
        .iter()
        .map(|function| format!("{}::{}", function.path, function.name))
        .collect()
}
