use fission_types::Result;

use super::{
    CENTRAL_HEADER, DATA_DESCRIPTOR, END_RECORD, LOCAL_HEADER, MADE_ON_UNIX, Method, REGULAR_FILE,
    ZIP64_END_RECORD, ZIP64_EXTRA, ZIP64_LOCATOR,
};
use crate::{Archive, ArchiveWriter, Entry};

const PLAIN_VERSION: u16 = 20;
const ZIP64_VERSION: u16 = 45;
const SIZES_FOLLOW_DATA: u16 = 1 << 3;
const UTF8_NAME: u16 = 1 << 11;
/// 2 January 1980, which is within the format's range in every time zone.
const DATE: u16 = (1 << 5) | 2;
/// Far enough below 4 GiB that a smaller file cannot pass 4 GiB by being deflated.
const ZIP64_FROM: u64 = 0xF000_0000;

/// Writes a zip from front to back, so that it can be hashed on the way.
pub(crate) struct Writer<'a> {
    output: ArchiveWriter,
    files: Vec<Written<'a>>,
    data_start: u64,
    zip64_from: u64,
}

struct Written<'a> {
    entry: &'a Entry,
    method: Method,
    offset: u64,
    packed_size: u64,
    sizes_follow: bool,
    has_wide_sizes: bool,
}

impl<'a> Writer<'a> {
    pub(crate) fn new(output: ArchiveWriter) -> Self {
        Self {
            output,
            files: Vec::new(),
            data_start: 0,
            zip64_from: ZIP64_FROM,
        }
    }

    /// Uses every zip64 structure however small the files are.
    #[cfg(test)]
    pub(crate) fn always_zip64(self) -> Self {
        Self {
            zip64_from: 0,
            ..self
        }
    }

    /// Without `packed_size`, the sizes are written after the data.
    pub(crate) fn start_file(
        &mut self,
        entry: &'a Entry,
        method: Method,
        packed_size: Option<u64>,
    ) -> Result<()> {
        let file = Written {
            entry,
            method,
            offset: self.output.size(),
            packed_size: packed_size.unwrap_or(0),
            sizes_follow: packed_size.is_none(),
            has_wide_sizes: entry.size().max(packed_size.unwrap_or(0)) >= self.zip64_from,
        };
        let (crc, size) = if file.sizes_follow {
            (0, 0)
        } else {
            (entry.sums.crc, entry.size())
        };
        let extra = zip64_extra(
            file.has_wide_sizes.then_some([size, file.packed_size]),
            None,
        );
        let header = file.describe(Fields::new(LOCAL_HEADER), crc, size, &extra);
        self.write(&header.bytes(entry.path.as_bytes()).bytes(&extra).0)?;
        self.data_start = self.output.size();
        self.files.push(file);
        Ok(())
    }

    pub(crate) fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.output.append(bytes)
    }

    pub(crate) fn end_file(&mut self) -> Result<()> {
        let Some(file) = self.files.last_mut().filter(|file| file.sizes_follow) else {
            return Ok(());
        };
        file.packed_size = self.output.size() - self.data_start;
        let descriptor = Fields::new(DATA_DESCRIPTOR).u32(file.entry.sums.crc);
        let descriptor = match file.has_wide_sizes {
            true => descriptor.u64(file.packed_size).u64(file.entry.size()),
            false => descriptor
                .u32(file.packed_size as u32)
                .u32(file.entry.size() as u32),
        };
        self.write(&descriptor.0)
    }

    pub(crate) fn finish(mut self) -> Result<Archive> {
        let start = self.output.size();
        for file in &self.files {
            self.output
                .append(&file.central_header(file.offset >= self.zip64_from).0)?;
        }
        let (count, end) = (self.files.len() as u64, self.output.size());
        let needs_zip64 = count >= u64::from(u16::MAX) || end >= self.zip64_from;
        if needs_zip64 {
            let record = Fields::new(ZIP64_END_RECORD)
                .u64(44)
                .u16(ZIP64_VERSION)
                .u16(ZIP64_VERSION);
            self.write(
                &record
                    .u32(0)
                    .u32(0)
                    .u64(count)
                    .u64(count)
                    .u64(end - start)
                    .u64(start)
                    .0,
            )?;
            self.write(&Fields::new(ZIP64_LOCATOR).u32(0).u64(end).u32(1).0)?;
        }
        let count = if needs_zip64 { u16::MAX } else { count as u16 };
        let record = Fields::new(END_RECORD).u16(0).u16(0).u16(count).u16(count);
        self.write(
            &record
                .narrow(end - start, needs_zip64)
                .narrow(start, needs_zip64)
                .u16(0)
                .0,
        )?;
        self.output.finish()
    }
}

impl Written<'_> {
    /// Adds the fields that the local and the central header share.
    fn describe(&self, header: Fields, crc: u32, size: u64, extra: &[u8]) -> Fields {
        let name_flag = if self.entry.path.is_ascii() {
            0
        } else {
            UTF8_NAME
        };
        header
            .u16(if extra.is_empty() {
                PLAIN_VERSION
            } else {
                ZIP64_VERSION
            })
            .u16(
                name_flag
                    | if self.sizes_follow {
                        SIZES_FOLLOW_DATA
                    } else {
                        0
                    },
            )
            .u16(self.method as u16)
            .u16(0) // time of day
            .u16(DATE)
            .u32(crc)
            .narrow(self.packed_size, self.has_wide_sizes)
            .narrow(size, self.has_wide_sizes)
            .u16(self.entry.path.len() as u16)
            .u16(extra.len() as u16)
    }

    fn central_header(&self, has_wide_offset: bool) -> Fields {
        let entry = self.entry;
        let sizes = self
            .has_wide_sizes
            .then_some([entry.size(), self.packed_size]);
        let extra = zip64_extra(sizes, has_wide_offset.then_some(self.offset));
        let header = Fields::new(CENTRAL_HEADER).bytes(&[ZIP64_VERSION as u8, MADE_ON_UNIX]);
        self.describe(header, entry.sums.crc, entry.size(), &extra)
            .u16(0) // comment length
            .u16(0) // disk
            .u16(0) // internal attributes
            .u32((REGULAR_FILE | entry.mode()) << 16)
            .narrow(self.offset, has_wide_offset)
            .bytes(entry.path.as_bytes())
            .bytes(&extra)
    }
}

fn zip64_extra(sizes: Option<[u64; 2]>, offset: Option<u64>) -> Vec<u8> {
    let values: Vec<u8> = sizes
        .into_iter()
        .flatten()
        .chain(offset)
        .flat_map(u64::to_le_bytes)
        .collect();
    if values.is_empty() {
        return values;
    }
    Fields(Vec::new())
        .u16(ZIP64_EXTRA)
        .u16(values.len() as u16)
        .bytes(&values)
        .0
}

/// A record under construction.
struct Fields(Vec<u8>);

impl Fields {
    fn new(signature: [u8; 4]) -> Self {
        Self(Vec::with_capacity(256)).bytes(&signature)
    }

    fn bytes(mut self, bytes: &[u8]) -> Self {
        self.0.extend_from_slice(bytes);
        self
    }

    fn u16(self, value: u16) -> Self {
        self.bytes(&value.to_le_bytes())
    }

    fn u32(self, value: u32) -> Self {
        self.bytes(&value.to_le_bytes())
    }

    fn u64(self, value: u64) -> Self {
        self.bytes(&value.to_le_bytes())
    }

    /// A 32-bit field, or the mark that its value is in a zip64 structure.
    fn narrow(self, value: u64, is_elsewhere: bool) -> Self {
        self.u32(if is_elsewhere { u32::MAX } else { value as u32 })
    }
}
