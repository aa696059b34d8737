//! Keeps `reference.md` in step with the schema.

use crate::attribute::{Attribute, Presence, Type};
use crate::data;
use crate::resources::RESOURCES;
use crate::session::SETTINGS;

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/reference.md");

fn row(attribute: &Attribute) -> String {
    let value_type = match attribute.value_type {
        Type::Text => "string",
        Type::Integer => "number",
        Type::Flag => "bool",
        Type::TextList => "list(string)",
        Type::TextMap => "map(string)",
        Type::IntegerMap => "map(number)",
    };
    let default = match &attribute.presence {
        Presence::Required => "required".into(),
        Presence::Computed => "read-only".into(),
        Presence::Default(value) => format!("`{value}`"),
        Presence::Optional | Presence::Derived { .. } => String::new(),
    };
    let replaces = if attribute.replaces {
        " A change replaces the object."
    } else {
        ""
    };
    let sensitive = if attribute.is_sensitive {
        " Sensitive."
    } else {
        ""
    };
    format!(
        "| `{}` | {value_type} | {default} | {}{replaces}{sensitive} |\n",
        attribute.name, attribute.description
    )
}

fn section<'a>(
    title: &str,
    description: &str,
    attributes: impl Iterator<Item = &'a Attribute>,
) -> String {
    let rows: String = attributes.map(row).collect();
    format!(
        "\n## {title}\n\n{description}\n\n| Attribute | Type | Default | Meaning |\n|---|---|---|---|\n{rows}"
    )
}

#[test]
fn the_reference_matches_the_schema() {
    let mut page = "# Attribute reference\n\nAn empty string, list or map means the same as leaving the attribute out.\n".to_owned();
    page += &section(
        "Provider",
        "Every attribute is optional, and wins over the environment variable that it names.",
        SETTINGS.iter().map(|(attribute, _)| attribute),
    );
    page.extend(RESOURCES.iter().map(|resource| {
        section(
            &format!("`{}`", resource.type_name),
            resource.description,
            resource.attributes.iter(),
        )
    }));
    let sources = data::sources().map(|source| format!("`{}`", source.type_name));
    page += &format!(
        "\n## Data sources\n\n{} take `name` and `namespace`. They give the other attributes that the cluster\nholds, apart from the sensitive ones.\n",
        Vec::from_iter(sources).join(" and ")
    );
    if std::env::var_os("UPDATE_REFERENCE").is_some() {
        std::fs::write(PAGE, &page).unwrap();
    }
    let committed = std::fs::read_to_string(PAGE).unwrap().replace("\r\n", "\n");
    assert!(
        committed == page,
        "reference.md is out of date: run this test with UPDATE_REFERENCE=1"
    );
}
