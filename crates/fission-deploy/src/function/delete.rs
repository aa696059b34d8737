use std::collections::BTreeSet;

use fission_project::{Owner, Project};
use fission_types::{Error, ErrorKind, Kind, Manifest, Result};

use super::FunctionHandle;
use crate::diff::Comparison;
use crate::fields::{changed_meanwhile, functions_of};
use crate::plan::Goal;
use crate::{Report, history};

const REFERRERS: [Kind; 5] = [
    Kind::HttpTrigger,
    Kind::TimeTrigger,
    Kind::MessageQueueTrigger,
    Kind::KubernetesWatchTrigger,
    Kind::FunctionAlias,
];

impl FunctionHandle {
    /// Deletes it with its triggers, and with each of its packages and its own environment unless
    /// something else uses them.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::NotFound`], [`ErrorKind::Conflict`] if it shares a weighted route, which would
    /// stop serving the other function too, and the client's errors.
    pub async fn delete(&self) -> Result<Report> {
        self.delete_as_read(&self.load_in_turn().await?.function)
            .await
    }

    pub(crate) async fn delete_as_read(&self, function: &Manifest) -> Result<Report> {
        let earlier = history::read(function)
            .into_iter()
            .map(|revision| self.id.sibling(Kind::Package, revision.package));
        let mut removed: BTreeSet<_> = earlier
            .chain(function.package_id())
            .chain([self.id.clone()])
            .collect();
        for referrer in self.referrers(&REFERRERS).await? {
            if functions_of(&referrer).len() > 1 {
                return Err(Error::new(
                    ErrorKind::Conflict,
                    format!("it shares {} with another function", referrer.id()),
                )
                .with_object(self.id.clone())
                .with_help("take it out of that trigger's weights first"));
            }
            removed.insert(referrer.id());
        }
        let project = Project::new(Owner::function(&self.id.name)).in_namespace(&self.id.namespace);
        let goal = Goal {
            project,
            prune: false,
            removed,
        };
        let plan = self.cluster().plan(goal).await?;
        let comparison = Comparison::of(function, plan.snapshot.behaviour.release);
        if !comparison.untouched(Some(function), plan.snapshot.get(&self.id)) {
            return Err(changed_meanwhile(self.id.clone()));
        }
        self.cluster().apply(&plan).await
    }
}
