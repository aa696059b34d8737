//! Small helpers that every part uses.

use std::sync::{Mutex, MutexGuard, PoisonError};

use fission_types::{Error, ErrorKind};

/// A value shared between tasks. A panic in a test's own runtime or builder does not poison it.
#[derive(Debug, Default)]
pub(crate) struct Shared<T>(Mutex<T>);

impl<T> Shared<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(Mutex::new(value))
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// 32 characters that cannot be guessed.
pub(crate) fn random_text() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}

/// The five characters with which Kubernetes ends a generated name.
pub(crate) fn random_suffix() -> String {
    random_text().chars().take(5).collect()
}

/// A random number below `limit`, or 0 if there is none.
pub(crate) fn random_below(limit: u64) -> u64 {
    let (_, random) = uuid::Uuid::new_v4().as_u64_pair();
    random.checked_rem(limit).unwrap_or_default()
}

/// For `map_err`: says which step the sandbox could not take.
pub(crate) fn cannot<E>(step: impl std::fmt::Display) -> impl FnOnce(E) -> Error
where
    E: std::error::Error + Send + Sync + 'static,
{
    move |source| {
        Error::new(ErrorKind::Io, format!("the sandbox cannot {step}")).with_source(source)
    }
}

/// An error with its causes, on one line.
pub(crate) fn explain(error: impl std::error::Error) -> String {
    let causes = std::iter::successors(error.source(), |cause| cause.source());
    causes.fold(error.to_string(), |text, cause| format!("{text}: {cause}"))
}

/// Runs file work off the async threads, and formats its error for a log.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> std::io::Result<T> + Send + 'static,
) -> Result<T, String> {
    let finished = tokio::task::spawn_blocking(work).await;
    finished.map_err(explain)?.map_err(explain)
}

/// A loopback port that was free a moment ago.
pub(crate) fn free_port() -> std::io::Result<u16> {
    let listener = std::net::TcpListener::bind((std::net::Ipv4Addr::LOCALHOST, 0))?;
    Ok(listener.local_addr()?.port())
}
