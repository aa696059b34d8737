//! Every function of a namespace, in a number of requests that does not grow with them.

use std::collections::BTreeMap;

use fission_types::{Kind, Manifest, ObjectId, Result};

use super::describe::TRIGGER_KINDS;
use super::{FunctionInfo, Loaded};
use crate::Fission;
use crate::diversion::undiverted;
use crate::fields::{functions_of, is_scratch, is_terminating};

impl Fission {
    /// Describes each function of the namespace, in order of name, as
    /// [`FunctionHandle::describe`](crate::FunctionHandle::describe) does one. It lists each kind
    /// once, and leaves out a function that is being deleted, and a deploy's scratch copies.
    ///
    /// # Errors
    ///
    /// The client's errors.
    pub async fn describe_functions(&self) -> Result<Vec<FunctionInfo>> {
        let (cluster, namespace) = (&self.cluster, self.cluster.namespace());
        let (release, mut functions, environments, packages, triggers) = futures::try_join!(
            cluster.release(),
            cluster.list(Kind::Function, namespace, None),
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
        functions.retain(|function| !is_terminating(function) && !is_scratch(function));
        functions.sort_by(|left, right| left.name().cmp(right.name()));
        functions
            .into_iter()
            .map(undiverted)
            .map(|function| {
                let triggers = triggers_of.remove(function.name()).unwrap_or_default();
                Loaded::among(function, release, |id| loadable.get(id).cloned()).describe(&triggers)
            })
            .collect()
    }
}
