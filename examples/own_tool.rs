//! Tests a tool of your own, first on the sandbox with an injected fault, and then on a mock.

use std::sync::Arc;

use async_trait::async_trait;
use fission_sdk::client::{Client, Invocation, InvokeApi, Response};
use fission_sdk::http::StatusCode;
use fission_sdk::sandbox::{Fault, Sandbox, Service};
use fission_sdk::{Code, Fission, FunctionDeployment, Result};

/// The tool: deploys a script, and goes back to the previous one if the new one does not answer.
async fn release(fission: &Fission, script: &str) -> Result<bool> {
    let function =
        FunctionDeployment::new("shop", Code::bytes("shop.sh", script)).with_route("/shop");
    let deployed = fission.deploy(function).await?;
    let answers = deployed.invoke().await?.status().is_success();
    if !answers {
        deployed.function.rollback().await?;
    }
    Ok(answers)
}

mockall::mock! {
    Router {}
    #[async_trait]
    impl InvokeApi for Router {
        async fn invoke(&self, invocation: Invocation) -> Result<Response>;
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let sandbox = Sandbox::start().await?;
    let client = Client::builder()
        .with_kubeconfig(sandbox.kubeconfig())
        .connect()
        .await?;
    let fission = Fission::new(client.clone());
    let serving =
        async || Result::<_>::Ok(fission.function("shop").invoke().await?.text().into_owned());
    assert!(release(&fission, "echo first").await?);

    sandbox.inject(Fault::status(500).on(Service::Router).on_path("/shop"));
    assert!(!release(&fission, "echo second").await?);
    print!("after a fault, still serving: {}", serving().await?);

    // Any of the client's three traits can be replaced, while the others stay real.
    let mut router = MockRouter::new();
    router
        .expect_invoke()
        .once()
        .returning(|_| Ok(Response::new(StatusCode::IM_A_TEAPOT, "")));
    let mocked = Fission::new(client.with_invoke_api(Arc::new(router)));
    assert!(!release(&mocked, "echo third").await?);
    print!(
        "after a mocked failure, still serving: {}",
        serving().await?
    );
    Ok(())
}
