use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use serde_json::Value;

use crate::wire::{open_enum, wire_struct};

wire_struct! {
    /// What a [`WorkflowRun`] runs. It cannot change.
    #[derive(kube::CustomResource)]
    #[kube(group = "fission.io", version = "v1", kind = "WorkflowRun", plural = "workflowruns", shortname = "wfr", namespaced, status = "WorkflowRunStatus")]
    #[kube(derive = "Default", derive = "PartialEq", attr = "non_exhaustive")]
    #[kube(doc = "One execution of a workflow. Only on main.")]
    pub struct WorkflowRunSpec {
        /// The Workflow's name.
        "workflowRef" => workflow: String,
        /// The Workflow's generation when the run was made.
        "workflowGeneration" => workflow_generation: Option<i64>,
        /// The first state's document, at most 256 KiB.
        "input" => input: Option<Value>,
    }

    /// The progress of a [`WorkflowRun`].
    pub struct WorkflowRunStatus {
        /// The generation of the spec that the controller last acted on.
        "observedGeneration" => observed_generation: Option<i64>,
        /// What the controller found.
        "conditions" => conditions: Vec<Condition>,
        /// How far the run got.
        "phase" => phase: Option<WorkflowRunPhase>,
        /// The states that are running.
        "activeStates" => active_states: Vec<String>,
        /// When it began.
        "startedAt" => started_at: Option<Time>,
        /// When it ended.
        "finishedAt" => finished_at: Option<Time>,
        /// Its result, when small enough to hold here.
        "output" => output: Option<Value>,
        /// Where a larger result is stored.
        "outputRef" => output_reference: Option<String>,
        /// The type of the error that ended it.
        "errorType" => error_type: Option<String>,
        /// That error's text.
        "cause" => cause: Option<String>,
        /// The end of its history.
        "recentEvents" => recent_events: Vec<WorkflowRunEvent>,
    }

    /// One entry of a run's history.
    pub struct WorkflowRunEvent {
        /// Its position.
        "seq" => sequence: i64,
        /// What happened.
        "type" => event_type: String,
        /// When. The server requires it.
        "at" => at: Option<Time>,
        /// In which state.
        "state" => state: Option<String>,
        /// At which attempt.
        "attempt" => attempt: Option<i32>,
        /// Details.
        "note" => note: Option<String>,
    }
}

open_enum! {
    /// How far a workflow run got.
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
