//! Runs the `deploy` example against a sandbox, with a runtime that tells what it was given.

use std::fs;
use std::process::Command;

use fission_sdk::k8s_openapi::api::core::v1::Secret;
use fission_sdk::kube::Api;
use fission_sdk::types::{Manifest, Release};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::built_examples::example;
use crate::support::TestCluster;

/// Answers with the code's text, a space and the variable `V`, or `-`.
pub(super) const TELLER: &str = "example.com/teller";

pub(super) struct Terminal {
    pub(super) cluster: TestCluster,
    folder: TempDir,
}

impl Terminal {
    pub(super) async fn start(release: Release) -> Self {
        let cluster = TestCluster::in_memory(release).await;
        for image in [TELLER.to_owned(), format!("{TELLER}:2")] {
            cluster.sandbox().register_runtime(image, async |call| {
                let code = fs::read_to_string(call.code().unwrap()).unwrap();
                let value = call.variables().get("V").map_or("-", String::as_str);
                http::Response::new(format!("{code} {value}"))
            });
        }
        let folder = TempDir::new().unwrap();
        Self { cluster, folder }
    }

    pub(super) fn write(&self, path: &str, text: &str) -> &Self {
        let path = self.folder.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
        self
    }

    /// `deploy` with no target, and `arguments` split at spaces.
    pub(super) fn untargeted(&self, arguments: &str) -> Command {
        let mut command = example("deploy");
        command.current_dir(self.folder.path()).arg("--json");
        command.args(arguments.split_whitespace());
        command
    }

    /// The exit status and the JSON.
    pub(super) async fn run(&self, arguments: &str) -> (i32, Value) {
        let mut command = self.untargeted(arguments);
        command.arg("--kubeconfig").arg(&self.cluster.kubeconfig);
        if !arguments.contains("--namespace") {
            command.args(["--namespace", self.cluster.namespace()]);
        }
        output_of(command).await
    }

    pub(super) async fn succeed(&self, arguments: &str) -> Value {
        let (status, json) = self.run(arguments).await;
        assert_eq!(status, 0, "{arguments}: {json}");
        json
    }

    /// Asserts exit status 1 and no write, and returns the JSON as text.
    pub(super) async fn refuse(&self, arguments: &str) -> String {
        let before = self.versions().await;
        let (status, json) = self.run(arguments).await;
        assert_eq!(
            (status, self.versions().await),
            (1, before),
            "{arguments}: {json}"
        );
        json.to_string()
    }

    async fn versions(&self) -> Vec<(Option<String>, Option<Value>)> {
        let mut found = Vec::new();
        for kind in super::fixtures::KINDS {
            let objects = self.cluster.fission.objects(kind).await.unwrap();
            let version = |it: &Manifest| {
                (
                    it.uid().map(Into::into),
                    it.get("/metadata/generation").cloned(),
                )
            };
            found.extend(objects.iter().map(version));
        }
        found
    }
}

pub(super) async fn output_of(command: Command) -> (i32, Value) {
    let output = tokio::process::Command::from(command)
        .output()
        .await
        .unwrap();
    let json = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    (output.status.code().unwrap(), json)
}

/// Creates or replaces a Secret of the scenario's namespace.
pub(super) async fn set_secret(cluster: &TestCluster, name: &str, entries: &[(&str, &str)]) {
    use base64::prelude::{BASE64_STANDARD, Engine};

    let administrator = match cluster.is_real() {
        true => cluster.builder(),
        false => cluster
            .builder()
            .with_kubeconfig(cluster.sandbox().kubeconfig()),
    };
    let kube = administrator.connect().await.unwrap().kube().unwrap();
    let api = Api::<Secret>::namespaced(kube, cluster.namespace());
    let data = entries
        .iter()
        .map(|(key, value)| (*key, BASE64_STANDARD.encode(value)));
    let secret = json!({"metadata": {"name": name}, "data": Value::from_iter(data)});
    let mut secret: Secret = serde_json::from_value(secret).unwrap();
    match api.get_opt(name).await.unwrap() {
        Some(live) => {
            secret.metadata = live.metadata;
            api.replace(name, &Default::default(), &secret)
                .await
                .unwrap()
        }
        None => api.create(&Default::default(), &secret).await.unwrap(),
    };
}
