//! Valid objects for tests to start from.

use fission_types::{API_VERSION, Kind};
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use crate::ManifestFile;

const FUNCTION_SPEC: &str = "{environment: {name: python, namespace: default}, package: {packageref: {name: code, namespace: default}}, InvokeStrategy: {}}";
const REFERENCE: &str = "functionref: {type: name, name: hello}";

pub(crate) fn seeded() -> Config {
    Config {
        rng_seed: RngSeed::Fixed(4),
        failure_persistence: None,
        ..Config::default()
    }
}

pub(crate) fn yaml(text: &str) -> Value {
    let file = ManifestFile::read("test.yaml", text.as_bytes());
    assert_eq!(file.diagnostics(), [], "{text}");
    file.documents()
        .first()
        .map_or(json!({}), |document| document.value().clone())
}

/// An object that draws no diagnostic, changed by `patch`: YAML that is merged in, where null removes a key.
pub(crate) fn object(kind: Kind, patch: &str) -> Value {
    let (name, spec) = match kind {
        Kind::Environment => (
            "python",
            "{version: 3, poolsize: 3, terminationGracePeriod: 360, runtime: {image: ghcr.io/fission/python-env}}".into(),
        ),
        Kind::Package => ("code", "{environment: {name: python, namespace: default}, deployment: {literal: aGk=}}".into()),
        Kind::Function => ("hello", FUNCTION_SPEC.into()),
        Kind::HttpTrigger => ("route", format!("{{relativeurl: /hello, methods: [GET], {REFERENCE}}}")),
        Kind::TimeTrigger => ("timer", format!("{{cron: '@daily', {REFERENCE}}}")),
        Kind::MessageQueueTrigger => ("queue", format!("{{topic: orders, messageQueueType: kafka, {REFERENCE}}}")),
        Kind::KubernetesWatchTrigger => ("watch", format!("{{namespace: default, type: Pod, {REFERENCE}}}")),
        Kind::CanaryConfig => {
            ("canary", "{trigger: route, newfunction: next, oldfunction: hello, duration: 2m, weightincrement: 20}".into())
        }
        Kind::FissionTenant => ("team", "{namespace: team}".into()),
        Kind::FunctionVersion => (
            "hello-v1",
            format!(
                "{{functionName: hello, functionUID: u, functionGeneration: 1, sequence: 1, packageDigest: d,
                  publishedAt: '2026-01-31T12:00:00Z', snapshot: {FUNCTION_SPEC}}}"
            ),
        ),
        Kind::FunctionAlias => ("prod", "{functionName: hello, version: hello-v1}".into()),
        Kind::Workflow => ("flow", "{startAt: a, states: {a: {type: Task, function: {name: hello}, end: true}}}".into()),
        _ => ("run", "{workflowRef: flow}".into()),
    };
    let metadata = json!({"name": name, "namespace": "default"});
    let mut object =
        json!({"apiVersion": API_VERSION, "kind": kind, "metadata": metadata, "spec": yaml(&spec)});
    if kind == Kind::CanaryConfig {
        object["status"] = json!({"status": "pending"});
    }
    merge(&mut object, yaml(patch));
    object
}

fn merge(target: &mut Value, patch: Value) {
    match (target, patch) {
        (Value::Object(entries), Value::Object(changes)) => {
            for (key, change) in changes {
                if change.is_null() {
                    entries.remove(&key);
                } else {
                    merge(entries.entry(key).or_insert(Value::Null), change);
                }
            }
        }
        (target, patch) => *target = patch,
    }
}
