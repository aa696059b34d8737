//! Paths inside an archive. They use `/` on every system, and the root is the empty text.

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

/// `relative` as seen from `folder`, or `None` if it leaves the archive.
pub(super) fn join(folder: &str, relative: &str) -> Option<String> {
    let mut parts = Vec::new();
    for part in folder.split('/').chain(relative.split('/')) {
        match part {
            "" | "." => {}
            ".." => {
                parts.pop()?;
            }
            name => parts.push(name),
        }
    }
    Some(parts.join("/"))
}

/// The folders that hold `path`, from the nearest to the root.
pub(super) fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(parent(path)), |folder| {
        (!folder.is_empty()).then(|| parent(folder))
    })
}

/// Whether `relative` leads just out of the archive, to where the runtime keeps nothing.
pub(super) fn is_beside_archive(folder: &str, relative: &str) -> bool {
    let outside = join(&format!("deployarchive/{folder}"), relative);
    outside.is_some_and(|path| {
        !matches!(
            path.split('/').next(),
            Some("deployarchive" | "node_modules")
        )
    })
}
