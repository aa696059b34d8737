//! The packages that a function ran before, newest first. They are listed on the function itself,
//! so that one write both switches the code and records the way back.

use fission_project::marks;
use fission_types::Manifest;
use serde::{Deserialize, Serialize};

use crate::fields::{ENTRY_POINT, PACKAGE_NAME, environment_spec};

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
    while history.len() > kept {
        // No rollback returns to these, so they go first.
        let passed = history.iter().rposition(|revision| revision.rolled_back);
        history.remove(passed.unwrap_or(history.len() - 1));
    }
    let text = serde_json::to_string(&history).unwrap_or_default();
    function.set_annotation(marks::HISTORY, text);
}

#[cfg(test)]
mod tests {
    use fission_types::Kind;
    use serde_json::json;

    use super::*;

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
