//! Waits until the router serves each route, without running a function.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use fission_client::{Invocation, RouteState};
use fission_types::{
    Diagnostic, Error, ErrorKind, FissionKind, HttpTrigger, Kind, Manifest, ObjectId, Result, Route,
};
use fission_validate::codes::ROUTE_CONFLICT;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use tokio::time::sleep;

use super::Run;
use crate::fields::changed_meanwhile;
use crate::plan::sample_paths;
use crate::tasks::{Pace, locked};
use crate::{RouteProof, RouteReport};

/// A router that writes status conditions does so within this time. Without a condition, the route is then probed.
const CONDITION_TIMEOUT: Duration = Duration::from_secs(3);
/// How long a refusal is tolerated. Routes conflict briefly when two triggers swap paths.
const REFUSAL_TIMEOUT: Duration = Duration::from_secs(2);

enum Finding {
    Live(RouteProof),
    /// The route's state cannot be determined, for this reason.
    Unknown(String),
    NotYet(String),
    Refused(Condition),
}

impl Run<'_> {
    /// Fails if the router already serves a new path. This covers namespaces whose triggers the plan could not list.
    pub(super) async fn refuse_held_routes(&self) -> Result<()> {
        let unseen = self.work.unseen_routes.iter();
        let probes = unseen.map(|(trigger, path)| self.refuse_held(trigger, path));
        self.concurrently(probes.collect()).await.map(drop)
    }

    async fn refuse_held(&self, trigger: &Manifest, path: &str) -> Result<()> {
        let trigger: HttpTrigger = trigger.decode()?;
        // The router may not have noticed a deletion yet.
        for wait in [Duration::ZERO, self.cluster.options.router_lag] {
            sleep(wait).await;
            if !matches!(self.route_state(&trigger, path).await, Ok(RouteState::Live)) {
                return Ok(());
            }
        }
        let message = format!("a trigger of another namespace already answers at {path:?}");
        let held = Diagnostic::error(ROUTE_CONFLICT, message).with_object(trigger.id());
        let help = "choose another path, or let this account list HTTP triggers in all namespaces, so that their methods can be compared";
        Error::refuse_errors(vec![held.with_help(help)]).map(drop)
    }

    /// Writes the HTTP triggers. Of two that match a call the older wins, and creation times count whole seconds.
    pub(super) async fn write_routes(&self) -> Result<()> {
        let mut rounds = BTreeMap::<_, Vec<_>>::new();
        for step in self.writing(Kind::HttpTrigger) {
            let round = rounds.entry(self.work.route_order.get(&step.id()));
            round
                .or_default()
                .push(self.write(step, step.target.clone()));
        }
        for (order, writes) in rounds {
            if order.is_some() {
                sleep(Duration::from_secs(1)).await;
            }
            self.concurrently(writes).await?;
        }
        Ok(())
    }

    /// Waits for each of the project's routes, and reports how it is known to be live.
    pub(super) async fn await_routes(&self) -> Result<()> {
        let kept = self
            .work
            .of_kind(Kind::HttpTrigger)
            .filter(|(_, step)| step.is_declared);
        let mut routes = Vec::new();
        for (trigger, proof) in self.await_admission(kept.map(|(id, _)| id)).await? {
            let id = trigger.id();
            let proof = match proof {
                Ok(proof) => self.check_exposure(&trigger).await?.map_or(Ok(proof), Err),
                Err(why) => Err(format!("its route is not known to be live: {why}")),
            };
            let proof = proof.map_err(|why| self.warn_unverified(&id, why));
            routes.push(RouteReport {
                trigger: id,
                host: trigger.spec.host().map(str::to_owned),
                path: trigger.spec.path().to_owned(),
                methods: trigger.spec.all_methods(),
                proof: proof.unwrap_or(RouteProof::NotVerified),
            });
        }
        routes.sort_by(|left, right| left.trigger.cmp(&right.trigger));
        locked(&self.report).routes = routes;
        Ok(())
    }

    /// Waits until the router sends these triggers' calls to the functions that they name now. Only one
    /// replica reports that, so the others get `router_lag` to catch up.
    pub(super) async fn await_moved_routes(&self, triggers: BTreeSet<ObjectId>) -> Result<()> {
        if !self.await_admission(triggers.iter()).await?.is_empty() {
            sleep(self.cluster.options.router_lag).await;
        }
        Ok(())
    }

    /// Waits for the router to admit the triggers. Returns each with its proof, or the reason why there is none.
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
        let paths = Route::of(&trigger.spec).map(|route| sample_paths(&route));
        let Some(path) = paths.unwrap_or_default().into_iter().next() else {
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

/// A conflict with a trigger of another namespace gets the diagnostic code that the checks give to conflicts.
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
