//! Python, on Flask and on FastAPI.

#[cfg(feature = "python")]
mod function;
#[cfg(feature = "python")]
mod grammar;
#[cfg(feature = "python")]
mod handler;
#[cfg(feature = "python")]
mod imports;
#[cfg(feature = "python")]
mod outline;
#[cfg(feature = "python")]
mod packages;
#[cfg(feature = "python")]
mod program;
#[cfg(feature = "python")]
mod survey;
#[cfg(feature = "python")]
mod syntax;

use fission_types::Runtime;

use super::infer::{Candidate, most_likely};
use super::inspection::Inspection;
use super::language::{Language, Loading};
use super::paths;
use super::source::captured;

pub(super) const LANGUAGE: Language = Language {
    runtimes: &[Runtime::Python, Runtime::PythonFastApi],
    name: "Python",
    extensions: "py",
    interpreters: "python",
    manifests: "requirements.txt pyproject.toml",
    loading: Loading::Interpreted,
    check: |inspection| check(inspection, Server::of(inspection)),
    entry_points,
};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Server {
    Flask,
    Fastapi,
}

impl Server {
    fn of(inspection: &Inspection<'_>) -> Self {
        if Runtime::from_image(&inspection.target.image) == Some(Runtime::PythonFastApi) {
            Self::Fastapi
        } else {
            Self::Flask
        }
    }
}

/// The module and the attribute that an entry point names.
pub(super) fn split_entry_point(entry_point: &str) -> (&str, &str) {
    match entry_point.rsplit_once('.') {
        Some(parts) => parts,
        None if entry_point.is_empty() => ("main", "main"),
        None => ("main", entry_point),
    }
}

#[cfg(feature = "python")]
use handler::{candidates, check};

#[cfg(not(feature = "python"))]
fn check(inspection: &Inspection<'_>, _: Server) {
    inspection.report_parser_off("python");
}

#[cfg(not(feature = "python"))]
fn candidates(inspection: &Inspection<'_>) -> Vec<Candidate> {
    super::infer::candidates_by_pattern(inspection, "py", r"(?m)^(?:async\s+)?def\s+([^\W_]\w*)")
}

fn entry_points(inspection: &Inspection<'_>) -> Vec<String> {
    let found: Vec<_> = most_likely(candidates(inspection))
        .iter()
        .map(spell)
        .collect();
    if found.is_empty() {
        vec!["main.main".to_owned()]
    } else {
        found
    }
}

fn spell(candidate: &Candidate) -> String {
    let module = paths::without_extension(&candidate.path);
    format!(
        "{}.{}",
        module
            .strip_suffix("/__init__")
            .unwrap_or(module)
            .replace('/', "."),
        candidate.name
    )
}

/// Whether the entry module is written for FastAPI. It must not import Flask. It must either import FastAPI or
/// Starlette, or have a handler that is a coroutine with one parameter.
pub(super) fn is_for_fastapi(inspection: &Inspection<'_>, entry_point: &str) -> bool {
    let (module, attribute) = split_entry_point(entry_point);
    let stem = module.replace('.', "/");
    let source = match inspection.lone_file() {
        Some(path) => inspection.read(path),
        None => inspection
            .read(&format!("{stem}.py"))
            .or_else(|| inspection.read(&format!("{stem}/__init__.py"))),
    };
    let Some(source) = source else { return false };
    let text = source.text();
    let imports = captured(r"(?m)^(?:from|import)\s+(fastapi|starlette|flask)\b", &text);
    let coroutines = captured(
        r"(?m)^async\s+def\s+(\w+)\s*\(\s*\w+\s*(?::[^,()]*)?,?\s*\)",
        &text,
    );
    !imports.iter().any(|name| name == "flask")
        && (!imports.is_empty() || coroutines.iter().any(|name| name == attribute))
}
