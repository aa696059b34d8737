//! Ruby.

#[cfg(feature = "ruby")]
mod loader;
#[cfg(feature = "ruby")]
mod method;
#[cfg(feature = "ruby")]
mod outline;

use fission_types::Runtime;

use super::infer::{candidates_by_pattern, most_likely};
use super::inspection::Inspection;
use super::language::{Language, Loading};

pub(super) const LANGUAGE: Language = Language {
    runtimes: &[Runtime::Ruby],
    name: "Ruby",
    extensions: "rb",
    interpreters: "ruby",
    manifests: "Gemfile",
    loading: Loading::Interpreted,
    check,
    entry_points,
};

#[cfg(feature = "ruby")]
use loader::check;

#[cfg(not(feature = "ruby"))]
fn check(inspection: &Inspection<'_>) {
    inspection.report_parser_off("ruby");
}

fn entry_points(inspection: &Inspection<'_>) -> Vec<String> {
    let found = most_likely(candidates_by_pattern(
        inspection,
        "rb",
        r"(?m)^def\s+([^\W_]\w*)(?:[^\w.]|$)",
    ));
    if found.is_empty() {
        vec!["handler".to_owned()]
    } else {
        found.into_iter().map(|candidate| candidate.name).collect()
    }
}
