//! The tables: each resource type with its attributes.

mod environment;
mod event_triggers;
mod function;
mod health_check;
mod http_trigger;
mod package;

use std::sync::LazyLock;

use fission_sdk::types::{Kind, Manifest};
use serde_json::{Value, json};

use crate::attribute::{Attribute, Type};
use crate::plugin::Object;
use crate::plugin::messages::Diagnostic;
use crate::resource::Resource;

pub(crate) static RESOURCES: LazyLock<Vec<Resource>> = LazyLock::new(|| {
    vec![
        environment::resource(),
        package::resource(),
        function::resource(),
        http_trigger::resource(),
        event_triggers::time_trigger(),
        event_triggers::queue_trigger(),
        event_triggers::watch_trigger(),
        event_triggers::canary_config(),
    ]
});

pub(crate) fn named(type_name: &str) -> Result<&'static Resource, Diagnostic> {
    let found = RESOURCES
        .iter()
        .find(|resource| resource.type_name == type_name);
    found.ok_or_else(|| {
        Diagnostic::error(
            "Unknown resource type",
            format!("This provider has no resource {type_name:?}."),
        )
    })
}

fn environment_name(description: &'static str) -> Attribute {
    Attribute::new("environment", Type::Text, description)
        .at("/spec/environment/name")
        .written_by(|object, name| object.set("/spec/environment", reference(object, name)))
        .naming(Kind::Environment)
}

fn function_name() -> Attribute {
    Attribute::new("function", Type::Text, "The function to call.")
        .at("/spec/functionref/name")
        .written_by(|trigger, name| {
            if !name.is_null() && trigger.get("/spec/functionref/name") != Some(&name) {
                trigger.set("/spec/functionref", json!({"type": "name", "name": name}));
            }
        })
        .naming(Kind::Function)
}

fn resources() -> [Attribute; 2] {
    [
        Attribute::new(
            "resource_requests",
            Type::TextMap,
            "What each pod asks for, such as `{ cpu = \"100m\", memory = \"64Mi\" }`.",
        )
        .at("/spec/resources/requests"),
        Attribute::new(
            "resource_limits",
            Type::TextMap,
            "The most that each pod may use.",
        )
        .at("/spec/resources/limits"),
    ]
}

/// A reference from `object` to `name`, which must be in the same namespace.
fn reference(object: &Manifest, name: Value) -> Value {
    if name.is_null() {
        json!({})
    } else {
        json!({"namespace": object.namespace(), "name": name})
    }
}

/// An unknown value may yet be null, so it is not judged.
fn exactly_one(values: &Object, first: &str, second: &str) -> Option<Diagnostic> {
    let is_wrong = values.is_known(first)
        && values.is_known(second)
        && values.is_blank(first) == values.is_blank(second);
    is_wrong.then(|| {
        Diagnostic::error(
            "Invalid combination of arguments",
            format!("Set exactly one of `{first}` and `{second}`."),
        )
        .on(first)
    })
}

fn missing(attribute: &str, when: &str) -> Diagnostic {
    Diagnostic::error(
        "Missing required argument",
        format!("`{attribute}` is required {when}."),
    )
    .on(attribute)
}
