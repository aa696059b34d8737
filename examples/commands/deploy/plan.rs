//! Prints a plan on standard output.

use std::process::ExitCode;

use fission_sdk::deploy::{Action, Plan};
use serde_json::{Value, json};

use super::Arguments;
use crate::common::diagnostics;
use crate::common::outcome::{print, print_json, printable};

const HAS_CHANGES: u8 = 3;

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub(super) enum Format {
    Text,
    /// For a comment on a pull request
    Markdown,
}

pub(super) fn show(plan: &Plan, target: Value, arguments: &Arguments) -> ExitCode {
    diagnostics::print(plan.diagnostics());
    if arguments.place.json {
        let mut json = json!(plan);
        json["target"] = target;
        print_json(&json);
    } else if arguments.format == Some(Format::Markdown) {
        print(markdown(plan));
    } else {
        print(printable(&format!("{plan}\n")));
    }
    let has_changes = plan
        .changes()
        .any(|change| change.action != Action::Unchanged);
    match arguments.exit_code && has_changes {
        true => HAS_CHANGES.into(),
        false => ExitCode::SUCCESS,
    }
}

/// The details quote the project, so their code fence is longer than any run of backticks in them.
fn markdown(plan: &Plan) -> String {
    let changes = plan
        .changes()
        .filter(|change| change.action != Action::Unchanged);
    let mut lines = Vec::from_iter(changes.map(ToString::to_string));
    let summary = match lines.len() {
        0 => "no changes".to_owned(),
        1 => "1 change".to_owned(),
        many => format!("{many} changes"),
    };
    lines.extend(plan.diagnostics().iter().map(|found| format!("! {found}")));
    let details = printable(&lines.join("\n"));
    let longest = details.split(|it| it != '`').map(str::len).max();
    let fence = "`".repeat(longest.unwrap_or_default().max(2) + 1);
    let head = format!(
        "### Fission plan: {summary}\n\nIdle pods: {}\n",
        plan.idle_pods()
    );
    match lines.is_empty() {
        true => head,
        false => format!("{head}\n{fence}diff\n{details}\n{fence}\n"),
    }
}
