//! Classifies the documents of a spec directory, and joins packages to their archives.

use std::collections::BTreeMap;

use fission_package::{ArchiveRole, Contents, Shape};
use fission_types::{
    Diagnostic, Error, ErrorKind, ExecutorType, Kind, Manifest, ObjectId, Result, Severity,
};
use fission_validate::codes::{FOREIGN_KIND, NOT_A_MANIFEST, UNKNOWN_KIND};
use fission_validate::{Document, SourceMap};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::archive::ArchiveSpec;
use super::directory::{SpecDirectory, SpecFile};
use super::{ARCHIVE_KIND, CONFIG_FILE, CONFIG_KIND, LoadOptions, codes};
use crate::{DesiredObject, Owner, Project, USUAL_POOL_SIZE};

const ARCHIVE_SCHEME: &str = "archive://";

/// Every release of the CLI reads these, whatever their `apiVersion` says.
const CLASSIC_KINDS: [Kind; 7] = [
    Kind::Environment,
    Kind::Package,
    Kind::Function,
    Kind::HttpTrigger,
    Kind::KubernetesWatchTrigger,
    Kind::TimeTrigger,
    Kind::MessageQueueTrigger,
];
/// Released CLIs skip these, so a project may hold another tool's kind of the same name.
const NEWER_KINDS: [Kind; 3] = [Kind::CanaryConfig, Kind::FunctionAlias, Kind::Workflow];

/// A document with one of these keys is an object, or a part of one.
const OBJECT_KEYS: [&str; 6] = ["kind", "metadata", "spec", "items", "include", "uid"];

#[derive(Deserialize, Default, PartialEq)]
#[serde(default)]
struct DeploymentConfig {
    name: String,
    uid: String,
}

struct Loader<'a> {
    directory: &'a SpecDirectory,
    options: &'a LoadOptions,
    config: Option<(DeploymentConfig, SourceMap)>,
    archives: BTreeMap<String, (ArchiveSpec, SourceMap)>,
    objects: Vec<(Manifest, SourceMap)>,
    first_seen: BTreeMap<ObjectId, SourceMap>,
    diagnostics: Vec<Diagnostic>,
}

pub(super) fn load(directory: &SpecDirectory, options: &LoadOptions) -> Result<Project> {
    directory.refuse_chart()?;
    let mut diagnostics = Vec::new();
    let files = directory.files(&mut diagnostics);
    let mut loader = Loader {
        directory,
        options,
        config: None,
        archives: BTreeMap::new(),
        objects: Vec::new(),
        first_seen: BTreeMap::new(),
        diagnostics,
    };
    files.iter().for_each(|file| loader.read_file(file));
    loader.finish()
}

impl Loader<'_> {
    fn read_file(&mut self, file: &SpecFile) {
        let (documents, problems) = file.read(&self.options.read_limits);
        self.diagnostics.extend(problems);
        for document in documents {
            match (document.kind_name(), applied_kind(&document)) {
                (_, Some(kind)) => self.add_object(document, kind),
                (Some(CONFIG_KIND), _) if !is_openshift(&document) => self.add_config(document),
                (Some(ARCHIVE_KIND), _) => self.add_archive(document),
                _ => self.report(document.source_map(), "kind", not_applied(&document)),
            }
        }
    }

    fn add_object(&mut self, mut document: Document, kind: Kind) {
        self.diagnostics.extend(document.normalize(kind));
        let (value, origin) = document.into_parts();
        let mut manifest = Manifest::of_kind(kind, value);
        complete_strategy(&mut manifest);
        if let Some(first) = self
            .first_seen
            .get(&manifest.id())
            .filter(|_| !manifest.name().is_empty())
        {
            let what = format!("{kind} `{}`", manifest.name());
            return self.report(
                &origin,
                "metadata.name",
                declared_twice(codes::OBJECT_DUPLICATE, &what, first),
            );
        }
        self.first_seen.insert(manifest.id(), origin.clone());
        self.objects.push((manifest, origin));
    }

    fn add_config(&mut self, document: Document) {
        // The CLI accepts an unquoted number or boolean as the uid, and marks objects with its printed form.
        let printed = Some(&document.value()["uid"])
            .filter(|uid| uid.is_number() || uid.is_boolean())
            .map(Value::to_string);
        let Some((mut config, origin)) =
            self.decode::<DeploymentConfig>(document, &["name", "uid"], &[])
        else {
            return;
        };
        config.uid = printed.unwrap_or(config.uid);
        match &self.config {
            Some((first, _)) if *first == config => {}
            Some((_, first)) => {
                let message = format!(
                    "another DeploymentConfig, at {}, names a different project",
                    place(first)
                );
                let error = Diagnostic::error(codes::CONFIG_DUPLICATE, message)
                    .with_help("keep one, and move the other project out of this folder or list it in .specignore");
                self.report(&origin, "uid", error);
            }
            None => self.config = Some((config, origin)),
        }
    }

    fn add_archive(&mut self, document: Document) {
        let reported = self.diagnostics.len();
        let decoded =
            self.decode::<ArchiveSpec>(document, &["name", "rootdir"], &["include", "exclude"]);
        let Some((mut archive, origin)) = decoded else {
            return;
        };
        archive.is_malformed = self
            .diagnostics
            .iter()
            .skip(reported)
            .any(Diagnostic::is_error);
        if archive.name.is_empty() {
            let error =
                Diagnostic::error(codes::SPEC_INVALID, "this ArchiveUploadSpec has no name")
                    .with_help("write `name` at the top level, not under `metadata`");
            self.report(&origin, "name", error);
        } else if let Some((_, first)) = self.archives.get(&archive.name) {
            let what = format!("archive `{}`", archive.name);
            self.report(
                &origin,
                "name",
                declared_twice(codes::ARCHIVE_DUPLICATE, &what, first),
            );
        } else {
            self.archives
                .insert(archive.name.clone(), (archive, origin));
        }
    }

    /// Reads one of the CLI's own kinds, whose keys hold text or lists of text.
    fn decode<T: DeserializeOwned>(
        &mut self,
        mut document: Document,
        text_keys: &[&str],
        list_keys: &[&str],
    ) -> Option<(T, SourceMap)> {
        let text = json!({"type": "string"});
        let list = json!({"type": "array", "items": text});
        let texts = ["apiVersion", "kind"]
            .iter()
            .chain(text_keys)
            .map(|key| (*key, &text));
        let properties: BTreeMap<_, _> = texts
            .chain(list_keys.iter().map(|key| (*key, &list)))
            .collect();
        self.diagnostics.extend(
            document.normalize_with_schema(&json!({"type": "object", "properties": properties})),
        );
        let (mut value, origin) = document.into_parts();
        let is_list_of_text = |value: &Value| {
            value
                .as_array()
                .is_some_and(|items| items.iter().all(Value::is_string))
        };
        value.as_object_mut()?.retain(|key, value| {
            let (fits, wanted) = match list_keys.contains(&key.as_str()) {
                true => (is_list_of_text(value), "a list of text"),
                false => (value.is_string(), "text"),
            };
            if !fits {
                self.report(
                    &origin,
                    key,
                    Diagnostic::error(codes::SPEC_INVALID, format!("`{key}` must be {wanted}")),
                );
            }
            fits
        });
        Some((serde_json::from_value(value).ok()?, origin))
    }

    fn finish(mut self) -> Result<Project> {
        let has_errors = self.diagnostics.iter().any(Diagnostic::is_error);
        if self.config.is_none()
            && self.archives.is_empty()
            && self.objects.is_empty()
            && !has_errors
        {
            let message = format!("{} holds no Fission specs", self.directory.path().display());
            let help =
                "specs are files that end in .yaml or .yml and that .specignore does not name";
            return Err(Error::new(ErrorKind::InvalidInput, message)
                .with_help(help)
                .with_diagnostics(self.diagnostics));
        }
        let owner = self.owner(has_errors);
        let scanned = self.scan_archives();
        self.choose_pool_sizes();
        let objects = std::mem::take(&mut self.objects);
        let objects: Vec<_> = objects
            .into_iter()
            .map(|(manifest, origin)| self.join(manifest, origin, &scanned))
            .collect();
        self.diagnostics
            .sort_by(|left, right| (&left.file, left.line).cmp(&(&right.file, right.line)));
        let mut project = Project::new(owner)
            .with_objects(objects)
            .with_diagnostics(self.diagnostics);
        project.base = Some(self.directory.base().clone());
        Ok(project)
    }

    fn owner(&mut self, has_errors: bool) -> Owner {
        let warning = missing_uid();
        match self.config.take() {
            Some((config, _)) if !config.uid.is_empty() => {
                return Owner::specs(config.name, config.uid);
            }
            // The uid is probably in what could not be read.
            _ if has_errors => {}
            Some((_, origin)) => self.report(&origin, "uid", warning),
            None => self
                .diagnostics
                .push(warning.with_file(self.directory.name_of(CONFIG_FILE))),
        }
        Owner::Unmarked
    }

    /// On a version 3 Environment, Fission reads a missing `poolsize` as 0, so no call gets a pod. This sets the usual
    /// size, unless the Environment has functions and none of them uses the pool.
    fn choose_pool_sizes(&mut self) {
        let mut needs_pool = BTreeMap::<_, bool>::new();
        for (function, _) in &self.objects {
            if let (Kind::Function, Some(environment)) =
                (function.kind(), function.environment_id())
            {
                *needs_pool.entry(environment.name).or_default() |=
                    function.executor() == ExecutorType::Poolmgr;
            }
        }
        for (object, _) in &mut self.objects {
            if object.kind() == Kind::Environment
                && object.get("/spec/version") == Some(&json!(3))
                && object.get("/spec/poolsize").is_none()
                && needs_pool.get(object.name()) != Some(&false)
            {
                object.set("/spec/poolsize", USUAL_POOL_SIZE);
            }
        }
    }

    /// The contents of each valid archive, scanned once however many packages use it.
    fn scan_archives(&mut self) -> BTreeMap<String, Contents> {
        // Whether each archive that is used is source.
        let references = self
            .objects
            .iter()
            .flat_map(|(manifest, _)| archive_references(manifest));
        let used: BTreeMap<_, _> = references
            .map(|(role, _, name)| (name, role == ArchiveRole::Source))
            .collect();
        let mut scanned = BTreeMap::new();
        for (name, (archive, origin)) in &self.archives {
            let reported = self.diagnostics.len();
            if !used.contains_key(name.as_str()) {
                let error = Diagnostic::error(
                    codes::ARCHIVE_UNUSED,
                    format!("no package uses archive `{name}`"),
                )
                .with_help(format!(
                    "give a Package the url `{ARCHIVE_SCHEME}{name}`, or remove the archive"
                ));
                self.diagnostics
                    .push(origin.locate(error.with_field("name")));
            } else if let Some(contents) =
                archive.scan(self.directory, origin, self.options, &mut self.diagnostics)
            {
                if used[name.as_str()] && is_unbuildable(&contents) {
                    let said = self.diagnostics.iter_mut().skip(reported);
                    said.filter(|found| found.code == codes::PATTERN_UNMATCHED)
                        .for_each(|cause| cause.severity = Severity::Error);
                }
                scanned.insert(name.clone(), contents);
            }
        }
        scanned
    }

    fn join(
        &mut self,
        manifest: Manifest,
        origin: SourceMap,
        scanned: &BTreeMap<String, Contents>,
    ) -> DesiredObject {
        let mut code = Vec::new();
        for (role, key, name) in archive_references(&manifest) {
            code.extend(scanned.get(name).map(|contents| (role, contents.clone())));
            if !self.archives.contains_key(name) {
                let error = Diagnostic::error(
                    codes::ARCHIVE_UNKNOWN,
                    format!("no ArchiveUploadSpec is named `{name}`"),
                )
                .with_object(manifest.id())
                .with_help("declare it, or use the name of one that is declared");
                self.report(&origin, &format!("spec.{key}.url"), error);
            }
        }
        let object = DesiredObject::new(manifest).with_origin(origin);
        code.into_iter().fold(object, |object, (role, contents)| {
            object.with_code(role, contents)
        })
    }

    fn report(&mut self, origin: &SourceMap, field: &str, diagnostic: Diagnostic) {
        self.diagnostics
            .push(origin.locate(diagnostic.with_field(field)));
    }
}

/// Fission requires `StrategyType` and `ExecutorType` once the strategy has any setting.
fn complete_strategy(function: &mut Manifest) {
    let settings = function
        .get("/spec/InvokeStrategy/ExecutionStrategy")
        .and_then(Value::as_object);
    if settings.is_none_or(|settings| settings.values().all(|value| *value == "" || *value == 0)) {
        return;
    }
    for (key, usual) in [
        ("StrategyType", "execution"),
        ("ExecutionStrategy/ExecutorType", "poolmgr"),
    ] {
        let pointer = format!("/spec/InvokeStrategy/{key}");
        if function.get(&pointer).is_none_or(|value| value == "") {
            function.set(&pointer, usual);
        }
    }
}

pub(super) fn missing_uid() -> Diagnostic {
    let message = "the project has no uid, so what it deploys is not marked as its own and cannot be updated or pruned";
    Diagnostic::warning(codes::CONFIG_MISSING, message).with_help(
        "add a DeploymentConfig with a `name` and a random `uid`, as `fission spec init` does",
    )
}

fn applied_kind(document: &Document) -> Option<Kind> {
    let kind = Kind::from_exact(document.kind_name()?)?;
    let is_newer = NEWER_KINDS.contains(&kind) && !document.is_foreign();
    (CLASSIC_KINDS.contains(&kind) || is_newer).then_some(kind)
}

/// OpenShift has a DeploymentConfig of its own.
fn is_openshift(document: &Document) -> bool {
    document.is_foreign() && document.value().get("spec").is_some()
}

/// The diagnostic for a document that is not applied. It is an error if the document was meant to be applied, since a
/// prune would delete its object.
pub(super) fn not_applied(document: &Document) -> Diagnostic {
    let Some(kind) = document.kind_name() else {
        let keys = document
            .value()
            .as_object()
            .into_iter()
            .flat_map(|fields| fields.keys());
        let is_object = keys
            .map(|key| key.to_lowercase())
            .any(|key| OBJECT_KEYS.contains(&key.as_str()));
        let (severity, code) = match is_object {
            true => (Severity::Error, NOT_A_MANIFEST),
            // Kustomize needs no kind on its own file.
            false if document.value()["resources"].is_array() => (Severity::Note, FOREIGN_KIND),
            false => (Severity::Warning, codes::SPEC_SKIPPED),
        };
        return Diagnostic::new(severity, code, "this document has no `kind`")
            .with_help("add the kind, remove a stray `---`, or list the file in .specignore");
    };
    let message = format!("this {kind} is not part of a spec project, and is skipped");
    if document.is_foreign() {
        return Diagnostic::note(FOREIGN_KIND, message).with_help("apply it with kubectl");
    }
    if Kind::from_exact(kind).is_some() {
        return Diagnostic::warning(codes::KIND_SKIPPED, message)
            .with_help("apply it with kubectl, and list its file in .specignore");
    }
    let applied = CLASSIC_KINDS
        .iter()
        .chain(&NEWER_KINDS)
        .map(|kind| kind.as_str());
    let help = match document.kind_meant(applied.chain([CONFIG_KIND, ARCHIVE_KIND])) {
        Some(name) => format!("did you mean `{name}`?"),
        None => "correct the kind, or give another tool's object its `apiVersion`".to_owned(),
    };
    Diagnostic::error(UNKNOWN_KIND, format!("Fission has no kind `{kind}`")).with_help(help)
}

/// The role, key and archive name of each `archive://` URL of a Package.
fn archive_references(
    manifest: &Manifest,
) -> impl Iterator<Item = (ArchiveRole, &'static str, &str)> {
    let archives = [
        (ArchiveRole::Source, "source"),
        (ArchiveRole::Deployment, "deployment"),
    ];
    archives
        .into_iter()
        .filter(|_| manifest.kind() == Kind::Package)
        .filter_map(|(role, key)| {
            Some((
                role,
                key,
                manifest
                    .text(&format!("/spec/{key}/url"))?
                    .strip_prefix(ARCHIVE_SCHEME)?,
            ))
        })
}

/// Only the compilers' builders take one file that is not zipped.
fn is_unbuildable(source: &Contents) -> bool {
    let is_compiled = |path: &str| [".go", ".rs", ".cs"].iter().any(|end| path.ends_with(end));
    source.shape() == Shape::File
        && !source
            .entries()
            .iter()
            .any(|entry| is_compiled(entry.path()))
}

fn declared_twice(code: &str, what: &str, first: &SourceMap) -> Diagnostic {
    Diagnostic::error(
        code,
        format!("{what} is already declared at {}", place(first)),
    )
    .with_help("rename or remove one of them")
}

fn place(document: &SourceMap) -> String {
    format!("{}:{}", document.file(), document.position("").line)
}
