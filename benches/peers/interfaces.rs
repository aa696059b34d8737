//! Each feature through each interface that people call, on the in-memory sandbox.
//!
//! The sandbox answers at once, so what differs between the columns is the interface's own cost.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use fission_sdk::client::{Client, Invocation};
use fission_sdk::sandbox::Sandbox;
use fission_sdk::validate::Checker;
use fission_sdk::{Code, Fission, Project};
use futures::future::join_all;
use serde_json::json;
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::measure::{once, program};
use crate::pack::tree;

const TOKEN: &str = "a-token-for-the-benchmark";
const INTERFACES: [Interface; 4] = [
    Interface::Library,
    Interface::Fissionctl,
    Interface::Provider,
    Interface::Console,
];
const FEATURES: [Feature; 7] = [
    Feature::Check,
    Feature::Pack,
    Feature::Create,
    Feature::Unchanged,
    Feature::Update,
    Feature::Invoke,
    Feature::List,
];

#[derive(Clone, Copy, Debug)]
enum Interface {
    Library,
    Fissionctl,
    Provider,
    Console,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Feature {
    Check,
    Pack,
    Create,
    Unchanged,
    /// One function's code has changed.
    Update,
    Invoke,
    List,
}

pub(crate) async fn run() {
    let Some(tree) = tree() else { return };
    let dependencies = tree.join("node_modules/date-fns");
    for (input, functions, dependencies) in [
        ("one file", 1, None),
        ("one function with date-fns", 1, Some(&*dependencies)),
        ("30 functions", 30, None),
    ] {
        for interface in INTERFACES {
            let bench = Bench::start(functions, dependencies).await;
            print!("{input}, {interface:?}:");
            for feature in FEATURES {
                if let Some(time) = bench.time(interface, feature).await {
                    print!(" {feature:?} {time:.1?};");
                }
            }
            println!();
        }
    }
}

/// A project of Node.js functions, and a sandbox with every interface connected to it.
struct Bench {
    folder: TempDir,
    names: Vec<String>,
    fission: Fission,
    http: reqwest::Client,
    console_url: String,
    _console: tokio::process::Child,
    sandbox: Sandbox,
}

impl Bench {
    async fn start(functions: usize, dependencies: Option<&Path>) -> Self {
        let (folder, sandbox) = (TempDir::new().unwrap(), Sandbox::start().await.unwrap());
        let names = Vec::from_iter((0..functions).map(|index| format!("f{index}")));
        write_project(folder.path(), &names, dependencies);
        let client = Client::builder().with_kubeconfig(sandbox.kubeconfig());
        let mut console = tokio::process::Command::new(program("fission-console"))
            .args(["--port", "0", "--token", TOKEN, "--kubeconfig"])
            .arg(sandbox.kubeconfig())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .kill_on_drop(true)
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(console.stdout.as_mut().unwrap()).lines();
        let ready = lines.next_line().await.unwrap().unwrap();
        let url = ready.split(' ').find(|word| word.starts_with("http"));
        Self {
            folder,
            names,
            fission: Fission::new(client.connect().await.unwrap()),
            http: reqwest::Client::builder().no_proxy().build().unwrap(),
            console_url: url.unwrap().trim_end_matches('/').to_owned(),
            _console: console,
            sandbox,
        }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// `None` if the interface lacks the feature. A feature that writes nothing gets the best of three.
    async fn time(&self, interface: Interface, feature: Feature) -> Option<Duration> {
        let answer = match feature {
            Feature::Create => Some("first"),
            Feature::Update => Some("second"),
            _ => None,
        };
        if let Some(answer) = answer {
            fs::write(self.path("f0/index.js"), handler("f0", answer)).unwrap();
        }
        let mut best = Duration::MAX;
        for _ in 0..if answer.is_some() { 1 } else { 3 } {
            best = best.min(match interface {
                Interface::Library => self.library(feature).await,
                Interface::Fissionctl => self.fissionctl(feature),
                Interface::Provider => self.provider(feature)?,
                Interface::Console => self.console(feature).await?,
            });
        }
        if let Some(answer) = answer {
            let router = self.fission.client().router();
            let reply = router.invoke(Invocation::route("/f0")).await.unwrap();
            assert_eq!(reply.text(), format!("f0 {answer}"));
        }
        Some(best)
    }

    async fn library(&self, feature: Feature) -> Duration {
        let (started, load) = (Instant::now(), || Project::load(&self.folder).unwrap());
        match feature {
            Feature::Check => drop(load().check(&Checker::default())),
            Feature::Pack => {
                let archive = Code::path(self.path("f0")).scan().unwrap().pack();
                archive.unwrap().save(self.path("f0.zip")).unwrap();
            }
            Feature::Invoke => drop(self.fission.function("bench-f0").invoke().await.unwrap()),
            Feature::List => drop(self.fission.describe_functions().await.unwrap()),
            _ => {
                let report = self.fission.deploy_project(load()).await.unwrap();
                assert_eq!(report.changed(), feature != Feature::Unchanged);
            }
        }
        started.elapsed()
    }

    fn fissionctl(&self, feature: Feature) -> Duration {
        let arguments = match feature {
            Feature::Check => "check",
            Feature::Pack => "pack f0 -o f0.zip",
            Feature::Invoke => "invoke f0 --cluster",
            Feature::List => "list --cluster",
            _ => "deploy --cluster",
        };
        self.command(Command::new(program("examples/fissionctl")), arguments)
    }

    fn provider(&self, feature: Feature) -> Option<Duration> {
        let terraform = Path::new(&std::env::var_os("FISSION_TEST_KUBE_BIN")?).join("terraform");
        let mut command = Command::new(terraform);
        command
            .env("TF_CLI_CONFIG_FILE", self.path("bench.tfrc"))
            .env("CHECKPOINT_DISABLE", "1");
        matches!(
            feature,
            Feature::Create | Feature::Unchanged | Feature::Update
        )
        .then(|| self.command(command, "apply -auto-approve"))
    }

    fn command(&self, mut command: Command, arguments: &str) -> Duration {
        command
            .args(arguments.split(' '))
            .current_dir(&self.folder)
            .env("KUBECONFIG", self.sandbox.kubeconfig());
        once(&mut command).time
    }

    /// The console takes one function at a time, so a whole project is that many requests at once.
    async fn console(&self, feature: Feature) -> Option<Duration> {
        let url = |path: &str| format!("{}/api/functions{path}", self.console_url);
        let code = json!({"code": fs::read_to_string(self.path("f0/index.js")).unwrap()});
        let zipped = self.names.iter().map(|name| {
            let archive = Code::path(self.path(name)).scan().unwrap().pack().unwrap();
            archive.save(self.path("upload.zip")).unwrap();
            let request = match feature {
                Feature::Create => self
                    .http
                    .post(url(&format!("?name=bench-{name}&route=/{name}"))),
                _ => self.http.put(url(&format!("/bench-{name}/code"))),
            };
            let zip = fs::read(self.path("upload.zip")).unwrap();
            request.header("Content-Type", "application/zip").body(zip)
        });
        let requests = match feature {
            Feature::Pack => return None,
            Feature::Check if self.names.len() > 1 => return None,
            Feature::Check => {
                let check = format!("{}/api/check", self.console_url);
                let zip = zipped.map(|request| request.build().unwrap()).next()?;
                let request = self.http.post(check).headers(zip.headers().clone());
                vec![request.body(zip.body()?.as_bytes()?.to_vec())]
            }
            Feature::Create | Feature::Unchanged => zipped.collect(),
            Feature::Update => vec![self.http.put(url("/bench-f0/code")).json(&code)],
            Feature::Invoke => vec![self.http.post(url("/bench-f0/invoke"))],
            Feature::List => vec![self.http.get(url(""))],
        };
        let started = Instant::now();
        join_all(requests.into_iter().map(async |request| {
            let reply = request.bearer_auth(TOKEN).send().await.unwrap();
            let (status, body) = (reply.status(), reply.text().await.unwrap());
            assert!(status.is_success(), "{feature:?}: {body}");
        }))
        .await;
        Some(started.elapsed())
    }
}

fn handler(name: &str, answer: &str) -> String {
    format!("module.exports = async () => ({{ status: 200, body: '{name} {answer}' }});\n")
}

/// Writes the same functions as a `fission.toml` and as a Terraform configuration.
fn write_project(folder: &Path, names: &[String], dependencies: Option<&Path>) {
    let mut toml = "version = 1\nname = 'bench'\n".to_owned();
    for name in names {
        let code = folder.join(name);
        fs::create_dir_all(code.join("node_modules")).unwrap();
        fs::write(code.join("index.js"), handler(name, "first")).unwrap();
        if let Some(dependencies) = dependencies {
            let into = code.join("node_modules");
            once(Command::new("cp").arg("-r").arg(dependencies).arg(into));
        }
        toml += &format!("[functions.{name}]\ncode = '{name}'\nroutes = ['GET /{name}']\n");
    }
    let provider = program("terraform-provider-fission");
    let settings = format!(
        "provider_installation {{\n  dev_overrides {{ \"terraform.local/fission/fission\" = {:?} }}\n}}\n",
        provider.parent().unwrap()
    );
    for (file, text) in [
        ("fission.toml", toml),
        ("bench.tfrc", settings),
        ("main.tf", include_str!("functions.tf").to_owned()),
        ("terraform.tfvars.json", json!({"names": names}).to_string()),
    ] {
        fs::write(folder.join(file), text).unwrap();
    }
}
