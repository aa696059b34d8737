use std::collections::BTreeMap;
use std::fmt;
use std::time::SystemTime;

use fission_package::{ArchiveRole, Code, Contents};
use fission_types::{
    Diagnostic, Environment, EnvironmentBuilder, EnvironmentSpec, Error, ErrorKind, ExecutorType,
    FissionKind, Function, FunctionReference, FunctionSpec, HttpMethod, HttpTrigger,
    HttpTriggerSpec, Manifest, Result, Runtime, TimeTrigger, TimeTriggerSpec, absolute_path,
};
use fission_validate::{Checker, Hints, Inferred, infer};
use serde_json::json;

use crate::naming::{own_environment_name, require_function_name};
use crate::{
    DesiredObject, Destination, FunctionDraft, Owner, Project, choose_grace_periods, marks,
};

/// One function, with its environment, package and triggers.
///
/// The image, environment version and entry point are inferred from the code unless given. The
/// other settings default to what Fission's CLI would write.
#[derive(Clone)]
pub struct FunctionDeployment {
    name: String,
    code: Option<Code>,
    hints: Hints,
    /// Whether the hints describe an environment, which an existing one would contradict.
    describes_environment: bool,
    build_command: Option<String>,
    existing_environment: Option<String>,
    environment: EnvironmentSpec,
    function: FunctionSpec,
    route: Option<String>,
    methods: Vec<HttpMethod>,
    schedule: Option<String>,
    variables: BTreeMap<String, String>,
    expires_at: Option<SystemTime>,
    others: Vec<DesiredObject>,
}

impl FunctionDeployment {
    /// The function `name`, running `code` in the environment's pool.
    pub fn new(name: impl Into<String>, code: Code) -> Self {
        Self::with_spec(
            name.into(),
            Some(code),
            FunctionSpec::new(ExecutorType::Poolmgr),
        )
    }

    /// The function `name`, as a container of `image` that serves HTTP on `port`.
    pub fn container(name: impl Into<String>, image: impl Into<String>, port: u16) -> Self {
        let name = name.into();
        let mut function = FunctionSpec::container(&name, image, port);
        if let Some(pod) = &mut function.pod_spec {
            pod.termination_grace_period_seconds = None;
        }
        Self::with_spec(name, None, function)
    }

    fn with_spec(name: String, code: Option<Code>, function: FunctionSpec) -> Self {
        let mut environment = EnvironmentSpec::new("");
        // Unless the caller sets one, it follows the function's timeout.
        environment.termination_grace_period = None;
        Self {
            name,
            code,
            hints: Hints::new(),
            describes_environment: false,
            build_command: None,
            existing_environment: None,
            environment,
            function,
            route: None,
            methods: Vec::new(),
            schedule: None,
            variables: BTreeMap::new(),
            expires_at: None,
            others: Vec::new(),
        }
    }

    /// Routes `path` to it. A missing leading `/` is added.
    #[must_use]
    pub fn with_route(mut self, path: impl Into<String>) -> Self {
        self.route = Some(path.into());
        self
    }

    /// Adds a method to the route, in any case. With none, it answers `GET`.
    #[must_use]
    pub fn with_method(mut self, method: impl Into<HttpMethod>) -> Self {
        let method = method.into().as_str().to_ascii_uppercase().into();
        if !self.methods.contains(&method) {
            self.methods.push(method);
        }
        self
    }

    /// Calls it on a cron schedule.
    #[must_use]
    pub fn with_schedule(mut self, cron: impl Into<String>) -> Self {
        self.schedule = Some(cron.into());
        self
    }

    /// Sets an environment variable for this function alone.
    #[must_use]
    pub fn with_variable(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.variables.insert(name.into(), value.into());
        self
    }

    /// What the runtime calls. Empty leaves that to the runtime.
    #[must_use]
    pub fn with_entry_point(mut self, entry_point: impl Into<String>) -> Self {
        self.hints = self.hints.with_entry_point(entry_point);
        self
    }

    /// The runtime image of its own environment.
    #[must_use]
    pub fn with_image(self, image: impl Into<String>) -> Self {
        self.describing(|hints| hints.with_image(image))
    }

    /// The version of its own environment: 1, 2 or 3.
    #[must_use]
    pub fn with_env_version(self, version: i64) -> Self {
        self.describing(|hints| hints.with_env_version(version))
    }

    /// The builder image of its own environment. The code is then source.
    #[must_use]
    pub fn with_builder(self, image: impl Into<String>) -> Self {
        self.describing(|hints| hints.with_builder(image).with_source(true))
    }

    fn describing(mut self, describe: impl FnOnce(Hints) -> Hints) -> Self {
        self.hints = describe(self.hints);
        self.describes_environment = true;
        self
    }

    /// Whether the code is source, for the cluster to build. Left out, only code that must be
    /// compiled is.
    #[must_use]
    pub fn with_source(mut self, is_source: bool) -> Self {
        self.hints = self.hints.with_source(is_source);
        self
    }

    /// Builds it with `command` instead of the builder's own. The code is then source.
    #[must_use]
    pub fn with_build_command(mut self, command: impl Into<String>) -> Self {
        self.build_command = Some(command.into());
        self.with_source(true)
    }

    /// Uses an existing Environment, which is never edited or deleted, instead of one of its own.
    #[must_use]
    pub fn with_environment(mut self, name: impl Into<String>) -> Self {
        self.existing_environment = Some(name.into());
        self
    }

    /// Changes the settings of its own environment, such as the grace period. Image, version and
    /// builder are filled in afterwards.
    #[must_use]
    pub fn with_environment_settings(
        mut self,
        change: impl FnOnce(EnvironmentSpec) -> EnvironmentSpec,
    ) -> Self {
        self.environment = change(self.environment);
        self
    }

    /// Runs it on `executor`, at that executor's default scale.
    #[must_use]
    pub fn with_executor(mut self, executor: ExecutorType) -> Self {
        self.function.invoke_strategy = FunctionSpec::new(executor).invoke_strategy;
        self
    }

    /// Changes the function's settings, such as timeouts, scale and mounted Secrets. Environment,
    /// package and entry point are filled in afterwards.
    #[must_use]
    pub fn with_settings(mut self, change: impl FnOnce(FunctionSpec) -> FunctionSpec) -> Self {
        self.function = change(self.function);
        self
    }

    /// Marks it for removal after `time`, by whoever removes expired functions.
    #[must_use]
    pub fn with_expiry(mut self, time: SystemTime) -> Self {
        self.expires_at = Some(time);
        self
    }

    /// Deploys another object with it, such as a queue trigger or a second route.
    #[must_use]
    pub fn with_object(mut self, object: DesiredObject) -> Self {
        self.others.push(object);
        self
    }

    /// The function's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The existing Environment that it uses, if any.
    pub fn environment_name(&self) -> Option<&str> {
        self.existing_environment.as_deref()
    }

    /// Reads the code and works out the objects.
    ///
    /// If the deployment names an existing Environment and `destination` lacks it, that is taken to
    /// be Fission's standard one for the code's language.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidInput`] for an invalid name, settings that contradict each other, or code
    /// whose language is unclear; and the errors of [`Code::scan`].
    pub fn to_project(&self, destination: &Destination) -> Result<Project> {
        require_function_name(&self.name)?;
        let mut function = placed(
            &Function::new(&self.name, self.function.clone()),
            destination,
        )?;
        if let Some(time) = self.expires_at {
            function.set_annotation(marks::EXPIRES_AT, marks::format_time(time)?);
        }
        let mut draft = match &self.code {
            Some(code) => self.draft_with_code(function, code, destination)?,
            None => FunctionDraft::new(function, None),
        };
        let mut variables = crate::variables_of(&draft.function, None);
        variables.extend(self.variables.clone());
        draft.set_variables(&variables, destination.release)?;
        let project = draft
            .into_project()?
            .with_objects(self.triggers()?)
            .with_objects(self.others.clone());
        let project = project.in_namespace(&destination.namespace);
        Ok(choose_grace_periods(project, [].iter()))
    }

    /// Checks its code alone, for the runtime that it would get.
    ///
    /// # Errors
    ///
    /// As [`FunctionDeployment::to_project`].
    pub fn check_code(
        &self,
        destination: &Destination,
        checker: &Checker,
    ) -> Result<Vec<Diagnostic>> {
        let project = self.to_project(destination)?;
        let existing = destination.environment.clone().map(DesiredObject::new);
        let mut found = project.diagnostics().to_vec();
        found.extend(project.with_objects(existing).check_code(checker));
        Ok(found)
    }

    fn draft_with_code(
        &self,
        mut function: Manifest,
        code: &Code,
        destination: &Destination,
    ) -> Result<FunctionDraft> {
        let (contents, inferred) = scan_and_infer(code, self.hints_for(destination)?)?;
        let environment = match (&self.existing_environment, &destination.environment) {
            (Some(_), Some(existing)) => {
                // Even one that this function once owned is only referred to.
                let mut existing = existing.clone();
                Owner::Unmarked.mark(&mut existing);
                existing
            }
            (Some(_), None) if !self.variables.is_empty() => {
                return Err(Error::new(ErrorKind::InvalidInput, "variables need a copy of the environment, which was not read")
                    .with_help("deploy to the cluster that has it, or let the function have an environment of its own"));
            }
            (Some(name), None) => placed(
                &Environment::new(name, self.environment_spec(&inferred)),
                destination,
            )?,
            (None, _) => {
                let name = own_environment_name(&self.name, inferred.needs_build);
                let mut own = placed(
                    &Environment::new(&name, self.environment_spec(&inferred)),
                    destination,
                )?;
                Owner::function(&self.name).mark(&mut own);
                own
            }
        };
        if !inferred.entry_point.is_empty() {
            function.set("/spec/package/functionName", inferred.entry_point.as_str());
        }
        let mut draft = FunctionDraft::new(function, Some(environment));
        let role = if inferred.needs_build {
            ArchiveRole::Source
        } else {
            ArchiveRole::Deployment
        };
        draft.set_code(role, contents, self.build_command.as_deref());
        Ok(draft)
    }

    fn hints_for(&self, destination: &Destination) -> Result<Hints> {
        let Some(name) = &self.existing_environment else {
            return Ok(self.hints.clone());
        };
        let Some(existing) = &destination.environment else {
            return Ok(self.hints.clone());
        };
        if self.describes_environment {
            let message =
                format!("the environment {name:?} has its own image, version and builder");
            return Err(Error::new(ErrorKind::InvalidInput, message)
                .with_help("name an existing environment or describe a new one, not both"));
        }
        let spec = existing.decode::<Environment>()?.spec;
        let hints = self.hints.clone().with_image(&spec.runtime.image);
        Ok(hints.with_env_version(spec.version))
    }

    fn environment_spec(&self, inferred: &Inferred) -> EnvironmentSpec {
        let mut spec = self.environment.clone().with_version(inferred.env_version);
        spec.runtime.image.clone_from(&inferred.image);
        if let Some(image) = inferred.builder.as_ref().filter(|_| inferred.needs_build) {
            spec.builder = Some(
                spec.builder
                    .take()
                    .unwrap_or_else(|| EnvironmentBuilder::new(image))
                    .with_image(image),
            );
        }
        // These runtimes open the jar or zip themselves. .NET's builder makes a folder, which
        // Fission zips only if it is not told to keep archives.
        if matches!(inferred.runtime, Some(Runtime::Jvm | Runtime::JvmJersey))
            || (inferred.runtime == Some(Runtime::DotNet8) && !inferred.needs_build)
        {
            spec.keep_archive = Some(true);
        }
        // No other function uses this pool.
        if self.function.executor() != ExecutorType::Poolmgr {
            spec.pool_size = Some(0);
        }
        spec
    }

    fn triggers(&self) -> Result<Vec<DesiredObject>> {
        let target = || FunctionReference::named(&self.name);
        let mut triggers = Vec::new();
        if let Some(path) = &self.route {
            let mut spec = HttpTriggerSpec::new(absolute_path(path), target());
            if !self.methods.is_empty() {
                spec.methods.clone_from(&self.methods);
            }
            triggers.push(DesiredObject::encode(&HttpTrigger::new(&self.name, spec))?);
        }
        if let Some(cron) = &self.schedule {
            triggers.push(DesiredObject::encode(&TimeTrigger::new(
                &self.name,
                TimeTriggerSpec::new(cron, target()),
            ))?);
        }
        Ok(triggers)
    }
}

/// The values of variables stay out.
impl fmt::Debug for FunctionDeployment {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("FunctionDeployment")
            .field("name", &self.name)
            .field("route", &self.route)
            .field("variables", &self.variables.keys())
            .finish_non_exhaustive()
    }
}

fn placed<K: FissionKind>(object: &K, destination: &Destination) -> Result<Manifest> {
    let mut manifest = Manifest::encode(object)?;
    manifest.set("/metadata/namespace", json!(destination.namespace));
    Ok(manifest)
}

fn scan_and_infer(code: &Code, hints: Hints) -> Result<(Contents, Inferred)> {
    let contents = code.scan()?;
    let inferred = infer(&contents, &hints)?;
    if !inferred.needs_build || contents.shape() != fission_package::Shape::File {
        return Ok((contents, inferred));
    }
    // A builder needs the file's name, which only a zip keeps.
    let zipped = code.clone().zipped().scan()?;
    let inferred = infer(&zipped, &hints.with_source(true))?;
    Ok((zipped, inferred))
}
