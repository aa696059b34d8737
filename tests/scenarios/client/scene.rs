//! A sandbox of one test's own, with a function that does what its request tells it.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use bytes::Bytes;
use fission_sdk::client::{
    Client, ClientBuilder, Invocation, ResourceApiExt, Retries, RouteState, WriteOptions,
};
use fission_sdk::kube;
use fission_sdk::package::Archive;
use fission_sdk::sandbox::{self, RecordedRequest, Sandbox, SandboxBuilder, Service};
use fission_sdk::types::{Environment, EnvironmentSpec, Kind, Manifest, Release};
use serde_json::{Value, json};

use crate::support::chosen_release;

/// Bounds a wait that should end at once.
pub(super) const TIMEOUT: Duration = Duration::from_secs(60);
pub(super) const IMAGE: &str = "example.test/echo";

pub(super) struct Scene {
    pub(super) sandbox: Sandbox,
    pub(super) client: Client,
    runs: Arc<AtomicUsize>,
}

impl Scene {
    pub(super) async fn start() -> Self {
        Self::of(chosen_release()).await
    }

    pub(super) async fn of(release: Release) -> Self {
        Self::with(Sandbox::builder().with_release(release)).await
    }

    pub(super) async fn with(builder: SandboxBuilder) -> Self {
        let sandbox = builder.start().await.unwrap();
        let runs = Arc::new(AtomicUsize::new(0));
        let counter = Arc::clone(&runs);
        sandbox.register_runtime(IMAGE, move |call| {
            counter.fetch_add(1, Ordering::SeqCst);
            obey(call)
        });
        let client = discovering(&sandbox)
            .with_env(sandbox.env())
            .connect()
            .await
            .unwrap();
        Self {
            sandbox,
            client,
            runs,
        }
    }

    /// A client that has the sandbox's URLs and credentials.
    pub(super) fn configured(&self) -> ClientBuilder {
        self.discovering().with_env(self.sandbox.env())
    }

    /// A client that has a kubeconfig and nothing else.
    pub(super) fn discovering(&self) -> ClientBuilder {
        discovering(&self.sandbox)
    }

    /// Deploys the function `echo` at `/echo`, and forgets the requests that took.
    pub(super) async fn with_echo(self) -> Self {
        let client = self.configured().connect().await.unwrap();
        deploy(&client, "echo", json!({"image": IMAGE})).await;
        self.sandbox.clear_requests();
        self
    }

    /// How often a function has run.
    pub(super) fn runs(&self) -> usize {
        self.runs.load(Ordering::SeqCst)
    }

    pub(super) fn count(&self, is_counted: impl Fn(&RecordedRequest) -> bool) -> usize {
        count(&self.sandbox, is_counted)
    }

    pub(super) fn requests_to(&self, service: Service) -> usize {
        self.count(|request| request.service() == service)
    }

    pub(super) fn logins(&self) -> usize {
        self.count(|request| request.path() == "/auth/login")
    }
}

/// The administrator's Kubernetes client, for going around the SDK.
pub(super) fn kube_client(sandbox: &Sandbox) -> kube::Client {
    let kubeconfig = kube::config::Kubeconfig::read_from(sandbox.kubeconfig());
    let mut config = kube::Config::try_from(kubeconfig.unwrap()).unwrap();
    (config.default_retry, config.proxy_url) = (false, None);
    config.try_into().unwrap()
}

/// Sends JSON to the Kubernetes API. A `PATCH` with a list is a JSON patch, else a merge patch.
pub(super) async fn send_raw(sandbox: &Sandbox, method: &str, path: &str, body: &Value) -> Value {
    let content_type = match (method, body.is_array()) {
        ("PATCH", true) => "application/json-patch+json",
        ("PATCH", false) => "application/merge-patch+json",
        _ => "application/json",
    };
    let request = http::Request::builder().method(method).uri(path);
    let request = request
        .header("content-type", content_type)
        .body(body.to_string().into_bytes());
    kube_client(sandbox)
        .request(request.unwrap())
        .await
        .unwrap()
}

pub(super) fn count(sandbox: &Sandbox, is_counted: impl Fn(&RecordedRequest) -> bool) -> usize {
    sandbox.requests().into_iter().filter(is_counted).count()
}

/// A client with the sandbox's kubeconfig alone, and the usual retries at a quicker pace.
pub(super) fn discovering(sandbox: &Sandbox) -> ClientBuilder {
    let quick = Retries::default()
        .with_first_pause(Duration::from_millis(5))
        .with_max_pause(Duration::from_millis(100));
    Client::builder()
        .with_kubeconfig(sandbox.kubeconfig())
        .with_retries(quick)
}

/// Echoes the request. `x-status` has it answer with that status and the request's body alone,
/// `x-log` writes to the log, and `x-hang` has it never answer.
async fn obey(call: sandbox::FunctionCall) -> http::Response<Bytes> {
    let request = call.request();
    let header = |name: &str| Some(request.headers().get(name)?.to_str().unwrap());
    header("x-log").into_iter().for_each(|line| call.log(line));
    if header("x-hang").is_some() {
        std::future::pending::<()>().await;
    }
    let (status, body) = match header("x-status") {
        Some(status) => (status, request.body().clone()),
        None => {
            let target = request.uri().path_and_query().unwrap();
            let line = format!("{} {target} {}", request.method(), request.body().len());
            ("200", line.into())
        }
    };
    http::Response::builder().status(status).body(body).unwrap()
}

pub(super) async fn create(client: &Client, kind: Kind, name: &str, spec: Value) -> Manifest {
    let object = json!({"metadata": {"name": name, "namespace": client.namespace()}, "spec": spec});
    let (api, manifest) = (client.resource_api(), Manifest::of_kind(kind, object));
    api.create(&manifest, WriteOptions::default())
        .await
        .unwrap()
}

pub(super) fn function_spec(namespace: &str, environment: &str, package: &str) -> Value {
    json!({
        "environment": {"name": environment, "namespace": namespace},
        "package": {"packageref": {"name": package, "namespace": namespace}},
        "InvokeStrategy": {"StrategyType": "execution", "ExecutionStrategy": {"ExecutorType": "poolmgr"}},
        "requestsPerPod": 200,
    })
}

/// Creates an environment with this runtime, and a package, function and live route, all of one name.
pub(super) async fn deploy(client: &Client, name: &str, runtime: Value) {
    let namespace = client.namespace();
    let environment = json!({"version": 3, "poolsize": 1, "runtime": runtime});
    create(client, Kind::Environment, name, environment).await;
    let package = json!({
        "environment": {"name": name, "namespace": namespace},
        "deployment": {"type": "literal", "literal": "Y29kZQ=="},
    });
    let package = create(client, Kind::Package, name, package).await;
    let is_ready =
        |state: Option<&Manifest>| state.unwrap().text("/status/buildstatus") == Some("none");
    let api = client.resource_api();
    api.wait_until(&package.id(), TIMEOUT, is_ready)
        .await
        .unwrap();
    create(
        client,
        Kind::Function,
        name,
        function_spec(namespace, name, name),
    )
    .await;
    let path = format!("/{name}");
    let reference = json!({"type": "name", "name": name});
    let trigger =
        json!({"relativeurl": path, "methods": ["GET", "POST"], "functionref": reference});
    create(client, Kind::HttpTrigger, name, trigger).await;
    until_live(client, || Invocation::route(&path)).await;
}

pub(super) async fn until_live(client: &Client, route: impl Fn() -> Invocation) {
    eventually(async || client.router().probe_route(route()).await.unwrap() == RouteState::Live)
        .await;
}

pub(super) async fn eventually(mut holds: impl AsyncFnMut() -> bool) {
    let polling = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(TIMEOUT, polling)
        .await
        .expect("the condition never held");
}

/// An environment without pods.
pub(super) fn environment(name: &str) -> Environment {
    Environment::new(
        name,
        EnvironmentSpec::new(IMAGE)
            .with_pool_size(0)
            .with_termination_grace_period(360),
    )
}

pub(super) fn noise(size: usize) -> Archive {
    let mut bytes = vec![0; size];
    fastrand::Rng::with_seed(7).fill(&mut bytes);
    Archive::from_bytes(bytes)
}

pub(super) async fn text_of(client: &Client, invocation: Invocation) -> String {
    let reply = client.router().invoke(invocation).await.unwrap();
    reply.error_for_status().unwrap().text().into_owned()
}

#[track_caller]
pub(super) fn assert_error<T>(
    outcome: fission_sdk::Result<T>,
    kind: fission_sdk::ErrorKind,
    words: &[&str],
) {
    let error = outcome.err().expect("it succeeded");
    assert_eq!(error.kind(), kind, "{error}");
    for word in words {
        assert!(error.to_string().contains(word), "no {word:?} in: {error}");
    }
}
