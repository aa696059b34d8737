use fission_types::Release;
use futures::{Stream, StreamExt as _};
use reqwest::Method;
use serde_json::{Value, json};

use super::QUIET;
use crate::tests::support::*;
use crate::wire::lines;

fn names(list: &Value, pointer: &str) -> Vec<String> {
    list.items(pointer)
        .iter()
        .map(|item| [item.name(), item.text("/name")].concat())
        .collect()
}

pub(super) async fn discovery(api: &Api, release: Release) {
    let resources = names(&api.get("/apis/fission.io/v1").await.ok(), "/resources");
    for (resource, since) in [
        ("functions/status", Release::V1_22),
        ("messagequeuetriggers/status", Release::V1_24),
        ("packages/status", Release::V1_25),
        ("fissiontenants", Release::V1_27),
        ("functionversions", Release::Main),
    ] {
        assert_eq!(
            resources.iter().any(|name| name == resource),
            release >= since,
            "{resource}"
        );
    }
    let path = "/openapi/v3/apis/fission.io/v1";
    let schemas = eventually(path, async || {
        Some(api.get(path).await.text).filter(|text| text.contains("\"io.fission.v1.Function\""))
    })
    .await;
    assert_eq!(
        schemas.contains("idleTimeoutSeconds"),
        release >= Release::V1_26
    );
}

pub(super) async fn selectors_and_pages(bench: &Bench) {
    let (api, path) = (&bench.api, format!("{QUIET}/httptriggers"));
    for (name, labels) in [
        ("a", json!({"tier": "web"})),
        ("b", json!({"tier": "db"})),
        ("c", json!({})),
    ] {
        let mut object = trigger(name, "/x", "f");
        object.put("/metadata/labels", labels);
        api.post(&path, &object).await.ok();
    }
    for (query, expected) in [
        ("labelSelector=tier=web", "a"),
        ("labelSelector=tier!=web", "bc"),
        ("labelSelector=tier", "ab"),
        ("labelSelector=!tier", "c"),
        ("labelSelector=tier in (web,db),tier notin (db)", "a"),
        ("fieldSelector=metadata.name=b", "b"),
    ] {
        assert_eq!(
            names(&api.get(&format!("{path}?{query}")).await.ok(), "/items").concat(),
            expected,
            "{query}"
        );
    }
    for query in [
        "labelSelector=tier in (",
        "fieldSelector=spec.host=a",
        "continue=nonsense",
    ] {
        assert_eq!(
            api.get(&format!("{path}?{query}")).await.status,
            400,
            "{query}"
        );
    }

    let first = api.get(&format!("{path}?limit=2")).await.ok();
    api.delete(&format!("{path}/c")).await.ok();
    api.post(&path, &trigger("d", "/x", "f")).await.ok();
    let next = format!(
        "{path}?limit=2&continue={}",
        first.text("/metadata/continue")
    );
    let second = api.get(&next).await.ok();
    assert_eq!(
        [
            names(&first, "/items").concat(),
            names(&second, "/items").concat()
        ],
        ["ab", "c"]
    );
    assert_eq!(
        (second.at("/metadata/continue"), second.version()),
        (&json!(""), first.version())
    );
    bench.sandbox.expire_watches().await.unwrap();
    assert_eq!(api.get(&next).await.status, 410);

    let metadata = async |query: &str| {
        let request = api.request(Method::GET, &format!("{path}?{query}"));
        send(request.header(
            "accept",
            "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1",
        ))
        .await
        .ok()
    };
    let list = metadata("limit=1").await;
    assert_eq!(
        (list.text("/items/0/kind"), list.has("/items/0/spec")),
        ("PartialObjectMetadata", false)
    );
    assert_eq!(
        metadata("labelSelector=absent").await.get("items"),
        Some(&Value::Null)
    );
}

/// Each event's type, with its object's name or its error's code.
async fn watch(api: &Api, query: &str) -> impl Stream<Item = String> + Unpin + use<> {
    let request = api.request(
        Method::GET,
        &format!("{QUIET}/environments?watch=true&{query}"),
    );
    let events = lines(streamed_reply(request.send().await.unwrap()).into_body());
    Box::pin(events.map(|line| {
        let event: Value = serde_json::from_str(&line).unwrap();
        let code = event
            .at("/object/code")
            .as_u64()
            .map(|code| code.to_string());
        format!(
            "{} {}",
            event.text("/type"),
            code.as_deref().unwrap_or(event.at("/object").name())
        )
    }))
}

pub(super) async fn watches(bench: &Bench) {
    let (api, path) = (&bench.api, format!("{QUIET}/environments"));
    let start = format!("resourceVersion={}", api.get(&path).await.ok().version());
    api.post(&path, &environment("seen", SHELL)).await.ok();
    let mut fresh = watch(api, "fieldSelector=metadata.name=seen").await;
    assert_eq!(fresh.next().await.unwrap(), "ADDED seen");
    for label in [json!("yes"), json!(null)] {
        api.patch(
            &format!("{path}/seen"),
            &json!({"metadata": {"labels": {"shown": label}}}),
        )
        .await
        .ok();
    }
    api.delete(&format!("{path}/seen")).await.ok();
    let resumed: Vec<_> = watch(api, &start).await.take(4).collect().await;
    assert_eq!(
        resumed,
        [
            "ADDED seen",
            "MODIFIED seen",
            "MODIFIED seen",
            "DELETED seen"
        ]
    );
    let selected: Vec<_> = watch(api, &format!("{start}&labelSelector=shown"))
        .await
        .take(2)
        .collect()
        .await;
    assert_eq!(selected, ["ADDED seen", "DELETED seen"]);

    assert_eq!(
        fresh.by_ref().take(3).collect::<Vec<_>>().await,
        resumed[1..]
    );
    bench.sandbox.expire_watches().await.unwrap();
    assert_eq!(fresh.collect::<Vec<_>>().await, ["ERROR 410"]);
    assert_eq!(
        watch(api, &start).await.collect::<Vec<_>>().await,
        ["ERROR 410"]
    );
    let mut renewed = watch(
        api,
        &format!("resourceVersion={}", api.get(&path).await.ok().version()),
    )
    .await;
    api.post(&path, &environment("later", SHELL)).await.ok();
    assert_eq!(renewed.next().await.unwrap(), "ADDED later");
}

fn streamed_reply(reply: reqwest::Response) -> crate::wire::Response {
    http::Response::from(reply).map(axum::body::Body::new)
}
