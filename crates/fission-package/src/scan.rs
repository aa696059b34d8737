//! Reads and hashes files, on disk, in memory or inside a zip.

use std::io;
use std::sync::atomic::{AtomicU64, Ordering};

use fission_types::{Error, Result};

use crate::archive::BUFFER_SIZE;
use crate::blob::Handle;
use crate::entry::{self, Sums};
use crate::walk::Listed;
use crate::{Contents, Entry, Limits, Shape, errors, names, parallel, unzip};

const MOST_FILES_IN_A_JOB: usize = 128;

/// Files that are to be zipped.
pub(crate) fn tree(files: Vec<Listed>, limits: &Limits) -> Result<Contents> {
    limits.check_count(files.len(), "files")?;
    let total = AtomicU64::new(0);
    let entries = in_parallel(files, limits, |file, buffer| {
        hash(file, limits, &total, buffer)
    })?;
    Contents::to_be_zipped(entries, limits)
}

/// One file, which Fission unzips if its first bytes say that it is a zip, whatever its name.
pub(crate) fn lone_file(file: Listed, zipped: bool, limits: &Limits) -> Result<Contents> {
    let whole = single_entry(file, limits)?;
    if whole.size() == 0 {
        let name = if whole.blob.is_on_disk() {
            whole.blob.to_string()
        } else {
            whole.path
        };
        return Err(errors::invalid(format!("{name} is empty"))
            .with_help("Fission treats an empty archive as no code at all"));
    }
    let handle = whole.blob.open()?;
    let magic = handle
        .read_at(0, 4)
        .map_err(|cause| whole.blob.read_error(cause))?;
    if unzip::is_zip(&magic) {
        let entries = zip_entries(&whole, &handle, limits)?;
        Ok(Contents::new(Shape::Zip, entries, Some(whole), limits))
    } else if zipped {
        Contents::to_be_zipped(vec![whole], limits)
    } else {
        Ok(Contents::new(
            Shape::File,
            vec![whole.clone()],
            Some(whole),
            limits,
        ))
    }
}

pub(crate) fn single_entry(file: Listed, limits: &Limits) -> Result<Entry> {
    hash(file, limits, &AtomicU64::new(0), &mut vec![0; BUFFER_SIZE])
}

fn hash(file: Listed, limits: &Limits, total: &AtomicU64, buffer: &mut [u8]) -> Result<Entry> {
    let Listed { path, blob } = file;
    limits.check_depth(&path)?;
    let handle = blob.open()?;
    let (size, executable) = describe(&handle).map_err(|cause| blob.read_error(cause))?;
    limits.check_total_size(
        total
            .fetch_add(size, Ordering::Relaxed)
            .saturating_add(size),
    )?;
    let sums = Sums::read(handle.section(0, size.saturating_add(1)), buffer)
        .map_err(|cause| blob.read_error(cause))?;
    if sums.size != size {
        return Err(errors::changed(&blob));
    }
    Ok(Entry {
        path,
        executable,
        sums,
        blob,
        location: None,
    })
}

/// The size, and whether there is an execute bit.
fn describe(handle: &Handle) -> io::Result<(u64, bool)> {
    let metadata = match handle {
        Handle::Memory(bytes) => return Ok((bytes.len() as u64, false)),
        Handle::File(file) => file.metadata()?,
    };
    #[cfg(unix)]
    let executable = std::os::unix::fs::MetadataExt::mode(&metadata) & 0o111 != 0;
    #[cfg(not(unix))]
    let executable = false;
    Ok((metadata.len(), executable))
}

fn zip_entries(whole: &Entry, handle: &Handle, limits: &Limits) -> Result<Vec<Entry>> {
    let reader = unzip::Reader { handle, zip: whole };
    let mut entries = in_parallel(reader.files(limits)?, limits, |record, buffer| {
        let location = Some(reader.locate(&record)?);
        let (size, crc) = (record.header.size(), record.header.crc32());
        let data = entry::verified_reader(handle, location, size, crc);
        let sums = Sums::read(data, buffer).map_err(|cause| damaged(whole, &record.path, cause))?;
        let (path, executable) = (record.path, record.executable);
        Ok(Entry {
            path,
            executable,
            sums,
            blob: whole.blob.clone(),
            location,
        })
    })?;
    entries.sort_unstable_by(|left, right| left.path.cmp(&right.path));
    // Build tools do repeat files, and identical copies unpack the same in any order.
    entries.dedup_by(|left, right| {
        (&left.path, left.executable, left.sha256())
            == (&right.path, right.executable, right.sha256())
    });
    match names::find_clash(&entries) {
        Some(clash) => Err(errors::corrupt(&whole.blob, clash)),
        None if entries.is_empty() => Err(errors::corrupt(&whole.blob, "it holds no files")),
        None => Ok(entries),
    }
}

fn damaged(whole: &Entry, path: &str, cause: io::Error) -> Error {
    match cause.raw_os_error() {
        Some(_) => whole.blob.read_error(cause),
        None => errors::corrupt(&whole.blob, format!("{path:?} is damaged: {cause}")),
    }
}

fn in_parallel<Item: Send>(
    items: Vec<Item>,
    limits: &Limits,
    read: impl Fn(Item, &mut [u8]) -> Result<Entry> + Sync,
) -> Result<Vec<Entry>> {
    let threads = limits.thread_count();
    let job_size = (items.len() / threads.saturating_mul(8)).clamp(1, MOST_FILES_IN_A_JOB);
    let job_count = items.len().div_ceil(job_size);
    let mut entries = Vec::with_capacity(items.len());
    let mut items = items.into_iter();
    let jobs = (0..job_count).map(|_| items.by_ref().take(job_size).collect::<Vec<_>>());
    let work = |job: Vec<Item>| {
        let mut buffer = vec![0; BUFFER_SIZE];
        job.into_iter()
            .map(|item| read(item, &mut buffer))
            .collect::<Result<Vec<_>>>()
    };
    // Results are small, so threads may run far past a job that holds one huge file.
    parallel::map_in_order(jobs, threads, threads.saturating_mul(64), work, |done| {
        entries.extend(done);
        Ok(())
    })?;
    Ok(entries)
}
