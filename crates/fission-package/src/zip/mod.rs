//! The zip container, as far as Fission uses it.
//!
//! The `zip` crate cannot join a file from pieces compressed in parallel, and its reader keeps
//! only the last of two files with one name, so both directions are here. Tests compare them with
//! that crate, with `unzip` and with Go's `archive/zip`.

mod reader;
mod writer;

use std::io::{BufReader, Read};

pub(crate) use reader::Reader;
pub(crate) use writer::Writer;

use crate::blob::Handle;

const LOCAL_HEADER: [u8; 4] = *b"PK\x03\x04";
const DATA_DESCRIPTOR: [u8; 4] = *b"PK\x07\x08";
const CENTRAL_HEADER: [u8; 4] = *b"PK\x01\x02";
const END_RECORD: [u8; 4] = *b"PK\x05\x06";
const ZIP64_END_RECORD: [u8; 4] = *b"PK\x06\x06";
const ZIP64_LOCATOR: [u8; 4] = *b"PK\x06\x07";
const ZIP64_EXTRA: u16 = 1;
const MADE_ON_UNIX: u8 = 3;
const REGULAR_FILE: u32 = 0o100_000;

/// Whether data that starts with `magic` is a zip, if perhaps an empty one.
pub(crate) fn is_zip(magic: &[u8]) -> bool {
    magic == LOCAL_HEADER || magic == END_RECORD
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Method {
    Stored = 0,
    Deflated = 8,
}

/// Where a file's packed bytes lie in a zip.
#[derive(Clone, Copy)]
pub(crate) struct Location {
    pub(crate) offset: u64,
    pub(crate) length: u64,
    pub(crate) method: Method,
}

impl Location {
    pub(crate) fn decompress(self, zip: &Handle) -> Box<dyn Read + Send> {
        let packed = zip.section(self.offset, self.length);
        match self.method {
            Method::Stored => Box::new(packed),
            Method::Deflated => {
                let capacity = self.length.clamp(1, 64 << 10) as usize;
                let packed = BufReader::with_capacity(capacity, packed);
                Box::new(flate2::bufread::DeflateDecoder::new(packed))
            }
        }
    }
}
