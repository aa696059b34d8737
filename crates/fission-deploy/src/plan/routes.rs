//! Finds route conflicts. The router has one table for all namespaces, and the first match wins. A new
//! or changed route must not take another's calls, nor lose all of its own.

use std::cmp::{Ordering, Reverse};
use std::collections::BTreeSet;

use fission_project::Owner;
use fission_types::{Diagnostic, HttpMethod, HttpTriggerSpec, Kind, Manifest, ObjectId, Route};
use fission_validate::codes::{ROUTE_CONFLICT, ROUTE_OVERLAP};

use super::Planner;
use crate::fields::{created, function_reference, is_refused, spec};
use crate::snapshot::Running;

/// Sample values for a template's variables. One route *covers* another if it matches all of that one's sample paths.
const SAMPLES: [&str; 4] = ["0", "a", "75210", "Zz-9"];

/// The calls that one trigger matches.
struct Claim<'a> {
    trigger: &'a Manifest,
    route: Route,
    methods: Vec<HttpMethod>,
    /// Paths that it matches, at least one.
    paths: Vec<String>,
    /// `None` if it does not exist yet.
    created: Option<&'a str>,
    /// Whether the plan makes the trigger match calls that it does not match now.
    is_changed: bool,
}

impl<'a> Claim<'a> {
    fn of(trigger: &'a Manifest) -> Option<Self> {
        let spec = spec::<HttpTriggerSpec>(trigger);
        let route = Route::of(&spec).ok()?;
        let paths = sample_paths(&route);
        (!paths.is_empty()).then(|| Self {
            trigger,
            route,
            methods: spec.all_methods(),
            paths,
            created: created(trigger),
            is_changed: false,
        })
    }

    fn path(&self) -> &str {
        self.route.template().as_str()
    }

    fn covers_paths(&self, other: &Self) -> bool {
        (other.paths.iter()).all(|path| self.route.match_path(path).is_some())
    }

    fn covers(&self, other: &Self) -> bool {
        self.covers_paths(other) && (self.route.host()).is_none_or(|_| self.has_host_of(other))
    }

    fn has_host_of(&self, other: &Self) -> bool {
        self.route.host() == other.route.host()
    }

    /// Whether this can replace `other`: it has the same paths and host, and all of that route's methods.
    fn succeeds(&self, other: &Self) -> bool {
        let has_methods = other.methods.iter().all(|it| self.methods.contains(it));
        has_methods && self.covers(other) && other.covers(self)
    }

    /// A method that both routes accept, if their hosts overlap and they call different functions.
    fn contested_method(&self, other: &Self) -> Option<&HttpMethod> {
        let callee = |claim: &Self| {
            let trigger = claim.trigger;
            (trigger.namespace().to_owned(), function_reference(trigger))
        };
        let hosts = self.route.host().zip(other.route.host());
        (self.methods.iter().find(|it| other.methods.contains(it)))
            .filter(|_| hosts.is_none_or(|(ours, theirs)| ours == theirs))
            .filter(|_| callee(self) != callee(other))
    }

    /// The order in which the router tries routes, where the release has one.
    fn rank(&self) -> impl Ord {
        let prefix = self.route.is_prefix().then(|| Reverse(self.path().len()));
        (
            self.route.host().is_none(),
            prefix,
            self.created.is_none(),
            self.created,
        )
    }

    /// Whether this is a catch-all route, from which other routes are expected to take calls.
    fn is_fallback(&self) -> bool {
        self.route.match_path("/").is_some() && self.route.match_path("/a/0").is_some()
    }

    fn is_foreign_to(&self, other: &Self) -> bool {
        self.trigger.namespace() != other.trigger.namespace()
            || Owner::of(self.trigger).identity() != Owner::of(other.trigger).identity()
    }
}

/// Paths that `route` matches.
pub(crate) fn sample_paths(route: &Route) -> Vec<String> {
    let segments = route.template().as_str().split('/');
    let filled = |value| {
        let fill = |segment| {
            if str::contains(segment, '{') {
                value
            } else {
                segment
            }
        };
        Vec::from_iter(segments.clone().map(fill)).join("/")
    };
    let mut paths = SAMPLES.map(filled).to_vec();
    paths.dedup();
    let below = paths
        .iter()
        .map(|path| format!("{}/a", path.trim_end_matches('/')));
    paths.extend(Vec::from_iter(below));
    paths.retain(|path| route.match_path(path).is_some());
    paths
}

/// The pairs of claims in which the first covers the second's paths, and at least one has changed.
fn overlaps<'a, 'b>(claims: &'b mut [Claim<'a>]) -> Vec<(&'b Claim<'a>, &'b Claim<'a>)> {
    claims.sort_by(|left, right| left.paths.first().cmp(&right.paths.first()));
    let claims = &*claims;
    let first_path = |claim: &'b Claim<'a>| claim.paths.first().map_or("", String::as_str);
    let mut pairs = Vec::new();
    for general in claims {
        let start = general.route.template().literal_start();
        let before =
            claims.partition_point(|claim| claim.paths.first().is_none_or(|it| **it < *start));
        let nearby = claims.iter().skip(before);
        for specific in nearby.take_while(|claim| first_path(claim).starts_with(start)) {
            if (general.is_changed || specific.is_changed)
                && !std::ptr::eq(general, specific)
                && general.covers_paths(specific)
            {
                pairs.push((general, specific));
            }
        }
    }
    pairs
}

impl Planner<'_> {
    /// The routes of the project's namespaces, as they will be.
    fn claims(&self) -> Vec<Claim<'_>> {
        let live = self.snapshot.of_kind(Kind::HttpTrigger).map(Manifest::id);
        let planned = self
            .work
            .of_kind(Kind::HttpTrigger)
            .map(|(id, _)| id.clone());
        let claim = |id: ObjectId| {
            let now = self.snapshot.get(&id);
            let mut claim = Claim::of(self.future(&id)?)?;
            claim.created = now.and_then(created);
            claim.is_changed = self.work.steps.get(&id).is_some_and(|step| step.writes())
                && !now
                    .and_then(Claim::of)
                    .is_some_and(|now| now.succeeds(&claim));
            (claim.is_changed || !now.is_some_and(is_refused)).then_some(claim)
        };
        (BTreeSet::from_iter(live.chain(planned))
            .into_iter()
            .filter_map(claim))
        .collect()
    }

    fn writes_routes(&self) -> bool {
        self.work
            .of_kind(Kind::HttpTrigger)
            .any(|(_, step)| step.writes())
    }

    /// The owner's undeclared triggers whose route a declared one takes over, as after a rename.
    pub(super) fn succeeded_triggers(&self) -> BTreeSet<ObjectId> {
        let mut claims = if self.writes_routes() {
            self.claims()
        } else {
            Vec::new()
        };
        let is_ours = |old: &Manifest| {
            (self.goal.project.owner().owns(old) || self.is_adopted(&old.id()))
                && !self.goal.project.declares(&old.id())
        };
        let pairs = overlaps(&mut claims).into_iter();
        let taken =
            pairs.filter(|(new, old)| new.is_changed && new.succeeds(old) && is_ours(old.trigger));
        taken.map(|(_, old)| old.trigger.id()).collect()
    }

    pub(super) fn plan_routes(&mut self, running: &Running) {
        if !self.writes_routes() {
            return;
        }
        let (mut claims, own) = (self.claims(), self.goal.project.namespaces());
        let elsewhere = (running.all_triggers.iter().flatten())
            .filter(|trigger| !own.contains(trigger.namespace()) && !is_refused(trigger));
        claims.extend(elsewhere.filter_map(Claim::of));
        let unseen = match running.all_triggers {
            None if self.heeds(ROUTE_CONFLICT) => self.unknown_paths(&claims),
            _ => Vec::new(),
        };
        let (mut problems, mut late) = (Vec::new(), Vec::new());
        for (general, specific) in overlaps(&mut claims) {
            let Some(method) = general.contested_method(specific) else {
                continue;
            };
            let is_ranked = self.snapshot.behaviour.ranks_routes;
            if is_ranked && general.rank() == specific.rank() && general.created.is_none() {
                // The older one wins, so the specific one is made first.
                late.extend((!specific.covers(general)).then(|| general.trigger.id()));
            } else {
                problems.extend(self.judge(general, specific, method, is_ranked));
            }
        }
        for id in late {
            *self.work.route_order.entry(id).or_default() += 1;
        }
        self.work.unseen_routes = unseen;
        problems.dedup_by(|left, right| left.object == right.object);
        problems
            .into_iter()
            .for_each(|problem| self.refuse(problem));
    }

    /// The changed triggers whose path no known trigger matches, each with that path. The router must not serve it.
    fn unknown_paths(&self, claims: &[Claim<'_>]) -> Vec<(Manifest, String)> {
        let live = Vec::from_iter(
            self.snapshot
                .of_kind(Kind::HttpTrigger)
                .filter_map(Claim::of),
        );
        let unknown = |claim: &Claim<'_>| {
            // The router has a page of its own at the root.
            let path = claim
                .paths
                .first()
                .filter(|path| claim.is_changed && *path != "/")?;
            let is_known = live
                .iter()
                .any(|live| live.route.match_path(path).is_some());
            (!is_known).then(|| (claim.trigger.clone(), path.clone()))
        };
        claims.iter().filter_map(unknown).collect()
    }

    fn judge(
        &self,
        general: &Claim<'_>,
        specific: &Claim<'_>,
        method: &HttpMethod,
        is_ranked: bool,
    ) -> Option<Diagnostic> {
        let (ours, other) = match specific.is_changed {
            true => (specific, general),
            false => (general, specific),
        };
        let (path, rival, rival_path) = (ours.path(), other.trigger.id(), other.path());
        let problem = |code, message: String, help: &str| {
            let found = Diagnostic::error(code, format!("{method} {path:?} {message}"));
            let found = found.with_object(ours.trigger.id()).with_help(help);
            Some(self.goal.project.object(&ours.trigger.id())?.locate(found))
        };
        if ours.covers(other) && other.covers(ours) {
            let is_near =
                self.snapshot.get(&rival).is_some() && !self.goal.project.declares(&rival);
            let help = match is_near {
                true if self.goal.project.owner().owns(other.trigger) => {
                    "that trigger is no longer declared, so deploy with pruning".to_owned()
                }
                true if let owner @ Owner::Project { .. } = Owner::of(other.trigger) => {
                    format!("it belongs to {owner}: choose another path, or destroy that first")
                }
                true if ours.succeeds(other) => {
                    format!(
                        "choose another path, or move the route here: adopt HTTPTrigger/{}",
                        rival.name
                    )
                }
                _ => "choose another path, host or method".to_owned(),
            };
            return problem(
                ROUTE_CONFLICT,
                format!("is already the route of {rival}"),
                &help,
            );
        }
        let (winner, loser) = match general.rank().cmp(&specific.rank()) {
            Ordering::Less => (general, specific),
            _ => (specific, general),
        };
        let is_hidden = winner.covers(loser);
        let is_robbed = winner.is_changed && loser.is_foreign_to(winner) && !loser.is_fallback();
        let outcome = match std::ptr::eq(ours, winner) {
            _ if !is_ranked => "would share calls at random with",
            true if is_hidden || is_robbed => "would take calls from",
            false if is_hidden => "would get no calls, which all go to",
            _ => return None,
        };
        let help = "choose another path, or narrow the wider route, as in {id:[0-9]+}";
        problem(
            ROUTE_OVERLAP,
            format!("{outcome} {rival_path:?} of {rival}"),
            help,
        )
    }
}
