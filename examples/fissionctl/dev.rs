//! The `dev` command.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use fission_sdk::client::LogOptions;
use fission_sdk::deploy::Report;
use fission_sdk::project::{
    LoadOptions, Preparation, ProjectFile, SourceWatch, Stage, name_from_path, read_secrets,
};
use fission_sdk::sandbox::Sandbox;
use fission_sdk::types::Kind;
use fission_sdk::validate::codes::{MISSING_CONFIG_MAP, MISSING_SECRET};
use fission_sdk::{Code, DeployOptions, Error, ErrorKind, Fission, Project, Result};
use futures::StreamExt;
use serde_json::json;

use crate::common::place::Outcome;
use crate::common::say::say;
use crate::common::target::sandbox_client;
use crate::common::{diagnostics, outcome, signals};
use crate::logs::Line;

const LOOK_EVERY: Duration = Duration::from_millis(100);

/// Serves a project on this machine, with your rights, and deploys it again whenever a file changes
#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// A project, a spec directory, or a file or folder of code
    #[arg(default_value = ".")]
    path: PathBuf,
    /// The stage whose settings to use [default: the project's default_stage, or none]
    #[arg(long, value_name = "NAME")]
    stage: Option<String>,
    /// Values for Secrets and ConfigMaps: TOML with a table of keys for each, such as [shop] key = "test"
    #[arg(long, value_name = "FILE")]
    secrets_file: Option<PathBuf>,
    /// The port to listen on [default: a free one]
    #[arg(long)]
    port: Option<u16>,
    /// Print the address as one line of JSON
    #[arg(long)]
    pub(crate) json: bool,
}

pub(crate) async fn run(arguments: &Arguments) -> Outcome {
    if arguments.stage.is_some() && !ProjectFile::is_at(&arguments.path) {
        return Err("--stage needs a project with a fission.toml".into());
    }
    let mut signal = signals::catch()?;
    tokio::select! {
        () = signal() => Ok(ExitCode::SUCCESS),
        failure = serve(arguments) => Ok(failure?),
    }
}

async fn serve(arguments: &Arguments) -> Result<ExitCode> {
    let watched = Vec::from_iter(
        [arguments.path.clone()]
            .into_iter()
            .chain(arguments.secrets_file.clone()),
    );
    if let Some(missing) = watched.iter().find(|path| !path.exists()) {
        return Err(Error::new(
            ErrorKind::NotFound,
            format!("{} does not exist", missing.display()),
        ));
    }
    let builder = Sandbox::builder().with_router_login(false);
    let sandbox = arguments
        .port
        .into_iter()
        .fold(builder, |it, port| it.with_router_port(port))
        .start()
        .await?;
    // The sandbox's router is at most 50 ms behind, and there is no history to keep.
    let options = DeployOptions::default().with_router_lag(Duration::from_millis(60));
    let fission = Fission::new(sandbox_client(&sandbox).connect().await?);
    let fission = fission.with_options(options.with_prune(true).with_kept_revisions(0));
    let (url, mut watch) = (
        sandbox.router_url().trim_end_matches('/'),
        SourceWatch::new(watched),
    );
    let (mut followed, mut routes, mut has_news) = (BTreeSet::new(), None, false);
    loop {
        while !watch.has_changed() {
            tokio::time::sleep(LOOK_EVERY).await;
        }
        let started = Instant::now();
        let (report, stage) = match deploy(arguments, &fission, &mut watch, &mut has_news).await {
            Ok(done) => done,
            Err(error) => {
                show_failure(&error, routes.is_some());
                has_news = true;
                continue;
            }
        };
        diagnostics::print(
            report
                .diagnostics
                .iter()
                .filter(|it| it.severity != fission_sdk::types::Severity::Note),
        );
        let now = Vec::from_iter(report.routes.iter().map(|route| {
            let methods = Vec::from_iter(route.methods.iter().map(|it| it.as_str())).join(",");
            outcome::one_line(&format!("{methods} {url}{}", route.path))
        }));
        if routes.as_ref() != Some(&now) {
            now.iter().for_each(|route| say!("  {route}"));
        }
        match (routes.replace(now), arguments.json) {
            (None, true) => outcome::print_json(&json!({"url": url})),
            (None, false) => outcome::print(format!("Serving at {url}. Ctrl-C stops it.\n")),
            // If the output goes to a file in the project, a line for each no-op would start another deploy.
            _ if !report.changed() && !has_news => {}
            _ => say!("deployed in {:.1?}", started.elapsed()),
        }
        has_news = false;
        let functions = report
            .changes
            .iter()
            .filter(|it| it.object.kind == Kind::Function);
        for name in functions
            .map(|it| &it.object.name)
            .filter(|name| followed.insert((*name).clone()))
        {
            let shown = stage
                .as_ref()
                .map_or(&**name, |stage| stage.short_name(name))
                .to_owned();
            let lines = fission
                .function(name)
                .logs(LogOptions::default().with_follow(true));
            tokio::spawn(lines.for_each(move |line| {
                line.into_iter()
                    .for_each(|line| say!("{}", Line::of(&shown, line).shown()));
                std::future::ready(())
            }));
        }
    }
}

async fn deploy(
    arguments: &Arguments,
    fission: &Fission,
    watch: &mut SourceWatch,
    has_news: &mut bool,
) -> Result<(Report, Option<Stage>)> {
    let (path, chosen) = (&arguments.path, arguments.stage.as_deref());
    let stage = match ProjectFile::is_at(path)
        .then(|| ProjectFile::read(path))
        .transpose()?
    {
        Some(file) if chosen.or(file.default_stage()).is_none() => Some(file.without_stage()?),
        Some(file) => Some(file.stage(chosen)?.locally()),
        None => None,
    };
    for (name, values) in arguments
        .secrets_file
        .as_deref()
        .map(read_secrets)
        .transpose()?
        .unwrap_or_default()
    {
        for (key, value) in values {
            let secret = stage
                .as_ref()
                .map_or(&*name, |stage| stage.secret_name(&name));
            *has_news |= fission.set_config(&name, &key, &value).await?.changed();
            *has_news |= fission
                .set_secret(secret, &key, value.into())
                .await?
                .changed();
        }
    }
    if !Project::detect(path) {
        let code = arguments
            .secrets_file
            .iter()
            .fold(Code::path(path), Code::excluding);
        return Ok((
            fission
                .function(name_from_path(path)?)
                .update(code, |it| it)
                .await?,
            None,
        ));
    }
    let options = LoadOptions::default().with_preparation(Preparation::ForThisMachine);
    let options = arguments
        .secrets_file
        .iter()
        .fold(options, LoadOptions::excluding);
    let project = tokio::task::block_in_place(|| match &stage {
        Some(stage) => stage.load(&options),
        None => Project::load_with(path, &options),
    });
    watch.after_build();
    Ok((
        fission
            .deploy_project(project?.in_namespace(fission.client().namespace()))
            .await?,
        stage,
    ))
}

fn show_failure(error: &Error, is_serving: bool) {
    outcome::failure(error, false);
    if (error.diagnostics().iter())
        .any(|it| [MISSING_SECRET, MISSING_CONFIG_MAP].contains(&&*it.code))
    {
        say!(
            "help: give local values with --secrets-file FILE, as TOML with a table for each: [shop] key = \"test\""
        );
    }
    say!(
        "{}",
        if is_serving {
            "The last good code is still serving."
        } else {
            "Waiting for a change."
        }
    );
}
