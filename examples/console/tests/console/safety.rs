//! Tokens, headers, and the page's own files.

use serde_json::json;

use crate::support::{Reply, TOKEN, World, crate_folder, http_client};

const ROUTES: &str = "GET session,GET events,POST check,GET cron,GET packages,GET httptriggers,GET unknown,\
    GET functions,POST functions,GET functions/a,DELETE functions/a,GET functions/a/code,PUT functions/a/code,\
    POST functions/a/check,POST functions/a/rollback,POST functions/a/invoke,POST functions/a/clone,\
    GET functions/a/variables,PUT functions/a/variables,PUT functions/a/ttl,GET functions/a/logs,GET functions/a/buildlog,\
    GET environments,POST environments,DELETE environments/a,GET timetriggers,POST timetriggers,DELETE timetriggers/a,\
    GET mqtriggers,POST mqtriggers,DELETE mqtriggers/a,GET watchtriggers,POST watchtriggers,DELETE watchtriggers/a,\
    GET status,DELETE packages/a,PUT functions/a/route,POST functions/a/files,GET functions/a/history,\
    GET metrics,GET usage,POST assistant,OPTIONS functions";

#[tokio::test]
async fn only_health_and_the_page_need_no_token() {
    let world = World::start().await;
    let http = http_client();
    for base in ["", "/console"].map(|base| format!("{}{base}", world.console.origin)) {
        for path in ["health", "api/health"] {
            assert_eq!(
                Reply::of(http.get(format!("{base}/{path}")))
                    .await
                    .expect(200),
                json!({"status": "ok"})
            );
        }
        for (method, path) in ROUTES.split(',').filter_map(|route| route.split_once(' ')) {
            let request = || {
                http.request(
                    method.parse().unwrap(),
                    format!("{base}/api/{path}?token={TOKEN}"),
                )
            };
            for request in [
                request(),
                request().bearer_auth(&TOKEN[1..]),
                request().header("authorization", TOKEN),
            ] {
                let reply = Reply::of(request.header("origin", "https://example.test")).await;
                assert!(
                    !reply
                        .headers
                        .keys()
                        .any(|name| name.as_str().starts_with("access-control-"))
                );
                reply.expect(401);
            }
        }
        let session = Reply::of(http.get(format!("{base}/api/session")).bearer_auth(TOKEN))
            .await
            .expect(200);
        assert_eq!(
            (&session["namespace"], &session["sandbox"]),
            (&json!("default"), &json!(false))
        );
    }
    world.api.get("unknown").await.expect(404);
    world.api.delete("functions").await.expect(405);
    world.api.get("functions/..%2Fsecrets").await.expect(400);
    Reply::of(http.get(format!("{}/Cargo.toml", world.console.origin)))
        .await
        .expect(404);
}

#[tokio::test]
async fn every_file_of_the_page_is_served_under_a_strict_policy() {
    let world = World::start().await;
    let (http, page) = (http_client(), crate_folder().join("page"));
    let mut files = vec![
        (String::new(), page.join("index.html")),
        ("icon.svg".to_owned(), page.join("icon.svg")),
    ];
    for folder in ["scripts", "styles"] {
        let entries = std::fs::read_dir(page.join(folder))
            .unwrap()
            .map(Result::unwrap);
        files.extend(entries.map(|entry| {
            (
                format!("{folder}/{}", entry.file_name().display()),
                entry.path(),
            )
        }));
    }
    files.retain(|(path, _)| !path.ends_with(".d.ts"));
    for (base, (path, file)) in ["", "/console"]
        .iter()
        .flat_map(|base| files.iter().map(move |file| (base, file)))
    {
        let response = http
            .get(format!("{}{base}/{path}", world.console.origin))
            .send()
            .await
            .unwrap();
        let policy = response.headers()["content-security-policy"]
            .to_str()
            .unwrap();
        assert!(
            policy.contains("default-src 'none'")
                && policy.contains("frame-ancestors 'none'")
                && !policy.contains("unsafe")
        );
        assert_eq!(response.headers()["x-content-type-options"], "nosniff");
        assert!(
            response.text().await.unwrap() == std::fs::read_to_string(file).unwrap(),
            "{path} is not embedded"
        );
    }
    let redirected = http
        .get(format!("{}/console", world.console.origin))
        .send()
        .await
        .unwrap();
    assert_eq!(redirected.url().path(), "/console/");
}

#[tokio::test]
async fn a_field_that_a_request_does_not_take_is_refused() {
    let world = World::start().await;
    let api = &world.api;
    api.create("shop", "one").await;
    let typo = api
        .put(
            "functions/shop/code",
            json!({"code": "echo two", "filename": "lib.sh"}),
        )
        .await;
    assert!(typo.error(400).contains("`file`"));
    api.put(
        "functions/shop/code?filename=lib.sh",
        json!({"code": "echo two"}),
    )
    .await
    .expect(400);
    api.put("functions/shop/ttl", json!({"lifetime": 60}))
        .await
        .expect(400);
    api.post("functions/shop/rollback", json!({"revision": 2}))
        .await
        .expect(400);
    api.delete("functions/shop?dry_run=true").await.expect(400);
    let function = json!({"name": "blog", "language": "shell", "code": "echo", "method": "POST"});
    assert!(
        api.post("functions", function)
            .await
            .error(400)
            .contains("`methods`")
    );
    assert_eq!(
        (
            api.answer("shop").await.trim(),
            api.names("functions").await.len()
        ),
        ("one", 1)
    );
}

#[tokio::test]
async fn the_clone_of_a_function_with_no_route_has_none() {
    let world = World::start().await;
    let code = crate::support::literal("echo hi");
    world
        .plant_function("default", "private", code, json!({}))
        .await;
    let copy = world
        .api
        .post("functions/private/clone", json!({"new_name": "copy"}))
        .await;
    assert_eq!(copy.expect(201)["route"], json!(null));
}
