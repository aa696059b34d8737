use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use fission_types::Result;

use crate::blob::Blob;
use crate::walk::{self, Listed, Walk};
use crate::{Archive, Contents, Limits, errors, names, scan};

/// The name given to a raw archive's one file, whose own name the cluster does not keep.
const UNNAMED_FILE: &str = "code";

/// Says where a function's code is. Nothing is read until [`scan`](Self::scan).
#[derive(Clone, Debug)]
pub struct Code {
    input: Input,
    zipped: bool,
    excluded: Vec<PathBuf>,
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
            excluded: Vec::new(),
            executables: Vec::new(),
            link_root: None,
            limits: Limits::default(),
        }
    }

    /// A file, shipped as it is (a ready zip too), or a folder, whose contents are zipped.
    ///
    /// A folder leaves out what its `.fissionignore` files name, and by default `.git`,
    /// `__pycache__`, `.DS_Store` and Terraform's folders and state. Symbolic links in it are
    /// replaced by what they lead to.
    pub fn path(path: impl Into<PathBuf>) -> Self {
        Self::new(Input::Path(path.into()))
    }

    /// One file in memory, shipped as it is: source text, a program or a ready zip.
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

    /// A zip of exactly these things on disk, each given as its path in the archive and its path
    /// on disk. A folder brings its whole tree; no ignore rules apply.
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

    /// Zips a lone file too, so that it keeps its name. A ready zip is not zipped again.
    #[must_use]
    pub fn zipped(mut self) -> Self {
        self.zipped = true;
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

    /// Lets symbolic links lead anywhere under `root`, such as a repository with shared code.
    /// A selected path that is itself a link must then lead there too.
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
    /// empty one; a link leaves the folder or loops; two files share a name; a zip is damaged or
    /// holds links or names outside its root; or one of the [`Limits`] is exceeded.
    pub fn scan(&self) -> Result<Contents> {
        let contents = self.read()?;
        self.executables
            .iter()
            .try_fold(contents, |contents, path| contents.with_executable(path))
    }

    fn read(&self) -> Result<Contents> {
        let walk = || Walk::new(&self.limits, &self.excluded, self.link_root.as_deref());
        let lone = |path, blob| scan::lone_file(Listed { path, blob }, self.zipped, &self.limits);
        match &self.input {
            Input::Path(path) => match walk::file_type(path)? {
                kind if kind.is_dir() => self.zip_of(walk().folder(path)?),
                kind if kind.is_file() => {
                    let name = path.file_name().unwrap_or_default().to_string_lossy();
                    lone(names::file_path(&name)?, Blob::Disk(walk::real_path(path)?))
                }
                _ => Err(walk::special_file(path)),
            },
            Input::Bytes(name, bytes) => lone(names::file_path(name)?, Blob::memory(bytes.clone())),
            Input::Archive(archive) => {
                lone(UNNAMED_FILE.to_owned(), Blob::Open(archive.handle.clone()))
            }
            Input::Selection(selection) => self.zip_of(walk().selection(selection)?),
            Input::Files(files) => {
                let listed = files.iter().map(|(path, bytes)| {
                    Ok(Listed {
                        path: names::file_path(path)?,
                        blob: Blob::memory(bytes.clone()),
                    })
                });
                self.zip_of(listed.collect::<Result<_>>()?)
            }
        }
    }

    fn zip_of(&self, files: Vec<Listed>) -> Result<Contents> {
        if !files.is_empty() {
            return scan::tree(files, &self.limits);
        }
        Err(match &self.input {
            Input::Path(folder) => {
                errors::invalid(format!("{} has no files to pack", folder.display()))
                    .with_help("add the function's code, or check what .fissionignore leaves out")
            }
            _ => errors::invalid("there are no files to pack"),
        })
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
