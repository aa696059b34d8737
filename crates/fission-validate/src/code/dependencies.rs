//! Dependencies that a builder is told to take from a path outside the archive.

use super::finding::Finding;
use super::inspection::Inspection;
use super::language::Language;
use super::source::{captured, is_listed};
use crate::codes;

/// Each file that lists dependencies, and how it names such a path.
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
    // Vendored copies stand in for them.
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
            // npm makes a link that leads nowhere, and Go minds only a module that is used.
            let may_be_unused = matches!(*file, "package.json" | "go.mod");
            inspection.report(
                finding
                    .at(&source, text.find(path).unwrap_or(0))
                    .doubtful_if(may_be_unused),
            );
        }
    }
}
