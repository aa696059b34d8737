//! The `stress` example, on the sample functions.

use std::pin::pin;
use std::time::Instant;

use fission_sdk::sandbox::{Fault, Service};
use fission_sdk::{Code, FunctionDeployment};
use serde_json::{Value, json};

use crate::built_examples::example;
use crate::support::{TestCluster, chosen_release};

async fn deploy_sample(cluster: &TestCluster, file: &str) -> String {
    let name = cluster.name(&file.replace('.', "-"));
    let code = Code::path(format!(
        "{}/examples/functions/{file}",
        env!("CARGO_MANIFEST_DIR")
    ));
    cluster
        .fission
        .deploy(FunctionDeployment::new(&name, code).with_route(&name))
        .await
        .unwrap();
    format!("/{name}")
}

async fn stress(cluster: &TestCluster, route: &str, flags: &[&str]) -> (i32, Value) {
    let mut command = tokio::process::Command::from(example("stress"));
    command
        .envs(cluster.sandbox().env())
        .arg("--kubeconfig")
        .arg(&cluster.kubeconfig);
    let output = command
        .args(["--json", "--route", route])
        .args(flags)
        .output()
        .await
        .unwrap();
    (
        output.status.code().unwrap(),
        serde_json::from_slice(&output.stdout).unwrap(),
    )
}

#[tokio::test]
async fn a_shell_sample_takes_900_calls_at_90_across_a_token_expiry() {
    stress_across_a_token_expiry(&["hello.sh"]).await;
}

#[tokio::test]
#[ignore = "needs python3 and node"]
async fn the_python_and_node_samples_do_too() {
    stress_across_a_token_expiry(&["hello.py", "primes.py", "order.mjs"]).await;
}

async fn stress_across_a_token_expiry(samples: &[&str]) {
    let cluster = TestCluster::alone(chosen_release()).await;
    for file in samples {
        let route = deploy_sample(&cluster, file).await;
        cluster.sandbox().clear_requests();
        let halfway = cluster
            .sandbox()
            .inject(Fault::hold().on(Service::Router).on_path(&route).after(450));
        let expire = async {
            halfway.reached().await;
            cluster.sandbox().expire_tokens();
            halfway.release();
        };
        let started = Instant::now();
        let mut run = pin!(stress(&cluster, &route, &["-n", "900", "-c", "90"]));
        tokio::select! {
            (_, tally) = &mut run => panic!("{file} ended before the token expired: {tally}"),
            () = expire => {}
        }
        let (status, tally) = run.await;
        assert_eq!(
            (status, &tally["ok"], &tally["failed"], &tally["statuses"]),
            (0, &json!(900), &json!(0), &json!({"200": 900})),
            "{file}: {tally}"
        );
        let mut logins = cluster.sandbox().requests();
        logins.retain(|request| request.path() == "/auth/login");
        // A token is also renewed after 107 seconds, which a run on a loaded machine may reach.
        let by_age = started.elapsed().as_secs() as usize / 107;
        assert!(
            (2..=2 + by_age).contains(&logins.len()),
            "{file}: {logins:?}"
        );
    }
}

#[tokio::test]
async fn budgets_decide_the_exit_status() {
    let mut untargeted = example("stress");
    assert_eq!(
        untargeted
            .args(["--route", "/hello"])
            .output()
            .unwrap()
            .status
            .code(),
        Some(2)
    );
    let cluster = TestCluster::alone(chosen_release()).await;
    let route = deploy_sample(&cluster, "hello.sh").await;

    let (status, tally) = stress(&cluster, "/absent", &["-n", "5"]).await;
    assert_eq!(
        (status, &tally["statuses"], &tally["causes"]),
        (1, &json!({"404": 5}), &json!({"router: no_route": 5}))
    );
    assert_eq!(
        stress(&cluster, "/absent", &["-n", "5", "--max-failures", "5"])
            .await
            .0,
        0
    );
    let (status, tally) = stress(&cluster, &route, &["-n", "5", "--max-p99", "0"]).await;
    assert_eq!(
        (status, &tally["ok"], &tally["error"]["kind"]),
        (1, &json!(5), &json!("limit_exceeded"))
    );
    assert!(tally["latency_ms"]["p50"].as_f64() <= tally["latency_ms"]["p99"].as_f64());
}

#[tokio::test]
async fn flags_that_no_call_could_use_are_refused_before_the_first() {
    let cluster = TestCluster::alone(chosen_release()).await;
    for flag in [
        "--timeout=-1s",
        "--timeout=0",
        "--method=G T",
        "--header=a b: c",
    ] {
        let (status, report) = stress(&cluster, "/absent", &["--max-failures=900", flag]).await;
        assert_eq!((status, &report["failed"]), (2, &Value::Null), "{flag}");
    }
}

#[tokio::test]
async fn a_token_of_the_callers_own_spares_the_login() {
    let cluster = TestCluster::alone(chosen_release()).await;
    cluster.sandbox().clear_requests();
    let (_, tally) = stress(
        &cluster,
        "/absent",
        &["-n", "5", "-H", "Authorization: Bearer own"],
    )
    .await;
    assert_eq!(tally["failed"], 5, "{tally}");
    let requests = cluster.sandbox().requests();
    assert!(
        requests.iter().all(|request| request.path() == "/absent"),
        "{requests:?}"
    );
}
