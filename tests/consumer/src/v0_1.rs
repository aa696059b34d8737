use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use fission_sdk::client::{
    Client, DeleteOptions, DownloadOptions, Invocation, InvokeApi, ListOptions, Page, ResourceApi,
    Response, Scope, ServerInfo, StorageApi, StoredArchive, UploadOptions, WriteOptions,
};
use fission_sdk::deploy::{
    Action, Deployed, Event, FunctionHandle, HealthCheck, Plan, Readiness, Report, RouteProof,
};
use fission_sdk::kube::config::{KubeConfigOptions, Kubeconfig};
use fission_sdk::kube::runtime::{WatchStreamExt, watcher};
use fission_sdk::package::{Archive, Contents};
use fission_sdk::project::{DesiredObject, Destination, Owner};
use fission_sdk::sandbox::Sandbox;
use fission_sdk::types::{
    BuildStatus, EnvironmentReference, ExecutorType, FissionKind, Function, FunctionReference,
    FunctionSpec, Kind, Manifest, ObjectId, Release, Severity, TimeTrigger, TimeTriggerSpec,
};
use fission_sdk::validate::{Checker, codes};
use fission_sdk::{
    Code, DeployOptions, Diagnostic, Error, ErrorKind, Fission, FunctionDeployment, Project,
    Result, http, kube,
};
use futures::{StreamExt, TryStreamExt};

mockall::mock! {
    Objects {}
    #[async_trait]
    impl ResourceApi for Objects {
        async fn get(&self, id: &ObjectId) -> Result<Option<Manifest>>;
        async fn list(&self, kind: Kind, scope: Scope, options: ListOptions) -> Result<Page<Manifest>>;
        async fn create(&self, manifest: &Manifest, options: WriteOptions) -> Result<Manifest>;
        async fn replace(&self, manifest: &Manifest, options: WriteOptions) -> Result<Manifest>;
        async fn delete(&self, id: &ObjectId, options: DeleteOptions) -> Result<bool>;
    }
}

mockall::mock! {
    Storage {}
    #[async_trait]
    impl StorageApi for Storage {
        async fn upload(&self, archive: &Archive, options: UploadOptions) -> Result<StoredArchive>;
        async fn download(&self, id: &str, options: DownloadOptions) -> Result<Archive>;
        async fn exists(&self, id: &str) -> Result<bool>;
        async fn delete(&self, id: &str) -> Result<bool>;
    }
}

mockall::mock! {
    Calls {}
    #[async_trait]
    impl InvokeApi for Calls {
        async fn invoke(&self, invocation: Invocation) -> Result<Response>;
    }
}

fn hello() -> FunctionDeployment {
    FunctionDeployment::new("hello", Code::bytes("hello.sh", "echo hi"))
        .with_route("/hello")
        .with_method("POST")
}

#[test]
fn builds_values() {
    let mut spec = FunctionSpec::new(ExecutorType::Newdeploy)
        .with_environment(EnvironmentReference::new("shop", "python"))
        .with_function_timeout(5);
    spec.concurrency = Some(2);
    let manifest = Manifest::encode(&Function::new("hello", spec)).unwrap();
    assert_eq!(
        manifest.get("/spec/concurrency"),
        Some(&serde_json::json!(2))
    );

    let timer = TimeTrigger::new(
        "hourly",
        TimeTriggerSpec::new("0 25 * * *", FunctionReference::named("hello")),
    );
    let project: Project = hello()
        .with_object(DesiredObject::encode(&timer).unwrap())
        .to_project(&Destination::new("shop"))
        .unwrap();
    let found: Vec<Diagnostic> = project.check(&Checker::new(Release::V1_27));
    assert!(
        found
            .iter()
            .any(|found| matches!(found.severity, Severity::Error)
                && found.code == codes::INVALID_CRON
                && found.field.as_deref() == Some("spec.cron"))
    );
    assert!(matches!(project.owner(), Owner::Function { name, .. } if name == "hello"));
}

#[test]
fn matches_enums() {
    let describe = |status: BuildStatus| match status {
        BuildStatus::Pending | BuildStatus::Running => "wait".to_owned(),
        BuildStatus::Succeeded | BuildStatus::None => "serve".to_owned(),
        other => other.as_str().to_owned(),
    };
    assert_eq!(
        ["none", "failed", "paused"].map(|text| describe(text.into())),
        ["serve", "failed", "paused"]
    );
    assert!(matches!(
        Error::new(ErrorKind::Conflict, "edited").kind(),
        ErrorKind::Conflict | ErrorKind::Timeout
    ));
}

#[tokio::test]
async fn plans_and_calls_through_mocks() {
    let (mut objects, mut calls) = (MockObjects::new(), MockCalls::new());
    objects
        .expect_list()
        .returning(|_, _, _| Ok(Page::new(Vec::new())));
    objects.expect_get().returning(|_| Ok(None));
    calls
        .expect_invoke()
        .returning(|call| Ok(Response::new(http::StatusCode::OK, call.path().to_owned())));
    let client = Client::from_parts(
        ServerInfo::new(Release::V1_27),
        Arc::new(objects),
        Arc::new(MockStorage::new()),
        Arc::new(calls),
    );

    let plan: Plan = Fission::new(client.clone())
        .plan_function(hello())
        .await
        .unwrap();
    assert_eq!(
        plan.changes()
            .map(|change| change.action)
            .collect::<Vec<_>>(),
        [Action::Create; 4]
    );
    assert_eq!(
        client
            .router()
            .invoke(Invocation::route("/hello"))
            .await
            .unwrap()
            .text(),
        "/hello"
    );
}

#[tokio::test]
async fn a_kube_watcher_sees_what_a_spawned_task_deploys() {
    fn shared<T: Clone + Send + Sync + 'static>() {}
    let _ = (
        shared::<Fission>,
        shared::<FunctionHandle>,
        shared::<Plan>,
        shared::<Report>,
        shared::<Project>,
        shared::<Contents>,
        shared::<Error>,
    );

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
