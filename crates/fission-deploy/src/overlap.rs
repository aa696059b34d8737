//! Keeps a failing apply from taking back what a later one relies on.
//!
//! A later apply may find a write of an unfinished one just as it wants, and so not write that
//! object itself. It marks what it does write with the newest version that it left alone, for each
//! kind. A kind is read in one list, so it saw every write of that kind up to that version.

use std::collections::{BTreeMap, BTreeSet};

use fission_client::{ListOptions, ResourceApiExt};
use fission_project::{Owner, marks};
use fission_types::{Kind, Manifest, Result};

use crate::cluster::Cluster;
use crate::objects::{is_trial, version_number};
use crate::tasks::run_all;
use crate::{Action, Plan};

/// For each kind, the newest version of an object that an apply found unchanged.
#[derive(Default)]
pub(crate) struct Reliance(BTreeMap<Kind, u64>);

impl Reliance {
    /// Marks the declared objects that `plan` writes.
    pub(crate) fn mark(plan: &mut Plan) {
        // Such a caller keeps its own record, and its own lock.
        if plan.owner == Owner::Unmarked {
            return;
        }
        let mut reliance = Self::default();
        let unchanged = plan
            .steps
            .values()
            .filter(|step| step.change.action == Action::Unchanged);
        for object in unchanged.filter_map(|step| plan.live.get(step.id())) {
            reliance.raise(object.kind(), object.resource_version());
        }
        let parts = reliance.0.iter();
        let mark =
            Vec::from_iter(parts.map(|(kind, version)| format!("{kind}={version}"))).join(",");
        // An environment's annotations reach its pods, which a new one would replace.
        let is_marked = |kind| kind != Kind::Environment;
        for step in plan.steps.values_mut() {
            if step.is_declared && step.writes() && is_marked(step.id().kind) {
                match mark.as_str() {
                    "" => step.target.remove_annotation(marks::RELIES_ON),
                    mark => step.target.set_annotation(marks::RELIES_ON, mark),
                }
            }
        }
    }

    /// What the applies that have written since `plan` was made rely on.
    pub(crate) async fn since(cluster: &Cluster, plan: &Plan) -> Result<Self> {
        let mut reliance = Self::default();
        if plan.owner == Owner::Unmarked {
            return Ok(reliance);
        }
        let places = BTreeSet::from_iter(plan.steps.keys().map(|id| (id.kind, &id.namespace)));
        let (api, options) = (
            cluster.api(),
            ListOptions::default().with_metadata_only(true),
        );
        let lists = places.into_iter().map(|(kind, namespace)| {
            api.list_all(kind, namespace.as_str().into(), options.clone())
        });
        let lists = run_all(cluster.options.concurrency, lists.collect()).await?;
        for object in lists.iter().flatten() {
            let id = object.id();
            let is_shared = plan.steps.contains_key(&id) || plan.owner.owns(object);
            // An old mark may come from another cluster's backup, where versions mean nothing here.
            let old = plan.live.get(&id).and_then(mark_of);
            let new = mark_of(object).filter(|mark| is_shared && Some(*mark) != old);
            let parts = new.into_iter().flat_map(|mark| mark.split(','));
            for (kind, version) in parts.filter_map(|part| part.split_once('=')) {
                if let Ok(kind) = kind.parse() {
                    reliance.raise(kind, Some(version));
                }
            }
        }
        Ok(reliance)
    }

    /// Whether a later apply saw `written`, and may have left it alone.
    pub(crate) fn covers(&self, written: &Manifest) -> bool {
        let is_declared_by_others =
            !is_trial(written) && written.label(marks::REVISION_OF).is_none();
        let versions = version_number(written.resource_version()).zip(self.0.get(&written.kind()));
        is_declared_by_others && versions.is_some_and(|(version, seen)| version <= *seen)
    }

    fn raise(&mut self, kind: Kind, version: Option<&str>) {
        if let Some(version) = version_number(version) {
            let newest = self.0.entry(kind).or_default();
            *newest = version.max(*newest);
        }
    }
}

fn mark_of(object: &Manifest) -> Option<&str> {
    object.annotation(marks::RELIES_ON)
}
