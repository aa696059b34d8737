//! Perl, whose handler is the last value of the file.

use fission_types::Runtime;

use super::inspection::Inspection;
use super::language::{Language, Loading, no_entry_points};

pub(super) const LANGUAGE: Language = Language {
    runtimes: &[Runtime::Perl],
    name: "Perl",
    extensions: "pl pm",
    interpreters: "perl",
    manifests: "cpanfile",
    loading: Loading::Interpreted,
    check,
    entry_points: no_entry_points,
};

fn check(inspection: &Inspection<'_>) {
    inspection.report(super::finding::Finding::beyond_reach("the code"));
}
