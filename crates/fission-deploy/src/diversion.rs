//! A *diversion* is a temporary change to a function or trigger that sends calls elsewhere while pods are replaced.
//!
//! A diverted object records its original values in an annotation. Any reader can therefore recover the
//! original, during the deploy or after it was killed.

use std::collections::BTreeMap;

use fission_project::marks;
use fission_types::Manifest;
use serde_json::Value;

use crate::fields::put;

/// A copy of `object` with `changes` made and the original values recorded. A null removes its field.
pub(crate) fn divert(
    object: &Manifest,
    changes: impl IntoIterator<Item = (&'static str, Value)>,
) -> Manifest {
    let (mut diverted, mut originals) = (object.clone(), serde_json::Map::new());
    for (field, value) in changes {
        let original = object.get(field).cloned().unwrap_or_default();
        if original != value {
            originals.insert(field.to_owned(), original);
            put(&mut diverted, field, value);
        }
    }
    marks::write_json(&mut diverted, marks::DIVERTED, &originals);
    diverted
}

pub(crate) fn is_diverted(object: &Manifest) -> bool {
    object.annotation(marks::DIVERTED).is_some()
}

/// `object` as it will be once its diversion has ended.
pub(crate) fn undiverted(mut object: Manifest) -> Manifest {
    let originals: Option<BTreeMap<String, Value>> = marks::read_json(&object, marks::DIVERTED);
    for (field, value) in originals.into_iter().flatten() {
        put(&mut object, &field, value);
    }
    object.remove_annotation(marks::DIVERTED);
    object
}

#[cfg(test)]
mod tests {
    use fission_types::Kind;
    use serde_json::json;

    use super::*;
    use crate::fields::{ENTRY_POINT, PACKAGE_NAME};

    #[test]
    fn the_first_format_is_written_and_read() {
        let frozen = include_str!("diverted_v1.json");
        let frozen: Manifest = serde_json::from_str(frozen).unwrap();
        let function = Manifest::of_kind(
            Kind::Function,
            json!({"metadata": {"annotations": {}}, "spec": {"package": {"packageref": {"name": "real"}}}}),
        );
        let changes = [
            (ENTRY_POINT, json!("main")),
            (PACKAGE_NAME, json!("scratch")),
        ];
        assert_eq!(divert(&function, changes), frozen);
        assert_eq!(undiverted(frozen), function);
    }
}
