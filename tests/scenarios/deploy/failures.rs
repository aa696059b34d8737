//! A deploy that cannot work says why, and leaves the old code serving.

use std::time::Duration;

use fission_sdk::deploy::HealthCheck;
use fission_sdk::types::{ExecutorType, Kind};
use fission_sdk::{Code, ErrorKind, FunctionDeployment};
use serde_json::json;

use super::fixtures::{SpecProject, echo, state};
use crate::support::{TestCluster, chosen_release, releases};

#[tokio::test]
async fn what_the_checks_refuse_is_never_written() {
    let cluster = TestCluster::alone(chosen_release()).await;
    let [name, rival] = ["checked", "rival"].map(|base| cluster.name(base));
    cluster.fission.deploy(echo(&rival, "rival")).await.unwrap();
    cluster.sandbox().clear_requests();
    let broken = || FunctionDeployment::new(&name, Code::bytes("main.py", "def main(:\n"));
    let mounting = |spec: fission_sdk::types::FunctionSpec| {
        spec.with_secrets([fission_sdk::types::MountReference::new("", "absent")])
    };
    let mut refused = vec![
        broken(),
        echo(&name, "hi").with_schedule("0 25 * * *"),
        echo(&name, "hi").with_route(&rival),
        echo(&name, "hi").with_method("fetch"),
    ];
    if cluster
        .client()
        .secret_names(cluster.namespace())
        .await
        .unwrap()
        .is_some()
    {
        refused.push(echo(&name, "hi").with_settings(mounting));
    }
    for function in refused {
        assert_eq!(
            cluster.fission.deploy(function).await.unwrap_err().kind(),
            ErrorKind::Validation
        );
    }
    assert!(
        !cluster
            .sandbox()
            .requests()
            .iter()
            .any(|request| request.is_write())
    );

    let unchecked = cluster
        .fission
        .with_options(cluster.options().with_check(false));
    assert_eq!(
        unchecked
            .plan_function(broken())
            .await
            .unwrap()
            .diagnostics()[0]
            .code,
        "checks-skipped"
    );
}

#[tokio::test]
async fn a_namespace_that_fission_ignores_fails() {
    for release in releases() {
        let cluster = TestCluster::alone(release).await;
        let namespace = cluster.name("ignored");
        cluster
            .sandbox()
            .add_namespace(&namespace, false)
            .await
            .unwrap();
        // This account may not read Fission's settings, and finds out by waiting.
        let account = cluster
            .sandbox()
            .namespace_account(&namespace)
            .await
            .unwrap();
        for kubeconfig in [cluster.sandbox().kubeconfig(), &account] {
            let client = cluster
                .builder()
                .with_kubeconfig(kubeconfig)
                .with_namespace(&namespace)
                .connect()
                .await
                .unwrap();
            let fission = fission_sdk::Fission::new(client).with_options(
                cluster
                    .options()
                    .with_controller_timeout(Duration::from_secs(1)),
            );
            let error = fission
                .deploy(echo(&namespace, "unheard"))
                .await
                .unwrap_err();
            assert_eq!(error.kind(), ErrorKind::NotServing, "{release}: {error}");
            assert!(
                error.to_string().contains("namespace") && error.unrestored().is_empty(),
                "{error}"
            );
        }
    }
}

#[tokio::test]
async fn pods_that_cannot_be_pulled_or_scheduled_fail_and_are_undone() {
    let cluster = TestCluster::alone(chosen_release()).await;
    let name = cluster.name("pods");
    let fission = cluster
        .fission
        .with_options(cluster.options().with_pod_timeout(Duration::from_secs(3)));
    for executor in [ExecutorType::Poolmgr, ExecutorType::Newdeploy] {
        let function = |answer| echo(&name, answer).with_executor(executor.clone());
        cluster.fission.deploy(function("old")).await.unwrap();
        let before = state(&cluster).await;
        let nowhere = serde_json::from_value(
            json!({"containers": [], "nodeSelector": {"sandbox.fission.io/unschedulable": "true"}}),
        )
        .unwrap();
        let unschedulable = function("new").with_environment_settings(|mut spec| {
            spec.runtime.pod_spec = Some(nowhere);
            spec
        });
        for (broken, cause) in [
            (
                function("new").with_image("registry.invalid/fission/binary-env"),
                "pull",
            ),
            (unschedulable, "schedul"),
        ] {
            let error = fission.deploy(broken).await.unwrap_err();
            assert_eq!(error.kind(), ErrorKind::NotServing, "{error}");
            assert!(error.message().contains(cause), "{error}");
            assert_eq!(
                (&state(&cluster).await, cluster.answer(&name).await),
                (&before, "old".into()),
                "{executor}"
            );
        }
    }
}

#[tokio::test]
async fn a_health_check_keeps_the_old_code_when_the_new_fails() {
    for release in releases() {
        let cluster = TestCluster::any(release).await;
        let fission = cluster
            .fission
            .with_options(cluster.options().with_health_check(HealthCheck::default()));
        let (project, [single, named]) = (
            SpecProject::new(&cluster),
            ["single", "named"].map(|base| cluster.name(base)),
        );
        let deploy_both = async |answer| {
            let first = fission
                .deploy(echo(&single, answer))
                .await
                .map(|deployed| deployed.report);
            [
                (&single, first),
                (
                    &named,
                    fission
                        .deploy_project(project.set_echo(&named, answer).load())
                        .await,
                ),
            ]
        };
        for answer in ["one", "two"] {
            for (name, outcome) in deploy_both(answer).await {
                assert_eq!(
                    outcome.unwrap().proved_by_call,
                    [cluster.id(Kind::Function, name)]
                );
            }
        }
        let before = state(&cluster).await;
        assert_eq!(
            cluster.objects(Kind::Function).await.len(),
            2,
            "no trial function remains"
        );
        for (name, outcome) in deploy_both("three; test -e /absent").await {
            let error = outcome.unwrap_err();
            assert_eq!(
                (error.kind(), error.status()),
                (ErrorKind::NotServing, Some(500)),
                "{release}: {error}"
            );
            assert_eq!(cluster.answer(name).await, "two");
        }
        assert_eq!(state(&cluster).await, before);
    }
}
