//! The command line.

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use fission_sdk::FunctionDeployment;
use fission_sdk::deploy::{Canary, DeployOptions, HealthCheck};
use fission_sdk::project::{Stage, parse_duration};
use fission_sdk::types::{Kind, Release};
use fission_sdk::validate::Checker;

use super::plan::Format;
use crate::common::code_flags::CodeFlags;
use crate::common::place::{NO_TARGET, PlaceFlags};

/// Deploys code or a project to Fission.
///
/// Without a target it deploys to a throwaway sandbox on this machine, which runs the code with your rights. When code
/// is deployed again, each setting that no flag changes keeps its value.
#[derive(Debug, clap::Parser)]
#[command(name = "deploy")]
pub(crate) struct Arguments {
    /// A file or folder of code, a project with fission.toml or specs/, or a spec directory [default: a sample]
    pub(crate) path: Option<PathBuf>,
    /// Show what would change, and write nothing
    #[arg(long)]
    pub(crate) plan: bool,
    /// Print plain YAML manifests with the code inlined; needs no cluster
    #[arg(long)]
    pub(crate) render: bool,
    /// Remove what the deployment owns
    #[arg(long)]
    pub(crate) destroy: bool,
    /// With --destroy, succeed even if there is nothing to remove
    #[arg(long)]
    pub(crate) ignore_not_found: bool,
    /// Return a single function to its previous code and variables
    #[arg(long)]
    pub(crate) rollback: bool,
    /// Call the function afterwards, and undo the deploy if that fails; for a project, --invoke=NAME
    #[arg(long, value_name = "NAME", num_args = 0..=1, require_equals = true)]
    pub(crate) invoke: Option<Option<String>>,
    /// With --plan, exit 3 if anything would change
    #[arg(long)]
    pub(super) exit_code: bool,
    /// With --plan, how to print it
    #[arg(long)]
    pub(super) format: Option<Format>,
    /// With --destroy and --yes, name the project instead of giving a path, as for a stage no longer in its file
    #[arg(long, value_name = "NAME")]
    pub(super) project: Option<String>,
    /// With --destroy, confirm the removal of a protected stage
    #[arg(long)]
    pub(super) yes: bool,
    /// The message that the history shows for this deploy [default: the git commit]
    #[arg(long, short = 'm')]
    pub(super) message: Option<String>,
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
    /// Move each route to the new code step by step, and back if too many calls fail
    #[arg(long)]
    canary: bool,
    /// The share of the calls that each step adds [default: 20]
    #[arg(long, value_name = "PERCENT", value_parser = clap::value_parser!(u8).range(1..=100))]
    canary_step: Option<u8>,
    /// How long each step lasts at least [default: 30s]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    canary_interval: Option<Duration>,
    /// The share of the new code's calls that may fail in a step [default: 5]
    #[arg(long, value_name = "PERCENT", value_parser = percentage)]
    canary_max_failures: Option<f64>,
    /// Switch to the new code at once, even if the stage has a `canary` table
    #[arg(long, conflicts_with_all = ["canary", "canary_step", "canary_interval", "canary_max_failures"])]
    no_canary: bool,
    /// The Fission release to render for, or for the sandbox to imitate [default: v1.27.0]
    #[arg(long, value_name = "RELEASE")]
    fission: Option<Release>,
    #[command(flatten)]
    pub(crate) place: PlaceFlags,
    #[command(flatten)]
    code: CodeFlags,
    /// The function's name [default: from the path]
    #[arg(long)]
    pub(crate) name: Option<String>,
    /// The function's route [default: /NAME]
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
    #[arg(long, value_name = "KEY")]
    unset: Vec<String>,
    /// Use this existing Environment, which is never edited or deleted
    #[arg(long, value_name = "NAME")]
    env: Option<String>,
}

impl Arguments {
    /// The usage error for flags that conflict with each other, the kind of path or the target, if there is one.
    pub(super) fn misuse(&self, is_project: bool, has_target: bool) -> Option<&'static str> {
        let modes = [self.render, self.destroy, self.rollback];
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
        let has_mode = modes.contains(&true);
        let rules = [
            (
                self.asks_for_canary() && (has_mode || !has_target),
                "a canary is for a deploy to a target",
            ),
            (
                modes.iter().filter(|it| **it).count() > 1,
                "pass only one of --render, --destroy and --rollback",
            ),
            (
                self.plan && (self.render || self.rollback),
                "--plan goes with neither --render nor --rollback",
            ),
            (
                !self.plan && (self.exit_code || self.format.is_some()),
                "--exit-code and --format are for a plan",
            ),
            (
                self.format.is_some() && self.place.json,
                "pass only one of --format and --json",
            ),
            (
                !self.destroy && (self.ignore_not_found || self.yes || self.project.is_some()),
                "--ignore-not-found, --yes and --project are for --destroy",
            ),
            (
                self.project.is_some() && !self.yes && !self.plan,
                "--project needs --yes, since no file says whether the stage is protected",
            ),
            (
                self.invoke.is_some() && (self.plan || self.render || self.destroy),
                "--invoke calls what was deployed, so it goes with neither --plan, --render nor --destroy",
            ),
            (
                (self.health_check.is_some() || self.message.is_some())
                    && (self.render || self.destroy),
                "--health-check and --message have no effect with --render or --destroy",
            ),
            (
                (has_mode && !self.adopt.is_empty())
                    || (self.prune && (self.render || self.rollback)),
                "--adopt and --prune are for a deploy or its plan",
            ),
            (
                self.render && !self.unset.is_empty(),
                "--render reads no cluster, so --unset has nothing to remove",
            ),
            (
                self.place.stage.is_some() && !has_target && !self.render,
                NO_TARGET,
            ),
            (
                (self.destroy || self.rollback) && !has_target,
                "--destroy and --rollback need a target: --kubeconfig, --context or --cluster",
            ),
            (
                (self.destroy || self.rollback)
                    && !is_project
                    && self.path.is_none()
                    && self.name.is_none(),
                "--destroy and --rollback need a PATH or --name",
            ),
            (
                (self.destroy && changes_settings)
                    || (self.rollback && (changes_settings || self.env.is_some())),
                "--destroy and --rollback change no setting, so of the flags for code they take only --name",
            ),
            (
                self.fission.is_some() && has_target && !self.render,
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
                "the flags for code do not apply to a project: its files hold those settings",
            ),
            (
                is_project && self.rollback,
                "--rollback is for a single function; for a project, use `fissionctl rollback`",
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

    /// Applies the flags for code to `function`.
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

    pub(crate) fn options(&self, mut base: DeployOptions, stage: Option<&Stage>) -> DeployOptions {
        if self.asks_for_canary() {
            let canary = stage
                .and_then(|it| it.empty_project().terms().canary)
                .unwrap_or_default();
            let canary = self.canary_step.into_iter().fold(canary, Canary::with_step);
            let canary = self
                .canary_interval
                .into_iter()
                .fold(canary, Canary::with_interval);
            base = base.with_canary(
                self.canary_max_failures
                    .into_iter()
                    .fold(canary, Canary::with_max_failures),
            );
        }
        let message = self.message.clone().or_else(|| self.commit());
        let mut options = (message.into_iter().fold(base, DeployOptions::with_message))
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

    fn asks_for_canary(&self) -> bool {
        self.canary
            || self.canary_step.is_some()
            || self.canary_interval.is_some()
            || self.canary_max_failures.is_some()
    }

    /// Applies `--registry` and `--no-canary` to the stage. A throwaway sandbox does not use the stage's registry.
    pub(super) fn adjust(&self, mut stage: Stage, is_throwaway: bool) -> Stage {
        if is_throwaway || self.place.registry.is_some() {
            stage = stage.with_registry(self.place.registry.as_deref());
        }
        if self.no_canary {
            stage.without_canary()
        } else {
            stage
        }
    }

    /// The latest commit of the repository that the path is in.
    fn commit(&self) -> Option<String> {
        let path = self
            .path
            .as_ref()
            .filter(|_| !self.rollback)?
            .canonicalize()
            .ok()?;
        let folder = path.ancestors().find(|folder| folder.is_dir())?;
        let mut git = Command::new("git");
        let log = git
            .args(["log", "-1", "--no-show-signature", "--format=%h %s"])
            .current_dir(folder)
            .output()
            .ok()?;
        Some(String::from_utf8_lossy(&log.stdout).trim().to_owned()).filter(|line| !line.is_empty())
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

fn percentage(text: &str) -> Result<f64, &'static str> {
    let number = text.parse().ok().filter(|it| (0.0..=100.0).contains(it));
    number.ok_or("write a number from 0 to 100")
}
