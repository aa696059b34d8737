//! The one sandbox that all tests share, and a test's view of its own namespace there.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use fission_sdk::client::{
    Client, DeleteOptions, Invocation, ListOptions, ResourceApiExt, WriteOptions,
};
use fission_sdk::k8s_openapi::api::core::v1::{ConfigMap, Secret};
use fission_sdk::kube::Api;
use fission_sdk::package::Contents;
use fission_sdk::sandbox::Sandbox;
use fission_sdk::types::{Kind, Manifest, ObjectId};
use serde_json::{Value, json};
use tokio::runtime::Runtime;
use tokio_util::sync::CancellationToken;

/// Only a broken test waits this long.
pub(crate) const TIMEOUT: Duration = Duration::from_secs(180);

pub(crate) static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

pub(crate) static SANDBOX: LazyLock<Sandbox> = LazyLock::new(|| {
    let mut builder = Sandbox::builder().with_flask(false);
    if let Some(folder) = std::env::var_os("FISSION_TEST_KUBE_BIN") {
        builder = builder.with_kube_bin(folder);
    }
    if let Some(release) = std::env::var_os("FISSION_TEST_RELEASE") {
        builder = builder.with_release(release.to_string_lossy().parse().unwrap());
    }
    if let Some(folder) = std::env::var_os("FISSION_TEST_CRDS") {
        builder = builder.with_crds(folder);
    }
    RUNTIME.block_on(builder.start()).unwrap()
});

pub(crate) fn wait_until(what: &str, mut is_met: impl FnMut() -> bool) {
    let started = Instant::now();
    while !is_met() {
        assert!(started.elapsed() < TIMEOUT, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(25));
    }
}

pub(crate) struct Cluster {
    pub(crate) client: Client,
    pub(crate) namespace: String,
}

impl Cluster {
    pub(crate) fn new(namespace: String) -> Self {
        let sandbox = &*SANDBOX;
        RUNTIME
            .block_on(sandbox.add_namespace(&namespace, true))
            .unwrap();
        let client = Client::builder()
            .with_kubeconfig(sandbox.kubeconfig())
            .with_env(sandbox.env())
            .with_namespace(&namespace);
        Self {
            client: RUNTIME.block_on(client.connect()).unwrap(),
            namespace,
        }
    }

    fn id(&self, kind: Kind, name: &str) -> ObjectId {
        ObjectId::new(kind, &self.namespace, name)
    }

    pub(crate) fn get(&self, kind: Kind, name: &str) -> Manifest {
        RUNTIME
            .block_on(self.client.resource_api().get(&self.id(kind, name)))
            .unwrap()
            .unwrap_or_else(|| panic!("no {kind} {name}"))
    }

    pub(crate) fn field(&self, kind: Kind, name: &str, pointer: &str) -> Value {
        self.get(kind, name)
            .get(pointer)
            .cloned()
            .unwrap_or_default()
    }

    pub(crate) fn names(&self, kind: Kind) -> Vec<String> {
        let api = self.client.resource_api();
        let objects = RUNTIME
            .block_on(api.list_all(kind, self.namespace.as_str().into(), ListOptions::default()))
            .unwrap();
        objects
            .iter()
            .map(|object| object.name().to_owned())
            .collect()
    }

    pub(crate) fn assert_empty(&self) {
        for kind in Kind::all()
            .iter()
            .filter(|kind| kind.since() == fission_sdk::types::Release::V1_22)
        {
            assert_eq!(self.names(*kind), [""; 0], "{kind}");
        }
    }

    /// Makes an object as another tool would.
    pub(crate) fn create(&self, kind: Kind, name: &str, spec: Value) {
        self.create_labelled(kind, name, json!({}), spec);
    }

    pub(crate) fn create_labelled(&self, kind: Kind, name: &str, labels: Value, spec: Value) {
        let object = Manifest::of_kind(
            kind,
            json!({"metadata": {"name": name, "namespace": self.namespace, "labels": labels}, "spec": spec}),
        );
        RUNTIME
            .block_on(
                self.client
                    .resource_api()
                    .create(&object, WriteOptions::default()),
            )
            .unwrap();
    }

    pub(crate) fn reference(&self, name: &str) -> Value {
        json!({"namespace": self.namespace, "name": name})
    }

    pub(crate) fn edit(&self, kind: Kind, name: &str, pointer: &str, value: Value) {
        let (api, id) = (self.client.resource_api(), self.id(kind, name));
        let change = |object: &mut Manifest| {
            object.set(pointer, value.clone());
            Ok(())
        };
        RUNTIME
            .block_on(api.edit(&id, WriteOptions::default(), change))
            .unwrap();
    }

    pub(crate) fn delete(&self, kind: Kind, name: &str) {
        let api = self.client.resource_api();
        assert!(
            RUNTIME
                .block_on(api.delete_and_wait(
                    &self.id(kind, name),
                    DeleteOptions::default(),
                    TIMEOUT
                ))
                .unwrap()
        );
    }

    /// What a package's `source` or `deployment` holds.
    pub(crate) fn code(&self, package: &str, archive: &str) -> Contents {
        let archive =
            serde_json::from_value(self.field(Kind::Package, package, &format!("/spec/{archive}")))
                .unwrap();
        RUNTIME
            .block_on(self.client.fetch_archive(&archive, Default::default()))
            .unwrap()
            .contents()
            .unwrap()
    }

    /// The answer of a route. Routes are global, so each test's start with its namespace.
    pub(crate) fn call(&self, path: &str) -> String {
        self.answer(Invocation::route(format!("/{}{path}", self.namespace)))
    }

    pub(crate) fn answer(&self, invocation: Invocation) -> String {
        let response = RUNTIME
            .block_on(self.client.router().invoke(invocation))
            .unwrap();
        assert!(
            response.status().is_success(),
            "{}: {}",
            response.status(),
            response.text()
        );
        response.text().trim().to_owned()
    }

    /// Makes a Secret and a ConfigMap of this name, whose `key` holds `text`.
    pub(crate) fn create_mountables(&self, name: &str) {
        let client = self.client.kube().unwrap();
        let object = |data| json!({"metadata": {"name": name}, "data": {"key": data}});
        let secret: Secret = serde_json::from_value(object("dGV4dA==")).unwrap();
        let config_map: ConfigMap = serde_json::from_value(object("text")).unwrap();
        let (secrets, config_maps) = (
            Api::namespaced(client.clone(), &self.namespace),
            Api::namespaced(client, &self.namespace),
        );
        RUNTIME.block_on(async {
            secrets.create(&Default::default(), &secret).await.unwrap();
            config_maps
                .create(&Default::default(), &config_map)
                .await
                .unwrap();
        });
    }

    pub(crate) fn set_secret(&self, name: &str, base64: &str) {
        let secrets = Api::<Secret>::namespaced(self.client.kube().unwrap(), &self.namespace);
        let patch = fission_sdk::kube::api::Patch::Merge(json!({"data": {"key": base64}}));
        RUNTIME
            .block_on(secrets.patch(name, &Default::default(), &patch))
            .unwrap();
    }

    /// Calls a route without a pause for as long as `work` takes, and fails if any call does.
    #[track_caller]
    pub(crate) fn assert_no_call_lost(&self, path: &str, work: impl FnOnce()) {
        let (router, stop) = (self.client.router(), CancellationToken::new());
        let (path, stopped) = (format!("/{}{path}", self.namespace), stop.clone());
        let calling = RUNTIME.spawn(async move {
            let mut outcomes = Vec::new();
            while !stopped.is_cancelled() {
                let reply = router.invoke(Invocation::route(&path)).await;
                outcomes.push(reply.and_then(|reply| reply.error_for_status()).err());
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
            outcomes
        });
        let guard = stop.drop_guard();
        work();
        drop(guard);
        let outcomes = RUNTIME.block_on(calling).unwrap();
        let lost = Vec::from_iter(outcomes.iter().flatten());
        assert!(
            outcomes.len() > 1 && lost.is_empty(),
            "lost {} of {}: {:?}",
            lost.len(),
            outcomes.len(),
            lost.first()
        );
    }
}
