//! The `fission.io/v1` custom resources and Fission's vocabulary. No I/O.
//!
//! Each kind implements [`kube::Resource`], so `kube::Api<Function>` and kube's controller runtime work with it. A
//! [`Manifest`] holds an object as JSON, and so keeps unknown keys. A program that needs only these types can depend on
//! [`fission_types`] alone, whose page has an example.

pub use fission_types::{
    AliasTarget, ArchiveType, BuildStatus, CanaryConfig, CanaryConfigSpec, CanaryConfigStatus,
    CanaryPhase, Checksum, ChecksumAlgorithm, ConditionStatus, CorsConfig, Credential, Diagnostic,
    Environment, EnvironmentBuilder, EnvironmentReference, EnvironmentRuntime, EnvironmentSpec,
    Error, ErrorKind, ExecutionStrategy, ExecutorType, FailureType, FissionKind, FissionTenant,
    FissionTenantSpec, Function, FunctionAlias, FunctionAliasSpec, FunctionAliasStatus,
    FunctionPackage, FunctionReference, FunctionReferenceType, FunctionSpec, FunctionStatus,
    FunctionVersion, FunctionVersionSpec, FunctionsPerContainer, GatewayConfig, GatewayReference,
    GoDuration, HttpMethod, HttpTrigger, HttpTriggerSpec, ImageReference, IngressConfig,
    InvocationConfig, InvocationDestination, InvocationMode, InvokeStrategy, Kind,
    KubernetesWatchTrigger, KubernetesWatchTriggerSpec, LITERAL_LIMIT, Literal, Manifest,
    MessageQueueTrigger, MessageQueueTriggerSpec, MessageQueueType, MountReference, ObjectId,
    OciArchive, Package, PackageArchive, PackageReference, PackageSpec, PackageStatus,
    ProvisionedConcurrency, ProvisionedWindow, QueueConsumer, Release, Result, RetryPolicy, Route,
    RouteConfig, RouteMatch, RouteProvider, RouteTemplate, Runtime, Severity, StateConfig,
    StickyConfig, StickySource, StrategyType, StreamingConfig, StreamingProtocol, TimeTrigger,
    TimeTriggerSpec, ToolConfig, TopicReference, VersioningConfig, VersioningMode, Workflow,
    WorkflowBranch, WorkflowBranchState, WorkflowCatch, WorkflowChoice, WorkflowComparison,
    WorkflowRetention, WorkflowRun, WorkflowRunEvent, WorkflowRunPhase, WorkflowRunSpec,
    WorkflowRunStatus, WorkflowSpec, WorkflowState, WorkflowStateType, absolute_path, is_dns_label,
    is_dns_subdomain,
};
