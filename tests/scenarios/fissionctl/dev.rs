//! `dev`, as its files are edited.

use std::process::Stdio;
use std::time::Duration;

use serde_json::Value;
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader, Lines};
use tokio::process::{Child, ChildStderr};
use tokio::time::timeout;

use super::{command_in, write};

/// A Rust function must be compiled first.
const LONGEST: Duration = Duration::from_secs(240);

struct Dev {
    _running: Child,
    said: Lines<BufReader<ChildStderr>>,
    url: String,
}

impl Dev {
    async fn start(folder: &TempDir, flags: &str) -> Self {
        let mut command = command_in(folder.path(), &format!("dev --json {flags}"));
        let mut running = command
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut output = BufReader::new(running.stdout.take().unwrap()).lines();
        let ready = timeout(LONGEST, output.next_line())
            .await
            .unwrap()
            .unwrap()
            .unwrap();
        let url = serde_json::from_str::<Value>(&ready).unwrap()["url"]
            .as_str()
            .unwrap()
            .to_owned();
        let said = BufReader::new(running.stderr.take().unwrap()).lines();
        Self {
            _running: running,
            said,
            url,
        }
    }

    async fn until_it_says(&mut self, text: &str) {
        while !timeout(LONGEST, self.said.next_line())
            .await
            .unwrap()
            .unwrap()
            .unwrap()
            .contains(text)
        {}
    }

    async fn hello(&self) -> String {
        let client = reqwest::Client::builder().no_proxy().build().unwrap();
        client
            .get(format!("{}/hello", self.url))
            .send()
            .await
            .unwrap()
            .text()
            .await
            .unwrap()
    }
}

async fn new_project(language: &str) -> TempDir {
    let folder = TempDir::new().unwrap();
    let output = command_in(folder.path(), &format!("init --language {language}"))
        .output()
        .await;
    assert!(output.unwrap().status.success());
    folder
}

#[tokio::test]
async fn an_edit_is_served_and_a_broken_one_is_not() {
    let folder = new_project("shell").await;
    let mut dev = Dev::start(&folder, "").await;
    assert_eq!(dev.hello().await, "Hello from a shell script\n");
    write(folder.path(), "hello/main.sh", "echo two");
    dev.until_it_says("deployed in").await;
    for (path, broken) in [
        ("hello/main.sh", "if then fi ("),
        ("fission.toml", "version = "),
    ] {
        write(folder.path(), path, broken);
        dev.until_it_says("still serving").await;
        assert_eq!(dev.hello().await, "two\n");
    }
}

#[tokio::test]
#[ignore = "needs python3"]
async fn local_secrets_reach_the_code_and_its_log_is_shown() {
    let folder = new_project("python").await;
    let file = std::fs::read_to_string(folder.path().join("fission.toml")).unwrap();
    write(
        folder.path(),
        "fission.toml",
        file + "secret_variables.KEY = 'shop/key'",
    );
    let code = "import os\ndef main():\n    print('was called', flush=True)\n    return os.environ['KEY']\n";
    write(folder.path(), "hello/main.py", code);
    write(folder.path(), "local.toml", "shop.key = 'first'");
    let mut dev = Dev::start(&folder, "--secrets-file local.toml").await;
    assert_eq!(dev.hello().await, "first");
    dev.until_it_says("hello | was called").await;

    write(folder.path(), "local.toml", "shop.key = 'second'");
    dev.until_it_says("deployed in").await;
    assert_eq!(dev.hello().await, "second");
}

#[tokio::test]
#[ignore = "needs python3, node and cargo"]
async fn the_templates_run() {
    for (language, name) in [("python", "Python"), ("node", "Node.js"), ("rust", "Rust")] {
        let folder = new_project(language).await;
        assert_eq!(
            Dev::start(&folder, "").await.hello().await,
            format!("Hello from {name}\n")
        );
    }
}
