//! The binary runtime, which runs one file with BusyBox's `sh` on each call.

mod parser;
mod script;
mod words;

use std::sync::Arc;

use fission_types::Runtime;

use super::finding::{Certain, Finding, entry_point_advice};
use super::infer::{Candidate, handler_files, most_likely, narrow};
use super::inspection::Inspection;
use super::language::{Language, Loading};
use super::native::Artifact;
use super::paths;
use super::source::Source;
use crate::codes;

const EXTENSIONS: &str = "sh bash";

pub(super) const LANGUAGE: Language = Language {
    runtimes: &[Runtime::Binary],
    name: "shell",
    extensions: EXTENSIONS,
    interpreters: "sh bash ash dash",
    manifests: "",
    loading: Loading::Interpreted,
    check,
    entry_points,
};

fn check(inspection: &Inspection<'_>) {
    if inspection.target.is_source && inspection.has_file("build.sh") {
        inspection.expect_unknown_build();
    }
    let entry_point = inspection.entry_point().unwrap_or_default();
    let named = || paths::join("", entry_point).filter(|path| inspection.has_file(path));
    let Some(path) = inspection.lone_file().map(str::to_owned).or_else(named) else {
        return inspection
            .report(missing_script(inspection, entry_point).certain(Certain::OnFissionImages));
    };
    match Artifact::of(inspection, &path) {
        artifact @ (Artifact::Linux | Artifact::OtherSystem) => {
            let message =
                format!("the runtime runs this file with `/bin/sh`, and it is {artifact}");
            let help = "ship it in an archive, beside a script that starts it with `exec`, and \
                make the script the entry point";
            inspection.report(
                Finding::new(codes::ARTIFACT_NOT_RUNNABLE, message, help)
                    .in_file(&path)
                    .certain(Certain::OnCurrentImage),
            );
        }
        _ => {
            if let Some(source) = read_script(inspection, &path) {
                script::check(inspection, &source);
            }
        }
    }
}

/// The shell treats a byte order mark or a carriage return as part of a word.
fn read_script(inspection: &Inspection<'_>, path: &str) -> Option<Arc<Source>> {
    let raw = inspection.read_code(path, false)?;
    let source = Arc::new(Source::new(path, raw.body()));
    let report = |message, help, has_doubt| {
        inspection.report(
            Finding::new(codes::SOURCE_ENCODING, message, help)
                .at(&source, 0)
                .doubtful_if(has_doubt),
        )
    };
    // A `#!` line that fails as a command does no harm.
    if raw.body() != raw.bytes && !raw.body().starts_with(b"#!") {
        report(
            "the byte order mark breaks the script's first line",
            "save it as UTF-8 without one",
            false,
        );
    }
    if raw
        .bytes
        .split(|byte| *byte == b'\n')
        .next()?
        .ends_with(b"\r")
    {
        report(
            "the script has CRLF line ends, so each line's last word ends in a carriage return",
            "save it with LF line ends",
            true,
        );
    }
    Some(source)
}

fn missing_script(inspection: &Inspection<'_>, entry_point: &str) -> Finding {
    let help = entry_point_advice(
        &inspection.quietly(entry_points),
        "set the entry point to the script's path in the archive",
    );
    if entry_point.is_empty() {
        Finding::new(
            codes::ENTRY_POINT_EMPTY,
            "for an archive, the binary runtime has no default entry point",
            help,
        )
    } else {
        Finding::new(
            codes::ENTRY_POINT_FILE_MISSING,
            format!("the archive has no file `{entry_point}`"),
            help,
        )
    }
}

fn entry_points(inspection: &Inspection<'_>) -> Vec<String> {
    if inspection.lone_file().is_some() {
        return Vec::new();
    }
    let mut scripts = handler_files(inspection, EXTENSIONS);
    let has_no_extension = |path: &&str| !path.contains(['/', '.']);
    scripts.extend(
        inspection
            .paths()
            .filter(has_no_extension)
            .filter(|path| Artifact::of(inspection, path) == Artifact::Script)
            .map(str::to_owned),
    );
    narrow(&mut scripts, |path| path != "build.sh");
    // A script that another one mentions is its helper.
    let sources: Vec<_> = scripts
        .iter()
        .take(100)
        .filter_map(|path| inspection.read(path))
        .collect();
    let is_helper = |path: &str| {
        sources
            .iter()
            .any(|source| source.path != path && source.text().contains(paths::file_name(path)))
    };
    let candidates = scripts.iter().map(|path| Candidate {
        path: path.clone(),
        name: path.clone(),
        is_likely: !is_helper(path),
    });
    most_likely(candidates.collect())
        .into_iter()
        .map(|candidate| candidate.path)
        .collect()
}
