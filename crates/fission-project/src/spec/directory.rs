//! Finds a spec directory and the YAML files in it.

use std::borrow::Cow;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use fission_package::{decode_text, decode_text_lossy};
use fission_types::{Diagnostic, Error, ErrorKind, Kind, Result};

use fission_validate::{Document, ManifestFile, ReadLimits};

use super::specignore::{self, SpecIgnore};
use super::{ARCHIVE_KIND, Base, CONFIG_FILE, CONFIG_KIND, codes, glob};

const USUAL_NAME: &str = "specs";
/// Enough of a file to see whether it is one of Fission's.
const SNIFFED_BYTES: u64 = 1 << 20;

/// Extensions of backups, disabled files, templates and documentation.
const SET_ASIDE: &str = "bak backup orig rej old off disabled swp tmp example sample dist in template tmpl tpl j2 md rst adoc";
/// Extensions of files that are often kept beside manifests, and are not function code.
const NOT_CODE: &str =
    "yaml yml json jsonl txt mk toml lock ini cfg tf hcl csv html pdf png jpg gif svg";
/// Names of shell scripts that manage the manifests, and are not function code.
const CHORES: &str =
    "apply build clean cleanup delete deploy destroy install render setup test uninstall validate";

pub(super) struct SpecDirectory {
    path: PathBuf,
    base: Base,
    /// Whether the caller gave the project folder above `specs/`. File names are then relative to that folder.
    is_below_given_path: bool,
}

pub(super) struct SpecFile {
    pub(super) path: PathBuf,
    /// As diagnostics show it.
    pub(super) name: String,
}

impl SpecFile {
    pub(super) fn read(&self, limits: &ReadLimits) -> (Vec<Document>, Vec<Diagnostic>) {
        // One byte over the limit is enough to be refused.
        match read_start(&self.path, (limits.max_file_bytes as u64).saturating_add(1)) {
            Ok(bytes) => ManifestFile::read_with_limits(&self.name, &bytes, limits).into_parts(),
            Err(cause) => (Vec::new(), vec![unreadable(&self.name, &cause)]),
        }
    }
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
        let base = Base(path.canonicalize().map_err(unreadable)?);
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

    /// Whether this holds specs or manifests, as opposed to code that has some YAML or a folder named `specs`.
    pub(super) fn holds_specs(&self) -> bool {
        let is_dedicated = || self.path.ends_with(USUAL_NAME) || !holds_code(&self.path);
        let declares_any = |file: &SpecFile| declares(&file.path, is_spec_kind);
        self.has_own_kinds()
            || self.is_chart()
            || (is_dedicated() && self.files(&mut Vec::new()).iter().any(declares_any))
    }

    /// Whether it is laid out for Fission's CLI, and so is more than a folder of manifests.
    pub(super) fn is_for_cli(&self) -> bool {
        let declares_own = |file: &SpecFile| declares(&file.path, is_own_kind);
        self.path.ends_with(USUAL_NAME)
            || self.has_own_kinds()
            || self.files(&mut Vec::new()).iter().any(declares_own)
    }

    fn has_own_kinds(&self) -> bool {
        let children = list(&self.path).unwrap_or_default();
        self.path.join(CONFIG_FILE).exists()
            || children
                .iter()
                .any(|file| is_yaml(file) && declares(file, is_own_kind))
    }

    fn is_chart(&self) -> bool {
        let children = || list(&self.path).unwrap_or_default();
        self.path.join("Chart.yaml").is_file()
            && !children()
                .iter()
                .any(|child| child.is_file() && holds_code(child))
    }

    pub(super) fn refuse_chart(&self) -> Result<()> {
        if !self.is_chart() {
            return Ok(());
        }
        let message = "this is a Helm chart, whose templates are not manifests yet";
        Err(Error::new(ErrorKind::InvalidInput, message)
            .with_help("render it, and check the result: `helm template CHART | check -`"))
    }

    /// The files to read, in the order that Fission's CLI uses. Skipped files that may hold objects are reported.
    pub(super) fn files(&self, diagnostics: &mut Vec<Diagnostic>) -> Vec<SpecFile> {
        let rules = self.ignore_rules(diagnostics);
        let own_name = self
            .path
            .file_name()
            .map_or(USUAL_NAME.into(), |name| name.to_string_lossy());
        // The CLI reads no JSON, so its projects may keep dumps of the cluster among their specs.
        let reads_json = !self.has_own_kinds();
        let (mut files, mut pending) = (Vec::new(), vec![(self.path.clone(), String::new())]);
        while let Some((path, relative)) = pending.pop() {
            let is_ignored = |suffix| rules.ignores(&format!("{own_name}/{relative}{suffix}"));
            let name = self.name_of(&relative);
            if relative.is_empty() || (path.is_dir() && !path.is_symlink()) {
                match list(&path) {
                    Ok(children) => pending.extend(children.into_iter().rev().map(|child| {
                        let relative = format!("{relative}/{}", file_name(&child));
                        (child, relative.trim_start_matches('/').to_owned())
                    })),
                    Err(cause) => diagnostics.push(unreadable(&name, &cause)),
                }
            } else if is_ignored("") {
            } else if is_yaml(&path) && !path.is_dir() {
                files.push(SpecFile { path, name });
            } else if path.is_symlink() && !path.is_file() {
                if !is_ignored("/*") && self.may_hide_specs(&path) {
                    let message = "this link may lead to specs, and is not followed, here or by Fission's CLI";
                    let error = Diagnostic::error(codes::SPEC_UNREADABLE, message).with_file(name);
                    diagnostics.push(
                        error.with_help(
                            "copy the folder or link each file, or list it in .specignore",
                        ),
                    );
                }
            } else if !is_set_aside(&path) && declares(&path, is_spec_kind) {
                if reads_json && matches!(extension(&path).as_str(), "json" | "jsonl") {
                    files.push(SpecFile { path, name });
                } else {
                    let message =
                        "this file holds Fission objects, and is skipped because of its name";
                    let warning = Diagnostic::warning(codes::SPEC_SKIPPED, message).with_file(name);
                    diagnostics.push(
                        warning.with_help("end its name in .yaml, or list it in .specignore"),
                    );
                }
            }
        }
        files
    }

    /// Whether a link is broken, or leads out of the spec directory to somewhere that may hold YAML.
    fn may_hide_specs(&self, link: &Path) -> bool {
        match (link.canonicalize(), self.path.canonicalize()) {
            (Ok(target), Ok(own)) => {
                !target.starts_with(own)
                    && holds_any(&target, &|file| is_yaml(file) || file.is_dir())
            }
            _ => true,
        }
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

/// Lists a folder in order, without the files that macOS, Emacs, Jupyter and git keep beside the user's.
pub(super) fn list(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut children: Vec<_> = fs::read_dir(folder)?
        .map(|child| Ok(child?.path()))
        .collect::<io::Result<_>>()?;
    children.retain(|child| {
        let name = file_name(child);
        !name.starts_with("._")
            && !name.starts_with(".#")
            && !matches!(&*name, ".git" | ".ipynb_checkpoints")
    });
    children.sort();
    Ok(children)
}

fn file_name(path: &Path) -> Cow<'_, str> {
    path.file_name().unwrap_or_default().to_string_lossy()
}

fn extension(path: &Path) -> String {
    let name = file_name(path).to_lowercase();
    name.rsplit_once('.').map_or("", |(_, end)| end).to_owned()
}

fn is_among(words: &str, word: &str) -> bool {
    words.split(' ').any(|listed| listed == word)
}

fn is_yaml(path: &Path) -> bool {
    matches!(extension(path).as_str(), "yaml" | "yml")
}

fn is_set_aside(path: &Path) -> bool {
    let name = file_name(path);
    name.starts_with(['.', '#'])
        || name.starts_with("README")
        || name.ends_with('~')
        || is_among(SET_ASIDE, &extension(path))
}

/// Whether `path`, or anything in it but a hidden file, passes `test`. Links to folders are not followed.
fn holds_any(path: &Path, test: &dyn Fn(&Path) -> bool) -> bool {
    if path.is_symlink() || !path.is_dir() {
        return test(path);
    }
    let children = list(path).unwrap_or_default();
    children
        .iter()
        .any(|child| !file_name(child).starts_with('.') && holds_any(child, test))
}

fn holds_code(path: &Path) -> bool {
    let is_code = |file: &Path| match extension(file).as_str() {
        _ if is_set_aside(file) => false,
        "" => {
            read_start(file, 64).is_ok_and(|start| start.starts_with(b"#!") || start.contains(&0))
        }
        "sh" => !is_among(CHORES, file_name(file).trim_end_matches(".sh")),
        other => !is_among(NOT_CODE, other) && !file_name(file).starts_with("LICENSE"),
    };
    holds_any(&path.canonicalize().unwrap_or_default(), &is_code)
}

fn is_own_kind(kind: &str) -> bool {
    matches!(kind, CONFIG_KIND | ARCHIVE_KIND)
}

fn is_spec_kind(kind: &str) -> bool {
    is_own_kind(kind) || Kind::from_exact(kind).is_some()
}

fn declares(file: &Path, is_wanted: fn(&str) -> bool) -> bool {
    let start = read_start(file, SNIFFED_BYTES).unwrap_or_default();
    kinds_in(&decode_text_lossy(&start)).any(is_wanted)
}

/// Scans the text without parsing it, so that a spec with a syntax error is still recognised.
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
