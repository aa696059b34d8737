//! The short API examples, each on its throwaway sandbox.

use super::ingress::bystander;
use super::scene::Scene;
use crate::built_examples::example;

#[test]
fn each_runs_to_its_end_and_has_help() {
    for (name, expected) in [
        ("crud", "its grace period is now 30 s"),
        (
            "watch",
            "build status none\nPackage default/sample: deleted\n",
        ),
        ("upload", "downloaded 20000000 bytes"),
    ] {
        for (arguments, expected) in [(&[][..], expected), (&["--help"], "--kubeconfig")] {
            let mut program = example(name);
            let output = program.args(arguments).output().unwrap();
            let printed = String::from_utf8_lossy(&output.stdout);
            assert!(
                output.status.success() && printed.contains(expected),
                "{name}: {output:?}"
            );
        }
    }
}

#[tokio::test]
async fn loopback_traffic_ignores_an_ambient_proxy() {
    let scene = Scene::start().await;
    let (proxy, seen) = bystander().await;
    for variables in [scene.sandbox.env(), Default::default()] {
        let mut program = example("upload");
        program
            .arg(file!())
            .arg("--kubeconfig")
            .arg(scene.sandbox.kubeconfig());
        let proxies = ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"].map(|name| (name, &proxy));
        program.env_clear().envs(variables).envs(proxies);
        let output = tokio::process::Command::from(program)
            .output()
            .await
            .unwrap();
        assert!(output.status.success(), "{output:?}");
    }
    assert_eq!(seen.lock().unwrap().len(), 0);
}

#[tokio::test]
async fn a_missing_file_in_the_kubeconfig_list_is_passed_over_as_by_kubectl() {
    let mut program = example("crud");
    let scene = Scene::start().await;
    let present = scene.sandbox.kubeconfig();
    let list = std::env::join_paths([&present.with_extension("absent"), present]);
    program
        .arg("--cluster")
        .env_clear()
        .env("KUBECONFIG", list.unwrap());
    let output = tokio::process::Command::from(program)
        .output()
        .await
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    assert_eq!(scene.count(|request| request.is_write()), 3);
}
