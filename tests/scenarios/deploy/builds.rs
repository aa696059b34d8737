use std::time::Duration;

use fission_sdk::ErrorKind;
use fission_sdk::types::{Kind, Package, Release};

use super::fixtures::{FAILING_BUILD, SpecProject, build_script, built, state, writes};
use crate::support::{TestCluster, chosen_release, releases};

#[tokio::test]
async fn a_single_function_is_rebuilt_and_survives_a_failing_build() {
    for release in releases() {
        let cluster = TestCluster::any(release).await;
        let name = cluster.name("built");
        for answer in ["one", "two"] {
            cluster
                .fission
                .deploy(built(&name, &build_script(answer)))
                .await
                .unwrap();
            assert_eq!(
                cluster.answer(&name).await,
                format!("built-{answer}"),
                "{release}"
            );
        }
        let before = state(&cluster).await;
        let error = cluster
            .fission
            .deploy(built(&name, FAILING_BUILD))
            .await
            .unwrap_err();
        assert_eq!(error.kind(), ErrorKind::BuildFailed);
        assert!(
            error.log().unwrap().contains("the compiler says no") && error.unrestored().is_empty(),
            "{error}"
        );
        assert_eq!(
            (state(&cluster).await, cluster.answer(&name).await),
            (before, "built-two".into())
        );
        assert!(
            !cluster
                .fission
                .deploy(built(&name, &build_script("two")))
                .await
                .unwrap()
                .report
                .changed()
        );
    }
}

#[tokio::test]
async fn a_named_package_is_rebuilt_and_survives_a_failing_build() {
    for release in releases() {
        let cluster = TestCluster::alone(release).await;
        let (project, name) = (SpecProject::new(&cluster), cluster.name("built"));
        for (answer, command, expected) in [
            ("one", "./build.sh", "one"),
            ("two", "./build.sh", "two"),
            ("two", "./build.sh flag", "flag"),
        ] {
            cluster
                .fission
                .deploy_project(
                    project
                        .set_built(&name, &build_script(answer), command)
                        .load(),
                )
                .await
                .unwrap();
            assert_eq!(
                cluster.answer(&name).await,
                format!("built-{expected}"),
                "{release}"
            );
            assert_eq!(
                cluster.objects(Kind::Package).await.len(),
                1,
                "no scratch package remains"
            );
        }

        let before = state(&cluster).await;
        let plan = cluster
            .fission
            .plan(project.set_built(&name, FAILING_BUILD, "./build.sh").load())
            .await
            .unwrap();
        assert!(plan.to_string().contains("~ build.sh"), "{plan}");
        let error = cluster.fission.apply(plan).await.unwrap_err();
        assert_eq!(
            (error.kind(), error.object()),
            (
                ErrorKind::BuildFailed,
                Some(&cluster.id(Kind::Package, &name))
            )
        );
        assert!(
            error.log().unwrap().contains("the compiler says no"),
            "{error}"
        );
        assert_eq!(
            (state(&cluster).await, cluster.answer(&name).await),
            (before, "built-flag".into())
        );

        cluster.sandbox().clear_requests();
        let fresh_copy = SpecProject::new(&cluster);
        let report = cluster
            .fission
            .deploy_project(
                fresh_copy
                    .set_built(&name, &build_script("two"), "./build.sh flag")
                    .load(),
            )
            .await
            .unwrap();
        assert!(
            !report.changed()
                && !cluster
                    .sandbox()
                    .requests()
                    .iter()
                    .any(|request| request.is_write()),
            "{release}: {report}"
        );
    }
}

#[tokio::test]
async fn moving_between_forms_leaves_nothing_of_the_old_one() {
    for release in releases() {
        let cluster = TestCluster::any(release).await;
        let (project, name) = (SpecProject::new(&cluster), cluster.name("forms"));
        let apply = async |project: &SpecProject, answer: &str| {
            cluster
                .fission
                .deploy_project(project.load())
                .await
                .unwrap();
            assert_eq!(cluster.answer(&name).await, answer, "{release}");
            assert!(
                !cluster
                    .fission
                    .plan(project.load())
                    .await
                    .unwrap()
                    .has_changes()
            );
            let spec = cluster
                .client()
                .resources::<Package>()
                .get(&name)
                .await
                .unwrap()
                .spec;
            let deployment = spec.deployment().unwrap();
            [
                spec.source().is_some(),
                deployment.literal().is_some(),
                deployment.url().is_some(),
            ]
        };
        assert_eq!(
            apply(project.set_echo(&name, "literal"), "literal").await,
            [false, true, false]
        );
        assert_eq!(
            apply(project.set_large_echo(&name, "url"), "url").await,
            [false, false, true]
        );
        assert_eq!(
            apply(
                project.set_built(&name, &build_script("it"), "./build.sh"),
                "built-it"
            )
            .await,
            [true, false, true]
        );
        assert_eq!(
            apply(project.set_echo(&name, "again"), "again").await,
            [false, true, false]
        );
    }
}

#[tokio::test]
async fn a_failed_or_emptied_package_is_never_unchanged() {
    for release in releases() {
        let cluster = TestCluster::any(release).await;
        let (project, name) = (SpecProject::new(&cluster), cluster.name("broken"));
        project.set_built(&name, &build_script("one"), "./build.sh");
        cluster
            .fission
            .deploy_project(project.load())
            .await
            .unwrap();
        let packages = cluster.client().resources::<Package>();
        let repair = async || {
            let report = cluster
                .fission
                .deploy_project(project.load())
                .await
                .unwrap();
            assert_eq!(
                writes(&report.changes),
                ["update Package", "update Function"],
                "{release}"
            );
            assert_eq!(cluster.answer(&name).await, "built-one");
        };
        packages
            .edit_status(&name, |package| {
                package.status.as_mut().unwrap().build_status = Some("failed".into())
            })
            .await
            .unwrap();
        repair().await;
        packages
            .edit(&name, |package| package.spec.deployment = None)
            .await
            .unwrap();
        repair().await;
    }
}

#[tokio::test]
async fn a_builder_that_cannot_be_pulled_is_named() {
    let cluster = TestCluster::any(chosen_release()).await;
    // A real pod needs time to be scheduled and to fail its pull.
    let timeout = Duration::from_secs(if cluster.is_real() { 40 } else { 3 });
    let fission = cluster
        .fission
        .with_options(cluster.options().with_build_timeout(timeout));
    let function = built(&cluster.name("stalled"), &build_script("never"))
        .with_builder("registry.invalid/fission/binary-builder");
    let error = fission.deploy(function).await.unwrap_err();
    assert!(error.to_string().contains("builder"), "{error}");
    // Earlier releases give the build up by themselves.
    assert!(
        error.message().contains("pull") || cluster.release < Release::V1_25,
        "{error}"
    );
    assert_eq!(state(&cluster).await.len(), 0);
}

#[tokio::test]
async fn a_build_that_does_not_end_gives_the_builders_state() {
    let cluster = TestCluster::any(chosen_release()).await;
    let fission = cluster
        .fission
        .with_options(cluster.options().with_build_timeout(Duration::from_secs(1)));
    let error = fission
        .deploy(built(&cluster.name("slow"), "#!/bin/sh\nsleep 20\n"))
        .await
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Timeout);
    assert!(error.message().contains("builder"), "{error}");
    assert_eq!(state(&cluster).await.len(), 0);
}
