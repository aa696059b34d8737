//! Data sources: objects that someone else manages, read with their resource's attributes.

use fission_sdk::types::{Kind, ObjectId};

use crate::attribute::Attribute;
use crate::diagnostics::failure;
use crate::plugin::Object;
use crate::plugin::messages::{Block, Diagnostic, Schema};
use crate::resource::Resource;
use crate::resources::RESOURCES;
use crate::session::Session;

pub(crate) fn sources() -> impl Iterator<Item = &'static Resource> {
    let is_source =
        |resource: &&Resource| matches!(resource.kind, Kind::Environment | Kind::Function);
    RESOURCES.iter().filter(is_source)
}

/// Sensitive attributes are omitted, so that someone else's secrets do not enter this state.
fn attributes(resource: &Resource) -> impl Iterator<Item = &Attribute> {
    let is_shown = |attribute: &&Attribute| attribute.is_readable() && !attribute.is_sensitive;
    resource.attributes.iter().filter(is_shown)
}

pub(crate) fn schema(resource: &Resource) -> Schema {
    let attributes = attributes(resource).map(|attribute| {
        let mut schema = attribute.schema(true);
        schema.required = attribute.name == "name";
        schema.optional = attribute.name == "namespace";
        schema.computed = !schema.required;
        schema
    });
    Schema {
        version: 0,
        block: Some(Block {
            attributes: attributes.collect(),
            description: resource.description.into(),
        }),
    }
}

pub(crate) async fn read(
    session: &Session,
    resource: &Resource,
    config: &Object,
) -> Result<Object, Diagnostic> {
    let fission = session.connected()?;
    let namespace = config
        .text("namespace")
        .unwrap_or(fission.client().namespace());
    let id = ObjectId::new(
        resource.kind,
        namespace,
        config.text("name").unwrap_or_default(),
    );
    let live = fission.object(&id).await;
    let live = live.map_err(|error| failure("Cannot read from the cluster", &error))?;
    let live = live.ok_or_else(|| {
        Diagnostic::error("No such object", format!("{id} does not exist.")).on("name")
    })?;
    let mut state = Object::default();
    for attribute in attributes(resource) {
        state.set(attribute.name, attribute.read(&live, &state));
    }
    Ok(state)
}
