//! Variables reach the process on each release and executor.

use std::collections::BTreeMap;

use fission_sdk::FunctionDeployment;
use fission_sdk::types::{ExecutorType, Kind};

use super::fixtures::{python, state};
use crate::support::{TestCluster, releases};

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
