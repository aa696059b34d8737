//! The protobuf messages, with only the fields that are used. Decoding skips the others.

use std::collections::BTreeMap;

/// Declares messages from lines of `field: Type = (prost's attributes)`.
macro_rules! messages {
    ($($name:ident { $($field:ident: $type:ty = ($($wire:tt)+),)* })+) => {$(
        #[derive(Clone, PartialEq, prost::Message)]
        pub(crate) struct $name {
            $(#[prost($($wire)+)] pub(crate) $field: $type,)*
        }
    )+};
}

const ERROR: i32 = 1;
const WARNING: i32 = 2;

messages! {
    Empty {}
    DynamicValue {
        msgpack: Vec<u8> = (bytes = "vec", tag = "1"),
    }
    Diagnostic {
        severity: i32 = (int32, tag = "1"),
        summary: String = (string, tag = "2"),
        detail: String = (string, tag = "3"),
        attribute: Option<AttributePath> = (message, optional, tag = "4"),
    }
    AttributePath {
        steps: Vec<PathStep> = (message, repeated, tag = "1"),
    }
    PathStep {
        attribute_name: String = (string, tag = "1"),
    }

    Schema {
        version: i64 = (int64, tag = "1"),
        block: Option<Block> = (message, optional, tag = "2"),
    }
    Block {
        attributes: Vec<SchemaAttribute> = (message, repeated, tag = "2"),
        description: String = (string, tag = "4"),
    }
    SchemaAttribute {
        name: String = (string, tag = "1"),
        json_type: String = (string, tag = "2"),
        description: String = (string, tag = "3"),
        required: bool = (bool, tag = "4"),
        optional: bool = (bool, tag = "5"),
        computed: bool = (bool, tag = "6"),
        sensitive: bool = (bool, tag = "7"),
    }
    SchemaResponse {
        provider: Option<Schema> = (message, optional, tag = "1"),
        resources: BTreeMap<String, Schema> = (btree_map = "string, message", tag = "2"),
        data_sources: BTreeMap<String, Schema> = (btree_map = "string, message", tag = "3"),
        capabilities: Option<Capabilities> = (message, optional, tag = "6"),
    }
    Capabilities {
        plan_destroy: bool = (bool, tag = "1"),
    }

    ConfigureRequest {
        config: Option<DynamicValue> = (message, optional, tag = "2"),
    }
    ValidateRequest {
        type_name: String = (string, tag = "1"),
        config: Option<DynamicValue> = (message, optional, tag = "2"),
    }
    DiagnosticsResponse {
        diagnostics: Vec<Diagnostic> = (message, repeated, tag = "1"),
    }

    RawState {
        json: Vec<u8> = (bytes = "vec", tag = "1"),
    }
    UpgradeRequest {
        type_name: String = (string, tag = "1"),
        version: i64 = (int64, tag = "2"),
        raw_state: Option<RawState> = (message, optional, tag = "3"),
    }
    UpgradeResponse {
        state: Option<DynamicValue> = (message, optional, tag = "1"),
        diagnostics: Vec<Diagnostic> = (message, repeated, tag = "2"),
    }

    ReadRequest {
        type_name: String = (string, tag = "1"),
        state: Option<DynamicValue> = (message, optional, tag = "2"),
        private: Vec<u8> = (bytes = "vec", tag = "3"),
    }
    ReadResponse {
        state: Option<DynamicValue> = (message, optional, tag = "1"),
        diagnostics: Vec<Diagnostic> = (message, repeated, tag = "2"),
        private: Vec<u8> = (bytes = "vec", tag = "3"),
    }

    PlanRequest {
        type_name: String = (string, tag = "1"),
        prior: Option<DynamicValue> = (message, optional, tag = "2"),
        config: Option<DynamicValue> = (message, optional, tag = "4"),
        private: Vec<u8> = (bytes = "vec", tag = "5"),
    }
    PlanResponse {
        planned: Option<DynamicValue> = (message, optional, tag = "1"),
        requires_replace: Vec<AttributePath> = (message, repeated, tag = "2"),
        private: Vec<u8> = (bytes = "vec", tag = "3"),
        diagnostics: Vec<Diagnostic> = (message, repeated, tag = "4"),
    }

    ApplyRequest {
        type_name: String = (string, tag = "1"),
        prior: Option<DynamicValue> = (message, optional, tag = "2"),
        planned: Option<DynamicValue> = (message, optional, tag = "3"),
        config: Option<DynamicValue> = (message, optional, tag = "4"),
        private: Vec<u8> = (bytes = "vec", tag = "5"),
    }
    ApplyResponse {
        state: Option<DynamicValue> = (message, optional, tag = "1"),
        private: Vec<u8> = (bytes = "vec", tag = "2"),
        diagnostics: Vec<Diagnostic> = (message, repeated, tag = "3"),
    }

    DataRequest {
        type_name: String = (string, tag = "1"),
        config: Option<DynamicValue> = (message, optional, tag = "2"),
    }
    DataResponse {
        state: Option<DynamicValue> = (message, optional, tag = "1"),
        diagnostics: Vec<Diagnostic> = (message, repeated, tag = "2"),
    }

    ImportRequest {
        type_name: String = (string, tag = "1"),
        id: String = (string, tag = "2"),
    }
    ImportedResource {
        type_name: String = (string, tag = "1"),
        state: Option<DynamicValue> = (message, optional, tag = "2"),
    }
    ImportResponse {
        resources: Vec<ImportedResource> = (message, repeated, tag = "1"),
        diagnostics: Vec<Diagnostic> = (message, repeated, tag = "2"),
    }
}

impl AttributePath {
    pub(crate) fn to(attribute: &str) -> Self {
        Self {
            steps: vec![PathStep {
                attribute_name: attribute.into(),
            }],
        }
    }
}

impl Diagnostic {
    pub(crate) fn error(summary: impl Into<String>, detail: impl Into<String>) -> Self {
        Self {
            severity: ERROR,
            summary: summary.into(),
            detail: detail.into(),
            attribute: None,
        }
    }

    pub(crate) fn into_warning(self) -> Self {
        Self {
            severity: WARNING,
            ..self
        }
    }

    /// Has Terraform show the line of the configuration that sets `attribute`.
    pub(crate) fn on<'a>(self, attribute: impl Into<Option<&'a str>>) -> Self {
        Self {
            attribute: attribute.into().map(AttributePath::to),
            ..self
        }
    }

    pub(crate) fn is_error(&self) -> bool {
        self.severity == ERROR
    }
}
