//! Where the host connects: a socket that no other user can reach.

use std::io;
use std::time::Duration;

use futures::Stream;
use tokio::io::{AsyncRead, AsyncWrite, DuplexStream};
use tokio::sync::mpsc;
use tokio_rustls::TlsAcceptor;

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(60);
const PIPE_BYTES: usize = 64 << 10;

pub(super) struct Listener {
    #[cfg(unix)]
    socket: tokio::net::UnixListener,
    #[cfg(unix)]
    _folder: tempfile::TempDir,
    #[cfg(not(unix))]
    socket: tokio::net::TcpListener,
    /// Network and address, as the handshake line has them.
    pub(super) address: String,
}

impl Listener {
    /// Only its owner can enter the socket's folder, so it is private even without TLS.
    #[cfg(unix)]
    pub(super) fn bind(_has_tls: bool) -> io::Result<Self> {
        use std::os::unix::fs::PermissionsExt;
        let bind_under = |parent: std::path::PathBuf| {
            let private = std::fs::Permissions::from_mode(0o700);
            let folder = tempfile::Builder::new()
                .prefix("fission-provider-")
                .permissions(private)
                .tempdir_in(parent)?;
            let path = folder.path().join("socket");
            Ok(Self {
                socket: tokio::net::UnixListener::bind(&path)?,
                _folder: folder,
                address: format!("unix|{}", path.display()),
            })
        };
        let chosen = std::env::var_os("PLUGIN_UNIX_SOCKET_DIR").filter(|folder| !folder.is_empty());
        // A socket's path holds only about 100 bytes, which a deep TMPDIR exceeds.
        bind_under(chosen.map_or_else(std::env::temp_dir, Into::into))
            .or_else(|_: io::Error| bind_under("/tmp".into()))
    }

    /// Any user can reach a loopback port, so it needs TLS.
    #[cfg(not(unix))]
    pub(super) fn bind(has_tls: bool) -> io::Result<Self> {
        if !has_tls {
            return Err(io::Error::other(
                "on this system the plugin needs TLS: unset TF_DISABLE_PLUGIN_TLS",
            ));
        }
        let socket = std::net::TcpListener::bind("127.0.0.1:0")?;
        socket.set_nonblocking(true)?;
        Ok(Self {
            address: format!("tcp|{}", socket.local_addr()?),
            socket: tokio::net::TcpListener::from_std(socket)?,
        })
    }

    /// The connections that pass `tls`, decrypted. A stalled handshake holds up no other.
    pub(super) fn connections(
        self,
        tls: Option<TlsAcceptor>,
    ) -> impl Stream<Item = io::Result<DuplexStream>> {
        let (admit, mut admitted) = mpsc::unbounded_channel();
        futures::stream::poll_fn(move |context| {
            // Naming the whole listener keeps its folder for as long as the stream lives.
            let listener = &self;
            while let std::task::Poll::Ready(accepted) = listener.socket.poll_accept(context) {
                match accepted {
                    Ok((stream, _)) => {
                        drop(tokio::spawn(screen(stream, tls.clone(), admit.clone())))
                    }
                    Err(error) => return Some(Err(error)).into(),
                }
            }
            admitted.poll_recv(context).map(|pipe| pipe.map(Ok))
        })
    }
}

async fn screen(
    mut stream: impl AsyncRead + AsyncWrite + Unpin,
    tls: Option<TlsAcceptor>,
    admit: mpsc::UnboundedSender<DuplexStream>,
) -> io::Result<()> {
    let open_pipe = || {
        let (ours, servers) = tokio::io::duplex(PIPE_BYTES);
        admit
            .send(servers)
            .map(|()| ours)
            .map_err(|_| io::Error::other("the server has stopped"))
    };
    let Some(tls) = tls else {
        return tokio::io::copy_bidirectional(&mut stream, &mut open_pipe()?)
            .await
            .map(drop);
    };
    let mut stream = tokio::time::timeout(HANDSHAKE_TIMEOUT, tls.accept(stream)).await??;
    tokio::io::copy_bidirectional(&mut stream, &mut open_pipe()?)
        .await
        .map(drop)
}
