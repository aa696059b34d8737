use std::fmt;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use fission_types::{Diagnostic, Error, ErrorKind, Result};

use crate::blob::Blob;
use crate::rules::{Rules, Verdict};
use crate::scan::Listed;
use crate::{Archive, Code, Digest, Entry, Limits, SourceFile};
use crate::{errors, guards, names, pack, scan, source_file, unpack};

/// How code arrives in a function's pod.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Shape {
    /// One raw file. The cluster keeps neither its name nor its mode.
    File,
    /// A zip, which Fission unpacks into a folder unless the Environment keeps archives.
    Zip,
}

/// The files of some [`Code`] as they were when scanned, with their hashes.
///
/// The files' bytes are not copied. Reading or packing a file that has changed since the scan is an
/// error, so an archive always matches the digest. Clones are cheap.
#[derive(Clone)]
pub struct Contents(Arc<Scanned>);

#[derive(Clone)]
struct Scanned {
    shape: Shape,
    /// The files, and then the empty folders.
    entries: Vec<Entry>,
    file_count: usize,
    /// The raw file or ready zip that is shipped as it is, if there is one.
    original: Option<Entry>,
    digest: Digest,
    warnings: Vec<Diagnostic>,
    missing: Vec<String>,
    limits: Limits,
}

impl Contents {
    /// `entries` are sorted by path.
    fn new(
        shape: Shape,
        mut entries: Vec<Entry>,
        original: Option<Entry>,
        limits: &Limits,
    ) -> Self {
        entries.sort_by_key(Entry::is_folder);
        Self(Arc::new(Scanned {
            shape,
            file_count: entries.partition_point(|entry| !entry.is_folder()),
            digest: Digest::of_entries(shape, &entries),
            entries,
            original,
            warnings: Vec::new(),
            missing: Vec::new(),
            limits: limits.clone(),
        }))
    }

    /// A file that is shipped as it is, with its entries if it is a zip.
    pub(crate) fn untouched(whole: Entry, inside: Option<Vec<Entry>>, limits: &Limits) -> Self {
        match inside {
            Some(entries) => Self::new(Shape::Zip, entries, Some(whole), limits),
            None => Self::new(Shape::File, vec![whole.clone()], Some(whole), limits),
        }
    }

    /// Reads an archive without applying ignore rules or refusing credentials.
    pub(crate) fn read_back(file: &Listed, limits: &Limits) -> Result<Self> {
        let whole = scan::lone_file(file, limits)?;
        let inside = scan::zip_entries(&whole, limits)?;
        Ok(Self::untouched(whole, inside, limits))
    }

    pub(crate) fn to_be_zipped(mut entries: Vec<Entry>, limits: &Limits) -> Result<Self> {
        names::sort(&mut entries);
        // A file that is selected twice is still one file.
        entries.dedup_by(|left, right| {
            left.path == right.path && left.origin().is_some() && left.origin() == right.origin()
        });
        if let Some(clash) = names::find_clash(&entries) {
            return Err(errors::invalid(clash).with_help("rename one of them, or leave it out"));
        }
        let contents = Self::new(Shape::Zip, entries, None, limits);
        limits.check_count(contents.entries().len(), "files")?;
        limits.check_total_size(contents.size())?;
        Ok(contents)
    }

    pub(crate) fn with_warning(mut self, warning: Option<Diagnostic>) -> Self {
        Arc::make_mut(&mut self.0).warnings.extend(warning);
        self
    }

    /// Records which of `paths` are missing.
    pub(crate) fn expecting(mut self, paths: &[String]) -> Self {
        let missing = paths.iter().filter(|path| !self.contains(path)).cloned();
        Arc::make_mut(&mut self.0).missing = missing.collect();
        self
    }

    pub(crate) fn files_and_folders(&self) -> &[Entry] {
        &self.0.entries
    }

    pub(crate) fn limits(&self) -> &Limits {
        &self.0.limits
    }

    /// Whether this is one raw file or a zip.
    pub fn shape(&self) -> Shape {
        self.0.shape
    }

    /// The files, sorted by path. There is at least one; folders are not listed.
    pub fn entries(&self) -> &[Entry] {
        &self.0.entries[..self.0.file_count]
    }

    /// The folders that hold nothing, sorted by path.
    pub fn empty_folders(&self) -> impl Iterator<Item = &str> {
        let folders = self.0.entries[self.0.file_count..].iter();
        folders.map(|folder| folder.path().trim_end_matches('/'))
    }

    /// Whether there is a file or a folder at this path.
    pub fn contains(&self, path: &str) -> bool {
        let folder = format!("{path}/");
        let holds = |sorted: &[Entry]| {
            let first = sorted.get(sorted.partition_point(|entry| entry.path < folder));
            first.is_some_and(|entry| entry.path.starts_with(&folder))
        };
        let (files, folders) = self.0.entries.split_at(self.0.file_count);
        self.entry(path).is_some() || holds(files) || holds(folders)
    }

    /// The paths given to [`Code::expecting`](crate::Code::expecting) that are not there.
    pub fn missing(&self) -> &[String] {
        &self.0.missing
    }

    /// The file at exactly this path.
    pub fn entry(&self, path: &str) -> Option<&Entry> {
        let index = self
            .entries()
            .binary_search_by(|entry| entry.path().cmp(path))
            .ok()?;
        self.entries().get(index)
    }

    /// The size of all files together, uncompressed.
    pub fn size(&self) -> u64 {
        self.entries().iter().map(Entry::size).sum()
    }

    /// A digest of the code's paths, execute bits and bytes, and of nothing else.
    ///
    /// A folder and any tool's zip of it have the same digest. A raw file's name and mode do not count,
    /// since the cluster keeps neither.
    pub fn digest(&self) -> Digest {
        self.0.digest
    }

    /// Notes from the scan. There is one if a zip that the caller supplied had to be zipped again.
    pub fn warnings(&self) -> &[Diagnostic] {
        &self.0.warnings
    }

    /// Reads one file into memory.
    ///
    /// # Errors
    /// If there is no such file, it is over [`Limits::max_read_size`], or it has changed.
    pub fn read(&self, path: &str) -> Result<Vec<u8>> {
        self.existing(path)?.read(&self.0.limits)
    }

    /// Reads one file as text, unaltered. `None` if it is not UTF-8 or contains a NUL.
    ///
    /// # Errors
    /// As [`read`](Self::read).
    pub fn read_text(&self, path: &str) -> Result<Option<String>> {
        let text = String::from_utf8(self.read(path)?).ok();
        Ok(text.filter(|text| !text.contains('\0')))
    }

    /// Streams one file of any size. If the file has changed, the reader fails at its end.
    ///
    /// # Errors
    /// If there is no such file, or it cannot be opened.
    pub fn reader(&self, path: &str) -> Result<impl Read + Send + 'static + use<>> {
        self.existing(path)?.open()
    }

    fn existing(&self, path: &str) -> Result<&Entry> {
        self.entry(path).ok_or_else(|| {
            Error::new(
                ErrorKind::NotFound,
                format!("the code has no file {path:?}"),
            )
        })
    }

    /// Makes the archive. A raw file or a supplied zip is unchanged, and anything else becomes a reproducible zip.
    ///
    /// # Errors
    /// If a file has changed or vanished since the scan, or there is no room for a temporary file.
    pub fn pack(&self) -> Result<Archive> {
        self.pack_with_progress(|_, _| {})
    }

    /// As [`pack`](Self::pack), calling `progress(done, total)` with counts of input bytes.
    ///
    /// # Errors
    /// As [`pack`](Self::pack).
    pub fn pack_with_progress(&self, mut progress: impl FnMut(u64, u64)) -> Result<Archive> {
        match &self.0.original {
            Some(original) => pack::copy(original, &self.0.limits, &mut progress),
            None => pack::zip(self.files_and_folders(), self.limits(), &mut progress),
        }
    }

    /// Returns a copy with one file added or replaced. A replaced file keeps its execute bit.
    ///
    /// A raw file stays raw and is replaced whatever `path` is, since it has no name on the cluster.
    ///
    /// # Errors
    /// If `path` is not valid or is a folder, a raw file would be empty, a limit is exceeded, or a
    /// supplied zip has changed since the scan. Also if the new file is a credential.
    pub fn with_file(&self, path: &str, bytes: impl Into<Vec<u8>>) -> Result<Self> {
        let limits = &self.0.limits;
        let mut file = Listed::given(path, Blob::memory(bytes.into().into()), &Rules::default())?;
        let replaced = self.entry(&file.path);
        // Editing a credential file is allowed, since someone already chose to ship it.
        if replaced.is_some_and(guards::is_credential) {
            file.verdict = Verdict::Insisted;
        }
        if self.shape() == Shape::File {
            let edited = Self::read_back(&file, limits)?;
            return guards::refuse_credentials(edited.entries()).map(|()| edited);
        }
        let mut added = scan::single_entry(&file, limits)?;
        guards::refuse_credentials(std::slice::from_ref(&added))?;
        added.executable = replaced.is_some_and(Entry::is_executable);
        let mut entries = self.entries_to_edit()?;
        entries.retain(|entry| entry.path != added.path);
        entries.push(added);
        Self::to_be_zipped(entries, limits)
    }

    /// If one top-level folder holds every file, as in a zip of a folder, returns that folder's
    /// contents. A runtime looks for code at the archive's root. The files are read into memory.
    ///
    /// `None` if there is no such folder, or if `entry_point` points into it, which shows that it is intended.
    ///
    /// # Errors
    /// As [`Contents::read`].
    pub fn inside_folder(&self, entry_point: &str) -> Result<Option<Code>> {
        let is_code = |entry: &&Entry| !entry.path().starts_with("__MACOSX/");
        let entries = Vec::from_iter(self.entries().iter().filter(is_code));
        let Some((folder, _)) = entries.first().and_then(|it| it.path().split_once('/')) else {
            return Ok(None);
        };
        let inside = |entry: &&Entry| {
            Some(
                entry
                    .path()
                    .strip_prefix(folder)?
                    .strip_prefix('/')?
                    .to_owned(),
            )
        };
        let Some(paths) = entries.iter().map(inside).collect::<Option<Vec<_>>>() else {
            return Ok(None);
        };
        // `shop.main` names the file `shop.py` as well as the package `shop`.
        let has_namesake = paths
            .iter()
            .any(|path| path.split_once('.').is_some_and(|it| it.0 == folder));
        let leads_inside = entry_point.strip_prefix(folder).is_some_and(|rest| {
            rest.starts_with('/')
                || rest.matches('.').count() > 1
                || (rest.starts_with('.') && !has_namesake)
        });
        if leads_inside {
            return Ok(None);
        }
        let files = paths.iter().zip(&entries);
        let read = files
            .clone()
            .map(|(path, entry)| Ok((path, self.read(entry.path())?)));
        let code =
            Code::files(read.collect::<Result<Vec<_>>>()?).with_limits(self.0.limits.clone());
        let executables = files.filter(|(_, entry)| entry.is_executable());
        Ok(Some(
            executables.fold(code, |code, (path, _)| code.with_executable(path)),
        ))
    }

    pub(crate) fn with_executable(self, path: &str) -> Result<Self> {
        let path = names::file_path(path)?;
        if self.existing(&path)?.executable {
            return Ok(self);
        }
        let (mut entries, original) = match self.shape() {
            Shape::File => (self.entries().to_vec(), self.0.original.clone()),
            Shape::Zip => (self.entries_to_edit()?, None),
        };
        entries
            .iter_mut()
            .for_each(|entry| entry.executable |= entry.path == path);
        let edited = Self::new(self.shape(), entries, original, &self.0.limits);
        Ok(edited.with_warning(self.warnings().first().cloned()))
    }

    /// A ready zip's entries are read from a copy, so that the edited archive can be saved over the original.
    fn entries_to_edit(&self) -> Result<Vec<Entry>> {
        let mut entries = self.0.entries.clone();
        if self.0.original.is_some() {
            let copy = Blob::Open(self.pack()?.handle);
            entries
                .iter_mut()
                .for_each(|entry| entry.blob = copy.clone());
        }
        Ok(entries)
    }

    /// The main source file, for display: the text file that `entry_point` names, or else the best guess.
    ///
    /// `None` if no file is UTF-8 text. For a Package with two archives see [`SourceFile::find`].
    pub fn main_source(&self, entry_point: &str) -> Option<SourceFile> {
        source_file::main_source(self, entry_point)
    }

    /// Writes the files under `folder`, creating it if needed. Nothing is ever overwritten.
    ///
    /// # Errors
    /// If a file exists already, a link is in the way, writing fails, or a file has changed.
    /// The files written until then remain.
    pub fn unpack(&self, folder: impl AsRef<Path>) -> Result<()> {
        unpack::unpack(&self.0.entries, folder.as_ref())
    }
}

impl fmt::Debug for Contents {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        (formatter.debug_struct("Contents"))
            .field("shape", &self.shape())
            .field("files", &self.entries().len())
            .field("digest", &self.digest())
            .finish_non_exhaustive()
    }
}
