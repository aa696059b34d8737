//! Creating, showing, cloning, deleting and expiring functions.

use std::time::{Duration, SystemTime};

use fission_sdk::k8s_openapi::jiff::Timestamp;
use fission_sdk::project::expiry_of;
use fission_sdk::sandbox::{Fault, Sandbox, Service};
use fission_sdk::types::{Kind, Release};
use reqwest::Method;
use serde_json::json;

use crate::support::{Console, Reply, TOKEN, World, eventually, program_for, shell, with, zip};

#[tokio::test]
async fn a_function_lives_and_goes_on_every_release() {
    for release in [
        Release::V1_22,
        Release::V1_23,
        Release::V1_27,
        Release::Main,
    ] {
        let world = World::on(
            Sandbox::builder()
                .with_release(release)
                .start()
                .await
                .unwrap(),
            &[],
        )
        .await;
        let api = &world.api;
        api.post(
            "environments",
            json!({"name": "sh", "image": "ghcr.io/fission/binary-env"}),
        )
        .await
        .expect(201);
        api.post(
            "functions",
            json!({"name": "hello", "environment": "sh", "code": "echo one\n"}),
        )
        .await
        .expect(201);

        let shown = api.get("functions/hello").await.expect(200);
        let expected = json!({"name": "hello", "environment": "sh", "code": "echo one\n", "route": "/hello", "methods": ["GET"], "status": "ready"});
        assert_eq!(with(shown.clone(), expected), shown);
        assert_eq!(api.get("functions").await.expect(200)[0]["route"], "/hello");
        assert_eq!(
            api.get("httptriggers").await.expect(200)[0]["function"],
            "hello"
        );
        assert_eq!(
            api.names("packages").await,
            [shown["package"].as_str().unwrap()]
        );
        assert_eq!(api.answer("hello").await, "one");

        let edited = api
            .put("functions/hello/code", json!({"code": "echo two\n"}))
            .await
            .expect(200);
        assert_eq!(edited["updated"], true);
        let packages = world.objects(Kind::Package, "default").await;
        let package = packages
            .iter()
            .find(|package| edited["package"] == package.name())
            .unwrap();
        assert_eq!(
            edited["package_resourceversion"],
            package.resource_version().unwrap()
        );
        assert_eq!(api.answer("hello").await, "two", "{release}");

        api.post(
            "timetriggers",
            json!({"function": "hello", "cron": "@daily"}),
        )
        .await
        .expect(201);
        api.delete("functions/hello").await.expect(200);
        api.get("functions/hello").await.expect(404);
        api.delete("functions/hello").await.expect(404);
        assert_eq!(api.names("environments").await, ["sh"]);
        assert_eq!(world.object_count("default").await, 1);
    }
}

#[tokio::test]
async fn a_refused_function_leaves_nothing() {
    let world = World::start().await;
    let api = &world.api;
    let longest = "n".repeat(57);
    let created = api
        .post(
            "functions",
            with(
                shell(&longest, "one"),
                json!({"route": "a/b", "methods": ["post"]}),
            ),
        )
        .await
        .expect(201);
    assert_eq!(
        (&created["route"], &created["methods"]),
        (&json!("/a/b"), &json!(["POST"]))
    );
    let before = world.object_count("default").await;

    for (status, change) in [
        (400, json!({"name": "n".repeat(58)})),
        (400, json!({"name": "Upper"})),
        (400, json!({"name": "a.b"})),
        (400, json!({"name": null})),
        (400, json!({"name": 7})),
        (400, json!({"code": ""})),
        (400, json!({"language": "cobol"})),
        (400, json!({"language": null})),
        (400, json!({"environment": "absent"})),
        (400, json!({"methods": ["FETCH"]})),
        (400, json!({"methods": "GET"})),
        (400, json!({"variables": {"SIZE": 4}})),
        (400, json!({"route": "/"})),
        (400, json!({"route": "/{open"})),
        (400, json!({"ttl": "soon"})),
        (400, json!({"ttl": -1})),
        (400, json!({"ttl": 1e18})),
        (400, json!({"executor": "container"})),
        (400, json!({"podspec": {}})),
        (409, json!({"name": longest})),
        (409, json!({"route": "/a/b", "methods": ["POST"]})),
    ] {
        let reply = api
            .post("functions", with(shell("other", "two"), change.clone()))
            .await;
        assert_eq!(reply.status, status, "{change}: {}", reply.body);
        reply.expect(status);
    }
    for body in ["{", "[]", "7"] {
        Reply::of(api.request(Method::POST, "functions").body(body))
            .await
            .expect(400);
    }
    let broken = json!({"name": "other", "language": "python", "code": "import os\ndef main(:\n"});
    let diagnostic = api.post("functions", broken).await.expect(400)["diagnostics"][0].take();
    assert_eq!(
        (&diagnostic["severity"], &diagnostic["line"]),
        (&json!("error"), &json!(2))
    );

    world
        .sandbox
        .inject(Fault::status(403).on_method("POST").on_path("httptriggers"));
    api.post("functions", shell("other", "two"))
        .await
        .expect(502);
    assert_eq!(world.object_count("default").await, before);
}

#[tokio::test]
async fn a_write_runs_to_its_end_when_the_caller_hangs_up() {
    let world = World::start().await;
    let held = world.sandbox.inject(
        Fault::hold_reply()
            .on(Service::Kubernetes)
            .on_method("POST")
            .on_path("packages"),
    );
    tokio::select! {
        reply = world.api.post("functions", shell("hello", "whole")) => panic!("{reply:?}"),
        _ = held.reached() => {}
    }
    // By the end of another exchange the console has seen the connection close.
    world.api.get("functions/hello").await.expect(404);
    held.release();
    eventually("the route", async || {
        (world.api.invoke("hello", json!({})).await.body["response_raw"] == "whole\n").then_some(())
    })
    .await;
    eventually("its trigger", async || {
        (world.api.names("httptriggers").await == ["hello"]).then_some(())
    })
    .await;
}

#[tokio::test]
async fn scratch_objects_stay_out_of_lists_and_events() {
    let world = World::start().await;
    let api = &world.api;
    let code = |answer| json!({"code": format!("def main():\n    return '{answer}'\n")});
    let function = json!({"name": "hello", "language": "python", "executor": "newdeploy"});
    api.post("functions", with(function, code("old")))
        .await
        .expect(201);
    let mut events = api.follow("events").await;
    let switch = Fault::hold().on_method("PUT").on_path("functions/hello");
    let held = world.sandbox.inject(switch.times(1));
    let look = async {
        held.reached().await;
        let stored = world.objects(Kind::Function, "default").await;
        let mut names = stored.iter().map(|function| function.name());
        let scratch = names.find(|name| *name != "hello").unwrap().to_owned();
        assert_eq!(api.names("functions").await, ["hello"]);
        assert_eq!(api.names("environments").await.len(), 1);
        let routes = api.get("httptriggers").await.expect(200);
        assert_eq!(routes[0]["function"], "hello");
        held.release();
        scratch
    };
    let (reply, scratch) = tokio::join!(api.put("functions/hello/code", code("new")), look);
    reply.expect(200);
    api.create("last", "hi").await;
    let seen = events.until(r#""kind":"Function","name":"last""#).await;
    assert!(!seen.contains(&scratch), "{seen}");
}

#[tokio::test]
async fn of_several_who_create_one_name_one_wins() {
    let world = World::start().await;
    let answers = ["a", "a", "b", "c"];
    let replies = futures::future::join_all(
        answers.map(|answer| world.api.post("functions", shell("same", answer))),
    )
    .await;
    let mut statuses: Vec<_> = replies.iter().map(|reply| reply.status).collect();
    let winner = statuses.iter().position(|status| *status == 201);
    statuses.sort_unstable();
    assert_eq!(statuses, [201, 409, 409, 409], "{replies:?}");
    assert_eq!(world.api.answer("same").await, answers[winner.unwrap()]);
    assert_eq!(world.object_count("default").await, 4);
}

#[tokio::test]
async fn a_zip_is_uploaded_as_it_is_or_in_a_form() {
    let world = World::start().await;
    let api = &world.api;
    let archive = zip(&[("main.sh", b"echo zipped\n"), ("notes.txt", b"kept")]);
    api.upload(
        Method::POST,
        "functions?name=plain&methods=GET&methods=PUT&timeout=30&build=false",
        archive.clone(),
    )
    .await
    .expect(201);
    assert_eq!(
        api.get("functions/plain").await.expect(200)["methods"],
        json!(["GET", "PUT"])
    );
    // Only a runtime that passes variables on takes any, so the refusal shows that they were read.
    let with_variables = "functions?name=a&variables=%7B%22A%22:%221%22%7D";
    let reply = api
        .upload(Method::POST, with_variables, archive.clone())
        .await;
    assert!(
        reply
            .error(400)
            .contains("never passes environment variables")
    );
    for query in ["name=a&name=b", "name=a&build=on", "name=a&methods=GET,PUT"] {
        api.upload(Method::POST, &format!("functions?{query}"), archive.clone())
            .await
            .expect(400);
    }

    let form = [
        b"--edge\r\ncontent-disposition: form-data; name=\"name\"\r\n\r\nformed\r\n".as_slice(),
        b"--edge\r\ncontent-disposition: form-data; name=\"file\"; filename=\"code.zip\"\r\n\r\n",
        &archive,
        b"\r\n--edge--\r\n",
    ];
    let request = api
        .request(Method::POST, "functions")
        .header("content-type", "multipart/form-data; boundary=edge");
    Reply::of(request.body(form.concat())).await.expect(201);
    assert_eq!(
        [api.answer("plain").await, api.answer("formed").await],
        ["zipped", "zipped"]
    );

    api.upload(
        Method::POST,
        "functions?name=cut&language=shell",
        archive[..40].to_vec(),
    )
    .await
    .expect(400);
    api.upload(
        Method::PUT,
        "functions/plain/code",
        zip(&[("main.sh", b"echo anew\n")]),
    )
    .await
    .expect(200);
    assert_eq!(api.answer("plain").await, "anew");
}

#[tokio::test]
async fn a_clone_stands_by_itself() {
    let world = World::start().await;
    let api = &world.api;
    let original = api
        .post(
            "functions",
            with(shell("first", "one"), json!({"methods": ["PUT"]})),
        )
        .await
        .expect(201);
    let copy = api
        .post("functions/first/clone", json!({"new_name": "second"}))
        .await
        .expect(201);
    let expected =
        json!({"cloned_from": "first", "name": "second", "route": "/second", "methods": ["PUT"]});
    assert_eq!(with(copy.clone(), expected), copy);
    assert_ne!(copy["package"].as_str().unwrap(), original["package"]);
    let routed = api
        .post(
            "functions/first/clone",
            json!({"new_name": "third", "route": "else"}),
        )
        .await
        .expect(201);
    assert_eq!(routed["route"], "/else");

    api.post("functions/first/clone", json!({}))
        .await
        .expect(400);
    api.post("functions/first/clone", json!({"new_name": "n".repeat(58)}))
        .await
        .expect(400);
    api.post("functions/absent/clone", json!({"new_name": "fourth"}))
        .await
        .expect(404);
    api.post("functions/first/clone", json!({"new_name": "second"}))
        .await
        .expect(409);
    api.post("functions/first/clone", json!({"new_name": "first"}))
        .await
        .expect(409);

    api.put("functions/third/code", json!({"code": "echo three"}))
        .await
        .expect(200);
    assert_eq!(api.answer("first").await, "one");
    api.delete("functions/first").await.expect(200);
    assert_eq!(
        [api.answer("second").await, api.answer("third").await],
        ["one", "three"]
    );
}

#[tokio::test]
async fn variables_reach_their_function_alone() {
    let world = World::start().await;
    let api = &world.api;
    api.create_mirror("one", json!({"variables": {"COLOUR": "red"}}))
        .await;
    api.create_mirror("two", json!({})).await;
    assert_eq!(
        api.seen_by("one", json!({})).await["variables"]["COLOUR"],
        "red"
    );

    api.put(
        "functions/two/variables",
        json!({"variables": {"SIZE": "4"}}),
    )
    .await
    .expect(200);
    assert_eq!(
        api.get("functions/two/variables").await.expect(200),
        json!({"variables": {"SIZE": "4"}})
    );
    let seen = api.seen_by("two", json!({})).await["variables"].take();
    assert_eq!(
        (&seen["SIZE"], &seen["COLOUR"]),
        (&json!("4"), &json!(null))
    );

    api.put("functions/one/variables", json!({"variables": {}}))
        .await
        .expect(200);
    assert_eq!(
        api.seen_by("one", json!({})).await["variables"]["COLOUR"],
        json!(null)
    );
    api.put(
        "functions/one/variables",
        json!({"variables": {"no spaces": "1"}}),
    )
    .await
    .expect(400);
    api.put("functions/one/variables", json!({}))
        .await
        .expect(400);
    api.put("functions/absent/variables", json!({"variables": {}}))
        .await
        .expect(404);
}

#[tokio::test]
async fn a_lifetime_counts_from_the_end_of_the_deploy() {
    let world = World::start().await;
    let held = world
        .sandbox
        .inject(Fault::hold().on_method("POST").on_path("httptriggers"));
    let creating = world
        .api
        .post("functions", with(shell("slow", "hi"), json!({"ttl": "1h"})));
    let hour = Duration::from_secs(3600);

    let (created, resumed) = tokio::join!(creating, async {
        held.reached().await;
        // A console that is killed now must not leave it for good.
        let function = world.objects(Kind::Function, "default").await.remove(0);
        assert!(expiry_of(&function).is_some());
        let resumed = SystemTime::now();
        held.release();
        resumed
    });
    let end: Timestamp = created.expect(201)["expires_at"]
        .as_str()
        .unwrap()
        .parse()
        .unwrap();
    let end = std::time::SystemTime::from(end);
    // The time is kept in whole milliseconds.
    let rounding = Duration::from_millis(1);
    assert!(resumed + hour - rounding <= end && end <= SystemTime::now() + hour + rounding);
}

#[tokio::test]
async fn a_function_expires_even_across_a_restart() {
    let mut world = World::start().await;
    let lasting = |name| with(shell(name, "hi"), json!({"ttl": "1h"}));
    for name in ["brief", "later", "spared"] {
        assert!(
            world.api.post("functions", lasting(name)).await.expect(201)["expires_at"].is_string()
        );
    }
    assert!(
        world
            .api
            .put("functions/spared/ttl", json!({"ttl": null}))
            .await
            .expect(200)["expires_at"]
            .is_null()
    );
    world
        .api
        .put("functions/brief/ttl", json!({"ttl": 1}))
        .await;
    eventually("the expiry", async || {
        (world.api.names("environments").await == ["later", "spared"]).then_some(())
    })
    .await;

    // The first console is gone before this time is up, or even set.
    world.console.process.kill().await.unwrap();
    let later = fission_sdk::Fission::new(world.client.clone()).function("later");
    later.set_expiry(Some(SystemTime::now())).await.unwrap();
    assert_eq!(world.objects(Kind::Function, "default").await.len(), 2);
    let restarted = Console::start(&mut program_for(&world.sandbox)).await;
    eventually("the removal", async || {
        (world.object_count("default").await == 4).then_some(())
    })
    .await;
    assert_eq!(restarted.api(TOKEN).names("functions").await, ["spared"]);
}
