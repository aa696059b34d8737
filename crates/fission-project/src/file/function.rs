//! Turns one function of the file into its objects.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use fission_package::Code;
use fission_types::{
    Error, ExecutorType, FunctionReference, FunctionSpec, Kind, Manifest, MessageQueueTrigger,
    MessageQueueTriggerSpec, Result, is_dns_subdomain,
};
use k8s_openapi::api::core::v1::ResourceRequirements;
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;

use super::dependencies::{self, CACHE, List};
use super::format::{Check, Dependencies, Executor, FunctionSettings, Queue, Text, Triggers};
use super::source::refused;
use super::{ProjectFile, Stage, parse_duration};
use crate::trigger_names::trigger_name;
use crate::{DesiredObject, Destination, FunctionDeployment, HealthCheck, LoadOptions, Project};

/// What loading a `fission.toml` does about `build` commands and dependencies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Preparation {
    /// Commands run, and local dependencies are installed for the image's platform.
    #[default]
    ForCluster,
    /// Commands run, and all dependencies are installed for this machine, as a sandbox needs them.
    ForThisMachine,
    /// No command runs and nothing is installed. The project can be checked, but should not be deployed.
    Skipped,
}

struct Reader<'a> {
    stage: &'a Stage,
    name: &'a str,
    settings: &'a FunctionSettings,
    options: &'a LoadOptions,
}

impl Stage {
    /// The objects of one function. `pools` holds the Environments of the earlier functions, which it may share.
    pub(super) fn function(
        &self,
        name: &str,
        settings: &FunctionSettings,
        options: &LoadOptions,
        pools: &mut Vec<Manifest>,
    ) -> Result<Project> {
        let reader = Reader {
            stage: self,
            name,
            settings,
            options,
        };
        let function = reader.with_settings(reader.with_triggers(reader.with_code()?)?)?;
        let project = (function.with_owner(self.owner()))
            .to_project_sharing(
                &Destination::new("").with_registry(self.registry().is_some()),
                pools,
            )
            .map_err(|error| reader.failed("code", &error))?;
        let check = settings.health_check.as_ref().map(health_check);
        Ok(project.edit_objects(|object| {
            let kind = object.manifest.kind();
            if let Some(check) = check.as_ref().filter(|_| kind == Kind::Function) {
                check.store(&mut object.manifest);
            }
            let key = match kind {
                Kind::HttpTrigger => "routes",
                Kind::TimeTrigger => "schedules",
                Kind::MessageQueueTrigger => "queues",
                _ => "",
            };
            let line = self.line_of(name, key);
            object.written_at = line.map(|line| (ProjectFile::NAME, line));
        }))
    }
}

impl Reader<'_> {
    fn wrong(&self, key: &str, message: impl Into<String>, help: &str) -> Error {
        refused(self.stage.problem(self.name, key, message).with_help(help))
    }

    fn failed(&self, key: &str, error: &Error) -> Error {
        let mut found = self.stage.problem(self.name, key, error.message());
        found.help = error.help().map(str::to_owned);
        error.clone().with_diagnostics([found])
    }

    fn with_code(&self) -> Result<FunctionDeployment> {
        let (settings, name) = (self.settings, self.stage.full_name(self.name));
        let path = match (&settings.code, &settings.image, settings.port) {
            (Some(path), _, None) => self.stage.file.root.join(path),
            (None, Some(image), Some(port)) => {
                return Ok(FunctionDeployment::container(name, image, port));
            }
            _ => {
                let help = "give `code`, or for a container `image` and `port`";
                return Err(self.wrong("code", "it is not clear what the function runs", help));
            }
        };
        let shipped = self.built(&path)?;
        let mut included = settings.include.values();
        if let Some(missing) = included.find(|it| !self.stage.file.root.join(it).exists()) {
            let message = format!("{} does not exist", missing.display());
            return Err(self.wrong(
                "include",
                message,
                "give its path from the project's folder",
            ));
        }
        let mut code = self.code_at(&shipped);
        let list =
            List::in_folder(&shipped).map_err(|error| self.failed("dependencies", &error))?;
        let is_source = match (list, settings.dependencies, self.options.preparation) {
            (None, Some(Dependencies::Cluster), _) => Some(true),
            (None, ..) => None,
            (_, Some(Dependencies::None), _) => Some(false),
            (Some(list), _, Preparation::ForThisMachine)
            | (Some(list), Some(Dependencies::Local), Preparation::ForCluster) => {
                let platform = Some(&settings.platform)
                    .filter(|_| self.options.preparation == Preparation::ForCluster);
                let installed = list.installed(&self.stage.file.root, self.name, platform);
                let installed = installed.map_err(|error| self.failed("dependencies", &error))?;
                code = code
                    .with_ignore_rules(["/node_modules/"])
                    .with_dependencies(list.place(), installed);
                Some(false)
            }
            _ => {
                // A local `node_modules` was installed for this machine, and the builder would keep it.
                code = code.with_ignore_rules(["/node_modules/"]);
                Some(true)
            }
        };
        let function = FunctionDeployment::new(name, code);
        let function = settings
            .image
            .iter()
            .fold(function, FunctionDeployment::with_image);
        let builder = settings.builder.iter().filter(|_| is_source != Some(false));
        let function = builder.fold(function, FunctionDeployment::with_builder);
        let function = is_source
            .into_iter()
            .fold(function, FunctionDeployment::with_source);
        let function = settings
            .env_version
            .into_iter()
            .fold(function, FunctionDeployment::with_env_version);
        Ok(settings
            .entry_point
            .iter()
            .fold(function, FunctionDeployment::with_entry_point))
    }

    /// Runs the function's `build` command, and returns the path to ship.
    fn built(&self, code: &Path) -> Result<PathBuf> {
        let folder = code_folder(code);
        let shipped = (self.settings.output.as_ref()).map_or(code.to_owned(), |it| folder.join(it));
        match &self.settings.build {
            Some(_)
                if self.options.preparation == Preparation::Skipped
                    && (shipped != code || !code.exists()) =>
            {
                let mut note = self.stage.problem(
                    self.name,
                    "build",
                    "its code was not checked, since a check runs no `build` command",
                );
                note.severity = fission_types::Severity::Note;
                Err(refused(note))
            }
            Some(command) if self.options.preparation != Preparation::Skipped => {
                // The command may be what makes the code's folder.
                let folder = if folder.is_dir() {
                    folder
                } else {
                    &self.stage.file.root
                };
                let ran = dependencies::run(
                    dependencies::shell(command).current_dir(folder),
                    "its `build` command",
                );
                ran.map(|()| shipped)
                    .map_err(|error| self.failed("build", &error))
            }
            _ => Ok(shipped),
        }
    }

    fn code_at(&self, path: &Path) -> Code {
        let root = &self.stage.file.root;
        let own = [root.join(CACHE), root.join(ProjectFile::NAME)];
        let code = Code::path(path).with_limits(self.options.code_limits.clone());
        let code = (own.iter().chain(&self.options.excluded)).fold(code, Code::excluding);
        let include = self.settings.include.iter();
        include
            .fold(code, |code, (place, path)| {
                code.with_folder(place, root.join(path))
            })
            .with_ignore_rules(&self.settings.exclude)
    }

    fn with_triggers(&self, mut function: FunctionDeployment) -> Result<FunctionDeployment> {
        for route in &self.settings.routes {
            let start = route.find('/').filter(|start| {
                route
                    .get(..*start)
                    .is_some_and(|it| it.is_empty() || it.ends_with(' '))
            });
            let Some((methods, path)) = start.and_then(|start| route.split_at_checked(start))
            else {
                let help = "write methods, a space and a path, such as \"GET,POST /items\"";
                return Err(self.wrong("routes", format!("{route:?} is not a route"), help));
            };
            function = function.with_route(self.stage.route_path(path.trim_end()));
            let methods = methods
                .split([',', ' '])
                .filter(|method| !method.is_empty());
            function = methods.fold(function, FunctionDeployment::with_method);
            function = self
                .stage
                .settings
                .host
                .iter()
                .fold(function, FunctionDeployment::with_host);
        }
        if self.stage.settings.triggers == Some(Triggers::Http) {
            return Ok(function);
        }
        for (index, queue) in self.settings.queues.iter().enumerate() {
            let trigger = MessageQueueTrigger::new(
                &trigger_name(function.name(), index),
                self.queue(queue, function.name()),
            );
            let trigger =
                DesiredObject::encode(&trigger).map_err(|error| self.failed("queues", &error))?;
            function = function.with_object(trigger);
        }
        Ok(self
            .settings
            .schedules
            .iter()
            .fold(function, FunctionDeployment::with_schedule))
    }

    fn queue(&self, queue: &Queue, function: &str) -> MessageQueueTriggerSpec {
        let mut spec =
            MessageQueueTriggerSpec::new(&queue.topic, FunctionReference::named(function));
        spec.queue_type = queue.broker.clone().map(Into::into).or(spec.queue_type);
        spec.max_retries = queue.max_retries.map(i64::from).or(spec.max_retries);
        spec.response_topic.clone_from(&queue.response_topic);
        spec.error_topic.clone_from(&queue.error_topic);
        spec.secret = (queue.secret.as_ref()).map(|name| self.stage.secret_name(name).to_owned());
        spec.metadata = texts(&queue.metadata, |text| text);
        spec
    }

    fn with_settings(&self, mut function: FunctionDeployment) -> Result<FunctionDeployment> {
        let (settings, stage) = (self.settings, self.stage);
        for (name, value) in &settings.variables {
            function = function.with_variable(name, value.to_string());
        }
        for (name, source) in &settings.secret_variables {
            // The message omits the text, which may be the secret value itself.
            let (secret, key) = secret_key(source).ok_or_else(|| {
                let help = "write SECRET/KEY, and put the value into that Secret";
                self.wrong(
                    "secret_variables",
                    format!("{name} does not name a key of a Secret"),
                    help,
                )
            })?;
            if settings.variables.contains_key(name) {
                return Err(self.wrong(
                    "secret_variables",
                    format!("{name} is in `variables` too"),
                    "keep one of the two",
                ));
            }
            function = function.with_secret_variable(name, stage.secret_name(secret), key);
        }
        let secrets = settings.secrets.iter().map(|name| stage.secret_name(name));
        function = secrets.fold(function, FunctionDeployment::with_secret);
        function = settings
            .config_maps
            .iter()
            .fold(function, FunctionDeployment::with_config_map);
        let status = settings.health_check.as_ref().and_then(|it| it.status);
        if let Some(status) = status.filter(|it| !(100..600).contains(it)) {
            let message = format!("{status} is not an HTTP status");
            return Err(self.wrong("health_check", message, "write one such as 200"));
        }
        self.with_pods(function)
    }

    fn with_pods(&self, mut function: FunctionDeployment) -> Result<FunctionDeployment> {
        let (settings, is_container) = (self.settings, self.settings.code.is_none());
        let is_pooled = !is_container && settings.executor != Some(Executor::Newdeploy);
        if !is_pooled && !is_container {
            function = function.with_executor(ExecutorType::Newdeploy);
        }
        // A `pool_size` from `[defaults]` is no error, since it may be meant for the other functions.
        let own = self.stage.file.document.functions.get(self.name);
        if !is_pooled
            && own.is_some_and(|it| {
                it.pool_size.is_some() && (is_container || it.executor == settings.executor)
            })
        {
            let message = "only a function under poolmgr has a pool";
            return Err(self.wrong("pool_size", message, "set `scale`"));
        }
        let mut amounts = settings
            .resources
            .iter()
            .flat_map(|it| it.requests.keys().chain(it.limits.keys()));
        let is_known = |name: &str| {
            ["cpu", "memory", "ephemeral-storage"].contains(&name)
                || name.starts_with("hugepages-")
                || name.contains('/')
        };
        if let Some(name) = amounts.find(|name| !is_known(name)) {
            let message = format!("Kubernetes has no resource `{name}`");
            return Err(self.wrong("resources", message, "write `cpu` or `memory`"));
        }
        if let Some(scale) = &settings.scale {
            if is_pooled {
                let help = "add executor = \"newdeploy\", or set `pool_size`";
                return Err(self.wrong(
                    "scale",
                    "a function under poolmgr has no fixed scale",
                    help,
                ));
            }
            let least = scale.min.unwrap_or(1);
            let most = scale.max.unwrap_or(least.max(1));
            function = function.with_settings(|spec| spec.with_scale(least.into(), most.into()));
        }
        if let Some(timeout) = &settings.timeout {
            let timeout = parse_duration(&timeout.to_string())
                .map_err(|error| self.failed("timeout", &error))?;
            let seconds = timeout.as_secs_f64().ceil() as i64;
            function = function.with_settings(|spec| spec.with_function_timeout(seconds));
        }
        let resources = settings.resources.as_ref().map(|it| ResourceRequirements {
            requests: Some(texts(&it.requests, Quantity)),
            limits: Some(texts(&it.limits, Quantity)),
            ..ResourceRequirements::default()
        });
        Ok(match is_pooled {
            // A pool's pods take their resources from its environment.
            true => function.with_environment_settings(|mut spec| {
                spec.pool_size = settings.pool_size.map(i64::from).or(spec.pool_size);
                spec.resources = resources;
                spec
            }),
            false => function.with_settings(|spec| {
                resources
                    .into_iter()
                    .fold(spec, FunctionSpec::with_resources)
            }),
        })
    }
}

/// Reads `SECRET/KEY`.
pub(super) fn secret_key(source: &str) -> Option<(&str, &str)> {
    let is_key = |key: &str| {
        key.bytes()
            .all(|it| it.is_ascii_alphanumeric() || b"-_.".contains(&it))
    };
    (source.split_once('/'))
        .filter(|(name, key)| is_dns_subdomain(name) && !key.is_empty() && is_key(key))
}

pub(super) fn code_folder(code: &Path) -> &Path {
    code.parent().filter(|_| code.is_file()).unwrap_or(code)
}

fn texts<T>(table: &BTreeMap<String, Text>, wrap: impl Fn(String) -> T) -> BTreeMap<String, T> {
    (table
        .iter()
        .map(|(key, value)| (key.clone(), wrap(value.to_string()))))
    .collect()
}

fn health_check(settings: &Check) -> HealthCheck {
    let mut check = HealthCheck::default()
        .with_path(&settings.path)
        .with_body(&*settings.body);
    check.method = settings
        .method
        .as_deref()
        .map_or(check.method, str::to_ascii_uppercase);
    (check.headers, check.status) = (Vec::from_iter(settings.headers.clone()), settings.status);
    check
}
