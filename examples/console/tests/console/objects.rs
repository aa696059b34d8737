//! Environments, and time, queue and watch triggers.

use fission_sdk::types::Kind;
use serde_json::json;

use crate::support::{World, with};

#[tokio::test]
async fn an_environment_is_created_and_deleted_unless_it_is_in_use() {
    let world = World::start().await;
    let api = &world.api;
    let environment = json!({"name": "sh", "image": "ghcr.io/fission/binary-env", "poolsize": 2, "image_pull_secret": "registry"});
    assert_eq!(
        api.post("environments", environment.clone())
            .await
            .expect(201)["language"],
        "binary"
    );
    let stored = world.objects(Kind::Environment, "default").await.remove(0);
    assert_eq!(
        (
            stored.get("/spec/poolsize"),
            stored.text("/spec/imagepullsecret")
        ),
        (Some(&json!(2)), Some("registry"))
    );
    api.post("environments", environment).await.expect(409);
    api.post("environments", json!({"name": "bare"}))
        .await
        .expect(400);
    api.post(
        "environments",
        json!({"name": "odd", "language": "shell", "version": 9}),
    )
    .await
    .expect(400);
    assert_eq!(
        api.post("environments", json!({"name": "perl", "language": "perl"}))
            .await
            .expect(201)["version"],
        1
    );

    api.post(
        "functions",
        json!({"name": "user", "environment": "sh", "code": "echo"}),
    )
    .await
    .expect(201);
    api.delete("environments/sh").await.expect(409);
    api.delete("functions/user").await.expect(200);
    api.delete("environments/sh").await.expect(200);
    api.delete("environments/sh").await.expect(404);
    assert_eq!(api.names("environments").await, ["perl"]);
}

#[tokio::test]
async fn each_kind_of_trigger_is_created_listed_and_deleted() {
    let world = World::start().await;
    let api = &world.api;
    api.create("hello", "hi").await;
    for (collection, good, bad) in [
        (
            "timetriggers",
            json!({"cron": "0 9 * * *"}),
            json!({"cron": "0 25 * * *"}),
        ),
        (
            "mqtriggers",
            json!({"topic": "orders", "type": "redis"}),
            json!({"type": "pigeon"}),
        ),
        (
            "watchtriggers",
            json!({"type": "service"}),
            json!({"type": "secret"}),
        ),
    ] {
        let trigger = with(good, json!({"name": "first", "function": "hello"}));
        api.post(collection, with(trigger.clone(), bad))
            .await
            .expect(400);
        api.post(
            collection,
            with(trigger.clone(), json!({"function": "absent"})),
        )
        .await
        .expect(404);
        api.post(collection, trigger.clone()).await.expect(201);
        api.post(collection, trigger.clone()).await.expect(409);
        let listed = api.get(collection).await.expect(200)[0].take();
        assert_eq!(with(listed.clone(), trigger.clone()), listed);

        let unnamed = api
            .post(collection, with(trigger, json!({"name": null})))
            .await
            .expect(201);
        api.delete(&format!("{collection}/first")).await.expect(200);
        api.delete(&format!("{collection}/first")).await.expect(404);
        assert_eq!(
            api.names(collection).await,
            [unnamed["name"].as_str().unwrap()]
        );
    }
    assert_eq!(
        api.names("messagequeuetriggers").await.len()
            + api.names("kuberneteswatchtriggers").await.len(),
        2
    );
    api.delete("functions/hello").await.expect(200);
    assert_eq!(world.object_count("default").await, 0);
}

#[tokio::test]
async fn a_cron_line_gives_its_next_runs() {
    let world = World::start().await;
    let runs = world
        .api
        .get("cron?expression=30+9+1+1+*")
        .await
        .expect(200)["next_runs"]
        .take();
    let days: Vec<_> = runs
        .as_array()
        .unwrap()
        .iter()
        .map(|run| &run.as_str().unwrap()[4..])
        .collect();
    assert_eq!(days, ["-01-01T09:30:00.000Z"; 5]);
    world.api.get("cron?expression=often").await.expect(400);
    world.api.get("cron").await.expect(400);
}

#[tokio::test]
async fn an_interval_counts_from_the_triggers_creation() {
    use fission_sdk::k8s_openapi::jiff::Timestamp;

    let world = World::start().await;
    world.api.create("hello", "hi").await;
    let timer = json!({"function": "hello", "cron": "@every 1h"});
    world.api.post("timetriggers", timer).await.expect(201);
    tokio::time::sleep(std::time::Duration::from_millis(1100)).await;
    let timer = &world.api.get("timetriggers").await.expect(200)[0];
    let second = |time: &serde_json::Value| {
        time.as_str()
            .unwrap()
            .parse::<Timestamp>()
            .unwrap()
            .as_second()
    };
    assert_eq!(
        second(&timer["next_runs"][0]) - second(&timer["created"]),
        3600
    );
}
