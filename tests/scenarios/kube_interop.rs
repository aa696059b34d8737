//! The SDK beside kube's own runtime, and on spawned tasks.

use std::time::Duration;

use fission_sdk::client::Client;
use fission_sdk::deploy::{
    Deployed, Event, FunctionHandle, HealthCheck, Plan, Readiness, Report, RouteProof,
};
use fission_sdk::kube::config::{KubeConfigOptions, Kubeconfig};
use fission_sdk::kube::core::DynamicObject;
use fission_sdk::kube::runtime::{WatchStreamExt, watcher};
use fission_sdk::package::Contents;
use fission_sdk::sandbox::Sandbox;
use fission_sdk::types::{FissionKind, Function, Kind, Manifest, ObjectId};
use fission_sdk::{
    Code, DeployOptions, Diagnostic, Error, ErrorKind, Fission, FunctionDeployment, Project,
    Result, kube,
};
use futures::{StreamExt, TryStreamExt};
use serde_json::json;

// Users move these between tasks, so losing one of the traits must fail the build.
const _: () = {
    const fn is_shareable<T: Clone + Send + Sync + 'static>() {}
    is_shareable::<Fission>();
    is_shareable::<FunctionHandle>();
    is_shareable::<Plan>();
    is_shareable::<Report>();
    is_shareable::<Project>();
    is_shareable::<Contents>();
    is_shareable::<Error>();
};

fn hello() -> FunctionDeployment {
    FunctionDeployment::new("hello", Code::bytes("hello.sh", "echo hi"))
        .with_route("/hello")
        .with_method("POST")
}

#[tokio::test]
async fn a_kube_watcher_sees_what_a_spawned_task_deploys() {
    let sandbox = Sandbox::start().await.unwrap();
    let kubeconfig = Kubeconfig::read_from(sandbox.kubeconfig()).unwrap();
    let mut config =
        kube::Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default())
            .await
            .unwrap();
    config.proxy_url = None;
    let kube = kube::Client::try_from(config).unwrap();
    let mut functions = watcher(
        kube::Api::<Function>::default_namespaced(kube.clone()),
        watcher::Config::default(),
    )
    .applied_objects()
    .boxed();

    let options = DeployOptions::default()
        .with_health_check(HealthCheck::default())
        .with_progress(|event| {
            if let Event::Uploading { done, total, .. } = event {
                assert!(done <= total);
            }
        });
    let fission = Fission::new(
        Client::builder()
            .with_kube_client(kube)
            .connect()
            .await
            .unwrap(),
    )
    .with_options(options);
    let deploying = tokio::spawn(async move {
        let Deployed {
            report, function, ..
        } = fission.deploy(hello()).await?;
        let edit = function.replace_source("echo edited").await?;
        let edited = function.describe_after(&edit).await?;
        assert!(matches!(edited.readiness(), Readiness::Ready));
        assert_eq!(
            fission.describe_functions().await?[0].version,
            edited.version
        );
        function.rollback().await?;
        function.set_variables(Default::default()).await?;
        function
            .clone_to("copy", None)
            .await?
            .function
            .delete()
            .await?;
        fission.apply(fission.plan_function(hello()).await?).await?;
        fission.remove_expired().await?;
        Result::<_>::Ok((
            report.routes[0].proof,
            function.describe().await?.history.len(),
            function.invoke().await?,
        ))
    });
    let (proof, revisions, reply) = deploying.await.unwrap().unwrap();
    assert_eq!(
        (proof, revisions, &*reply.text()),
        (RouteProof::Condition, 1, "hi\n")
    );

    let seen = tokio::time::timeout(Duration::from_secs(30), functions.try_next())
        .await
        .unwrap()
        .unwrap()
        .unwrap();
    assert_eq!(seen.id(), ObjectId::new(Kind::Function, "default", "hello"));
}

#[tokio::test]
async fn a_manifest_passes_through_kubes_dynamic_api_with_every_key() {
    let sandbox = Sandbox::start().await.unwrap();
    let client = Client::builder()
        .with_kubeconfig(sandbox.kubeconfig())
        .connect()
        .await
        .unwrap();
    let spec = json!({"version": 3, "poolsize": 0, "runtime": {"image": "example.test/a"}});
    let object =
        json!({"metadata": {"name": "a", "labels": {"team": "shop"}}, "spec": spec, "future": 1});
    let mut manifest = Manifest::of_kind(Kind::Environment, object);
    let dynamic = DynamicObject::try_from(manifest.clone()).unwrap();
    assert_eq!(Manifest::try_from(dynamic.clone()).unwrap(), manifest);

    manifest.remove("/future");
    let api = kube::Api::<DynamicObject>::default_namespaced_with(
        client.kube().unwrap(),
        &Kind::Environment.api_resource(),
    );
    let stored = api
        .create(&Default::default(), &manifest.try_into().unwrap())
        .await
        .unwrap();
    let stored = Manifest::try_from(stored).unwrap();
    assert_eq!(
        client.resource_api().get(&stored.id()).await.unwrap(),
        Some(stored)
    );

    let mut namesake = dynamic;
    namesake.types.as_mut().unwrap().api_version = "other.example/v1".into();
    assert!(Manifest::try_from(namesake).is_err());
}

#[test]
fn an_operator_can_store_diagnostics_and_tell_what_to_requeue() {
    let id = ObjectId::new(Kind::HttpTrigger, "shop", "cart");
    let finding = Diagnostic::warning("a-code", "text")
        .with_object(id)
        .with_line(3);
    let stored = json!(finding);
    assert_eq!(stored["object"]["kind"], "HTTPTrigger");
    assert_eq!(
        serde_json::from_value::<Diagnostic>(stored).unwrap(),
        finding
    );

    let error = |kind| Error::new(kind, "text");
    assert!(error(ErrorKind::Conflict).is_retryable());
    assert!(
        error(ErrorKind::Unavailable)
            .with_status(503)
            .is_retryable()
    );
    assert!(
        !error(ErrorKind::Unavailable)
            .with_status(501)
            .is_retryable()
    );
    assert!(!error(ErrorKind::BuildFailed).is_retryable());
}
