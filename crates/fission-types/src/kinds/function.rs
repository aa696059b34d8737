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
    #[kube(group = "fission.io", version = "v1", kind = "Function", plural = "functions", shortname = "fn", namespaced, status = "FunctionStatus")]
    #[kube(derive = "Default", derive = "PartialEq", attr = "non_exhaustive")]
    #[kube(doc = "An entry point into a package, or a container, that Fission runs on request.")]
    pub struct FunctionSpec {
        /// The runtime. Blank for a container function.
        "environment" => environment: EnvironmentReference,
        /// The code and its entry point. Blank for a container function.
        "package" => package: FunctionPackage,
        /// How pods are made and scaled.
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
        /// The most poolmgr pods at once. 0 means 500.
        "concurrency" => concurrency: Option<i64>,
        /// The most calls that one poolmgr pod handles at once. 0 means 1.
        "requestsPerPod" => requests_per_pod: Option<i64>,
        /// Discards each poolmgr pod after one call.
        "onceOnly" => once_only: Option<bool>,
        /// How many loaded poolmgr pods outlive the idle timeout.
        "retainPods" => retain_pods: Option<i64>,
        /// The pod of a container function. The other executors ignore it.
        "podspec" => pod_spec: Option<PodSpec>,
        /// Passes the reply on as it is written. Since v1.26.
        "streaming" => streaming: Option<StreamingConfig>,
        /// Offers the function as an MCP tool. Since v1.26.
        "tool" => tool: Option<ToolConfig>,
        /// Variables, for the newdeploy and container executors. Only on main.
        "env" => env: Vec<EnvVar>,
        /// Secrets and ConfigMaps read as variables, for the same executors. Only on main.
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
        /// What the runtime calls, in that runtime's notation.
        "functionName" => entry_point: Option<String>,
    }

    /// Names a Package.
    pub struct PackageReference {
        /// Its namespace. Since v1.24 this must be blank or the function's own.
        "namespace" => namespace: Option<String>,
        /// Its name.
        "name" => name: Option<String>,
        /// A stamp whose change replaces the function's pods. It pins nothing.
        "resourceversion" => resource_version: Option<String>,
    }

    /// Names a Secret or ConfigMap that a function reads as files.
    pub struct MountReference {
        /// Its namespace, which must be the function's own.
        "namespace" => namespace: String,
        /// Its name. A name with a dot is refused.
        "name" => name: String,
        /// The folder below the mount root, instead of namespace and name. Only on main.
        "mountPath" => mount_path: Option<String>,
    }

    /// How a function is run.
    pub struct InvokeStrategy {
        /// Which strategy applies. Fission has one.
        "StrategyType" => strategy_type: Option<StrategyType>,
        /// The executor and its scale.
        "ExecutionStrategy" => execution: Option<ExecutionStrategy>,
    }

    /// A function's executor and scale.
    pub struct ExecutionStrategy {
        /// What makes the pods. Blank means poolmgr.
        "ExecutorType" => executor: Option<ExecutorType>,
        /// The fewest replicas, for newdeploy and container.
        "MinScale" => min_scale: Option<i64>,
        /// The most replicas, for newdeploy and container.
        "MaxScale" => max_scale: Option<i64>,
        /// The CPU use that the autoscaler aims for. Metrics supersede it.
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
        /// What the executor found.
        "conditions" => conditions: Vec<Condition>,
        /// Provisioned pods that are loaded. Only on main.
        "provisionedReady" => provisioned_ready: Option<i64>,
        /// Provisioned pods aimed for, after the cluster's cap. Only on main.
        "provisionedTarget" => provisioned_target: Option<i64>,
        /// Provisioned pods asked for, before that cap. Only on main.
        "provisionedSpecTarget" => provisioned_spec_target: Option<i64>,
    }
}

open_enum! {
    /// The kind of an [`InvokeStrategy`].
    pub enum StrategyType {
        /// Run by an executor.
        Execution = "execution",
    }

    /// What makes a function's pods.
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

    /// The function `name` as a container of `image` that serves HTTP on `port`, with the one
    /// container, the one port and the grace period that Fission needs.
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

    /// The fewest and the most replicas, under newdeploy or as a container.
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

    /// The fewest replicas in effect.
    pub fn min_scale(&self) -> i64 {
        let execution = self.invoke_strategy.execution.as_ref();
        execution
            .and_then(|execution| execution.min_scale)
            .unwrap_or_default()
    }

    /// The seconds that a call may take, Fission's default included.
    pub fn timeout_seconds(&self) -> i64 {
        self.function_timeout
            .filter(|seconds| *seconds > 0)
            .unwrap_or(60)
    }

    /// The seconds that loading the code may take. Fission allows no less than its default.
    pub fn load_timeout_seconds(&self) -> i64 {
        let execution = self.invoke_strategy.execution.as_ref();
        let seconds = execution.and_then(|execution| execution.specialization_timeout);
        seconds.unwrap_or_default().max(120)
    }

    /// A grace period that outlasts any call: the timeout, and a few seconds for the router to
    /// stop sending new ones.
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
