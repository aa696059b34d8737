//! The routing table: which HTTP triggers are served, in what order, and their status conditions.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use fission_types::{HttpTriggerSpec, Kind, Release, Route};
use http::request::Parts;
use serde::Deserialize as _;
use serde_json::{Value, json};
use tokio::sync::Notify;

use super::forward::Destination;
use crate::fission::executor::Callee;
use crate::fission::{Fission, versions};
use crate::json::{Fields as _, Key, condition};
use crate::kubernetes::Refusal;
use crate::support::{Shared, random_below};
use crate::wire::header_text;

const ADMITTED: &str = "RouteAdmitted";
const CONFLICT: &str = "RouteConflict";
const LONGEST_REST: Duration = Duration::from_millis(250);

#[derive(Default)]
pub(in crate::fission) struct Router {
    table: Shared<Arc<Table>>,
    outdated: Notify,
    /// The ids of asynchronous calls, by function and deduplication key.
    pub(super) invocations: Shared<HashMap<(Key, String), String>>,
}

#[derive(Default)]
struct Table {
    /// In order of precedence.
    served: Vec<Arc<Entry>>,
    /// Every trigger, by uid, with the reason for its conditions.
    verdicts: HashMap<String, (Arc<Entry>, &'static str)>,
}

/// One generation of a trigger.
struct Entry {
    trigger: Arc<Value>,
    /// Absent if the template does not compile.
    route: Option<Route>,
    /// The functions that it names.
    functions: Vec<Key>,
    /// The host, path and methods, which two triggers cannot share.
    shape: String,
    /// The sort key. A lower rank takes precedence.
    rank: (bool, bool, Reverse<usize>, String, Key),
}

pub(super) enum Lookup {
    Found(Destination),
    WrongMethod,
    Unknown,
}

impl Router {
    pub(in crate::fission) fn invalidate(&self) {
        self.outdated.notify_one();
    }

    pub(super) fn look_up(&self, fission: &Fission, request: &Parts, path: &str) -> Lookup {
        let table = Arc::clone(&self.table.lock());
        let host = header_text(&request.headers, "host");
        let host = if fission.is_from(Release::V1_27) {
            host
        } else {
            host.split(':').next().unwrap_or(host)
        };
        let mut miss = Lookup::Unknown;
        for entry in &table.served {
            let Some(route) = entry
                .route
                .as_ref()
                .filter(|route| route.host().is_none_or(|wanted| wanted == host))
            else {
                continue;
            };
            let Some(matched) = route.match_path(path) else {
                continue;
            };
            if route
                .methods()
                .iter()
                .any(|method| method.as_str() == request.method)
            {
                return Lookup::Found(Destination {
                    callee: entry.draw(fission),
                    path: matched.forwarded_path,
                    route: route.template().as_str().to_owned(),
                    parameters: matched.parameters,
                    is_asynchronous: entry.trigger.text("/spec/invocationMode") == "async",
                });
            }
            miss = Lookup::WrongMethod;
        }
        miss
    }
}

impl Entry {
    fn new(fission: &Fission, trigger: Arc<Value>) -> Self {
        let route = HttpTriggerSpec::deserialize(trigger.at("/spec"))
            .ok()
            .and_then(|spec| Route::of(&spec).ok());
        let reference = trigger.at("/spec/functionref");
        let functions = match reference.text("/type") {
            "function-weights" => reference
                .members("/functionweights")
                .map(|(name, _)| trigger.sibling(name))
                .collect(),
            _ => vec![trigger.sibling(reference.text("/name"))],
        };
        let shape = route.as_ref().map(|route| {
            let methods: BTreeSet<_> = route
                .methods()
                .iter()
                .map(|method| method.as_str())
                .collect();
            (
                route.host(),
                route.is_prefix(),
                route.template().as_str(),
                methods,
            )
        });
        let prefix = trigger.text("/spec/prefix");
        let created = trigger.text("/metadata/creationTimestamp").to_owned();
        let rank = match fission.is_from(Release::V1_26) {
            true => (
                trigger.text("/spec/host").is_empty(),
                !prefix.is_empty(),
                Reverse(prefix.len()),
                created,
                trigger.key(),
            ),
            // Earlier releases define no order. Ranking by uid makes it as arbitrary here.
            false => (
                false,
                false,
                Reverse(0),
                trigger.uid().to_owned(),
                trigger.key(),
            ),
        };
        Self {
            shape: format!("{shape:?}"),
            trigger,
            route,
            functions,
            rank,
        }
    }

    /// Picks the function for one call.
    fn draw(&self, fission: &Fission) -> Callee {
        let reference = self.trigger.at("/spec/functionref");
        let first = self.functions.first().cloned().unwrap_or_default();
        if reference.text("/type") != "function-weights" {
            let selector = [reference.text("/alias"), reference.text("/version")]
                .into_iter()
                .find(|name| !name.is_empty());
            return selector.map_or_else(
                || first.clone().into(),
                |selector| versions::resolve(fission, first.clone(), selector),
            );
        }
        let weights = || {
            reference
                .members("/functionweights")
                .map(|(name, weight)| (name, weight.as_u64().unwrap_or_default()))
        };
        let total = weights().fold(0_u64, |total, (_, weight)| total.saturating_add(weight));
        // Up to v1.27 Fission's random range is one too large, so even a function of weight 0 can get a call.
        let mut ticket =
            random_below(total.saturating_add((!fission.is_from(Release::Main)).into()));
        let winner = weights().find(|(_, weight)| {
            let wins = ticket < *weight;
            ticket = ticket.saturating_sub(*weight);
            wins
        });
        winner
            .map_or(first, |(name, _)| self.trigger.sibling(name))
            .into()
    }

    fn has_its_functions(&self, fission: &Fission) -> bool {
        self.functions
            .iter()
            .all(|key| fission.cache.get(Kind::Function, key).is_some())
            && (!fission.is_from(Release::Main)
                || versions::function_of(fission, &self.draw(fission)).is_some())
            && !self.functions.is_empty()
    }
}

impl Table {
    fn rebuilt(&self, fission: &Fission) -> Self {
        let entry = |trigger: Arc<Value>| match self.verdicts.get(trigger.uid()) {
            Some((entry, _)) if entry.trigger.generation() == trigger.generation() => {
                Arc::clone(entry)
            }
            _ => Arc::new(Entry::new(fission, trigger)),
        };
        let triggers = fission.cache.within(Kind::HttpTrigger, "");
        let mut entries = Vec::from_iter(triggers.into_iter().map(entry));
        entries.sort_by(|left, right| left.rank.cmp(&right.rank));
        let (mut table, mut shapes) = (Self::default(), BTreeSet::new());
        for entry in &entries {
            let reason = if entry.route.is_none() {
                "InvalidRouteTemplate"
            } else if !entry.has_its_functions(fission) {
                "FunctionNotFound"
            } else if !shapes.insert(&entry.shape) && fission.is_from(Release::V1_26) {
                CONFLICT
            } else {
                table.served.push(Arc::clone(entry));
                ADMITTED
            };
            table
                .verdicts
                .insert(entry.trigger.uid().to_owned(), (Arc::clone(entry), reason));
        }
        table
    }
}

/// Rebuilds the table a moment after each change.
pub(in crate::fission) async fn keep_routes(fission: Arc<Fission>) {
    let mut rest = Duration::ZERO;
    loop {
        fission.router.outdated.notified().await;
        tokio::time::sleep(fission.settings.route_delay.max(rest)).await;
        let (start, before) = (Instant::now(), Arc::clone(&fission.router.table.lock()));
        let after = Arc::new(before.rebuilt(&fission));
        *fission.router.table.lock() = Arc::clone(&after);
        // With thousands of triggers, rebuilding must not take over a core.
        rest = (start.elapsed() * 4).min(LONGEST_REST);
        for (uid, (entry, reason)) in &after.verdicts {
            let is_known = before
                .verdicts
                .get(uid)
                .is_some_and(|known| Arc::ptr_eq(&known.0, entry) && known.1 == *reason);
            if !is_known {
                fission.enqueue(Kind::HttpTrigger, entry.trigger.key());
            }
        }
    }
}

/// Writes a trigger's status conditions. Fission reports an admitted route from v1.24, and a refused one from v1.26.
pub(in crate::fission) async fn report_admission(
    fission: &Fission,
    trigger: &Value,
) -> Result<(), Refusal> {
    let Some((entry, reason)) = fission
        .router
        .table
        .lock()
        .verdicts
        .get(trigger.uid())
        .cloned()
    else {
        return Ok(());
    };
    let is_admitted = reason == ADMITTED;
    let present = trigger.at("/status/conditions/0");
    let is_reported = present.text("/reason") == reason
        && present.integer("/observedGeneration") == entry.trigger.generation();
    if is_reported
        || !fission.is_from(if is_admitted {
            Release::V1_24
        } else {
            Release::V1_26
        })
    {
        return Ok(());
    }
    let message = match reason {
        ADMITTED => "the route is served",
        CONFLICT => "another trigger has the same route and takes precedence",
        "FunctionNotFound" => "the referenced function does not exist",
        _ => "the path template does not compile",
    };
    let conditions = [ADMITTED, "Ready"].map(|name| {
        let mut condition = condition(&entry.trigger, name, is_admitted, reason);
        condition.put("/message", message);
        condition
    });
    fission
        .cluster
        .patch_status(
            Kind::HttpTrigger,
            trigger,
            json!({"conditions": conditions}),
        )
        .await
        .map(drop)
}
