//! The Services of functions, through which the router finds their pods.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use fission_types::{Kind, Release};
use serde_json::{Value, json};

use super::Callee;
use super::recipe::executor_of;
use crate::fission::Fission;
use crate::fission::cache::Change;
use crate::json::{Fields as _, Key};
use crate::kubernetes::{Collection, Refusal};
use crate::support::Shared;

const GENERATION: &str = "fission.io/function-generation";
/// The executor writes a function's Service at most once in this interval.
const DEBOUNCE: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(super) struct Services {
    /// Each function's Service, and when it was last written.
    written: Shared<HashMap<Key, (Key, Instant)>>,
    /// Maps the function in a Service's label to the function in its selector, where the two differ.
    relabelled: Shared<HashMap<Key, Key>>,
}

fn service_of(function: &Value) -> Key {
    function.sibling(&format!("{}-{}", executor_of(function), function.uid()))
}

fn is_pooled(function: &Value) -> bool {
    executor_of(function) == "poolmgr"
}

pub(in crate::fission) async fn keep_service(fission: &Fission, key: &Key) -> Result<(), Refusal> {
    let function = (fission.cache.get(Kind::Function, key))
        .filter(|function| !is_pooled(function) || fission.is_from(Release::V1_26));
    let written = &fission.executor.services.written;
    let last = written.lock().get(key).cloned();
    match last {
        Some((service, _)) if function.as_deref().map(service_of).as_ref() != Some(&service) => {
            let _ = fission.cluster.delete(Collection::SERVICES, &service).await;
            written.lock().remove(key);
        }
        Some((_, time)) if time.elapsed() < DEBOUNCE => return Ok(()),
        _ => {}
    }
    let Some(function) = function else {
        return Ok(());
    };
    let (namespace, name) = service_of(&function);
    let labels = json!({
        "executorType": executor_of(&function), "functionName": function.name(), "functionUid": function.uid(),
    });
    let mut selector = labels.clone();
    if is_pooled(&function) {
        selector[GENERATION] = function.generation().to_string().into();
    }
    let service = json!({
        "metadata": {"namespace": namespace, "name": name, "labels": labels},
        "spec": {"clusterIP": "None", "selector": selector},
    });
    fission.cluster.put(Collection::SERVICES, &service).await?;
    written
        .lock()
        .insert(key.clone(), (service.key(), Instant::now()));
    Ok(())
}

/// Whether a poolmgr function's Service selects the pods of this generation.
pub(super) fn selects(fission: &Fission, function: &Value) -> bool {
    let service = fission
        .cache
        .get(Collection::SERVICES, &service_of(function));
    let generation = function.generation().to_string();
    service.is_some_and(|service| service.at("/spec/selector")[GENERATION] == generation)
}

pub(in crate::fission) fn follow_service(fission: &Fission, change: &Change) {
    let names = |service: &Value| {
        let [label, selected] = [
            "/metadata/labels/functionName",
            "/spec/selector/functionName",
        ]
        .map(|pointer| service.sibling(service.text(pointer)));
        (label != selected).then_some((label, selected))
    };
    let mut relabelled = fission.executor.services.relabelled.lock();
    if let Some((label, _)) = change.old.as_deref().and_then(names) {
        relabelled.remove(&label);
    }
    relabelled.extend(change.new.as_deref().and_then(names));
}

/// From v1.26 the router finds a poolmgr function's pods through any Service labelled with the function's name.
pub(super) fn callee_behind(fission: &Fission, callee: &Callee, function: &Value) -> Callee {
    let relabelled = fission.executor.services.relabelled.lock();
    let other = (relabelled.get(&callee.function))
        .filter(|_| fission.is_from(Release::V1_26) && is_pooled(function));
    other.map_or_else(|| callee.clone(), |other| other.clone().into())
}
