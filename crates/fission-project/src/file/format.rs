//! The keys of `fission.toml`. These comments become the descriptions in its JSON Schema.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

/// A Fission project: its functions, and the stages that they are deployed to.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "fission.toml")]
pub(super) struct Document {
    /// The version of this format.
    #[serde(rename = "version")]
    #[schemars(range(min = 1, max = 1))]
    _version: u32,
    /// The project's name. With the stage, it owns all the objects, and starts their names.
    pub(super) name: String,
    /// The namespace to deploy to, if not the target's.
    pub(super) namespace: Option<String>,
    /// Where code goes as OCI images, such as `registry.example/team`. It needs Fission v1.26.
    pub(super) registry: Option<String>,
    /// The Secret with which the cluster pulls those images.
    pub(super) registry_secret: Option<String>,
    /// The stage to use when none is named.
    pub(super) default_stage: Option<String>,
    /// Settings for every function. Tables merge by key, and lists are replaced.
    #[serde(rename = "defaults")]
    _defaults: Option<FunctionSettings>,
    /// The functions, by name.
    #[serde(default)]
    pub(super) functions: BTreeMap<String, FunctionSettings>,
    /// The stages, by name. A `*` in a name stands for any text, as in `pr-*`.
    #[serde(default)]
    pub(super) stages: BTreeMap<String, StageSettings>,
}

/// One deployment of the project. `${stage}` in any text stands for the stage's name.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct StageSettings {
    /// The kubeconfig context to deploy to. Any other target is refused.
    pub(super) context: Option<String>,
    /// The namespace to deploy to.
    pub(super) namespace: Option<String>,
    /// Where code goes as OCI images, such as `registry.example/team`. It needs Fission v1.26.
    pub(super) registry: Option<String>,
    /// The Secret with which the cluster pulls those images.
    pub(super) registry_secret: Option<String>,
    /// The one host that its routes answer for.
    pub(super) host: Option<String>,
    /// A path that goes in front of each route.
    pub(super) route_prefix: Option<String>,
    /// For a Secret that the functions name, its name in this stage.
    #[serde(default)]
    pub(super) secret_names: BTreeMap<String, String>,
    /// Whether destroying it must be confirmed.
    #[serde(default)]
    pub(super) protected: bool,
    /// Which triggers it gets.
    pub(super) triggers: Option<Triggers>,
    /// How long after its last deploy it may be removed, such as `3d`.
    pub(super) expires: Option<Text>,
    /// Has each deploy release new code gradually. An empty table gives the defaults.
    pub(super) canary: Option<CanarySettings>,
    /// Settings for every function in this stage.
    #[serde(rename = "defaults")]
    _defaults: Option<FunctionSettings>,
    /// Settings for single functions in this stage.
    #[serde(default)]
    pub(super) functions: BTreeMap<String, FunctionSettings>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum Triggers {
    /// Routes, schedules and queues.
    All,
    /// Routes only.
    Http,
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct CanarySettings {
    /// The percentage of calls that each step adds. 20 by default.
    #[schemars(range(min = 1, max = 100))]
    pub(super) step: Option<u8>,
    /// How long each step lasts at least. `30s` by default.
    pub(super) interval: Option<Text>,
    /// The percentage of the new code's calls that may fail in one step. 5 by default.
    #[schemars(range(min = 0, max = 100))]
    pub(super) max_failures: Option<f64>,
}

/// A function's settings.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct FunctionSettings {
    /// Its code: a file or a folder, from the project's folder.
    pub(super) code: Option<PathBuf>,
    /// Shared code: for a path in the archive, the file or folder of the project that goes there.
    pub(super) include: BTreeMap<String, PathBuf>,
    /// Files to leave out, as lines of a `.gitignore`.
    pub(super) exclude: Vec<String>,
    /// A shell command that runs on this machine, in the code's folder, before it is packed.
    pub(super) build: Option<String>,
    /// The folder to ship in place of the code, from the code's folder.
    pub(super) output: Option<PathBuf>,
    /// Where what `requirements.txt` or `package.json` lists is installed.
    pub(super) dependencies: Option<Dependencies>,
    /// What local dependencies are installed for, if not Fission's standard image on amd64.
    pub(super) platform: Platform,
    /// The runtime image. With `port` and no `code`, the image of a container function.
    pub(super) image: Option<String>,
    /// The port of a container function.
    pub(super) port: Option<u16>,
    /// The builder image, if not the runtime's standard one.
    pub(super) builder: Option<String>,
    /// The environment version: 1, 2 or 3.
    pub(super) env_version: Option<i64>,
    /// What the runtime calls, if that cannot be inferred.
    pub(super) entry_point: Option<String>,
    /// Its routes, such as `GET,POST /items/{id}`. With no method, a route answers `GET`.
    pub(super) routes: Vec<String>,
    /// Cron schedules on which it is called, such as `@daily`.
    pub(super) schedules: Vec<String>,
    /// Topics for whose messages it is called.
    pub(super) queues: Vec<Queue>,
    /// Environment variables. They are stored as plain text.
    pub(super) variables: BTreeMap<String, Text>,
    /// Environment variables that are read from Secrets, each as `SECRET/KEY`.
    pub(super) secret_variables: BTreeMap<String, String>,
    /// Secrets that are mounted as files.
    pub(super) secrets: Vec<String>,
    /// ConfigMaps that are mounted as files.
    pub(super) config_maps: Vec<String>,
    /// A call that new code must answer before it gets traffic. It runs the handler.
    pub(super) health_check: Option<Check>,
    /// What makes its pods.
    pub(super) executor: Option<Executor>,
    /// How many pods it has, under `newdeploy` or as a container.
    pub(super) scale: Option<Scale>,
    /// How many idle pods its pool keeps, under `poolmgr`.
    pub(super) pool_size: Option<u16>,
    /// The CPU and memory of each pod.
    pub(super) resources: Option<Resources>,
    /// How long a call may take: seconds, or a duration such as `2m`.
    pub(super) timeout: Option<Text>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum Dependencies {
    /// By the cluster's builder. This is the default where any are listed.
    Cluster,
    /// On this machine, for the image's platform.
    Local,
    /// Nowhere. The code ships as it is.
    None,
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Platform {
    /// The image's version of Python, such as `3.13`.
    pub(super) python: Option<String>,
    /// The image's C library.
    pub(super) libc: Option<Libc>,
    /// The processor of the cluster's nodes.
    pub(super) arch: Option<Arch>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum Libc {
    Musl,
    Glibc,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum Arch {
    Amd64,
    Arm64,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum Executor {
    /// Pods are taken from a pool when calls come.
    Poolmgr,
    /// It has a Deployment of its own.
    Newdeploy,
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Scale {
    /// The fewest pods. 1 by default.
    pub(super) min: Option<u16>,
    /// The most pods. By default as many as the fewest, and at least 1.
    pub(super) max: Option<u16>,
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Resources {
    /// What each pod is promised, such as `{ cpu = "100m", memory = "128Mi" }`.
    pub(super) requests: BTreeMap<String, Text>,
    /// The most that each pod may use.
    pub(super) limits: BTreeMap<String, Text>,
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Check {
    /// The path that the function receives.
    pub(super) path: String,
    /// The method. `GET` by default.
    pub(super) method: Option<String>,
    /// Headers to send.
    pub(super) headers: BTreeMap<String, String>,
    /// The body to send.
    pub(super) body: String,
    /// The one status that passes, if not any 2xx.
    pub(super) status: Option<u16>,
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Queue {
    /// The topic that is read.
    pub(super) topic: String,
    /// The broker, as KEDA's connector for it is named. `kafka` by default.
    #[serde(rename = "type")]
    pub(super) broker: Option<String>,
    /// The topic that gets the function's replies.
    pub(super) response_topic: Option<String>,
    /// The topic that gets its failures.
    pub(super) error_topic: Option<String>,
    /// How often a failed message is tried again.
    pub(super) max_retries: Option<u16>,
    /// The Secret with the broker's credentials.
    pub(super) secret: Option<String>,
    /// Settings of the KEDA scaler, such as the broker's address.
    #[serde(default)]
    pub(super) metadata: BTreeMap<String, Text>,
}

// A fraction is left out, since TOML would turn `1.10` into `1.1`.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(
    untagged,
    expecting = "expected text in quotes, a whole number, true or false"
)]
pub(super) enum Text {
    Quoted(String),
    Number(i64),
    Flag(bool),
}

impl fmt::Display for Text {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Quoted(text) => text.fmt(formatter),
            Self::Number(number) => number.fmt(formatter),
            Self::Flag(flag) => flag.fmt(formatter),
        }
    }
}
