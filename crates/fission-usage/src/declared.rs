//! The memory that Functions and Environments ask for.

use std::collections::{BTreeMap, HashMap};

use fission_client::{Client, ListOptions, ResourceApiExt, Scope};
use fission_types::{ExecutorType, Kind, Manifest, Result, parse_quantity};

use fission_client::calls::FunctionId;

/// Each function's declared memory: its limit, or else its request. A report uses it for functions that the kubelet's
/// metrics do not cover.
#[derive(Clone, Debug, Default)]
pub struct DeclaredMemory {
    pub(crate) bytes: BTreeMap<FunctionId, u64>,
    /// For each environment's namespace and name, the only function that uses its pool, or `None` if several do.
    pub(crate) pools: HashMap<(String, String), Option<FunctionId>>,
}

impl DeclaredMemory {
    /// Reads the Functions and Environments that the cluster has now.
    ///
    /// # Errors
    ///
    /// Those of listing them, such as `Forbidden`.
    pub async fn read(client: &Client, scope: Scope) -> Result<Self> {
        let api = client.resource_api();
        let list = |kind| api.list_all(kind, scope.clone(), ListOptions::default());
        let mut objects = list(Kind::Function).await?;
        objects.extend(list(Kind::Environment).await?);
        Ok(Self::from_manifests(&objects))
    }

    /// Reads the declared memory from the Functions and Environments among `objects`.
    pub fn from_manifests(objects: &[Manifest]) -> Self {
        let by_id: HashMap<_, _> = objects.iter().map(|it| (it.id(), it)).collect();
        let mut declared = Self::default();
        for function in objects.iter().filter(|it| it.kind() == Kind::Function) {
            let id = FunctionId::new(function.namespace(), function.name());
            let environment = function
                .environment_id()
                .and_then(|id| by_id.get(&id).copied());
            let is_pooled = function.executor() == ExecutorType::Poolmgr;
            // Pool pods start before they have a function, so the function's resources do not apply.
            let sources = [(!is_pooled).then_some(function), environment];
            let declares = |key| sources.iter().flatten().find_map(|it| memory(it, key));
            if let Some(bytes) = declares("limits").or_else(|| declares("requests")) {
                declared.bytes.insert(id.clone(), bytes);
            }
            if let Some(pool) = environment.filter(|_| is_pooled) {
                let key = (pool.namespace().to_owned(), pool.name().to_owned());
                let user = declared.pools.entry(key);
                user.and_modify(|user| *user = None).or_insert(Some(id));
            }
        }
        declared
    }
}

fn memory(object: &Manifest, key: &str) -> Option<u64> {
    let places = [
        "/spec/podspec/containers/0",
        "/spec",
        "/spec/runtime/container",
    ];
    places.iter().find_map(|place| {
        let value = object.get(&format!("{place}/resources/{key}/memory"))?;
        let bytes = value.as_f64().or_else(|| parse_quantity(value.as_str()?))?;
        (bytes >= 1.0).then_some(bytes as u64)
    })
}
