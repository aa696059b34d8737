use k8s_openapi::api::autoscaling::v2::{HorizontalPodAutoscalerBehavior, MetricSpec};
use k8s_openapi::api::core::v1::{
    Container, ContainerPort, EnvFromSource, EnvVar, PodSpec, ResourceRequirements,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;

use super::{
    EnvironmentReference, InvocationConfig, ProvisionedConcurrency, StateConfig, StreamingConfig,
    ToolConfig, VersioningConfig,
};
use crate::wire::{non_blank, open_enum, wire_struct};

wire_struct! {
    /// The settings of a [`Function`].
    #[derive(kube::CustomResource)]
    #[kube(group = "fission.io", version = "v1", kind = "Function")]
    #[kube(plural = "functions", shortname = "fn", namespaced, status = "FunctionStatus")]
    #[kube(derive = "Default", derive = "PartialEq", attr = "non_exhaustive")]
    #[kube(doc = "An entry point into a package, or a container, that Fission runs on request.")]
    pub struct FunctionSpec {
        /// The Environment that runs the code. Blank for a container function.
        "environment" => environment: EnvironmentReference,
        /// The code and its entry point. Blank for a container function.
        "package" => package: FunctionPackage,
        /// The executor and the scale.
        "InvokeStrategy" => invoke_strategy: InvokeStrategy,
        /// Secrets mounted as files under `/secrets`.
        "secrets" => secrets: Vec<MountReference>,
        /// ConfigMaps mounted as files under `/configs`.
        "configmaps" => config_maps: Vec<MountReference>,
        /// CPU and memory. The poolmgr executor uses the environment's instead.
        "resources" => resources: Option<ResourceRequirements>,
        /// Seconds that a call may take. 0 means 60.
        "functionTimeout" => function_timeout: Option<i64>,
        /// Seconds without a call after which a pod is removed.
        "idletimeout" => idle_timeout: Option<i64>,
        /// The maximum number of poolmgr pods. 0 means 500.
        "concurrency" => concurrency: Option<i64>,
        /// The maximum number of concurrent calls to one poolmgr pod. 0 means 1.
        "requestsPerPod" => requests_per_pod: Option<i64>,
        /// Discards each poolmgr pod after one call.
        "onceOnly" => once_only: Option<bool>,
        /// How many poolmgr pods with the code loaded are kept after the idle timeout.
        "retainPods" => retain_pods: Option<i64>,
        /// The pod of a container function. The other executors ignore it.
        "podspec" => pod_spec: Option<PodSpec>,
        /// Streams the reply to the caller as the function writes it. Since v1.26.
        "streaming" => streaming: Option<StreamingConfig>,
        /// Offers the function as an MCP tool. Since v1.26.
        "tool" => tool: Option<ToolConfig>,
        /// Environment variables, for the newdeploy and container executors. Only on main.
        "env" => env: Vec<EnvVar>,
        /// Secrets and ConfigMaps read as environment variables, for newdeploy and container. Only on main.
        "envFrom" => env_from: Vec<EnvFromSource>,
        /// Publishes immutable versions. Only on main.
        "versioning" => versioning: Option<VersioningConfig>,
        /// Gives the function a key-value store. Only on main.
        "state" => state: Option<StateConfig>,
        /// Retries and destinations of asynchronous calls. Only on main.
        "invocation" => invocation: Option<InvocationConfig>,
        /// Keeps poolmgr pods loaded ahead of calls. Only on main.
        "provisionedConcurrency" => provisioned_concurrency: Option<ProvisionedConcurrency>,
    }

    /// The code that a function runs.
    pub struct FunctionPackage {
        /// The package.
        "packageref" => reference: Option<PackageReference>,
        /// The entry point, in the runtime's own notation, such as `main.main` for Python.
        "functionName" => entry_point: Option<String>,
    }

    /// Names a Package.
    pub struct PackageReference {
        /// The Package's namespace. Since v1.24 this must be blank or the function's own.
        "namespace" => namespace: Option<String>,
        /// The Package's name.
        "name" => name: Option<String>,
        /// The Package's `resourceVersion`. Changing it replaces the function's pods, but selects no older code.
        "resourceversion" => resource_version: Option<String>,
    }

    /// Names a Secret or ConfigMap that a function reads as files.
    pub struct MountReference {
        /// The namespace of the Secret or ConfigMap. It must be the function's own.
        "namespace" => namespace: String,
        /// The name of the Secret or ConfigMap. Fission refuses a name with a dot.
        "name" => name: String,
        /// The folder under `/secrets` or `/configs` to use instead of `<namespace>/<name>`. Only on main.
        "mountPath" => mount_path: Option<String>,
    }

    /// How a function is run.
    pub struct InvokeStrategy {
        /// The type of strategy. Fission has only `execution`.
        "StrategyType" => strategy_type: Option<StrategyType>,
        /// The executor and its scale.
        "ExecutionStrategy" => execution: Option<ExecutionStrategy>,
    }

    /// A function's executor and scale.
    pub struct ExecutionStrategy {
        /// The executor that creates the pods. Blank means poolmgr.
        "ExecutorType" => executor: Option<ExecutorType>,
        /// The minimum number of replicas, for newdeploy and container.
        "MinScale" => min_scale: Option<i64>,
        /// The maximum number of replicas, for newdeploy and container.
        "MaxScale" => max_scale: Option<i64>,
        /// The CPU utilisation that the autoscaler aims for. `hpaMetrics` supersedes it.
        "TargetCPUPercent" => target_cpu_percent: Option<i64>,
        /// Seconds that loading the code may take.
        "SpecializationTimeout" => specialization_timeout: Option<i64>,
        /// What the autoscaler measures.
        "hpaMetrics" => hpa_metrics: Vec<MetricSpec>,
        /// How quickly the autoscaler reacts.
        "hpaBehavior" => hpa_behavior: Option<HorizontalPodAutoscalerBehavior>,
    }

    /// What the executor reports about a [`Function`]. Since v1.24.
    pub struct FunctionStatus {
        /// The generation of the spec that the executor last acted on.
        "observedGeneration" => observed_generation: Option<i64>,
        /// The conditions that the executor reports.
        "conditions" => conditions: Vec<Condition>,
        /// The number of provisioned pods that have loaded the code. Only on main.
        "provisionedReady" => provisioned_ready: Option<i64>,
        /// The target number of provisioned pods, after the cluster's limit is applied. Only on main.
        "provisionedTarget" => provisioned_target: Option<i64>,
        /// The number of provisioned pods that the spec asks for, before the cluster's limit. Only on main.
        "provisionedSpecTarget" => provisioned_spec_target: Option<i64>,
    }
}

open_enum! {
    /// The kind of an [`InvokeStrategy`].
    pub enum StrategyType {
        /// Run by an executor.
        Execution = "execution",
    }

    /// The executor: the part of Fission that creates a function's pods.
    pub enum ExecutorType {
        /// Loads the code into a warm pod of the environment's pool.
        Poolmgr = "poolmgr",
        /// Gives the function a Deployment of the environment's image.
        Newdeploy = "newdeploy",
        /// Gives the function a Deployment of its own image.
        Container = "container",
    }
}

impl FunctionSpec {
    /// A function on `executor`, with the timeouts and scale that Fission's CLI would write.
    pub fn new(executor: ExecutorType) -> Self {
        let scale = i64::from(executor != ExecutorType::Poolmgr);
        let execution = ExecutionStrategy::default()
            .with_executor(executor)
            .with_min_scale(scale)
            .with_max_scale(scale)
            .with_specialization_timeout(120);
        let strategy = InvokeStrategy::default()
            .with_strategy_type(StrategyType::Execution)
            .with_execution(execution);
        Self::default()
            .with_invoke_strategy(strategy)
            .with_function_timeout(60)
            .with_idle_timeout(120)
            .with_concurrency(500)
            .with_requests_per_pod(1)
    }

    /// Creates the spec of a container function called `name`, whose `image` serves HTTP on `port`. The pod gets what
    /// Fission requires: exactly one container, exactly one port and a grace period.
    pub fn container(name: impl Into<String>, image: impl Into<String>, port: u16) -> Self {
        let port = ContainerPort {
            name: Some("http-env".into()),
            container_port: port.into(),
            ..Default::default()
        };
        let container = Container {
            name: name.into(),
            image: Some(image.into()),
            ports: Some(vec![port]),
            ..Default::default()
        };
        let spec = Self::new(ExecutorType::Container);
        let pod = PodSpec {
            containers: vec![container],
            termination_grace_period_seconds: Some(spec.grace_period_seconds()),
            ..Default::default()
        };
        spec.with_pod_spec(pod)
    }

    /// Sets the minimum and maximum number of replicas, for the newdeploy and container executors.
    pub fn with_scale(mut self, least: i64, most: i64) -> Self {
        let execution = self.invoke_strategy.execution.get_or_insert_default();
        (execution.min_scale, execution.max_scale) = (Some(least), Some(most));
        self
    }

    /// The executor in effect: poolmgr when none is named.
    pub fn executor(&self) -> ExecutorType {
        let execution = self.invoke_strategy.execution.as_ref();
        let named = execution.and_then(|execution| execution.executor.clone());
        named
            .filter(|executor| !executor.as_str().is_empty())
            .unwrap_or(ExecutorType::Poolmgr)
    }

    /// The minimum number of replicas, or 0 if none is set.
    pub fn min_scale(&self) -> i64 {
        let execution = self.invoke_strategy.execution.as_ref();
        execution
            .and_then(|execution| execution.min_scale)
            .unwrap_or_default()
    }

    /// The timeout of a call in seconds, or Fission's default of 60 if none is set.
    pub fn timeout_seconds(&self) -> i64 {
        self.function_timeout
            .filter(|seconds| *seconds > 0)
            .unwrap_or(60)
    }

    /// The timeout for loading the code, in seconds. Fission raises anything lower to its default of 120.
    pub fn load_timeout_seconds(&self) -> i64 {
        let execution = self.invoke_strategy.execution.as_ref();
        let seconds = execution.and_then(|execution| execution.specialization_timeout);
        seconds.unwrap_or_default().max(120)
    }

    /// A termination grace period, in seconds, that lets any call finish. It is the call timeout plus five seconds for
    /// the router to stop sending new calls.
    pub fn grace_period_seconds(&self) -> i64 {
        self.timeout_seconds().saturating_add(5)
    }

    /// The package's name, unless it is absent or blank.
    pub fn package_name(&self) -> Option<&str> {
        non_blank(&self.package.reference.as_ref()?.name)
    }

    /// The entry point, empty when none is named.
    pub fn entry_point(&self) -> &str {
        self.package.entry_point.as_deref().unwrap_or_default()
    }
}

impl PackageReference {
    /// Refers to the Package `name` in `namespace`.
    pub fn new(namespace: impl Into<String>, name: impl Into<String>) -> Self {
        Self::default().with_namespace(namespace).with_name(name)
    }
}

impl MountReference {
    /// Refers to the Secret or ConfigMap `name` in `namespace`.
    pub fn new(namespace: impl Into<String>, name: impl Into<String>) -> Self {
        Self::default().with_namespace(namespace).with_name(name)
    }
}
