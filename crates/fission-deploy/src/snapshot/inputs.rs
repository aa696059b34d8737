//! The Secrets and ConfigMaps that a project's pods read. Only fingerprints of their values are kept.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use fission_client::{NativeApi, Place};
use fission_package::Digest;
use fission_project::Project;
use fission_types::{Kind, Manifest, Result};
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::Snapshot;
use crate::cluster::{Cluster, Seen, seen};
use crate::fields::{RUNTIME, SPEC, values_under};
use crate::tasks::run_all;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum InputKind {
    Secret,
    ConfigMap,
}

/// A Secret or ConfigMap.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Input {
    pub(crate) kind: InputKind,
    pub(crate) namespace: String,
    pub(crate) name: String,
    /// Fission fetches a mount from the function's namespace, and Kubernetes a variable from the pod's.
    is_mounted: bool,
}

/// One reference to an input.
pub(crate) struct Usage {
    pub(crate) input: Input,
    /// `None` for all its keys.
    pub(crate) key: Option<String>,
    pub(crate) is_optional: bool,
}

/// A fingerprint for each key of an input. `None` if it does not exist.
pub(crate) type Fingerprints = Option<BTreeMap<String, String>>;

impl fmt::Display for Input {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:?}/{}", self.kind, self.name)
    }
}

/// What the pods of a function or environment read when they start.
pub(crate) fn usages(object: &Manifest) -> Vec<Usage> {
    use InputKind::{ConfigMap, Secret};

    let root = match object.kind() {
        Kind::Function => object.get(SPEC),
        Kind::Environment => object.get(RUNTIME),
        _ => None,
    };
    let root = root.unwrap_or(&Value::Null);
    let mounts = [(Secret, "secrets"), (ConfigMap, "configmaps")].map(|(kind, key)| {
        let listed = root[key].as_array().into_iter().flatten();
        (kind, true, listed.collect())
    });
    let variables = [
        (Secret, "secretKeyRef"),
        (Secret, "secretRef"),
        (ConfigMap, "configMapKeyRef"),
        (ConfigMap, "configMapRef"),
    ]
    .map(|(kind, key)| (kind, false, values_under(root, key)));
    let mut found = Vec::new();
    for (kind, is_mounted, references) in mounts.into_iter().chain(variables) {
        found.extend(references.into_iter().filter_map(|reference: &Value| {
            let name = reference["name"].as_str().filter(|name| !name.is_empty())?;
            Some(Usage {
                input: Input {
                    kind,
                    namespace: object.namespace().to_owned(),
                    name: name.to_owned(),
                    is_mounted,
                },
                key: reference["key"].as_str().map(str::to_owned),
                is_optional: reference["optional"] == true,
            })
        }));
    }
    found
}

impl Snapshot {
    pub(super) async fn read_inputs(&mut self, cluster: &Cluster, project: &Project) -> Result<()> {
        let used = (project.objects().iter()).flat_map(|object| usages(object.manifest()));
        let inputs = BTreeSet::from_iter(used.map(|usage| usage.input));
        let reads = inputs.into_iter().map(|input| read(cluster, input));
        let found = run_all(cluster.options.concurrency, reads.collect()).await?;
        self.inputs.extend(found.into_iter().flatten());
        Ok(())
    }
}

/// `None` if the account may not read it.
async fn read(cluster: &Cluster, input: Input) -> Result<Option<(Input, Fingerprints)>> {
    let found = match input.kind {
        InputKind::Secret => fetch::<Secret>(cluster, &input).await?,
        InputKind::ConfigMap => fetch::<ConfigMap>(cluster, &input).await?,
    };
    // The uid is the salt. Someone who may not read the object does not know it, and so cannot test guesses.
    let fingerprints = |object: Value| {
        let entries = ["data", "binaryData"].map(|part| object[part].as_object());
        let fingerprint = |(key, value): (&String, &Value)| {
            let salted = json!([object["metadata"]["uid"], value]).to_string();
            (key.clone(), Digest::of(salted).to_string())
        };
        entries
            .into_iter()
            .flatten()
            .flatten()
            .map(fingerprint)
            .collect()
    };
    Ok(found.ok().map(|object| (input, object.map(fingerprints))))
}

/// Reads one object by `get`, or by `list` if the account has only that permission.
async fn fetch<K>(cluster: &Cluster, input: &Input) -> Result<Seen<Option<Value>>>
where
    K: k8s_openapi::Metadata<Ty = ObjectMeta>
        + Serialize
        + DeserializeOwned
        + Send
        + Sync
        + 'static,
{
    let place = match input.is_mounted {
        true => Place::Namespace(input.namespace.clone()),
        false => Place::PodsOf(input.namespace.clone()),
    };
    let api = NativeApi::<K>::new(&cluster.client, place);
    if let Seen::Yes(found) = seen(api.get(&input.name).await)? {
        return Ok(Seen::Yes(found.map(|object| json!(object))));
    }
    let is_wanted = |object: &&K| object.metadata().name.as_ref() == Some(&input.name);
    seen((api.list("").await).map(|all| all.iter().find(is_wanted).map(|object| json!(object))))
}
