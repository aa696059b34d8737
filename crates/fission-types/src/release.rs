use std::fmt;
use std::str::FromStr;

use crate::{Error, ErrorKind};

/// A minor release of Fission, such as v1.27. Later releases compare as greater.
///
/// ```
/// use fission_types::Release;
///
/// assert_eq!("v1.25.3-vendor.1".parse::<Release>()?, Release::V1_25);
/// assert!(Release::V1_27 < Release::Main);
/// # Ok::<(), fission_types::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Release {
    /// The oldest release that the SDK supports.
    V1_22 = 22,
    /// Signs storage requests, and moves calls by name to an internal port.
    V1_23 = 23,
    /// Adds status conditions and CORS.
    V1_24 = 24,
    /// Moves most validation into the CRDs, and package status to a subresource.
    V1_25 = 25,
    /// Adds route precedence, OCI archives and streaming.
    V1_26 = 26,
    /// Adds tenants and structured router errors. The default.
    #[default]
    V1_27 = 27,
    /// Fission's development branch. Adds versions, aliases, workflows and asynchronous calls.
    Main = 1000,
}

impl Release {
    /// Every release, oldest first.
    pub fn all() -> &'static [Self] {
        &[
            Self::V1_22,
            Self::V1_23,
            Self::V1_24,
            Self::V1_25,
            Self::V1_26,
            Self::V1_27,
            Self::Main,
        ]
    }
}

/// Writes the release's first tag, such as `v1.27.0`, or `main`.
impl fmt::Display for Release {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Main => formatter.pad("main"),
            tagged => formatter.pad(&format!("v1.{}.0", *tagged as u32)),
        }
    }
}

/// Parses `main`, or a supported version with any patch number and suffix.
impl FromStr for Release {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        if text == "main" {
            return Ok(Self::Main);
        }
        let minor = text.strip_prefix('v').unwrap_or(text).strip_prefix("1.");
        let minor = minor.and_then(|rest| rest.split(['.', '-', '+']).next()?.parse::<u32>().ok());
        let mut tagged = Self::all()
            .iter()
            .copied()
            .filter(|release| *release != Self::Main);
        tagged
            .find(|release| Some(*release as u32) == minor)
            .ok_or_else(|| {
                let names: Vec<_> = Self::all().iter().map(Self::to_string).collect();
                Error::new(
                    ErrorKind::Unsupported,
                    format!("{text:?} is not a supported Fission release"),
                )
                .with_help(format!("use one of {}", names.join(", ")))
            })
    }
}

impl serde::Serialize for Release {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
