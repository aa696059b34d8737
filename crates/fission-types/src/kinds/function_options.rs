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
        /// The name that the keys are stored under.
        "keyspace" => keyspace: Option<String>,
        /// How long a key lasts unless told otherwise, as a Go duration.
        "defaultTTL" => default_ttl: Option<String>,
        /// The largest value.
        "maxValueBytes" => max_value_bytes: Option<i64>,
        /// The most keys.
        "maxKeys" => max_keys: Option<i64>,
        /// Which store holds them.
        "backend" => backend: Option<String>,
        /// Sends calls with the same key to the same pod.
        "sticky" => sticky: Option<StickyConfig>,
    }

    /// Where a request carries its sticky-routing key. Only on main.
    pub struct StickyConfig {
        /// The part of the request.
        "source" => source: StickySource,
        /// The header's or parameter's name.
        "name" => name: String,
    }

    /// What happens to a function's asynchronous calls. Only on main.
    pub struct InvocationConfig {
        /// How failures are repeated.
        "retry" => retry: Option<RetryPolicy>,
        /// How long a call may wait in the queue, as a Go duration.
        "maxAge" => max_age: Option<String>,
        /// Where a result goes.
        "onSuccess" => on_success: Option<InvocationDestination>,
        /// Where a final failure goes.
        "onFailure" => on_failure: Option<InvocationDestination>,
    }

    /// Where the outcome of an asynchronous call is sent: one of the two. Only on main.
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

    /// Pods that are loaded before any call. Only on main.
    pub struct ProvisionedConcurrency {
        /// How many, outside the windows.
        "target" => target: i64,
        /// Times with another number.
        "windows" => windows: Vec<ProvisionedWindow>,
    }

    /// A recurring time with its own number of provisioned pods. Only on main.
    pub struct ProvisionedWindow {
        /// A name, unique in the function.
        "name" => name: String,
        /// When it opens, as a cron line.
        "start" => start: String,
        /// How long it stays open: one integer and one unit.
        "duration" => duration: String,
        /// How many pods.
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
