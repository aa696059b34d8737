//! The sandbox against verdicts recorded from Fission's own runtimes and from a real API server.

use fission_types::{Kind, Release};
use futures::{StreamExt as _, stream};
use serde_json::Value;

use super::support::*;

/// These need the packages or the language version of Fission's images.
const NEED_THE_IMAGE: [&str; 3] = [
    "node-v1-server-packages",
    "py-newest-syntax",
    "py-preinstalled-packages",
];

fn cases(file: &str) -> Vec<Value> {
    let text = conformance_file(file);
    text.lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

#[tokio::test]
#[ignore = "needs FISSION_CONFORMANCE_DIR"]
async fn the_api_in_memory_admits_whatever_a_cluster_admits() {
    let cases = cases("cases/admission.jsonl");
    for release in [
        Release::V1_22,
        Release::V1_23,
        Release::V1_27,
        Release::Main,
    ] {
        let bench = Bench::new(release).await;
        let is_admitted = |case: &&Value| {
            ["apiserver", "webhook"]
                .iter()
                .all(|judge| case[judge][release.to_string()] == "accepted")
        };
        for case in cases.iter().filter(is_admitted) {
            let kind: Kind = case.text("/manifest/kind").parse().unwrap();
            let root = if kind.is_namespaced() {
                ""
            } else {
                "/apis/fission.io/v1/"
            };
            let path = format!("{root}{}?dryRun=All&fieldValidation=Strict", kind.plural());
            let reply = bench.api.post(&path, case.at("/manifest")).await;
            assert_eq!(
                reply.status,
                201,
                "{} on {release}: {}",
                case.text("/id"),
                reply.text
            );
        }
    }
}

#[tokio::test]
#[ignore = "needs FISSION_CONFORMANCE_DIR, python3 and node"]
async fn functions_serve_or_fail_as_on_their_images() {
    let mut cases = cases("cases/functions.jsonl");
    cases.retain(|case| {
        ["binary", "python", "nodejs"].contains(&case.text("/runtime"))
            && !NEED_THE_IMAGE.contains(&case.text("/id"))
    });
    let bench = &Bench::new(Release::V1_27).await;
    let runs =
        stream::iter(cases.iter().enumerate()).for_each_concurrent(4, |(index, case)| async move {
            let reply = run(bench, &format!("case-{index}"), case).await;
            match case.text("/outcome") {
                "serves" => assert_eq!(
                    (reply.status.into(), &*reply.text),
                    (case.integer("/status"), case.text("/body")),
                    "{case}"
                ),
                _ => assert_eq!(reply.status, 500, "{case}"),
            }
        });
    runs.await;
}

async fn run(bench: &Bench, name: &str, case: &Value) -> Reply {
    let texts = case
        .members("/files")
        .map(|(path, text)| (path.as_str(), text.text("").into()));
    let files: Vec<(&str, Vec<u8>)> = texts
        .chain(
            case.members("/files_base64")
                .map(|(path, data)| (path.as_str(), data.decoded(""))),
        )
        .collect();
    let code = if case.text("/shape") == "file" {
        files[0].1.clone()
    } else {
        zipped(&files)
    };
    let mut environment = environment(name, case.text("/image"));
    environment.put("/spec/version", case.integer("/env_version"));
    environment.put(
        "/spec/builder/image",
        case.text("/image").replace("-env", "-builder"),
    );
    environment.put("/spec/builder/command", "build");
    let mut function = function(name);
    function.put("/spec/package/functionName", case.text("/entrypoint"));
    function.put("/spec/idletimeout", 1);
    function.put(
        "/spec/functionTimeout",
        if case.text("/outcome") == "hangs" {
            2
        } else {
            60
        },
    );
    bench.api.create(&environment).await;
    bench
        .api
        .create(&package(name, case.text("/role"), code))
        .await;
    let path = format!("packages/{name}");
    let is_settled = |package: Value| {
        matches!(
            package.text("/status/buildstatus"),
            "none" | "succeeded" | "failed"
        )
    };
    eventually(&path, async || {
        is_settled(bench.api.get(&path).await.ok()).then_some(())
    })
    .await;
    bench.api.create(&function).await;
    bench.call(name).await
}
