//! One attribute: its schema, its default, and its place in a Fission object.

use fission_sdk::types::{Kind, Manifest};
use serde_json::{Value, json};

use crate::plugin::Object;
use crate::plugin::messages::SchemaAttribute;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Type {
    Text,
    Integer,
    Flag,
    TextList,
    TextMap,
    IntegerMap,
}

pub(crate) enum Presence {
    Required,
    Optional,
    Default(Value),
    /// A default that follows from attributes which come earlier in the table.
    Derived {
        from: &'static [&'static str],
        derive: fn(&Object) -> Value,
    },
    /// Only the provider sets it.
    Computed,
}

/// How Fission treats an object that omits the field.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Omitted {
    IsZero,
    IsDefault,
    /// Zero stands for the default too.
    OrZeroIsDefault,
}

type Reader = fn(&Manifest) -> Value;
type Writer = fn(&mut Manifest, Value);

pub(crate) struct Attribute {
    pub(crate) name: &'static str,
    pub(crate) value_type: Type,
    pub(crate) description: &'static str,
    pub(crate) presence: Presence,
    /// A JSON pointer. Diagnostics about this field, or one below it, belong to this attribute.
    pub(crate) field: Option<&'static str>,
    reader: Option<Reader>,
    writer: Option<Writer>,
    omitted: Omitted,
    /// The kind of the object that it names. In a map, each key names one.
    pub(crate) refers_to: Option<Kind>,
    pub(crate) choices: &'static [&'static str],
    /// Whether Fission cannot change it in place.
    pub(crate) replaces: bool,
    /// Whether checks of other attributes or objects depend on its value.
    pub(crate) is_decisive: bool,
    pub(crate) is_sensitive: bool,
    /// Whether the provider leaves the field alone while the attribute is null.
    pub(crate) is_opt_in: bool,
}

/// Builders for the attribute tables.
impl Attribute {
    pub(crate) fn new(name: &'static str, value_type: Type, description: &'static str) -> Self {
        Self {
            name,
            value_type,
            description,
            presence: Presence::Optional,
            field: None,
            reader: None,
            writer: None,
            omitted: Omitted::IsZero,
            refers_to: None,
            choices: &[],
            replaces: false,
            is_decisive: false,
            is_sensitive: false,
            is_opt_in: false,
        }
    }

    pub(crate) fn required(self) -> Self {
        Self {
            presence: Presence::Required,
            ..self
        }
    }

    pub(crate) fn computed(self) -> Self {
        Self {
            presence: Presence::Computed,
            ..self
        }
    }

    pub(crate) fn default(self, value: impl Into<Value>) -> Self {
        Self {
            presence: Presence::Default(value.into()),
            ..self
        }
    }

    pub(crate) fn derived(
        self,
        from: &'static [&'static str],
        derive: fn(&Object) -> Value,
    ) -> Self {
        Self {
            presence: Presence::Derived { from, derive },
            ..self
        }
    }

    pub(crate) fn at(self, field: &'static str) -> Self {
        Self {
            field: Some(field),
            ..self
        }
    }

    pub(crate) fn read_by(self, reader: Reader) -> Self {
        Self {
            reader: Some(reader),
            ..self
        }
    }

    pub(crate) fn written_by(self, writer: Writer) -> Self {
        Self {
            writer: Some(writer),
            ..self
        }
    }

    pub(crate) fn omitted(self, omitted: Omitted) -> Self {
        Self { omitted, ..self }
    }

    pub(crate) fn naming(self, kind: Kind) -> Self {
        Self {
            refers_to: Some(kind),
            ..self.decisive()
        }
    }

    pub(crate) fn one_of(self, choices: &'static [&'static str]) -> Self {
        Self { choices, ..self }
    }

    pub(crate) fn replacing(self) -> Self {
        Self {
            replaces: true,
            ..self
        }
    }

    pub(crate) fn decisive(self) -> Self {
        Self {
            is_decisive: true,
            ..self
        }
    }

    pub(crate) fn opt_in(self) -> Self {
        Self {
            is_opt_in: true,
            ..self
        }
    }

    pub(crate) fn sensitive(self) -> Self {
        Self {
            is_sensitive: true,
            ..self
        }
    }
}

impl Attribute {
    pub(crate) fn is_computed(&self) -> bool {
        matches!(self.presence, Presence::Computed)
    }

    /// Whether the value can be read from an object on the cluster.
    pub(crate) fn is_readable(&self) -> bool {
        self.reader.is_some() || self.field.is_some()
    }

    pub(crate) fn is_left_to_default(&self, values: &Object) -> bool {
        values.is_blank(self.name)
            || (self.omitted == Omitted::OrZeroIsDefault && values.get(self.name) == 0)
    }

    /// Its value when the configuration gives none, unless that depends on something unknown.
    pub(crate) fn default_in(&self, values: &Object) -> Option<Value> {
        match &self.presence {
            Presence::Default(value) => Some(value.clone()),
            Presence::Derived { from, derive } => from
                .iter()
                .all(|name| values.is_known(name))
                .then(|| derive(values)),
            _ => Some(Value::Null),
        }
    }

    /// The value in `object`, given the values of the `earlier` attributes. `None` if the object does not store it.
    pub(crate) fn read(&self, object: &Manifest, earlier: &Object) -> Option<Value> {
        let found = match self.reader {
            Some(reader) => reader(object),
            None => object.get(self.field?).cloned().unwrap_or_default(),
        };
        let found = self.value_type.coerce(found);
        let default = self.default_in(earlier).unwrap_or_default();
        Some(match (self.omitted, &found) {
            (_, Value::Null) if self.is_computed() => json!(""),
            (Omitted::OrZeroIsDefault, found) if *found == 0 => default,
            (Omitted::IsZero, Value::Null) if default.is_i64() => json!(0),
            (Omitted::IsZero, Value::Null) if default.is_boolean() => json!(false),
            (Omitted::IsDefault | Omitted::OrZeroIsDefault, Value::Null) => default,
            _ => found,
        })
    }

    /// Null removes the field.
    pub(crate) fn write(&self, object: &mut Manifest, value: Value) {
        match (self.writer, self.field) {
            (Some(writer), _) => writer(object, value),
            (None, Some(field)) => set_or_remove(object, field, value),
            (None, None) => {}
        }
    }

    /// Why `value` is invalid, beyond what Terraform's own type check catches.
    pub(crate) fn objection_to(&self, value: &Value) -> Option<String> {
        let items: Vec<_> = match value {
            Value::Null => return None,
            Value::Array(items) => items.iter().collect(),
            Value::Object(entries) => entries.values().collect(),
            single => vec![single],
        };
        let is_numeric = matches!(self.value_type, Type::Integer | Type::IntegerMap);
        let text = value.as_str().unwrap_or_default();
        if items.iter().any(|item| item.is_null()) {
            Some("must not hold null".into())
        } else if is_numeric && !items.iter().all(|item| item.is_i64()) {
            Some("takes only whole numbers that fit in 64 bits".into())
        } else if matches!(self.presence, Presence::Required) && value == "" {
            Some("must not be empty".into())
        } else if !self.choices.is_empty() && !text.is_empty() && !self.choices.contains(&text) {
            Some(format!(
                "must be one of {}, not {text:?}",
                self.choices.join(", ")
            ))
        } else {
            None
        }
    }

    /// An optional attribute of a resource is declared computed even if it has no default: only then
    /// may a plan keep an empty value in the state where the configuration has null.
    pub(crate) fn schema(&self, is_of_resource: bool) -> SchemaAttribute {
        let required = matches!(self.presence, Presence::Required);
        SchemaAttribute {
            name: self.name.into(),
            json_type: self.value_type.as_json().to_string(),
            description: self.description.into(),
            required,
            optional: !required && !self.is_computed(),
            computed: !required && is_of_resource,
            sensitive: self.is_sensitive,
        }
    }
}

impl Type {
    fn as_json(self) -> Value {
        match self {
            Self::Text => json!("string"),
            Self::Integer => json!("number"),
            Self::Flag => json!("bool"),
            Self::TextList => json!(["list", "string"]),
            Self::TextMap => json!(["map", "string"]),
            Self::IntegerMap => json!(["map", "number"]),
        }
    }

    /// `value` as this type. What is empty, or of another type, becomes null.
    pub(crate) fn coerce(self, value: Value) -> Value {
        let item = |value: Value| match value {
            Value::Number(number) if self != Self::IntegerMap => number.to_string().into(),
            other => other,
        };
        match (self, value) {
            (Self::Text, Value::String(text)) if !text.is_empty() => text.into(),
            (Self::Integer, value @ Value::Number(_)) | (Self::Flag, value @ Value::Bool(_)) => {
                value
            }
            (Self::TextList, Value::Array(items)) if !items.is_empty() => {
                items.into_iter().map(item).collect()
            }
            (Self::TextMap | Self::IntegerMap, Value::Object(entries)) if !entries.is_empty() => {
                entries
                    .into_iter()
                    .map(|(key, value)| (key, item(value)))
                    .collect()
            }
            _ => Value::Null,
        }
    }
}

pub(crate) fn set_or_remove(object: &mut Manifest, field: &str, value: Value) {
    if value.is_null() {
        object.remove(field);
    } else {
        object.set(field, value);
    }
}
