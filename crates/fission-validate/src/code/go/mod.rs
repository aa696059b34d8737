//! Go, whose runtime opens a compiled plugin.

#[cfg(feature = "go")]
mod plugin;

use fission_types::Runtime;

use super::finding::{Certain, Finding, entry_point_advice};
use super::infer::{candidates_by_pattern, most_likely};
use super::inspection::Inspection;
use super::language::{Language, Loading};
use super::native::Artifact;
use crate::codes;

pub(super) const LANGUAGE: Language = Language {
    runtimes: &[Runtime::Go],
    name: "Go",
    extensions: "go",
    interpreters: "",
    manifests: "go.mod",
    loading: Loading::Compiled,
    check,
    entry_points,
};

/// An exported function that takes a `ResponseWriter`, or an exported variable of a handler type.
const HANDLER_PATTERN: &str =
    r"(?m)^(?:func|var)\s+(\p{Lu}\w*)(?:\s*\([^)]*ResponseWriter|\s+=?\s*http\.Handler)";

fn check(inspection: &Inspection<'_>) {
    let symbol = inspection.entry_point().unwrap_or("Handler");
    let is_exported = symbol.starts_with(char::is_uppercase) && !symbol.contains('.');
    if !is_exported {
        inspection.report(unusable_symbol(inspection, symbol).certain(Certain::OnFissionImages));
    }
    if inspection.target.is_source {
        check_source(inspection, is_exported.then_some(symbol));
    } else {
        check_plugin(inspection);
    }
}

fn unusable_symbol(inspection: &Inspection<'_>, symbol: &str) -> Finding {
    let found: Vec<_> = inspection.quietly(handlers);
    let help = entry_point_advice(
        &found,
        "start the handler's name with a capital, as in `Handler`, and make that the entry point",
    );
    let mut finding = if symbol.is_empty() {
        Finding::new(
            codes::ENTRY_POINT_EMPTY,
            "the Go runtime has no default entry point",
            help,
        )
    } else {
        Finding::new(
            codes::ENTRY_POINT_NOT_FOUND,
            format!("the entry point `{symbol}` must start with a capital and have no dot"),
            help,
        )
    };
    finding.survives_build = true;
    finding
}

/// In a folder, the server opens the first entry by name.
fn check_plugin(inspection: &Inspection<'_>) {
    let Some(path) = inspection.paths().min_by_key(|path| path.split('/').next()) else {
        return;
    };
    let what = match Artifact::of(inspection, path) {
        _ if inspection.lone_file().is_none() && path.contains('/') => "in a folder".to_owned(),
        Artifact::Linux | Artifact::Unknown => {
            return inspection.report(Finding::beyond_reach("the compiled plugin"));
        }
        other => other.to_string(),
    };
    let message = format!("the Go runtime opens this file as a compiled plugin, and it is {what}");
    let help = "deploy the code as source, or ship only the output of `go build -buildmode=plugin`";
    inspection.report(
        Finding::new(codes::ARTIFACT_NOT_RUNNABLE, message, help)
            .in_file(path)
            .certain(Certain::OnFissionImages),
    );
}

#[cfg(feature = "go")]
use plugin::check as check_source;

#[cfg(not(feature = "go"))]
fn check_source(inspection: &Inspection<'_>, _: Option<&str>) {
    inspection.report_parser_off("go");
}

fn handlers(inspection: &Inspection<'_>) -> Vec<String> {
    most_likely(candidates_by_pattern(inspection, "go", HANDLER_PATTERN))
        .into_iter()
        .map(|candidate| candidate.name)
        .collect()
}

fn entry_points(inspection: &Inspection<'_>) -> Vec<String> {
    let found = handlers(inspection);
    if found.is_empty() {
        vec!["Handler".to_owned()]
    } else {
        found
    }
}
