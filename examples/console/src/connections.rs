//! Accepts connections, and closes those that send no request.

use std::time::Duration;

use axum::Router;
use axum::serve::Listener;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

/// Serves until `stopping`, and then until the replies that are under way have gone out.
pub(crate) async fn accept(
    mut listener: TcpListener,
    router: Router,
    idle_timeout: Duration,
    stopping: CancellationToken,
) {
    let connections = TaskTracker::new();
    while let Some((socket, _)) = stopping
        .run_until_cancelled(Listener::accept(&mut listener))
        .await
    {
        let (service, stopping) = (TowerToHyperService::new(router.clone()), stopping.clone());
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(idle_timeout)
            .serve_connection(TokioIo::new(socket), service);
        connections.spawn(async move {
            let mut connection = std::pin::pin!(connection);
            if stopping
                .run_until_cancelled(&mut connection)
                .await
                .is_none()
            {
                connection.as_mut().graceful_shutdown();
                drop(connection.await);
            }
        });
    }
    drop(listener);
    connections.close();
    connections.wait().await;
}

/// How many files and sockets this process may have open.
pub(crate) fn most_open_files() -> usize {
    #[cfg(unix)]
    if let Some(limit) = rustix::process::getrlimit(rustix::process::Resource::Nofile).current {
        return limit.try_into().unwrap_or(usize::MAX);
    }
    usize::MAX
}
