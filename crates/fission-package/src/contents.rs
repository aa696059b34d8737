use std::fmt;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use fission_types::{Diagnostic, Error, ErrorKind, Result};

use crate::blob::Blob;
use crate::walk::Listed;
use crate::{Archive, Digest, Entry, Limits, SourceFile};
use crate::{errors, names, pack, scan, source_file, unpack, warnings};

/// How code arrives in a function's pod.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Shape {
    /// One raw file, which loses its name and mode on the way.
    File,
    /// A zip, which Fission unpacks into a folder unless the Environment keeps archives.
    Zip,
}

/// The files of some [`Code`](crate::Code) as they were when scanned, with their hashes.
///
/// The bytes stay where they are. Reading or packing a file that has changed since is an error,
/// so an archive always matches the digest. Clones are cheap.
#[derive(Clone)]
pub struct Contents(Arc<Scanned>);

struct Scanned {
    shape: Shape,
    entries: Vec<Entry>,
    /// The raw file or ready zip that is shipped as it is, if there is one.
    original: Option<Entry>,
    digest: Digest,
    warnings: Vec<Diagnostic>,
    limits: Limits,
}

impl Contents {
    pub(crate) fn new(
        shape: Shape,
        entries: Vec<Entry>,
        original: Option<Entry>,
        limits: &Limits,
    ) -> Self {
        let digest = Digest::of_entries(shape, &entries);
        let warnings = warnings::find(shape, &entries);
        Self(Arc::new(Scanned {
            shape,
            entries,
            original,
            digest,
            warnings,
            limits: limits.clone(),
        }))
    }

    pub(crate) fn to_be_zipped(mut entries: Vec<Entry>, limits: &Limits) -> Result<Self> {
        entries.sort_unstable_by(|left, right| left.path.cmp(&right.path));
        // A file that is selected twice is still one file.
        entries
            .dedup_by(|left, right| left.path == right.path && left.blob.is_same_file(&right.blob));
        if let Some(clash) = names::find_clash(&entries) {
            return Err(errors::invalid(clash).with_help("rename one of them, or leave it out"));
        }
        Ok(Self::new(Shape::Zip, entries, None, limits))
    }

    /// Whether this is one raw file or a zip.
    pub fn shape(&self) -> Shape {
        self.0.shape
    }

    /// The files, sorted by path. There is at least one; folders are not listed.
    pub fn entries(&self) -> &[Entry] {
        &self.0.entries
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

    /// Identifies the code by its paths, execute bits and bytes, and by nothing else.
    ///
    /// A folder and anyone's zip of it have the same digest. A raw file's name and mode do not
    /// count, since the cluster keeps neither.
    pub fn digest(&self) -> Digest {
        self.0.digest
    }

    /// What is probably shipped by mistake, such as a `.env` file.
    pub fn warnings(&self) -> &[Diagnostic] {
        &self.0.warnings
    }

    /// Reads one file into memory.
    ///
    /// # Errors
    /// If there is no such file, it is over [`Limits::max_read_size`], or it has changed.
    pub fn read(&self, path: &str) -> Result<Vec<u8>> {
        let entry = self.existing(path)?;
        let (size, limit) = (entry.size(), self.0.limits.max_read_size);
        if size > limit {
            let message = format!("{path} has {size} bytes; at most {limit} are read into memory");
            return Err(errors::over_limit(message, "with_max_read_size"));
        }
        let mut bytes = Vec::new();
        (bytes.try_reserve_exact(usize::try_from(size).unwrap_or(usize::MAX)))
            .map_err(|cause| errors::failed(format!("cannot read {path}"), cause.into()))?;
        entry
            .open()?
            .read_to_end(&mut bytes)
            .map_err(|cause| entry.error(cause))?;
        Ok(bytes)
    }

    /// Reads one file as it is, or gives `None` unless it is UTF-8 with no NUL.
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

    /// Makes the archive: a raw file or ready zip unchanged, anything else as a reproducible zip.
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
            None => pack::zip(self.entries(), &self.0.limits, &mut progress),
        }
    }

    /// The same code with one file replaced, keeping its execute bit, or added.
    ///
    /// A raw file stays raw and is replaced whatever `path` is, since it has no name on the cluster.
    ///
    /// # Errors
    /// If `path` is not valid or is a folder, a raw file would be empty, a limit is exceeded, or
    /// a ready zip has changed since the scan.
    pub fn with_file(&self, path: &str, bytes: impl Into<Vec<u8>>) -> Result<Self> {
        let limits = &self.0.limits;
        let file = Listed {
            path: names::file_path(path)?,
            blob: Blob::memory(bytes.into().into()),
        };
        if self.shape() == Shape::File {
            return scan::lone_file(file, false, limits);
        }
        let mut added = scan::single_entry(file, limits)?;
        added.executable = self.entry(&added.path).is_some_and(Entry::is_executable);
        let mut entries = self.entries_to_edit()?;
        entries.retain(|entry| entry.path != added.path);
        entries.push(added);
        limits.check_count(entries.len(), "files")?;
        limits.check_total_size(entries.iter().map(Entry::size).sum())?;
        Self::to_be_zipped(entries, limits)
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
        Ok(Self::new(self.shape(), entries, original, &self.0.limits))
    }

    /// The files of a ready zip are taken from a copy, so that an edit may be saved over it.
    fn entries_to_edit(&self) -> Result<Vec<Entry>> {
        let mut entries = self.entries().to_vec();
        if self.0.original.is_some() {
            let copy = Blob::Open(self.pack()?.handle);
            entries
                .iter_mut()
                .for_each(|entry| entry.blob = copy.clone());
        }
        Ok(entries)
    }

    /// The text file to show a person: the one that `entry_point` names, else the likeliest.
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
        unpack::unpack(self.entries(), folder.as_ref())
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
