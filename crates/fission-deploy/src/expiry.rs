//! Deletes expired functions and projects.

use std::time::SystemTime;

use fission_project::{Owner, Project, marks};
use fission_types::{Kind, Manifest, ObjectId, Result};

use crate::Fission;

impl Fission {
    /// Deletes the namespace's expired functions, as
    /// [`FunctionHandle::delete`](crate::FunctionHandle::delete) does, and returns their ids. If all of
    /// a project's functions have expired, as in a preview stage, the whole project is destroyed.
    ///
    /// # Errors
    ///
    /// The first failure, after all have been tried.
    pub async fn remove_expired(&self) -> Result<Vec<ObjectId>> {
        self.remove_expired_of(|_| true).await
    }

    /// Like [`Fission::remove_expired`], but only for the stages of the project named `project`.
    ///
    /// # Errors
    ///
    /// As [`Fission::remove_expired`].
    pub async fn remove_expired_stages(&self, project: &str) -> Result<Vec<ObjectId>> {
        let start = format!("{project}/");
        self.remove_expired_of(
            |owner| matches!(owner, Owner::Project { name, .. } if name.starts_with(&start)),
        )
        .await
    }

    async fn remove_expired_of(&self, includes: impl Fn(&Owner) -> bool) -> Result<Vec<ObjectId>> {
        let (now, functions) = (SystemTime::now(), self.objects(Kind::Function).await?);
        let is_due =
            |function: &Manifest| marks::expiry_of(function).is_some_and(|time| time <= now);
        let (mut removed, mut failure) = (Vec::new(), None);
        for function in functions.iter().filter(|function| is_due(function)) {
            let owner = Owner::of(function);
            if removed.contains(&function.id()) || !includes(&owner) {
                continue;
            }
            let mut gone = Vec::from_iter(functions.iter().filter(|it| owner.owns(it)));
            let outcome =
                if matches!(owner, Owner::Project { .. }) && gone.iter().all(|it| is_due(it)) {
                    self.destroy_as_read(owner, &gone).await
                } else {
                    gone = vec![function];
                    self.function(function.name())
                        .delete_as_read(function)
                        .await
                        .map(drop)
                };
            match outcome {
                Ok(()) => removed.extend(gone.into_iter().map(Manifest::id)),
                Err(error) => drop(failure.get_or_insert(error)),
            }
        }
        failure.map_or(Ok(removed), Err)
    }

    /// Destroys a project. Fails with a conflict if a deploy has renewed `functions` since they were read.
    async fn destroy_as_read(&self, owner: Owner, functions: &[&Manifest]) -> Result<()> {
        let goal = crate::plan::Goal {
            basis: functions
                .iter()
                .map(|it| (it.id(), Some((*it).clone())))
                .collect(),
            ..crate::plan::Goal::new(Project::new(owner), true)
        };
        self.apply(self.cluster.plan(goal).await?).await.map(drop)
    }
}
