mod mapping;
mod reference;
mod stored_state;

use serde_json::Value;

use crate::plugin::Object;
use crate::resource::Resource;

fn to_json(resource: &Resource, values: &Object) -> Value {
    resource
        .attributes
        .iter()
        .map(|attribute| (attribute.name, values.known(attribute.name).unwrap()))
        .collect()
}
