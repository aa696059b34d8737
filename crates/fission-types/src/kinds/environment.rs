use k8s_openapi::api::core::v1::{Container, PodSpec, ResourceRequirements};

use super::{ConditionStatus, FunctionSpec};
use crate::wire::{non_blank, open_enum, wire_struct};

wire_struct! {
    /// The settings of an [`Environment`].
    #[derive(kube::CustomResource)]
    #[kube(group = "fission.io", version = "v1", kind = "Environment")]
    #[kube(plural = "environments", namespaced, status = "ConditionStatus")]
    #[kube(derive = "Default", derive = "PartialEq", attr = "non_exhaustive")]
    #[kube(doc = "A language runtime, with the builder that prepares code for it.")]
    pub struct EnvironmentSpec {
        /// The interface version: 1 loads one file, 2 adds archives and builders, and 3 adds `poolsize`.
        "version" => version: i64,
        /// The container that runs the functions.
        "runtime" => runtime: EnvironmentRuntime,
        /// The container that builds source packages. If it names no image, there is no builder.
        "builder" => builder: Option<EnvironmentBuilder>,
        /// CPU and memory of each function pod, unless the function sets its own.
        "resources" => resources: Option<ResourceRequirements>,
        /// How many idle pods are kept warm. Versions below 3 always keep three.
        "poolsize" => pool_size: Option<i64>,
        /// Seconds that a stopping pod keeps answering. Left out, it is 0 up to v1.27 and 90 on main.
        "terminationGracePeriod" => termination_grace_period: Option<i64>,
        /// Passes an archive to the runtime without unzipping it. A jar needs this.
        "keeparchive" => keep_archive: Option<bool>,
        /// The Secret used to pull the images.
        "imagepullsecret" => image_pull_secret: Option<String>,
        /// Whether one pod may load several functions.
        "allowedFunctionsPerContainer" => functions_per_container: Option<FunctionsPerContainer>,
        /// Lets pods reach outside an Istio mesh.
        "allowAccessToExternalNetwork" => allow_external_network: Option<bool>,
    }

    /// The container that runs an environment's functions.
    pub struct EnvironmentRuntime {
        /// The runtime image.
        "image" => image: String,
        /// Merged into the runtime container. Variables for every function go here.
        "container" => container: Option<Container>,
        /// Merged into each function pod.
        "podspec" => pod_spec: Option<PodSpec>,
    }

    /// The container that builds an environment's source packages.
    pub struct EnvironmentBuilder {
        /// The builder image.
        "image" => image: Option<String>,
        /// The command for packages that name none. It is split on spaces and run without a shell.
        "command" => command: Option<String>,
        /// Merged into the builder container.
        "container" => container: Option<Container>,
        /// Merged into the builder pod.
        "podspec" => pod_spec: Option<PodSpec>,
    }
}

open_enum! {
    /// How many functions one runtime pod may load.
    pub enum FunctionsPerContainer {
        /// A pod loads one function.
        Single = "single",
        /// A pod loads any number of functions.
        Infinite = "infinite",
    }
}

impl EnvironmentSpec {
    /// Creates an environment on `image`, at version 3 with a pool of 3, as Fission's CLI would write it. Its grace
    /// period is longer than the default call timeout, so that replacing a pod interrupts no call.
    pub fn new(image: impl Into<String>) -> Self {
        Self::default()
            .with_version(3)
            .with_runtime(EnvironmentRuntime::default().with_image(image))
            .with_pool_size(3)
            .with_termination_grace_period(FunctionSpec::default().grace_period_seconds())
            .with_keep_archive(false)
    }

    /// The number of warm pods kept for poolmgr functions. Below version 3 this is always three.
    pub fn pool_size(&self) -> i64 {
        match self.version {
            ..3 => 3,
            _ => self.pool_size.unwrap_or_default(),
        }
    }

    /// Whether the environment keeps any warm pods.
    pub fn has_pool(&self) -> bool {
        self.pool_size() > 0
    }

    /// The builder image, if this environment gets a builder. Version 1 never does.
    pub fn builder_image(&self) -> Option<&str> {
        let builder = self.builder.as_ref().filter(|_| self.version != 1)?;
        non_blank(&builder.image)
    }
}

impl EnvironmentBuilder {
    /// A builder on `image`, with the command that Fission's CLI gives it.
    pub fn new(image: impl Into<String>) -> Self {
        Self::default().with_image(image).with_command("build")
    }
}
