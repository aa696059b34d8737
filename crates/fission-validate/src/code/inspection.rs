//! The state of one check: the files, the target, and what has been found.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use fission_package::{Contents, Shape, decode_text_lossy};
use fission_types::{Diagnostic, Severity};

use super::finding::Finding;
use super::image::Provenance;
use super::limits::CodeLimits;
use super::paths;
use super::source::Source;
use super::target::CodeTarget;
use crate::codes;
use crate::field::near_miss;

/// After one mistake, a parser often reports many more errors that are not real.
const MOST_SYNTAX_ERRORS_PER_FILE: usize = 10;

/// Paths that every function pod has: the archive, Fission's mounts, and the image's library folders.
const IN_EVERY_POD: [&str; 6] = [
    "userfunc/deployarchive",
    "configs",
    "secrets",
    "usr",
    "opt",
    "app/vendor",
];

pub(super) struct Inspection<'a> {
    pub(super) contents: &'a Contents,
    pub(super) target: &'a CodeTarget,
    pub(super) limits: &'a CodeLimits,
    pub(super) image: Provenance,
    has_unknown_build: AtomicBool,
    bytes_read: AtomicU64,
    folders: OnceLock<HashSet<String>>,
    /// For each file name, the index of the entry with the shortest path that ends in it.
    by_name: OnceLock<HashMap<String, usize>>,
    findings: Mutex<Vec<Finding>>,
}

impl<'a> Inspection<'a> {
    pub(super) fn new(
        contents: &'a Contents,
        target: &'a CodeTarget,
        limits: &'a CodeLimits,
    ) -> Self {
        Self {
            contents,
            target,
            limits,
            image: if target.is_image_altered {
                Provenance::Custom
            } else {
                Provenance::of(&target.image)
            },
            has_unknown_build: AtomicBool::new(target.has_custom_build()),
            bytes_read: AtomicU64::new(0),
            folders: OnceLock::new(),
            by_name: OnceLock::new(),
            findings: Mutex::default(),
        }
    }

    /// The file's path, if the code is a single file and not an archive. The runtime never sees this name.
    pub(super) fn lone_file(&self) -> Option<&'a str> {
        self.paths()
            .next()
            .filter(|_| self.contents.shape() == Shape::File)
    }

    /// The entry point that Fission sends to the runtime. A version 1 environment gets none.
    pub(super) fn entry_point(&self) -> Option<&'a str> {
        (self.target.env_version != 1).then_some(self.target.entry_point.as_str())
    }

    pub(super) fn paths(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.contents.entries().iter().map(|entry| entry.path())
    }

    /// Whether the archive has a file at `path`. Always false when the code is a single file.
    pub(super) fn has_file(&self, path: &str) -> bool {
        self.contents.shape() != Shape::File && self.contents.entry(path).is_some()
    }

    pub(super) fn has_folder(&self, path: &str) -> bool {
        let folders = || {
            self.paths()
                .flat_map(paths::ancestors)
                .collect::<HashSet<_>>()
                .into_iter()
                .map(str::to_owned)
                .collect()
        };
        self.contents.shape() != Shape::File && self.folders.get_or_init(folders).contains(path)
    }

    /// A file with the same name as that of `path`, in any folder.
    pub(super) fn namesake(&self, path: &str) -> Option<&'a str> {
        let index = || {
            let mut files: Vec<_> = self.paths().enumerate().collect();
            files.sort_by_key(|(_, path)| Reverse(path.len()));
            files
                .into_iter()
                .map(|(index, path)| (paths::file_name(path).to_owned(), index))
                .collect()
        };
        let index = *self
            .by_name
            .get_or_init(index)
            .get(paths::file_name(path))?;
        Some(self.contents.entries().get(index)?.path())
    }

    /// The single top-level folder, if the user zipped a folder and not its contents. Ignores macOS metadata.
    fn wrapper(&self) -> Option<&'a str> {
        let mut own = self
            .paths()
            .filter(|path| !path.starts_with("__MACOSX/") && *path != ".DS_Store");
        let (folder, _) = own.next()?.split_once('/')?;
        own.all(|path| path.split('/').next() == Some(folder))
            .then_some(folder)
    }

    /// Whether `path`, which leads from `folder` out of the archive, may exist in the pod.
    pub(super) fn may_have_outside(&self, folder: &str, path: &str) -> bool {
        let start = if path.starts_with('/') {
            String::new()
        } else {
            format!("userfunc/deployarchive/{folder}")
        };
        // Version 1 links the server's packages beside the function.
        let linked = self
            .entry_point()
            .is_none()
            .then_some("userfunc/node_modules");
        let mounts = self
            .target
            .mounts
            .iter()
            .map(|mount| mount.trim_matches('/'));
        let mut provided = IN_EVERY_POD.into_iter().chain(linked).chain(mounts);
        paths::join(&start, path)
            .is_some_and(|path| provided.any(|root| Path::new(&path).starts_with(root)))
    }

    /// A search for a suggestion reads every name, so suggestions stop after 100 findings.
    fn is_flooded(&self) -> bool {
        self.findings
            .lock()
            .is_ok_and(|findings| findings.len() > 100)
    }

    /// The name that `wanted` was probably meant to be.
    pub(super) fn suggest<'n>(
        &self,
        wanted: &str,
        names: impl IntoIterator<Item = &'n str>,
    ) -> Option<&'n str> {
        (!self.is_flooded()).then(|| near_miss(wanted, names))?
    }

    /// The file that `path` was probably meant to be: misspelt, or in another folder.
    pub(super) fn similar_path(&self, path: &str) -> Option<&'a str> {
        if self.is_flooded() {
            return None;
        }
        let is_own = |candidate: &&str| !candidate.contains("node_modules/");
        let found =
            near_miss(path, self.paths().filter(is_own)).or(self.namesake(path).filter(is_own));
        found.filter(|_| self.lone_file().is_none())
    }

    /// A folder of this name, at any depth.
    pub(super) fn similar_folder(&self, name: &str) -> Option<&'a str> {
        let mut folders = self.paths().flat_map(paths::ancestors);
        (!self.is_flooded()).then(|| {
            folders
                .find(|folder| paths::file_name(folder) == name && !folder.starts_with("__MACOSX"))
        })?
    }

    /// Help text for a file that the code refers to but the package lacks.
    pub(super) fn missing_file_advice(&self, path: &str) -> String {
        match (self.lone_file(), self.similar_path(path)) {
            _ if path.starts_with("../") || path.starts_with('/') => {
                "that is outside the archive: deploy a folder that holds both files".to_owned()
            }
            (Some(_), _) => "only this one file is deployed: deploy the whole folder".to_owned(),
            (None, Some(similar)) => {
                format!("the archive has `{similar}`; paths must match exactly, in case too")
            }
            (None, None) => {
                "add the file to the archive, and see that no ignore rule leaves it out".to_owned()
            }
        }
    }

    /// Reads a file within the limits, or reports that it was not checked.
    pub(super) fn read(&self, path: &str) -> Option<Source> {
        let size = self.contents.entry(path)?.size();
        let (reason, help) = if size > self.limits.max_file_bytes {
            (
                format!("it is larger than {} bytes", self.limits.max_file_bytes),
                "raise `CodeLimits::max_file_bytes`",
            )
        } else if self
            .bytes_read
            .fetch_add(size, Ordering::Relaxed)
            .saturating_add(size)
            > self.limits.max_total_bytes
        {
            (
                format!(
                    "the code is larger than {} bytes in all",
                    self.limits.max_total_bytes
                ),
                "raise `CodeLimits::max_total_bytes`",
            )
        } else {
            match self.contents.read(path) {
                Ok(bytes) => return Some(Source::new(path, bytes)),
                Err(error) => (error.to_string(), "make the file readable, and check again"),
            }
        };
        self.report(Finding::not_checked("the file", &reason, help).in_file(path));
        None
    }

    /// Reads a code file. If the runtime cannot read its encoding or line ends, this reports that and returns the
    /// decoded text, so that checking can go on.
    pub(super) fn read_code(&self, path: &str, ends_lines_at_cr: bool) -> Option<Source> {
        let source = self.read(path)?;
        let has_cr_only =
            !source.bytes.contains(&b'\n') && source.bytes.trim_ascii_end().contains(&b'\r');
        let (fault, help) = match source.bytes[..] {
            [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] | [_, 0, _, 0, ..] | [0, _, 0, _, ..] => {
                ("is saved as UTF-16", "save it as UTF-8")
            }
            _ if has_cr_only && !ends_lines_at_cr => {
                ("has CR line ends", "save it with LF line ends")
            }
            _ => return Some(source),
        };
        let message = format!("the file {fault}, which the runtime cannot read");
        let meant = Source::new(path, decode_text_lossy(&source.bytes).replace('\0', ""));
        let start = Arc::new(Source::new(
            path,
            meant.bytes.split(|byte| *byte == b'\n').next()?,
        ));
        self.report(Finding::new(codes::SOURCE_ENCODING, message, help).at(&start, 0));
        Some(meant)
    }

    pub(super) fn read_shared(&self, path: &str) -> Option<Arc<Source>> {
        self.read(path).map(Arc::new)
    }

    /// Records that the build runs the user's own code, which may create or change any file.
    pub(super) fn expect_unknown_build(&self) {
        self.has_unknown_build.store(true, Ordering::Relaxed);
    }

    pub(super) fn has_unknown_build(&self) -> bool {
        self.has_unknown_build.load(Ordering::Relaxed)
    }

    pub(super) fn report(&self, finding: Finding) {
        let mut findings = self.findings.lock().unwrap_or_else(PoisonError::into_inner);
        // Bounds memory. The cap is far above what is shown, and higher for errors than for warnings.
        let room = self.limits.max_diagnostics.max(100).saturating_mul(
            if finding.severity(self.image) == Severity::Error {
                40
            } else {
                20
            },
        );
        if findings.len() < room {
            findings.push(finding);
        }
    }

    /// Runs `look` and discards its findings, which may be about files that the runtime would not load.
    pub(super) fn quietly<T>(&self, look: impl FnOnce(&Inspection<'_>) -> T) -> T {
        look(&Inspection::new(self.contents, self.target, self.limits))
    }

    /// Reports that a language's parser is not compiled in.
    #[cfg(not(all(
        feature = "python",
        feature = "javascript",
        feature = "ruby",
        feature = "php",
        feature = "go"
    )))]
    pub(super) fn report_parser_off(&self, feature: &str) {
        let help = format!("turn on the cargo feature `{feature}`");
        self.report(Finding::not_checked(
            "the code",
            "its parser is not part of this build",
            &help,
        ));
    }

    pub(super) fn into_diagnostics(self, is_allowed: impl Fn(&str) -> bool) -> Vec<Diagnostic> {
        let (image, has_unknown_build, lone_file) =
            (self.image, self.has_unknown_build(), self.lone_file());
        let wrapper = self.wrapper();
        let mut findings: Vec<_> = self
            .findings
            .into_inner()
            .unwrap_or_else(PoisonError::into_inner)
            .into_iter()
            .filter(|finding| !is_allowed(finding.code))
            .map(|mut finding| {
                let is_missing = matches!(
                    finding.code,
                    codes::IMPORT_NOT_FOUND | codes::ENTRY_POINT_FILE_MISSING | codes::BUILD_FAILS
                );
                if let Some(folder) = wrapper.filter(|_| is_missing) {
                    finding.help = format!(
                        "all the code is inside `{folder}/`: zip the folder's \
                        contents, not the folder. Otherwise, {}",
                        finding.help
                    );
                }
                let may_be_mended = has_unknown_build && !finding.survives_build;
                finding.doubtful_if(may_be_mended).or_in_file(lone_file)
            })
            .collect();
        findings.sort_by(|left, right| {
            (left.identity(), left.certain).cmp(&(right.identity(), right.certain))
        });
        findings.dedup_by(|later, first| later.identity() == first.identity());
        let limit = self.limits.max_diagnostics.max(1);
        if findings.len() > limit {
            let reason = format!(
                "at least {} more problems are not shown",
                findings.len() - limit
            );
            findings.sort_by_key(|finding| finding.severity(image) != Severity::Error);
            findings.truncate(limit);
            findings.push(Finding::not_checked(
                "the rest",
                &reason,
                "fix these, or raise `CodeLimits::max_diagnostics`",
            ));
        }
        findings
            .into_iter()
            .map(|finding| finding.into_diagnostic(image))
            .collect()
    }
}

/// Turns a parser's errors into findings, keeping only the first on each line and a few in all.
pub(super) fn first_of_each_line<T>(
    source: &Arc<Source>,
    errors: impl IntoIterator<Item = (usize, T)>,
    finding: impl Fn(T) -> Finding,
) -> Vec<Finding> {
    let mut lines = HashSet::new();
    let line_of = |offset: usize| source.line_of(offset.min(source.bytes.trim_ascii_end().len()));
    errors
        .into_iter()
        .filter(|(offset, _)| lines.insert(line_of(*offset)))
        .take(MOST_SYNTAX_ERRORS_PER_FILE)
        .map(|(offset, error)| finding(error).at(source, offset))
        .collect()
}
