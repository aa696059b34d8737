//! Exit statuses and `--json`: 0 done, 1 refused or failed, 2 wrong usage.

use std::error::Error as _;
use std::io::Write;
use std::process::ExitCode;

use fission_sdk::Error;
use serde_json::{Value, json};

use super::diagnostics;
use super::say::say;

const WRONG_USAGE: u8 = 2;

/// Parses the command line, or says what is wrong with it and exits.
pub(crate) fn parse<Arguments: clap::Parser>() -> Arguments {
    Arguments::try_parse().unwrap_or_else(|error| {
        if error.use_stderr() && std::env::args_os().any(|argument| argument == "--json") {
            print_json(&usage_json(error.to_string().trim_end()));
        }
        error.exit()
    })
}

/// Reports flags that parse but cannot work together.
pub(crate) fn wrong_usage(message: &str, json: bool) -> ExitCode {
    say!("error: {message}");
    if json {
        print_json(&usage_json(message));
    }
    ExitCode::from(WRONG_USAGE)
}

/// Reports a failure on standard error, and with `json` on standard output too.
pub(crate) fn failure(error: &Error, json: bool) -> ExitCode {
    failure_beside(error, json.then(|| json!({})))
}

/// [`failure`], adding `error` to what was found before it.
pub(crate) fn failure_beside(error: &Error, json: Option<Value>) -> ExitCode {
    diagnostics::print(error.diagnostics());
    let headline = describe(error);
    say!("error: {}", printable(&headline));
    for line in error.log().unwrap_or_default().lines() {
        say!("  | {}", printable(line));
    }
    for failure in error.unrestored() {
        say!("not restored: {}", printable(&describe(failure)));
    }
    if let Some(help) = error.help() {
        say!("help: {}", printable(help));
    }
    if let Some(mut json) = json {
        // A script that shows only the message must still show why.
        let details = error.to_string();
        let details = details
            .split_once('\n')
            .map(|(_, rest)| format!("\n{rest}"));
        json["error"] = json!({
            "kind": error.kind().as_str(),
            "message": format!("{}{}", headline.lines().next().unwrap_or_default(), details.unwrap_or_default()),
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

/// Writes to standard output. A reader that has gone, as after `| head`, is no reason to panic.
pub(crate) fn print(text: impl AsRef<[u8]>) {
    let mut output = std::io::stdout().lock();
    let _ = output
        .write_all(text.as_ref())
        .and_then(|()| output.flush());
}

/// Text from a file or a server, without the characters that would drive a terminal.
pub(crate) fn printable(text: &str) -> String {
    text.replace(
        |character: char| character.is_control() && !matches!(character, '\n' | '\t'),
        "\u{fffd}",
    )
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
