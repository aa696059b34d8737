//! An operator on kube's controller runtime. Each `Script` object becomes a function with a route. The operator reverts
//! manual edits to the function, and Kubernetes deletes it with the `Script`.
//!
//! ```sh
//! cargo run --example controller -- --cluster &
//! kubectl apply -f - <<EOF
//! {apiVersion: example.com/v1, kind: Script, metadata: {name: hi}, spec: {shell: echo hi, route: /hi}}
//! EOF
//! ```

mod common;

use std::collections::HashSet;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use fission_sdk::deploy::Cancellation;
use fission_sdk::k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use fission_sdk::kube::api::{Patch, PatchParams};
use fission_sdk::kube::runtime::controller::{Action, Controller};
use fission_sdk::kube::runtime::watcher::Config;
use fission_sdk::kube::{Api, CustomResource, CustomResourceExt, ResourceExt};
use fission_sdk::project::Owner;
use fission_sdk::types::{Environment, Function, HttpTrigger, Package};
use fission_sdk::{Code, DeployOptions, Error, ErrorKind, Fission, FunctionDeployment, Result};
use futures::StreamExt;
use tokio::sync::Mutex;

use common::outcome;
use common::say::say;
use common::target::TargetFlags;

/// A shell script that answers at a route.
#[derive(
    CustomResource, Clone, Debug, serde::Serialize, serde::Deserialize, schemars::JsonSchema,
)]
#[kube(group = "example.com", version = "v1", kind = "Script", namespaced)]
struct ScriptSpec {
    shell: String,
    route: String,
}

/// Deploys each Script object of the target's namespace as a function. It installs their CRD first.
#[derive(clap::Parser)]
#[command(name = "controller")]
struct Arguments {
    #[command(flatten)]
    target: TargetFlags,
}

struct Context {
    fission: Fission,
    /// The uid and generation of each permanent failure. Its undo wakes the controller, which must not retry it.
    failed: Mutex<HashSet<(Option<String>, Option<i64>)>>,
}

async fn reconcile(script: Arc<Script>, context: Arc<Context>) -> Result<Action> {
    let version = (script.uid(), script.metadata.generation);
    if script.metadata.deletion_timestamp.is_none()
        && !context.failed.lock().await.contains(&version)
    {
        let code = Code::bytes("main.sh", script.spec.shell.clone());
        let function = FunctionDeployment::new(script.name_any(), code)
            .with_route(&script.spec.route)
            .with_owner(Owner::resource(&*script)?);
        match context.fission.deploy(function).await {
            Ok(deployed) if deployed.report.changed() => say!("{}", deployed.report),
            Ok(_) => {}
            Err(error) if error.is_retryable() => return Err(error),
            Err(error) => {
                say!("{}", outcome::printable(&error.to_string()));
                context.failed.lock().await.insert(version);
            }
        }
    }
    Ok(Action::await_change())
}

fn on_error(_: Arc<Script>, error: &Error, _: Arc<Context>) -> Action {
    say!("{}", outcome::printable(&error.to_string()));
    Action::requeue(Duration::from_secs(5))
}

async fn run(fission: Fission) -> Result<()> {
    let failed =
        |error| Error::new(ErrorKind::Other, "the CRD was not installed").with_source(error);
    let no_cluster = || Error::new(ErrorKind::Unsupported, "the client has no cluster");
    let kube = fission.client().kube().ok_or_else(no_cluster)?;
    let (crd, params) = (
        Patch::Apply(Script::crd()),
        PatchParams::apply("script-controller"),
    );
    let crds = Api::<CustomResourceDefinition>::all(kube.clone());
    crds.patch(Script::crd_name(), &params, &crd)
        .await
        .map_err(failed)?;

    // A signal undoes the deploys that are under way, and the controller waits for that.
    let (cancellation, mut signal) = (Cancellation::default(), common::signals::catch()?);
    let fission =
        fission.with_options(DeployOptions::default().with_cancellation(cancellation.clone()));
    let namespace = fission.client().namespace().to_owned();
    let stopped = cancellation.clone();
    let controller = Controller::new(
        Api::<Script>::namespaced(kube.clone(), &namespace),
        Config::default(),
    )
    .owns(
        Api::<Environment>::namespaced(kube.clone(), &namespace),
        Config::default(),
    )
    .owns(
        Api::<Package>::namespaced(kube.clone(), &namespace),
        Config::default(),
    )
    .owns(
        Api::<Function>::namespaced(kube.clone(), &namespace),
        Config::default(),
    )
    .owns(
        Api::<HttpTrigger>::namespaced(kube, &namespace),
        Config::default(),
    )
    .graceful_shutdown_on(async move { stopped.cancelled().await })
    .run(
        reconcile,
        on_error,
        Arc::new(Context {
            fission,
            failed: Mutex::default(),
        }),
    );
    let stop = async {
        signal().await;
        cancellation.cancel();
    };
    tokio::join!(controller.count(), stop);
    Ok(())
}

#[tokio::main]
async fn main() -> ExitCode {
    let Some(target) = outcome::parse::<Arguments>().target.client() else {
        return outcome::wrong_usage(
            "it needs a target: --kubeconfig, --context or --cluster",
            false,
        );
    };
    let outcome = async { run(Fission::new(target.connect().await?)).await };
    (outcome.await).map_or_else(
        |error| outcome::failure(&error, false),
        |()| ExitCode::SUCCESS,
    )
}
