//! Choosing what kind of sandbox to start.

use std::path::PathBuf;
use std::time::Duration;

use fission_types::{Release, Result};

use crate::Sandbox;

#[derive(Clone, Debug)]
pub(crate) struct Settings {
    pub(crate) release: Release,
    pub(crate) kube_bin: Option<PathBuf>,
    pub(crate) crds: Option<PathBuf>,
    pub(crate) router_port: u16,
    pub(crate) has_router_login: bool,
    has_signatures: bool,
    pub(crate) has_async_calls: bool,
    pub(crate) uses_flask: bool,
    pub(crate) token_lifetime: Duration,
    pub(crate) failure_delay: Duration,
    pub(crate) route_delay: Duration,
    pub(crate) refill_delay: Option<Duration>,
    pub(crate) start_timeout: Duration,
    upload_limit: Option<u64>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            release: Release::default(),
            kube_bin: None,
            crds: None,
            router_port: 0,
            has_router_login: true,
            has_signatures: true,
            has_async_calls: true,
            uses_flask: true,
            token_lifetime: Duration::from_secs(120),
            failure_delay: Duration::from_millis(500),
            route_delay: Duration::from_millis(20),
            refill_delay: None,
            start_timeout: Duration::from_secs(300),
            upload_limit: None,
        }
    }
}

impl Settings {
    pub(crate) fn checks_signatures(&self) -> bool {
        self.has_signatures && self.release >= Release::V1_23
    }

    /// Fission limits the size of uploads only as part of its signature check.
    pub(crate) fn upload_limit(&self) -> u64 {
        self.upload_limit.unwrap_or(if self.checks_signatures() {
            256 << 20
        } else {
            u64::MAX
        })
    }
}

/// The settings of a [`Sandbox`].
///
/// ```
/// use fission_sandbox::Sandbox;
/// use fission_types::Release;
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> fission_types::Result<()> {
/// let sandbox = Sandbox::builder().with_release(Release::V1_22).start().await?;
/// assert_eq!(sandbox.internal_router_url(), None);
/// # Ok(()) }
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct SandboxBuilder(Settings);

impl SandboxBuilder {
    /// The release of Fission to behave as. The default is v1.27.
    pub fn with_release(mut self, release: Release) -> Self {
        self.0.release = release;
        self
    }

    /// Starts the `kube-apiserver` and `etcd` in this folder, in place of the API in memory.
    pub fn with_kube_bin(mut self, folder: impl Into<PathBuf>) -> Self {
        self.0.kube_bin = Some(folder.into());
        self
    }

    /// Installs the CRDs in this folder's YAML and JSON files, in place of the SDK's own.
    ///
    /// They must be those of the [release](Self::with_release), though they may add fields.
    pub fn with_crds(mut self, folder: impl Into<PathBuf>) -> Self {
        self.0.crds = Some(folder.into());
        self
    }

    /// The loopback port of the public router. By default it takes any that is free.
    pub fn with_router_port(mut self, port: u16) -> Self {
        self.0.router_port = port;
        self
    }

    /// Whether the public router asks for a token. On by default, unlike in Fission's chart.
    pub fn with_router_login(mut self, enabled: bool) -> Self {
        self.0.has_router_login = enabled;
        self
    }

    /// Whether storage and the internal router ask for signatures. On by default; v1.22 has none.
    pub fn with_signatures(mut self, enabled: bool) -> Self {
        self.0.has_signatures = enabled;
        self
    }

    /// Whether the release `main` accepts asynchronous calls. On by default, unlike in Fission's chart.
    pub fn with_async_calls(mut self, enabled: bool) -> Self {
        self.0.has_async_calls = enabled;
        self
    }

    /// Whether Python functions get Flask where it is installed, as they do by default.
    ///
    /// Otherwise they get a small stand-in for it, which starts faster.
    pub fn with_flask(mut self, enabled: bool) -> Self {
        self.0.uses_flask = enabled;
        self
    }

    /// How long a router token lasts, in whole seconds. The default is 120 s.
    pub fn with_token_lifetime(mut self, lifetime: Duration) -> Self {
        self.0.token_lifetime = lifetime;
        self
    }

    /// How long a call hangs when its function cannot load, and how long a release before v1.25
    /// waits for a builder that never comes. The default is 500 ms; a cluster takes 15 s or more.
    pub fn with_failure_delay(mut self, delay: Duration) -> Self {
        const LONGEST: Duration = Duration::from_secs(365 * 24 * 60 * 60);
        self.0.failure_delay = delay.min(LONGEST);
        self
    }

    /// How long the router takes to follow a change of triggers. The default is 20 ms.
    pub fn with_route_delay(mut self, delay: Duration) -> Self {
        self.0.route_delay = delay;
        self
    }

    /// Makes pools finite: each overlapping call to a poolmgr function takes a pod from the pool, and the pool gets a
    /// new pod after `delay`. By default one pod takes all calls, and no call waits.
    pub fn with_refill_delay(mut self, delay: Duration) -> Self {
        self.0.refill_delay = Some(delay);
        self
    }

    /// The largest request body that storage takes. The default is 256 MiB with signatures, else no limit.
    pub fn with_upload_limit(mut self, bytes: u64) -> Self {
        self.0.upload_limit = Some(bytes);
        self
    }

    /// How long starting may take. The default is 300 s, for a real API server on a busy machine.
    pub fn with_start_timeout(mut self, timeout: Duration) -> Self {
        self.0.start_timeout = timeout;
        self
    }

    /// Starts the sandbox.
    ///
    /// # Errors
    /// If a folder lacks its programs or holds the wrong CRDs, the API server does not come up in
    /// time, or the system refuses a port, a thread or a temporary folder.
    pub async fn start(self) -> Result<Sandbox> {
        Sandbox::launch(self.0).await
    }
}
