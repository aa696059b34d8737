//! The binary runtime, which runs one file with BusyBox's `sh` on each call.

use fission_types::Runtime;

use super::infer::{Candidate, handler_files, most_likely, narrow};
use super::inspection::Inspection;
use super::language::{Language, Loading};
use super::native::Artifact;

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
    inspection.report(super::finding::Finding::beyond_reach("the code"));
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
        sources.iter().any(|source| {
            source.path != path && source.text().contains(super::paths::file_name(path))
        })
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
