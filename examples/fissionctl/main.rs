//! One program for a team's daily work on Fission: `cargo run --example fissionctl -- --help`.

mod changes;
#[path = "../commands/check.rs"]
mod check;
#[path = "../common/mod.rs"]
mod common;
#[path = "../commands/deploy/mod.rs"]
mod deploy;
mod dev;
mod history;
mod init;
mod inspect;
mod invoke;
mod logs;
#[path = "../commands/pack.rs"]
mod pack;
#[path = "../commands/sandbox.rs"]
mod sandbox;
mod scope;
#[path = "../commands/stress/mod.rs"]
mod stress;
mod usage;

use std::process::ExitCode;

use clap::{Arg, CommandFactory};
use fission_sdk::project::ProjectFile;

use common::outcome;
use common::place::{NO_TARGET, status};

/// Develops, deploys and looks after functions on Fission.
///
/// In a folder with a fission.toml, NAME is a function of that file, and --stage picks a stage.
#[derive(clap::Parser)]
#[command(name = "fissionctl", version)]
enum Command {
    Init(init::Arguments),
    Dev(dev::Arguments),
    Check(check::Arguments),
    /// Shows what a deploy would change, and writes nothing
    #[command(mut_args = shown_unless(&["plan", "render", "rollback", "invoke", "message"]))]
    Plan(deploy::Arguments),
    #[command(mut_args = shown_unless(&["exit_code", "format", "yes", "project"]))]
    Deploy(deploy::Arguments),
    /// Removes a project's stage or a single function
    #[command(mut_args = shown_only(&["plan", "yes", "project", "ignore_not_found", "name"]))]
    Destroy(deploy::Arguments),
    List(inspect::List),
    Status(inspect::Status),
    Invoke(invoke::Arguments),
    Logs(logs::Arguments),
    /// Manages the values of Secrets
    #[command(subcommand)]
    Secret(changes::Secret),
    Restart(changes::Restart),
    /// Lists the deploys of a project or a single function, newest first
    History(history::Subject),
    Rollback(history::Rollback),
    Usage(usage::Arguments),
    Pack(pack::Arguments),
    Sandbox(sandbox::Arguments),
    Stress(stress::Arguments),
    /// Prints the JSON Schema of fission.toml, for editors
    Schema,
    /// Prints a script that completes these commands in a shell
    Completions {
        shell: clap_complete::Shell,
    },
}

/// `plan`, `deploy` and `destroy` share one set of arguments. This hides some of them from a command's help.
fn shown_unless(hidden: &'static [&str]) -> impl FnMut(Arg) -> Arg {
    |flag| match flag.get_id().as_str() {
        "path" => flag
            .default_value(".")
            .help("A project, a spec directory, or a file or folder of code"),
        name if hidden.contains(&name) => flag.hide(true),
        _ => flag,
    }
}

fn shown_only(shown: &'static [&str]) -> impl FnMut(Arg) -> Arg {
    |flag| {
        let name = flag.get_id().as_str();
        let is_common = [
            "path",
            "stage",
            "namespace",
            "json",
            "kubeconfig",
            "context",
            "cluster",
        ]
        .contains(&name);
        let is_hidden = !is_common && !shown.contains(&name);
        shown_unless(&[])(flag).hide(is_hidden)
    }
}

#[tokio::main]
async fn main() -> ExitCode {
    outcome::exit(match outcome::parse() {
        Command::Init(it) => status(init::run(&it), it.json),
        Command::Dev(it) => status(dev::run(&it).await, it.json),
        Command::Check(it) => check::run(&it),
        Command::Plan(mut it) => {
            it.plan = true;
            let target = (it.place.stage_at(it.path.as_deref()))
                .and_then(|stage| it.place.client(stage.as_ref()));
            match target.and_then(|target| Ok(target.ok_or(NO_TARGET)?)) {
                Ok(_) => deploy::run(&it).await,
                Err(stop) => status(Err(stop), it.place.json),
            }
        }
        Command::Deploy(it) => deploy::run(&it).await,
        Command::Destroy(mut it) => {
            it.destroy = true;
            deploy::run(&it).await
        }
        Command::List(it) => status(inspect::list(&it).await, it.place.json),
        Command::Status(it) => status(inspect::status(&it).await, it.place.json),
        Command::Invoke(it) => status(invoke::run(&it).await, it.place.json),
        Command::Logs(it) => status(logs::run(&it).await, it.place.json),
        Command::Secret(changes::Secret::Set(it)) => {
            status(changes::set_secret(&it).await, it.place.json)
        }
        Command::Restart(it) => status(changes::restart(&it).await, it.place.json),
        Command::History(it) => status(history::list(&it).await, it.place.json),
        Command::Rollback(it) => status(history::roll_back(&it).await, it.subject.place.json),
        Command::Usage(it) => usage::run(&it).await,
        Command::Pack(it) => pack::run(&it),
        Command::Sandbox(it) => sandbox::run(&it).await,
        Command::Stress(it) => stress::run(it).await,
        Command::Schema => {
            outcome::print(format!("{:#}\n", ProjectFile::json_schema()));
            ExitCode::SUCCESS
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "fissionctl", &mut script);
            outcome::print(script);
            ExitCode::SUCCESS
        }
    })
}
