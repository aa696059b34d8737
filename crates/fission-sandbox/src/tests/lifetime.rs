//! Starting and stopping.

use std::path::{Path, PathBuf};
use std::process::Command;

use fission_types::{ErrorKind, Kind, Release};
use reqwest::Method;

use super::support::*;
use crate::Sandbox;

const CHILD_REPORT: &str = "FISSION_SANDBOX_TEST_REPORT";

/// Starts a call that never ends. Returns the sandbox's folder, and the id of a process that the function started.
async fn leave_a_call_running(bench: &Bench) -> (PathBuf, String) {
    let folder = bench.sandbox.kubeconfig().parent().unwrap().to_owned();
    let script = format!(
        "PATH=/bin:/usr/bin; sleep 600 & echo $! > '{}/pid'; wait",
        folder.display()
    );
    bench.deploy("stuck", SHELL, script, "").await;
    bench.api.create(&trigger("stuck", "/stuck", "stuck")).await;
    eventually("the route is live", async || {
        (send(bench.route(Method::PUT, "/stuck")).await.status == 405).then_some(())
    })
    .await;
    tokio::spawn(bench.route(Method::GET, "/stuck").send());
    let read = async || {
        std::fs::read_to_string(folder.join("pid"))
            .ok()
            .filter(|text| text.ends_with('\n'))
    };
    let process = eventually("the function runs", read)
        .await
        .trim()
        .to_owned();
    assert!(is_running(&process));
    (folder, process)
}

/// A process that nobody has reaped yet is not running.
fn is_running(process: &str) -> bool {
    let state = match std::fs::read_to_string(format!("/proc/{process}/stat")) {
        Ok(status) => status.rsplit(") ").next().unwrap().to_owned(),
        Err(_) if cfg!(target_os = "linux") => String::new(),
        Err(_) => String::from_utf8(
            Command::new("ps")
                .args(["-o", "stat=", "-p", process])
                .output()
                .unwrap()
                .stdout,
        )
        .unwrap(),
    };
    state.trim().starts_with(|state| state != 'Z')
}

#[cfg(unix)]
#[tokio::test]
async fn dropping_leaves_no_process_file_or_port() {
    let bench = Bench::new(Release::V1_27).await;
    let (folder, process) = leave_a_call_running(&bench).await;
    let in_flight = bench.route(Method::GET, "/stuck").send();
    let Bench { sandbox, .. } = bench;
    sandbox.shutdown().await;
    assert!(!folder.exists());
    assert!(
        !in_flight
            .await
            .is_ok_and(|response| response.status().is_success())
    );
    eventually("the process ends", async || {
        (!is_running(&process)).then_some(())
    })
    .await;
}

#[cfg(unix)]
#[tokio::test]
async fn a_killed_owner_leaves_no_process_or_file() {
    if let Some(report) = std::env::var_os(CHILD_REPORT) {
        let bench = Bench::new(Release::V1_27).await;
        let (folder, process) = leave_a_call_running(&bench).await;
        std::fs::write(report, format!("{process} {}", folder.display())).unwrap();
        rustix::process::kill_process(rustix::process::getpid(), rustix::process::Signal::KILL)
            .unwrap();
    }
    let report = tempfile::NamedTempFile::new().unwrap();
    let mut child = Command::new(std::env::current_exe().unwrap());
    child
        .arg("a_killed_owner_leaves")
        .env(CHILD_REPORT, report.path());
    assert_eq!(child.output().unwrap().status.code(), None);
    let report = std::fs::read_to_string(report.path()).unwrap();
    let (process, folder) = report.split_once(' ').unwrap();
    eventually("all is gone", async || {
        (!is_running(process) && !Path::new(folder).exists()).then_some(())
    })
    .await;
}

#[test]
fn a_sandbox_outlives_the_runtime_that_started_it() {
    let runtime = || {
        tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .unwrap()
    };
    let sandbox = runtime().block_on(Sandbox::start()).unwrap();
    runtime().block_on(async {
        sandbox.add_namespace("later", true).await.unwrap();
        Api::new(sandbox.kubeconfig())
            .get("/api/v1/namespaces/later")
            .await
            .ok();
    });
}

#[tokio::test]
async fn each_sandbox_has_credentials_of_its_own_and_hides_them() {
    let (first, second) = tokio::try_join!(
        tokio::spawn(Sandbox::start()),
        tokio::spawn(Sandbox::start())
    )
    .unwrap();
    let (first, second) = (first.unwrap(), second.unwrap());
    assert!(
        first.password() != second.password() && first.signing_secret() != second.signing_secret()
    );
    assert!(!format!("{first:?}").contains(&first.password()));
}

#[tokio::test]
async fn a_wrong_folder_is_named() {
    let empty = tempfile::tempdir().unwrap();
    for builder in [
        Sandbox::builder().with_kube_bin(empty.path()),
        Sandbox::builder().with_crds(empty.path()),
    ] {
        let error = builder.start().await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput);
        assert!(
            error.message().contains(empty.path().to_str().unwrap()),
            "{error}"
        );
    }
}

#[tokio::test]
async fn crds_must_be_those_of_the_release() {
    let folder = tempfile::tempdir().unwrap();
    for kind in [
        Kind::Environment,
        Kind::Package,
        Kind::Function,
        Kind::HttpTrigger,
    ] {
        let manifest = serde_json::to_string(&kind.crd_for(Release::V1_22)).unwrap();
        std::fs::write(folder.path().join(format!("{kind}.json")), manifest).unwrap();
    }
    let builder = Sandbox::builder().with_crds(folder.path());
    let error = builder.clone().start().await.unwrap_err();
    assert!(error.message().contains("not those of v1.27.0"), "{error}");
    let bench = Bench::start(builder.with_release(Release::V1_22)).await;
    assert_eq!(
        [
            bench.api.get("packages").await.status,
            bench.api.get("timetriggers").await.status
        ],
        [200, 404]
    );
}

#[cfg(unix)]
#[tokio::test]
#[ignore = "needs FISSION_TEST_KUBE_BIN"]
async fn etcd_listens_only_in_the_private_folder() {
    use std::os::unix::fs::{FileTypeExt as _, PermissionsExt as _};

    let programs = std::env::var_os("FISSION_TEST_KUBE_BIN").unwrap();
    let bench = Bench::start(Sandbox::builder().with_kube_bin(programs)).await;
    let folder = bench.sandbox.kubeconfig().parent().unwrap();
    assert_eq!(folder.metadata().unwrap().permissions().mode() & 0o077, 0);
    let children = |path: &Path| path.read_dir().into_iter().flatten().flatten();
    let sockets = children(folder)
        .flat_map(|child| children(&child.path()))
        .filter(|file| file.file_type().unwrap().is_socket());
    assert_eq!(sockets.count(), 2);
}
