//! The shortest example: deploys a function to a sandbox, and calls it.

use fission_sdk::client::Client;
use fission_sdk::sandbox::Sandbox;
use fission_sdk::{Code, Fission, FunctionDeployment};

#[tokio::main]
async fn main() -> fission_sdk::Result<()> {
    let sandbox = Sandbox::start().await?;
    let client = Client::builder().with_kubeconfig(sandbox.kubeconfig());
    let fission = Fission::new(client.connect().await?);

    let code = Code::bytes("hello.sh", "echo Hello from Fission");
    let hello = FunctionDeployment::new("hello", code).with_route("/hello");
    let hello = fission.deploy(hello).await?;

    println!("{}", hello.report);
    print!("{}", hello.invoke().await?.text());
    Ok(())
}
