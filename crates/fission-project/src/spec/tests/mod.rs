mod archives;
mod documents;
mod manifests;
mod meaning;
mod patterns;
mod properties;
mod skipped;

use std::fs;

use fission_package::{ArchiveRole, Contents};
use tempfile::TempDir;

use crate::Project;

const CONFIG: &str = "kind: DeploymentConfig\nname: shop\nuid: 7c0f\n";
const PACKAGE: &str = "kind: Package
metadata: {name: shop}
spec:
  environment: {name: python}
  deployment: {url: 'archive://code'}
";

fn folder(files: &[(&str, &str)]) -> TempDir {
    let root = TempDir::new().unwrap();
    for (path, text) in files {
        let path = root.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    root
}

/// A project with a DeploymentConfig and these files.
fn project(files: &[(&str, &str)]) -> TempDir {
    folder(&[&[("specs/fission-deployment-config.yaml", CONFIG)], files].concat())
}

/// A project whose one package uses an archive with these keys, which start on line 3.
fn project_with_archive(keys: &str, paths: &[&str]) -> TempDir {
    let archive = format!("kind: ArchiveUploadSpec\nname: code\n{keys}\n");
    let mut files = vec![
        ("specs/archive.yaml", &*archive),
        ("specs/package.yaml", PACKAGE),
    ];
    files.extend(paths.iter().map(|path| (*path, *path)));
    project(&files)
}

fn load(root: &TempDir) -> Project {
    Project::load(root.path()).unwrap()
}

fn code(project: &Project) -> &Contents {
    let code = project.objects()[0].code(ArchiveRole::Deployment);
    code.unwrap_or_else(|| panic!("no code: {:?}", project.diagnostics()))
}

fn packed(project: &Project) -> Vec<&str> {
    code(project)
        .entries()
        .iter()
        .map(|entry| entry.path())
        .collect()
}

fn names(project: &Project) -> Vec<&str> {
    project
        .objects()
        .iter()
        .map(|object| object.manifest().name())
        .collect()
}

/// Each diagnostic as `severity code file:line`.
fn findings(project: &Project) -> Vec<String> {
    let describe = |found: &fission_types::Diagnostic| {
        let file = found.file.as_deref().unwrap();
        format!(
            "{} {} {file}:{}",
            found.severity,
            found.code,
            found.line.unwrap_or(0)
        )
    };
    project.diagnostics().iter().map(describe).collect()
}

#[track_caller]
fn assert_mentions(project: &Project, text: &str) {
    let all: Vec<_> = project
        .diagnostics()
        .iter()
        .map(ToString::to_string)
        .collect();
    assert!(
        all.iter().any(|found| found.contains(text)),
        "{text:?} is not in {all:#?}"
    );
}
