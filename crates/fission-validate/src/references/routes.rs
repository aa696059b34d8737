//! Finds triggers that compete for the same requests, without comparing each with every other.

use std::collections::{HashMap, HashSet};

use fission_types::{
    Diagnostic, HttpTriggerSpec, Kind, Manifest, ObjectId, Release, Route, Severity,
};
use serde::Deserialize as _;

use super::{World, spec_of};
use crate::codes;
use crate::field::{Field, quote};
use crate::route_path::{anonymous, routes_overlap};

/// Overlapping routes usually share a prefix, so each is compared only with this many before it in path order.
const MOST_RIVALS: usize = 32;

struct Trigger<'a> {
    id: &'a ObjectId,
    spec: Field<'a>,
    route: Route,
    is_declared: bool,
}

impl<'a> Trigger<'a> {
    /// A trigger whose route does not compile competes with nothing.
    fn new(world: &World<'_>, id: &'a ObjectId, object: &'a Manifest) -> Option<Self> {
        let spec = spec_of(object);
        let route = Route::of(&HttpTriggerSpec::deserialize(spec.value).ok()?).ok()?;
        Some(Self {
            id,
            spec,
            route,
            is_declared: world.declared.contains_key(id),
        })
    }

    fn host(&self) -> &str {
        self.route.host().unwrap_or_default()
    }

    fn shape(&self) -> (&str, bool, String) {
        (
            self.host(),
            self.route.is_prefix(),
            anonymous(self.route.template().as_str()),
        )
    }

    /// The methods in the spec, without the `OPTIONS` that CORS adds.
    fn methods(&self) -> HashSet<&'a str> {
        let written = self
            .spec
            .at("methods")
            .items()
            .chain([self.spec.at("method")]);
        written
            .filter(Field::is_set)
            .map(|method| method.text())
            .collect()
    }

    fn callee(&self) -> impl PartialEq + use<'a> {
        let reference = self.spec.at("functionref");
        let weights = reference.at("functionweights").value.as_object();
        (
            &self.id.namespace,
            ["name", "alias", "version"].map(|key| reference.at(key).text()),
            weights,
        )
    }

    fn problem(&self, severity: Severity, code: &str, message: String) -> Diagnostic {
        let field = if self.route.is_prefix() {
            "spec.prefix"
        } else {
            "spec.relativeurl"
        };
        Diagnostic::new(severity, code, message)
            .with_field(field)
            .with_object(self.id.clone())
    }
}

pub(super) fn check(world: &World<'_>) -> Vec<Diagnostic> {
    let all = world.all(Kind::HttpTrigger);
    let triggers: Vec<_> = all
        .filter_map(|(id, object)| Trigger::new(world, id, object))
        .collect();
    let mut found = conflicts(&triggers);
    // Later releases rank routes, and a deploy creates the narrower one first.
    if world.release < Release::V1_26 {
        found.extend(overlaps(triggers));
    }
    found
}

/// Finds triggers with the same host, path and method. Live ones come first, so the declared one is reported.
fn conflicts(triggers: &[Trigger<'_>]) -> Vec<Diagnostic> {
    let mut owners = HashMap::new();
    let mut found = Vec::new();
    for trigger in triggers {
        let mut methods: Vec<_> = trigger.methods().into_iter().collect();
        methods.sort_unstable();
        let claims = methods.into_iter().map(|method| {
            (
                method,
                *owners.entry((trigger.shape(), method)).or_insert(trigger),
            )
        });
        let lost: Vec<_> = claims.filter(|(_, owner)| owner.id != trigger.id).collect();
        if let Some(&(method, owner)) = lost.first().filter(|_| trigger.is_declared) {
            let is_harmless =
                owner.callee() == trigger.callee() && owner.methods() != trigger.methods();
            let severity = if is_harmless {
                Severity::Warning
            } else {
                Severity::Error
            };
            let message = format!(
                "{method} {} is already the route of {}",
                quote(trigger.route.template().as_str()),
                owner.id
            );
            found.push(trigger.problem(severity, codes::ROUTE_CONFLICT, message));
        }
    }
    found
}

/// Finds triggers whose routes differ but match some of the same requests. Either trigger may get those.
fn overlaps(mut triggers: Vec<Trigger<'_>>) -> Vec<Diagnostic> {
    triggers.sort_by_cached_key(|trigger| {
        (
            trigger.route.template().as_str().to_owned(),
            trigger.route.is_prefix(),
        )
    });
    let overlap = |(index, trigger): (usize, &Trigger<'_>)| {
        let is_rival = |other: &&Trigger<'_>| {
            (trigger.is_declared || other.is_declared)
                && routes_overlap(&trigger.route, &other.route)
                && other.shape() != trigger.shape()
        };
        let rival = triggers[..index]
            .iter()
            .rev()
            .take(MOST_RIVALS)
            .find(is_rival)?;
        let (ours, other) = if trigger.is_declared {
            (trigger, rival)
        } else {
            (rival, trigger)
        };
        let [our_path, other_path] =
            [ours, other].map(|trigger| quote(trigger.route.template().as_str()));
        let message = format!(
            "some requests for {our_path} also match {other_path} of {}, and either may get them",
            other.id
        );
        Some(ours.problem(Severity::Warning, codes::ROUTE_OVERLAP, message))
    };
    triggers.iter().enumerate().filter_map(overlap).collect()
}
