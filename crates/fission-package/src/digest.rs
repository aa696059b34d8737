use std::fmt;
use std::str::FromStr;

use fission_types::{Error, Result};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use sha2::{Digest as _, Sha256};

use crate::{Entry, Shape, errors};

/// A SHA-256 value. It displays, parses and serializes as bare lowercase hex.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Digest([u8; 32]);

impl Digest {
    /// The version of the format that [`Contents::digest`](crate::Contents::digest) hashes.
    pub const FORMAT_VERSION: u32 = 1;

    /// The SHA-256 of `bytes`.
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(Sha256::digest(bytes).into())
    }

    /// The 32 bytes of the value.
    pub fn as_bytes(&self) -> &[u8; 32] {
        &self.0
    }

    pub(crate) fn finish(hasher: Sha256) -> Self {
        Self(hasher.finalize().into())
    }

    /// Digests are stored on clusters, so this format is frozen. `entries` are the sorted files,
    /// and then the sorted empty folders.
    pub(crate) fn of_entries(shape: Shape, entries: &[Entry]) -> Self {
        let mut hasher = Sha256::new();
        hasher.update(match shape {
            Shape::File => "fission-digest 1 file\0",
            Shape::Zip => "fission-digest 1 zip\0",
        });
        for entry in entries {
            hasher.update(entry.sha256().0);
            if shape == Shape::Zip {
                hasher.update(if entry.is_executable() { "x" } else { "-" });
                hasher.update(entry.path());
                hasher.update([0]);
            }
        }
        Self::finish(hasher)
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&hex::encode(self.0))
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Digest({self})")
    }
}

impl FromStr for Digest {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut bytes = [0; 32];
        hex::decode_to_slice(text, &mut bytes)
            .map_err(|_| errors::invalid(format!("{text:?} is not 64 hexadecimal digits")))?;
        Ok(Self(bytes))
    }
}

impl Serialize for Digest {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Digest {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?
            .parse()
            .map_err(serde::de::Error::custom)
    }
}
