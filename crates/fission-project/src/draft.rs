use std::fmt;

use fission_package::{ArchiveRole, Contents};
use fission_types::{
    EnvironmentReference, Error, ErrorKind, Kind, Manifest, PackageReference, Result,
};
use serde_json::json;

use crate::naming::{derived_environment_name, require_function_name};
use crate::variables::remove_own_variables;
use crate::{DesiredObject, HealthCheck, Owner, Project, derived_name, environment_holder, marks};

/// A Function with its Environment and code, while they are being assembled or edited.
///
/// This is the layer below [`FunctionDeployment`](crate::FunctionDeployment), for changing a
/// function that already exists. Code always goes into a package of its own, named after its content.
#[derive(Clone)]
pub struct FunctionDraft {
    pub(crate) function: Manifest,
    pub(crate) environment: Option<Manifest>,
    /// Whether the environment is the function's own, and so part of the project.
    pub(crate) owns_environment: bool,
    pub(crate) health_check: Option<HealthCheck>,
    owner: Owner,
    code: Option<DraftCode>,
    function_as_read: Option<Manifest>,
    environment_as_read: Option<Manifest>,
}

#[derive(Clone)]
struct DraftCode {
    role: ArchiveRole,
    contents: Contents,
    build_command: Option<String>,
}

impl FunctionDraft {
    /// Starts a function that is to be created or replaced. If `environment` is marked as this function's own, it is
    /// deployed with the function. Otherwise the function only refers to it.
    pub fn new(function: Manifest, environment: Option<Manifest>) -> Self {
        let holder = environment.as_ref().and_then(environment_holder);
        let owner = match Owner::of(&function) {
            owner @ (Owner::Project { .. } | Owner::Resource { .. }) => owner,
            // New objects cannot belong to a spec project, whose files must declare all that it owns.
            _ => Owner::function(function.name()),
        };
        Self {
            owns_environment: holder == Some(function.name()),
            function,
            environment,
            health_check: None,
            owner,
            code: None,
            function_as_read: None,
            environment_as_read: None,
        }
    }

    /// Starts a change to an existing function. Pass it and its Environment as they were read from the cluster.
    pub fn edit(function: Manifest, environment: Option<Manifest>) -> Self {
        Self {
            function_as_read: Some(function.clone()),
            environment_as_read: environment.clone(),
            ..Self::new(function, environment)
        }
    }

    pub(crate) fn with_owner(self, owner: Owner) -> Self {
        Self { owner, ..self }
    }

    /// The draft's Environment, if it belongs to this function and is not shared.
    pub fn own_environment_mut(&mut self) -> Option<&mut Manifest> {
        self.environment.as_mut().filter(|_| self.owns_environment)
    }

    /// The draft's Function.
    pub fn function_mut(&mut self) -> &mut Manifest {
        &mut self.function
    }

    /// The name of the environment that the function will use.
    pub fn environment_name(&self) -> Option<&str> {
        self.environment.as_ref().map(Manifest::name)
    }

    /// Sets the function's code. `role` says whether it is source to build or ready to run. For source, `build_command`
    /// replaces the Environment's build command.
    pub fn set_code(&mut self, role: ArchiveRole, contents: Contents, build_command: Option<&str>) {
        self.code = Some(DraftCode {
            role,
            contents,
            build_command: build_command.map(str::to_owned),
        });
    }

    /// Gives the function a copy of its current Environment as its own. If the original belongs to a function, the copy
    /// omits that function's variables.
    pub fn copy_environment(&mut self) {
        let name = &*derived_environment_name(self.function.name());
        let Some(mut base) = self.environment.take() else {
            return;
        };
        remove_own_variables(&mut base);
        let mut copy = copy_environment(&base, name);
        copy.set("/metadata/namespace", self.function.namespace());
        copy.set_annotation(
            marks::COPIED_FROM,
            base.annotation(marks::COPIED_FROM).unwrap_or(base.name()),
        );
        marks::hold_environment(&mut copy, self.function.name(), &self.owner);
        self.environment = Some(copy);
        self.owns_environment = true;
    }

    /// Turns the draft into a project: the Function, its own Environment if any, and a Package for new code.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidInput`] for an invalid name, or code without an environment.
    pub fn into_project(mut self) -> Result<Project> {
        if self.function_as_read.is_none() {
            require_function_name(self.function.name())?;
        }
        let namespace = self.function.namespace().to_owned();
        let mut objects = Vec::new();
        if let Some(environment) = &self.environment {
            self.function.set(
                "/spec/environment",
                json!(EnvironmentReference::new(&namespace, environment.name())),
            );
            if self.owns_environment {
                let as_read = self
                    .environment_as_read
                    .take()
                    .filter(|read| read.name() == environment.name());
                objects.push(desired(as_read, environment.clone()));
            }
        }
        let warnings = self
            .code
            .as_ref()
            .map(|code| code.contents.warnings().to_vec())
            .unwrap_or_default();
        if let Some(code) = self.code.take() {
            let package = self.revision(code)?;
            self.function.set(
                "/spec/package/packageref",
                json!(PackageReference::new(&namespace, package.id().name)),
            );
            objects.push(package);
        }
        let mut function = desired(self.function_as_read, self.function);
        function.health_check = self.health_check;
        objects.push(function);
        Ok(Project::new(self.owner)
            .with_objects(objects)
            .with_diagnostics(warnings))
    }

    fn revision(&self, code: DraftCode) -> Result<DesiredObject> {
        let environment = self.environment.as_ref().ok_or_else(|| {
            Error::new(
                ErrorKind::InvalidInput,
                "it has no environment to run code in",
            )
            .with_object(self.function.id())
        })?;
        let digest = code.contents.digest().to_string();
        let mut identity = vec![digest.as_str(), environment.name()];
        let build_command = code
            .build_command
            .as_deref()
            .filter(|_| code.role == ArchiveRole::Source);
        if code.role == ArchiveRole::Source {
            let builder = ["/spec/builder/image", "/spec/builder/command"]
                .map(|field| environment.text(field).unwrap_or_default());
            identity.extend(
                builder
                    .into_iter()
                    .chain([build_command.unwrap_or_default()]),
            );
        }
        let mut package = Manifest::of_kind(
            Kind::Package,
            json!({
                "metadata": {"name": derived_name(self.function.name(), &identity), "namespace": self.function.namespace()},
                "spec": {"environment": self.function.get("/spec/environment")},
            }),
        );
        package.set_label(
            marks::REVISION_OF,
            marks::revision_label(self.function.name()),
        );
        if let Some(command) = build_command {
            package.set("/spec/buildcmd", command);
        }
        Ok(DesiredObject::new(package).with_code(code.role, code.contents))
    }
}

/// Omits the objects, which hold the values of variables.
impl fmt::Debug for FunctionDraft {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("FunctionDraft")
            .field("id", &self.function.id())
            .finish_non_exhaustive()
    }
}

/// Copies the Environment `base` under another name and with no owner. The copy makes the same pods.
pub fn copy_environment(base: &Manifest, name: &str) -> Manifest {
    // Labels and annotations are kept: Fission puts them on the pods, where they select identities and sidecars.
    let mut copy = DesiredObject::new(base.clone()).manifest;
    marks::remove_management(&mut copy);
    copy.set("/metadata/name", name);
    // Fission finds the runtime container by the environment's name.
    let listed = (0..).map(|index| format!("/spec/runtime/podspec/containers/{index}"));
    let listed = listed.take_while(|container| base.get(container).is_some());
    for container in listed.chain(["/spec/runtime/container".to_owned()]) {
        let pointer = format!("{container}/name");
        if copy.text(&pointer) == Some(base.name()) {
            copy.set(&pointer, name);
        }
    }
    copy
}

fn desired(as_read: Option<Manifest>, manifest: Manifest) -> DesiredObject {
    match as_read {
        Some(read) => DesiredObject::edit(read, manifest),
        None => DesiredObject::new(manifest),
    }
}
