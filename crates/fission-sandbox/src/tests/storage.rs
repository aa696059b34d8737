//! The storage service and its signatures.

use std::time::Duration;

use fission_types::Release;
use reqwest::Method;
use serde_json::{Value, json};
use sha2::{Digest as _, Sha256};

use super::support::*;
use crate::Sandbox;
use crate::fission::{derive_key, signature};

async fn ask(bench: &Bench, method: Method, target: &str) -> Reply {
    send(bench.signed(method, target, Vec::new())).await
}

#[tokio::test]
async fn an_archive_is_stored_served_and_deleted() {
    let bench = Bench::start(Sandbox::builder().with_upload_limit(1000)).await;
    let target = bench.upload(b"bytes").await;
    assert_eq!(
        ask(&bench, Method::GET, &target).await.brief(),
        (200, "bytes")
    );
    assert_eq!(
        ask(&bench, Method::HEAD, &target).await.headers["x-fission-storagetype"],
        "local"
    );
    assert_eq!(
        ask(&bench, Method::GET, "/v1/archive").await.json(),
        json!(bench.sandbox.archives())
    );
    for (method, status) in [
        (Method::DELETE, 200),
        (Method::DELETE, 400),
        (Method::HEAD, 404),
    ] {
        assert_eq!(ask(&bench, method, &target).await.status, status);
    }
    assert_eq!(
        send(bench.upload_request(&[0; 1000])).await.brief(),
        (413, "")
    );
    assert_eq!(
        ask(&bench, Method::POST, "/v1/archive").await.brief(),
        (400, "failed to parse request\n")
    );
    assert!(bench.sandbox.archives().is_empty());
}

#[tokio::test]
async fn a_signature_must_be_current_and_cover_the_body() {
    let bench = Bench::new(Release::V1_23).await;
    let list = || bench.signed(Method::GET, "/v1/archive", Vec::new());
    assert_eq!(send(list().body("other")).await.brief(), (401, ""));
    for (skew, status) in [(3600, 401), (-3600, 401), (0, 200)] {
        bench.sandbox.set_clock_skew(skew);
        assert_eq!(send(list()).await.status, status);
    }
    let signed_before = list();
    bench.sandbox.rotate_signing_secret().await.unwrap();
    assert_eq!(
        [send(signed_before).await.status, send(list()).await.status],
        [401, 200]
    );
    let copy = bench
        .api
        .get("/api/v1/namespaces/default/secrets/fission-internal-auth")
        .await
        .ok();
    assert_eq!(
        copy.decoded("/data/secret"),
        bench.sandbox.signing_secret().unwrap().as_bytes()
    );
}

#[test]
#[ignore = "needs FISSION_CONFORMANCE_DIR"]
fn signatures_match_the_conformance_vectors() {
    let file = conformance_file("reference/hmac-vectors.json");
    let recorded: Value = serde_json::from_str(&file).unwrap();
    assert!(!recorded.items("/vectors").is_empty());
    for vector in recorded.items("/vectors") {
        let scope = format!("{}:{}", vector.text("/service"), vector.text("/namespace"));
        let key = derive_key(vector.text("/secret"), scope.trim_end_matches(':'));
        let hash = Sha256::digest(vector.decoded("/body_base64"));
        let actual = signature(
            &key,
            vector.text("/method"),
            vector.text("/uri"),
            &hash,
            vector.integer("/timestamp"),
        );
        assert_eq!(
            actual,
            vector.text("/headers/X-Fission-Auth-Signature"),
            "{}",
            vector.text("/name")
        );
    }
}

#[tokio::test]
async fn pods_fetch_by_the_cluster_address_and_the_pruner_spares_what_is_used() {
    let bench = Bench::new(Release::V1_27).await;
    let (code, inside) = (b"printf stored", "http://storagesvc.fission");
    let (used, _orphan) = (bench.upload(code).await, bench.upload(b"orphan").await);
    let sum = hex::encode(Sha256::digest(code));
    for (name, host, sum, status) in [
        ("good", inside, &*sum, 200),
        ("corrupt", inside, "00", 500),
        ("outside", bench.sandbox.storage_url(), &sum, 500),
    ] {
        let mut stored = package(name, "deployment", "");
        stored.put(
            "/spec/deployment",
            json!({"url": format!("{host}{used}"), "checksum": {"type": "sha256", "sum": sum}}),
        );
        bench.api.create(&environment(name, SHELL)).await;
        bench.api.create(&stored).await;
        bench
            .api
            .until(&format!("packages/{name}"), "/status/buildstatus", "none")
            .await;
        bench.api.create(&function(name)).await;
        assert_eq!(bench.call(name).await.status, status, "{name}");
    }
    assert_eq!(
        bench
            .sandbox
            .prune_archives(Duration::from_secs(3600))
            .await
            .unwrap(),
        0
    );
    assert_eq!(
        bench.sandbox.prune_archives(Duration::ZERO).await.unwrap(),
        1
    );
    assert_eq!(ask(&bench, Method::GET, &used).await.status, 200);
}

#[tokio::test]
async fn a_false_size_is_refused_only_before_v1_25() {
    for (release, status) in [(Release::V1_22, 500), (Release::V1_27, 200)] {
        let bench = Bench::new(release).await;
        let false_size = [("x-file-size".parse().unwrap(), 4.into())];
        let request = bench
            .upload_request(b"bytes")
            .headers(false_size.into_iter().collect());
        assert_eq!(send(request).await.status, status);
    }
}
