//! Calls through the SDK, beside a bare reqwest client that already has its token.

use std::time::{Duration, Instant};

use fission_sdk::client::{Client, Invocation};
use fission_sdk::sandbox::Sandbox;
use fission_sdk::{Fission, FunctionDeployment};
use serde_json::{Value, json};
use tokio::task::JoinSet;

const CALLERS: usize = 90;
const CALLS_EACH: usize = 200;
const ROUNDS: usize = 9;

pub(crate) async fn run() {
    // A function that costs nothing leaves the clients' own cost as visible as it can be.
    let sandbox = Sandbox::builder()
        .with_token_lifetime(Duration::from_secs(3600))
        .start()
        .await
        .unwrap();
    sandbox.register_runtime("instant", async |_| http::Response::new("hi"));
    let connect = async || {
        Client::builder()
            .with_kubeconfig(sandbox.kubeconfig())
            .with_env(sandbox.env())
            .connect()
            .await
            .unwrap()
    };
    Fission::new(connect().await)
        .deploy(FunctionDeployment::container("instant", "instant", 80).with_route("/instant"))
        .await
        .unwrap();

    let bare = reqwest::Client::builder().no_proxy().build().unwrap();
    let login = bare
        .post(format!("{}/auth/login", sandbox.router_url()))
        .json(&json!({"username": sandbox.username(), "password": sandbox.password()}));
    let token = login.send().await.unwrap().json::<Value>().await.unwrap()["accesstoken"]
        .as_str()
        .unwrap()
        .to_owned();
    let url: reqwest::Url = format!("{}/instant", sandbox.router_url()).parse().unwrap();

    let router = connect().await.router();
    let (mut ours, mut theirs, mut logins) = (Vec::new(), Vec::new(), 0);
    for _ in 0..ROUNDS {
        sandbox.clear_requests();
        let router = router.clone();
        ours.push(
            throughput(move || {
                let router = router.clone();
                async move {
                    router
                        .invoke(Invocation::route("/instant"))
                        .await
                        .unwrap()
                        .into_body()
                }
            })
            .await,
        );
        logins += sandbox
            .requests()
            .iter()
            .filter(|request| request.path() == "/auth/login")
            .count();
        sandbox.clear_requests();
        let (bare, url, token) = (bare.clone(), url.clone(), token.clone());
        theirs.push(
            throughput(move || {
                let request = bare.get(url.clone()).bearer_auth(&token);
                async move { request.send().await.unwrap().bytes().await.unwrap() }
            })
            .await,
        );
    }
    let [ours, theirs] = [ours, theirs].map(|mut rates| {
        rates.sort_by(f64::total_cmp);
        rates[ROUNDS / 2]
    });
    println!(
        "invoke, {CALLERS} callers: {ours:.0} calls/s, {logins} login; reqwest: {theirs:.0} calls/s; {:.1}%",
        ours / theirs * 100.0
    );
}

async fn throughput<Call: Future<Output = bytes::Bytes> + Send>(
    call: impl Fn() -> Call + Clone + Send + 'static,
) -> f64 {
    let started = Instant::now();
    let caller = |_| {
        let call = call.clone();
        async move {
            for _ in 0..CALLS_EACH {
                assert_eq!(call().await, "hi");
            }
        }
    };
    (0..CALLERS)
        .map(caller)
        .collect::<JoinSet<_>>()
        .join_all()
        .await;
    (CALLERS * CALLS_EACH) as f64 / started.elapsed().as_secs_f64()
}
