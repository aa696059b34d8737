//! Compresses a file in independent pieces that join into one deflate stream.

use std::io;

use flate2::{Compress, Compression, FlushCompress, Status};

/// On dependency trees this is as small as `zip`'s default level, in well under half the time.
const LEVEL: u32 = 4;
/// How far back deflate can refer, and so how much of the previous piece a piece needs.
pub(crate) const WINDOW: usize = 32 << 10;
pub(crate) const SAMPLE_SIZE: usize = 4 << 10;
const SAMPLE_SPACING: usize = 128 << 10;

pub(crate) struct Deflater(Compress);

impl Deflater {
    pub(crate) fn new() -> Self {
        Self(Compress::new(Compression::new(LEVEL), false))
    }

    /// `history` is what precedes `data` in its file. Every piece but the last ends on a byte
    /// boundary without closing the stream.
    pub(crate) fn deflate(
        &mut self,
        history: &[u8],
        data: &[u8],
        last: bool,
    ) -> io::Result<Vec<u8>> {
        self.0.reset();
        if !history.is_empty() {
            self.0.set_dictionary(history)?;
        }
        let flush = if last {
            FlushCompress::Finish
        } else {
            FlushCompress::Sync
        };
        // More than deflate's worst case, so that one call does it all.
        let mut output = vec![0; data.len() + data.len() / 8 + 128];
        let status = self.0.compress(data, &mut output, flush)?;
        let written = self.0.total_out() as usize;
        if written == output.len() || (last && status != Status::StreamEnd) {
            return Err(io::Error::other("the compressor did not finish"));
        }
        output.truncate(written);
        output.shrink_to_fit();
        Ok(output)
    }

    /// Judges by samples whether `data` is compressed already. Small data is cheaper to just try.
    pub(crate) fn is_incompressible(&mut self, data: &[u8]) -> bool {
        let mut samples = data
            .chunks(SAMPLE_SPACING)
            .chain(data.rchunks(SAMPLE_SIZE).take(1));
        data.len() >= 4 * SAMPLE_SIZE
            && samples.all(|part| {
                part.get(..SAMPLE_SIZE)
                    .is_none_or(|sample| self.resists(sample))
            })
    }

    /// Whether deflate saves under 3% of `sample`. Counting bytes first spares most trials.
    pub(crate) fn resists(&mut self, sample: &[u8]) -> bool {
        has_even_bytes(sample)
            && (self.deflate(&[], sample, true))
                .is_ok_and(|output| output.len() * 100 >= sample.len() * 97)
    }
}

/// Whether two bytes of the sample are equal less than twice as often as in random data.
fn has_even_bytes(sample: &[u8]) -> bool {
    let mut counts = [0_usize; 256];
    for byte in sample {
        counts[usize::from(*byte)] += 1;
    }
    let equal_pairs: usize = counts.iter().map(|count| count * count).sum();
    equal_pairs * 128 < sample.len() * sample.len()
}

/// Wraps non-empty `data` in deflate's uncompressed blocks.
pub(crate) fn stored_blocks(data: &[u8], last: bool) -> Vec<u8> {
    let mut blocks = data.chunks(usize::from(u16::MAX)).peekable();
    let mut output = Vec::with_capacity(data.len() + 5 * blocks.len());
    while let Some(block) = blocks.next() {
        let length = block.len() as u16;
        output.push(u8::from(last && blocks.peek().is_none()));
        output.extend(length.to_le_bytes());
        output.extend((!length).to_le_bytes());
        output.extend_from_slice(block);
    }
    output
}
