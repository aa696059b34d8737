//! An HTTP server on a loopback port whose connections can be cut.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::Body;
use fission_types::Result;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpSocket};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::support::{Shared, cannot};
use crate::wire::{Request, Response};

const BACKLOG: u32 = 1024;

/// Closes the connection in place of a reply.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("the connection was cut")]
pub(crate) struct Cut;

/// A listener's connections between two restarts.
#[derive(Clone, Debug, Default)]
pub(crate) struct Uptime {
    end: CancellationToken,
    connections: TaskTracker,
}

impl Uptime {
    /// Drives a connection until it or the uptime ends.
    pub(crate) fn carry<F: Future>(self, connection: F) -> impl Future<Output = Option<F::Output>> {
        self.connections
            .track_future(self.end.run_until_cancelled_owned(connection))
    }
}

/// Takes a listener down for a while.
#[derive(Debug, Default)]
pub(crate) struct Switch {
    uptime: Shared<Uptime>,
    outage: Shared<Option<(Instant, Duration)>>,
}

impl Switch {
    /// Closes the open connections, and each new one for the length of `downtime`.
    pub(crate) async fn restart(&self, downtime: Duration) {
        *self.outage.lock() = Some((Instant::now(), downtime));
        let ended = std::mem::take(&mut *self.uptime.lock());
        ended.end.cancel();
        // A cancelled connection can answer once more before its task notices.
        ended.connections.close();
        ended.connections.wait().await;
    }

    pub(crate) fn uptime(&self) -> Uptime {
        self.uptime.lock().clone()
    }

    fn is_down(&self) -> bool {
        self.outage
            .lock()
            .is_some_and(|(start, length)| start.elapsed() < length)
    }
}

#[derive(Debug)]
pub(crate) struct Listener {
    socket: TcpListener,
    pub(crate) address: SocketAddr,
    pub(crate) switch: Arc<Switch>,
}

impl Listener {
    /// Port 0 is any that is free.
    pub(crate) fn bind(port: u16) -> Result<Self> {
        let bind = || -> std::io::Result<Self> {
            let socket = TcpSocket::new_v4()?;
            socket.set_reuseaddr(cfg!(unix) && port != 0)?;
            socket.bind((Ipv4Addr::LOCALHOST, port).into())?;
            let address = socket.local_addr()?;
            Ok(Self {
                socket: socket.listen(BACKLOG)?,
                address,
                switch: Arc::default(),
            })
        };
        bind().map_err(cannot(format!("listen on 127.0.0.1:{port}")))
    }

    /// Serves in the background until the runtime stops.
    pub(crate) fn serve<H, F>(self, tls: Option<TlsAcceptor>, handle: H)
    where
        H: Fn(Request) -> F + Clone + Send + Sync + 'static,
        F: Future<Output = Result<Response, Cut>> + Send + 'static,
    {
        tokio::spawn(async move {
            loop {
                let Ok((stream, _)) = self.socket.accept().await else {
                    // Out of file descriptors, most likely; others may close some.
                    tokio::time::sleep(Duration::from_millis(50)).await;
                    continue;
                };
                let uptime = self.switch.uptime();
                if self.switch.is_down() {
                    continue;
                }
                let _ = stream.set_nodelay(true);
                let (tls, handle) = (tls.clone(), handle.clone());
                tokio::spawn(uptime.carry(async move {
                    match tls {
                        None => converse(stream, handle).await,
                        Some(tls) => {
                            if let Ok(stream) = tls.accept(stream).await {
                                converse(stream, handle).await;
                            }
                        }
                    }
                }));
            }
        });
    }
}

async fn converse<S, F>(stream: S, handle: impl Fn(Request) -> F)
where
    S: AsyncRead + AsyncWrite + Unpin + Send + 'static,
    F: Future<Output = Result<Response, Cut>>,
{
    let service =
        hyper::service::service_fn(move |request: http::Request<hyper::body::Incoming>| {
            handle(request.map(Body::new))
        });
    let connection = http1::Builder::new().serve_connection(TokioIo::new(stream), service);
    let _ = connection.with_upgrades().await;
}
