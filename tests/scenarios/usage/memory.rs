//! Memory comes from the best source that there is, and an unknown one is never billed as zero.

use fission_sdk::client::Scope;
use fission_sdk::k8s_openapi::api::core::v1::ResourceRequirements;
use fission_sdk::types::Release;
use fission_sdk::usage::{DeclaredMemory, NoteKind, Prices, Report, ReportOptions};
use fission_sdk::{Code, FunctionDeployment};
use serde_json::{from_value, json};

use super::history::{DAY, HOUR, History, Router, period};
use crate::support::TestCluster;

const PRICES: &str = "version = 1\ncurrency = 'USD'\nper_1000_calls = 1\nper_gb_second = '0.01'\n";
const MEBIBYTE: f64 = 1_048_576.0;

/// Each row as its function, memory source, GB-seconds, CPU seconds and cost.
fn lines(report: &Report) -> Vec<String> {
    let rows = report.rows.iter().map(|row| json!(row));
    let keys = [
        "function",
        "memory_source",
        "gb_seconds",
        "cpu_seconds",
        "cost",
    ];
    rows.map(|row| {
        keys.map(|key| row[key].to_string().replace('"', ""))
            .join(" ")
    })
    .collect()
}

#[tokio::test]
#[ignore = "needs Prometheus"]
async fn the_kubelet_comes_first_then_resources_then_the_default() {
    let cluster = TestCluster::in_memory(Release::V1_27).await;
    let tenant = cluster.namespace();
    let resources = json!({"limits": {"memory": "2Gi"}});
    let resources: ResourceRequirements = from_value(resources).unwrap();
    for name in ["declared", "pooled"] {
        let function = FunctionDeployment::new(name, Code::bytes("hi.sh", "echo hi"))
            .with_environment_settings(|spec| spec.with_resources(resources.clone()));
        cluster.fission.deploy(function).await.unwrap();
    }
    let declared = DeclaredMemory::read(cluster.client(), Scope::Cluster)
        .await
        .unwrap();

    let (mut history, mut router) = (History::default(), Router::new("a", Some(0)));
    let long = "a-function-with-a-long-name";
    for name in [
        long, "declared", "deployed", "gone", "labelled", "own", "pooled",
    ] {
        router.call(&format!("{tenant}/{name}"), 400);
    }
    history.scrapes(&router, 60, DAY + HOUR);
    let deployed = format!("newdeploy-deployed-{tenant}-8f3a-0123456789ab-5d9c7b-x2x4z");
    let cut = format!("container-{long:.17}-{tenant:.17}-8f3a-0123456x2x4z");
    for time in (-HOUR..=DAY + HOUR).step_by(600) {
        for (pod, container, mebibytes) in [
            (
                deployed.as_str(),
                "python",
                if time == HOUR { 512.0 } else { 64.0 },
            ),
            (&deployed, "fetcher", 4096.0),
            (&deployed, "", 8192.0),
            (&cut, long, 1024.0),
            ("poolmgr-shared-1", "shared", 256.0),
            ("poolmgr-shared-idle", "shared", 4096.0),
            ("poolmgr-own-1", "own", 1024.0),
            ("poolmgr-pooled-1", "pooled", 128.0),
        ] {
            let labels = format!("namespace={tenant:?},pod={pod:?},container={container:?}");
            history.add(
                "container_memory_working_set_bytes",
                &labels,
                mebibytes * MEBIBYTE,
                time,
            );
            let cpu = 1000.0 + time as f64 / 100.0;
            history.add("container_cpu_usage_seconds_total", &labels, cpu, time);
        }
        let labels = format!(
            r#"namespace={tenant:?},pod="poolmgr-shared-1",label_function_name="labelled""#
        );
        history.add("kube_pod_labels", &labels, 1.0, time);
    }
    let server = history.serve(&[]).await;
    let report = async |prices: &str| {
        let options = ReportOptions::default()
            .with_declared_memory(declared.clone())
            .with_prices(Prices::parse(prices).unwrap());
        server
            .client()
            .report(&period(0, DAY + HOUR), &options)
            .await
            .unwrap()
    };

    let partial = report(PRICES).await;
    let expected = [
        "a-function-with-a-long-name kubelet 100.0 900.0 1.4",
        "declared declared 200.0 null 2.4",
        "deployed kubelet 50.0 900.0 0.9",
        "gone unknown null null null",
        "labelled kubelet 25.0 900.0 0.65",
        "own kubelet 100.0 900.0 1.4",
        "pooled kubelet 12.5 900.0 0.525",
    ];
    assert_eq!(lines(&partial), expected);
    assert_eq!(
        (partial.tenants[0].amount, partial.notes[0].kind),
        (None, NoteKind::NoMemory)
    );

    let whole = report(&format!("{PRICES}default_memory = '1Gi'")).await;
    assert_eq!(lines(&whole)[3], "gone default 100.0 null 1.4");
    assert_eq!(json!(whole.tenants[0])["memory_source"], "mixed");
    assert_eq!(
        (json!(whole.tenants[0].amount), whole.notes),
        (json!("8.68"), vec![])
    );
}
