//! A configuration, plan or state: named values, any part of which may be unknown until apply.

use std::collections::BTreeMap;

use rmpv::Value as Packed;
use serde_json::Value;

use super::messages::{Diagnostic, DynamicValue};

/// Values stay as they arrived, since a plan must repeat a partly unknown one exactly.
#[derive(Clone, Default)]
pub(crate) struct Object(BTreeMap<String, Packed>);

impl Object {
    /// `None` is a resource that does not exist.
    pub(crate) fn decode(value: Option<&DynamicValue>) -> Result<Option<Self>, Diagnostic> {
        let Some(value) = value.filter(|value| !value.msgpack.is_empty()) else {
            return Ok(None);
        };
        match rmpv::decode::read_value(&mut value.msgpack.as_slice()) {
            Ok(Packed::Nil) => Ok(None),
            Ok(Packed::Map(entries)) => {
                let named = entries
                    .into_iter()
                    .filter_map(|(name, value)| Some((name.as_str()?.to_owned(), value)));
                Ok(Some(Self(named.collect())))
            }
            _ => Err(Diagnostic::error(
                "Unreadable request",
                "Terraform sent a value that is not a MessagePack object.",
            )),
        }
    }

    pub(crate) fn encode(object: Option<&Self>) -> DynamicValue {
        let packed = object.map_or(Packed::Nil, |object| {
            Packed::Map(
                object
                    .0
                    .iter()
                    .map(|(name, value)| (name.as_str().into(), value.clone()))
                    .collect(),
            )
        });
        let mut msgpack = Vec::new();
        // Writing to memory cannot fail.
        let _ = rmpv::encode::write_value(&mut msgpack, &packed);
        DynamicValue { msgpack }
    }

    /// The value, unless any part of it is unknown.
    pub(crate) fn known(&self, name: &str) -> Option<Value> {
        self.0.get(name).map_or(Some(Value::Null), unpack)
    }

    pub(crate) fn is_known(&self, name: &str) -> bool {
        self.known(name).is_some()
    }

    /// Whether it is known to be null.
    pub(crate) fn is_null(&self, name: &str) -> bool {
        self.0.get(name).is_none_or(Packed::is_nil)
    }

    /// Whether it is known to be null, or an empty string, list or map.
    pub(crate) fn is_blank(&self, name: &str) -> bool {
        match self.0.get(name) {
            Some(Packed::Array(items)) => items.is_empty(),
            Some(Packed::Map(entries)) => entries.is_empty(),
            other => other.is_none_or(|value| value.is_nil() || value.as_str() == Some("")),
        }
    }

    /// The value, or null if it is unknown.
    pub(crate) fn get(&self, name: &str) -> Value {
        self.known(name).unwrap_or_default()
    }

    /// A string that is known and not empty.
    pub(crate) fn text(&self, name: &str) -> Option<&str> {
        self.0.get(name)?.as_str().filter(|text| !text.is_empty())
    }

    /// Whether the value differs from that in `other`, or may turn out to.
    pub(crate) fn may_differ(&self, other: &Self, name: &str) -> bool {
        self.known(name)
            .is_none_or(|value| Some(value) != other.known(name))
    }

    pub(crate) fn set(&mut self, name: &str, value: impl Into<Value>) {
        self.set_or_unknown(name, Some(value.into()));
    }

    pub(crate) fn set_or_unknown(&mut self, name: &str, value: Option<Value>) {
        self.0
            .insert(name.to_owned(), value.map_or(Packed::Ext(0, vec![0]), pack));
    }
}

fn unpack(packed: &Packed) -> Option<Value> {
    Some(match packed {
        Packed::Nil => Value::Null,
        Packed::Boolean(flag) => (*flag).into(),
        Packed::Integer(number) => number
            .as_i64()
            .map_or_else(|| number.as_u64().into(), Value::from),
        Packed::F32(number) => (*number).into(),
        Packed::F64(number) => (*number).into(),
        Packed::String(text) => text.as_str().into(),
        Packed::Array(items) => items.iter().map(unpack).collect::<Option<_>>()?,
        Packed::Map(entries) => entries
            .iter()
            .map(|(key, value)| Some((key.as_str()?, unpack(value)?)))
            .collect::<Option<_>>()?,
        // Every extension type stands for an unknown value, and Terraform sends no binary.
        Packed::Ext(..) | Packed::Binary(_) => return None,
    })
}

fn pack(value: Value) -> Packed {
    match value {
        Value::Null => Packed::Nil,
        Value::Bool(flag) => flag.into(),
        Value::Number(number) => number
            .as_i64()
            .map_or_else(|| number.as_f64().unwrap_or_default().into(), Packed::from),
        Value::String(text) => text.into(),
        Value::Array(items) => Packed::Array(items.into_iter().map(pack).collect()),
        Value::Object(entries) => Packed::Map(
            entries
                .into_iter()
                .map(|(key, value)| (key.into(), pack(value)))
                .collect(),
        ),
    }
}
