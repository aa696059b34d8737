//! Lists a zip from its central directory, trusting no count, size or name in it.

use std::fmt::Display;
use std::io::{self, BufRead, BufReader, Read};

use fission_types::{Error, Result};

use super::{
    CENTRAL_HEADER, END_RECORD, LOCAL_HEADER, Location, MADE_ON_UNIX, Method, REGULAR_FILE,
    ZIP64_END_RECORD, ZIP64_EXTRA, ZIP64_LOCATOR,
};
use crate::blob::Handle;
use crate::{Entry, Limits, errors, names};

const END_RECORD_SIZE: usize = 22;
const ZIP64_LOCATOR_SIZE: usize = 20;
const ZIP64_END_RECORD_SIZE: usize = 56;
const LOCAL_HEADER_SIZE: usize = 30;
const CENTRAL_HEADER_SIZE: usize = 46;
const MADE_ON_MACOS: u8 = 19;
const ENCRYPTED: u64 = 1;
const DOS_FOLDER: u64 = 0x10;
const FILE_TYPE: u32 = 0o170_000;
const FOLDER: u32 = 0o040_000;
const SYMBOLIC_LINK: u32 = 0o120_000;

pub(crate) struct Reader<'a> {
    handle: &'a Handle,
    zip: &'a Entry,
}

/// What the central directory claims about one file.
pub(crate) struct Record {
    pub(crate) path: String,
    pub(crate) executable: bool,
    pub(crate) size: u64,
    pub(crate) crc: u32,
    packed_size: u64,
    header_offset: u64,
    method: Method,
}

struct Directory {
    count: u64,
    offset: u64,
    size: u64,
}

impl<'a> Reader<'a> {
    pub(crate) fn new(handle: &'a Handle, zip: &'a Entry) -> Self {
        Self { handle, zip }
    }

    /// The regular files. Limits are applied to the stated sizes, before anything is inflated.
    pub(crate) fn files(&self, limits: &Limits) -> Result<Vec<Record>> {
        let directory = self.find_directory()?;
        let mut input = BufReader::new(self.handle.section(directory.offset, directory.size));
        let (mut files, mut folder_count) = (Vec::new(), 0);
        while !input
            .fill_buf()
            .map_err(|cause| self.read_error(cause))?
            .is_empty()
        {
            match self.read_record(&mut input, limits)? {
                Some(file) => files.push(file),
                None => folder_count += 1,
            }
            limits.check_count(files.len(), "files")?;
            limits.check_count(folder_count, "folders")?;
        }
        // Writers without zip64 let the count wrap around, and Go accepts that.
        if (files.len() + folder_count) as u16 != directory.count as u16 {
            return Err(self.refuse("it holds more or fewer files than it says"));
        }
        let total = |size: fn(&Record) -> u64| files.iter().map(size).fold(0, u64::saturating_add);
        if total(|file| file.packed_size) > directory.offset {
            return Err(self.refuse("its files overlap, or state false sizes"));
        }
        limits.check_expansion(self.zip.size(), total(|file| file.size))?;
        Ok(files)
    }

    pub(crate) fn locate(&self, record: &Record) -> Result<Location> {
        let header = self.read_at(record.header_offset, LOCAL_HEADER_SIZE)?;
        let header_size = LOCAL_HEADER_SIZE as u64 + field(&header, 26, 2) + field(&header, 28, 2);
        let (offset, length) = (record.header_offset + header_size, record.packed_size);
        if !header.starts_with(&LOCAL_HEADER) || offset.saturating_add(length) > self.zip.size() {
            return Err(self.refuse(format!("{:?} is not where the zip says", record.path)));
        }
        Ok(Location {
            offset,
            length,
            method: record.method,
        })
    }

    fn find_directory(&self) -> Result<Directory> {
        let longest_tail = (END_RECORD_SIZE + usize::from(u16::MAX)) as u64;
        let tail_start = self.zip.size().saturating_sub(longest_tail);
        let tail = self.read_at(tail_start, (self.zip.size() - tail_start) as usize)?;
        let position = (tail.windows(END_RECORD_SIZE))
            .rposition(|record| record.starts_with(&END_RECORD))
            .ok_or_else(|| self.refuse("its end is missing"))?;
        let (record, end) = (&tail[position..], tail_start + position as u64);
        let plain = Directory {
            count: field(record, 10, 2),
            size: field(record, 12, 4),
            offset: field(record, 16, 4),
        };
        let (directory, end) = self.find_zip64_directory(end)?.unwrap_or((plain, end));
        // With a gap here, programs disagree about which files the zip holds.
        if directory.offset.checked_add(directory.size) != Some(end) {
            return Err(self.refuse("its list of files is not where it says"));
        }
        Ok(directory)
    }

    /// The directory and the offset of its zip64 end record, if a locator precedes `end`.
    fn find_zip64_directory(&self, end: u64) -> Result<Option<(Directory, u64)>> {
        let Some(locator_offset) = end.checked_sub(ZIP64_LOCATOR_SIZE as u64) else {
            return Ok(None);
        };
        let locator = self.read_at(locator_offset, ZIP64_LOCATOR_SIZE)?;
        if !locator.starts_with(&ZIP64_LOCATOR) {
            return Ok(None);
        }
        let offset = field(&locator, 8, 8);
        let record = self.read_at(offset, ZIP64_END_RECORD_SIZE)?;
        let directory = Directory {
            count: field(&record, 32, 8),
            size: field(&record, 40, 8),
            offset: field(&record, 48, 8),
        };
        Ok(record
            .starts_with(&ZIP64_END_RECORD)
            .then_some((directory, offset)))
    }

    /// Reads one central header. A folder gives `None`.
    fn read_record(&self, input: &mut impl Read, limits: &Limits) -> Result<Option<Record>> {
        let mut take = |length: u64| {
            let mut bytes = vec![0; length as usize];
            input
                .read_exact(&mut bytes)
                .map(|()| bytes)
                .map_err(|cause| self.read_error(cause))
        };
        let header = take(CENTRAL_HEADER_SIZE as u64)?;
        if !header.starts_with(&CENTRAL_HEADER) {
            return Err(self.refuse("its list of files is damaged"));
        }
        let name = decode_name(take(field(&header, 28, 2))?);
        let extra = take(field(&header, 30, 2))?;
        take(field(&header, 32, 2))?;
        let record = parse_record(&header, &name, &extra).map_err(|problem| {
            self.refuse(format!("{name:.200} {problem}", name = format!("{name:?}")))
                .with_help("give the folder itself, or zip it again with `zip -r`")
        })?;
        record
            .iter()
            .try_for_each(|file| limits.check_depth(&file.path))?;
        Ok(record)
    }

    fn read_at(&self, offset: u64, length: usize) -> Result<Vec<u8>> {
        if offset.saturating_add(length as u64) > self.zip.size() {
            return Err(self.refuse("it points past its own end"));
        }
        self.handle
            .read_at(offset, length)
            .map_err(|cause| self.read_error(cause))
    }

    fn read_error(&self, cause: io::Error) -> Error {
        match cause.kind() {
            io::ErrorKind::UnexpectedEof => self.refuse("its list of files is cut short"),
            _ => self.zip.blob.read_error(cause),
        }
    }

    fn refuse(&self, problem: impl Display) -> Error {
        errors::corrupt(&self.zip.blob, problem)
    }
}

fn parse_record(header: &[u8], name: &str, extra: &[u8]) -> Result<Option<Record>, &'static str> {
    let path = names::clean(name)?;
    let mode = match field(header, 5, 1) as u8 {
        MADE_ON_UNIX | MADE_ON_MACOS => field(header, 40, 2) as u32,
        _ if field(header, 38, 1) & DOS_FOLDER != 0 => FOLDER,
        _ => REGULAR_FILE,
    };
    match mode & FILE_TYPE {
        SYMBOLIC_LINK => return Err("is a symbolic link, which Fission does not unpack"),
        FOLDER => return Ok(None),
        _ if name.ends_with('/') || path.is_empty() => return Ok(None),
        0 | REGULAR_FILE => {}
        _ => return Err("is a pipe, socket or device, not a regular file"),
    }
    if field(header, 8, 2) & ENCRYPTED != 0 {
        return Err("is encrypted");
    }
    let method = match field(header, 10, 2) {
        0 => Method::Stored,
        8 => Method::Deflated,
        _ => return Err("is compressed by another method than deflate"),
    };
    let mut wide_values = zip64_values(extra).chunks_exact(8);
    let mut widen = |offset| match field(header, offset, 4) {
        0xFFFF_FFFF => (wide_values.next().map(|value| field(value, 0, 8))).ok_or("has no size"),
        value => Ok(value),
    };
    let (size, packed_size, header_offset) = (widen(24)?, widen(20)?, widen(42)?);
    let (executable, crc) = (mode & 0o111 != 0, field(header, 16, 4) as u32);
    Ok(Some(Record {
        path,
        executable,
        size,
        crc,
        packed_size,
        header_offset,
        method,
    }))
}

fn zip64_values(mut extra: &[u8]) -> &[u8] {
    while let Some((header, rest)) = extra.split_at_checked(4) {
        let Some((values, rest)) = rest.split_at_checked(field(header, 2, 2) as usize) else {
            break;
        };
        if field(header, 0, 2) == u64::from(ZIP64_EXTRA) {
            return values;
        }
        extra = rest;
    }
    &[]
}

/// Old Windows tools write names in a code page that the zip does not record. Reading such bytes
/// as Latin-1 keeps different names apart.
fn decode_name(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes)
        .unwrap_or_else(|invalid| invalid.as_bytes().iter().copied().map(char::from).collect())
}

/// The little-endian number of `width` bytes at `offset`.
fn field(record: &[u8], offset: usize, width: usize) -> u64 {
    let bytes = record.get(offset..offset + width).unwrap_or_default();
    bytes
        .iter()
        .rev()
        .fold(0, |value, byte| (value << 8) | u64::from(*byte))
}
