use std::path::{Path, PathBuf};

use fission_package::Contents;
use fission_types::Diagnostic;

/// The real path of the folder that a project was loaded from. Diagnostics name files from here.
#[derive(Clone, Debug)]
pub(crate) struct Base(PathBuf);

impl Base {
    pub(super) fn new(real_path: PathBuf) -> Self {
        Self(real_path)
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

/// The way from `start` to `path`, both absolute, with `/` separators.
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
