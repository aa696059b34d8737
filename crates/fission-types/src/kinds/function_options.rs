//! The optional features of a function.

use serde_json::Value;

use super::{FunctionReference, MessageQueueType, RetryPolicy};
use crate::wire::{open_enum, wire_struct};

wire_struct! {
    /// Makes the router flush each write of a reply. Since v1.26.
    pub struct StreamingConfig {
        /// The kind of stream. The API server fills in `auto`.
        "protocol" => protocol: Option<StreamingProtocol>,
        /// Seconds of silence that end the stream. 0 means 60.
        "idleTimeoutSeconds" => idle_timeout_seconds: Option<i64>,
        /// Seconds after which the stream ends regardless. 0 means never.
        "maxDurationSeconds" => max_duration_seconds: Option<i64>,
    }

    /// Describes a function to MCP clients. Since v1.26.
    pub struct ToolConfig {
        /// What the tool is for.
        "description" => description: Option<String>,
        /// The name that clients see.
        "toolName" => tool_name: Option<String>,
        /// A JSON Schema of the arguments.
        "inputSchema" => input_schema: Option<Value>,
        /// The FunctionAlias that calls go through. Only on main.
        "alias" => alias: Option<String>,
    }

    /// How a function's versions are published. Only on main.
    pub struct VersioningConfig {
        /// When a version is published. The API server fills in `auto`.
        "mode" => mode: Option<VersioningMode>,
        /// How many versions are kept. Left out, ten.
        "retain" => retain: Option<i64>,
    }

    /// A function's key-value store. Only on main.
    pub struct StateConfig {
        /// The keyspace in which the keys are stored.
        "keyspace" => keyspace: Option<String>,
        /// The default time to live of a key, as a Go duration.
        "defaultTTL" => default_ttl: Option<String>,
        /// The maximum size of a value, in bytes.
        "maxValueBytes" => max_value_bytes: Option<i64>,
        /// The maximum number of keys.
        "maxKeys" => max_keys: Option<i64>,
        /// The storage backend that holds the keys.
        "backend" => backend: Option<String>,
        /// Sends calls with the same key to the same pod.
        "sticky" => sticky: Option<StickyConfig>,
    }

    /// Where a request carries its sticky-routing key. Only on main.
    pub struct StickyConfig {
        /// Whether the key is in a header or a query parameter.
        "source" => source: StickySource,
        /// The header's or parameter's name.
        "name" => name: String,
    }

    /// What happens to a function's asynchronous calls. Only on main.
    pub struct InvocationConfig {
        /// How failed calls are retried.
        "retry" => retry: Option<RetryPolicy>,
        /// How long a call may wait in the queue, as a Go duration.
        "maxAge" => max_age: Option<String>,
        /// Where the result of a successful call is sent.
        "onSuccess" => on_success: Option<InvocationDestination>,
        /// Where the error is sent after the last attempt fails.
        "onFailure" => on_failure: Option<InvocationDestination>,
    }

    /// Where the outcome of an asynchronous call is sent. Set either `function` or `topic`. Only on main.
    pub struct InvocationDestination {
        /// Another function.
        "function" => function: Option<FunctionReference>,
        /// A topic.
        "topic" => topic: Option<TopicReference>,
    }

    /// Names a topic. Only on main.
    pub struct TopicReference {
        /// The broker: the state store or Kafka.
        "messageQueueType" => queue_type: MessageQueueType,
        /// The topic's name.
        "topic" => topic: String,
    }

    /// Keeps pods running with the code loaded before any call arrives. Only on main.
    pub struct ProvisionedConcurrency {
        /// The number of pods outside the scheduled windows.
        "target" => target: i64,
        /// Scheduled windows that have a different number of pods.
        "windows" => windows: Vec<ProvisionedWindow>,
    }

    /// A recurring time window with its own number of provisioned pods. Only on main.
    pub struct ProvisionedWindow {
        /// A name, unique in the function.
        "name" => name: String,
        /// When the window starts, as a cron schedule.
        "start" => start: String,
        /// How long the window lasts, as one integer and one unit, such as `90m`.
        "duration" => duration: String,
        /// The number of pods during the window.
        "target" => target: i64,
    }
}

open_enum! {
    /// The kind of a streamed reply.
    pub enum StreamingProtocol {
        /// Whatever the function answers with.
        Auto = "auto",
        /// Server-sent events.
        Sse = "sse",
        /// Chunked transfer.
        Chunked = "chunked",
        /// A WebSocket.
        WebSocket = "websocket",
    }

    /// When a function's version is published.
    pub enum VersioningMode {
        /// At each change.
        Auto = "auto",
        /// On request.
        Manual = "manual",
    }

    /// The part of a request that holds a sticky-routing key.
    pub enum StickySource {
        /// A header.
        Header = "header",
        /// A query parameter.
        QueryParameter = "queryparam",
    }
}
