use std::borrow::Cow;
use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Archives below this many bytes are embedded in their Package; the others are uploaded.
///
/// The server also admits a literal of exactly this size, but Fission's CLI never writes one.
pub const LITERAL_LIMIT: u64 = 262_144;

/// The bytes of an archive embedded in its Package. They serialise as base64, and `Debug` shows only the length.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Literal(Vec<u8>);

impl Literal {
    /// The decoded bytes.
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }
}

impl From<Vec<u8>> for Literal {
    fn from(bytes: Vec<u8>) -> Self {
        Self(bytes)
    }
}

impl From<Literal> for Vec<u8> {
    fn from(literal: Literal) -> Self {
        literal.0
    }
}

impl fmt::Debug for Literal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Literal({} bytes)", self.0.len())
    }
}

impl Serialize for Literal {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&STANDARD.encode(&self.0))
    }
}

impl<'de> Deserialize<'de> for Literal {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        /// The API server also accepts a list of byte values, and Go decodes it.
        #[derive(Deserialize)]
        #[serde(untagged, expecting = "expected base64 text")]
        enum Written {
            Base64(String),
            Numbers(Vec<u8>),
        }

        match Written::deserialize(deserializer)? {
            Written::Numbers(bytes) => Ok(Self(bytes)),
            Written::Base64(mut text) => {
                text.retain(|character| !matches!(character, '\r' | '\n'));
                STANDARD
                    .decode(text)
                    .map(Self)
                    .map_err(|error| serde::de::Error::custom(format!("not base64: {error}")))
            }
        }
    }
}

impl JsonSchema for Literal {
    fn schema_name() -> Cow<'static, str> {
        "Literal".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        schemars::json_schema!({"type": "string", "format": "byte"})
    }
}
