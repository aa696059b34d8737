//! Chooses each function's proof, and its *cutover*: where its calls go while its pods are replaced.

use std::collections::{BTreeMap, BTreeSet};

use fission_project::{HealthCheck, Owner};
use fission_types::{
    Diagnostic, Error, ErrorKind, ExecutorType, FunctionsPerContainer, Kind, Manifest, ObjectId,
    Result, Runtime,
};

use super::objects::triggers_under;
use super::steps::NoDetour;
use super::{
    Cutover, Detour, Effect, Planner, Proof, Reason, Rebuild, Risk, Rollout, Write, effects,
};
use crate::cluster::Seen;
use crate::codes;
use crate::fields::{
    LABELS, created, entries, environment_spec, function_reference, function_spec, functions_of,
    is_refused, references,
};
use crate::rollout::{Group, Pod, State};
use crate::snapshot::{Router, Running};

/// The inputs of [`choose`].
#[derive(Clone, Debug)]
pub(super) struct Situation {
    pub(super) from: ExecutorType,
    pub(super) to: ExecutorType,
    /// The release keeps connections to replaced pods, unless the router's settings say otherwise.
    pub(super) keeps_connections: bool,
    pub(super) router: Option<Router>,
    pub(super) sees_pods: bool,
    pub(super) sees_services: bool,
    /// Fission would not apply the change to the existing Deployment, so a new one is needed.
    pub(super) rebuilds: bool,
    /// The change takes several writes, and a cold start between them could mix old and new.
    pub(super) mixes: bool,
    pub(super) has_versions: bool,
    pub(super) has_several_pods: bool,
    /// Its minimum scale is 0, so a new Deployment starts with one pod.
    pub(super) scales_to_zero: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Choice {
    pub(super) bridges: bool,
    pub(super) detour: Option<Detour>,
    pub(super) risk: Option<Risk>,
}

/// Chooses the fewest mechanisms with which no call is lost and none reaches the old code afterwards.
pub(super) fn choose(case: &Situation) -> Choice {
    use ExecutorType::{Container, Poolmgr};

    let router = case.router.unwrap_or_default();
    let is_kept =
        case.keeps_connections && !router.closes_connections && !router.balances_endpoints;
    let choice = |bridges, detour, risk| Choice {
        bridges,
        detour,
        risk,
    };
    if !case.sees_pods {
        let stays = case.from == case.to && case.to != Poolmgr;
        let kept = (stays && is_kept).then_some(Risk::KeptConnections(NoDetour::PodsUnseen));
        return choice(false, None, kept.or(case.mixes.then_some(Risk::Mixed)));
    }
    if case.to == Poolmgr {
        return choice(false, case.mixes.then_some(Detour::Pool), None);
    }
    if case.from != case.to {
        // The new Deployment starts with no pods. The bridge keeps routes from waiting for them.
        let detours = case.mixes && case.to != Container;
        return choice(true, detours.then_some(Detour::Pool), None);
    }
    if !is_kept && !case.rebuilds {
        return Choice::default();
    }
    // Unreadable router settings are assumed to be the defaults, except for a container, which has no pool as fallback.
    let reads_endpoints = match case.router {
        Some(router) => router.reads_endpoints,
        None => case.keeps_connections && case.to != Container,
    };
    let finds_candidate = reads_endpoints && case.sees_services;
    let obstacle = if case.to == Container && !finds_candidate {
        Some(NoDetour::Container)
    } else if case.has_versions {
        Some(NoDetour::Versions)
    } else {
        (case.has_several_pods && (case.scales_to_zero || !finds_candidate))
            .then_some(NoDetour::OnePod)
    };
    let detour = match finds_candidate {
        true => Detour::Candidate,
        false => Detour::Pool,
    };
    match obstacle {
        Some(NoDetour::Container) if case.rebuilds => choice(true, Some(detour), Some(Risk::Gap)),
        Some(obstacle) if !case.rebuilds => {
            choice(true, None, Some(Risk::KeptConnections(obstacle)))
        }
        _ => choice(true, Some(detour), None),
    }
}

/// Indexes that are built once and then looked up for each function.
struct Neighbours<'a> {
    routes: BTreeMap<ObjectId, Vec<&'a Manifest>>,
    versioned: BTreeSet<ObjectId>,
}

impl<'a> Planner<'a> {
    pub(super) fn plan_cutovers(&mut self, running: &Running) -> Result<()> {
        self.replace_relabelled_environments(running);
        let neighbours = Neighbours {
            routes: self.movable_routes(running),
            versioned: self.versioned_functions(),
        };
        let triggers = self
            .work
            .of_kind(Kind::HttpTrigger)
            .map(|(id, _)| id.clone());
        let triggers = triggers.chain(self.snapshot.of_kind(Kind::HttpTrigger).map(Manifest::id));
        let routed = triggers
            .filter_map(|id| self.future(&id))
            .flat_map(references);
        let routed = BTreeSet::from_iter(routed);
        let no_pods = Seen::Yes(Vec::new());
        for (id, mut rollout) in std::mem::take(&mut self.work.rollouts) {
            let pods = running.pods.get(&id.namespace).unwrap_or(&no_pods);
            let Some(step) = self.work.steps.get(&id) else {
                continue;
            };
            let is_new = rollout.effect == Effect::Reload || step.write == Write::Create;
            rollout.health_check = self
                .health_check_of(&step.target, &routed)
                .filter(|_| is_new);
            rollout.proof = self.proof_for(&step.target, rollout.effect, pods);
            rollout.replicas = function_spec(&step.target).min_scale().max(1);
            if self.snapshot.get(&id).is_none()
                || self.plan_cutover(&id, &mut rollout, pods, running, &neighbours)?
            {
                self.work.rollouts.insert(id, rollout);
            }
        }
        self.plan_canary(&neighbours)
    }

    /// A gradual release ends with all calls on the candidate, so its routes are also part of the bridge.
    fn plan_canary(&mut self, neighbours: &Neighbours<'_>) -> Result<()> {
        let Some(canary) = self.options.canary.or(self.goal.project.terms().canary) else {
            return Ok(());
        };
        let (mut split, mut unrouted) = (BTreeSet::new(), None);
        for (id, rollout) in &mut self.work.rollouts {
            let live = self
                .snapshot
                .get(id)
                .filter(|_| rollout.effect == Effect::Reload);
            let (Some(live), Some(step)) = (live, self.work.steps.get_mut(id)) else {
                continue;
            };
            let is_ours = |route: &Manifest| {
                (self.goal.project.declares(&route.id()) || Owner::of(route) == Owner::of(live))
                    && function_reference(route).function_names() == [live.name()]
            };
            let routes = neighbours.routes.get(id).into_iter().flatten();
            let routes = Vec::from_iter(
                routes
                    .filter(|route| is_ours(route))
                    .map(|route| route.id()),
            );
            if routes.is_empty() {
                unrouted.get_or_insert(id);
                continue;
            }
            step.reasons.push(Reason::Gradual(canary.step));
            split.extend(routes.iter().cloned());
            rollout.cutover.bridge.extend(routes);
        }
        // A stage's canary applies to every deploy, even of a scheduled job alone, so only an explicit one is refused.
        if let Some(id) = unrouted.filter(|_| split.is_empty() && self.options.canary.is_some()) {
            let message = "it has no route of its own whose calls could be split";
            return Err(Error::new(ErrorKind::InvalidInput, message)
                .with_object(id.clone())
                .with_help("deploy it without a canary"));
        }
        self.work.canary = (!split.is_empty()).then_some((canary, split));
        Ok(())
    }

    /// A project-wide health check skips functions without a route, so that it does not run a scheduled job.
    fn health_check_of(
        &self,
        function: &Manifest,
        routed: &BTreeSet<ObjectId>,
    ) -> Option<HealthCheck> {
        let (project, id) = (&self.goal.project, function.id());
        let is_alone = matches!(project.owner(), Owner::Function { .. } | Owner::Unmarked);
        let general = (self.options.health_check.clone())
            .filter(|_| project.declares(&id) && (is_alone || routed.contains(&id)));
        let given = project
            .object(&id)
            .and_then(|it| it.health_check().cloned());
        given.or_else(|| HealthCheck::of(function)).or(general)
    }

    fn proof_for(&self, function: &Manifest, effect: Effect, pods: &Seen<Vec<Pod>>) -> Proof {
        let environment = function.environment_id().and_then(|id| self.future(&id));
        let runtime = environment
            .filter(|_| function.executor() != ExecutorType::Container)
            .and_then(|found| Runtime::from_image(&environment_spec(found).runtime.image));
        match (runtime, pods) {
            _ if effect < Effect::Reload => Proof::Unneeded,
            (Some(runtime), _) if !runtime.loads_ahead() => Proof::LoadsNothing(runtime),
            (_, Seen::Denied(why)) => Proof::Denied(why.clone()),
            (_, Seen::Yes(_)) => Proof::Load,
        }
    }

    /// Returns false for an undeclared function that cannot get the change, and is left out of the plan.
    fn plan_cutover(
        &mut self,
        id: &ObjectId,
        rollout: &mut Rollout,
        seen: &Seen<Vec<Pod>>,
        running: &Running,
        neighbours: &Neighbours<'_>,
    ) -> Result<bool> {
        let snapshot = self.snapshot;
        // Pods run the stored function, even if it is diverted.
        let (Some(live), Some(step)) = (snapshot.stored.get(id), self.work.steps.get(id)) else {
            return Ok(false);
        };
        let (target, group) = (&step.target, Group::of(live));
        let all = seen.get().map_or(&[][..], Vec::as_slice);
        let pods: Vec<_> = all.iter().filter(|pod| pod.is_member(&group)).collect();
        let ready = pods.iter().filter(|pod| pod.state == State::Ready).count();
        let (wanted, sees_pods) = (function_spec(target), seen.get().is_some());
        rollout.running = ready.try_into().unwrap_or_default();
        rollout.replicas = rollout.replicas.max(rollout.running);
        let stays =
            live.executor() == target.executor() && live.executor() != ExecutorType::Poolmgr;
        let is_drifted = stays && self.has_other_selector(live, &pods, sees_pods);
        if is_drifted || (stays && self.renews_environment_of(live)) {
            rollout.rebuild.get_or_insert(Rebuild::Labels);
        }
        let choice = choose(&Situation {
            from: live.executor(),
            to: target.executor(),
            keeps_connections: snapshot.behaviour.keeps_connections,
            router: running.router,
            sees_pods,
            sees_services: running.sees_services,
            rebuilds: rollout.rebuild.is_some(),
            mixes: self.mixes(live, target),
            has_versions: neighbours.versioned.contains(id),
            has_several_pods: rollout.replicas > 1,
            scales_to_zero: wanted.min_scale() == 0,
        });
        let replacement = match rollout.rebuild {
            _ if self.shares_pods(live, target) && rollout.effect == Effect::Reload => {
                Some(Reason::SharesPods)
            }
            Some(rebuild) if !sees_pods => Some(Reason::Rebuild(rebuild)),
            _ => None,
        };
        let routes = neighbours.routes.get(id).into_iter().flatten();
        let is_ours = |route: &&&Manifest| {
            self.goal.project.declares(&route.id()) || Owner::of(route) == Owner::of(live)
        };
        let bridges = choice.bridges || (replacement.is_some() && sees_pods);
        rollout.cutover = Cutover {
            bridge: routes
                .filter(is_ours)
                .filter(|_| bridges)
                .map(|route| route.id())
                .collect(),
            detour: choice.detour.filter(|_| replacement.is_none()),
        };
        let timeout = function_spec(snapshot.get(id).unwrap_or(live)).timeout_seconds();
        let is_deleted =
            live.executor() != ExecutorType::Poolmgr || snapshot.behaviour.deletes_updated_pods;
        let short = (pods.iter().map(|pod| pod.info.grace_period.as_secs()).min())
            .filter(|seconds| is_deleted && i128::from(*seconds) < i128::from(timeout));

        if let Some(reason) = &replacement
            && !self.may_replace(live, reason, neighbours.versioned.contains(id))?
        {
            self.work.steps.remove(id);
            return Ok(false);
        }
        let step = self.step_for(live);
        step.risks.extend(short.map(Risk::ShortGracePeriod));
        if let Some(reason) = replacement {
            step.write = Write::Replace;
            step.reasons.push(reason);
            step.risks.push(Risk::Gap);
        } else {
            // With no pod to compare, the drift is only suspected. A rebuild then costs nothing, and is not reported.
            let certain = rollout.rebuild.filter(|_| !is_drifted || !pods.is_empty());
            step.reasons.extend(certain.map(Reason::Rebuild));
            step.risks.extend(choice.risk);
        }
        Ok(true)
    }

    /// Whether the Deployment's selector differs, or may differ, from what Fission would write now, as after
    /// `kubectl label` or when the environment was recreated. Fission skips every update of such a Deployment.
    fn has_other_selector(&self, function: &Manifest, pods: &[&Pod], sees_pods: bool) -> bool {
        let environment = (function.environment_id())
            .filter(|_| function.executor() == ExecutorType::Newdeploy)
            .and_then(|id| self.snapshot.get(&id));
        let mut selector = environment
            .map(|found| entries(found, LABELS))
            .unwrap_or_default();
        selector.extend(entries(function, LABELS));
        let is_doubtful = !selector.is_empty();
        selector.extend(environment.map(|found| ("environmentUid".into(), found.uid().into())));
        match pods {
            [] => {
                (sees_pods && is_doubtful)
                    || environment.is_some_and(|found| created(function) < created(found))
            }
            pods => pods.iter().any(|pod| !pod.has_labels(&selector)),
        }
    }

    /// Fission also skips updates of a pool whose selector differs, so its environment is replaced.
    fn replace_relabelled_environments(&mut self, running: &Running) {
        for id in self.work.pools.keys() {
            let pods = running.pods.get(&id.namespace).and_then(Seen::get);
            let (Some(live), Some(pods)) = (self.snapshot.get(id), pods) else {
                continue;
            };
            let (group, labels) = (Group::of(live), entries(live, LABELS));
            let is_stuck = |pod: &Pod| pod.is_member(&group) && !pod.has_labels(&labels);
            if let Some(step) = self
                .work
                .steps
                .get_mut(id)
                .filter(|_| pods.iter().any(is_stuck))
            {
                step.write = Write::Replace;
                step.reasons.push(Reason::Relabelled);
            }
        }
    }

    /// Whether a cold start of a poolmgr function between the plan's writes could mix old and new.
    fn mixes(&self, live: &Manifest, target: &Manifest) -> bool {
        let (work, behaviour) = (&self.work, &self.snapshot.behaviour);
        let Some(environment) = live
            .environment_id()
            .filter(|id| self.snapshot.get(id).is_some())
        else {
            return false;
        };
        let in_place = live.package_id().and_then(|id| work.code.get(&id));
        let is_replaced =
            work.steps.get(&environment).map(|step| step.write) == Some(Write::Replace);
        let loses_pool = target.executor() != ExecutorType::Poolmgr
            && self
                .future(&environment)
                .is_some_and(|found| !environment_spec(found).has_pool());
        let changes = [
            work.pools.get(&environment) == Some(&Effect::Reload),
            in_place.is_some(),
            effects::on_function(live, target, behaviour) == Effect::Reload,
        ];
        live.executor() == ExecutorType::Poolmgr
            && (is_replaced
                || loses_pool
                || changes.into_iter().filter(|changes| *changes).count() > 1
                || in_place.is_some_and(|code| code.builds && behaviour.rebuilds_in_place))
    }

    fn shares_pods(&self, live: &Manifest, target: &Manifest) -> bool {
        let environment = target
            .environment_id()
            .and_then(|id| self.snapshot.get(&id));
        let sharing = environment.and_then(|found| environment_spec(found).functions_per_container);
        [live, target]
            .iter()
            .all(|function| function.executor() == ExecutorType::Poolmgr)
            && sharing == Some(FunctionsPerContainer::Infinite)
    }

    /// Whether a function may be deleted and recreated. That erases its state, versions and aliases beyond any undo.
    fn may_replace(
        &mut self,
        live: &Manifest,
        reason: &Reason,
        is_versioned: bool,
    ) -> Result<bool> {
        let id = live.id();
        let refuse = |kind, message: &str, help: String| {
            let error = Error::new(kind, format!("{message}: {reason}"));
            Err(error.with_object(id.clone()).with_help(help))
        };
        if is_versioned || function_spec(live).state.is_some() {
            let help = match reason {
                Reason::SharesPods => "move it to an environment with one function in each pod",
                _ => "let this account list pods, so that the function need not be deleted",
            };
            let message =
                "it would have to be deleted, which erases its state, versions and aliases";
            return refuse(ErrorKind::Unsupported, message, help.into());
        }
        if self.goal.project.declares(&id) || self.is_adopted(&id) {
            return Ok(true);
        }
        if live
            .package_id()
            .is_some_and(|id| self.work.code.contains_key(&id))
        {
            let help = format!(
                "delete it and create it again, or adopt Function/{}",
                id.name
            );
            return refuse(
                ErrorKind::NotOwned,
                "it would keep running the package's old code",
                help,
            );
        }
        let message =
            format!("it gets this change only when it is deleted and created again: {reason}");
        let warning = Diagnostic::warning(codes::NOT_VERIFIED, message);
        self.work.diagnostics.push(warning.with_object(id));
        Ok(false)
    }

    fn versioned_functions(&self) -> BTreeSet<ObjectId> {
        let kinds = [Kind::FunctionVersion, Kind::FunctionAlias].into_iter();
        let objects = kinds.flat_map(|kind| self.snapshot.of_kind(kind));
        let function = |object: &Manifest| {
            Some(
                object
                    .id()
                    .sibling(Kind::Function, functions_of(object).pop()?),
            )
        };
        objects.filter_map(function).collect()
    }

    /// For each function, the served HTTP triggers that may be bridged.
    fn movable_routes(&self, running: &Running) -> BTreeMap<ObjectId, Vec<&'a Manifest>> {
        let snapshot = self.snapshot;
        let under_canary = triggers_under(snapshot.of_kind(Kind::CanaryConfig));
        let mut routes = BTreeMap::<_, Vec<_>>::new();
        for trigger in snapshot.of_kind(Kind::HttpTrigger) {
            let (id, reference) = (trigger.id(), function_reference(trigger));
            let mut pins = reference.alias.iter().chain(&reference.version);
            let is_fixed = is_refused(trigger)
                || pins.any(|name| !name.is_empty())
                || under_canary.contains(&id)
                || self.namesake(trigger, running).is_some();
            for name in functions_of(trigger).into_iter().filter(|_| !is_fixed) {
                let function = id.sibling(Kind::Function, name);
                routes.entry(function).or_default().push(trigger);
            }
        }
        routes
    }
}
