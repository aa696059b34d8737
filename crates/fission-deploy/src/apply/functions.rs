//! Writes functions. No executor notices a changed package: the function's stamp has to change.

use fission_project::marks;
use fission_types::{ExecutorType, Kind, Manifest, Result};

use super::Apply;
use crate::Action;
use crate::compare::STAMP;
use crate::objects::{loaded_by, package_name, version_number};
use crate::plan::Step;

impl Apply<'_> {
    pub(super) async fn write_functions(&self) -> Result<()> {
        self.concurrently(
            self.writing(Kind::Function)
                .map(|step| self.write_function(step))
                .collect(),
        )
        .await?;
        if self
            .writing(Kind::Function)
            .any(|step| step.change.action == Action::Update)
        {
            tokio::time::sleep(self.cluster.options.router_lag).await;
        }
        Ok(())
    }

    async fn write_function(&self, step: &Step) -> Result<Manifest> {
        let is_fresh = step.reloads || step.change.action == Action::Create;
        let mut stamp = self.stamp_for(&step.target).filter(|_| is_fresh);
        // Only a stamp that differs makes the executor take up new resources.
        if stamp.as_deref() == step.target.text(STAMP)
            && stamp.is_some()
            && step.changes_field(&["spec.resources"])
        {
            stamp = self.journal.version_of(step.id());
        }
        let restamp = |function: &mut Manifest| {
            stamp
                .iter()
                .for_each(|stamp| function.set(STAMP, stamp.as_str()))
        };
        self.write(step, self.with_environment_uid(step), restamp)
            .await
    }

    /// A Deployment stays bound to the environment that it was made for, even one that is later replaced.
    fn with_environment_uid(&self, step: &Step) -> Manifest {
        let mut function = step.target.clone();
        if function.executor() != ExecutorType::Newdeploy {
            function.remove_annotation(marks::ENVIRONMENT_UID);
        } else if (step.change.action == Action::Create || step.change.replaces)
            && let Some(environment) = function
                .environment_id()
                .and_then(|id| self.journal.current(&id))
        {
            function.set_annotation(
                marks::ENVIRONMENT_UID,
                environment.uid().unwrap_or_default(),
            );
        }
        function
    }

    /// The later of the versions of its package and its environment, so that it passes both their marks.
    pub(super) fn stamp_for(&self, function: &Manifest) -> Option<String> {
        package_name(function)?;
        let versions = loaded_by(function).filter_map(|loaded| self.journal.version_of(&loaded));
        versions.min_by_key(|version| std::cmp::Reverse(version_number(Some(version))))
    }
}
