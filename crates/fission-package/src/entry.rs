use std::fmt;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use fission_types::{Error, Result};
use sha2::{Digest as _, Sha256};

use crate::blob::{self, Blob, Handle, Verified};
use crate::rules::Verdict;
use crate::signature::Signature;
use crate::unzip::Location;
use crate::{Digest, Limits, errors};

/// One file of [`Contents`](crate::Contents).
#[derive(Clone)]
pub struct Entry {
    /// The path in the archive. An empty folder's path ends in `/`.
    pub(crate) path: String,
    pub(crate) executable: bool,
    pub(crate) sums: Sums,
    pub(crate) blob: Blob,
    /// Where the file lies in `blob`, if that is a zip and not the file itself.
    pub(crate) location: Option<Location>,
    /// Whether the entry was a symbolic link. In a ready zip its bytes are the link's target.
    pub(crate) is_link: bool,
    pub(crate) verdict: Verdict,
    pub(crate) signature: Signature,
}

/// The size and hashes of some bytes. The CRC lets later reads notice a change cheaply.
#[derive(Clone, Copy)]
pub(crate) struct Sums {
    pub(crate) size: u64,
    pub(crate) crc: u32,
    pub(crate) sha256: Digest,
}

impl Sums {
    /// Hashes `reader`, and passes its first buffer of bytes to `inspect`.
    pub(crate) fn read(
        mut reader: impl Read,
        buffer: &mut [u8],
        mut inspect: impl FnMut(&[u8]),
    ) -> io::Result<Self> {
        let (mut size, mut crc, mut sha256) = (0, crc32fast::Hasher::new(), Sha256::new());
        loop {
            let count = blob::fill(&mut reader, buffer)?;
            if size == 0 {
                inspect(&buffer[..count]);
            }
            size += count as u64;
            crc.update(&buffer[..count]);
            sha256.update(&buffer[..count]);
            if count < buffer.len() {
                return Ok(Self {
                    size,
                    crc: crc.finalize(),
                    sha256: Digest::finish(sha256),
                });
            }
        }
    }
}

impl Entry {
    /// The path inside the archive, with `/` between its parts.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// The size in bytes, uncompressed.
    pub fn size(&self) -> u64 {
        self.sums.size
    }

    /// Whether the file has an execute bit.
    pub fn is_executable(&self) -> bool {
        self.executable
    }

    /// The SHA-256 of the file's bytes.
    pub fn sha256(&self) -> Digest {
        self.sums.sha256
    }

    /// Where the file is on disk, with links resolved. `None` for one in memory or inside a zip.
    pub fn disk_path(&self) -> Option<&Path> {
        match (&self.blob, self.location) {
            (Blob::Disk(path), None) => Some(path),
            _ => None,
        }
    }

    pub(crate) fn is_folder(&self) -> bool {
        self.path.ends_with('/')
    }

    /// A key that is equal for entries of the same file, on disk or in a ready zip. `None` for a file in memory.
    pub(crate) fn origin(&self) -> Option<(PathBuf, u64)> {
        match self.location {
            Some(location) => Some((PathBuf::new(), location.offset)),
            None => Some((self.disk_path()?.to_owned(), 0)),
        }
    }

    pub(crate) fn read(&self, limits: &Limits) -> Result<Vec<u8>> {
        let (path, size, limit) = (&self.path, self.size(), limits.max_read_size);
        if size > limit {
            let message = format!("{path} has {size} bytes; at most {limit} are read into memory");
            return Err(errors::over_limit(message, "with_max_read_size"));
        }
        let mut bytes = Vec::new();
        (bytes.try_reserve_exact(usize::try_from(size).unwrap_or(usize::MAX)))
            .map_err(|cause| errors::failed(format!("cannot read {path}"), cause.into()))?;
        (self.open()?.read_to_end(&mut bytes)).map_err(|cause| self.error(cause))?;
        Ok(bytes)
    }

    pub(crate) fn mode(&self) -> u32 {
        if self.executable || self.is_folder() {
            0o755
        } else {
            0o644
        }
    }

    /// The bytes that were scanned; the reader fails if they have changed since.
    pub(crate) fn open(&self) -> Result<impl Read + Send + use<>> {
        Ok(verified_reader(
            &self.blob.open()?,
            self.location,
            self.sums.size,
            self.sums.crc,
        ))
    }

    /// Passes the bytes to `sink` piece by piece.
    pub(crate) fn copy_to(&self, mut sink: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let mut reader = self.open()?;
        let capacity = self
            .size()
            .saturating_add(1)
            .min(crate::archive::BUFFER_SIZE as u64);
        let mut buffer = vec![0; capacity as usize];
        loop {
            let count = blob::fill(&mut reader, &mut buffer).map_err(|cause| self.error(cause))?;
            sink(&buffer[..count])?;
            if count < buffer.len() {
                return Ok(());
            }
        }
    }

    pub(crate) fn error(&self, cause: io::Error) -> Error {
        match (&self.blob, cause.raw_os_error()) {
            (Blob::Disk(_), None) => errors::changed(&self.blob),
            _ => self.blob.read_error(cause),
        }
    }
}

pub(crate) fn verified_reader(
    handle: &Handle,
    location: Option<Location>,
    size: u64,
    crc: u32,
) -> impl Read + Send + use<> {
    let reader = match location {
        Some(location) => location.decompress(handle),
        // One byte more, to notice a file that has grown.
        None => Box::new(handle.section(0, size.saturating_add(1))),
    };
    Verified::new(reader, size, crc)
}

impl fmt::Debug for Entry {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        (formatter.debug_struct("Entry"))
            .field("path", &self.path)
            .field("size", &self.sums.size)
            .field("executable", &self.executable)
            .finish_non_exhaustive()
    }
}
