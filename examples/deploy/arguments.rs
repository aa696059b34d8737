//! The command line.

use std::path::PathBuf;

use fission_sdk::FunctionDeployment;
use fission_sdk::deploy::{DeployOptions, HealthCheck};
use fission_sdk::types::{Kind, Release};
use fission_sdk::validate::Checker;

use crate::common::code_flags::CodeFlags;
use crate::common::target::TargetFlags;

/// Deploys code or a `fission spec` project to Fission.
///
/// Without a target it deploys to a throwaway sandbox on this machine, which runs the code as you.
/// When code is deployed again, whatever no flag names stays as it is.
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
    /// With --destroy, succeed even if there is nothing to remove
    #[arg(long, requires = "destroy")]
    pub(crate) ignore_not_found: bool,
    /// Return a single function to its previous code and variables
    #[arg(long, group = "mode")]
    pub(crate) rollback: bool,
    /// Call the function afterwards, and undo the deploy if that fails; for a project, --invoke=NAME
    #[arg(long, value_name = "NAME", num_args = 0..=1, require_equals = true, conflicts_with_all = ["plan", "render", "destroy"])]
    pub(crate) invoke: Option<Option<String>>,
    /// Put every object in this namespace
    #[arg(long, short = 'n')]
    pub(crate) namespace: Option<String>,
    /// Also delete what the deployment owns and no longer declares
    #[arg(long, conflicts_with_all = ["render", "rollback"])]
    prune: bool,
    /// Take over an existing object, such as Function/hello; repeatable
    #[arg(long, value_name = "KIND/NAME", value_parser = kind_and_name, conflicts_with = "mode")]
    adopt: Vec<(Kind, String)>,
    /// Deploy without checking resources, references and code
    #[arg(long)]
    pub(crate) no_check: bool,
    /// Silence the diagnostics that have this code; repeatable
    #[arg(long, value_name = "CODE")]
    allow: Vec<String>,
    /// Call new code at this path before it gets traffic, and keep the old if that fails
    #[arg(long, value_name = "PATH", num_args = 0..=1, require_equals = true, default_missing_value = "/", conflicts_with_all = ["render", "destroy"])]
    health_check: Option<String>,
    /// The release to render for, and that a sandbox behaves as [default: v1.27.0]
    #[arg(long, value_name = "RELEASE")]
    fission: Option<Release>,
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
    /// Mount a Secret as files; repeatable
    #[arg(long, value_name = "NAME")]
    secret: Vec<String>,
    /// Mount a ConfigMap as files; repeatable
    #[arg(long, value_name = "NAME")]
    configmap: Vec<String>,
    /// Remove a variable, or a mount given as secret/NAME or configmap/NAME; repeatable
    #[arg(long, value_name = "KEY", conflicts_with = "render")]
    unset: Vec<String>,
    /// Use this existing Environment, which is never edited or deleted
    #[arg(long, value_name = "NAME")]
    env: Option<String>,
}

impl Arguments {
    /// Why these flags cannot work together, given what the path turned out to be.
    pub(crate) fn misuse(&self, is_project: bool) -> Option<&'static str> {
        let lists = [
            &self.method,
            &self.set,
            &self.unset,
            &self.secret,
            &self.configmap,
        ];
        let changes_settings =
            self.code.any() || self.route.is_some() || lists.iter().any(|list| !list.is_empty());
        let describes_code = changes_settings || self.name.is_some() || self.env.is_some();
        let is_set = |key: &String| self.variables().any(|(name, _)| name == key);
        let is_mount = |kind: &str| ["secret", "configmap"].contains(&kind);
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
                (self.destroy && changes_settings)
                    || (self.rollback && (changes_settings || self.env.is_some())),
                "--destroy and --rollback change no setting, so of the flags for code they take only --name",
            ),
            (
                self.fission.is_some() && self.target.client().is_some() && !self.render,
                "--fission has no effect on a target, whose release is detected",
            ),
            (
                self.unset.iter().any(is_set),
                "a variable is named by both --set and --unset",
            ),
            (
                (self.unset.iter()).any(|key| {
                    key.contains('=')
                        || key.split_once('/').is_some_and(|(kind, _)| !is_mount(kind))
                }),
                "--unset takes KEY, secret/NAME or configmap/NAME",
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

    /// Changes what the flags name.
    pub(crate) fn apply(&self, function: FunctionDeployment) -> FunctionDeployment {
        let mut function = self.code.apply(function);
        function = self
            .route
            .iter()
            .fold(function, FunctionDeployment::with_route);
        for method in &self.method {
            function = function.with_method(method.as_str());
        }
        for key in &self.unset {
            function = function.without_variable(key).with_settings(|mut spec| {
                spec.secrets
                    .retain(|it| *key != format!("secret/{}", it.name));
                spec.config_maps
                    .retain(|it| *key != format!("configmap/{}", it.name));
                spec
            });
        }
        for (key, value) in self.variables() {
            function = function.with_variable(key, value);
        }
        function = self
            .secret
            .iter()
            .fold(function, FunctionDeployment::with_secret);
        function = self
            .configmap
            .iter()
            .fold(function, FunctionDeployment::with_config_map);
        self.env
            .iter()
            .fold(function, FunctionDeployment::with_environment)
    }

    fn variables(&self) -> impl Iterator<Item = (&str, &str)> {
        self.set.iter().filter_map(|pair| pair.split_once('='))
    }

    pub(crate) fn release(&self) -> Release {
        self.fission.unwrap_or_default()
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
            .fold(Checker::new(self.release()), Checker::allow)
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
