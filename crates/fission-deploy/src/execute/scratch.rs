//! Builds the *scratch* objects and temporary specs that exist only while an apply runs. No I/O.

use fission_project::{
    DesiredObject, Owner, copy_environment, derived_name, grace_period_for, marks,
};
use fission_types::{ExecutorType, FunctionReference, Manifest};
use serde_json::{Value, json};

use crate::diversion::divert;
use crate::fields::{
    BUILDER, ENVIRONMENT_NAME, FUNCTION_REFERENCE, GRACE_PERIOD, KEYSPACE, NAME, PACKAGE_NAME,
    POOL_SIZE, copy_field, environment_spec, function_reference, function_spec, put,
    rename_container,
};
use crate::plan::Rollout;

const EXECUTOR: &str = "/spec/InvokeStrategy/ExecutionStrategy/ExecutorType";
const MIN_SCALE: &str = "/spec/InvokeStrategy/ExecutionStrategy/MinScale";
const MAX_SCALE: &str = "/spec/InvokeStrategy/ExecutionStrategy/MaxScale";
const VERSIONING: &str = "/spec/versioning";
const PROVISIONING: &str = "/spec/provisionedConcurrency";
const RESOURCES: &str = "/spec/resources";
/// `requestsPerPod` on a detour. A Deployment's pod takes any number of calls at once, so its stand-in must too.
const ANY_NUMBER_OF_CALLS: i64 = 100_000;

/// A temporary copy of a function with the new code, under a name that no caller knows.
#[derive(Clone)]
pub(super) struct Candidate {
    pub(super) function: Manifest,
    /// A container function has none.
    pub(super) environment: Option<Manifest>,
}

/// A copy of `original` with a unique name. It is labelled as scratch, so the next apply deletes it if it is left.
pub(super) fn scratch_copy(original: &Manifest, owner: &Owner) -> Manifest {
    let mut copy = DesiredObject::new(original.clone()).manifest().clone();
    let nonce = fastrand::u64(..).to_string();
    copy.set(NAME, derived_name(original.name(), &["trial", &nonce]));
    copy.remove_label(marks::REVISION_OF);
    mark(&mut copy, original, owner);
    copy
}

fn mark(scratch: &mut Manifest, original: &Manifest, owner: &Owner) {
    scratch.set_label(marks::TRIAL, "true");
    scratch.set_annotation(marks::TRIAL_OF, original.name());
    owner.mark(scratch);
}

impl Candidate {
    /// A candidate runs as a Deployment, whose pod is ready only once the code has loaded. It gets a
    /// copy of the new environment, so that the live environment changes only after the proof.
    pub(super) fn new(
        target: &Manifest,
        environment: Option<&Manifest>,
        package: Option<&str>,
        rollout: &Rollout,
        owner: &Owner,
    ) -> Self {
        let (spec, serves) = (function_spec(target), rollout.cutover.diverts());
        let mut function = scratch_copy(target, owner);
        marks::remove_management(&mut function);
        mark(&mut function, target, owner);
        rename_container(&mut function, target.name());
        // A candidate must not be offered as a tool, keep pods warm or publish versions.
        for feature in ["/spec/tool", PROVISIONING, VERSIONING] {
            function.remove(feature);
        }
        let replicas = Self::replicas(target, rollout);
        let most = function.get(MAX_SCALE).and_then(Value::as_i64);
        function.set(MIN_SCALE, replicas);
        function.set(
            MAX_SCALE,
            most.filter(|_| serves).unwrap_or(1).max(replicas),
        );
        if spec.state.is_some() && serves {
            let keyspace = target.text(KEYSPACE).unwrap_or(target.name());
            function.set(KEYSPACE, keyspace);
            function.set_annotation("fission.io/state-retain", "true");
        } else {
            function.remove(KEYSPACE);
        }
        // A pod that takes no call need not drain.
        let grace_period = if serves { grace_period_for(target) } else { 0 };
        if spec.executor() == ExecutorType::Container {
            function.set("/spec/podspec/terminationGracePeriodSeconds", grace_period);
            probe_port(&mut function);
            return Self {
                function,
                environment: None,
            };
        }
        if spec.executor() == ExecutorType::Poolmgr {
            function.remove(RESOURCES);
        }
        function.set("/spec/InvokeStrategy/StrategyType", "execution");
        function.set(EXECUTOR, ExecutorType::Newdeploy.as_str());
        function.set(ENVIRONMENT_NAME, function.name().to_owned());
        package.inspect(|name| function.set(PACKAGE_NAME, *name));
        let environment = environment.map(|original| {
            let mut copy = copy_environment(original, function.name());
            mark(&mut copy, target, owner);
            copy.set(GRACE_PERIOD, grace_period);
            give_pool(&mut copy, target, rollout);
            copy
        });
        Self {
            function,
            environment,
        }
    }

    /// How many of its pods must be ready.
    pub(super) fn replicas(target: &Manifest, rollout: &Rollout) -> i64 {
        let is_pooled = target.executor() == ExecutorType::Poolmgr;
        let cutover = &rollout.cutover;
        match !cutover.bridge.is_empty() || (cutover.detour.is_some() && !is_pooled) {
            true => rollout.replicas,
            false => 1,
        }
    }

    /// `target` on its detour: the new code under poolmgr, in this candidate's environment.
    pub(super) fn detour_of(&self, target: &Manifest) -> Manifest {
        let own = |field| (field, self.function.get(field).cloned().unwrap_or_default());
        let mut changes = vec![own(ENVIRONMENT_NAME), own(PACKAGE_NAME)];
        changes.extend([VERSIONING, PROVISIONING].map(|field| (field, Value::Null)));
        if target.executor() != ExecutorType::Poolmgr {
            changes.extend([
                (EXECUTOR, json!(ExecutorType::Poolmgr)),
                ("/spec/requestsPerPod", json!(ANY_NUMBER_OF_CALLS)),
            ]);
            changes.extend(
                ["/spec/env", "/spec/envFrom", "/spec/onceOnly"].map(|field| (field, Value::Null)),
            );
        }
        divert(target, changes)
    }

    /// Replaces Node.js's server with one that logs why the code does not load. For an archive,
    /// Fission's server reports a missing module whatever the cause.
    pub(super) fn explaining_node(mut self) -> Self {
        const CONTAINER: &str = "/spec/runtime/container";
        if let Some(environment) = &mut self.environment {
            let script = include_str!("explain_load.mjs");
            let name = environment.name().to_owned();
            environment.set(&format!("{CONTAINER}/name"), name);
            environment.set(
                &format!("{CONTAINER}/command"),
                json!(["node", "--input-type=module", "--eval", script]),
            );
        }
        self
    }
}

/// Sizes the pool of a candidate's environment. A detour needs one, at least as a fallback for the candidate's pods.
fn give_pool(environment: &mut Manifest, function: &Manifest, rollout: &Rollout) {
    let spec = environment_spec(environment);
    let size = match (rollout.cutover.detour, function.executor()) {
        (None, _) => 0,
        (_, ExecutorType::Poolmgr) => rollout.replicas.max(spec.pool_size()),
        _ => 1,
    };
    environment.remove(BUILDER);
    environment.set(POOL_SIZE, size);
    // Versions 2 and 3 load code in the same way, but only 3 honours the pool size.
    if spec.version == 2 {
        environment.set("/spec/version", 3);
    }
    if size == 0 || function.executor() == ExecutorType::Poolmgr {
        return;
    }
    // A pool's pods get variables and resources only from their environment, not from the function.
    for list in ["env", "envFrom"] {
        let field = format!("/spec/runtime/container/{list}");
        let lists = [
            environment.get(&field),
            function.get(&format!("/spec/{list}")),
        ];
        let merged = Vec::from_iter(
            lists
                .into_iter()
                .filter_map(|list| list?.as_array())
                .flatten()
                .cloned(),
        );
        if !merged.is_empty() {
            environment.set(&field, merged);
            environment.set(
                "/spec/runtime/container/name",
                environment.name().to_owned(),
            );
        }
    }
    if function
        .get(RESOURCES)
        .is_some_and(|resources| *resources != json!({}))
    {
        copy_field(environment, function, RESOURCES);
    }
}

/// Without a probe, a container counts as ready before it listens.
fn probe_port(function: &mut Manifest) {
    const PROBE: &str = "/spec/podspec/containers/0/readinessProbe";
    let port = function.get("/spec/podspec/containers/0/ports/0/containerPort");
    if let Some(port) = port.filter(|_| function.get(PROBE).is_none()) {
        let probe = json!({"tcpSocket": {"port": port}, "periodSeconds": 1});
        put(function, PROBE, probe);
    }
}

/// The temporary spec of `target` while its new Deployment starts. It asks for as many pods as the old
/// one had, and raises the timeout so that calls can wait for them.
pub(super) fn starting(target: &Manifest, replicas: i64) -> Manifest {
    let spec = function_spec(target);
    let timeout = spec.timeout_seconds().max(spec.load_timeout_seconds());
    let mut changes = vec![
        ("/spec/functionTimeout", json!(timeout)),
        (VERSIONING, Value::Null),
    ];
    // Fission cannot lower the minimum to 0 again.
    if spec.min_scale() > 0 {
        let most = target.get(MAX_SCALE).and_then(Value::as_i64).unwrap_or(1);
        changes.push((MIN_SCALE, json!(replicas.min(most).max(spec.min_scale()))));
    }
    divert(target, changes)
}

/// `trigger` pointed at candidates. `renamed` maps a function's name to its candidate's.
pub(super) fn bridged(trigger: &Manifest, renamed: impl Fn(String) -> String) -> Manifest {
    let mut reference: FunctionReference = function_reference(trigger);
    reference.name = renamed(reference.name);
    let weights = reference.weights.into_iter();
    reference.weights = weights
        .map(|(name, weight)| (renamed(name), weight))
        .collect();
    divert(trigger, [(FUNCTION_REFERENCE, json!(reference))])
}

/// `trigger` with `share` percent of its calls sent to `candidate`.
pub(super) fn split(trigger: &Manifest, candidate: &str, share: u8) -> Manifest {
    let weights = [
        (function_reference(trigger).name, 100 - share),
        (candidate.to_owned(), share),
    ];
    let reference = json!({"type": "function-weights", "name": "", "functionweights": Value::from_iter(weights)});
    divert(trigger, [(FUNCTION_REFERENCE, reference)])
}
