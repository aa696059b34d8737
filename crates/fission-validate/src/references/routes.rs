//! Finds triggers that compete for the same requests, without comparing each with every other.

use std::collections::{HashMap, HashSet};

use fission_types::{
    Diagnostic, HttpTriggerSpec, Kind, Manifest, ObjectId, Release, Route, Severity,
};
use serde::Deserialize as _;

use super::{World, spec_of};
use crate::codes;
use crate::field::{Field, quote};
use crate::route_path::{Segment, anonymous, routes_overlap, segments};

/// Routes that differ only in their patterns share a node of the tree. This many are tried for each.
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

    /// Without the `OPTIONS` that CORS adds.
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
    found.extend(overlaps(world.release, &triggers));
    found
}

/// Triggers with the same host, path and method. Live ones come first, so the blame falls on a declared one.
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

/// Triggers of different shapes that share some requests, where the release does not say which wins.
fn overlaps(release: Release, triggers: &[Trigger<'_>]) -> Vec<Diagnostic> {
    let tree = Tree::of(triggers);
    let mut reported = HashSet::new();
    let mut found = Vec::new();
    for trigger in triggers {
        let is_rival = |other: &&Trigger<'_>| {
            let is_ranked = trigger.route.is_prefix()
                || other.route.is_prefix()
                || trigger.host() != other.host();
            (trigger.is_declared || other.is_declared)
                && !(is_ranked && release >= Release::V1_26)
                && other.shape() != trigger.shape()
                && routes_overlap(&trigger.route, &other.route)
        };
        let Some(rival) = tree.candidates(trigger).find(is_rival) else {
            continue;
        };
        let (ours, other) = if trigger.is_declared {
            (trigger, rival)
        } else {
            (rival, trigger)
        };
        if reported.insert((ours.id.min(other.id), ours.id.max(other.id))) {
            let winner = if release >= Release::V1_26 {
                "the older trigger gets them"
            } else {
                "either may get them"
            };
            let [our_path, other_path] =
                [ours, other].map(|trigger| quote(trigger.route.template().as_str()));
            let message = format!(
                "some requests for {our_path} also match {other_path} of {}, and {winner}",
                other.id
            );
            found.push(ours.problem(Severity::Warning, codes::ROUTE_OVERLAP, message));
        }
    }
    found
}

/// Routes by host and then by segment. Nodes are numbers, and an edge without text stands for any variable.
#[derive(Default)]
struct Tree<'a> {
    edges: HashMap<(usize, Option<&'a str>), usize>,
    /// Routes that end at a node.
    exact: HashMap<usize, Vec<&'a Trigger<'a>>>,
    /// Routes that may match anything at or below a node.
    open: HashMap<usize, Vec<&'a Trigger<'a>>>,
}

impl<'a> Tree<'a> {
    const ROOT: usize = 0;

    fn of(triggers: &'a [Trigger<'a>]) -> Self {
        let mut tree = Self::default();
        for trigger in triggers {
            let mut node = tree.child(Self::ROOT, Some(trigger.host()));
            let mut is_open = trigger.route.is_prefix();
            for segment in segments(&trigger.route) {
                match segment {
                    Segment::Plain(text) => node = tree.child(node, Some(text)),
                    Segment::Variable(_) => node = tree.child(node, None),
                    Segment::Rest(_) => is_open = true,
                }
            }
            let routes = if is_open {
                &mut tree.open
            } else {
                &mut tree.exact
            };
            routes.entry(node).or_default().push(trigger);
        }
        tree
    }

    fn child(&mut self, parent: usize, edge: Option<&'a str>) -> usize {
        let fresh = self.edges.len() + 1;
        *self.edges.entry((parent, edge)).or_insert(fresh)
    }

    /// The routes that are at least as general as the trigger's at every segment.
    fn candidates(&self, trigger: &'a Trigger<'a>) -> impl Iterator<Item = &'a Trigger<'a>> {
        let step = |nodes: &[usize], edges: [Option<&'a str>; 2]| -> Vec<usize> {
            let pairs = nodes
                .iter()
                .flat_map(|&node| edges.map(|edge| (node, edge)));
            let mut children: Vec<_> = pairs
                .filter_map(|pair| self.edges.get(&pair).copied())
                .collect();
            children.dedup();
            children
        };
        let mut nodes = step(&[Self::ROOT], [Some(trigger.host()), Some("")]);
        let mut passed = nodes.clone();
        for segment in segments(&trigger.route) {
            nodes = step(
                &nodes,
                [
                    if let Segment::Plain(text) = segment {
                        Some(text)
                    } else {
                        None
                    },
                    None,
                ],
            );
            passed.extend(&nodes);
        }
        let exact = nodes.into_iter().filter_map(|node| self.exact.get(&node));
        exact
            .chain(passed.into_iter().filter_map(|node| self.open.get(&node)))
            .flatten()
            .copied()
            .take(MOST_RIVALS)
    }
}
