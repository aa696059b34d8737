//! `fissionctl`, from an empty folder onwards.

mod daily;
mod dev;
mod stages;

use std::fs;
use std::path::Path;
use std::process::{Output, Stdio};

use fission_sdk::client::Invocation;
use serde_json::Value;
use tempfile::TempDir;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use crate::built_examples::example;
use crate::support::{TestCluster, chosen_release};

/// Answers with the code's text, a space and the variable `V`, or `-`. It logs the call's method,
/// and answers a call that has a body with that.
const TELLER: &str = "example.com/teller";

/// A project's folder, and a sandbox to deploy it to.
struct Desk {
    cluster: TestCluster,
    folder: TempDir,
}

impl Desk {
    async fn new() -> Self {
        let cluster = TestCluster::in_memory(chosen_release()).await;
        cluster.sandbox().register_runtime(TELLER, async |call| {
            let (request, code) = (
                call.request(),
                fs::read_to_string(call.code().unwrap()).unwrap(),
            );
            call.log(&format!("called by {}", request.method()));
            let value = call.variables().get("V").map_or("-", String::as_str);
            let told = format!("{code} {value}").into_bytes();
            http::Response::new(if request.body().is_empty() {
                told
            } else {
                request.body().to_vec()
            })
        });
        Self {
            cluster,
            folder: TempDir::new().unwrap(),
        }
    }

    fn write(&self, path: &str, text: impl AsRef<[u8]>) -> &Self {
        write(self.folder.path(), path, text);
        self
    }

    /// With no target, and `arguments` split at spaces.
    fn command(&self, arguments: &str) -> Command {
        command_in(self.folder.path(), arguments)
    }

    async fn output(&self, arguments: &str, input: &[u8]) -> Output {
        let mut command = self.command(arguments);
        command.arg("--kubeconfig").arg(&self.cluster.kubeconfig);
        command.args(["--namespace", self.cluster.namespace()]);
        let piped = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut running = piped.spawn().unwrap();
        // A command that reads nothing may have ended already.
        let _ = running.stdin.take().unwrap().write_all(input).await;
        running.wait_with_output().await.unwrap()
    }

    async fn expect(&self, status: i32, arguments: &str) -> Value {
        let output = self.output(&format!("{arguments} --json"), b"").await;
        assert_eq!(
            output.status.code(),
            Some(status),
            "{arguments}: {output:?}"
        );
        serde_json::from_slice(&output.stdout).unwrap()
    }

    async fn run(&self, arguments: &str) -> Value {
        self.expect(0, arguments).await
    }

    /// The body at `path`, or else the status.
    async fn at(&self, path: &str) -> String {
        let router = self.cluster.client().router();
        let reply = router.invoke(Invocation::route(path)).await.unwrap();
        match reply.status().is_success() {
            true => reply.text().trim().to_owned(),
            false => reply.status().as_str().to_owned(),
        }
    }
}

fn command_in(folder: &Path, arguments: &str) -> Command {
    let mut command = Command::from(example("fissionctl"));
    command
        .current_dir(folder)
        .args(arguments.split_whitespace())
        .kill_on_drop(true);
    command
}

fn write(folder: &Path, path: &str, text: impl AsRef<[u8]>) {
    let path = folder.join(path);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

/// One key of each object in a list.
fn column<'a>(list: &'a Value, key: &str) -> Vec<&'a Value> {
    list.as_array()
        .unwrap()
        .iter()
        .map(|item| &item[key])
        .collect()
}

#[test]
fn the_published_schema_is_current() {
    let published: Value =
        serde_json::from_str(include_str!("../../../docs/fission.schema.json")).unwrap();
    let current = fission_sdk::project::ProjectFile::json_schema();
    assert!(
        published == current,
        "run `fissionctl schema > docs/fission.schema.json`"
    );
}

#[tokio::test]
async fn the_sample_product_passes_the_checks_and_completions_name_the_commands() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    for (arguments, expected) in [
        ("check examples/shop", "No errors"),
        ("completions bash", "rollback"),
    ] {
        let output = command_in(root, arguments).output().await.unwrap();
        assert!(
            String::from_utf8_lossy(&output.stdout).contains(expected),
            "{output:?}"
        );
    }
}
