//! The threads on which a sandbox runs.
//!
//! A sandbox has its own Tokio runtime, so that it outlives the runtime of the test that started it,
//! keeps real time when a test pauses its clock, and can be stopped whole from `Drop`.

use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::Duration;

use fission_types::Result;
use tokio::runtime::Handle;
use tokio_util::task::AbortOnDropHandle;

use crate::support::cannot;
use crate::workspace::Workspace;

/// How long a stop waits for a registered builder that is still running.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Debug)]
pub(crate) struct Host {
    runtime: Handle,
    stop: mpsc::Sender<()>,
    thread: Option<JoinHandle<()>>,
}

impl Host {
    pub(crate) fn start(workspace: Arc<Workspace>) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(2)
            .thread_name("fission-sandbox")
            .enable_all()
            .build()
            .map_err(cannot("start its runtime"))?;
        let handle = runtime.handle().clone();
        let (stop, stopped) = mpsc::channel();
        let thread = std::thread::Builder::new()
            .spawn(move || {
                let _ = stopped.recv();
                runtime.shutdown_timeout(SHUTDOWN_TIMEOUT);
                workspace.clear();
            })
            .map_err(cannot("start its thread"))?;
        Ok(Self {
            runtime: handle,
            stop,
            thread: Some(thread),
        })
    }

    /// Runs `work` on the sandbox's runtime. Dropping the future cancels it.
    pub(crate) async fn run<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Result<T> {
        let task = AbortOnDropHandle::new(self.runtime.spawn(work));
        task.await.map_err(cannot("finish its work"))?
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        let _ = self.stop.send(());
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}
