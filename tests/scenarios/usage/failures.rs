//! Each way to fail says what happened, and gives no credential away.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use fission_sdk::usage::{Period, Prometheus, PrometheusBuilder, ReportOptions};
use fission_sdk::{Error, ErrorKind};
use tokio::net::{TcpListener, TcpSocket};

pub(super) const NOTHING: &str =
    r#"{"status":"success","data":{"resultType":"vector","result":[]}}"#;
const SECRET: &str = "hunter2";

/// A server that lasts as long as the test.
pub(super) async fn serve(
    answer: impl Fn(HeaderMap) -> Response + Clone + Send + Sync + 'static,
) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let handler = move |headers| std::future::ready(answer(headers));
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(handler)).into_future());
    url
}

async fn failure(builder: PrometheusBuilder) -> Error {
    assert!(!format!("{builder:?}").contains(SECRET));
    let period = Period::month("2025-03", None).unwrap();
    let report = async {
        let prometheus = builder.build()?;
        assert!(!format!("{prometheus:?}").contains(SECRET));
        prometheus.report(&period, &ReportOptions::default()).await
    };
    let error = report.await.unwrap_err();
    assert!(!format!("{error} {error:?}").contains(SECRET), "{error:?}");
    error
}

#[track_caller]
fn assert_says(error: &Error, kind: ErrorKind, text: &str) {
    assert_eq!(error.kind(), kind, "{error}");
    assert!(error.to_string().contains(text), "{error}");
}

#[tokio::test]
async fn an_unreachable_server_is_named() {
    // Bound, so that the port is nobody else's, but not listening.
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = socket.local_addr().unwrap();

    let error = failure(Prometheus::builder(format!("http://me:{SECRET}@{address}"))).await;

    assert_says(
        &error,
        ErrorKind::Unavailable,
        &format!("http://{address}/ cannot be reached"),
    );
}

#[tokio::test]
async fn a_silent_server_times_out() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let builder = Prometheus::builder(format!("http://{}", listener.local_addr().unwrap()));

    let error = failure(builder.with_timeout(Duration::from_millis(300))).await;

    assert_says(&error, ErrorKind::Timeout, "did not answer in time");
}

#[tokio::test]
async fn a_wrong_token_is_refused_and_not_repeated() {
    let url = serve(|headers| match headers["authorization"].to_str().unwrap() {
        // The second is `me:p@ss`.
        "Bearer right" | "Basic bWU6cEBzcw==" => NOTHING.into_response(),
        wrong => (
            StatusCode::UNAUTHORIZED,
            format!(r#"{{"error":"{wrong}"}}"#),
        )
            .into_response(),
    })
    .await;

    let wrong = failure(Prometheus::builder(&url).with_token(SECRET)).await;
    let token = failure(Prometheus::builder(&url).with_token("right\n")).await;
    let password = failure(Prometheus::builder(url.replace("//", "//me:p%40ss@"))).await;

    assert_says(
        &wrong,
        ErrorKind::Unauthorized,
        "refused access (401 Unauthorized)",
    );
    assert_eq!([token.kind(), password.kind()], [ErrorKind::NotFound; 2]);
}

#[tokio::test]
async fn a_period_with_no_data_is_not_a_bill_of_zero() {
    let url = serve(|_| NOTHING.into_response()).await;

    let error = failure(Prometheus::builder(url)).await;

    let said = "no data on Fission's calls from 2025-03-01T00:00:00+00:00 to 2025-04-01";
    assert_says(&error, ErrorKind::NotFound, said);
}

#[tokio::test]
async fn a_redirect_is_not_followed() {
    let visits = Arc::new(Mutex::new(Vec::new()));
    let record = visits.clone();
    let elsewhere = serve(move |headers| {
        record.lock().unwrap().push(headers);
        NOTHING.into_response()
    })
    .await;
    let url = serve(move |_| Redirect::temporary(&elsewhere).into_response()).await;

    let error = failure(Prometheus::builder(url).with_token(SECRET)).await;

    assert_says(
        &error,
        ErrorKind::InvalidInput,
        "redirects are not followed",
    );
    assert!(visits.lock().unwrap().is_empty());
}

#[tokio::test]
async fn a_reply_that_is_not_the_whole_answer_is_refused() {
    let partial = r#"{"data":{"result":[]},"warnings":["store 2 is down"]}"#;
    for (status, body, kind, said) in [
        (
            200,
            "<html>",
            ErrorKind::InvalidInput,
            "does not serve the query API",
        ),
        (
            404,
            "",
            ErrorKind::InvalidInput,
            "does not serve the query API",
        ),
        (
            200,
            partial,
            ErrorKind::Unavailable,
            "may be incomplete: store 2 is down",
        ),
        (
            422,
            r#"{"error":"too many samples"}"#,
            ErrorKind::LimitExceeded,
            "too many samples",
        ),
        (
            200,
            r#"{"data":{"result":[]},"isPartial":true}"#,
            ErrorKind::Unavailable,
            "may be incomplete",
        ),
        (503, "", ErrorKind::Unavailable, "503 Service Unavailable"),
    ] {
        let status = StatusCode::from_u16(status).unwrap();
        let url = serve(move |_| (status, body).into_response()).await;
        assert_says(&failure(Prometheus::builder(url)).await, kind, said);
    }
}

#[test]
fn a_url_that_cannot_be_used_is_not_repeated() {
    for url in [
        "me:{}@host",
        "ftp://me:{}@host",
        "http://host/?token={}",
        "http://me:1/{}@host",
    ] {
        let error = Prometheus::builder(url.replace("{}", SECRET))
            .build()
            .unwrap_err();
        assert_says(&error, ErrorKind::InvalidInput, "write it as http://");
        assert!(!format!("{error:?}").contains(SECRET));
    }
}
