//! Listens, puts the API and the page together, and stops cleanly.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::http::{HeaderValue, StatusCode};
use axum::response::Response;
use axum::routing::get;
use axum::{Json, Router, middleware};
use fission_sdk::deploy::Cancellation;
use fission_sdk::{Error, ErrorKind, Result};
use serde_json::json;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::assistant::Chat;
use crate::callers::Callers;
use crate::failure::Failure;
use crate::metering::Metering;
use crate::say::say;
use crate::{api, connections, page};

/// How long a stopping console lets its last replies go out.
const LAST_REPLIES: Duration = Duration::from_secs(2);

const SAFETY_HEADERS: [(&str, &str); 7] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
    ("x-frame-options", "DENY"),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "no-referrer"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cache-control", "no-store"),
];

/// What every request shares.
#[derive(Clone)]
pub(crate) struct Console {
    pub(crate) callers: Arc<Callers>,
    pub(crate) metering: Metering,
    pub(crate) assistant: Option<Arc<Chat>>,
    pub(crate) is_sandbox: bool,
    pub(crate) writes: TaskTracker,
    pub(crate) stopping: CancellationToken,
}

impl Console {
    pub(crate) fn new(
        callers: Callers,
        metering: Metering,
        assistant: Option<Chat>,
        is_sandbox: bool,
    ) -> Self {
        Self {
            callers: Arc::new(callers),
            metering,
            assistant: assistant.map(Arc::new),
            is_sandbox,
            writes: TaskTracker::new(),
            stopping: CancellationToken::new(),
        }
    }
}

pub(crate) async fn listen(address: &str) -> Result<(TcpListener, SocketAddr)> {
    let refused = |error| {
        Error::new(
            ErrorKind::Io,
            format!("cannot listen on {address}: {error}"),
        )
        .with_help("choose another address with --listen")
    };
    let listener = TcpListener::bind(address).await.map_err(refused)?;
    let address = listener.local_addr().map_err(refused)?;
    Ok((listener, address))
}

/// Serves until a signal comes. Then it cancels `deploys`, and waits until they are undone or
/// another signal comes.
pub(crate) async fn serve(
    console: Console,
    listener: TcpListener,
    idle_timeout: Duration,
    deploys: &Cancellation,
    on_ready: impl FnOnce(),
) -> Result<()> {
    let mut stop_signal = crate::signals::catch()?;
    let stopping = console.stopping.clone();
    let serving = tokio::spawn(connections::accept(
        listener,
        router(&console),
        idle_timeout,
        stopping,
    ));
    on_ready();
    stop_signal().await;
    console.stopping.cancel();
    console.writes.close();
    deploys.cancel();
    if !console.writes.is_empty() {
        say!("Undoing the changes that are under way. Interrupt again to leave them as they are.");
    }
    tokio::select! {
        () = console.writes.wait() => drop(tokio::time::timeout(LAST_REPLIES, serving).await),
        () = stop_signal() => {}
    }
    Ok(())
}

fn router(console: &Console) -> Router {
    let health = get(async || Json(json!({"status": "ok"})));
    let mut router = Router::new();
    for base in ["", "/console"] {
        router = router
            .merge(page::router(base))
            .route(&format!("{base}/health"), health.clone())
            .nest(
                &format!("{base}/api"),
                api::router(console).route("/health", health.clone()),
            );
    }
    router
        .method_not_allowed_fallback(wrong_method)
        .fallback(no_such_path)
        .layer(middleware::map_response(add_safety_headers))
}

pub(crate) async fn no_such_path() -> Failure {
    Failure::not_found("there is no such path")
}

pub(crate) async fn wrong_method() -> Failure {
    Failure::new(
        StatusCode::METHOD_NOT_ALLOWED,
        "this path does not take that method",
    )
}

async fn add_safety_headers(mut response: Response) -> Response {
    for (name, value) in SAFETY_HEADERS {
        response
            .headers_mut()
            .insert(name, HeaderValue::from_static(value));
    }
    response
}
