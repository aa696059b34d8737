//! Reads and hashes files, on disk, in memory or inside a zip.

use std::io;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};

use bytes::Bytes;
use fission_types::{Error, Result};

use crate::archive::BUFFER_SIZE;
use crate::blob::{Blob, Handle};
use crate::entry::{self, Sums};
use crate::rules::{Rules, Verdict};
use crate::signature::Signature;
use crate::{Entry, Limits, errors, names, parallel, unzip};

const MOST_FILES_IN_A_JOB: usize = 128;
/// Once this much has been hashed for each file, asking every file for its size costs little in comparison.
/// Code that is too large is then refused before the rest is read.
const BYTES_WORTH_A_STAT: u64 = 32 << 10;

/// A file or an empty folder that has a place in the archive but has not been read yet.
pub(crate) struct Listed {
    pub(crate) path: String,
    pub(crate) blob: Blob,
    pub(crate) verdict: Verdict,
    pub(crate) is_link: bool,
}

impl Listed {
    pub(crate) fn new(path: String, blob: Blob, verdict: Verdict) -> Self {
        Self {
            path,
            blob,
            verdict,
            is_link: false,
        }
    }

    /// A file that the caller named, which no rule leaves out. `rules` are those that apply at its path.
    pub(crate) fn given(path: &str, blob: Blob, rules: &Rules) -> Result<Self> {
        let verdict = match rules.verdict(names::base_name(path), false) {
            Verdict::Insisted => Verdict::Insisted,
            _ => Verdict::Given,
        };
        Ok(Self::new(names::file_path(path)?, blob, verdict))
    }
}

pub(crate) fn entries(files: &[Listed], limits: &Limits) -> Result<Vec<Entry>> {
    limits.check_count(files.len(), "files")?;
    let total = AtomicU64::new(0);
    let sizes = || files.iter().map(|file| file.blob.size_on_disk());
    let stated = LazyLock::new(|| sizes().fold(0, u64::saturating_add));
    let admit = |size: u64| {
        let so_far = total
            .fetch_add(size, Ordering::Relaxed)
            .saturating_add(size);
        limits.check_total_size(if so_far / BYTES_WORTH_A_STAT >= files.len() as u64 {
            so_far.max(*stated)
        } else {
            so_far
        })
    };
    in_parallel(files, limits, |file, buffer| {
        hash(file, limits, &admit, buffer)
    })
}

/// Hashes a single file that is the whole code. It must not be empty.
pub(crate) fn lone_file(file: &Listed, limits: &Limits) -> Result<Entry> {
    let whole = single_entry(file, limits)?;
    if whole.size() > 0 {
        return Ok(whole);
    }
    let name = match whole.blob.is_on_disk() {
        true => whole.blob.to_string(),
        false => whole.path,
    };
    Err(errors::invalid(format!("{name} is empty"))
        .with_help("Fission treats an empty archive as no code at all"))
}

pub(crate) fn single_entry(file: &Listed, limits: &Limits) -> Result<Entry> {
    let admit = |size| limits.check_total_size(size);
    hash(file, limits, &admit, &mut vec![0; BUFFER_SIZE])
}

/// Hashes one file. `admit` can refuse its size before anything is read.
fn hash(
    file: &Listed,
    limits: &Limits,
    admit: &dyn Fn(u64) -> Result<()>,
    buffer: &mut [u8],
) -> Result<Entry> {
    let Listed { path, blob, .. } = file;
    limits.check_depth(path.trim_end_matches('/'))?;
    let handle = blob.open()?;
    let (size, executable) = describe(&handle).map_err(|cause| blob.read_error(cause))?;
    admit(size)?;
    let mut signature = Signature::Other;
    let data = handle.section(0, size.saturating_add(1));
    let sums = Sums::read(data, buffer, |head| signature = Signature::of(path, head))
        .map_err(|cause| blob.read_error(cause))?;
    if sums.size != size {
        return Err(errors::changed(blob));
    }
    Ok(Entry {
        path: path.clone(),
        executable,
        sums,
        blob: blob.clone(),
        location: None,
        is_link: file.is_link,
        verdict: file.verdict,
        signature,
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

/// The sorted entries of `whole`, if its first bytes show that it is a zip. Fission also ignores the file's name.
pub(crate) fn zip_entries(whole: &Entry, limits: &Limits) -> Result<Option<Vec<Entry>>> {
    if !matches!(whole.signature, Signature::Zip | Signature::OwnZip) {
        return Ok(None);
    }
    let handle = &whole.blob.open()?;
    let reader = unzip::Reader { handle, zip: whole };
    let mut records = reader.files(limits)?;
    records.retain(|record| record.path != "/");
    let mut entries = in_parallel(&records, limits, |record, buffer| {
        let path = record.path.clone();
        if path.ends_with('/') {
            let folder = Listed::new(path, Blob::memory(Bytes::new()), Verdict::Given);
            return hash(&folder, limits, &|_| Ok(()), buffer);
        }
        let (location, mut signature) = (Some(reader.locate(record)?), Signature::Other);
        let (size, crc) = (record.header.size(), record.header.crc32());
        let data = entry::verified_reader(handle, location, size, crc);
        let sums = Sums::read(data, buffer, |head| signature = Signature::of(&path, head))
            .map_err(|cause| damaged(whole, &path, cause))?;
        Ok(Entry {
            path,
            executable: record.executable,
            sums,
            blob: whole.blob.clone(),
            location,
            is_link: record.is_link,
            verdict: Verdict::Given,
            signature,
        })
    })?;
    // Build tools do repeat names, and Fission unpacks the last file over the others.
    entries.reverse();
    names::sort(&mut entries);
    entries.dedup_by(|later, first| later.path == first.path);
    match names::find_clash(&entries) {
        Some(clash) => Err(errors::corrupt(&whole.blob, clash)),
        None if entries.iter().all(Entry::is_folder) => {
            Err(errors::corrupt(&whole.blob, "it holds no files"))
        }
        None => Ok(Some(entries)),
    }
}

fn damaged(whole: &Entry, path: &str, cause: io::Error) -> Error {
    match cause.raw_os_error() {
        Some(_) => whole.blob.read_error(cause),
        None => errors::corrupt(&whole.blob, format!("{path:?} is damaged: {cause}")),
    }
}

fn in_parallel<Item: Sync>(
    items: &[Item],
    limits: &Limits,
    read: impl Fn(&Item, &mut [u8]) -> Result<Entry> + Sync,
) -> Result<Vec<Entry>> {
    let threads = limits.thread_count();
    let job_size = (items.len() / threads.saturating_mul(8)).clamp(1, MOST_FILES_IN_A_JOB);
    let mut entries = Vec::with_capacity(items.len());
    let jobs = items.chunks(job_size);
    let work = |job: &[Item]| {
        let mut buffer = vec![0; BUFFER_SIZE];
        job.iter()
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
