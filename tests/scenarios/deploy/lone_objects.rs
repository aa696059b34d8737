//! One object at a time, as a tool with its own record of ownership works.

use fission_sdk::client::{DeleteOptions, Invocation};
use fission_sdk::deploy::{Dependent, differences, is_pinned};
use fission_sdk::package::{ArchiveRole, Contents};
use fission_sdk::project::{DesiredObject, Owner};
use fission_sdk::types::{Kind, Manifest};
use fission_sdk::{Code, ErrorKind, Fission, Project};
use serde_json::{Value, json};

use crate::support::{TestCluster, chosen_release};

fn script(answer: &str) -> Contents {
    Code::bytes("hello.sh", format!("echo {answer}"))
        .scan()
        .unwrap()
}

fn object(kind: Kind, name: &str, spec: Value) -> DesiredObject {
    DesiredObject::new(Manifest::of_kind(
        kind,
        json!({"metadata": {"name": name}, "spec": spec}),
    ))
}

fn environment(name: &str) -> DesiredObject {
    let runtime = json!({"image": "ghcr.io/fission/binary-env"});
    object(
        Kind::Environment,
        name,
        json!({"version": 3, "poolsize": 1, "runtime": runtime, "terminationGracePeriod": 15}),
    )
}

async fn write(fission: &Fission, object: DesiredObject) {
    fission
        .deploy_project(Project::new(Owner::Unmarked).with_object(object))
        .await
        .unwrap();
}

/// Makes an environment, a package and a `newdeploy` function, and returns the name of all three.
async fn deploy(cluster: &TestCluster) -> String {
    let name = cluster.name("lone");
    let (fission, reference) = (&cluster.fission, json!({"name": name}));
    let execution = json!({"ExecutorType": "newdeploy", "MinScale": 1, "MaxScale": 1});
    let function = json!({
        "functionTimeout": 10,
        "environment": reference,
        "package": {"packageref": reference},
        "InvokeStrategy": {"StrategyType": "execution", "ExecutionStrategy": execution},
    });
    write(fission, environment(&name)).await;
    let package = object(Kind::Package, &name, json!({"environment": reference}));
    write(
        fission,
        package.with_code(ArchiveRole::Deployment, script("one")),
    )
    .await;
    write(fission, object(Kind::Function, &name, function)).await;
    name
}

async fn read(cluster: &TestCluster, kind: Kind, name: &str) -> Manifest {
    cluster
        .fission
        .object(&cluster.id(kind, name))
        .await
        .unwrap()
        .unwrap()
}

async fn with_code(cluster: &TestCluster, name: &str, answer: &str) -> DesiredObject {
    let package = read(cluster, Kind::Package, name).await;
    DesiredObject::edit(package.clone(), package).with_code(ArchiveRole::Deployment, script(answer))
}

async fn answer(cluster: &TestCluster, name: &str) -> String {
    let reply = cluster
        .client()
        .router()
        .invoke(Invocation::function(name))
        .await;
    reply.unwrap().text().trim().to_owned()
}

#[tokio::test]
async fn a_function_is_pinned_while_its_package_lacks_its_entry_point() {
    let cluster = TestCluster::any(chosen_release()).await;
    let (fission, name) = (&cluster.fission, deploy(&cluster).await);
    let with_entry_point = async |file: &str| {
        let function = read(&cluster, Kind::Function, &name).await;
        let mut edited = function.clone();
        edited.set("/spec/package/functionName", file);
        edited.set("/spec/package/packageref/name", name.as_str());
        DesiredObject::edit(function, edited)
    };
    let with_files = async |file: &str, answer: &str| {
        let package = read(&cluster, Kind::Package, &name).await;
        let code = Code::bytes(file, format!("echo {answer}")).zipped();
        DesiredObject::edit(package.clone(), package)
            .with_code(ArchiveRole::Deployment, code.scan().unwrap())
    };
    let write = async |object, relation| {
        let plan = fission
            .plan_object(object, Vec::new(), |_| relation)
            .await?;
        fission.apply(plan).await
    };
    write(with_entry_point("one.sh").await, Dependent::Own)
        .await
        .unwrap();
    write(with_files("one.sh", "one").await, Dependent::Own)
        .await
        .unwrap();

    let refused = write(with_files("two.sh", "two").await, Dependent::Foreign).await;
    assert_eq!(refused.unwrap_err().kind(), ErrorKind::Validation);
    write(with_files("two.sh", "two").await, Dependent::Own)
        .await
        .unwrap();
    let function = read(&cluster, Kind::Function, &name).await;
    assert!(is_pinned(&function));
    assert_eq!(answer(&cluster, &name).await, "one");

    write(with_entry_point("two.sh").await, Dependent::Own)
        .await
        .unwrap();
    assert_eq!(answer(&cluster, &name).await, "two");
    let copy = function.package_id().unwrap();
    assert_eq!(fission.object(&copy).await.unwrap(), None);
}

#[tokio::test]
async fn a_function_follows_an_environment_that_is_made_again() {
    let cluster = TestCluster::any(chosen_release()).await;
    let name = deploy(&cluster).await;
    let (fission, id) = (&cluster.fission, cluster.id(Kind::Environment, &name));
    let stale = fission.delete_object(&id, DeleteOptions::default().with_uid("another"));
    assert!(!stale.await.unwrap());
    let refusal = fission
        .delete_object(&id, DeleteOptions::default())
        .await
        .unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::Conflict);
    assert!(
        refusal
            .message()
            .contains(&cluster.id(Kind::Function, &name).to_string())
    );
    fission.retire_object(&id, None, Some(&name)).await.unwrap();
    assert_eq!(fission.object(&id).await.unwrap(), None);

    write(fission, environment(&name)).await;
    write(fission, with_code(&cluster, &name, "two").await).await;
    assert_eq!(answer(&cluster, &name).await, "two");
}

#[tokio::test]
async fn the_digest_is_that_of_the_archive_whatever_the_annotation_says() {
    let cluster = TestCluster::any(chosen_release()).await;
    let name = deploy(&cluster).await;
    let mut package = read(&cluster, Kind::Package, &name).await;
    assert_eq!(
        cluster.fission.code_digest(&package).await.unwrap(),
        Some(script("one").digest())
    );

    let before = package.clone();
    // "echo two"
    package.set("/spec/deployment/literal", "ZWNobyB0d28=");
    package.remove("/spec/deployment/checksum");
    assert_eq!(
        cluster.fission.code_digest(&package).await.unwrap(),
        Some(script("two").digest())
    );
    assert!(differences(&before, &before, cluster.release).is_empty());
    assert!(!differences(&before, &package, cluster.release).is_empty());

    package.set(
        "/spec/deployment",
        json!({"type": "url", "url": "http://127.0.0.1:1/elsewhere"}),
    );
    assert_eq!(cluster.fission.code_digest(&package).await.unwrap(), None);
}

#[tokio::test]
async fn an_object_that_had_to_be_made_again_is_still_the_same_one() {
    let cluster = TestCluster::any(chosen_release()).await;
    let (fission, name) = (&cluster.fission, cluster.name("relabelled"));
    let id = cluster.id(Kind::Environment, &name);
    write(fission, environment(&name)).await;
    let first = fission.object(&id).await.unwrap().unwrap();
    let mut relabelled = first.clone();
    relabelled.set_label("team", "shop");
    let edit = DesiredObject::edit(first.clone(), relabelled);
    let plan = fission
        .plan_object(edit, Vec::new(), |_| Dependent::Own)
        .await;
    fission.apply(plan.unwrap()).await.unwrap();

    assert_ne!(
        fission.object(&id).await.unwrap().unwrap().uid(),
        first.uid()
    );
    let ours = DeleteOptions::default().with_uid(first.uid().unwrap());
    assert!(fission.delete_object(&id, ours).await.unwrap());
}
