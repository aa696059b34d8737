use fission_types::{LITERAL_LIMIT, Release};
use reqwest::Method;
use serde_json::{Value, json};

use super::QUIET;
use crate::tests::support::*;

fn collection(object: &Value) -> String {
    format!("{QUIET}/{}s", object.text("/kind").to_lowercase())
}

/// Returns the object's path, and the object as stored.
async fn create(api: &Api, object: &Value) -> (String, Value) {
    let path = collection(object);
    (
        format!("{path}/{}", object.name()),
        api.post(&path, object).await.ok(),
    )
}

async fn try_out(api: &Api, object: &Value, options: &str) -> Reply {
    api.post(
        &format!("{}?dryRun=All&{options}", collection(object)),
        object,
    )
    .await
}

#[track_caller]
fn assert_refused(reply: &Reply, status: u16, reason: &str) {
    assert_eq!(
        (reply.status, reply.json().text("/reason")),
        (status, reason),
        "{reply:?}"
    );
}

pub(super) async fn versions_and_generations(api: &Api) {
    let original = environment("counted", SHELL);
    let (path, first) = create(api, &original).await;
    assert_eq!(first.generation(), 1);
    assert_refused(
        &api.post(&collection(&original), &original).await,
        409,
        "AlreadyExists",
    );
    assert_eq!(api.put(&path, &first).await.ok().version(), first.version());
    assert_refused(&api.put(&path, &original).await, 422, "Invalid");

    let labelled = api
        .patch(&path, &json!({"metadata": {"labels": {"a": "b"}}}))
        .await
        .ok();
    assert!(labelled.generation() == 1 && labelled.version() != first.version());
    assert_refused(&api.put(&path, &first).await, 409, "Conflict");
    let mut edited = labelled;
    edited.put("/spec/poolsize", 2);
    let edited = api.put(&path, &edited).await.ok();
    assert_eq!((edited.generation(), edited.uid()), (2, first.uid()));

    let mut impostor = edited.clone();
    impostor.put("/metadata/uid", "other");
    assert_refused(&api.put(&path, &impostor).await, 409, "Conflict");
    let mut copy = edited;
    copy.put("/metadata/name", "copy");
    assert_eq!(api.post(&collection(&copy), &copy).await.status, 500);
}

pub(super) async fn addressing(api: &Api) {
    let mut object = environment("addressed", SHELL);
    assert_refused(
        &api.get(&format!("{QUIET}/environments/absent")).await,
        404,
        "NotFound",
    );
    assert_eq!(
        api.get(&format!("{QUIET}/widgets")).await.brief(),
        (404, "404 page not found\n")
    );
    let homeless = api
        .post(
            "/apis/fission.io/v1/namespaces/absent/environments",
            &object,
        )
        .await;
    assert_eq!(
        (homeless.status, homeless.json().text("/details/kind")),
        (404, "namespaces")
    );
    for (pointer, value, status) in [
        ("/metadata/namespace", "default", 400),
        ("/metadata/name", "Not_A_Name", 422),
        ("/metadata/labels/a", "no spaces", 422),
        ("/spec/poolsize", "three", 422),
    ] {
        let mut broken = object.clone();
        broken.put(pointer, value);
        assert_eq!(try_out(api, &broken, "").await.status, status, "{pointer}");
    }
    object.discard("/spec/runtime");
    assert_eq!(
        try_out(api, &object, "")
            .await
            .json()
            .text("/details/causes/0/field"),
        "spec.runtime"
    );
}

pub(super) async fn patches(api: &Api) {
    let (path, first) = create(api, &environment("patched", SHELL)).await;
    let merged = api
        .patch(
            &path,
            &json!({"spec": {"poolsize": null, "keeparchive": true}}),
        )
        .await
        .ok();
    assert!(!merged.has("/spec/poolsize") && merged.flag("/spec/keeparchive"));
    let stale = json!({"metadata": {"resourceVersion": first.version()}, "spec": {"poolsize": 5}});
    assert_refused(&api.patch(&path, &stale).await, 409, "Conflict");
    assert_eq!(
        api.patch(&path, &json!({"metadata": {"uid": "other"}}))
            .await
            .status,
        422
    );
    let steps = |expected| json!([{"op": "test", "path": "/spec/version", "value": expected}, {"op": "add", "path": "/spec/poolsize", "value": 7}]);
    assert_eq!(api.patch(&path, &steps(1)).await.status, 422);
    assert_eq!(
        api.patch(&path, &steps(3))
            .await
            .ok()
            .integer("/spec/poolsize"),
        7
    );
    let strategic = api
        .request(Method::PATCH, &path)
        .header("content-type", "application/strategic-merge-patch+json");
    assert_eq!(send(strategic.body("{}")).await.status, 415);
}

pub(super) async fn dry_runs(api: &Api) {
    let timer = object(
        "TimeTrigger",
        "dry",
        json!({"cron": "@daily", "subpath": "", "method": null, "functionref": {"type": "name", "name": "f"}}),
    );
    let tried = try_out(api, &timer, "").await.ok();
    assert_eq!(
        (
            tried.text("/spec/method"),
            tried.at("/spec/subpath"),
            tried.version()
        ),
        ("POST", &json!(""), "")
    );
    assert!(!tried.uid().is_empty());
    let (path, stored) = create(api, &timer).await;
    assert_refused(&try_out(api, &timer, "").await, 409, "AlreadyExists");
    let tried = api
        .patch(
            &format!("{path}?dryRun=All"),
            &json!({"spec": {"cron": "@hourly"}}),
        )
        .await
        .ok();
    assert_eq!((tried.generation(), tried.version()), (2, stored.version()));
    api.delete(&format!("{path}?dryRun=All")).await.ok();
    assert_eq!(api.get(&path).await.ok(), stored);
}

pub(super) async fn unknown_fields(api: &Api, release: Release) {
    let mut object = function("strict");
    object.put(
        "/spec/podspec",
        json!({"containers": [{"name": "a", "imag": "b"}]}),
    );
    let pruned = try_out(api, &object, "").await;
    assert_eq!(
        pruned.ok().at("/spec/podspec/containers"),
        &json!([{"name": "a"}])
    );
    assert_eq!(
        pruned.headers["warning"],
        r#"299 - "unknown field \"spec.podspec.containers[0].imag\"""#
    );
    assert!(
        !try_out(api, &object, "fieldValidation=Ignore")
            .await
            .headers
            .contains_key("warning")
    );
    let refused = try_out(api, &object, "fieldValidation=Strict").await;
    assert_refused(&refused, 400, "BadRequest");
    assert!(
        refused
            .json()
            .text("/message")
            .ends_with(r#"strict decoding error: unknown field "spec.podspec.containers[0].imag""#)
    );
    let (path, _) = create(api, &function("strict")).await;
    for (patch, since) in [
        (json!({"spec": {"streaming": {}}}), Release::V1_26),
        (json!({"status": {}}), Release::V1_24),
    ] {
        let status = api
            .patch(&format!("{path}?fieldValidation=Strict"), &patch)
            .await
            .status;
        assert_eq!(status, if release >= since { 200 } else { 422 }, "{patch}");
    }
}

pub(super) async fn package_status(api: &Api, release: Release) {
    let mut object = package("status", "deployment", "code");
    object.discard("/spec/environment/namespace");
    let (path, stored) = create(api, &object).await;
    assert_eq!(stored.at("/spec/source"), &json!({"checksum": {}}));
    let failed = json!({"spec": {"buildcmd": "make"}, "status": {"buildstatus": "failed"}});
    let through_status = api.patch(&format!("{path}/status"), &failed).await;
    if release >= Release::V1_25 {
        assert!(!stored.has("/status"));
        let written = through_status.ok();
        assert_eq!(
            (
                written.text("/status/buildstatus"),
                written.generation(),
                written.has("/spec/buildcmd")
            ),
            ("failed", 1, false)
        );
        assert_eq!(
            api.patch(&path, &json!({"status": {"buildstatus": "none"}}))
                .await
                .ok()
                .version(),
            written.version()
        );
        let emptied = api
            .patch(
                &format!("{path}/status"),
                &json!({"status": {"buildstatus": null}}),
            )
            .await;
        assert_eq!(emptied.ok().text("/status/buildstatus"), "pending");
        let foreign = api
            .patch(
                &format!("{path}/status"),
                &json!({"metadata": {"uid": "other"}, "status": {"buildlog": "x"}}),
            )
            .await;
        assert_eq!(foreign.ok().uid(), stored.uid());
    } else {
        assert_eq!(stored.text("/status/buildstatus"), "none");
        assert_refused(&through_status, 404, "NotFound");
        assert_eq!(
            api.patch(&path, &json!({"status": {"buildstatus": "failed"}}))
                .await
                .ok()
                .generation(),
            2
        );
        object.put("/metadata/name", "empty-status");
        object.put("/status", json!({}));
        assert_eq!(
            try_out(api, &object, "")
                .await
                .ok()
                .text("/status/buildstatus"),
            "pending"
        );
    }
}

pub(super) async fn admission(api: &Api, release: Release) {
    let is_admitted = async |object: &Value| try_out(api, object, "").await.status == 201;
    for (size, expected) in [(LITERAL_LIMIT, true), (LITERAL_LIMIT + 1, false)] {
        assert_eq!(
            is_admitted(&package("large", "source", vec![0; size as usize])).await,
            expected,
            "{size}"
        );
    }
    let mut elsewhere = function("elsewhere");
    elsewhere.put("/spec/environment/namespace", "other");
    assert_eq!(is_admitted(&elsewhere).await, release < Release::V1_24);

    let has_new_rules = release >= Release::V1_25;
    let mut blank = function("blank");
    blank.put("/spec/environment/name", "");
    assert_eq!(is_admitted(&blank).await, !has_new_rules);
    blank.discard("/spec/environment/name");
    assert_eq!(is_admitted(&blank).await, has_new_rules);
    let mut prefixed = trigger("prefixed", "", "f");
    prefixed.put("/spec/prefix", "/a");
    assert!(is_admitted(&prefixed).await);
    prefixed.discard("/spec/relativeurl");
    assert_eq!(is_admitted(&prefixed).await, !has_new_rules);
    assert_eq!(
        is_admitted(&trigger("reserved", "/_version", "f")).await,
        !has_new_rules
    );
    let grace = try_out(api, &environment("grace", SHELL), "")
        .await
        .ok()
        .integer("/spec/terminationGracePeriod");
    assert_eq!(grace, if release == Release::Main { 90 } else { 0 });
}

pub(super) async fn deletion(api: &Api) {
    let (path, stored) = create(api, &environment("deleted", SHELL)).await;
    let delete_if = async |preconditions: Value| {
        send(
            api.request(Method::DELETE, &path)
                .json(&json!({"preconditions": preconditions})),
        )
        .await
    };
    assert_refused(&delete_if(json!({"uid": "other"})).await, 409, "Conflict");
    assert_refused(
        &delete_if(json!({"resourceVersion": "1"})).await,
        409,
        "Conflict",
    );
    let done = delete_if(json!({"uid": stored.uid(), "resourceVersion": stored.version()}))
        .await
        .ok();
    assert_eq!(
        (done.text("/status"), done.text("/details/uid")),
        ("Success", stored.uid())
    );
    assert_refused(&api.delete(&path).await, 404, "NotFound");

    let mut guarded = environment("guarded", SHELL);
    guarded.put("/metadata/finalizers", json!(["example.com/guard"]));
    let (path, _) = create(api, &guarded).await;
    let dying = api.delete(&path).await.ok();
    assert!(dying.has("/metadata/deletionTimestamp") && dying.generation() == 2);
    assert_eq!(api.post(&collection(&guarded), &guarded).await.status, 409);
    api.patch(&path, &json!({"metadata": {"finalizers": null}}))
        .await
        .ok();
    assert_eq!(api.get(&path).await.status, 404);
}
