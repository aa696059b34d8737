//! Secrets that a function reads: missing ones are refused, and new values reach the pods.

use fission_sdk::deploy::Action;
use fission_sdk::types::{ExecutorType, Kind};
use fission_sdk::{Code, FunctionDeployment};
use serde_json::json;

use super::command_line::{TELLER, Terminal, set_secret};
use super::fixtures::{SpecProject, echo, object, pod_names, python};
use crate::support::{TestCluster, chosen_release};

#[tokio::test]
async fn an_environments_secret_must_exist_and_its_new_value_is_deployed() {
    let terminal = Terminal::start(chosen_release()).await;
    let (cluster, project) = (&terminal.cluster, SpecProject::new(&terminal.cluster));
    let variable =
        json!({"name": "V", "valueFrom": {"secretKeyRef": {"name": "shop", "key": "key"}}});
    let runtime = json!({"image": TELLER, "container": {"name": "teller", "env": [variable]}});
    let (named, reference) = (
        json!({"name": "teller"}),
        json!({"type": "name", "name": "teller"}),
    );
    project.write_specs(
        "teller",
        &[
            object(
                "Environment",
                "teller",
                json!({"version": 3, "poolsize": 1, "runtime": runtime}),
            ),
            object(
                "Package",
                "teller",
                json!({"environment": named, "deployment": {"type": "literal", "literal": "aGk="}}),
            ),
            object(
                "Function",
                "teller",
                json!({"environment": named, "package": {"packageref": named}}),
            ),
            object(
                "HTTPTrigger",
                "teller",
                json!({"relativeurl": "/teller", "methods": ["GET"], "functionref": reference}),
            ),
        ],
    );
    let path = project.path().display().to_string();
    let plan = format!("{path} --plan");
    assert!(terminal.refuse(&plan).await.contains("does not exist"));
    set_secret(cluster, "shop", &[("other", "1")]).await;
    assert!(terminal.refuse(&plan).await.contains("has no key"));

    for value in ["first-value", "second-value"] {
        set_secret(cluster, "shop", &[("key", value)]).await;
        let report = terminal.succeed(&path).await.to_string();
        assert_eq!(cluster.answer("teller").await, format!("hi {value}"));
        assert!(!report.contains(value));
        assert_eq!(report.contains("Secret/shop"), value == "second-value");
    }
    set_secret(cluster, "shop", &[("key", "second-value"), ("unread", "1")]).await;
    assert!(
        !cluster
            .fission
            .plan(project.load())
            .await
            .unwrap()
            .has_changes()
    );
}

#[tokio::test]
#[ignore = "needs python3"]
async fn a_rotated_secret_reaches_each_executor() {
    for executor in [ExecutorType::Poolmgr, ExecutorType::Newdeploy] {
        let cluster = TestCluster::any(chosen_release()).await;
        let name = cluster.name("vault");
        let file = format!("/secrets/{}/{name}/file", cluster.namespace());
        let code = format!(
            "import os\nheld = open('{file}').read()\ndef main():\n    return os.environ['V'] + held\n"
        );
        let function = python(&name, &code)
            .with_executor(executor.clone())
            .with_settings(|spec| spec.with_function_timeout(10))
            .with_secret(&name)
            .with_secret_variable("V", &name, "variable");
        for (variable, file) in [("a", "1"), ("b", "1"), ("b", "2")] {
            set_secret(&cluster, &name, &[("variable", variable), ("file", file)]).await;
            cluster.fission.deploy(function.clone()).await.unwrap();
            assert_eq!(
                cluster.answer(&name).await,
                format!("{variable}{file}"),
                "{executor}"
            );
        }
        assert!(
            !cluster
                .fission
                .plan_function(function)
                .await
                .unwrap()
                .has_changes()
        );
    }
}

#[tokio::test]
async fn a_container_is_restarted_for_a_new_value() {
    let cluster = TestCluster::in_memory(chosen_release()).await;
    cluster.sandbox().register_runtime("web", async |call| {
        http::Response::new(call.variables()["V"].clone())
    });
    let function = FunctionDeployment::container("web", "web", 8080)
        .with_settings(|spec| spec.with_function_timeout(1))
        .with_route("/web")
        .with_secret_variable("V", "shop", "key");
    for value in ["one", "two"] {
        set_secret(&cluster, "shop", &[("key", value)]).await;
        cluster.fission.deploy(function.clone()).await.unwrap();
        assert_eq!(cluster.answer("web").await, value);
    }
}

#[tokio::test]
async fn setting_variables_keeps_those_from_secrets() {
    let terminal = Terminal::start(chosen_release()).await;
    let cluster = &terminal.cluster;
    set_secret(cluster, "shop", &[("key", "held")]).await;
    let function = FunctionDeployment::new("shop", Code::bytes("shop", "hi")).with_image(TELLER);
    let function = function
        .with_route("/shop")
        .with_secret_variable("V", "shop", "key");
    let function = cluster.fission.deploy(function).await.unwrap().function;
    function
        .set_variables([("W".into(), "1".into())].into())
        .await
        .unwrap();
    function.clone_to("copy", None).await.unwrap();
    assert_eq!(
        [cluster.answer("shop").await, cluster.answer("copy").await],
        ["hi held"; 2]
    );
}

#[tokio::test]
async fn a_restart_replaces_the_pods_and_nothing_else() {
    let cluster = TestCluster::any(chosen_release()).await;
    let name = cluster.name("shop");
    let function = cluster
        .fission
        .deploy(echo(&name, "hi"))
        .await
        .unwrap()
        .function;
    cluster.answer(&name).await;
    let before = pod_names(&cluster, &name).await;

    let report = function.restart().await.unwrap();
    let written = report
        .changes
        .iter()
        .filter(|it| it.action != Action::Unchanged);
    assert_eq!(
        Vec::from_iter(written.map(|it| it.object.kind)),
        [Kind::Function]
    );
    assert_eq!(cluster.answer(&name).await, "hi");
    assert!(!pod_names(&cluster, &name).await.is_subset(&before));
}
