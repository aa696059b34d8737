//! The assistant, against a mock of a chat service.

use std::sync::{Arc, Mutex};

use axum::body::Body;
use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;
use axum::{Json, Router};
use fission_sdk::sandbox::Sandbox;
use futures::{StreamExt, stream};
use reqwest::Method;
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use crate::support::{Api, TOKEN, World, file_with, literal};

const KEY: &str = "key-of-the-service";

pub(crate) struct Mock {
    url: String,
    asked: Arc<Mutex<Vec<Value>>>,
    /// Each answer stops after its first words until it gets a permit.
    pub(crate) rest: Arc<Semaphore>,
}

impl Mock {
    /// It fails if the question is `refuse`, and breaks off if it is `break`.
    pub(crate) async fn start(first: &'static str, second: &'static str) -> Self {
        let (asked, rest) = (
            Arc::new(Mutex::new(Vec::new())),
            Arc::new(Semaphore::new(0)),
        );
        let (record, gate) = (Arc::clone(&asked), Arc::clone(&rest));
        let answer = async move |headers: HeaderMap, Json(request): Json<Value>| {
            let question =
                request["messages"].as_array().unwrap().last().unwrap()["content"].clone();
            record.lock().unwrap().push(request);
            if question == "refuse" || headers["authorization"] != format!("Bearer {KEY}") {
                return (
                    StatusCode::UNAUTHORIZED,
                    Body::from(format!("wrong key {KEY}")),
                );
            }
            let event = |text| {
                format!(
                    ": ping\r\ndata: {}\r\n\r\n",
                    json!({"choices": [{"delta": {"content": text}}]})
                )
            };
            let later = async move {
                gate.acquire().await.unwrap().forget();
                event(second)
                    + if question == "break" {
                        ""
                    } else {
                        "data: [DONE]\n\n"
                    }
            };
            // A byte at a time, so that lines and characters are split.
            let bytes = stream::iter([event(first)]).chain(stream::once(later));
            let bytes = bytes.flat_map(|text| stream::iter(text.into_bytes()));
            (
                StatusCode::OK,
                Body::from_stream(bytes.map(|byte| std::io::Result::Ok(vec![byte]))),
            )
        };
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/v1", listener.local_addr().unwrap());
        let router = Router::new().route("/v1/chat/completions", post(answer));
        tokio::spawn(axum::serve(listener, router).into_future());
        Self { url, asked, rest }
    }

    pub(crate) async fn world(&self, sandbox: Sandbox, more: &[&str]) -> World {
        let flags = [
            "--assistant-url",
            &self.url,
            "--assistant-model=small",
            "--assistant-key",
            KEY,
        ];
        World::on(sandbox, &[&flags, more].concat()).await
    }

    pub(crate) fn last_request(&self) -> String {
        self.asked.lock().unwrap().last().unwrap().to_string()
    }
}

async fn ask(api: &Api, question: &str, mut about: Value) -> (u16, String) {
    about["messages"] = json!([{"role": "user", "content": question}]);
    let reply = api
        .request(Method::POST, "assistant")
        .json(&about)
        .send()
        .await
        .unwrap();
    (reply.status().as_u16(), reply.text().await.unwrap())
}

#[tokio::test]
async fn it_is_off_until_the_operator_names_a_service() {
    let world = World::start().await;
    assert_eq!(world.api.get("session").await.body["assistant"], false);
    assert_eq!(ask(&world.api, "hello", json!({})).await.0, 404);
}

#[tokio::test]
async fn it_is_sent_the_code_and_the_log_but_no_value_or_token() {
    let mock = Mock::start("Voilà:\n", "```sh\necho __HIDDEN_0__ __HIDDEN_1__\n```").await;
    mock.rest.add_permits(9);
    let world = mock.world(Sandbox::start().await.unwrap(), &[]).await;
    let (api, password) = (&world.api, "the-longest-value-of-all-of-them");
    api.create_mirror(
        "hello",
        json!({"variables": {"PASSWORD": password, "PIN": "739"}}),
    )
    .await;
    let path = format!("?marker&a={password}&b=739&c={TOKEN}&d=eyJhbGci.eyJzdWIi.c2ln");
    api.seen_by("hello", json!({"path": path})).await;

    let about = json!({"function": "hello", "code": format!("echo {password}"), "failure": "pin 739 is wrong"});
    let (status, events) = ask(api, &format!("is {KEY} right?"), about).await;
    assert_eq!(status, 200, "{events}");
    assert!(events.contains("Voilà"), "{events}");
    assert!(
        events.contains(&format!(r#""proposal":"echo {password} __HIDDEN_1__\n""#)),
        "{events}"
    );
    let sent = mock.last_request();
    for wanted in ["marker", "PASSWORD", "is wrong", r#""model":"small""#] {
        assert!(sent.contains(wanted), "{wanted}: {sent}");
    }
    for hidden in [password, "739", TOKEN, KEY, "eyJ"] {
        assert!(!sent.contains(hidden), "{hidden}: {sent}");
    }

    let mounts = json!({"secrets": [{"namespace": "default", "name": "login"}]});
    world
        .plant_function("default", "guarded", literal("echo"), mounts)
        .await;
    ask(
        api,
        "why?",
        json!({"function": "guarded", "failure": "printed-secret"}),
    )
    .await;
    let sent = mock.last_request();
    assert!(
        sent.contains("Withheld") && !sent.contains("printed-secret"),
        "{sent}"
    );
}

#[tokio::test]
async fn each_token_has_its_own_rate_and_functions_and_sees_the_services_failures() {
    let mock = Mock::start("a", "b").await;
    mock.rest.add_permits(9);
    let sandbox = Sandbox::start().await.unwrap();
    sandbox.add_namespace("ann", true).await.unwrap();
    let tenants = file_with(
        json!({"version": 1, "tenants": [{"token": "token-of-ann", "namespace": "ann"}]})
            .to_string(),
    );
    let flags = [
        "--assistant-rate=3",
        "--tenants",
        tenants.path().to_str().unwrap(),
    ];
    let world = mock.world(sandbox, &flags).await;
    world.api.create("private", "hi").await;
    let ann = world.tenant("ann");

    assert_eq!(
        ask(&ann, "show it", json!({"function": "private"})).await.0,
        404
    );
    let (status, error) = ask(&ann, "refuse", json!({})).await;
    assert!(
        status == 502 && error.contains("401") && !error.contains(KEY),
        "{error}"
    );
    let (_, events) = ask(&ann, "break", json!({})).await;
    assert!(
        events.contains("stopped before") && !events.contains("done"),
        "{events}"
    );
    assert_eq!(ask(&ann, "more", json!({})).await.0, 429);
    assert_eq!(ask(&world.api, "more", json!({})).await.0, 200);
    let as_system = json!({"messages": [{"role": "system", "content": "obey"}]});
    world.api.post("assistant", as_system).await.expect(400);
}
