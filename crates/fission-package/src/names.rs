//! The rules for paths inside an archive.

use fission_types::{Error, Result};

use crate::{Entry, errors};

/// Linux's `PATH_MAX`: a pod could not create anything longer.
pub(crate) const LONGEST_PATH: usize = 4095;
const LONGEST_NAME: usize = 255;

/// Says why no archive may hold this path, if that is so.
fn problem(path: &str) -> Option<&'static str> {
    let parts = || path.as_bytes().split(|byte| matches!(byte, b'/' | b'\\'));
    Some(match path.as_bytes() {
        _ if path.len() > LONGEST_PATH => "is longer than a path may be",
        _ if path.len() > LONGEST_NAME && parts().any(|part| part.len() > LONGEST_NAME) => {
            "has a name longer than the 255 bytes that a pod's file system allows"
        }
        _ if path.contains('\0') => "holds a NUL character",
        [b'/' | b'\\', ..] | [b'A'..=b'Z' | b'a'..=b'z', b':', b'/' | b'\\', ..] => {
            "is an absolute path"
        }
        _ if parts().any(|part| part == b"..") => "leaves the archive's root",
        _ => return None,
    })
}

/// Drops empty and `.` parts, or says why no archive may hold this path.
pub(crate) fn clean(path: &str) -> Result<String, &'static str> {
    let parts = path.split('/').filter(|part| !matches!(*part, "" | "."));
    problem(path).map_or_else(|| Ok(Vec::from_iter(parts).join("/")), Err)
}

/// Fails if no archive may hold this path.
pub(crate) fn check(path: &str) -> Result<()> {
    problem(path).map_or(Ok(()), |problem| Err(refused(path, problem)))
}

fn refused(path: &str, problem: &str) -> Error {
    errors::invalid(format!("the name {path:?} {problem}"))
}

/// The clean form of a file's path that the caller chose.
pub(crate) fn file_path(path: &str) -> Result<String> {
    let cleaned = folder_path(path)?;
    if cleaned.is_empty() || path.ends_with('/') {
        return Err(errors::invalid(format!(
            "{path:?} is not the name of a file"
        )));
    }
    Ok(cleaned)
}

/// As [`file_path`], but the root is allowed.
pub(crate) fn folder_path(path: &str) -> Result<String> {
    clean(path).map_err(|problem| refused(path, problem))
}

pub(crate) fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// The path up to and including its last slash.
pub(crate) fn folder_of(path: &str) -> &str {
    &path[..path.len() - base_name(path).len()]
}

pub(crate) fn extension(path: &str) -> &str {
    base_name(path)
        .rsplit_once('.')
        .map_or("", |(_, extension)| extension)
}

/// Whether a package manager, and not the author, put the file there.
pub(crate) fn is_dependency(path: &str) -> bool {
    let mut folders = folder_of(path).split('/');
    folders.any(|name| {
        matches!(
            name,
            "node_modules" | "vendor" | "site-packages" | "dist-packages"
        )
    })
}

/// Sorts by path, and drops the entries of folders that are not empty.
pub(crate) fn sort(entries: &mut Vec<Entry>) {
    entries.sort_by(|left, right| left.path.cmp(&right.path));
    entries.dedup_by(|next, earlier| {
        let is_inside = earlier.is_folder() && next.path.starts_with(&earlier.path);
        if is_inside {
            std::mem::swap(next, earlier);
        }
        is_inside
    });
}

/// Describes the first two of the sorted `entries` that cannot both be unpacked.
pub(crate) fn find_clash(entries: &[Entry]) -> Option<String> {
    entries.iter().enumerate().find_map(|(index, entry)| {
        let later = &entries[index + 1..];
        let next = later
            .first()
            .filter(|next| next.path.starts_with(&entry.path))?;
        if next.path == entry.path {
            let name = &entry.path;
            return Some(match entry.location {
                None if entry.blob.is_on_disk() => {
                    format!(
                        "{} and {} would both be named {name:?}",
                        entry.blob, next.blob
                    )
                }
                _ => format!("two different files are named {name:?}"),
            });
        }
        let folder = format!("{}/", entry.path);
        let first_inside = later.get(later.partition_point(|other| other.path < folder))?;
        (first_inside.path.starts_with(&folder))
            .then(|| format!("{:?} is both a file and a folder", entry.path))
    })
}
