//! The command line.

use std::path::PathBuf;

use fission_sdk::deploy::{DeployOptions, HealthCheck};
use fission_sdk::types::{Kind, Release};
use fission_sdk::validate::Checker;
use fission_sdk::{Code, FunctionDeployment};

use crate::common::code_flags::CodeFlags;
use crate::common::target::TargetFlags;

/// Deploys code or a `fission spec` project to Fission.
///
/// Without a target it deploys to a throwaway sandbox on this machine, which runs the code as you.
#[derive(Debug, clap::Parser)]
#[command(name = "deploy", group(clap::ArgGroup::new("mode")))]
pub(crate) struct Arguments {
    /// A code file, a folder of code, a project that holds specs/, or a spec directory [default: a built-in sample]
    pub(crate) path: Option<PathBuf>,
    /// Show what would change, and write nothing
    #[arg(long, conflicts_with_all = ["render", "rollback"])]
    pub(crate) plan: bool,
    /// Print plain YAML manifests with the code inlined; needs no cluster
    #[arg(long, group = "mode")]
    pub(crate) render: bool,
    /// Remove what the deployment owns
    #[arg(long, group = "mode")]
    pub(crate) destroy: bool,
    /// Return a single function to its previous code
    #[arg(long, group = "mode")]
    pub(crate) rollback: bool,
    /// Call the function afterwards; for a project, --invoke=NAME
    #[arg(long, value_name = "NAME", num_args = 0..=1, require_equals = true, conflicts_with_all = ["plan", "render", "destroy"])]
    pub(crate) invoke: Option<Option<String>>,
    /// Put every object in this namespace
    #[arg(long, short = 'n')]
    pub(crate) namespace: Option<String>,
    /// Also delete what the deployment owns and no longer declares
    #[arg(long)]
    prune: bool,
    /// Take over an existing object, such as Function/hello; repeatable
    #[arg(long, value_name = "KIND/NAME", value_parser = kind_and_name)]
    adopt: Vec<(Kind, String)>,
    /// Deploy without checking resources, references and code
    #[arg(long)]
    pub(crate) no_check: bool,
    /// Silence the diagnostics that have this code; repeatable
    #[arg(long, value_name = "CODE")]
    allow: Vec<String>,
    /// Call new code at this path before it gets traffic, and keep the old if that fails
    #[arg(long, value_name = "PATH", num_args = 0..=1, require_equals = true, default_missing_value = "/")]
    health_check: Option<String>,
    /// The release to render for, and that a sandbox behaves as
    #[arg(long, value_name = "RELEASE", default_value_t)]
    pub(crate) fission: Release,
    /// Print one JSON value on standard output
    #[arg(long)]
    pub(crate) json: bool,
    #[command(flatten)]
    pub(crate) target: TargetFlags,
    #[command(flatten)]
    code: CodeFlags,
    /// The function's name [default: from the path]
    #[arg(long)]
    pub(crate) name: Option<String>,
    /// Its route [default: /NAME]
    #[arg(long, value_name = "PATH")]
    route: Option<String>,
    /// A method of the route; repeatable [default: GET]
    #[arg(long)]
    method: Vec<String>,
    /// An environment variable for this function; repeatable
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    /// Use this existing Environment, which is never edited or deleted
    #[arg(long, value_name = "NAME")]
    env: Option<String>,
}

impl Arguments {
    /// Why these flags cannot work together, given what the path turned out to be.
    pub(crate) fn misuse(&self, is_project: bool) -> Option<&'static str> {
        let describes_code = self.code.any()
            || [&self.name, &self.route, &self.env]
                .iter()
                .any(|flag| flag.is_some())
            || !(self.method.is_empty() && self.set.is_empty());
        let rules = [
            (
                (self.destroy || self.rollback) && self.target.client().is_none(),
                "--destroy and --rollback need a target: --kubeconfig, --context or --cluster",
            ),
            (
                (self.destroy || self.rollback) && self.path.is_none() && self.name.is_none(),
                "--destroy and --rollback need a PATH or --name",
            ),
            (
                is_project && describes_code,
                "the flags for code do not apply to a project: its specs say all that",
            ),
            (
                is_project && self.rollback,
                "--rollback is for a single function; for a project, deploy its older files",
            ),
            (
                is_project && self.invoke == Some(None),
                "say which function of the project to call: --invoke=NAME",
            ),
            // Checked here rather than by the parser, whose message would repeat the value.
            (
                self.set.iter().any(|pair| pair.find('=').unwrap_or(0) == 0),
                "--set takes KEY=VALUE",
            ),
        ];
        rules
            .into_iter()
            .find_map(|(is_broken, message)| is_broken.then_some(message))
    }

    pub(crate) fn function(&self, name: &str, code: Code) -> FunctionDeployment {
        let route = self.route.clone().unwrap_or_else(|| format!("/{name}"));
        let mut function = self
            .code
            .apply(FunctionDeployment::new(name, code))
            .with_route(route);
        for method in &self.method {
            function = function.with_method(method.as_str());
        }
        for (key, value) in self.set.iter().filter_map(|pair| pair.split_once('=')) {
            function = function.with_variable(key, value);
        }
        self.env
            .iter()
            .fold(function, FunctionDeployment::with_environment)
    }

    pub(crate) fn options(&self) -> DeployOptions {
        let mut options = DeployOptions::default()
            .with_prune(self.prune)
            .with_check(!self.no_check);
        for (kind, name) in &self.adopt {
            options = options.with_adopted(*kind, name);
        }
        if let Some(path) = &self.health_check {
            let check = HealthCheck::default().with_path(path);
            options = options.with_health_check(
                self.method
                    .iter()
                    .take(1)
                    .fold(check, HealthCheck::with_method),
            );
        }
        options.with_checker(self.checker())
    }

    pub(crate) fn checker(&self) -> Checker {
        self.allow
            .iter()
            .fold(Checker::new(self.fission), Checker::allow)
    }
}

fn kind_and_name(text: &str) -> Result<(Kind, String), String> {
    let (kind, name) = text
        .split_once('/')
        .filter(|(_, name)| !name.is_empty())
        .ok_or("write it as KIND/NAME, such as Function/hello")?;
    Ok((
        kind.parse()
            .map_err(|error: fission_sdk::Error| error.to_string())?,
        name.to_owned(),
    ))
}
