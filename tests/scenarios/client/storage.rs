//! Archives in the storage service, with and without faults.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use fission_sdk::ErrorKind;
use fission_sdk::client::{DownloadOptions, UploadOptions};
use fission_sdk::package::Limits;
use fission_sdk::sandbox::{Fault, Sandbox, Service};
use fission_sdk::types::{PackageArchive, Release};

use super::clock::{HOUR, outwait, skip};
use super::ingress::serve;
use super::scene::{Scene, assert_error, noise};
use crate::support::releases;

#[tokio::test]
async fn an_archive_is_uploaded_listed_downloaded_and_deleted() {
    for release in releases() {
        let scene = Scene::of(release).await;
        let (storage, archive) = (scene.client.storage(), noise(700_000));
        let reports = Arc::new(Mutex::new(Vec::new()));
        let sink = Arc::clone(&reports);
        let options = UploadOptions::default().with_progress(move |sent, total| {
            sink.lock().unwrap().push((sent, total));
        });
        let stored = storage.upload(&archive, options).await.unwrap();
        let reports = reports.lock().unwrap().clone();
        assert!(reports.len() > 1 && reports.is_sorted());
        assert_eq!(reports.last(), Some(&(700_000, 700_000)));

        assert!(storage.exists(&stored.id).await.unwrap());
        assert_eq!(storage.list().await.unwrap(), [stored.id.as_str()]);
        let reference = stored.to_package_archive();
        let read = scene
            .client
            .fetch_archive(&reference, DownloadOptions::default())
            .await;
        assert_eq!(
            read.unwrap().to_bytes().unwrap(),
            archive.to_bytes().unwrap()
        );

        assert!(storage.delete(&stored.id).await.unwrap());
        assert!(!storage.delete(&stored.id).await.unwrap());
        assert!(!storage.exists(&stored.id).await.unwrap());
    }
}

#[tokio::test]
async fn a_cut_transfer_is_repeated() {
    let scene = Scene::start().await;
    let (storage, archive) = (scene.client.storage(), noise(2_000_000));
    let upload = scene
        .sandbox
        .inject(Fault::cut_request_body(500_000).on(Service::Storage));
    let stored = storage
        .upload(&archive, UploadOptions::default())
        .await
        .unwrap();
    assert_eq!(scene.sandbox.archives(), [stored.id.as_str()]);

    let download = scene
        .sandbox
        .inject(Fault::cut_reply_body(500_000).on(Service::Storage));
    assert_eq!(
        storage
            .download(&stored.id, DownloadOptions::default())
            .await
            .unwrap(),
        archive
    );
    let delete = scene
        .sandbox
        .inject(Fault::cut_reply().on(Service::Storage));
    assert!(storage.delete(&stored.id).await.unwrap());
    assert_eq!([upload, download, delete].map(|fault| fault.hits()), [1; 3]);
}

#[tokio::test]
async fn corrupt_oversized_and_pruned_downloads_are_errors() {
    let scene = Scene::start().await;
    let stored = scene
        .client
        .storage()
        .upload(&noise(600_000), UploadOptions::default())
        .await;
    let reference = stored.unwrap().to_package_archive();
    let fetch = |options| scene.client.fetch_archive(&reference, options);

    scene
        .sandbox
        .inject(Fault::corrupt_reply_body().on(Service::Storage));
    assert_error(
        fetch(DownloadOptions::default()).await,
        ErrorKind::Corrupt,
        &[reference.sum().unwrap()],
    );
    let small = DownloadOptions::default().with_limits(Limits::default().with_max_total_size(1000));
    assert_error(fetch(small).await, ErrorKind::LimitExceeded, &["1000"]);
    assert_eq!(
        scene.sandbox.prune_archives(Duration::ZERO).await.unwrap(),
        1
    );
    assert_error(
        fetch(DownloadOptions::default()).await,
        ErrorKind::NotFound,
        &["prunes"],
    );
}

#[tokio::test]
async fn a_transfer_outlasts_the_timeout_for_as_long_as_it_moves() {
    let scene = Scene::start().await;
    let client = scene.configured().with_request_timeout(HOUR);
    let (storage, archive) = (client.connect().await.unwrap().storage(), noise(4_000_000));
    let started = tokio::time::Instant::now();
    // A transfer that is cut after longer than the timeout is still repeated.
    let cut = scene
        .sandbox
        .inject(Fault::cut_reply().on(Service::Storage));
    let slowly = UploadOptions::default().with_progress(|_, _| skip(HOUR / 2));
    let stored = storage.upload(&archive, slowly).await.unwrap();
    assert!(started.elapsed() > HOUR * 12 && cut.hits() == 1);

    let started = tokio::time::Instant::now();
    let slowly = DownloadOptions::default().with_progress(|_, _| skip(HOUR / 2));
    assert_eq!(storage.download(&stored.id, slowly).await.unwrap(), archive);
    assert!(started.elapsed() > HOUR * 2);

    let stall = scene
        .sandbox
        .inject(Fault::hold_request_body(1000).on(Service::Storage));
    let upload = storage.upload(&archive, UploadOptions::default());
    let words = ["storage service", "3600s"];
    assert_error(
        outwait(upload, stall.reached()).await,
        ErrorKind::Timeout,
        &words,
    );

    scene
        .sandbox
        .inject(Fault::hold_reply_body(1000).on(Service::Storage));
    let begun = Arc::new(tokio::sync::Notify::new());
    let signal = Arc::clone(&begun);
    let options = DownloadOptions::default().with_progress(move |_, _| signal.notify_one());
    let outcome = outwait(storage.download(&stored.id, options), begun.notified()).await;
    assert_error(outcome, ErrorKind::Timeout, &["stalled for 3600s"]);
}

#[tokio::test]
async fn each_refusal_is_explained() {
    let scene = Scene::with(Sandbox::builder().with_upload_limit(100_000)).await;
    let storage = scene.client.storage();
    let outcome = storage
        .upload(&noise(200_000), UploadOptions::default())
        .await;
    assert_error(outcome, ErrorKind::LimitExceeded, &["200000 bytes"]);

    let mistaken = scene
        .configured()
        .with_signing_secret("wrong")
        .connect()
        .await
        .unwrap();
    assert_error(
        mistaken.storage().list().await,
        ErrorKind::Unauthorized,
        &["FISSION_INTERNAL_AUTH_SECRET"],
    );
    assert_eq!(scene.requests_to(Service::Storage), 2);

    scene.sandbox.set_clock_skew(300);
    assert_error(
        storage.list().await,
        ErrorKind::Unauthorized,
        &["clock", "seconds apart"],
    );
}

#[tokio::test]
async fn a_rotated_signing_secret_is_read_again() {
    let scene = Scene::of(Release::V1_27).await;
    let storage = scene.discovering().connect().await.unwrap().storage();
    storage.list().await.unwrap();
    scene.sandbox.rotate_signing_secret().await.unwrap();
    let stored = storage
        .upload(&noise(400_000), UploadOptions::default())
        .await
        .unwrap();
    assert_eq!(scene.sandbox.archives(), [stored.id]);
}

#[tokio::test]
async fn a_literal_wins_over_a_url_as_in_fissions_fetcher() {
    let scene = Scene::start().await;
    let both =
        PackageArchive::from_literal("code").with_url("http://storagesvc.fission/v1/archive?id=a");
    let read = scene
        .client
        .fetch_archive(&both, DownloadOptions::default())
        .await
        .unwrap();
    assert_eq!(read.to_bytes().unwrap(), b"code");
    assert_eq!(scene.sandbox.requests().len(), 0);
}

#[tokio::test]
async fn slow_refusals_are_repeated_only_within_the_timeout() {
    let scene = Scene::start().await;
    let attempts = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&attempts);
    let give_up_late = async move || {
        counter.fetch_add(1, Ordering::SeqCst);
        skip(HOUR * 2 / 5);
        http::StatusCode::GATEWAY_TIMEOUT
    };
    let gateway = serve(axum::Router::new().fallback(give_up_late)).await;
    let client = scene.configured().with_storage_url(gateway);
    let client = client.with_request_timeout(HOUR).connect().await.unwrap();
    assert_error(
        client.storage().list().await,
        ErrorKind::Unavailable,
        &["504"],
    );
    assert_eq!(attempts.load(Ordering::SeqCst), 3);
}

#[tokio::test]
async fn a_failing_backend_is_neither_a_lost_nor_a_corrupt_archive() {
    let scene = Scene::start().await;
    let (storage, archive) = (scene.client.storage(), noise(10));
    let stored = storage
        .upload(&archive, UploadOptions::default())
        .await
        .unwrap();
    let failing = |method, status| Fault::status(status).on(Service::Storage).on_method(method);
    scene.sandbox.inject(failing("GET", 400).times(2));
    assert_eq!(
        storage
            .download(&stored.id, Default::default())
            .await
            .unwrap(),
        archive
    );

    scene.sandbox.inject(failing("HEAD", 404).always());
    scene.sandbox.inject(failing("GET", 400).always());
    let error = storage.exists(&stored.id).await.unwrap_err();
    assert!(
        error.is_retryable() && error.message().contains("backend"),
        "{error}"
    );
}
