//! The `deploy` command.

mod arguments;
mod call;
mod plan;
mod sample;

use std::process::ExitCode;

use fission_sdk::client::{ClientBuilder, Registry};
use fission_sdk::deploy::{FunctionHandle, Plan, Report, render_with_registry};
use fission_sdk::project::{
    Destination, LoadOptions, Owner, Preparation, ProjectFile, Stage, name_from_path, to_yaml,
};
use fission_sdk::sandbox::Sandbox;
use fission_sdk::types::Kind;
use fission_sdk::{
    Code, DeployOptions, Error, ErrorKind, Fission, FunctionDeployment, Project, Result,
};
use serde_json::json;

pub(crate) use self::arguments::Arguments;
use crate::common::place::{self, Outcome, Stop};
use crate::common::say::say;
use crate::common::target::sandbox_client;
use crate::common::{diagnostics, outcome, replies, report};

/// What the path holds.
enum Input {
    Code(Box<Code>),
    Project(Box<Project>),
}

enum Done {
    Planned(Box<Plan>),
    Applied(Box<Report>),
}

pub(crate) async fn run(arguments: &Arguments) -> ExitCode {
    place::status(start(arguments).await, arguments.place.json)
}

async fn start(arguments: &Arguments) -> Outcome {
    let stage = match arguments.project {
        Some(_) => None,
        None => arguments.place.stage_at(arguments.path.as_deref())?,
    };
    let target = arguments.place.client(stage.as_ref())?;
    let is_throwaway = target.is_none() && !arguments.render;
    let stage = stage.map(|stage| arguments.adjust(stage, is_throwaway));
    let registry = arguments.place.registry(stage.as_ref())?;
    if arguments.place.registry_secret.is_some() && registry.is_none() {
        return Err("--registry-secret needs a registry".into());
    }
    let is_project =
        arguments.project.is_some() || arguments.path.as_ref().is_some_and(Project::detect);
    if let Some(message) = arguments.misuse(is_project, target.is_some()) {
        return Err(message.into());
    }
    let is_nameless_code = !is_project && arguments.name.is_none();
    if let Some(root) =
        (arguments.path.as_ref().filter(|_| is_nameless_code)).and_then(ProjectFile::around)
    {
        return Err(Stop::Usage(format!(
            "this is a part of the project in {}: give that path, or --name for a function of its own",
            root.display()
        )));
    }
    if arguments.destroy
        && !arguments.plan
        && !arguments.yes
        && stage.as_ref().is_some_and(Stage::is_protected)
    {
        let error = Error::new(ErrorKind::InvalidInput, "the stage is protected");
        return Err(error.with_help("pass --yes to destroy it").into());
    }
    let input = read(arguments, stage.as_ref(), is_project, is_throwaway)?;
    if arguments.render {
        return Ok(render(arguments, input, registry).await?);
    }
    place::undoably(async |options| {
        let options = registry
            .into_iter()
            .fold(options, DeployOptions::with_registry);
        Ok(deploy(arguments, stage.as_ref(), input, target, options).await?)
    })
    .await
}

fn read(
    arguments: &Arguments,
    stage: Option<&Stage>,
    is_project: bool,
    is_throwaway: bool,
) -> Result<Input> {
    let project = match (&arguments.path, stage) {
        _ if let Some(name) = &arguments.project => {
            Project::new(Owner::stage(name, arguments.place.stage.as_deref()))
        }
        (None, _) => return Ok(Input::Code(sample::code().into())),
        (Some(path), _) if !is_project => return Ok(Input::Code(Code::path(path).into())),
        (Some(path), None) => Project::load(path)?,
        (_, Some(stage)) if arguments.destroy => stage.empty_project(),
        (_, Some(stage)) if is_throwaway => {
            stage.load(&LoadOptions::default().with_preparation(Preparation::ForThisMachine))?
        }
        (_, Some(stage)) => stage.load(&LoadOptions::default())?,
    };
    let namespace = arguments.place.namespace.as_deref();
    Ok(Input::Project(
        namespace
            .into_iter()
            .fold(project, Project::in_namespace)
            .into(),
    ))
}

async fn deploy(
    arguments: &Arguments,
    stage: Option<&Stage>,
    input: Input,
    target: Option<ClientBuilder>,
    options: DeployOptions,
) -> Result<ExitCode> {
    let (client, sandbox) = match target {
        Some(client) => (client, None),
        None => {
            let sandbox = start_sandbox(arguments, &input).await?;
            let namespace = arguments.place.namespace.iter();
            (
                namespace.fold(sandbox_client(&sandbox), ClientBuilder::with_namespace),
                Some(sandbox),
            )
        }
    };
    let client = options.cancellation().guard(client.connect()).await?;
    let mut fission = Fission::new(client).with_options(arguments.options(options, stage));
    let target = report::target(fission.client(), sandbox.is_some());
    let (name, called) = match &input {
        Input::Project(project) => (
            String::new(),
            called_in(arguments, &fission, stage, project)?,
        ),
        Input::Code(_) => {
            let function = single_function(arguments, &fission).await?;
            let is_called = sandbox.is_some() || arguments.invoke.is_some();
            (function.id().name.clone(), is_called.then_some(function))
        }
    };
    let (reply, plain) = (call::Reply::default(), fission.clone());
    if let Some(called) = called {
        fission = call::ending_with_call(&fission, called, &reply);
    }
    let (mut json, failure) = match act(arguments, &fission, input, &name).await {
        Ok(Done::Planned(plan)) => return Ok(plan::show(&plan, target, arguments)),
        Ok(Done::Applied(done)) => {
            let has_url = sandbox.is_none() && !done.routes.is_empty();
            let router = if has_url {
                plain.client().router_url().await.ok().flatten()
            } else {
                None
            };
            report::show(&done, router.as_deref());
            if let Some(stage) = stage.filter(|_| !arguments.destroy) {
                remove_expired(&plain, stage).await;
            }
            (json!(done), None)
        }
        Err(error) => (json!({}), Some(error)),
    };
    (json["target"], json["response"]) = (target, json!(reply.get().map(replies::to_json)));
    let json = Some(json).filter(|_| arguments.place.json);
    reply
        .get()
        .filter(|_| json.is_none())
        .into_iter()
        .for_each(replies::show);
    if let Some(error) = failure {
        return Ok(outcome::failure_beside(&error, json));
    }
    json.iter().for_each(outcome::print_json);
    Ok(ExitCode::SUCCESS)
}

async fn act(arguments: &Arguments, fission: &Fission, input: Input, name: &str) -> Result<Done> {
    let function = fission.function(name);
    let change = |function| {
        let changed = arguments.apply(function);
        (arguments.path.as_deref().into_iter()).fold(changed, FunctionDeployment::with_origin)
    };
    let (planned, applied) = (
        |it| Done::Planned(Box::new(it)),
        |it| Done::Applied(Box::new(it)),
    );
    match input {
        Input::Code(_) if arguments.destroy => {
            destroy(arguments, fission, Project::new(Owner::function(name))).await
        }
        Input::Project(project) if arguments.destroy => destroy(arguments, fission, *project).await,
        Input::Code(_) if arguments.rollback => function.rollback().await.map(applied),
        Input::Code(code) if arguments.plan => {
            function.plan_update(*code, change).await.map(planned)
        }
        Input::Project(project) if arguments.plan => fission.plan(*project).await.map(planned),
        Input::Code(code) => function.update(*code, change).await.map(applied),
        Input::Project(project) => fission.deploy_project(*project).await.map(applied),
    }
}

async fn destroy(arguments: &Arguments, fission: &Fission, project: Project) -> Result<Done> {
    let placed = project.with_default_namespace(fission.client().namespace());
    let namespaces = Vec::from_iter(placed.namespaces()).join(", ");
    let nothing = format!(
        "{} has nothing to remove in the namespace {namespaces}",
        placed.owner()
    );
    let plan = fission.plan_destroy(placed).await?;
    if !plan.has_changes() && !arguments.ignore_not_found {
        return Err(Error::new(ErrorKind::NotFound, nothing)
            .with_diagnostics(plan.diagnostics().to_vec())
            .with_help("check --name, --stage and --namespace, or pass --ignore-not-found"));
    }
    Ok(match arguments.plan {
        true => Done::Planned(plan.into()),
        false => Done::Applied(fission.apply(plan).await?.into()),
    })
}

/// A failure here is only a warning, since the deploy has already succeeded.
async fn remove_expired(fission: &Fission, stage: &Stage) {
    match fission.remove_expired_stages(stage.project_name()).await {
        Ok(removed) => removed
            .iter()
            .for_each(|id| say!("removed {id}, whose stage has expired")),
        Err(error) => say!(
            "warning: an expired stage was not removed: {}",
            outcome::printable(&error.to_string())
        ),
    }
}

async fn render(
    arguments: &Arguments,
    input: Input,
    registry: Option<Registry>,
) -> Result<ExitCode> {
    let namespace = match (&arguments.place.namespace, arguments.place.target.client()) {
        (Some(namespace), _) => namespace.clone(),
        (None, Some(target)) => target.default_namespace()?,
        // With no target no kubeconfig is read, so that each machine renders the same.
        (None, None) => {
            let named = std::env::var("FISSION_DEFAULT_NAMESPACE").ok();
            named
                .filter(|it| !it.is_empty())
                .unwrap_or("default".into())
        }
    };
    let project = match input {
        Input::Project(project) => project.with_default_namespace(&namespace),
        Input::Code(code) => {
            let name = match (&arguments.name, &arguments.path) {
                (Some(name), _) => name.clone(),
                (None, Some(path)) => name_from_path(path)?,
                (None, None) => sample::NAME.into(),
            };
            let function = arguments.apply(FunctionDeployment::new(name, *code));
            let destination = Destination::new(namespace)
                .with_release(arguments.release())
                .with_registry(registry.is_some());
            function.with_default_route().to_project(&destination)?
        }
    };
    if !arguments.no_check {
        diagnostics::print(&Error::refuse_errors(project.check(&arguments.checker()))?);
    }
    let manifests = match &registry {
        Some(registry) => render_with_registry(&project, arguments.release(), registry).await?,
        None => project.render(arguments.release())?,
    };
    match arguments.place.json {
        true => outcome::print_json(&json!(manifests)),
        false => outcome::print(to_yaml(&manifests)?),
    }
    Ok(ExitCode::SUCCESS)
}

async fn start_sandbox(arguments: &Arguments, input: &Input) -> Result<Sandbox> {
    say!("no target given: using a throwaway sandbox, which runs the code on this machine, as you");
    let sandbox = Sandbox::builder()
        .with_release(arguments.release())
        .start()
        .await?;
    let namespaces = match input {
        Input::Project(project) => project.namespaces(),
        Input::Code(_) => arguments.place.namespace.as_deref().into_iter().collect(),
    };
    for namespace in namespaces {
        sandbox.add_namespace(namespace, true).await?;
    }
    Ok(sandbox)
}

async fn single_function(arguments: &Arguments, fission: &Fission) -> Result<FunctionHandle> {
    let function = match (&arguments.name, &arguments.path) {
        (None, Some(path)) => fission.function_for(path).await?,
        (name, _) => fission.function(name.as_deref().unwrap_or(sample::NAME)),
    };
    if arguments.path.is_none() && !arguments.destroy && !arguments.rollback {
        sample::refuse_over_code(&function).await?;
    }
    match &arguments.invoke {
        Some(Some(other)) if *other != function.id().name => Err(undeclared(other)),
        _ => Ok(function),
    }
}

/// The function of `project` that `--invoke` names.
fn called_in(
    arguments: &Arguments,
    fission: &Fission,
    stage: Option<&Stage>,
    project: &Project,
) -> Result<Option<FunctionHandle>> {
    let Some(Some(name)) = &arguments.invoke else {
        return Ok(None);
    };
    let name = stage.map_or(Ok(name.clone()), |stage| stage.function_name(name))?;
    let placed = (project.clone()).with_default_namespace(fission.client().namespace());
    let mut ids = placed.objects().iter().map(|object| object.id());
    match ids.find(|id| id.kind == Kind::Function && id.name == name) {
        Some(id) => Ok(Some(fission.in_namespace(id.namespace).function(name))),
        // An error from reading the project probably explains the missing function, so it comes first.
        None => Error::refuse_errors(project.diagnostics().to_vec()).and(Err(undeclared(&name))),
    }
}

fn undeclared(name: &str) -> Error {
    let message = format!("--invoke names {name:?}, which this does not deploy");
    Error::new(ErrorKind::InvalidInput, message)
}
