//! A bare client for the sandbox, and objects to give it.

use std::io::Write as _;
use std::path::Path;
use std::time::Duration;

use fission_types::{Kind, Release};
use reqwest::{Client, Method, RequestBuilder};
use serde_json::{Value, json};
use sha2::{Digest as _, Sha256};

use crate::fission::{derive_key, signature};
pub(super) use crate::json::Fields;
use crate::json::encoded;
use crate::{Sandbox, SandboxBuilder};

pub(super) const SHELL: &str = "ghcr.io/fission/binary-env";
pub(super) const PYTHON: &str = "ghcr.io/fission/python-env";
pub(super) const NODE: &str = "ghcr.io/fission/node-env";
pub(super) const TIMEOUT: Duration = Duration::from_secs(120);

#[derive(Debug)]
pub(super) struct Reply {
    pub(super) status: u16,
    pub(super) headers: http::HeaderMap,
    pub(super) text: String,
}

impl Reply {
    pub(super) fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_else(|_| panic!("not JSON: {self:?}"))
    }

    #[track_caller]
    pub(super) fn ok(&self) -> Value {
        assert!(self.status < 300, "{self:?}");
        self.json()
    }

    pub(super) fn brief(&self) -> (u16, &str) {
        (self.status, &self.text)
    }
}

pub(super) async fn send(request: RequestBuilder) -> Reply {
    let response = request.send().await.unwrap();
    let (status, headers) = (response.status().as_u16(), response.headers().clone());
    Reply {
        status,
        headers,
        text: response.text().await.unwrap(),
    }
}

/// Repeats `attempt` until it gives something.
pub(super) async fn eventually<T>(what: &str, mut attempt: impl AsyncFnMut() -> Option<T>) -> T {
    let attempts = async {
        loop {
            match attempt().await {
                Some(found) => return found,
                None => tokio::time::sleep(Duration::from_millis(10)).await,
            }
        }
    };
    tokio::time::timeout(TIMEOUT, attempts)
        .await
        .unwrap_or_else(|_| panic!("never happened: {what}"))
}

/// The Kubernetes API, as a kubeconfig describes it.
#[derive(Clone)]
pub(super) struct Api {
    pub(super) client: Client,
    pub(super) server: String,
    token: String,
}

impl Api {
    pub(super) fn new(kubeconfig: &Path) -> Self {
        let config: Value = serde_json::from_slice(&std::fs::read(kubeconfig).unwrap()).unwrap();
        let authority = config.decoded("/clusters/0/cluster/certificate-authority-data");
        let client =
            Client::builder().tls_certs_only([reqwest::Certificate::from_pem(&authority).unwrap()]);
        Self {
            client: client
                .no_proxy()
                .redirect(reqwest::redirect::Policy::none())
                .timeout(TIMEOUT)
                .build()
                .unwrap(),
            server: config.text("/clusters/0/cluster/server").to_owned(),
            token: config.text("/users/0/user/token").to_owned(),
        }
    }

    /// A path without a leading slash is taken below Fission's group in the namespace `default`.
    pub(super) fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let root = if path.starts_with('/') {
            ""
        } else {
            "/apis/fission.io/v1/namespaces/default/"
        };
        self.client
            .request(method, format!("{}{root}{path}", self.server))
            .bearer_auth(&self.token)
    }

    pub(super) async fn get(&self, path: &str) -> Reply {
        send(self.request(Method::GET, path)).await
    }

    pub(super) async fn post(&self, path: &str, object: &Value) -> Reply {
        send(self.request(Method::POST, path).json(object)).await
    }

    pub(super) async fn put(&self, path: &str, object: &Value) -> Reply {
        send(self.request(Method::PUT, path).json(object)).await
    }

    pub(super) async fn patch(&self, path: &str, patch: &Value) -> Reply {
        let format = if patch.is_array() { "json" } else { "merge" };
        let request = self
            .request(Method::PATCH, path)
            .header("content-type", format!("application/{format}-patch+json"));
        send(request.body(patch.to_string())).await
    }

    pub(super) async fn delete(&self, path: &str) -> Reply {
        send(self.request(Method::DELETE, path)).await
    }

    pub(super) async fn create(&self, object: &Value) -> Value {
        let kind: Kind = object.text("/kind").parse().unwrap();
        self.post(kind.plural(), object).await.ok()
    }

    /// Waits until a field of an object has a value, and returns the object.
    pub(super) async fn until(&self, path: &str, pointer: &str, value: impl Into<Value>) -> Value {
        let value = value.into();
        let attempt = async || {
            Some(self.get(path).await.json()).filter(|object| *object.at(pointer) == value)
        };
        eventually(&format!("{path}: {pointer} = {value}"), attempt).await
    }
}

pub(super) struct Bench {
    pub(super) sandbox: Sandbox,
    pub(super) api: Api,
}

impl Bench {
    /// Without router login, which has tests of its own.
    pub(super) async fn new(release: Release) -> Self {
        Self::start(
            Sandbox::builder()
                .with_release(release)
                .with_router_login(false),
        )
        .await
    }

    pub(super) async fn start(builder: SandboxBuilder) -> Self {
        let sandbox = builder.start().await.unwrap();
        Self {
            api: Api::new(sandbox.kubeconfig()),
            sandbox,
        }
    }

    pub(super) fn route(&self, method: Method, path: &str) -> RequestBuilder {
        self.api
            .client
            .request(method, format!("{}{path}", self.sandbox.router_url()))
    }

    pub(super) async fn get(&self, path: &str) -> Reply {
        send(self.route(Method::GET, path)).await
    }

    /// A request to storage or, for a path that is not its own, to the port for calls by name.
    pub(super) fn signed(&self, method: Method, target: &str, body: Vec<u8>) -> RequestBuilder {
        let sandbox = &self.sandbox;
        let (scope, url) = match target.starts_with("/v1/") {
            true => ("storagesvc", sandbox.storage_url()),
            false => (
                "router-internal",
                sandbox
                    .internal_router_url()
                    .unwrap_or(sandbox.router_url()),
            ),
        };
        let key = derive_key(&sandbox.signing_secret().unwrap_or_default(), scope);
        let now = jiff::Timestamp::now().as_second();
        let signature = signature(&key, method.as_str(), target, &Sha256::digest(&body), now);
        let request = self
            .api
            .client
            .request(method, format!("{url}{target}"))
            .body(body);
        request
            .header("x-fission-auth-timestamp", now)
            .header("x-fission-auth-signature", signature)
    }

    pub(super) fn upload_request(&self, bytes: &[u8]) -> RequestBuilder {
        let head =
            "--edge\r\nContent-Disposition: form-data; name=\"uploadfile\"; filename=\"a\"\r\n\r\n";
        let body = [head.as_bytes(), bytes, b"\r\n--edge--\r\n"].concat();
        let request = self
            .signed(Method::POST, "/v1/archive", body)
            .header("x-file-size", bytes.len());
        request.header("content-type", "multipart/form-data; boundary=edge")
    }

    /// Returns the path and query of the stored archive.
    pub(super) async fn upload(&self, bytes: &[u8]) -> String {
        let id = send(self.upload_request(bytes))
            .await
            .ok()
            .text("/id")
            .replace('/', "%2F");
        format!("/v1/archive?id={id}")
    }

    /// Calls a function by name, as soon as the router knows it.
    pub(super) async fn call(&self, name: &str) -> Reply {
        let target = format!("/fission-function/{name}");
        let attempt = async || {
            Some(send(self.signed(Method::GET, &target, Vec::new())).await)
                .filter(|reply| reply.status != 404)
        };
        eventually(&target, attempt).await
    }

    pub(super) async fn until_answer(&self, name: &str, text: &str) {
        eventually(text, async || {
            (self.call(name).await.text == text).then_some(())
        })
        .await;
    }

    /// Creates an Environment, a Package and a Function of one name.
    pub(super) async fn deploy(
        &self,
        name: &str,
        image: &str,
        code: impl AsRef<[u8]>,
        entry_point: &str,
    ) {
        self.deploy_with(environment(name, image), code, |function| {
            function.put("/spec/package/functionName", entry_point)
        })
        .await;
    }

    pub(super) async fn deploy_with(
        &self,
        environment: Value,
        code: impl AsRef<[u8]>,
        edit: impl FnOnce(&mut Value),
    ) {
        let name = environment.name();
        self.api.create(&environment).await;
        self.api.create(&package(name, "deployment", code)).await;
        self.api
            .until(&format!("packages/{name}"), "/status/buildstatus", "none")
            .await;
        let mut function = function(name);
        edit(&mut function);
        self.api.create(&function).await;
    }

    pub(super) async fn edit_code(
        &self,
        name: &str,
        archive: &str,
        code: impl AsRef<[u8]>,
    ) -> Value {
        self.api
            .patch(
                &format!("packages/{name}"),
                &json!({"spec": {archive: {"literal": encoded(code)}}}),
            )
            .await
            .ok()
    }

    pub(super) async fn restamp(&self, name: &str, stamp: &str) {
        let patch = json!({"spec": {"package": {"packageref": {"resourceversion": stamp}}}});
        self.api
            .patch(&format!("functions/{name}"), &patch)
            .await
            .ok();
    }

    /// The first pod that a label selector finds, once there is one.
    pub(super) async fn pod(&self, selector: &str) -> Value {
        let path = format!("/api/v1/namespaces/default/pods?labelSelector={selector}");
        let attempt = async || {
            self.api
                .get(&path)
                .await
                .ok()
                .items("/items")
                .iter()
                .find(|pod| pod.has("/status/conditions"))
                .cloned()
        };
        eventually(selector, attempt).await
    }

    /// For a function whose Environment has its name.
    pub(super) async fn until_logged(&self, name: &str, text: &str) {
        eventually(text, async || {
            self.log(name, name).await.contains(text).then_some(())
        })
        .await;
    }

    pub(super) async fn log(&self, function: &str, container: &str) -> String {
        let pod = self.pod(&format!("functionName={function}")).await;
        self.api
            .get(&format!(
                "/api/v1/namespaces/default/pods/{}/log?container={container}",
                pod.name()
            ))
            .await
            .text
    }
}

pub(super) fn object(kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": "fission.io/v1", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

pub(super) fn environment(name: &str, image: &str) -> Value {
    object(
        "Environment",
        name,
        json!({"version": 3, "poolsize": 1, "runtime": {"image": image}}),
    )
}

fn reference(name: &str) -> Value {
    json!({"namespace": "", "name": name})
}

/// `archive` is `source` or `deployment`.
pub(super) fn package(name: &str, archive: &str, code: impl AsRef<[u8]>) -> Value {
    object(
        "Package",
        name,
        json!({"environment": reference(name), archive: {"type": "literal", "literal": encoded(code)}}),
    )
}

pub(super) fn function(name: &str) -> Value {
    let strategy =
        json!({"StrategyType": "execution", "ExecutionStrategy": {"ExecutorType": "poolmgr"}});
    let package = json!({"packageref": reference(name)});
    object(
        "Function",
        name,
        json!({"environment": reference(name), "package": package, "InvokeStrategy": strategy}),
    )
}

pub(super) fn use_executor(function: &mut Value, executor: &str) {
    function.put(
        "/spec/InvokeStrategy/ExecutionStrategy",
        json!({"ExecutorType": executor, "MinScale": 1, "MaxScale": 1}),
    );
}

pub(super) fn trigger(name: &str, url: &str, function: &str) -> Value {
    object(
        "HTTPTrigger",
        name,
        json!({"relativeurl": url, "methods": ["GET"], "functionref": {"type": "name", "name": function}}),
    )
}

/// Every file is executable.
pub(super) fn zipped(files: &[(&str, impl AsRef<[u8]>)]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, text) in files {
        zip.start_file(
            *name,
            zip::write::SimpleFileOptions::default().unix_permissions(0o755),
        )
        .unwrap();
        zip.write_all(text.as_ref()).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

/// A file of recorded cases, from outside the repository.
pub(super) fn conformance_file(name: &str) -> String {
    let folder =
        std::env::var_os("FISSION_CONFORMANCE_DIR").expect("FISSION_CONFORMANCE_DIR is not set");
    std::fs::read_to_string(Path::new(&folder).join(name)).unwrap()
}
