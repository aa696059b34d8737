//! Adapts blank and absent values to a release, because releases differ in which form they accept.

use serde_json::json;

use crate::{ExecutorType, FunctionSpec, Kind, Manifest, Release};

impl Manifest {
    /// Rewrites blank and absent values into the form that `release` accepts, without changing their meaning.
    ///
    /// For instance, a container function's blank environment needs `name: ""` up to v1.24, which
    /// v1.25 refuses.
    pub fn spell_for(&mut self, release: Release) {
        if self.kind().field_since("status") > release {
            self.remove("/status");
        }
        if self.get("/spec/functionref").is_some() {
            self.require("/spec/functionref/name");
        }
        match self.kind() {
            Kind::Environment => self.drop_blank("/spec/allowedFunctionsPerContainer"),
            Kind::Package => self.spell_package(release),
            Kind::Function => self.spell_function(release),
            Kind::HttpTrigger => self.require("/spec/relativeurl"),
            // Releases before v1.25 ignore a canary that is not created as pending.
            Kind::CanaryConfig
                if release < Release::V1_25 && self.get("/status/status").is_none() =>
            {
                self.set("/status/status", "pending");
            }
            _ => {}
        }
    }

    fn spell_package(&mut self, release: Release) {
        self.spell_environment_reference(release);
        self.drop_blank("/spec/source/literal");
        self.drop_blank("/spec/deployment/literal");
        // The API server would default an empty status to `pending`, which starts a build.
        if self.get("/status") == Some(&json!({})) {
            self.remove("/status");
        }
    }

    fn spell_function(&mut self, release: Release) {
        self.spell_environment_reference(release);
        for key in ["/spec/package", "/spec/InvokeStrategy"] {
            if self.get(key).is_none() {
                self.set(key, json!({}));
            }
        }
        if self.text("/spec/package/packageref/name").is_none() {
            self.remove("/spec/package/packageref");
        }
        if self.get("/spec/InvokeStrategy/ExecutionStrategy").is_some() {
            self.require("/spec/InvokeStrategy/ExecutionStrategy/ExecutorType");
        }
        // Up to v1.27, the container executor crashes if the pod spec has no grace period.
        let grace_period = "/spec/podspec/terminationGracePeriodSeconds";
        if release < Release::Main
            && self.executor() == ExecutorType::Container
            && self.get("/spec/podspec").is_some()
            && self.get(grace_period).is_none()
        {
            let timeout = self
                .get("/spec/functionTimeout")
                .and_then(|seconds| seconds.as_i64());
            let spec = FunctionSpec::default().with_function_timeout(timeout.unwrap_or_default());
            self.set(grace_period, spec.grace_period_seconds());
        }
    }

    fn spell_environment_reference(&mut self, release: Release) {
        self.require("/spec/environment/namespace");
        if release >= Release::V1_25 {
            self.drop_blank("/spec/environment/name");
        } else if self.text("/spec/environment/name").is_none() {
            // The webhook skips the reference only when all of it is blank.
            self.set("/spec/environment/name", "");
            self.set("/spec/environment/namespace", "");
        }
    }

    fn require(&mut self, pointer: &str) {
        if self.get(pointer).is_none() {
            self.set(pointer, "");
        }
    }

    fn drop_blank(&mut self, pointer: &str) {
        if self.get(pointer).is_some_and(|value| value == "") {
            self.remove(pointer);
        }
    }
}
