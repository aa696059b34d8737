//! Edits JSON by pointer. `serde_json` can do so only where the target already exists.

use serde_json::{Map, Value};

/// As [`Value::pointer`], which allocates twice for each key. Reading a field is a deploy's commonest step.
pub(crate) fn get_pointer<'a>(json: &'a Value, pointer: &str) -> Option<&'a Value> {
    let Some(keys) = pointer.strip_prefix('/').filter(|keys| !keys.contains('~')) else {
        return json.pointer(pointer);
    };
    keys.split('/').try_fold(json, |place, key| match place {
        Value::Array(items) => items.get(key.parse::<usize>().ok()?),
        _ => place.get(key),
    })
}

/// Sets the value at a JSON pointer, creating missing parents as [`crate::Manifest::set`] does.
pub fn set_pointer(json: &mut Value, pointer: &str, value: Value) {
    let mut place = json;
    for key in pointer.split('/').skip(1).map(unescape) {
        let index = key
            .parse::<usize>()
            .ok()
            .filter(|index| place.get(index).is_some());
        // Indexing cannot panic: the element exists, or the place is an object.
        place = match index {
            Some(index) => &mut place[index],
            None => {
                if !place.is_object() {
                    *place = Map::new().into();
                }
                &mut place[key]
            }
        };
    }
    *place = value;
}

/// Removes the key at `pointer` and returns its value.
pub fn remove_pointer(json: &mut Value, pointer: &str) -> Option<Value> {
    let (parent, key) = pointer.rsplit_once('/')?;
    let members = json.pointer_mut(parent)?.as_object_mut()?;
    members.remove(&unescape(key))
}

fn unescape(key: &str) -> String {
    key.replace("~1", "/").replace("~0", "~")
}
