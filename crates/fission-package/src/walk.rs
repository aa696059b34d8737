//! Lists the files on disk that go into an archive.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::{self, FileType};
use std::path::{Path, PathBuf};

use fission_types::{Error, Result};

use crate::blob::Blob;
use crate::ignore_rules::{IGNORE_FILE, IgnoreRules};
use crate::{Limits, errors, names};

/// A file that has a place in the archive but has not been read yet.
pub(crate) struct Listed {
    pub(crate) path: String,
    pub(crate) blob: Blob,
}

pub(crate) struct Walk<'a> {
    limits: &'a Limits,
    excluded: HashSet<PathBuf>,
    ignore_rules: Option<IgnoreRules>,
    /// Where links may lead besides the folder being packed.
    link_root: Option<PathBuf>,
    /// The real paths of the folders being read, outermost first.
    open_folders: Vec<PathBuf>,
    folder_count: usize,
    files: Vec<Listed>,
}

impl<'a> Walk<'a> {
    pub(crate) fn new(limits: &'a Limits, excluded: &[PathBuf], link_root: Option<&Path>) -> Self {
        Self {
            limits,
            excluded: excluded
                .iter()
                .filter_map(|path| resolve_parent(path))
                .collect(),
            ignore_rules: None,
            link_root: link_root.and_then(|root| root.canonicalize().ok()),
            open_folders: Vec::new(),
            folder_count: 0,
            files: Vec::new(),
        }
    }

    /// Everything under `folder` that is not ignored.
    pub(crate) fn folder(mut self, folder: &Path) -> Result<Vec<Listed>> {
        self.ignore_rules = Some(IgnoreRules::default());
        self.read_folder("", real_path(folder)?)?;
        Ok(self.files)
    }

    /// The given files, and everything under the given folders.
    pub(crate) fn selection(mut self, selection: &[(String, PathBuf)]) -> Result<Vec<Listed>> {
        for (name, path) in selection {
            let place = resolve_parent(path).map_or_else(|| real_path(path), Ok)?;
            if place
                .ancestors()
                .any(|ancestor| self.excluded.contains(ancestor))
            {
                continue;
            }
            let real = match self.link_root.is_some() && place.is_symlink() {
                true => self.follow_link(&place)?,
                false => real_path(path)?,
            };
            let file_type = file_type(&real)?;
            let clean = if file_type.is_dir() {
                names::folder_path
            } else {
                names::file_path
            };
            self.add(clean(name)?, real, file_type)?;
        }
        Ok(self.files)
    }

    fn add(&mut self, path: String, real: PathBuf, file_type: FileType) -> Result<()> {
        self.limits.check_depth(&path)?;
        if file_type.is_dir() {
            let prefix = if path.is_empty() { path } else { path + "/" };
            return self.read_folder(&prefix, real);
        }
        if !file_type.is_file() {
            return Err(special_file(&real).with_help(self.how_to_leave_out()));
        }
        self.files.push(Listed {
            path,
            blob: Blob::Disk(real),
        });
        self.limits.check_count(self.files.len(), "files")
    }

    fn read_folder(&mut self, prefix: &str, real: PathBuf) -> Result<()> {
        if self.open_folders.contains(&real) {
            let (link, target) = (prefix.trim_end_matches('/'), real.display());
            let message = format!("symbolic links form a loop: {link} leads back to {target}");
            return Err(errors::invalid(message).with_help(self.how_to_leave_out()));
        }
        self.folder_count += 1;
        self.limits.check_count(self.folder_count - 1, "folders")?;
        let children = list(&real).map_err(|cause| errors::unreadable(&real, cause))?;
        let ignore_file =
            (children.iter().any(|(name, _)| name == IGNORE_FILE)).then(|| real.join(IGNORE_FILE));
        if let (Some(rules), Some(file)) = (&mut self.ignore_rules, &ignore_file) {
            rules.push(file, prefix)?;
        }
        self.open_folders.push(real.clone());
        for (name, file_type) in children {
            self.visit(prefix, real.join(&name), &name, file_type)?;
        }
        self.open_folders.pop();
        if let (Some(rules), Some(_)) = (&mut self.ignore_rules, ignore_file) {
            rules.pop();
        }
        Ok(())
    }

    fn visit(
        &mut self,
        prefix: &str,
        place: PathBuf,
        name: &OsString,
        kind: FileType,
    ) -> Result<()> {
        let shown_name = name.to_string_lossy();
        let path = [prefix, &shown_name].concat();
        let is_folder = kind.is_dir() || (kind.is_symlink() && place.is_dir());
        let is_ignored = |rules: &IgnoreRules| rules.ignores(&path, &shown_name, is_folder);
        if self.ignore_rules.as_ref().is_some_and(is_ignored) || self.excluded.contains(&place) {
            return Ok(());
        }
        if name.to_str().is_none() {
            let message = format!("the name of {} is not valid UTF-8", place.display());
            return Err(errors::invalid(message).with_help("rename it"));
        }
        if path.contains(['\\', ':']) {
            names::file_path(&path)?;
        }
        if !kind.is_symlink() {
            return self.add(path, place, kind);
        }
        let target = self.follow_link(&place)?;
        if self.excluded.contains(&target) {
            return Ok(());
        }
        let kind = file_type(&target)?;
        self.add(path, target, kind)
    }

    fn follow_link(&self, link: &Path) -> Result<PathBuf> {
        let refuse = |problem: String| {
            errors::invalid(format!("the symbolic link {} {problem}", link.display())).with_help(
                format!("put a copy in its place, or {}", self.how_to_leave_out()),
            )
        };
        let target = link.canonicalize().map_err(|cause| match cause.kind() {
            std::io::ErrorKind::PermissionDenied => errors::unreadable(link, cause),
            _ => refuse("leads nowhere, or back to itself".to_owned()).with_source(cause),
        })?;
        let mut allowed = self.open_folders.first().into_iter().chain(&self.link_root);
        if !allowed.any(|root| target.starts_with(root)) {
            return Err(refuse(format!(
                "leads outside the folder, to {}",
                target.display()
            )));
        }
        Ok(target)
    }

    fn how_to_leave_out(&self) -> &'static str {
        match self.ignore_rules {
            Some(_) => "list it in .fissionignore",
            None => "exclude it",
        }
    }
}

/// Sorted, so that the first error is the same on every file system.
fn list(folder: &Path) -> std::io::Result<Vec<(OsString, FileType)>> {
    let mut children = fs::read_dir(folder)?
        .map(|child| child.and_then(|child| Ok((child.file_name(), child.file_type()?))))
        .collect::<std::io::Result<Vec<_>>>()?;
    children.sort_unstable_by(|left, right| left.0.cmp(&right.0));
    Ok(children)
}

/// Where `path` is, without following it if it is a link. It need not exist.
fn resolve_parent(path: &Path) -> Option<PathBuf> {
    let path = std::path::absolute(path).ok()?;
    match path.file_name() {
        Some(name) => Some(path.parent()?.canonicalize().ok()?.join(name)),
        None => path.canonicalize().ok(),
    }
}

pub(crate) fn real_path(path: &Path) -> Result<PathBuf> {
    path.canonicalize()
        .map_err(|cause| errors::unreadable(path, cause))
}

pub(crate) fn file_type(path: &Path) -> Result<FileType> {
    Ok(path
        .metadata()
        .map_err(|cause| errors::unreadable(path, cause))?
        .file_type())
}

pub(crate) fn special_file(path: &Path) -> Error {
    errors::invalid(format!(
        "{} is a pipe, socket or device, not a regular file",
        path.display()
    ))
}
