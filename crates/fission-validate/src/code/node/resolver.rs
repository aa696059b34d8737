//! Node's two algorithms for turning a specifier into a file.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use super::manifest::Json;
use super::outline::{Action, Format, Outline, Via};
use super::syntax;
use crate::code::crawl::Parser;
use crate::code::finding::Reach;
use crate::code::inspection::Inspection;
use crate::code::nesting::Comments;
use crate::code::paths;
use crate::code::source::{BYTE_ORDER_MARK, Source, is_listed};

const BUILTIN_MODULES: &str = include_str!("builtin_modules.txt");
const BUILTIN_WITH_PREFIX: &str = "sea sqlite test test/reporters";

/// What a version 1 environment links beside the function.
pub(super) const SERVER_PACKAGES: &str = include_str!("server_packages.txt");

#[derive(Debug, PartialEq)]
pub(super) enum Resolution {
    Builtin,
    File(String),
    /// It may well load, but we cannot look into it.
    Opaque,
    MissingFile(String),
    MissingPackage(String),
    /// The package's `exports` do not offer it.
    NotExported,
}

pub(super) struct Resolver<'a> {
    pub(super) inspection: &'a Inspection<'a>,
    manifests: Mutex<HashMap<String, Arc<Json>>>,
}

impl<'a> Resolver<'a> {
    pub(super) fn new(inspection: &'a Inspection<'a>) -> Self {
        Self {
            inspection,
            manifests: Mutex::default(),
        }
    }

    /// The `package.json` in a folder. One that cannot be read counts as empty.
    pub(super) fn manifest(&self, folder: &str) -> Option<Arc<Json>> {
        let path = paths::child(folder, "package.json");
        if !self.inspection.has_file(&path) {
            return None;
        }
        let mut manifests = self
            .manifests
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let read = |path: &String| {
            let bytes = self
                .inspection
                .read(path)
                .map(|source| source.bytes)
                .unwrap_or_default();
            Arc::new(
                serde_json::from_slice(bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&bytes))
                    .unwrap_or_default(),
            )
        };
        Some(Arc::clone(manifests.entry(path).or_insert_with_key(read)))
    }

    /// The nearest `package.json` above a file, and its folder.
    pub(super) fn scope<'p>(&self, path: &'p str) -> Option<(&'p str, Arc<Json>)> {
        paths::ancestors(path)
            .take_while(|folder| paths::file_name(folder) != "node_modules")
            .find_map(|folder| Some((folder, self.manifest(folder)?)))
    }

    fn declared_format(&self, path: &str) -> Option<Format> {
        match paths::extension(path).filter(|_| self.inspection.lone_file().is_none()) {
            Some("mjs") => Some(Format::Module),
            Some("cjs") => Some(Format::CommonJs),
            Some("json") => Some(Format::Json),
            Some("js") | None => match self.scope(path)?.1.text("type")? {
                "module" => Some(Format::Module),
                "commonjs" => Some(Format::CommonJs),
                _ => None,
            },
            Some(_) => None,
        }
    }

    pub(super) fn resolve(&self, importer: &str, specifier: &str, via: Via) -> Resolution {
        if let Some(name) = specifier.strip_prefix("node:") {
            let exists = is_listed(BUILTIN_MODULES, name) || is_listed(BUILTIN_WITH_PREFIX, name);
            return if exists {
                Resolution::Builtin
            } else {
                Resolution::MissingPackage(specifier.to_owned())
            };
        }
        if is_listed(BUILTIN_MODULES, specifier) {
            Resolution::Builtin
        } else if specifier.starts_with(['/', '#']) || specifier.contains([':', '?', '%', '#']) {
            Resolution::Opaque
        } else if matches!(specifier.split('/').next(), Some("." | "..")) {
            match paths::join(paths::parent(importer), specifier) {
                None if paths::is_beside_archive(paths::parent(importer), specifier) => {
                    Resolution::MissingFile(specifier.to_owned())
                }
                // The runtime's own files lie outside the archive, and a builder fills `node_modules`.
                None => Resolution::Opaque,
                Some(path)
                    if path.starts_with("node_modules/")
                        && !self.inspection.has_folder("node_modules")
                        && self.is_installed_later() =>
                {
                    Resolution::Opaque
                }
                Some(path) => self.file(path, via),
            }
        } else {
            self.package(importer, specifier, via)
        }
    }

    fn is_installed_later(&self) -> bool {
        self.inspection.target.is_source || self.inspection.entry_point().is_none()
    }

    fn file(&self, path: String, via: Via) -> Resolution {
        let found = match via {
            Via::Import => self.inspection.has_file(&path).then(|| path.clone()),
            Via::Require => self
                .with_extension(&path)
                .or_else(|| self.folder_main(&path)),
        };
        match found {
            Some(found) if found.ends_with(".node") => Resolution::Opaque,
            Some(found) => Resolution::File(found),
            None => Resolution::MissingFile(path),
        }
    }

    fn with_extension(&self, path: &str) -> Option<String> {
        ["", ".js", ".json", ".node"]
            .iter()
            .map(|extension| format!("{path}{extension}"))
            .find(|path| self.inspection.has_file(path))
    }

    fn folder_main(&self, folder: &str) -> Option<String> {
        let index = |folder: &str| self.with_extension(&paths::child(folder, "index"));
        let main = self
            .manifest(folder)
            .and_then(|manifest| paths::join(folder, manifest.text("main")?));
        main.and_then(|main| self.with_extension(&main).or_else(|| index(&main)))
            .or_else(|| index(folder))
    }

    fn package(&self, importer: &str, specifier: &str, via: Via) -> Resolution {
        let name_length = specifier
            .match_indices('/')
            .nth(usize::from(specifier.starts_with('@')))
            .map_or(specifier.len(), |(index, _)| index);
        let (name, subpath) = specifier
            .split_at_checked(name_length)
            .unwrap_or((specifier, ""));
        if self
            .scope(importer)
            .is_some_and(|(_, own)| own.text("name") == Some(name) && own.get("exports").is_some())
        {
            return Resolution::Opaque;
        }
        let mut missing = Resolution::MissingPackage(name.to_owned());
        for root in paths::ancestors(importer)
            .map(|folder| paths::child(folder, &format!("node_modules/{name}")))
        {
            let manifest = self.manifest(&root).unwrap_or_default();
            if let Some(exports) = manifest
                .get("exports")
                .filter(|exports| !matches!(exports, Json::Other))
            {
                let condition = if via == Via::Import {
                    "import"
                } else {
                    "require"
                };
                let target = exports
                    .exported(&format!(".{subpath}"), condition)
                    .and_then(|target| paths::join(&root, &target));
                return target.map_or(Resolution::NotExported, |target| {
                    self.file(target, Via::Import)
                });
            }
            let path = paths::join(&root, subpath).unwrap_or_default();
            match self.file(
                path,
                if subpath.is_empty() {
                    Via::Require
                } else {
                    via
                },
            ) {
                Resolution::MissingFile(path) if self.inspection.has_folder(&root) => {
                    missing = Resolution::MissingFile(path)
                }
                Resolution::MissingFile(_) => {}
                found => return found,
            }
        }
        missing
    }
}

impl Parser for Resolver<'_> {
    type Outline = Outline;
    const COMMENTS: Comments = Comments::Slashes;

    fn parse(&self, source: Source) -> Outline {
        if self.inspection.lone_file().is_none()
            && matches!(paths::extension(&source.path), Some("ts" | "mts" | "cts"))
        {
            return syntax::parse_typescript(source);
        }
        let format = self.declared_format(&source.path);
        syntax::parse(source, format)
    }

    fn dependencies(&self, outline: &Outline) -> Vec<String> {
        let path = outline.source.path.as_str();
        // What a dependency loads only on demand is left unread.
        let is_dependency = path.contains("node_modules/");
        let steps = outline.steps.iter().filter(|step| {
            !is_dependency || (step.function.is_none() && step.reach == Reach::Always)
        });
        let file = |action: &Action| match action {
            Action::Load(request) => match self.resolve(path, &request.specifier, request.via) {
                Resolution::File(path) => Some(path),
                _ => None,
            },
            _ => None,
        };
        steps.filter_map(|step| file(&step.action)).collect()
    }
}
