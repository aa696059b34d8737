//! Reading HTTP bodies with size and time limits, and moving them to and from disk off the async threads.

use std::io::Read;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use fission_package::{Archive, ArchiveWriter, Limits};
use fission_types::{Error, ErrorKind, Result};
use futures::stream::{self, BoxStream};
use futures::{Stream, StreamExt, TryStreamExt};

use crate::text::root_cause;

/// A body that arrives in pieces.
pub(crate) type Chunks = BoxStream<'static, Result<Bytes>>;

const DISK_CHUNK_BYTES: usize = 256 * 1024;
const MAX_LINE_BYTES: usize = 16 * 1024 * 1024;

/// Runs blocking or CPU-heavy work on Tokio's blocking thread pool.
///
/// # Errors
///
/// Those of `work`, or `Other` if it panics or the runtime shuts down.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let outcome = tokio::task::spawn_blocking(work).await;
    outcome.map_err(|error| {
        Error::new(ErrorKind::Other, "a background task did not finish").with_source(error)
    })?
}

/// Wraps the body of a reply from `peer`. The stream fails if the connection is cut, or idle for `idle_timeout`.
pub(crate) fn chunks<E>(
    pieces: impl Stream<Item = Result<Bytes, E>> + Send + Unpin + 'static,
    peer: &'static str,
    idle_timeout: Duration,
) -> Chunks
where
    E: std::error::Error + Send + 'static,
{
    stream::try_unfold(pieces, move |mut pieces| async move {
        match tokio::time::timeout(idle_timeout, pieces.next()).await {
            Ok(Some(Ok(piece))) => Ok(Some((piece, pieces))),
            Ok(None) => Ok(None),
            Ok(Some(Err(error))) => Err(cut(peer, &error)),
            Err(_) => {
                let message = format!("the reply from {peer} stalled for {idle_timeout:?}");
                Err(Error::new(ErrorKind::Timeout, message))
            }
        }
    })
    .fuse()
    .boxed()
}

fn cut(peer: &str, error: &(dyn std::error::Error + 'static)) -> Error {
    let message = format!("the reply from {peer} was cut: {}", root_cause(error));
    Error::new(ErrorKind::Unavailable, message)
}

/// Reads a whole body of at most `limit` bytes.
pub(crate) async fn collect(body: &mut Chunks, limit: u64) -> Result<Bytes> {
    let mut pieces = Vec::new();
    let mut size = 0;
    while let Some(piece) = body.try_next().await? {
        size += piece.len() as u64;
        if size > limit {
            let message = format!("the reply is longer than the limit of {limit} bytes");
            return Err(Error::new(ErrorKind::LimitExceeded, message).with_help(
                "stream it, or raise the limit with ClientBuilder::with_max_reply_bytes",
            ));
        }
        pieces.push(piece);
    }
    Ok(match pieces.as_slice() {
        [only] => only.clone(),
        several => several.concat().into(),
    })
}

/// Reads enough of a body to explain a failure.
pub(crate) async fn beginning(body: &mut Chunks) -> Result<Bytes> {
    let mut start = BytesMut::new();
    while start.len() < 4096
        && let Some(piece) = body.try_next().await?
    {
        start.extend_from_slice(&piece);
    }
    Ok(start.freeze())
}

/// Reads the start of an error reply. Returns nothing if reading fails or takes longer than `timeout`.
pub(crate) async fn explanation(body: &mut Chunks, timeout: Duration) -> Bytes {
    let start = tokio::time::timeout(timeout, beginning(body)).await;
    start.ok().and_then(Result::ok).unwrap_or_default()
}

/// Splits a body into lines, without their endings. An overlong line comes in several parts.
pub(crate) fn lines(body: Chunks) -> Chunks {
    let start = (body.fuse(), BytesMut::new());
    stream::try_unfold(start, |(mut body, mut buffer)| async move {
        let mut searched = 0;
        loop {
            let newline = buffer.iter().skip(searched).position(|byte| *byte == b'\n');
            if let Some(offset) = newline {
                let mut line = buffer.split_to(searched + offset + 1);
                line.truncate(searched + offset);
                return Ok(Some((line.freeze(), (body, buffer))));
            }
            searched = buffer.len();
            if searched < MAX_LINE_BYTES
                && let Some(piece) = body.try_next().await?
            {
                buffer.extend_from_slice(&piece);
                continue;
            }
            let rest = buffer.split().freeze();
            return Ok((!rest.is_empty()).then_some((rest, (body, buffer))));
        }
    })
    .boxed()
}

/// The bytes of an archive, read a piece at a time.
pub(crate) fn read_archive(archive: Archive) -> Chunks {
    stream::once(blocking(move || archive.reader()))
        .map_ok(|reader| stream::try_unfold(reader, |reader| blocking(|| read_piece(reader))))
        .try_flatten()
        .boxed()
}

fn read_piece<R: Read>(mut reader: R) -> Result<Option<(Bytes, R)>> {
    let mut piece = Vec::with_capacity(DISK_CHUNK_BYTES);
    let mut limited = (&mut reader).take(DISK_CHUNK_BYTES as u64);
    let size = limited
        .read_to_end(&mut piece)
        .map_err(|error| Error::new(ErrorKind::Io, "cannot read the archive").with_source(error))?;
    Ok((size > 0).then(|| (piece.into(), reader)))
}

/// Stores a body, hashing it on the way. A large one goes to a temporary file.
pub(crate) async fn spool(mut body: Chunks, limits: &Limits) -> Result<Archive> {
    let append = |mut writer: ArchiveWriter, piece: Vec<u8>| writer.append(&piece).map(|()| writer);
    let mut writer = ArchiveWriter::new().with_limits(limits);
    let mut pending = Vec::new();
    while let Some(piece) = body.try_next().await? {
        pending.extend_from_slice(&piece);
        if pending.len() >= DISK_CHUNK_BYTES {
            let full = std::mem::take(&mut pending);
            writer = blocking(move || append(writer, full)).await?;
        }
    }
    blocking(move || append(writer, pending)?.finish()).await
}

#[cfg(test)]
mod tests {
    use super::*;

    fn body(pieces: &[&'static str]) -> Chunks {
        let pieces: Vec<_> = pieces.iter().map(|piece| Ok(Bytes::from(*piece))).collect();
        stream::iter(pieces).boxed()
    }

    #[tokio::test]
    async fn lines_are_joined_across_pieces() {
        let split = lines(body(&["on", "e\n\ntw", "o\nthree"]));
        let split: Vec<Bytes> = split.try_collect().await.unwrap();
        assert_eq!(split, ["one", "", "two", "three"]);
    }

    #[tokio::test]
    async fn the_limit_is_exact() {
        assert_eq!(collect(&mut body(&["ab", "cd"]), 4).await.unwrap(), "abcd");
        let error = collect(&mut body(&["ab", "cd"]), 3).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::LimitExceeded);
    }

    #[tokio::test(start_paused = true)]
    async fn only_silence_times_a_body_out() {
        let slow = stream::iter([9, 9, 9, 11]).then(|seconds| async move {
            tokio::time::sleep(Duration::from_secs(seconds)).await;
            Ok::<_, std::io::Error>(Bytes::from("x"))
        });
        let pieces = chunks(slow.boxed(), "a test", Duration::from_secs(10));
        let outcomes: Vec<_> = pieces.map_err(|error| error.kind()).collect().await;
        assert!(outcomes[..3].iter().all(Result::is_ok));
        assert_eq!(outcomes[3..], [Err(ErrorKind::Timeout)]);
    }
}
