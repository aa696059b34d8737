//! Calls new code through a temporary copy of its function, before any route leads to it.

use fission_client::{Invocation, Response, RouterFailure};
use fission_types::{Error, ErrorKind, Kind, Manifest, ObjectId, Result};

use super::{Apply, locked};
use crate::compare::STAMP;
use crate::objects::{PACKAGE_NAME, rename_container};
use crate::plan::Step;
use crate::tasks::Pace;
use crate::{Event, HealthCheck};

/// An error quotes at most this many characters of a reply.
const QUOTED: usize = 2000;

impl Apply<'_> {
    pub(super) async fn check_health(&self) -> Result<()> {
        let Some(check) = &self.cluster.options.health_check else {
            return Ok(());
        };
        let has_new_code = |step: &&Step| step.is_declared && step.rolls_out();
        let calls = self
            .writing(Kind::Function)
            .filter(has_new_code)
            .map(|step| self.try_function(step, check))
            .collect();
        let mut proved = self.concurrently(calls).await?;
        proved.sort();
        locked(&self.report).proved_by_call = proved;
        Ok(())
    }

    async fn try_function(&self, step: &Step, check: &HealthCheck) -> Result<ObjectId> {
        self.cluster.options.emit(Event::Calling {
            function: step.id().clone(),
        });
        let trial = self
            .journal
            .create(self.trial_function(&step.target), step.comparison)
            .await?
            .id();
        let failure = match self.call(&trial, check).await {
            Ok(reply) if reply.status().is_success() => None,
            Ok(reply) => {
                let error = Error::new(
                    ErrorKind::NotServing,
                    format!(
                        "its new code answered the health check with {}",
                        reply.status()
                    ),
                );
                Some(
                    error
                        .with_status(reply.status().as_u16())
                        .with_log(reply.text().chars().take(QUOTED).collect::<String>()),
                )
            }
            Err(error) => Some(error),
        };
        if let Some(error) = failure {
            let causes = self
                .cluster
                .client
                .diagnose(&trial)
                .await
                .unwrap_or_default();
            return Err(error
                .with_object(step.id().clone())
                .with_diagnostics(causes));
        }
        self.journal.delete(&trial, step.comparison).await?;
        Ok(step.id().clone())
    }

    fn trial_function(&self, function: &Manifest) -> Manifest {
        let mut trial = self.trial_of(function);
        if let Some(scratch) = function
            .package_id()
            .and_then(|package| self.trial_package(&package))
        {
            trial.set(PACKAGE_NAME, scratch.name);
        }
        if let Some(stamp) = self.stamp_for(&trial) {
            trial.set(STAMP, stamp);
        }
        // The copy must not be offered to clients, keep pods warm or publish versions.
        for feature in [
            "/spec/tool",
            "/spec/provisionedConcurrency",
            "/spec/versioning",
        ] {
            trial.remove(feature);
        }
        rename_container(&mut trial, function.name());
        trial
    }

    async fn call(&self, trial: &ObjectId, check: &HealthCheck) -> Result<Response> {
        let pace = Pace::new(self.cluster.options.controller_timeout);
        loop {
            let call = Invocation::function(&trial.name)
                .with_namespace(&trial.namespace)
                .with_sub_path(&check.path);
            let reply = self
                .cluster
                .client
                .router()
                .invoke(
                    call.with_method(&check.method)
                        .with_body(check.body.clone()),
                )
                .await?;
            if reply.failure() != Some(RouterFailure::NoRoute) || !pace.pause().await {
                return Ok(reply);
            }
        }
    }
}
