//! Archives in Fission's storage service.

mod api;
mod fetch;
mod multipart;
mod service;

pub use self::api::{DownloadOptions, StorageApi, StoredArchive, UploadOptions};
pub(crate) use self::fetch::fetch;
pub(crate) use self::service::StorageService;
