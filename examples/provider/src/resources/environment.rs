use fission_sdk::project::{environment_variables, marks, set_environment_variables};
use fission_sdk::types::{Kind, Manifest};
use serde_json::{Value, json};

use super::resources;
use crate::attribute::Attribute;
use crate::attribute::Type::{Flag, Integer, Text, TextMap};
use crate::plugin::Object;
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
    ];
    Resource {
        finish,
        ..Resource::new(
            "fission_environment",
            Kind::Environment,
            "A runtime image, with its pool of pods and its builder.",
            attributes.into_iter().chain(resources()),
        )
    }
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
