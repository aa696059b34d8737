//! One function's desired state, as builder calls.

mod objects;
mod triggers;
mod update;

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::time::SystemTime;

use fission_package::Code;
use fission_types::{EnvironmentSpec, ExecutorType, FunctionSpec, MountReference};
use fission_validate::Hints;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;

use self::triggers::RouteSettings;
pub use self::triggers::changed_route;
pub use self::update::PresentFunction;
use crate::{DesiredObject, HealthCheck, Owner, Variable, Variables, origin_of};

/// One function, with its environment, package and triggers.
///
/// The image, environment version and entry point are inferred from the code unless given. The
/// other settings default to what Fission's CLI would write.
///
/// ```
/// use fission_package::Code;
/// use fission_project::{Destination, FunctionDeployment, HealthCheck};
///
/// let api = FunctionDeployment::new("api", Code::bytes("api.py", "def main():\n    return 'ok'\n"))
///     .with_route("/items")
///     .with_route("/admin/items").with_method("POST").with_host("admin.shop.example")
///     .with_schedule("@daily")
///     .with_variable("MODE", "live")
///     .with_secret_variable("API_KEY", "shop", "key")
///     .with_health_check(HealthCheck::default().with_status(200));
///
/// // An environment, a package, the function, two routes and a schedule.
/// assert_eq!(api.to_project(&Destination::new("shop"))?.objects().len(), 6);
/// # Ok::<(), fission_types::Error>(())
/// ```
#[derive(Clone)]
pub struct FunctionDeployment {
    name: String,
    owner: Owner,
    code: Option<Code>,
    origin: Option<String>,
    choices: Choices,
    build_command: Option<String>,
    existing_environment: Option<String>,
    // A pod spec takes kilobytes, and each future that holds this would keep them on a caller's stack.
    environment: Box<EnvironmentSpec>,
    function: Box<FunctionSpec>,
    earlier_routes: Vec<RouteSettings>,
    route: Option<RouteSettings>,
    schedules: Vec<String>,
    variables: Variables,
    health_check: Option<HealthCheck>,
    labels: BTreeMap<String, String>,
    annotations: BTreeMap<String, String>,
    owner_references: Vec<OwnerReference>,
    expires_at: Option<SystemTime>,
    others: Vec<DesiredObject>,
    /// The function on the cluster, if this is an update.
    present: Option<PresentFunction>,
}

/// What the caller has said about how the code is run. The rest is inferred.
#[derive(Clone, Default)]
struct Choices {
    image: Option<String>,
    env_version: Option<i64>,
    builder: Option<String>,
    entry_point: Option<String>,
    is_source: Option<bool>,
}

impl Choices {
    fn hints(&self) -> Hints {
        let hints = self.image.iter().fold(Hints::new(), Hints::with_image);
        let hints = self
            .env_version
            .into_iter()
            .fold(hints, Hints::with_env_version);
        let hints = self.builder.iter().fold(hints, Hints::with_builder);
        let hints = self.entry_point.iter().fold(hints, Hints::with_entry_point);
        self.is_source.into_iter().fold(hints, Hints::with_source)
    }

    /// Whether any choice describes a new Environment, and so would contradict an existing one.
    fn describe_environment(&self) -> bool {
        self.image.is_some() || self.env_version.is_some() || self.builder.is_some()
    }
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
        // Unless the caller sets a grace period, it is derived from the function's timeout.
        environment.termination_grace_period = None;
        Self {
            owner: Owner::function(&name),
            name,
            code,
            origin: None,
            choices: Choices::default(),
            build_command: None,
            existing_environment: None,
            environment: environment.into(),
            function: function.into(),
            earlier_routes: Vec::new(),
            route: None,
            schedules: Vec::new(),
            variables: Variables::new(),
            health_check: None,
            labels: BTreeMap::new(),
            annotations: BTreeMap::new(),
            owner_references: Vec::new(),
            expires_at: None,
            others: Vec::new(),
            present: None,
        }
    }

    /// Sets an environment variable for this function alone. The value is stored as plain text.
    #[must_use]
    pub fn with_variable(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.variables
            .insert(name.into(), Variable::Text(value.into()));
        self
    }

    /// Sets an environment variable for this function alone, from one key of a Secret.
    #[must_use]
    pub fn with_secret_variable(
        mut self,
        name: impl Into<String>,
        secret: impl Into<String>,
        key: impl Into<String>,
    ) -> Self {
        self.variables
            .insert(name.into(), Variable::secret(secret, key));
        self
    }

    /// Removes a variable, such as one that an update would otherwise keep.
    #[must_use]
    pub fn without_variable(mut self, name: &str) -> Self {
        self.variables.remove(name);
        self
    }

    /// Mounts a Secret, whose keys become files in `/secrets/NAMESPACE/NAME/`.
    #[must_use]
    pub fn with_secret(mut self, name: impl Into<String>) -> Self {
        mount(&mut self.function.secrets, name.into());
        self
    }

    /// Mounts a ConfigMap, whose keys become files in `/configs/NAMESPACE/NAME/`.
    #[must_use]
    pub fn with_config_map(mut self, name: impl Into<String>) -> Self {
        mount(&mut self.function.config_maps, name.into());
        self
    }

    /// Sets a call that the new code must pass before it gets traffic. If the call fails, the old code stays.
    #[must_use]
    pub fn with_health_check(mut self, check: HealthCheck) -> Self {
        self.health_check = Some(check);
        self
    }

    /// Marks the objects as belonging to `owner`. By default their owner is [`Owner::function`].
    #[must_use]
    pub fn with_owner(mut self, owner: Owner) -> Self {
        self.owner = owner;
        self
    }

    /// Adds an owner reference to each object. For a controller reference, see [`Owner::resource`].
    #[must_use]
    pub fn with_owner_reference(mut self, reference: OwnerReference) -> Self {
        self.owner_references.push(reference);
        self
    }

    /// Labels the function, its package and its triggers.
    #[must_use]
    pub fn with_label(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.labels.insert(key.into(), value.into());
        self
    }

    /// Annotates the function, its package and its triggers.
    #[must_use]
    pub fn with_annotation(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.annotations.insert(key.into(), value.into());
        self
    }

    /// Records the code's path, so that a generic function name such as `main` is not later reused for other code.
    #[must_use]
    pub fn with_origin(mut self, path: &Path) -> Self {
        self.origin = Some(origin_of(path));
        self
    }

    /// The entry point that the runtime calls. An empty one selects the runtime's default.
    #[must_use]
    pub fn with_entry_point(mut self, entry_point: impl Into<String>) -> Self {
        self.choices.entry_point = Some(entry_point.into());
        self
    }

    /// The runtime image of the function's own Environment.
    #[must_use]
    pub fn with_image(mut self, image: impl Into<String>) -> Self {
        self.choices.image = Some(image.into());
        self
    }

    /// The version of the function's own Environment: 1, 2 or 3.
    #[must_use]
    pub fn with_env_version(mut self, version: i64) -> Self {
        self.choices.env_version = Some(version);
        self
    }

    /// The builder image of the function's own Environment. The code is then built from source.
    #[must_use]
    pub fn with_builder(mut self, image: impl Into<String>) -> Self {
        self.choices.builder = Some(image.into());
        self.with_source(true)
    }

    /// Whether the cluster builds the code from source. By default it builds only code that must be compiled.
    #[must_use]
    pub fn with_source(mut self, is_source: bool) -> Self {
        self.choices.is_source = Some(is_source);
        self
    }

    /// Builds the code from source, with `command` instead of the builder's default command.
    #[must_use]
    pub fn with_build_command(mut self, command: impl Into<String>) -> Self {
        self.build_command = Some(command.into());
        self.with_source(true)
    }

    /// Uses an existing Environment, which is never edited or deleted, instead of creating one. If that Environment
    /// belongs to another function, this function gets a copy without the other's variables.
    #[must_use]
    pub fn with_environment(mut self, name: impl Into<String>) -> Self {
        self.existing_environment = Some(name.into());
        self
    }

    /// Changes the settings of the function's own Environment, such as the grace period. Image, version and builder are
    /// filled in afterwards.
    #[must_use]
    pub fn with_environment_settings(
        mut self,
        change: impl FnOnce(EnvironmentSpec) -> EnvironmentSpec,
    ) -> Self {
        *self.environment = change(*self.environment);
        self
    }

    /// Runs the function on `executor`, at that executor's default scale.
    #[must_use]
    pub fn with_executor(mut self, executor: ExecutorType) -> Self {
        self.function.invoke_strategy = FunctionSpec::new(executor).invoke_strategy;
        self
    }

    /// Changes the function's settings, such as timeouts, scale and mounted Secrets. Environment,
    /// package and entry point are filled in afterwards.
    #[must_use]
    pub fn with_settings(mut self, change: impl FnOnce(FunctionSpec) -> FunctionSpec) -> Self {
        *self.function = change(*self.function);
        self
    }

    /// Annotates the function to expire at `time`. It stays until a tool removes expired functions.
    #[must_use]
    pub fn with_expiry(mut self, time: SystemTime) -> Self {
        self.expires_at = Some(time);
        self
    }

    /// Deploys another object with the function, such as a queue trigger.
    #[must_use]
    pub fn with_object(mut self, object: DesiredObject) -> Self {
        self.others.push(object);
        self
    }

    /// The function's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The name of the existing Environment that the function uses. `None` if it gets one of its own.
    pub fn environment_name(&self) -> Option<&str> {
        let kept = (self.present.as_ref()).filter(|_| !self.choices.describe_environment());
        (self.existing_environment.as_deref())
            .or(kept.and_then(PresentFunction::shared_environment))
    }

    /// The owner that the function's objects are marked with.
    pub fn owner(&self) -> &Owner {
        &self.owner
    }
}

/// The mount's namespace is filled in later, from the function's.
fn mount(mounts: &mut Vec<MountReference>, name: String) {
    if !mounts.iter().any(|mount| mount.name == name) {
        mounts.push(MountReference::new("", name));
    }
}

/// Omits the values of variables.
impl fmt::Debug for FunctionDeployment {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("FunctionDeployment")
            .field("name", &self.name)
            .field("owner", &self.owner)
            .field("variables", &self.variables.keys())
            .finish_non_exhaustive()
    }
}
