//! The `secret set` and `restart` commands.

use std::io::IsTerminal;
use std::process::ExitCode;

use fission_sdk::deploy::Report;
use fission_sdk::{Error, ErrorKind, Fission};
use serde_json::json;

use crate::common::place::{Outcome, PlaceFlags, undoably};
use crate::common::say::say;
use crate::common::{outcome, report};
use crate::invoke::read_input;
use crate::scope::{Scope, cluster_name};

#[derive(clap::Subcommand)]
pub(crate) enum Secret {
    Set(SetSecret),
}

/// Sets one key of a Secret from standard input, and replaces the pods that read it with no call lost
#[derive(clap::Args)]
pub(crate) struct SetSecret {
    /// The Secret, as the project names it
    secret: String,
    /// The key to set. If the value is one line, its trailing newline is dropped
    key: String,
    #[command(flatten)]
    pub(crate) place: PlaceFlags,
}

/// Replaces the pods of a function, or of all the project's, with no call lost
#[derive(clap::Args)]
pub(crate) struct Restart {
    /// The function [default: all of the project]
    name: Option<String>,
    #[command(flatten)]
    pub(crate) place: PlaceFlags,
}

pub(crate) async fn set_secret(arguments: &SetSecret) -> Outcome {
    // Usage errors come before the input is read. Signals are not caught yet, so Ctrl-C ends the wait for input.
    let Scope { fission, stage } = Scope::open(&arguments.place, Default::default()).await?;
    if std::io::stdin().is_terminal() {
        say!("Type the value, and end it with Ctrl-D. It will show; pipe it in to keep it hidden.");
    }
    let input = read_input("-")?;
    let line = input
        .strip_suffix(b"\n")
        .filter(|line| !line.contains(&b'\n') && str::from_utf8(line).is_ok());
    let value = line.map_or(&*input, |line| line.strip_suffix(b"\r").unwrap_or(line));
    if value.is_empty() {
        let error = Error::new(
            ErrorKind::InvalidInput,
            "standard input is empty, so nothing was set",
        );
        return Err(error
            .with_help("pipe the value in, as in: printf %s \"$KEY\" | fissionctl secret set ...")
            .into());
    }
    let name = stage.as_ref().map_or(Ok(&*arguments.secret), |it| {
        it.secret_with_key(&arguments.secret, &arguments.key)
    })?;
    undoably(async |options| {
        let report = (fission.with_options(options))
            .set_secret(name, &arguments.key, value.to_vec())
            .await?;
        say!(
            "{}",
            outcome::one_line(&format!("set {} of the Secret {name}", arguments.key))
        );
        Ok(finish(&fission, &report, &arguments.place))
    })
    .await
}

pub(crate) async fn restart(arguments: &Restart) -> Outcome {
    undoably(async |options| {
        let scope = Scope::open(&arguments.place, options).await?;
        if arguments.name.is_none() && scope.stage.is_none() {
            return Err("name a function, or run this beside a fission.toml".into());
        }
        let functions = scope.functions(arguments.name.as_deref()).await?;
        if functions.is_empty() {
            let error = Error::new(ErrorKind::NotFound, "the project has no function here");
            return Err(error.with_help("check --stage and --namespace").into());
        }
        let names = Vec::from_iter(functions.iter().map(cluster_name));
        Ok(finish(
            &scope.fission,
            &scope.fission.restart(&names).await?,
            &arguments.place,
        ))
    })
    .await
}

pub(crate) fn finish(fission: &Fission, done: &Report, place: &PlaceFlags) -> ExitCode {
    let mut json = json!(done);
    json["target"] = report::target(fission.client(), false);
    report::show(done, None);
    if place.json {
        outcome::print_json(&json);
    }
    ExitCode::SUCCESS
}
