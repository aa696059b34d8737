//! The sandbox's admission rules, as webhooks of a real API server.

use fission_types::{Release, Result};
use http::Method;
use serde_json::{Value, json};

use super::POLL_INTERVAL;
use crate::json::{Fields as _, encoded};
use crate::kubernetes::{Cluster, Collection, Identity, admission};
use crate::support::{Shared, cannot};
use crate::traffic::{Cut, Listener};
use crate::wire::{Request, Response, json_reply, read_body};

const REGISTRATION: &str = "/apis/admissionregistration.k8s.io/v1";
const REVIEW_LIMIT: usize = 16 << 20;

/// Serves the webhooks, and returns once the API server calls both.
pub(super) async fn register(
    cluster: &Cluster,
    release: Release,
    identity: &Identity,
) -> Result<()> {
    let listener = Listener::bind(0)?;
    let address = listener.address;
    let called = std::sync::Arc::new(Shared::new(std::collections::BTreeSet::new()));
    let calls = std::sync::Arc::clone(&called);
    listener.serve(Some(identity.acceptor()?), move |request| {
        calls.lock().insert(request.uri().path().to_owned());
        review(release, request)
    });
    let webhooks = [
        ("mutatingwebhookconfigurations", "mutate", &["packages"][..]),
        (
            "validatingwebhookconfigurations",
            "validate",
            &["environments", "packages", "functions", "httptriggers"],
        ),
    ];
    for (plural, path, resources) in webhooks {
        let configuration = json!({
            "metadata": {"name": "fission-sandbox"},
            "webhooks": [{
                "name": admission::WEBHOOK_NAME,
                "admissionReviewVersions": ["v1"],
                "sideEffects": "None",
                "timeoutSeconds": 30,
                "clientConfig": {"url": format!("https://{address}/{path}"), "caBundle": encoded(identity.certificate_pem())},
                "rules": [{
                    "apiGroups": ["fission.io"], "apiVersions": ["v1"],
                    "operations": ["CREATE", "UPDATE"], "resources": resources,
                }],
            }],
        });
        let created = cluster
            .create(Collection::new(REGISTRATION, plural), &configuration)
            .await;
        created.map_err(cannot("register its webhooks"))?;
    }
    let probe = json!({
        "apiVersion": "fission.io/v1", "kind": "Package", "metadata": {"name": "probe"},
        "spec": {"environment": {"namespace": "default", "name": "probe"}},
    });
    while called.lock().len() < webhooks.len() {
        let path = "/apis/fission.io/v1/namespaces/default/packages?dryRun=All";
        let _ = cluster.call(Method::POST, path, Some(&probe)).await;
        tokio::time::sleep(POLL_INTERVAL).await;
    }
    Ok(())
}

async fn review(release: Release, request: Request) -> Result<Response, Cut> {
    let mutates = request.uri().path() == "/mutate";
    let body = read_body(request.into_body(), REVIEW_LIMIT)
        .await
        .map_err(|_| Cut)?;
    let review: Value = serde_json::from_slice(&body).map_err(|_| Cut)?;
    let (object, old) = (
        review.at("/request/object"),
        review.at("/request/oldObject"),
    );
    let mut verdict = json!({"uid": review.at("/request/uid"), "allowed": true});
    if mutates {
        let mut mutated = object.clone();
        admission::mutate(release, &mut mutated);
        let patch = serde_json::to_vec(&json_patch::diff(object, &mutated)).map_err(|_| Cut)?;
        verdict.put("/patchType", "JSONPatch");
        verdict.put("/patch", encoded(patch));
    } else if let Err(refusal) =
        admission::validate(release, object, old.is_object().then_some(old))
    {
        verdict.put("/allowed", false);
        verdict.put("/status", refusal.status());
    }
    let answer = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": verdict});
    Ok(json_reply(200, &answer))
}
