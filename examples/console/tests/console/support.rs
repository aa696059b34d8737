//! A sandbox, a console process that is pointed at it, and a client for its API.

use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use fission_sdk::Code;
use fission_sdk::client::{Client, ListOptions, ResourceApiExt, WriteOptions};
use fission_sdk::http::Response as FunctionResponse;
use fission_sdk::sandbox::Sandbox;
use fission_sdk::types::{Kind, Manifest};
use reqwest::header::HeaderMap;
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};
use tempfile::NamedTempFile;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

pub(crate) const TOKEN: &str = "operator-token";
pub(crate) const PATIENCE: Duration = Duration::from_secs(90);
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
    command.args(["--token", TOKEN]);
    command
}

pub(crate) fn http_client() -> reqwest::Client {
    reqwest::Client::builder()
        .no_proxy()
        .timeout(PATIENCE)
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
        let mut process = command.args(["--listen", "127.0.0.1:0"]).spawn().unwrap();
        let mut lines = BufReader::new(process.stdout.take().unwrap()).lines();
        let line = tokio::time::timeout(PATIENCE, lines.next_line())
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
        Api {
            http: http_client(),
            base: format!("{}/api", self.origin),
            token: token.to_owned(),
        }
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

#[derive(Clone)]
pub(crate) struct Api {
    http: reqwest::Client,
    pub(crate) base: String,
    token: String,
}

#[derive(Debug)]
pub(crate) struct Reply {
    pub(crate) status: u16,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Value,
}

impl Reply {
    pub(crate) async fn of(request: RequestBuilder) -> Self {
        let response = request.send().await.unwrap();
        Self {
            status: response.status().as_u16(),
            headers: response.headers().clone(),
            body: response.json().await.unwrap(),
        }
    }

    /// The body, which for a failure must hold `error`.
    #[track_caller]
    pub(crate) fn expect(self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.body);
        assert_eq!(
            self.body["error"].is_string(),
            status >= 400,
            "{}",
            self.body
        );
        self.body
    }

    #[track_caller]
    pub(crate) fn error(self, status: u16) -> String {
        self.expect(status)["error"].as_str().unwrap().to_owned()
    }
}

impl Api {
    pub(crate) fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http
            .request(method, format!("{}/{path}", self.base))
            .bearer_auth(&self.token)
    }

    pub(crate) async fn get(&self, path: &str) -> Reply {
        Reply::of(self.request(Method::GET, path)).await
    }

    pub(crate) async fn post(&self, path: &str, body: Value) -> Reply {
        Reply::of(self.request(Method::POST, path).json(&body)).await
    }

    pub(crate) async fn put(&self, path: &str, body: Value) -> Reply {
        Reply::of(self.request(Method::PUT, path).json(&body)).await
    }

    pub(crate) async fn delete(&self, path: &str) -> Reply {
        Reply::of(self.request(Method::DELETE, path)).await
    }

    pub(crate) async fn upload(&self, method: Method, path: &str, zip: Vec<u8>) -> Reply {
        Reply::of(
            self.request(method, path)
                .header("content-type", "application/zip")
                .body(zip),
        )
        .await
    }

    pub(crate) async fn names(&self, collection: &str) -> Vec<String> {
        let list = self.get(collection).await.expect(200);
        list.as_array()
            .unwrap()
            .iter()
            .map(|item| item["name"].as_str().unwrap().to_owned())
            .collect()
    }

    /// Creates a shell function that answers `answer`.
    pub(crate) async fn create(&self, name: &str, answer: &str) -> Value {
        self.post("functions", shell(name, answer))
            .await
            .expect(201)
    }

    /// Creates a function whose answer is the request that it got.
    pub(crate) async fn create_mirror(&self, name: &str, more: Value) -> Value {
        if !self
            .names("environments")
            .await
            .contains(&"mirror".to_owned())
        {
            self.post(
                "environments",
                json!({"name": "mirror", "image": MIRROR, "poolsize": 1}),
            )
            .await
            .expect(201);
        }
        let function = json!({"name": name, "environment": "mirror", "code": "anything"});
        self.post("functions", with(function, more))
            .await
            .expect(201)
    }

    pub(crate) async fn invoke(&self, name: &str, request: Value) -> Reply {
        self.post(&format!("functions/{name}/invoke"), request)
            .await
    }

    pub(crate) async fn answer(&self, name: &str) -> String {
        let reply = self.invoke(name, json!({})).await.expect(200);
        assert_eq!(reply["status"], 200, "{reply}");
        reply["response_raw"].as_str().unwrap().trim().to_owned()
    }

    /// What a function of [`Api::create_mirror`] saw.
    pub(crate) async fn seen_by(&self, name: &str, request: Value) -> Value {
        serde_json::from_str(
            self.invoke(name, request).await.expect(200)["response_raw"]
                .as_str()
                .unwrap(),
        )
        .unwrap()
    }

    pub(crate) async fn follow(&self, path: &str) -> Events {
        let response = self.request(Method::GET, path).send().await.unwrap();
        assert_eq!(response.headers()["content-type"], "text/event-stream");
        Events {
            response,
            text: String::new(),
        }
    }
}

pub(crate) struct Events {
    response: reqwest::Response,
    text: String,
}

impl Events {
    /// Reads until `wanted` has come, and returns everything so far.
    pub(crate) async fn until(&mut self, wanted: &str) -> &str {
        while !self.text.contains(wanted) {
            let piece = self.response.chunk().await.ok().flatten();
            self.text += &String::from_utf8_lossy(
                &piece.unwrap_or_else(|| panic!("no {wanted} in {}", self.text)),
            );
        }
        &self.text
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
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(found) = look().await {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}
