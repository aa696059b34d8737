//! PHP.

use fission_types::Runtime;

use super::infer::{Candidate, candidates_by_pattern, handler_files, most_likely, narrow};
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

fn check(inspection: &Inspection<'_>) {
    inspection.report(super::finding::Finding::beyond_reach("the code"));
}

fn candidates(inspection: &Inspection<'_>) -> Vec<Candidate> {
    candidates_by_pattern(inspection, "php", r"(?mi)^(?:<\?php\s+)?function\s+(\w+)")
}

/// A function where one suits, and else a page.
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
