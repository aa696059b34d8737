//! Finds a spec directory and the YAML files in it.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use fission_package::{decode_text, decode_text_lossy};
use fission_types::{Diagnostic, Error, ErrorKind, Kind, Result};

use super::specignore::{self, SpecIgnore};
use super::{ARCHIVE_KIND, Base, CONFIG_FILE, CONFIG_KIND, codes, glob};

const USUAL_NAME: &str = "specs";
/// Enough of a file to see whether it is one of Fission's.
const SNIFFED_BYTES: u64 = 1 << 20;

pub(super) struct SpecDirectory {
    path: PathBuf,
    base: Base,
    /// Whether the caller named the project around it, which file names are then relative to.
    is_below_given_path: bool,
}

pub(super) struct SpecFile {
    pub(super) path: PathBuf,
    /// As diagnostics show it.
    pub(super) name: String,
}

impl SpecDirectory {
    pub(super) fn open(given: &Path) -> Result<Self> {
        let shown = given.display();
        let unreadable = |cause: io::Error| match cause.kind() {
            io::ErrorKind::NotFound => {
                Error::new(ErrorKind::NotFound, format!("{shown} does not exist"))
            }
            _ => Error::new(ErrorKind::Io, format!("cannot read {shown}")).with_source(cause),
        };
        if !given.metadata().map_err(unreadable)?.is_dir() {
            return Err(
                Error::new(ErrorKind::InvalidInput, format!("{shown} is not a folder"))
                    .with_help("give a spec directory, or the project that holds `specs/`"),
            );
        }
        let mut path = std::path::absolute(given).map_err(unreadable)?;
        if glob::clean(&path) != path {
            // Only the system knows where `..` leads after a link.
            path = path.canonicalize().map_err(unreadable)?;
        }
        let below = path.join(USUAL_NAME);
        let is_below_given_path = below.is_dir() && !path.join(CONFIG_FILE).exists();
        let base = Base::new(path.canonicalize().map_err(unreadable)?);
        Ok(Self {
            path: if is_below_given_path { below } else { path },
            base,
            is_below_given_path,
        })
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    /// The folder that the caller named.
    pub(super) fn base(&self) -> &Base {
        &self.base
    }

    /// Where the patterns of archives start.
    pub(super) fn project_root(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// The name to show for a path inside the directory.
    pub(super) fn name_of(&self, relative: &str) -> String {
        if self.is_below_given_path {
            format!("{USUAL_NAME}/{relative}")
        } else {
            relative.to_owned()
        }
    }

    /// Whether this holds specs, as opposed to code that has some YAML or a folder named `specs`.
    pub(super) fn holds_specs(&self) -> bool {
        let declares = |file: &Path, is_wanted: fn(&str) -> bool| {
            let start = read_start(file, SNIFFED_BYTES).unwrap_or_default();
            kinds_in(&decode_text_lossy(&start)).any(is_wanted)
        };
        let is_local_kind = |kind: &str| matches!(kind, CONFIG_KIND | ARCHIVE_KIND);
        let is_any_kind = |kind: &str| {
            matches!(kind, CONFIG_KIND | ARCHIVE_KIND) || Kind::from_exact(kind).is_some()
        };
        let children = list(&self.path).unwrap_or_default();
        let mut top_level = children.iter().filter(|path| is_yaml(path));
        if self.path.join(CONFIG_FILE).exists()
            || top_level.any(|file| declares(file, is_local_kind))
        {
            return true;
        }
        let is_dedicated =
            self.path.ends_with(USUAL_NAME) || children.iter().all(|path| is_clutter_or_yaml(path));
        is_dedicated
            && self
                .files(&mut Vec::new())
                .iter()
                .any(|file| declares(&file.path, is_any_kind))
    }

    /// The files to read, in the order in which Fission's CLI reads them.
    pub(super) fn files(&self, diagnostics: &mut Vec<Diagnostic>) -> Vec<SpecFile> {
        let rules = self.ignore_rules(diagnostics);
        let own_name = self
            .path
            .file_name()
            .map_or(USUAL_NAME.into(), |name| name.to_string_lossy());
        let (mut files, mut pending) = (Vec::new(), vec![(self.path.clone(), String::new())]);
        while let Some((path, relative)) = pending.pop() {
            let is_ignored = |suffix| rules.ignores(&format!("{own_name}/{relative}{suffix}"));
            let name = self.name_of(&relative);
            if !path.is_dir() {
                if is_yaml(&path) && !is_ignored("") {
                    files.push(SpecFile { path, name });
                }
            } else if path.is_symlink() && !relative.is_empty() {
                if !is_ignored("/*") {
                    let message = "this link to a folder is not followed, here or by Fission's CLI";
                    let warning = Diagnostic::warning(codes::SPEC_UNREADABLE, message);
                    diagnostics.push(warning.with_file(name).with_help("link each file instead"));
                }
            } else {
                match list(&path) {
                    Ok(children) => pending.extend(children.into_iter().rev().map(|child| {
                        let name = child.file_name().unwrap_or_default().to_string_lossy();
                        let relative = format!("{relative}/{name}")
                            .trim_start_matches('/')
                            .to_owned();
                        (child, relative)
                    })),
                    Err(cause) => diagnostics.push(unreadable(&name, &cause)),
                }
            }
        }
        files
    }

    fn ignore_rules(&self, diagnostics: &mut Vec<Diagnostic>) -> SpecIgnore {
        let name = self.name_of(specignore::FILE_NAME);
        match read_start(&self.path.join(specignore::FILE_NAME), u64::MAX) {
            Ok(bytes) => match decode_text(&bytes) {
                Ok(text) => return SpecIgnore::parse(&name, &text, diagnostics),
                Err(cause) => diagnostics.push(unreadable(&name, &cause)),
            },
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => {}
            Err(cause) => diagnostics.push(unreadable(&name, &cause)),
        }
        SpecIgnore::default()
    }
}

/// Reads at most `limit` bytes of a regular file. Opening a pipe could wait for ever.
pub(super) fn read_start(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    if !path.metadata()?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let mut bytes = Vec::new();
    File::open(path)?.take(limit).read_to_end(&mut bytes)?;
    Ok(bytes)
}

pub(super) fn unreadable(name: &str, cause: &dyn std::fmt::Display) -> Diagnostic {
    Diagnostic::error(codes::SPEC_UNREADABLE, format!("cannot read this: {cause}")).with_file(name)
}

fn list(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut children: Vec<_> = fs::read_dir(folder)?
        .map(|child| Ok(child?.path()))
        .collect::<io::Result<_>>()?;
    children.sort();
    Ok(children)
}

fn is_yaml(path: &Path) -> bool {
    let name = path.as_os_str().as_encoded_bytes();
    name.ends_with(b".yaml") || name.ends_with(b".yml")
}

fn is_clutter_or_yaml(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    is_yaml(path) || name.starts_with('.') || name.starts_with("README")
}

/// Goes by the text alone, so that a spec with a syntax error is still known for one.
fn kinds_in(text: &str) -> impl Iterator<Item = &str> {
    text.split(['\n', ',', '{']).filter_map(|line| {
        let (key, value) = line.split_once(':')?;
        let is_padding = |character: char| !character.is_ascii_alphanumeric() && character != '#';
        let kind = value
            .split(|character: char| !character.is_ascii_alphanumeric())
            .find(|word| !word.is_empty());
        kind.filter(|_| key.trim_matches(is_padding).eq_ignore_ascii_case("kind"))
    })
}
