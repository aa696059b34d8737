//! Finds dependencies on paths outside the archive, which a builder cannot reach.

use super::finding::Finding;
use super::inspection::Inspection;
use super::language::Language;
use super::source::{captured, is_listed};
use crate::codes;

/// Each file that lists dependencies, with a pattern that matches a path outside the archive.
const OUTSIDE: [(&str, &str); 4] = [
    (
        "requirements.txt",
        r"(?m)^\s*(?:-[erc]\s*)?(?:file:)?(\.\./\S*)",
    ),
    ("package.json", r#""(?:file:|link:)(\.\./[^"]*)""#),
    ("go.mod", r"(?m)^[^/\n]*(?:/[^/\n]+)*=>\s*(\.\./\S*)"),
    (
        "Cargo.toml",
        r#"(?m)^[^#\n]*\bpath\s*=\s*["'](\.\./[^"']*)"#,
    ),
];

pub(super) fn check(inspection: &Inspection<'_>, language: &Language) {
    // The builder uses vendored copies instead of the outside paths.
    if !inspection.target.is_source || inspection.has_folder("vendor") {
        return;
    }
    for (file, pattern) in OUTSIDE
        .iter()
        .filter(|(file, _)| is_listed(language.manifests, file))
    {
        let Some(source) = inspection.read_shared(file) else {
            continue;
        };
        let text = source.text();
        if let Some(path) = captured(pattern, &text).first() {
            let message = format!("the builder cannot find `{path}`");
            let finding = Finding::new(
                codes::BUILD_FAILS,
                message,
                inspection.missing_file_advice(path),
            );
            // npm only creates a dangling link, and Go fails only if the module is used.
            let may_be_unused = matches!(*file, "package.json" | "go.mod");
            inspection.report(
                finding
                    .at(&source, text.find(path).unwrap_or(0))
                    .doubtful_if(may_be_unused),
            );
        }
    }
}
