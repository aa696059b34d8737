//! Writes files to a folder without ever writing outside it.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use fission_types::Result;

use crate::{Entry, errors};

pub(crate) fn unpack(entries: &[Entry], root: &Path) -> Result<()> {
    fs::create_dir_all(root).map_err(|cause| errors::unwritable(root, cause))?;
    let mut last_folder = "";
    for entry in entries {
        if cfg!(windows) && entry.path.contains(['\\', ':']) {
            return Err(errors::invalid(format!(
                "{:?} is not a valid name on Windows",
                entry.path
            )));
        }
        let folder = entry.path.rsplit_once('/').map_or("", |(folder, _)| folder);
        if folder != last_folder {
            create_folders(root, folder)?;
            last_folder = folder;
        }
        if entry.is_folder() {
            continue;
        }
        let path = root.join(&entry.path);
        let unwritable = |cause| errors::unwritable(&path, cause);
        let mut file = create_file(&path, entry).map_err(unwritable)?;
        entry.copy_to(|bytes| file.write_all(bytes).map_err(unwritable))?;
    }
    Ok(())
}

/// Unlike `create_dir_all`, does not follow a link that is already there.
fn create_folders(root: &Path, folder: &str) -> Result<()> {
    let mut path = root.to_owned();
    for part in folder.split_terminator('/') {
        path.push(part);
        if !path
            .symlink_metadata()
            .is_ok_and(|metadata| metadata.is_dir())
        {
            fs::create_dir(&path).map_err(|cause| errors::unwritable(&path, cause))?;
        }
    }
    Ok(())
}

#[cfg_attr(not(unix), expect(unused_variables))]
fn create_file(path: &Path, entry: &Entry) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, entry.mode());
    options.write(true).create_new(true).open(path)
}
