use fission_types::{Error, ErrorKind, Result};
use tokio_util::sync::CancellationToken;

/// Stops a deploy from outside, and has it undo what it began. Clones share one state.
///
/// Give it to [`DeployOptions::with_cancellation`](crate::DeployOptions::with_cancellation), and go
/// on awaiting the deploy. That ends in [`ErrorKind::Cancelled`] once the old code serves again.
#[derive(Clone, Debug, Default)]
#[doc(alias = "CancellationToken")]
pub struct Cancellation(CancellationToken);

impl Cancellation {
    /// Cancels each deploy that was given this, now and later.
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
