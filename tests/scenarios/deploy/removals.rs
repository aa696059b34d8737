//! A removal takes nothing that is another's, and nothing that another needs.

use fission_sdk::ErrorKind;
use fission_sdk::client::WriteOptions;
use fission_sdk::types::{Kind, Manifest};
use serde_json::{Value, json};

use super::command_line::Terminal;
use super::fixtures::{SpecProject, echo, object};
use crate::support::{TestCluster, chosen_release};

async fn create(cluster: &TestCluster, mut object: Value) {
    object["metadata"]["namespace"] = cluster.namespace().into();
    let (api, object) = (
        cluster.client().resource_api(),
        Manifest::from_json(object).unwrap(),
    );
    api.create(&object, WriteOptions::default()).await.unwrap();
}

#[tokio::test]
async fn a_function_that_others_lead_to_is_not_destroyed() {
    let terminal = Terminal::start(chosen_release()).await;
    let cluster = &terminal.cluster;
    for name in ["blue", "green"] {
        cluster.fission.deploy(echo(name, name)).await.unwrap();
    }
    let green = json!({"type": "name", "name": "green"});
    let weights = json!({"type": "function-weights", "name": "", "functionweights": {"blue": 99, "green": 1}});
    let route = |path, to| json!({"relativeurl": path, "methods": ["GET"], "functionref": to});
    for user in [
        object("HTTPTrigger", "split", route("/split", &weights)),
        object("HTTPTrigger", "direct", route("/direct", &green)),
        object(
            "TimeTrigger",
            "nightly",
            json!({"cron": "@daily", "functionref": green}),
        ),
    ] {
        create(cluster, user).await;
    }
    let refusal = terminal.refuse("--name green --destroy").await;
    assert!(
        ["split", "direct", "nightly"]
            .iter()
            .all(|name| refusal.contains(name)),
        "{refusal}"
    );
    let users = cluster
        .fission
        .users_of(&cluster.id(Kind::Function, "green"))
        .await;
    assert_eq!(users.unwrap().len(), 4);
}

#[tokio::test]
async fn finding_nothing_to_destroy_is_a_failure() {
    let terminal = Terminal::start(chosen_release()).await;
    terminal
        .write("shop.sh", "echo hi")
        .succeed("shop.sh --name cart")
        .await;
    assert!(
        terminal
            .refuse("shop.sh --destroy")
            .await
            .contains("not_found")
    );
    terminal
        .refuse("shop.sh --name cart --destroy --namespace default")
        .await;
    terminal
        .succeed("shop.sh --destroy --ignore-not-found")
        .await;
    assert_eq!(terminal.cluster.answer("cart").await, "hi");
}

#[tokio::test]
async fn a_copied_project_prunes_nothing_of_the_original() {
    let terminal = Terminal::start(chosen_release()).await;
    let cluster = &terminal.cluster;
    let [original, copy] = [(); 2].map(|()| SpecProject::new(cluster));
    terminal
        .succeed(&original.set_echo("cart", "hi").path().display().to_string())
        .await;
    let base = copy.set_echo("blog", "hi").path().join("specs/base.yaml");
    let renamed = std::fs::read_to_string(&base)
        .unwrap()
        .replace("\"shop\"", "\"blog\"");
    std::fs::write(base, renamed).unwrap();
    for flag in ["--prune", "--destroy"] {
        let refusal = terminal
            .refuse(&format!("{} {flag}", copy.path().display()))
            .await;
        assert!(refusal.contains("new uid"), "{refusal}");
    }
}

#[tokio::test]
async fn deleting_one_function_leaves_what_a_project_owns() {
    let cluster = TestCluster::any(chosen_release()).await;
    let (project, [part, single]) = (
        SpecProject::new(&cluster),
        ["part", "single"].map(|it| cluster.name(it)),
    );
    cluster.fission.deploy(echo(&single, "hi")).await.unwrap();
    cluster
        .fission
        .deploy_project(project.set_echo(&part, "hi").load())
        .await
        .unwrap();
    cluster.fission.function(&part).delete().await.unwrap();
    let package = cluster
        .fission
        .object(&cluster.id(Kind::Package, &part))
        .await;
    assert!(package.unwrap().is_some());

    let timer = json!({"cron": "@daily", "functionref": {"type": "name", "name": single}});
    let timer = Manifest::from_json(object("TimeTrigger", &part, timer)).unwrap();
    let other = fission_sdk::Project::new(fission_sdk::project::Owner::project(&part));
    let other = other.with_object(fission_sdk::project::DesiredObject::new(timer));
    cluster.fission.deploy_project(other).await.unwrap();
    let error = cluster
        .fission
        .function(&single)
        .delete()
        .await
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Conflict, "{error}");
}
