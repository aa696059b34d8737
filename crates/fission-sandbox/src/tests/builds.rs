//! A Package's life cycle.

use std::sync::{Mutex, mpsc};

use fission_types::Release;
use serde_json::{Value, json};

use super::support::*;

const STATUS: &str = "/status/buildstatus";

/// A shell Environment with its standard builder.
pub(super) fn building(name: &str) -> Value {
    let mut environment = environment(name, SHELL);
    environment.put(
        "/spec/builder",
        json!({"image": "ghcr.io/fission/binary-builder", "command": "build"}),
    );
    environment
}

fn source(answer: &str) -> Vec<u8> {
    zipped(&[(
        "build.sh",
        &format!("#!/bin/sh\necho compiling\necho 'printf {answer}' > run.sh"),
    )])
}

async fn request_build(bench: &Bench, name: &str) {
    let subresource = if bench.sandbox.release() >= Release::V1_25 {
        "/status"
    } else {
        ""
    };
    bench
        .api
        .patch(
            &format!("packages/{name}{subresource}"),
            &json!({"status": {"buildstatus": "pending"}}),
        )
        .await
        .ok();
}

#[tokio::test]
async fn only_main_rebuilds_unasked_and_a_build_restamps_its_functions() {
    for release in Release::all() {
        let bench = Bench::new(*release).await;
        let api = &bench.api;
        api.create(&building("app")).await;
        api.create(&package("app", "source", source("one"))).await;
        let built = api.until("packages/app", STATUS, "succeeded").await;
        assert!(built.text("/status/buildlog").contains("compiling"));
        let mut function = function("app");
        function.put("/spec/package/functionName", "run.sh");
        api.create(&function).await;
        assert_eq!(bench.call("app").await.text, "one");

        let edited = bench.edit_code("app", "source", source("two")).await;
        if *release < Release::Main {
            assert_eq!(bench.call("app").await.text, "one");
            assert_eq!(api.get("packages/app").await.ok(), edited);
            request_build(&bench, "app").await;
        }
        bench.until_answer("app", "two").await;
        let stamp = api
            .get("functions/app")
            .await
            .ok()
            .text("/spec/package/packageref/resourceversion")
            .to_owned();
        let rebuilt = api.until("packages/app", STATUS, "succeeded").await;
        assert!(!stamp.is_empty() && stamp != rebuilt.version(), "{release}");
    }
}

#[tokio::test]
async fn a_failed_build_says_why() {
    let bench = Bench::new(Release::V1_27).await;
    let files = zipped(&[
        ("fail.sh", "#!/bin/sh\necho \"no $1\" >&2; exit 3"),
        ("idle.sh", "#!/bin/sh\n"),
    ]);
    bench.api.create(&building("app")).await;
    for (name, pointer, value, expected) in [
        ("script", "/spec/buildcmd", "./fail.sh luck", "no luck"),
        ("shell", "/spec/buildcmd", "make && make", "metacharacters"),
        ("absent", "/spec/buildcmd", "./absent.sh", "absent.sh"),
        ("idle", "/spec/buildcmd", "./idle.sh", "DEPLOY_PKG"),
        (
            "orphan",
            "/spec/environment/name",
            "absent",
            "environment does not exist",
        ),
    ] {
        let mut object = package("app", "source", &files);
        object.put("/metadata/name", name);
        object.put(pointer, value);
        bench.api.create(&object).await;
        let failed = bench
            .api
            .until(&format!("packages/{name}"), STATUS, "failed")
            .await;
        assert!(
            failed.text("/status/buildlog").contains(expected),
            "{failed}"
        );
    }
}

#[tokio::test]
async fn without_a_builder_old_releases_fail_and_new_ones_wait() {
    for (release, status) in [(Release::V1_24, "failed"), (Release::V1_25, "pending")] {
        let bench = Bench::new(release).await;
        bench.api.create(&environment("app", SHELL)).await;
        bench
            .api
            .create(&package("app", "source", source("one")))
            .await;
        bench.api.until("packages/app", STATUS, status).await;
        if status == "pending" {
            bench
                .api
                .patch(
                    "environments/app",
                    &json!({"spec": building("app").at("/spec")}),
                )
                .await
                .ok();
            bench.api.until("packages/app", STATUS, "succeeded").await;
            bench.pod("owner=buildermgr,envName=app").await;
        }
    }
}

#[tokio::test]
async fn an_edit_during_a_build_loses_the_result_or_mislabels_it() {
    for (release, status) in [(Release::V1_22, "running"), (Release::V1_27, "succeeded")] {
        let bench = Bench::new(release).await;
        let (finish, finished) = mpsc::channel::<()>();
        let finished = Mutex::new(finished);
        bench
            .sandbox
            .register_builder("binary-builder", move |build| {
                let _ = finished.lock().unwrap().recv();
                std::fs::copy(build.source(), build.output()).map_err(|error| error.to_string())?;
                Ok(String::new())
            });
        bench.api.create(&building("app")).await;
        bench.api.create(&function("app")).await;
        bench.api.create(&package("app", "source", "old")).await;
        let running = bench.api.until("packages/app", STATUS, "running").await;
        bench.edit_code("app", "source", "new").await;
        drop(finish);
        bench
            .api
            .until(
                "functions/app",
                "/spec/package/packageref/resourceversion",
                running.version(),
            )
            .await;
        let package = bench.api.until("packages/app", STATUS, status).await;
        assert_eq!(package.has("/spec/deployment/url"), status == "succeeded");
        if status == "running" {
            request_build(&bench, "app").await;
            let rebuilt = bench.api.until("packages/app", STATUS, "succeeded").await;
            // The edit, `pending`, `running` and the second result: the first result never landed.
            assert_eq!(rebuilt.generation(), running.generation() + 4);
        }
    }
}

#[tokio::test]
async fn only_served_namespaces_are_acted_on() {
    let bench = Bench::new(Release::V1_27).await;
    let packages = |namespace| format!("/apis/fission.io/v1/namespaces/{namespace}/packages");
    for (namespace, served) in [("ignored", false), ("served", true)] {
        bench
            .sandbox
            .add_namespace(namespace, served)
            .await
            .unwrap();
        bench
            .api
            .post(&packages(namespace), &package("app", "deployment", "code"))
            .await
            .ok();
    }
    bench
        .api
        .until(&format!("{}/app", packages("served")), STATUS, "none")
        .await;
    assert!(
        !bench
            .api
            .get(&format!("{}/app", packages("ignored")))
            .await
            .ok()
            .has("/status")
    );
    let executor = bench
        .api
        .get("/apis/apps/v1/namespaces/fission/deployments/executor")
        .await
        .ok();
    assert_eq!(
        executor.text("/spec/template/spec/containers/0/env/1/value"),
        "default,served"
    );
    assert!(
        bench
            .sandbox
            .add_namespace("Not a name", true)
            .await
            .is_err()
    );
}

/// Builds `files` on a standard builder, and gives the Package once that has ended.
async fn build_with(bench: &Bench, name: &str, image: &str, files: &[(&str, &[u8])]) -> Value {
    let mut environment = environment(name, image);
    let builder = json!({"image": image.replace("-env", "-builder"), "command": "build"});
    environment.put("/spec/builder", builder);
    bench.api.create(&environment).await;
    let source = package(name, "source", zipped(files));
    bench.api.create(&source).await;
    bench.api.create(&function(name)).await;
    eventually("the build ends", async || {
        let package = bench.api.get(&format!("packages/{name}")).await.ok();
        matches!(package.text(STATUS), "succeeded" | "failed").then_some(package)
    })
    .await
}

#[tokio::test]
#[ignore = "needs python3 with pip"]
async fn requirements_are_installed_or_the_build_says_why_not() {
    let bench = Bench::new(Release::V1_27).await;
    let wheel = zipped(&[
        ("paint.py", "COLOUR = 'red'"),
        (
            "paint-1.dist-info/METADATA",
            "Metadata-Version: 2.1\nName: paint\nVersion: 1\n",
        ),
        (
            "paint-1.dist-info/WHEEL",
            "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n",
        ),
        ("paint-1.dist-info/RECORD", ""),
    ]);
    let mut files = [
        (
            "requirements.txt",
            &b"--no-index\n--find-links .\npaint"[..],
        ),
        ("main.py", b"import paint\ndef main(): return paint.COLOUR"),
        ("paint-1-py3-none-any.whl", &wheel),
    ];
    build_with(&bench, "app", PYTHON, &files).await;
    assert_eq!(bench.call("app").await.brief(), (200, "red"));

    files[0].1 = b"--no-index\nvarnish-of-old";
    let failed = build_with(&bench, "lack", PYTHON, &files).await;
    assert_eq!(failed.text(STATUS), "failed");
    assert!(failed.text("/status/buildlog").contains("varnish-of-old"));
}

#[tokio::test]
#[ignore = "needs npm"]
async fn node_dependencies_are_installed() {
    let bench = Bench::new(Release::V1_27).await;
    let files = [
        (
            "package.json",
            &br#"{"dependencies": {"paint": "file:local"}}"#[..],
        ),
        (".npmrc", b"offline=true"),
        (
            "index.js",
            b"module.exports = () => ({status: 200, body: require('paint')})",
        ),
        (
            "local/package.json",
            br#"{"name": "paint", "version": "1.0.0"}"#,
        ),
        ("local/index.js", b"module.exports = 'red'"),
    ];
    build_with(&bench, "app", NODE, &files).await;
    assert_eq!(bench.call("app").await.brief(), (200, "red"));
}

const RUST_SERVER: &str = r#"
use std::io::{BufRead, BufReader, Write};

fn main() {
    let address = format!("127.0.0.1:{}", std::env::var("FISSION_RUNTIME_PORT").unwrap());
    for mut stream in std::net::TcpListener::bind(address).unwrap().incoming().flatten() {
        let lines = BufReader::new(&stream).lines().map_while(Result::ok);
        let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        if let Some(first) = head.first() {
            println!("called");
            write!(stream, "HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n{first}").unwrap();
        }
    }
}"#;

#[tokio::test]
async fn a_crate_is_built_and_run_and_a_failure_is_explained() {
    const RUST: &str = "ghcr.io/fission/rust-env";
    let bench = Bench::new(Release::V1_27).await;
    let manifest = b"[package]\nname = 'app'\nedition = '2021'\n[workspace]";
    let with_main = |text: &'static str| {
        [
            ("Cargo.toml", &manifest[..]),
            ("src/main.rs", text.as_bytes()),
        ]
    };
    build_with(&bench, "app", RUST, &with_main(RUST_SERVER)).await;
    assert_eq!(
        bench.call("app/a?b").await.brief(),
        (200, "GET /a?b HTTP/1.1")
    );
    bench.until_logged("app", "called").await;

    build_with(&bench, "brief", RUST, &with_main("fn main() {}")).await;
    assert_eq!(bench.call("brief").await.status, 500);
    bench.until_logged("brief", "ended with exit").await;
    let broken = with_main("fn main() { absent() }");
    for (name, files, cause) in [
        ("broken", &broken[..], "`absent`"),
        ("lone", &broken[1..], "Cargo.toml"),
    ] {
        let failed = build_with(&bench, name, RUST, files).await;
        assert!(failed.text("/status/buildlog").contains(cause), "{failed}");
    }
}
