//! Turns scanned files into an archive.
//!
//! Files are grouped into batches by size alone. Each batch is zipped by itself and the parts are
//! merged in order, so the thread count changes no byte. Unlike a `PreparedZipFile` for each file,
//! a part reuses one compressor and need not fit in memory.

use std::io::{self, Read, Seek, SeekFrom, Write};

use fission_types::{Error, Result};
use flate2::{Compress, Compression, FlushCompress, Status};
use tempfile::SpooledTempFile;
use zip::result::ZipError;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, DateTime, System, ZipArchive, ZipWriter};

use crate::blob::Blob;
use crate::{Archive, ArchiveWriter, Entry, Limits, archive, errors, names, parallel};

/// Each batch allocates a compressor, and glibc seldom reuses that memory, so batches must be few.
pub(crate) const BATCH_SIZE: u64 = 2 << 20;
/// Opening a file costs about as much as compressing this many bytes.
const COST_OF_A_FILE: u64 = 2 << 10;
/// How many batches may wait to be merged, so that threads stay busy while one compresses a large file.
/// Each holds at most 2 MiB of memory.
const BATCHES_AHEAD: usize = 16;
/// On dependency trees this is as small as `zip`'s default level, in well under half the time.
pub(crate) const LEVEL: i64 = 4;
/// Far enough below 4 GiB that a smaller file cannot pass 4 GiB by being deflated.
const ZIP64_FROM: u64 = 0xF000_0000;
const SAMPLE_SIZE: usize = 4 << 10;
const MOST_SAMPLES: u64 = 32;
/// Deflating these takes long and saves next to nothing.
const COMPRESSED_EXTENSIONS: [&str; 15] = [
    "7z", "bz2", "gif", "gz", "jar", "jpeg", "jpg", "png", "tgz", "webp", "whl", "woff2", "xz",
    "zip", "zst",
];

type Progress<'a> = &'a mut dyn FnMut(u64, u64);

/// Ships a file as it is, from a copy that cannot change between signing and uploading.
pub(crate) fn copy(file: &Entry, limits: &Limits, progress: Progress<'_>) -> Result<Archive> {
    if let Blob::Open(handle) = &file.blob {
        progress(file.size(), file.size());
        return Ok(Archive::new(handle.clone(), file.size(), file.sha256()));
    }
    let mut writer = ArchiveWriter::unbounded(limits);
    file.copy_to(|bytes| {
        writer.append(bytes)?;
        progress(writer.size(), file.size());
        Ok(())
    })?;
    writer.finish()
}

pub(crate) fn zip(entries: &[Entry], limits: &Limits, progress: Progress<'_>) -> Result<Archive> {
    zip_with(entries, limits, progress, options_for)
}

pub(crate) fn zip_with(
    entries: &[Entry],
    limits: &Limits,
    progress: Progress<'_>,
    options: fn(&Entry) -> SimpleFileOptions,
) -> Result<Archive> {
    let size_of = |files: &[Entry]| files.iter().map(Entry::size).sum::<u64>();
    let (mut done, total) = (0, size_of(entries));
    let failed = |cause| write_error(limits, cause);
    let threads = limits.thread_count();
    // The zip is written as a stream, so that it is hashed as it is written.
    let mut whole = ZipWriter::new_stream(FailOnce::new(ArchiveWriter::unbounded(limits)));
    progress(done, total);
    parallel::map_in_order(
        batches(entries).into_iter(),
        threads,
        BATCHES_AHEAD.max(threads),
        |batch| Ok((zip_batch(batch, limits, options)?, size_of(batch))),
        |(part, size)| {
            whole.merge_archive(part).map_err(failed)?;
            done += size;
            progress(done, total);
            Ok(())
        },
    )?;
    whole.finish().map_err(failed)?.into_inner().inner.finish()
}

/// Splits `entries` into batches. A file larger than `BATCH_SIZE` gets a batch of its own.
fn batches(entries: &[Entry]) -> Vec<&[Entry]> {
    let (mut batches, mut start, mut cost) = (Vec::new(), 0, 0);
    for (index, entry) in entries.iter().enumerate() {
        if cost > 0 && cost + entry.size() > BATCH_SIZE {
            batches.push(&entries[start..index]);
            (start, cost) = (index, 0);
        }
        cost += entry.size() + COST_OF_A_FILE;
    }
    batches.push(&entries[start..]);
    batches
}

fn zip_batch(
    batch: &[Entry],
    limits: &Limits,
    options: fn(&Entry) -> SimpleFileOptions,
) -> Result<ZipArchive<FailOnce<SpooledTempFile>>> {
    let failed = |cause| write_error(limits, cause);
    let mut part = ZipWriter::new(FailOnce::new(archive::spool(limits)));
    for entry in batch {
        if entry.is_folder() {
            part.add_directory(&entry.path, options(entry))
                .map_err(failed)?;
            continue;
        }
        part.start_file(&entry.path, options(entry))
            .map_err(failed)?;
        entry.copy_to(|bytes| part.write_all(bytes).map_err(|cause| failed(cause.into())))?;
    }
    part.finish_into_readable().map_err(failed)
}

/// Nothing here depends on the clock or on the system that packs.
pub(crate) fn options_for(entry: &Entry) -> SimpleFileOptions {
    // The second of January is within the format's range in every time zone.
    let date = DateTime::from_date_and_time(1980, 1, 2, 0, 0, 0).unwrap_or_default();
    let options = SimpleFileOptions::DEFAULT
        .system(System::Unix)
        .unix_permissions(entry.mode())
        .last_modified_time(date)
        .large_file(entry.size() >= ZIP64_FROM);
    if entry.size() == 0
        || COMPRESSED_EXTENSIONS.contains(&names::extension(&entry.path))
        || is_noise(entry)
    {
        return options.compression_method(CompressionMethod::Stored);
    }
    options
        .compression_method(CompressionMethod::Deflated)
        .compression_level(Some(LEVEL))
}

/// Whether a large file looks incompressible, judging by samples. Deflate is slowest on such data.
fn is_noise(entry: &Entry) -> bool {
    let gaps = (entry.size() / (16 * SAMPLE_SIZE as u64)).min(MOST_SAMPLES - 1);
    let Some(Ok(file)) = (gaps > 0 && entry.location.is_none()).then(|| entry.blob.open()) else {
        return false;
    };
    let mut compressor = Compress::new(Compression::new(LEVEL as u32), false);
    (0..=gaps).all(|index| {
        let offset = (entry.size() - SAMPLE_SIZE as u64) / gaps * index;
        let sample = file.read_at(offset, SAMPLE_SIZE).unwrap_or_default();
        let mut smaller = [0; SAMPLE_SIZE - SAMPLE_SIZE / 32];
        compressor.reset();
        let outcome = compressor.compress(&sample, &mut smaller, FlushCompress::Finish);
        !matches!(outcome, Ok(Status::StreamEnd))
    })
}

fn write_error(limits: &Limits, cause: ZipError) -> Error {
    match cause {
        ZipError::Io(cause) => cause
            .downcast()
            .unwrap_or_else(|cause| archive::no_room(&archive::temporary_directory(limits), cause)),
        other => errors::failed("cannot write the zip", io::Error::other(other)),
    }
}

/// Discards what is written after a failure. A `ZipWriter` that is dropped tries to finish, and
/// would print the same failure to standard error.
struct FailOnce<W> {
    inner: W,
    has_failed: bool,
}

impl<W> FailOnce<W> {
    fn new(inner: W) -> Self {
        Self {
            inner,
            has_failed: false,
        }
    }
}

impl<W: Write> Write for FailOnce<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if !self.has_failed {
            (self.inner.write_all(bytes)).inspect_err(|_| self.has_failed = true)?;
        }
        Ok(bytes.len())
    }

    /// `ArchiveWriter::finish` flushes the whole, and a part has no buffer.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl<W: Read> Read for FailOnce<W> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.inner.read(buffer)
    }
}

impl<W: Seek> Seek for FailOnce<W> {
    fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
        self.inner.seek(target)
    }
}
