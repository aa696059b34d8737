use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::api::resource::Quantity;

use super::{ConditionStatus, FunctionReference, RetryPolicy};
use crate::wire::{open_enum, wire_struct};

/// A CRD schema cannot be recursive, so nested states and nested rules have types of their own. This macro declares the
/// fields that each shares with its top-level type.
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
                /// How a failed task is retried.
                "retry" => retry: Option<RetryPolicy>,
                /// The state to go to for each type of error.
                "catch" => catch: Vec<WorkflowCatch>,
                /// The rules of a Choice state. The first that matches wins.
                "choices" => choices: Vec<WorkflowChoice>,
                /// The state to go to when no rule of a Choice state matches.
                "default" => default_next: Option<String>,
                /// How long a wait lasts, as a Go duration.
                "duration" => duration: Option<String>,
                /// The JSONPath of the part of the document that the state receives.
                "inputPath" => input_path: Option<String>,
                /// The JSONPath at which the state's result is stored.
                "resultPath" => result_path: Option<String>,
                /// The JSONPath of the part that is passed on.
                "outputPath" => output_path: Option<String>,
                /// The next state.
                "next" => next: Option<String>,
                /// Ends the run or branch, instead of going to a next state.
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
                /// Matches if the value equals this string.
                "stringEquals" => string_equals: Option<String>,
                /// Matches if the value equals this number.
                "numericEquals" => numeric_equals: Option<Quantity>,
                /// Matches if the value is greater than this number.
                "numericGreaterThan" => numeric_greater_than: Option<Quantity>,
                /// Matches if the value is less than this number.
                "numericLessThan" => numeric_less_than: Option<Quantity>,
                /// Matches if the value equals this boolean.
                "booleanEquals" => boolean_equals: Option<bool>,
                /// `true` matches if the value is present, and `false` if it is absent.
                "isPresent" => is_present: Option<bool>,
                /// `true` matches if the value is null, and `false` if it is not.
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
        /// The maximum number of branches that run at once.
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
        /// Matches if all of these comparisons match.
        "and" => and: Vec<WorkflowComparison>,
        /// Matches if any of these comparisons matches.
        "or" => or: Vec<WorkflowComparison>,
        /// Matches if this comparison does not match.
        "not" => not: Option<WorkflowComparison>,
        /// The state to go to if the rule matches.
        "next" => next: String,
    }
}

wire_struct! {
    /// The states of a [`Workflow`].
    #[derive(kube::CustomResource)]
    #[kube(group = "fission.io", version = "v1", kind = "Workflow")]
    #[kube(plural = "workflows", shortname = "wf", namespaced, status = "ConditionStatus")]
    #[kube(derive = "Default", derive = "PartialEq", attr = "non_exhaustive")]
    #[kube(doc = "A state machine whose tasks are functions. Only on main.")]
    pub struct WorkflowSpec {
        /// The first state.
        "startAt" => start_at: String,
        /// The states, by name. The server requires at least one.
        "states" => states: BTreeMap<String, WorkflowState>,
        /// The retry policy for tasks that have none of their own.
        "defaultRetry" => default_retry: Option<RetryPolicy>,
        /// How long a run may take, as a Go duration.
        "timeout" => timeout: Option<String>,
        /// Which finished runs are kept.
        "historyRetention" => history_retention: Option<WorkflowRetention>,
    }

    /// A state machine inside a parallel or map state.
    pub struct WorkflowBranch {
        /// The branch's first state.
        "startAt" => start_at: String,
        /// The branch's states, by name. The server requires at least one.
        "states" => states: BTreeMap<String, WorkflowBranchState>,
    }

    /// Sends the run to another state when an error of one type occurs.
    pub struct WorkflowCatch {
        /// The error's type.
        "errorType" => error_type: String,
        /// The state to go to.
        "next" => next: String,
        /// The JSONPath at which the error is stored.
        "resultPath" => result_path: Option<String>,
    }

    /// Which finished runs of a workflow are kept.
    pub struct WorkflowRetention {
        /// The maximum number of runs to keep.
        "maxCount" => max_count: Option<i32>,
        /// How long a run is kept, as a Go duration.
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
