//! Deploys code or a `fission spec` project: `cargo run --example deploy -- --help`.

mod arguments;
#[path = "../common/mod.rs"]
mod common;
mod output;

use std::process::{Command, ExitCode};

use fission_sdk::deploy::{Cancellation, FunctionHandle, Report};
use fission_sdk::project::{Destination, Owner, name_from_path, to_yaml};
use fission_sdk::sandbox::Sandbox;

use fission_sdk::{Code, Error, ErrorKind, Fission, FunctionDeployment, Project, Result};
use serde_json::json;

use arguments::Arguments;
use common::progress::Progress;
use common::say::say;
use common::target::sandbox_client;
use common::{diagnostics, outcome};

/// What the path holds.
enum Input {
    Function(Box<FunctionDeployment>),
    Project(Project),
}

#[tokio::main]
async fn main() -> ExitCode {
    let arguments: Arguments = outcome::parse();
    let is_project = arguments.path.as_ref().is_some_and(Project::detect);
    if let Some(message) = arguments.misuse(is_project) {
        return outcome::wrong_usage(message, arguments.json);
    }
    until_signalled(&arguments, is_project)
        .await
        .unwrap_or_else(|error| outcome::failure(&error, arguments.json))
}

/// The first signal has the deploy undo what it began, and the second ends the program.
async fn until_signalled(arguments: &Arguments, is_project: bool) -> Result<ExitCode> {
    let (cancellation, mut signal) = (Cancellation::default(), common::signals::catch()?);
    let stopped = async {
        signal().await;
        say!("interrupted: undoing what was begun. Interrupt again to stop at once");
        cancellation.cancel();
        signal().await;
        Error::new(
            ErrorKind::Cancelled,
            "the deploy was stopped before its undo had ended",
        )
        .with_help("the functions still answer; deploy again to finish or replace this change")
    };
    tokio::select! {
        outcome = run(arguments, is_project, &cancellation) => outcome,
        error = stopped => Err(error),
    }
}

async fn run(
    arguments: &Arguments,
    is_project: bool,
    cancellation: &Cancellation,
) -> Result<ExitCode> {
    let input = read(arguments, is_project)?;
    if arguments.render {
        return render(arguments, input);
    }
    let (client, sandbox) = match arguments.target.client() {
        Some(client) => (client, None),
        None => {
            let sandbox = start_sandbox(arguments, &input).await?;
            (sandbox_client(&sandbox), Some(sandbox))
        }
    };
    let client = arguments
        .namespace
        .iter()
        .fold(client, |client, namespace| client.with_namespace(namespace));
    let progress = Progress::default();
    let options = arguments
        .options()
        .with_cancellation(cancellation.clone())
        .with_progress(move |event| output::show_event(&progress, event));
    let fission = Fission::new(cancellation.guard(client.connect()).await?).with_options(options);

    let called = function_to_call(arguments, &fission, &input, sandbox.is_some())?;
    let plan = match input {
        Input::Function(function) if arguments.rollback => {
            return finish(
                arguments,
                &fission,
                &fission.function(function.name()).rollback().await?,
                called,
            )
            .await;
        }
        Input::Function(function) if arguments.destroy => {
            fission
                .plan_destroy(Project::new(Owner::function(function.name())))
                .await?
        }
        Input::Project(project) if arguments.destroy => fission.plan_destroy(project).await?,
        Input::Function(function) if arguments.plan => fission.plan_function(*function).await?,
        Input::Project(project) if arguments.plan => fission.plan(project).await?,
        Input::Function(function) => {
            return finish(
                arguments,
                &fission,
                &fission.deploy(*function).await?.report,
                called,
            )
            .await;
        }
        Input::Project(project) => {
            return finish(
                arguments,
                &fission,
                &fission.deploy_project(project).await?,
                called,
            )
            .await;
        }
    };
    if arguments.plan {
        output::show_plan(&plan, arguments.json);
        return Ok(ExitCode::SUCCESS);
    }
    finish(arguments, &fission, &fission.apply(plan).await?, None).await
}

fn read(arguments: &Arguments, is_project: bool) -> Result<Input> {
    let Some(path) = &arguments.path else {
        let name = arguments.name.as_deref().unwrap_or("hello");
        return Ok(Input::Function(arguments.function(name, sample()).into()));
    };
    if is_project {
        let project = Project::load(path)?;
        return Ok(Input::Project(
            arguments
                .namespace
                .iter()
                .fold(project, |project, namespace| {
                    project.in_namespace(namespace)
                }),
        ));
    }
    let name = arguments
        .name
        .clone()
        .map_or_else(|| name_from_path(path), Ok)?;
    Ok(Input::Function(
        arguments.function(&name, Code::path(path)).into(),
    ))
}

fn sample() -> Code {
    if Command::new("python3")
        .args(["-c", ""])
        .output()
        .is_ok_and(|run| run.status.success())
    {
        Code::bytes("hello.py", include_str!("../functions/hello.py"))
    } else {
        Code::bytes("hello.sh", include_str!("../functions/hello.sh"))
    }
}

fn render(arguments: &Arguments, input: Input) -> Result<ExitCode> {
    let project = match input {
        Input::Project(project) => project,
        Input::Function(function) => {
            let namespace = arguments.namespace.as_deref().unwrap_or("default");
            function.to_project(&Destination::new(namespace).with_release(arguments.fission))?
        }
    };
    if !arguments.no_check {
        diagnostics::print(&Error::refuse_errors(project.check(&arguments.checker()))?);
    }
    let manifests = project.render(arguments.fission)?;
    if arguments.json {
        outcome::print_json(&json!(manifests))
    } else {
        outcome::print(to_yaml(&manifests)?)
    }
    Ok(ExitCode::SUCCESS)
}

async fn start_sandbox(arguments: &Arguments, input: &Input) -> Result<Sandbox> {
    say!("no target given: using a throwaway sandbox, which runs the code on this machine, as you");
    let sandbox = Sandbox::builder()
        .with_release(arguments.fission)
        .start()
        .await?;
    let namespaces = match input {
        Input::Project(project) => project.namespaces(),
        Input::Function(_) => arguments.namespace.as_deref().into_iter().collect(),
    };
    for namespace in namespaces {
        sandbox.add_namespace(namespace, true).await?;
    }
    Ok(sandbox)
}

fn function_to_call(
    arguments: &Arguments,
    fission: &Fission,
    input: &Input,
    is_throwaway: bool,
) -> Result<Option<FunctionHandle>> {
    let undeclared = |name| {
        Error::new(
            ErrorKind::InvalidInput,
            format!("--invoke names {name:?}, which this does not deploy"),
        )
    };
    match (input, &arguments.invoke) {
        (Input::Function(function), Some(Some(name))) if name != function.name() => {
            Err(undeclared(name))
        }
        (Input::Function(function), invoke) => {
            Ok((is_throwaway || invoke.is_some()).then(|| fission.function(function.name())))
        }
        (Input::Project(project), Some(Some(name))) => {
            let placed = project
                .clone()
                .with_default_namespace(fission.client().namespace());
            let mut ids = placed.objects().iter().map(|object| object.id());
            match ids.find(|id| id.kind == fission_sdk::types::Kind::Function && id.name == *name) {
                Some(id) => Ok(Some(fission.in_namespace(id.namespace).function(name))),
                // The reason that it is missing is the better error.
                None => {
                    Error::refuse_errors(project.diagnostics().to_vec()).and(Err(undeclared(name)))
                }
            }
        }
        (Input::Project(_), _) => Ok(None),
    }
}

/// Reports the deploy, and makes the call if there is one to make.
async fn finish(
    arguments: &Arguments,
    fission: &Fission,
    report: &Report,
    called: Option<FunctionHandle>,
) -> Result<ExitCode> {
    output::show_report(report);
    let (mut response, mut failure) = (None, None);
    if let Some(function) = called {
        let outcome = fission
            .options()
            .cancellation()
            .guard(function.invoke())
            .await;
        response = outcome.as_ref().ok().cloned();
        if let Err(error) = outcome.and_then(|response| response.error_for_status()) {
            let causes = fission
                .client()
                .diagnose(function.id())
                .await
                .unwrap_or_default();
            failure = Some(
                error
                    .with_object(function.id().clone())
                    .with_diagnostics(causes),
            );
        }
    }
    let json = arguments
        .json
        .then(|| output::to_json(report, response.as_ref()));
    if let Some(response) = response.filter(|_| !arguments.json) {
        output::show_answer(&response);
    }
    if let Some(error) = failure {
        return Ok(outcome::failure_beside(&error, json));
    }
    json.iter().for_each(outcome::print_json);
    Ok(ExitCode::SUCCESS)
}
