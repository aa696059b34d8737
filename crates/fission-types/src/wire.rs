//! Macros that declare the types of Fission's API, so that all of them serialise the same way.

use std::collections::BTreeMap;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::{Map, Value, json};

/// Tells from a field's Rust type whether its key is required. `Option`s and collections may be left out.
pub(crate) trait Field {
    type Present: JsonSchema;
    const REQUIRED: bool = true;

    fn is_absent(&self) -> bool {
        false
    }
}

impl Field for String {
    type Present = Self;
}

impl Field for i64 {
    type Present = Self;
}

impl<T: JsonSchema> Field for Option<T> {
    type Present = T;
    const REQUIRED: bool = false;

    fn is_absent(&self) -> bool {
        self.is_none()
    }
}

impl<T: JsonSchema> Field for Vec<T> {
    type Present = Self;
    const REQUIRED: bool = false;

    fn is_absent(&self) -> bool {
        self.is_empty()
    }
}

impl<T: JsonSchema> Field for BTreeMap<String, T> {
    type Present = Self;
    const REQUIRED: bool = false;

    fn is_absent(&self) -> bool {
        self.is_empty()
    }
}

#[derive(Default)]
pub(crate) struct ObjectSchema {
    properties: Map<String, Value>,
    required: Vec<&'static str>,
}

impl ObjectSchema {
    pub(crate) fn add<T: Field>(
        &mut self,
        generator: &mut SchemaGenerator,
        key: &'static str,
        description: &str,
    ) {
        let mut schema = generator.subschema_for::<T::Present>();
        let is_any_json = schema.as_bool() == Some(true);
        if is_any_json {
            schema.insert("x-kubernetes-preserve-unknown-fields".into(), true.into());
        }
        schema.insert("description".into(), description.trim().into());
        self.properties.insert(key.into(), schema.into());
        if T::REQUIRED {
            self.required.push(key);
        }
    }

    pub(crate) fn finish(self) -> Schema {
        let mut schema = schemars::json_schema!({"type": "object", "properties": self.properties});
        if !self.required.is_empty() {
            schema.insert("required".into(), json!(self.required));
        }
        schema
    }
}

/// Go writes `""` for a string that is not set.
pub(crate) fn non_blank(text: &Option<String>) -> Option<&str> {
    text.as_deref().filter(|text| !text.is_empty())
}

/// Declares a struct by its wire keys. It reads `null` as absent, omits what is absent, keeps
/// unknown keys, and has a `with_*` setter for each field.
macro_rules! wire_struct {
    ($(
        $(#[$attribute:meta])*
        pub struct $name:ident {$(
            $(#[doc = $doc:literal])+
            $key:literal => $field:ident: $outer:ident $(<$($inner:ty),+>)?,
        )+}
    )+) => {$(
        $(#[$attribute])*
        #[derive(Clone, Debug, Default, PartialEq)]
        #[non_exhaustive]
        pub struct $name {
            $(
                $(#[doc = $doc])+
                #[doc = concat!("\n\nWire key: `", $key, "`.")]
                pub $field: $outer $(<$($inner),+>)?,
            )+
            unknown: std::collections::BTreeMap<String, serde_json::Value>,
        }

        impl $name {
            $(crate::wire::setter!($field, $outer $($(, $inner)+)?);)+

            /// The keys that this version of the SDK does not know. They are kept when the value is serialised.
            pub fn unknown_fields(&self) -> &std::collections::BTreeMap<String, serde_json::Value> {
                &self.unknown
            }
        }

        impl crate::wire::Field for $name {
            type Present = Self;
        }

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                use serde::ser::SerializeMap;
                let known = 0 $(+ usize::from(!crate::wire::Field::is_absent(&self.$field)))+;
                let mut map = serializer.serialize_map(Some(known + self.unknown.len()))?;
                $(if !crate::wire::Field::is_absent(&self.$field) {
                    map.serialize_entry($key, &self.$field)?;
                })+
                for (key, value) in &self.unknown {
                    map.serialize_entry(key, value)?;
                }
                map.end()
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                struct Fields;

                impl<'de> serde::de::Visitor<'de> for Fields {
                    type Value = $name;

                    fn expecting(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                        formatter.write_str("an object")
                    }

                    fn visit_map<A: serde::de::MapAccess<'de>>(self, mut map: A) -> Result<$name, A::Error> {
                        let mut read = $name::default();
                        while let Some(key) = map.next_key::<String>()? {
                            match key.as_str() {
                                $($key => read.$field = map.next_value::<Option<_>>()?.unwrap_or_default(),)+
                                _ => drop(read.unknown.insert(key, map.next_value()?)),
                            }
                        }
                        Ok(read)
                    }
                }

                deserializer.deserialize_map(Fields)
            }
        }

        impl schemars::JsonSchema for $name {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
                let mut object = crate::wire::ObjectSchema::default();
                $(object.add::<$outer $(<$($inner),+>)?>(generator, $key, concat!($($doc),+));)+
                object.finish()
            }
        }
    )+};
}

macro_rules! setter {
    ($field:ident, Option, $value:ty) => {
        crate::wire::setter!(@method $field, value: impl Into<$value> => Some(value.into()));
    };
    ($field:ident, Vec, $item:ty) => {
        crate::wire::setter!(@method $field, items: impl IntoIterator<Item = impl Into<$item>>
            => items.into_iter().map(Into::into).collect());
    };
    ($field:ident, BTreeMap, $key:ty, $value:ty) => {
        crate::wire::setter!(@method $field, entries: impl IntoIterator<Item = (impl Into<$key>, impl Into<$value>)>
            => entries.into_iter().map(|(key, value)| (key.into(), value.into())).collect());
    };
    ($field:ident, $value:ty) => {
        crate::wire::setter!(@method $field, value: impl Into<$value> => value.into());
    };
    (@method $field:ident, $parameter:ident: $type:ty => $converted:expr) => {
        pastey::paste! {
            #[doc = concat!("Sets [`", stringify!($field), "`](#structfield.", stringify!($field), ").")]
            #[must_use]
            pub fn [<with_ $field>](mut self, $parameter: $type) -> Self {
                self.$field = $converted;
                self
            }
        }
    };
}

/// Declares an enum of strings that keeps any value it has no variant for.
macro_rules! open_enum {
    ($(
        $(#[$attribute:meta])*
        pub enum $name:ident {$(
            $(#[$variant_attribute:meta])*
            $variant:ident = $text:literal,
        )+}
    )+) => {$(
        $(#[$attribute])*
        #[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
        #[serde(from = "String", into = "String")]
        #[non_exhaustive]
        pub enum $name {
            $($(#[$variant_attribute])* $variant,)+
            /// Any other value, including the empty string. Compare it through [`Self::as_str`], which keeps working if
            /// a later version of the SDK adds a variant for the value.
            #[non_exhaustive]
            Unknown(String),
        }

        impl $name {
            /// The value as it is written on the wire.
            pub fn as_str(&self) -> &str {
                match self {
                    $(Self::$variant => $text,)+
                    Self::Unknown(text) => text,
                }
            }
        }

        impl From<&str> for $name {
            fn from(text: &str) -> Self {
                match text {
                    $($text => Self::$variant,)+
                    _ => Self::Unknown(text.to_owned()),
                }
            }
        }

        impl From<String> for $name {
            fn from(text: String) -> Self {
                text.as_str().into()
            }
        }

        impl From<$name> for String {
            fn from(value: $name) -> Self {
                value.as_str().to_owned()
            }
        }

        /// The default is the empty string, which is Go's zero value.
        impl Default for $name {
            fn default() -> Self {
                Self::Unknown(String::new())
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                formatter.pad(self.as_str())
            }
        }

        impl crate::wire::Field for $name {
            type Present = Self;
        }

        impl schemars::JsonSchema for $name {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
                String::json_schema(generator)
            }
        }
    )+};
}

pub(crate) use {open_enum, setter, wire_struct};
