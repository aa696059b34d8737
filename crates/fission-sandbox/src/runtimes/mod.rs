//! The stand-ins for runtime images, which really run a function's code.

mod registered;
mod server;
mod shell;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use fission_types::Runtime;
use tempfile::TempDir;

pub(crate) use registered::Images;
pub use registered::{Build, FunctionCall};
pub(crate) use server::PYTHON_PROGRAM;

use crate::fission::Fission;
use crate::kubernetes::PodLog;
use crate::wire::{Response, error_reply};

const MOUNT_POINTS: [&str; 2] = ["secrets", "configs"];

/// What a pod is to run.
#[derive(Debug)]
pub(crate) struct Load {
    pub(crate) image: String,
    /// A file or a folder. A container function has none.
    pub(crate) code: Option<PathBuf>,
    /// `None` for an Environment of version 1, to which Fission passes no entry point.
    pub(crate) entry_point: Option<String>,
    pub(crate) variables: BTreeMap<String, String>,
    pub(crate) log: PodLog,
    /// Stands for the pod's `/`: it holds the code, `secrets` and `configs`.
    pub(crate) folder: TempDir,
}

impl Load {
    /// Writes `message` to the pod's log, and returns it.
    fn fail(&self, message: String) -> String {
        self.log.write(&message);
        message
    }

    fn has_mounts(&self) -> bool {
        (MOUNT_POINTS.iter()).any(|name| self.folder.path().join(name).exists())
    }
}

/// A loaded function. Dropping it stops the function.
#[async_trait]
pub(crate) trait Handler: Send + Sync {
    /// `None` if the connection to the function broke.
    async fn call(&self, request: http::Request<Bytes>) -> Option<Response>;

    /// Completes if the function's process dies.
    async fn ended(&self) {
        std::future::pending().await
    }
}

pub(crate) async fn load(fission: &Fission, load: Load) -> Result<Arc<dyn Handler>, String> {
    if let Some(runtime) = fission.images.runtime(&load.image) {
        return Ok(Arc::new(registered::Registered {
            runtime,
            load: Arc::new(load),
        }));
    }
    Ok(
        match Runtime::from_image(&load.image).filter(|_| load.code.is_some()) {
            Some(Runtime::Python) => {
                Arc::new(server::Server::start(fission, &server::PYTHON, load).await?)
            }
            Some(Runtime::NodeJs) => {
                Arc::new(server::Server::start(fission, &server::NODE, load).await?)
            }
            Some(Runtime::Rust) => Arc::new(server::Server::start_program(fission, load).await?),
            Some(Runtime::Binary) => Arc::new(shell::Shell::new(fission, load)?),
            _ => Arc::new(Unsupported(load.image)),
        },
    )
}

struct Unsupported(String);

#[async_trait]
impl Handler for Unsupported {
    async fn call(&self, _request: http::Request<Bytes>) -> Option<Response> {
        let advice = "it runs only Python, Node.js, shell and Rust; deploy to a cluster, or see Sandbox::register_runtime";
        Some(error_reply(
            501,
            &format!("the sandbox cannot run the image {}: {advice}", self.0),
        ))
    }
}
