use fission_sdk::k8s_openapi::api::core::v1::EnvVarSource;
use fission_sdk::project::{
    environment_sources, environment_variables, marks, set_environment_sources,
    set_environment_variables,
};
use fission_sdk::types::{Kind, Manifest};
use serde_json::{Value, json};

use super::resources;
use crate::attribute::Attribute;
use crate::attribute::Type::{Flag, Integer, IntegerMap, Text, TextMap};
use crate::plugin::Object;
use crate::plugin::messages::Diagnostic;
use crate::resource::Resource;

const GRACE_PERIOD: &str = "/spec/terminationGracePeriod";

pub(super) fn resource() -> Resource {
    let attributes = [
        Attribute::new("image", Text, "The runtime's image.")
            .at("/spec/runtime/image")
            .required()
            .decisive(),
        Attribute::new(
            "version",
            Integer,
            "The version of the runtime's interface: 1, 2 or 3.",
        )
        .at("/spec/version")
        .default(3)
        .replacing()
        .decisive(),
        Attribute::new(
            "poolsize",
            Integer,
            "How many pods wait for a function. Only version 3 honours it.",
        )
        .at("/spec/poolsize")
        .default(3),
        Attribute::new(
            "builder_image",
            Text,
            "The image that builds source packages.",
        )
        .at("/spec/builder/image")
        .decisive(),
        Attribute::new(
            "builder_command",
            Text,
            "The command that builds them. By default `build`, if there is a builder.",
        )
        .at("/spec/builder/command")
        .derived(&["builder_image"], |values| {
            values.text("builder_image").map(|_| "build").into()
        })
        .decisive(),
        Attribute::new(
            "image_pull_secret",
            Text,
            "The Secret with which both images are pulled.",
        )
        .at("/spec/imagepullsecret"),
        Attribute::new(
            "keep_archive",
            Flag,
            "Whether a zip reaches the runtime unopened, as a jar must.",
        )
        .at("/spec/keeparchive")
        .default(false)
        .decisive(),
        Attribute::new(
            "grace_period",
            Integer,
            "Seconds that a replaced pod gets to finish its requests. By default 5 more than the longest `function_timeout` of its functions.",
        )
        .at(GRACE_PERIOD)
        .read_by(named_grace_period),
        Attribute::new(
            "variables",
            TextMap,
            "Environment variables of every function that runs here. They are stored in the state.",
        )
        .at("/spec/runtime/container/env")
        .read_by(|environment| json!(environment_variables(environment)))
        .written_by(|environment, variables| {
            set_environment_variables(
                environment,
                &serde_json::from_value(variables).unwrap_or_default(),
            )
        })
        .sensitive(),
        Attribute::new("variable_revisions", IntegerMap, "Counts the changes of each of `variables`, so that a plan names those that change without showing them.").computed(),
        Attribute::new("secret_variables", TextMap, "Variables read from Secrets, as `NAME = \"SECRET/KEY\"`. Their values never reach Terraform. While it is unset, such variables are left to others.")
            .read_by(secret_variables)
            .written_by(write_secret_variables)
            .opt_in(),
    ];
    Resource {
        rules,
        finish,
        track,
        ..Resource::new(
            "fission_environment",
            Kind::Environment,
            "A runtime image, with its pool of pods and its builder.",
            attributes.into_iter().chain(resources()),
        )
    }
}

fn entries(map: Value) -> serde_json::Map<String, Value> {
    serde_json::from_value(map).unwrap_or_default()
}

fn rules(values: &Object) -> Vec<Diagnostic> {
    let texts = entries(values.get("variables"));
    let objection = |(name, place): (String, Value)| {
        let problem = match secret_source(&place) {
            None => "must be written as \"SECRET/KEY\"",
            Some(_) if texts.contains_key(&name) => "is in `variables` too",
            Some(_) => return None,
        };
        Some(
            Diagnostic::error("Invalid value", format!("`{name}` {problem}."))
                .on("secret_variables"),
        )
    };
    entries(values.get("secret_variables"))
        .into_iter()
        .filter_map(objection)
        .collect()
}

fn secret_source(place: &Value) -> Option<EnvVarSource> {
    match Vec::from_iter(place.as_str()?.split('/'))[..] {
        [name, key] if !name.is_empty() && !key.is_empty() => {
            serde_json::from_value(json!({"secretKeyRef": {"name": name, "key": key}})).ok()
        }
        _ => None,
    }
}

fn secret_variables(environment: &Manifest) -> Value {
    let place = |(name, source): (String, EnvVarSource)| {
        let secret = source.secret_key_ref?;
        Some((name, format!("{}/{}", secret.name, secret.key)))
    };
    environment_sources(environment)
        .into_iter()
        .filter_map(place)
        .collect()
}

/// Variables from other sources, such as a ConfigMap, stay.
fn write_secret_variables(environment: &mut Manifest, places: Value) {
    let mut sources = environment_sources(environment);
    sources.retain(|_, source| source.secret_key_ref.is_none());
    let wanted = entries(places).into_iter();
    sources.extend(wanted.filter_map(|(name, place)| Some((name, secret_source(&place)?))));
    set_environment_sources(environment, &sources);
}

/// Counts each variable's changes. A hash would let the readers of a plan guess short values.
fn track(values: &mut Object, earlier: &Object) {
    let (before, counts) = (earlier.get("variables"), earlier.get("variable_revisions"));
    let revision = |(name, value): (String, Value)| {
        let count = counts[&name]
            .as_i64()
            .map_or(1, |count| count + i64::from(before[&name] != value));
        (name, count)
    };
    let revisions = values
        .known("variables")
        .map(|known| IntegerMap.coerce(entries(known).into_iter().map(revision).collect()));
    values.set_or_unknown("variable_revisions", revisions);
}

/// Null while the period is the one that the SDK chose. Without one, Fission gives pods no time.
fn named_grace_period(environment: &Manifest) -> Value {
    let seconds = environment.get(GRACE_PERIOD).cloned().unwrap_or(json!(0));
    match environment.annotation(marks::CHOSEN_GRACE_PERIOD) {
        Some(chosen) if chosen.parse().ok() == seconds.as_i64() => Value::Null,
        _ => seconds,
    }
}

/// The SDK chooses the period of an environment that has none, and marks it as its choice.
fn finish(environment: &mut Manifest, values: &Object) {
    environment.remove_annotation(marks::CHOSEN_GRACE_PERIOD);
    if values.is_null("grace_period") {
        environment.remove(GRACE_PERIOD);
    }
}
