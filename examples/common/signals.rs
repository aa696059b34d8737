//! Ctrl-C and SIGTERM.

use fission_sdk::{Error, ErrorKind, Result};

/// Catches the signals from now on. Each call of the result waits for the next one.
#[cfg(unix)]
pub(crate) fn catch() -> Result<impl AsyncFnMut()> {
    use tokio::signal::unix::{SignalKind, signal};

    let mut interrupt = signal(SignalKind::interrupt()).map_err(uncaught)?;
    let mut terminate = signal(SignalKind::terminate()).map_err(uncaught)?;
    Ok(async move || {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

#[cfg(windows)]
pub(crate) fn catch() -> Result<impl AsyncFnMut()> {
    let mut interrupt = tokio::signal::windows::ctrl_c().map_err(uncaught)?;
    Ok(async move || interrupt.recv().await.unwrap_or_default())
}

fn uncaught(source: std::io::Error) -> Error {
    Error::new(ErrorKind::Io, "cannot wait for a signal").with_source(source)
}
