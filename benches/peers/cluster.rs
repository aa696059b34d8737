//! The time from a command's start to the first right answer on a real cluster, beside Fission's CLI.

use std::ffi::OsString;
use std::fs;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use fission_sdk::client::{Client, Invocation};
use tempfile::TempDir;

use crate::measure::program;

const ROUNDS: usize = 5;
const IMAGE: &str = "ghcr.io/fission/python-env";
const POLL_INTERVAL: Duration = Duration::from_millis(50);
const DEADLINE: Duration = Duration::from_secs(180);
/// Lets the pods of the last step start or stop, so that they take no processor time from the next.
const REST: Duration = Duration::from_secs(8);

struct Cluster {
    kubeconfig: OsString,
    client: Client,
    folder: TempDir,
}

pub(crate) async fn run() {
    let Some(kubeconfig) = std::env::var_os("FISSION_BENCH_KUBECONFIG") else {
        return println!("skipped: FISSION_BENCH_KUBECONFIG names no cluster with Fission");
    };
    let client = Client::builder().with_kubeconfig(&kubeconfig).connect();
    let cluster = Cluster {
        client: client.await.unwrap(),
        kubeconfig,
        folder: TempDir::new().unwrap(),
    };
    let steps = ["first deploy", "update", "first deploy on an existing pool"];
    let mut times = steps.map(|_| [const { Vec::new() }; 3]);
    for _ in 0..ROUNDS {
        let (ours, theirs) = (cluster.ours().await, cluster.theirs().await);
        for (step, times) in times.iter_mut().enumerate() {
            let taken = [ours[step].0, ours[step].1, theirs[step].0];
            (times.iter_mut().zip(taken)).for_each(|(all, time)| all.push(time));
        }
    }
    for (step, times) in steps.iter().zip(times) {
        let [answered, ended, theirs] = times.map(|mut times| {
            times.sort();
            format!(
                "{:.1?} ({:.1?} to {:.1?})",
                times[ROUNDS / 2],
                times[0],
                times[ROUNDS - 1]
            )
        });
        println!(
            "{step}: answered after {answered}, ended after {ended}; the CLI: answered after {theirs}"
        );
    }
}

impl Cluster {
    async fn ours(&self) -> [(Duration, Duration); 3] {
        let [name, other] = names();
        let deploy = |name: &str, flags: &str| format!("\"$DEPLOY\" {name}.py --cluster {flags}");
        let times = [
            self.time(&name, "first", &deploy(&name, "")).await,
            self.time(&name, "second", &deploy(&name, "")).await,
            self.time(&other, "first", &deploy(&other, &format!("--env {name}")))
                .await,
        ];
        for name in [other, name] {
            assert!(
                self.shell(&deploy(&name, "--destroy"))
                    .status()
                    .await
                    .unwrap()
                    .success()
            );
        }
        times
    }

    async fn theirs(&self) -> [(Duration, Duration); 3] {
        let [name, other] = names();
        let pool = format!(
            "fission environment create --name {name} --image {IMAGE} --version 3 --graceperiod 5"
        );
        let create = |new: &str| {
            format!(
                "fission function create --name {new} --env {name} --code {new}.py --url /{new}"
            )
        };
        let update = format!("fission function update --name {name} --code {name}.py");
        let times = [
            self.time(&name, "first", &format!("{pool} && {}", create(&name)))
                .await,
            self.time(&name, "second", &update).await,
            self.time(&other, "first", &create(&other)).await,
        ];
        let delete = |name: &str| {
            format!(
                "package=$(fission package list | grep -o '^{name}[^ ]*') && fission route delete --function {name} \
                 && fission function delete --name {name} && fission package delete --name $package"
            )
        };
        let script = format!(
            "{} && {} && fission environment delete --name {name}",
            delete(&other),
            delete(&name)
        );
        assert!(self.shell(&script).status().await.unwrap().success());
        times
    }

    /// Has `script` deploy a function that says `answer`. Returns when it first did, and when the script ended.
    async fn time(&self, name: &str, answer: &str, script: &str) -> (Duration, Duration) {
        let code = format!("def main():\n    return {answer:?}\n");
        fs::write(self.folder.path().join(format!("{name}.py")), code).unwrap();
        tokio::time::sleep(REST).await;
        let started = Instant::now();
        let ended = async {
            let output = self.shell(script).output().await.unwrap();
            assert!(output.status.success(), "{output:?}");
            started.elapsed()
        };
        let answered = async {
            loop {
                let reply = self
                    .client
                    .router()
                    .invoke(Invocation::route(format!("/{name}")))
                    .await;
                if reply.is_ok_and(|reply| reply.text() == answer) {
                    return started.elapsed();
                }
                assert!(started.elapsed() < DEADLINE, "{name} never answered");
                tokio::time::sleep(POLL_INTERVAL).await;
            }
        };
        tokio::join!(answered, ended)
    }

    fn shell(&self, script: &str) -> tokio::process::Command {
        let mut command = Command::new("sh");
        command
            .args(["-c", script])
            .current_dir(&self.folder)
            .env("KUBECONFIG", &self.kubeconfig)
            .env("DEPLOY", program("examples/deploy"))
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        command.into()
    }
}

fn names() -> [String; 2] {
    [(); 2].map(|()| format!("bench-{:08x}", fastrand::u32(..)))
}
