//! A function's earlier states, newest first. They are stored in an annotation of the function, so that
//! one write both switches the code and records the previous state.

use std::collections::{BTreeMap, BTreeSet};

use fission_project::{Variables, marks, variables_of};
use fission_types::Manifest;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::fields::{CONFIG_MAPS, ENTRY_POINT, PACKAGE_NAME, SECRETS, environment_spec};

/// Half of Kubernetes' limit on an object's annotations, since other tools need room too.
const MOST_BYTES: usize = 128 * 1024;
const MOST_STATES: usize = 20;

/// One deploy of a function or a project.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct HistoryEntry {
    /// The deploy's number, counted from 1. A rollback gets a number of its own.
    pub number: u32,
    /// When the deploy was planned, in RFC 3339. `None` if the SDK's first release made it.
    pub time: Option<String>,
    /// The deploy's message. See [`DeployOptions::with_message`](crate::DeployOptions::with_message).
    pub message: Option<String>,
}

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
    /// Whether the function was rolled back from this revision. Later rollbacks skip it.
    #[serde(default)]
    pub rolled_back: bool,
    /// `None` in the first version of the stored format.
    #[serde(default)]
    pub(crate) settings: Option<Settings>,
    #[serde(default)]
    pub(crate) deploy: HistoryEntry,
}

/// The variables, mounts and routes that a revision had when it last ran.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Settings {
    pub(crate) variables: Variables,
    pub(crate) secrets: Value,
    pub(crate) configmaps: Value,
    /// The specs of its own HTTP triggers, by name, if it is a single function.
    pub(crate) routes: Option<BTreeMap<String, Value>>,
}

impl Revision {
    /// The state that `function` has now.
    pub(crate) fn current(
        function: &Manifest,
        environment: Option<&Manifest>,
        routes: Option<BTreeMap<String, Value>>,
    ) -> Option<Self> {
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
                routes,
            }),
            deploy: latest(function),
        })
    }
}

/// The deploy that gave `function` its present state.
pub(crate) fn latest(function: &Manifest) -> HistoryEntry {
    marks::read_json(function, marks::REVISION).unwrap_or_else(|| HistoryEntry {
        number: read(function)
            .first()
            .map_or(1, |it| it.deploy.number.saturating_add(1)),
        ..HistoryEntry::default()
    })
}

/// An annotation that does not parse counts as no history.
pub(crate) fn read(function: &Manifest) -> Vec<Revision> {
    let text = function.annotation(marks::HISTORY).unwrap_or_default();
    let mut history: Vec<Revision> = serde_json::from_str(text).unwrap_or_default();
    for (number, revision) in (1..).zip(history.iter_mut().rev()) {
        revision.deploy.number = revision.deploy.number.max(number);
    }
    history
}

/// The latest revision for each package in `history`, except the function's current package.
pub(crate) fn earlier_code(function: &Manifest, history: &[Revision]) -> Vec<Revision> {
    let mut seen = BTreeSet::from_iter(function.text(PACKAGE_NAME));
    let first_of_each = history.iter().filter(|it| seen.insert(&it.package));
    first_of_each.cloned().collect()
}

/// Stores `history` on `function`, trimmed to `kept` earlier packages and to the size limits.
pub(crate) fn write(function: &mut Manifest, mut history: Vec<Revision>, kept: usize) {
    let mut code = earlier_code(function, &history);
    // A rollback without a number skips rolled-back revisions, so they are dropped first.
    code.sort_by_key(|revision| revision.rolled_back);
    let dropped = code.split_off(kept.min(code.len()));
    history.retain(|revision| !dropped.iter().any(|it| it.package == revision.package));
    let text = |history: &[Revision]| serde_json::to_string(history).unwrap_or_default();
    while history.len() > MOST_STATES.max(kept) || text(&history).len() > MOST_BYTES {
        // First drop the states that differ only in settings, so that earlier code stays reachable.
        let spare = history
            .iter()
            .rposition(|revision| !code.contains(revision));
        history.remove(spare.unwrap_or(history.len() - 1));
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
        let frozen = r#"[{"package":"a","entry_point":"","image":"","rolled_back":false,"settings":{"variables":{"KEY":{"secretKeyRef":{"key":"key","name":"shop"}},"MODE":"live"},"secrets":[{"name":"tls"}],"configmaps":null,"routes":{"a":{"relativeurl":"/a"}}},"deploy":{"number":4,"time":"2027-01-02T03:04:05.000Z","message":"fix"}}]"#;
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
        let mut history = read(&function);
        let first = &history[0];
        let read_back = (
            &*first.package,
            &*first.entry_point,
            &*first.image,
            first.rolled_back,
        );
        assert_eq!(
            (read_back, first.deploy.number),
            (("a", "a.main", "i", true), 3)
        );

        history.insert(0, Revision::current(&function, None, None).unwrap());
        function.set(PACKAGE_NAME, "b");
        write(&mut function, history, 3);
        let code = earlier_code(&function, &read(&function));
        let numbered = code.iter().map(|it| (&*it.package, it.deploy.number));
        assert_eq!(Vec::from_iter(numbered), [("d", 4), ("a", 3), ("c", 1)]);
    }
}
