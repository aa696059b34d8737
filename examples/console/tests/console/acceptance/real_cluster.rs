//! Triggers that the sandbox stores and never fires.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::site::{KUBECONFIG, Site, on_site};
use super::{create, python};
use crate::support::{Api, eventually};

/// A schedule may start this far from the time shown: times are whole seconds, and a call takes a moment.
const LEEWAY: Duration = Duration::from_secs(3);
const RECORDER: &str = "from flask import request

def main():
    about = (request.get_json(force=True, silent=True) or {}).get('metadata', {})
    cause = request.headers.get('X-Fission-Timer-Name') or request.headers.get('X-Kubernetes-Event-Type')
    print('fired', cause, about.get('namespace'), about.get('name'), flush=True)
    return 'recorded'
";

/// Gives the first tenant a warm function that logs what called it.
async fn with_recorder(scenario: impl AsyncFnOnce(&Site)) {
    assert!(
        std::env::var_os(KUBECONFIG).is_some(),
        "set {KUBECONFIG}, or pass `--skip real_cluster`"
    );
    on_site(async |site| {
        let api = &site.tenants[0].api;
        create(api, &site.name, RECORDER).await;
        api.answer(&site.name).await;
        scenario(site).await;
    })
    .await;
}

async fn logged(api: &Api, function: &str, text: &str) -> Vec<Value> {
    let log = api
        .get(&format!("functions/{function}/logs?tail=2000"))
        .await
        .expect(200);
    let lines = log["lines"].as_array().unwrap().iter();
    lines
        .filter(|line| line["text"].as_str().unwrap().contains(text))
        .cloned()
        .collect()
}

fn moment(time: &Value) -> Timestamp {
    time.as_str().unwrap().parse().unwrap()
}

#[tokio::test]
#[ignore = "needs a cluster in FISSION_TEST_KUBECONFIG"]
async fn a_schedule_fires_at_the_times_shown() {
    with_recorder(async |Site { name, tenants, .. }| {
        let api = &tenants[0].api;
        let check = async |kind: &str, cron: &str| {
            let trigger = format!("{name}-{kind}");
            let timer = json!({"name": trigger, "function": name, "cron": cron});
            let created = api.post("timetriggers", timer).await.expect(201);
            let shown = &created["next_runs"].as_array().unwrap()[..3];
            let fired = eventually("three runs", async || {
                let lines = logged(api, name, &format!("fired {trigger}")).await;
                let mut times = Vec::from_iter(lines.iter().map(|line| moment(&line["time"])));
                times.sort();
                (*times.last()? + LEEWAY >= moment(&shown[2])).then_some(times)
            })
            .await;
            // The timer may learn of the trigger too late for a run that is due at once.
            for due in shown[1..].iter().map(moment) {
                let is_near = |time: &&Timestamp| time.duration_since(due).unsigned_abs() <= LEEWAY;
                assert_eq!(
                    fired.iter().filter(is_near).count(),
                    1,
                    "{cron}: shown {shown:?}, fired {fired:?}"
                );
            }
        };
        tokio::join!(
            check("clock", "*/12 * * * * *"),
            check("every", "@every 11s")
        );
    })
    .await;
}

#[tokio::test]
#[ignore = "needs a cluster in FISSION_TEST_KUBECONFIG"]
async fn a_watch_fires_for_its_own_tenants_pods() {
    with_recorder(
        async |Site {
                   name,
                   tenants: [own, other],
                   ..
               }| {
            let watch = json!({"name": name, "function": name, "type": "pod"});
            own.api.post("watchtriggers", watch).await.expect(201);
            // A function's own environment brings new pods, which are named after it.
            let newcomer = format!("{name}-new");
            for tenant in [other, own] {
                create(&tenant.api, &newcomer, &python("new")).await;
            }
            let added = format!("fired ADDED {} poolmgr-{newcomer}", own.namespace);
            eventually("the new pod's event", async || {
                logged(&own.api, name, &added).await.pop()
            })
            .await;
            let foreign = logged(&own.api, name, &format!(" {} ", other.namespace)).await;
            assert!(foreign.is_empty(), "{foreign:?}");
        },
    )
    .await;
}
