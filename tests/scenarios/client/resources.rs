//! Reading and writing objects, on whichever API server the run is for.

use fission_sdk::ErrorKind;
use fission_sdk::client::{
    DeleteOptions, ListOptions, Patch, ResourceApiExt, Scope, WatchEvent, WatchOptions,
};
use fission_sdk::sandbox::Fault;
use fission_sdk::types::{
    BuildStatus, ConditionStatus, Environment, EnvironmentSpec, FissionKind, Function,
    FunctionAlias, HttpTrigger, Kind, Manifest, Package, Release,
};
use futures::{StreamExt, TryStreamExt};
use serde_json::json;

use super::clock::{HOUR, NEVER, outwait};
use super::scene::{Scene, TIMEOUT, assert_error, create, environment};
use crate::support::{TestCluster, chosen_release};

#[tokio::test]
async fn an_object_is_created_read_updated_patched_and_deleted() {
    let cluster = TestCluster::any(chosen_release()).await;
    let name = &cluster.name("crud");
    let environments = cluster.client().resources::<Environment>();
    let mut first = environments.create(&environment(name)).await.unwrap();
    assert_error(
        environments.create(&environment(name)).await,
        ErrorKind::AlreadyExists,
        &[name],
    );

    let patch = Patch::Merge(json!({"spec": {"keeparchive": true}}));
    assert_eq!(
        environments
            .patch(name, patch)
            .await
            .unwrap()
            .spec
            .keep_archive,
        Some(true)
    );
    first.spec.termination_grace_period = Some(1);
    assert_error(
        environments.update(&first).await,
        ErrorKind::Conflict,
        &[name],
    );

    let edit = |found: &mut Environment| found.spec.termination_grace_period = Some(2);
    environments.edit(name, edit).await.unwrap();
    let stored = environments.get(name).await.unwrap().spec;
    assert_eq!(
        (stored.keep_archive, stored.termination_grace_period),
        (Some(true), Some(2))
    );

    assert!(environments.delete_and_wait(name, TIMEOUT).await.unwrap());
    assert!(!environments.delete(name).await.unwrap());
    assert_eq!(environments.get_optional(name).await.unwrap(), None);
    assert_error(
        environments.get(name).await,
        ErrorKind::NotFound,
        &["Environment", name],
    );
}

#[tokio::test]
async fn a_dry_run_stores_and_removes_nothing() {
    let cluster = TestCluster::any(chosen_release()).await;
    let name = &cluster.name("dry");
    let environments = cluster.client().resources::<Environment>();
    let rehearsal = environments.clone().dry_run();
    rehearsal.create(&environment(name)).await.unwrap();
    assert_eq!(environments.get_optional(name).await.unwrap(), None);

    environments.create(&environment(name)).await.unwrap();
    let edited = rehearsal
        .edit(name, |found| found.spec.keep_archive = Some(true))
        .await;
    assert_eq!(edited.unwrap().spec.keep_archive, Some(true));
    assert!(rehearsal.delete_and_wait(name, TIMEOUT).await.unwrap());
    assert_eq!(
        environments.get(name).await.unwrap().spec.keep_archive,
        Some(false)
    );
}

#[tokio::test]
async fn lists_page_select_and_can_leave_out_the_spec() {
    let cluster = TestCluster::alone(chosen_release()).await;
    let environments = cluster.client().resources::<Environment>();
    for index in 0..5 {
        let mut object = environment(&format!("listed-{index}"));
        object.metadata.labels = Some([("parity".to_owned(), (index % 2).to_string())].into());
        environments.create(&object).await.unwrap();
    }
    let even = || {
        ListOptions::default()
            .with_label_selector("parity=0")
            .with_page_size(2)
    };
    let page = environments.list_page(even()).await.unwrap();
    assert_eq!(page.items.len(), 2);
    let rest = even().with_continue_token(page.continue_token.unwrap());
    assert_eq!(environments.list_page(rest).await.unwrap().items.len(), 1);

    let listed = environments.list(even()).await.unwrap();
    let names: Vec<_> = listed
        .into_iter()
        .filter_map(|found| found.metadata.name)
        .collect();
    assert_eq!(names, ["listed-0", "listed-2", "listed-4"]);
    let (api, scope) = (
        cluster.client().resource_api(),
        cluster.client().namespace().into(),
    );
    let bare = api
        .list(Kind::Environment, scope, even().with_metadata_only(true))
        .await;
    assert_eq!(bare.unwrap().items[0].get("/spec"), None);
    let none = ListOptions::default().with_label_selector("parity=2");
    assert_eq!(environments.list(none).await.unwrap(), []);
}

#[tokio::test]
async fn concurrent_edits_all_count() {
    let cluster = TestCluster::any(chosen_release()).await;
    let name = &cluster.name("counter");
    let environments = cluster.client().resources::<Environment>();
    environments.create(&environment(name)).await.unwrap();
    let add = |found: &mut Environment| *found.spec.termination_grace_period.as_mut().unwrap() += 1;
    let edits = (0..8).map(|_| environments.edit(name, add));
    futures::future::try_join_all(edits).await.unwrap();
    let stored = environments.get(name).await.unwrap();
    assert_eq!(stored.spec.termination_grace_period, Some(368));
}

#[tokio::test]
async fn a_field_that_would_be_pruned_is_an_error() {
    let cluster = TestCluster::any(chosen_release()).await;
    let name = &cluster.name("strict");
    let environments = cluster.client().resources::<Environment>();
    let misspelt = json!({"version": 3, "runtime": {"image": "a"}, "poolSize": 1});
    let spec: EnvironmentSpec = serde_json::from_value(misspelt).unwrap();
    let outcome = environments.create(&Environment::new(name, spec)).await;
    assert_error(outcome, ErrorKind::InvalidInput, &["poolSize"]);

    environments.create(&environment(name)).await.unwrap();
    let outcome = environments
        .patch(name, Patch::Merge(json!({"spec": {"poolSize": 1}})))
        .await;
    assert_error(outcome, ErrorKind::InvalidInput, &["poolSize"]);
}

#[tokio::test]
async fn a_container_function_is_adapted_to_the_release() {
    let cluster = TestCluster::alone(chosen_release()).await;
    let spec = json!({
        "podspec": {"containers": [{"name": "box", "image": "box.invalid/a"}], "terminationGracePeriodSeconds": 0},
        "InvokeStrategy": {"StrategyType": "execution",
            "ExecutionStrategy": {"ExecutorType": "container", "MinScale": 0, "MaxScale": 1}},
    });
    let stored = create(cluster.client(), Kind::Function, "box", spec).await;
    let has_blank_name = stored.get("/spec/environment/name").is_some();
    assert_eq!(
        has_blank_name,
        cluster.client().server().await.unwrap().release() < Release::V1_25
    );
    let functions = cluster.client().resources::<Function>();
    let edited = functions
        .edit("box", |found| found.spec.concurrency = Some(3))
        .await;
    assert_eq!(edited.unwrap().spec.concurrency, Some(3));
}

#[tokio::test]
async fn a_status_write_changes_the_status_alone() {
    let cluster = TestCluster::alone(chosen_release()).await;
    let client = cluster.client();
    let spec = json!({
        "environment": {"name": "any", "namespace": client.namespace()},
        "deployment": {"type": "literal", "literal": "eA=="},
    });
    create(client, Kind::Package, "status", spec).await;
    let packages = client.resources::<Package>();
    let is_ready = |found: &Package| found.build_status() == Some(&BuildStatus::None);
    packages
        .wait_until("status", TIMEOUT, is_ready)
        .await
        .unwrap();
    let edit = |found: &mut Package| {
        found.spec.build_command = Some("ignored".into());
        found.status.as_mut().unwrap().build_log = Some("written".into());
    };
    let stored = packages.edit_status("status", edit).await.unwrap();
    assert_eq!(stored.spec.build_command, None);
    assert_eq!(
        client.build_log("status").await.unwrap().as_deref(),
        Some("written")
    );
}

#[tokio::test]
async fn a_delete_honours_its_precondition_and_waits_for_finalizers() {
    let cluster = TestCluster::alone(chosen_release()).await;
    let client = cluster.builder().with_request_timeout(NEVER);
    let environments = client.connect().await.unwrap().resources::<Environment>();
    let mut held = environment("held");
    held.metadata.finalizers = Some(vec!["example.com/hold".into()]);
    environments.create(&held).await.unwrap();

    let other = DeleteOptions::default().with_uid("00000000-0000-0000-0000-000000000000");
    let outcome = cluster
        .client()
        .resource_api()
        .delete(&environments.id("held"), other)
        .await;
    assert_error(outcome, ErrorKind::Conflict, &[]);
    let gate = || {
        cluster
            .sandbox()
            .inject(Fault::hold().on_path("watch=true"))
    };
    let watching = gate();
    let outcome = outwait(
        environments.delete_and_wait("held", HOUR),
        watching.reached(),
    )
    .await;
    assert_error(outcome, ErrorKind::Timeout, &["3600s", "example.com/hold"]);

    let watching = gate();
    let release = async {
        watching.reached().await;
        watching.release();
        environments
            .edit("held", |found| found.metadata.finalizers = None)
            .await
    };
    tokio::try_join!(environments.delete_and_wait("held", TIMEOUT), release).unwrap();
    assert_eq!(environments.get_optional("held").await.unwrap(), None);
}

#[tokio::test]
async fn a_watch_starts_with_what_exists_and_a_wait_sees_a_later_create() {
    let cluster = TestCluster::alone(chosen_release()).await;
    let environments = cluster.client().resources::<Environment>();
    environments.create(&environment("early")).await.unwrap();
    let mut events = environments.watch(WatchOptions::default().with_name("early"));
    assert!(matches!(
        events.try_next().await,
        Ok(Some(WatchEvent::Applied(_)))
    ));
    assert_eq!(events.try_next().await.unwrap(), Some(WatchEvent::Synced));

    let late = environment("late");
    let waiting = environments.wait_until("late", TIMEOUT, |_| true);
    tokio::try_join!(waiting, environments.create(&late)).unwrap();
    environments.delete("early").await.unwrap();
    let is_change = |event: &_| std::future::ready(matches!(event, Ok(WatchEvent::Applied(_))));
    let last = tokio::time::timeout(TIMEOUT, events.skip_while(is_change).try_next()).await;
    assert_eq!(
        last.unwrap().unwrap(),
        Some(WatchEvent::Deleted(environments.id("early")))
    );
}

#[tokio::test]
async fn a_condition_is_awaited_or_its_absence_explained() {
    let scene = Scene::of(Release::V1_27).await.with_echo().await;
    let client = scene.configured().with_request_timeout(NEVER);
    let triggers = client.connect().await.unwrap().resources::<HttpTrigger>();
    triggers
        .wait_for_condition("echo", "RouteAdmitted", TIMEOUT)
        .await
        .unwrap();
    let reference = json!({"type": "name", "name": "absent"});
    let spec = json!({"relativeurl": "/a", "methods": ["GET"], "functionref": reference});
    create(&scene.client, Kind::HttpTrigger, "dangling", spec).await;
    let is_judged = |trigger: &HttpTrigger| !trigger.conditions().is_empty();
    triggers
        .wait_until("dangling", TIMEOUT, is_judged)
        .await
        .unwrap();
    let watching = scene.sandbox.inject(Fault::hold().on_path("watch=true"));
    let waiting = triggers.wait_for_condition("dangling", "RouteAdmitted", HOUR);
    let outcome = outwait(waiting, watching.reached()).await;
    assert_error(outcome, ErrorKind::Timeout, &["3600s", "FunctionNotFound"]);

    let watching = scene.sandbox.inject(Fault::hold().on_path("watch=true"));
    let waiting = triggers.wait_for_condition("absent", "RouteAdmitted", HOUR);
    let outcome = outwait(waiting, watching.reached()).await;
    assert_error(outcome, ErrorKind::Timeout, &["does not exist"]);
}

#[tokio::test]
async fn what_a_release_or_a_handle_cannot_do_is_refused_before_any_write() {
    let scene = Scene::of(Release::V1_22).await;
    let alias = Manifest::of_kind(
        Kind::FunctionAlias,
        json!({"metadata": {"name": "a"}, "spec": {}}),
    );
    let aliases = scene.client.resources::<FunctionAlias>();
    assert_error(
        aliases.create(&alias.decode().unwrap()).await,
        ErrorKind::Unsupported,
        &["main"],
    );

    let environments = scene.client.resources::<Environment>();
    let mut foreign = environment("foreign");
    foreign.metadata.namespace = Some("other".into());
    assert_error(
        environments.create(&foreign).await,
        ErrorKind::InvalidInput,
        &["in_namespace"],
    );
    assert_error(environments.delete("").await, ErrorKind::InvalidInput, &[]);
    assert_eq!(scene.count(|request| request.is_write()), 0);

    environments.create(&environment("plain")).await.unwrap();
    assert_error(
        environments.update(&environment("plain")).await,
        ErrorKind::InvalidInput,
        &["resourceVersion"],
    );
    let status = environments
        .edit_status("plain", |found| found.status = Some(Default::default()))
        .await;
    assert_error(status, ErrorKind::Unsupported, &["status"]);
    environments.edit("plain", |_| {}).await.unwrap();
    assert_eq!(scene.count(|request| request.is_write()), 1);
}

#[tokio::test]
async fn an_operator_lists_across_namespaces_and_writes_a_status_under_its_own_name() {
    let scene = Scene::of(Release::V1_27).await;
    for namespace in ["east", "west"] {
        scene.sandbox.add_namespace(namespace, false).await.unwrap();
        let environments = scene.client.in_namespace(namespace).resources();
        environments.create(&environment("same")).await.unwrap();
    }
    let api = scene.client.resource_api();
    let listed = api.list_all(Kind::Environment, Scope::Cluster, ListOptions::default());
    let listed = listed.await.unwrap();
    let namespaces = Vec::from_iter(listed.iter().map(Manifest::namespace));
    assert_eq!(namespaces, ["east", "west"]);

    let mut west: Environment = listed[1].decode().unwrap();
    west.spec.pool_size = Some(9);
    west.status = Some(ConditionStatus::default().with_observed_generation(1));
    let operator = scene.client.in_namespace("west").resources();
    let stored = operator
        .with_field_manager("operator")
        .update_status(&west)
        .await
        .unwrap();
    assert_eq!(
        (stored.spec.pool_size, stored.status),
        (Some(0), west.status)
    );
    assert_eq!(
        scene.count(|request| request.query().contains("fieldManager=operator")),
        1
    );
}
