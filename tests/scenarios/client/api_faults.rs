//! An API server that throttles, fails, restarts, forgets and loses replies.

use std::collections::BTreeSet;
use std::time::Duration;

use fission_sdk::client::{
    ClientBuilder, DeleteOptions, ListOptions, Patch, ResourceApiExt, Resources, Retries,
    WatchEvent, WatchOptions,
};
use fission_sdk::sandbox::{Fault, Service};
use fission_sdk::types::Environment;
use fission_sdk::{ErrorKind, Result};
use futures::TryStreamExt;
use futures::stream::BoxStream;
use serde_json::json;

use super::clock::{HOUR, outwait, skip};
use super::scene::{TIMEOUT, assert_error, count, discovering, environment};
use crate::support::{TestCluster, chosen_release};

/// A client in a namespace that Fission does not serve, so that nothing else writes there.
fn builder(cluster: &TestCluster) -> ClientBuilder {
    discovering(cluster.sandbox()).with_namespace(cluster.name("quiet"))
}

async fn start() -> (TestCluster, Resources<Environment>) {
    let cluster = TestCluster::alone(chosen_release()).await;
    cluster
        .sandbox()
        .add_namespace(&cluster.name("quiet"), false)
        .await
        .unwrap();
    let environments = builder(&cluster).connect().await.unwrap().resources();
    environments.create(&environment("one")).await.unwrap();
    cluster.sandbox().clear_requests();
    (cluster, environments)
}

fn add_a_second(found: &mut Environment) {
    *found.spec.termination_grace_period.as_mut().unwrap() += 1;
}

async fn next(events: &mut BoxStream<'static, Result<WatchEvent<Environment>>>) -> String {
    let event = tokio::time::timeout(TIMEOUT, events.try_next()).await;
    match event.unwrap().unwrap().unwrap() {
        WatchEvent::Applied(found) => format!("applied {}", found.metadata.name.unwrap()),
        WatchEvent::Deleted(id) => format!("deleted {}", id.name),
        other => format!("{other:?}"),
    }
}

#[tokio::test]
async fn throttling_and_server_errors_are_ridden_out() {
    let (cluster, environments) = start().await;
    for status in [429, 500, 502, 503, 504] {
        let fault = cluster
            .sandbox()
            .inject(Fault::status(status).on_writes().times(3));
        environments
            .create(&environment(&format!("after-{status}")))
            .await
            .unwrap();
        assert_eq!(fault.hits(), 3);
    }
}

#[tokio::test]
async fn retries_end_and_a_long_retry_after_is_not_waited_for() {
    let (cluster, environments) = start().await;
    let failing = cluster
        .sandbox()
        .inject(Fault::status(503).on_writes().always());
    assert_error(
        environments.create(&environment("two")).await,
        ErrorKind::Unavailable,
        &["503", "two"],
    );
    assert_eq!(failing.hits(), 10);
    failing.release();

    let throttled = cluster.sandbox().inject(
        Fault::status(429)
            .with_header("Retry-After", "3600")
            .always(),
    );
    assert_error(
        environments.get("one").await,
        ErrorKind::Unavailable,
        &["429"],
    );
    assert_eq!(throttled.hits(), 1);
}

#[tokio::test]
async fn a_server_that_never_answers_or_never_finishes_times_out() {
    let (cluster, _) = start().await;
    let client = builder(&cluster)
        .with_request_timeout(HOUR)
        .connect()
        .await
        .unwrap();
    for fault in [Fault::hold(), Fault::hold_reply_body(10)] {
        let fault = cluster.sandbox().inject(fault);
        let outcome = outwait(client.server(), fault.reached()).await;
        assert_error(outcome, ErrorKind::Timeout, &["Kubernetes API", "3600s"]);
    }
}

#[tokio::test]
async fn a_write_whose_reply_was_lost_counts_once() {
    for retries in [Retries::default(), Retries::none()] {
        let (cluster, _) = start().await;
        let client = builder(&cluster)
            .with_retries(retries)
            .connect()
            .await
            .unwrap();
        let environments = client.resources::<Environment>();
        let lose_a_reply = || cluster.sandbox().inject(Fault::cut_reply().on_writes());

        let mut faults = vec![lose_a_reply()];
        let created = environments.create(&environment("two")).await.unwrap();
        faults.push(lose_a_reply());
        let edited = environments.edit("two", add_a_second).await.unwrap();
        assert_eq!(edited.spec.termination_grace_period, Some(361));

        faults.push(lose_a_reply());
        let version = json!({"resourceVersion": edited.metadata.resource_version});
        let patch = Patch::Merge(json!({"metadata": version, "spec": {"keeparchive": true}}));
        let patched = environments.patch("two", patch).await.unwrap();
        assert_eq!(patched, environments.get("two").await.unwrap());
        assert_eq!(patched.metadata.generation, Some(3));

        faults.push(lose_a_reply());
        let only_ours = DeleteOptions::default().with_uid(created.metadata.uid.unwrap());
        assert!(
            client
                .resource_api()
                .delete(&environments.id("two"), only_ours)
                .await
                .unwrap()
        );
        assert!(faults.iter().all(|fault| fault.hits() == 1));
    }
}

#[tokio::test]
async fn someone_elses_write_is_not_taken_for_ours() {
    let (cluster, environments) = start().await;
    let mut ours = environment("one");
    ours.spec.keep_archive = Some(true);
    cluster.sandbox().inject(Fault::cut().on_writes());
    assert_error(
        environments.create(&ours).await,
        ErrorKind::AlreadyExists,
        &[],
    );

    // Ours only removes a field, so the other write holds everything that ours says.
    let mut stale = environments.get("one").await.unwrap();
    stale.spec.termination_grace_period = None;
    environments.edit("one", add_a_second).await.unwrap();
    cluster.sandbox().inject(Fault::cut().on_writes());
    assert_error(environments.update(&stale).await, ErrorKind::Conflict, &[]);
}

#[tokio::test]
async fn a_write_that_cannot_be_settled_says_so_and_is_not_repeated() {
    let (cluster, environments) = start().await;
    cluster.sandbox().inject(Fault::cut_reply().on_writes());
    let patch = Patch::Json(json!([{"op": "add", "path": "/spec/keeparchive", "value": true}]));
    assert_error(
        environments.patch("one", patch).await,
        ErrorKind::OutcomeUnknown,
        &["one"],
    );
    assert_eq!(count(cluster.sandbox(), |request| request.is_write()), 1);

    // The edit lands, its reply is lost, and another edit follows before the client looks.
    cluster.sandbox().inject(Fault::cut_reply().on_writes());
    let repeat = cluster.sandbox().inject(Fault::hold().on_writes());
    let meanwhile = async {
        repeat.reached().await;
        environments.edit("one", add_a_second).await.unwrap();
        repeat.release();
    };
    let (outcome, ()) = tokio::join!(environments.edit("one", add_a_second), meanwhile);
    assert_error(outcome, ErrorKind::OutcomeUnknown, &[]);
    assert_eq!(
        environments
            .get("one")
            .await
            .unwrap()
            .spec
            .termination_grace_period,
        Some(362)
    );
}

#[tokio::test]
async fn a_restart_loses_no_write_and_no_event() {
    let (cluster, _) = start().await;
    let retrying = builder(&cluster).with_retries(Retries::default());
    let environments = retrying.connect().await.unwrap().resources::<Environment>();
    let mut events = environments.watch(WatchOptions::default());
    assert_eq!(
        [next(&mut events).await, next(&mut events).await],
        ["applied one", "Synced"]
    );
    environments.create(&environment("two")).await.unwrap();
    assert_eq!(next(&mut events).await, "applied two");

    cluster
        .sandbox()
        .restart(Service::Kubernetes, Duration::from_millis(300))
        .await;
    let three = environment("three");
    let (created, event) = tokio::join!(environments.create(&three), next(&mut events));
    created.unwrap();
    assert_eq!(event, "applied three");
}

#[tokio::test]
async fn an_expired_watch_reports_exactly_what_changed_meanwhile() {
    let (cluster, environments) = start().await;
    for name in ["edited", "removed"] {
        environments.create(&environment(name)).await.unwrap();
    }
    let mut events = environments.watch(WatchOptions::default());
    while next(&mut events).await != "Synced" {}

    environments.edit("edited", add_a_second).await.unwrap();
    environments.delete("removed").await.unwrap();
    environments.create(&environment("added")).await.unwrap();
    cluster.sandbox().expire_watches().await.unwrap();
    let mut seen = BTreeSet::new();
    while seen.insert(next(&mut events).await) && !seen.contains("Synced") {}
    assert_eq!(
        Vec::from_iter(seen),
        [
            "Synced",
            "applied added",
            "applied edited",
            "deleted removed"
        ]
    );
}

#[tokio::test]
async fn a_watch_that_keeps_failing_ends_in_its_error() {
    let (cluster, environments) = start().await;
    let fault = cluster
        .sandbox()
        .inject(Fault::status(500).on_path("watch=true").always());
    let outcome = environments
        .watch(WatchOptions::default())
        .try_collect::<Vec<_>>()
        .await;
    assert_error(outcome, ErrorKind::Unavailable, &["watch environments"]);
    assert_eq!(fault.hits(), 10);
}

#[tokio::test]
async fn a_wait_polls_where_it_may_not_watch() {
    let (cluster, environments) = start().await;
    let refusal = cluster
        .sandbox()
        .inject(Fault::status(403).on_path("watch=true").always());
    let change = async {
        refusal.reached().await;
        environments.edit("one", add_a_second).await
    };
    let is_changed = |found: &Environment| found.spec.termination_grace_period == Some(361);
    tokio::try_join!(environments.wait_until("one", TIMEOUT, is_changed), change).unwrap();
    assert_eq!(refusal.hits(), 1);
}

#[tokio::test]
async fn a_list_starts_over_when_its_page_token_expires() {
    let (cluster, environments) = start().await;
    for name in ["three", "two"] {
        environments.create(&environment(name)).await.unwrap();
    }
    let second_page = cluster.sandbox().inject(Fault::hold().on_path("continue="));
    let expire = async {
        second_page.reached().await;
        cluster.sandbox().expire_watches().await.unwrap();
        second_page.release();
    };
    let (listed, ()) = tokio::join!(
        environments.list(ListOptions::default().with_page_size(1)),
        expire
    );
    let names: Vec<_> = listed
        .unwrap()
        .into_iter()
        .filter_map(|found| found.metadata.name)
        .collect();
    assert_eq!(names, ["one", "three", "two"]);
    assert_eq!(
        count(cluster.sandbox(), |request| request.status() == Some(410)),
        1
    );
}

#[tokio::test]
async fn forgotten_history_costs_no_retry_and_hides_no_deletion() {
    let (cluster, environments) = start().await;
    let client = builder(&cluster).with_retries(Retries::none());
    let watched = client.connect().await.unwrap().resources();
    let mut events = watched.watch(WatchOptions::default().with_name("one"));
    while next(&mut events).await != "Synced" {}
    environments.delete("one").await.unwrap();
    cluster.sandbox().expire_watches().await.unwrap();
    assert_eq!(next(&mut events).await, "deleted one");
}

/// A quota, for one, refuses the repeat because it has counted the first attempt.
#[tokio::test]
async fn a_refused_repeat_does_not_hide_a_write_that_landed() {
    let (cluster, environments) = start().await;
    let refuse_the_repeat = |status| {
        cluster.sandbox().inject(Fault::cut_reply().on_writes());
        cluster.sandbox().inject(Fault::status(status).on_writes())
    };
    let refusal = refuse_the_repeat(403);
    environments.create(&environment("two")).await.unwrap();
    assert_eq!(refusal.hits(), 1);
    let refusal = refuse_the_repeat(401);
    environments.edit("two", add_a_second).await.unwrap();
    assert_eq!(refusal.hits(), 1);
}

#[tokio::test]
async fn an_edit_of_metadata_alone_is_not_made_twice() {
    let (cluster, environments) = start().await;
    let add_a_mark = |found: &mut Environment| {
        let annotations = found.metadata.annotations.get_or_insert_default();
        annotations.entry("marks".into()).or_default().push('x');
    };
    cluster.sandbox().inject(Fault::cut_reply().on_writes());
    let repeat = cluster.sandbox().inject(Fault::hold().on_writes());
    let meanwhile = async {
        repeat.reached().await;
        environments.edit("one", add_a_mark).await.unwrap();
        repeat.release();
    };
    let (outcome, ()) = tokio::join!(environments.edit("one", add_a_mark), meanwhile);
    assert_error(outcome, ErrorKind::OutcomeUnknown, &[]);
    let stored = environments.get("one").await.unwrap();
    assert_eq!(stored.metadata.annotations.unwrap()["marks"], "xx");
}

#[tokio::test]
async fn a_watch_refused_as_too_old_lists_again() {
    let (cluster, environments) = start().await;
    let mut events = environments.watch(WatchOptions::default());
    while next(&mut events).await != "Synced" {}
    environments.delete("one").await.unwrap();
    cluster
        .sandbox()
        .inject(Fault::status(410).on_path("watch=true"));
    assert_eq!(
        [next(&mut events).await, next(&mut events).await],
        ["deleted one", "Synced"]
    );
}

#[tokio::test]
async fn a_watch_that_keeps_ending_or_expiring_is_not_opened_without_end() {
    for (status, kind, attempts) in [
        (204, ErrorKind::Unavailable, 10),
        (410, ErrorKind::Conflict, 11),
    ] {
        let (cluster, environments) = start().await;
        let fault = Fault::status(status).on_path("watch=true").always();
        let fault = cluster.sandbox().inject(fault);
        let events = environments.watch(WatchOptions::default());
        assert_error(events.try_collect::<Vec<_>>().await, kind, &[]);
        assert_eq!(fault.hits(), attempts);
    }
}

#[tokio::test]
async fn the_list_that_starts_a_watch_has_a_deadline() {
    let (cluster, _) = start().await;
    let client = builder(&cluster).with_request_timeout(HOUR);
    let environments = client.connect().await.unwrap().resources::<Environment>();
    let list = cluster.sandbox().inject(Fault::hold().on_path("limit="));
    let mut events = environments.watch(WatchOptions::default());
    let outcome = outwait(events.try_next(), list.reached()).await;
    assert_error(outcome, ErrorKind::Timeout, &["3600s"]);
}

#[tokio::test]
async fn a_wait_sees_a_deletion_between_its_read_and_its_watch() {
    let (cluster, environments) = start().await;
    let api = builder(&cluster).connect().await.unwrap().resource_api();
    let list = cluster
        .sandbox()
        .inject(Fault::hold().on_path("fieldSelector="));
    let delete = async {
        list.reached().await;
        environments.delete("one").await.unwrap();
        list.release();
    };
    let id = environments.id("one");
    let (state, ()) = tokio::join!(
        api.wait_until(&id, TIMEOUT, |state| state.is_none()),
        delete
    );
    assert_eq!(state.unwrap(), None);
}

#[tokio::test]
async fn a_list_of_kubernetes_own_objects_starts_over_when_its_token_expires() {
    let (cluster, _) = start().await;
    let client = builder(&cluster).connect().await.unwrap();
    let expected = client.secret_names("fission").await.unwrap();
    let expiry = cluster
        .sandbox()
        .inject(Fault::status(410).on_path("/secrets?"));
    assert_eq!(client.secret_names("fission").await.unwrap(), expected);
    assert_eq!(expiry.hits(), 1);
}

#[tokio::test]
async fn the_end_of_a_watch_that_has_lasted_costs_no_retry() {
    let (cluster, environments) = start().await;
    let client = builder(&cluster).with_retries(Retries::none());
    let mut events = client
        .connect()
        .await
        .unwrap()
        .resources()
        .watch(WatchOptions::default());
    while next(&mut events).await != "Synced" {}
    environments.create(&environment("two")).await.unwrap();
    assert_eq!(next(&mut events).await, "applied two");

    skip(Duration::from_secs(2));
    cluster
        .sandbox()
        .restart(Service::Kubernetes, Duration::ZERO)
        .await;
    environments.create(&environment("three")).await.unwrap();
    assert_eq!(next(&mut events).await, "applied three");
}

#[tokio::test]
async fn a_callers_kube_client_repeats_no_write_unseen() {
    let (cluster, _) = start().await;
    let kubeconfig = fission_sdk::kube::config::Kubeconfig::read_from(&cluster.kubeconfig);
    let mut config = fission_sdk::kube::Config::try_from(kubeconfig.unwrap()).unwrap();
    config.proxy_url = None;
    assert!(config.default_retry);
    let client = builder(&cluster).with_kube_client(config.try_into().unwrap());
    let environments = client.connect().await.unwrap().resources::<Environment>();

    cluster.sandbox().inject(Fault::status(504).on_writes());
    let patch = Patch::Json(json!([{"op": "add", "path": "/spec/keeparchive", "value": true}]));
    assert_error(
        environments.patch("one", patch).await,
        ErrorKind::OutcomeUnknown,
        &[],
    );
    assert_eq!(count(cluster.sandbox(), |request| request.is_write()), 1);
}
