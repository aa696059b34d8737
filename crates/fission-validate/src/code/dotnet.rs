//! The .NET runtimes, of which only the package's shape can be checked.

use fission_types::Runtime;

use super::finding::{Certain, Finding};
use super::inspection::Inspection;
use super::language::{Language, Loading, no_entry_points};
use crate::codes;

pub(super) const LANGUAGE: Language = Language {
    runtimes: &[Runtime::DotNet, Runtime::DotNet20, Runtime::DotNet8],
    name: ".NET",
    extensions: "",
    interpreters: "",
    manifests: "",
    loading: Loading::Compiled,
    check,
    entry_points: no_entry_points,
};

fn check(inspection: &Inspection<'_>) {
    let target = inspection.target;
    let is_version_8 = Runtime::from_image(&target.image) == Some(Runtime::DotNet8);
    let finding = match (inspection.lone_file(), inspection.entry_point()) {
        (None, None) if !is_version_8 => Some(Finding::new(
            codes::PACKAGE_SHAPE_UNSUPPORTED,
            "a version 1 environment compiles one C# file, and this is an archive",
            "deploy the one file, unzipped",
        )),
        (None, Some(_)) if is_version_8 && !target.keeps_archive && !target.is_source => Some(
            Finding::new(
                codes::PACKAGE_SHAPE_UNSUPPORTED,
                "the .NET 8 runtime opens its package as one file, and Fission unpacks this one",
                "set `keeparchive: true` in the environment",
            )
            .doubtful(),
        ),
        _ => None,
    };
    finding
        .into_iter()
        .for_each(|finding| inspection.report(finding.certain(Certain::OnFissionImages)));
    inspection.report(Finding::beyond_reach("the C# code itself"));
}
