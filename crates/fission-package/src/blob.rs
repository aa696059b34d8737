//! Bytes in memory or in a file, readable at any offset from several threads.

use std::fmt;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use fission_types::{Error, Result};

use crate::errors;

#[derive(Clone)]
pub(crate) enum Blob {
    Open(Handle),
    /// Opened for each use, so that thousands of scanned files hold no descriptor.
    Disk(PathBuf),
}

#[derive(Clone)]
pub(crate) enum Handle {
    Memory(Bytes),
    File(Arc<File>),
}

impl Blob {
    pub(crate) fn memory(bytes: Bytes) -> Self {
        Self::Open(Handle::Memory(bytes))
    }

    pub(crate) fn is_on_disk(&self) -> bool {
        matches!(self, Self::Disk(_))
    }

    /// The size of a `Disk` blob, without opening it. Zero for any other.
    pub(crate) fn size_on_disk(&self) -> u64 {
        match self {
            Self::Disk(path) => path.metadata().map_or(0, |metadata| metadata.len()),
            Self::Open(_) => 0,
        }
    }

    pub(crate) fn open(&self) -> Result<Handle> {
        match self {
            Self::Open(handle) => Ok(handle.clone()),
            Self::Disk(path) => match File::open(path) {
                Ok(file) => Ok(Handle::File(Arc::new(file))),
                Err(cause) => Err(self.read_error(cause)),
            },
        }
    }

    /// A `Disk` blob existed when it was listed, so "not found" means that it was removed since.
    pub(crate) fn read_error(&self, cause: io::Error) -> Error {
        match (self, cause.kind()) {
            (Self::Disk(_), io::ErrorKind::NotFound) => errors::vanished(self),
            _ => errors::failed(format!("cannot read {self}"), cause),
        }
    }
}

impl fmt::Display for Blob {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Open(_) => formatter.write_str("the archive"),
            Self::Disk(path) => path.display().fmt(formatter),
        }
    }
}

impl Handle {
    /// Reads at most `length` bytes, starting at `offset`.
    pub(crate) fn section(&self, offset: u64, length: u64) -> Section {
        Section {
            handle: self.clone(),
            start: offset,
            length,
            position: 0,
        }
    }

    /// The bytes of a section, fewer if the data ends first.
    pub(crate) fn read_at(&self, offset: u64, length: usize) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(length)?;
        self.section(offset, length as u64)
            .read_to_end(&mut bytes)?;
        Ok(bytes)
    }
}

/// Reads until `buffer` is full or the data ends, and returns the count.
pub(crate) fn fill(reader: &mut impl Read, buffer: &mut [u8]) -> io::Result<usize> {
    let mut filled = 0;
    while filled < buffer.len() {
        match reader.read(&mut buffer[filled..]) {
            Ok(0) => break,
            Ok(count) => filled += count,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(filled)
}

pub(crate) struct Section {
    handle: Handle,
    start: u64,
    length: u64,
    position: u64,
}

impl Read for Section {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let remaining = self.length.saturating_sub(self.position);
        let wanted = buffer
            .len()
            .min(usize::try_from(remaining).unwrap_or(usize::MAX));
        if wanted == 0 {
            return Ok(0);
        }
        let buffer = &mut buffer[..wanted];
        let offset = self.start.saturating_add(self.position);
        let count = match &self.handle {
            Handle::Memory(bytes) => {
                let start = usize::try_from(offset).unwrap_or(usize::MAX);
                bytes.get(start..).unwrap_or_default().read(buffer)?
            }
            #[cfg(unix)]
            Handle::File(file) => std::os::unix::fs::FileExt::read_at(&**file, buffer, offset)?,
            #[cfg(windows)]
            Handle::File(file) => {
                std::os::windows::fs::FileExt::seek_read(&**file, buffer, offset)?
            }
        };
        self.position += count as u64;
        Ok(count)
    }
}

impl Seek for Section {
    fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
        let position = match target {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::Current(distance) => self.position.checked_add_signed(distance),
            SeekFrom::End(distance) => self.length.checked_add_signed(distance),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}

/// Fails with `InvalidData` unless the data has exactly the expected size and CRC-32.
pub(crate) struct Verified<R> {
    reader: R,
    remaining: u64,
    expected_crc: u32,
    crc: crc32fast::Hasher,
}

impl<R> Verified<R> {
    pub(crate) fn new(reader: R, size: u64, expected_crc: u32) -> Self {
        Self {
            reader,
            remaining: size,
            expected_crc,
            crc: crc32fast::Hasher::new(),
        }
    }
}

impl<R: Read> Read for Verified<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mismatch = |problem| io::Error::new(io::ErrorKind::InvalidData, problem);
        let count = self.reader.read(buffer)?;
        self.remaining = (self.remaining.checked_sub(count as u64))
            .ok_or_else(|| mismatch("it is larger than its stated size"))?;
        self.crc.update(&buffer[..count]);
        if count == 0 && !buffer.is_empty() {
            if self.remaining > 0 {
                return Err(mismatch("it is smaller than its stated size"));
            }
            if self.crc.clone().finalize() != self.expected_crc {
                return Err(mismatch("it does not match its checksum"));
            }
        }
        Ok(count)
    }
}
