//! Reads the snapshot. The number of requests grows with kinds and pages, not with objects.

use std::collections::{BTreeMap, BTreeSet};

use fission_project::{Owner, marks};
use fission_types::{Kind, Manifest, ObjectId, Result};

use super::Snapshot;
use crate::behaviour::Behaviour;
use crate::cluster::{Cluster, FEW, Seen, seen};
use crate::fields::WEIGHTS;
use crate::plan::Goal;
use crate::records::record_label;
use crate::tasks::run_all;

/// Kinds that are not listed for pruning: Fission creates them, or they are not namespaced.
const NEVER_PRUNED: [Kind; 2] = [Kind::FissionTenant, Kind::WorkflowRun];

/// Whether a plan can do without a list that the account may not read.
#[derive(Clone, Copy, PartialEq)]
enum Need {
    Required,
    Optional,
}

impl Snapshot {
    pub(crate) async fn read(cluster: &Cluster, goal: &Goal) -> Result<Self> {
        let release = cluster.release().await?;
        let declared = goal.project.objects().iter().map(|object| object.id());
        let named: BTreeSet<_> = declared.chain(goal.removed.iter().cloned()).collect();
        // Packages are large, so a small change reads only its own.
        let is_small = !matches!(goal.project.owner(), Owner::Specs { .. })
            && !goal.prune
            && named.len() <= 2 * FEW;
        let mut lists = lists_for(goal, &named);
        lists.retain(|(kind, _), _| {
            kind.since() <= release && !(is_small && *kind == Kind::Package)
        });

        let mut snapshot = Self::new(Behaviour::of(release));
        let reads = lists
            .into_iter()
            .map(|(list, need)| list_if_allowed(cluster, list, need));
        let found = run_all(cluster.options.concurrency, reads.collect()).await?;
        for (list, objects) in found.into_iter().flatten() {
            snapshot.listed.insert(list);
            snapshot.add(objects);
        }
        if is_small {
            snapshot.read_own_packages(cluster, goal, &named).await?;
        }
        snapshot.read_code(cluster, &goal.project).await?;
        snapshot.read_inputs(cluster, &goal.project).await?;
        Ok(snapshot)
    }

    async fn read_own_packages(
        &mut self,
        cluster: &Cluster,
        goal: &Goal,
        named: &BTreeSet<ObjectId>,
    ) -> Result<()> {
        let mut selectors = vec![format!("{}=true", marks::TRIAL)];
        let mut functions = BTreeSet::from_iter(
            (named.iter().filter(|id| id.kind == Kind::Function)).map(|id| id.name.as_str()),
        );
        match goal.project.owner() {
            Owner::Unmarked => functions.clear(),
            Owner::Function { name, .. } => drop(functions.insert(name)),
            // The project's records keep earlier packages from being deleted.
            Owner::Project { name, .. } => {
                selectors.push(format!("{}={}", marks::RECORD_OF, record_label(name)))
            }
            _ => {}
        }
        let labels = functions.into_iter().map(marks::revision_label);
        selectors.extend(labels.map(|label| format!("{}={label}", marks::REVISION_OF)));
        let mut lists = Vec::new();
        for namespace in goal.project.namespaces() {
            for selector in &selectors {
                lists.push(cluster.list(Kind::Package, namespace, Some(selector)));
            }
        }
        let found = run_all(cluster.options.concurrency, lists).await?;
        self.add(found.into_iter().flatten());

        let declared = goal.project.objects().iter();
        let used = declared
            .map(|object| object.manifest())
            .chain(named.iter().filter_map(|id| self.get(id)))
            .filter_map(Manifest::package_id);
        self.asked = used
            .chain(named.iter().filter(|id| id.kind == Kind::Package).cloned())
            .collect();
        let unread: Vec<_> = self
            .asked
            .iter()
            .filter(|id| !self.stored.contains_key(id))
            .cloned()
            .collect();
        self.add(cluster.read(&unread).await?.into_values());
        Ok(())
    }
}

fn lists_for(goal: &Goal, named: &BTreeSet<ObjectId>) -> BTreeMap<(Kind, String), Need> {
    let has_weights =
        (goal.project.objects().iter()).any(|object| object.manifest().get(WEIGHTS).is_some());
    // Deleting a function requires knowing everything that refers to it.
    let may_remove = goal.prune || goal.removed.iter().any(|id| id.kind == Kind::Function);
    let mut lists = BTreeMap::new();
    for namespace in goal.project.namespaces() {
        for kind in Kind::all() {
            let need = match kind {
                Kind::Environment | Kind::Package | Kind::Function => Need::Required,
                Kind::HttpTrigger | Kind::FunctionVersion | Kind::FunctionAlias => Need::Optional,
                Kind::CanaryConfig if has_weights => Need::Optional,
                _ if may_remove && !NEVER_PRUNED.contains(kind) => Need::Optional,
                _ => continue,
            };
            lists.insert((*kind, namespace.to_owned()), need);
        }
    }
    for id in named {
        lists.insert((id.kind, id.namespace.clone()), Need::Required);
    }
    lists
}

async fn list_if_allowed(
    cluster: &Cluster,
    list: (Kind, String),
    need: Need,
) -> Result<Option<((Kind, String), Vec<Manifest>)>> {
    let outcome = cluster.list(list.0, &list.1, None).await;
    let objects = match need {
        Need::Required => Seen::Yes(outcome?),
        Need::Optional => seen(outcome)?,
    };
    Ok(objects.ok().map(|objects| (list, objects)))
}
