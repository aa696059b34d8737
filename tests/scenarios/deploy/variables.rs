//! Variables reach the process on each release and executor.

use std::collections::BTreeMap;
use std::sync::Arc;

use fission_sdk::types::{ExecutorType, Kind};
use fission_sdk::{Code, FunctionDeployment};

use super::fixtures::{python, state};
use crate::support::{TestCluster, chosen_release, releases};

const GREETER: &str = "import os\n\ndef main():\n    return os.environ.get('GREETING', 'unset')\n";

fn greeting(value: &str) -> BTreeMap<String, String> {
    BTreeMap::from([("GREETING".to_owned(), value.to_owned())])
}

#[tokio::test]
#[ignore = "needs python3"]
async fn variables_reach_one_function_of_a_shared_environment() {
    for (release, executor) in releases().into_iter().flat_map(|release| {
        [
            (release, ExecutorType::Poolmgr),
            (release, ExecutorType::Newdeploy),
        ]
    }) {
        let cluster = TestCluster::any(release).await;
        let [host, guest, copy] = ["host", "guest", "copy"].map(|base| cluster.name(base));
        let greeter =
            |name| python(name, GREETER).with_settings(|spec| spec.with_function_timeout(10));
        cluster
            .fission
            .deploy(greeter(&host).with_variable("OTHER", "1"))
            .await
            .unwrap();
        let function = cluster
            .fission
            .deploy(
                greeter(&guest)
                    .with_environment(&host)
                    .with_executor(executor.clone()),
            )
            .await
            .unwrap()
            .function;
        for value in ["hello", "costs $$5 or $(OTHER)"] {
            let report = function.set_variables(greeting(value)).await.unwrap();
            assert!(!format!("{report} {report:?}").contains(value));
            assert_eq!(
                [cluster.answer(&guest).await, cluster.answer(&host).await],
                [value, "unset"],
                "{release} {executor}"
            );
            assert_eq!(
                function.describe().await.unwrap().variables,
                greeting(value)
            );
        }
        function.clone_to(&copy, None).await.unwrap();
        function.set_variables(BTreeMap::new()).await.unwrap();
        assert_eq!(
            [cluster.answer(&guest).await, cluster.answer(&copy).await],
            ["unset", "costs $$5 or $(OTHER)"],
            "{release} {executor}"
        );
        for name in [&guest, &copy, &host] {
            cluster.fission.function(name).delete().await.unwrap();
        }
        assert_eq!(state(&cluster).await.len(), 0);
    }
}

#[tokio::test]
async fn a_container_function_gets_its_variables() {
    for release in releases() {
        let cluster = TestCluster::in_memory(release).await;
        let name = cluster.name("box");
        cluster.sandbox().register_runtime(&name, async |call| {
            http::Response::new(call.variables()["GREETING"].clone())
        });
        let container = || {
            FunctionDeployment::container(&name, &name, 8080)
                .with_route(&name)
                .with_variable("GREETING", "one")
        };
        let deployed = cluster.fission.deploy(container()).await.unwrap();
        assert_eq!(cluster.answer(&name).await, "one", "{release}");
        assert!(
            !cluster
                .fission
                .plan_function(container())
                .await
                .unwrap()
                .has_changes()
        );
        deployed
            .function
            .set_variables(greeting("two"))
            .await
            .unwrap();
        assert_eq!(
            (
                cluster.answer(&name).await,
                cluster.objects(Kind::Environment).await.len()
            ),
            ("two".into(), 0),
            "{release}"
        );
    }
}

#[tokio::test]
async fn variables_switch_with_the_code_and_not_before_its_build() {
    for keeps_archive in [false, true] {
        let cluster = TestCluster::in_memory(chosen_release()).await;
        cluster.sandbox().register_runtime("teller", async |call| {
            http::Response::new(call.variables()["GREETING"].clone())
        });
        let (started, may_end) = (
            Arc::new(tokio::sync::Notify::new()),
            Arc::new(std::sync::Barrier::new(2)),
        );
        let (start, end) = (Arc::clone(&started), Arc::clone(&may_end));
        cluster.sandbox().register_builder("slow", move |build| {
            start.notify_one();
            end.wait();
            std::fs::write(build.output(), "built").map_err(|error| error.to_string())?;
            Ok(String::new())
        });
        let teller = |value| {
            let function = FunctionDeployment::new("teller", Code::bytes("main", value));
            function
                .with_image("teller")
                .with_route("/teller")
                .with_variable("GREETING", value)
        };
        cluster.fission.deploy(teller("old")).await.unwrap();
        let built = teller("new").with_builder("slow");
        let built = built.with_environment_settings(|spec| spec.with_keep_archive(keeps_archive));
        let meanwhile = async {
            started.notified().await;
            let environment = cluster.fission.function("teller").describe().await.unwrap();
            let seen = (cluster.answer("teller").await, environment.variables);
            tokio::task::spawn_blocking(move || may_end.wait())
                .await
                .unwrap();
            seen
        };
        let (deployed, seen) = tokio::join!(cluster.fission.deploy(built), meanwhile);
        deployed.unwrap();
        assert_eq!(seen, ("old".into(), greeting("old")));
        assert_eq!(cluster.answer("teller").await, "new");
    }
}
