//! Small servers that behave as an ingress, or a foreign host, would.

use std::sync::{Arc, Mutex};

use axum::body::Body;
use axum::extract::Request;
use axum::response::{Html, Redirect};

use bytes::Bytes;
use fission_sdk::ErrorKind;
use fission_sdk::client::{DownloadOptions, Invocation, RouteState, RouterFailure, UploadOptions};
use fission_sdk::package::Digest;
use fission_sdk::types::{Checksum, PackageArchive, Release};
use futures::{StreamExt, TryStreamExt};
use http::StatusCode;
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::PrivatePkcs8KeyDer;

use super::clock::{HOUR, NEVER, skip};
use super::scene::{Scene, assert_error, noise, text_of};

/// Serves `routes` on loopback for the rest of the test, and returns the URL.
pub(super) async fn serve(routes: axum::Router) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(async { axum::serve(listener, routes).await });
    url
}

/// Answers `code`, and records the header names of each request.
pub(super) async fn bystander() -> (String, Arc<Mutex<Vec<Vec<String>>>>) {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let sink = Arc::clone(&seen);
    let record = async move |request: Request| {
        let names = request.headers().keys().map(ToString::to_string);
        sink.lock().unwrap().push(names.collect());
        "code"
    };
    (serve(axum::Router::new().fallback(record)).await, seen)
}

async fn redirecting_to(location: String) -> String {
    serve(axum::Router::new().fallback(async move || Redirect::permanent(&location))).await
}

async fn error_page(status: u16) -> String {
    let status = StatusCode::from_u16(status).unwrap();
    let page = move |request: Request| async move {
        request.into_body().into_data_stream().count().await;
        let page =
            format!("<html>\r\n<head><title>{status}</title></head>\r\n<body>nginx</body></html>");
        (status, Html(page))
    };
    serve(axum::Router::new().fallback(page)).await
}

/// Ends TLS before `backend` with a certificate from a private CA. Returns the URL and the CA.
pub(super) async fn with_private_ca(backend: &str) -> (String, String) {
    let mut authority = rcgen::CertificateParams::default();
    authority.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
    authority
        .distinguished_name
        .push(rcgen::DnType::CommonName, "a private CA");
    let authority =
        rcgen::CertifiedIssuer::self_signed(authority, rcgen::KeyPair::generate().unwrap())
            .unwrap();
    let key = rcgen::KeyPair::generate().unwrap();
    let certificate = rcgen::CertificateParams::new(["127.0.0.1".to_owned()]).unwrap();
    let chain = vec![
        certificate
            .signed_by(&key, &authority)
            .unwrap()
            .der()
            .clone(),
    ];
    let key = PrivatePkcs8KeyDer::from(key.serialize_der()).into();
    let config = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(chain, key);
    let acceptor = TlsAcceptor::from(Arc::new(config.unwrap()));

    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("https://{}", listener.local_addr().unwrap());
    let backend = backend.trim_start_matches("http://").to_owned();
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            if let Ok(mut front) = acceptor.accept(stream).await {
                let mut back = TcpStream::connect(&backend).await.unwrap();
                tokio::spawn(
                    async move { tokio::io::copy_bidirectional(&mut front, &mut back).await },
                );
            }
        }
    });
    (url, authority.pem())
}

#[tokio::test]
async fn no_credential_follows_a_redirect_to_https() {
    let scene = Scene::of(Release::V1_27).await;
    let (elsewhere, seen) = bystander().await;
    let secure = elsewhere.replace("http:", "https:");
    let ingress = redirecting_to(secure.clone()).await;
    let client = scene
        .configured()
        .with_router_url(&ingress)
        .with_storage_url(&ingress);
    let client = client.connect().await.unwrap();
    let outcome = client.router().invoke(Invocation::route("/echo")).await;
    assert_error(
        outcome,
        ErrorKind::InvalidInput,
        &["308", &secure, "FISSION_ROUTER_URL"],
    );
    let outcome = client.storage().list().await;
    assert_error(
        outcome,
        ErrorKind::InvalidInput,
        &["308", &secure, "FISSION_STORAGESVC_URL"],
    );

    let ingress = redirecting_to(elsewhere).await;
    let client = scene
        .configured()
        .with_router_url(&ingress)
        .with_token("token");
    let client = client
        .with_internal_router_url(&ingress)
        .connect()
        .await
        .unwrap();
    for invocation in [Invocation::route("/echo"), Invocation::function("echo")] {
        assert_eq!(
            client.router().invoke(invocation).await.unwrap().status(),
            308
        );
    }
    assert_eq!(seen.lock().unwrap().len(), 0);
}

#[tokio::test]
async fn a_private_ca_is_refused_until_it_is_trusted() {
    let scene = Scene::start().await.with_echo().await;
    let (url, authority) = with_private_ca(scene.sandbox.router_url()).await;
    let (_, other_authority) = with_private_ca(scene.sandbox.router_url()).await;
    let trusting = |pem| {
        scene
            .configured()
            .with_router_url(&url)
            .with_root_certificate(pem)
            .connect()
    };
    let outcome = trusting(other_authority)
        .await
        .unwrap()
        .router()
        .invoke(Invocation::route("/echo"))
        .await;
    assert_error(
        outcome,
        ErrorKind::Unavailable,
        &["certificate", "with_root_certificate"],
    );
    assert_eq!(
        text_of(
            &trusting(authority).await.unwrap(),
            Invocation::route("/echo")
        )
        .await,
        "GET / 0"
    );
}

#[tokio::test]
async fn a_gateways_pages_are_told_from_fissions_replies() {
    let scene = Scene::start().await;
    for (status, kind, failure) in [
        (413, ErrorKind::LimitExceeded, RouterFailure::BodyTooLarge),
        (502, ErrorKind::Unavailable, RouterFailure::Gateway),
        (504, ErrorKind::Unavailable, RouterFailure::Gateway),
    ] {
        let ingress = error_page(status).await;
        let client = scene
            .configured()
            .with_router_url(&ingress)
            .with_storage_url(&ingress);
        let client = client.connect().await.unwrap();
        let error = client
            .storage()
            .upload(&noise(300_000), UploadOptions::default())
            .await
            .unwrap_err();
        assert!(!error.to_string().contains('<'), "{error}");
        assert_error(Err::<(), _>(error), kind, &[&status.to_string(), "proxy"]);
        let router = client.router();
        assert_eq!(
            router
                .invoke(Invocation::route("/echo"))
                .await
                .unwrap()
                .failure(),
            Some(failure)
        );
        assert_eq!(
            router
                .probe_route(Invocation::route("/echo"))
                .await
                .unwrap(),
            RouteState::Unknown
        );
    }
}

#[tokio::test]
async fn a_stream_outlasts_the_timeout_while_it_moves_and_a_whole_reply_does_not() {
    let scene = Scene::start().await.with_echo().await;
    let trickle = futures::stream::iter(0..6).then(|_| async {
        tokio::task::yield_now().await;
        skip(HOUR / 2);
        std::io::Result::Ok(Bytes::from("x"))
    });
    let sent = Invocation::route("/echo").with_body_stream(trickle);
    assert_eq!(
        text_of(&scene.client, sent.with_timeout(HOUR)).await,
        "GET / 6"
    );

    let endless = async || {
        Body::from_stream(futures::stream::repeat(()).then(|()| async {
            tokio::task::yield_now().await;
            std::io::Result::Ok(Bytes::from("x"))
        }))
    };
    let events = serve(axum::Router::new().fallback(endless)).await;
    let client = scene.configured().with_router_url(events).with_token("any");
    let router = client
        .with_invoke_timeout(HOUR)
        .with_connect_timeout(NEVER)
        .connect()
        .await
        .unwrap()
        .router();
    let call = || Invocation::route("/events");
    let mut body = router.invoke_streaming(call()).await.unwrap().into_body();
    for _ in 0..6 {
        skip(HOUR / 2);
        assert!(body.try_next().await.unwrap().is_some());
    }
    drop(body);

    let passing = async {
        for _ in 0..1000 {
            tokio::task::yield_now().await;
            skip(HOUR / 100);
        }
    };
    tokio::select! {
        outcome = router.invoke(call()) => assert_error(outcome, ErrorKind::Timeout, &["3600s"]),
        () = passing => panic!("a reply that never ends was waited for"),
    }
}

#[tokio::test]
async fn a_foreign_archive_needs_consent_and_gets_no_credential() {
    let scene = Scene::of(Release::V1_27).await;
    let (host, seen) = bystander().await;
    let checksum = Checksum::sha256(Digest::of("code").to_string());
    let fetch = async |url: String, is_allowed| {
        let archive = PackageArchive::from_url(url).with_checksum(checksum.clone());
        let options = DownloadOptions::default().with_allow_foreign_url(is_allowed);
        scene.client.fetch_archive(&archive, options).await
    };
    let like_storage = format!("{host}/v1/archive?id=a");
    assert_error(
        fetch(format!("{host}/code.zip"), false).await,
        ErrorKind::Unsupported,
        &["allow"],
    );
    assert_error(
        fetch(like_storage.clone(), false).await,
        ErrorKind::NotFound,
        &[],
    );
    assert_error(
        fetch("file:///code.zip".into(), true).await,
        ErrorKind::InvalidInput,
        &[],
    );
    assert_eq!(seen.lock().unwrap().len(), 0);

    for url in [like_storage, redirecting_to(host).await] {
        assert_eq!(fetch(url, true).await.unwrap().size(), 4);
    }
    assert_eq!(*seen.lock().unwrap(), [["accept", "user-agent", "host"]; 2]);
    let circle = redirecting_to("/again".into()).await;
    assert_error(
        fetch(circle, true).await,
        ErrorKind::LimitExceeded,
        &["redirects"],
    );
}

/// Some load balancers answer 411 without it.
#[tokio::test]
async fn an_empty_post_states_its_length() {
    let scene = Scene::start().await;
    let (host, seen) = bystander().await;
    let client = scene.configured().with_router_url(host).with_token("any");
    let client = client.connect().await.unwrap();
    for method in ["POST", "GET"] {
        text_of(&client, Invocation::route("/a").with_method(method)).await;
    }
    let has_length = |names: &Vec<String>| names.contains(&"content-length".to_owned());
    assert_eq!(
        Vec::from_iter(seen.lock().unwrap().iter().map(has_length)),
        [true, false]
    );
}

#[tokio::test]
async fn an_error_page_in_place_of_a_service_is_not_healthy() {
    let scene = Scene::start().await;
    let client = scene
        .configured()
        .with_router_url(error_page(502).await)
        .with_storage_url(error_page(404).await);
    let report = client.connect().await.unwrap().health().await.unwrap();
    let statuses = [report.router_error, report.storage_error].map(|error| error?.status());
    assert_eq!(statuses, [Some(502), Some(404)]);
}

#[tokio::test]
async fn a_redirect_is_an_answer_with_its_exact_bytes_and_each_header() {
    let headers = [
        ("location", "/next"),
        ("set-cookie", "a=1"),
        ("set-cookie", "b=2"),
    ];
    let reply = async move || {
        (
            StatusCode::FOUND,
            axum::response::AppendHeaders(headers),
            &b"\xff\x00"[..],
        )
    };
    let router = serve(axum::Router::new().route("/old", axum::routing::get(reply))).await;
    let scene = Scene::start().await;
    let client = scene
        .discovering()
        .with_router_url(router)
        .connect()
        .await
        .unwrap();
    let reply = client
        .router()
        .invoke(Invocation::route("/old"))
        .await
        .unwrap();
    let reply = reply.error_for_status().unwrap();
    assert_eq!(
        (reply.status().as_u16(), &reply.body()[..]),
        (302, &b"\xff\x00"[..])
    );
    assert_eq!(reply.headers()["location"], "/next");
    assert_eq!(
        Vec::from_iter(reply.headers().get_all("set-cookie")),
        ["a=1", "b=2"]
    );
}
