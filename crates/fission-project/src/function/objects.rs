//! Turns a deployment into its objects.

use fission_package::{ArchiveRole, Code, Contents, Shape};
use fission_types::{
    Diagnostic, Environment, EnvironmentBuilder, EnvironmentSpec, Error, ErrorKind, ExecutorType,
    FissionKind, Function, Kind, Manifest, Result, Runtime,
};
use fission_validate::{Checker, Hints, Inferred, infer};

use super::FunctionDeployment;
use crate::metadata::{keep_applied, owner_references, set_owner_references};
use crate::naming::{is_generic, own_environment_name, require_function_name};
use crate::{
    DesiredObject, Destination, FunctionDraft, Project, choose_grace_periods, copy_environment,
    environment_holder, marks,
};

impl FunctionDeployment {
    /// Reads the code and works out the objects.
    ///
    /// If the deployment names an existing Environment and `destination` does not hold it, that Environment is assumed
    /// to be Fission's standard one for the code's language.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidInput`] for an invalid name, settings that contradict each other, or code
    /// whose language is unclear; and the errors of [`Code::scan`].
    pub fn to_project(&self, destination: &Destination) -> Result<Project> {
        let project = self.project_from(self.to_draft(destination)?, destination)?;
        Ok(choose_grace_periods(project, [].iter()))
    }

    /// As `to_project`, but reuses an Environment of `pools` that makes the same pods, or else adds its own to them.
    pub(crate) fn to_project_sharing(
        &self,
        destination: &Destination,
        pools: &mut Vec<Manifest>,
    ) -> Result<Project> {
        let mut draft = self.to_draft(destination)?;
        if let Some(own) = &mut draft.environment {
            let variables = own.annotation(marks::VARIABLES).map(str::to_owned);
            marks::remove_management(own);
            if let Some(names) = variables {
                own.set_annotation(marks::VARIABLES, names);
            }
            let is_alike = |pool: &&Manifest| {
                copy_environment(own, pool.name()) == copy_environment(pool, pool.name())
            };
            match pools.iter().find(is_alike) {
                Some(pool) => (*own, draft.owns_environment) = (pool.clone(), false),
                None => pools.push(own.clone()),
            }
        }
        self.project_from(draft, destination)
    }

    fn to_draft(&self, destination: &Destination) -> Result<FunctionDraft> {
        require_function_name(&self.name)?;
        let function = self.function_manifest(destination)?;
        let mut draft = match &self.code {
            Some(code) => {
                let contents = code.scan()?;
                (self.continued(&contents)?).draft_with_code(
                    function,
                    code,
                    contents,
                    destination,
                )?
            }
            None => FunctionDraft::new(function, None).with_owner(self.owner.clone()),
        };
        // The caller may also have set variables through `with_settings`.
        let mut variables = crate::variables_of(&draft.function, None);
        variables.retain(|_, _| self.present.is_none());
        variables.extend(self.variables.clone());
        draft.set_variables(&variables, destination.release)?;
        draft.health_check.clone_from(&self.health_check);
        Ok(draft)
    }

    fn project_from(&self, draft: FunctionDraft, destination: &Destination) -> Result<Project> {
        let triggers = self.triggers()?.into_iter().map(DesiredObject::new);
        let project = (draft.into_project()?.with_objects(triggers))
            .edit_manifests(|object| self.add_metadata(object))
            .with_objects(self.others.clone());
        Ok(project.in_namespace(&destination.namespace))
    }

    /// Checks only the function's code, against the runtime that it would be deployed to.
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

    fn function_manifest(&self, destination: &Destination) -> Result<Manifest> {
        let function = Function::new(&self.name, (*self.function).clone());
        let mut function = placed(&function, destination)?;
        if is_generic(&self.name) {
            function.set_annotation(marks::ORIGIN, self.origin.as_deref().unwrap_or("-"));
        }
        if let Some(time) = self.expires_at {
            function.set_annotation(marks::EXPIRES_AT, marks::format_time(time)?);
        }
        if self.choices.entry_point.is_some() {
            function.set_annotation(marks::CHOSEN_ENTRY_POINT, "true");
        }
        if let Some(present) = &self.present {
            keep_applied(&mut function, &present.function);
        }
        Ok(function)
    }

    fn add_metadata(&self, object: &mut Manifest) {
        let mut references = owner_references(object);
        references.extend(self.owner_references.clone());
        set_owner_references(object, references);
        // Fission already puts a Function's labels on its pods, and changing an Environment's restarts its pool.
        if object.kind() != Kind::Environment {
            for (key, value) in &self.labels {
                object.set_label(key, value);
            }
            for (key, value) in &self.annotations {
                object.set_annotation(key, value);
            }
        }
    }

    fn draft_with_code(
        &self,
        mut function: Manifest,
        code: &Code,
        mut contents: Contents,
        destination: &Destination,
    ) -> Result<FunctionDraft> {
        let hints = self.hints_for(destination)?;
        let mut inferred = infer(&contents, &hints)?;
        if inferred.needs_build && contents.shape() == Shape::File {
            // A builder needs the file's name, which only a zip keeps.
            contents = code.clone().zipped().scan()?;
            inferred = infer(&contents, &hints.with_source(true))?;
        } else if destination.has_registry && contents.shape() == Shape::File {
            // An image needs zipped code. Zip the file only if the chosen entry point still works afterwards.
            let zipped = code.clone().zipped().scan()?;
            let works =
                self.choices.entry_point.is_none() || self.choices.finds_entry_point(&zipped);
            if let Some(found) =
                (infer(&zipped, &hints).ok()).filter(|it| works && it.env_version > 1)
            {
                (contents, inferred) = (zipped, found);
            }
        }
        let environment = self.environment_manifest(&inferred, destination)?;
        if !inferred.entry_point.is_empty() {
            function.set("/spec/package/functionName", inferred.entry_point.as_str());
        }
        let is_anothers = environment_holder(&environment).is_some_and(|name| name != self.name);
        let mut draft =
            FunctionDraft::new(function, Some(environment)).with_owner(self.owner.clone());
        // An Environment that the deployment names is only referred to, even if this function once owned it.
        draft.owns_environment = self.environment_name().is_none();
        if is_anothers {
            // A copy keeps the other function's variables, current and future, out of this one.
            draft.copy_environment();
        }
        let role = match inferred.needs_build {
            true => ArchiveRole::Source,
            false => ArchiveRole::Deployment,
        };
        draft.set_code(role, contents, self.build_command.as_deref());
        Ok(draft)
    }

    fn environment_manifest(
        &self,
        inferred: &Inferred,
        destination: &Destination,
    ) -> Result<Manifest> {
        let named = |name: &str| {
            let spec = self.environment_spec(inferred);
            placed(&Environment::new(name, spec), destination)
        };
        match (self.environment_name(), &destination.environment) {
            (Some(_), Some(existing)) => {
                let mut existing = existing.clone();
                if environment_holder(&existing) == Some(&self.name) {
                    marks::remove_management(&mut existing);
                }
                Ok(existing)
            }
            (Some(_), None) if !self.variables.is_empty() => {
                let message = "variables need a copy of the existing environment, which was not read from a cluster";
                Err(Error::new(ErrorKind::InvalidInput, message).with_help(
                    "deploy to the cluster that has it, or let the function have an environment of its own",
                ))
            }
            (Some(name), None) => named(name),
            (None, _) => {
                let usual = own_environment_name(&self.name, inferred.needs_build);
                let live = (self.present.as_ref()).and_then(|present| present.own_environment());
                let old = live.map_or(usual.as_str(), Manifest::name);
                let name = if old == self.name { &usual } else { old };
                let mut own = copy_environment(&named(old)?, name);
                if let Some(live) = live {
                    keep_applied(&mut own, live);
                    for key in [marks::VARIABLES, marks::COPIED_FROM] {
                        (live.annotation(key)).inspect(|value| own.set_annotation(key, *value));
                    }
                }
                marks::hold_environment(&mut own, &self.name, &self.owner);
                Ok(own)
            }
        }
    }

    fn hints_for(&self, destination: &Destination) -> Result<Hints> {
        let hints = self.choices.hints();
        let (Some(name), Some(existing)) = (self.environment_name(), &destination.environment)
        else {
            return Ok(hints);
        };
        if self.choices.describe_environment() {
            let message =
                format!("the environment {name:?} has its own image, version and builder");
            return Err(Error::new(ErrorKind::InvalidInput, message)
                .with_help("name an existing environment or describe a new one, not both"));
        }
        let spec = existing.decode::<Environment>()?.spec;
        Ok((hints.with_image(&spec.runtime.image)).with_env_version(spec.version))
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
}

fn placed<K: FissionKind>(object: &K, destination: &Destination) -> Result<Manifest> {
    let mut manifest = Manifest::encode(object)?;
    manifest.set("/metadata/namespace", destination.namespace.as_str());
    Ok(manifest)
}
