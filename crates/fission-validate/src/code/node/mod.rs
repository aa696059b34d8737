//! Node.js.

#[cfg(feature = "javascript")]
mod entry;
#[cfg(feature = "javascript")]
mod exports;
#[cfg(feature = "javascript")]
mod handler;
#[cfg(feature = "javascript")]
mod loader;
#[cfg(feature = "javascript")]
mod outline;
#[cfg(feature = "javascript")]
mod program;
#[cfg(feature = "javascript")]
mod resolver;
#[cfg(feature = "javascript")]
mod steps;
#[cfg(feature = "javascript")]
mod syntax;
#[cfg(feature = "javascript")]
mod tree;

use fission_types::Runtime;

use super::infer::most_likely;
use super::inspection::Inspection;
use super::language::{Language, Loading};
use super::paths;

const EXTENSIONS: &str = "js mjs cjs";

pub(super) const LANGUAGE: Language = Language {
    runtimes: &[Runtime::NodeJs],
    name: "Node.js",
    extensions: EXTENSIONS,
    interpreters: "node",
    manifests: "package.json",
    loading: Loading::Interpreted,
    check,
    entry_points,
};

#[cfg(feature = "javascript")]
use entry::{candidates, check};

#[cfg(not(feature = "javascript"))]
fn check(inspection: &Inspection<'_>) {
    inspection.report_parser_off("javascript");
}

#[cfg(not(feature = "javascript"))]
fn candidates(inspection: &Inspection<'_>) -> Vec<super::infer::Candidate> {
    let find = |pattern| super::infer::candidates_by_pattern(inspection, EXTENSIONS, pattern);
    let mut found =
        find(r"(?m)^(?:(?:module\.)?exports\.|export\s+(?:const|(?:async\s+)?function)\s+)(\w+)");
    found.extend(find(
        r"(?m)^(?:module\.exports\s*=|export\s+default)\s*()[^\s{]",
    ));
    found.extend(find(
        r"(?m)^(?:module\.exports\s*=|export\s+default|export)\s*\{\s*(?:async\s+)?(\w+)",
    ));
    found
}

fn entry_points(inspection: &Inspection<'_>) -> Vec<String> {
    let mut found = candidates(inspection);
    if let Some(main) = declared_main(inspection) {
        super::infer::narrow(&mut found, |candidate| candidate.path == main);
    }
    most_likely(found)
        .iter()
        .map(|candidate| spell(inspection, &candidate.path, &candidate.name))
        .collect()
}

/// The file that `main` in the root `package.json` names.
fn declared_main(inspection: &Inspection<'_>) -> Option<String> {
    let manifest: serde_json::Value =
        serde_json::from_slice(inspection.read("package.json")?.body()).ok()?;
    paths::join("", manifest.get("main")?.as_str()?).filter(|path| inspection.has_file(path))
}

/// The entry point for an export of a file. An empty `export` is the default one.
fn spell(inspection: &Inspection<'_>, path: &str, export: &str) -> String {
    let stem = paths::without_extension(path);
    match (inspection.lone_file(), export) {
        (Some(_), "") => String::new(),
        (None, "") => stem.to_owned(),
        (Some(_), _) if stem.contains('.') => format!("index.{export}"),
        _ => format!("{stem}.{export}"),
    }
}
