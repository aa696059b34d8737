//! What else bears on a route: other triggers, a canary, and the router's Ingress.

use std::time::Duration;

use fission_sdk::ErrorKind;
use fission_sdk::project::Project;
use fission_sdk::sandbox::Fault;
use fission_sdk::types::Release;
use serde_json::{Value, json};

use super::command_line::Terminal;
use super::fixtures::{SpecProject, echo, object};
use crate::support::{TestCluster, chosen_release, releases};

fn trigger(name: &str, path: &str, reference: Value) -> Value {
    let spec =
        json!({"relativeurl": format!("/{path}"), "methods": ["GET"], "functionref": reference});
    object("HTTPTrigger", name, spec)
}

#[tokio::test]
async fn adding_a_canary_keeps_the_route_working() {
    let cluster = TestCluster::any(chosen_release()).await;
    let [old, new, name] = ["old", "new", "split"].map(|base| cluster.name(base));
    let project = SpecProject::new(&cluster);
    project.set_echo(&old, "old");
    project.write_specs(
        "route",
        &[trigger(&name, &name, json!({"type": "name", "name": old}))],
    );
    cluster
        .fission
        .deploy_project(project.load())
        .await
        .unwrap();

    project.set_echo(&new, "new");
    let weights =
        json!({"type": "function-weights", "name": "", "functionweights": {&old: 100, &new: 0}});
    let canary = json!({"trigger": name, "oldfunction": old, "newfunction": new, "weightincrement": 20, "duration": "1h", "failurethreshold": 10, "failureType": "status-code"});
    project.write_specs(
        "route",
        &[
            trigger(&name, &name, weights),
            object("CanaryConfig", &name, canary),
        ],
    );
    cluster
        .fission
        .deploy_project(project.load())
        .await
        .unwrap();
    assert!(["old", "new"].contains(&cluster.answer(&name).await.as_str()));
    let plan = cluster.fission.plan(project.load()).await.unwrap();
    assert!(!plan.has_changes(), "{plan}");
}

/// A function, and a trigger `name` for it at a path of its namespace's own.
fn exposed(
    cluster: &TestCluster,
    folder: &SpecProject,
    name: &str,
    path: &str,
    has_ingress: bool,
) -> Project {
    let function = cluster.name(path);
    let mut route = trigger(
        name,
        &format!("{function}/x"),
        json!({"type": "name", "name": function}),
    );
    route["spec"]["createingress"] = has_ingress.into();
    folder
        .set_echo(&function, "hi")
        .write_specs("route", &[route]);
    folder.load()
}

#[tokio::test]
async fn a_trigger_never_deletes_the_ingress_of_its_namesake() {
    let cluster = TestCluster::in_memory(chosen_release()).await;
    let [name, staging] = ["api", "staging"].map(|base| cluster.name(base));
    let folders = [(); 2].map(|()| SpecProject::new(&cluster));
    let production = exposed(&cluster, &folders[0], &name, "production", true);
    cluster.fission.deploy_project(production).await.unwrap();

    cluster
        .sandbox()
        .add_namespace(&staging, true)
        .await
        .unwrap();
    let administrator = cluster
        .builder()
        .with_kubeconfig(cluster.sandbox().kubeconfig());
    let client = administrator
        .with_namespace(&staging)
        .connect()
        .await
        .unwrap();
    let namesake = exposed(&cluster, &folders[1], &name, "staging", false);
    let outcome = fission_sdk::Fission::new(client)
        .deploy_project(namesake)
        .await;
    let expected = (cluster.release >= Release::V1_25).then_some(ErrorKind::AlreadyExists);
    assert_eq!(outcome.err().map(|error| error.kind()), expected);
}

#[tokio::test]
async fn a_route_without_the_ingress_that_it_asks_for_fails_the_deploy() {
    let cluster = TestCluster::in_memory(chosen_release()).await;
    let (folder, name) = (SpecProject::new(&cluster), cluster.name("api"));
    let absent = json!({"kind": "Status", "status": "Failure", "reason": "NotFound", "code": 404, "details": {"name": name}});
    let absent = Fault::status(404).with_body(absent.to_string());
    cluster
        .sandbox()
        .inject(absent.on_path("/ingresses/").always());
    let options = cluster
        .options()
        .with_controller_timeout(Duration::from_secs(3));
    let project = exposed(&cluster, &folder, &name, "shop", true);
    let error = cluster
        .fission
        .with_options(options)
        .deploy_project(project)
        .await
        .unwrap_err();
    assert!(error.to_string().contains("no Ingress"), "{error}");
}

#[tokio::test]
async fn a_route_that_another_namespace_holds_is_refused() {
    for release in releases() {
        let terminal = Terminal::start(release).await;
        let cluster = &terminal.cluster;
        terminal
            .write("mine.sh", "echo mine")
            .succeed("mine.sh")
            .await;
        let theirs = cluster.fission.in_namespace("default");
        theirs.deploy(echo("shop", "theirs")).await.unwrap();
        for arguments in ["mine.sh --route /shop", "mine.sh --name shop"] {
            assert!(terminal.refuse(arguments).await.contains("route-conflict"));
        }
        // This account cannot list their triggers, so the router is asked.
        let account = cluster
            .sandbox()
            .namespace_account(cluster.namespace())
            .await;
        let client = cluster.builder().with_kubeconfig(account.unwrap());
        let confined = fission_sdk::Fission::new(client.connect().await.unwrap());
        let error = confined.deploy(echo("shop", "mine")).await.unwrap_err();
        assert_eq!(error.diagnostics()[0].code, "route-conflict", "{release}");
        assert_eq!(cluster.answer("shop").await, "theirs");
    }
}

#[tokio::test]
async fn a_route_that_would_get_no_calls_is_refused() {
    let terminal = Terminal::start(chosen_release()).await;
    terminal
        .write("item.sh", "echo item")
        .succeed("item.sh --route /items/{id}")
        .await;
    let refusal = terminal
        .write("new.sh", "echo new")
        .refuse("new.sh --route /items/new")
        .await;
    assert!(refusal.contains("route-overlap"), "{refusal}");
}

#[tokio::test]
async fn a_path_and_a_template_that_are_deployed_together_both_answer() {
    let cluster = TestCluster::any(chosen_release()).await;
    let (project, [any, new]) = (
        SpecProject::new(&cluster),
        ["any", "new"].map(|it| cluster.name(it)),
    );
    let route = |name, end| {
        trigger(
            &format!("{name}-2"),
            &format!("{any}/{end}"),
            json!({"type": "name", "name": name}),
        )
    };
    project.set_echo(&any, "any").set_echo(&new, "new");
    project.write_specs("routes", &[route(&any, "{id}"), route(&new, "new")]);
    let outcome = cluster.fission.deploy_project(project.load()).await;
    assert_eq!(
        outcome.is_ok(),
        cluster.release >= Release::V1_26,
        "{outcome:?}"
    );
    for (end, answer) in [("new", "new"), ("7", "any")]
        .into_iter()
        .filter(|_| outcome.is_ok())
    {
        assert_eq!(cluster.answer(&format!("{any}/{end}")).await, answer);
    }
}

#[tokio::test]
async fn a_route_moves_to_a_trigger_of_another_name() {
    let terminal = Terminal::start(chosen_release()).await;
    let (cluster, project) = (&terminal.cluster, SpecProject::new(&terminal.cluster));
    for name in ["first", "second"] {
        let route = trigger(
            &format!("to-{name}"),
            "shop",
            json!({"type": "name", "name": name}),
        );
        project.set_echo(name, name).write_specs("route", &[route]);
        terminal
            .succeed(&project.path().display().to_string())
            .await;
        assert_eq!(cluster.answer("shop").await, name);
    }
    terminal
        .write("cart.sh", "echo old")
        .succeed("cart.sh")
        .await;
    let renamed = "cart.sh --name basket --route /cart";
    let refusal = terminal.write("cart.sh", "echo new").refuse(renamed).await;
    assert!(refusal.contains("adopt HTTPTrigger/cart"), "{refusal}");
    terminal
        .succeed(&format!("{renamed} --adopt HTTPTrigger/cart"))
        .await;
    assert_eq!(cluster.answer("cart").await, "new");
}

#[tokio::test]
async fn a_route_that_is_set_takes_its_ingress_path_along() {
    let cluster = TestCluster::in_memory(chosen_release()).await;
    cluster
        .fission
        .deploy(super::fixtures::echo("shop", "one"))
        .await
        .unwrap();
    let id = cluster.id(fission_sdk::types::Kind::HttpTrigger, "shop");
    let ingress = serde_json::json!({"host": "*", "path": "/shop"});
    super::fixtures::edit_by_hand(&cluster, &id, "/spec/ingressconfig", ingress).await;

    cluster
        .fission
        .function("shop")
        .set_route(Some("/moved"), &[])
        .await
        .unwrap();
    let trigger = cluster.fission.object(&id).await.unwrap().unwrap();
    assert_eq!(trigger.text("/spec/ingressconfig/path"), Some("/moved"));
}
