//! A function's health check. It is kept on the Function, where a package's apply finds it too.

use fission_sdk::deploy::HEALTH_CHECK;
use fission_sdk::types::Manifest;
use serde_json::{Map, Value};

use super::missing;
use crate::attribute::Attribute;
use crate::attribute::Type::{Integer, Text, TextMap};
use crate::plugin::Object;
use crate::plugin::messages::Diagnostic;

pub(super) fn attributes() -> [Attribute; 4] {
    [
        Attribute::new("health_check_path", Text, "New code is called with this path before it gets traffic, and the old stays if that fails. The call runs the handler.")
            .read_by(|function| read(function, "path"))
            .written_by(|function, value| write(function, "path", value)),
        Attribute::new("health_check_method", Text, "The method of that call. By default `GET`.")
            .read_by(|function| read(function, "method"))
            .written_by(|function, value| write(function, "method", value)),
        Attribute::new("health_check_status", Integer, "The status that it must get. By default any 2xx.")
            .read_by(|function| read(function, "status"))
            .written_by(|function, value| write(function, "status", value)),
        Attribute::new("health_check_headers", TextMap, "Its headers. They are stored on the Function.")
            .read_by(|function| read(function, "headers"))
            .written_by(|function, value| write(function, "headers", value))
            .sensitive(),
    ]
}

pub(super) fn rules(values: &Object) -> Option<Diagnostic> {
    let mut details = attributes().into_iter().skip(1);
    if values.is_blank("health_check_path")
        && details.any(|detail| !values.get(detail.name).is_null())
    {
        return Some(missing("health_check_path", "for a health check"));
    }
    let status = values.get("health_check_status").as_i64()?;
    (!(100..600).contains(&status)).then(|| {
        Diagnostic::error("Invalid value", format!("{status} is not an HTTP status."))
            .on("health_check_status")
    })
}

fn stored(function: &Manifest) -> Map<String, Value> {
    serde_json::from_str(function.annotation(HEALTH_CHECK).unwrap_or_default()).unwrap_or_default()
}

fn read(function: &Manifest, key: &str) -> Value {
    stored(function).remove(key).unwrap_or_default()
}

fn write(function: &mut Manifest, key: &str, value: Value) {
    let mut check = stored(function);
    check.insert(key.into(), value);
    check.retain(|_, value| !value.is_null());
    match check.is_empty() {
        true => function.remove_annotation(HEALTH_CHECK),
        false => function.set_annotation(HEALTH_CHECK, Value::from(check).to_string()),
    }
}
