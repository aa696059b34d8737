//! Parts that several kinds share.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;

use crate::wire::{non_blank, open_enum, wire_struct};

wire_struct! {
    /// The status of the kinds that report only a generation and conditions. Since v1.24.
    pub struct ConditionStatus {
        /// The generation of the spec that the controller last acted on.
        "observedGeneration" => observed_generation: Option<i64>,
        /// The conditions that the controller reports.
        "conditions" => conditions: Vec<Condition>,
    }

    /// Names the Environment of a package or function.
    pub struct EnvironmentReference {
        /// The Environment's namespace. Since v1.24 this must be blank or that of the referring object.
        "namespace" => namespace: String,
        /// The Environment's name. Container functions have none.
        "name" => name: Option<String>,
    }

    /// Names the function, or weighted functions, that an event goes to.
    pub struct FunctionReference {
        /// Selects which of `name` and `weights` applies.
        "type" => reference_type: FunctionReferenceType,
        /// The function's name, in the trigger's namespace. Blank when weights are used.
        "name" => name: String,
        /// Each function's share of the requests.
        "functionweights" => weights: BTreeMap<String, i64>,
        /// A FunctionAlias to call instead of the function's current code. Only on main.
        "alias" => alias: Option<String>,
        /// A FunctionVersion to call instead of the function's current code. Only on main.
        "version" => version: Option<String>,
    }

    /// How a failed call is retried. Only on main.
    pub struct RetryPolicy {
        /// The maximum number of attempts, including the first.
        "maxAttempts" => max_attempts: Option<i64>,
        /// The delay before the first retry, as a Go duration.
        "backoffBase" => backoff_base: Option<String>,
        /// The longest delay between attempts, as a Go duration.
        "backoffCap" => backoff_cap: Option<String>,
        /// Whether the delays are randomised.
        "jitter" => jitter: Option<bool>,
    }
}

open_enum! {
    /// How a [`FunctionReference`] picks its function.
    pub enum FunctionReferenceType {
        /// One function.
        Name = "name",
        /// One of several functions, picked at random by weight.
        Weights = "function-weights",
    }

    /// The broker behind a queue trigger or a topic destination.
    pub enum MessageQueueType {
        /// Apache Kafka.
        Kafka = "kafka",
        /// Amazon SQS, through KEDA.
        AwsSqs = "aws-sqs-queue",
        /// Amazon Kinesis, through KEDA.
        AwsKinesis = "aws-kinesis-stream",
        /// Google Cloud Pub/Sub, through KEDA.
        GcpPubSub = "gcp-pubsub",
        /// NATS Streaming, through KEDA.
        Stan = "stan",
        /// RabbitMQ, through KEDA.
        RabbitMq = "rabbitmq",
        /// Redis lists, through KEDA.
        Redis = "redis",
        /// NATS JetStream, through KEDA.
        NatsJetStream = "nats-jetstream",
        /// Fission's own state store. Only on main.
        StateStore = "statestore",
    }
}

impl EnvironmentReference {
    /// Refers to the Environment `name` in `namespace`.
    pub fn new(namespace: impl Into<String>, name: impl Into<String>) -> Self {
        Self::default().with_namespace(namespace).with_name(name)
    }

    /// The name, unless it is absent or blank.
    pub fn name(&self) -> Option<&str> {
        non_blank(&self.name)
    }
}

impl FunctionReference {
    /// Refers to one function.
    pub fn named(function: impl Into<String>) -> Self {
        Self::default()
            .with_reference_type(FunctionReferenceType::Name)
            .with_name(function)
    }

    /// Splits requests between functions.
    pub fn weighted(
        weights: impl IntoIterator<Item = (impl Into<String>, impl Into<i64>)>,
    ) -> Self {
        Self::default()
            .with_reference_type(FunctionReferenceType::Weights)
            .with_weights(weights)
    }

    /// Every function that must exist for this reference to resolve.
    pub fn function_names(&self) -> Vec<&str> {
        match self.reference_type {
            FunctionReferenceType::Weights => self.weights.keys().map(String::as_str).collect(),
            _ if self.name.is_empty() => Vec::new(),
            _ => vec![&self.name],
        }
    }
}
