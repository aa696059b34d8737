use std::path::{Path, PathBuf};

use fission_package::Contents;
use fission_types::Diagnostic;
use fission_validate::{Document, ReadLimits};

use super::CONFIG_FILE;
use super::directory::{SpecFile, list};

/// The real path of the folder that a project was loaded from. Diagnostics name files from here.
#[derive(Clone, Debug)]
pub(crate) struct Base(pub(crate) PathBuf);

impl Base {
    /// The documents of the small YAML files in and just below the project's folder, where teams
    /// keep what they apply with `kubectl`.
    pub(crate) fn nearby_documents(&self) -> Vec<Document> {
        const MOST_FILES: usize = 200;
        let is_spec_directory = self.0.ends_with("specs") || self.0.join(CONFIG_FILE).exists();
        let root = self
            .0
            .parent()
            .filter(|_| is_spec_directory)
            .unwrap_or(&self.0);
        let children = |folder: &Path| list(folder).unwrap_or_default();
        let files = children(root)
            .into_iter()
            .flat_map(|path| children(&path).into_iter().chain([path]));
        let is_yaml = |path: &PathBuf| {
            path.file_name().is_some_and(|name| {
                [".yaml", ".yml"]
                    .iter()
                    .any(|part| name.to_string_lossy().contains(part))
            })
        };
        let limits = ReadLimits::default().with_max_file_bytes(1 << 16);
        let read = |path: PathBuf| {
            SpecFile {
                name: relative(&path, &self.0),
                path,
            }
            .read(&limits)
            .0
        };
        files
            .filter(is_yaml)
            .take(MOST_FILES)
            .flat_map(read)
            .collect()
    }

    /// Points a diagnostic about a file of `code` at the file on disk that it came from.
    pub(crate) fn relocate(&self, diagnostic: Diagnostic, code: &Contents) -> Diagnostic {
        match diagnostic
            .file
            .as_deref()
            .and_then(|file| code.entry(file)?.disk_path())
        {
            Some(path) => diagnostic.with_file(relative(path, &self.0)),
            None => diagnostic,
        }
    }
}

/// `path` relative to `start`, with `/` separators. Both must be absolute.
pub(super) fn relative(path: &Path, start: &Path) -> String {
    let shared = path
        .iter()
        .zip(start)
        .take_while(|(left, right)| left == right)
        .count();
    let up = start.iter().skip(shared).map(|_| "..".into());
    let down = path.iter().skip(shared).map(|part| part.to_string_lossy());
    up.chain(down).collect::<Vec<_>>().join("/")
}
