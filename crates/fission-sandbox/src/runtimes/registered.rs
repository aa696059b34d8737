//! Runtimes and builders that a test supplies.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use fission_types::ImageReference;
use futures::future::BoxFuture;
use tokio_util::task::AbortOnDropHandle;

use super::{Handler, Load};
use crate::support::Shared;
use crate::wire::Response;

type RuntimeFunction =
    Arc<dyn Fn(FunctionCall) -> BoxFuture<'static, http::Response<Bytes>> + Send + Sync>;
type BuilderFunction = Arc<dyn Fn(&Build) -> Result<String, String> + Send + Sync>;

/// One call to a function whose runtime was [registered](crate::Sandbox::register_runtime).
pub struct FunctionCall {
    request: http::Request<Bytes>,
    load: Arc<Load>,
}

impl FunctionCall {
    /// The request, as the router passed it on.
    pub fn request(&self) -> &http::Request<Bytes> {
        &self.request
    }

    /// The image that the pod runs.
    pub fn image(&self) -> &str {
        &self.load.image
    }

    /// The code as the pod loaded it: a folder for a zip, else a file. `None` for a container function.
    pub fn code(&self) -> Option<&Path> {
        self.load.code.as_deref()
    }

    /// The function's entry point. `None` for an Environment of version 1, to which Fission passes none.
    pub fn entry_point(&self) -> Option<&str> {
        self.load.entry_point.as_deref()
    }

    /// The environment variables of the pod's container.
    pub fn variables(&self) -> &BTreeMap<String, String> {
        &self.load.variables
    }

    /// Where a file of the pod is on this machine, such as `/secrets/default/shop/key`.
    pub fn pod_file(&self, path: &str) -> PathBuf {
        self.load.folder.path().join(path.trim_start_matches('/'))
    }

    /// Adds a line to the pod's log.
    pub fn log(&self, line: &str) {
        self.load.log.write(line);
    }
}

impl std::fmt::Debug for FunctionCall {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter
            .debug_struct("FunctionCall")
            .field("image", &self.image())
            .finish_non_exhaustive()
    }
}

/// One build for a [registered](crate::Sandbox::register_builder) builder.
#[derive(Clone)]
pub struct Build {
    pub(crate) source: PathBuf,
    pub(crate) output: PathBuf,
    pub(crate) command: String,
    pub(crate) variables: BTreeMap<String, String>,
}

impl Build {
    /// `SRC_PKG`: a folder if the source was a zip, else a file.
    pub fn source(&self) -> &Path {
        &self.source
    }

    /// `DEPLOY_PKG`: where to create the resulting file or folder.
    pub fn output(&self) -> &Path {
        &self.output
    }

    /// The build command that the Package or its Environment names.
    pub fn command(&self) -> &str {
        &self.command
    }

    /// The environment variables of the builder's container.
    pub fn variables(&self) -> &BTreeMap<String, String> {
        &self.variables
    }
}

impl std::fmt::Debug for Build {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter
            .debug_struct("Build")
            .field("command", &self.command)
            .finish_non_exhaustive()
    }
}

/// The runtimes, builders and unpullable images that a test has registered.
#[derive(Default)]
pub(crate) struct Images {
    pub(crate) runtimes: Shared<HashMap<String, RuntimeFunction>>,
    pub(crate) builders: Shared<HashMap<String, BuilderFunction>>,
    pub(crate) unpullable: Shared<HashSet<String>>,
}

/// The names under which an image may be registered, the most specific first.
fn names(image: &str) -> [&str; 3] {
    let reference = ImageReference::new(image);
    [image, reference.repository(), reference.name()]
}

impl Images {
    pub(super) fn runtime(&self, image: &str) -> Option<RuntimeFunction> {
        names(image)
            .into_iter()
            .find_map(|name| self.runtimes.lock().get(name).cloned())
    }

    pub(crate) fn builder(&self, image: &str) -> Option<BuilderFunction> {
        names(image)
            .into_iter()
            .find_map(|name| self.builders.lock().get(name).cloned())
    }

    pub(crate) fn is_unpullable(&self, image: &str) -> bool {
        names(image)
            .into_iter()
            .any(|name| self.unpullable.lock().contains(name))
    }
}

pub(super) struct Registered {
    pub(super) runtime: RuntimeFunction,
    pub(super) load: Arc<Load>,
}

#[async_trait]
impl Handler for Registered {
    async fn call(&self, request: http::Request<Bytes>) -> Option<Response> {
        let (runtime, invocation) = (
            Arc::clone(&self.runtime),
            FunctionCall {
                request,
                load: Arc::clone(&self.load),
            },
        );
        // In a task of its own, a panic looks like a pod that dropped the connection.
        let task = AbortOnDropHandle::new(tokio::spawn(async move { runtime(invocation).await }));
        Some(task.await.ok()?.map(Into::into))
    }
}
