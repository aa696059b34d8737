//! Exit statuses and `--json`: 0 done, 1 refused or failed, 2 wrong usage.

use std::error::Error as _;
use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::OnceLock;

use fission_sdk::Error;
use fission_sdk::types::Severity;
use serde_json::{Value, json};

use super::colour::{ERROR, NOTE, paint};
use super::diagnostics;
use super::say::say;

const WRONG_USAGE: u8 = 2;

/// The first error from writing to standard output.
static OUTPUT_FAULT: OnceLock<io::ErrorKind> = OnceLock::new();

/// Parses the command line, or says what is wrong with it and exits.
pub(crate) fn parse<Arguments: clap::Parser>() -> Arguments {
    Arguments::try_parse().unwrap_or_else(|error| {
        if !error.use_stderr() {
            record(error.print());
            std::process::exit(has_lost_output().into());
        }
        if std::env::args_os().any(|argument| argument == "--json") {
            print_json(&usage_json(error.to_string().trim_end()));
        }
        error.exit()
    })
}

/// What `main` returns: `status`, or a failure if some output could not be written.
pub(crate) fn exit(status: ExitCode) -> ExitCode {
    if status == ExitCode::SUCCESS && has_lost_output() {
        ExitCode::FAILURE
    } else {
        status
    }
}

/// Reports flags that parse but cannot work together.
pub(crate) fn wrong_usage(message: &str, json: bool) -> ExitCode {
    say!("{}: {message}", paint(ERROR, "error"));
    if json {
        print_json(&usage_json(message));
    }
    ExitCode::from(WRONG_USAGE)
}

/// Reports a failure on standard error, and with `json` on standard output too.
pub(crate) fn failure(error: &Error, json: bool) -> ExitCode {
    failure_beside(error, json.then(|| json!({})))
}

/// As [`failure`], but adds the error to `json`, the output collected so far.
pub(crate) fn failure_beside(error: &Error, json: Option<Value>) -> ExitCode {
    let shown = error.diagnostics().iter();
    diagnostics::print(shown.filter(|found| found.severity != Severity::Note));
    say!("{}: {}", paint(ERROR, "error"), one_line(&describe(error)));
    for line in error.log().unwrap_or_default().lines() {
        say!("  | {}", printable(line));
    }
    for failure in error.unrestored() {
        say!("not restored: {}", one_line(&describe(failure)));
    }
    if let Some(help) = error.help() {
        say!("{}: {}", paint(NOTE, "help"), one_line(help));
    }
    if let Some(mut json) = json {
        json["error"] = json!({
            "kind": error.kind().as_str(),
            "message": explain(error),
        "object": error.object(),
            "help": error.help(),
            "log": error.log(),
            "unrestored": error.unrestored().iter().map(describe).collect::<Vec<_>>(),
        });
        if !error.diagnostics().is_empty() {
            json["diagnostics"] = json!(error.diagnostics());
        }
        print_json(&json);
    }
    ExitCode::FAILURE
}

/// Prints one JSON value on one line.
pub(crate) fn print_json(value: &Value) {
    print(format!("{value}\n"));
}

/// Writes to standard output. A failure stops nothing, and shows in [`exit`].
pub(crate) fn print(text: impl AsRef<[u8]>) {
    if is_output_open() {
        let mut output = io::stdout().lock();
        record(
            output
                .write_all(text.as_ref())
                .and_then(|()| output.flush()),
        );
    }
}

/// Whether to go on printing. A program that prints for ever ends when this is false.
pub(crate) fn is_output_open() -> bool {
    OUTPUT_FAULT.get().is_none()
}

/// Whether a write failed. A closed pipe, as after `| head`, does not count.
fn has_lost_output() -> bool {
    OUTPUT_FAULT
        .get()
        .is_some_and(|fault| *fault != io::ErrorKind::BrokenPipe)
}

fn record(written: io::Result<()>) {
    if let Err(error) = written
        && OUTPUT_FAULT.set(error.kind()).is_ok()
        && has_lost_output()
    {
        say!("error: cannot write to standard output: {error}");
    }
}

/// Replaces the characters that could control a terminal, in text from a file or a server.
pub(crate) fn printable(text: &str) -> String {
    let is_unsafe = |character: char| match character {
        '\n' | '\t' => false,
        // These break the line, or turn the direction of what follows.
        '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => true,
        _ => character.is_control(),
    };
    text.replace(is_unsafe, "\u{fffd}")
}

/// [`printable`] for a name or a message, which must not forge a line of the report.
pub(crate) fn one_line(text: &str) -> String {
    printable(&text.replace('\n', "\\n"))
}

fn usage_json(message: &str) -> Value {
    json!({"error": {"kind": "usage", "message": message}})
}

/// The object, the message and each cause that adds something.
fn describe(error: &Error) -> String {
    let mut text = error
        .object()
        .map(|object| format!("{object}: "))
        .unwrap_or_default()
        + error.message();
    for cause in
        std::iter::successors(error.source(), |cause| (*cause).source()).map(ToString::to_string)
    {
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}

/// The error with its diagnostics, log and help, for a script that shows only the JSON `message`.
fn explain(error: &Error) -> String {
    let mut lines = vec![describe(error)];
    let errors = error.diagnostics().iter().filter(|found| found.is_error());
    lines.extend(errors.map(|found| format!("  {found}")));
    let log = error.log().unwrap_or_default().lines();
    lines.extend(log.map(|line| format!("  | {line}")));
    let unrestored = error.unrestored().iter().map(describe);
    lines.extend(unrestored.map(|failure| format!("not restored: {failure}")));
    lines.extend(error.help().map(|help| format!("help: {help}")));
    lines.join("\n")
}
