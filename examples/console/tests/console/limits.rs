//! The limits, and the options that change them.

use fission_sdk::sandbox::{Sandbox, Service};
use reqwest::Method;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::support::{Console, Reply, TIMEOUT, TOKEN, World, program_for, zip};

async fn world_with(arguments: &[&str]) -> World {
    World::on(Sandbox::start().await.unwrap(), arguments).await
}

#[tokio::test]
async fn a_body_over_its_limit_is_refused() {
    for (arguments, json_limit, zip_limit) in [
        (&[][..], 8, 32),
        (&["--max-json=9", "--max-upload=1"], 9, 1),
    ] {
        let world = world_with(arguments).await;
        for (content_type, limit) in [
            ("application/json", json_limit),
            ("application/zip", zip_limit),
        ] {
            let send = |length| {
                let request = world.api.request(Method::POST, "functions");
                Reply::of(
                    request
                        .header("content-type", content_type)
                        .body(vec![b'x'; length]),
                )
            };
            send(limit << 20).await.expect(400);
            let error = send((limit << 20) + 1).await.error(413);
            assert!(error.contains(&format!("{limit} MiB")), "{error}");
        }
    }
}

#[tokio::test]
async fn options_bound_what_is_unpacked_shown_and_followed() {
    let world = world_with(&["--max-unpacked=2", "--max-shown=1", "--max-streams=1"]).await;
    let api = &world.api;
    let create = |length| {
        let files = zip(&[("main.sh", b"echo hi"), ("long.txt", &vec![b'a'; length])]);
        api.upload(Method::POST, "functions?name=long", files)
    };
    create(2 << 20).await.expect(413);
    create((1 << 20) + 1).await.expect(201);
    let error = api
        .get("functions/long/code?file=long.txt")
        .await
        .error(400);
    assert!(error.contains("1 MiB"), "{error}");

    let _only = api.follow("events").await;
    api.get("events").await.expect(429);
}

#[tokio::test]
async fn a_body_that_stops_coming_is_given_up() {
    let world = world_with(&["--body-timeout=10ms"]).await;
    let address = world.console.origin.trim_start_matches("http://");
    let mut connection = TcpStream::connect(address).await.unwrap();
    let head = format!(
        "POST /api/functions HTTP/1.1\r\nhost: console\r\nauthorization: Bearer {TOKEN}\r\ncontent-length: 2\r\n\r\n"
    );
    connection.write_all(head.as_bytes()).await.unwrap();
    let mut status = [0; 12];
    connection.read_exact(&mut status).await.unwrap();
    assert_eq!(&status, b"HTTP/1.1 408");
}

#[tokio::test]
async fn a_build_that_outlasts_its_timeout_is_undone() {
    let world = world_with(&["--build-timeout=10ms"]).await;
    let (finish, finished) = std::sync::mpsc::channel::<()>();
    let finished = std::sync::Mutex::new(finished);
    world.sandbox.register_builder("slow-builder", move |_| {
        Err(format!("{:?}", finished.lock().unwrap().recv()))
    });
    let environment =
        json!({"name": "sh", "language": "shell", "builder": "example.test/slow-builder"});
    world
        .api
        .post("environments", environment)
        .await
        .expect(201);
    let function = json!({"name": "slow", "environment": "sh", "code": "echo", "build": true});
    world.api.post("functions", function).await.expect(504);
    drop(finish);
    assert_eq!(world.object_count("default").await, 1);
}

#[tokio::test]
async fn a_connection_that_asks_nothing_is_closed() {
    let world = world_with(&["--idle-timeout=1s"]).await;
    let address = world.console.origin.trim_start_matches("http://");
    for sent in [
        "",
        "GET /hea",
        "GET /health HTTP/1.1\r\nhost: console\r\n\r\n",
    ] {
        let mut connection = TcpStream::connect(address).await.unwrap();
        connection.write_all(sent.as_bytes()).await.unwrap();
        let mut reply = Vec::new();
        let closing = tokio::time::timeout(TIMEOUT, connection.read_to_end(&mut reply));
        closing.await.unwrap().unwrap();
    }
}

#[tokio::test]
async fn streams_of_one_namespace_share_its_watches() {
    let world = World::start().await;
    let mut first = world.api.follow("events").await;
    world.api.create("early", "hi").await;
    first.until("early").await;
    world.sandbox.clear_requests();
    let others = futures::future::join_all((0..40).map(|_| world.api.follow("events"))).await;
    let environment = json!({"name": "late", "language": "shell"});
    world
        .api
        .post("environments", environment)
        .await
        .expect(201);
    for mut events in others {
        events.until("late").await;
    }
    let requests = world.sandbox.requests();
    let to_cluster = requests
        .iter()
        .filter(|it| it.service() == Service::Kubernetes);
    assert!(
        to_cluster
            .filter(|it| it.path().contains("timetriggers"))
            .count()
            < 10
    );
}

#[cfg(unix)]
#[tokio::test]
async fn one_tokens_logs_leave_sockets_for_others() {
    let world = World::start().await;
    world.api.create("hello", "hi").await;
    let plain = program_for(&world.sandbox);
    let settings = plain.as_std().get_envs();
    let mut limited = tokio::process::Command::new("sh");
    limited
        .args(["-c", r#"ulimit -n 128 && exec "$@""#, "sh"])
        .arg(plain.as_std().get_program())
        .args(plain.as_std().get_args())
        .env_clear()
        .envs(settings.filter_map(|(name, value)| Some((name, value?))))
        .stdout(std::process::Stdio::piped())
        .kill_on_drop(true);
    let console = Console::start(&mut limited).await;
    let (api, path) = (console.api(TOKEN), "functions/hello/logs?follow=true");
    let _open = futures::future::join_all((0..8).map(|_| api.follow(path))).await;
    assert!(api.get(path).await.error(429).contains("share"));
    assert_eq!(api.answer("hello").await, "hi");
}
