//! The Rust runtime, which starts a native HTTP server.

use fission_types::Runtime;

use super::finding::{Certain, Finding, entry_point_advice};
use super::inspection::Inspection;
use super::language::{Language, Loading, no_entry_points};
use super::native::Artifact;
use super::source::captured;
use crate::codes;

pub(super) const LANGUAGE: Language = Language {
    runtimes: &[Runtime::Rust],
    name: "Rust",
    extensions: "rs",
    interpreters: "",
    manifests: "Cargo.toml",
    loading: Loading::Compiled,
    check,
    entry_points: no_entry_points,
};

/// The name that the builder gives to a sole program, and that the runtime looks for by default.
const DEFAULT_PROGRAM: &str = "handler";

fn check(inspection: &Inspection<'_>) {
    let finding = if inspection.target.is_source {
        source_problem(inspection)
    } else {
        deployment_problem(inspection)
    };
    finding
        .into_iter()
        .for_each(|finding| inspection.report(finding.certain(Certain::OnFissionImages)));
    inspection.report(Finding::beyond_reach("the Rust code itself"));
}

fn deployment_problem(inspection: &Inspection<'_>) -> Option<Finding> {
    let files: Vec<_> = inspection
        .paths()
        .filter(|path| !path.contains('/'))
        .collect();
    let path = match (
        inspection.lone_file(),
        inspection.entry_point().unwrap_or_default(),
        files.as_slice(),
    ) {
        (Some(path), ..) => path,
        (None, "", [only]) => only,
        (None, "", _) => DEFAULT_PROGRAM,
        (None, named, _) => named,
    };
    if inspection
        .contents
        .entry(path.trim_start_matches("./"))
        .is_none()
    {
        let programs: Vec<_> = files
            .iter()
            .filter(|path| Artifact::of(inspection, path) == Artifact::Linux)
            .map(|path| (*path).to_owned())
            .collect();
        let help = entry_point_advice(
            &programs,
            "ship a compiled program, or deploy the project as source",
        );
        return Some(Finding::new(
            codes::ENTRY_POINT_FILE_MISSING,
            format!("the archive has no program `{path}`"),
            help,
        ));
    }
    let artifact = Artifact::of(inspection, path);
    matches!(artifact, Artifact::OtherSystem | Artifact::Text).then(|| {
        let help = "compile it for Linux, or deploy the project as source";
        Finding::new(
            codes::ARTIFACT_NOT_RUNNABLE,
            format!("the runtime starts a Linux program, and this is {artifact}"),
            help,
        )
        .in_file(path)
    })
}

fn source_problem(inspection: &Inspection<'_>) -> Option<Finding> {
    let entry_point = inspection.entry_point().unwrap_or_default();
    let is_project = inspection.has_file("Cargo.toml");
    if !is_project && let Some(finding) = loose_files_problem(inspection) {
        return Some(finding);
    }
    let may_have_several = is_project && {
        let manifest = inspection.read("Cargo.toml")?;
        let sections = captured(
            r"(?m)^\s*(\[\[\s*bin\s*\]\]|\[workspace|bin\s*=)",
            &manifest.text(),
        );
        !sections.is_empty() || inspection.has_folder("src/bin")
    };
    (!may_have_several && !matches!(entry_point, "" | DEFAULT_PROGRAM)).then(|| {
        let message = format!(
            "the builder renames a sole program to `{DEFAULT_PROGRAM}`, so \
            there will be no `{entry_point}`"
        );
        Finding::new(
            codes::ENTRY_POINT_FILE_MISSING,
            message,
            "leave the entry point empty",
        )
    })
}

fn loose_files_problem(inspection: &Inspection<'_>) -> Option<Finding> {
    let files = inspection
        .paths()
        .filter(|path| path.ends_with(".rs") && !path.contains('/'));
    let is_clear =
        inspection.lone_file().is_some() || inspection.has_file("handler.rs") || files.count() == 1;
    let message =
        "without a Cargo.toml the builder needs one .rs file, or a handler.rs, at the root";
    (!is_clear).then(|| {
        Finding::new(
            codes::BUILD_FAILS,
            message,
            "add a Cargo.toml, or name the main file handler.rs",
        )
    })
}
