//! The *proof*: starts a *candidate*, a scratch copy of a function with the new code, to show that the
//! code loads before any caller reaches it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use fission_client::{Invocation, Response, RouterFailure};
use fission_project::HealthCheck;
use fission_types::{
    Diagnostic, Error, ErrorKind, ExecutorType, Manifest, ObjectId, Result, Runtime,
};
use serde_json::json;

use super::Run;
use super::packages::ScratchPackages;
use super::scratch::Candidate;
use crate::diff::Comparison;
use crate::fields::{environment_spec, function_spec};
use crate::plan::{Proof, Rollout, Step};
use crate::rollout::Expect;
use crate::tasks::{Pace, locked, run_all};
use crate::{Event, codes};

/// The candidates that take calls while their functions' pods are replaced.
pub(super) type Candidates = BTreeMap<ObjectId, Candidate>;

/// The most candidates started at once. The executor starts ten Deployments at a time, and others need some.
const AT_ONCE: usize = 8;
/// An error quotes at most this many characters of a reply.
const QUOTED: usize = 2000;

impl Run<'_> {
    pub(super) async fn prove(&self, packages: &ScratchPackages) -> Result<Candidates> {
        let (mut trials, mut loads) = (Vec::new(), BTreeSet::new());
        for (id, rollout) in &self.work.rollouts {
            let Some(step) = self.work.steps.get(id) else {
                continue;
            };
            let is_proof_only = rollout.health_check.is_none() && !rollout.cutover.diverts();
            if rollout.has_candidate() && (loads.insert(load_of(&step.target)) || !is_proof_only) {
                trials.push(self.try_out(step, rollout, packages));
            }
        }
        let candidates = run_all(self.cluster.options.concurrency.min(AT_ONCE), trials).await?;
        for (id, rollout) in &self.work.rollouts {
            self.report_proof(id, rollout);
        }
        Ok(candidates.into_iter().flatten().collect())
    }

    fn report_proof(&self, id: &ObjectId, rollout: &Rollout) {
        match &rollout.proof {
            Proof::Load => locked(&self.report).proved_to_load.push(id.clone()),
            _ if rollout.health_check.is_some() => {}
            Proof::Unneeded => {}
            Proof::LoadsNothing(runtime) => {
                let message = format!(
                    "its code is not proved to load: the {runtime} runtime reads it only for a call"
                );
                let note = Diagnostic::note(codes::NOT_PROVED, message).with_object(id.clone());
                self.warn(note.with_help("add a health check, which calls the new code first"));
            }
            Proof::Denied(why) => {
                self.warn_unverified(id, format!("its code is not proved to load: {why}"))
            }
        }
        if rollout.health_check.is_some() {
            locked(&self.report).proved_by_call.push(id.clone());
        }
    }

    /// Starts and checks one candidate. Returns it if calls will be diverted to it, and otherwise deletes it.
    async fn try_out(
        &self,
        step: &Step,
        rollout: &Rollout,
        packages: &ScratchPackages,
    ) -> Result<Option<(ObjectId, Candidate)>> {
        let (id, target) = (step.id(), &step.target);
        self.cluster.options.emit(Event::Proving {
            function: id.clone(),
        });
        let environment = match target.environment_id() {
            Some(wanted) if target.executor() != ExecutorType::Container => {
                let missing = Error::new(ErrorKind::NotFound, format!("{wanted} does not exist"));
                let found = self.work.future(self.snapshot, &wanted);
                Some(found.ok_or_else(|| missing.with_object(id.clone()))?)
            }
            _ => None,
        };
        let runtime = environment
            .and_then(|found| Runtime::from_image(&environment_spec(found).runtime.image));
        let package = target
            .package_id()
            .and_then(|id| Some(packages.get(&id)?.name.as_str()));
        let candidate_for =
            |rollout| Candidate::new(target, environment, package, rollout, &self.plan.owner);
        let candidate = candidate_for(rollout);
        let replicas = Candidate::replicas(target, rollout);
        if let Err(error) = self.start(&id, &candidate, replicas).await {
            if runtime != Some(Runtime::NodeJs) || error.log().is_none() {
                return Err(error);
            }
            self.discard(&candidate).await?;
            let plain = Rollout::default();
            let explained = self
                .start(&id, &candidate_for(&plain).explaining_node(), 1)
                .await;
            return Err(explained
                .err()
                .filter(|better| better.log().is_some())
                .unwrap_or(error));
        }
        if let Some(check) = &rollout.health_check {
            let is_container = target.executor() == ExecutorType::Container;
            let path = self.path_for(&id, check, runtime, is_container);
            self.check_health(&id, &candidate.function.id(), check, path)
                .await?;
        }
        if rollout.cutover.diverts() {
            return Ok(Some((id, candidate)));
        }
        // If this fails, the deletion is tried again at the end of the apply.
        let _ = self.discard(&candidate).await;
        Ok(None)
    }

    /// Creates the candidate, and waits for its pods and for those of its pool.
    async fn start(&self, id: &ObjectId, candidate: &Candidate, replicas: i64) -> Result<()> {
        let running = self
            .work
            .rollouts
            .get(id)
            .map_or(0, |rollout| rollout.running);
        let mut expected = Vec::new();
        for object in candidate.environment.iter().chain([&candidate.function]) {
            let comparison = Comparison::of(object, self.behaviour.release);
            let created = self.journal.create(object.clone(), comparison).await;
            let created = created.map_err(|error| error.with_object(id.clone()))?;
            if object.kind() == id.kind {
                expected.insert(0, Expect::started(&created, replicas));
            } else if let spec = environment_spec(object)
                && spec.pool_size > Some(0)
            {
                expected.push(Expect::started(
                    &created,
                    spec.pool_size().min(running.max(1)),
                ));
            }
        }
        for expect in expected {
            self.follower.follow(id, expect, Duration::ZERO).await?;
        }
        Ok(())
    }

    async fn discard(&self, candidate: &Candidate) -> Result<()> {
        for object in [&candidate.function]
            .into_iter()
            .chain(&candidate.environment)
        {
            self.delete_scratch(object, false).await?;
        }
        Ok(())
    }

    /// The path for the health check. A path that the runtime answers itself would pass for any code.
    fn path_for<'a>(
        &self,
        id: &ObjectId,
        check: &'a HealthCheck,
        runtime: Option<Runtime>,
        is_container: bool,
    ) -> &'a str {
        let bare = check.path.split('?').next().unwrap_or_default();
        if is_container || !Runtime::answers_itself(runtime, bare) {
            return &check.path;
        }
        let message =
            format!("the runtime answers {bare} itself, so the health check called / instead");
        self.warn(Diagnostic::note(codes::HEALTH_CHECK_MOVED, message).with_object(id.clone()));
        check.path.strip_prefix(bare).unwrap_or_default()
    }

    async fn check_health(
        &self,
        id: &ObjectId,
        candidate: &ObjectId,
        check: &HealthCheck,
        path: &str,
    ) -> Result<()> {
        self.cluster.options.emit(Event::Calling {
            function: id.clone(),
        });
        let error = match self.call(candidate, check, path).await {
            Ok(reply) if check.accepts(reply.status().as_u16()) => return Ok(()),
            Ok(reply) => {
                let message = format!(
                    "its new code answered the health check with {}",
                    reply.status()
                );
                Error::new(ErrorKind::NotServing, message)
                    .with_status(reply.status().as_u16())
                    .with_log(reply.text().chars().take(QUOTED).collect::<String>())
            }
            Err(error) => error,
        };
        let causes = self.cluster.client.diagnose(candidate).await;
        Err(error
            .with_object(id.clone())
            .with_diagnostics(causes.unwrap_or_default()))
    }

    async fn call(
        &self,
        candidate: &ObjectId,
        check: &HealthCheck,
        path: &str,
    ) -> Result<Response> {
        let pace = Pace::new(self.cluster.options.controller_timeout);
        loop {
            let call = Invocation::function(&candidate.name)
                .with_namespace(&candidate.namespace)
                .with_sub_path(path)
                .with_method(&check.method)
                .with_body(check.body.clone());
            let headers = check.headers.iter();
            let call = headers.fold(call, |call, (name, value)| call.with_header(name, value));
            let reply = self.cluster.client.router().invoke(call).await?;
            if reply.failure() != Some(RouterFailure::NoRoute) || !pace.pause().await {
                return Ok(reply);
            }
        }
    }
}

/// A key of everything that decides whether a function loads. Functions with the same key share one proof.
fn load_of(function: &Manifest) -> String {
    let spec = function_spec(function);
    let code = (
        function.package_id(),
        spec.entry_point(),
        function.environment_id(),
    );
    let inputs = (&spec.secrets, &spec.config_maps, &spec.env, &spec.env_from);
    json!([
        function.namespace(),
        code,
        inputs,
        spec.pod_spec,
        spec.resources
    ])
    .to_string()
}
