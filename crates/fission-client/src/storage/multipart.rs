//! An upload's body. Its hash is signed before it is sent, so the framing is fixed in advance.

use bytes::Bytes;
use fission_package::Archive;
use fission_types::Result;
use futures::{StreamExt, TryStreamExt, stream};
use sha2::{Digest, Sha256};

use super::api::Progress;
use crate::body::{Chunks, blocking, read_archive};
use crate::service::Payload;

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
        let add = |hasher: Sha256, piece| blocking(move || Ok(hasher.chain_update(piece)));
        let pieces = self.pieces(Progress::default());
        let hasher = pieces.try_fold(Sha256::new(), add).await?;
        Ok(hex::encode(hasher.finalize()))
    }

    pub(super) fn payload(&self, progress: Progress) -> Payload {
        let framing = self.opening().len() + self.closing().len();
        let length = self.archive.size() + framing as u64;
        Payload::Stream(self.pieces(progress), Some(length))
    }

    fn pieces(&self, progress: Progress) -> Chunks {
        let size = self.archive.size();
        let mut sent = 0;
        let file = read_archive(self.archive.clone()).inspect_ok(move |piece| {
            sent += piece.len() as u64;
            progress.report(sent, Some(size));
        });
        let framing = |text: String| stream::iter([Ok(Bytes::from(text))]);
        framing(self.opening())
            .chain(file)
            .chain(framing(self.closing()))
            .boxed()
    }
}
