//! A field of a manifest, which may be absent, and helpers for messages about it.

use fission_types::{Diagnostic, GoDuration};
use serde_json::{Map, Value};

use crate::secrets::{HIDDEN, is_secret, without_credentials};

const QUOTED_CHARS: usize = 120;

/// A value and its path. Like Go's decoder, the accessors give a zero value for what is absent.
#[derive(Clone, Debug)]
pub(crate) struct Field<'a> {
    pub(crate) value: &'a Value,
    pub(crate) path: String,
}

impl<'a> Field<'a> {
    pub(crate) fn root(value: &'a Value) -> Self {
        Self {
            value,
            path: String::new(),
        }
    }

    /// The field at a dotted path of keys below this one.
    pub(crate) fn at(&self, keys: &str) -> Self {
        Self {
            value: keys.split('.').fold(self.value, |value, key| &value[key]),
            path: child_path(&self.path, keys),
        }
    }

    pub(crate) fn items(&self) -> impl Iterator<Item = Self> + use<'a> {
        let path = self.path.clone();
        let items = self.value.as_array().into_iter().flatten().enumerate();
        items.map(move |(index, value)| Self {
            value,
            path: format!("{path}[{index}]"),
        })
    }

    pub(crate) fn entries(&self) -> impl Iterator<Item = (&'a str, Self)> + use<'a> {
        let path = self.path.clone();
        let entries = self.value.as_object().into_iter().flatten();
        entries.map(move |(key, value)| {
            (
                key.as_str(),
                Self {
                    value,
                    path: child_path(&path, key),
                },
            )
        })
    }

    /// The API server drops nulls, so they count as absent.
    pub(crate) fn is_present(&self) -> bool {
        !self.value.is_null()
    }

    /// Present, and not `""`, `0`, `false` or `[]`.
    pub(crate) fn is_set(&self) -> bool {
        match self.value {
            Value::Null => false,
            Value::Bool(flag) => *flag,
            Value::Number(_) => self.number() != 0,
            Value::String(text) => !text.is_empty(),
            Value::Array(items) => !items.is_empty(),
            Value::Object(_) => true,
        }
    }

    /// How many items or entries it has.
    pub(crate) fn count(&self) -> usize {
        self.value
            .as_array()
            .map(Vec::len)
            .or_else(|| self.value.as_object().map(Map::len))
            .unwrap_or(0)
    }

    pub(crate) fn text(&self) -> &'a str {
        self.value.as_str().unwrap_or_default()
    }

    /// The API server takes `3.0` for an integer.
    pub(crate) fn integer(&self) -> Option<i64> {
        const BEYOND_I64: f64 = 9_223_372_036_854_775_808.0;
        let whole = |float: &f64| float.fract() == 0.0 && float.abs() < BEYOND_I64;
        self.value
            .as_i64()
            .or_else(|| self.value.as_f64().filter(whole).map(|float| float as i64))
    }

    pub(crate) fn number(&self) -> i64 {
        self.integer().unwrap_or(0)
    }

    /// The length of a Go duration in nanoseconds.
    pub(crate) fn duration(&self) -> Option<i64> {
        self.value
            .as_str()?
            .parse::<GoDuration>()
            .ok()
            .map(|duration| duration.as_nanos())
    }

    /// The last part of the path.
    pub(crate) fn key(&self) -> &str {
        self.path.rsplit('.').next().unwrap_or_default()
    }

    /// The value as a message shows it.
    pub(crate) fn quoted(&self) -> String {
        match self.value {
            Value::Array(_) => "a list".into(),
            Value::Object(_) => "a map".into(),
            _ if is_secret(&self.path) => HIDDEN.into(),
            Value::String(text) => quote(text),
            other => other.to_string(),
        }
    }

    /// A diagnostic on this field. The caller sets the final severity.
    pub(crate) fn problem(&self, code: &'static str, message: impl Into<String>) -> Diagnostic {
        Diagnostic::error(code, message.into()).with_field(self.path.as_str())
    }

    /// A diagnostic of the form "`key` must {requirement}, but is {value}".
    pub(crate) fn must(&self, code: &'static str, requirement: &str) -> Diagnostic {
        let found = if self.is_present() {
            format!("is {}", self.quoted())
        } else {
            "is not set".into()
        };
        self.problem(
            code,
            format!("`{}` must {requirement}, but {found}", self.key()),
        )
    }
}

pub(crate) fn child_path(parent: &str, key: &str) -> String {
    if parent.is_empty() {
        key.to_owned()
    } else {
        format!("{parent}.{key}")
    }
}

/// The user's text in quotes, shortened, with control characters escaped.
pub(crate) fn quote(text: &str) -> String {
    let text = without_credentials(text);
    let shown: String = text.chars().take(QUOTED_CHARS).collect();
    let ellipsis = if shown.len() < text.len() { "..." } else { "" };
    format!("{}{ellipsis}", Value::String(shown))
}

/// A "did you mean" hint, if `written` looks like a typo for one of `known`.
pub(crate) fn suggestion<'k>(
    written: &str,
    known: impl IntoIterator<Item = &'k str>,
) -> Option<String> {
    const LONGEST_NAME: usize = 64;
    const CLOSE_ENOUGH: f64 = 0.6;
    if written.len() > LONGEST_NAME {
        return None;
    }
    let written = written.to_lowercase();
    let likeness =
        |name: &str| strsim::normalized_damerau_levenshtein(&written, &name.to_lowercase());
    let scored = known
        .into_iter()
        .map(|name| (likeness(name), name))
        .filter(|(score, _)| *score >= CLOSE_ENOUGH);
    let (_, closest) = scored.max_by(|left, right| left.0.total_cmp(&right.0))?;
    Some(format!("did you mean `{closest}`?"))
}

/// The candidate closest to `written`, if they differ by only a few letters. Case is ignored.
pub(crate) fn near_miss<'a>(
    written: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    let written = written.to_lowercase();
    let allowed = written.len().div_ceil(4).min(3);
    let distance = |candidate: &str| strsim::osa_distance(&written, &candidate.to_lowercase());
    candidates
        .into_iter()
        .filter(|candidate| {
            candidate.len().abs_diff(written.len()) <= allowed && candidate.len() < 256
        })
        .map(|candidate| (distance(candidate), candidate))
        .filter(|(distance, _)| *distance <= allowed)
        .min()
        .map(|(_, candidate)| candidate)
}

/// The first few names, quoted.
pub(crate) fn listing(names: &[impl AsRef<str>]) -> String {
    const SHOWN: usize = 5;
    let quoted: Vec<_> = names
        .iter()
        .take(SHOWN)
        .map(|name| format!("`{}`", name.as_ref()))
        .collect();
    let more = if names.len() > SHOWN { ", ..." } else { "" };
    format!("{}{more}", quoted.join(", "))
}
