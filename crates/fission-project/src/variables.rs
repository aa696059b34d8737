//! Per-function environment variables. Where they are stored depends on the executor and on Fission's release.

use std::collections::BTreeMap;
use std::fmt;

use fission_types::{Error, ErrorKind, ExecutorType, Manifest, Release, Result, Runtime};
use k8s_openapi::api::core::v1::{EnvVarSource, SecretKeySelector};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{FunctionDraft, Owner, USUAL_POOL_SIZE, environment_holder, marks};

const ON_FUNCTION: &str = "/spec/env";
const ON_CONTAINER: &str = "/spec/podspec/containers/0/env";
const ON_ENVIRONMENT: &str = "/spec/runtime/container/env";

/// Variables by name.
pub type Variables = BTreeMap<String, Variable>;

/// What a variable holds.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Variable {
    /// Text, which reaches the process as it is written.
    Text(String),
    /// A value that Kubernetes reads when a pod starts, for example from a Secret.
    Source(Box<EnvVarSource>),
}

impl Variable {
    pub(crate) fn secret(name: impl Into<String>, key: impl Into<String>) -> Self {
        let selector = SecretKeySelector {
            name: name.into(),
            key: key.into(),
            optional: None,
        };
        Self::Source(Box::new(EnvVarSource {
            secret_key_ref: Some(selector),
            ..EnvVarSource::default()
        }))
    }

    fn entry(&self, name: &str) -> Value {
        match self {
            Self::Text(text) => json!({"name": name, "value": escaped(text)}),
            Self::Source(source) => json!({"name": name, "valueFrom": source}),
        }
    }
}

/// Omits the value.
impl fmt::Debug for Variable {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Variable(..)")
    }
}

/// Those of `variables` that hold text.
pub fn texts(variables: Variables) -> BTreeMap<String, String> {
    let text = |(name, variable)| match variable {
        Variable::Text(text) => Some((name, text)),
        Variable::Source(_) => None,
    };
    variables.into_iter().filter_map(text).collect()
}

/// The variables that are set for `function` alone, given its environment. Those of a shared
/// environment are left out.
pub fn variables_of(function: &Manifest, environment: Option<&Manifest>) -> Variables {
    // The functions of a `fission.toml` share a pool only where they have the same variables.
    let owner = Owner::of(function);
    let is_peer = |pool| matches!(owner, Owner::Project { .. }) && owner.owns(pool);
    let own = environment.filter(|pool| {
        environment_holder(pool).map_or_else(|| is_peer(pool), |it| it == function.name())
    });
    let mut variables = own.map(own_variables).unwrap_or_default();
    if function.executor() == ExecutorType::Container {
        variables.extend(read(function, ON_CONTAINER));
    }
    variables.extend(read(function, ON_FUNCTION));
    variables
}

/// The plain-text variables that `environment` gives all its functions. For those read from a Secret or ConfigMap, see
/// [`environment_sources`].
pub fn environment_variables(environment: &Manifest) -> BTreeMap<String, String> {
    texts(read(environment, ON_ENVIRONMENT))
}

/// The variables that `environment` reads from elsewhere, such as a Secret, for all its functions.
pub fn environment_sources(environment: &Manifest) -> BTreeMap<String, EnvVarSource> {
    let source = |(name, variable)| match variable {
        Variable::Source(source) => Some((name, *source)),
        Variable::Text(_) => None,
    };
    (read(environment, ON_ENVIRONMENT)
        .into_iter()
        .filter_map(source))
    .collect()
}

/// Replaces the [`environment_variables`] of `environment`. Each value reaches the process as it is
/// written, `$(NAME)` included.
pub fn set_environment_variables(environment: &mut Manifest, variables: &BTreeMap<String, String>) {
    let variable = |(name, text)| (name, Variable::Text(text));
    let [previous, next] = [environment_variables(environment), variables.clone()]
        .map(|texts| texts.into_iter().map(variable).collect());
    replace_on_environment(environment, &previous, &next);
}

/// Replaces the [`environment_sources`] of `environment`.
pub fn set_environment_sources(
    environment: &mut Manifest,
    sources: &BTreeMap<String, EnvVarSource>,
) {
    let variable = |(name, source)| (name, Variable::Source(Box::new(source)));
    let [previous, next] = [environment_sources(environment), sources.clone()]
        .map(|sources| sources.into_iter().map(variable).collect());
    replace_on_environment(environment, &previous, &next);
}

/// Removes a function's variables from its own Environment.
pub(crate) fn remove_own_variables(environment: &mut Manifest) {
    replace_on_environment(environment, &own_variables(environment), &Variables::new());
}

fn replace_on_environment(environment: &mut Manifest, previous: &Variables, next: &Variables) {
    if previous == next {
        return;
    }
    if environment.text("/spec/runtime/container/name").is_none() {
        let name = environment.name().to_owned();
        // Where there is a pod spec, Fission demands that it lists the named container.
        const LISTED: &str = "/spec/runtime/podspec/containers";
        let mut listed = entries(environment, LISTED).to_vec();
        if environment.get("/spec/runtime/podspec").is_some()
            && !listed.iter().any(|container| container["name"] == name)
        {
            listed.push(json!({"name": name}));
            environment.set(LISTED, listed);
        }
        environment.set("/spec/runtime/container/name", name);
    }
    replace_entries(environment, ON_ENVIRONMENT, previous, next);
}

impl FunctionDraft {
    /// Replaces the function's variables, putting them where they reach the process on `release`.
    ///
    /// If Fission cannot store them on the Function, the function gets an Environment of its own to hold them.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidInput`] for a name or value that cannot be a variable's, and
    /// [`ErrorKind::Unsupported`] if the runtime does not pass variables on.
    pub fn set_variables(&mut self, variables: &Variables, release: Release) -> Result<()> {
        let previous = variables_of(&self.function, self.environment.as_ref());
        if previous == *variables {
            return Ok(());
        }
        self.refuse_unusable(variables)
            .map_err(|error| error.with_object(self.function.id()))?;
        let none = BTreeMap::new();
        let place = match self.function.executor() {
            ExecutorType::Container => ON_CONTAINER,
            ExecutorType::Newdeploy if release >= Release::Main && !self.owns_environment => {
                ON_FUNCTION
            }
            _ => ON_ENVIRONMENT,
        };
        let at = |pointer| if pointer == place { variables } else { &none };
        replace_entries(&mut self.function, ON_FUNCTION, &previous, at(ON_FUNCTION));
        match place {
            ON_CONTAINER => replace_entries(&mut self.function, ON_CONTAINER, &previous, variables),
            ON_ENVIRONMENT
                if self.owns_environment || !variables.is_empty() || self.shares_variables() =>
            {
                self.set_on_own_environment(&previous, variables)
            }
            _ => {}
        }
        Ok(())
    }

    fn shares_variables(&self) -> bool {
        variables_of(&self.function, self.environment.as_ref())
            != variables_of(&self.function, None)
    }

    fn set_on_own_environment(&mut self, previous: &Variables, variables: &Variables) {
        if !self.owns_environment {
            self.copy_environment();
        }
        let uses_pool = self.function.executor() == ExecutorType::Poolmgr;
        let Some(environment) = &mut self.environment else {
            return;
        };
        replace_on_environment(environment, previous, variables);
        if variables.is_empty() {
            environment.remove_annotation(marks::VARIABLES);
        } else {
            environment.set_annotation(
                marks::VARIABLES,
                variables
                    .keys()
                    .map(String::as_str)
                    .collect::<Vec<_>>()
                    .join(","),
            );
        }
        // A smaller pool would make calls queue while the function's pods are replaced.
        let size = environment.get("/spec/poolsize").and_then(Value::as_i64);
        let size = size.filter(|size| *size > 0).unwrap_or(USUAL_POOL_SIZE);
        environment.set("/spec/poolsize", if uses_pool { size } else { 0 });
        // Versions 2 and 3 load code alike, but only 3 honours the pool size.
        if environment.get("/spec/version") == Some(&json!(2)) && environment.uid().is_none() {
            environment.set("/spec/version", 3);
        }
    }

    fn refuse_unusable(&self, variables: &Variables) -> Result<()> {
        for (name, value) in variables {
            let is_name = !name.starts_with(|first: char| first.is_ascii_digit())
                && !name.is_empty()
                && name
                    .bytes()
                    .all(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte));
            if !is_name {
                return Err(Error::new(
                    ErrorKind::InvalidInput,
                    format!("{name:?} is not a valid variable name"),
                )
                .with_help(
                    "use letters, digits, `_`, `-` and `.`, and do not start with a digit",
                ));
            }
            if matches!(value, Variable::Text(text) if text.contains('\0')) {
                return Err(Error::new(
                    ErrorKind::InvalidInput,
                    format!("the value of {name} holds a NUL character"),
                ));
            }
        }
        if variables.is_empty() || self.function.executor() == ExecutorType::Container {
            return Ok(());
        }
        let environment = self.environment.as_ref();
        let environment = environment
            .ok_or_else(|| Error::new(ErrorKind::NotFound, "its environment does not exist"))?;
        match environment
            .text("/spec/runtime/image")
            .and_then(Runtime::from_image)
        {
            Some(runtime) if !runtime.passes_variables() => {
                let message = format!(
                    "the {runtime} runtime never passes environment variables to a function"
                );
                Err(Error::new(ErrorKind::Unsupported, message).with_help(
                    "mount a ConfigMap or Secret, and read its files under /configs or /secrets",
                ))
            }
            _ => Ok(()),
        }
    }
}

fn own_variables(environment: &Manifest) -> Variables {
    let names = environment.annotation(marks::VARIABLES).unwrap_or_default();
    let mut all = read(environment, ON_ENVIRONMENT);
    (names.split(',').filter_map(|name| all.remove_entry(name))).collect()
}

fn entries<'a>(object: &'a Manifest, pointer: &str) -> &'a [Value] {
    object
        .get(pointer)
        .and_then(Value::as_array)
        .map_or(&[], Vec::as_slice)
}

fn read(object: &Manifest, pointer: &str) -> Variables {
    let variable = |entry: &Value| {
        let text = entry["value"].as_str().unwrap_or_default();
        let variable = match &entry["valueFrom"] {
            Value::Null => Variable::Text(text.replace("$$", "$")),
            source => Variable::Source(Deserialize::deserialize(source).ok()?),
        };
        Some((entry["name"].as_str()?.to_owned(), variable))
    };
    entries(object, pointer)
        .iter()
        .filter_map(variable)
        .collect()
}

fn replace_entries(object: &mut Manifest, pointer: &str, previous: &Variables, next: &Variables) {
    let held = read(object, pointer);
    let stands = |name: &str| {
        next.get(name)
            .is_some_and(|value| held.get(name) == Some(value))
    };
    let is_kept = |entry: &&Value| {
        let name = entry["name"].as_str().unwrap_or_default();
        stands(name) || !(previous.contains_key(name) || next.contains_key(name))
    };
    let mut list: Vec<_> = entries(object, pointer)
        .iter()
        .filter(is_kept)
        .cloned()
        .collect();
    let added = next.iter().filter(|(name, _)| !stands(name));
    list.extend(added.map(|(name, variable)| variable.entry(name)));
    if list.is_empty() {
        object.remove(pointer);
    } else {
        object.set(pointer, list);
    }
}

/// Escapes a literal value, since Kubernetes expands `$(NAME)` and turns `$$` into `$`.
fn escaped(value: &str) -> String {
    if value.contains("$$") || value.contains("$(") {
        value.replace('$', "$$")
    } else {
        value.to_owned()
    }
}
