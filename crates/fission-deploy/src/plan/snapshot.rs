//! Reads what a plan needs, in a number of requests that follows kinds and pages, not objects.

use std::collections::{BTreeMap, BTreeSet};

use fission_project::{Owner, marks};
use fission_types::{ErrorKind, Kind, Manifest, ObjectId, Release, Result};

use super::Goal;
use crate::cluster::{Cluster, FEW};
use crate::objects::is_terminating;
use crate::tasks::run_all;

/// Kinds that nobody declares and then stops declaring: Fission writes them, or they are not namespaced.
const NEVER_PRUNED: [Kind; 3] = [
    Kind::FissionTenant,
    Kind::FunctionVersion,
    Kind::WorkflowRun,
];

#[derive(Default)]
pub(super) struct Snapshot {
    objects: BTreeMap<ObjectId, Manifest>,
    /// The kinds and namespaces of which every object was read.
    listed: BTreeSet<(Kind, String)>,
    /// Objects that were asked for by name.
    asked: BTreeSet<ObjectId>,
}

impl Snapshot {
    pub(super) async fn read(cluster: &Cluster, goal: &Goal, release: Release) -> Result<Self> {
        let declared = goal.project.objects().iter().map(|object| object.id());
        let named: BTreeSet<_> = declared.chain(goal.removed.iter().cloned()).collect();
        // Packages are large, so a small change reads only its own.
        let is_small = !matches!(goal.project.owner(), Owner::Specs { .. })
            && !goal.prune
            && named.len() <= 2 * FEW;

        let mut lists = BTreeMap::new();
        for namespace in goal.project.namespaces() {
            let pruned = Kind::all()
                .iter()
                .copied()
                .filter(|kind| goal.prune && !NEVER_PRUNED.contains(kind));
            for kind in pruned.chain([Kind::Environment, Kind::Function, Kind::HttpTrigger]) {
                lists.insert(
                    (kind, namespace.to_owned()),
                    matches!(kind, Kind::Environment | Kind::Function),
                );
            }
            lists.insert((Kind::Package, namespace.to_owned()), true);
        }
        for object in goal
            .project
            .objects()
            .iter()
            .filter(|object| object.manifest().get(crate::compare::WEIGHTS).is_some())
        {
            lists
                .entry((Kind::CanaryConfig, object.id().namespace))
                .or_insert(false);
        }
        lists.extend(
            named
                .iter()
                .map(|id| ((id.kind, id.namespace.clone()), true)),
        );
        lists.retain(|(kind, _), _| {
            kind.since() <= release && !(is_small && *kind == Kind::Package)
        });

        let mut snapshot = Self::default();
        let reads = lists
            .into_iter()
            .map(|(list, is_needed)| list_if_allowed(cluster, list, is_needed))
            .collect();
        for (list, objects) in run_all(cluster.options.concurrency, reads)
            .await?
            .into_iter()
            .flatten()
        {
            snapshot.listed.insert(list);
            snapshot.add(objects);
        }
        if is_small {
            snapshot.read_own_packages(cluster, goal, &named).await?;
        }
        Ok(snapshot)
    }

    async fn read_own_packages(
        &mut self,
        cluster: &Cluster,
        goal: &Goal,
        named: &BTreeSet<ObjectId>,
    ) -> Result<()> {
        let mut selectors = vec![format!("{}=true", marks::TRIAL)];
        if let Owner::Function { name, .. } = goal.project.owner() {
            selectors.push(format!(
                "{}={}",
                marks::REVISION_OF,
                marks::revision_label(name)
            ));
        }
        let mut lists = Vec::new();
        for namespace in goal.project.namespaces() {
            lists.extend(
                selectors
                    .iter()
                    .map(|selector| cluster.list(Kind::Package, namespace, Some(selector))),
            );
        }
        self.add(
            run_all(cluster.options.concurrency, lists)
                .await?
                .into_iter()
                .flatten(),
        );

        let declared = goal
            .project
            .objects()
            .iter()
            .map(|object| object.manifest());
        let used = declared
            .chain(named.iter().filter_map(|id| self.objects.get(id)))
            .filter_map(Manifest::package_id);
        self.asked = used
            .chain(named.iter().filter(|id| id.kind == Kind::Package).cloned())
            .collect();
        let unread: Vec<_> = self
            .asked
            .iter()
            .filter(|id| !self.objects.contains_key(id))
            .cloned()
            .collect();
        self.objects.extend(cluster.read(&unread).await?);
        Ok(())
    }

    fn add(&mut self, objects: impl IntoIterator<Item = Manifest>) {
        self.objects
            .extend(objects.into_iter().map(|object| (object.id(), object)));
    }

    /// An object that is being deleted counts as gone.
    pub(super) fn get(&self, id: &ObjectId) -> Option<&Manifest> {
        self.objects
            .get(id)
            .filter(|object| !is_terminating(object))
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &Manifest> {
        self.objects
            .values()
            .filter(|object| !is_terminating(object))
    }

    pub(super) fn of_kind(&self, kind: Kind) -> impl Iterator<Item = &Manifest> {
        self.all().filter(move |object| object.kind() == kind)
    }

    pub(super) fn listed(&self) -> impl Iterator<Item = &(Kind, String)> {
        self.listed.iter()
    }

    /// Whether it would hold the object, if that existed.
    pub(super) fn has_read(&self, id: &ObjectId) -> bool {
        self.asked.contains(id) || self.listed.contains(&(id.kind, id.namespace.clone()))
    }

    /// The objects that were asked for by name and do not exist.
    pub(super) fn missing(&self) -> impl Iterator<Item = &ObjectId> {
        self.asked.iter().filter(|id| self.get(id).is_none())
    }

    pub(super) fn into_objects(self) -> BTreeMap<ObjectId, Manifest> {
        self.objects
    }
}

/// An account need not have rights to kinds that its project does not use.
async fn list_if_allowed(
    cluster: &Cluster,
    list: (Kind, String),
    is_needed: bool,
) -> Result<Option<((Kind, String), Vec<Manifest>)>> {
    match cluster.list(list.0, &list.1, None).await {
        Ok(objects) => Ok(Some((list, objects))),
        Err(error)
            if !is_needed
                && matches!(error.kind(), ErrorKind::Forbidden | ErrorKind::Unsupported) =>
        {
            Ok(None)
        }
        Err(error) => Err(error),
    }
}
