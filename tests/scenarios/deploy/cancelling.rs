//! The `deploy` example under Ctrl-C, SIGTERM and a closed standard error.
#![cfg(unix)]

use std::process::{Child, Output, Stdio};

use fission_sdk::sandbox::{Fault, FaultHandle};
use serde_json::Value;

use super::fixtures::SpecProject;
use crate::built_examples::example;
use crate::support::{TestCluster, chosen_release};

/// A project of two functions, whose new version is on disk and whose old one is deployed.
struct Update {
    cluster: TestCluster,
    folder: SpecProject,
    names: [String; 2],
}

impl Update {
    async fn prepare() -> Self {
        let cluster = TestCluster::in_memory(chosen_release()).await;
        let (folder, names) = (
            SpecProject::new(&cluster),
            ["a", "b"].map(|base| cluster.name(base)),
        );
        folder.set_echo(&names[0], "old").set_echo(&names[1], "old");
        cluster.fission.deploy_project(folder.load()).await.unwrap();
        folder.set_echo(&names[0], "new").set_echo(&names[1], "new");
        Self {
            cluster,
            folder,
            names,
        }
    }

    /// Strikes the write of the second function, by which time both packages are new.
    fn strike(&self, fault: Fault) -> FaultHandle {
        let path = format!("/functions/{}", self.names[1]);
        self.cluster
            .sandbox()
            .inject(fault.on_writes().on_path(path))
    }

    fn start(&self) -> Child {
        let mut deploy = example("deploy");
        deploy.arg(self.folder.path()).arg("--json");
        deploy.arg("--kubeconfig").arg(&self.cluster.kubeconfig);
        deploy.args(["--namespace", self.cluster.namespace()]);
        deploy.envs(self.cluster.sandbox().env());
        deploy
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap()
    }

    async fn assert_answers(&self, answer: &str) {
        for name in &self.names {
            assert_eq!(self.cluster.answer(name).await, answer, "{name}");
        }
    }
}

fn send(signal: &str, child: &Child) {
    let script = format!("kill -{signal} {}", child.id());
    let status = std::process::Command::new("sh")
        .args(["-c", &script])
        .status();
    assert!(status.unwrap().success());
}

async fn finish(child: Child) -> Output {
    let output = tokio::task::spawn_blocking(|| child.wait_with_output());
    output.await.unwrap().unwrap()
}

#[tokio::test]
async fn a_signal_undoes_what_was_begun_and_says_so() {
    let update = Update::prepare().await;
    for signal in ["INT", "TERM"] {
        let (gate, child) = (update.strike(Fault::hold()), update.start());
        gate.reached().await;
        send(signal, &child);
        let output = finish(child).await;
        // The write that was on its way must not land after the undo.
        gate.release();
        update.assert_answers("old").await;
        let json: Value = serde_json::from_slice(&output.stdout).unwrap();
        assert_eq!(json["error"]["kind"], "cancelled", "{json}");
        assert!(
            json["error"]["message"]
                .as_str()
                .unwrap()
                .contains("undone"),
            "{json}"
        );
        assert!(!output.status.success());
    }
}

#[tokio::test]
async fn a_second_signal_stops_at_once_and_the_next_run_converges() {
    let update = Update::prepare().await;
    let (gate, child) = (update.strike(Fault::hold()), update.start());
    gate.reached().await;
    let undo = Fault::hold().on_writes().on_path("/packages").always();
    let undo = update.cluster.sandbox().inject(undo);
    send("INT", &child);
    undo.reached().await;
    send("INT", &child);
    let output = String::from_utf8(finish(child).await.stdout).unwrap();
    assert!(output.contains("before its undo had ended"), "{output}");
    update.cluster.sandbox().clear_faults();
    for name in &update.names {
        update.cluster.answer(name).await;
    }
    assert!(finish(update.start()).await.status.success());
    update.assert_answers("new").await;
}

#[tokio::test]
async fn a_closed_standard_error_stops_neither_a_deploy_nor_its_undo() {
    let update = Update::prepare().await;
    update.strike(Fault::status(403));
    for (status, answer) in [(1, "old"), (0, "new")] {
        let mut child = update.start();
        drop(child.stderr.take());
        assert_eq!(finish(child).await.status.code(), Some(status));
        update.assert_answers(answer).await;
    }
}
