//! The `fission.io/v1` custom resources.

mod canary;
mod common;
mod environment;
mod event_triggers;
mod function;
mod function_options;
mod http_trigger;
mod literal;
mod package;
mod tenant;
mod versions;
mod workflow;
mod workflow_run;

pub use canary::{CanaryConfig, CanaryConfigSpec, CanaryConfigStatus, CanaryPhase, FailureType};
pub use common::{
    ConditionStatus, EnvironmentReference, FunctionReference, FunctionReferenceType,
    MessageQueueType, RetryPolicy,
};
pub use environment::{
    Environment, EnvironmentBuilder, EnvironmentRuntime, EnvironmentSpec, FunctionsPerContainer,
};
pub use event_triggers::{
    KubernetesWatchTrigger, KubernetesWatchTriggerSpec, MessageQueueTrigger,
    MessageQueueTriggerSpec, QueueConsumer, TimeTrigger, TimeTriggerSpec,
};
pub use function::{
    ExecutionStrategy, ExecutorType, Function, FunctionPackage, FunctionSpec, FunctionStatus,
    InvokeStrategy, MountReference, PackageReference, StrategyType,
};
pub use function_options::{
    InvocationConfig, InvocationDestination, ProvisionedConcurrency, ProvisionedWindow,
    StateConfig, StickyConfig, StickySource, StreamingConfig, StreamingProtocol, ToolConfig,
    TopicReference, VersioningConfig, VersioningMode,
};
pub use http_trigger::{
    CorsConfig, GatewayConfig, GatewayReference, HttpMethod, HttpTrigger, HttpTriggerSpec,
    IngressConfig, InvocationMode, RouteConfig, RouteProvider,
};
pub use literal::{LITERAL_LIMIT, Literal};
pub use package::{
    ArchiveType, BuildStatus, Checksum, ChecksumAlgorithm, OciArchive, Package, PackageArchive,
    PackageSpec, PackageStatus,
};
pub use tenant::{FissionTenant, FissionTenantSpec};
pub use versions::{
    AliasTarget, FunctionAlias, FunctionAliasSpec, FunctionAliasStatus, FunctionVersion,
    FunctionVersionSpec,
};
pub use workflow::{
    Workflow, WorkflowBranch, WorkflowBranchState, WorkflowCatch, WorkflowChoice,
    WorkflowComparison, WorkflowRetention, WorkflowSpec, WorkflowState, WorkflowStateType,
};
pub use workflow_run::{
    WorkflowRun, WorkflowRunEvent, WorkflowRunPhase, WorkflowRunSpec, WorkflowRunStatus,
};
