//! Temporary folders of files for the scenarios.

use std::fs;

use tempfile::TempDir;

/// A new folder that holds `files`, each given as its path and text.
pub(crate) fn folder_with(files: &[(&str, &str)]) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (path, text) in files {
        let path = folder.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    folder
}
