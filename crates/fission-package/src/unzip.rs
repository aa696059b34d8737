//! Lists a zip as Fission will see it, trusting no count, size or name in it.

use std::fmt::Display;
use std::io::{self, BufReader, Read, Seek};

use bzip2::bufread::BzDecoder;
use fission_types::{Error, Result};
use flate2::bufread::DeflateDecoder;
use zip::read::{ArchiveOffset, Config, OwnedZipFileEntry, ZipFileEntry};
use zip::result::{ZipError, ZipResult};
use zip::unstable::read::ZipIterable;
use zip::{CompressionMethod, System, ZipReadOptions};

use crate::blob::Handle;
use crate::{Entry, Limits, errors, names};

const LOCAL_HEADER: &[u8] = b"PK\x03\x04";
const END_RECORD: &[u8] = b"PK\x05\x06";
const ZIP64_END_RECORD: &[u8] = b"PK\x06\x06";
/// More than the end records and the longest comment.
const LONGEST_END: usize = 128 << 10;
const DOS_FOLDER: u32 = 0x10;
const FILE_TYPE: u32 = 0o170_000;
const FOLDER: u32 = 0o040_000;
const REGULAR_FILE: u32 = 0o100_000;
const SYMBOLIC_LINK: u32 = 0o120_000;

/// Whether data that starts with `head` is a zip, if perhaps an empty one.
pub(crate) fn is_zip(head: &[u8]) -> bool {
    head.starts_with(LOCAL_HEADER) || head.starts_with(END_RECORD)
}

/// What the central directory claims about one file or folder.
pub(crate) struct Record {
    /// The path in the archive. A folder's path ends in `/`.
    pub(crate) path: String,
    pub(crate) executable: bool,
    pub(crate) is_link: bool,
    pub(crate) header: OwnedZipFileEntry,
}

/// The position of a file's compressed bytes in a zip. Unlike `zip`'s `ZipFile`, it borrows nothing.
#[derive(Clone, Copy)]
pub(crate) struct Location {
    pub(crate) offset: u64,
    length: u64,
    method: CompressionMethod,
}

impl Location {
    #[cfg(feature = "oci")]
    pub(crate) fn stored(offset: u64, length: u64) -> Self {
        Self {
            offset,
            length,
            method: CompressionMethod::Stored,
        }
    }

    pub(crate) fn decompress(self, zip: &Handle) -> Box<dyn Read + Send> {
        let packed = zip.section(self.offset, self.length);
        let capacity = self.length.clamp(1, 64 << 10) as usize;
        let buffered = |packed| BufReader::with_capacity(capacity, packed);
        match self.method {
            CompressionMethod::Deflated => Box::new(DeflateDecoder::new(buffered(packed))),
            CompressionMethod::Bzip2 => Box::new(BzDecoder::new(buffered(packed))),
            _ => Box::new(packed),
        }
    }
}

pub(crate) struct Reader<'a> {
    pub(crate) handle: &'a Handle,
    pub(crate) zip: &'a Entry,
}

impl Reader<'_> {
    /// The files and folders. Limits are applied to the stated sizes, before anything is inflated.
    pub(crate) fn files(&self, limits: &Limits) -> Result<Vec<Record>> {
        let damaged = |cause| self.error("its list of files is damaged", cause);
        let config = Config {
            archive_offset: ArchiveOffset::Known(0),
        };
        // `ZipArchive` would hide repeated names, and load every header before a limit applies.
        let mut directory = ZipIterable::try_new(self.handle.section(0, self.zip.size()), config)
            .map_err(|cause| self.error("its end is missing or damaged", cause))?;
        let headers = directory.files().map_err(damaged)?;
        let (mut files, mut folder_count) = (Vec::new(), 0);
        for header in &mut *headers {
            let record = self.record(header.map_err(damaged)?.into())?;
            limits.check_depth(record.path.trim_end_matches('/'))?;
            folder_count += usize::from(record.path.ends_with('/'));
            files.push(record);
            limits.check_count(files.len() - folder_count, "files")?;
            limits.check_count(folder_count, "folders")?;
        }
        let end = (headers.reader_mut().stream_position())
            .and_then(|position| self.handle.read_at(position, LONGEST_END))
            .map_err(|cause| damaged(cause.into()))?;
        if !is_only_an_end(&end) {
            return Err(self.refuse("it holds more or fewer files than it says"));
        }
        let total = |size: fn(&OwnedZipFileEntry) -> u64| {
            let sizes = files.iter().map(|file| size(&file.header));
            sizes.fold(0, u64::saturating_add)
        };
        if total(OwnedZipFileEntry::compressed_size) > self.zip.size() {
            return Err(self.refuse("its files overlap, or state false sizes"));
        }
        limits.check_expansion(self.zip.size(), total(OwnedZipFileEntry::size))?;
        Ok(files)
    }

    pub(crate) fn locate(&self, record: &Record) -> Result<Location> {
        let misplaced = || format!("{:?} is not where the zip says", record.path);
        let length = record.header.compressed_size();
        let offset = self
            .data_start(record.header.as_ref())
            .map_err(|cause| self.error(misplaced(), cause))?
            .filter(|offset| offset.saturating_add(length) <= self.zip.size())
            .ok_or_else(|| self.refuse(misplaced()))?;
        Ok(Location {
            offset,
            length,
            method: record.header.compression(),
        })
    }

    fn data_start(&self, header: ZipFileEntry<'_>) -> ZipResult<Option<u64>> {
        let mut bytes = self.handle.section(0, self.zip.size());
        let file = header.with_reader(&mut bytes, ZipReadOptions::new())?;
        Ok(file.data_start())
    }

    fn record(&self, header: OwnedZipFileEntry) -> Result<Record> {
        let name = (self.name(&header)).map_err(|cause| self.zip.blob.read_error(cause))?;
        classify(&name, header).map_err(|problem| {
            self.refuse(format!("{name:.200} {problem}", name = format!("{name:?}")))
                .with_help("give the folder itself, or zip it again with `zip -r`")
        })
    }

    /// The name that Fission unpacks. The `zip` crate would prefer one from an extra field.
    fn name(&self, header: &OwnedZipFileEntry) -> io::Result<String> {
        let (start, mut length) = (header.central_header_start(), [0; 2]);
        self.handle.section(start + 28, 2).read_exact(&mut length)?;
        let name = (self.handle).read_at(start + 46, u16::from_le_bytes(length).into())?;
        // A name that is not UTF-8 is read as Latin-1. Names are hashed, so that is part of the digest's format.
        Ok(String::from_utf8(name)
            .unwrap_or_else(|name| encoding_rs::mem::decode_latin1(name.as_bytes()).into_owned()))
    }

    fn error(&self, problem: impl Display, cause: ZipError) -> Error {
        match cause {
            ZipError::Io(cause) if cause.raw_os_error().is_some() => {
                self.zip.blob.read_error(cause)
            }
            other => self.refuse(problem).with_source(other),
        }
    }

    fn refuse(&self, problem: impl Display) -> Error {
        errors::corrupt(&self.zip.blob, problem)
    }
}

/// Whether the bytes after the last header list no more files. The `zip` crate stops at the stated
/// count and skips a second end record. Fission does neither, and would see other files.
fn is_only_an_end(bytes: &[u8]) -> bool {
    let is_end = bytes.starts_with(END_RECORD) || bytes.starts_with(ZIP64_END_RECORD);
    is_end && bytes.windows(4).filter(|four| *four == END_RECORD).count() == 1
}

fn classify(name: &str, header: OwnedZipFileEntry) -> Result<Record, &'static str> {
    let mut path = names::clean(name)?;
    // This is Go's rule. The `zip` crate's `unix_mode` also trusts the attributes of other systems.
    let mode = match header.system() {
        System::Unix | System::OsDarwin => header.external_attributes() >> 16,
        _ if header.external_attributes() & DOS_FOLDER != 0 => FOLDER,
        _ => REGULAR_FILE,
    };
    let is_folder = mode & FILE_TYPE == FOLDER || name.ends_with('/') || path.is_empty();
    let methods = [
        CompressionMethod::Stored,
        CompressionMethod::Deflated,
        CompressionMethod::Bzip2,
    ];
    if is_folder {
        path.push('/');
    } else if !matches!(mode & FILE_TYPE, 0 | REGULAR_FILE | SYMBOLIC_LINK) {
        return Err("is a pipe, socket or device, not a regular file");
    } else if header.encrypted() {
        return Err("is encrypted");
    } else if !methods.contains(&header.compression()) {
        return Err("is compressed by another method than deflate or bzip2");
    }
    Ok(Record {
        path,
        executable: !is_folder && mode & 0o111 != 0,
        is_link: !is_folder && mode & FILE_TYPE == SYMBOLIC_LINK,
        header,
    })
}
