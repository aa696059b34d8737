//! Label and field selectors.

use serde_json::Value;

use crate::json::{Fields as _, Key};
use crate::kubernetes::Refusal;
use crate::kubernetes::target::Target;
use crate::wire::Query;

/// Which objects a list or a watch is about.
#[derive(Debug)]
pub(super) struct Selector {
    labels: Vec<Requirement>,
    /// Keyed by JSON pointer.
    fields: Vec<Requirement>,
    scope: Key,
}

#[derive(Debug)]
struct Requirement {
    key: String,
    /// `None` asks only whether the key exists.
    values: Option<Vec<String>>,
    is_negated: bool,
}

impl Selector {
    /// Custom resources can be selected by no field but their name and namespace.
    pub(super) fn new(target: &Target, query: &Query, is_custom: bool) -> Result<Self, Refusal> {
        let labels = requirements(query.text("labelSelector"))?;
        let mut fields = requirements(query.text("fieldSelector"))?;
        for (key, value) in [
            ("metadata.namespace", &target.namespace),
            ("metadata.name", &target.name),
        ] {
            if !value.is_empty() {
                fields.push(Requirement {
                    key: key.to_owned(),
                    values: Some(vec![value.clone()]),
                    is_negated: false,
                });
            }
        }
        for field in &mut fields {
            if is_custom && !matches!(field.key.as_str(), "metadata.name" | "metadata.namespace") {
                return Err(Refusal::new(
                    400,
                    format!("field label not supported: {}", field.key),
                ));
            }
            field.key = format!("/{}", field.key.replace('.', "/"));
        }
        let named = fields
            .iter()
            .find(|field| field.key == "/metadata/name" && !field.is_negated);
        let name = named.and_then(|field| field.values.as_ref()?.first().cloned());
        let scope = (target.namespace.clone(), name.unwrap_or_default());
        Ok(Self {
            labels,
            fields,
            scope,
        })
    }

    /// The namespace and the name that every match has. Either may be empty, for any.
    pub(super) fn scope(&self) -> &Key {
        &self.scope
    }

    pub(super) fn matches(&self, object: &Value) -> bool {
        let labels = object.at("/metadata/labels");
        self.fields
            .iter()
            .all(|field| field.is_met(Some(object.text(&field.key))))
            && self
                .labels
                .iter()
                .all(|label| label.is_met(labels.get(&label.key).and_then(Value::as_str)))
    }
}

impl Requirement {
    fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        let (key, values, is_negated) = if let Some((head, list)) = text.split_once('(') {
            let (key, operator) = head.trim().rsplit_once(' ')?;
            let is_negated = ["in", "notin"]
                .iter()
                .position(|known| *known == operator)?
                == 1;
            (key, Some(list.strip_suffix(')')?), is_negated)
        } else if let Some((key, value)) = text.split_once("!=") {
            (key, Some(value), true)
        } else if let Some((key, value)) = text.split_once('=') {
            (key, Some(value.strip_prefix('=').unwrap_or(value)), false)
        } else {
            (
                text.strip_prefix('!').unwrap_or(text),
                None,
                text.starts_with('!'),
            )
        };
        let key = key.trim().to_owned();
        let values: Option<Vec<_>> = values.map(|list| {
            list.split(',')
                .map(|value| value.trim().to_owned())
                .collect()
        });
        let is_plain = |word: &String| {
            word.bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b"-_./".contains(&byte))
        };
        let is_valid = !key.is_empty() && is_plain(&key) && values.iter().flatten().all(is_plain);
        is_valid.then_some(Self {
            key,
            values,
            is_negated,
        })
    }

    fn is_met(&self, actual: Option<&str>) -> bool {
        let is_listed = |actual| {
            self.values
                .as_ref()
                .is_none_or(|values| values.iter().any(|value| value == actual))
        };
        actual.is_some_and(is_listed) != self.is_negated
    }
}

fn requirements(selector: &str) -> Result<Vec<Requirement>, Refusal> {
    if selector.trim().is_empty() {
        return Ok(Vec::new());
    }
    let mut is_in_list = false;
    let separates = |character| {
        is_in_list = character == '(' || (is_in_list && character != ')');
        character == ',' && !is_in_list
    };
    let parsed: Option<_> = selector.split(separates).map(Requirement::parse).collect();
    parsed.ok_or_else(|| Refusal::new(400, format!("unable to parse requirement: {selector:?}")))
}
