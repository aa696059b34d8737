//! The list of runtimes, and the rules on package shape that they share.

use fission_types::Runtime;

use super::finding::{Certain, Finding};
use super::inspection::Inspection;
use super::{dependencies, dotnet, go, jvm, node, perl, php, python, ruby, rust, shell};
use crate::codes;

pub(super) const LANGUAGES: &[Language] = &[
    python::LANGUAGE,
    node::LANGUAGE,
    ruby::LANGUAGE,
    php::LANGUAGE,
    perl::LANGUAGE,
    go::LANGUAGE,
    shell::LANGUAGE,
    jvm::LANGUAGE,
    rust::LANGUAGE,
    dotnet::LANGUAGE,
];

/// Everything that the checks and inference know about one language.
pub(super) struct Language {
    /// The runtimes for this language. Inference picks the first.
    pub(super) runtimes: &'static [Runtime],
    pub(super) name: &'static str,
    /// The extensions from which inference picks this runtime, separated by spaces.
    pub(super) extensions: &'static str,
    /// The `#!` programs from which inference picks this runtime, without version numbers.
    pub(super) interpreters: &'static str,
    /// The files that mark a folder as a project in this language.
    pub(super) manifests: &'static str,
    pub(super) loading: Loading,
    pub(super) check: fn(&Inspection<'_>),
    /// Lists the code's possible entry points. It returns only one if there is an obvious choice.
    pub(super) entry_points: fn(&Inspection<'_>) -> Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Loading {
    /// The server reads source text, from a file or an unpacked archive.
    Interpreted,
    /// The runtime loads a compiled artifact, and its own check covers the package's shape.
    Compiled,
}

impl Language {
    pub(super) fn of_image(image: &str) -> Option<(Runtime, &'static Self)> {
        let runtime = Runtime::from_image(image)?;
        Some((
            runtime,
            LANGUAGES
                .iter()
                .find(|language| language.runtimes.contains(&runtime))?,
        ))
    }

    pub(super) fn inspect(&self, runtime: Runtime, inspection: &Inspection<'_>) {
        let version = inspection.target.env_version;
        if !runtime.environment_versions().contains(&version) {
            let message = format!(
                "the {} runtime does not work in a version {version} environment",
                self.name
            );
            let help = format!("use environment version {}", best_version(runtime));
            inspection.report(
                Finding::new(codes::ENVIRONMENT_VERSION_UNSUPPORTED, message, help)
                    .certain(Certain::OnFissionImages),
            );
        }
        if inspection.target.is_source && inspection.entry_point().is_none() {
            inspection.report(Finding::new(
                codes::ENVIRONMENT_VERSION_UNSUPPORTED,
                "source is never built on a version 1 environment",
                "use environment version 3, or ship the code as a deployment",
            ));
        }
        if self.loading == Loading::Interpreted
            && let Some(finding) = self.unloadable_shape(runtime, inspection)
        {
            inspection.report(finding.certain(Certain::OnFissionImages));
            // The runtime never sees such code, and a single source file may not be code at all, so stop here.
            if inspection.lone_file().is_some() == inspection.entry_point().is_some() {
                return;
            }
        }
        dependencies::check(inspection, self);
        (self.check)(inspection);
    }

    fn unloadable_shape(&self, runtime: Runtime, inspection: &Inspection<'_>) -> Option<Finding> {
        let target = inspection.target;
        let (message, help) = match (inspection.lone_file(), inspection.entry_point()) {
            (None, _) if best_version(runtime) == 1 => (
                format!(
                    "the {} runtime loads one file, and this is an archive",
                    self.name
                ),
                "deploy the one file, unzipped",
            ),
            (None, None) => (
                "a version 1 environment loads one file, and this is an archive".to_owned(),
                "use environment version 3, or deploy one file, unzipped",
            ),
            (None, Some(_)) if target.keeps_archive && !target.is_source => (
                format!(
                    "the environment keeps archives zipped, and the {} runtime cannot read a zip",
                    self.name
                ),
                "turn `keeparchive` off in the environment",
            ),
            (Some(_), Some(_)) if target.is_source => (
                "the builder renames an unzipped source file, so the runtime cannot find it"
                    .to_owned(),
                "zip the source, or ship the file as a deployment",
            ),
            _ => return None,
        };
        Some(Finding::new(
            codes::PACKAGE_SHAPE_UNSUPPORTED,
            message,
            help,
        ))
    }
}

/// For runtimes whose entry point is never inferred.
pub(super) fn no_entry_points(_: &Inspection<'_>) -> Vec<String> {
    Vec::new()
}

pub(super) fn best_version(runtime: Runtime) -> i64 {
    runtime
        .environment_versions()
        .iter()
        .copied()
        .max()
        .unwrap_or(3)
}
