//! A sandbox, a console process that is pointed at it, and a client for its API.

mod api;

use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use fission_sdk::Code;
use fission_sdk::client::{Client, ListOptions, ResourceApiExt, WriteOptions};
use fission_sdk::http::Response as FunctionResponse;
use fission_sdk::sandbox::Sandbox;
use fission_sdk::types::{Kind, Manifest};
use serde_json::{Value, json};
use tempfile::NamedTempFile;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

pub(crate) use self::api::{Api, Reply};
use crate::prometheus::Server;

pub(crate) const TOKEN: &str = "operator-token";
pub(crate) const TIMEOUT: Duration = Duration::from_secs(90);
/// The image of a runtime that answers with what it was sent, and logs each call.
const MIRROR: &str = "example.test/mirror";

/// The program, with none of this process's settings.
pub(crate) fn program() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_fission-console"));
    for (name, _) in
        std::env::vars().filter(|(name, _)| name.starts_with("FISSION_") || name == "PORT")
    {
        command.env_remove(name);
    }
    command.stdout(Stdio::piped()).kill_on_drop(true);
    command
}

pub(crate) fn program_for(sandbox: &Sandbox) -> Command {
    let mut command = program();
    command
        .arg("--kubeconfig")
        .arg(sandbox.kubeconfig())
        .envs(sandbox.env());
    command.env("FISSION_CONSOLE_TOKEN", TOKEN);
    command
}

/// A real Prometheus that scrapes the sandbox's router.
pub(crate) async fn prometheus_for(sandbox: &Sandbox) -> Server {
    let target = sandbox.metrics_url().split('/').nth(2).unwrap().to_owned();
    let job = json!({"job_name": "router", "scrape_interval": "1s", "static_configs": [{"targets": [target]}]});
    let configuration = json!({"scrape_configs": [job]}).to_string();
    Server::start(tempfile::tempdir().unwrap(), &configuration, &[]).await
}

pub(crate) fn http_client() -> reqwest::Client {
    reqwest::Client::builder()
        .no_proxy()
        .timeout(TIMEOUT)
        .build()
        .unwrap()
}

pub(crate) struct Console {
    pub(crate) process: Child,
    /// What it printed, with the login token if there is one.
    pub(crate) link: String,
    pub(crate) origin: String,
}

impl Console {
    pub(crate) async fn start(command: &mut Command) -> Self {
        Self::start_at(command, "127.0.0.1:0").await
    }

    pub(crate) async fn start_at(command: &mut Command, address: &str) -> Self {
        let mut process = command.args(["--listen", address]).spawn().unwrap();
        let mut lines = BufReader::new(process.stdout.take().unwrap()).lines();
        let line = tokio::time::timeout(TIMEOUT, lines.next_line())
            .await
            .unwrap()
            .unwrap();
        let link = line
            .expect("it stopped")
            .rsplit(' ')
            .next()
            .unwrap()
            .to_owned();
        Self {
            process,
            origin: link.rsplit_once('/').unwrap().0.to_owned(),
            link,
        }
    }

    pub(crate) fn api(&self, token: &str) -> Api {
        Api::new(&self.origin, token)
    }
}

pub(crate) struct World {
    pub(crate) console: Console,
    pub(crate) sandbox: Sandbox,
    /// The operator's.
    pub(crate) api: Api,
    pub(crate) client: Client,
}

impl World {
    pub(crate) async fn start() -> Self {
        Self::on(Sandbox::start().await.unwrap(), &[]).await
    }

    pub(crate) async fn on(sandbox: Sandbox, arguments: &[&str]) -> Self {
        sandbox.register_runtime(MIRROR, async |call| {
            let request = call.request();
            call.log(&format!("called with {}", request.uri()));
            let headers: serde_json::Map<_, _> = request
                .headers()
                .iter()
                .map(|(name, value)| (name.to_string(), value.to_str().unwrap().into()))
                .collect();
            let seen = json!({
                "method": request.method().as_str(),
                "target": request.uri().to_string(),
                "headers": headers,
                "body": String::from_utf8_lossy(request.body()),
                "variables": call.variables(),
            });
            FunctionResponse::new(seen.to_string())
        });
        let console = Console::start(program_for(&sandbox).args(arguments)).await;
        let client = Client::builder()
            .with_kubeconfig(sandbox.kubeconfig())
            .with_env(sandbox.env());
        Self {
            api: console.api(TOKEN),
            console,
            client: client.connect().await.unwrap(),
            sandbox,
        }
    }

    /// Each tenant's token is `token-of-NAMESPACE`, and its prefix `/NAMESPACE`.
    pub(crate) async fn with_tenants(namespaces: &[&str]) -> Self {
        Self::with_tenants_on(Sandbox::start().await.unwrap(), namespaces).await
    }

    pub(crate) async fn with_tenants_on(sandbox: Sandbox, namespaces: &[&str]) -> Self {
        let mut tenants = Vec::new();
        for namespace in namespaces {
            sandbox.add_namespace(namespace, true).await.unwrap();
            tenants.push(json!({"token": format!("token-of-{namespace}"), "namespace": namespace}));
        }
        let file = file_with(
            json!({"version": 1, "tenants": tenants, "reserved_secrets": ["vault"]}).to_string(),
        );
        Self::on(
            sandbox,
            &[
                "--allow-foreign-urls",
                "--tenants",
                file.path().to_str().unwrap(),
            ],
        )
        .await
    }

    pub(crate) fn tenant(&self, namespace: &str) -> Api {
        self.console.api(&format!("token-of-{namespace}"))
    }

    pub(crate) async fn objects(&self, kind: Kind, namespace: &str) -> Vec<Manifest> {
        self.client
            .resource_api()
            .list_all(kind, namespace.into(), ListOptions::default())
            .await
            .unwrap()
    }

    pub(crate) async fn object_count(&self, namespace: &str) -> usize {
        let mut count = 0;
        for kind in Kind::all()
            .iter()
            .filter(|kind| kind.is_namespaced() && kind.since() <= self.sandbox.release())
        {
            count += self.objects(*kind, namespace).await.len();
        }
        count
    }

    /// Writes an object as another tool would.
    pub(crate) async fn plant(&self, kind: Kind, namespace: &str, name: &str, spec: Value) {
        let object = Manifest::of_kind(
            kind,
            json!({"metadata": {"name": name, "namespace": namespace}, "spec": spec}),
        );
        self.client
            .resource_api()
            .create(&object.reencoded().unwrap(), WriteOptions::default())
            .await
            .unwrap();
    }

    /// A shell function with its own environment and package, all of one name. `more` adds to its spec.
    pub(crate) async fn plant_function(
        &self,
        namespace: &str,
        name: &str,
        archive: Value,
        more: Value,
    ) {
        let own = json!({"namespace": namespace, "name": name});
        let runtime = json!({"version": 3, "poolsize": 1, "runtime": {"image": "ghcr.io/fission/binary-env"}});
        self.plant(Kind::Environment, namespace, name, runtime)
            .await;
        self.plant(
            Kind::Package,
            namespace,
            name,
            json!({"environment": own, "deployment": archive}),
        )
        .await;
        let function = json!({
            "environment": own,
            "package": {"packageref": own, "functionName": "main.sh"},
            "InvokeStrategy": {"StrategyType": "execution", "ExecutionStrategy": {"ExecutorType": "poolmgr"}},
        });
        self.plant(Kind::Function, namespace, name, with(function, more))
            .await;
    }
}

pub(crate) fn shell(name: &str, answer: &str) -> Value {
    json!({"name": name, "language": "shell", "code": format!("echo {answer}\n")})
}

pub(crate) fn with(mut object: Value, more: Value) -> Value {
    object
        .as_object_mut()
        .unwrap()
        .extend(more.as_object().unwrap().clone());
    object
}

pub(crate) fn zip(files: &[(&str, &[u8])]) -> Vec<u8> {
    Code::files(files.iter().copied())
        .scan()
        .unwrap()
        .pack()
        .unwrap()
        .to_bytes()
        .unwrap()
}

pub(crate) fn literal(bytes: impl Into<Vec<u8>>) -> Value {
    json!(fission_sdk::types::PackageArchive::from_literal(bytes))
}

pub(crate) fn file_with(text: impl AsRef<[u8]>) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    file
}

pub(crate) fn crate_folder() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

pub(crate) async fn eventually<T>(what: &str, mut look: impl AsyncFnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + TIMEOUT;
    loop {
        if let Some(found) = look().await {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}
