use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use serde_json::Value;

use crate::wire::{open_enum, wire_struct};

wire_struct! {
    /// What a [`WorkflowRun`] runs. It cannot change.
    #[derive(kube::CustomResource)]
    #[kube(group = "fission.io", version = "v1", kind = "WorkflowRun")]
    #[kube(plural = "workflowruns", shortname = "wfr", namespaced, status = "WorkflowRunStatus")]
    #[kube(derive = "Default", derive = "PartialEq", attr = "non_exhaustive")]
    #[kube(doc = "One execution of a workflow. Only on main.")]
    pub struct WorkflowRunSpec {
        /// The Workflow's name.
        "workflowRef" => workflow: String,
        /// The Workflow's generation when the run was made.
        "workflowGeneration" => workflow_generation: Option<i64>,
        /// The input of the first state, at most 256 KiB.
        "input" => input: Option<Value>,
    }

    /// The progress of a [`WorkflowRun`].
    pub struct WorkflowRunStatus {
        /// The generation of the spec that the controller last acted on.
        "observedGeneration" => observed_generation: Option<i64>,
        /// The conditions that the controller reports.
        "conditions" => conditions: Vec<Condition>,
        /// The phase of the run.
        "phase" => phase: Option<WorkflowRunPhase>,
        /// The states that are running.
        "activeStates" => active_states: Vec<String>,
        /// When the run started.
        "startedAt" => started_at: Option<Time>,
        /// When the run finished.
        "finishedAt" => finished_at: Option<Time>,
        /// The run's result, if it is small enough to store in the status.
        "output" => output: Option<Value>,
        /// Where the result is stored if it is too large for `output`.
        "outputRef" => output_reference: Option<String>,
        /// The type of the error that ended the run.
        "errorType" => error_type: Option<String>,
        /// The text of the error that ended the run.
        "cause" => cause: Option<String>,
        /// The latest events of the run's history.
        "recentEvents" => recent_events: Vec<WorkflowRunEvent>,
    }

    /// One entry of a run's history.
    pub struct WorkflowRunEvent {
        /// The event's position in the history.
        "seq" => sequence: i64,
        /// What happened.
        "type" => event_type: String,
        /// When the event happened. The server requires this field.
        "at" => at: Option<Time>,
        /// The state in which the event happened.
        "state" => state: Option<String>,
        /// The number of the attempt.
        "attempt" => attempt: Option<i32>,
        /// Details of the event.
        "note" => note: Option<String>,
    }
}

open_enum! {
    /// The phase of a workflow run.
    pub enum WorkflowRunPhase {
        /// Not started.
        Pending = "Pending",
        /// Under way.
        Running = "Running",
        /// Ended in success.
        Succeeded = "Succeeded",
        /// Ended in failure.
        Failed = "Failed",
        /// Stopped on request.
        Cancelled = "Cancelled",
        /// Stopped by its timeout.
        TimedOut = "TimedOut",
    }
}
