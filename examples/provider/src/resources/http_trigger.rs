use fission_sdk::types::{HttpTrigger, Kind, Manifest};
use serde_json::{Value, json};

use super::{exactly_one, function_name, missing};
use crate::attribute::Omitted::IsDefault;
use crate::attribute::Type::{Flag, IntegerMap, Text, TextList, TextMap};
use crate::attribute::{Attribute, set_or_remove};
use crate::plugin::Object;
use crate::plugin::messages::Diagnostic;
use crate::resource::Resource;

const INGRESS_HOST: &str = "/spec/ingressconfig/host";
const INGRESS_PATH: &str = "/spec/ingressconfig/path";

pub(super) fn resource() -> Resource {
    let attributes = route().into_iter().chain(ingress());
    Resource {
        rules,
        finish,
        ..Resource::new(
            "fission_http_trigger",
            Kind::HttpTrigger,
            "A route from Fission's router to a function.",
            attributes,
        )
    }
}

fn route() -> [Attribute; 7] {
    [
        function_name(),
        Attribute::new("function_weights", IntegerMap, "In place of `function`: two functions and their shares of the calls, which add up to 100.")
            .at("/spec/functionref/functionweights")
            .written_by(|trigger, weights| match weights {
                Value::Null => drop(trigger.remove("/spec/functionref/functionweights")),
                _ => trigger.set("/spec/functionref", json!({"type": "function-weights", "name": "", "functionweights": weights})),
            })
            .naming(Kind::Function),
        Attribute::new("url", Text, "The whole path, such as `/orders/{id}`. Required unless `prefix` is set.").at("/spec/relativeurl").decisive(),
        Attribute::new("prefix", Text, "Matches this path and all below it. It wins over `url`.").at("/spec/prefix").decisive(),
        Attribute::new("keep_prefix", Flag, "Whether the function sees the prefix in its path.").at("/spec/keepPrefix").default(false),
        Attribute::new("methods", TextList, "The HTTP methods that it answers.")
            .at("/spec/methods")
            .read_by(|trigger| json!(trigger.decode::<HttpTrigger>().ok().map(|trigger| trigger.spec.all_methods())))
            .written_by(|trigger, methods| {
                trigger.remove("/spec/method");
                set_or_remove(trigger, "/spec/methods", methods);
            })
            .default(["GET"])
            .decisive(),
        Attribute::new("host", Text, "The only host that it answers for.").at("/spec/host").decisive(),
    ]
}

fn ingress() -> [Attribute; 5] {
    [
        Attribute::new(
            "create_ingress",
            Flag,
            "Whether Fission creates an Ingress for the route.",
        )
        .at("/spec/createingress")
        .default(false),
        Attribute::new(
            "ingress_host",
            Text,
            "The Ingress's host. By default `host`, or `*`.",
        )
        .at(INGRESS_HOST)
        .read_by(|trigger| of_ingress(trigger, INGRESS_HOST))
        .derived(&["create_ingress", "host"], |values| {
            if_ingress(values, values.text("host").or(Some("*")))
        })
        .omitted(IsDefault),
        Attribute::new(
            "ingress_path",
            Text,
            "The Ingress's path. By default `prefix` or `url`.",
        )
        .at(INGRESS_PATH)
        .read_by(|trigger| of_ingress(trigger, INGRESS_PATH))
        .derived(&["create_ingress", "prefix", "url"], |values| {
            if_ingress(values, values.text("prefix").or(values.text("url")))
        })
        .omitted(IsDefault),
        Attribute::new("ingress_annotations", TextMap, "The Ingress's annotations.")
            .at("/spec/ingressconfig/annotations"),
        Attribute::new(
            "ingress_tls_secret",
            Text,
            "The Secret with the Ingress's certificate.",
        )
        .at("/spec/ingressconfig/tls"),
    ]
}

fn rules(values: &Object) -> Vec<Diagnostic> {
    let has_no_path = values.is_blank("url") && values.is_blank("prefix");
    let path = has_no_path.then(|| missing("url", "unless `prefix` is set"));
    exactly_one(values, "function", "function_weights")
        .into_iter()
        .chain(path)
        .collect()
}

/// Fission uses the Ingress's host and path only if it is given both.
fn finish(trigger: &mut Manifest, values: &Object) {
    for (field, name) in [
        (INGRESS_HOST, "ingress_host"),
        (INGRESS_PATH, "ingress_path"),
    ] {
        if let Some(value) = values.text(name).filter(|_| trigger.text(field).is_none()) {
            trigger.set(field, value);
        }
    }
}

fn if_ingress(values: &Object, default: Option<&str>) -> Value {
    default
        .filter(|_| values.get("create_ingress") == true)
        .into()
}

/// Fission's CLI fills in these fields even where they are unused.
fn of_ingress(trigger: &Manifest, field: &str) -> Value {
    let is_used = trigger.get("/spec/createingress") == Some(&Value::Bool(true));
    trigger.text(field).filter(|_| is_used).into()
}
