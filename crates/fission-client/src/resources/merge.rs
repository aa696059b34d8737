//! Carrying a typed edit over to the raw object, so that keys the types do not know survive.

use serde_json::{Map, Value};

/// The keys that identify an item in Kubernetes' lists, the most specific first.
const ITEM_KEYS: [&str; 9] = [
    "mountPath",
    "devicePath",
    "containerPort",
    "name",
    "ip",
    "topologyKey",
    "type",
    "key",
    "uid",
];

/// Applies the change from `before` to `after` to `raw`. `before` is `raw` after a round trip through our types.
pub(super) fn merge(raw: Value, before: &Value, after: &Value) -> Value {
    match (raw, after) {
        (raw, _) if before == after => raw,
        (Value::Object(raw), Value::Object(after)) => merge_objects(raw, before, after).into(),
        (Value::Array(raw), Value::Array(after)) => match before.as_array() {
            Some(before) if before.len() == raw.len() => merge_lists(raw, before, after).into(),
            _ => after.clone().into(),
        },
        _ => after.clone(),
    }
}

fn merge_objects(
    mut raw: Map<String, Value>,
    before: &Value,
    after: &Map<String, Value>,
) -> Map<String, Value> {
    raw.retain(|key, _| before.get(key).is_none() || after.contains_key(key));
    for (key, value) in after {
        if before.get(key) != Some(value) {
            let slot = raw.entry(key).or_insert(Value::Null);
            *slot = merge(slot.take(), &before[key], value);
        }
    }
    raw
}

fn merge_lists(mut raw: Vec<Value>, before: &[Value], after: &[Value]) -> Vec<Value> {
    let origins = pair_items(before, after);
    let merged = after.iter().zip(origins).map(|(item, origin)| {
        match origin.and_then(|index| raw.get_mut(index).zip(before.get(index))) {
            Some((raw, before)) => merge(raw.take(), before, item),
            None => item.clone(),
        }
    });
    merged.collect()
}

/// For each item of `after`, the index in `before` of the item that it came from.
pub fn pair_items(before: &[Value], after: &[Value]) -> Vec<Option<usize>> {
    let mut origins = vec![None; after.len()];
    let mut is_taken = vec![false; before.len()];
    let likenesses: [fn(&Value, &Value) -> bool; 3] = [Value::eq, have_one_key, are_similar];
    for is_alike in likenesses {
        // Of several candidates, the one at the same index is the likeliest.
        for same_index_only in [true, false] {
            for (position, (item, origin)) in after.iter().zip(&mut origins).enumerate() {
                let mut candidates = before.iter().zip(&mut is_taken).enumerate();
                if origin.is_none()
                    && let Some((index, (_, is_taken))) =
                        candidates.find(|(index, (old, is_taken))| {
                            !**is_taken
                                && (*index == position || !same_index_only)
                                && is_alike(old, item)
                        })
                {
                    (*origin, *is_taken) = (Some(index), true);
                }
            }
        }
    }
    origins
}

fn have_one_key(old: &Value, new: &Value) -> bool {
    let key = ITEM_KEYS.iter().find(|key| old.get(key).is_some());
    key.is_some_and(|key| old[key] == new[key])
}

/// Matches items that were renamed or have no key: at most one field differs, or at least half agree.
fn are_similar(old: &Value, new: &Value) -> bool {
    let (Some(old), Some(new)) = (old.as_object(), new.as_object()) else {
        return false;
    };
    let is_kept = |(key, value): &(&String, &Value)| new.get(*key) == Some(value);
    let kept = old.iter().filter(is_kept).count();
    let fields = old.len().max(new.len());
    fields - kept <= 1 || kept * 2 >= fields
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    /// What types that do not know the key `future` would see.
    fn known(value: &Value) -> Value {
        match value {
            Value::Object(fields) => (fields.iter().filter(|(key, _)| *key != "future"))
                .map(|(key, value)| (key.clone(), known(value)))
                .collect(),
            Value::Array(items) => items.iter().map(known).collect(),
            other => other.clone(),
        }
    }

    fn edited(raw: Value, after: Value) -> Value {
        let before = known(&raw);
        merge(raw, &before, &after)
    }

    #[test]
    fn unknown_keys_follow_their_item_through_reordering_insertion_and_edits() {
        let raw = json!([
            {"name": "a", "image": "1", "future": "of a"},
            {"name": "b", "image": "1", "future": "of b", "env": [{"name": "X", "future": 1}]},
            {"name": "gone", "image": "gone", "future": "of gone"},
        ]);
        let after = json!([
            {"name": "new", "image": "2"},
            {"name": "b", "image": "2", "env": [{"name": "Y"}, {"name": "X", "value": "v"}]},
            {"name": "a", "image": "1"},
        ]);
        let expected = json!([
            {"name": "new", "image": "2"},
            {"name": "b", "image": "2", "future": "of b",
             "env": [{"name": "Y"}, {"name": "X", "value": "v", "future": 1}]},
            {"name": "a", "image": "1", "future": "of a"},
        ]);
        assert_eq!(edited(raw, after), expected);
    }

    #[test]
    fn a_renamed_or_keyless_item_keeps_its_unknown_keys() {
        let raw = json!([{"name": "a", "image": "1", "future": 1}, {"weight": 1, "future": 2}]);
        let after = json!([{"name": "z", "image": "1"}, {"weight": 2}]);
        let expected =
            json!([{"name": "z", "image": "1", "future": 1}, {"weight": 2, "future": 2}]);
        assert_eq!(edited(raw, after), expected);
    }

    #[test]
    fn untouched_spellings_stay_and_removed_keys_go() {
        let raw = json!({"cpu": 1, "secrets": null, "old": {"future": 1}, "size": 1});
        let before = json!({"cpu": "1", "filled": "", "old": {}, "size": 1});
        let after = json!({"cpu": "1", "filled": "", "size": 2});
        let expected = json!({"cpu": 1, "secrets": null, "size": 2});
        assert_eq!(merge(raw, &before, &after), expected);
    }

    fn tree() -> impl Strategy<Value = Value> {
        (0..3)
            .prop_map(Value::from)
            .prop_recursive(4, 24, 4, |inner| {
                let key = prop::sample::select(&["name", "key", "other", "future"][..]);
                prop_oneof![
                    prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
                    prop::collection::vec((key, inner), 0..4).prop_map(Value::from_iter),
                ]
            })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn the_types_see_exactly_the_edit(raw in tree(), other in tree()) {
            let after = known(&other);
            prop_assert_eq!(known(&edited(raw, after.clone())), after);
        }
    }
}
