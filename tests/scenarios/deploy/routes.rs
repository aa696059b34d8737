//! What else acts on a trigger: a canary, and the router's Ingress.

use std::time::Duration;

use fission_sdk::ErrorKind;
use fission_sdk::project::Project;
use fission_sdk::sandbox::Fault;
use fission_sdk::types::Release;
use serde_json::{Value, json};

use super::fixtures::{SpecProject, object};
use crate::support::{TestCluster, chosen_release};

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
