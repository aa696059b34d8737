//! An upload's body. Its hash is signed before it is sent, so the framing is fixed in advance.

use std::io::Read;

use bytes::Bytes;
use fission_package::Archive;
use fission_types::Result;
use futures::{StreamExt, TryStreamExt, stream};
use sha2::{Digest, Sha256};

use super::api::Progress;
use crate::body::{blocking, read_archive, unreadable_archive};
use crate::service::Payload;

#[derive(Clone)]
pub(super) struct Multipart {
    archive: Archive,
    boundary: String,
}

impl Multipart {
    pub(super) fn new(archive: &Archive) -> Self {
        Self {
            archive: archive.clone(),
            // No file contains its own hash.
            boundary: archive.sha256().to_string(),
        }
    }

    pub(super) fn content_type(&self) -> String {
        format!("multipart/form-data; boundary={}", self.boundary)
    }

    fn opening(&self) -> String {
        format!(
            "--{}\r\nContent-Disposition: form-data; name=\"uploadfile\"; filename=\"archive\"\r\n\
             Content-Type: application/octet-stream\r\n\r\n",
            self.boundary
        )
    }

    fn closing(&self) -> String {
        format!("\r\n--{}--\r\n", self.boundary)
    }

    pub(super) async fn sha256(&self) -> Result<String> {
        let body = self.clone();
        blocking(move || {
            let mut hasher = Sha256::new_with_prefix(body.opening());
            let (mut reader, mut buffer) = (body.archive.reader()?, vec![0; 128 * 1024]);
            loop {
                let size = reader.read(&mut buffer).map_err(unreadable_archive)?;
                match buffer.get(..size) {
                    Some([]) | None => break,
                    Some(piece) => hasher.update(piece),
                }
            }
            hasher.update(body.closing());
            Ok(hex::encode(hasher.finalize()))
        })
        .await
    }

    pub(super) fn payload(&self, progress: Progress) -> Payload {
        let (opening, closing, size) = (self.opening(), self.closing(), self.archive.size());
        let length = size + (opening.len() + closing.len()) as u64;
        let mut sent = 0;
        let file = read_archive(self.archive.clone()).inspect_ok(move |piece| {
            sent += piece.len() as u64;
            progress.report(sent, Some(size));
        });
        let framing = |text: String| stream::iter([Ok(Bytes::from(text))]);
        let pieces = framing(opening).chain(file).chain(framing(closing));
        Payload::Stream(pieces.boxed(), Some(length))
    }
}
