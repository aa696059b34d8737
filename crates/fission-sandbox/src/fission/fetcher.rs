//! Putting an archive where a runtime or a builder expects it, and packing what a build made.

use std::fs::File;
use std::io::{self, Cursor, Read, Seek};
use std::path::{Path, PathBuf};

use fission_types::Release;
use serde_json::Value;
use sha2::{Digest as _, Sha256};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::{Fission, registry, storage};
use crate::json::Fields as _;
use crate::support::blocking;

/// Writes a Package's archive to `target`: as a folder if it is a zip and `unzips`, else as one file.
pub(super) async fn fetch(
    fission: &Fission,
    archive: &Value,
    target: PathBuf,
    unzips: bool,
) -> Result<(), String> {
    if archive.has("/oci") {
        return registry::pull(fission, archive.at("/oci"), target).await;
    }
    let placement = Placement {
        target,
        unzips,
        refuses_links: fission.is_from(Release::V1_25),
    };
    let (literal, url) = (archive.decoded("/literal"), archive.text("/url"));
    if !literal.is_empty() {
        return blocking(move || placement.place(Cursor::new(literal))).await;
    }
    if url.is_empty() {
        return Err("the package has no such archive".to_owned());
    }
    let id = storage::id_in(url).ok_or("the sandbox fetches only from its own storage service")?;
    let file = fission
        .storage
        .file(&id)
        .ok_or(format!("failed to download {url}: 404 Not Found"))?;
    let expected = archive.text("/checksum/sum").to_owned();
    blocking(move || {
        if !expected.is_empty() && expected != checksum(&file)? {
            return Err(io::Error::other("checksum validation failed"));
        }
        placement.place(File::open(&*file)?)
    })
    .await
}

pub(super) fn checksum(path: &Path) -> io::Result<String> {
    let (mut file, mut hash, mut buffer) = (File::open(path)?, Sha256::new(), vec![0; 64 << 10]);
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(hex::encode(hash.finalize())),
            length => hash.update(&buffer[..length]),
        }
    }
}

struct Placement {
    target: PathBuf,
    unzips: bool,
    refuses_links: bool,
}

impl Placement {
    fn place(&self, mut content: impl Read + Seek) -> io::Result<()> {
        let mut magic = [0; 4];
        let is_zip = content.read_exact(&mut magic).is_ok() && magic == *b"PK\x03\x04";
        content.rewind()?;
        if is_zip && self.unzips {
            return self.unzip(content);
        }
        write_file(&mut content, &self.target, 0o600)
    }

    fn unzip(&self, content: impl Read + Seek) -> io::Result<()> {
        let mut zip = ZipArchive::new(content)?;
        std::fs::create_dir_all(&self.target)?;
        for index in 0..zip.len() {
            let mut entry = zip.by_index(index)?;
            let name = entry
                .enclosed_name()
                .ok_or(io::Error::other("the archive has a path outside its root"))?;
            if entry.is_symlink() && self.refuses_links {
                return Err(io::Error::other(format!(
                    "{} is a symbolic link",
                    name.display()
                )));
            }
            let path = self.target.join(name);
            if entry.is_dir() {
                std::fs::create_dir_all(path)?;
            } else {
                std::fs::create_dir_all(path.parent().unwrap_or(&self.target))?;
                let mode = entry.unix_mode().unwrap_or(0o644);
                write_file(&mut entry, &path, mode)?;
            }
        }
        Ok(())
    }
}

#[cfg_attr(not(unix), expect(unused_variables))]
pub(super) fn write_file(content: &mut impl Read, path: &Path, mode: u32) -> io::Result<()> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, mode & 0o777);
    io::copy(
        content,
        &mut options.write(true).create(true).truncate(true).open(path)?,
    )
    .map(drop)
}

/// The files and folders at or under `root`, each with its path from there. Links to folders are
/// not followed.
pub(crate) fn files_under(root: &Path) -> io::Result<Vec<(PathBuf, PathBuf)>> {
    let (mut files, mut pending) = (Vec::new(), vec![(root.to_owned(), PathBuf::new())]);
    while let Some((path, relative)) = pending.pop() {
        if path.symlink_metadata()?.is_dir() {
            for entry in std::fs::read_dir(&path)? {
                let entry = entry?;
                pending.push((entry.path(), relative.join(entry.file_name())));
            }
        } else if !path.is_file() {
            continue;
        }
        files.push((path, relative));
    }
    files.sort();
    Ok(files)
}

pub(super) fn copy_tree(source: &Path, target: &Path) -> io::Result<()> {
    for (path, relative) in files_under(source)? {
        // Joining an empty path would add a slash to the name of a lone file.
        let copy = PathBuf::from_iter(target.iter().chain(&relative));
        match path.is_dir() {
            true => std::fs::create_dir(copy)?,
            false => drop(std::fs::copy(path, copy)?),
        }
    }
    Ok(())
}

/// Zips a folder's contents, or a lone file under its own name.
pub(super) fn zip_into(output: &Path, file: &File) -> io::Result<()> {
    let mut zip = ZipWriter::new(file);
    for (path, relative) in files_under(output)? {
        let name = if path == output {
            Path::new(path.file_name().unwrap_or_default())
        } else {
            &relative
        };
        let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
        if path.is_dir() {
            if path != output {
                zip.add_directory_from_path(name, options)?;
            }
            continue;
        }
        #[cfg(unix)]
        let options = options.unix_permissions(std::os::unix::fs::PermissionsExt::mode(
            &path.metadata()?.permissions(),
        ));
        zip.start_file_from_path(name, options)?;
        io::copy(&mut File::open(&path)?, &mut zip)?;
    }
    zip.finish()?;
    Ok(())
}
