//! Streams a large archive to the storage service and back.

mod common;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use common::outcome;
use common::progress::Progress;
use common::target::TargetFlags;
use fission_sdk::client::{DownloadOptions, UploadOptions};
use fission_sdk::package::Archive;
use fission_sdk::{Code, Error, ErrorKind, Result};

/// Uploads an archive, downloads it with its checksum and deletes it, in a throwaway sandbox by default.
#[derive(Parser)]
#[command(name = "upload", version)]
struct Arguments {
    /// A file, or a folder to zip [default: 20 MB of sample data]
    path: Option<PathBuf>,
    #[command(flatten)]
    target: TargetFlags,
}

#[tokio::main]
async fn main() -> ExitCode {
    let result = run(outcome::parse()).await;
    result.map_or_else(
        |error| outcome::failure(&error, false),
        |()| outcome::exit(ExitCode::SUCCESS),
    )
}

async fn run(Arguments { path, target }: Arguments) -> Result<()> {
    // Packing blocks, so it gets a thread of its own.
    let packing = tokio::task::spawn_blocking(|| match path {
        Some(path) => Code::path(path).scan()?.pack(),
        None => Ok(Archive::from_bytes(vec![b'#'; 20_000_000])),
    });
    let archive = packing
        .await
        .map_err(|error| Error::new(ErrorKind::Other, error.to_string()))??;

    let (client, _sandbox) = target.connect().await?;
    let (storage, progress) = (client.storage(), Progress::default());
    let options = UploadOptions::default()
        .with_progress(move |sent, total| progress.bytes("uploading", sent, total));
    let stored = storage.upload(&archive, options).await?;
    outcome::print(format!(
        "uploaded {} bytes to {}\n",
        archive.size(),
        stored.url
    ));

    // This is what a Package's source or deployment would hold. Without one, Fission prunes the upload.
    let reference = stored.to_package_archive();
    let copy = client
        .fetch_archive(&reference, DownloadOptions::default())
        .await?;
    outcome::print(format!(
        "downloaded {} bytes with the SHA-256 {}\n",
        copy.size(),
        copy.sha256()
    ));

    storage.delete(&stored.id).await?;
    outcome::print("deleted it\n");
    Ok(())
}
