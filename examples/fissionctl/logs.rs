//! The `logs` command.

use std::process::ExitCode;
use std::time::{Duration, SystemTime};

use fission_sdk::client::{LogLine, LogOptions};
use fission_sdk::deploy::FunctionInfo;
use fission_sdk::project::parse_duration;
use fission_sdk::{DeployOptions, Result};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use serde::Serialize;
use serde_json::json;

use crate::common::outcome;
use crate::common::place::{Outcome, PlaceFlags};
use crate::common::say::say;
use crate::inspect::timestamp;
use crate::scope::{Scope, cluster_name};

/// Shows the log of a function, or of all the project's
#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The function [default: all]
    name: Option<String>,
    /// Keep printing new lines until interrupted. With --json, each line is a JSON value
    #[arg(long, short, conflicts_with = "build")]
    follow: bool,
    /// Start with the last N lines
    #[arg(long, value_name = "N")]
    tail: Option<u32>,
    /// Show only lines newer than this, such as 10m
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, conflicts_with = "build")]
    since: Option<Duration>,
    /// Show the log of the code's build instead
    #[arg(long)]
    build: bool,
    #[command(flatten)]
    pub(crate) place: PlaceFlags,
}

#[derive(Serialize)]
pub(crate) struct Line {
    #[serde(skip)]
    at: Option<SystemTime>,
    time: Option<String>,
    function: String,
    pod: Option<String>,
    text: String,
}

impl Line {
    pub(crate) fn of(function: &str, line: LogLine) -> Self {
        Self {
            at: line.time,
            time: line.time.map(timestamp),
            function: function.to_owned(),
            pod: Some(line.pod),
            text: line.text,
        }
    }

    pub(crate) fn shown(&self) -> String {
        let time = self
            .time
            .as_ref()
            .map(|time| format!("{time} "))
            .unwrap_or_default();
        outcome::one_line(&format!("{time}{} | {}", self.function, self.text))
    }
}

fn lines_of(
    scope: &Scope,
    info: &FunctionInfo,
    arguments: &Arguments,
) -> BoxStream<'static, Result<Line>> {
    let function = scope.short_name(info).to_owned();
    if arguments.build {
        let log = info
            .package
            .as_ref()
            .and_then(|it| it.status.as_ref()?.build_log.as_deref());
        let line = |text: &str| {
            Ok(Line {
                at: None,
                time: None,
                function: function.clone(),
                pod: None,
                text: text.into(),
            })
        };
        return stream::iter(Vec::from_iter(log.unwrap_or_default().lines().map(line))).boxed();
    }
    let options = LogOptions::default().with_follow(arguments.follow);
    let options = arguments
        .tail
        .into_iter()
        .fold(options, LogOptions::with_tail);
    let lines = scope.fission.function(cluster_name(info)).logs(options);
    lines.map_ok(move |line| Line::of(&function, line)).boxed()
}

pub(crate) async fn run(arguments: &Arguments) -> Outcome {
    let scope = Scope::open(&arguments.place, DeployOptions::default()).await?;
    let functions = scope.functions(arguments.name.as_deref()).await?;
    let start = arguments
        .since
        .and_then(|since| SystemTime::now().checked_sub(since));
    let lines = stream::select_all(
        functions
            .iter()
            .map(|info| lines_of(&scope, info, arguments)),
    );
    let mut lines =
        lines.try_filter(|line| std::future::ready(line.at.is_none() || line.at >= start));
    if arguments.follow {
        while outcome::is_output_open()
            && let Some(line) = lines.try_next().await?
        {
            match arguments.place.json {
                true => outcome::print_json(&json!({"lines": [line]})),
                false => outcome::print(line.shown() + "\n"),
            }
        }
        return Ok(ExitCode::SUCCESS);
    }
    let mut lines: Vec<_> = lines.try_collect().await?;
    lines.sort_by(|left, right| (left.at, &left.function).cmp(&(right.at, &right.function)));
    lines.drain(
        ..arguments
            .tail
            .map_or(0, |tail| lines.len().saturating_sub(tail as usize)),
    );
    if arguments.place.json {
        outcome::print_json(&json!({"lines": lines}));
    } else if lines.is_empty() {
        say!(
            "no lines. A function's log is lost when its pods stop, as they do when it is idle or updated"
        );
    } else {
        lines
            .iter()
            .for_each(|line| outcome::print(line.shown() + "\n"));
    }
    Ok(ExitCode::SUCCESS)
}
