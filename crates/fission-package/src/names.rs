//! The rules for paths inside an archive.

use fission_types::Result;

use crate::{Entry, errors};

/// Linux's `PATH_MAX`: a pod could not create anything longer.
pub(crate) const LONGEST_PATH: usize = 4095;
const LONGEST_NAME: usize = 255;

/// Drops empty and `.` parts, or says why no archive may hold this path.
pub(crate) fn clean(path: &str) -> Result<String, &'static str> {
    if path.len() > LONGEST_PATH {
        return Err("is longer than a path may be");
    }
    if path
        .split(['/', '\\'])
        .any(|part| part.len() > LONGEST_NAME)
    {
        return Err("has a name longer than the 255 bytes that a pod's file system allows");
    }
    if path.contains('\0') {
        return Err("holds a NUL character");
    }
    let has_drive = matches!(
        path.as_bytes(),
        [b'A'..=b'Z' | b'a'..=b'z', b':', b'/' | b'\\', ..]
    );
    if has_drive || path.starts_with(['/', '\\']) {
        return Err("is an absolute path");
    }
    if path.split(['/', '\\']).any(|part| part == "..") {
        return Err("leaves the archive's root");
    }
    let parts: Vec<_> = path
        .split('/')
        .filter(|part| !matches!(*part, "" | "."))
        .collect();
    Ok(parts.join("/"))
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
    clean(path).map_err(|problem| errors::invalid(format!("the name {path:?} {problem}")))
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
