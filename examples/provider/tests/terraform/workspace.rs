//! A root module in a temporary folder, and the tool that runs on it.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};

use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::Value;
use tempfile::TempDir;

use crate::cluster::{Cluster, SANDBOX, wait_until};

pub(crate) const PROVIDER: &str = env!("CARGO_BIN_EXE_terraform-provider-fission");
pub(crate) const SOURCE: &str = "terraform.local/fission/fission";

pub(crate) struct Workspace {
    pub(crate) cluster: Cluster,
    /// The tool's whole environment. Nothing is inherited, so no ambient kubeconfig can be used.
    pub(crate) variables: BTreeMap<String, OsString>,
    tool: PathBuf,
    home: TempDir,
}

impl Workspace {
    pub(crate) fn new(tool: &str) -> Self {
        let folder = std::env::var_os("FISSION_TEST_TOOLS").expect("FISSION_TEST_TOOLS is not set");
        let tool = std::path::absolute(folder).unwrap().join(tool);
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let cluster = Cluster::new(format!("test-{}", COUNT.fetch_add(1, Ordering::Relaxed)));
        let home = TempDir::new().unwrap();
        let mut variables: BTreeMap<_, _> = SANDBOX
            .env()
            .into_iter()
            .map(|(name, value)| (name, value.into()))
            .collect();
        variables.extend(
            [
                ("HOME", home.path().into()),
                ("TF_CLI_CONFIG_FILE", home.path().join("cli.tfrc").into()),
                ("CHECKPOINT_DISABLE", "1".into()),
                ("TF_INPUT", "0".into()),
                ("KUBECONFIG", SANDBOX.kubeconfig().into()),
                (
                    "FISSION_DEFAULT_NAMESPACE",
                    cluster.namespace.clone().into(),
                ),
            ]
            .map(|(name, value)| (name.to_owned(), value)),
        );
        let workspace = Self {
            cluster,
            variables,
            tool,
            home,
        };
        let binaries = Path::new(PROVIDER).parent().unwrap();
        workspace.write(
            "../cli.tfrc",
            format!(
                "provider_installation {{\n dev_overrides {{\n {SOURCE:?} = {binaries:?}\n }}\n}}\n"
            ),
        );
        workspace.require(SOURCE);
        workspace
    }

    pub(crate) fn require(&self, source: &str) {
        self.write("versions.tf", format!("terraform {{\n required_providers {{\n fission = {{ source = {source:?}, version = \"~> 0.1.0\" }}\n }}\n}}\n"));
    }

    pub(crate) fn path(&self, relative: &str) -> PathBuf {
        self.home.path().join("root").join(relative)
    }

    pub(crate) fn write(&self, relative: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(relative).parent().unwrap()).unwrap();
        fs::write(self.path(relative), bytes).unwrap();
    }

    pub(crate) fn read(&self, relative: &str) -> String {
        fs::read_to_string(self.path(relative)).unwrap()
    }

    /// Sets the configuration. `NAMESPACE` in it stands for the test's own.
    pub(crate) fn configure(&self, text: &str) {
        self.write(
            "main.tf",
            text.replace("NAMESPACE", &self.cluster.namespace),
        );
    }

    pub(crate) fn reconfigure(&self, old: &str, new: &str) {
        let text = self.read("main.tf");
        assert!(text.contains(old), "{old} is not in the configuration");
        self.configure(&text.replace(old, new));
    }

    /// Starts the tool in a process group of its own, as a shell would.
    pub(crate) fn start(&self, arguments: &[&str]) -> Running {
        let log = tempfile::NamedTempFile::new_in(self.home.path()).unwrap();
        let mut command = Command::new(&self.tool);
        command
            .args(arguments)
            .current_dir(self.path(""))
            .env_clear()
            .envs(&self.variables)
            .process_group(0);
        let output = || log.as_file().try_clone().unwrap();
        Running {
            child: command
                .stdin(Stdio::null())
                .stdout(output())
                .stderr(output())
                .spawn()
                .unwrap(),
            log,
        }
    }

    pub(crate) fn run(&self, arguments: &[&str]) -> Outcome {
        self.start(arguments).finish()
    }

    pub(crate) fn plan(&self) -> Outcome {
        self.run(&["plan", "-json"])
    }

    pub(crate) fn start_apply(&self) -> Running {
        self.start(&["apply", "-json", "-auto-approve"])
    }

    pub(crate) fn try_apply(&self) -> Outcome {
        self.start_apply().finish()
    }

    #[track_caller]
    pub(crate) fn apply(&self) -> Outcome {
        self.try_apply().succeeded()
    }

    #[track_caller]
    pub(crate) fn assert_settled(&self) {
        assert_eq!(self.plan().succeeded().changes(), [""; 0]);
    }

    #[track_caller]
    pub(crate) fn destroy(&self) {
        self.try_destroy().succeeded();
        self.cluster.assert_empty();
    }

    pub(crate) fn try_destroy(&self) -> Outcome {
        self.run(&["destroy", "-json", "-auto-approve"])
    }

    /// The stored instance of a resource such as `fission_package.hello`, or null.
    pub(crate) fn instance(&self, address: &str) -> Value {
        let state: Value = serde_json::from_str(&self.read("terraform.tfstate")).unwrap();
        let (kind, label) = address.split_once('.').unwrap();
        let found = state["resources"]
            .as_array()
            .unwrap()
            .iter()
            .find(|resource| resource["type"] == kind && resource["name"] == label);
        found.map_or(Value::Null, |resource| resource["instances"][0].clone())
    }

    pub(crate) fn attribute(&self, address: &str, name: &str) -> Value {
        self.instance(address)["attributes"][name].clone()
    }
}

/// An environment, a package, a function and a route, each labelled and named `name`. The three
/// texts are the remaining arguments of the first three.
pub(crate) fn stack(name: &str, environment: &str, package: &str, function: &str) -> String {
    format!(
        r#"
resource "fission_environment" "{name}" {{
  name = "{name}"
  {environment}
}}
resource "fission_package" "{name}" {{
  name = "{name}"
  environment = fission_environment.{name}.name
  {package}
}}
resource "fission_function" "{name}" {{
  name = "{name}"
  environment = fission_environment.{name}.name
  package_name = fission_package.{name}.name
  {function}
}}
resource "fission_http_trigger" "{name}" {{
  name = "{name}"
  function = fission_function.{name}.name
  url = "/NAMESPACE/{name}"
}}
"#
    )
}

pub(crate) const SHELL: &str = "image = \"ghcr.io/fission/binary-env\"";
pub(crate) const PYTHON: &str = "image = \"ghcr.io/fission/python-env\"";

pub(crate) struct Running {
    child: Child,
    log: tempfile::NamedTempFile,
}

impl Running {
    /// As Ctrl-C does, this signals the plugin too.
    pub(crate) fn signal(self, signal: Signal) -> Outcome {
        kill_process_group(Pid::from_child(&self.child), signal).unwrap();
        self.finish()
    }

    /// Kills the tool alone, and leaves its plugin running.
    pub(crate) fn kill(mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }

    pub(crate) fn finish(mut self) -> Outcome {
        wait_until("the tool exits", || {
            self.child.try_wait().unwrap().is_some()
        });
        let text = fs::read_to_string(self.log.path()).unwrap();
        assert!(
            !text.contains("bug in the provider") && !text.contains("Plugin did not respond"),
            "{text}"
        );
        Outcome {
            is_success: self.child.wait().unwrap().success(),
            text,
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if self.child.try_wait().is_ok_and(|status| status.is_none()) {
            let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
            let _ = self.child.wait();
        }
    }
}

pub(crate) struct Outcome {
    is_success: bool,
    pub(crate) text: String,
}

impl Outcome {
    #[track_caller]
    pub(crate) fn succeeded(self) -> Self {
        assert!(self.is_success, "{}", self.text);
        self
    }

    #[track_caller]
    pub(crate) fn failed(self) -> Self {
        assert!(!self.is_success, "{}", self.text);
        self
    }

    fn events(&self, kind: &str) -> Vec<Value> {
        let events = self
            .text
            .lines()
            .filter_map(|line| serde_json::from_str::<Value>(line).ok());
        events.filter(|event| event["type"] == kind).collect()
    }

    /// What was planned, as sorted lines such as `update fission_package.hello`.
    pub(crate) fn changes(&self) -> Vec<String> {
        let line = |event: &Value| {
            format!(
                "{} {}",
                text(&event["change"]["action"]),
                text(&event["change"]["resource"]["addr"])
            )
        };
        sorted(self.events("planned_change").iter().map(line))
    }

    /// Sorted lines of resource, attribute and summary, such as `fission_package.hello code_path: Syntax error`.
    /// The attribute is the one whose line the tool shows.
    pub(crate) fn diagnostics(&self, severity: &str) -> Vec<String> {
        let events = self.events("diagnostic");
        let found = events
            .iter()
            .map(|event| &event["diagnostic"])
            .filter(|found| found["severity"] == severity && found["address"].is_string());
        sorted(found.map(|found| {
            let attribute = text(&found["snippet"]["code"])
                .split_whitespace()
                .next()
                .unwrap_or_default();
            format!(
                "{} {attribute}: {}",
                text(&found["address"]),
                text(&found["summary"])
            )
        }))
    }

    #[track_caller]
    pub(crate) fn refused(self, errors: &[&str]) -> Self {
        assert_eq!(
            self.diagnostics("error"),
            sorted(errors.iter().map(ToString::to_string)),
            "{}",
            self.text
        );
        assert!(!self.is_success, "{}", self.text);
        self
    }

    #[track_caller]
    pub(crate) fn saying(self, words: &str) -> Self {
        assert!(
            self.text.contains(words),
            "{words:?} is not in {}",
            self.text
        );
        self
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn sorted(lines: impl Iterator<Item = String>) -> Vec<String> {
    let mut lines: Vec<_> = lines.collect();
    lines.sort();
    lines
}
