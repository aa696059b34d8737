//! What only a real API server with Fission's own CRDs can show.

use fission_sdk::client::{Client, WriteOptions};
use fission_sdk::k8s_openapi::api::core::v1::Container;
use fission_sdk::types::{Environment, Kind, Manifest, Package, Release};
use serde_json::{Value, json};

use super::scene::{eventually, kube_client, send_raw};
use crate::support::{TestCluster, chosen_release};

/// An administrator's view of the real API server.
struct Server {
    cluster: TestCluster,
    client: Client,
}

impl Server {
    async fn start() -> Self {
        std::env::var_os("FISSION_TEST_KUBE_BIN").expect("FISSION_TEST_KUBE_BIN is not set");
        let cluster = TestCluster::alone(chosen_release()).await;
        let client = Client::builder().with_kube_client(kube_client(cluster.sandbox()));
        let client = client.connect().await.unwrap();
        Self { cluster, client }
    }

    /// What the server would store for a manifest that the SDK has not touched.
    async fn rehearse_untouched(&self, manifest: &Manifest) -> Manifest {
        let place = if manifest.kind().is_namespaced() {
            "namespaces/default/"
        } else {
            ""
        };
        let path = format!(
            "/apis/fission.io/v1/{place}{}?dryRun=All",
            manifest.kind().plural()
        );
        let stored = send_raw(self.cluster.sandbox(), "POST", &path, manifest.as_json()).await;
        Manifest::of_kind(manifest.kind(), stored)
    }

    /// Adds the string field `future` to each of these objects of a kind's schema.
    async fn extend(&self, kind: Kind, places: &[&str]) {
        let add = |place: &&str| {
            let place = place.replace('.', "/properties/").replace("[]", "/items");
            let path = format!("/spec/versions/0/schema/openAPIV3Schema{place}/properties/future");
            json!({"op": "add", "path": path, "value": {"type": "string"}})
        };
        let path = format!(
            "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{}.fission.io",
            kind.plural()
        );
        send_raw(
            self.cluster.sandbox(),
            "PATCH",
            &path,
            &places.iter().map(add).collect(),
        )
        .await;
    }

    /// Creates an object, once the server has taken up its new schema.
    async fn create(&self, kind: Kind, namespace: &str, spec: &Value) -> Manifest {
        let object =
            json!({"metadata": {"name": "extended", "namespace": namespace}, "spec": spec});
        let (api, manifest) = (self.client.resource_api(), Manifest::of_kind(kind, object));
        eventually(async || api.create(&manifest, WriteOptions::default()).await.is_ok()).await;
        api.get(&manifest.id()).await.unwrap().unwrap()
    }
}

/// A value as Go reads it: null and blank are absent, and a quantity may be a number or its text.
fn meaning(value: &Value) -> Option<Value> {
    let meant = match value {
        Value::Object(fields) => {
            let field = |(key, value): (&String, &Value)| Some((key.clone(), meaning(value)?));
            fields.iter().filter_map(field).collect()
        }
        Value::Array(items) => items.iter().map(meaning).collect(),
        Value::Number(number) => number.to_string().into(),
        other => other.clone(),
    };
    (![Value::Null, json!(""), json!({}), json!([])].contains(&meant)).then_some(meant)
}

#[track_caller]
fn assert_same_meaning(actual: &Manifest, expected: &Manifest) {
    for part in [
        "/spec",
        "/status",
        "/metadata/labels",
        "/metadata/annotations",
    ] {
        let of = |manifest: &Manifest| manifest.get(part).and_then(meaning);
        assert_eq!(of(actual), of(expected), "{part} of {}", expected.id());
    }
}

#[tokio::test]
#[ignore = "needs FISSION_TEST_KUBE_BIN and FISSION_CONFORMANCE_DIR"]
async fn each_admitted_conformance_case_survives_the_types_and_is_admitted_again() {
    let folder =
        std::env::var_os("FISSION_CONFORMANCE_DIR").expect("FISSION_CONFORMANCE_DIR is not set");
    let server = Server::start().await;
    let cases =
        std::fs::read_to_string(std::path::Path::new(&folder).join("cases/admission.jsonl"))
            .unwrap();
    let cases = cases
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap());
    let release = server.cluster.release.to_string();
    let is_admitted = |case: &Value| {
        ["apiserver", "webhook"]
            .iter()
            .all(|judge| case[judge][&release] == "accepted")
    };
    let admitted: Vec<Value> = cases.filter(is_admitted).collect();
    assert!(!admitted.is_empty(), "no case is labelled for {release}");

    let api = server.client.resource_api();
    for case in &admitted {
        let original = Manifest::from_json(case["manifest"].clone()).unwrap();
        let reencoded = original.reencoded().unwrap();
        // Where a manifest gives no time, the webhook writes the present one.
        let timeless = |mut stored: Manifest| {
            let time = "/status/lastUpdateTimestamp";
            if original.get(time).is_none() {
                stored.remove(time);
            }
            stored
        };
        let mut expected = timeless(server.rehearse_untouched(&original).await);
        assert_same_meaning(
            &timeless(server.rehearse_untouched(&reencoded).await),
            &expected,
        );

        // The one value that the client adds, since those releases' executor crashes without it.
        let grace_period = "/spec/podspec/terminationGracePeriodSeconds";
        let executor = expected.text("/spec/InvokeStrategy/ExecutionStrategy/ExecutorType");
        if server.cluster.release < Release::Main
            && executor == Some("container")
            && expected.get(grace_period).is_none()
        {
            let timeout = expected
                .get("/spec/functionTimeout")
                .and_then(|found| found.as_i64());
            expected.set(
                grace_period,
                timeout.filter(|seconds| *seconds > 0).unwrap_or(60) + 5,
            );
        }
        let dry_run = WriteOptions::default().with_dry_run(true);
        let stored = api.create(&reencoded, dry_run).await;
        let stored = stored.unwrap_or_else(|error| panic!("{}: {error}", case["id"]));
        assert_same_meaning(&timeless(stored), &expected);
    }
    println!("{} manifests on {release}", admitted.len());
}

#[tokio::test]
#[ignore = "needs FISSION_TEST_KUBE_BIN"]
async fn fields_of_a_later_release_survive_typed_edits() {
    let server = Server::start().await;
    let namespace = &server.cluster.name("quiet");
    server
        .cluster
        .sandbox()
        .add_namespace(namespace, false)
        .await
        .unwrap();
    let (client, api) = (
        server.client.in_namespace(namespace),
        server.client.resource_api(),
    );

    let pod = ".spec.runtime.podspec";
    let (container, variable) = (
        format!("{pod}.containers[]"),
        format!("{pod}.containers[].env[]"),
    );
    server
        .extend(
            Kind::Environment,
            &["", ".spec", pod, &container, &variable],
        )
        .await;
    let sidecar = json!({"name": "sidecar", "image": "a", "future": "3", "env": [{"name": "A", "future": "4"}]});
    let runtime = json!({"image": "b", "podspec": {"future": "2", "containers": [sidecar]}});
    let spec = json!({"version": 3, "future": "1", "runtime": runtime});
    let mut expected = server.create(Kind::Environment, namespace, &spec).await;
    expected.set("/future", "0");
    api.replace(&expected, WriteOptions::default())
        .await
        .unwrap();

    let environments = client.resources::<Environment>();
    let mut read = environments
        .edit("extended", |found| found.spec.pool_size = Some(1))
        .await
        .unwrap();
    let containers = &mut read.spec.runtime.pod_spec.as_mut().unwrap().containers;
    containers[0].env.as_mut().unwrap()[0].value = Some("set".into());
    containers.insert(
        0,
        Container {
            name: "first".into(),
            ..Container::default()
        },
    );
    environments.update(&read).await.unwrap();

    let containers = "/spec/runtime/podspec/containers";
    expected.set("/spec/poolsize", 1);
    expected.set(&format!("{containers}/0/env/0/value"), "set");
    expected.set(
        containers,
        json!([{"name": "first"}, expected.get(&format!("{containers}/0"))]),
    );
    let stored = api.get(&expected.id()).await.unwrap().unwrap();
    assert_eq!(
        (stored.get("/spec"), stored.text("/future")),
        (expected.get("/spec"), Some("0"))
    );

    server.extend(Kind::Package, &[".spec", ".status"]).await;
    let spec = json!({"environment": {"name": "a", "namespace": namespace}, "future": "5"});
    let mut package = server.create(Kind::Package, namespace, &spec).await;
    package.set("/status", json!({"buildstatus": "failed", "future": "6"}));
    api.replace_status(&package, WriteOptions::default())
        .await
        .unwrap();
    let packages = client.resources::<Package>();
    packages
        .edit("extended", |found| {
            found.spec.build_command = Some("make".into())
        })
        .await
        .unwrap();
    let log = |found: &mut Package| found.status.as_mut().unwrap().build_log = Some("log".into());
    packages.edit_status("extended", log).await.unwrap();
    let stored = api.get(&package.id()).await.unwrap().unwrap();
    let fields = [
        "/spec/future",
        "/spec/buildcmd",
        "/status/future",
        "/status/buildlog",
    ];
    assert_eq!(
        fields.map(|field| stored.text(field)),
        ["5", "make", "6", "log"].map(Some)
    );
}
