//! Resolves a specifier to one of the user's files, as Node does. Installed packages are not inspected.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use serde_json::Value as Json;

use super::outline::{Format, Outline, Request, Via};
use super::syntax;
use crate::code::crawl::Parser;
use crate::code::finding::Finding;
use crate::code::inspection::Inspection;
use crate::code::nesting::Comments;
use crate::code::paths;
use crate::code::source::{Source, is_listed};

const BUILTIN_MODULES: &str = include_str!("builtin_modules.txt");
const BUILTIN_WITH_PREFIX: &str = "sea sqlite test test/reporters";

/// The packages that a version 1 environment links next to the function.
pub(super) const SERVER_PACKAGES: &str = include_str!("server_packages.txt");

#[derive(Debug, PartialEq)]
pub(super) enum Resolution {
    Builtin,
    File(String),
    /// The module may load, but cannot be inspected.
    Opaque,
    MissingFile(String),
    MissingPackage(String),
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

    /// The `package.json` in a folder, if any. An unreadable one is `null`.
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
            let source = self.inspection.read(path);
            let parsed = source.and_then(|source| serde_json::from_slice(source.body()).ok());
            Arc::new(parsed.unwrap_or_default())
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
            Some("js") | None => match self.scope(path)?.1.get("type")?.as_str()? {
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
        } else if specifier.contains([':', '?', '%', '#']) {
            Resolution::Opaque
        } else if matches!(specifier.split('/').next(), Some("" | "." | "..")) {
            let folder = paths::parent(importer);
            match paths::join(folder, specifier).filter(|_| !specifier.starts_with('/')) {
                None if self.inspection.may_have_outside(folder, specifier) => Resolution::Opaque,
                None => Resolution::MissingFile(specifier.to_owned()),
                // A builder fills `node_modules`.
                Some(path) if path.contains("node_modules/") => Resolution::Opaque,
                Some(path) => self.file(path, via),
            }
        } else {
            self.package(importer, specifier)
        }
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
            .and_then(|manifest| paths::join(folder, manifest.get("main")?.as_str()?));
        main.and_then(|main| self.with_extension(&main).or_else(|| index(&main)))
            .or_else(|| index(folder))
    }

    fn package(&self, importer: &str, specifier: &str) -> Resolution {
        let name = package_name(specifier);
        let is_own = self
            .scope(importer)
            .is_some_and(|(_, own)| own["name"] == name && own.get("exports").is_some());
        let is_shipped = paths::ancestors(importer)
            .map(|folder| paths::child(folder, &format!("node_modules/{name}")))
            .any(|root| self.inspection.has_folder(&root) || self.with_extension(&root).is_some());
        if is_own || is_shipped {
            Resolution::Opaque
        } else {
            Resolution::MissingPackage(name)
        }
    }
}

pub(super) fn package_name(specifier: &str) -> String {
    let parts = 1 + usize::from(specifier.starts_with('@'));
    Vec::from_iter(specifier.split('/').take(parts)).join("/")
}

impl Parser for Resolver<'_> {
    type Outline = Outline;
    const COMMENTS: Comments = Comments::Slashes;

    fn parse(&self, source: Source) -> Outline {
        let is_typescript = matches!(paths::extension(&source.path), Some("ts" | "mts" | "cts"));
        if is_typescript && self.inspection.lone_file().is_none() {
            let source = Arc::new(source);
            let finding = Finding::not_checked("the file", "it is TypeScript", "compile it first");
            return Outline::opaque(
                Arc::clone(&source),
                Format::CommonJs,
                vec![finding.at(&source, 0)],
            );
        }
        let format = self.declared_format(&source.path);
        syntax::parse(source, format)
    }

    /// A module that is loaded only sometimes is read too, since it may define globals.
    fn dependencies(&self, outline: &Outline) -> Vec<String> {
        let file = |request: &Request| match self.resolve(
            &outline.source.path,
            &request.specifier,
            request.via,
        ) {
            Resolution::File(path) => Some(path),
            _ => None,
        };
        outline.requests().filter_map(file).collect()
    }
}
