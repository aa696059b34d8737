//! Checks plain manifests, such as the output of Helm or Kustomize, from a file, a folder or a pipe.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::Path;

use fission_types::{Diagnostic, Error, ErrorKind, Kind, Manifest, Result, Severity};
use fission_validate::codes::{
    DUPLICATE_OBJECT, MISSING_FUNCTION, MISSING_PACKAGE, NOT_A_MANIFEST,
};
use fission_validate::{Checker, Document, ManifestFile};

use super::directory::SpecDirectory;
use super::{CONFIG_FILE, loader};
use crate::{DesiredObject, Owner, Project, ProjectFile};

impl Project {
    /// Checks a folder that [`Project::detect`] accepts: a project as [`Project::check`] does,
    /// and plain manifests as [`Project::check_manifests`] does.
    ///
    /// # Errors
    ///
    /// As [`Project::load`].
    pub fn check_folder(path: impl AsRef<Path>, checker: &Checker) -> Result<Vec<Diagnostic>> {
        if ProjectFile::is_at(&path) {
            return ProjectFile::read(path)?.check(checker, None);
        }
        let directory = SpecDirectory::open(path.as_ref())?;
        directory.refuse_chart()?;
        if directory.is_for_cli() {
            return Ok(Self::load(path)?.check(checker));
        }
        let (mut documents, mut found) = (Vec::new(), Vec::new());
        for file in directory.files(&mut found) {
            let (read, problems) = file.read(checker.read_limits());
            found.extend(problems);
            for document in read {
                // A folder may hold other tools' settings too.
                match document.kind_name() {
                    Some(_) => documents.push(document),
                    None => {
                        found.push(document.source_map().locate(loader::not_applied(&document)))
                    }
                }
            }
        }
        // Only a folder can be deployed, so only a folder needs a uid.
        if documents
            .iter()
            .filter_map(manifest_of)
            .any(|object| Owner::of(&object) == Owner::Unmarked)
        {
            found.push(loader::missing_uid().with_file(CONFIG_FILE));
        }
        Ok(check_documents(&documents, found, checker))
    }

    /// Checks the YAML or JSON manifests in `input`, which diagnostics call `file_name`.
    ///
    /// A single object is checked only for admission. Several are also checked as a project, with their references and
    /// inlined code. An undeclared Package or Function is then a warning, since it may be on the cluster.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Io`] if `input` cannot be read.
    pub fn check_manifests(
        file_name: &str,
        input: impl Read,
        checker: &Checker,
    ) -> Result<Vec<Diagnostic>> {
        let (limits, mut bytes) = (checker.read_limits(), Vec::new());
        // One byte over the limit is enough to be refused.
        let mut start = input.take((limits.max_file_bytes as u64).saturating_add(1));
        start.read_to_end(&mut bytes).map_err(|cause| {
            Error::new(ErrorKind::Io, format!("cannot read {file_name}")).with_source(cause)
        })?;
        let (documents, mut found) =
            ManifestFile::read_with_limits(file_name, &bytes, limits).into_parts();
        if documents.is_empty() && found.is_empty() {
            found.push(
                Diagnostic::error(NOT_A_MANIFEST, "there is no manifest in it")
                    .with_file(file_name),
            );
        }
        Ok(check_documents(&documents, found, checker))
    }
}

fn check_documents(
    documents: &[Document],
    mut found: Vec<Diagnostic>,
    checker: &Checker,
) -> Vec<Diagnostic> {
    let mut objects = Vec::new();
    for document in documents {
        let (value, origin) = (document.value(), document.source_map());
        found.extend(
            checker
                .check_manifest(value)
                .into_iter()
                .map(|problem| origin.locate(problem)),
        );
        objects.extend(
            manifest_of(document)
                .map(|object| DesiredObject::new(object).with_origin(origin.clone())),
        );
    }
    // `kubectl apply` takes the last of two, so they are alternatives and not one set.
    let mut ids = BTreeSet::new();
    if let Some(again) = objects.iter().find(|object| !ids.insert(object.id())) {
        let message = "this is declared more than once, so each object was judged alone, without references and code";
        let warning = Diagnostic::warning(DUPLICATE_OBJECT, message)
            .with_help("remove or rename one of them");
        found.push(again.locate(warning.with_object(again.id()).with_field("metadata.name")));
    } else if objects.len() > 1 {
        let project = Project::new(Owner::Unmarked).with_objects(objects);
        for mut problem in project.check_beside(checker, documents) {
            if [MISSING_PACKAGE, MISSING_FUNCTION].contains(&problem.code.as_str()) {
                problem.severity = Severity::Warning;
            }
            found.push(problem);
        }
    }
    // A finding that both checks make is reported once, with the higher severity.
    found
        .sort_by_cached_key(|found| (found.file.clone(), found.line, found.column, found.severity));
    let mut seen = BTreeSet::new();
    found.retain(|found| {
        !checker.allows(&found.code)
            && seen.insert((
                found.location(),
                found.field.clone(),
                found.code.clone(),
                found.message.clone(),
            ))
    });
    found
}

/// The document as a Fission object. `None` if it is another kind, or has no name, as with `generateName`.
fn manifest_of(document: &Document) -> Option<Manifest> {
    let kind = Kind::from_exact(document.kind_name()?).filter(|_| !document.is_foreign())?;
    Some(Manifest::of_kind(kind, document.value().clone()))
        .filter(|object| !object.name().is_empty())
}
