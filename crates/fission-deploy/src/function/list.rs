//! Describes all functions of a namespace, with one list request per kind.

use std::collections::BTreeMap;

use fission_types::{Kind, Manifest, ObjectId, Result};

use super::describe::TRIGGER_KINDS;
use super::{FunctionInfo, Loaded};
use crate::Fission;
use crate::fields::functions_of;

impl Fission {
    /// Like [`FunctionHandle::describe`](crate::FunctionHandle::describe) for every function of the
    /// namespace, sorted by name. It lists each kind once. Functions that are being deleted, and a
    /// deploy's temporary copies, are left out.
    ///
    /// # Errors
    ///
    /// The client's errors.
    pub async fn describe_functions(&self) -> Result<Vec<FunctionInfo>> {
        let (cluster, namespace) = (&self.cluster, self.cluster.namespace());
        let (release, mut functions, environments, packages, triggers) = futures::try_join!(
            cluster.release(),
            self.objects(Kind::Function),
            cluster.list(Kind::Environment, namespace, None),
            cluster.list(Kind::Package, namespace, None),
            super::visible(cluster, namespace, &TRIGGER_KINDS),
        )?;
        let loadable: BTreeMap<ObjectId, Manifest> = environments
            .into_iter()
            .chain(packages)
            .map(|object| (object.id(), object))
            .collect();
        let mut triggers_of = BTreeMap::<_, Vec<_>>::new();
        for trigger in triggers {
            for name in functions_of(&trigger) {
                triggers_of.entry(name).or_default().push(trigger.clone());
            }
        }
        functions.sort_by(|left, right| left.name().cmp(right.name()));
        functions
            .into_iter()
            .map(|function| {
                let triggers = triggers_of.remove(function.name()).unwrap_or_default();
                Loaded::among(function, release, |id| loadable.get(id).cloned()).describe(&triggers)
            })
            .collect()
    }
}
