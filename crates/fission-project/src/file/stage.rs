//! One stage of a project, with each function's settings merged from the defaults and the stage's overrides.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use fission_types::{Diagnostic, Error, ErrorKind, Result, absolute_path};
use jiff::{Span, SpanRelativeTo};
use toml::{Table, Value};

use super::ProjectFile;
use super::format::{FunctionSettings, StageSettings, Text};
use super::function::secret_key;
use super::source::{problem_at, refused, suggest};
use crate::spec::Base;
use crate::{Canary, LoadOptions, Owner, Project, Terms, choose_grace_periods, derived_name};

/// One deployment of a [`ProjectFile`], such as `test` or `production`, with its settings resolved.
#[derive(Clone)]
pub struct Stage {
    pub(super) file: ProjectFile,
    /// The stage's key in the file, such as `pr-*`, and its name, such as `pr-12`.
    chosen: Option<(String, String)>,
    pub(super) settings: StageSettings,
    /// In the file's order. A shared Environment is named after its first function, so appending one renames none.
    pub(super) functions: Vec<(String, FunctionSettings)>,
    lifetime: Option<Duration>,
    canary: Option<Canary>,
}

impl Stage {
    pub(super) fn new(file: &ProjectFile, chosen: Option<(&String, &str)>) -> Result<Self> {
        let mut stage = Self {
            file: file.clone(),
            chosen: chosen.map(|(key, name)| (key.clone(), name.to_owned())),
            settings: StageSettings::default(),
            functions: Vec::new(),
            lifetime: None,
            canary: None,
        };
        if let Some((key, _)) = chosen {
            stage.settings = stage.merged(&[vec!["stages", key]])?;
            let wrong = |path: &[&str], message: &str| {
                refused(
                    file.lines
                        .problem(&[&["stages", key], path].concat(), message),
                )
            };
            let duration = |text: &Option<Text>, path: &[&str]| {
                let parsed = text.as_ref().map(|text| parse_duration(&text.to_string()));
                parsed
                    .transpose()
                    .map_err(|error| wrong(path, error.message()))
            };
            stage.lifetime = duration(&stage.settings.expires, &["expires"])?;
            if stage.lifetime.is_some() && stage.settings.protected {
                return Err(wrong(&["expires"], "a protected stage cannot expire"));
            }
            if let Some(given) = &stage.settings.canary {
                let mut canary = Canary::default();
                canary.step = given.step.unwrap_or(canary.step);
                canary.max_failures = given.max_failures.unwrap_or(canary.max_failures);
                canary.interval =
                    duration(&given.interval, &["canary", "interval"])?.unwrap_or(canary.interval);
                if !(1..=100).contains(&canary.step)
                    || !(0.0..=100.0).contains(&canary.max_failures)
                {
                    return Err(wrong(
                        &["canary"],
                        "`step` is from 1 to 100, and `max_failures` from 0 to 100",
                    ));
                }
                stage.canary = Some(canary);
            }
        }
        let (own, general) = (&mut stage.settings, &file.document);
        own.registry = own.registry.take().or(general.registry.clone());
        own.registry_secret = own
            .registry_secret
            .take()
            .or(general.registry_secret.clone());
        for name in file.document.functions.keys() {
            let settings = stage.merged(&stage.layers(name))?;
            stage.functions.push((name.clone(), settings));
        }
        (stage.functions).sort_by_cached_key(|(name, _)| file.lines.of(&["functions", name]));
        let read = stage.secrets();
        let unread = (stage.settings.secret_names.keys()).find(|name| !read.contains_key(*name));
        if let Some((name, (key, _))) = unread.zip(chosen) {
            let path = ["stages", key, "secret_names", name];
            let problem = file
                .lines
                .problem(&path, format!("no function reads a Secret `{name}`"));
            return Err(refused(problem.with_help(suggest(name, read.keys()))));
        }
        Ok(stage)
    }

    /// The Secrets that its functions name, with the keys that they read. `None` stands for all.
    fn secrets(&self) -> BTreeMap<String, Vec<Option<String>>> {
        let mut secrets = BTreeMap::<_, Vec<_>>::new();
        for (_, function) in &self.functions {
            let of_queues = function.queues.iter().filter_map(|it| it.secret.as_ref());
            let whole = function
                .secrets
                .iter()
                .chain(of_queues)
                .map(|name| (&**name, None));
            let sources = function
                .secret_variables
                .values()
                .filter_map(|it| secret_key(it));
            for (name, key) in whole.chain(sources.map(|(name, key)| (name, Some(key)))) {
                secrets
                    .entry(name.to_owned())
                    .or_default()
                    .push(key.map(str::to_owned));
            }
        }
        secrets
    }

    /// As [`Stage::secret_name`], but first checks that some function reads `key` of that Secret.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::NotFound`] if no function reads that key, as after a typing error.
    pub fn secret_with_key<'a>(&'a self, name: &'a str, key: &str) -> Result<&'a str> {
        let secrets = self.secrets();
        let help = match secrets.get(name) {
            Some(keys) if keys.iter().any(|it| it.as_ref().is_none_or(|it| it == key)) => {
                return Ok(self.secret_name(name));
            }
            Some(keys) => suggest(key, keys.iter().flatten()),
            None if secrets.is_empty() => "name it in `secret_variables` or `secrets` first".into(),
            None => suggest(name, secrets.keys()),
        };
        let message = format!(
            "no function of {} reads the key {key:?} of a Secret {name:?}",
            ProjectFile::NAME
        );
        Err(Error::new(ErrorKind::NotFound, message).with_help(help))
    }

    /// The tables that hold a function's settings. Later ones override earlier ones.
    fn layers<'a>(&'a self, function: &'a str) -> Vec<Vec<&'a str>> {
        let mut layers = vec![vec!["defaults"], vec!["functions", function]];
        if let Some((key, _)) = &self.chosen {
            layers.push(vec!["stages", key, "defaults"]);
            layers.push(vec!["stages", key, "functions", function]);
        }
        layers
    }

    fn merged<T: serde::de::DeserializeOwned>(&self, layers: &[Vec<&str>]) -> Result<T> {
        let mut merged = Value::Table(Table::new());
        for layer in layers {
            let found = (layer.iter())
                .try_fold(&*self.file.table, |table, key| table.get(*key)?.as_table());
            found
                .into_iter()
                .for_each(|table| merge(&mut merged, table));
        }
        self.name()
            .into_iter()
            .for_each(|name| substitute(&mut merged, name));
        merged
            .try_into()
            .map_err(|error| refused(problem_at(None, error.message())))
    }

    /// The line that sets `key` for `function`, or else the line that declares the function.
    pub(super) fn line_of(&self, function: &str, key: &str) -> Option<usize> {
        let mut layers = self.layers(function).into_iter().rev();
        let given =
            layers.find_map(|layer| self.file.lines.exactly(&[&layer[..], &[key]].concat()));
        given.or(self.file.lines.of(&["functions", function]))
    }

    pub(super) fn problem(
        &self,
        function: &str,
        key: &str,
        message: impl Into<String>,
    ) -> Diagnostic {
        problem_at(self.line_of(function, key), message)
            .with_field(format!("functions.{function}.{key}"))
    }

    /// The stage's name. `None` for a project that is used without a stage.
    pub fn name(&self) -> Option<&str> {
        self.chosen.as_ref().map(|(_, name)| name.as_str())
    }

    /// The project's name.
    pub fn project_name(&self) -> &str {
        self.file.name()
    }

    /// The owner that the stage's objects are marked with.
    pub fn owner(&self) -> Owner {
        Owner::stage(self.file.name(), self.name())
    }

    /// The only kubeconfig context that the stage may be deployed to, if it names one.
    pub fn context(&self) -> Option<&str> {
        self.settings.context.as_deref()
    }

    /// The stage's namespace, or else the project's, if the file names one.
    pub fn namespace(&self) -> Option<&str> {
        (self.settings.namespace.as_deref()).or(self.file.document.namespace.as_deref())
    }

    /// The OCI registry for the stage's code, if the file names one. The caller must pass it to the deploy.
    pub fn registry(&self) -> Option<&str> {
        self.settings.registry.as_deref()
    }

    /// The Secret with which the cluster pulls images from [`Stage::registry`].
    pub fn registry_secret(&self) -> Option<&str> {
        self.settings.registry_secret.as_deref()
    }

    /// The same stage with another registry, or none.
    #[must_use]
    pub fn with_registry(mut self, prefix: Option<&str>) -> Self {
        self.settings.registry = prefix.map(str::to_owned);
        self
    }

    /// Whether destroying the stage must be confirmed.
    pub fn is_protected(&self) -> bool {
        self.settings.protected
    }

    /// The same stage for a sandbox on this machine: with no context, host, registry, lifetime or gradual release.
    #[must_use]
    pub fn locally(mut self) -> Self {
        (self.settings.context, self.settings.host, self.lifetime) = (None, None, None);
        self.without_canary().with_registry(None)
    }

    /// The same stage with no gradual release, as for an urgent fix.
    #[must_use]
    pub fn without_canary(self) -> Self {
        Self {
            canary: None,
            ..self
        }
    }

    /// The name on the cluster of the file's function `name`.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::NotFound`] if the file has no such function.
    pub fn function_name(&self, name: &str) -> Result<String> {
        let functions = &self.file.document.functions;
        if !functions.contains_key(name) {
            let message = format!("{} has no function {name:?}", ProjectFile::NAME);
            return Err(
                Error::new(ErrorKind::NotFound, message).with_help(suggest(name, functions.keys()))
            );
        }
        Ok(self.full_name(name))
    }

    /// The reverse of [`Stage::function_name`]. A name that matches no function of the file is returned unchanged.
    pub fn short_name<'a>(&'a self, function: &'a str) -> &'a str {
        let mut names = self.functions.iter().map(|(name, _)| name.as_str());
        names
            .find(|name| self.full_name(name) == function)
            .unwrap_or(function)
    }

    pub(super) fn full_name(&self, name: &str) -> String {
        let parts = [Some(self.file.name()), self.name(), Some(name)];
        let whole = Vec::from_iter(parts.into_iter().flatten()).join("-");
        if whole.len() <= 63 {
            whole
        } else {
            derived_name(&whole, &[])
        }
    }

    /// The name on the cluster of a Secret that the file names.
    pub fn secret_name<'a>(&'a self, name: &'a str) -> &'a str {
        self.settings
            .secret_names
            .get(name)
            .map_or(name, String::as_str)
    }

    /// A route's `path` with the stage's prefix in front.
    pub fn route_path(&self, path: &str) -> String {
        let prefix = absolute_path(self.settings.route_prefix.as_deref().unwrap_or_default());
        match (prefix.trim_end_matches('/'), absolute_path(path)) {
            ("", path) => path,
            (prefix, path) if path == "/" => prefix.to_owned(),
            (prefix, path) => format!("{prefix}{path}"),
        }
    }

    /// A project with the stage's owner, namespace and terms, but no objects. That is enough to destroy the stage.
    pub fn empty_project(&self) -> Project {
        let mut project = Project::new(self.owner());
        project.terms = Terms {
            is_whole: true,
            context: self.settings.context.clone(),
            lifetime: self.lifetime,
            canary: self.canary,
        };
        self.namespace()
            .into_iter()
            .fold(project, Project::in_namespace)
    }

    /// Runs each function's `build` command, installs its local dependencies and reads its code.
    /// A fault in a function's settings or files becomes one of the project's diagnostics.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::BuildFailed`] with the output of a command that failed.
    pub fn load(&self, options: &LoadOptions) -> Result<Project> {
        let (mut project, mut pools) = (self.empty_project(), Vec::new());
        for (name, settings) in &self.functions {
            project = match self.function(name, settings, options, &mut pools) {
                Ok(part) => project.with_project(part),
                Err(error) if error.kind() == ErrorKind::BuildFailed => return Err(error),
                Err(error) => project.with_diagnostics(error.diagnostics().to_vec()),
            };
        }
        project.base = Some(Base(self.file.root.clone()));
        let project = self
            .namespace()
            .into_iter()
            .fold(project, Project::in_namespace);
        Ok(choose_grace_periods(project, [].iter()))
    }
}

impl fmt::Debug for Stage {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        (formatter
            .debug_struct("Stage")
            .field("owner", &self.owner()))
        .finish_non_exhaustive()
    }
}

/// Tables merge by key, and all else is replaced.
fn merge(target: &mut Value, layer: &Table) {
    let Value::Table(target) = target else { return };
    for (key, value) in layer {
        match (target.get_mut(key), value) {
            (Some(earlier @ Value::Table(_)), Value::Table(table)) => merge(earlier, table),
            _ => drop(target.insert(key.clone(), value.clone())),
        }
    }
}

fn substitute(value: &mut Value, stage: &str) {
    match value {
        Value::String(text) => *text = text.replace("${stage}", stage),
        Value::Array(items) => items.iter_mut().for_each(|item| substitute(item, stage)),
        Value::Table(table) => table
            .iter_mut()
            .for_each(|(_, item)| substitute(item, stage)),
        _ => {}
    }
}

/// Parses a duration: a number of seconds, or a form such as `90m`, `1h30m` or `3d`.
///
/// # Errors
///
/// [`ErrorKind::InvalidInput`] for any other text, and for a length that is not positive.
pub fn parse_duration(text: &str) -> Result<Duration> {
    let spelled = || {
        let length = text
            .parse::<Span>()
            .ok()?
            .to_duration(SpanRelativeTo::days_are_24_hours());
        length.ok()?.try_into().ok()
    };
    let seconds = text
        .parse::<u32>()
        .ok()
        .map(|it| Duration::from_secs(it.into()));
    seconds
        .or_else(spelled)
        .filter(|it| !it.is_zero())
        .ok_or_else(|| {
            let message = format!("{text:?} is not a length of time such as 30s, 90m or 3d");
            Error::new(ErrorKind::InvalidInput, message)
        })
}
