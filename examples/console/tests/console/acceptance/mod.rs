//! What must hold on a cluster too. With `FISSION_TEST_KUBECONFIG` these run there.

mod real_cluster;
mod site;

use std::time::UNIX_EPOCH;

use futures::future::join_all;
use reqwest::Method;
use serde_json::{Value, json};

use self::site::{Tenant, on_site};
use crate::support::{Api, eventually, zip};

/// Code that logs and answers `answer`, followed by the variable `COLOUR`.
fn python(answer: &str) -> String {
    format!(
        "import os\n\ndef main():\n    text = '{answer} ' + os.environ.get('COLOUR', 'plain')\n    \
         print('logged', text, flush=True)\n    return text\n"
    )
}

async fn create(api: &Api, name: &str, code: &str) {
    let function = json!({"name": name, "language": "python", "code": code});
    api.post("functions", function).await.expect(201);
}

#[tokio::test]
#[ignore = "needs Python 3 and Prometheus, or a cluster"]
async fn the_first_call_after_each_change_is_right_and_its_log_streams() {
    on_site(async |site| {
        let name = &site.name;
        let work = async |Tenant { api, namespace }: &Tenant| {
            create(api, name, &python(&format!("{namespace} one"))).await;
            let mut log = api
                .follow(&format!("functions/{name}/logs?follow=true"))
                .await;
            let mut answers = async |expected: &str| {
                let expected = format!("{namespace} {expected}");
                assert_eq!(api.answer(name).await, expected);
                log.until(&format!("logged {expected}")).await.to_owned()
            };
            answers("one plain").await;

            let code = json!({"code": python(&format!("{namespace} two"))});
            api.put(&format!("functions/{name}/code"), code)
                .await
                .expect(200);
            answers("two plain").await;

            let mut logged = String::new();
            for colour in ["red", "blue"] {
                let variables = json!({"variables": {"COLOUR": colour}});
                api.put(&format!("functions/{name}/variables"), variables)
                    .await
                    .expect(200);
                logged = answers(&format!("two {colour}")).await;
            }
            logged
        };
        let logs = join_all(site.tenants.iter().map(work)).await;
        for (log, other) in logs.iter().zip(site.tenants.iter().rev()) {
            assert!(
                !log.contains(&format!("logged {} ", other.namespace)),
                "{log}"
            );
        }
    })
    .await;
}

#[tokio::test]
#[ignore = "needs Python 3 and Prometheus, or a cluster"]
async fn a_source_build_shows_its_log_and_a_failed_one_changes_nothing() {
    on_site(async |site| {
        let (name, api) = (&site.name, &site.tenants[0].api);
        let environment = json!({
            "name": name,
            "language": "python",
            "poolsize": 1,
            "builder": "ghcr.io/fission/python-builder",
            "builder_command": "sh build.sh",
        });
        api.post("environments", environment).await.expect(201);
        let script = |word: &str| {
            format!("echo building {word}\nsed -i s/source/{word}/ main.py\ncp -r \"$SRC_PKG\" \"$DEPLOY_PKG\"\n")
        };
        let (code, first) = (python("source"), script("first"));
        let source = zip(&[("main.py", code.as_bytes()), ("build.sh", first.as_bytes())]);
        let path = format!("functions?name={name}&environment={name}&build=true");
        api.upload(Method::POST, &path, source).await.expect(201);
        assert_eq!(api.answer(name).await, "first plain");
        let log_path = format!("functions/{name}/buildlog");
        let stored = api.get(&log_path).await.expect(200);
        assert_eq!(stored["status"], "succeeded");
        assert!(stored["log"].as_str().unwrap().contains("building first"), "{stored}");

        let code_path = format!("functions/{name}/code");
        let save = async |code: &str| api.put(&code_path, json!({"file": "build.sh", "code": code})).await;
        let mut log = api.follow(&format!("{log_path}?follow=true&tail=0")).await;
        save(&script("second")).await.expect(200);
        assert_eq!(api.answer(name).await, "second plain");
        log.until("building second").await;

        let refused = save("echo the compiler gave up\nexit 1\n").await;
        assert!(refused.status >= 400, "{refused:?}");
        assert!(refused.body.to_string().contains("the compiler gave up"), "{refused:?}");
        assert_eq!(api.answer(name).await, "second plain");
    })
    .await;
}

#[tokio::test]
#[ignore = "needs Python 3 and Prometheus, or a cluster"]
async fn charts_and_usage_count_each_tenants_own_calls() {
    on_site(async |site| {
        let name = &site.name;
        let usage = format!(
            "usage?from={}",
            UNIX_EPOCH.elapsed().unwrap().as_secs() - 600
        );
        let rows = async |api: &Api| {
            let report = api.get(&usage).await.body;
            let rows = report["rows"].as_array().into_iter().flatten();
            let rows = rows.filter(|row| row["function"].as_str().unwrap().contains(name));
            Vec::from_iter(rows.map(|row| json!([row["namespace"], row["calls"]])))
        };
        let work = async |(Tenant { api, namespace }, calls): (&Tenant, u64)| {
            create(api, name, &python("hello")).await;
            for _ in 0..calls {
                api.answer(name).await;
            }
            let own = json!([namespace, calls]);
            eventually("the calls in the report", async || {
                rows(api).await.contains(&own).then_some(())
            })
            .await;
            eventually("the calls in the chart", async || {
                let chart = api
                    .get(&format!("metrics?function={name}"))
                    .await
                    .expect(200);
                let points = chart["points"].as_array().unwrap().iter();
                let charted: u64 = points.filter_map(|it| it["calls"]["calls"].as_u64()).sum();
                (charted == calls).then_some(())
            })
            .await;
            own
        };
        let mut expected = join_all(site.tenants.iter().zip([3, 5]).map(work)).await;
        for (tenant, own) in site.tenants.iter().zip(&expected) {
            assert_eq!(rows(&tenant.api).await, std::slice::from_ref(own));
        }
        expected.sort_by_key(Value::to_string);
        assert_eq!(rows(&site.operator).await, expected);
    })
    .await;
}
