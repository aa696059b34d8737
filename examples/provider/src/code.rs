//! A package's files: which they are, and in what shape they are shipped.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use fission_sdk::package::{ArchiveRole, Contents, Digest, Entry};
use fission_sdk::types::Manifest;
use fission_sdk::{Code, Diagnostic, Error, ErrorKind, Result};
use serde_json::Value;
use tokio::task::block_in_place;

use crate::plugin::Object;

const ORIGIN: [&str; 4] = ["source_dir", "code_path", "deploy_type", "include"];
const MAX_LISTED: usize = 500;

/// The attribute that names the files.
pub(crate) fn code_attribute(values: &Object) -> &'static str {
    if values.is_blank("source_dir") {
        "code_path"
    } else {
        "source_dir"
    }
}

/// A digest of the attributes that say where the files are and how they are packed.
pub(crate) fn origin_of(values: &Object) -> Digest {
    Digest::of(ORIGIN.map(|name| values.get(name).to_string()).concat())
}

#[derive(Clone)]
pub(crate) struct LocalCode {
    pub(crate) role: ArchiveRole,
    pub(crate) contents: Contents,
    /// The digest of all the files, even if an environment takes only one of them.
    pub(crate) digest: Digest,
    /// The value of the attribute `files`.
    pub(crate) files: Value,
    pub(crate) warnings: Vec<Diagnostic>,
    /// The folder, if it has several files and needs no build. A version 1 environment gets only one of them.
    folder: Option<PathBuf>,
}

impl LocalCode {
    /// Reads the files that a package's effective `values` name, if those are known.
    pub(crate) fn scan(values: &Object) -> Result<Option<Self>> {
        let path = values.text(code_attribute(values));
        let path = path.filter(|_| ORIGIN.iter().all(|name| values.is_known(name)));
        path.map(|path| block_in_place(|| Self::read(Path::new(path), values)))
            .transpose()
    }

    fn read(path: &Path, values: &Object) -> Result<Self> {
        let is_folder = code_attribute(values) == "source_dir";
        let is_source = values.text("deploy_type") == Some("source");
        let shared: BTreeMap<String, PathBuf> =
            serde_json::from_value(values.get("include")).unwrap_or_default();
        if path.exists() && path.is_dir() != is_folder {
            let (found, attribute) = if is_folder {
                ("a file", "code_path")
            } else {
                ("a folder", "source_dir")
            };
            return Err(invalid(format!("{} is {found}", path.display()))
                .with_help(format!("name it in `{attribute}`")));
        }
        let code = (shared.iter()).fold(Code::path(path), |code, (inside, folder)| {
            code.with_folder(inside, folder)
        });
        let mut contents = if is_source { code.zipped() } else { code }.scan()?;
        let mut folder = (is_folder && !is_source && shared.is_empty()).then(|| path.to_owned());
        let files = listing(&contents);
        if let (Some(parent), [only]) = (&folder, contents.entries())
            && contents.empty_folders().next().is_none()
        {
            contents = Code::path(parent.join(only.path())).scan()?;
            folder = None;
        }
        let role = if is_source {
            ArchiveRole::Source
        } else {
            ArchiveRole::Deployment
        };
        Ok(Self {
            role,
            digest: contents.digest(),
            warnings: contents.warnings().to_vec(),
            contents,
            files,
            folder,
        })
    }

    /// A version 1 environment loads a single file, so it gets only a folder's `main.*`.
    pub(crate) fn fitted_to(self, environment: Option<&Manifest>) -> Result<Self> {
        let version = environment.and_then(|environment| environment.get("/spec/version"));
        let Some(folder) = self
            .folder
            .clone()
            .filter(|_| version.is_some_and(|version| version == 1))
        else {
            return Ok(self);
        };
        let (main, count) = (main_file(&self.contents)?, self.contents.entries().len());
        let message = format!(
            "a version 1 environment loads a single file, so of {count} files only {main} is deployed"
        );
        let warning = Diagnostic::warning("files-left-out", message);
        Ok(Self {
            contents: block_in_place(|| Code::path(folder.join(main)).scan())?,
            warnings: vec![
                warning.with_help("use an environment of version 2 or 3 to deploy them all"),
            ],
            folder: None,
            ..self
        })
    }
}

/// A short digest of each file. If there are too many files, each deep folder gets one entry instead.
fn listing(contents: &Contents) -> Value {
    let down_to = |depth: usize| {
        let mut groups = BTreeMap::<_, String>::new();
        for entry in contents.entries() {
            let path = entry.path();
            let end = path
                .match_indices('/')
                .nth(depth)
                .map_or(path.len(), |(index, _)| index + 1);
            let identity = format!("{path}{}{}", entry.sha256(), entry.is_executable());
            groups.entry(&path[..end]).or_default().push_str(&identity);
        }
        groups
    };
    let mut listings = [usize::MAX, 3, 2, 1].into_iter().map(down_to);
    let groups = listings
        .find(|groups| groups.len() <= MAX_LISTED)
        .unwrap_or_else(|| down_to(0));
    let short = |identity: String| Digest::of(identity).to_string()[..12].to_owned();
    groups
        .into_iter()
        .map(|(path, identity)| (path, short(identity)))
        .collect()
}

fn main_file(contents: &Contents) -> Result<String> {
    let is_main = |path: &&str| path.starts_with("main.") && !path.contains('/');
    let candidates: Vec<_> = contents
        .entries()
        .iter()
        .map(Entry::path)
        .filter(is_main)
        .collect();
    let chosen = match candidates.as_slice() {
        [only] => Some((*only).to_owned()),
        _ => contents
            .main_source("main")
            .map(|file| file.path)
            .filter(|path| candidates.contains(&path.as_str())),
    };
    chosen.ok_or_else(|| {
        invalid("a version 1 environment loads a single file, and the folder has several but no `main.*`")
            .with_help("name the file in `code_path`, or use an environment of version 2 or 3")
    })
}

fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidInput, message)
}
