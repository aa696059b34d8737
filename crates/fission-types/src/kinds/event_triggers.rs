//! Triggers that fire on a schedule, a message or a change in the cluster.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::PodSpec;

use super::{ConditionStatus, FunctionReference, HttpMethod, MessageQueueType};
use crate::wire::{open_enum, wire_struct};

wire_struct! {
    /// The settings of a [`TimeTrigger`].
    #[derive(kube::CustomResource)]
    #[kube(group = "fission.io", version = "v1", kind = "TimeTrigger")]
    #[kube(plural = "timetriggers", namespaced, status = "ConditionStatus")]
    #[kube(derive = "Default", derive = "PartialEq", attr = "non_exhaustive")]
    #[kube(doc = "Calls a function on a schedule.")]
    pub struct TimeTriggerSpec {
        /// Five cron fields, six with seconds first, or a descriptor such as `@every 1h`.
        "cron" => cron: String,
        /// The function to call.
        "functionref" => function: FunctionReference,
        /// The method of the call. The API server fills in `POST`.
        "method" => method: Option<HttpMethod>,
        /// The path that the function sees. The API server fills in `/`.
        "subpath" => sub_path: Option<String>,
    }

    /// The settings of a [`MessageQueueTrigger`].
    #[derive(kube::CustomResource)]
    #[kube(group = "fission.io", version = "v1", kind = "MessageQueueTrigger")]
    #[kube(plural = "messagequeuetriggers", namespaced, status = "ConditionStatus")]
    #[kube(derive = "Default", derive = "PartialEq", attr = "non_exhaustive")]
    #[kube(doc = "Calls a function for each message of a topic.")]
    pub struct MessageQueueTriggerSpec {
        /// The topic that is read.
        "topic" => topic: String,
        /// The function to call.
        "functionref" => function: Option<FunctionReference>,
        /// The broker.
        "messageQueueType" => queue_type: Option<MessageQueueType>,
        /// Whether a KEDA connector or Fission itself consumes the topic.
        "mqtkind" => consumer: Option<QueueConsumer>,
        /// The topic that gets the function's replies.
        "respTopic" => response_topic: Option<String>,
        /// The topic that gets the function's errors.
        "errorTopic" => error_topic: Option<String>,
        /// How many times a failed message is retried.
        "maxRetries" => max_retries: Option<i64>,
        /// The content type that messages are sent with.
        "contentType" => content_type: Option<String>,
        /// Settings of the KEDA scaler, such as the broker's address.
        "metadata" => metadata: BTreeMap<String, String>,
        /// The Secret with the broker's credentials.
        "secret" => secret: Option<String>,
        /// Scheduling and resources of the consumer's pod.
        "podspec" => pod_spec: Option<PodSpec>,
        /// The interval at which KEDA polls the topic, in seconds.
        "pollingInterval" => polling_interval: Option<i32>,
        /// Seconds without a message before KEDA scales down.
        "cooldownPeriod" => cooldown_period: Option<i32>,
        /// The minimum number of consumer pods.
        "minReplicaCount" => min_replicas: Option<i32>,
        /// The maximum number of consumer pods.
        "maxReplicaCount" => max_replicas: Option<i32>,
    }

    /// The settings of a [`KubernetesWatchTrigger`].
    #[derive(kube::CustomResource)]
    #[kube(group = "fission.io", version = "v1", kind = "KubernetesWatchTrigger")]
    #[kube(plural = "kuberneteswatchtriggers", namespaced, status = "ConditionStatus")]
    #[kube(derive = "Default", derive = "PartialEq", attr = "non_exhaustive")]
    #[kube(doc = "Calls a function when Kubernetes objects change.")]
    pub struct KubernetesWatchTriggerSpec {
        /// The namespace that is watched. Since v1.24 this must be the trigger's own.
        "namespace" => namespace: String,
        /// The type of object to watch: pod, service, replicationcontroller or job, in any case.
        "type" => resource_type: String,
        /// The function to call.
        "functionref" => function: FunctionReference,
        /// A label selector for the watch. Leave it empty: Fission's webhook refuses any entry.
        "labelselector" => label_selector: BTreeMap<String, String>,
    }
}

open_enum! {
    /// What consumes a queue trigger's topic.
    pub enum QueueConsumer {
        /// A connector that KEDA scales.
        Keda = "keda",
        /// Fission's own consumer.
        Fission = "fission",
    }
}

impl TimeTriggerSpec {
    /// Calls `function` on the schedule `cron`.
    pub fn new(cron: impl Into<String>, function: FunctionReference) -> Self {
        Self::default().with_cron(cron).with_function(function)
    }
}

impl MessageQueueTriggerSpec {
    /// Calls `function` for `topic`, with the defaults of Fission's CLI: Kafka through KEDA.
    pub fn new(topic: impl Into<String>, function: FunctionReference) -> Self {
        Self::default()
            .with_topic(topic)
            .with_function(function)
            .with_queue_type(MessageQueueType::Kafka)
            .with_consumer(QueueConsumer::Keda)
            .with_content_type("application/json")
            .with_max_retries(0)
            .with_polling_interval(30)
            .with_cooldown_period(300)
            .with_min_replicas(0)
            .with_max_replicas(100)
    }
}

impl KubernetesWatchTriggerSpec {
    /// Calls `function` when a pod of `namespace` changes.
    pub fn new(namespace: impl Into<String>, function: FunctionReference) -> Self {
        Self::default()
            .with_namespace(namespace)
            .with_resource_type("pod")
            .with_function(function)
    }
}
