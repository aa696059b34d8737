use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use fission_types::{Diagnostic, Result};

use crate::blob::Blob;
use crate::rules::{Rules, Verdict};
use crate::scan::Listed;
use crate::signature::Signature;
use crate::walk::{self, Walk};
use crate::{Archive, Contents, Entry, Limits, errors, guards, launchers, names, scan, sift};

/// The location of a function's code. Nothing is read until [`scan`](Self::scan).
///
/// For every kind of source, `.fissionignore` files and the default rules leave files out. Credentials
/// such as `.env` and private keys are refused, unless a `!` rule includes them.
#[derive(Clone, Debug)]
pub struct Code {
    input: Input,
    zipped: bool,
    folders: Vec<(String, PathBuf)>,
    dependencies: Vec<(String, PathBuf)>,
    ignore_rules: Vec<String>,
    excluded: Vec<PathBuf>,
    expected: Vec<String>,
    executables: Vec<String>,
    link_root: Option<PathBuf>,
    limits: Limits,
}

#[derive(Clone)]
enum Input {
    Path(PathBuf),
    Bytes(String, Bytes),
    Files(Arc<[(String, Bytes)]>),
    Selection(Arc<[(String, PathBuf)]>),
    Archive(Archive),
}

impl Code {
    fn new(input: Input) -> Self {
        Self {
            input,
            zipped: false,
            folders: Vec::new(),
            dependencies: Vec::new(),
            ignore_rules: Vec::new(),
            excluded: Vec::new(),
            expected: Vec::new(),
            executables: Vec::new(),
            link_root: None,
            limits: Limits::default(),
        }
    }

    /// A file, which is shipped unchanged even if it is a zip, or a folder, whose contents are zipped.
    ///
    /// Symbolic links in a folder are replaced by their targets, which may be anywhere in the same repository.
    pub fn path(path: impl Into<PathBuf>) -> Self {
        Self::new(Input::Path(path.into()))
    }

    /// One file in memory, shipped unchanged: source text, a program or a zip.
    pub fn bytes(file_name: impl Into<String>, bytes: impl Into<Vec<u8>>) -> Self {
        Self::new(Input::Bytes(file_name.into(), bytes.into().into()))
    }

    /// A zip of files in memory, each given as its path in the archive and its bytes.
    pub fn files(files: impl IntoIterator<Item = (impl Into<String>, impl Into<Vec<u8>>)>) -> Self {
        let files = files
            .into_iter()
            .map(|(path, bytes)| (path.into(), bytes.into().into()));
        Self::new(Input::Files(files.collect()))
    }

    /// A zip of files and folders on disk, each given as its path in the archive and its path on disk.
    /// A folder is added with its contents. The ignore rules also apply to the listed paths themselves.
    pub fn selection(
        selection: impl IntoIterator<Item = (impl Into<String>, impl Into<PathBuf>)>,
    ) -> Self {
        let selection = selection
            .into_iter()
            .map(|(name, path)| (name.into(), path.into()));
        Self::new(Input::Selection(selection.collect()))
    }

    /// An existing archive, shipped as it is. If it is not a zip, its one file is named `code`.
    pub fn archive(archive: Archive) -> Self {
        Self::new(Input::Archive(archive))
    }

    /// Zips a single file too, so that it keeps its name. A file that is already a zip is not zipped again.
    #[must_use]
    pub fn zipped(mut self) -> Self {
        self.zipped = true;
        self
    }

    /// Adds shared code: the folder or file `on_disk` goes to `path` in the archive, which is then
    /// always a zip. Two files at one path are an error.
    #[must_use]
    pub fn with_folder(mut self, path: impl Into<String>, on_disk: impl Into<PathBuf>) -> Self {
        self.folders.push((path.into(), on_disk.into()));
        self
    }

    /// As [`with_folder`](Self::with_folder), for a folder that a package manager has filled. Ignore rules and
    /// the check for credentials do not apply there. Only caches such as `__pycache__` are left out.
    #[must_use]
    pub fn with_dependencies(
        mut self,
        path: impl Into<String>,
        on_disk: impl Into<PathBuf>,
    ) -> Self {
        self.dependencies.push((path.into(), on_disk.into()));
        self
    }

    /// Adds lines in gitignore syntax, for paths in the archive. They outrank `.fissionignore` files.
    #[must_use]
    pub fn with_ignore_rules(mut self, rules: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.ignore_rules.extend(rules.into_iter().map(Into::into));
        self
    }

    /// Declares that the archive should have a file or folder at `path`. If it does not, a deploy
    /// refuses to replace live code that has that path. See [`Contents::missing`].
    #[must_use]
    pub fn expecting(mut self, path: impl Into<String>) -> Self {
        self.expected.push(path.into());
        self
    }

    /// Leaves a file or folder on disk out of a folder or selection, such as the output file.
    #[must_use]
    pub fn excluding(mut self, path: impl Into<PathBuf>) -> Self {
        self.excluded.push(path.into());
        self
    }

    /// Gives the file at this path in the archive its execute bit, which files in memory and
    /// files on Windows do not have.
    #[must_use]
    pub fn with_executable(mut self, path: impl Into<String>) -> Self {
        self.executables.push(path.into());
        self
    }

    /// Treats `root` like a repository's root: symbolic links may lead anywhere under it, and ignore files are
    /// read up to it. A path that is given under `root` must not resolve to a place outside it.
    #[must_use]
    pub fn with_link_root(mut self, root: impl Into<PathBuf>) -> Self {
        self.link_root = Some(root.into());
        self
    }

    /// Replaces the default limits, for the scan and for everything done with its result.
    #[must_use]
    pub fn with_limits(mut self, limits: Limits) -> Self {
        self.limits = limits;
        self
    }

    /// Lists and hashes every file, in parallel. Nothing is compressed or written.
    ///
    /// # Errors
    /// If a path is missing, unreadable or not a regular file; there is no file, or only a lone
    /// empty one; a file is a credential; a link leaves the repository or loops; two files share a
    /// name; an archive is damaged or not a zip; or one of the [`Limits`] is exceeded.
    pub fn scan(&self) -> Result<Contents> {
        let mut executables = self.executables.iter();
        let contents =
            executables.try_fold(self.read()?, |code, path| code.with_executable(path))?;
        Ok(contents.expecting(&self.expected))
    }

    fn read(&self) -> Result<Contents> {
        let (limits, rules) = (&self.limits, Rules::own(&self.ignore_rules)?);
        let mut walk = Walk::new(limits, &rules, &self.excluded, self.link_root.as_deref());
        for (path, on_disk) in &self.folders {
            walk.add_given(path, on_disk)?;
        }
        for (path, on_disk) in &self.dependencies {
            walk.add_dependencies(path, on_disk)?;
        }
        let in_memory = |(path, bytes): (&String, &Bytes)| {
            Listed::given(path, Blob::memory(bytes.clone()), &rules.below(path))
        };
        let (file, outside) = match &self.input {
            Input::Path(path) if !path.is_dir() => walk.lone_file(&walk::name_of(path), path)?,
            Input::Bytes(name, bytes) => (in_memory((name, bytes))?, Rules::default()),
            Input::Archive(archive) => (archive.as_file(&rules.below("code"))?, Rules::default()),
            Input::Path(folder) => {
                walk.add_given("", folder)?;
                return self.zip_of(Vec::new(), &walk);
            }
            Input::Selection(selection) => {
                for (name, path) in selection.iter() {
                    walk.add_selected(name, path)?;
                }
                return self.zip_of(Vec::new(), &walk);
            }
            Input::Files(files) => {
                let files = files.iter().map(|(path, bytes)| in_memory((path, bytes)));
                let mut entries = scan::entries(&files.collect::<Result<Vec<_>>>()?, limits)?;
                names::sort(&mut entries);
                sift::judge(&mut entries, &rules, limits)?;
                entries.retain(|entry| !entry.verdict.is_left_out());
                return self.zip_of(entries, &walk);
            }
        };
        let whole = scan::lone_file(&file, limits)?;
        if let Some(inside) = scan::zip_entries(&whole, limits)? {
            return self.ready_zip(whole, inside, [&rules, &outside], &walk);
        }
        guards::refuse_other_archives(&whole)?;
        if self.zipped || self.has_additions() {
            return self.zip_of(vec![whole], &walk);
        }
        guards::refuse_credentials(std::slice::from_ref(&whole))?;
        Ok(Contents::untouched(whole, None, limits))
    }

    fn has_additions(&self) -> bool {
        !self.folders.is_empty() || !self.dependencies.is_empty()
    }

    /// A *ready zip*, one that the caller supplies, is shipped unchanged. It is zipped again only if it
    /// has private files, links or Windows separators, or if folders are added to it.
    fn ready_zip(
        &self,
        whole: Entry,
        mut entries: Vec<Entry>,
        [rules, outside]: [&Rules; 2],
        walk: &Walk<'_>,
    ) -> Result<Contents> {
        let from_windows = entries.iter().any(|entry| entry.path.contains('\\'));
        if from_windows {
            entries = Result::from_iter(entries.into_iter().map(sift::with_slashes))?;
            names::sort(&mut entries);
        }
        sift::judge(&mut entries, rules, &self.limits)?;
        sift::judge_credentials(&mut entries, outside);
        let reason = entries.iter().find_map(|entry| match entry.verdict {
            Verdict::Private => Some(format!("without {}", entry.path)),
            _ if entry.is_link => Some(format!("with a copy for the link {}", entry.path)),
            _ => from_windows.then(|| "with `/` between folders".to_owned()),
        });
        if reason.is_none() && !self.has_additions() {
            guards::refuse_credentials(&entries)?;
            return Ok(Contents::untouched(whole, Some(entries), &self.limits));
        }
        entries.retain(|entry| !entry.verdict.is_left_out());
        let note = reason.map(|reason| {
            let message = format!("{} is zipped again, {reason}", whole.path);
            Diagnostic::note("zipped-again", errors::one_line(&message))
        });
        let contents = self.zip_of(sift::follow_links(&entries, &self.limits)?, walk)?;
        Ok(contents.with_warning(note))
    }

    /// A zip of `entries` and of what the walk has found.
    fn zip_of(&self, mut entries: Vec<Entry>, walk: &Walk<'_>) -> Result<Contents> {
        let is_earlier_output = |entry: &Entry| {
            (entry.signature, entry.verdict) == (Signature::OwnZip, Verdict::Found)
                && !names::is_dependency(&entry.path)
        };
        entries.extend(scan::entries(&walk.files, &self.limits)?);
        entries.retain(|entry| !is_earlier_output(entry));
        if entries.iter().all(Entry::is_folder) {
            let message = match &self.input {
                Input::Path(path) => format!("{} has no files to pack", path.display()),
                _ => "there are no files to pack".to_owned(),
            };
            return Err(errors::invalid(message)
                .with_help("add the function's code, or check what .fissionignore leaves out"));
        }
        guards::refuse_credentials(&entries)?;
        launchers::substitute(&mut entries, &self.limits)?;
        Contents::to_be_zipped(entries, &self.limits)
    }
}

/// Code can hold secrets, so only names are shown.
impl fmt::Debug for Input {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Path(path) => path.fmt(formatter),
            Self::Bytes(name, bytes) => write!(formatter, "{name:?} ({} bytes)", bytes.len()),
            Self::Files(files) => formatter
                .debug_list()
                .entries(files.iter().map(|(path, _)| path))
                .finish(),
            Self::Selection(selection) => selection.fmt(formatter),
            Self::Archive(archive) => archive.fmt(formatter),
        }
    }
}
