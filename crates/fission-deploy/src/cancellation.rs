use fission_types::{Error, ErrorKind, Result};
use tokio_util::sync::CancellationToken;

/// Cancels a running deploy, which then undoes its writes. Clones share one state.
///
/// Pass it to [`DeployOptions::with_cancellation`](crate::DeployOptions::with_cancellation), and keep
/// awaiting the deploy. The deploy fails with [`ErrorKind::Cancelled`] once the old code serves again.
#[derive(Clone, Debug, Default)]
#[doc(alias = "CancellationToken")]
pub struct Cancellation(CancellationToken);

impl Cancellation {
    /// Cancels every deploy that uses this value, including those that start later.
    pub fn cancel(&self) {
        self.0.cancel();
    }

    /// Waits until this is cancelled.
    pub async fn cancelled(&self) {
        self.0.cancelled().await;
    }

    /// Runs `work` until it ends or this is cancelled.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Cancelled`], and those of `work`.
    pub async fn guard<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let outcome = self.0.run_until_cancelled(work).await;
        outcome.unwrap_or_else(|| Err(Error::new(ErrorKind::Cancelled, "it was cancelled")))
    }
}
