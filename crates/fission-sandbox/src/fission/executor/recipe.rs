//! A `Recipe` holds the objects that a function's pod is made from, and decides which changes replace the pod.

use std::sync::Arc;

use fission_types::{Kind, Release};
use serde_json::{Value, json};

use super::standby::environment_labels;
use super::{Callee, MOST_PODS};
use crate::fission::configuration::{SOURCES, Source};
use crate::fission::pods::Role;
use crate::fission::{Fission, versions};
use crate::json::{Fields as _, Key};

const STRATEGY: &str = "/spec/InvokeStrategy/ExecutionStrategy";

#[derive(Debug)]
pub(super) struct Recipe {
    pub(super) function: Arc<Value>,
    /// Null if the function has no Environment.
    pub(super) environment: Arc<Value>,
    /// The versions of the function's Secrets and ConfigMaps.
    mount_versions: Vec<Option<String>>,
}

/// What a change of recipe does to the running pods.
pub(super) enum Update {
    None,
    /// They get no more calls, and finish those that they have.
    Supersede,
    /// They get no more calls, and have only the grace period to finish.
    Delete,
    /// They serve until a new pod is ready.
    Roll,
}

pub(super) fn executor_of(function: &Value) -> &str {
    match function.at(STRATEGY).text("/ExecutorType") {
        "" => "poolmgr",
        executor => executor,
    }
}

impl Recipe {
    pub(super) fn current(fission: &Fission, callee: &Callee) -> Option<Self> {
        let function = versions::function_of(fission, callee)?;
        let environment = fission
            .cache
            .get(Kind::Environment, &function.reference("/spec/environment"));
        let mut recipe = Self {
            function,
            environment: environment.unwrap_or_default(),
            mount_versions: Vec::new(),
        };
        let version = |(source, name): (&Source, &str)| {
            let key = recipe.function.sibling(name);
            fission.cache.version(source.collection, &key)
        };
        recipe.mount_versions = recipe.mounts().map(version).collect();
        Some(recipe)
    }

    fn mounts(&self) -> impl Iterator<Item = (&'static Source, &str)> {
        SOURCES.iter().flat_map(|source| {
            let mounts = self.function.items(source.mounts).iter();
            mounts.map(move |mount| (source, mount.text("/name")))
        })
    }

    pub(super) fn executor(&self) -> &str {
        executor_of(&self.function)
    }

    pub(super) fn is_pooled(&self) -> bool {
        self.executor() == "poolmgr"
    }

    pub(super) fn is_container(&self) -> bool {
        self.executor() == "container"
    }

    pub(super) fn is_always_on(&self) -> bool {
        !self.is_pooled() && self.function.at(STRATEGY).integer("/MinScale") > 0
    }

    /// How many pods the API shows.
    pub(super) fn replicas(&self) -> i64 {
        match self.is_pooled() {
            true => 1,
            false => (self.function.at(STRATEGY).integer("/MinScale")).clamp(1, MOST_PODS),
        }
    }

    pub(super) fn package(&self) -> Key {
        self.function.reference("/spec/package/packageref")
    }

    pub(super) fn update_to(&self, next: &Self, fission: &Fission) -> Update {
        let function_changed = |pointers: &[&str]| {
            pointers
                .iter()
                .any(|at| self.function.at(at) != next.function.at(at))
        };
        let environment_changed = |pointers: &[&str]| {
            pointers
                .iter()
                .any(|at| self.environment.at(at) != next.environment.at(at))
        };
        let mounts_changed = self.mount_versions != next.mount_versions;
        if self.executor() != next.executor() || function_changed(&["/metadata/uid"]) {
            return Update::Delete;
        }
        if self.is_pooled() {
            let spec_changed = function_changed(&["/spec"]);
            let metadata_changed = function_changed(&["/metadata/labels", "/metadata/annotations"]);
            let pool = [
                "/metadata/uid",
                "/spec/runtime",
                "/spec/resources",
                "/spec/terminationGracePeriod",
            ];
            // An Environment's annotations are in the pool's template, which a new generation rewrites.
            let is_reannotated = environment_changed(&["/metadata/generation"])
                && environment_changed(&["/metadata/annotations"]);
            return if environment_changed(&pool)
                || is_reannotated
                || (fission.is_from(Release::V1_25) && (spec_changed || mounts_changed))
            {
                Update::Delete
            } else if spec_changed
                || mounts_changed
                || (metadata_changed && !fission.is_from(Release::Main))
            {
                Update::Supersede
            } else {
                Update::None
            };
        }
        let common = [
            "/spec/secrets",
            "/spec/configmaps",
            "/spec/env",
            "/spec/envFrom",
        ];
        let rolls = mounts_changed
            || function_changed(&common)
            || match self.is_container() {
                true => function_changed(&["/spec/podspec"]),
                false => {
                    function_changed(&["/spec/environment", "/spec/package"])
                        || environment_changed(&["/spec/runtime/image"])
                }
            };
        // The labels are the Deployment's selector, which cannot change: Fission skips such an update.
        let is_deployed = self.is_container() || !self.environment.is_null();
        // Fission also skips an update to `MinScale` 0, because Kubernetes refuses that minimum for the autoscaler.
        let is_skipped = (is_deployed && self.selector() != next.selector())
            || (self.is_always_on() && !next.is_always_on());
        let rescaled =
            self.is_always_on() != next.is_always_on() || self.replicas() != next.replicas();
        if (rolls || rescaled) && !is_skipped {
            Update::Roll
        } else {
            Update::None
        }
    }

    fn selector(&self) -> Value {
        let mut labels = match self.is_container() {
            true => json!({}),
            false => environment_labels(&self.environment),
        };
        let function = &self.function;
        labels.put("/executorType", self.executor());
        labels.put("/functionName", function.name());
        labels.put("/functionNamespace", function.namespace());
        labels.put("/functionUid", function.uid());
        for (key, value) in function.members("/metadata/labels") {
            labels[key] = value.clone();
        }
        labels
    }

    pub(super) fn labels(&self, fission: &Fission) -> Value {
        let mut labels = self.selector();
        if self.is_pooled() {
            labels["managed"] = "false".into();
            if fission.is_from(Release::V1_26) {
                labels["fission.io/function-generation"] =
                    self.function.generation().to_string().into();
                labels["fission.io/served"] = "true".into();
            }
        }
        labels
    }

    /// The pod's spec, with the main container first. Only the container executor uses the function's `podspec`.
    pub(super) fn pod_spec(&self) -> Value {
        let function = &self.function;
        let mut spec = match self.is_container() {
            true => function.at("/spec/podspec").clone(),
            false => Role::Runtime.pod_spec(&self.environment),
        };
        let mut sources = function.items("/spec/envFrom").to_vec();
        for (source, name) in self.mounts().filter(|_| self.is_container()) {
            sources.push(json!({source.whole: {"name": name}}));
        }
        if let Some(container) = spec
            .pointer_mut("/containers/0")
            .filter(|_| !self.is_pooled())
        {
            container.put(
                "/env",
                [container.items("/env"), function.items("/spec/env")].concat(),
            );
            container.put("/envFrom", [container.items("/envFrom"), &sources].concat());
        }
        spec
    }
}
