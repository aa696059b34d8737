//! A user's own implementation of a trait, around the client's.

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use fission_sdk::client::{
    DownloadOptions, Invocation, InvokeApi, Response, RouterFailure, StorageApi, StoredArchive,
    UploadOptions,
};
use fission_sdk::http::{HeaderMap, StatusCode};
use fission_sdk::package::Archive;
use fission_sdk::{ErrorKind, Result};
use futures::TryStreamExt;

use super::scene::{Scene, noise};

/// Has the required methods alone, and notes each call.
struct Noting<Api: ?Sized> {
    inner: Arc<Api>,
    notes: Arc<Mutex<Vec<&'static str>>>,
}

impl<Api: ?Sized> Noting<Api> {
    fn note(&self, operation: &'static str) -> &Api {
        self.notes.lock().unwrap().push(operation);
        &self.inner
    }
}

#[async_trait]
impl InvokeApi for Noting<dyn InvokeApi> {
    async fn invoke(&self, invocation: Invocation) -> Result<Response> {
        self.note("invoke").invoke(invocation).await
    }
}

#[async_trait]
impl StorageApi for Noting<dyn StorageApi> {
    async fn upload(&self, archive: &Archive, options: UploadOptions) -> Result<StoredArchive> {
        self.note("upload").upload(archive, options).await
    }

    async fn download(&self, id: &str, options: DownloadOptions) -> Result<Archive> {
        self.note("download").download(id, options).await
    }

    async fn exists(&self, id: &str) -> Result<bool> {
        self.note("exists").exists(id).await
    }

    async fn delete(&self, id: &str) -> Result<bool> {
        self.note("delete").delete(id).await
    }
}

#[tokio::test]
async fn the_client_works_through_wrappers_that_have_only_the_required_methods() {
    let scene = Scene::start().await.with_echo().await;
    let notes = Arc::default();
    let storage = Noting {
        inner: scene.client.storage(),
        notes: Arc::clone(&notes),
    };
    let calls = Noting {
        inner: scene.client.invoke_api(),
        notes: Arc::clone(&notes),
    };
    let client = scene
        .client
        .clone()
        .with_storage_api(Arc::new(storage))
        .with_invoke_api(Arc::new(calls));

    let archive = noise(100);
    let stored = client
        .storage()
        .upload(&archive, UploadOptions::default())
        .await;
    let reference = stored.unwrap().to_package_archive();
    let read = client.fetch_archive(&reference, DownloadOptions::default());
    assert_eq!(read.await.unwrap(), archive);

    let reply = client
        .router()
        .invoke_streaming(Invocation::function("echo"))
        .await;
    let pieces: Vec<_> = reply.unwrap().into_body().try_collect().await.unwrap();
    assert_eq!(pieces.concat(), b"GET / 0");
    assert_eq!(*notes.lock().unwrap(), ["upload", "download", "invoke"]);
    assert!(client.health().await.unwrap().is_healthy());
}

#[test]
fn a_mock_can_answer_as_the_router_does() {
    let mut headers = HeaderMap::new();
    headers.insert("x-fission-route-miss", "true".parse().unwrap());
    let reply = Response::new(StatusCode::NOT_FOUND, "")
        .with_headers(headers.clone())
        .with_failure(RouterFailure::NoRoute);
    assert_eq!(reply.headers(), &headers);
    assert_eq!(
        reply.error_for_status().unwrap_err().kind(),
        ErrorKind::NotFound
    );
}
