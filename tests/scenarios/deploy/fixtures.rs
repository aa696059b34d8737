//! Shell functions and spec projects for the scenarios.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use fission_sdk::client::{PodSelector, ResourceApiExt, WriteOptions};
use fission_sdk::deploy::{Action, Change};
use fission_sdk::types::{ExecutorType, Kind, Manifest, ObjectId};
use fission_sdk::{Code, FunctionDeployment, Project};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::TestCluster;

pub(super) const KINDS: [Kind; 5] = [
    Kind::Environment,
    Kind::Package,
    Kind::Function,
    Kind::HttpTrigger,
    Kind::TimeTrigger,
];

/// Answers `answer` at `/NAME`.
pub(super) fn echo(name: &str, answer: &str) -> FunctionDeployment {
    FunctionDeployment::new(name, echo_code(answer)).with_route(name)
}

/// The same under newdeploy. Each update waits for a pod's grace period, so its timeout is short.
pub(super) fn steady(name: &str, answer: &str) -> FunctionDeployment {
    echo(name, answer)
        .with_executor(ExecutorType::Newdeploy)
        .with_settings(|spec| spec.with_function_timeout(10))
}

pub(super) fn python(name: &str, code: &str) -> FunctionDeployment {
    FunctionDeployment::new(name, Code::bytes("main.py", code.to_owned())).with_route(name)
}

/// The pods that hold a function's code.
pub(super) async fn pod_names(cluster: &TestCluster, function: &str) -> BTreeSet<String> {
    let selector = PodSelector::function(cluster.namespace(), function);
    let pods = cluster.client().pods(&selector).await.unwrap();
    pods.into_iter().map(|pod| pod.name).collect()
}

pub(super) fn echo_code(answer: &str) -> Code {
    Code::bytes("main.sh", format!("echo {answer}\n"))
}

/// A build that writes a function answering `built-` and its first argument, or else `answer`.
pub(super) fn build_script(answer: &str) -> String {
    format!(
        "#!/bin/sh\nmkdir -p \"$DEPLOY_PKG\"\necho \"echo built-${{1:-{answer}}}\" > \"$DEPLOY_PKG/main.sh\"\n"
    )
}

pub(super) const FAILING_BUILD: &str = "#!/bin/sh\necho 'the compiler says no'\nexit 1\n";

pub(super) fn built(name: &str, script: &str) -> FunctionDeployment {
    let code = Code::files([("build.sh", script), ("main.sh", "echo unbuilt\n")])
        .with_executable("build.sh");
    FunctionDeployment::new(name, code)
        .with_build_command("./build.sh")
        .with_entry_point("main.sh")
        .with_route(name)
}

/// Bytes that no compressor shrinks.
pub(super) fn noise(length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(7).fill(&mut bytes);
    bytes
}

/// The changes that write, as `action Kind`.
pub(super) fn writes<'a>(changes: impl IntoIterator<Item = &'a Change>) -> Vec<String> {
    let written = changes
        .into_iter()
        .filter(|change| change.action != Action::Unchanged);
    let mut lines: Vec<_> = written
        .map(|change| {
            (
                change.object.kind,
                format!("{} {}", change.action, change.object.kind),
            )
        })
        .collect();
    lines.sort();
    lines.into_iter().map(|(_, line)| line).collect()
}

pub(super) async fn edit_by_hand(
    cluster: &TestCluster,
    id: &ObjectId,
    pointer: &str,
    value: Value,
) {
    let change = |object: &mut Manifest| {
        object.set(pointer, value.clone());
        Ok(())
    };
    cluster
        .client()
        .resource_api()
        .edit(id, WriteOptions::default(), change)
        .await
        .unwrap();
}

/// Every object's spec, without the stamps that only replace pods.
pub(super) async fn state(cluster: &TestCluster) -> BTreeMap<ObjectId, Value> {
    let mut specs = BTreeMap::new();
    for kind in KINDS {
        for mut object in cluster.objects(kind).await {
            object.remove("/spec/package/packageref/resourceversion");
            let mut spec = object.remove("/spec").unwrap();
            drop_zero_values(&mut spec);
            specs.insert(object.id(), spec);
        }
    }
    specs
}

/// Fission's controllers write an object back with Go's zero values spelled out.
fn drop_zero_values(value: &mut Value) {
    if let Value::Object(fields) = value {
        fields.values_mut().for_each(drop_zero_values);
        fields.retain(|_, field| *field != 0 && *field != json!({}));
    }
}

/// A `fission spec` project on disk, whose packages the user names.
pub(super) struct SpecProject {
    folder: TempDir,
    environment: String,
}

impl SpecProject {
    pub(super) fn new(cluster: &TestCluster) -> Self {
        let project = Self {
            folder: TempDir::new().unwrap(),
            environment: cluster.name("shell"),
        };
        let builder = json!({"image": "ghcr.io/fission/binary-builder", "command": "build"});
        let spec = json!({"version": 3, "poolsize": 1, "runtime": {"image": "ghcr.io/fission/binary-env"}, "builder": builder});
        let config =
            json!({"kind": "DeploymentConfig", "name": "shop", "uid": cluster.name("uid")});
        project.write_specs(
            "base",
            &[config, object("Environment", &project.environment, spec)],
        );
        project
    }

    /// Adds or rewrites a function that answers `answer` at `/NAME`.
    pub(super) fn set_echo(&self, name: &str, answer: &str) -> &Self {
        self.set_script(name, &format!("echo {answer}\n"))
    }

    pub(super) fn set_script(&self, name: &str, script: &str) -> &Self {
        let files = [("main.sh", script.as_bytes()), ("note.txt", b"")];
        self.set_files(name, "deployment", &files, None)
    }

    /// The same, with an archive that goes through storage.
    pub(super) fn set_large_echo(&self, name: &str, answer: &str) -> &Self {
        self.set_files(
            name,
            "deployment",
            &[
                ("main.sh", format!("echo {answer}\n").as_bytes()),
                ("data.bin", &noise(300_000)),
            ],
            None,
        )
    }

    pub(super) fn set_built(&self, name: &str, script: &str, command: &str) -> &Self {
        self.set_files(
            name,
            "source",
            &[
                ("main.sh", b"echo unbuilt\n"),
                ("build.sh", script.as_bytes()),
            ],
            Some(command),
        )
    }

    fn set_files(
        &self,
        name: &str,
        role: &str,
        files: &[(&str, &[u8])],
        command: Option<&str>,
    ) -> &Self {
        let folder = self.folder.path().join(name);
        let _ = fs::remove_dir_all(&folder);
        fs::create_dir_all(&folder).unwrap();
        for (file, bytes) in files {
            fs::write(folder.join(file), bytes).unwrap();
            #[cfg(unix)]
            fs::set_permissions(
                folder.join(file),
                std::os::unix::fs::PermissionsExt::from_mode(0o755),
            )
            .unwrap();
        }
        let environment = json!({"name": self.environment});
        let package = json!({"environment": environment, role: {"url": format!("archive://{name}")}, "buildcmd": command});
        let function = json!({
            "environment": environment,
            "package": {"packageref": {"name": name}, "functionName": "main.sh"},
            "InvokeStrategy": {"StrategyType": "execution", "ExecutionStrategy": {"ExecutorType": "poolmgr"}},
        });
        let route = json!({"relativeurl": format!("/{name}"), "methods": ["GET", "POST"], "functionref": {"type": "name", "name": name}});
        let archive =
            json!({"kind": "ArchiveUploadSpec", "name": name, "include": [format!("{name}/*")]});
        self.write_specs(
            name,
            &[
                archive,
                object("Package", name, package),
                object("Function", name, function),
                object("HTTPTrigger", name, route),
            ],
        );
        self
    }

    pub(super) fn write_specs(&self, file: &str, documents: &[Value]) {
        let text: Vec<_> = documents
            .iter()
            .map(|document| format!("{document}\n"))
            .collect();
        self.write_text(file, &text.join("---\n"));
    }

    pub(super) fn write_text(&self, file: &str, text: &str) {
        let specs = self.folder.path().join("specs");
        fs::create_dir_all(&specs).unwrap();
        fs::write(specs.join(format!("{file}.yaml")), text).unwrap();
    }

    pub(super) fn remove(&self, file: &str) {
        self.write_specs(file, &[]);
    }

    pub(super) fn path(&self) -> &std::path::Path {
        self.folder.path()
    }

    pub(super) fn load(&self) -> Project {
        Project::load(self.folder.path()).unwrap()
    }
}

pub(super) fn object(kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": "fission.io/v1", "kind": kind, "metadata": {"name": name}, "spec": spec})
}
