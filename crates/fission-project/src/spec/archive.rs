//! An `ArchiveUploadSpec`, and the files that its patterns select.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use fission_package::{Code, Contents, Limits, is_leftover};
use fission_types::{Diagnostic, Error};
use fission_validate::SourceMap;
use serde::Deserialize;

use super::directory::SpecDirectory;
use super::exclude::Exclusions;
use super::glob::{self, GlobError};
use super::{LoadOptions, base, codes};

const MOST_PATHS_SHOWN: usize = 5;

#[derive(Deserialize, Default)]
#[serde(default)]
pub(super) struct ArchiveSpec {
    pub(super) name: String,
    rootdir: String,
    include: Vec<String>,
    exclude: Vec<String>,
    /// Whether a key had the wrong type. The archive's name still counts as declared.
    #[serde(skip)]
    pub(super) is_malformed: bool,
}

impl ArchiveSpec {
    /// The files that the patterns select, or `None` after an error.
    pub(super) fn scan(
        &self,
        directory: &SpecDirectory,
        origin: &SourceMap,
        options: &LoadOptions,
        diagnostics: &mut Vec<Diagnostic>,
    ) -> Option<Contents> {
        if self.is_malformed {
            return None;
        }
        let root = glob::clean(&directory.project_root().join(&self.rootdir));
        let withheld = options
            .excluded
            .iter()
            .filter_map(|path| path.canonicalize().ok())
            .collect();
        let limits = &options.code_limits;
        let mut selector = Selector {
            spec: self,
            root,
            project_root: directory.project_root(),
            withheld,
            limits,
            diagnostics: Vec::new(),
        };
        let code = selector.code().filter(|_| !selector.has_failed());
        diagnostics.extend(
            selector
                .diagnostics
                .into_iter()
                .map(|found| origin.locate(found)),
        );
        match code?.scan() {
            Ok(contents) => {
                let notes = contents.warnings().iter().cloned();
                diagnostics.extend(notes.map(|note| origin.locate(note.with_field("include"))));
                Some(contents)
            }
            Err(error) => {
                diagnostics.push(origin.locate(self.unpackable(&error)));
                None
            }
        }
    }

    fn unpackable(&self, error: &Error) -> Diagnostic {
        let cause = std::error::Error::source(error)
            .map(|cause| format!(": {cause}"))
            .unwrap_or_default();
        let message = format!(
            "archive `{}` cannot be packed: {}{cause}",
            self.name,
            error.message()
        );
        let mut diagnostic =
            Diagnostic::error(codes::ARCHIVE_UNPACKABLE, message).with_field("include");
        diagnostic.help = error.help().map(str::to_owned);
        diagnostic
    }
}

struct Selector<'a> {
    spec: &'a ArchiveSpec,
    root: PathBuf,
    project_root: &'a Path,
    /// The real paths that the caller keeps out of every archive.
    withheld: BTreeSet<PathBuf>,
    limits: &'a Limits,
    diagnostics: Vec<Diagnostic>,
}

impl Selector<'_> {
    fn code(&mut self) -> Option<Code> {
        let mut matches = self.included();
        if !self.withheld.is_empty() {
            matches.retain(|path| {
                !path
                    .canonicalize()
                    .is_ok_and(|real| is_within(&real, &self.withheld))
            });
        }
        if matches.is_empty() {
            return self.report_empty();
        }
        // The CLI ships a raw file only if there is one match, counting repeats. That decides what the entry point
        // means, so dropping repeats or excluded files must not turn a zip into a raw file.
        let is_raw = matches!(&matches[..], [only] if !only.is_dir());
        let included: BTreeSet<_> = matches.into_iter().collect();
        let excluded = self.excluded(&included);
        let kept: Vec<_> = included
            .into_iter()
            .filter(|path| !is_within(path, &excluded))
            .collect();
        if kept.is_empty() {
            return self.fail(
                codes::ARCHIVE_EMPTY,
                "exclude",
                "excludes everything that it includes",
            );
        }
        let lone = kept.first().filter(|_| is_raw).map(Code::path);
        let selection = Code::selection(self.name_each(kept));
        let plain = self
            .spec
            .include
            .iter()
            .filter(|pattern| !glob::has_wildcard(pattern));
        let named =
            plain.map(|pattern| glob::clean(&self.root.join(pattern.trim_start_matches('/'))));
        let expected = Vec::from_iter(named.filter(|path| !is_within(path, &excluded)));
        let complete = |code: Code| {
            let code = excluded
                .iter()
                .chain(&self.withheld)
                .fold(code, Code::excluding);
            (expected
                .iter()
                .map(|path| name_of(path))
                .fold(code, Code::expecting))
            .with_link_root(self.project_root)
            .with_limits(self.limits.clone())
        };
        let selection = complete(selection);
        // Ignore rules do not apply to a single file that `include` names, but do to a wildcard's only match.
        let is_named = matches!(&self.spec.include[..], [only] if !glob::has_wildcard(only));
        let lone = lone.filter(|_| is_named || selection.scan().is_ok());
        Some(lone.map_or(selection, complete))
    }

    fn included(&mut self) -> Vec<PathBuf> {
        let mut matches = Vec::new();
        for (index, pattern) in self.spec.include.iter().enumerate() {
            let found = match self.paths_of(pattern) {
                Ok(paths) if paths.is_empty() => self.unmatched(pattern, self.advice(pattern)),
                Ok(paths) => {
                    // Leftovers such as `__pycache__` do not count, or running the code would turn a file into a zip.
                    let (leftovers, others): (Vec<_>, _) =
                        paths.into_iter().partition(|path| is_leftover(path));
                    matches.extend(if others.is_empty() { leftovers } else { others });
                    continue;
                }
                Err(problem) => self.unusable(pattern, problem),
            };
            self.diagnostics
                .push(found.with_field(format!("include[{index}]")));
        }
        matches
    }

    fn paths_of(&self, pattern: &str) -> Result<Vec<PathBuf>, GlobError> {
        if pattern.is_empty() {
            // The CLI would pack the whole project, which an unset template value never means.
            return Err(GlobError::Malformed("it is empty"));
        }
        let path = Path::new(pattern);
        // The one absolute path that the CLI accepts is that of a lone zip.
        if self.spec.include == [pattern]
            && pattern.contains(".zip")
            && path.is_absolute()
            && path.is_file()
        {
            return Ok(vec![path.to_owned()]);
        }
        glob::expand(&self.root, pattern, self.limits.max_files)
    }

    fn unmatched(&self, pattern: &str, help: String) -> Diagnostic {
        let message = format!(
            "in archive `{}`, `{pattern}` matches nothing",
            self.spec.name
        );
        Diagnostic::warning(codes::PATTERN_UNMATCHED, message).with_help(help)
    }

    fn advice(&self, pattern: &str) -> String {
        if pattern.contains("**") || pattern.contains('{') {
            return "these are Go's patterns: `**` is the same as `*`, and braces are plain text"
                .to_owned();
        }
        format!("patterns start at {}", self.root.display())
    }

    fn unusable(&self, pattern: &str, problem: GlobError) -> Diagnostic {
        let reason = match problem {
            GlobError::Malformed(reason) => reason.to_owned(),
            GlobError::Unreadable(folder, cause) => {
                format!("cannot read {}: {cause}", folder.display())
            }
            GlobError::TooMany => format!("it matches more than {} paths", self.limits.max_files),
        };
        let message = format!(
            "in archive `{}`, `{pattern}` cannot be used: {reason}",
            self.spec.name
        );
        Diagnostic::error(codes::PATTERN_INVALID, message)
    }

    fn report_empty(&mut self) -> Option<Code> {
        let patterns = &self.spec.include;
        if patterns.is_empty() {
            return self.fail(codes::ARCHIVE_EMPTY, "include", "has no `include` patterns");
        }
        if !self.has_failed() {
            let (name, listed) = (&self.spec.name, patterns.join("`, `"));
            let message = format!("archive `{name}` is empty: nothing matches `{listed}`");
            let help = format!(
                "if a build step makes these files, run it first; {}",
                self.advice(&listed)
            );
            // This replaces the warning on each pattern.
            self.diagnostics = vec![
                Diagnostic::error(codes::ARCHIVE_EMPTY, message)
                    .with_field("include")
                    .with_help(help),
            ];
        }
        None
    }

    /// What `exclude` takes out.
    fn excluded(&mut self, included: &BTreeSet<PathBuf>) -> BTreeSet<PathBuf> {
        let exclusions = Exclusions::new(&self.root, included, self.limits.max_files);
        let (mut excluded, mut problems) = (BTreeSet::new(), Vec::new());
        for (index, pattern) in self.spec.exclude.iter().enumerate() {
            let found = match exclusions.paths_of(pattern) {
                Ok(paths) if paths.is_empty() => self.unmatched(
                    pattern,
                    "it leaves out nothing: correct or remove it".to_owned(),
                ),
                Ok(paths) => {
                    excluded.extend(paths);
                    continue;
                }
                Err(problem) => self.unusable(pattern, problem),
            };
            problems.push(found.with_field(format!("exclude[{index}]")));
        }
        drop(exclusions);
        self.diagnostics.extend(problems);
        if !excluded.is_empty() {
            let mut shown: Vec<_> = excluded
                .iter()
                .take(MOST_PATHS_SHOWN)
                .map(|path| self.show(path))
                .collect();
            if excluded.len() > shown.len() {
                shown.push(format!("and {} more", excluded.len() - shown.len()));
            }
            let (name, shown) = (&self.spec.name, shown.join(", "));
            let message =
                format!("archive `{name}` leaves out {shown}; Fission's CLI ignores `exclude`");
            self.diagnostics
                .push(Diagnostic::note(codes::ARCHIVE_EXCLUDES, message).with_field("exclude"));
        }
        excluded
    }

    /// Each match enters the zip under the last part of its path. Folders of one name merge.
    fn name_each(&mut self, paths: Vec<PathBuf>) -> Vec<(String, PathBuf)> {
        let named = Vec::from_iter(paths.into_iter().map(|path| (name_of(&path), path)));
        let mut first_by_name = BTreeMap::new();
        for (name, path) in &named {
            let first: &PathBuf = first_by_name.entry(name).or_insert(path);
            if first != path && !(first.is_dir() && path.is_dir()) {
                let (archive, first, second) = (&self.spec.name, self.show(first), self.show(path));
                let message = format!(
                    "in archive `{archive}`, {first} and {second} would both be named `{name}`"
                );
                let help = "the archive keeps only the file name: include its folder, or exclude one of them";
                let error = Diagnostic::error(codes::ARCHIVE_NAME_CLASH, message);
                self.diagnostics
                    .push(error.with_field("include").with_help(help));
            }
        }
        named
    }

    fn show(&self, path: &Path) -> String {
        base::relative(path, &self.root)
    }

    fn fail(&mut self, code: &str, field: &str, problem: &str) -> Option<Code> {
        let message = format!("archive `{}` {problem}", self.spec.name);
        self.diagnostics
            .push(Diagnostic::error(code, message).with_field(field));
        None
    }

    fn has_failed(&self) -> bool {
        self.diagnostics.iter().any(Diagnostic::is_error)
    }
}

fn name_of(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default();
    name.to_string_lossy().into_owned()
}

pub(super) fn is_within(path: &Path, roots: &BTreeSet<PathBuf>) -> bool {
    path.ancestors().any(|ancestor| roots.contains(ancestor))
}
