//! Waits until the router serves each route, without running a function.

use std::collections::BTreeSet;
use std::time::Duration;

use fission_client::{Invocation, RouteState};
use fission_types::{
    Diagnostic, Error, ErrorKind, FissionKind, HttpTrigger, Kind, ObjectId, Result, Route,
};
use fission_validate::codes::ROUTE_CONFLICT;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use tokio::time::sleep;

use super::Run;
use crate::fields::changed_meanwhile;
use crate::plan::Write;
use crate::tasks::{Pace, locked};
use crate::{RouteProof, RouteReport};

/// A router that writes conditions does so within this time. After it, the route is probed too.
const CONDITION_TIMEOUT: Duration = Duration::from_secs(3);
/// Routes conflict for a moment when two triggers swap paths.
const REFUSAL_TIMEOUT: Duration = Duration::from_secs(2);

const CONTESTED: &str = "a trigger of another namespace already answers at its path, and if they share a method, one of the two gets no calls";

enum Finding {
    Live(RouteProof),
    /// It cannot be told, for this reason.
    Unknown(String),
    NotYet(String),
    Refused(Condition),
}

impl Run<'_> {
    /// The triggers about to be written whose path the router knows from one that the plan could
    /// not see. Even a router that refuses such a trigger lets an older one take the path over.
    pub(super) async fn contested_routes(&self) -> Result<BTreeSet<ObjectId>> {
        let mut looks: Vec<_> = self
            .writing(Kind::HttpTrigger)
            .filter(|step| !self.behaviour.refuses_route_conflicts || step.write == Write::Update)
            .filter_map(|step| step.target.decode::<HttpTrigger>().ok())
            .filter_map(|trigger| Some((sample_path(&trigger)?, trigger)))
            .collect();
        for live in self.snapshot.of_kind(Kind::HttpTrigger) {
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
        let found = self.concurrently(probes.collect()).await?;
        Ok(found.into_iter().flatten().collect())
    }

    async fn contested(&self, trigger: &HttpTrigger, path: &str) -> Result<Option<ObjectId>> {
        let is_known =
            async || matches!(self.route_state(trigger, path).await, Ok(RouteState::Live));
        // The router has a page of its own at the root.
        if path == "/" || !is_known().await {
            return Ok(None);
        }
        // It may not have noticed a deletion yet.
        sleep(self.cluster.options.router_lag).await;
        Ok(is_known().await.then(|| trigger.id()))
    }

    /// Waits for each of the project's routes, and reports how it is known to be live.
    pub(super) async fn await_routes(&self, contested: &BTreeSet<ObjectId>) -> Result<()> {
        let kept = self
            .work
            .of_kind(Kind::HttpTrigger)
            .filter(|(_, step)| step.is_declared);
        let mut routes = Vec::new();
        for (trigger, proof) in self.await_admission(kept.map(|(id, _)| id)).await? {
            let id = trigger.id();
            let proof = match proof {
                _ if contested.contains(&id) => Err(CONTESTED.to_owned()),
                Ok(proof) => self.check_exposure(&trigger).await?.map_or(Ok(proof), Err),
                Err(why) => Err(format!("its route is not known to be live: {why}")),
            };
            let proof = proof.map_err(|why| self.warn_unverified(&id, why));
            routes.push(RouteReport {
                trigger: id,
                path: trigger.spec.path().to_owned(),
                methods: trigger.spec.all_methods(),
                proof: proof.unwrap_or(RouteProof::NotVerified),
            });
        }
        routes.sort_by(|left, right| left.trigger.cmp(&right.trigger));
        locked(&self.report).routes = routes;
        Ok(())
    }

    /// Waits until the router sends these triggers' calls to the functions that they name now. One
    /// replica reports that, and the others get the router's lag to follow.
    pub(super) async fn await_moved_routes(&self, triggers: BTreeSet<ObjectId>) -> Result<()> {
        if !self.await_admission(triggers.iter()).await?.is_empty() {
            sleep(self.cluster.options.router_lag).await;
        }
        Ok(())
    }

    /// Each trigger that exists, with the proof that it is served or the reason why there is none.
    async fn await_admission(
        &self,
        triggers: impl Iterator<Item = &ObjectId>,
    ) -> Result<Vec<(HttpTrigger, Result<RouteProof, String>)>> {
        let mut waiting: Vec<_> = triggers.filter_map(|id| self.journal.current(id)).collect();
        let (mut done, pace) = (
            Vec::new(),
            Pace::new(self.cluster.options.controller_timeout),
        );
        loop {
            let triggers = waiting
                .iter()
                .map(|trigger| trigger.decode())
                .collect::<Result<Vec<_>>>()?;
            let looks = triggers
                .into_iter()
                .map(|trigger| self.look_at(trigger, pace.elapsed()));
            let (mut pending, mut failure) = (Vec::new(), None);
            for (trigger, finding) in self.concurrently(looks.collect()).await? {
                let outcome = match finding {
                    Finding::Live(proof) => Ok(Ok(proof)),
                    Finding::Unknown(why) => Ok(Err(why)),
                    Finding::Refused(condition) if pace.elapsed() > REFUSAL_TIMEOUT => {
                        return Err(refused(&trigger, &condition));
                    }
                    Finding::Refused(condition) => Err(refused(&trigger, &condition)),
                    Finding::NotYet(why) => Err(not_live(&trigger, &why)),
                };
                match outcome {
                    Ok(proof) => done.push((trigger, proof)),
                    Err(error) => {
                        pending.push(trigger.id());
                        failure = Some(error);
                    }
                }
            }
            let Some(failure) = failure else {
                return Ok(done);
            };
            if !pace.pause().await {
                return Err(failure);
            }
            let mut found = self.cluster.read(&pending).await?;
            waiting = pending
                .into_iter()
                .map(|id| found.remove(&id).ok_or_else(|| changed_meanwhile(id)))
                .collect::<Result<_>>()?;
        }
    }

    async fn look_at(
        &self,
        trigger: HttpTrigger,
        waited: Duration,
    ) -> Result<(HttpTrigger, Finding)> {
        let timeout = CONDITION_TIMEOUT.min(self.cluster.options.controller_timeout / 2);
        let finding = match trigger.admission() {
            Some(found) if found.status == "True" => Finding::Live(RouteProof::Condition),
            // The router may hear of the trigger before it hears of the function.
            Some(found) if found.status == "Unknown" || found.reason == "FunctionNotFound" => {
                Finding::NotYet(format!("{}: {}", found.reason, found.message))
            }
            Some(found) => Finding::Refused(found.clone()),
            None if self.behaviour.reports_admission && waited < timeout => {
                Finding::NotYet("the router has not admitted it".into())
            }
            None => self.probe(&trigger).await,
        };
        Ok((trigger, finding))
    }

    async fn probe(&self, trigger: &HttpTrigger) -> Finding {
        let Some(path) = sample_path(trigger) else {
            return Finding::Unknown("no path was found that matches its template".into());
        };
        match self.route_state(trigger, &path).await {
            Ok(RouteState::Live) => Finding::Live(RouteProof::Probe),
            Ok(RouteState::Missing) => Finding::NotYet("the router does not know its path".into()),
            Ok(_) => Finding::Unknown("the reply to a probe was not the router's".into()),
            Err(error) => Finding::Unknown(error.message().into()),
        }
    }

    async fn route_state(&self, trigger: &HttpTrigger, path: &str) -> Result<RouteState> {
        let host = trigger.spec.host().into_iter();
        let probe = host.fold(Invocation::route(path), Invocation::with_host);
        self.cluster.client.router().probe_route(probe).await
    }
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
fn refused(trigger: &HttpTrigger, condition: &Condition) -> Error {
    let taken = Diagnostic::error(ROUTE_CONFLICT, "another trigger holds this route")
        .with_object(trigger.id());
    not_live(
        trigger,
        &format!("{}: {}", condition.reason, condition.message),
    )
    .with_diagnostics((condition.reason == "RouteConflict").then_some(taken))
}

fn not_live(trigger: &HttpTrigger, why: &str) -> Error {
    Error::new(ErrorKind::NotServing, format!("its route {} is not live: {why}", trigger.spec.path()))
        .with_object(trigger.id())
        .with_help("routes are shared by all namespaces: check that no other trigger has this one, and that Fission serves this namespace")
}
