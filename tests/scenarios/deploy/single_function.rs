use fission_sdk::deploy::{Action, RouteProof};
use fission_sdk::project::Owner;
use fission_sdk::types::{Kind, Release};
use fission_sdk::{Code, ErrorKind, FunctionDeployment, Project};

use super::fixtures::{echo, noise, state, steady, writes};
use crate::support::{TestCluster, chosen_release, releases};

#[tokio::test]
async fn a_function_is_created_updated_rolled_back_and_destroyed() {
    for release in releases() {
        let cluster = TestCluster::any(release).await;
        let (fission, name) = (&cluster.fission, cluster.name("hello"));

        let first = fission.deploy(echo(&name, "one")).await.unwrap();
        assert_eq!(
            writes(&first.report.changes),
            [
                "create Environment",
                "create Package",
                "create Function",
                "create HTTPTrigger"
            ]
        );
        let proof = if cluster.release >= Release::V1_24 {
            RouteProof::Condition
        } else {
            RouteProof::Probe
        };
        assert_eq!(first.report.routes[0].proof, proof, "{release}");
        assert_eq!(first.invoke().await.unwrap().text(), "one\n");
        assert_eq!(
            first.function.rollback().await.unwrap_err().kind(),
            ErrorKind::NotFound
        );

        for answer in ["two", "three"] {
            let edited = fission.deploy(echo(&name, answer)).await.unwrap();
            assert_eq!(
                writes(&edited.report.changes),
                ["create Package", "update Function"]
            );
            assert_eq!(cluster.answer(&name).await, answer, "{release}");
        }
        for answer in ["two", "one"] {
            assert_eq!(
                writes(&first.function.rollback().await.unwrap().changes),
                ["update Function"]
            );
            assert_eq!(cluster.answer(&name).await, answer, "{release}");
        }
        let again = fission.deploy(echo(&name, "three")).await.unwrap();
        assert_eq!(
            writes(&again.report.changes),
            ["update Function"],
            "its package was kept"
        );

        fission
            .apply(
                fission
                    .plan_destroy(Project::new(Owner::function(&name)))
                    .await
                    .unwrap(),
            )
            .await
            .unwrap();
        assert_eq!(state(&cluster).await.len(), 0);
    }
}

#[tokio::test]
async fn unchanged_code_costs_no_write_and_no_call() {
    for release in releases() {
        let cluster = TestCluster::alone(release).await;
        let name = cluster.name("large");
        let function = || {
            let code = Code::files([
                ("main.sh", b"echo large\n".to_vec()),
                ("data.bin", noise(400_000)),
            ]);
            FunctionDeployment::new(&name, code)
                .with_route(&name)
                .with_schedule("@daily")
        };
        let first = cluster.fission.deploy(function()).await.unwrap();
        assert!(first.report.uploaded_bytes > 400_000);
        assert!(
            cluster
                .sandbox()
                .requests()
                .iter()
                .all(|request| request.path() != format!("/{name}") || request.method() != "GET")
        );
        assert_eq!(cluster.answer(&name).await, "large");

        cluster.sandbox().clear_requests();
        let report = cluster.fission.deploy(function()).await.unwrap().report;
        assert!(
            !report.changed() && report.changes.len() == 5 && report.uploaded_bytes == 0,
            "{report}"
        );
        let is_download = |path: &str, method| path == "/v1/archive" && method == "GET";
        let requests = cluster.sandbox().requests();
        assert!(
            !requests.iter().any(|request| request.is_write()
                || is_download(request.path(), request.method().clone())),
            "{requests:?}"
        );
    }
}

#[tokio::test]
async fn the_literal_limit_holds_to_the_byte() {
    let cluster = TestCluster::any(chosen_release()).await;
    let name = cluster.name("edge");
    for (size, uploaded) in [(262_143, 0), (262_144, 262_144)] {
        let head = format!("echo {size}\n");
        let code = Code::bytes(
            "edge.sh",
            format!("{head}{}", "#".repeat(size - head.len())),
        );
        let deployed = cluster
            .fission
            .deploy(FunctionDeployment::new(&name, code).with_route(&name))
            .await
            .unwrap();
        assert_eq!(deployed.report.uploaded_bytes, uploaded);
        assert_eq!(cluster.answer(&name).await, size.to_string());
    }
}

#[tokio::test]
async fn only_the_last_few_packages_are_kept() {
    let cluster = TestCluster::any(chosen_release()).await;
    let (fission, name) = (
        cluster
            .fission
            .with_options(cluster.options().with_kept_revisions(2).with_prune(true)),
        cluster.name("often"),
    );
    for (round, kept) in [1, 2, 3, 3, 3].into_iter().enumerate() {
        let report = fission
            .deploy(echo(&name, &round.to_string()))
            .await
            .unwrap()
            .report;
        assert_eq!(
            report
                .changes
                .iter()
                .any(|change| change.action == Action::Delete),
            round >= 3
        );
        assert_eq!(
            (
                cluster.objects(Kind::Package).await.len(),
                Vec::from_iter(report.diagnostics.iter().map(|found| &*found.code))
            ),
            (kept, vec!["not-proved"]),
            "{report:?}"
        );
    }
}

#[tokio::test]
async fn the_longest_name_deploys_and_updates() {
    let cluster = TestCluster::any(chosen_release()).await;
    let stem = format!("{:x<62}", cluster.name("long"));
    for (name, answer) in [("a", "first"), ("b", "first"), ("a", "second")]
        .map(|(end, answer)| (format!("{stem}{end}"), answer))
    {
        cluster.fission.deploy(echo(&name, answer)).await.unwrap();
        assert_eq!(cluster.answer(&name).await, answer);
    }
    assert_eq!(cluster.objects(Kind::Package).await.len(), 3);
}

#[tokio::test]
async fn a_newdeploy_function_rolls_out_and_moves_to_another_environment() {
    for release in releases() {
        let cluster = TestCluster::any(release).await;
        let (name, other) = (cluster.name("steady"), cluster.name("shell"));
        let function = |answer| steady(&name, answer);
        for answer in ["one", "two"] {
            let report = cluster
                .fission
                .deploy(function(answer))
                .await
                .unwrap()
                .report;
            assert!(report.changes.iter().all(|change| !change.replaces));
            assert_eq!(cluster.answer(&name).await, answer, "{release}");
        }
        let shared = super::fixtures::SpecProject::new(&cluster).load();
        cluster.fission.deploy_project(shared).await.unwrap();
        let moved = cluster
            .fission
            .deploy(function("three").with_environment(&other))
            .await
            .unwrap()
            .report;
        assert!(
            moved.changes.iter().all(|change| !change.replaces),
            "{moved}"
        );
        assert_eq!(cluster.answer(&name).await, "three", "{release}");
        assert_eq!(
            cluster.objects(Kind::Environment).await.len(),
            1,
            "its own environment is of no more use"
        );
    }
}

#[tokio::test]
async fn another_environment_version_is_applied_on_every_release() {
    for release in releases() {
        let cluster = TestCluster::any(release).await;
        let name = cluster.name("versions");
        for version in [3, 1] {
            let report = cluster
                .fission
                .deploy(echo(&name, &version.to_string()).with_env_version(version))
                .await
                .unwrap()
                .report;
            assert_eq!(
                report.changes[0].replaces,
                version == 1 && cluster.release >= Release::V1_25
            );
            assert_eq!(cluster.answer(&name).await, version.to_string());
        }
    }
}

/// A debug build keeps several copies of a future on its caller's stack.
#[tokio::test]
async fn a_deploys_future_is_small() {
    let cluster = TestCluster::in_memory(chosen_release()).await;
    let deploying = cluster.fission.deploy(echo("small", "hi"));
    assert!(
        size_of_val(&deploying) < 16 * 1024,
        "{}",
        size_of_val(&deploying)
    );
}
