//! Time, queue and watch triggers, and canary configs.

use fission_sdk::types::Kind;

use super::function_name;
use crate::attribute::Attribute;
use crate::attribute::Omitted::IsDefault;
use crate::attribute::Type::{Integer, Text, TextMap};
use crate::resource::Resource;

pub(super) fn time_trigger() -> Resource {
    let attributes = [
        function_name().required(),
        Attribute::new(
            "cron",
            Text,
            "Five fields, six with seconds first, or a descriptor such as `@every 1h`.",
        )
        .at("/spec/cron")
        .required(),
        Attribute::new("method", Text, "The HTTP method of the call.")
            .at("/spec/method")
            .default("POST")
            .omitted(IsDefault),
        Attribute::new("subpath", Text, "The path that the function sees.")
            .at("/spec/subpath")
            .default("/")
            .omitted(IsDefault),
    ];
    Resource::new(
        "fission_time_trigger",
        Kind::TimeTrigger,
        "Calls a function on a schedule.",
        attributes,
    )
}

pub(super) fn queue_trigger() -> Resource {
    let attributes = [
        function_name().required(),
        Attribute::new("topic", Text, "The topic that is read.")
            .at("/spec/topic")
            .required(),
        Attribute::new(
            "queue_type",
            Text,
            "The broker, such as `kafka`, `rabbitmq` or `aws-sqs-queue`.",
        )
        .at("/spec/messageQueueType")
        .default("kafka")
        .replacing()
        .decisive(),
        Attribute::new(
            "consumer",
            Text,
            "What reads the topic: `keda` or `fission`.",
        )
        .at("/spec/mqtkind")
        .one_of(&["keda", "fission"])
        .default("keda")
        .replacing()
        .decisive(),
        Attribute::new(
            "response_topic",
            Text,
            "The topic that gets the function's replies.",
        )
        .at("/spec/respTopic"),
        Attribute::new("error_topic", Text, "The topic that gets its failures.")
            .at("/spec/errorTopic"),
        Attribute::new(
            "max_retries",
            Integer,
            "How often a failed message is tried again.",
        )
        .at("/spec/maxRetries")
        .default(0),
        Attribute::new(
            "content_type",
            Text,
            "The content type that messages are sent with.",
        )
        .at("/spec/contentType")
        .default("application/json"),
        Attribute::new(
            "metadata",
            TextMap,
            "Settings of KEDA's scaler, such as the broker's address.",
        )
        .at("/spec/metadata")
        .sensitive(),
        Attribute::new("secret", Text, "The Secret with the broker's credentials.")
            .at("/spec/secret"),
        Attribute::new(
            "polling_interval",
            Integer,
            "Seconds between KEDA's looks at the topic.",
        )
        .at("/spec/pollingInterval")
        .default(30)
        .omitted(IsDefault),
        Attribute::new(
            "cooldown_period",
            Integer,
            "Seconds without a message before KEDA scales down.",
        )
        .at("/spec/cooldownPeriod")
        .default(300)
        .omitted(IsDefault),
        Attribute::new("min_replicas", Integer, "The fewest consumers.")
            .at("/spec/minReplicaCount")
            .default(0),
        Attribute::new("max_replicas", Integer, "The most consumers.")
            .at("/spec/maxReplicaCount")
            .default(100)
            .omitted(IsDefault),
    ];
    Resource::new(
        "fission_message_queue_trigger",
        Kind::MessageQueueTrigger,
        "Calls a function for each message of a topic.",
        attributes,
    )
}

/// Fission v1.22 reacts to a watch trigger's creation and deletion, but not to an update.
pub(super) fn watch_trigger() -> Resource {
    let attributes = [
        function_name().required().replacing(),
        Attribute::new("resource_type", Text, "What is watched: `pod`, `service`, `replicationcontroller` or `job`.").at("/spec/type").default("pod").replacing(),
        Attribute::new("watched_namespace", Text, "Where. By default the trigger's own namespace, the only one allowed from Fission v1.24.")
            .at("/spec/namespace")
            .derived(&["namespace"], |values| values.get("namespace"))
            .replacing(),
    ];
    Resource::new(
        "fission_watch_trigger",
        Kind::KubernetesWatchTrigger,
        "Calls a function when Kubernetes objects change.",
        attributes,
    )
}

/// A canary that has ended never starts again, so another rollout needs another object.
pub(super) fn canary_config() -> Resource {
    let attributes = [
        Attribute::new(
            "trigger",
            Text,
            "The HTTP trigger whose `function_weights` it moves.",
        )
        .at("/spec/trigger")
        .naming(Kind::HttpTrigger)
        .required()
        .replacing(),
        Attribute::new("old_function", Text, "The function that loses calls.")
            .at("/spec/oldfunction")
            .naming(Kind::Function)
            .required()
            .replacing(),
        Attribute::new("new_function", Text, "The function that gains them.")
            .at("/spec/newfunction")
            .naming(Kind::Function)
            .required()
            .replacing(),
        Attribute::new(
            "weight_increment",
            Integer,
            "Points of weight moved at each step.",
        )
        .at("/spec/weightincrement")
        .default(20),
        Attribute::new("duration", Text, "The time between steps.")
            .at("/spec/duration")
            .default("2m"),
        Attribute::new(
            "failure_threshold",
            Integer,
            "The percentage of failed calls above which the rollout is undone.",
        )
        .at("/spec/failurethreshold")
        .default(10),
        Attribute::new("failure_type", Text, "What counts as a failure.")
            .at("/spec/failureType")
            .default("status-code")
            .omitted(IsDefault),
    ];
    Resource::new(
        "fission_canary_config",
        Kind::CanaryConfig,
        "Moves a weighted route to a new function in steps, and back if it fails.",
        attributes,
    )
}
