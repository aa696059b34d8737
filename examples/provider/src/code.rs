//! A package's files: which they are, and in what shape they are shipped.

use std::path::{Path, PathBuf};

use fission_sdk::package::{ArchiveRole, Contents, Digest, Entry};
use fission_sdk::types::Manifest;
use fission_sdk::{Code, Diagnostic, Error, ErrorKind, Result};

use crate::plugin::Object;

const ORIGIN: [&str; 3] = ["source_dir", "code_path", "deploy_type"];

/// The attribute that names the files.
pub(crate) fn code_attribute(values: &Object) -> &'static str {
    if values.is_blank("source_dir") {
        "code_path"
    } else {
        "source_dir"
    }
}

/// Changes whenever other files, or another packing of them, is asked for.
pub(crate) fn origin_of(values: &Object) -> Digest {
    Digest::of(
        ORIGIN
            .map(|name| values.text(name).unwrap_or_default())
            .join("\0"),
    )
}

#[derive(Clone)]
pub(crate) struct LocalCode {
    pub(crate) role: ArchiveRole,
    pub(crate) contents: Contents,
    /// The digest of all the files, even if an environment takes only one of them.
    pub(crate) digest: Digest,
    pub(crate) warnings: Vec<Diagnostic>,
    /// The folder, if it has several files that are to run unbuilt.
    folder: Option<PathBuf>,
}

impl LocalCode {
    /// Reads the files that a package's effective `values` name, if those are known.
    pub(crate) async fn scan(values: &Object) -> Result<Option<Self>> {
        let attribute = code_attribute(values);
        let Some(path) = values
            .text(attribute)
            .filter(|_| ORIGIN.iter().all(|name| values.is_known(name)))
        else {
            return Ok(None);
        };
        let (path, is_source) = (
            PathBuf::from(path),
            values.text("deploy_type") == Some("source"),
        );
        blocking(move || Self::read(&path, attribute == "source_dir", is_source))
            .await
            .map(Some)
    }

    fn read(path: &Path, is_folder: bool, is_source: bool) -> Result<Self> {
        if path.exists() && path.is_dir() != is_folder {
            let (found, attribute) = if is_folder {
                ("a file", "code_path")
            } else {
                ("a folder", "source_dir")
            };
            return Err(invalid(format!("{} is {found}", path.display()))
                .with_help(format!("name it in `{attribute}`")));
        }
        let code = Code::path(path);
        let mut contents = if is_source { code.zipped() } else { code }.scan()?;
        let mut folder = (is_folder && !is_source).then(|| path.to_owned());
        if let (Some(parent), [only]) = (&folder, contents.entries()) {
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
            folder,
        })
    }

    /// Whether what is shipped depends on the environment's version.
    pub(crate) fn needs_environment(&self) -> bool {
        self.folder.is_some()
    }

    /// A version 1 environment loads a single file, so it gets only a folder's `main.*`.
    pub(crate) async fn fitted_to(self, environment: &Manifest) -> Result<Self> {
        let is_version_1 = environment
            .get("/spec/version")
            .is_some_and(|version| version == 1);
        let Some(folder) = self.folder.clone().filter(|_| is_version_1) else {
            return Ok(self);
        };
        blocking(move || {
            let main = main_file(&self.contents)?;
            let message = format!("a version 1 environment loads a single file, so of {} files only {main} is deployed", self.contents.entries().len());
            let warning = Diagnostic::warning("files-left-out", message).with_help("use an environment of version 2 or 3 to deploy them all");
            Ok(Self { contents: Code::path(folder.join(main)).scan()?, warnings: vec![warning], folder: None, ..self })
        })
        .await
    }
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

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let finished = tokio::task::spawn_blocking(work).await;
    finished.map_err(|error| {
        Error::new(ErrorKind::Other, "reading the code did not finish").with_source(error)
    })?
}
