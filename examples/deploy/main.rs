//! Deploys code or a `fission spec` project: `cargo run --example deploy -- --help`.

mod arguments;
mod call;
#[path = "../common/mod.rs"]
mod common;
mod output;

use std::process::{Command, ExitCode};

use fission_sdk::deploy::{Cancellation, FunctionHandle, Plan, Report};
use fission_sdk::project::{Destination, Owner, name_from_path, to_yaml};
use fission_sdk::sandbox::Sandbox;
use fission_sdk::types::Kind;
use fission_sdk::{Code, Error, ErrorKind, Fission, FunctionDeployment, Project, Result};
use serde_json::json;

use arguments::Arguments;
use common::progress::Progress;
use common::say::say;
use common::target::sandbox_client;
use common::{diagnostics, outcome};

const SAMPLE_NAME: &str = "hello";

/// What the path holds.
enum Input {
    Code(Box<Code>),
    Project(Box<Project>),
}

enum Outcome {
    Planned(Plan),
    Applied(Report),
}

#[tokio::main]
async fn main() -> ExitCode {
    let arguments: Arguments = outcome::parse();
    let is_project = arguments.path.as_ref().is_some_and(Project::detect);
    if let Some(message) = arguments.misuse(is_project) {
        return outcome::wrong_usage(message, arguments.json);
    }
    let status = until_signalled(&arguments, is_project).await;
    outcome::exit(status.unwrap_or_else(|error| outcome::failure(&error, arguments.json)))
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

    let (function, called) = functions(arguments, &fission, &input, sandbox.is_some()).await?;
    let reply = call::Reply::default();
    let fission = match called {
        Some(called) => call::ending_with_call(&fission, called, &reply),
        None => fission,
    };
    let target = output::target(fission.client(), sandbox.is_some());
    match act(arguments, &fission, input, &function).await {
        Ok(Outcome::Planned(plan)) => output::show_plan(&plan, target, arguments.json),
        Ok(Outcome::Applied(report)) => {
            output::show_report(&report);
            let json = output::reply(json!(report), target, reply.get(), arguments.json);
            json.iter().for_each(outcome::print_json);
        }
        Err(error) => {
            let json = output::reply(json!({}), target, reply.get(), arguments.json);
            return Ok(outcome::failure_beside(&error, json));
        }
    }
    Ok(ExitCode::SUCCESS)
}

async fn act(
    arguments: &Arguments,
    fission: &Fission,
    input: Input,
    name: &str,
) -> Result<Outcome> {
    let function = fission.function(name);
    let change = |function| {
        let changed = arguments.apply(function);
        (arguments.path.as_deref().into_iter()).fold(changed, FunctionDeployment::with_origin)
    };
    Ok(match input {
        Input::Code(_) if arguments.destroy => {
            destroy(arguments, fission, Project::new(Owner::function(name))).await?
        }
        Input::Project(project) if arguments.destroy => {
            destroy(arguments, fission, *project).await?
        }
        Input::Code(_) if arguments.rollback => Outcome::Applied(function.rollback().await?),
        Input::Code(code) if arguments.plan => {
            Outcome::Planned(function.plan_update(*code, change).await?)
        }
        Input::Project(project) if arguments.plan => {
            Outcome::Planned(fission.plan(*project).await?)
        }
        Input::Code(code) => Outcome::Applied(function.update(*code, change).await?),
        Input::Project(project) => Outcome::Applied(fission.deploy_project(*project).await?),
    })
}

async fn destroy(arguments: &Arguments, fission: &Fission, project: Project) -> Result<Outcome> {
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
            .with_help("check --name and --namespace, or pass --ignore-not-found"));
    }
    Ok(match arguments.plan {
        true => Outcome::Planned(plan),
        false => Outcome::Applied(fission.apply(plan).await?),
    })
}

fn read(arguments: &Arguments, is_project: bool) -> Result<Input> {
    let Some(path) = &arguments.path else {
        let has_python = Command::new("python3").args(["-c", ""]).output();
        let [python, shell] = samples();
        let has_python = has_python.is_ok_and(|run| run.status.success());
        return Ok(Input::Code(Box::new(if has_python {
            python
        } else {
            shell
        })));
    };
    if !is_project {
        return Ok(Input::Code(Code::path(path).into()));
    }
    let (project, namespace) = (Project::load(path)?, arguments.namespace.as_deref());
    Ok(Input::Project(
        namespace
            .into_iter()
            .fold(project, Project::in_namespace)
            .into(),
    ))
}

fn samples() -> [Code; 2] {
    [
        Code::bytes("hello.py", include_str!("../functions/hello.py")),
        Code::bytes("hello.sh", include_str!("../functions/hello.sh")),
    ]
}

async fn refuse_sample_over_code(function: &FunctionHandle) -> Result<()> {
    let is_sample = match function.describe().await {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        Err(error) => return Err(error),
        Ok(_) => function.code().await.is_ok_and(|(_, code)| {
            let mut scanned = samples().into_iter().flat_map(|sample| sample.scan());
            scanned.any(|sample| sample.digest() == code.digest())
        }),
    };
    if is_sample {
        return Ok(());
    }
    let message = "no PATH is given, and the built-in sample would replace its code";
    Err(Error::new(ErrorKind::AlreadyExists, message)
        .with_object(function.id().clone())
        .with_help("give the PATH of its code, or another --name for the sample"))
}

fn render(arguments: &Arguments, input: Input) -> Result<ExitCode> {
    let namespace = match &arguments.namespace {
        Some(namespace) => namespace.clone(),
        None => match arguments.target.client() {
            Some(target) => target.default_namespace()?,
            // With no target no kubeconfig is read, so that each machine renders the same.
            None => std::env::var("FISSION_DEFAULT_NAMESPACE")
                .ok()
                .filter(|it| !it.is_empty())
                .unwrap_or("default".into()),
        },
    };
    let project = match input {
        Input::Project(project) => project.with_default_namespace(&namespace),
        Input::Code(code) => {
            let name = match (&arguments.name, &arguments.path) {
                (Some(name), _) => name.clone(),
                (None, Some(path)) => name_from_path(path)?,
                (None, None) => SAMPLE_NAME.into(),
            };
            let function = arguments.apply(FunctionDeployment::new(name, *code));
            let destination = Destination::new(namespace).with_release(arguments.release());
            function.with_default_route().to_project(&destination)?
        }
    };
    if !arguments.no_check {
        diagnostics::print(&Error::refuse_errors(project.check(&arguments.checker()))?);
    }
    let manifests = project.render(arguments.release())?;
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
        .with_release(arguments.release())
        .start()
        .await?;
    let namespaces = match input {
        Input::Project(project) => project.namespaces(),
        Input::Code(_) => arguments.namespace.as_deref().into_iter().collect(),
    };
    for namespace in namespaces {
        sandbox.add_namespace(namespace, true).await?;
    }
    Ok(sandbox)
}

/// The name of the single function, which is empty for a project, and the function to call.
async fn functions(
    arguments: &Arguments,
    fission: &Fission,
    input: &Input,
    is_throwaway: bool,
) -> Result<(String, Option<FunctionHandle>)> {
    let undeclared = |name| {
        let message = format!("--invoke names {name:?}, which this does not deploy");
        Error::new(ErrorKind::InvalidInput, message)
    };
    if let Input::Project(project) = input {
        let Some(Some(name)) = &arguments.invoke else {
            return Ok((String::new(), None));
        };
        let placed = (project.clone()).with_default_namespace(fission.client().namespace());
        let mut ids = placed.objects().iter().map(|object| object.id());
        let Some(id) = ids.find(|id| id.kind == Kind::Function && id.name == *name) else {
            // The reason that it is missing is the better error.
            return Error::refuse_errors(project.diagnostics().to_vec()).and(Err(undeclared(name)));
        };
        return Ok((
            String::new(),
            Some(fission.in_namespace(id.namespace).function(name)),
        ));
    }
    let function = match (&arguments.name, &arguments.path) {
        (None, Some(path)) => fission.function_for(path).await?,
        (name, _) => fission.function(name.as_deref().unwrap_or(SAMPLE_NAME)),
    };
    if arguments.path.is_none() && !arguments.destroy && !arguments.rollback {
        refuse_sample_over_code(&function).await?;
    }
    let name = function.id().name.clone();
    match &arguments.invoke {
        Some(Some(other)) if *other != name => Err(undeclared(other)),
        invoke => Ok((name, (is_throwaway || invoke.is_some()).then_some(function))),
    }
}
