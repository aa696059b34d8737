use std::fmt;
use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use fission_types::{Error, LITERAL_LIMIT, Result};
use sha2::{Digest as _, Sha256};
use tempfile::{SpooledData, SpooledTempFile};

use crate::blob::{Blob, Handle};
use crate::rules::Rules;
use crate::scan::Listed;
use crate::{Contents, Digest, Limits, errors};

/// A larger archive moves to a temporary file.
const MOST_IN_MEMORY: usize = 2 << 20;
pub(crate) const BUFFER_SIZE: usize = 128 << 10;

/// The exact bytes that a Package carries: one raw file, or a zip.
///
/// An archive is immutable, and clones share its bytes. A large one is kept in an unnamed temporary
/// file, which the system removes when the last clone is dropped or the process is killed.
#[derive(Clone)]
pub struct Archive {
    pub(crate) handle: Handle,
    size: u64,
    sha256: Digest,
}

impl Archive {
    pub(crate) fn new(handle: Handle, size: u64, sha256: Digest) -> Self {
        Self {
            handle,
            size,
            sha256,
        }
    }

    /// Wraps bytes that are already an archive, such as a Package's `literal`.
    pub fn from_bytes(bytes: impl Into<Vec<u8>>) -> Self {
        let bytes = Bytes::from(bytes.into());
        Self {
            size: bytes.len() as u64,
            sha256: Digest::of(&bytes),
            handle: Handle::Memory(bytes),
        }
    }

    /// The size in bytes.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// The SHA-256 of the bytes, which is a Package's `checksum`.
    pub fn sha256(&self) -> Digest {
        self.sha256
    }

    /// Whether the archive is small enough (below 262,144 bytes) to be inlined in the Package instead of uploaded.
    pub fn is_literal(&self) -> bool {
        self.size < LITERAL_LIMIT
    }

    /// Copies the whole archive into memory. For a large one, prefer [`reader`](Self::reader).
    ///
    /// # Errors
    /// If its temporary file cannot be read, or memory runs out.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let size = usize::try_from(self.size).unwrap_or(usize::MAX);
        (self.handle.read_at(0, size))
            .map_err(|cause| errors::failed("cannot read the archive into memory", cause))
    }

    /// Streams the bytes from the start. Readers are independent of each other.
    ///
    /// # Errors
    /// If the archive cannot be opened.
    pub fn reader(&self) -> Result<impl Read + Send + 'static + use<>> {
        Ok(self.handle.section(0, self.size))
    }

    /// Writes the archive to `path`. An existing file is replaced atomically.
    ///
    /// # Errors
    /// If `path` cannot be written.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        self.write_file(path)
            .map_err(|cause| errors::unwritable(path, cause))
    }

    fn write_file(&self, path: &Path) -> io::Result<()> {
        let mut bytes =
            io::BufReader::with_capacity(BUFFER_SIZE, self.handle.section(0, self.size));
        let existing = path.metadata().ok();
        if existing
            .as_ref()
            .is_some_and(|metadata| !metadata.is_file())
        {
            // Renaming would replace a pipe or device such as /dev/null instead of writing to it.
            return io::copy(&mut bytes, &mut File::options().write(true).open(path)?).map(drop);
        }
        let target = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        let mut draft = tempfile::Builder::new()
            .make_in(target.parent().unwrap_or(&target), |name| {
                File::create_new(name)
            })?;
        io::copy(&mut bytes, draft.as_file_mut())?;
        if let Some(metadata) = existing {
            draft.as_file().set_permissions(metadata.permissions())?;
        }
        draft
            .persist(target)
            .map(drop)
            .map_err(|failure| failure.error)
    }

    /// Lists and hashes the archive's files, under the default [`Limits`]. Ignore rules and the check
    /// for credentials do not apply.
    ///
    /// # Errors
    /// If it is empty or a damaged zip, or exceeds a limit.
    pub fn contents(&self) -> Result<Contents> {
        self.contents_with_limits(&Limits::default())
    }

    /// As [`contents`](Self::contents), under other limits.
    ///
    /// # Errors
    /// As [`contents`](Self::contents).
    pub fn contents_with_limits(&self, limits: &Limits) -> Result<Contents> {
        Contents::read_back(&self.as_file(&Rules::default())?, limits)
    }

    /// The archive as one file. It is named `code`, since the cluster does not keep a raw file's name.
    pub(crate) fn as_file(&self, rules: &Rules) -> Result<Listed> {
        Listed::given("code", Blob::Open(self.handle.clone()), rules)
    }
}

impl PartialEq for Archive {
    fn eq(&self, other: &Self) -> bool {
        self.sha256 == other.sha256
    }
}

impl fmt::Debug for Archive {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        (formatter.debug_struct("Archive"))
            .field("size", &self.size)
            .field("sha256", &self.sha256)
            .finish_non_exhaustive()
    }
}

/// Collects a stream, such as a download, into an [`Archive`] in bounded memory.
///
/// ```
/// use std::io::Write;
/// use fission_package::{ArchiveWriter, Digest};
///
/// let mut writer = ArchiveWriter::new();
/// writer.write_all(b"echo hello")?;
/// assert_eq!(writer.finish()?.sha256(), Digest::of("echo hello"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct ArchiveWriter {
    bytes: BufWriter<SpooledTempFile>,
    hasher: Sha256,
    size: u64,
    max_size: u64,
    directory: PathBuf,
}

impl ArchiveWriter {
    /// An empty writer with the default [`Limits`].
    pub fn new() -> Self {
        Self::unbounded(&Limits::default()).with_limits(&Limits::default())
    }

    /// Refuses more than `limits.max_total_size` bytes, and spools to `limits.temporary_directory`. The
    /// directory cannot change after the first write.
    #[must_use]
    pub fn with_limits(mut self, limits: &Limits) -> Self {
        self.max_size = limits.max_total_size;
        if self.size == 0 {
            self.bytes = BufWriter::with_capacity(BUFFER_SIZE, spool(limits));
            self.directory = temporary_directory(limits);
        }
        self
    }

    /// A writer with no size limit, for files whose sizes were already checked. Zip headers must not count against it.
    pub(crate) fn unbounded(limits: &Limits) -> Self {
        Self {
            bytes: BufWriter::with_capacity(BUFFER_SIZE, spool(limits)),
            hasher: Sha256::new(),
            size: 0,
            max_size: u64::MAX,
            directory: temporary_directory(limits),
        }
    }

    /// The number of bytes written so far.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// Appends all of `bytes`: `write_all` with this crate's error type.
    ///
    /// # Errors
    /// If the archive grows past the limit, or there is no room for its temporary file.
    pub fn append(&mut self, bytes: &[u8]) -> Result<()> {
        let size = self.size.saturating_add(bytes.len() as u64);
        if size > self.max_size {
            let message = format!("the archive is larger than {} bytes", self.max_size);
            return Err(errors::over_limit(message, "with_max_total_size"));
        }
        self.bytes
            .write_all(bytes)
            .map_err(|cause| no_room(&self.directory, cause))?;
        self.hasher.update(bytes);
        self.size = size;
        Ok(())
    }

    /// Completes the archive.
    ///
    /// # Errors
    /// If there is no room for the rest of its temporary file.
    pub fn finish(self) -> Result<Archive> {
        let spooled = (self.bytes.into_inner())
            .map_err(|failure| no_room(&self.directory, failure.into_error()))?;
        let handle = match spooled.into_inner() {
            SpooledData::InMemory(bytes) => Handle::Memory(bytes.into_inner().into()),
            SpooledData::OnDisk(file) => Handle::File(Arc::new(file)),
        };
        Ok(Archive {
            handle,
            size: self.size,
            sha256: Digest::finish(self.hasher),
        })
    }
}

pub(crate) fn spool(limits: &Limits) -> SpooledTempFile {
    SpooledTempFile::new_in(MOST_IN_MEMORY, temporary_directory(limits))
}

pub(crate) fn temporary_directory(limits: &Limits) -> PathBuf {
    limits
        .temporary_directory
        .clone()
        .unwrap_or_else(std::env::temp_dir)
}

pub(crate) fn no_room(directory: &Path, cause: io::Error) -> Error {
    errors::failed(
        format!("cannot write a temporary file in {}", directory.display()),
        cause,
    )
    .with_help(
        "free some space there, or choose another folder with TMPDIR or \
             `Limits::with_temporary_directory`",
    )
}

impl Default for ArchiveWriter {
    fn default() -> Self {
        Self::new()
    }
}

impl Write for ArchiveWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.append(bytes).map_err(io::Error::other)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.bytes.flush()
    }
}

impl fmt::Debug for ArchiveWriter {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("ArchiveWriter")
            .field("size", &self.size)
            .finish_non_exhaustive()
    }
}
