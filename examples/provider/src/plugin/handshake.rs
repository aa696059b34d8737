//! The life of a go-plugin process: say where it listens, serve, and exit with its host.

use std::io::Write;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tonic::codegen::StdError;
use tonic::transport::Server;

use super::listener::Listener;
use super::service::Routes;
use super::{Provider, tls};

/// Not a secret: it only tells a plugin that a host started it.
const MAGIC_COOKIE: &str = "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2";

/// Serves `provider` to the host that started this process, until that is done with it.
pub(crate) async fn serve(provider: Arc<dyn Provider>) -> Result<(), StdError> {
    let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
    if variable("TF_PLUGIN_MAGIC_COOKIE").as_deref() != Some(MAGIC_COOKIE) {
        return Err("this is a plugin, which Terraform or OpenTofu starts; its README says how to install it".into());
    }
    // A closed tracker still takes tasks, and can be waited for.
    let applies = TaskTracker::new();
    applies.close();
    let host_is_gone = watch_host(Arc::clone(&provider), applies.clone())?;
    let host_pem = variable("PLUGIN_CLIENT_CERT");
    let (line, serving) = listen(Arc::clone(&provider), applies.clone(), host_pem.as_deref())?;
    writeln!(std::io::stdout(), "{line}")?;
    tokio::select! {
        outcome = serving => {
            provider.stop();
            applies.wait().await;
            outcome
        }
        () = host_is_gone => Ok(()),
    }
}

/// The handshake line, and the server that it announces.
pub(super) fn listen(
    provider: Arc<dyn Provider>,
    applies: TaskTracker,
    host_pem: Option<&str>,
) -> Result<(String, impl Future<Output = Result<(), StdError>> + use<>), StdError> {
    let (acceptor, certificate) = host_pem.map(tls::for_host).transpose()?.unzip();
    let listener = Listener::bind(acceptor.is_some())?;
    let certificate = certificate
        .map(|certificate| STANDARD_NO_PAD.encode(certificate))
        .unwrap_or_default();
    let line = format!("1|6|{}|grpc|{certificate}", listener.address);
    let shutdown = CancellationToken::new();
    let routes = Routes {
        provider,
        shutdown: shutdown.clone(),
        applies,
    };
    let serving = Server::builder().serve_with_incoming_shutdown(
        routes,
        listener.connections(acceptor),
        shutdown.cancelled_owned(),
    );
    Ok((line, async { Ok(serving.await?) }))
}

/// Ends when the host has died or SIGTERM has come, once the applies are undone. A second SIGTERM
/// ends it at once.
///
/// A signal from the terminal reaches host and plugin alike. The plugin must outlive it, to tell
/// the host what became of the changes under way.
#[cfg(unix)]
fn watch_host(
    provider: Arc<dyn Provider>,
    applies: TaskTracker,
) -> std::io::Result<impl Future<Output = ()>> {
    use std::os::unix::process::parent_id;
    use std::time::Duration;

    use tokio::signal::unix::{SignalKind, signal};

    // The handler stays when its stream is dropped.
    drop(signal(SignalKind::interrupt())?);
    let mut terminate = signal(SignalKind::terminate())?;
    let host = parent_id();
    Ok(async move {
        let host_has_died = async || {
            while parent_id() == host {
                tokio::time::sleep(Duration::from_millis(500)).await;
            }
        };
        tokio::select! {
            () = host_has_died() => {}
            _ = terminate.recv() => {}
        }
        provider.stop();
        let undone = async {
            applies.wait().await;
            // A host that still lives collects its answers meanwhile.
            let _ = tokio::time::timeout(Duration::from_secs(10), host_has_died()).await;
        };
        tokio::select! {
            () = undone => {}
            _ = terminate.recv() => {}
        }
    })
}

#[cfg(windows)]
fn watch_host(_: Arc<dyn Provider>, _: TaskTracker) -> std::io::Result<impl Future<Output = ()>> {
    let mut interrupts = tokio::signal::windows::ctrl_c()?;
    Ok(async move { while interrupts.recv().await.is_some() {} })
}
