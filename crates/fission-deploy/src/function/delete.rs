use std::collections::BTreeSet;

use fission_project::{Owner, Project};
use fission_types::{Kind, Manifest, Result};

use super::FunctionHandle;
use crate::fields::functions_of;
use crate::plan::Goal;
use crate::{Report, history};

/// The kinds whose only purpose is to refer to functions.
pub(crate) const CALLERS: [Kind; 5] = [
    Kind::HttpTrigger,
    Kind::TimeTrigger,
    Kind::MessageQueueTrigger,
    Kind::KubernetesWatchTrigger,
    Kind::FunctionAlias,
];

impl FunctionHandle {
    /// Deletes the function with its triggers, its revisions and its own environment. A package or
    /// environment stays if something else uses it. A package also stays if a project owns it.
    ///
    /// # Errors
    ///
    /// `NotFound`; `Conflict` if one of its triggers has another owner or also serves another function;
    /// and the client's errors.
    pub async fn delete(&self) -> Result<Report> {
        self.delete_as_read(&self.load_in_turn().await?.function)
            .await
    }

    pub(crate) async fn delete_as_read(&self, function: &Manifest) -> Result<Report> {
        let (owner, own) = (Owner::of(function), Owner::function(&self.id.name));
        let is_its_own = |object: &Manifest| {
            let marked = Owner::of(object);
            marked == own || marked == owner
        };
        let mut removed = BTreeSet::from([self.id.clone()]);
        let earlier = history::read(function).into_iter();
        let packages = earlier.map(|revision| self.id.sibling(Kind::Package, revision.package));
        let packages = Vec::from_iter(packages.chain(function.package_id()));
        for (id, package) in self.cluster().read(&packages).await? {
            if is_its_own(&package)
                && !matches!(
                    Owner::of(&package),
                    Owner::Specs { .. } | Owner::Project { .. }
                )
            {
                removed.insert(id);
            }
        }
        // If any trigger is left, the planner refuses the deletion and names it.
        for trigger in self.referrers(&CALLERS).await? {
            let may_go = is_its_own(&trigger) || Owner::of(&trigger) == Owner::Unmarked;
            if may_go && functions_of(&trigger).len() == 1 {
                removed.insert(trigger.id());
            }
        }
        let project = Project::new(own).in_namespace(&self.id.namespace);
        let goal = Goal {
            removed,
            basis: vec![(self.id.clone(), Some(function.clone()))],
            ..Goal::new(project, false)
        };
        let plan = self.cluster().plan(goal).await?;
        self.cluster().apply(&plan).await
    }
}
