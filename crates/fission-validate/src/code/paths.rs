//! Paths inside an archive. They use `/` on every system, and the root is the empty string.

use crate::syntax::resolve_relative;

pub(super) fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

pub(super) fn file_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

pub(super) fn extension(path: &str) -> Option<&str> {
    file_name(path)
        .rsplit_once('.')
        .filter(|(stem, _)| !stem.is_empty())
        .map(|(_, extension)| extension)
}

pub(super) fn without_extension(path: &str) -> &str {
    extension(path)
        .and_then(|extension| path.strip_suffix(extension)?.strip_suffix('.'))
        .unwrap_or(path)
}

pub(super) fn child(folder: &str, name: &str) -> String {
    if folder.is_empty() {
        name.to_owned()
    } else {
        format!("{folder}/{name}")
    }
}

/// Resolves `relative` against `folder`. Returns `None` if the result is outside the archive.
pub(super) fn join(folder: &str, relative: &str) -> Option<String> {
    resolve_relative(&format!("{folder}/{relative}")).map(|parts| parts.join("/"))
}

/// The folders that hold `path`, from the nearest to the root.
pub(super) fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(parent(path)), |folder| {
        (!folder.is_empty()).then(|| parent(folder))
    })
}
