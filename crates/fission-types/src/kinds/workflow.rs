use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::api::resource::Quantity;

use super::{ConditionStatus, FunctionReference, RetryPolicy};
use crate::wire::{open_enum, wire_struct};

/// A CRD schema cannot be recursive, so the nested forms of a state and of a rule are types of
/// their own. This gives each pair its common fields.
macro_rules! with_common_fields {
    (state $(#[$doc:meta])* pub struct $name:ident { $($own:tt)* }) => {
        wire_struct! {
            $(#[$doc])*
            pub struct $name {
                /// What the state does.
                "type" => state_type: WorkflowStateType,
                /// The function that a task calls.
                "function" => function: Option<FunctionReference>,
                /// How long one attempt of a task may take, as a Go duration.
                "timeout" => timeout: Option<String>,
                /// How a task is repeated.
                "retry" => retry: Option<RetryPolicy>,
                /// Where errors lead.
                "catch" => catch: Vec<WorkflowCatch>,
                /// The rules of a choice. The first that holds wins.
                "choices" => choices: Vec<WorkflowChoice>,
                /// Where a choice leads when no rule holds.
                "default" => default_next: Option<String>,
                /// How long a wait lasts, as a Go duration.
                "duration" => duration: Option<String>,
                /// The JSONPath of the part of the document that the state receives.
                "inputPath" => input_path: Option<String>,
                /// The JSONPath at which its result is stored.
                "resultPath" => result_path: Option<String>,
                /// The JSONPath of the part that is passed on.
                "outputPath" => output_path: Option<String>,
                /// The following state.
                "next" => next: Option<String>,
                /// Ends the run or branch instead.
                "end" => end: Option<bool>,
                $($own)*
            }
        }
    };
    (comparison $(#[$doc:meta])* pub struct $name:ident { $($own:tt)* }) => {
        wire_struct! {
            $(#[$doc])*
            pub struct $name {
                /// The JSONPath of the value that is tested.
                "variable" => variable: Option<String>,
                /// Holds if it is this text.
                "stringEquals" => string_equals: Option<String>,
                /// Holds if it is this number.
                "numericEquals" => numeric_equals: Option<Quantity>,
                /// Holds if it is above this number.
                "numericGreaterThan" => numeric_greater_than: Option<Quantity>,
                /// Holds if it is below this number.
                "numericLessThan" => numeric_less_than: Option<Quantity>,
                /// Holds if it is this boolean.
                "booleanEquals" => boolean_equals: Option<bool>,
                /// Holds if its presence is as given.
                "isPresent" => is_present: Option<bool>,
                /// Holds if its being null is as given.
                "isNull" => is_null: Option<bool>,
                $($own)*
            }
        }
    };
}

with_common_fields! { state
    /// One step of a [`Workflow`]. Its type decides which fields apply.
    pub struct WorkflowState {
        /// What a parallel or map state runs.
        "branches" => branches: Vec<WorkflowBranch>,
        /// The JSONPath of the list that a map state runs over.
        "itemsPath" => items_path: Option<String>,
        /// The most branches that run at once.
        "maxConcurrency" => max_concurrency: Option<i32>,
    }
}

with_common_fields! { state
    /// One step of a [`WorkflowBranch`]. It cannot branch again.
    pub struct WorkflowBranchState {}
}

with_common_fields! { comparison
    /// One test of one value.
    pub struct WorkflowComparison {}
}

with_common_fields! { comparison
    /// A rule of a choice: one comparison, or one combination of comparisons.
    pub struct WorkflowChoice {
        /// Holds if all of these do.
        "and" => and: Vec<WorkflowComparison>,
        /// Holds if any of these does.
        "or" => or: Vec<WorkflowComparison>,
        /// Holds if this does not.
        "not" => not: Option<WorkflowComparison>,
        /// The state that it leads to.
        "next" => next: String,
    }
}

wire_struct! {
    /// The states of a [`Workflow`].
    #[derive(kube::CustomResource)]
    #[kube(group = "fission.io", version = "v1", kind = "Workflow", plural = "workflows", shortname = "wf", namespaced, status = "ConditionStatus")]
    #[kube(derive = "Default", derive = "PartialEq", attr = "non_exhaustive")]
    #[kube(doc = "A state machine whose tasks are functions. Only on main.")]
    pub struct WorkflowSpec {
        /// The first state.
        "startAt" => start_at: String,
        /// The states, by name. The server requires at least one.
        "states" => states: BTreeMap<String, WorkflowState>,
        /// How tasks without a policy of their own are repeated.
        "defaultRetry" => default_retry: Option<RetryPolicy>,
        /// How long a run may take, as a Go duration.
        "timeout" => timeout: Option<String>,
        /// Which ended runs are kept.
        "historyRetention" => history_retention: Option<WorkflowRetention>,
    }

    /// A state machine inside a parallel or map state.
    pub struct WorkflowBranch {
        /// Its first state.
        "startAt" => start_at: String,
        /// Its states, by name. The server requires at least one.
        "states" => states: BTreeMap<String, WorkflowBranchState>,
    }

    /// Where one type of error leads.
    pub struct WorkflowCatch {
        /// The error's type.
        "errorType" => error_type: String,
        /// The state that it leads to.
        "next" => next: String,
        /// The JSONPath at which the error is stored.
        "resultPath" => result_path: Option<String>,
    }

    /// Which ended runs of a workflow are kept.
    pub struct WorkflowRetention {
        /// How many.
        "maxCount" => max_count: Option<i32>,
        /// For how long, as a Go duration.
        "maxAge" => max_age: Option<String>,
    }
}

open_enum! {
    /// What a workflow state does.
    pub enum WorkflowStateType {
        /// Calls a function.
        Task = "Task",
        /// Picks the next state.
        Choice = "Choice",
        /// Runs several branches.
        Parallel = "Parallel",
        /// Runs one branch for each item of a list.
        Map = "Map",
        /// Pauses.
        Wait = "Wait",
        /// Ends in success.
        Succeed = "Succeed",
        /// Ends in failure.
        Fail = "Fail",
    }
}
