//! The `list` and `status` commands.

use std::process::ExitCode;
use std::time::SystemTime;

use fission_sdk::DeployOptions;
use fission_sdk::deploy::FunctionInfo;
use fission_sdk::k8s_openapi::jiff::Timestamp;
use fission_sdk::validate::Cron;
use serde::Serialize;
use serde_json::json;

use crate::common::place::{Outcome, PlaceFlags};
use crate::common::{diagnostics, outcome};
use crate::scope::{Scope, cluster_name, print_table};

/// Lists the functions of the project, or else of the namespace
#[derive(clap::Args)]
pub(crate) struct List {
    #[command(flatten)]
    pub(crate) place: PlaceFlags,
}

/// Shows one function, and what keeps it from serving
#[derive(clap::Args)]
pub(crate) struct Status {
    /// The function
    name: String,
    #[command(flatten)]
    pub(crate) place: PlaceFlags,
}

#[derive(Serialize)]
struct Summary<'a> {
    name: &'a str,
    cluster_name: &'a str,
    status: &'a str,
    routes: Vec<String>,
    schedules: Vec<&'a str>,
    next_runs: Vec<String>,
    queues: Vec<&'a str>,
    watches: Vec<&'a str>,
    executor: String,
    image: Option<&'a str>,
    expires_at: Option<String>,
}

pub(crate) fn timestamp(time: SystemTime) -> String {
    (Timestamp::try_from(time).map(|time| format!("{time:.0}"))).unwrap_or_default()
}

fn summary<'a>(scope: &'a Scope, info: &'a FunctionInfo) -> Summary<'a> {
    let schedules = Vec::from_iter(info.time_triggers.iter().map(|it| it.spec.cron.as_str()));
    let next = |cron: &&str| {
        cron.parse::<Cron>()
            .ok()?
            .runs_after(SystemTime::now())
            .next()
    };
    let mut next_runs = Vec::from_iter(schedules.iter().filter_map(next).map(timestamp));
    next_runs.sort();
    Summary {
        name: scope.short_name(info),
        cluster_name: cluster_name(info),
        status: info.readiness().as_str(),
        routes: info.routes(),
        schedules,
        next_runs,
        queues: info
            .queue_triggers
            .iter()
            .map(|it| &*it.spec.topic)
            .collect(),
        watches: info
            .watch_triggers
            .iter()
            .map(|it| &*it.spec.resource_type)
            .collect(),
        executor: info.function.spec.executor().to_string(),
        image: info.environment.as_ref().map(|it| &*it.spec.runtime.image),
        expires_at: info.expires_at.map(timestamp),
    }
}

impl Summary<'_> {
    fn triggers(&self) -> String {
        let queues = self.queues.iter().map(|topic| format!("queue {topic}"));
        let watches = self.watches.iter().map(|kind| format!("watch {kind}"));
        let schedules = self.schedules.iter().map(ToString::to_string);
        Vec::from_iter(schedules.chain(queues).chain(watches)).join("; ")
    }

    fn next_run(&self) -> String {
        self.next_runs.first().cloned().unwrap_or_default()
    }
}

pub(crate) async fn list(arguments: &List) -> Outcome {
    let scope = Scope::open(&arguments.place, DeployOptions::default()).await?;
    let functions = scope.functions(None).await?;
    let summaries = Vec::from_iter(functions.iter().map(|info| summary(&scope, info)));
    if arguments.place.json {
        outcome::print_json(&json!({"functions": summaries}));
    } else {
        let head = ["NAME", "STATUS", "ROUTES", "TRIGGERS", "NEXT RUN"].map(String::from);
        let row = |it: &Summary| {
            [
                it.name.into(),
                it.status.into(),
                it.routes.join("; "),
                it.triggers(),
                it.next_run(),
            ]
        };
        print_table([head].into_iter().chain(summaries.iter().map(row)));
    }
    Ok(ExitCode::SUCCESS)
}

pub(crate) async fn status(arguments: &Status) -> Outcome {
    let scope = Scope::open(&arguments.place, DeployOptions::default()).await?;
    let function = scope.function(&arguments.name)?;
    let info = function.describe().await?;
    let (it, found) = (
        summary(&scope, &info),
        scope.fission.client().diagnose(function.id()).await?,
    );
    diagnostics::print(&found);
    if arguments.place.json {
        let mut json = json!(it);
        json["diagnostics"] = json!(found);
        outcome::print_json(&json);
        return Ok(ExitCode::SUCCESS);
    }
    let rows = [
        ("name", it.name.to_owned()),
        ("object", function.id().to_string()),
        ("status", it.status.to_owned()),
        ("image", it.image.unwrap_or_default().to_owned()),
        ("executor", it.executor.clone()),
        ("routes", it.routes.join("; ")),
        ("triggers", it.triggers()),
        ("next run", it.next_run()),
        ("expires", it.expires_at.clone().unwrap_or_default()),
    ];
    print_table(
        (rows.into_iter().filter(|(_, value)| !value.is_empty()))
            .map(|(key, value)| [key.to_owned(), value]),
    );
    Ok(ExitCode::SUCCESS)
}
