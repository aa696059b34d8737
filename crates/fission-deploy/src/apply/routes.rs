//! Waits until the router serves each route, without running a function.

use std::collections::BTreeSet;
use std::time::Duration;

use fission_client::{Invocation, RouteState};
use fission_types::{
    Diagnostic, Error, ErrorKind, FissionKind, HttpTrigger, Kind, Manifest, ObjectId, Release,
    Result, Route,
};

use super::{Apply, locked};
use crate::objects::changed_meanwhile;
use crate::tasks::Pace;
use crate::{Action, RouteProof, RouteReport};

/// A router that writes conditions does so within this time. After it, the route is probed too.
const CONDITION_PATIENCE: Duration = Duration::from_secs(3);
/// Routes conflict for a moment when two triggers swap paths.
const REFUSAL_PATIENCE: Duration = Duration::from_secs(2);

const CONTESTED: &str = "a trigger of another namespace already answers at its path, and if they share a method, one of the two gets no calls";

enum Finding {
    Live(RouteProof),
    NotYet(String),
    Refused(String),
}

impl Apply<'_> {
    /// The triggers about to be written whose path the router knows from one that the plan could
    /// not see. From v1.26 the router itself refuses a new trigger, but lets an older one take over.
    pub(super) async fn contested_routes(&self) -> Result<BTreeSet<ObjectId>> {
        let looks = self
            .writing(Kind::HttpTrigger)
            .filter(|step| {
                self.plan.release < Release::V1_26 || step.change.action == Action::Update
            })
            .filter_map(|step| step.target.decode::<HttpTrigger>().ok())
            .filter_map(|trigger| Some((sample_path(&trigger)?, trigger)));
        let mut looks: Vec<_> = looks.collect();
        let seen = self
            .plan
            .live
            .values()
            .filter(|live| live.kind() == Kind::HttpTrigger);
        for live in seen {
            if looks.is_empty() {
                break;
            }
            if let Ok(route) = live
                .decode::<HttpTrigger>()
                .and_then(|live| Route::of(&live.spec))
            {
                looks.retain(|(path, _)| route.match_path(path).is_none());
            }
        }
        let probes = looks
            .iter()
            .map(|(path, trigger)| self.contested(trigger, path));
        Ok(self
            .concurrently(probes.collect())
            .await?
            .into_iter()
            .flatten()
            .collect())
    }

    async fn contested(&self, trigger: &HttpTrigger, path: &str) -> Result<Option<ObjectId>> {
        let is_known =
            async || matches!(self.route_state(trigger, path).await, Ok(RouteState::Live));
        // The router has a page of its own at the root.
        if path == "/" || !is_known().await {
            return Ok(None);
        }
        // It may not have noticed a deletion yet.
        tokio::time::sleep(self.cluster.options.router_lag).await;
        Ok(is_known().await.then(|| trigger.id()))
    }

    pub(super) async fn await_routes(&self, contested: &BTreeSet<ObjectId>) -> Result<()> {
        let kept = self.plan.steps.values().filter(|step| {
            step.id().kind == Kind::HttpTrigger && step.change.action != Action::Delete
        });
        let mut waiting: Vec<_> = kept
            .filter_map(|step| self.journal.current(step.id()))
            .collect();
        let mut routes = Vec::new();
        let pace = Pace::new(self.cluster.options.controller_timeout);
        loop {
            let looks = waiting
                .iter()
                .map(|trigger| self.look_at(trigger, pace.elapsed()))
                .collect();
            let (mut pending, mut last_reason) = (Vec::new(), None);
            for (trigger, finding) in self.concurrently(looks).await? {
                match finding {
                    Finding::Live(mut proof) => {
                        if contested.contains(&trigger.id()) {
                            proof = RouteProof::NotVerified;
                            self.warn_unverified(&trigger.id(), CONTESTED);
                        }
                        routes.push(RouteReport {
                            trigger: trigger.id(),
                            path: trigger.spec.path().to_owned(),
                            methods: trigger.spec.all_methods(),
                            proof,
                        })
                    }
                    Finding::Refused(why) if pace.elapsed() > REFUSAL_PATIENCE => {
                        return Err(refused(&trigger, &why));
                    }
                    Finding::Refused(why) | Finding::NotYet(why) => {
                        pending.push(trigger.id());
                        last_reason = Some(not_live(&trigger, &why));
                    }
                }
            }
            let Some(failure) = last_reason else { break };
            if !pace.pause().await {
                return Err(failure);
            }
            let mut found = self.cluster.read(&pending).await?;
            waiting = pending
                .into_iter()
                .map(|id| found.remove(&id).ok_or_else(|| changed_meanwhile(id)))
                .collect::<Result<_>>()?;
        }
        routes.sort_by(|left, right| left.trigger.cmp(&right.trigger));
        locked(&self.report).routes = routes;
        Ok(())
    }

    async fn look_at(
        &self,
        trigger: &Manifest,
        waited: Duration,
    ) -> Result<(HttpTrigger, Finding)> {
        let trigger: HttpTrigger = trigger.decode()?;
        let patience = CONDITION_PATIENCE.min(self.cluster.options.controller_timeout / 2);
        let finding = match condition_of(&trigger) {
            Some(finding) => finding,
            None if self.plan.release >= Release::V1_24 && waited < patience => {
                Finding::NotYet("the router has not admitted it".into())
            }
            None => self.probe(&trigger).await,
        };
        Ok((trigger, finding))
    }

    async fn probe(&self, trigger: &HttpTrigger) -> Finding {
        let unverified = |why: &str| {
            self.warn_unverified(
                &trigger.id(),
                format!("its route is not known to be live: {why}"),
            );
            Finding::Live(RouteProof::NotVerified)
        };
        let Some(path) = sample_path(trigger) else {
            return unverified("no path was found that matches its template");
        };
        match self.route_state(trigger, &path).await {
            Ok(RouteState::Live) => Finding::Live(RouteProof::Probe),
            Ok(RouteState::Missing) => Finding::NotYet("the router does not know its path".into()),
            Ok(_) => unverified("the reply to a probe was not the router's"),
            Err(error) => unverified(error.message()),
        }
    }

    async fn route_state(&self, trigger: &HttpTrigger, path: &str) -> Result<RouteState> {
        let host = trigger.spec.host().into_iter();
        let probe = host.fold(Invocation::route(path), Invocation::with_host);
        self.cluster.client.router().probe_route(probe).await
    }
}

/// What the router has said about this very generation of the trigger.
fn condition_of(trigger: &HttpTrigger) -> Option<Finding> {
    let is_current = |generation| generation >= trigger.metadata.generation;
    let condition = trigger.conditions().iter().find(|condition| {
        condition.type_ == "RouteAdmitted" && is_current(condition.observed_generation)
    })?;
    let why = format!("{}: {}", condition.reason, condition.message);
    Some(
        match (condition.status.as_str(), condition.reason.as_str()) {
            ("True", _) => Finding::Live(RouteProof::Condition),
            // The router may hear of the trigger before it hears of the function.
            ("Unknown", _) | (_, "FunctionNotFound") => Finding::NotYet(why),
            _ => Finding::Refused(why),
        },
    )
}

fn sample_path(trigger: &HttpTrigger) -> Option<String> {
    let route = Route::of(&trigger.spec).ok()?;
    let template = route.template().as_str();
    let filled = |value| {
        template
            .split('/')
            .map(|segment| {
                if segment.contains('{') {
                    value
                } else {
                    segment
                }
            })
            .collect::<Vec<_>>()
            .join("/")
    };
    ["0", "a"]
        .into_iter()
        .map(filled)
        .find(|path| route.match_path(path).is_some())
}

/// A trigger of another namespace may hold the route, which the checks cannot see. It gets their code.
fn refused(trigger: &HttpTrigger, why: &str) -> Error {
    let taken = Diagnostic::error("route-conflict", "another trigger holds this route")
        .with_object(trigger.id());
    not_live(trigger, why).with_diagnostics(why.starts_with("RouteConflict").then_some(taken))
}

fn not_live(trigger: &HttpTrigger, why: &str) -> Error {
    Error::new(ErrorKind::NotServing, format!("its route {} is not live: {why}", trigger.spec.path()))
        .with_object(trigger.id())
        .with_help("routes are shared by all namespaces: check that no other trigger has this one, and that Fission serves this namespace")
}
