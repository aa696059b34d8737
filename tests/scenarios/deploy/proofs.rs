//! New code is proved to load before it gets a call, and its handler is not run for that.

use fission_sdk::deploy::HealthCheck;
use fission_sdk::types::{ExecutorType, Kind};
use fission_sdk::{Code, ErrorKind, FunctionDeployment};

use super::fixtures::{echo, python, state};
use crate::support::{TestCluster, chosen_release, releases};

const GOOD: &str = "import os\nint(os.environ.get('SIZE', '1'))\ndef main():\n    return 'old'\n";

/// Deploys `broken` over `good`, which answers `old`, and expects `traceback` in the error's log.
async fn assert_refused(
    cluster: &TestCluster,
    good: FunctionDeployment,
    broken: FunctionDeployment,
    traceback: &str,
) {
    let name = good.name().to_owned();
    let unchecked = cluster
        .fission
        .with_options(cluster.options().with_check(false));
    let report = cluster.fission.deploy(good).await.unwrap().report;
    let before = state(cluster).await;
    let error = unchecked.deploy(broken).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::NotServing, "{error}");
    assert!(error.log().unwrap().contains(traceback), "{error}");
    assert_eq!(cluster.answer(&name).await, "old");
    assert_eq!(state(cluster).await, before);
    assert!(
        report
            .diagnostics
            .iter()
            .all(|found| found.code != "not-proved")
    );
}

#[tokio::test]
#[ignore = "needs python3"]
async fn python_that_raises_while_loading_is_refused_with_its_traceback() {
    let executors = [ExecutorType::Poolmgr, ExecutorType::Newdeploy];
    for (release, executor) in releases().into_iter().zip(executors.into_iter().cycle()) {
        let cluster = TestCluster::any(release).await;
        let name = cluster.name("raises");
        let function = |code: &str| python(&name, code).with_executor(executor.clone());
        let broken = function(&format!("{GOOD}KEY = os.environ['NOT_SET']\n"));
        assert_refused(&cluster, function(GOOD), broken, "KeyError: 'NOT_SET'").await;
    }
}

#[tokio::test]
#[ignore = "needs node"]
async fn javascript_that_throws_while_loading_is_refused_with_its_traceback() {
    let cluster = TestCluster::any(chosen_release()).await;
    let name = cluster.name("throws");
    let function = |first: &str| {
        let code =
            format!("{first}\nmodule.exports = async () => ({{ status: 200, body: 'old' }});\n");
        FunctionDeployment::new(&name, Code::bytes("main.js", code)).with_route(&name)
    };
    let broken = function("process.env.NOT_SET.trim();");
    assert_refused(&cluster, function(""), broken, "TypeError").await;
}

#[tokio::test]
#[ignore = "needs python3"]
async fn a_variable_or_an_entry_point_that_breaks_loading_is_refused() {
    let cluster = TestCluster::any(chosen_release()).await;
    let name = cluster.name("setting");
    let good = || {
        let code = Code::files([("main.py", GOOD), ("other.py", "raise OSError('no')\n")]);
        FunctionDeployment::new(&name, code)
            .with_entry_point("main.main")
            .with_route(&name)
    };
    assert_refused(
        &cluster,
        good(),
        good().with_variable("SIZE", "big"),
        "ValueError",
    )
    .await;
    assert_refused(
        &cluster,
        good(),
        good().with_entry_point("other.main"),
        "OSError: no",
    )
    .await;
}

#[tokio::test]
#[ignore = "needs python3"]
async fn the_proof_runs_top_level_code_and_never_the_handler() {
    let cluster = TestCluster::in_memory(chosen_release()).await;
    let (name, folder) = (cluster.name("quiet"), tempfile::tempdir().unwrap());
    let [loaded, called] = ["loaded", "called"].map(|file| folder.path().join(file));
    for version in ["one", "two"] {
        let code = format!(
            "open({loaded:?}, 'w').write('{version}')\ndef main():\n    open({called:?}, 'w')\n    return ''\n"
        );
        let report = cluster
            .fission
            .deploy(python(&name, &code))
            .await
            .unwrap()
            .report;
        assert_eq!(report.proved_to_load, [cluster.id(Kind::Function, &name)]);
        assert_eq!(std::fs::read_to_string(&loaded).unwrap(), version);
    }
    assert!(!called.exists());
    cluster.answer(&name).await;
    assert!(called.exists());
}

#[tokio::test]
async fn a_shell_script_is_not_claimed_to_be_proved() {
    let cluster = TestCluster::any(chosen_release()).await;
    let deployed = cluster.fission.deploy(echo(&cluster.name("shell"), "hi"));
    let report = deployed.await.unwrap().report;
    assert_eq!(report.proved_to_load, []);
    assert!(
        report
            .diagnostics
            .iter()
            .any(|found| found.code == "not-proved")
    );
}

#[tokio::test]
async fn a_health_check_on_the_runtimes_own_path_reaches_the_function() {
    let cluster = TestCluster::any(chosen_release()).await;
    let name = cluster.name("health");
    let check = HealthCheck::default().with_path("/healthz");
    let checking = cluster
        .fission
        .with_options(cluster.options().with_health_check(check));
    checking.deploy(echo(&name, "old")).await.unwrap();
    let error = checking
        .deploy(echo(&name, "new; [ -n \"$HTTP_NEVER_SENT\" ]"))
        .await
        .unwrap_err();
    assert_eq!(
        (error.kind(), error.status()),
        (ErrorKind::NotServing, Some(500))
    );
    assert_eq!(cluster.answer(&name).await, "old");
}
