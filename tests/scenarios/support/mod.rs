//! Gives a scenario its cluster. The environment decides which:
//!
//! | Variable | Cluster |
//! |---|---|
//! | none | A sandbox in memory for each scenario |
//! | `FISSION_TEST_KUBE_BIN` | One sandbox on a real API server, with a namespace for each scenario |
//! | `FISSION_TEST_KUBECONFIG` | The user's own, for the scenarios that need no sandbox's controls |
//!
//! `FISSION_TEST_RELEASE` and `FISSION_TEST_CRDS` set the sandbox's release and CRDs.
//! `FISSION_TEST_ACCOUNT=namespace` connects with rights in one namespace only.

mod acceptance;

use std::env;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use fission_sdk::client::{Client, ClientBuilder, Invocation};
use fission_sdk::sandbox::{Sandbox, SandboxBuilder};
use fission_sdk::types::{Kind, Manifest, ObjectId, Release};
use fission_sdk::{DeployOptions, Fission};
use tokio::sync::{OnceCell, RwLock, RwLockReadGuard, RwLockWriteGuard};

static REAL_SERVER: OnceCell<Arc<Sandbox>> = OnceCell::const_new();
/// Faults and the request log belong to a whole sandbox, so their users take the shared one alone.
static TURN: RwLock<()> = RwLock::const_new(());

pub(crate) struct TestCluster {
    pub(crate) fission: Fission,
    pub(crate) release: Release,
    pub(crate) kubeconfig: PathBuf,
    sandbox: Option<Arc<Sandbox>>,
    suffix: String,
    turn: Turn,
}

type Turn = (
    Option<RwLockReadGuard<'static, ()>>,
    Option<RwLockWriteGuard<'static, ()>>,
);

/// The releases that a scenario about their differences runs on.
pub(crate) fn releases() -> Vec<Release> {
    let is_fixed = [
        "FISSION_TEST_KUBE_BIN",
        "FISSION_TEST_KUBECONFIG",
        "FISSION_TEST_RELEASE",
    ]
    .iter()
    .any(|name| env::var_os(name).is_some());
    if is_fixed {
        vec![chosen_release()]
    } else {
        vec![
            Release::V1_22,
            Release::V1_23,
            Release::V1_27,
            Release::Main,
        ]
    }
}

pub(crate) fn chosen_release() -> Release {
    env::var("FISSION_TEST_RELEASE")
        .map_or_else(|_| Release::default(), |release| release.parse().unwrap())
}

impl TestCluster {
    /// Any cluster, the user's own included. Name objects and routes with [`TestCluster::name`].
    pub(crate) async fn any(release: Release) -> Self {
        match env::var_os("FISSION_TEST_KUBECONFIG") {
            Some(kubeconfig) => Self::users_own(kubeconfig.into()).await,
            None => Self::on_sandbox(release, false).await,
        }
    }

    /// A sandbox that no other scenario uses meanwhile, for faults and for counting requests.
    pub(crate) async fn alone(release: Release) -> Self {
        Self::on_sandbox(release, true).await
    }

    async fn on_sandbox(release: Release, is_alone: bool) -> Self {
        let builder = Sandbox::builder().with_release(release).with_flask(false);
        let (sandbox, turn) = match env::var_os("FISSION_TEST_KUBE_BIN") {
            None => (Arc::new(builder.start().await.unwrap()), (None, None)),
            Some(folder) => {
                let builder = env::var_os("FISSION_TEST_CRDS")
                    .into_iter()
                    .fold(builder.with_kube_bin(folder), |builder, crds| {
                        builder.with_crds(crds)
                    });
                let sandbox = REAL_SERVER
                    .get_or_init(async || Arc::new(builder.start().await.unwrap()))
                    .await;
                assert_eq!(
                    sandbox.release(),
                    release,
                    "the shared API server has one release"
                );
                let turn = if is_alone {
                    (None, Some(TURN.write().await))
                } else {
                    (Some(TURN.read().await), None)
                };
                sandbox.clear_faults();
                (Arc::clone(sandbox), turn)
            }
        };
        let is_confined = env::var("FISSION_TEST_ACCOUNT").as_deref() == Ok("namespace");
        Self::within(sandbox, turn, is_confined).await
    }

    /// A sandbox of its own, for a scenario about pods and not the API server. Taking the shared
    /// one alone would hold up all others while it waits.
    pub(crate) async fn in_memory(release: Release) -> Self {
        Self::custom(Sandbox::builder().with_release(release).with_flask(false)).await
    }

    /// A sandbox in memory with these settings and all rights, whatever the environment says.
    pub(crate) async fn custom(builder: SandboxBuilder) -> Self {
        Self::within(
            Arc::new(builder.start().await.unwrap()),
            (None, None),
            false,
        )
        .await
    }

    async fn within(sandbox: Arc<Sandbox>, turn: Turn, is_confined: bool) -> Self {
        let (release, suffix) = (sandbox.release(), unique_suffix());
        let namespace = format!("test-{suffix}");
        sandbox.add_namespace(&namespace, true).await.unwrap();
        let kubeconfig = match is_confined {
            true => sandbox.namespace_account(&namespace).await.unwrap(),
            false => sandbox.kubeconfig().to_owned(),
        };
        let client = Client::builder()
            .with_kubeconfig(&kubeconfig)
            .with_env(sandbox.env())
            .with_namespace(namespace);
        let fission = Fission::new(client.connect().await.unwrap()).with_options(sandbox_options());
        Self {
            fission,
            release,
            kubeconfig,
            sandbox: Some(sandbox),
            suffix,
            turn,
        }
    }

    /// Not for a cluster from [`TestCluster::any`].
    pub(crate) fn sandbox(&self) -> &Sandbox {
        self.sandbox
            .as_ref()
            .expect("this scenario needs a sandbox")
    }

    /// Whether its pods are real, and so slow and costly.
    pub(crate) fn is_real(&self) -> bool {
        self.sandbox.is_none()
    }

    pub(crate) fn is_in_memory(&self) -> bool {
        matches!(self.turn, (None, None)) && !self.is_real()
    }

    /// The options that [`TestCluster::fission`] has.
    pub(crate) fn options(&self) -> DeployOptions {
        match self.is_real() {
            true => DeployOptions::default(),
            false => sandbox_options(),
        }
    }

    pub(crate) fn client(&self) -> &Client {
        self.fission.client()
    }

    /// For another client with other settings.
    pub(crate) fn builder(&self) -> ClientBuilder {
        let builder = Client::builder()
            .with_kubeconfig(&self.kubeconfig)
            .with_namespace(self.namespace());
        match &self.sandbox {
            Some(sandbox) => builder.with_env(sandbox.env()),
            None => builder.with_process_env(),
        }
    }

    pub(crate) fn namespace(&self) -> &str {
        self.client().namespace()
    }

    /// A name that no other scenario has. Routes are shared by all namespaces, so they need one too.
    pub(crate) fn name(&self, base: &str) -> String {
        format!("{base}-{}", self.suffix)
    }

    pub(crate) fn id(&self, kind: Kind, name: &str) -> ObjectId {
        ObjectId::new(kind, self.namespace(), name)
    }

    /// This scenario's objects of `kind`.
    pub(crate) async fn objects(&self, kind: Kind) -> Vec<Manifest> {
        acceptance::marked(self.client(), kind, &self.suffix)
            .await
            .unwrap()
    }

    /// The trimmed body of a successful `GET /NAME`.
    pub(crate) async fn answer(&self, name: &str) -> String {
        let reply = self
            .client()
            .router()
            .invoke(Invocation::route(format!("/{name}")))
            .await
            .unwrap();
        reply.error_for_status().unwrap().text().trim().to_owned()
    }
}

/// The sandbox's router is never as far behind as a cluster's, so scenarios need not wait as long.
fn sandbox_options() -> DeployOptions {
    DeployOptions::default().with_router_lag(Duration::from_millis(100))
}

fn unique_suffix() -> String {
    std::iter::repeat_with(fastrand::lowercase)
        .take(8)
        .collect()
}
