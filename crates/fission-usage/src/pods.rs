//! Memory and CPU time from the kubelet's metrics. These name pods, so each pod must be traced to its function.

use std::collections::HashMap;

use fission_types::Result;

use crate::ledger::Ledger;
use crate::period::{HOUR, Millis};
use crate::query::{Series, last, range};
use crate::{DeclaredMemory, Prometheus};
use fission_client::calls::{FunctionId, Labels, label};

const MEMORY: &str = "container_memory_working_set_bytes";
const CPU: &str = "container_cpu_usage_seconds_total";
const PODS: &str = r#"pod=~"(poolmgr|newdeploy|container)-.+""#;
/// Excludes the pod-level series, the pause container and Fission's sidecar.
const CONTAINERS: &str = r#"container!~"|POD|fetcher""#;

/// What a function's pods used in one slice of time.
#[derive(Clone, Copy, Default)]
pub(crate) struct Used {
    /// The peak memory of any one container.
    pub(crate) bytes: Option<u64>,
    pub(crate) cpu_micros: Option<u64>,
}

/// By function, and by the index of the edge that ends the slice.
pub(crate) type PodUse = HashMap<FunctionId, HashMap<usize, Used>>;

pub(crate) async fn read(
    server: &Prometheus,
    edges: &[Millis],
    ledger: &Ledger,
    declared: &DeclaredMemory,
) -> Result<PodUse> {
    let select = |metric| server.select(metric, &Labels::new(), &format!("{PODS},{CONTAINERS}"));
    // A container has a new `id` each time that it starts. A kubelet may be scraped twice.
    let cpu = |over: &str, length| {
        let values = format!("{over}_over_time({})", range(&select(CPU), length));
        format!("max by(namespace,pod,container,id)({values})")
    };
    let mut owners = Owners::new(ledger, declared);
    let mut used = PodUse::new();
    let mut cpu_before = match edges.first() {
        Some(from) => micros(server.query(&cpu("last", HOUR), *from).await?),
        None => return Ok(used),
    };
    for (slice, edge) in edges.windows(2).zip(1..) {
        let (length, end) = (slice[1] - slice[0], slice[1]);
        let peaks = format!("max_over_time({})", range(&select(MEMORY), length));
        let peaks = format!("max by(namespace,pod,container)({peaks})");
        let peaks = server.query(&peaks, end).await?;
        let cpu_now = micros(server.query(&cpu("last", length), end).await?);
        if !peaks.is_empty() || !cpu_now.is_empty() {
            owners.read_labels(server, length, end).await?;
        }
        // With no earlier data, a container may be older than its first sample. Count from its lowest value.
        if cpu_before.is_empty() && !cpu_now.is_empty() {
            cpu_before = micros(server.query(&cpu("min", length), end).await?);
        }

        for Series { labels, sample, .. } in &peaks {
            if let Some(function) = owners.of(labels) {
                let used = used.entry(function).or_default().entry(edge).or_default();
                used.bytes = used.bytes.max(Some(sample.value as u64));
            }
        }
        for (container, now) in &cpu_now {
            if let Some(function) = owners.of(container) {
                let then = cpu_before.get(container).copied().unwrap_or_default();
                let used = used.entry(function).or_default().entry(edge).or_default();
                let total = used.cpu_micros.get_or_insert_default();
                *total = total.saturating_add(now.checked_sub(then).unwrap_or(*now));
            }
        }
        cpu_before = cpu_now;
    }
    Ok(used)
}

fn micros(seconds: Vec<Series>) -> HashMap<Labels, u64> {
    let convert = |series: Series| (series.labels, (series.sample.value * 1e6).round() as u64);
    seconds.into_iter().map(convert).collect()
}

/// Finds the function of a pod. Each key is a namespace and a name. A value of `None` means several functions match.
struct Owners<'a> {
    ledger: &'a Ledger,
    declared: &'a DeclaredMemory,
    by_pod: HashMap<(String, String), FunctionId>,
    by_deployment: HashMap<(String, String), Option<FunctionId>>,
}

impl<'a> Owners<'a> {
    fn new(ledger: &'a Ledger, declared: &'a DeclaredMemory) -> Self {
        let mut by_deployment = HashMap::new();
        let functions = ledger.accounts.keys().map(|function| (function, function));
        for (named, function) in functions.chain(&ledger.copies) {
            let key = (named.namespace.clone(), deployment_stem(named));
            let owner = by_deployment.entry(key).or_insert(Some(function.clone()));
            owner.take_if(|owner| owner != function);
        }
        Self {
            ledger,
            declared,
            by_pod: HashMap::new(),
            by_deployment,
        }
    }

    /// Reads the pods' labels from kube-state-metrics, which exports them only if configured to.
    async fn read_labels(
        &mut self,
        server: &Prometheus,
        length: Millis,
        end: Millis,
    ) -> Result<()> {
        let matchers = format!("{PODS},label_function_name!=\"\"");
        let pods = server.select("kube_pod_labels", &Labels::new(), &matchers);
        self.by_pod.clear();
        for Series { labels, .. } in server.query(&last(&pods, length), end).await? {
            let namespace = labels
                .get("label_function_namespace")
                .or(labels.get("namespace"));
            let name = label(&labels, "label_function_name");
            let function = FunctionId::new(namespace.map_or("", String::as_str), name);
            let function = self.ledger.copies.get(&function).unwrap_or(&function);
            self.by_pod.insert(key(&labels, "pod"), function.clone());
        }
        Ok(())
    }

    fn of(&self, container: &Labels) -> Option<FunctionId> {
        if let Some(function) = self.by_pod.get(&key(container, "pod")) {
            return Some(function.clone());
        }
        let (executor, rest) = label(container, "pod").split_once('-')?;
        if executor == "poolmgr" {
            // A pool's container is named after the environment. An environment that the SDK made for one function has
            // that function's name.
            let (namespace, name) = key(container, "container");
            let namesake = FunctionId::new(&namespace, &name);
            let user = self.declared.pools.get(&(namespace, name));
            return user.cloned().unwrap_or(Some(namesake));
        }
        // The chart's `functionNamespace` moves the pods of the namespace `default` elsewhere.
        let namespaces = [label(container, "namespace"), "default"];
        let stems = rest.match_indices('-').map(|(end, _)| rest.split_at(end));
        let stems = stems.filter(|(_, rest)| starts_with_uid(rest));
        let mut keys = stems.flat_map(|(stem, _)| namespaces.map(|it| (it.into(), stem.into())));
        keys.find_map(|key| self.by_deployment.get(&key))?.clone()
    }
}

fn key(labels: &Labels, name: &str) -> (String, String) {
    (
        label(labels, "namespace").into(),
        label(labels, name).into(),
    )
}

/// The middle part of Fission's name for a function's Deployment, between the executor and the uid's end.
fn deployment_stem(FunctionId { namespace, name }: &FunctionId) -> String {
    if name.len() + namespace.len() < 35 {
        format!("{name}-{namespace}")
    } else {
        format!("{name:.17}-{namespace:.17}")
    }
}

/// Checks only the start of the uid, since Kubernetes may have cut the rest to fit the pod's name.
fn starts_with_uid(text: &str) -> bool {
    let shape = text
        .bytes()
        .map(|it| if it.is_ascii_hexdigit() { b'x' } else { it });
    shape.take(13).eq(*b"-xxxx-xxxxxxx")
}
