use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;

use crate::wire::{open_enum, wire_struct};

wire_struct! {
    /// The settings of a [`CanaryConfig`].
    #[derive(kube::CustomResource)]
    #[kube(group = "fission.io", version = "v1", kind = "CanaryConfig")]
    #[kube(plural = "canaryconfigs", namespaced, status = "CanaryConfigStatus")]
    #[kube(derive = "Default", derive = "PartialEq", attr = "non_exhaustive")]
    #[kube(doc = "Moves a weighted route to a new function in steps, and back if it fails.")]
    pub struct CanaryConfigSpec {
        /// The HTTP trigger whose weights are rewritten.
        "trigger" => trigger: String,
        /// The function that gains traffic.
        "newfunction" => new_function: String,
        /// The function that loses traffic.
        "oldfunction" => old_function: String,
        /// The percentage of traffic that each step moves.
        "weightincrement" => weight_increment: Option<i64>,
        /// The time between steps, as a Go duration.
        "duration" => duration: Option<String>,
        /// The percentage of failures above which the rollout is undone.
        "failurethreshold" => failure_threshold: Option<i64>,
        /// What counts as a failure.
        "failureType" => failure_type: Option<FailureType>,
    }

    /// The progress of a [`CanaryConfig`].
    pub struct CanaryConfigStatus {
        /// The phase of the rollout. Up to v1.24, a rollout starts only if it is created as `pending`.
        "status" => phase: Option<CanaryPhase>,
        /// The conditions that the controller reports. Since v1.24.
        "conditions" => conditions: Vec<Condition>,
    }
}

open_enum! {
    /// What a canary counts as a failure.
    pub enum FailureType {
        /// A reply with an HTTP error status.
        StatusCode = "status-code",
    }

    /// The phase of a canary rollout.
    pub enum CanaryPhase {
        /// The rollout is in progress.
        Pending = "pending",
        /// The new function has all the traffic.
        Succeeded = "succeeded",
        /// The rollout was undone, and the old function has all the traffic again.
        Failed = "failed",
        /// The rollout was stopped.
        Aborted = "aborted",
    }
}

impl CanaryConfigSpec {
    /// Creates a rollout with the defaults of Fission's CLI. It moves 20% of the traffic every two minutes, and is
    /// undone if more than 10% of calls fail.
    pub fn new(
        trigger: impl Into<String>,
        old_function: impl Into<String>,
        new_function: impl Into<String>,
    ) -> Self {
        Self::default()
            .with_trigger(trigger)
            .with_old_function(old_function)
            .with_new_function(new_function)
            .with_weight_increment(20)
            .with_duration("2m")
            .with_failure_threshold(10)
            .with_failure_type(FailureType::StatusCode)
    }
}
