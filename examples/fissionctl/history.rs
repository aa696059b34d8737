//! The `history` and `rollback` commands.

use std::path::PathBuf;
use std::process::ExitCode;

use fission_sdk::project::{Owner, ProjectFile};
use fission_sdk::{DeployOptions, Fission, Project};
use serde_json::json;

use crate::changes::finish;
use crate::common::outcome;
use crate::common::place::{Outcome, PlaceFlags, undoably};
use crate::scope::print_table;

#[derive(clap::Args)]
pub(crate) struct Subject {
    /// A project with a fission.toml (its code is not needed), or a single function's code
    #[arg(default_value = ".")]
    path: PathBuf,
    /// A single function's name, in place of a path
    #[arg(long, conflicts_with_all = ["path", "project", "stage"])]
    name: Option<String>,
    /// A project's name, in place of a path
    #[arg(long, value_name = "NAME", conflicts_with = "path")]
    project: Option<String>,
    #[command(flatten)]
    pub(crate) place: PlaceFlags,
}

/// Returns a project or a single function to an earlier deploy: its code, variables and routes
#[derive(clap::Args)]
pub(crate) struct Rollback {
    /// The deploy's number in the history [default: the one before]
    #[arg(long, value_name = "N")]
    to: Option<u32>,
    #[command(flatten)]
    pub(crate) subject: Subject,
}

impl Subject {
    async fn open(&self, options: DeployOptions) -> Outcome<(Fission, Owner)> {
        let is_named = self.name.is_some() || self.project.is_some();
        let stage = if is_named {
            None
        } else {
            self.place
                .stage_at(ProjectFile::around(&self.path).as_deref())?
        };
        let fission = self.place.connect(stage.as_ref(), options).await?;
        let owner = match (&self.name, &self.project, stage) {
            (Some(name), ..) => Owner::function(name),
            (_, Some(project), _) => Owner::stage(project, self.place.stage.as_deref()),
            (.., Some(stage)) => stage.owner(),
            _ if Project::detect(&self.path) => Project::load(&self.path)?.owner().clone(),
            _ => Owner::function(&fission.function_for(&self.path).await?.id().name),
        };
        Ok((fission, owner))
    }
}

pub(crate) async fn list(subject: &Subject) -> Outcome {
    let (fission, owner) = subject.open(DeployOptions::default()).await?;
    let deploys = fission.history(&owner).await?;
    if subject.place.json {
        outcome::print_json(&json!({"revisions": deploys}));
    } else {
        let rows = deploys.into_iter().map(|it| {
            [
                it.number.to_string(),
                it.time.unwrap_or_default(),
                it.message.unwrap_or_default(),
            ]
        });
        print_table(
            [["NUMBER", "TIME", "MESSAGE"].map(String::from)]
                .into_iter()
                .chain(rows),
        );
    }
    Ok(ExitCode::SUCCESS)
}

pub(crate) async fn roll_back(arguments: &Rollback) -> Outcome {
    undoably(async |options| {
        let (fission, owner) = arguments.subject.open(options).await?;
        let report = fission.rollback(&owner, arguments.to).await?;
        Ok(finish(&fission, &report, &arguments.subject.place))
    })
    .await
}
