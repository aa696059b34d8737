//! The packages that a function ran before, newest first. They are listed on the function itself,
//! so that one write both switches the code and records the way back.

use fission_project::{Variables, marks, variables_of};
use fission_types::Manifest;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::fields::{CONFIG_MAPS, ENTRY_POINT, PACKAGE_NAME, SECRETS, environment_spec};

/// An object's annotations may hold twice this, and other tools need room too.
const MOST_BYTES: usize = 128 * 1024;

/// Code that a function ran before.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Revision {
    /// The Package that holds it.
    pub package: String,
    /// Its entry point.
    #[serde(default)]
    pub entry_point: String,
    /// The runtime image that it ran on.
    #[serde(default)]
    pub image: String,
    /// Whether a rollback left it. Later rollbacks pass it over.
    #[serde(default)]
    pub rolled_back: bool,
    /// The first format has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) settings: Option<Settings>,
}

/// What a revision's code could read when it last ran.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Settings {
    pub(crate) variables: Variables,
    pub(crate) secrets: Value,
    pub(crate) configmaps: Value,
}

impl Revision {
    /// What `function` runs now.
    pub(crate) fn current(function: &Manifest, environment: Option<&Manifest>) -> Option<Self> {
        Some(Self {
            package: function.text(PACKAGE_NAME)?.to_owned(),
            entry_point: function.text(ENTRY_POINT).unwrap_or_default().to_owned(),
            image: environment
                .map(|environment| environment_spec(environment).runtime.image)
                .unwrap_or_default(),
            rolled_back: false,
            settings: Some(Settings {
                variables: variables_of(function, environment),
                secrets: function.get(SECRETS).cloned().unwrap_or_default(),
                configmaps: function.get(CONFIG_MAPS).cloned().unwrap_or_default(),
            }),
        })
    }
}

/// An annotation that does not parse counts as no history.
pub(crate) fn read(function: &Manifest) -> Vec<Revision> {
    function
        .annotation(marks::HISTORY)
        .and_then(|text| serde_json::from_str(text).ok())
        .unwrap_or_default()
}

/// Records that `function` has just left `previous` for the package that it now names.
pub(crate) fn record(function: &mut Manifest, previous: Revision, kept: usize) {
    let mut history = read(function);
    history.retain(|revision| {
        revision.package != previous.package
            && Some(revision.package.as_str()) != function.text(PACKAGE_NAME)
    });
    history.insert(0, previous);
    let text = |history: &[Revision]| serde_json::to_string(history).unwrap_or_default();
    while history.len() > kept || text(&history).len() > MOST_BYTES {
        // No rollback returns to these, so they go first.
        let passed = history.iter().rposition(|revision| revision.rolled_back);
        history.remove(passed.unwrap_or(history.len() - 1));
    }
    function.set_annotation(marks::HISTORY, text(&history));
}

#[cfg(test)]
mod tests {
    use fission_types::Kind;
    use serde_json::json;

    use super::*;

    #[test]
    fn settings_are_read_and_written_as_frozen() {
        let frozen = r#"[{"package":"a","entry_point":"","image":"","rolled_back":false,"settings":{"variables":{"KEY":{"secretKeyRef":{"key":"key","name":"shop"}},"MODE":"live"},"secrets":[{"name":"tls"}],"configmaps":null}}]"#;
        let history: Vec<Revision> = serde_json::from_str(frozen).unwrap();
        assert_eq!(history[0].settings.as_ref().unwrap().variables.len(), 2);
        assert_eq!(serde_json::to_string(&history).unwrap(), frozen);
        assert!(!format!("{history:?}").contains("live"));
    }

    #[test]
    fn the_first_format_reads_and_grows() {
        let frozen = r#"[{"entry_point":"a.main","image":"i","package":"a","rolled_back":true},{"package":"b"},{"package":"c"}]"#;
        let mut function = Manifest::of_kind(
            Kind::Function,
            json!({"spec": {"package": {"packageref": {"name": "d"}}}}),
        );
        function.set_annotation(marks::HISTORY, frozen);
        let first = Revision {
            package: "a".into(),
            entry_point: "a.main".into(),
            image: "i".into(),
            rolled_back: true,
            settings: None,
        };
        assert_eq!(read(&function)[0], first);

        let previous = Revision::current(&function, None).unwrap();
        function.set(PACKAGE_NAME, "b");
        record(&mut function, previous, 3);
        assert_eq!(
            read(&function)
                .iter()
                .map(|revision| &revision.package)
                .collect::<Vec<_>>(),
            ["d", "a", "c"]
        );
    }
}
