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
    /// The project's name. With the stage's name, it identifies the objects' owner and is the prefix of their names.
    pub(super) name: String,
    /// The namespace to deploy to, if not the target's.
    pub(super) namespace: Option<String>,
    /// The registry that code is pushed to as OCI images, such as `registry.example/team`. Needs Fission v1.26.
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
    /// The registry that code is pushed to as OCI images, such as `registry.example/team`. Needs Fission v1.26.
    pub(super) registry: Option<String>,
    /// The Secret with which the cluster pulls those images.
    pub(super) registry_secret: Option<String>,
    /// The only host name that the stage's routes match.
    pub(super) host: Option<String>,
    /// A path that goes in front of each route.
    pub(super) route_prefix: Option<String>,
    /// Renames Secrets in this stage. Each key is a name that the functions use, and its value the name on the cluster.
    #[serde(default)]
    pub(super) secret_names: BTreeMap<String, String>,
    /// Whether destroying the stage must be confirmed.
    #[serde(default)]
    pub(super) protected: bool,
    /// Which kinds of trigger the stage gets.
    pub(super) triggers: Option<Triggers>,
    /// How long after its last deploy the stage may be removed, such as `3d`.
    pub(super) expires: Option<Text>,
    /// Makes each deploy a gradual release. An empty table gives the defaults.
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
    /// The function's code: a file or a folder, relative to the project's folder.
    pub(super) code: Option<PathBuf>,
    /// Shared code. Each key is a path in the archive, and its value the project's file or folder to put there.
    pub(super) include: BTreeMap<String, PathBuf>,
    /// Files to leave out, as lines of a `.gitignore`.
    pub(super) exclude: Vec<String>,
    /// A shell command that runs on this machine, in the code's folder, before it is packed.
    pub(super) build: Option<String>,
    /// The folder to ship in place of the code, relative to the code's folder.
    pub(super) output: Option<PathBuf>,
    /// Where to install the dependencies that `requirements.txt` or `package.json` lists.
    pub(super) dependencies: Option<Dependencies>,
    /// The platform to install local dependencies for. By default Fission's standard image on amd64.
    pub(super) platform: Platform,
    /// The runtime image. With `port` and no `code`, the image of a container function.
    pub(super) image: Option<String>,
    /// The port of a container function.
    pub(super) port: Option<u16>,
    /// The builder image, if not the runtime's standard one.
    pub(super) builder: Option<String>,
    /// The environment version: 1, 2 or 3.
    pub(super) env_version: Option<i64>,
    /// The entry point that the runtime calls. By default it is inferred from the code.
    pub(super) entry_point: Option<String>,
    /// The function's routes, such as `GET,POST /items/{id}`. With no method, a route answers `GET`.
    pub(super) routes: Vec<String>,
    /// Cron schedules on which the function is called, such as `@daily`.
    pub(super) schedules: Vec<String>,
    /// Message queue topics. The function is called for each message.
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
    /// The Fission executor that runs the function's pods. `poolmgr` by default.
    pub(super) executor: Option<Executor>,
    /// How many pods the function has, under `newdeploy` or as a container.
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
    /// The function has a Deployment of its own.
    Newdeploy,
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Scale {
    /// The fewest pods. 1 by default.
    pub(super) min: Option<u16>,
    /// The most pods. By default the same as `min`, and at least 1.
    pub(super) max: Option<u16>,
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Resources {
    /// The resources that each pod requests, such as `{ cpu = "100m", memory = "128Mi" }`.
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
    /// The only status that passes. By default any 2xx passes.
    pub(super) status: Option<u16>,
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Queue {
    /// The topic that is read.
    pub(super) topic: String,
    /// The type of broker, by the name of its KEDA connector. `kafka` by default.
    #[serde(rename = "type")]
    pub(super) broker: Option<String>,
    /// The topic that gets the function's replies.
    pub(super) response_topic: Option<String>,
    /// The topic that gets the function's errors.
    pub(super) error_topic: Option<String>,
    /// How often a failed message is tried again.
    pub(super) max_retries: Option<u16>,
    /// The Secret with the broker's credentials.
    pub(super) secret: Option<String>,
    /// Settings of the KEDA scaler, such as the broker's address.
    #[serde(default)]
    pub(super) metadata: BTreeMap<String, Text>,
}

// Floats are not accepted, since `1.10` would be read as `1.1`.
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
