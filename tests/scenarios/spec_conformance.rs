//! Runs the labelled spec directories through loading, checking and rendering.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use fission_sdk::package::Archive;
use fission_sdk::types::{Kind, Manifest, Package, Release};
use fission_sdk::validate::{Checker, ManifestFile};
use fission_sdk::{Diagnostic, Project};
use serde::Deserialize;
use serde_json::Value;

use crate::folders::folder_with;

#[derive(Deserialize)]
struct Expected {
    valid: bool,
    resources: Vec<String>,
    archives: BTreeMap<String, ExpectedArchive>,
    error_mentions: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum ExpectedArchive {
    Files(Vec<String>),
    Raw(String),
}

#[test]
#[ignore = "needs FISSION_CONFORMANCE_DIR"]
fn every_labelled_spec_directory_gives_its_expected_result() {
    let conformance =
        std::env::var_os("FISSION_CONFORMANCE_DIR").expect("FISSION_CONFORMANCE_DIR is not set");
    let cases = fs::read_dir(Path::new(&conformance).join("cases/specs")).unwrap();
    let cases: Vec<_> = cases
        .map(|case| case.unwrap().path())
        .filter(|case| case.is_dir())
        .collect();
    assert!(!cases.is_empty());
    for case in cases {
        for given in [case.clone(), case.join("specs")] {
            println!("{}", given.display());
            run_case(&case, &given);
        }
    }
}

#[test]
fn a_fault_in_a_projects_code_names_the_file_on_disk() {
    let specs = "
kind: Environment
metadata: {name: python}
spec: {version: 3, runtime: {image: ghcr.io/fission/python-env}}
---
{kind: ArchiveUploadSpec, name: code, include: [app/*]}
---
kind: Package
metadata: {name: shop}
spec: {environment: {name: python}, deployment: {url: 'archive://code'}}
---
kind: Function
metadata: {name: shop}
spec: {environment: {name: python}, package: {packageref: {name: shop}}}
";
    let root = folder_with(&[
        ("specs/all.yaml", specs),
        ("app/main.py", "\ndef main(:\n"),
        ("app/notes", ""),
    ]);
    for (given, file) in [("", "app/main.py"), ("specs", "../app/main.py")] {
        let found = Project::load(root.path().join(given))
            .unwrap()
            .check(&Checker::new(Release::V1_27));
        let error = found.iter().find(|found| found.is_error()).unwrap();
        assert_eq!(
            (error.file.as_deref(), error.line),
            (Some(file), Some(2)),
            "{error}"
        );
    }
}

fn run_case(case: &Path, given: &Path) {
    let expected: Expected =
        serde_json::from_slice(&fs::read(case.join("expect.json")).unwrap()).unwrap();
    assert!(Project::detect(given));
    let project = Project::load(given).unwrap();
    let errors: Vec<_> = project
        .check(&Checker::new(Release::V1_27))
        .into_iter()
        .filter(Diagnostic::is_error)
        .collect();
    let report = errors
        .iter()
        .map(ToString::to_string)
        .collect::<Vec<_>>()
        .join("\n");
    assert_eq!(errors.is_empty(), expected.valid, "{report}");
    for error in &errors {
        assert!(
            given.join(error.file.as_ref().unwrap()).is_file() && error.line.is_some(),
            "{error}"
        );
    }
    for mention in &expected.error_mentions {
        assert!(report.contains(mention), "{mention:?} is not in:\n{report}");
    }
    if expected.valid {
        assert_renders(case, &project.render(Release::V1_27).unwrap(), &expected);
    }
}

fn assert_renders(case: &Path, manifests: &[Manifest], expected: &Expected) {
    let mut resources: Vec<_> = manifests
        .iter()
        .map(|manifest| format!("{}/{}", manifest.kind(), manifest.name()))
        .collect();
    resources.sort();
    assert_eq!(resources, expected.resources);
    for manifest in manifests {
        let found = Checker::new(Release::V1_27).check_manifest(manifest.as_json());
        assert!(!found.iter().any(Diagnostic::is_error), "{found:?}");
    }
    for (name, archive) in &expected.archives {
        let bytes = inlined_archive(&case.join("specs"), manifests, name).unwrap();
        match archive {
            ExpectedArchive::Raw(path) => {
                assert_eq!(bytes, fs::read(case.join(path)).unwrap(), "{name}")
            }
            ExpectedArchive::Files(files) => {
                assert!(bytes.starts_with(b"PK\x03\x04"), "{name}");
                let contents = Archive::from_bytes(bytes).contents().unwrap();
                let paths: Vec<_> = contents
                    .entries()
                    .iter()
                    .map(|entry| entry.path())
                    .collect();
                assert_eq!(paths, *files, "{name}");
            }
        }
    }
}

/// What was rendered for the Package that, in the spec files, refers to `archive`.
fn inlined_archive(specs: &Path, manifests: &[Manifest], archive: &str) -> Option<Vec<u8>> {
    if specs.is_dir() {
        return fs::read_dir(specs)
            .unwrap()
            .find_map(|child| inlined_archive(&child.unwrap().path(), manifests, archive));
    }
    let url = Value::from(format!("archive://{archive}"));
    ManifestFile::read("", &fs::read(specs).unwrap())
        .documents()
        .iter()
        .find_map(|document| {
            let written = document.value();
            let key = ["source", "deployment"]
                .into_iter()
                .find(|key| written["spec"][key]["url"] == url)?;
            let is_wanted = |manifest: &&Manifest| {
                manifest.kind() == Kind::Package && written["metadata"]["name"] == manifest.name()
            };
            let spec = manifests
                .iter()
                .find(is_wanted)?
                .decode::<Package>()
                .unwrap()
                .spec;
            Some(
                if key == "source" {
                    spec.source()
                } else {
                    spec.deployment()
                }?
                .literal()?
                .to_vec(),
            )
        })
}
