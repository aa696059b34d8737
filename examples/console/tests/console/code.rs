//! Showing, checking, editing, building and rolling back code.

use fission_sdk::client::UploadOptions;
use fission_sdk::package::Archive;
use fission_sdk::sandbox::{Fault, Sandbox};
use reqwest::Method;
use serde_json::{Value, json};

use crate::support::{Api, Reply, World, literal, shell, zip};

async fn edit_if(api: &Api, version: &str, answer: &str) -> Reply {
    let request = api
        .request(Method::PUT, "functions/hello/code")
        .header("if-match", version);
    Reply::of(request.json(&json!({"code": format!("echo {answer}")}))).await
}

#[tokio::test]
async fn another_tools_function_is_shown_edited_and_deleted_however_it_is_stored() {
    let world = World::start().await;
    let api = &world.api;
    let archive = zip(&[
        ("a.txt", b"other"),
        ("image.bin", &[0, 255]),
        ("main.sh", b"echo old\n"),
    ]);
    let stored = world
        .client
        .storage()
        .upload(
            &Archive::from_bytes(archive.clone()),
            UploadOptions::default(),
        )
        .await
        .unwrap();
    for (name, archive) in [
        ("text", literal("echo old\n")),
        ("zip", literal(archive)),
        ("url", json!(stored.to_package_archive())),
    ] {
        world
            .plant_function("default", name, archive, json!({}))
            .await;
        let path = format!("functions/{name}");
        assert_eq!(api.get(&path).await.expect(200)["code"], "echo old\n");
        api.put(&format!("{path}/code"), json!({"code": "echo new\n"}))
            .await
            .expect(200);
        assert_eq!(api.answer(name).await, "new");
    }

    api.put(
        "functions/url/code",
        json!({"file": "b.txt", "code": "added"}),
    )
    .await
    .expect(200);
    assert_eq!(
        api.get("functions/url").await.expect(200)["files"],
        json!(["a.txt", "b.txt", "image.bin", "main.sh"])
    );
    assert_eq!(
        api.get("functions/url/code?file=a.txt").await.expect(200)["code"],
        "other"
    );
    api.put("functions/url/code", json!({"file": "a.txt", "code": ""}))
        .await
        .expect(200);
    assert_eq!(
        api.get("functions/url/code?file=a.txt").await.expect(200)["code"],
        ""
    );
    for incomplete in [json!({"file": "a.txt"}), json!({"code": ""})] {
        api.put("functions/url/code", incomplete).await.expect(400);
    }
    api.get("functions/url/code?file=absent").await.expect(404);
    api.get("functions/url/code?file=image.bin")
        .await
        .expect(400);
    api.put("functions/url/code", json!({"file": "../out", "code": "x"}))
        .await
        .expect(400);

    world
        .plant_function(
            "default",
            "opaque",
            literal(zip(&[("image.bin", &[0, 255])])),
            json!({}),
        )
        .await;
    let opaque = api.get("functions/opaque").await.expect(200);
    assert_eq!(
        (&opaque["code"], &opaque["code_error"]),
        (&json!(""), &json!("its archive holds no source text"))
    );

    for name in api.names("functions").await {
        api.delete(&format!("functions/{name}")).await.expect(200);
    }
    assert_eq!(api.get("packages").await.expect(200), json!([]));
}

#[tokio::test]
async fn two_editors_get_a_conflict_and_no_edit_is_lost() {
    let world = World::start().await;
    let api = &world.api;
    api.create("hello", "start").await;
    let tag = api.get("functions/hello").await.headers["etag"]
        .to_str()
        .unwrap()
        .to_owned();

    let answers = ["a", "b", "c", "d"];
    let replies = futures::future::join_all(answers.map(|answer| edit_if(api, &tag, answer))).await;
    let (won, lost): (Vec<_>, Vec<_>) = answers
        .into_iter()
        .zip(replies)
        .partition(|(_, reply)| reply.status == 200);
    assert_eq!(won.len(), 1, "{won:?} {lost:?}");
    lost.into_iter()
        .for_each(|(_, reply)| drop(reply.expect(409)));
    assert_eq!(api.answer("hello").await, won[0].0);

    Reply::of(
        api.request(Method::DELETE, "functions/hello")
            .header("if-match", &tag),
    )
    .await
    .expect(409);
    let next = edit_if(api, won[0].1.headers["etag"].to_str().unwrap(), "e")
        .await
        .expect(200);
    let package_version = next["package_resourceversion"].as_str().unwrap();
    edit_if(api, package_version, "f").await.expect(200);
    edit_if(api, package_version, "g").await.expect(409);
    edit_if(api, "*", "h").await.expect(200);
}

#[tokio::test]
async fn the_reply_to_each_change_names_the_version_for_the_next() {
    let world = World::start().await;
    let api = &world.api;
    let mut version = api.create_mirror("hello", json!({})).await["version"].take();
    for (method, part, body) in [
        (Method::PUT, "code", json!({"code": "echo two"})),
        (Method::PUT, "code", json!({"code": "echo two"})),
        (Method::PUT, "ttl", json!({"ttl": "1h"})),
        (Method::POST, "rollback", json!({})),
        (Method::PUT, "variables", json!({"variables": {"A": "1"}})),
        (Method::PUT, "code", json!({"code": "echo three"})),
        (Method::PUT, "ttl", json!({})),
    ] {
        let request = api.request(method, &format!("functions/hello/{part}"));
        let reply = Reply::of(request.header("if-match", version.to_string()).json(&body)).await;
        let reply = reply.expect(200);
        assert_eq!([&reply["status"], &reply["route"]], ["ready", "/hello"]);
        version = reply["version"].clone();
    }
    assert_eq!(
        api.get("functions").await.expect(200)[0]["version"],
        version
    );
}

#[tokio::test]
async fn code_is_checked_without_a_write() {
    let world = World::start().await;
    let api = &world.api;
    let files = zip(&[
        ("main.py", b"def main():\n    return 'hi'\n"),
        ("helper.py", b""),
    ]);
    api.upload(Method::POST, "functions?name=hello", files)
        .await
        .expect(201);
    world.sandbox.clear_requests();
    let first_line = |verdict: Value| {
        (
            verdict["ok"] == true,
            verdict["diagnostics"][0]["line"].as_u64(),
        )
    };

    let check = async |path, body| first_line(api.post(path, body).await.expect(200));
    let importing = "import helper\ndef main():\n    return 'hi'\n";
    assert_eq!(
        check("functions/hello/check", json!({"code": importing})).await,
        (true, None)
    );
    assert_eq!(
        check("check", json!({"environment": "hello", "code": importing})).await,
        (false, Some(1))
    );
    assert_eq!(
        check(
            "check",
            json!({"language": "node", "code": "\n\nmodule.exports = (;"})
        )
        .await,
        (false, Some(3))
    );
    api.post("check", json!({"code": "1"})).await.expect(400);
    api.post("functions/absent/check", json!({"code": "1"}))
        .await
        .expect(404);

    let refused = api
        .put("functions/hello/code", json!({"code": "\ndef main(:\n"}))
        .await
        .expect(400);
    assert_eq!(refused["diagnostics"][0]["line"], 2);
    api.put(
        "functions/hello/code",
        json!({"code": importing, "entrypoint": "main.other"}),
    )
    .await
    .expect(400);
    api.put("functions/hello/code", json!({})).await.expect(400);
    api.put("functions/absent/code", json!({"code": "1"}))
        .await
        .expect(404);
    assert_eq!(
        world
            .sandbox
            .requests()
            .iter()
            .filter(|request| request.is_write())
            .count(),
        0
    );
}

#[tokio::test]
async fn edited_source_is_built_and_a_failed_build_keeps_the_old_code() {
    let world = World::start().await;
    let api = &world.api;
    world.sandbox.register_builder("shouting-builder", |build| {
        let source = std::fs::read_to_string(build.source().join("main.sh")).unwrap();
        if source.contains("unbuildable") {
            return Err("the compiler gave up".to_owned());
        }
        std::fs::create_dir_all(build.output()).unwrap();
        std::fs::write(
            build.output().join("main.sh"),
            source.replace("quiet", "LOUD"),
        )
        .unwrap();
        Ok("built it".to_owned())
    });
    api.post(
        "environments",
        json!({"name": "sh", "language": "shell", "builder": "example.test/shouting-builder"}),
    )
    .await
    .expect(201);
    let function =
        json!({"name": "hello", "environment": "sh", "code": "echo quiet one", "build": true});
    assert_eq!(
        api.post("functions", function).await.expect(201)["built"],
        true
    );
    assert_eq!(
        api.get("functions/hello").await.expect(200)["code"],
        "echo quiet one"
    );
    let stored = api.get("functions/hello/buildlog").await.expect(200);
    assert!(
        stored["status"] == "succeeded" && stored["log"].as_str().unwrap().contains("built it"),
        "{stored}"
    );

    let mut builder_log = api.follow("functions/hello/buildlog?follow=true").await;
    api.put("functions/hello/code", json!({"code": "echo quiet two"}))
        .await
        .expect(200);
    assert_eq!(api.answer("hello").await, "LOUD two");
    let failed = api
        .put("functions/hello/code", json!({"code": "echo unbuildable"}))
        .await
        .expect(400);
    assert!(
        failed["log"]
            .as_str()
            .unwrap()
            .contains("the compiler gave up"),
        "{failed}"
    );
    builder_log.until("the compiler gave up").await;
    assert_eq!(api.answer("hello").await, "LOUD two");
}

#[tokio::test]
async fn a_rollback_returns_to_the_code_before() {
    let world = World::start().await;
    let api = &world.api;
    assert_eq!(api.create("hello", "one").await["can_roll_back"], false);
    api.post("functions/hello/rollback", json!({}))
        .await
        .expect(409);
    api.post("functions/absent/rollback", json!({}))
        .await
        .expect(404);
    assert_eq!(
        api.put("functions/hello/code", json!({"code": "echo two"}))
            .await
            .expect(200)["can_roll_back"],
        true
    );
    assert_eq!(api.answer("hello").await, "two");
    assert_eq!(
        api.post("functions/hello/rollback", json!({}))
            .await
            .expect(200)["can_roll_back"],
        false
    );
    assert_eq!(api.answer("hello").await, "one");
}

#[tokio::test]
async fn a_foreign_archive_is_read_only_if_the_operator_allows_it() {
    let host = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let archive = json!({"type": "url", "url": format!("http://{}/", host.local_addr().unwrap())});
    let files = axum::Router::new().fallback(async || "echo from afar");
    tokio::spawn(axum::serve(host, files).into_future());
    for (arguments, expected) in [(&[][..], ""), (&["--allow-foreign-urls"], "echo from afar")] {
        let world = World::on(Sandbox::start().await.unwrap(), arguments).await;
        world
            .plant_function("default", "far", archive.clone(), json!({}))
            .await;
        assert_eq!(
            world.api.get("functions/far").await.expect(200)["code"],
            expected
        );
    }
}

#[tokio::test]
async fn overlapping_writes_of_one_function_take_turns() {
    let world = World::start().await;
    let api = &world.api;
    // The same code has the same package, which the second request must not take back.
    for (method, path, body, status) in [
        (Method::POST, "functions", shell("hello", "one"), 201),
        (
            Method::PUT,
            "functions/hello/code",
            json!({"code": "echo two\n"}),
            200,
        ),
    ] {
        let held = world
            .sandbox
            .inject(Fault::hold().on_method(&method).on_path("/functions"));
        let send = || Reply::of(api.request(method.clone(), path).json(&body));
        let second = async {
            held.reached().await;
            let at_lock = Fault::hold_reply().on_method("GET").on_path("/leases/");
            let at_lock = world.sandbox.inject(at_lock);
            let release = async {
                at_lock.reached().await;
                at_lock.release();
                held.release();
            };
            tokio::join!(send(), release).0
        };
        let (first, second) = tokio::join!(send(), second);
        first.expect(status);
        assert!([200, 409].contains(&second.status), "{second:?}");
        assert_eq!(
            format!("echo {}\n", api.answer("hello").await),
            body["code"]
        );
        assert_eq!(
            api.get("functions/hello").await.expect(200)["status"],
            "ready"
        );
    }
}

#[tokio::test]
async fn a_file_that_nothing_imports_is_parsed_in_its_own_dialect() {
    let world = World::start().await;
    let api = &world.api;
    let python: &[(&str, &[u8])] = &[
        ("main.py", b"def main():\n    return 'hi'\n"),
        ("a.txt", b""),
    ];
    let node: &[(&str, &[u8])] = &[
        ("main.js", b"module.exports = async () => ({status: 200});"),
        ("a.txt", b""),
    ];
    for (name, files) in [("python", python), ("node", node)] {
        let path = format!("functions?name={name}");
        api.upload(Method::POST, &path, zip(files))
            .await
            .expect(201);
    }
    for (name, file, code, is_ok) in [
        ("python", "lib/a.py", "def f(:", false),
        ("python", "lib/a.py", "from . import b", true),
        ("python", "a.txt", "def f(:", true),
        ("node", "a.js", "function (", false),
        ("node", "a.cjs", "function (", false),
        ("node", "a.mjs", "export (", false),
        ("node", "a.js", "export const a = await 1;", true),
        ("node", "a.js", "exports.a = 1;", true),
    ] {
        let edit = json!({"file": file, "code": code});
        let verdict = api.post(&format!("functions/{name}/check"), edit).await;
        assert_eq!(verdict.body["ok"], is_ok, "{file}: {}", verdict.body);
    }
}

#[tokio::test]
async fn a_zipped_folder_is_opened_unless_the_entry_point_leads_into_it() {
    let world = World::start().await;
    let archive = zip(&[("app/main.sh", b"echo hi"), ("app/a.txt", b"")]);
    for (query, file) in [
        ("name=opened", "main.sh"),
        ("name=kept&entrypoint=app/main.sh", "app/main.sh"),
    ] {
        let path = format!("functions?{query}");
        let created = world
            .api
            .upload(Method::POST, &path, archive.clone())
            .await
            .expect(201);
        let path = format!("functions/{}", created["name"].as_str().unwrap());
        assert_eq!(world.api.get(&path).await.body["file"], file);
        world
            .api
            .post(&format!("{path}/files"), json!({"file": file}))
            .await
            .expect(409);
    }
    let damaged = world
        .api
        .upload(Method::POST, "functions?name=cut", archive[..60].to_vec());
    assert!(damaged.await.error(400).contains("code.zip"));
}
