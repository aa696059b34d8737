//! Turns scanned files into an archive.
//!
//! Files are cut into pieces, and pieces grouped into jobs, by size alone. Each job has a
//! compressor of its own and results are written in order, so the thread count changes no byte.

use fission_types::Result;

use crate::blob::Blob;
use crate::deflate::{self, Deflater};
use crate::zip::{self, Method};
use crate::{Archive, ArchiveWriter, Entry, Limits, errors, parallel};

pub(crate) const PIECE_SIZE: u64 = 512 << 10;
/// Opening a file costs about as much as compressing this many bytes.
const COST_OF_A_FILE: u64 = 2 << 10;
const JOBS_AHEAD_PER_THREAD: usize = 4;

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
    write_zip(
        zip::Writer::new(ArchiveWriter::unbounded(limits)),
        entries,
        limits,
        progress,
    )
}

pub(crate) fn write_zip<'a>(
    mut writer: zip::Writer<'a>,
    entries: &'a [Entry],
    limits: &Limits,
    progress: Progress<'_>,
) -> Result<Archive> {
    let (mut done, total) = (0, entries.iter().map(stored_length).sum());
    let mut crc = crc32fast::Hasher::new();
    let threads = limits.thread_count();
    let ahead = threads.saturating_mul(JOBS_AHEAD_PER_THREAD);
    progress(done, total);
    parallel::map_in_order(
        plan(entries)?.into_iter(),
        threads,
        ahead,
        run_job,
        |results| {
            for encoded in results {
                done += encoded.piece.length;
                write_piece(&mut writer, &encoded, &mut crc)?;
            }
            progress(done, total);
            Ok(())
        },
    )?;
    writer.finish()
}

#[derive(Clone, Copy)]
struct Piece<'a> {
    entry: &'a Entry,
    offset: u64,
    length: u64,
    /// Settled in advance unless the piece is a whole plain file, which gets whichever is smaller.
    method: Option<Method>,
}

impl Piece<'_> {
    fn is_last(&self) -> bool {
        self.offset + self.length == stored_length(self.entry)
    }
}

struct Encoded<'a> {
    piece: Piece<'a>,
    method: Method,
    bytes: Vec<u8>,
    crc: crc32fast::Hasher,
}

/// The bytes to read for a file: those of another zip are copied still compressed.
fn stored_length(entry: &Entry) -> u64 {
    entry
        .location
        .map_or(entry.size(), |location| location.length)
}

fn plan(entries: &[Entry]) -> Result<Vec<Vec<Piece<'_>>>> {
    let (mut jobs, mut job, mut cost) = (Vec::new(), Vec::new(), 0);
    for entry in entries {
        let (size, method) = (stored_length(entry), settle_method(entry)?);
        for offset in (0..size.max(1)).step_by(PIECE_SIZE as usize) {
            let length = PIECE_SIZE.min(size - offset);
            if cost > 0 && cost + length > PIECE_SIZE {
                jobs.push(std::mem::take(&mut job));
                cost = 0;
            }
            job.push(Piece {
                entry,
                offset,
                length,
                method,
            });
            cost += length + COST_OF_A_FILE;
        }
    }
    jobs.push(job);
    Ok(jobs)
}

/// A file of several pieces is stored if a sample of each is compressed already.
fn settle_method(entry: &Entry) -> Result<Option<Method>> {
    if entry.location.is_some() || entry.size() <= PIECE_SIZE {
        return Ok(entry.location.map(|location| location.method));
    }
    let (handle, mut deflater) = (entry.blob.open()?, Deflater::new());
    let last_sample = entry.size() - deflate::SAMPLE_SIZE as u64;
    for offset in (0..last_sample)
        .step_by(PIECE_SIZE as usize)
        .chain([last_sample])
    {
        let sample = handle.read_at(offset, deflate::SAMPLE_SIZE);
        if !deflater.resists(&sample.map_err(|cause| entry.error(cause))?) {
            return Ok(Some(Method::Deflated));
        }
    }
    Ok(Some(Method::Stored))
}

fn run_job(job: Vec<Piece<'_>>) -> Result<Vec<Encoded<'_>>> {
    let mut deflater = Deflater::new();
    job.into_iter()
        .map(|piece| encode(piece, &mut deflater))
        .collect()
}

fn encode<'a>(piece: Piece<'a>, deflater: &mut Deflater) -> Result<Encoded<'a>> {
    let is_final_form = piece.entry.location.is_some() || piece.method == Some(Method::Stored);
    let lead = if is_final_form || piece.offset == 0 {
        0
    } else {
        deflate::WINDOW
    };
    let input = read_piece(piece, lead)?;
    let (history, data) = input.split_at(lead);
    let mut crc = crc32fast::Hasher::new();
    crc.update(data);
    let deflate = |deflater: &mut Deflater| {
        (deflater.deflate(history, data, piece.is_last()))
            .map_err(|cause| errors::failed(format!("cannot compress {}", piece.entry.path), cause))
    };
    let (method, bytes) = match piece.method {
        Some(method) if is_final_form => (method, input),
        Some(method) if deflater.is_incompressible(data) => {
            (method, deflate::stored_blocks(data, piece.is_last()))
        }
        Some(method) => (method, deflate(deflater)?),
        None if data.is_empty() || deflater.is_incompressible(data) => (Method::Stored, input),
        None => match deflate(deflater)? {
            smaller if smaller.len() < data.len() => (Method::Deflated, smaller),
            _ => (Method::Stored, input),
        },
    };
    Ok(Encoded {
        piece,
        method,
        bytes,
        crc,
    })
}

/// The piece's bytes, preceded by the `lead` bytes before it.
fn read_piece(piece: Piece<'_>, lead: usize) -> Result<Vec<u8>> {
    let entry = piece.entry;
    let start = entry.location.map_or(0, |location| location.offset) + piece.offset - lead as u64;
    let expected = lead + piece.length as usize;
    // One byte more at the end, to notice a file that has grown.
    let probe = usize::from(piece.is_last() && entry.location.is_none());
    let bytes = entry.blob.open()?.read_at(start, expected + probe);
    match bytes.map_err(|cause| entry.blob.read_error(cause))? {
        bytes if bytes.len() == expected => Ok(bytes),
        _ => Err(errors::changed(&entry.blob)),
    }
}

fn write_piece<'a>(
    writer: &mut zip::Writer<'a>,
    encoded: &Encoded<'a>,
    file_crc: &mut crc32fast::Hasher,
) -> Result<()> {
    let Encoded {
        piece,
        method,
        bytes,
        crc,
    } = encoded;
    let entry = piece.entry;
    if piece.offset == 0 {
        let packed_size = match method {
            _ if piece.is_last() => Some(bytes.len() as u64),
            Method::Deflated if entry.location.is_none() => None,
            _ => Some(stored_length(entry)),
        };
        writer.start_file(entry, *method, packed_size)?;
        *file_crc = crc.clone();
    } else {
        file_crc.combine(crc);
    }
    writer.write(bytes)?;
    if !piece.is_last() {
        return Ok(());
    }
    if entry.location.is_none() && file_crc.clone().finalize() != entry.sums.crc {
        return Err(errors::changed(&entry.blob));
    }
    writer.end_file()
}
