use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;

use crate::wire::{open_enum, wire_struct};

wire_struct! {
    /// The settings of a [`CanaryConfig`].
    #[derive(kube::CustomResource)]
    #[kube(group = "fission.io", version = "v1", kind = "CanaryConfig", plural = "canaryconfigs", namespaced, status = "CanaryConfigStatus")]
    #[kube(derive = "Default", derive = "PartialEq", attr = "non_exhaustive")]
    #[kube(doc = "Moves a weighted route to a new function in steps, and back if it fails.")]
    pub struct CanaryConfigSpec {
        /// The HTTP trigger whose weights are rewritten.
        "trigger" => trigger: String,
        /// The function that gains traffic.
        "newfunction" => new_function: String,
        /// The function that loses it.
        "oldfunction" => old_function: String,
        /// Points of weight moved at each step.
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
        /// How far the rollout got. Up to v1.24 it starts only if created as `pending`.
        "status" => phase: Option<CanaryPhase>,
        /// What the controller found. Since v1.24.
        "conditions" => conditions: Vec<Condition>,
    }
}

open_enum! {
    /// What a canary counts as a failure.
    pub enum FailureType {
        /// An error status.
        StatusCode = "status-code",
    }

    /// How far a canary got.
    pub enum CanaryPhase {
        /// Under way.
        Pending = "pending",
        /// The new function has all the traffic.
        Succeeded = "succeeded",
        /// The old function has it back.
        Failed = "failed",
        /// Stopped.
        Aborted = "aborted",
    }
}

impl CanaryConfigSpec {
    /// A rollout with the defaults of Fission's CLI: 20 points every two minutes, undone above
    /// 10% failures.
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
