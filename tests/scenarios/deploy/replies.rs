//! What `deploy` does with a function's reply, and what it says of its target.

use serde_json::json;

use super::command_line::{Terminal, output_of};
use super::fixtures::{SpecProject, object, state};
use crate::support::chosen_release;

#[tokio::test]
async fn a_failed_call_undoes_the_deploy() {
    let terminal = Terminal::start(chosen_release()).await;
    let (cluster, name) = (&terminal.cluster, terminal.cluster.name("shop"));
    let deploy = format!("shop.sh --name {name} --invoke");
    let (status, json) = terminal
        .write("shop.sh", "test -e /absent")
        .run(&deploy)
        .await;
    assert_eq!((status, &json["response"]["status"]), (1, &json!(500)));
    assert_eq!(state(cluster).await.len(), 0);

    terminal
        .write("shop.sh", "echo good")
        .succeed(&deploy)
        .await;
    let (status, json) = terminal
        .write("shop.sh", "test -e /absent")
        .run(&deploy)
        .await;
    assert_eq!((status, &json["response"]["status"]), (1, &json!(500)));
    assert_eq!(cluster.answer(&name).await, "good");
}

#[tokio::test]
async fn a_redirect_is_an_answer_with_its_exact_bytes_and_headers() {
    let terminal = Terminal::start(chosen_release()).await;
    terminal
        .cluster
        .sandbox()
        .register_runtime("mover", async |_| {
            let reply = http::Response::builder()
                .status(302)
                .header("location", "/there");
            let reply = reply
                .header("set-cookie", "a=1")
                .header("set-cookie", "b=2");
            reply.body(vec![0xff, 0xfe]).unwrap()
        });
    let json = terminal
        .write("shop", "code")
        .succeed("shop --image mover --invoke")
        .await;
    assert_eq!(json["response"]["body_base64"], "//4=");
    let headers = json["response"]["headers"].as_array().unwrap();
    for header in [
        ["location", "/there"],
        ["set-cookie", "a=1"],
        ["set-cookie", "b=2"],
    ] {
        assert!(headers.contains(&json!(header)), "{json}");
    }
}

#[tokio::test]
async fn each_report_names_its_target() {
    let terminal = Terminal::start(chosen_release()).await;
    let target = &terminal
        .write("shop.sh", "echo hi")
        .succeed("shop.sh --plan")
        .await["target"];
    assert_eq!(
        (&target["sandbox"], &target["namespace"]),
        (&json!(false), &json!(terminal.cluster.namespace()))
    );
    assert!(target["server"].as_str().unwrap().contains("127.0.0.1"));
    assert_eq!(
        output_of(terminal.untargeted("shop.sh")).await.1["target"]["sandbox"],
        true
    );

    let project = SpecProject::new(&terminal.cluster);
    for path in ["shop.sh".as_ref(), project.path()] {
        let mut render = terminal.untargeted("--render");
        render.arg(path).env("FISSION_DEFAULT_NAMESPACE", "team");
        assert_eq!(
            output_of(render).await.1[0]["metadata"]["namespace"],
            "team"
        );
    }
}

#[tokio::test]
async fn a_projects_health_check_runs_no_job() {
    let terminal = Terminal::start(chosen_release()).await;
    let project = SpecProject::new(&terminal.cluster);
    let path = project.set_echo("web", "hi").path();
    let job = json!({"environment": {"name": terminal.cluster.name("shell")}, "package": {"packageref": {"name": "web"}, "functionName": "main.sh"}});
    project.write_specs("job", &[object("Function", "job", job)]);
    let report = terminal
        .succeed(&format!("{} --health-check", path.display()))
        .await;
    let called = report["proved_by_call"].as_array().unwrap();
    assert_eq!(Vec::from_iter(called.iter().map(|id| &id["name"])), ["web"]);
}
